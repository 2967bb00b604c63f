"""The elementwise functions that are rounded more than once: their errors and special cases."""

import ml_dtypes
import numpy as np
import pytest
import ulps
from elementwise_support import COMPLEXES, FLOATS, assert_identical, edges, on_both, operands, pairs
from support import assert_same, device_only, resident

import trnarray as xp
from trnarray.sim import _unknowns

pytestmark = pytest.mark.usefixtures("strict")

FUNCTIONS = [(dtype, name) for dtype in FLOATS for name in ulps.REFERENCES]


@pytest.mark.parametrize("size", [2000, pytest.param(100_000, marks=pytest.mark.full)])
@pytest.mark.parametrize(("dtype", "name"), FUNCTIONS, ids=str)
def test_error_in_ulps(dtype, name, size):
    allowed = {2: 1, 4: 4, 8: 2}[dtype.itemsize]
    assert ulps.worst_ulps(name, ulps.arguments(name, dtype, size, seed=1)) <= allowed


def assert_same_special_values(got, want, *arguments):
    """NaN, infinities and zeros agree, with their signs, and so does the sign of anything else."""

    def classes(x):
        if x.dtype.kind == "c":
            return np.stack([classes(x.real), classes(x.imag)], -1).view(complex)[..., 0]
        x = x.astype(float)
        return np.where(np.isfinite(x) & (x != 0), np.sign(x), x)

    assert_identical(classes(got), classes(want), *arguments)


@pytest.mark.parametrize(("dtype", "name"), [f for f in FUNCTIONS if f[0].itemsize > 2], ids=str)
def test_special_cases(dtype, name):
    values = edges(dtype)
    if name in ("sin", "cos", "tan"):
        values = values[~np.isfinite(values) | (abs(values) < ulps.MAX_ANGLE[dtype.itemsize])]
    arrays = pairs(values) if getattr(np, name).nin == 2 else [values]
    with _unknowns.assume("all"):
        got, want = on_both(name, *arrays)
    if name == "atan2":  # Half of the smallest subnormal is a tie, which only the ulps judge.
        got, want = (np.where(abs(x) == 5e-324, 0 * x, x) for x in (got, want))
    assert_same_special_values(got, want, *arrays)
    assert ulps.worst_ulps(name, arrays) <= (4 if dtype == "f" else 2)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("exponent", [-16, -3, -2, -1, 0, 0.5, 1, 2, 3, 4.0, 5, 16])
def test_small_powers_are_rounded_once(dtype, exponent):
    (a,) = operands(dtype, 1, 500)
    with np.errstate(all="ignore"):
        wide = a.astype(float).astype(np.longdouble)
        exact = np.sqrt(wide) if exponent == 0.5 else wide**exponent
        got = np.asarray(xp.asarray(a) ** exponent)
        if exponent in (-1, 0, 0.5, 1, 2):
            assert_identical(got, (a.astype(float) ** exponent).astype(dtype), a)
        assert_same_special_values(got, exact.astype(float).astype(dtype), a)
        info, finite = ml_dtypes.finfo(dtype), np.isfinite(got)
        ulp = np.ldexp(1.0, np.frexp(np.maximum(abs(exact), float(info.tiny)))[1] - 1 - info.nmant)
        normal = abs(exact) >= float(info.tiny)
        assert np.all((abs(got.astype(float) - exact) / ulp <= np.where(normal, 0.51, 1))[finite])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("exponent", [-2.5, -1.5, -0.5, 1.5, 2.5])
def test_half_powers(dtype, exponent):
    (a,) = operands(np.dtype(dtype), 1, 500)
    with np.errstate(all="ignore"):
        got, exact = np.asarray(xp.asarray(a) ** exponent), np.power(a, np.full(1, exponent, "g"))
        assert_same_special_values(got, exact.astype(dtype), a)
        errors = abs(got - exact) / np.spacing(abs(got))
    assert np.all(errors[np.isfinite(got)] <= (0.51 if dtype == "float64" else 1))


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_the_float64_angle_that_is_nearest_to_a_right_one(name):
    nearest = 6411027962775774 * 2.0**-47  # It is 6e-19 from 29 pi / 2.
    assert ulps.worst_ulps(name, [nearest * 2.0 ** np.arange(-2, 26)]) < 1


def test_float64_results_that_are_whole_numbers_are_exact():
    n = np.arange(23.0)
    tens = np.array([float(10**k) for k in range(23)])
    assert_same(10.0 ** xp.asarray(n), tens)
    assert_same(xp.log10(xp.asarray(tens)), n)
    assert_same(xp.log2(2.0 ** xp.asarray(-48 * n)), -48 * n)
    assert_same(xp.hypot(xp.asarray(3 * n), xp.asarray(4 * n)), 5 * n)
    assert_same(xp.asarray(n**2) ** 1.5, n**3)
    assert_same(xp.asarray((n + 2j) * (3 - 1j * n)) / xp.asarray(3 - 1j * n), n + 2j)


def test_results_that_are_whole_numbers_are_exact():
    n = np.arange(11, dtype=np.float32)
    tens = (10.0 ** n.astype(float)).astype(np.float32)
    assert_same(10.0 ** xp.asarray(n), tens)
    assert_same(xp.log10(xp.asarray(tens)), n)
    assert_same(xp.log2(2.0 ** xp.asarray(-14 * n)), -14 * n)
    assert_same(xp.hypot(xp.asarray(3 * n), xp.asarray(4 * n)), 5 * n)
    for dtype in (np.int8, np.int64, np.complex64):
        a = np.arange(-20, 20).astype(dtype)
        assert_same(xp.asarray(a) ** 5, a**5)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_a_huge_angle_goes_to_the_host_and_spoils_nothing(dtype):
    name, a = "exp" if dtype == "complex64" else "sin", np.linspace(0, 9, 70_000).astype(dtype)
    a[-2] = 1e30j if dtype == "complex64" else 1e30
    for part in (slice(None), slice(3, None)):
        x, want = device_only(a), a.copy()
        with xp.config(placement="device"), xp.profile() as p:
            getattr(xp, name)(x[part], out=x[part])
        getattr(np, name)(a[part], out=want[part])
        assert [record.route for record in p.records] == ["host"]
        assert_same(x, want)


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_a_real_operand_acts_as_a_complex_one(dtype):
    z, w = pairs(edges(dtype))
    for arrays in ((z, w.real), (w.real, z)):
        assert_identical(*on_both("multiply", *arrays), *arrays)
    assert_same_special_values(*on_both("divide", z, w.real), z, w.real)
    with np.errstate(invalid="ignore"):
        assert_identical(xp.asarray(z) * -2.5, z * -2.5, z)


def test_arithmetic_never_waits():
    x = resident(np.linspace(1, 2, 100))
    with xp.profile() as p:
        xp.log(xp.sqrt(xp.exp(x) / x + 1j * x).real ** 3)
    assert p.bytes_to_host == 0


def complex_operands(dtype, count):
    """Parts of any size: independent, and close to each other."""
    rng, info = np.random.default_rng(6), np.finfo(dtype)
    powers = rng.integers(info.minexp - info.nmant, info.maxexp, (count, 6000, 2))
    powers[:, 2000:, 1] = powers[:, 2000:, 0]
    powers[:, 4000:] = rng.integers(-6, 6, (count, 2000, 2))
    powers[:, :100] = rng.choice([info.maxexp - 1, info.minexp - 10], (count, 100, 1))
    parts = np.ldexp(rng.uniform(-2, 2, powers.shape), powers).astype(info.dtype)
    return list(parts.view(dtype)[..., 0])


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
@pytest.mark.parametrize(
    "name", ["multiply", "square", "divide", "reciprocal", "abs", "sign", "sqrt", "exp"]
)
def test_complex_functions_do_not_overflow_on_the_way(dtype, name):
    arrays, info = complex_operands(dtype, getattr(np, name).nin), np.finfo(dtype)
    with np.errstate(all="ignore"):
        if name == "exp":
            edge = np.log(info.max) + np.linspace(-1, 0.3, 50) + 1j * np.pi / 4
            arrays = [np.r_[arrays[0][abs(arrays[0].imag) < 1e6], edge].astype(dtype)]
        want = getattr(np, name)(*(z.astype(np.clongdouble) for z in arrays))
        got = np.asarray(getattr(xp, name)(*map(xp.asarray, arrays)))
        fits = np.maximum(abs(want.real), abs(want.imag)) < info.max
        if name in ("multiply", "square"):
            fits = abs(want) < info.max
        error = abs(got - want) / np.maximum(abs(want), info.tiny)
    assert fits.sum() > 2000
    assert error[fits].max() <= 3 * info.eps


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
@pytest.mark.parametrize("name", ["divide", "abs", "sign", "sqrt", "exp"])
def test_complex_special_cases(dtype, name):
    arrays = pairs(edges(dtype)) if name == "divide" else [edges(dtype)]
    got, want = on_both(name, *arrays)
    if name in ("divide", "exp"):  # The standard leaves the signs of these open.
        z = arrays[-1]
        free = name == "divide" or (np.isinf(z.real) & ~np.isfinite(z.imag))
        for x in (got, want):
            for part in (x.real, x.imag):
                np.abs(part, out=part, where=free & ((part == 0) | (name == "exp")))
    if name == "sqrt":
        for x in (got, want):
            np.abs(x.imag, out=x.imag, where=np.isnan(arrays[0].imag))
    assert_same_special_values(got, want, *arrays)


COMPLEX_FUNCTIONS = (
    "expm1 log log1p log2 log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh pow"
)
# One formula serves both dtypes, and in complex128 it is long.
COMPLEX_CASES = [
    pytest.param(dtype, name, marks=[pytest.mark.full] * (dtype == "D"))
    for dtype in COMPLEXES
    for name in COMPLEX_FUNCTIONS.split()
]


@pytest.mark.parametrize(("dtype", "name"), COMPLEX_CASES, ids=str)
def test_complex_elementary_functions(dtype, name):
    rng, eps = np.random.default_rng(0), np.finfo(dtype).eps
    parts = rng.uniform(-2, 2, (4000, 2)) * 2.0 ** rng.integers(-12, 5, (4000, 2))
    parts[:500] *= 2.0 ** rng.integers(-60, 0, (500, 2))
    if name.startswith(("log", "a")):
        parts[500:1000] *= 2.0 ** rng.integers(0, 50, (500, 2))
    z = parts.view(complex)[:, 0]
    z[1000:1500] += rng.choice([1, -1, 1j, -1j], 500)
    z[1500:1700] = np.exp(1j * z[1500:1700].real)
    arrays = [z.astype(dtype), rng.uniform(-1, 1, (4000, 2)).view(complex)[:, 0].astype(dtype)]
    arrays = arrays[: getattr(np, name).nin]
    got = np.asarray(getattr(xp, name)(*map(xp.asarray, arrays)))
    z, *others = (x.astype(np.clongdouble) for x in arrays)
    want = getattr(np, name)(z, *others)
    if name == "log1p":  # NumPy's loses the real part near 0.
        near = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2
        want.real = np.where(abs(z) < 0.5, near, want.real)
    allowed = 3 * eps * (1 + abs(others[0] * np.log(z)) if others else 1)
    assert np.all(abs(got - want) <= allowed * abs(want))


@pytest.mark.parametrize(
    ("dtype", "name"), [case for case in COMPLEX_CASES if case.values[1] != "pow"], ids=str
)
def test_complex_zeros_branch_cuts_and_nan(dtype, name):
    z = edges(dtype)
    kept = ~np.isinf(z)
    if name.startswith("a"):
        kept &= ~(np.isnan(z) & ((z.real == 0) | (z.imag == 0)) | (abs(z) == 1) & ("tan" in name))
    got, want = on_both(name, z[kept])
    for x in (got, want):  # Beside a NaN, the standard leaves the sign of a zero open.
        for part in (x.real, x.imag):
            np.abs(part, out=part, where=np.isnan(z[kept]))
    assert_same_special_values(got, want, z[kept])
    with xp.config(placement="device"):
        assert_same_special_values(*on_both(name, z[np.isinf(z)]), z[np.isinf(z)])


def test_complex_exp_keeps_the_digits_of_a_subnormal_angle():
    angles = np.ldexp(np.random.default_rng(0).uniform(-1, 1, 500), np.arange(500) // 10 - 1070)
    z = np.stack([np.resize([700.0, 0.0, 3.0], 500), angles], -1).view(complex)[:, 0]
    got, want = on_both("exp", z)
    np.testing.assert_allclose(got.imag, want.imag, rtol=2.0**-51, atol=5e-324)
