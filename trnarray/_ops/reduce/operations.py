"""Reductions over any axes.

Floats of 16 bits are accumulated in float32 and rounded once, on the host as on the device.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..._array.array import Array
from ..._array.dtypes import BFLOAT16, DType, Values, kind
from ..._context.errors import Declined, Invalid
from ..._schedule import routes
from ..._schedule.op import Op, squares
from ..copy.fill import full
from ..copy.operations import assign, checked, reshaped
from ..elementwise import fused
from . import folding
from .folding import Index
from .terms import Terms, as_terms, computed, converted, then, unchanged

_BOOL, _INT64, _FLOAT32, _FLOAT64 = map(np.dtype, ("bool", "int64", "float32", "float64"))
_NARROW = frozenset([BFLOAT16, np.dtype(np.float16)])

# A variance goes over its terms twice. A longer formula is written the first time.
_MAX_REPEATED_CYCLES = {_FLOAT32: 16, _FLOAT64: 200}

Reducer = Callable[..., Array]
"""Takes the array, its axes and the options. Its result keeps the axes, with length 1."""


def in_float32(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a NumPy function with a `dtype`, made to accumulate 16-bit floats in float32."""

    def host(x: Any, *, dtype: DType | None, out: Values | None = None, **params: Any) -> Any:
        given = getattr(x, "dtype", None) if dtype is None else dtype
        if given not in _NARROW or (dtype is None and out is not None and out.dtype != given):
            return function(x, dtype=dtype, out=out, **params)
        wide = np.asarray(x).astype(given, copy=False).astype(np.float32)
        if out is None:
            return function(wide, **params).astype(given)
        return np.copyto(
            out, function(wide, out=np.empty(out.shape, np.float32), **params), "unsafe"
        )

    return host


def _widened(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same for a function without a `dtype`."""

    def host(*arrays: Any, **params: Any) -> Any:
        given = getattr(arrays[0], "dtype", None)
        if given not in _NARROW or getattr(arrays[-1], "dtype", None) != given:
            return function(*arrays, **params)
        return function(*(x.astype(np.float32) for x in arrays), **params).astype(given)

    return host


def sum_dtype(given: DType, dtype: DType | None) -> DType:
    """Return the dtype of a sum, as NumPy has it."""
    if dtype is None and given.kind in "biu":
        return np.dtype(np.uint64) if given.kind == "u" else _INT64
    return given if dtype is None else dtype


def adds_as_it_is(given: DType, dtype: DType) -> bool:
    """Return whether the kernels sum `given` in `dtype` with no cast before."""
    return (given in _NARROW and dtype == _FLOAT32) or (given.kind in "biu" and dtype.kind in "iu")


def _summable(x: Terms, dtype: DType) -> Terms:
    return x if adds_as_it_is(x.dtype, dtype) else converted(x, dtype)


@functools.lru_cache(maxsize=1024)
def _folded(shape: Index, axes: Index) -> Index:
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape))


@functools.cache
def _partials() -> Any:
    """It loads the number types, which `cpu` never needs."""
    from . import partials

    return partials


def _as_float32(terms: fused.Value | tuple[fused.Value, ...]) -> tuple[fused.Value, ...]:
    return tuple(x.astype(_FLOAT32) for x in (terms if isinstance(terms, tuple) else (terms,)))


def applied(formula: Callable[..., Any], operands: Sequence[Any], keeps: bool) -> Any:
    """Return terms to reduce. If it `keeps` them, a fold may leave them in their `values`."""
    return (_partials().Kept if keeps else fused.Applied)(formula, operands)


def _fold(
    name: str, x: Terms, axes: Index, dtype: DType, finish: tuple[Any, ...] | None = None
) -> Array:
    """Reduce in `dtype`. `finish` has a formula for the results, its scalar and its constants."""
    partials = _partials()
    folding.require_kernel_dtype(x.dtype, dtype)
    shape = _folded(x.shape, axes)
    if not x.size:
        if name.endswith(("max", "min")) and not _count(x, axes):
            raise Invalid("an empty axis has no extreme")
        result = full(name == "all", shape=shape, dtype=dtype)
        return (
            fused.evaluate(finish[0], result, finish[1], constants=finish[2]) if finish else result
        )
    if name.startswith("arg") or (name in ("max", "min") and dtype.kind == "c"):
        return folding.fold(name, computed(x), axes, dtype)
    if x.dtype == BFLOAT16 and name in ("sum", "dot"):
        # The chip's own casts may take its subnormals for zero, and a formula's do not.
        x = then(x, _as_float32)
        if dtype == BFLOAT16:
            dtype, finish = _FLOAT32, (_cast, _FLOAT32.type(0), (BFLOAT16,))
    terms = then(x, unchanged) if isinstance(x, Array) else x
    return partials.fold(name, terms, shape, dtype, partials.Finish(*finish) if finish else None)


def _count(x: Terms, axes: Index) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def _real(dtype: DType) -> DType:
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def working_dtype(dtype: DType) -> DType:
    """Return the dtype in which results of `dtype` are accumulated."""
    return _FLOAT32 if dtype in _NARROW else dtype


def _float_dtype(x: Terms, dtype: DType | None) -> DType:
    if dtype is None:
        return x.dtype if kind(x.dtype) in "fc" else _FLOAT64
    if kind(dtype) not in "fc":
        raise Declined("no kernel takes a mean in an integer dtype")
    return dtype


def _sum(x: Terms, axes: Index, dtype: DType | None = None) -> Array:
    dtype = sum_dtype(x.dtype, dtype)
    if dtype == _BOOL:
        return _fold("any", x, axes, dtype)
    return _fold("sum", _summable(x, dtype), axes, dtype)


def _quotient(total: fused.Value, count: fused.Value, dtype: DType, root: bool) -> fused.Value:
    if total.dtype.kind == "c":
        return (total.real / count).with_imag(total.imag / count)
    return (fused.call("sqrt", total / count) if root else total / count).astype(dtype)


def _mean(x: Terms, axes: Index, dtype: DType | None = None, count: int | None = None) -> Array:
    """`count` is the divisor, where only so many of the elements are meant."""
    dtype = _float_dtype(x, dtype)
    working = working_dtype(dtype)
    divisor = _real(working).type(_count(x, axes) if count is None else count)
    finish = _quotient, divisor, (dtype, False)
    if dtype == _FLOAT64 and x.dtype.kind in "biu" and x.dtype.itemsize < 8:
        return _fold("sum", x, axes, _INT64, finish)  # Exact, and far quicker.
    return _fold("sum", _summable(_summable(x, dtype), working), axes, working, finish)


def _difference(x: fused.Value, mean: fused.Value) -> fused.Value:
    return x.astype(mean.dtype) - mean


def _variance(x: Terms, axes: Index, *, dtype: DType | None, ddof: float, root: bool) -> Array:
    dtype = _float_dtype(x, dtype)
    if (dtype.kind == "c") != (x.dtype.kind == "c") or (dtype.kind == "c" and dtype != x.dtype):
        raise Declined("no kernel takes a variance in this dtype")
    folding.require_kernel_dtype(dtype)
    with checked():
        degrees = max(_count(x, axes) - float(ddof), 0)
    working = working_dtype(dtype)
    is_long = not isinstance(x, Array) and x.recorded.cycles > _MAX_REPEATED_CYCLES[_real(working)]
    x = x if dtype == _FLOAT64 and x.dtype.kind in "biu" else _summable(x, dtype)
    if is_long and type(x) is fused.Applied:
        x = _partials().Kept(x.formula, x.operands, x.constants)
    mean = _mean(x, axes, working)
    deviations = then(computed(x) if type(x) is _partials().Kept else x, _difference, mean)
    finish = _quotient, _real(working).type(degrees), (_real(dtype), root)
    return _fold("dot", deviations, axes, _real(working), finish)


def _power_of_size(x: fused.Value, order: fused.Value) -> fused.Value:
    return fused.call("pow", abs(x.astype(working_dtype(x.dtype))), order)


def _root(total: fused.Value, exponent: fused.Value, dtype: DType) -> fused.Value:
    return fused.call("pow", total, exponent).astype(dtype)


def _square_root(total: fused.Value, _: fused.Value, dtype: DType) -> fused.Value:
    return fused.call("sqrt", total).astype(dtype)


def _cast(total: fused.Value, _: fused.Value, dtype: DType) -> fused.Value:
    return total.astype(dtype)


def _vector_norm(x: Terms, axes: Index, ord: Any) -> Array:
    if ord is not None and not isinstance(ord, int | float | np.integer | np.floating):
        raise Invalid("the order is not a number")
    x = converted(x, _float_dtype(x, None))
    dtype = _real(x.dtype)
    working = working_dtype(dtype)
    if ord is None or ord == 2:
        return _fold("dot", x, axes, working, (_square_root, working.type(0), (dtype,)))
    if ord == 0:
        return _fold("count", x, axes, _INT64, (_cast, working.type(0), (dtype,)))
    if ord in (1, math.inf, -math.inf):
        name = "min" if ord < 0 else "max" if ord > 1 and x.size else "sum"
        return _fold(name, then(x, operator.abs), axes, dtype)
    powers = then(x, _power_of_size, working.type(ord))
    return _fold("sum", powers, axes, working, (_root, 1 / working.type(ord), (dtype,)))


def _matrix_norm(x: Terms, axes: Index, ord: Any) -> Array:
    if ord in (None, "fro", "f"):
        return _vector_norm(x, axes, 2)
    if ord not in (1, -1, math.inf, -math.inf) or not x.size:
        raise Declined("no kernel for this norm")
    first, second = axes if abs(ord) == 1 else axes[::-1]
    sums = _vector_norm(x, (first,), 1)
    return _fold("max" if ord > 0 else "min", sums, (second,), sums.dtype)


def _plain(name: str, dtype: DType | None = None) -> Reducer:
    return lambda x, axes: _fold(name, x, axes, x.dtype if dtype is None else dtype)


def count_true(x: Terms) -> int:
    """Wait for the number of true elements. Under `values=False` it is half of them."""
    total = reduce_by(_plain("count", _INT64), x, axis=None, keepdims=False)
    return int(routes.wait_for(total, assume=(x.size + 1) // 2))


def into(out: Array | None, result: Array) -> Array:
    """Return `result`, after copying it to `out` if that is given."""
    if out is not None:
        if out.shape != result.shape:
            raise Invalid("out has the wrong shape")
        if out.dtype != result.dtype:  # NumPy would accumulate in a dtype that depends on it.
            raise Declined("no kernel reduces into another dtype")
        assign(result, out=out)
    return result


def _axes_and_shape(given: Index, axis: Any, keepdims: bool) -> tuple[Index, Index]:
    """Return the reduced axes in the order given, and the result's shape."""
    listed = axis if isinstance(axis, tuple) else (axis,)
    if any(isinstance(one, bool | list) for one in listed):
        raise Invalid("an axis is not an integer")
    with checked():
        axes = (
            tuple(range(len(given))) if axis is None else normalize_axis_tuple(listed, len(given))
        )
    return axes, tuple(n for at, n in enumerate(_folded(given, axes)) if keepdims or at not in axes)


_known_axes_and_shape = functools.lru_cache(maxsize=1024)(_axes_and_shape)
_PLAIN_AXES = frozenset([int, type(None)])


def reduce_by(
    reducer: Reducer, x: Any, *, axis: Any, keepdims: bool, out: Array | None = None, **options: Any
) -> Array:
    """The device route of a reduction, with NumPy's arguments."""
    x = as_terms(x)
    is_plain = _PLAIN_AXES.issuperset(map(type, axis if type(axis) is tuple else (axis,)))
    find = _known_axes_and_shape if is_plain else _axes_and_shape
    axes, shape = find(x.shape, axis, bool(keepdims))
    if reducer is not _matrix_norm:
        axes = tuple(sorted(axes))
    return into(out, reshaped(reducer(x, axes, **options), shape))


def _position(name: str, x: Any, *, axis: Any, **params: Any) -> Array:
    if isinstance(axis, tuple):
        raise Invalid("a position is along one axis")
    return reduce_by(_plain(name, _INT64), x, axis=axis, **params)


def norm(x: Any, *, ord: Any, axis: Any, keepdims: bool) -> Array:
    """The device route of `linalg.norm`, for the norms that need no singular values."""
    x = as_terms(x)
    if x.dtype == BFLOAT16:
        raise Declined("NumPy's norm takes bfloat16 as float64")
    count = x.ndim if axis is None else len(axis) if isinstance(axis, tuple) else 1
    is_flat = axis is None and ord is None
    if count not in (1, 2) and not is_flat:
        raise Invalid("a norm is over one axis or two")
    reducer = _vector_norm if is_flat or count == 1 else _matrix_norm
    return reduce_by(reducer, x, axis=axis, keepdims=keepdims, ord=ord)


def _product(x: fused.Value, y: fused.Value, dtype: DType) -> fused.Value:
    return x.astype(dtype) * y.astype(dtype)


def _both(x: fused.Value, y: fused.Value, dtype: DType) -> tuple[fused.Value, fused.Value]:
    return x.astype(dtype), y.astype(dtype)


def _vecdot(x1: Any, x2: Any, *, axis: int) -> Array:
    operands = [computed(x1)]
    operands.append(operands[0] if x2 is x1 else computed(x2))
    with checked():
        ends = [normalize_axis_index(axis, x.ndim) for x in operands]
        dtype = np.vecdot.resolve_dtypes((operands[0].dtype, operands[1].dtype, None))[2]
        if operands[0].dtype == operands[1].dtype:
            dtype = operands[0].dtype
        moved = [np.moveaxis(x._view, end, -1) for x, end in zip(operands, ends, strict=True)]
        shape = np.broadcast_shapes(*(values.shape for values in moved))
    if moved[0].shape[-1] != moved[1].shape[-1]:
        raise Invalid("the vectors differ in length")
    axes = (len(shape) - 1,)
    x, y = (
        routes.restride(v, functools.partial(np.moveaxis, source=end, destination=-1))
        for v, end in zip(operands, ends, strict=True)
    )
    if dtype.kind in "biu":
        total = _sum(then(x, _product, y, constants=(dtype,)), axes, dtype)
    elif x1 is x2 and dtype.kind != "c":
        total = _fold("dot", converted(x, dtype), axes, dtype)
    elif x.dtype == y.dtype == dtype:
        total = _fold("dot", then(x, unchanged, y), axes, dtype)
    else:
        total = _fold("dot", then(x, _both, y, constants=(dtype,)), axes, dtype)
    return reshaped(total, shape[:-1])


def _reduction(
    name: str,
    host: Callable[..., Any],
    reducer: Reducer,
    on_small: Any = None,
    **params: Any,
) -> Op:
    return Op(
        name,
        host,
        functools.partial(reduce_by, reducer),
        sample=squares(1, axis=-1, keepdims=False, **params),
        order="host",
        on_small=on_small,
    )


def _search(name: str, host: Callable[..., Any]) -> Op:
    device = functools.partial(_position, name)
    return Op(name, host, device, sample=squares(1, axis=-1, keepdims=False))


SUM = _reduction("sum", in_float32(np.sum), _sum, np.add.reduce, dtype=None)
MEAN = _reduction("mean", in_float32(np.mean), _mean, np.mean, dtype=None)
VAR = _reduction(
    "var", in_float32(np.var), functools.partial(_variance, root=False), np.var, dtype=None, ddof=0
)
STD = _reduction(
    "std", in_float32(np.std), functools.partial(_variance, root=True), np.std, dtype=None, ddof=0
)
MAX = _reduction("max", np.max, _plain("max"), np.maximum.reduce)
MIN = _reduction("min", np.min, _plain("min"), np.minimum.reduce)
ARGMAX = _search("argmax", np.argmax)
ARGMIN = _search("argmin", np.argmin)
ALL = _reduction("all", np.all, _plain("all", _BOOL))
ANY = _reduction("any", np.any, _plain("any", _BOOL))
COUNT_NONZERO = _reduction("count_nonzero", np.count_nonzero, _plain("count", _INT64))
VECTOR_NORM = _reduction("linalg.vector_norm", _widened(np.linalg.vector_norm), _vector_norm, ord=2)
VECDOT = Op(
    "vecdot",
    _widened(np.vecdot),
    _vecdot,
    sample=squares(2, axis=-1),
    order="host",
    on_small=np.vecdot,
)
