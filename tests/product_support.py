"""Hard operands for matrix products, and their exact results."""

from fractions import Fraction

import numpy as np

EPS = 2.0**-52


def integers(x):
    """Return Python integers and the power of two that they are divided by."""
    ratios = [float(v).as_integer_ratio() for v in x.flat]
    scale = max(d for _, d in ratios)
    return np.array([n * (scale // d) for n, d in ratios], object).reshape(x.shape), scale


def exact(a, b):
    (i, p), (j, q) = integers(a), integers(b)
    return (i @ j) * Fraction(1, p * q)


def error(got, a, b):
    """Return the largest error in eps of |A||B|, from exact arithmetic."""
    got = np.asarray(got)
    if a.dtype.kind == "c":
        left = np.concatenate([a.real, a.imag], -1)
        parts = [(got.real, [b.real, -b.imag]), (got.imag, [b.imag, b.real])]
        parts = [(part, left, np.concatenate(right, -2)) for part, right in parts]
    else:
        parts = [(got, a, b)]
    sizes = exact(abs(a), abs(b))
    assert not got[sizes == 0].any()
    sizes[sizes == 0] = 1
    fractions = np.frompyfunc(Fraction, 1, 1)
    errors = [((fractions(c) - exact(x, y)) / sizes).astype(float) for c, x, y in parts]
    return np.linalg.norm(errors, axis=0).max() / EPS


def normal(rng, shape, dtype=np.float64):
    real, imag = rng.standard_normal((2, *shape))
    return real + 1j * imag if np.dtype(dtype).kind == "c" else real


def operands(family, m, k, n, dtype=np.float64):
    rng = np.random.default_rng([m, k, n])
    a, b = normal(rng, (m, k), dtype), normal(rng, (k, n), dtype)
    match family:
        case "positive":
            a, b = abs(a).astype(dtype), abs(b).astype(dtype)
        case "cancelling":
            a[:, k - k // 2 :], b[k - k // 2 :] = a[:, : k // 2], -b[: k // 2] * (1 + 1e-13)
        case "triangular":
            a, b = np.tril(a), np.triu(b)
        case "sparse":
            a, b = (x * (rng.random(x.shape) < max(0.01, k**-0.5)) for x in (a, b))
        case "constant":  # Every rounding error has the same sign.
            a, b = a[:, :1].repeat(k, 1), b[:1].repeat(k, 0)
        case "outlier":
            a, b = a[:, :1].repeat(k, 1), b[:1].repeat(k, 0)
            a[:, 0] *= 100
            b[-1] *= 100
        case "graded":
            grades = 2.0 ** rng.uniform(-20, 20, k)
            a, b = a * grades, b / grades[:, None]
        case "spread":
            a, b = (x * 10.0 ** rng.uniform(-8, 8, x.shape) for x in (a, b))
    return a, b
