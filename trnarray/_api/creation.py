"""Making arrays."""

import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._core.array import Array
from .._core.convert import adopt, arrays_in, as_values, share
from .._core.device import CPU
from .._core.dispatch import apply, common_device, view
from .._core.dtypes import DType, as_dtype
from .._core.settings import chosen_device
from .._ops import copy as copy_ops
from .._ops import elementwise, fill, views

Shape = int | Sequence[int]


def as_shape(shape: Shape) -> tuple[int, ...]:
    """Return one length, or any sequence of them, as a tuple of Python integers."""
    return tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))


def optional_dtype(dtype: DTypeLike | None) -> DType | None:
    """Return a `dtype=` argument checked, and None as it is."""
    return None if dtype is None else as_dtype(dtype)


def as_array(obj: Any) -> Array:
    """Return an argument as an array: itself if it is one, and otherwise without a copy."""
    if isinstance(obj, Array):
        return obj
    return as_arrays("asarray", obj)[0]


def as_arrays(name: str, *objects: Any) -> list[Array]:
    """Return the arguments of the function `name` as arrays of one device."""
    device = common_device(name, arrays_in(objects))
    return [
        obj
        if isinstance(obj, Array)
        else (adopt if isinstance(obj, list | tuple | int | float) else share)(
            as_values(obj), device
        )
        for obj in objects
    ]


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
    copy: bool | None = None,
) -> Array:
    """Return `obj` as an array, copying only if `copy` is true or there is no other way.

    An ndarray is shared on `cpu`. On other devices it is copied, unless `copy=False`.
    """
    dtype = optional_dtype(dtype)
    leading = arrays_in([obj])
    target = leading[0].device if leading and device is None else chosen_device(device)
    if isinstance(obj, Array):
        converts = dtype is not None and dtype != obj.dtype
        if copy is False and (converts or target != obj.device):
            raise ValueError("asarray: copy=False, but another dtype or device needs a copy")
        if target != obj.device:
            return adopt(np.array(obj._values(), dtype), target)
        if converts:
            return apply(elementwise.ASTYPE, obj, dtype=dtype)
        return apply(copy_ops.COPY, obj) if copy or (obj._scalar and copy is None) else obj
    if copy is None and target is not CPU:
        copy = True
    values = np.array(obj, dtype, copy=copy)
    native = as_values(values)
    if copy is False and native is not values:
        raise ValueError(f"asarray: copy=False, but the byte order {values.dtype.str} needs a copy")
    return adopt(native, target) if copy else share(native, target)


def empty(shape: Shape, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Return an array whose values are whatever its memory held."""
    return apply(fill.EMPTY, shape=as_shape(shape), dtype=as_dtype(dtype), device=device)


def zeros(shape: Shape, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Return an array of zeros, by default float64."""
    return apply(fill.ZEROS, shape=as_shape(shape), dtype=as_dtype(dtype), device=device)


def ones(shape: Shape, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Return an array of ones, by default float64."""
    return full(shape, 1, as_dtype(dtype), device=device)


def full(
    shape: Shape, fill_value: Any, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Array:
    """Return an array of `fill_value`, by default in the dtype that `asarray` would give it."""
    if dtype is None:
        dtype = (fill_value if isinstance(fill_value, Array) else np.asarray(fill_value)).dtype
    if isinstance(fill_value, Array) and device is not None:
        fill_value = fill_value.to_device(device)
    return apply(fill.FULL, fill_value, shape=as_shape(shape), dtype=as_dtype(dtype), device=device)


def _like(x: ArrayLike, dtype: DTypeLike | None, device: str | None) -> dict[str, Any]:
    x = as_array(x)
    return {
        "shape": x.shape,
        "dtype": x.dtype if dtype is None else dtype,
        "device": x.device if device is None else device,
    }


def empty_like(
    x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Array:
    """Return an uninitialised array with the shape, dtype and device of `x`."""
    return empty(**_like(x, dtype, device))


def zeros_like(
    x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Array:
    """Return zeros with the shape, dtype and device of `x`."""
    return zeros(**_like(x, dtype, device))


def ones_like(
    x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Array:
    """Return ones with the shape, dtype and device of `x`."""
    return ones(**_like(x, dtype, device))


def full_like(
    x: ArrayLike, /, fill_value: Any, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Array:
    """Return `fill_value` with the shape, dtype and device of `x`."""
    return full(fill_value=fill_value, **_like(x, dtype, device))


def arange(
    start: Any,
    /,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return the values from `start` up to but not including `stop`, `step` apart."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    if device is None and (arrays := arrays_in(bounds)):
        device = arrays[0].device
    numbers = [x.item() if isinstance(x, Array | np.generic) else x for x in bounds]
    return apply(fill.ARANGE, *numbers, dtype=optional_dtype(dtype), device=device)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    /,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Array:
    """Return `num` evenly spaced values from `start` to `stop`."""
    return apply(
        fill.LINSPACE,
        start,
        stop,
        num=operator.index(num),
        endpoint=endpoint,
        dtype=optional_dtype(dtype),
        device=device,
    )


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return a matrix with ones on diagonal `k`, and zeros elsewhere."""
    shape = as_shape((n_rows, n_rows if n_cols is None else n_cols))
    return apply(fill.EYE, shape=shape, k=operator.index(k), dtype=as_dtype(dtype), device=device)


def meshgrid(*arrays: ArrayLike, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Return the coordinates of every point of the grid that the vectors span."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    vectors = as_arrays("meshgrid", *arrays)
    axes = list(range(len(vectors)))
    if indexing == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    shape = [vectors[axis].size for axis in axes]
    grids = []
    for vector, axis in zip(vectors, axes, strict=True):
        along = [n if at == axis else 1 for at, n in enumerate(shape)]
        line = view(views.RESHAPE, vector if vector.ndim < 2 else asarray(vector, copy=True), along)
        grids.append(asarray(view(views.BROADCAST_TO, line, shape), copy=True))
    return tuple(grids)


def tril(x: ArrayLike, /, k: int = 0) -> Array:
    """Return the matrices with zeros above diagonal `k`."""
    return apply(copy_ops.TRIL, x, k=operator.index(k))


def triu(x: ArrayLike, /, k: int = 0) -> Array:
    """Return the matrices with zeros below diagonal `k`."""
    return apply(copy_ops.TRIU, x, k=operator.index(k))
