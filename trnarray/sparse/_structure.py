"""Build SciPy arrays from what users bring, checked before any compiled code reads them."""

from typing import Any

import numpy as np
import scipy.sparse

from .._array.array import Array
from .._array.dtypes import as_dtype
from ._entries import Matrix


def _native(obj: Any) -> Any:
    """Return a constructor's argument with its arrays as ndarrays in the machine's byte order."""
    if isinstance(obj, tuple):
        return tuple(map(_native, obj))
    if isinstance(obj, Array):
        return obj._values()
    if isinstance(obj, np.ndarray):
        return obj.astype(obj.dtype.newbyteorder("="), copy=False)
    return obj


def _check_indices(parts: tuple[Any, ...]) -> None:
    """SciPy would truncate a fraction without a word."""
    for part in map(np.asarray, parts):
        if part.dtype.kind not in "iub" and not np.array_equal(part, np.trunc(part)):
            raise ValueError(f"indices must be whole numbers, and these {part.dtype} are not")


def _checked(matrix: Matrix) -> Matrix:
    if matrix.format in ("csr", "csc", "bsr"):
        falls = np.flatnonzero(matrix.indptr[1:] < matrix.indptr[:-1])
        if falls.size:
            raise ValueError(f"indptr must not fall, but does after position {falls[0]}")
        matrix.check_format(full_check=True)
    return matrix


def build(format: str, source: Any, shape: Any, dtype: Any, **options: Any) -> Matrix:
    """Return a sound SciPy array of `format` that shares no memory with `source`."""
    try:
        source = _native(source)
        if scipy.sparse.issparse(source):
            source = _checked(source.copy())
        elif isinstance(source, tuple) and len(source) == 3 and np.ndim(source[1]):
            _check_indices(source[1:])
        elif isinstance(source, tuple) and len(source) == 2 and np.iterable(source[1]):
            _check_indices(tuple(source[1]))
        dtype = None if dtype is None else as_dtype(dtype)
        constructor = getattr(scipy.sparse, f"{format}_array")
        copy = not scipy.sparse.issparse(source)
        return _checked(constructor(source, shape=shape, dtype=dtype, copy=copy, **options))
    except ValueError as error:
        raise ValueError(f"{format}_array: {error}") from None


def arrays_of(matrix: Matrix) -> tuple[Any, ...]:
    """Return the arrays that a constructor takes to make `matrix` again."""
    if matrix.format == "coo":
        return matrix.data, matrix.coords
    return matrix.data, matrix.indices, matrix.indptr
