"""Making arrays."""

import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._core.array import Array
from .._core.context import CONTEXT
from .._core.convert import adopt, arrays_in, as_values, share
from .._core.device import CPU
from .._core.dispatch import apply, common_device, view
from .._core.dlpack import import_values, needs_dlpack
from .._core.dtypes import DType, as_dtype
from .._core.op import Op
from .._core.settings import chosen_device
from .._ops import copy as copy_ops
from .._ops import elementwise, fill, views
from .hosted import on_host

Shape = int | Sequence[int]
Order = Literal["C", "F", "A", "K"] | None


def as_shape(shape: Shape) -> tuple[int, ...]:
    """Return one length, or any sequence of them, as a tuple of Python integers."""
    if type(shape) is int:
        return (shape,)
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
        obj.to_device(device)
        if isinstance(obj, Array)
        else (adopt if isinstance(obj, list | tuple | int | float) else share)(
            as_values(obj), device
        )
        for obj in objects
    ]


def is_column_major(order: Order, x: Array | None = None) -> bool:
    """Return whether `order` asks for column-major layout; "A" and "K" follow that of `x`."""
    if order not in (None, "C", "F", "A", "K"):
        raise ValueError(f"order must be 'C', 'F', 'A' or 'K', not {order!r}")
    return order == "F" or (order in ("A", "K") and x is not None and x._view.flags.fnc)


def _transposed(x: Array) -> Array:
    return view(views.PERMUTE_DIMS, x, None)


def in_order(x: Array, order: Order, copy: bool | None = None) -> Array:
    """Return `x` contiguous in `order`. "K" and None ask for no particular layout."""
    column_major = is_column_major(order, x)
    if order in (None, "K"):
        return apply(copy_ops.COPY, x) if copy else x
    rows = _transposed(x) if column_major else x
    if rows._view.flags.c_contiguous:
        if not copy:
            return x
        duplicate = apply(copy_ops.COPY, rows)
    elif copy is False:
        raise ValueError(f"asarray: copy=False, but the order {order!r} needs a copy")
    else:
        duplicate = empty(rows.shape, rows.dtype, device=rows.device)
        apply(copy_ops.ASSIGN, rows, out=duplicate)
    return _transposed(duplicate) if column_major else duplicate


def _is_stack(obj: Any) -> bool:
    """Return whether `obj` is a list of arrays that had better be joined where they are."""
    return (
        isinstance(obj, list | tuple)
        and all(isinstance(x, Array) and x.shape == obj[0].shape for x in obj)
        and bool(CONTEXT.get().tracer or any(x._storage and x.ndim for x in obj))
        and len(obj) > 0
    )


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    order: Order = None,
    *,
    device: str | None = None,
    copy: bool | None = None,
) -> Array:
    """Return `obj` as an array, copying only if `copy` is true or there is no other way.

    An ndarray is shared on `cpu`. On other devices it is copied, unless `copy=False`.
    """
    dtype = optional_dtype(dtype)
    if copy is not False and _is_stack(obj):
        rows = [view(views.EXPAND_DIMS, x, (0,)) for x in obj]
        obj, copy = apply(copy_ops.CONCAT, *rows, axis=0), None
    if isinstance(obj, Array):
        converts = dtype is not None and dtype != obj.dtype
        target = obj.device if device is None else chosen_device(device)
        if copy is False and (converts or target != obj.device):
            raise ValueError("asarray: copy=False, but another dtype or device needs a copy")
        if target != obj.device:
            return adopt(np.array(obj._values(), dtype, order=order), target)
        if converts:
            return in_order(apply(elementwise.ASTYPE, obj, dtype=dtype), order)
        return in_order(obj, order, True if obj._scalar and copy is None else copy)
    leading = arrays_in([obj])
    target = leading[0].device if leading and device is None else chosen_device(device)
    if copy is None and (target is not CPU or isinstance(obj, list | tuple)):
        copy = True
    if needs_dlpack(obj):
        obj = import_values(obj, copy)
    values = np.array(obj, dtype, copy=copy, order=order)
    native = as_values(values)
    if copy is False and native is not values:
        raise ValueError(f"asarray: copy=False, but the byte order {values.dtype.str} needs a copy")
    return adopt(native, target) if copy else share(native, target)


def _filled(
    op: Op, *value: Any, shape: Shape, dtype: DTypeLike | None, order: Order, device: str | None
) -> Array:
    shape, dtype = as_shape(shape), as_dtype(dtype)
    if is_column_major(order) and not any(map(np.ndim, value)):
        turned = _filled(op, *value, shape=shape[::-1], dtype=dtype, order="C", device=device)
        return _transposed(turned)
    if (
        op is fill.EMPTY
        and (target := chosen_device(device)) is not CPU
        and not CONTEXT.get().tracer
    ):
        x = adopt(np.zeros(shape, dtype), target)  # No work, and both copies have the same bits.
    else:
        x = apply(op, *value, shape=shape, dtype=dtype, device=device)
    if x._storage and x._storage.host_is_current and x.size and not any(map(np.ndim, value)):
        x._held.filler = np.array(x._view.flat[0])
    return in_order(x, order) if order == "F" else x


def empty(
    shape: Shape, dtype: DTypeLike | None = None, order: Order = "C", *, device: str | None = None
) -> Array:
    """Return an array whose values are whatever its memory held."""
    return _filled(fill.EMPTY, shape=shape, dtype=dtype, order=order, device=device)


def zeros(
    shape: Shape, dtype: DTypeLike | None = None, order: Order = "C", *, device: str | None = None
) -> Array:
    """Return an array of zeros, by default float64."""
    return _filled(fill.ZEROS, shape=shape, dtype=dtype, order=order, device=device)


def ones(
    shape: Shape, dtype: DTypeLike | None = None, order: Order = "C", *, device: str | None = None
) -> Array:
    """Return an array of ones, by default float64."""
    return _filled(fill.FULL, 1, shape=shape, dtype=dtype, order=order, device=device)


def full(
    shape: Shape,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    device: str | None = None,
) -> Array:
    """Return an array of `fill_value`, by default in the dtype that `asarray` would give it."""
    if dtype is None:
        dtype = (fill_value if isinstance(fill_value, Array) else np.asarray(fill_value)).dtype
    if isinstance(fill_value, Array) and device is not None:
        fill_value = fill_value.to_device(device)
    return _filled(fill.FULL, fill_value, shape=shape, dtype=dtype, order=order, device=device)


def _like(
    x: ArrayLike, dtype: DTypeLike | None, order: Order, shape: Shape | None, device: str | None
) -> dict[str, Any]:
    x = as_array(x)
    return {
        "shape": x.shape if shape is None else shape,
        "dtype": x.dtype if dtype is None else dtype,
        "order": "F" if is_column_major(order, None if order == "K" else x) else "C",
        "device": x.device if device is None else device,
    }


def empty_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return an uninitialised array with the shape, dtype and device of `x`."""
    return empty(**_like(x, dtype, order, shape, device))


def zeros_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return zeros with the shape, dtype and device of `x`."""
    return zeros(**_like(x, dtype, order, shape, device))


def ones_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return ones with the shape, dtype and device of `x`."""
    return ones(**_like(x, dtype, order, shape, device))


def full_like(
    x: ArrayLike,
    /,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return `fill_value` with the shape, dtype and device of `x`."""
    return full(fill_value=fill_value, **_like(x, dtype, order, shape, device))


def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Array:
    """Return the values from `start` up to but not including `stop`, `step` apart."""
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


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    device: str | None = None,
) -> Array:
    """Return an `N` x `M` matrix with ones on diagonal `k`, and zeros elsewhere."""
    shape = as_shape((N, N if M is None else M))
    x = apply(fill.EYE, shape=shape, k=operator.index(k), dtype=as_dtype(dtype), device=device)
    return in_order(x, order)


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


def tril(x: ArrayLike, /, k: int = 0) -> Array:
    """Return the matrices with zeros above diagonal `k`."""
    return apply(copy_ops.TRIL, x, k=operator.index(k))


def triu(x: ArrayLike, /, k: int = 0) -> Array:
    """Return the matrices with zeros below diagonal `k`."""
    return apply(copy_ops.TRIU, x, k=operator.index(k))
