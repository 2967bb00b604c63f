"""SciPy's own sparse matrices, multiplied and solved with on the chip.

A matrix stays SciPy's. Its twin is one of our sparse arrays, which keeps the layout for the device.
SciPy tells nobody of a write, so the twin has a snapshot of the matrix's arrays to compare with.
That costs as much as a product on the host, and is skipped while nobody else holds those arrays or
has fetched them.
"""

import functools
import weakref
from typing import Any

import numpy as np
import scipy.sparse

from .._array.array import Array
from .._context.errors import Declined
from .._context.late import api
from .._context.settings import setting
from .._runtime.device import CPU
from .._schedule.placement import SMALL_ELEMENTS
from . import fast
from .fast import Function

_COMPRESSED = ("data", "indices", "indptr")
_ATTRIBUTES = {
    "bsr": _COMPRESSED,
    "coo": ("data", "coords"),
    "csc": _COMPRESSED,
    "csr": _COMPRESSED,
    "dia": ("data", "offsets"),
}
_PRODUCTS_BEFORE_A_TWIN = 3  # `A.T @ x` makes a new matrix each time, which must not be copied.
_WORK_IN_A_ROW = 4

_unfetched: set[int] = set()
"""The ids of the arrays that have not been fetched since they matched their snapshot."""


class _Watched:
    """An attribute of SciPy's matrices that notes when its array is fetched."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, matrix: Any, owner: type) -> Any:
        try:
            value = matrix.__dict__[self.name]
        except (AttributeError, KeyError):
            raise AttributeError(self.name) from None
        _unfetched.discard(id(value))
        return value

    def __set__(self, matrix: Any, value: Any) -> None:
        _unfetched.discard(id(value))
        matrix.__dict__[self.name] = value

    def __delete__(self, matrix: Any) -> None:
        del matrix.__dict__[self.name]


class _Twin:
    """What is kept for one of SciPy's matrices."""

    def __init__(self, matrix: Any) -> None:
        self.names = _ATTRIBUTES[matrix.format]
        self.products = 0
        self._array: Any = None
        self._snapshot: list[Any] = []
        self._ids: list[int] = []

    def is_private_to(self, matrix: Any) -> bool:
        return all(fast.holds_alone(vars(matrix), name) for name in self.names)

    def current(self, matrix: Any) -> Any:
        """Return our array of what `matrix` holds now."""
        device = setting("device")
        if self._array is None:
            for name in self.names:
                setattr(type(matrix), name, _Watched(name))
        if not (
            self._array is not None
            and (self._array.shape, self._array.device) == (matrix.shape, device)
            and (self._is_unfetched(matrix) or self._matches(matrix))
        ):
            self._array = None
            self._snapshot = [np.array(vars(matrix)[name]) for name in self.names]
            source = matrix.tocsr() if matrix.format == "dia" else matrix
            self._array = getattr(api.namespace.sparse, f"{source.format}_array")(source)
        self.forget()
        if self.is_private_to(matrix):
            self._ids = [id(vars(matrix)[name]) for name in self.names]
            _unfetched.update(self._ids)
        return self._array

    def forget(self) -> None:
        _unfetched.difference_update(self._ids)
        self._ids = []

    def _is_unfetched(self, matrix: Any) -> bool:
        ids = [id(vars(matrix)[name]) for name in self.names]
        return ids == self._ids and _unfetched.issuperset(ids) and self.is_private_to(matrix)

    def _matches(self, matrix: Any) -> bool:
        now = (np.asarray(vars(matrix)[name]) for name in self.names)
        pairs = zip(now, self._snapshot, strict=True)
        return all(new.dtype == old.dtype and np.array_equal(new, old) for new, old in pairs)


_twins: dict[int, _Twin] = {}


def _twin(matrix: Any) -> _Twin:
    is_scipys = scipy.sparse.issparse(matrix) and type(matrix).__module__.startswith("scipy.")
    if not is_scipys or matrix.format not in _ATTRIBUTES or matrix.ndim != 2:
        raise Declined
    if setting("device") is CPU or setting("placement") == "host":
        raise Declined
    if id(matrix) not in _twins:
        _twins[id(matrix)] = _Twin(matrix)
        weakref.finalize(matrix, lambda key: _twins.pop(key).forget(), id(matrix))
    return _twins[id(matrix)]


def _dtype(matrix: Any) -> np.dtype[Any]:
    return vars(matrix)["data"].dtype  # `matrix.dtype` would count as a fetch.


def _product(matrix: Any, x: Any) -> Array:
    twin = _twin(matrix)
    if type(x) is not Array or x.ndim not in (1, 2):
        raise Declined
    if np.result_type(_dtype(matrix), x.dtype).char not in "fdFD":
        raise Declined
    twin.products += 1
    if setting("placement") == "auto" and (
        twin.products <= _PRODUCTS_BEFORE_A_TWIN or (x.ndim == 1 and not twin.is_private_to(matrix))
    ):
        raise Declined
    return twin.current(matrix) @ x


@functools.cache
def route_products() -> None:
    """Send the script's `A @ x`, `A.dot(x)` and the older `A * x` through the twins."""
    reason = "SciPy multiplies: the matrix is new, or others hold its arrays"
    base = next(cls for cls in scipy.sparse.csr_array.__mro__ if "__matmul__" in vars(cls))
    for cls, name in ((base, "__matmul__"), (base, "dot"), (scipy.sparse.spmatrix, "__mul__")):
        options: dict[str, Any] = {"is_known": True, "takes_any": True, "growth": _WORK_IN_A_ROW}
        setattr(cls, name, Function(vars(cls)[name], _product, reason=reason, **options))


def _operator(given: Any) -> Any:
    """Return a solver's matrix as ours. A `LinearOperator` expects ndarrays, so SciPy keeps it."""
    if given is None or type(given) is Array:
        return given
    return _twin(given).current(given)


def solve(name: str, A: Any, b: Any, x0: Any = None, *, M: Any = None, **options: Any) -> Any:
    """Do `cg` or `gmres`. A callback is owed SciPy's own iterates."""
    if options.get("callback") is not None or options.get("maxiter") == 0 or type(b) is not Array:
        raise Declined
    return getattr(api.namespace.linalg, name)(_operator(A), b, x0, M=_operator(M), **options)


def eigsh(A: Any, k: int = 6, *, which: str = "LM", **options: Any) -> Any:
    """Do `eigsh`, for the calls in which SciPy's eigenvalues ascend too."""
    if type(A) is not Array and not scipy.sparse.issparse(A):
        raise Declined
    if not options.keys() <= {"v0", "ncv", "tol"} or which not in ("LM", "LA", "SA", "BE"):
        raise Declined
    if setting("placement") == "auto" and A.size <= SMALL_ELEMENTS:
        raise Declined
    operator = _operator(A)
    if operator.dtype.kind != "f" or operator.device is CPU:
        raise Declined
    return api.namespace.sparse.linalg.eigsh(operator, k, which=which, **options)
