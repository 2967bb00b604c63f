"""The standard's inspection namespace."""

from typing import Any

import numpy as np

from .._array.dtypes import STANDARD, DType
from .._context.settings import chosen_device
from .._runtime.device import Device, devices
from .data_types import isdtype


class Info:
    """What trnarray supports. Every device has every dtype, at its full precision."""

    def capabilities(self) -> dict[str, Any]:
        """Return which of the standard's optional features there are."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        """Return where new arrays go."""
        return chosen_device(None)

    def devices(self) -> tuple[Device, ...]:
        """Return the devices of this machine."""
        return devices()

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        """Return the dtypes that are used when none is named."""
        chosen_device(device)
        return {
            "real floating": np.dtype(np.float64),
            "complex floating": np.dtype(np.complex128),
            "integral": np.dtype(np.int64),
            "indexing": np.dtype(np.int64),
        }

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, DType]:
        """Return the standard's dtypes by name: all of them, or those of `kind`."""
        chosen_device(device)
        return {dtype.name: dtype for dtype in STANDARD if kind is None or isdtype(dtype, kind)}


def __array_namespace_info__() -> Info:
    """Return an object that describes trnarray's devices, dtypes and capabilities."""
    return Info()
