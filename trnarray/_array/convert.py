"""Between NumPy's arrays and ours."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._memory.storage import Storage
from .._runtime.device import Device
from . import base
from .array import Array
from .dlpack import import_values, needs_dlpack
from .dtypes import Values, as_dtype, is_held

MAX_DEPTH = 64
"""NumPy's most axes, and so the deepest that lists can be nested."""


def too_deep() -> ValueError:
    """Return the error for lists that are nested beyond `MAX_DEPTH`."""
    return ValueError(f"the lists are nested more than {MAX_DEPTH} deep: one may hold itself")


def as_result(obj: Any) -> Values:
    """Return `obj` as an ndarray that an array can hold, in the byte order that it has."""
    values = import_values(obj) if needs_dlpack(obj) else np.asarray(obj)
    if not is_held(values.dtype):
        as_dtype(values.dtype)
    return values


def as_values(obj: Any) -> Values:
    """Return `obj` as an ndarray with a supported dtype in native byte order."""
    values = as_result(obj)
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def is_foreign(obj: Any) -> bool:
    """Return whether `obj` is an array with rules of its own, which converting it would lose."""
    cls = type(obj)
    if cls in (np.ndarray, np.memmap) or issubclass(cls, Array):
        return False
    if hasattr(cls, "__array_ufunc__") or hasattr(cls, "__array_function__"):
        return not needs_dlpack(obj)
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(obj)


def arrays_in(objects: Iterable[Any]) -> list[Array]:
    """Return the arrays among `objects`, and the one that leads any nested list among them."""
    found = []
    for obj in objects:
        depth = 0
        while isinstance(obj, list | tuple) and obj:
            obj, depth = obj[0], depth + 1
            if depth > MAX_DEPTH:
                raise too_deep()
        if isinstance(obj, Array):
            found.append(obj)
    return found


def adopt(values: Values, device: Device, scalar: bool = False) -> Array:
    """Return an array over `values`, which nobody else holds."""
    return base.adopt(values, device, scalar)


def share(values: Values, device: Device) -> Array:
    """Return an array over `values`, which their owner may still read and write."""
    storage = Storage.foreign(device, values.view(np.ndarray))
    return Array._make(storage.whole, storage, False)
