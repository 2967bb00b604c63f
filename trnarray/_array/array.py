"""The array object."""

from __future__ import annotations

import math
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._context.late import api
from .._runtime.device import CPU
from .base import set_class
from .dtypes import SUPPORTED, Values
from .methods import Methods

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_DLPACK_CPU = (1, 0)


class Array(Methods):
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
        if buffer is None and strides is None:
            self._become(api.empty(shape, dtype, order))
        else:
            memory = np.asarray(buffer) if isinstance(buffer, Array) else buffer
            values = np.ndarray(shape, dtype, memory, offset, strides, order)
            self._become(api.asarray(values, copy=False))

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
        if not isinstance(owner, np.ndarray) or owner.dtype not in SUPPORTED:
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

    def setflags(self, write: bool | None = None, align: Any = None, uic: Any = None) -> None:
        """Allow or forbid writes through this array."""
        self._view.setflags(write=write, align=align, uic=uic)

    def __contains__(self, value: Any) -> bool:
        return bool(api.any(self == value))

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item()) if ndigits is None else api.round(self, ndigits)

    def __trunc__(self) -> int:
        return math.trunc(self.item())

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
