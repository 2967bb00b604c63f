"""Polynomials, as vectors of coefficients with the highest power first."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._context.errors import Declined
from .conversion import as_arrays
from .creation import zeros_like
from .hosted import by_numpy, composed


@composed
def polyval(p: ArrayLike, x: ArrayLike) -> Array:
    """Evaluate at `x` the polynomial whose coefficients are `p`, the highest power first."""
    if isinstance(x, np.poly1d):
        raise Declined
    coefficients, x = as_arrays("polyval", p, x)
    result = zeros_like(x)
    for coefficient in coefficients:
        result = result * x + coefficient
    return result


def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Array:
    """Return the matrix of the powers of each element of `x`. It runs on the host."""
    return by_numpy(np.vander, x, N, increasing)


def poly(seq_of_zeros: Any) -> Array:
    """Return the polynomial with the given roots, or the characteristic one of a matrix.

    It runs on the host.
    """
    return by_numpy(np.poly, seq_of_zeros)


def polyadd(a1: Any, a2: Any) -> Array:
    """Return the sum of two polynomials. It runs on the host."""
    return by_numpy(np.polyadd, a1, a2)


def polysub(a1: Any, a2: Any) -> Array:
    """Return the difference of two polynomials. It runs on the host."""
    return by_numpy(np.polysub, a1, a2)


def polymul(a1: Any, a2: Any) -> Array:
    """Return the product of two polynomials. It runs on the host."""
    return by_numpy(np.polymul, a1, a2)


def polydiv(u: Any, v: ArrayLike) -> Any:
    """Return the quotient and the remainder of two polynomials. It runs on the host."""
    return by_numpy(np.polydiv, u, v)


def polyder(p: Any, m: int = 1) -> Array:
    """Return the `m`-th derivative. It runs on the host."""
    return by_numpy(np.polyder, p, m)


def polyint(p: Any, m: int = 1, k: Any = None) -> Array:
    """Return the `m`-th antiderivative. It runs on the host."""
    return by_numpy(np.polyint, p, m, k)


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: Any = None,
    full: bool = False,
    w: ArrayLike | None = None,
    cov: Any = False,
) -> Any:
    """Return the polynomial of degree `deg` with the least squared error. It runs on the host."""
    return by_numpy(np.polyfit, x, y, deg, rcond, full, w, cov)


def roots(p: Any) -> Array:
    """Return the roots. It runs on the host."""
    return by_numpy(np.roots, p)
