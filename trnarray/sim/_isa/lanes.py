"""What the lanes compute: fp32 arithmetic, and exact operations on bits."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._dtypes import Data, flush, store, widen
from .._errors import Location, refusal
from .._operators import Operator
from .._tensor import Tensor
from .._unknowns import flipped

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4)}
_DROPS_NAN = {"maximum": np.fmax, "minimum": np.fmin}
_FLOAT32 = np.dtype(np.float32)


def bits(data: Data) -> Data:
    """Return `data` reinterpreted as unsigned integers."""
    return data.view(_UNSIGNED[data.itemsize])


def like(data: Data, dst: Data, bitwise: bool = False) -> Data:
    """Return a full operand in the shape of `dst`, as fp32 or as bits."""
    data = data.reshape(dst.shape)
    return bits(data) if bitwise else widen(data)


def rows(data: Data) -> Data:
    """Return a tile as fp32, with one row for each partition."""
    return widen(data).reshape(len(data), -1)


def tiles_among(*operands: Any) -> list[Tensor]:
    """Return the operands that are tiles and not constants."""
    return [operand for operand in operands if isinstance(operand, Tensor)]


def column(operand: Any, tiles: Iterator[Data], dst: Data, bitwise: bool = False) -> Any:
    """Return a constant, or else the next of `tiles`, ready to broadcast against `dst`."""
    if isinstance(operand, Tensor):
        data = next(tiles).reshape((-1,) + (1,) * (dst.ndim - 1))
        return bits(data).astype(_UNSIGNED[dst.itemsize], copy=False) if bitwise else widen(data)
    if bitwise:
        return _UNSIGNED[dst.itemsize].type(int(operand) % (1 << 8 * dst.itemsize))
    return np.float32(operand)


def combine(op: Operator, left: Any, right: Any, location: Location, dst: Any = None) -> Any:
    """Apply `op` to fp32 values or bits. The result goes to `dst`, if given, with a cast."""
    if op.kind == "bitwise":
        out = None if dst is None else bits(dst)
        if op.name == "invert":
            return np.invert(left, out=out)
        if op.name.endswith("shift") and right.max() >= 32:
            raise refusal("a shift by a negative count, or by 32 or more, is undefined", location)
        return op.function(left, right, out=out)
    if flipped and op.kind != "arithmetic":
        result = _under_switches(op, left, right)
    elif dst is not None and dst.dtype == _FLOAT32:
        return op.function(left, right, out=dst)
    else:
        result = op.function(left, right)
    return widen(result) if dst is None else store(dst, result)


def _under_switches(op: Operator, left: Any, right: Any) -> Any:
    if op.kind == "extreme":
        result = (_DROPS_NAN[op.name] if "nan-max" in flipped else op.function)(left, right)
        if "zero-sign" in flipped:
            opposite = (left == right) & (np.signbit(left) != np.signbit(right))
            result = np.where(opposite, -result, result)
        return result
    if "flush" in flipped:
        left, right = flush(left), flush(right)
    result = op.function(left, right)
    return result ^ (np.isnan(left) | np.isnan(right)) if "nan-compare" in flipped else result


def reduce(op: Operator, values: Data) -> Data:
    """Reduce the last axis of fp32 values or bits."""
    if op.name == "add":
        if "sum-order" in flipped:
            result = np.add.reduce(np.ascontiguousarray(values[..., ::-1]), axis=-1, initial=-0.0)
        else:  # One after another is the least accurate order.
            result = np.add.accumulate(values, axis=-1)[..., -1]
        return result + np.float32(0) if "zero-sign" in flipped else result
    if op.kind != "extreme":
        result = op.function.reduce(values, axis=-1)
        return np.asarray(result) if op.bitwise else widen(result)
    result = (_DROPS_NAN[op.name] if "nan-max" in flipped else op.function).reduce(values, axis=-1)
    if "zero-sign" in flipped:
        other = (values == 0) & (np.signbit(values) != np.signbit(result)[..., None])
        result = np.where((result == 0) & other.any(axis=-1), -result, result)
    return np.asarray(result)


def accumulate(op: Operator, start: Any, values: Data) -> Data:
    """Return the running add, multiply, maximum or minimum along each row, from `start`."""
    function = _DROPS_NAN.get(op.name, op.function) if "nan-max" in flipped else op.function
    first = np.broadcast_to(np.reshape(start, (-1, 1)), (len(values), 1))
    return np.asarray(function.accumulate(np.hstack([first, values]), axis=1)[:, 1:])
