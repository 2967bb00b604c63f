"""What the lanes compute: fp32 arithmetic, and exact operations on bits."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._dtypes import Data, store, widen
from .._errors import Location, refusal
from .._operators import Operator
from .._tensor import Tensor

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4)}
_SMALLEST_NORMAL = np.float32(2.0**-126)


def bits(data: Data) -> Data:
    """Return `data` reinterpreted as unsigned integers."""
    return data.view(_UNSIGNED[data.itemsize])


def flush(values: Data) -> Data:
    """Return `values` with subnormals replaced by zero, as the Scalar Engine leaves them."""
    return np.where(np.abs(values) < _SMALLEST_NORMAL, np.copysign(np.float32(0), values), values)


def tiles_among(*operands: Any) -> list[Tensor]:
    """Return the operands that are tiles and not constants."""
    return [operand for operand in operands if isinstance(operand, Tensor)]


def column(operand: Any, tiles: Iterator[Data], dst: Data, bitwise: bool = False) -> Any:
    """Return a constant, or else the next of `tiles`, ready to broadcast against `dst`."""
    if isinstance(operand, Tensor):
        data = next(tiles).reshape((-1,) + (1,) * (dst.ndim - 1))
        return bits(data).astype(_UNSIGNED[dst.itemsize], copy=False) if bitwise else widen(data)
    if bitwise:
        return _UNSIGNED[dst.itemsize].type(operand % (1 << 8 * dst.itemsize))
    return np.float32(operand)


def combine(op: Operator, left: Any, right: Any, location: Location, dst: Any = None) -> Any:
    """Apply `op` to fp32 values or bits. The result goes to `dst`, if given, with a cast."""
    if op.bitwise:
        if op.name.endswith("shift") and right.max() >= 32:
            raise refusal("a shift by a negative count, or by 32 or more, is undefined", location)
        return op.function(left, right, out=None if dst is None else bits(dst))
    if dst is None:
        return widen(op.function(left, right))
    if dst.dtype == np.float32:
        return op.function(left, right, out=dst)
    return store(dst, op.function(left, right))
