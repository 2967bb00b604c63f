"""What memory a view reaches, and who else can reach it."""

import sys
import weakref
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .._runtime.base import Bytes
from .layout import Values
from .residence import address


class Lease:
    """The owner of exported memory. NumPy keeps it alive through every view of the export."""

    def __init__(self, host: Bytes) -> None:
        self.host = host
        self.__array_interface__: dict[str, Any] = host.__array_interface__


def unbroadcast(view: Values) -> Values:
    """Return `view` without the repeats along axes of stride 0."""
    if 0 not in view.strides:
        return view
    return view[tuple(slice(None) if stride else slice(1) for stride in view.strides)]


def _owner(values: Values) -> Values:
    """Return the ndarray that owns the memory of `values`, or else the last that views it."""
    while isinstance(values.base, np.ndarray) and not values.flags.owndata:
        values = values.base
    return values


class Span:
    """Presents all the bytes that `values` reaches across, and keeps them alive.

    They can be written if NumPy allocated them: a result may be made read-only before it arrives.
    """

    def __init__(self, values: Values) -> None:
        self.values = values
        low, high = byte_bounds(values) if values.size else (address(values),) * 2
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (high - low,),
            "data": (low, not (values.flags.writeable or _owner(values).flags.owndata)),
        }


class Borrowed:
    """Presents an owner's ndarray, of which it holds the only references that are ours."""

    def __init__(self, values: Values) -> None:
        self.__array_interface__: dict[str, Any] = values.__array_interface__
        self.owner = _owner(values)

    def is_reachable(self) -> bool:
        """Return whether anyone else can still reach the memory."""
        if not self.owner.flags.owndata or weakref.getweakrefcount(self.owner):
            return True
        return sys.getrefcount(self.owner) > _SOLE_REFERENCES


def _sole_references() -> int:
    """What `getrefcount` says of an attribute that nothing else holds varies with the Python."""
    borrowed = Borrowed(np.empty(0))
    return sys.getrefcount(borrowed.owner)


_SOLE_REFERENCES = _sole_references()
