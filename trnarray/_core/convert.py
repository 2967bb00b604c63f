"""Between NumPy's arrays and ours."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .array import Array
from .device import CPU, Device
from .dlpack import import_values, needs_dlpack
from .dtypes import SUPPORTED, Values, as_dtype
from .layout import address
from .storage import Storage


def as_values(obj: Any) -> Values:
    """Return `obj` as an ndarray with a supported dtype in native byte order."""
    values = import_values(obj) if needs_dlpack(obj) else np.asarray(obj)
    return values if values.dtype in SUPPORTED else values.astype(as_dtype(values.dtype))


def arrays_in(objects: Iterable[Any]) -> list[Array]:
    """Return the arrays among `objects`, and the one that leads any nested list among them."""
    found = []
    for obj in objects:
        while isinstance(obj, list | tuple) and obj:
            obj = obj[0]
        if isinstance(obj, Array):
            found.append(obj)
    return found


class _Span:
    """Presents all the bytes that `values` reaches across, and keeps them alive."""

    def __init__(self, values: Values) -> None:
        self.values = values
        low, high = byte_bounds(values) if values.size else (address(values),) * 2
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (high - low,),
            "data": (low, not values.flags.writeable),
        }


def _wrap(values: Values, device: Device, foreign: bool) -> Array:
    if device is CPU:
        return Array._make(values, None, False)
    storage = Storage(device, np.asarray(_Span(values)), foreign=foreign)
    return Array._make(values, storage, False)


def adopt(values: Values, device: Device) -> Array:
    """Return an array over `values`, which nobody else holds."""
    return _wrap(values, device, foreign=False)


def share(values: Values, device: Device) -> Array:
    """Return an array over `values`, which their owner may still read and write."""
    return _wrap(values.view(np.ndarray), device, foreign=True)
