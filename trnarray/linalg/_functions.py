"""Functions of square matrices."""

import operator
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.dtypes import Values
from .._functions.conversion import as_array, asarray
from .._functions.creation import eye
from .._functions.manipulation import broadcast_to
from .._schedule.dispatch import apply
from ._common import definite, operation
from ._device import routes
from ._device.host import scipy_linalg
from ._solve import inv


def _expm(a: Values) -> Any:
    return scipy_linalg().expm(a)


def _inv_sqrt_spd(a: Values) -> Any:
    values, vectors = np.linalg.eigh(a)
    if not np.all(values > 0):
        raise LinAlgError("inv_sqrt_spd: the matrix is not positive definite")
    half = vectors * values[..., None, :] ** -0.25
    return half @ half.mT.conj()


EXPM = operation(
    "expm", _expm, routes.expm_of, lambda make: ((np.asarray(make() / make.n, make.dtype),), {})
)
INV_SQRT_SPD = operation("inv_sqrt_spd", _inv_sqrt_spd, routes.inv_sqrt_spd, definite())


def expm(A: ArrayLike) -> Array:
    """Return the matrix exponential."""
    return apply(EXPM, A)


def inv_sqrt_spd(a: ArrayLike, /) -> Array:
    """Return the inverse square root of a positive definite matrix, given by its lower triangle.

    >>> xp.linalg.inv_sqrt_spd(xp.asarray([[16.0, 0.0], [0.0, 1.0]]))
    Array([[0.25, 0.  ],
           [0.  , 1.  ]])
    """
    return apply(INV_SQRT_SPD, a)


def matrix_power(x: ArrayLike, n: int, /) -> Array:
    """Return a square matrix raised to an integer power."""
    x = as_array(x)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"matrix_power: needs square matrices, not the shape {x.shape}")
    n = operator.index(n)
    if n == 0:
        identity = eye(x.shape[-1], dtype=x.dtype, device=x.device)
        return asarray(broadcast_to(identity, x.shape), copy=True)
    result = base = x if n > 0 else inv(x)
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result
        if bit == "1":
            result = result @ base
    return result
