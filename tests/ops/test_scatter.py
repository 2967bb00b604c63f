"""Assignment through index arrays, and `add.at`, on the device."""

import numpy as np
import pytest
from support import assert_same, assert_same_bits, device_only, random_bits

import trnarray as xp

pytestmark = pytest.mark.usefixtures("strict")

EVERY = slice(None)
ROWS, COLUMNS = np.array([[1], [-2], [1]]), np.array([0, 5, -1, 5])
KEYS = [
    (ROWS, COLUMNS),
    (EVERY, ROWS, COLUMNS),
    (ROWS, EVERY, COLUMNS),
    (2, EVERY, COLUMNS),
    (..., COLUMNS),
    (None, slice(None, None, -2), COLUMNS, ..., None),
    (np.asfortranarray(ROWS + COLUMNS // 2),),
    (0, 1, np.asfortranarray(ROWS + COLUMNS // 2)),
    (COLUMNS[:0],),
]


def bits(shape, dtype, seed=0):
    return random_bits(np.random.default_rng(seed), shape, dtype)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "complex128"])
@pytest.mark.parametrize(
    ("shape", "count"), [((1,), 5), ((50,), 3001), ((3000,), 130), ((90, 7), 200), ((4, 9001), 3)]
)
def test_the_last_of_repeated_indices_wins(dtype, shape, count):
    a, values = bits(shape, dtype), bits((count, *shape[1:]), dtype, 1)
    index = np.random.default_rng(2).integers(-shape[0], shape[0], count)
    x = device_only(a)
    x[device_only(index)], a[index] = device_only(values), values
    assert_same_bits(x, a)
    x[index[:2]] = a[index[:2]] = 3
    assert_same_bits(x, a)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("key", KEYS)
def test_any_key_reads_and_writes_as_in_numpy(key, order):
    a = np.array(bits((6, 7, 8), np.int32), order=order)
    x, want = xp.asarray(a.copy(order)), a[key]
    got = np.asarray(x[key])
    assert_same(got, want)
    assert np.squeeze(got).strides == np.squeeze(want).strides or not want.size
    x[key] = a[key] = (want // 3).astype(np.int64)
    assert_same(x, a)
    xp.add.at(x, key, want)
    np.add.at(a, key, want)
    assert_same(x, a)


def test_few_columns_are_written_in_place_and_values_may_overlap():
    a = np.arange(3000.0).reshape(5, 600)
    x = device_only(a)
    x[:, [7, 599, 7]], a[:, [7, 599, 7]] = x[:, 5:8], a[:, 5:8].copy()
    x[[1, 2]], a[[1, 2]] = x[:2], a[:2].copy()
    assert_same(x, a)


def test_a_bad_index_or_shape_raises_and_writes_nothing():
    a, index = np.arange(100.0), np.arange(101)
    x = device_only(a)
    with pytest.raises(IndexError, match="out of bounds"):
        x[device_only(index)] = 0
    with pytest.raises(IndexError, match="out of bounds"):
        xp.add.at(x, device_only(index), 1.0)
    with pytest.raises(ValueError, match="broadcast"):
        x[index[:5]] = xp.ones(4)
    with pytest.raises(ValueError, match="sequence"):
        x[np.array(1)] = xp.ones(1)
    with pytest.raises(ValueError, match="broadcast"):
        xp.add.at(x, index[:5], xp.ones((1, 5)))
    assert_same(x, a)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "float64", "complex64"])
@pytest.mark.parametrize("shape", [(30,), (5000, 2)])
def test_add_at_counts_every_repeat(dtype, shape):
    rng = np.random.default_rng(0)
    a, values = (rng.integers(0, 200, s).astype(dtype) for s in (shape, (700, *shape[1:])))
    index = rng.integers(-20, 20, 700)
    x = device_only(a)
    for name, value in [("add", values), ("subtract", 3)]:
        getattr(xp, name).at(x, device_only(index), value)
        getattr(np, name).at(a, index, value)
        assert_same(x, a)


def test_add_at_leaves_other_elements_alone_and_wraps_integers():
    a, index = np.array([-0.0, 1, np.nan, 2]), np.array([1, 1])
    x = device_only(a)
    xp.add.at(x, index, np.inf)
    assert_same_bits(x, [-0.0, np.inf, np.nan, 2])
    a, values = bits((3,), np.int64), bits((500,), np.int64, 1)
    x, index = device_only(a), np.arange(500) % 3
    xp.add.at(x, index, values)
    np.add.at(a, index, values)
    assert_same(x, a)


@pytest.mark.parametrize(
    ("dtype", "rows"), [("uint8", 10_922), ("float32", 10_922), ("complex128", 300)]
)
def test_a_small_table_is_read_on_the_chip(dtype, rows):
    table, index = (
        bits((rows, 3), dtype),
        np.random.default_rng(0).integers(1 - rows, rows - 1, 50_001),
    )
    x, given = device_only(table), device_only(index)
    with xp.profile() as p:
        y = x[1:][given]
    assert p.kernel_seconds < index.size * 5e-9  # A descriptor for each would take 12 ns.
    assert_same_bits(y, table[1:][index])


@pytest.mark.parametrize(
    "write",
    [
        lambda lib, a, index: lib.fill_diagonal(a, np.inf),
        lambda lib, a, index: lib.fill_diagonal(a.T, a[0, :9] * 2),
        lambda lib, a, index: lib.put(a, index, index * 3),
        lambda lib, a, index: lib.put_along_axis(a, index, -1, 1),
        lambda lib, a, index: lib.putmask(a, a > 40, 0),
        lambda lib, a, index: lib.putmask(a, a > 40, -a),
    ],
)
def test_numpys_functions_that_write_by_index(write):
    a, index = np.arange(99.0).reshape(9, 11), np.arange(27).reshape(9, 3) // 2 % 11 - 5
    x = device_only(a)
    write(xp, x, device_only(index))
    write(np, a, index)
    assert_same(x, a)


def test_select_takes_the_first_condition_that_holds():
    a = np.arange(99, dtype=np.float32).reshape(9, 11).T
    got, want = (
        lib.select([x < 9, x[0] < 50, x < 70], [0.1, -x, x > 60], np.int8(7))
        for lib, x in ((xp, device_only(a)), (np, a))
    )
    assert_same(got, want)
    assert got.strides == want.strides
