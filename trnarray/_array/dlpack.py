"""Other libraries' arrays, which cross by DLPack."""

import ctypes
from typing import Any

import numpy as np

from .dtypes import BFLOAT16, Values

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


def export_values(values: Values, **options: Any) -> Any:
    """Return a capsule that shares `values`."""
    if values.dtype != BFLOAT16:
        return values.__dlpack__(**options)
    capsule = values.view(np.uint16).__dlpack__(**options)
    _type_code(capsule).value = _BFLOAT
    return capsule


def import_values(x: Any, copy: bool | None = None) -> Values:
    """Return an ndarray over the memory of `x`, or over a copy if that is not the host's."""
    producer, is_elsewhere = _Producer(x), x.__dlpack_device__()[0] != 1
    # Only a refusal to copy is passed on: older producers do not take the argument.
    refusal = False if copy is False and is_elsewhere else None
    values = np.from_dlpack(producer, device="cpu" if is_elsewhere else None, copy=refusal)
    return values.view(BFLOAT16) if producer.is_bfloat16 else values


def needs_dlpack(obj: Any) -> bool:
    """Return whether `obj` may be on a GPU or hold bfloat16, which `numpy.asarray` refuses."""
    if isinstance(obj, np.ndarray) or not hasattr(obj, "__dlpack__"):
        return False
    from array_api_compat import is_cupy_array, is_torch_array

    return is_torch_array(obj) or is_cupy_array(obj)
