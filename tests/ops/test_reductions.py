"""Reductions and running sums on the device, against NumPy and exact arithmetic."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pytest
from support import assert_same, assert_same_bits, random_bits, resident, wide

import trnarray as xp
from trnarray._array.dtypes import EVERYDAY, kind

pytestmark = [
    pytest.mark.usefixtures("strict"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]
FLOATS = [dtype for dtype in EVERYDAY if kind(dtype) in "fc"]
INTEGERS = [dtype for dtype in EVERYDAY if kind(dtype) in "biu"]
CASES = [((), None), ((2301,), 0), ((131, 7), 1), ((3, 301, 5), 1), ((67, 600), 0)]
INF, NAN = math.inf, math.nan


def normal(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return np.asarray(real + 1j * imag if kind(np.dtype(dtype)) == "c" else real).astype(dtype)


def precise(a):
    return wide(a).astype(np.clongdouble if a.dtype.kind == "c" else np.longdouble)


def assert_within(got, want, scale, dtype, epsilons):
    assert (got.shape, got.dtype) == (np.shape(want), dtype)
    assert np.all(abs(wide(got) - want) <= epsilons * float(xp.finfo(dtype).eps) * scale)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_sums_are_exact_and_wrap(dtype):
    for shape, axis in CASES:
        a = random_bits(np.random.default_rng(1), shape, dtype)
        assert_same(xp.sum(xp.asarray(a), axis), a.sum(axis))
    a = random_bits(np.random.default_rng(2), (3, 301), dtype)
    x = xp.asarray(a)
    for narrow in (np.int8, np.uint32, np.bool_):
        assert_same(xp.sum(x, 1, narrow), a.sum(1, narrow))
    assert_same(xp.cumulative_sum(x, axis=1), np.cumulative_sum(a, axis=1))
    assert_same(xp.cumulative_sum(x, axis=0, dtype=np.int16), np.cumsum(a, 0, np.int16))
    assert_same(xp.vecdot(x, x[0]), np.vecdot(a, a[0]))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_float_sums_and_dots(dtype):
    for shape, axis in CASES:
        a, b = normal(shape, dtype), normal(shape, dtype, 1)
        x, p, q = xp.asarray(a), precise(a), precise(b)
        assert_within(xp.sum(x, axis), p.sum(axis), abs(p).sum(axis), dtype, 1)
        if shape:
            got, terms = xp.vecdot(x, xp.asarray(b), axis=axis), p.conj() * q
            assert_within(got, terms.sum(axis), abs(terms).sum(axis), dtype, 1.5)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_running_sums(dtype):
    for shape, axis, initial in [((1301,), 0, False), ((3, 20, 5), 1, True), ((2, 0), 1, True)]:
        a, options = normal(shape, dtype), {"axis": axis, "include_initial": initial}
        want, scale = (np.cumulative_sum(p, **options) for p in (precise(a), abs(precise(a))))
        assert_within(xp.cumulative_sum(xp.asarray(a), **options), want, scale, dtype, 2)


@pytest.mark.parametrize("dtype", [np.bool_, np.int32, *FLOATS], ids=str)
def test_moments_and_norms(dtype):
    a = (normal((5, 70), dtype) + np.asarray(1, dtype)).astype(dtype)
    x, p = xp.asarray(a), precise(a)
    result = np.dtype(dtype if dtype in FLOATS else np.float64)
    real = np.finfo(result).dtype if result.kind == "c" else result
    assert_within(xp.mean(x, 1), p.mean(1), abs(p).mean(1), result, 2)
    assert_within(xp.var(x, 1, correction=1), p.var(1, ddof=1), p.var(1), real, 3)
    assert_within(xp.std(x, 1), p.std(1), p.std(1), real, 3)
    for order in (2, 1, 0, INF, -INF, *[3] * (real.itemsize < 8)):
        want = np.linalg.vector_norm(p, axis=1, ord=order)
        assert_within(xp.linalg.vector_norm(x, axis=1, ord=order), want, want, real, 3)


@pytest.mark.parametrize("order", [None, "fro", 1, -1, INF, -INF])
def test_matrix_norms(order):
    a = normal((7, 3, 70), np.float32)
    want = np.linalg.norm(precise(a), order, (2, 0))
    assert_within(xp.linalg.norm(xp.asarray(a), order, (2, 0)), want, want, np.float32, 3)


@pytest.mark.parametrize("dtype", EVERYDAY, ids=str)
def test_extremes_and_truth_of_any_bits(dtype):
    rng = np.random.default_rng(3)
    for shape, axis in [((2301,), 0), ((131, 7), 1), ((3, 11, 300), 1)]:
        a = random_bits(rng, shape, dtype)
        if kind(dtype) in "fc" and a.ndim == 1:
            a[np.isnan(a)] = 1
        a.flat[rng.integers(0, a.size, a.size // 2)] = a.flat[rng.integers(0, a.size, a.size // 2)]
        a[..., :3] = 0
        x, b = xp.asarray(a), a.astype(np.float32) if dtype == xp.bfloat16 else a
        for name in ("max", "min", "argmax", "argmin", "any", "all", "count_nonzero"):
            got = getattr(xp, name)(x, axis)
            assert_same(
                np.asarray(got, b.dtype if name in ("max", "min") else None),
                getattr(np, name)(b, axis),
            )


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64])
def test_extremes_of_zeros_subnormals_and_nans(dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    rows = [
        [-0.0, 0, -0.0],
        [0, -0.0, 0],
        [0, tiny, -tiny],
        [INF, -NAN, NAN],
        [-INF] * 3,
        [INF] * 3,
    ]
    a = np.array(rows, dtype)
    for name in ("max", "min", "argmax", "argmin", "any", "all", "count_nonzero"):
        assert_same(getattr(xp, name)(xp.asarray(a), 1), getattr(np, name)(a, 1))


def exactly(terms):
    total = sum(terms, Fraction(0))
    try:
        return float(total)
    except OverflowError:
        return INF if total > 0 else -INF


def spread_out(rng, shape, lowest, highest, width):
    """Rows of all magnitudes, each with exponents that differ by up to `width`."""
    exponents = rng.integers(lowest, highest, (shape[0], 1)) - rng.integers(0, width, shape)
    return np.ldexp(rng.uniform(-1, 1, shape), exponents)


def assert_near_exact(got, rows, slack):
    """The error is the last rounding, and 2**-slack of the terms' magnitudes."""
    for value, terms in zip(np.asarray(got).tolist(), rows, strict=True):
        if value != exactly(terms):
            bound = Fraction(math.ulp(value)) * 51 / 100 + sum(map(abs, terms)) / 2**slack
            assert abs(Fraction(value) - sum(terms)) <= bound


@pytest.mark.parametrize("length", [1, 2, 37, 200])
def test_float64_sums_over_the_whole_range(length):
    rng = np.random.default_rng(length)
    for lowest, highest, width in [(-1074, 1025, 70), (-1074, -1015, 3), (1020, 1025, 2)]:
        a = spread_out(rng, (200, length), lowest, highest, width)
        assert_near_exact(xp.sum(xp.asarray(a), 1), [[*map(Fraction, row)] for row in a], 57)


@pytest.mark.parametrize("length", [1, 70])
def test_float64_dots_over_the_whole_range(length):
    rng = np.random.default_rng(length)
    for left, right in [((-1074, 1024), (-1074, 1024)), ((-1074, -1020), (900, 1024))]:
        a, b = (spread_out(rng, (200, length), *ends, 12) for ends in (left, right))
        a[:, 5:6], b[:, 5:6] = 0, 1e308
        rows = [
            [Fraction(p) * Fraction(q) for p, q in zip(*pair, strict=True)]
            for pair in zip(a, b, strict=True)
        ]
        assert_near_exact(xp.vecdot(xp.asarray(a), xp.asarray(b)), rows, 54)


def test_float64_sums_of_integers_are_exact():
    a = np.random.default_rng(0).integers(-(2**46), 2**46, (50, 64)) >> np.arange(64) % 47
    a[:, 5] += 2**52
    assert_same(xp.sum(xp.asarray(a.astype(float)), 1), a.sum(1).astype(float))


@pytest.mark.parametrize("axis", [0, 1])
def test_float64_extremes_that_differ_in_one_bit(axis):
    rng = np.random.default_rng(axis)
    bases = np.array([0, 5e-324, 1.5, 1e308, INF, np.pi, -np.pi, -0.0, -INF, -1e-310]).repeat(16)
    flips = np.uint64(1) << rng.integers(0, rng.integers(1, 65, (160, 1)), (160, 21), np.uint64)
    a = (bases.view(np.uint64)[:, None] ^ flips * (rng.random(flips.shape) < 0.2)).view(float)
    a = a if axis else a.T.copy()
    assert_same(xp.max(xp.asarray(a), axis), a.max(axis))
    assert_same(xp.min(xp.asarray(a), axis), a.min(axis))


def test_float64_sums_round_at_the_edges():
    most, half = np.finfo(float).max, 2.0**-53
    rows = [
        [1, half, 0],
        [1 + 2 * half, half, 0],
        [1, -half, 0],
        [1, -half / 2, 0],
        [2 - 2 * half, half, 0],
    ]
    rows += [[most, most, 0], [-most, -most * half, 0], [1e300, -1e300, 1e-300], [-0.0] * 3]
    rows += [[2.0**-1022, -5e-324, 0], [5e-324] * 3, [1, -1 + half, 0]]
    a = np.array(rows)
    assert_same_bits(xp.sum(xp.asarray(a), 1), a.sum(1))
    growing = np.array([5e-324, 1e-300, 1.0, 1e300, -1e300])
    assert_same(xp.cumulative_sum(xp.asarray(growing)), np.cumsum(growing))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_and_dots_of_infinities_and_nans(dtype):
    limits = np.finfo(dtype)
    odd_nan = np.array(INF, dtype).view(f"u{limits.bits // 8}") + 1
    values = np.array([0, -2, limits.smallest_subnormal, limits.max / 8, INF, -INF, NAN, 0], dtype)
    values[-1:] = np.array([odd_nan], f"u{limits.bits // 8}").view(dtype)
    a = np.ones((64, 100), dtype)
    a[:, 3], a[:, 90] = np.repeat(values, 8), np.tile(values, 8)
    b, x = np.roll(a, 13, axis=1), xp.asarray(a)
    np.testing.assert_allclose(xp.sum(x, 1), a.sum(1), 1e-6)
    np.testing.assert_allclose(xp.cumulative_sum(x, axis=1), a.cumsum(1), 1e-6)
    np.testing.assert_allclose(xp.vecdot(x, xp.asarray(b)), (a * b).sum(1), 1e-6)


@pytest.mark.parametrize(("shape", "axis"), [((70_001,), 0), ((3, 700, 5), 1)])
def test_float32_running_sums_of_weights_never_fall(shape, axis):
    rng = np.random.default_rng(4)
    weights = (np.exp(4 * rng.normal(size=shape)) * (rng.random(shape) < 0.5)).astype(np.float32)
    sums = xp.cumulative_sum(resident(weights), axis=axis, include_initial=True)
    steps = np.diff(np.asarray(sums), axis=axis)
    assert steps.min() == 0
    assert not steps[weights == 0].any()


def test_a_long_float32_sum_is_as_accurate_as_numpys():
    a = np.random.default_rng(5).uniform(0, 1, (40, 50_001)).astype(np.float32)
    want = a.sum(1, np.float64)
    error = np.linalg.norm(np.asarray(xp.sum(xp.asarray(a), 1)) - want)
    assert error <= np.linalg.norm(a.sum(1) - want)
    assert_within(xp.sum(xp.asarray(a.T.copy()), 0), want, want, np.float32, 1.5)


@pytest.mark.parametrize(
    "take",
    [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[1:, ::-2, 3:],
        lambda x: x[:, 5, ::7],
        lambda x: x[-1:, -3:],
        lambda x: x[:, :0],
    ],
)
def test_any_axes_of_any_view(take):
    a = np.random.default_rng(6).integers(-99, 99, (9, 37, 41)).astype(np.float32)
    a, x = take(a), take(xp.asarray(a))
    for axis in (None, (), 0, 1, -1, (0, -1), (1, 0)):
        assert_same(xp.sum(x, axis, keepdims=True), a.sum(axis, keepdims=True))
    for axis in (0, 1, -1):
        assert_same(xp.cumulative_sum(x, axis=axis), a.cumsum(axis))
        assert_same(xp.vecdot(x, x[::-1], axis=axis), np.vecdot(a, a[::-1], axis=axis))
    for axis in (None, 0, -1) if a.size else (0,):
        assert_same(xp.argmax(x, axis), a.argmax(axis))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_neighbours_of_a_view_take_no_part(dtype):
    for start, stop in [(0, 1501), (7, 1508), (2048 - 1501, 2048), (2000, 2047)]:
        a = np.full(2048, NAN, dtype)
        a[start:stop] = -np.arange(stop - start) % 700 - 701
        a, x = a[start:stop], xp.asarray(a)[start:stop]
        for name in ("sum", "max", "argmax", "count_nonzero"):
            assert_same(getattr(xp, name)(x), getattr(np, name)(a))
        assert_same(xp.vecdot(x, xp.ones_like(x)), a.sum())


def test_bad_calls_raise_numpys_errors():
    x = xp.ones((3, 0))
    for error, call in [
        (ValueError, lambda: xp.max(x, 1)),
        (ValueError, lambda: xp.argmin(x)),
        (np.exceptions.AxisError, lambda: xp.sum(x, 2)),
        (ValueError, lambda: xp.sum(x, (0, 0))),
        (TypeError, lambda: xp.argmax(x, (0,))),
        (ValueError, lambda: xp.cumulative_sum(x)),
        (ValueError, lambda: xp.vecdot(xp.ones(3), xp.ones(1))),
        (ValueError, lambda: xp.sum(x, 1, out=xp.ones(4))),
    ]:
        with pytest.raises(error):
            call()
    with warnings.catch_warnings(action="ignore"):
        assert_same(xp.mean(x, 1), [NAN] * 3)
    assert_same(xp.all(x, 1), [True] * 3)


def test_out_may_be_a_view_of_the_operand():
    x = xp.reshape(xp.arange(12.0), (3, 4))
    xp.sum(x, 0, out=x[1])
    assert_same(x[1], [12.0, 15, 18, 21])


@pytest.mark.parametrize("device", ["cpu", "sim"])
@pytest.mark.parametrize("dtype", [np.float16, xp.bfloat16])
def test_narrow_floats_accumulate_in_float32(dtype, device):
    x = xp.ones((4096, 2), dtype, device=device)
    for got, want in [
        (xp.sum(x, 0), 4096),
        (xp.cumulative_sum(x, axis=0)[-1], 4096),
        (xp.vecdot(x, x, axis=0), 4096),
        (xp.linalg.vector_norm(x, axis=0), 64),
        (xp.mean(x, 0), 1),
        (xp.var(x, 0), 0),
    ]:
        assert_same_bits(got, np.full(2, want, dtype))


def test_a_new_offset_compiles_nothing():
    x = resident(np.ones((64, 1000), np.float32))
    with xp.profile() as p:
        totals = [xp.sum(row) for row in x]
    assert p.programs == 1
    assert [float(total) for total in totals] == [1000] * 64


@pytest.mark.parametrize(
    "function", [xp.sum, pytest.param(xp.cumulative_sum, marks=pytest.mark.full)]
)
def test_many_lengths_share_few_programs(function):
    with xp.config(values=False):
        arrays = [xp.zeros(int(n), xp.float32) for n in np.geomspace(1e5, 1e7, 200)]
        with xp.profile() as p:
            for x in arrays:
                function(x)
    assert p.launches == 200
    assert p.programs <= 40


@pytest.mark.parametrize("call", [lambda x, y: xp.sum(x), xp.vecdot])
def test_float64_reaches_three_billion_elements_a_second(call):
    with xp.config(values=False):
        x, y = xp.zeros(2**23), xp.zeros(2**23)
        with xp.profile() as p:
            call(x, y)
    assert p.launches == 1
    assert 2**23 / p.kernel_seconds >= 3e9


@pytest.mark.full
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_huge_ragged_shapes_fit_one_program(dtype):
    with xp.config(values=False):
        x = xp.zeros((301, 403, 701), dtype)
        with xp.profile() as p:
            xp.cumulative_sum(x, axis=1)
            xp.vecdot(x, x, axis=1)
    assert p.launches == 2


def test_a_device_loop_covers_three_axes():
    a = np.random.default_rng(8).integers(0, 99, (131, 35, 1301), np.int8)
    assert_same(xp.cumulative_sum(xp.asarray(a), axis=1, dtype=np.int8), a.cumsum(1, np.int8))


@pytest.mark.full
def test_long_reductions_run_in_device_loops():
    a = np.random.default_rng(7).integers(-1000, 1000, 6_000_001).astype(float)
    x = xp.asarray(a)[1:]
    assert_same(xp.sum(x), a[1:].sum())
    assert_same(xp.vecdot(x, x), a[1:] @ a[1:])
    assert_same(xp.cumulative_sum(x), a[1:].cumsum())


@pytest.mark.parametrize("shape", [(4_400_021,), (4403, 1000)])
@pytest.mark.parametrize("cut", [slice(None), slice(3, -5), slice(90, None)])
def test_a_long_reduction_masks_the_neighbours_at_both_its_ends(shape, cut):
    a = np.full(shape, np.nan, np.float32)
    a[cut] = np.random.default_rng(0).integers(-3, 4, a[cut].shape)
    assert_same(xp.sum(xp.asarray(a)[cut], axis=0), a[cut].sum(0))


def test_a_large_sum_masks_only_its_ends():
    with xp.config(values=False):
        x = xp.zeros((200_000, 1024), dtype=xp.float32)
        with xp.profile() as p:
            xp.sum(x)
    assert p.kernel_seconds < 2.5 * x.nbytes / 672e9


@pytest.mark.parametrize("ends", [(-2, 2), (-540, -530), (-500, 500)])
def test_a_long_float64_dot_merges_its_partial_results_without_loss(ends):
    rng = np.random.default_rng(0)
    a, b = (spread_out(rng, (1, 5000), *ends, 12) for _ in range(2))
    a[0, 640:1280] = 0
    rows = [[Fraction(p) * Fraction(q) for p, q in zip(a[0], b[0], strict=True)]]
    assert_near_exact(xp.vecdot(xp.asarray(a), xp.asarray(b)), rows, 54)
