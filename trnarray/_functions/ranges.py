"""Ranges and grids."""

import math
import operator
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._array.base import directly
from .._array.convert import arrays_in, as_values
from .._ops.copy import fill, views
from .._ops.copy.operations import GRID
from .._schedule.dispatch import apply, view
from .conversion import Shape, as_arrays, as_shape, in_order, optional_dtype
from .creation import may_launch
from .hosted import by_numpy, on_host


def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return the values from `start` up to but not including `stop`, `step` apart."""
    is_count = type(start) is int and type(step) is int and stop is None and device is None
    if (
        is_count
        and (small := directly(np.arange, (0, start, step, dtype), None, start))
        is not NotImplemented
    ):
        return small
    step = 1 if step is None else step
    bounds = (0, start, step) if stop is None else (start, stop, step)
    if device is None and (arrays := arrays_in(bounds)):
        device = arrays[0].device
    numbers = [x if isinstance(x, int | float) else _number(x) for x in bounds]
    return apply(fill.ARANGE, *numbers, dtype=optional_dtype(dtype), device=device)


def _number(x: Any) -> Any:
    return (x if isinstance(x, Array) else as_values(x)).item()


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Any:
    """Return `num` evenly spaced values from `start` to `stop`; with `retstep`, also their step."""
    params = {"num": operator.index(num), "endpoint": endpoint, "dtype": optional_dtype(dtype)}
    if device is not None:
        start, stop = (x.to_device(device) if isinstance(x, Array) else x for x in (start, stop))
    if retstep or axis:
        return on_host(
            np.linspace, start, stop, retstep=retstep, axis=axis, device=device, **params
        )
    return apply(fill.LINSPACE, start, stop, device=device, **params)


def meshgrid(
    *arrays: ArrayLike,
    indexing: Literal["xy", "ij"] = "xy",
    sparse: bool = False,
    copy: bool = True,
) -> tuple[Array, ...]:
    """Return the coordinates of every point of the grid that the vectors span.

    With `sparse`, each has length 1 along the other axes. With `copy=False`, they are views.
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    vectors = as_arrays("meshgrid", *arrays)
    axes = list(range(len(vectors)))
    if indexing == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    shape = tuple(vectors[axis].size for axis in axes)
    grids = []
    for vector, axis in zip(vectors, axes, strict=True):
        along = tuple(n if at == axis else 1 for at, n in enumerate(shape))
        line = view(views.RESHAPE, vector if vector.ndim < 2 else in_order(vector, "C"), along)
        grid = line if sparse else view(views.BROADCAST_TO, line, shape)
        grids.append(in_order(grid, "C", copy=True) if copy else grid)
    return tuple(grids)


def fromfunction(
    function: Callable[..., Any], shape: Shape, *, dtype: DTypeLike = float, **kwargs: Any
) -> Any:
    """Return `function` of the coordinates of every element."""
    return function(*indices(as_shape(shape), dtype), **kwargs)


class _Subscripted:
    """One of NumPy's objects that build an array from a subscript."""

    def __init__(self, name: str, doc: str) -> None:
        def build(key: Any) -> Any:
            return getattr(np, name)[key]

        build.__name__ = name
        self._build, self.__doc__ = build, doc

    def __getitem__(self, key: Any) -> Any:
        return on_host(self._build, key)


def _line_of(part: Any) -> tuple[int, Any, Any] | None:
    """Return the length, start and step of a slice of plain numbers, as `numpy.mgrid` reads it."""
    if type(part) is not slice:
        return None
    start, stop = 0 if part.start is None else part.start, part.stop
    step = 1 if part.step is None else part.step
    size = abs(step) if type(step) is complex else step
    if not size or not all(type(x) in (int, float) and abs(x) < 2**53 for x in (start, stop, size)):
        return None
    if type(step) is not complex:
        length = (stop - start) / step
        return (math.ceil(length), start, step) if 1 < length < 2**53 else None
    return (int(size), start, (stop - start) / (int(size) - 1)) if size >= 2 else None


class _Grid(_Subscripted):
    """`mgrid` or `ogrid`. A large grid is made where it is quicker, from a vector for each axis."""

    def __init__(self, name: str, doc: str) -> None:
        super().__init__(name, doc)
        self._is_sparse = name == "ogrid"

    def __getitem__(self, key: Any) -> Any:
        parts = key if type(key) is tuple else (key,)
        lines = [line for part in parts if (line := _line_of(part))]
        size = math.prod(length for length, _, _ in lines)
        if not lines or len(lines) < len(parts) or not may_launch(size, None):
            return super().__getitem__(key)
        if parts is not key and type(key.step) is not complex:
            return arange(lines[0][1], key.stop, lines[0][2])
        bounds = [x for part in parts for x in (part.start, part.stop, part.step)]
        dtype = float if any(type(x) in (float, complex) for x in bounds) else int
        vectors = [_spaced(*line, dtype) for line in lines]
        return _spanned(vectors, self._is_sparse) if parts is key else vectors[0]


def _spaced(length: int, start: Any, step: Any, dtype: DTypeLike) -> Array:
    counts = arange(length, dtype=dtype)
    return counts if (start, step) == (0, 1) else counts * step + start


def _spanned(vectors: list[Array], sparse: bool) -> Any:
    if sparse:
        return meshgrid(*vectors, indexing="ij", sparse=True, copy=False)
    return apply(GRID, *vectors)


r_ = _Subscripted("r_", "Joins arrays, scalars and ranges along the first axis.")
c_ = _Subscripted("c_", "Joins arrays along the last axis, with vectors as columns.")
mgrid = _Grid("mgrid", "Gives the coordinates of a grid of ranges.")
ogrid = _Grid("ogrid", "Gives the coordinates of a grid of ranges, ready to broadcast.")


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Array:
    """Return `num` values from `start` to `stop`, in equal ratios. It runs on the host."""
    return by_numpy(np.geomspace, start, stop, num, endpoint, dtype, axis, device=device)


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Array:
    """Return `base` raised to each value of a `linspace`. It runs on the host."""
    return by_numpy(np.logspace, start, stop, num, endpoint, base, dtype, axis, device=device)


def indices(
    dimensions: Shape, dtype: DTypeLike = int, sparse: bool = False, *, device: str | None = None
) -> Any:
    """Return the index along each axis of every element of a grid."""
    shape = dimensions if isinstance(dimensions, tuple | list) else ()
    is_plain = shape and all(type(n) is int and n > 0 for n in shape)
    if is_plain and may_launch(math.prod(shape), device):
        vectors = [arange(n, dtype=dtype, device=device) for n in shape]
        return _spanned(vectors, sparse)
    return by_numpy(np.indices, dimensions, dtype, sparse, device=device)
