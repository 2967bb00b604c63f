"""Fills, joins, rolls, triangles and gathers on the device, bit for bit."""

import numpy as np
import pytest
from support import assert_same_bits, device_only, random_bits, resident

import trnarray as xp

pytestmark = pytest.mark.usefixtures("strict")
DTYPES = [np.uint8, np.float16, np.float32, np.int64, np.complex128]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def bits(shape, dtype, seed=0):
    return random_bits(np.random.default_rng(seed), shape, dtype)


@pytest.mark.parametrize("dtype", [*DTYPES, np.bool_, xp.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (3, 7), (300_001,)])
def test_fills(dtype, shape):
    value = 3 - 2j if dtype is np.complex128 else 3
    assert_same_bits(xp.full(shape, value, dtype), np.full(shape, value, dtype))
    assert_same_bits(xp.zeros(shape, dtype), np.zeros(shape, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_assigning_to_a_run_leaves_its_neighbours(dtype):
    a, b = bits((5000,), dtype), bits((5000,), dtype, 1)
    x, y = xp.asarray(a), xp.asarray(b)
    for lib_x, lib_y in [(x, y), (a, b)]:
        lib_x[3:4] = 1
        lib_x[7:1234] = 2
        lib_x[1301:4444] = lib_y[1:3144]
    assert_same_bits(x, a)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 1), (0, 4), (5, 3), (131, 260), (3, 5000)])
def test_eye(dtype, shape):
    for k in (0, 2, -130, 10**12):
        assert_same_bits(xp.eye(*shape, k=k, dtype=dtype), np.eye(*shape, k=k, dtype=dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(4,), (2, 0, 3), (131, 260), (300, 3, 4), (3, 70, 65)])
def test_triangles(dtype, shape):
    a = bits(shape, dtype)
    for k in (0, 1, -66):
        assert_same_bits(xp.tril(xp.asarray(a), k), np.tril(a, k))
        assert_same_bits(xp.triu(xp.asarray(a)[1:], k), np.triu(a[1:], k))


@pytest.mark.parametrize("dtype", DTYPES)
def test_joins(dtype):
    arrays = [bits((7, 33, 5), dtype, seed) for seed in range(3)]
    given = [xp.asarray(a) for a in arrays]
    for axis in (0, 1, -1):
        assert_same_bits(xp.stack(given, axis), np.stack(arrays, axis))
    for axis in (1, None):
        assert_same_bits(
            xp.concat([given[0][:, ::-2], given[1][:, :0], given[2]], axis),
            np.concat([arrays[0][:, ::-2], arrays[1][:, :0], arrays[2]], axis),
        )
    with pytest.raises(ValueError, match="dimension"):
        xp.concat([given[0], given[1][:, 1:]], 0)


def test_joins_promote_and_take_few_launches():
    a, b = np.arange(100_001, dtype=np.int16), np.arange(77, dtype=np.float32)
    assert_same_bits(xp.concat([xp.asarray(a), xp.asarray(b)]), np.concat([a, b]))
    rows = [resident(b + at) for at in range(40)]
    with xp.profile() as p:
        stacked = xp.stack(rows)
    assert p.launches == 1
    assert_same_bits(stacked, b + np.arange(40, dtype=np.float32)[:, None])


@pytest.mark.parametrize(
    ("bounds", "dtype"),
    [
        ((0,), None),
        ((70_001,), None),
        ((5, -400, -7), np.int16),
        ((2**62, 2**62 + 2**40, 2**33 + 1), None),
        ((2**63 + 5, 2**63 + 500), np.uint64),
        ((250, 260), np.uint8),
        ((0.1, 100, 0.3), None),
        ((0.1, 100, 0.3), np.float32),
        ((1, -100, -0.7), np.float16),
        ((0.5, 50, 1.7), np.int32),
        ((1e-8, 3e4, 1000.1), np.float32),
    ],
)
def test_arange_has_numpys_bits(bounds, dtype):
    assert_same_bits(xp.arange(*bounds, dtype=dtype), np.arange(*bounds, dtype=dtype))


@pytest.mark.parametrize("num", [0, 1, 2, 1001])
def test_linspace_has_numpys_bits(num):
    for bounds in [(0, 1), (0.3, -7.7), (2, 2)]:
        for options in [{}, {"endpoint": False, "dtype": np.float32}]:
            got = xp.linspace(*bounds, num, **options)
            assert_same_bits(got, np.linspace(*bounds, num, **options))


def test_assignment_casts_as_numpy_does():
    a, b = np.zeros((9, 130), np.int16), np.linspace(-300, 300, 128)
    x = xp.asarray(a)
    x[1:, 1:-1], a[1:, 1:-1] = xp.asarray(b), b
    x[:, 0], a[:, 0] = 2.9, 2.9
    assert_same_bits(x, a)
    with pytest.raises(OverflowError):
        x[0] = 2**20
    assert_same_bits(x, a)
    assert_same_bits(xp.full((2, 128), xp.asarray(b), np.float32), np.full((2, 128), b, np.float32))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_scalar_is_assigned_through_a_mask(dtype):
    a, mask = bits((9, 40, 7), dtype), bits((9, 40, 7), np.bool_, 1)
    x = xp.asarray(a)
    for value, key in enumerate(
        [(mask,), (mask[..., 0],), (2, ..., mask[1, 0]), (slice(1, 8, 2), mask[3])]
    ):
        x[key], a[key] = value, value
        assert_same_bits(x, a)
    x[xp.asarray(mask)], a[mask] = xp.asarray(7.0), 7
    assert_same_bits(x, a)
    with pytest.raises(IndexError, match="boolean index"):
        x[mask[:, 1:]] = 0


@pytest.mark.parametrize("dtype", DTYPES)
def test_roll_tile_and_repeat(dtype):
    a = bits((7, 33, 5), dtype)
    x = xp.asarray(a)
    for shift, axis in [(3, None), (-9, 0), (40, 1), ((1, 2, 3), (0, -1, 2)), (0, 0)]:
        assert_same_bits(xp.roll(x, shift, axis), np.roll(a, shift, axis))
        assert_same_bits(xp.roll(x.mT, shift, axis), np.roll(a.mT, shift, axis))
    for counts in [(2,), (1, 0, 2), (2, 1, 3, 1), ()]:
        assert_same_bits(xp.tile(x.mT, counts), np.tile(a.mT, counts))
    for axis in (0, -1, None):
        assert_same_bits(xp.repeat(x.mT, 3, axis), np.repeat(a.mT, 3, axis))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(700,), (300, 17), (3, 9000), (9, 200, 4)])
def test_take(dtype, shape):
    a, rng = bits(shape, dtype), np.random.default_rng(1)
    x = xp.asarray(a)
    for axis, length in [*enumerate(shape), (None, a.size)]:
        for count in [(), (0,), (1,), (2, 150 if a.size // length < 1000 else 3)]:
            index = rng.integers(-length, length, count)
            assert_same_bits(xp.take(x, device_only(index), axis), np.take(a, index, axis))


def test_indexing_by_arrays_follows_numpy():
    a = bits((6, 7, 8, 9), np.float32)
    i, j, every = np.array([[1], [-2], [3]]), np.array([0, 5, -1, 2]), slice(None)
    for key in [
        (i, j),
        (every, i, j),
        (i, every, j),
        (2, every, j),
        (every, 2, j),
        (..., j),
        (None, slice(None, None, -2), j, ..., None),
        (j, ..., slice(None, None, -1)),
        (every, i, ..., j, 0),
        (i, j, j, i),
    ]:
        assert_same_bits(xp.asarray(a)[key], a[key])


def test_take_along_axis():
    a, rng = bits((6, 70, 8), np.float64), np.random.default_rng(2)
    for axis, shape in [(0, (2, 70, 8)), (1, (6, 90, 1)), (-1, (1, 70, 3)), (None, (50,))]:
        index = rng.integers(-6, 6, shape)
        got = xp.take_along_axis(xp.asarray(a), xp.asarray(index), axis)
        assert_same_bits(got, np.take_along_axis(a, index, axis))


@pytest.mark.parametrize("put", [xp.asarray, device_only])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_bad_index_raises_at_the_call(dtype, put):
    a, limits = np.arange(100.0), np.iinfo(dtype)
    x, index = xp.asarray(a), np.arange(1000).astype(dtype) % 100
    assert_same_bits(x[put(index)], a[index])
    for bad in (100, -101, limits.min, limits.max // 2 + 101, 2**32 + 5, 5 - 2**32):
        if bad and limits.min <= bad <= limits.max:
            index[777] = bad
            with pytest.raises(IndexError, match="out of bounds"):
                x[put(index)]


def test_a_long_gather_runs_in_a_device_loop():
    rng = np.random.default_rng(3)
    a, index = bits((1000,), np.float32), rng.integers(-1000, 1000, 700_001)
    x, given = resident(a), device_only(index)
    with xp.profile() as p:
        y = x[given]
    assert p.launches == 2
    assert p.bytes_to_host <= 2048
    assert_same_bits(y, a[index])


@pytest.mark.parametrize(
    "call",
    [
        lambda x, n: xp.full(n, n, xp.float32),
        lambda x, n: xp.asarray(x, copy=True),
        lambda x, n: xp.roll(x, n // 3),
        lambda x, n: xp.arange(n),
    ],
)
def test_many_lengths_share_few_programs(call):
    with xp.config(values=False):
        arrays = [xp.zeros(int(n), xp.float32) for n in np.geomspace(1e5, 1e7, 200)]
        with xp.profile() as p:
            for x in arrays:
                _kept = call(x, x.size)
                xp.synchronize()
    assert p.launches == 200
    assert p.programs <= 40


@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "float64", "complex128"])
@pytest.mark.parametrize(
    ("to", "at"), [(np.s_[:, -1], np.s_[:, -2]), (np.s_[0], np.s_[-1]), (np.s_[1:], np.s_[:-1])]
)
def test_an_assignment_within_an_array_is_one_launch(dtype, to, at):
    a = random_bits(np.random.default_rng(0), (150, 21), dtype)
    x = resident(a)
    with xp.profile() as p:
        x[to] = x[at]
    a[to] = a[at]
    assert_same_bits(x, a)
    assert p.launches == 1
