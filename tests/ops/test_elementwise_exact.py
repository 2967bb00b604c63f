"""The elementwise functions whose kernels give NumPy's bits."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
from elementwise_support import (
    BFLOAT16,
    COMPLEXES,
    DTYPES,
    FLOATS,
    INTEGERS,
    assert_identical,
    on_both,
    operands,
)
from support import random_bits

import trnarray as xp
from trnarray._schedule.dispatch import apply
from trnarray.linalg._conjugate import REDIRECT, STEP
from trnarray.sim import _unknowns

pytestmark = pytest.mark.usefixtures("strict")

COMPARISONS = "equal not_equal less less_equal greater greater_equal"
CLASSES = "isnan isinf isfinite logical_not"
BITS = "bitwise_and bitwise_or bitwise_xor"
ORDERED = f"{COMPARISONS} add multiply maximum minimum logical_and logical_or logical_xor"
SIGNS = "abs negative positive sign square conj floor ceil trunc round"
EXACT = [
    ([np.dtype(bool)], f"{CLASSES} abs bitwise_invert", f"{ORDERED} {BITS}"),
    (
        INTEGERS,
        f"{CLASSES} {SIGNS} bitwise_invert reciprocal",
        f"{ORDERED} {BITS} subtract bitwise_left_shift bitwise_right_shift floor_divide remainder",
    ),
    (
        FLOATS,
        f"{CLASSES} {SIGNS} signbit sqrt reciprocal",
        f"{ORDERED} subtract divide copysign nextafter",
    ),
    (COMPLEXES, f"{CLASSES} negative positive conj round", f"add subtract {COMPARISONS}"),
]


def without_negative_zeros(x):
    with np.errstate(invalid="ignore"):
        return np.where(x == 0, x.dtype.type(0), x)


@pytest.mark.parametrize(
    ("dtype", "name", "count"),
    [
        (dtype, name, count)
        for dtypes, *names in EXACT
        for dtype in dtypes
        for count in (1, 2)
        for name in names[count - 1].split()
    ],
    ids=str,
)
def test_function_gives_numpys_bits(dtype, name, count):
    arrays = operands(dtype, count, 4000)
    got, want = on_both(name, *arrays)
    with _unknowns.assume("all"):
        assert_identical(on_both(name, *arrays)[0], got, *arrays)
    if dtype.itemsize == 2 and name in ("maximum", "minimum", "nextafter", "sign"):
        # NumPy's loops for 16-bit floats pick other zeros than its loops for the wider ones.
        got, want = without_negative_zeros(got), without_negative_zeros(want)
    assert_identical(got, want, *arrays)


@pytest.mark.parametrize(
    ("dtype", "name"),
    [("float64", name) for name in ("add", "subtract", "multiply", "divide", "sqrt")]
    + [("int64", name) for name in ("add", "subtract", "multiply")]
    + [("float32", name) for name in ("divide", "sqrt")],
)
def test_a_million_bit_patterns(dtype, name):
    arrays = random_bits(np.random.default_rng(1), (1 + (name != "sqrt"), 1 << 20), dtype)
    assert_identical(*on_both(name, *arrays), *arrays)


@pytest.mark.full
@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
@pytest.mark.parametrize("name", ["add", "multiply", "divide", "sqrt"])
def test_millions_of_ties_and_cancellations(dtype, name):
    arrays = operands(dtype, 1 + (name != "sqrt"), 1 << 19, seed=2)
    assert_identical(*on_both(name, *arrays), *arrays)


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
def test_roots_and_quotients_next_to_a_tie(dtype):
    rng = np.random.default_rng(3)
    q, b = rng.uniform(1, 2, (2, 20_000)).astype(dtype)
    middle = q.astype(np.longdouble) + np.finfo(dtype).eps / 2
    assert_identical(*on_both("divide", (middle * b).astype(dtype), b))
    assert_identical(*on_both("sqrt", (middle * middle).astype(dtype)))
    steps = np.arange(-2000, 2000) * np.finfo(dtype).eps
    assert_identical(*on_both("sqrt", np.r_[1 + steps, 4 + 2 * steps].astype(dtype)))


def test_products_and_quotients_within_a_last_bit_of_a_tie():
    """Each product of two mantissas ends in a tie, give or take 0 or 1 in its 106th place."""
    rng, rows = np.random.default_rng(4), []
    for a in (rng.integers(2**52, 2**53, 3000) | 1).tolist():
        lost, off = int(rng.integers(52, 54)), int(rng.integers(-1, 2))
        b = (2 ** (lost - 1) + off) * pow(a, -1, 2**lost) % 2**lost
        twice = (off or 1) * pow(a, -1, 2**54) % 2**54  # An odd quotient: midway between two.
        rows.append((a, b | 2**52, (a * twice + 2**53) >> 54))
    a, b, c = np.array(rows, float).T
    for shift in (0, rng.integers(-1182, -1120, a.size)):  # Then into the subnormals.
        assert_identical(*on_both("multiply", a * 2.0**-100, np.ldexp(b, shift + 100)))
    assert_identical(*on_both("divide", c, a))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_quotients_of_every_size_and_powers(dtype):
    a, b = operands(dtype, 2, 2000)
    shorter = b >> np.random.default_rng(0).integers(0, 8 * dtype.itemsize, b.size).astype(dtype)
    for name, other in (("floor_divide", shorter), ("remainder", shorter), ("pow", b & 63)):
        assert_identical(*on_both(name, a, other), a, other)


def test_integer_powers_beyond_the_kernel_are_numpys():
    x = xp.asarray([3, 5])
    with xp.config(placement="device"):
        assert (x ** xp.asarray([2, 64])).tolist() == (np.array([3, 5]) ** [2, 64]).tolist()
        with pytest.raises(ValueError, match="negative"):
            x ** xp.asarray([2, -1])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ["floor_divide", "remainder"])
def test_float_quotients_and_remainders(dtype, name):
    a, b = operands(dtype, 2, 2000)
    with np.errstate(all="ignore"):
        huge = (abs(a.astype(float) / b.astype(float)) >= 2.0**53) & (b != 0) & np.isfinite(a)
    with _unknowns.assume("all"):
        assert_identical(*on_both(name, a[~huge], b[~huge]), a[~huge], b[~huge])
    with xp.config(placement="device"):
        assert_identical(*on_both(name, a, b), a, b)


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
@pytest.mark.parametrize("name", ["maximum", "minimum"])
def test_complex_extremes(dtype, name):
    arrays = operands(dtype, 2, 500)
    assert_identical(*on_both(name, *arrays), *arrays)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts_give_numpys_bits(source):
    (values,) = operands(source, 1, 2000)
    for target in DTYPES:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
            x = values
            if target in INTEGERS and source.kind not in "biu":  # Beyond its range is undefined.
                whole, info = np.trunc(values.real.astype(float)), np.iinfo(target)
                x = values[(whole >= info.min) & (whole < float(info.max + 1))]
            assert_identical(xp.astype(xp.asarray(x), target), x.astype(target), x)


def test_dropping_an_imaginary_part_warns():
    with pytest.warns(np.exceptions.ComplexWarning):
        xp.asarray(xp.asarray([1j]), dtype=xp.float64)


@pytest.mark.parametrize("name", COMPARISONS.split())
def test_comparisons_across_signedness_and_beyond_the_range(name):
    a, b = operands(np.dtype(np.int64), 2, 100)
    assert_identical(*on_both(name, a, b.view(np.uint64)))
    assert_identical(*on_both(name, a.view(np.uint64), b))
    for number in (-1, 256, 10**400):
        assert_identical(
            getattr(xp, name)(xp.asarray(a.astype("u1")), number),
            getattr(np, name)(a.astype("u1"), number),
        )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_where(dtype):
    a, b = operands(dtype, 2, 500)
    mask = random_bits(np.random.default_rng(4), a.shape, bool)
    assert_identical(*on_both("where", mask, a, b))
    assert_identical(xp.where(xp.asarray(mask), 1, xp.asarray(b)), np.where(mask, 1, b))


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS, ids=str)
def test_clip(dtype):
    a, b = operands(dtype, 2, 500)
    got, want = on_both("clip", a, b, b[::-1])
    assert got.dtype == want.dtype == dtype
    assert_identical(without_negative_zeros(got), without_negative_zeros(want))
    for bounds in ({"min": 3}, {"max": 100}, {"min": -1000, "max": 5}, {}):
        assert_identical(*on_both("clip", a, **bounds), a)


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("decimals", [-2, 3])
def test_round_to_decimals(dtype, decimals):
    a = (np.random.default_rng(5).standard_normal(2000) * 300).astype(dtype)
    assert_identical(*on_both("round", a, decimals=decimals), a)


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_python_scalars_leave_bfloat16_as_it_is(device):
    x = xp.asarray([1.5, -2.25], dtype=BFLOAT16, device=device)
    results = [x * 2.5, 3 - x, x / 7, x**2, xp.maximum(x, 0.0), xp.clip(x, -1.0, 1.0)]
    assert {y.dtype for y in (*results, xp.where(x > 0.5, x, 0.0))} == {BFLOAT16}
    assert_identical(x * 0.1, np.asarray(x) * BFLOAT16.type(0.1))


@pytest.mark.parametrize("divisor", [3.0, -1e-44, 3e38, 2.0**-126])
def test_complex64_is_divided_by_a_real_number_over_the_whole_range(divisor):
    rng = np.random.default_rng(0)
    parts = rng.uniform(-1, 1, (2, 4000)) * 10.0 ** rng.uniform(-44, 38, 4000)
    z = (parts[0] + 1j * parts[1]).astype(np.complex64)
    exact = z.astype(complex) / float(np.float32(divisor))
    fits = abs(exact) < 3e38
    error = abs(np.asarray(xp.asarray(z[fits]) / divisor) - exact[fits])
    assert np.all(error <= 2.0**-23 * abs(exact[fits]) + 2.0**-149)


def test_the_multiply_add_of_the_solvers_is_accurate_relative_to_its_larger_term():
    rng = np.random.default_rng(0)
    a, x, y = rng.standard_normal((3, 3000)) * 10.0 ** rng.integers(-150, 150, (3, 3000))
    y[:1000] = -a[:1000] * x[:1000] * (1 + rng.standard_normal(1000) * 1e-9)
    x[-3:], y[-2:] = (0, 5e-324, 0), (5e-324, 0)
    with xp.profile() as p:
        got = apply(REDIRECT, xp.asarray(y), xp.asarray(x), xp.asarray(a), 1.0).tolist()
    assert p.launches == 1
    for ours, factor, term, start in zip(*(map(Fraction, v) for v in (got, a, x, y)), strict=True):
        exact, larger = factor * term + start, max(abs(factor * term), abs(start))
        assert abs(ours - exact) <= abs(exact) / 2**53 + larger / 2**54 + Fraction(5e-324)


def test_the_multiply_add_of_the_solvers_keeps_infinities_nans_and_zeros():
    values = [0.0, -0.0, 1.0, -1.0, 2.0**500, np.inf, -np.inf, np.nan]
    a, x, y = (v.ravel() for v in np.meshgrid(values, values, values))
    with np.errstate(invalid="ignore"):
        want = a * x + y
    got = apply(REDIRECT, xp.asarray(y), xp.asarray(x), xp.asarray(a), 1.0)
    assert list(map(repr, got.tolist())) == list(map(repr, want.tolist()))


def test_a_diagonal_preconditioner_is_applied_accurately_over_the_whole_range():
    rng = np.random.default_rng(0)
    r = np.ldexp(rng.standard_normal(1000), rng.integers(-1074, 300, 1000))
    m = np.ldexp(rng.random(1000), rng.integers(-1074, 300, 1000))
    r[:99], m[:99], r[99], m[100] = rng.standard_normal(99) * 1e100, 1e100 / 3, 0, 0
    p = np.r_[1.0, np.zeros(999)]  # Only the first element takes a step.
    _, r, rho, z = apply(STEP, *map(xp.asarray, (p, r, p, p, np.float64(1e100), m)))
    r, m = ([*map(Fraction, v.tolist())] for v in (r, m))
    assert z.tolist()[1:] == pytest.approx(
        [float(a * b) for a, b in zip(r, m, strict=True)][1:], rel=2**-52, abs=5e-324
    )
    exact = sum(a * a * b for a, b in zip(r, m, strict=True))
    assert abs(Fraction(float(rho)) - exact) <= Fraction(np.spacing(float(rho))) * 6 / 10


@pytest.mark.parametrize(
    ("name", "dtype"), [("tanh", "f8"), ("log", "f8"), ("sin", "f8"), ("tan", "f4"), ("log", "f4")]
)
def test_wide_tiles_share_work_with_the_scalar_engine_and_keep_their_bits(name, dtype):
    rng = np.random.default_rng(0)
    a = (rng.standard_normal(1024) * 10.0 ** rng.uniform(-45, 5, 1024)).astype(dtype)
    narrow, wide = (getattr(xp, name)(xp.asarray(np.tile(a, n))) for n in (1, 128))
    assert np.asarray(wide).tobytes() == np.asarray(narrow).tobytes() * 128
