"""What all sparse arrays do. SciPy holds and reshapes the structure; products run on the device."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, DTypeLike
from scipy._lib._sparse import SparseABC

from .._array.array import Array
from .._array.convert import adopt, arrays_in, as_values, share
from .._array.dtypes import DType, Values
from .._context.context import CONTEXT
from .._context.profile import user_line
from .._context.settings import chosen_device
from .._functions.conversion import asarray
from .._runtime.device import CPU, Device
from .._schedule.dispatch import common_device
from . import _conjugate, _product, _structure
from ._entries import Matrix, product_dtype
from ._product import Layouts, record_host_work

_CLASSES: dict[str, type[sparray]] = {}
_THESE_MODULES = (__name__, __name__.replace("_array", "_formats"))


def _is_asked_by_scipy() -> bool:
    """Return whether the caller is a library that hands a sparse array's parts to compiled code.

    Such code takes only ndarrays, so these libraries get NumPy's and SciPy's types from us.
    """
    frame: Any = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in _THESE_MODULES:
        frame = frame.f_back
    return frame.f_globals.get("__name__", "").startswith(("scipy.", "sklearn."))


class _Shared:
    """The values of an array and of its transposes, and the layouts that are made from them."""

    def __init__(self, data: Array) -> None:
        self.data = data
        self._version = -1
        self._layouts = {turned: Layouts(data.device) for turned in (False, True)}

    def layouts(self, turned: bool) -> Layouts:
        """Bring the host's values up to date, and return layouts that are not stale."""
        if (storage := self.data._storage).device is not CPU:
            with storage.accelerator.lock:
                storage.collect_loans()
                storage.read(self.data._view)
                if storage.version != self._version:
                    self._layouts = {way: Layouts(storage.device) for way in self._layouts}
                    self._version = storage.version
        return self._layouts[turned]


def device_of(name: str, *objects: Any, device: str | None = None) -> Device:
    """Return `device` if it is given, and otherwise that of the arrays among `objects`."""
    if device is not None:
        return chosen_device(device)
    return common_device(name, arrays_in(x._shared.data if issparse(x) else x for x in objects))


def _refuse_in_jit(name: str) -> None:
    if CONTEXT.get().tracer:
        raise TypeError(
            f"jit: {user_line()}: {name}: sparse arrays cannot be traced. Use them outside"
        )


def issparse(x: object) -> bool:
    """Return whether `x` is one of trnarray's sparse arrays."""
    return isinstance(x, sparray)


def for_scipy(obj: Any) -> Any:
    """Return an argument as SciPy takes it. It may share our memory, so it must not be changed."""
    if isinstance(obj, sparray):
        # SciPy sorts and merges entries in place whenever that suits it.
        matrix = obj._current()
        return matrix if matrix.has_canonical_format else matrix.copy()
    if isinstance(obj, Array):
        return obj._values() if obj.ndim else obj._values()[()]
    return type(obj)(map(for_scipy, obj)) if type(obj) in (tuple, list) else obj


def from_scipy(result: Any, device: Device) -> Any:
    """Return a copy of what SciPy gave, in our types. Formats that we lack become CSR."""
    if scipy.sparse.issparse(result):
        matrix = result.copy() if result.format in _CLASSES else result.tocsr()
        return _CLASSES[matrix.format]._over(matrix, device)
    if isinstance(result, tuple):
        return tuple(from_scipy(part, device) for part in result)
    if isinstance(result, np.ndarray | np.generic):
        x = adopt(np.array(as_values(result), order="C"), device)
        return x._as_scalar(not x.ndim)
    return result


def _detached(result: Any) -> Any:
    return result.copy() if scipy.sparse.issparse(result) else result


def by_scipy(name: str) -> Callable[..., Any]:
    """Return the method that SciPy's of this name computes."""

    def method(self: sparray, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(name, *args, **kwargs)

    method.__name__ = name
    method.__doc__ = f"As `scipy.sparse.csr_array.{name}`, computed by SciPy on the host."
    return method


def in_place(name: str) -> Callable[..., Any]:
    """Return the method that changes an array as SciPy's of this name does."""

    def method(self: sparray, /, *args: Any, **kwargs: Any) -> Any:
        return self._change(name, *args, **kwargs)

    method.__name__ = name
    method.__doc__ = f"As `scipy.sparse.csr_array.{name}`, in place, by SciPy on the host."
    return method


class sparray:
    """What the sparse formats have in common. It has the interface of SciPy's class of this name.

    A constructor checks the structure and copies. With `copy=False` it shares the values where
    SciPy's would. `data` may be written; the index arrays may not.
    """

    __module__ = "trnarray.sparse"
    __array_priority__ = 10.1
    __array_ufunc__ = None
    format: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "format" in vars(cls):
            _CLASSES.setdefault(cls.format, cls)

    def __init__(
        self,
        arg1: Any,
        shape: tuple[int, ...] | None = None,
        dtype: DTypeLike | None = None,
        copy: bool | None = None,
        *,
        device: str | None = None,
    ) -> None:
        self._build(arg1, shape, dtype, device)
        if copy is False:
            self._share(arg1)

    def _build(self, source: Any, shape: Any, dtype: Any, device: Any, **options: Any) -> None:
        _refuse_in_jit(type(self).__name__)
        target = device_of(type(self).__name__, source, device=device)
        source = source._current() if isinstance(source, sparray) else source
        self._own(_structure.build(self.format, source, shape, dtype, **options), target)

    def _own(self, matrix: Matrix, device: Device) -> None:
        """Take over `matrix`, which is sound and which nobody else holds."""
        matrix.data = np.ascontiguousarray(as_values(matrix.data))
        self._matrix, self._turned = matrix, False
        self._shared = _Shared(adopt(matrix.data, device))

    def _share(self, source: Any) -> None:
        """Use the values of `source` in the place of our copy, if they lie as ours do."""
        if isinstance(source, tuple) and len(source) == (2 if self.format == "coo" else 3):
            values = source[0]
        elif scipy.sparse.issparse(source) and source.format == self.format:
            values = source.data
        else:
            return
        if isinstance(values, np.ndarray) and values.dtype == self.dtype:
            values = share(values, self.device)
        if not isinstance(values, Array) or values.device != self.device:
            return
        if (values.dtype, values.shape) == (self.dtype, self._matrix.data.shape):
            if not values.flags.c_contiguous:
                raise ValueError(f"{type(self).__name__}: copy=False needs contiguous values")
            self._matrix.data, self._shared = values._values(), _Shared(values)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_matrix" not in vars(self) or not _is_asked_by_scipy():
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.to_scipy(), name)

    @classmethod
    def _over(cls, matrix: Matrix, device: Device) -> Self:
        self = object.__new__(cls)
        self._own(matrix, device)
        return self

    def _current(self) -> Matrix:
        self._shared.data._values()
        return self._matrix

    def _call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        device = device_of(name.strip("_"), self, *args, *kwargs.values())
        options = {key: for_scipy(value) for key, value in kwargs.items()}
        out = kwargs.get("out")
        if out is not None:
            del options["out"]
        result = getattr(for_scipy(self), name)(*map(for_scipy, args), **options)
        record_host_work(name.strip("_"), self._matrix)
        if out is None:
            return _detached(result) if _is_asked_by_scipy() else from_scipy(result, device)
        if out.shape != result.shape:
            raise ValueError(f"{name}: out has the shape {out.shape}, not {result.shape}")
        out[...] = result
        return out

    def _change(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        old, new = self._current(), self.to_scipy()
        result = getattr(new, name)(*map(for_scipy, args), **kwargs)
        if result is NotImplemented:
            return result
        record_host_work(name.strip("_"), old)
        before, after = (_structure.arrays_of(matrix)[1:] for matrix in (old, new))
        is_alike = (old.shape, old.data.shape, old.dtype) == (new.shape, new.data.shape, new.dtype)
        if is_alike and all(map(np.array_equal, before, after)):
            self._shared.data[...] = new.data
            old.has_canonical_format = new.has_canonical_format
        else:
            self._own(new, self.device)
        return self if result is new else None

    def _indices(self, values: Values) -> Any:
        if _is_asked_by_scipy():
            return values.copy()
        view = values.view()
        view.flags.writeable = False
        return adopt(view, self.device)

    @property
    def data(self) -> Any:
        """The stored values, as an array. Writing them changes this array and its transposes."""
        if not _is_asked_by_scipy():
            return self._shared.data
        values = self._shared.data.__array__()
        # Sorting them in place would leave our indices behind.
        values.flags.writeable &= self.format == "coo" or self.has_canonical_format
        return values

    @data.setter
    def data(self, values: ArrayLike) -> None:
        if values is not self._shared.data:
            matrix, data = self.to_scipy(), np.array(values)
            if data.shape != matrix.data.shape:
                raise ValueError(f"data must keep the shape {matrix.data.shape}, not {data.shape}")
            matrix.data = data
            self._own(_structure.build(self.format, matrix, None, data.dtype), self.device)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._matrix.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._matrix.ndim

    @property
    def dtype(self) -> DType:
        """The type of the values."""
        return self._matrix.dtype

    @property
    def device(self) -> Device:
        """Where the array lives."""
        return self._shared.data.device

    @property
    def nnz(self) -> int:
        """The number of stored values, with duplicates and explicit zeros."""
        return self._matrix.nnz

    size = nnz

    @property
    def has_canonical_format(self) -> bool:
        """Whether the indices are sorted and none is repeated."""
        return self._matrix.has_canonical_format

    @property
    def T(self) -> sparray:
        """The transpose. Except for BSR, it shares the values, and the layouts made from them."""
        return self.transpose()

    @property
    def real(self) -> sparray:
        """The real parts."""
        return from_scipy(for_scipy(self).real, self.device)

    @property
    def imag(self) -> sparray:
        """The imaginary parts."""
        return from_scipy(for_scipy(self).imag, self.device)

    def transpose(self, axes: tuple[int, ...] | None = None, copy: bool = False) -> sparray:
        """Return `T`, or a copy of it."""
        if copy or self.ndim != 2 or axes is not None:
            return self._call("transpose", axes)
        matrix = self._current().transpose()
        result = object.__new__(_CLASSES[matrix.format])
        matrix.data = self._matrix.data
        result._matrix, result._shared, result._turned = matrix, self._shared, not self._turned
        return result

    def to_scipy(self) -> Matrix:
        """Return a copy as a SciPy sparse array of the same format."""
        return self._current().copy()

    def to_device(self, device: str, /) -> Self:
        """Return this array on `device`: itself if it is there already, and otherwise a copy."""
        target = chosen_device(device)
        return self if target == self.device else self._over(self.to_scipy(), target)

    def copy(self) -> Self:
        """Return a copy."""
        if _is_asked_by_scipy():
            return self.to_scipy()
        return self._over(self.to_scipy(), self.device)

    def asformat(self, format: str | None, copy: bool = False) -> sparray:
        """Return this array in `format`: "csr", "csc", "coo" or "bsr"."""
        if _is_asked_by_scipy():
            return self.to_scipy().asformat(format)
        if format in (None, self.format):
            return self.copy() if copy else self
        if format not in _CLASSES:
            raise ValueError(f"format must be one of {tuple(_CLASSES)}, not {format!r}")
        return self._call("asformat", format)

    def tocsr(self, copy: bool = False) -> sparray:
        """Return this array in compressed rows."""
        return self.asformat("csr", copy)

    def tocsc(self, copy: bool = False) -> sparray:
        """Return this array in compressed columns."""
        return self.asformat("csc", copy)

    def tocoo(self, copy: bool = False) -> sparray:
        """Return this array as a list of coordinates."""
        return self.asformat("coo", copy)

    def tobsr(self, blocksize: tuple[int, int] | None = None, copy: bool = False) -> sparray:
        """Return this array in compressed rows of blocks."""
        return self._call("tobsr", blocksize) if blocksize else self.asformat("bsr", copy)

    def _operand(self, other: Any) -> Array:
        """Return a dense operand on this device, in the dtype of the product."""
        _refuse_in_jit("matmul")
        if not isinstance(other, Array):
            other = share(as_values(other), self.device)
        elif other.device != self.device:
            common_device("matmul", [self._shared.data, other])
        if not other.ndim:
            raise ValueError("matmul: a scalar is no operand; use * instead")
        if other.dtype == self.dtype:
            return other
        return asarray(other, product_dtype(self.dtype, other.dtype))

    def _mismatch(self, *shapes: tuple[int, ...]) -> ValueError:
        return ValueError(
            f"matmul: cannot multiply shapes {shapes[0]} and {shapes[1]}: the inner sizes differ."
        )

    def __matmul__(self, other: Any) -> Any:
        if scipy.sparse.issparse(other):
            return self._call("__matmul__", other)
        if not hasattr(other, "__array__") and hasattr(other, "__rmatmul__"):
            return NotImplemented
        x = self._operand(other)
        if self.ndim != 2 or x.ndim > 2:
            return self._call("__matmul__", x)
        if self.shape[1] != len(x):
            raise self._mismatch(self.shape, x.shape)
        return _product.multiply(self._matrix, x, self._shared.layouts(self._turned))

    def __rmatmul__(self, other: Any) -> Any:
        if scipy.sparse.issparse(other):
            return from_scipy(for_scipy(other), self.device) @ self
        x = self._operand(other)
        if self.ndim != 2 or x.ndim > 2:
            return self._call("__rmatmul__", x)
        if x.shape[-1] != self.shape[0]:
            raise self._mismatch(x.shape, self.shape)
        return self._transposed_times(x.T).T

    def _expect_products(self, count: int) -> None:
        """The iterative solvers of `linalg` announce themselves with this."""
        self._shared.layouts(self._turned).expected = count

    def _as_diagonal(self, dtype: DType) -> _product.Diagonal | None:
        """Those solvers multiply by a diagonal preconditioner within their other launches."""
        return self._shared.layouts(self._turned).diagonal(self._matrix, dtype)

    def _iterate(self, *arguments: Any) -> _conjugate.Outcome | None:
        """`cg` offers the matrix its whole loop with this."""
        return _conjugate.iterate(self._matrix, self._shared.layouts(self._turned), *arguments)

    def _transposed_times(self, x: Array) -> Array:
        """Return `self.T @ x`, with a layout that is kept in BSR too, whose `T` is a copy."""
        layouts = self._shared.layouts(not self._turned)
        if x.shape[0] != self.shape[0] or x.ndim > 2:
            raise self._mismatch(self.shape[::-1], x.shape)
        matrix = self._matrix.transpose() if layouts.source is None else layouts.source
        return _product.multiply(matrix, x, layouts)

    def dot(self, other: Any) -> Any:
        """Return `self @ other`, or `self * other` for a scalar."""
        is_scalar = np.isscalar(other) or getattr(other, "ndim", None) == 0
        return self * other if is_scalar else self @ other

    def matvec(self, x: ArrayLike) -> Array:
        """Return `self @ x`. With `rmatvec`, it makes this an operator for SciPy's solvers."""
        return self @ x

    def rmatvec(self, x: ArrayLike) -> Array:
        """Return `self.conj().T @ x`."""
        if self.dtype.kind != "c":
            return self._transposed_times(self._operand(x))
        return self._transposed_times(self._operand(x).conj()).conj()

    matmat, rmatmat = matvec, rmatvec

    def __len__(self) -> int:
        raise TypeError("the length of a sparse array is ambiguous: use shape[0] or nnz")

    def __bool__(self) -> bool:
        return bool(for_scipy(self))

    def __iter__(self) -> Any:
        return (from_scipy(row, self.device) for row in self.to_scipy())

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of dtype {self.dtype} with {self.nnz} stored values "
            f"and shape {self.shape} on {self.device!r}>"
        )

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.copy()

    def __getstate__(self) -> tuple[Any, ...]:
        """Stored pickles hold these plain arrays, the shape and the device's name."""
        return _structure.arrays_of(self._current()), self.shape, str(self.device)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        arrays, shape, name = state
        try:
            device = chosen_device(name)
        except RuntimeError:  # This machine lacks it.
            device = chosen_device(None)
        self._build(arrays, shape, None, device)

    argmax = by_scipy("argmax")
    argmin = by_scipy("argmin")
    astype = by_scipy("astype")
    toarray = todense = by_scipy("toarray")
    conj = conjugate = by_scipy("conjugate")
    count_nonzero = by_scipy("count_nonzero")
    diagonal = by_scipy("diagonal")
    max = by_scipy("max")
    maximum = by_scipy("maximum")
    mean = by_scipy("mean")
    min = by_scipy("min")
    minimum = by_scipy("minimum")
    multiply = by_scipy("multiply")
    nonzero = by_scipy("nonzero")
    power = by_scipy("power")
    reshape = by_scipy("reshape")
    sum = by_scipy("sum")
    trace = by_scipy("trace")
    __getitem__ = by_scipy("__getitem__")
    __abs__ = by_scipy("__abs__")
    __neg__ = by_scipy("__neg__")
    __add__ = by_scipy("__add__")
    __radd__ = by_scipy("__radd__")
    __sub__ = by_scipy("__sub__")
    __rsub__ = by_scipy("__rsub__")
    __mul__ = by_scipy("__mul__")
    __rmul__ = by_scipy("__rmul__")
    __truediv__ = by_scipy("__truediv__")
    __pow__ = by_scipy("__pow__")
    __eq__ = by_scipy("__eq__")
    __ne__ = by_scipy("__ne__")
    __lt__ = by_scipy("__lt__")
    __le__ = by_scipy("__le__")
    __gt__ = by_scipy("__gt__")
    __ge__ = by_scipy("__ge__")

    eliminate_zeros = in_place("eliminate_zeros")
    setdiag = in_place("setdiag")
    sum_duplicates = in_place("sum_duplicates")
    __setitem__ = in_place("__setitem__")
    __imul__ = in_place("__imul__")
    __itruediv__ = in_place("__itruediv__")


# `scipy.sparse.issparse` asks this class. Else SciPy takes ours for opaque objects, or for dense.
SparseABC.register(sparray)
