"""Turn SciPy's arguments, which it has checked, into passes, and apply those."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import DType
from .._context.errors import Declined
from .._context.late import api
from .._schedule.dispatch import apply
from ._operations import OPS
from ._passes import Pass, scipys

Axes = int | Sequence[int] | None
Modes = str | Sequence[str]

_MAX_RADIUS = 1 << 13


def chosen_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    """Return the axes that an argument names, in its order."""
    if axes is None:
        return tuple(range(ndim))
    return tuple(operator.index(axis) % ndim for axis in (axes if np.iterable(axes) else [axes]))


def for_each(axes: Sequence[int], *arguments: Any) -> list[tuple[Any, ...]]:
    """Return each axis with its value of every argument, which has one for each or one for all."""
    spread = [
        x if np.iterable(x) and not isinstance(x, str) else [x] * len(axes) for x in arguments
    ]
    return list(zip(axes, *spread, strict=True))


def along(x: Array, name: str, axis: int, size: int, origin: int, mode: str) -> Pass:
    """Return a pass with a full window along one axis."""
    axis, window, origins = operator.index(axis) % x.ndim, [1] * x.ndim, [0] * x.ndim
    window[axis], origins[axis] = int(size), int(origin)
    return Pass(name, axis, tuple(window), tuple(origins), str(mode))


def _real(weights: Any) -> Any:
    if np.iscomplexobj(weights):
        raise Declined
    return np.asarray(weights, np.float64)


def weights_along(x: Array, weights: Any, axis: int, mode: str, origin: int = 0) -> Pass:
    """Return the pass of a correlation along one axis."""
    values = tuple(_real(weights).tolist())
    return along(x, "correlate", axis, len(values), origin, mode)._replace(values=values)


def over(x: Array, name: str, array: Any, origin: Any, mode: str, axes: Any) -> Pass:
    """Return the pass of an array of weights or of a footprint, which has `axes` or else all."""
    axes = chosen_axes(axes, x.ndim)
    array = np.expand_dims(_real(array), [axis for axis in range(x.ndim) if axis not in axes])
    # With every axis named, SciPy takes the origins in the order of the array's.
    given = dict(for_each(axes if len(axes) < x.ndim else range(x.ndim), origin))
    origins = tuple(int(given.get(axis, 0)) for axis in range(x.ndim))
    return Pass(name, None, array.shape, origins, str(mode), tuple(array.ravel().tolist()))


def mirrored(each: Pass) -> Pass:
    """Return the pass whose window is turned about the element that it gives."""
    origins = tuple(n % 2 - 1 - at for n, at in zip(each.window, each.origins, strict=True))
    return each._replace(origins=origins, values=each.values[::-1])


@functools.lru_cache(maxsize=256, typed=True)
def _gaussian(sigma: Any, order: int, radius: int) -> tuple[float, ...]:
    """Return SciPy's own weights to the last bit, as its response to an impulse."""
    impulse = np.zeros(2 * radius + 1)
    impulse[radius] = 1
    response = scipys("gaussian_filter1d")(impulse, sigma, 0, order, mode="constant", radius=radius)
    return tuple(response[::-1].tolist())


def gaussian_along(
    x: Array, axis: int, sigma: Any, order: int, mode: str, radius: int | None, *, truncate: float
) -> Pass:
    """Return the pass of a Gaussian or of its derivative."""
    radius = int(truncate * float(sigma) + 0.5) if radius is None else int(radius)
    if radius >= _MAX_RADIUS:
        raise Declined
    sigma = np.asarray(sigma)[()]  # Its dtype matters to the weights.
    return weights_along(x, _gaussian(sigma, int(order), radius), axis, mode)


def extremes(
    x: Array, name: str, size: Any, footprint: Any, mode: Any, origin: Any, axes: Any
) -> list[Pass]:
    """Return the passes of a minimum or a maximum. A full footprint takes one for each axis."""
    if footprint is not None:
        footprint = np.asarray(footprint, bool)
        if not footprint.all():
            return [over(x, name, footprint, origin, mode, axes)]
        size = footprint.shape
    return boxes(x, name, size, mode, origin, axes)


def boxes(x: Array, name: str, size: Any, mode: Any, origin: Any, axes: Any) -> list[Pass]:
    """Return a pass for each axis along which the window is longer than 1."""
    lines = for_each(chosen_axes(axes, x.ndim), size, origin, mode)
    return [along(x, name, *line) for line in lines if line[1] > 1]


def filtered(x: Array, passes: Iterable[Pass], cval: Any, dtype: DType) -> Array:
    """Return a new row-major array of `dtype`: `x` after the passes."""
    if not (passes := tuple(passes)):
        return api.astype(api.ascontiguousarray(x), dtype)
    if x.dtype.kind == dtype.kind == "c":
        result, part = api.empty(x.shape, dtype, device=x.device), np.finfo(dtype).dtype
        result.real[...] = filtered(x.real, passes, np.real(cval), part)
        result.imag[...] = filtered(x.imag, passes, np.imag(cval), part)
        return result
    if "c" in (x.dtype.kind, dtype.kind) or np.iscomplexobj(cval):
        raise Declined
    return apply(OPS[passes[0].name], x, passes=passes, cval=float(cval), dtype=dtype)
