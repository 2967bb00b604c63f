"""The matrix exponential by scaling and squaring, with a Taylor polynomial: products alone."""

import math
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Declined
from ..._functions import searching
from ..._ops.elementwise import fused
from ..._ops.elementwise.fused import Value
from . import blocks, guards
from .blocks import is_wide

_RADIUS = 2.0  # To which the matrix is scaled. A larger one needs fewer squarings.
_MAX_SQUARINGS = 40
# Each squaring doubles the error of a slow rate. SciPy's does too, but it spares a triangle.
_HARMLESS_SQUARINGS = 4


def _groups(dtype: DType) -> int:
    """Return how many groups of three terms bring the remainder below epsilon."""
    return 8 if is_wide(dtype) else 5


def _each_times(*operands: Value) -> tuple[Value, ...]:
    return tuple(x * factor for x, factor in zip(operands[:3], operands[3:], strict=True))


def _add_terms(total: Value, a: Value, square: Value, first: Value, second: Value) -> Value:
    return total + square * second + a * first


def _require_level(x: Array, members: Values) -> None:
    """The series is cut off, and the products round, by the size of the largest entries."""
    if members.any() and (guards.faint(x, "nonzero") & members).any():
        raise Declined("the exponential's entries differ too much in size")


def _require_coupled(a: Array) -> None:
    """Decline a stiff matrix whose slow rates are known to their own digits."""
    guards.require_balanced(a)
    if guards.faint(a).any():
        raise Declined("the matrix is stiff, and many of its entries are small or zero")


def exponential(a: Array) -> Array:
    """Return the exponential of each matrix."""
    dtype = a.dtype
    a, factors = blocks.normalised(a)
    square = blocks.product(a, a)
    powers = [a, square, blocks.product(square, a)]
    # The norms of powers bound the series more tightly than that of A (Al-Mohy and Higham, 2009).
    bounds = [blocks.row_squares(powers[k - 1]).sum(1) ** (0.5 / k) for k in (2, 3)]
    with np.errstate(all="ignore"):
        needed = np.log2(np.maximum(*bounds)[:, None, None] / factors / _RADIUS)
        squarings = np.ceil(needed).clip(0)
        scales = 2.0**-squarings / factors
    if squarings.max() > _MAX_SQUARINGS or scales.max() > 2.0**_MAX_SQUARINGS:
        raise Declined("the matrix is too large to scale")
    if squarings.max() > _HARMLESS_SQUARINGS:
        _require_coupled(a)
    elif is_wide(dtype):
        _require_level(a, np.array(True))
    if (scales != 1).any():
        by = [blocks.upload((scales**k).astype(blocks.real_dtype(dtype))) for k in (1, 2, 3)]
        powers = fused.evaluate(_each_times, *powers, *by)
    total: Any = dtype.type(0)
    for group in reversed(range(_groups(dtype))):
        weights = [blocks.real_dtype(dtype).type(1 / math.factorial(3 * group + k)) for k in (1, 2)]
        if group < _groups(dtype) - 1:
            total = blocks.product(powers[2], total)
        total = fused.evaluate(_add_terms, total, *powers[:2], *weights)
        if not group:
            _require_level(total, squarings.ravel() == 0)
        blocks.shift_diagonal(total, 1 / math.factorial(3 * group))
    for done in range(int(squarings.max())):
        squared = blocks.product(total, total)
        if done >= squarings.min():
            squared = searching.where(blocks.upload(done < squarings), squared, total)
        total = squared
    if squarings.any():  # An overflow is still there at the end, and is declined here.
        _require_level(blocks.normalised(total)[0], squarings.ravel() > 0)
    return total
