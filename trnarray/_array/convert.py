"""Between NumPy's arrays and ours."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._memory.storage import Storage
from .._runtime.device import Device
from . import base
from .array import Array
from .dlpack import import_values, needs_dlpack
from .dtypes import SUPPORTED, Values, as_dtype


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


def adopt(values: Values, device: Device, scalar: bool = False) -> Array:
    """Return an array over `values`, which nobody else holds."""
    return base.adopt(values, device, scalar)


def share(values: Values, device: Device) -> Array:
    """Return an array over `values`, which their owner may still read and write."""
    values = values.view(np.ndarray)
    return Array._make(values, Storage.foreign(device, values), False)
