"""The `nl` wrappers that compute a new tile.

AWS documents which instruction the simple ones become. Of the others it says only that they take
several, so these are plausible sequences.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _dtypes, _isa
from .._dtypes import DType
from .._errors import refusal
from .._operators import BY_NAME, Function, Named, Operator
from .._tensor import Tensor
from .creation import empty_like, full, ndarray
from .movement import copy, where

Axes = int | Sequence[int]
_FLOAT = _dtypes.float32
_add, _subtract, _multiply = (BY_NAME[name] for name in ("add", "subtract", "multiply"))


def call(op: Named, *args: Any, **kwargs: Any) -> Tensor:
    """Do `nl.<op>(*args, **kwargs)`."""
    if op.name in _COMPOSED:
        return _COMPOSED[op.name](*args, **kwargs)
    if isinstance(op, Function):
        return _activation(op, *args, **kwargs)
    if isinstance(op, Operator):
        return _binary(op, *args, **kwargs)
    raise refusal(f"trn2 has no instruction for {op!r}")


def _activation(op: Function, x: Tensor, dtype: DType | None = None) -> Tensor:
    result = empty_like(x, dtype)
    _isa.activation(result, op, x)
    return result


def _binary(op: Operator, x: Any, y: Any, dtype: DType | None = None) -> Tensor:
    """Two full tiles make a `tensor_tensor`; a constant or a column makes a `tensor_scalar`."""
    widths = [t.layout.free_size if isinstance(t, Tensor) else 0 for t in (x, y)]
    reverse = widths[0] < widths[1]
    data, other = (y, x) if reverse else (x, y)
    result = empty_like(data, dtype)
    if op.name == "power":
        x, y = (t if isinstance(t, Tensor) else full(data.shape, t, _FLOAT) for t in (x, y))
    if op.name == "power" or (widths[0] > 1 and widths[1] > 1):
        _isa.tensor_tensor(result, x, y, op)
    else:
        if isinstance(other, Tensor) and not op.bitwise and other.dtype is not _FLOAT:
            other = copy(other, _FLOAT)
        _isa.tensor_scalar(result, data, op, other, reverse)
    return result


def _with(name: str, constant: float) -> Callable[..., Tensor]:
    return lambda x, dtype=None: _binary(BY_NAME[name], x, constant, dtype)


def _nearest(x: Tensor) -> Tensor:
    """Round to a whole number, through int32."""
    return copy(copy(x, _dtypes.int32), _FLOAT)


def _floor(x: Tensor, dtype: DType | None = None) -> Tensor:
    nearest = _nearest(x)
    return _binary(_subtract, nearest, BY_NAME["greater"](nearest, x), dtype or x.dtype)


def _ceil(x: Tensor, dtype: DType | None = None) -> Tensor:
    nearest = _nearest(x)
    return _binary(_add, nearest, BY_NAME["less"](nearest, x), dtype or x.dtype)


def _trunc(x: Tensor, dtype: DType | None = None) -> Tensor:
    return where(BY_NAME["less"](x, 0.0), _ceil(x), _floor(x), dtype)


def _sin(x: Tensor, dtype: DType | None = None) -> Tensor:
    turns, reduced = ndarray(x.shape, _dtypes.int32), ndarray(x.shape, _FLOAT)
    _isa.tensor_scalar(turns, x, _multiply, 1 / math.tau)
    _isa.tensor_tensor(reduced, x, _multiply(turns, math.tau, _FLOAT), _subtract)
    edge = 3.1415925  # The largest float32 within the table's range.
    _isa.tensor_scalar(reduced, reduced, BY_NAME["minimum"], edge, False, BY_NAME["maximum"], -edge)
    return _activation(BY_NAME["sin"], reduced, dtype or x.dtype)


def _cos(x: Tensor, dtype: DType | None = None) -> Tensor:
    return _sin(_add(x, math.pi / 2, _FLOAT), dtype or x.dtype)


def _tan(x: Tensor, dtype: DType | None = None) -> Tensor:
    return _binary(_multiply, _sin(x, _FLOAT), _inverse(_cos(x, _FLOAT)), dtype or x.dtype)


def _inverse(x: Tensor) -> Tensor:
    result = ndarray(x.shape, _FLOAT)
    _isa.reciprocal(result, x)
    return result


_COMPOSED: dict[str, Callable[..., Tensor]] = {
    "copy": copy,
    "negative": _with("multiply", -1.0),
    "logical_not": _with("equal", 0.0),
    "invert": _with("invert", 0),
    "floor": _floor,
    "ceil": _ceil,
    "trunc": _trunc,
    "sin": _sin,
    "cos": _cos,
    "tan": _tan,
}


def _reduce(op: str, x: Tensor, axis: Axes, dtype: DType | None, keepdims: bool) -> Tensor:
    count = 1 if isinstance(axis, int) else len(axis)
    shape = x.shape[:-count] + (1,) * count * keepdims
    result = ndarray(shape if len(shape) > 1 else (x.shape[0], 1), dtype or x.dtype)
    _isa.tensor_reduce(result, BY_NAME[op], x, axis)
    return result


def sum(x: Tensor, axis: Axes, dtype: DType | None = None, keepdims: bool = False) -> Tensor:
    return _reduce("add", x, axis, dtype, keepdims)


def prod(x: Tensor, axis: Axes, dtype: DType | None = None, keepdims: bool = False) -> Tensor:
    return _reduce("multiply", x, axis, dtype, keepdims)


def max(x: Tensor, axis: Axes, dtype: DType | None = None, keepdims: bool = False) -> Tensor:
    return _reduce("maximum", x, axis, dtype, keepdims)


def min(x: Tensor, axis: Axes, dtype: DType | None = None, keepdims: bool = False) -> Tensor:
    return _reduce("minimum", x, axis, dtype, keepdims)


def all(x: Tensor, axis: Axes, dtype: DType | None = None) -> Tensor:
    return _reduce("logical_and", x, axis, dtype, keepdims=False)


def mean(x: Tensor, axis: Axes, dtype: DType | None = None, keepdims: bool = False) -> Tensor:
    total = sum(x, axis, _FLOAT, keepdims)
    return _binary(_multiply, total, total.size / x.size, dtype or x.dtype)


def _spread(reduced: Tensor, like: Tensor) -> Tensor:
    """Return a reduction with kept axes as an operand to combine with `like`."""
    for dim, size in enumerate(like.shape if reduced.layout.free_size > 1 else ()):
        reduced = reduced if reduced.shape[dim] == size else reduced.broadcast(dim, size)
    return reduced


def var(x: Tensor, axis: Axes, dtype: DType | None = None, keepdims: bool = False) -> Tensor:
    centred = _subtract(x, _spread(mean(x, axis, _FLOAT, keepdims=True), x), _FLOAT)
    return mean(_multiply(centred, centred), axis, dtype or x.dtype, keepdims)


def softmax(x: Tensor, axis: Axes = -1, dtype: DType | None = None) -> Tensor:
    weights = BY_NAME["exp"](_subtract(x, _spread(max(x, axis, _FLOAT, keepdims=True), x), _FLOAT))
    scale = _inverse(sum(weights, axis, keepdims=True))
    return _binary(_multiply, weights, _spread(scale, x), dtype or x.dtype)


def rms_norm(
    x: Tensor,
    w: Tensor,
    axis: Axes,
    n: int,
    epsilon: float = 1e-6,
    dtype: DType | None = None,
    compute_dtype: DType | None = None,
) -> Tensor:
    scale = sum(_multiply(x, x, compute_dtype or _FLOAT), axis, _FLOAT, keepdims=True)
    _isa.activation(scale, BY_NAME["rsqrt"], scale, bias=epsilon, scale=1 / n)
    return _binary(_multiply, _multiply(x, _spread(scale, x), _FLOAT), w, dtype or x.dtype)
