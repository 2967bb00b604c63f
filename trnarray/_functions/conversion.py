"""Making an array of what the user has."""

import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._array.base import directly
from .._array.convert import adopt, arrays_in, as_result, as_values, share
from .._array.dlpack import import_values, needs_dlpack
from .._array.dtypes import SUPPORTED, DType, as_dtype
from .._context.context import CONTEXT
from .._context.settings import chosen_device
from .._ops.copy import fill, views
from .._ops.copy import operations as copy_ops
from .._ops.elementwise import operations as elementwise
from .._runtime.device import CPU
from .._schedule.dispatch import apply, common_device, view
from .hosted import by_numpy, leaves, on_host, read

Shape = int | Sequence[int]
Order = Literal["C", "F", "A", "K"] | None
_VALUES = (list, tuple, range, int, float, complex, np.generic)  # They have no memory to share.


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


def allocated(shape: tuple[int, ...], dtype: DType, device: str | None) -> Array:
    """Return a row-major array that is yet to be written."""
    if (target := chosen_device(device)) is CPU or CONTEXT.get().tracer:
        return apply(fill.EMPTY, shape=shape, dtype=dtype, device=target)
    return adopt(np.zeros(shape, dtype), target)  # No work, and both copies have the same bits.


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
        duplicate = allocated(rows.shape, rows.dtype, rows.device)
        apply(copy_ops.ASSIGN, rows, out=duplicate)
    return _transposed(duplicate) if column_major else duplicate


def _is_stack(obj: Any) -> bool:
    """Return whether `obj` is a list of arrays that had better be joined where they are."""
    if not isinstance(obj, list | tuple) or not obj:
        return False
    if CONTEXT.get().tracer:
        return any(isinstance(x, Array) for x in leaves(obj))
    return all(isinstance(x, Array) and x.shape == obj[0].shape for x in obj) and any(
        x.device is not CPU and x.ndim for x in obj
    )


def _stacked(items: Sequence[Any], dtype: DType | None) -> Array:
    device = common_device("asarray", [x for x in leaves(items) if isinstance(x, Array)])
    rows = [x if isinstance(x, Array) else asarray(x, dtype, device=device) for x in items]
    if len({x.shape for x in rows}) > 1:
        raise ValueError("asarray: the items of the list differ in shape")
    if dtype is not None and len({x.dtype for x in rows}) > 1:  # Promotion could round them.
        rows = [asarray(x, dtype) for x in rows]
    return apply(copy_ops.CONCAT, *(view(views.EXPAND_DIMS, x, (0,)) for x in rows), axis=0)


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

    An ndarray, a mapped file or a buffer is shared, unless `device` names another than `cpu`.
    """
    if dtype is None and order is None and device is None and copy is None:
        if type(obj) is Array and not obj._scalar:
            return obj
        if type(obj) is np.ndarray and obj.dtype in SUPPORTED:
            return share(obj, chosen_device(None))
    is_list = type(obj) is list and device is None and copy is not False
    if (
        is_list
        and (small := directly(np.array, (obj, dtype), {"order": order})) is not NotImplemented
    ):
        return small
    dtype = optional_dtype(dtype)
    if copy is not False and _is_stack(obj):
        obj, copy = _stacked(obj, dtype), None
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
    if copy is None and (isinstance(obj, _VALUES) or (device is not None and target is not CPU)):
        copy = True
    if needs_dlpack(obj):
        obj = import_values(obj, copy)
    values = as_result(np.array(read(obj), dtype, copy=copy, order=order))
    is_new = copy or (isinstance(obj, np.ndarray) and not np.may_share_memory(values, obj))
    return adopt(values, target) if is_new else share(values, target)


def asanyarray(
    a: Any,
    dtype: DTypeLike | None = None,
    order: Order = None,
    *,
    device: str | None = None,
    copy: bool | None = None,
) -> Array:
    """Return `a` as `asarray` does, except that a subclass of NumPy's array stays one."""
    return asarray(a, dtype, order, device=device, copy=copy)


def array(
    object: Any,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: Order = "K",
    subok: bool = False,
    ndmin: int = 0,
    device: str | None = None,
) -> Array:
    """Return a new array of the values in `object`, with at least `ndmin` axes."""
    is_usual = copy and device is None and order == "K" and not ndmin
    if is_usual and (small := directly(np.array, (object, dtype))) is not NotImplemented:
        return small
    x = asarray(object, dtype, order, device=device, copy=copy)
    return view(views.EXPAND_DIMS, x, tuple(range(ndmin - x.ndim))) if ndmin > x.ndim else x


def copy(a: ArrayLike, order: Order = "K", subok: bool = False) -> Array:
    """Return a copy of `a`."""
    return array(a, order=order)


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """Return `a` row-major and with at least one axis, copying only if it is not."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """Return `a` column-major and with at least one axis, copying only if it is not."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


def asarray_chkfinite(
    a: ArrayLike, dtype: DTypeLike | None = None, order: str | None = None
) -> Array:
    """Return `a` as an array, or raise if it holds a NaN or an infinity. It runs on the host."""
    return by_numpy(np.asarray_chkfinite, a, dtype, order)


def require(a: ArrayLike, dtype: DTypeLike | None = None, requirements: Any = None) -> Array:
    """Return `a` with the dtype and the flags that are required. It runs on the host."""
    return by_numpy(np.require, a, dtype, requirements)


def frombuffer(
    buffer: Any,
    dtype: DTypeLike | None = None,
    count: int = -1,
    offset: int = 0,
    *,
    device: str | None = None,
) -> Array:
    """Return a vector over the bytes of a buffer, which it shares on every device."""
    return asarray(np.frombuffer(buffer, dtype, count, offset), device=device, copy=False)


def fromiter(iter: Any, dtype: DTypeLike, count: int = -1, *, device: str | None = None) -> Array:
    """Return a vector of what an iterable yields. It runs on the host."""
    return on_host(np.fromiter, iter, dtype, count, device=device)


def fromstring(
    string: Any, dtype: DTypeLike = float, count: int = -1, *, sep: str, device: str | None = None
) -> Array:
    """Return a vector of the numbers in a text. It runs on the host."""
    return by_numpy(np.fromstring, string, dtype, count, sep=sep, device=device)


def real_if_close(a: ArrayLike, tol: float = 100) -> Array:
    """Return the real parts, if all imaginary parts are within `tol` epsilons of 0.

    It runs on the host.
    """
    return by_numpy(np.real_if_close, a, tol)
