"""The array object."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .device import CPU, Device
from .dtypes import SUPPORTED, DType, Values
from .late import api
from .methods import Methods
from .operators import Operators
from .storage import Storage

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_DLPACK_CPU = (1, 0)


class Array(Operators, Methods):
    """An n-dimensional array on one device. Make one with `asarray`, `zeros` and their kin.

    Slices are views, and writes go through them, as in NumPy. Where NumPy would give a scalar,
    the result is a 0-d array that owns its value: `+=` rebinds it, and it can be hashed.
    """

    __module__ = "trnarray"
    __slots__ = ("__weakref__", "_scalar", "_storage", "_view")
    __array_priority__ = 1.0  # Above an ndarray, and below masked, sparse and Dask arrays.

    _view: Values
    """The dtype, shape, strides and offset, as a view of the host copy. It may be out of date."""
    _storage: Storage | None
    """None on `cpu`, where `_view` is all that there is."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("Array cannot be called: use asarray(), zeros() or empty()")

    @staticmethod
    def _make(view: Values, storage: Storage | None, scalar: bool) -> Array:
        self = object.__new__(Array)
        self._view = view
        self._storage = storage
        self._scalar = scalar
        return self

    @property
    def _held(self) -> Storage:
        """The storage of an array that is known to be on an accelerator."""
        assert self._storage is not None
        return self._storage

    def _values(self) -> Values:
        """Return the values, to be read at once: neither written nor kept."""
        if self._storage:
            self._storage.read(self._view)
        return self._view

    @property
    def dtype(self) -> DType:
        """The type of the elements, a `numpy.dtype`."""
        return self._view.dtype

    @property
    def device(self) -> Device:
        """Where the array lives."""
        return self._storage.device if self._storage else CPU

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._view.shape

    @shape.setter
    def shape(self, shape: tuple[int, ...]) -> None:
        reshaped = api.reshape(self, shape)
        if self.size and not self._scalar and not api.may_share_memory(reshaped, self):
            raise AttributeError("this shape needs a copy: use x = x.reshape(...)")
        self._view, self._storage = reshaped._view, reshaped._storage
        self._scalar = False

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._view.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._view.size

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
        if self._storage and self._storage.host.size < owner.nbytes:
            return None  # The rest of the owner is NumPy's.
        return Array._make(owner.view(np.ndarray), self._storage, False)

    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
        return self if self._scalar else api.permute_dims(self)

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
        if index and self._storage:  # Move that element alone.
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

    def __getitem__(self, key: Any, /) -> Array:
        return api.getitem(self, key)

    def __setitem__(self, key: Any, value: Any, /) -> None:
        api.setitem(self, key, value)

    def __len__(self) -> int:
        return len(self._view)

    def __iter__(self) -> Iterator[Array]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(api.any(self == value))

    def __bool__(self) -> bool:
        return bool(self._values())

    def __int__(self) -> int:
        return int(self._values())

    def __float__(self) -> float:
        return float(self._values())

    def __complex__(self) -> complex:
        return complex(self._values())

    def __index__(self) -> int:
        return operator.index(self._values())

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
        return text if self._storage is None else f"{text[:-1]}, device={self.device!r})"

    def __copy__(self) -> Array:
        duplicate = api.asarray(self, copy=True)
        return Array._make(duplicate._view, duplicate._storage, self._scalar)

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
        return self._storage.lend(self._view) if self._storage else self._view.view()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return api.array_ufunc(ufunc, method, inputs, options)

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
