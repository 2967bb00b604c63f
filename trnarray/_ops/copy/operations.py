"""Copies, assignment, and the functions that only rearrange elements."""

import functools
import itertools
import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..._array.array import Array
from ..._array.convert import adopt
from ..._array.dtypes import DType, Values
from ..._context.errors import Declined, Invalid
from ..._context.settings import setting
from ..._schedule import routes
from ..._schedule.op import Op, squares
from ..elementwise import fused
from . import runs

# A few long runs are joined one by one, with their lengths as data. All else takes one launch.
_FEW_RUNS = 3
_LONG_RUN_BYTES = 1 << 18
# By itemsize: a dtype whose every bit pattern a formula passes on.
_BITS = {1: np.uint8, 2: np.uint16, 4: np.int32, 8: np.int64, 16: np.complex128}


class checked:
    """Leave a call to the host if NumPy's checks of its arguments, made in the block, fail."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error and isinstance(error, ValueError | TypeError | IndexError | OverflowError):
            raise Invalid(str(error)) from None


def as_operand(x: Any) -> Array:
    """Return an operand, which may be a Python scalar, as an array."""
    if isinstance(x, Array):
        return x
    values = np.array(x)
    if values.dtype == object:
        raise Invalid("the operand is not a number that an array can hold")
    return adopt(values, setting("device"))


def reshaped(x: Array, shape: tuple[int, ...]) -> Array:
    """Return `x` in another shape: as a view, if the strides allow."""
    try:
        return routes.restride(x, lambda values: values.reshape(shape, copy=False))
    except ValueError:
        return reshaped(runs.copied(x), shape)


def cast(x: Array, dtype: DType) -> Array:
    """Return `x` converted, or itself if it has that dtype."""
    return x if x.dtype == dtype else fused.run_astype(x, dtype=dtype)


def element_of(value: Any, dtype: DType) -> Values:
    """Return a Python number as assignment converts it."""
    element = np.empty((), dtype)
    with checked():
        element[...] = value
    return element


def _assign(value: Any, *, out: Values) -> None:
    out[...] = value


def _as_bits(values: Values) -> Values:
    return values.view(_BITS[values.itemsize])


def assign(value: Any, *, out: Array) -> None:
    """Do `out[...] = value`."""
    if not isinstance(value, Array):
        element = element_of(value, out.dtype)
        if runs.is_run(out):
            runs.fill(out, element)
            return
        value = adopt(element, out.device)
    if value.shape != out.shape:
        extra = tuple(range(value.ndim - out.ndim))  # As in NumPy, leading 1s may be dropped.
        with checked():
            value = routes.restride(value, lambda v: np.broadcast_to(v.squeeze(extra), out.shape))
    if value.dtype != out.dtype:
        fused.run_astype(value, dtype=out.dtype, out=out)
    elif routes.shares_buffer(out, value) and all(out.strides) and out.itemsize in _BITS:
        # Only the formulas' kernel reads and writes one buffer in one launch.
        to, source = (routes.restride(x, _as_bits) for x in (out, value))
        fused.run_astype(source, dtype=to.dtype, out=to)
    else:
        runs.copy_into(out, value)


def _place(values: Values, axis: int, start: int, stop: int, shape: tuple[int, ...]) -> Values:
    return values.swapaxes(0, axis)[start:stop].swapaxes(0, axis).reshape(shape, copy=False)


def _concat(*arrays: Any, axis: int | None) -> Array:
    if not all(isinstance(x, Array) for x in arrays):
        raise Declined("no kernel joins Python scalars")
    with checked():
        dtype = np.result_type(*(x.dtype for x in arrays))
        at = 0 if axis is None else normalize_axis_index(axis, arrays[0].ndim)
    shapes = [(x.size,) if axis is None else x.shape for x in arrays]
    if len({(len(shape), shape[:at], shape[at + 1 :]) for shape in shapes}) > 1:
        raise Invalid("the shapes do not match")
    edges = [0, *itertools.accumulate(shape[at] for shape in shapes)]
    result = routes.empty((*shapes[0][:at], edges[-1], *shapes[0][at + 1 :]), dtype)
    parts = [
        (
            routes.restride(
                result, functools.partial(_place, axis=at, start=start, stop=stop, shape=x.shape)
            ),
            cast(x, dtype),
        )
        for x, (start, stop) in zip(arrays, itertools.pairwise(edges), strict=True)
        if x.size
    ]
    are_runs = all(runs.is_run(x) for part in parts for x in part)
    if not are_runs or len(parts) > _FEW_RUNS or result.nbytes < _LONG_RUN_BYTES:
        return routes.join(result, parts)
    for place, x in parts:
        runs.copy_into(place, x)
    return result


def _spread(x: Array, counts: tuple[int, ...], inner: bool) -> Array:
    """Return a view with a new axis of each count: after each axis of `x`, or before."""
    pairs = list(zip(x.shape, counts, strict=True))
    single = [n for length, _ in pairs for n in ((length, 1) if inner else (1, length))]
    shape = [n for pair in pairs for n in (pair if inner else pair[::-1])]
    return routes.restride(x, lambda values: np.broadcast_to(values.reshape(single), shape))


def _repeated(x: Array, counts: tuple[int, ...], inner: bool, shape: tuple[int, ...]) -> Array:
    if min(counts, default=0) < 0:
        raise Invalid("a count is negative")
    with checked():
        source = _spread(x, counts, inner)
    return reshaped(runs.copied(source), shape)


def _tile(x: Any, *, reps: tuple[int, ...]) -> Array:
    x = as_operand(x)
    x = reshaped(x, (1,) * (len(reps) - x.ndim) + x.shape)
    counts = (1,) * (x.ndim - len(reps)) + reps
    return _repeated(x, counts, False, tuple(map(int.__mul__, x.shape, counts)))


def _repeat(x: Any, repeats: Any, *, axis: int | None) -> Array:
    if type(repeats) is not int:
        raise Declined("the shape of the result depends on the values")
    x = as_operand(x)
    x = x if x.ndim else reshaped(x, (1,))
    with checked():
        at = normalize_axis_index(-1 if axis is None else axis, x.ndim)
    counts = tuple(repeats if one == at else 1 for one in range(x.ndim))
    shape = (x.size * repeats,) if axis is None else tuple(map(int.__mul__, x.shape, counts))
    return _repeated(x, counts, True, shape)


def _along(line: Values, axis: int, shape: tuple[int, ...]) -> Values:
    return np.broadcast_to(line.reshape(-1, *[1] * (len(shape) - 1 - axis)), shape)


def _grid_on_host(*lines: Values) -> Values:
    result = np.empty((len(lines), *map(len, lines)), lines[0].dtype)
    for axis, line in enumerate(lines):
        result[axis] = _along(line, axis, result.shape[1:])
    return result


def _grid(*lines: Array) -> Array:
    """Return each coordinate of every point of the grid that vectors of one dtype span."""
    shape = tuple(x.size for x in lines)
    result = routes.empty((len(lines), *shape), lines[0].dtype)
    parts = [
        (
            routes.restride(result, operator.itemgetter(axis)),
            routes.restride(x, functools.partial(_along, axis=axis, shape=shape)),
        )
        for axis, x in enumerate(lines)
    ]
    return routes.join(result, parts)


def _rolled(x: Array, shift: int, axis: int) -> Array:
    if math.prod(x.shape[:axis]) == 1 and runs.is_run(x):
        return runs.rotated(x, shift * math.prod(x.shape[axis + 1 :]))
    # Within the axis laid down twice, any shift is an offset, and so compiles nothing.
    twice = _tile(x, reps=tuple(1 + (at == axis) for at in range(x.ndim)))
    start = -shift % x.shape[axis]
    key = (*[slice(None)] * axis, slice(start, start + x.shape[axis]))
    return runs.copied(routes.restride(twice, lambda values: values[key]))


def _roll(x: Array, *, shift: Any, axis: Any) -> Array:
    with checked():
        pairs = np.broadcast(shift, 0 if axis is None else axis)
    totals: dict[int, int] = {}
    for step, at in pairs:
        totals[int(at)] = totals.get(int(at), 0) + int(step)
    if not x.size or not totals:
        return runs.copied(x)
    result = reshaped(x, (-1,)) if axis is None else x
    for at, step in totals.items():
        result = _rolled(result, step, at % result.ndim)
    return reshaped(result, x.shape)


def _triangle(lower: bool, x: Any, *, k: int) -> Array:
    x = as_operand(x)
    if not x.ndim:
        raise Invalid("a triangle needs an axis")
    if x.ndim == 1:  # NumPy repeats a vector as the rows of a square.
        x = routes.restride(x, lambda v: np.broadcast_to(v, v.shape * 2))
    (rows, columns), result = x.shape[-2:], routes.empty(x.shape, x.dtype)
    if x.size:
        source = x if runs.is_run(x) else runs.copied(x)
        unit, parts, at = runs.units(source)
        params = np.array([0, at, -max(-rows, min(k, columns))], np.int32)
        shape = (x.size // (rows * columns), rows, columns)
        reads = source, routes.constant(params)
        seconds = runs.stream_seconds(2 * x.size * max(4, x.dtype.itemsize))
        routes.launch("band.triangle", [result], reads, unit, parts, shape, lower, seconds=seconds)
    return result


def _all_elements(*arrays: Any, **params: Any) -> float:
    return sum(getattr(x, "size", 1) for x in arrays)


def _tiled_elements(x: Any, *, reps: tuple[int, ...]) -> float:
    return _all_elements(x) * math.prod(reps)


def _repeated_elements(x: Any, repeats: Any, *, axis: int | None) -> float:
    return _all_elements(x) * (max(repeats, 1) if type(repeats) is int else 1)


COPY = Op(
    "copy",
    np.copy,
    runs.copied,
    sample=squares(1),
    scalars=False,
    is_elementwise=True,
    order="host",
)
ASSIGN = Op(
    "assignment to a slice",
    _assign,
    assign,
    numbers_are_data=True,
    sample=lambda make: ((make(),), {"out": make()}),
)
CONCAT = Op(
    "concat",
    lambda *arrays, **params: np.concatenate(arrays, **params),
    _concat,
    work=_all_elements,
    sample=squares(2, axis=0),
    order="host",
)
ROLL = Op(
    "roll",
    np.roll,
    _roll,
    sample=squares(1, shift=(3, 5), axis=(0, 1)),
    scalars=False,
    order="host",
)
TILE = Op(
    "tile", np.tile, _tile, work=_tiled_elements, sample=squares(1, reps=(1, 2)), scalars=False
)
REPEAT = Op(
    "repeat",
    np.repeat,
    _repeat,
    work=_repeated_elements,
    sample=lambda make: ((make(make.n, make.n // 2 or 1), 2), {"axis": 1}),
)
GRID = Op(
    "indices",
    _grid_on_host,
    _grid,
    work=lambda *lines: len(lines) * math.prod(x.size for x in lines),
    sample=lambda make: ((make(make.n), make(make.n)), {}),
)
TRIL = Op("tril", np.tril, functools.partial(_triangle, True), sample=squares(1, k=0), order="host")
TRIU = Op(
    "triu", np.triu, functools.partial(_triangle, False), sample=squares(1, k=0), order="host"
)
