"""The device route of the Fourier transforms: an axis at a time, in as few passes as fit."""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._array.array import Array
from .._array.dtypes import DType, Values
from .._ops.elementwise import fused
from .._schedule import routes
from .._schedule.routes import restride
from . import _lengths
from ._cache import PLANS
from ._recipes import Form, Line, Twiddle
from ._roots import chirp, chirp_filter, half_weights
from ._steps import transform_lines, zero

_SMALL = 1 << 15  # Up to this many elements, slow transfers cost less than another launch.
_MIN_RUN, _MIN_STRIDED_LENGTH = 16, 8


def dtype_of(form: Form, wide: bool) -> DType:
    """Return the dtype that holds a line of this form."""
    return np.dtype(("fd" if form == "real" else "FD")[wide])


def part(x: Array, axis: int, start: int | None, stop: int | None, step: int = 1) -> Array:
    """Return a slice of one axis."""
    return restride(x, lambda v: v[(*[slice(None)] * axis, slice(start, stop, step))])


def resized(x: Array, axis: int, *lengths: int) -> tuple[int, ...]:
    """Return the shape of `x` with `lengths` in the place of one axis."""
    return *x.shape[:axis], *lengths, *x.shape[axis + 1 :]


def _reshaped(x: Array, shape: tuple[int, ...]) -> Array:
    return restride(x, lambda v: v.reshape(shape, copy=False))


def _moved(x: Array, axis: int, to: int = -1) -> Array:
    return restride(x, lambda v: np.moveaxis(v, axis, to))


def _product(x: fused.Value, y: fused.Value) -> fused.Value:
    return x * y if x.dtype.kind == "c" else (x * y.real).with_imag(x * y.imag)


def _real_product(x: fused.Value, y: fused.Value) -> fused.Value:
    return x.real * y.real - x.imag * y.imag


def _conjugate(x: fused.Value) -> fused.Value:
    return x.real.with_imag(-x.imag)


def scale_into(
    out: Array, x: Array, axis: int, key: object, factors: Callable[[], Values]
) -> Array:
    """Multiply `x` by the start of a cached table along `axis`. A real `out` gets the real part."""
    dtype = np.result_type(out.dtype, np.complex64)
    column = routes.table(key, (x.shape[axis],), dtype, lambda: factors()[: x.shape[axis]], PLANS)
    column = _reshaped(column, (-1, *[1] * (x.ndim - axis - 1)))
    return fused.evaluate(_product if out.dtype.kind == "c" else _real_product, x, column, out=out)


def _padded(x: Array, axis: int, length: int) -> Array:
    if x.shape[axis] == length:
        return x
    result = routes.empty(resized(x, axis, length), x.dtype)
    routes.copy_into(part(result, axis, 0, x.shape[axis]), x)
    zero(part(result, axis, x.shape[axis], None))
    return result


def _clear_ends(x: Array, axis: int, n: int, nyquist: int) -> None:
    """Zero the imaginary parts at the zero frequency and, for even `n`, at `nyquist`."""
    ends = part(x, axis, 0, 1) if n % 2 else part(x, axis, 0, nyquist + 1, nyquist)
    zero(restride(ends, lambda v: v.imag))


def _reads_well(x: Array, axis: int) -> bool:
    """Return whether the kernel can load `x` as it lies, in runs that are worth a descriptor."""
    levels = zip(x.shape, x._view.strides, strict=True)
    strides = {at: stride for at, (length, stride) in enumerate(levels) if length > 1}
    if min(strides.values(), default=0) < 0:
        return False
    along = strides.pop(axis, None)
    return x.size <= _SMALL or x.dtype.itemsize in (along, *list(strides.values())[-1:])


def transform(x: Array, axis: int, line: Line) -> Array:
    """Return the row-major transform of `x` along `axis`, cut or filled with zeros to fit."""
    x, inner = part(x, axis, 0, line.inputs), math.prod(x.shape[axis + 1 :])
    if not x.size:
        result = routes.empty(resized(x, axis, line.outputs), dtype_of(line.target, line.wide))
        zero(result)
        return result
    if x.size > _SMALL and inner > 1 and (inner < _MIN_RUN or line.n < _MIN_STRIDED_LENGTH):
        rows = transform(routes.copied(_moved(x, axis)), x.ndim - 1, line)
        return routes.copied(_moved(rows, -1, axis))
    if not line.fits_tile() and not _lengths.is_smooth(line.n):
        return _convolution(x, axis, line)
    if not line.fits_tile():
        x = _padded(x, axis, line.inputs)
    if not _reads_well(x, axis):
        x = routes.copied(x)
    if line.fits_tile():
        result = routes.empty(resized(x, axis, line.outputs), dtype_of(line.target, line.wide))
        transform_lines(_moved(result, axis), _moved(x, axis), line)
        return result
    if line.source == "half":
        return _from_half(x, axis, line)
    first, *others = _lengths.pass_lengths(line.n, line.wide, line.is_real)
    spectrum = _passes(x, axis, line, first, others)
    return _to_half(spectrum, axis, line, first) if line.is_real else spectrum


def _pass(x: Array, axis: int, line: Line, done: int) -> Array:
    """One step of Stockham's algorithm: `axis` goes from [n, rest, done] to [rest, n, done]."""
    rest = x.shape[axis] // (line.inputs * done)
    result = routes.empty(
        resized(x, axis, rest, line.outputs, done), dtype_of(line.target, line.wide)
    )
    source = _reshaped(x, resized(x, axis, line.inputs, rest, done))
    transform_lines(_moved(result, axis + 1), _moved(source, axis), line, axis + 1)
    return _reshaped(result, resized(x, axis, -1))


def _passes(x: Array, axis: int, line: Line, first: int, others: list[int]) -> Array:
    """Transform by passes of these lengths. Of a first real pass, only half is carried on."""
    line = line._replace(n=first)
    x, size, levels = _pass(x, axis, line, 1), first, [(line.outputs, 1)]
    for n in others:
        twiddle = Twiddle(size * n, tuple(levels))
        line = line._replace(n=n, source="complex", target="complex", twiddle=twiddle)
        x = _pass(x, axis, line, math.prod(count for count, _ in levels))
        levels, size = [(n, size), *levels], size * n
    return x


def _halves(half: Array, grid: Array, axis: int, first: int) -> list[tuple[Array, Array]]:
    """Pair views of a half spectrum with views of the grid [k2, k1] that holds k1 + first k2.

    The grid has only the lower k1. Its lower k2 equal the first view, and its upper k2 are the
    conjugates of the second.
    """
    columns = first // 2 + 1
    rows = grid.shape[axis] // columns
    lower, grid = (rows + 1) // 2, _reshaped(grid, resized(grid, axis, rows, columns))

    def seen(start: int, count: int) -> Array:
        before, step, after = half._view.strides[:axis], half._view.strides[axis], axis + 1
        strides = (*before, first * step, step, *half._view.strides[after:])
        shape = resized(half, axis, count, columns)
        return restride(part(half, axis, start, None), lambda v: as_strided(v, shape, strides))

    upper = part(part(grid, axis, None, lower - 1, -1), axis + 1, None, None, -1)
    return [
        (seen(0, lower), part(grid, axis, 0, lower)),
        (seen(first - columns + 1, rows - lower), upper),
    ]


def _to_half(grid: Array, axis: int, line: Line, first: int) -> Array:
    result = routes.empty(resized(grid, axis, line.outputs), grid.dtype)
    direct, (mirrored, upper) = _halves(result, grid, axis, first)
    fused.evaluate(_conjugate, upper, out=mirrored)
    routes.copy_into(*direct)
    if not line.n % 2 and line.n.bit_count() > 1:  # Otherwise only exact zeros reach those parts.
        _clear_ends(result, axis, line.n, line.n // 2)
    return result


def _from_half(x: Array, axis: int, line: Line) -> Array:
    """The steps of a real transform, backwards."""
    first = _lengths.pass_lengths(line.n, line.wide, real=True)[0]
    rows, columns = line.n // first, first // 2 + 1
    grid = routes.empty(resized(x, axis, rows * columns), x.dtype)
    (direct, lower), (mirrored, upper) = _halves(x, grid, axis, first)
    routes.copy_into(lower, direct)
    fused.evaluate(_conjugate, mirrored, out=upper)
    _clear_ends(grid, axis, line.n, rows // 2 * columns + rows % 2 * (columns - 1))
    grid = _reshaped(grid, resized(x, axis, rows, columns))
    grid = transform(grid, axis, line._replace(n=rows, source="complex", target="complex"))
    result = routes.empty(resized(x, axis, first, rows), dtype_of("real", line.wide))
    last = line._replace(n=first, twiddle=Twiddle(line.n, ((rows, 1),)))
    transform_lines(_moved(result, axis), _moved(grid, axis + 1), last, axis)
    return _reshaped(result, resized(x, axis, line.n))


def _convolution(x: Array, axis: int, line: Line) -> Array:
    """Bluestein's algorithm, where it does not fit a tile."""
    n, sign, given = line.n, line.sign, x.shape[axis]
    length = _lengths.convolution_length(line.inputs + line.outputs - 1)
    dtype = dtype_of("complex", line.wide)
    if line.source == "half":
        x = routes.copied(x)
        _clear_ends(x, axis, n if given == line.inputs else 1, n // 2)

    def before() -> Values:
        return chirp(line.inputs, n, sign) * (half_weights(n) if line.source == "half" else 1)

    def between() -> Values:
        return chirp_filter(n, line.inputs, line.outputs, length, sign) * n**-line.power

    y = routes.empty(resized(x, axis, length), dtype)
    scale_into(part(y, axis, 0, given), x, axis, ("chirp", n, sign, line.source), before)
    zero(part(y, axis, given, None))
    y = transform(y, axis, Line(length, "complex", "complex", -1, 0.5, line.wide))
    y = scale_into(routes.empty(y.shape, dtype), y, axis, ("filter", line), between)
    y = transform(y, axis, Line(length, "complex", "complex", 1, 0.5, line.wide))
    y, key = part(y, axis, 0, line.outputs), ("chirp", n, sign, "complex")
    result = routes.empty(y.shape, dtype_of(line.target, line.wide))
    scale_into(result, y, axis, key, lambda: chirp(line.outputs, n, sign))
    if line.target == "half":
        _clear_ends(result, axis, n, n // 2)
    return result
