"""LAPACK's kinds of test matrix, and its ratios, which pass below 30."""

import numpy as np
from support import wide

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
LIMIT = 30


def eps(dtype):
    """LAPACK's epsilon, which is half of NumPy's."""
    return float(np.finfo(dtype).eps) / 2


def normal(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def adjoint(a):
    return wide(a).mT.conj()


def _orthonormal(m, k, dtype, seed):
    return np.linalg.qr(wide(normal((m, k), dtype, seed)))[0]


def spectrum(kind, n, dtype):
    steps, tiny = np.arange(n) / max(1, n - 1), eps(dtype)
    return {
        "plain": 1 - steps / 2,
        "graded": 1e-6**steps,
        "ill": (10 * tiny) ** steps,
        "one small": np.where(steps < 1, 1, 1e-6),
        "one large": np.where(steps > 0, 10 * tiny, 1),
        "repeated": 1.0 + np.arange(n) % 3,
        "clustered": 1.0 + np.arange(n) % 2 + 1000 * tiny * steps,
        "deficient": np.where(steps < 0.4, 1 - steps, 0),
        "huge": (1 - steps / 2) * float(np.finfo(dtype).max) * tiny,
        "tiny": (1 - steps / 2) * float(np.finfo(dtype).tiny) / tiny,
    }[kind]


def general(kind, m, n, dtype):
    """A matrix with the singular values of `kind`."""
    k = min(m, n)
    left, right = _orthonormal(m, k, dtype, 1), _orthonormal(n, k, dtype, 2)
    return ((left * spectrum(kind, k, dtype)) @ adjoint(right)).astype(dtype)


def hermitian(kind, n, dtype, signs=False):
    """A matrix with the eigenvalues of `kind`, of which `signs` negates every other one."""
    q = _orthonormal(n, n, dtype, 3)
    a = (q * (spectrum(kind, n, dtype) * (-1) ** (signs * np.arange(n)))) @ adjoint(q)
    return ((a + adjoint(a)) / 2).astype(dtype)


def norm(a):
    return np.abs(wide(a)).sum(-2).max(-1)


def assert_ratio(residual, scale, n, dtype):
    ratio = np.max(norm(residual) / np.where(scale > 0, scale, 1) / (n * eps(dtype)))
    assert ratio < LIMIT, f"LAPACK's ratio is {ratio:.3g}"


def assert_product(a, *factors):
    """The factors multiply to `a`, and have its precision."""
    assert all(np.finfo(f.dtype).bits == np.finfo(a.dtype).bits for f in factors)
    product = wide(factors[0])
    for factor in factors[1:]:
        product = product @ wide(factor)
    assert_ratio(product - wide(a), norm(a), max(a.shape[-2:]), a.dtype)


def assert_orthonormal(q):
    assert_ratio(adjoint(q) @ wide(q) - np.eye(q.shape[-1]), 1, q.shape[-2], q.dtype)


def assert_solves(a, x, b):
    """The test of LAPACK's solvers, which does not even divide by n."""
    assert x.dtype == a.dtype
    x, b = (wide(v)[..., None] if np.ndim(b) == 1 else wide(v) for v in (x, b))
    assert_ratio(wide(a) @ x - b, norm(a) * norm(x), 1, a.dtype)


def diagonal(values):
    values = np.asarray(values)
    return values[..., None] * np.eye(values.shape[-1], dtype=values.dtype)
