"""Special functions: SciPy's answers everywhere, and seven with kernels."""

import mpmath
import numpy as np
import pytest
import scipy.special
from support import assert_same, random_bits

import trnarray as xp

# The largest errors, in units of the last place. docs/scipy.md states them.
ULPS = {"erf": 2, "erfc": 5, "ndtr": 5, "ndtri": 4, "expit": 3, "logit": 4, "xlogy": 3}
EDGES = [0.0, -0.0, 0.5, 1.0, -1.0, 0.25, 1e-45, -1e-45, 1 - 2.0**-24, 1 + 2.0**-23, 3e38, -3e38]
EDGES += [np.inf, -np.inf, np.nan]


def points(rng, count):
    ranges = [(0, 1), (-1.5, 1.5), (-15, 15), (-110, 20), (0.49, 0.51)]
    parts = [EDGES, *(rng.uniform(*ends, count) for ends in ranges)]
    parts += [1 - 2 ** rng.uniform(-24, 0, count), 2 ** rng.uniform(-149, 0, count)]
    return np.concatenate([*parts, random_bits(rng, (count,), np.float32)], dtype=np.float32)


@pytest.mark.parametrize("count", [4000, pytest.param(250_000, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", ULPS)
def test_kernels_are_accurate_over_the_whole_range(strict, name, count):
    rng = np.random.default_rng(0)
    operands = [points(rng, count)]
    if name == "xlogy":
        pairs = np.array(np.meshgrid(EDGES, EDGES), np.float32).reshape(2, -1)
        operands = np.hstack([pairs, [rng.permutation(operands[0]), operands[0]]])
    with xp.profile() as p:
        got = np.asarray(getattr(xp.special, name)(*map(xp.asarray, operands)))
    assert p.launches and [record.route for record in p.records] == ["nki"]
    with np.errstate(all="ignore"):
        want = getattr(scipy.special, name)(*(x.astype(np.float64) for x in operands))
        rounded = want.astype(np.float32)
    finite = np.isfinite(rounded)
    assert_same(got[~finite], rounded[~finite])
    errors = abs(got[finite] - want[finite]) / np.spacing(abs(rounded[finite]))
    assert errors.max() <= ULPS[name], [x[finite][errors.argmax()] for x in operands]


EXACT = {
    "erf": mpmath.erf,
    "erfc": mpmath.erfc,
    "ndtr": mpmath.ncdf,
    "ndtri": lambda p: mpmath.findroot(
        lambda x: mpmath.log(mpmath.ncdf(x) / p), scipy.special.ndtri(float(p)), tol=1e-50
    ),
    "expit": mpmath.sigmoid,
    "logit": lambda p: mpmath.log(p / (1 - p)),
    "xlogy": lambda x, y: x * mpmath.log(y),
}


@pytest.mark.parametrize("count", [100, pytest.param(5000, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", EXACT)
def test_float64_kernels_are_within_two_ulps(strict, name, count):
    rng, function = np.random.default_rng(0), getattr(xp.special, name)
    ranges = [(0, 1), (-1.5, 1.5), (-6, 6), (-39, 28), (0.49, 0.51), (-750, 40)]
    parts = [1 - 2 ** rng.uniform(-53, 0, count), 2 ** rng.uniform(-1074, 0, count)]
    x = np.concatenate([*parts, *(rng.uniform(*ends, count) for ends in ranges)])
    x = x[(x > 0) & (x < 1)] if name in ("logit", "ndtri", "xlogy") else x
    operands = [x, x[::-1]][: 1 + (name == "xlogy")]
    with mpmath.workprec(120):
        for got, *point in zip(
            function(*map(xp.asarray, operands)).tolist(), *operands, strict=True
        ):
            want = EXACT[name](*map(mpmath.mpf, point))
            assert abs(got - want) <= 2 * np.spacing(abs(float(want))), point
    limits = np.array(
        [
            0.0,
            -0.0,
            1e300,
            -1e300,
            np.inf,
            -np.inf,
            np.nan,
            *[1.0, 0.5] * (name in ("logit", "ndtri")),
        ]
    )
    operands = [grid.ravel() for grid in np.meshgrid(*[limits] * len(operands))]
    with np.errstate(all="ignore"):
        want = getattr(scipy.special, name)(*operands)
    np.testing.assert_allclose(np.asarray(function(*map(xp.asarray, operands))), want, 1e-15)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float16, np.float64, np.complex64])
def test_dtypes_are_scipys(anywhere, dtype):
    x = np.arange(3).astype(dtype)
    got, want = xp.special.erf(xp.asarray(x)), scipy.special.erf(x)
    assert (got.dtype, got.device) == (want.dtype, anywhere)
    np.testing.assert_allclose(np.asarray(got), want, rtol=1e-6)


def test_everything_that_scipy_looks_for_is_there():
    from scipy.special._support_alternative_backends import _special_funcs

    assert {info.name for info in _special_funcs} <= set(xp.special.__all__)


def test_results_keep_the_device_of_their_input():
    x = xp.asarray([0.5, 2.0], device="sim")
    for got, want in [
        (xp.special.gammaln(x), [np.log(np.pi) / 2, 0]),
        (xp.special.betainc(1, 1, x / 2), [0.25, 1]),
        (xp.special.polygamma(1, x), [np.pi**2 / 2, np.pi**2 / 6 - 1]),
        (scipy.special.jv(0.5, x), np.sqrt(2 / np.pi / np.array([0.5, 2])) * np.sin([0.5, 2])),
    ]:
        assert got.device == "sim"
        np.testing.assert_allclose(np.asarray(got), want, atol=1e-14)


def test_scipys_own_functions_reach_the_kernels(strict):
    with xp.profile() as p:
        scipy.special.expit(xp.asarray([0.0], dtype=xp.float32))
    assert [(record.op, record.route) for record in p.records] == [("special.expit", "nki")]
