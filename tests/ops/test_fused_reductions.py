"""Reductions of formulas: their values, and that each is one launch which writes no element."""

import math

import numpy as np
import pytest
from support import assert_same, on_device, resident

import trnarray as xp
from trnarray._array.dtypes import EVERYDAY
from trnarray._ops.elementwise import fused
from trnarray._ops.reduce import operations as reduce
from trnarray.sim import _unknowns

pytestmark = pytest.mark.usefixtures("strict")


def difference(x, y):
    return x - y


def squared_difference(x, y):
    return (x - y) ** 2


def reduced(op, formula, *arrays, axis=None, shifts=None, **options):
    """Return a reduction of a formula, whose last operand may be rolled, and its profile."""

    def route(*operands):
        *others, last = operands
        terms = fused.Applied(formula, [*others, fused.Rolled(last, shifts) if shifts else last])
        return op.device(terms, axis=axis, keepdims=False, **options)

    return on_device(route, *arrays)


@pytest.mark.parametrize("dtype", ["int16", "int64", "float32", "float64", "complex64"])
def test_each_reduction_of_a_formula_is_one_launch(dtype):
    a, b = np.random.default_rng(0).integers(-5, 6, (2, 131, 70)).astype(dtype)
    x, y = resident(a), resident(b)
    for axis, op, options, launches in [
        (None, reduce.SUM, {"dtype": None}, 1),
        (0, reduce.MEAN, {"dtype": None}, 1),
        (1, reduce.STD, {"dtype": None, "ddof": 1}, 2),
        (None, reduce.MAX, {}, 1 + (dtype == "complex64")),
        (0, reduce.MIN, {}, 1 + (dtype == "complex64")),
        (1, reduce.ALL, {}, 1),
        (0, reduce.ANY, {}, 1),
        (None, reduce.COUNT_NONZERO, {}, 1),
        (1, reduce.VECTOR_NORM, {"ord": 2}, 1),
    ]:
        got, p = reduced(op, difference, x[:, 1:], y[7, :-1], axis=axis, **options)
        want = op.host(a[:, 1:] - b[7, :-1], axis=axis, keepdims=False, **options)
        assert p.launches <= launches
        assert (got.shape, got.dtype) == (np.shape(want), np.asarray(want).dtype)
        np.testing.assert_allclose(got, want, 1e-6 if dtype in ("float32", "complex64") else 1e-14)


@pytest.mark.parametrize("seed", range(40))
def test_any_axes_of_any_rolled_views(seed):
    rng = np.random.default_rng(seed)
    ndim = rng.integers(1, 5)
    shape = rng.integers(1, [300_000, 600, 50, 14][ndim - 1], ndim)
    a = rng.integers(-3, 4, shape + 2).astype(rng.choice(["i1", "f4", "c8"]))
    order = tuple(rng.permutation(ndim).tolist())
    whole = tuple(slice(1, -1) if rng.random() < 0.8 else slice(-2, 0, -1) for _ in shape)
    thin = tuple(slice(2, None) if rng.random() < 0.7 else slice(1) for _ in shape)
    axis = tuple(at for at in range(ndim) if rng.random() < 0.6)
    shifts = (rng.integers(-9, 9, ndim) * (seed % 2)).tolist()
    x, y = (xp.permute_dims(resident(a)[key], order) for key in (whole, thin))
    got, p = reduced(reduce.SUM, difference, x, y, axis=axis, shifts=shifts, dtype=None)
    b, c = (a[key].transpose(order) for key in (whole, thin))
    assert_same(got, (b - np.roll(c, shifts, range(ndim))).sum(axis))
    assert_same(xp.sum(x, axis), b.sum(axis))
    assert p.launches == 1


def test_counting_is_one_launch_and_one_wait():
    a, counts = np.random.default_rng(1).random((300, 301), np.float32), []

    def route(x):
        counts.append(reduce.count_true(fused.Applied(fused.Value.__gt__, (x, 0.3))))

    _, p = on_device(route, resident(a))
    assert (p.launches, p.waits) == (1, 1)
    assert counts[-1] == np.count_nonzero(a > 0.3)


def test_a_mean_takes_its_divisor_as_data():
    x = resident(np.arange(100.0))
    assert_same(reduced(reduce.MEAN, difference, x, x[:1], dtype=None, count=11)[0], 450.0)


def test_a_sum_of_a_float64_formula_is_rounded_once():
    a, b = np.random.default_rng(2).random((2, 20_001))
    got, _ = reduced(reduce.SUM, squared_difference, resident(a), resident(b), dtype=None)
    assert float(got) == math.fsum((a - b) ** 2)


@pytest.mark.parametrize("unknowns", ["", "all"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_float32_extremes_of_special_values(unknowns):
    rng, limits = np.random.default_rng(3), np.finfo(np.float32)
    nans = np.array([0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFC00000], np.uint32).view(np.float32)
    sizes = [0, limits.smallest_subnormal, 3 * limits.smallest_subnormal, limits.tiny, 1, 2.0**100]
    sizes = np.array([*sizes, 2.0**104, 2.0**105, limits.max, np.inf], np.float32)
    pool = np.concatenate([sizes, -sizes, nans])
    a = np.array([rng.choice(rng.choice(pool, rng.integers(1, 4)), 70) for _ in range(250)])
    with _unknowns.assume(unknowns):
        for name in ("max", "min", "argmax", "argmin"):
            assert_same(getattr(xp, name)(resident(a), 1), getattr(np, name)(a, 1))


@pytest.mark.parametrize("cut", [slice(None), slice(3, -5), slice(9000, None)])
@pytest.mark.parametrize("value", [-np.inf, 1])
def test_a_long_search_finds_the_first_of_equals(cut, value):
    a = np.full(81_920, np.nan, np.float32)
    a[cut] = value
    assert int(xp.argmax(resident(a)[cut])) == 0
    a[cut][[50_000, 50_001, 70_000]] = 2
    assert int(xp.argmax(resident(a)[cut])) == 50_000


def test_modelled_speed():
    with xp.config(values=False):
        x, y = (resident(np.ones(2**23, np.float32)) for _ in range(2))
        _, p = reduced(reduce.SUM, squared_difference, x, y, dtype=None)
        assert p.launches == 1
        assert p.kernel_seconds <= 2 * (x.nbytes + y.nbytes) / 672e9
        with xp.profile() as p:
            xp.argmax(x)
        assert p.kernel_seconds <= 0.25e-3


@pytest.mark.full
@pytest.mark.parametrize("dtype", EVERYDAY, ids=str)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_widest_tiles_of_every_fold_fit(dtype):
    with xp.config(values=False):
        for shape, axis in [
            ((2**23,), 0),
            ((2001, 3001), 0),
            ((3_000_001, 2), 1),
            ((9001, 700), 1),
        ]:
            x, y = xp.zeros(shape, dtype), xp.zeros(shape, dtype)
            with xp.profile() as p:
                for function in (xp.sum, xp.max, xp.argmin, xp.all, xp.count_nonzero, xp.std):
                    function(x, axis)
                xp.vecdot(x, y, axis=axis)
            assert p.launches == 8


def test_bfloat16_subnormals_count_on_a_chip_whose_casts_flush_them():
    a = np.array([[1, 2, 0x8001, 5], [0x7F, 1, 0, 0x8000]], np.uint16).view(xp.bfloat16)
    wide, x = a.astype(np.float32), resident(a)
    with _unknowns.assume("flush"):
        got = x.sum(1), xp.vecdot(x, xp.ones_like(x)), x.cumsum(1), x.sum(1, np.float32)
    for ours, want in zip(got, [wide.sum(1), wide.sum(1), wide.cumsum(1)], strict=False):
        assert_same(ours.view(np.uint16), want.astype(a.dtype).view(np.uint16))
    assert_same(got[-1], wide.sum(1))
