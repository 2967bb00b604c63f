"""DLPack and pickle."""

import ctypes
from typing import Any

import numpy as np

from .._core.array import Array
from .._core.convert import adopt, as_values, share
from .._core.device import ACCELERATORS, CPU, SIM
from .._core.dtypes import BFLOAT16, Values
from .._core.settings import chosen_device
from .creation import asarray

# NumPy's DLPack knows no bfloat16. It crosses as uint16, with the type code changed in the capsule.
_UINT, _BFLOAT = 1, 4
_TYPE_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _type_code(capsule: Any) -> ctypes.c_uint8:
    name = _capsule_name(capsule)
    return ctypes.c_uint8.from_address(_capsule_pointer(capsule, name) + _TYPE_CODE_OFFSETS[name])


class _Producer:
    """Passes on another library's capsule, with bfloat16 presented as uint16."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.is_bfloat16 = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.source.__dlpack__(**options)
        code = _type_code(capsule)
        if code.value == _BFLOAT:
            code.value, self.is_bfloat16 = _UINT, True
        return capsule


def export_dlpack(x: Array, **options: Any) -> Any:
    """Return a capsule that shares the host copy of `x`."""
    values = x._values() if options["copy"] else x.__array__(copy=False)
    if x.dtype != BFLOAT16:
        return values.__dlpack__(**options)
    capsule = values.view(np.uint16).__dlpack__(**options)
    _type_code(capsule).value = _BFLOAT
    return capsule


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """Return an array over the host memory of `x`, which is shared unless `copy` is true."""
    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    target, producer = chosen_device(device), _Producer(x)
    values = np.from_dlpack(producer, device="cpu" if x.__dlpack_device__()[0] != 1 else None)
    if producer.is_bfloat16:
        values = values.view(BFLOAT16)
    return adopt(values.copy(), target) if copy else share(values, target)


def restore(values: Values, device: str, scalar: bool) -> Array:
    """Rebuild a pickled array: on the default device, if its own is a core that is not in use here.

    A core belongs to one process, so opening a pickle must not claim one. Stored pickles call this
    as `trnarray._restore`, so that name and these arguments must stay.
    """
    target = chosen_device(device if device in (CPU, SIM) or device in ACCELERATORS else None)
    # Out-of-band buffers would otherwise be shared with whoever holds them.
    x = adopt(as_values(np.require(values, requirements=("O", "W"))), target)
    return Array._make(x._view, x._storage, scalar)


restore.__module__, restore.__qualname__ = "trnarray", "_restore"
