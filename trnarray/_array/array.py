"""The array object."""

from __future__ import annotations

import math
import pickle
from pathlib import Path
from types import GenericAlias, ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._context.late import api
from .._runtime.device import CPU
from .base import set_class
from .dtypes import Values, is_held
from .methods import Methods

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_DLPACK_CPU = (1, 0)


class _ArrayType(type):
    """Makes a user's subclass of `Array` one of `numpy.ndarray`, whose hooks it relies on."""

    def __new__(
        cls, name: str, bases: tuple[type, ...], body: dict[str, Any], ours: bool = False, **kw: Any
    ) -> Any:
        if ours or Array not in bases:
            return super().__new__(cls, name, bases, body, **kw)
        return type(name, tuple(np.ndarray if x is Array else x for x in bases), body, **kw)


def _of_scalars(name: str) -> Any:
    """Return the attribute that NumPy's scalars have under this name, and its arrays lack."""

    def attribute(self: Array) -> Any:
        if not self._scalar:
            raise AttributeError(f"only a scalar result has the attribute {name!r}")
        return getattr(self._values()[()], name)

    return property(attribute, doc=f"As `{name}` of NumPy's scalars.")


class Array(Methods, metaclass=_ArrayType, ours=True):
    """An n-dimensional array on one device. Make one with `asarray`, `zeros` and their kin.

    Slices are views, and writes go through them, as in NumPy. Where NumPy would give a scalar,
    the result is a 0-d array that owns its value: `+=` rebinds it, and it can be hashed.
    """

    __module__ = "trnarray"
    __slots__ = ()
    __array_priority__ = 1.0  # Above an ndarray, and below masked, sparse and Dask arrays.

    def __init__(
        self,
        shape: int | tuple[int, ...],
        dtype: DTypeLike = float,
        buffer: Any = None,
        offset: int = 0,
        strides: tuple[int, ...] | None = None,
        order: Any = None,
    ) -> None:
        """As `numpy.ndarray`: an `empty` array, or one over the memory of `buffer`."""
        if not is_held(np.dtype(dtype)):
            raise TypeError(f"an Array holds numbers or booleans, not {np.dtype(dtype)}: use empty")
        if buffer is None and strides is None:
            self._become(api.empty(shape, dtype, order))
        else:
            memory = np.asarray(buffer) if isinstance(buffer, Array) else buffer
            values = np.ndarray(shape, dtype, memory, offset, strides, order)
            self._become(api.asarray(values, copy=False))

    def __class_getitem__(cls, item: Any) -> GenericAlias:
        return GenericAlias(cls, item)

    as_integer_ratio = _of_scalars("as_integer_ratio")
    bit_count = _of_scalars("bit_count")
    denominator = _of_scalars("denominator")
    hex = _of_scalars("hex")
    is_integer = _of_scalars("is_integer")
    numerator = _of_scalars("numerator")

    @property
    def _typ(self) -> str | None:
        """pandas knows by this what wraps an ndarray. Else it takes a mask for positions."""
        return "npy_extension" if self.ndim else None

    def to_numpy(self) -> Values:
        """Return `numpy.asarray(self)`. Matplotlib and pandas ask for it by this name."""
        return self.__array__()

    def _lent_for_good(self) -> Values:
        """Return an export for those who keep its address alone. It lasts as long as the memory."""
        storage = self._storage
        if "_kept_export" not in vars(storage):
            vars(storage)["_kept_export"] = storage.lend(storage.host)
        return self.__array__(copy=False)

    @property
    def data(self) -> memoryview:
        """The buffer of the host copy, shared as by `numpy.asarray`."""
        return self.__array__().data

    @property
    def ctypes(self) -> Any:
        """The host copy for `ctypes`. From now on, every kernel that reads it uploads it."""
        return self._lent_for_good().ctypes

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self._view.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all elements."""
        return self._view.nbytes

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes from one element to the next along each axis."""
        return self._view.strides

    @property
    def flags(self) -> Any:
        """NumPy's flags: whether the array is contiguous, and whether it may be written."""
        return self._view.flags

    @property
    def base(self) -> Array | None:
        """An array over the memory that this one views, or None if it is no view."""
        owner = self._view.base
        if not isinstance(owner, np.ndarray) or not is_held(owner.dtype):
            return None
        if self._storage.host.size < owner.nbytes:  # The rest of the owner is NumPy's.
            return api.asarray(owner, device=CPU) if self.device is CPU else None
        return Array._make(owner.view(np.ndarray), self._storage, False)

    @property
    def mT(self) -> Array:
        """A view with the last two axes swapped."""
        return api.matrix_transpose(self)

    def to_device(self, device: str, /, *, stream: Any = None) -> Array:
        """Return this array on `device`: itself if it is there already, and otherwise a copy."""
        if stream is not None:
            raise ValueError("to_device: trnarray has no streams")
        return api.asarray(self, device=device) if device != self.device else self

    def item(self, *index: Any) -> Any:
        """Return one element as a Python scalar."""
        if index and not self._storage.host_is_current:  # Move that element alone.
            where = index[0] if len(index) == 1 else index
            return (self if isinstance(where, tuple) else self.flat)[where].item()
        return self._values().item(*index)

    def tolist(self) -> Any:
        """Return the elements as nested lists of Python scalars."""
        return self._values().tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        """Return the bytes of the elements."""
        return self._values().tobytes(order)

    def tofile(self, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        """Write the elements to a file, as `numpy.ndarray.tofile` does."""
        self._values().tofile(fid, sep, format)

    def dumps(self) -> bytes:
        """Return the pickle of this array."""
        return pickle.dumps(self)

    def dump(self, file: Any) -> None:
        """Write the pickle of this array to a path or an open file."""
        write = file.write if hasattr(file, "write") else Path(file).write_bytes
        write(self.dumps())

    def byteswap(self, inplace: bool = False) -> Array:
        """Return the elements with their bytes reversed, and the same dtype."""
        target = self if inplace else self.copy("A")
        target.__array__(copy=False).byteswap(inplace=True)
        return target

    def setflags(self, write: bool | None = None, align: Any = None, uic: Any = None) -> None:
        """Allow or forbid writes through this array."""
        self._view.setflags(write=write, align=align, uic=uic)

    def __contains__(self, value: Any) -> bool:
        return bool(api.any(self == value))

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item()) if ndigits is None else api.round(self, ndigits)

    def __trunc__(self) -> int:
        return math.trunc(self.item())

    def __floor__(self) -> int:
        return math.floor(self.item())

    def __ceil__(self) -> int:
        return math.ceil(self.item())

    def __hash__(self) -> int:
        if not self._scalar:
            raise TypeError("unhashable type: 'Array' (only scalar results can be hashed)")
        return hash(self.item())

    def __format__(self, spec: str) -> str:
        return format(self._values()[()], spec)

    def __str__(self) -> str:
        return str(self._values())

    def __repr__(self) -> str:
        text = "Array" + repr(self._values()).removeprefix("array")
        return text if self.device is CPU else f"{text[:-1]}, device={self.device!r})"

    def __copy__(self) -> Array:
        return api.asarray(self, copy=True)._as_scalar(self._scalar)

    def __deepcopy__(self, memo: dict[int, Any]) -> Array:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return api.restore, (self._values(), str(self.device), self._scalar)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"trnarray follows the versions {API_VERSIONS}, not {api_version!r}")
        return api.namespace

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Values:
        converts = dtype is not None and np.dtype(dtype) != self.dtype
        if copy or converts or (self._scalar and copy is None):
            return np.array(self._values(), dtype, copy=copy is not False)
        return self._storage.lend(self._view)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return api.array_function(self, function, types, args, kwargs)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return api.export_dlpack(
            self, stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self, /) -> tuple[int, int]:
        """On every device, DLPack shares the host copy."""
        return _DLPACK_CPU


set_class(Array)
