"""Sorts and partitions. Under `strict`, a result can only have come from the kernels."""

import numpy as np
import pytest
from support import assert_same, assert_same_bits, random_bits, resident

import trnarray as xp
from trnarray._ops.sort import rows
from trnarray._ops.sort._kernels.sort_shapes import FIRST, Network

pytestmark = pytest.mark.usefixtures("strict")

DTYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64".split()  # noqa: SIM905


def awkward(shape, dtype, seed=0):
    """Any bits, with many ties, neighbours in the last bit, and the dtype's special values."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    values = random_bits(rng, shape, dtype).copy()
    if dtype.kind == "b":
        return values
    if dtype.kind == "f":
        values[np.isnan(values)] = np.nan
        info = np.finfo(dtype)
        sizes = [0, np.nan, np.inf, info.max, info.smallest_subnormal, info.tiny, 1, 1 + info.eps]
        special = np.concatenate([np.array(sizes, dtype), -np.array(sizes, dtype)])
    else:
        info = np.iinfo(dtype)
        special = np.array([info.min, info.min + 1, 0, 1, info.max - 1, info.max], dtype)
    return np.where(rng.random(shape) < 0.5, values, rng.choice(special, shape))


def stable_order(values, axis=-1, descending=False):
    if not descending:
        return np.argsort(values, axis, stable=True)
    return values.shape[axis] - 1 - np.flip(stable_order(np.flip(values, axis), axis), axis)


def check(values, x=None, axis=-1, descending=False):
    x = xp.asarray(values) if x is None else x
    order = stable_order(values, axis, descending)
    assert_same(xp.argsort(x, axis, descending=descending), order)
    assert_same_bits(
        xp.sort(x, axis, descending=descending), np.take_along_axis(values, order, axis)
    )


def kernels_of(call):
    with xp.profile() as p:
        result = call()
    return result, sorted(program[0] for program in p._programs)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_sorts_stably_with_its_extremes(dtype, descending):
    check(awkward((5, 45), dtype), descending=descending)


def test_bfloat16_sorts_as_its_float32_does():
    values = awkward((3, 50), np.float32).astype(xp.bfloat16)
    order = stable_order(values.astype(np.float32))
    assert_same(xp.argsort(xp.asarray(values)), order)
    assert_same_bits(xp.sort(xp.asarray(values)), np.take_along_axis(values, order, -1))


@pytest.mark.parametrize(
    "shape",
    [(1,), (2,), (300, 1), (3, 16), (3, 17), (257, 33), (1030, 3), (1100, 70), (3, 2049), (9001,)],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_rows_of_any_count_and_length(shape, dtype):
    check(awkward(shape, dtype))


@pytest.mark.parametrize(
    ("shape", "network"),
    [
        ((9000,), Network(14, 4, 4, 1, 16, 16)),
        ((5, 3000), Network(12, 4, 5, 1, 16, 16)),
        ((7000, 6), Network(3, 4, 14, 2, 6, 16)),
    ],
    ids=["one row", "rows astride the cores", "packed rows"],
)
def test_many_tiles_take_device_loops(monkeypatch, shape, network):
    """Narrow tiles make a small array take the ways of a very large one."""
    monkeypatch.setattr(rows, "_network", lambda *_: network)
    check(awkward(shape, np.float64))
    check(np.random.default_rng(0).standard_normal(shape, np.float32))


def test_positions_beyond_float32s_integers_are_exact(monkeypatch):
    """The records are those of a row of 2**27, whose end these elements are."""
    record, pieces, start = rows._record, rows._pieces, 2**27 - 99

    def late_pieces(*arguments):
        table = pieces(*arguments)
        table[:, FIRST] += start
        return table

    monkeypatch.setattr(rows, "_record", lambda dtype, _, *rest: record(dtype, 2**27, *rest))
    monkeypatch.setattr(rows, "_pieces", late_pieces)
    monkeypatch.setattr(rows.routes, "table", lambda *given: xp.asarray(given[-1]()))
    values = awkward((99,), np.float64)
    assert_same(xp.argsort(xp.asarray(values)), start + stable_order(values))


@pytest.mark.full
@pytest.mark.parametrize("shape", [(256, 4096), (130, 5000), (1_100_003,), (300_001, 5)], ids=str)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_arrays(shape, dtype):
    check(awkward(shape, dtype))
    values = np.random.default_rng(0).standard_normal(shape, dtype)
    assert_same(xp.sort(xp.asarray(values)), np.sort(values))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_any_axis_keeps_numpys_memory_order(axis):
    for values in (awkward((4, 7, 5), np.int16), awkward((5, 7, 4), np.int16).T):
        check(values, axis=axis)
        for name in ("sort", "argsort"):
            got = getattr(xp, name)(xp.asarray(values), axis)
            assert got.strides == getattr(np, name)(values, axis).strides
        for name in ("partition", "argpartition"):
            got = getattr(xp, name)(xp.asarray(values), 3, axis)
            assert got.strides == getattr(np, name)(values, 3, axis).strides


@pytest.mark.parametrize(
    "key", [np.s_[1:, 3:], np.s_[::-2], np.s_[:, ::-1], np.s_[2, 1::3]], ids=str
)
@pytest.mark.parametrize("dtype", ["int8", "float64"])
def test_views_sort_as_their_copies_do(key, dtype):
    values = awkward((6, 23), dtype)
    x = resident(values)
    check(values[key], x[key])
    assert_same_bits(x, values)


def test_no_axis_means_the_flattened_array():
    values = awkward((6, 5), np.int32).T
    assert_same(xp.sort(xp.asarray(values), axis=None), np.sort(values, axis=None))
    assert_same(xp.argsort(xp.asarray(values), axis=None), np.argsort(values, None, stable=True))


@pytest.mark.parametrize("shape", [(0,), (0, 4), (4, 0)])
def test_empty_arrays(shape):
    check(np.zeros(shape))


@pytest.mark.parametrize("descending", [False, True])
def test_float32_with_nan_infinity_and_zero_takes_the_quick_kernel(descending):
    rng = np.random.default_rng(0)
    pool = [
        np.nan,
        np.inf,
        -np.inf,
        0,
        np.finfo(np.float32).min,
        2.0**-126,
        *rng.standard_normal(9),
    ]
    values = rng.choice(np.array(pool, np.float32), (7, 100))
    got, kernels = kernels_of(lambda: xp.sort(xp.asarray(values), descending=descending))
    assert kernels == ["sort.plain"]
    assert_same_bits(got, np.take_along_axis(values, stable_order(values, -1, descending), -1))


@pytest.mark.parametrize(
    ("dtype", "misfit"),
    [
        *[("float32", x) for x in (-0.0, 1e-45, -1e-39, np.finfo(np.float32).max)],
        *[("int64", x) for x in (2**24 + 1, -(2**24) - 1, 2**32, -(2**32), 2**32 - 1, -(2**63))],
        *[("int32", x) for x in (2**24 + 1, -(2**24) - 1)],
        *[("uint32", 2**32 - 1), ("uint64", 2**64 - 1)],
    ],
)
def test_one_value_that_is_no_plain_key_is_noticed(dtype, misfit):
    values = np.random.default_rng(0).integers(0, 9, (140, 20)).astype(dtype)
    values[-1, -1] = misfit
    got, kernels = kernels_of(lambda: xp.sort(xp.asarray(values)))
    assert kernels == ["sort.either", "sort.plain"]
    assert_same_bits(got, np.sort(values, stable=True))


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_small_integers_take_the_quick_kernel(dtype):
    least = 1 - 2**24 if np.dtype(dtype).kind == "i" else 0
    values = np.random.default_rng(0).integers(least, 2**24, (3, 70)).astype(dtype)
    values[0, :3] = least, 0, 2**24 - 1
    for descending in (False, True):
        got, kernels = kernels_of(lambda d=descending: xp.sort(xp.asarray(values), descending=d))
        assert kernels == ["sort.plain"]
        assert_same(got, np.sort(values)[:, :: -1 if descending else 1])


def test_lengths_of_a_size_class_share_one_program():
    for shapes in ([(n,) for n in (3100, 3333, 3500)], [(31, 101), (29, 110), (31, 104)]):
        with xp.config(values=False), xp.profile() as p:
            for shape in shapes:
                xp.argsort(xp.asarray(np.zeros(shape)))
        assert (p.launches, p.programs) == (3, 1)


@pytest.mark.parametrize("kth", [0, -1, 11, (3, 20)])
def test_partition_puts_kth_in_place_and_none_larger_before(kth):
    values = awkward((4, 30), np.float32)
    x, want = xp.asarray(values), np.sort(values)
    order = np.asarray(xp.argpartition(x, kth))
    for got in (np.asarray(xp.partition(x, kth)), np.take_along_axis(values, order, -1)):
        for k in np.ravel(kth):
            assert_same(got[:, k], want[:, k])
            assert_same(np.sort(got[:, :k]), want[:, :k])


@pytest.mark.parametrize(
    "call",
    [
        lambda lib, x: lib.sort(x, axis=2),
        lambda lib, x: lib.sort(x[0, 0]),
        lambda lib, x: lib.argsort(x, axis=1.0),
        lambda lib, x: lib.partition(x, 3),
        lambda lib, x: lib.partition(x, 1.0),
        lambda lib, x: lib.argpartition(x, [[0]]),
        lambda lib, x: lib.argpartition(x, -4),
    ],
)
def test_bad_arguments_raise_numpys_errors(call):
    with pytest.raises((TypeError, ValueError)) as theirs:
        call(np, np.ones((2, 3)))
    with pytest.raises(theirs.type):
        call(xp, xp.asarray(np.ones((2, 3))))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_complex_numbers_sort_by_their_parts_with_any_nan_last(dtype, descending):
    pool = np.array([np.nan, np.inf, -0.0, 0.0, -1.5, 1e-42, 2], dtype)
    parts = np.random.default_rng(0).choice(pool, (3, 2 * 90))
    check(parts.view(np.result_type(dtype, 1j)), descending=descending)


def test_auto_sorts_small_arrays_on_the_host_and_large_ones_in_kernels():
    with xp.config(placement="auto", values=False):
        for shape, launches in [((10, 100), 0), ((256, 4096), 1)]:
            x = resident(np.zeros(shape, np.float32))
            with xp.profile() as p:
                xp.sort(x)
            assert p.launches == launches
