"""Sparse arrays in SciPy's files and in Matrix Market's, which SciPy reads and writes."""

from typing import Any

import scipy.io
import scipy.sparse

from .._array.array import Array
from .._functions.conversion import asarray
from ._array import for_scipy, sparray
from ._formats import bsr_array, coo_array, csc_array, csr_array

_READERS = {"csc": csc_array, "coo": coo_array, "bsr": bsr_array}


def mmread(source: Any, *, device: str | None = None) -> sparray | Array:
    """Read a Matrix Market file, as a `coo_array` or, if the file is dense, an array."""
    matrix = scipy.io.mmread(source, spmatrix=False)
    return (coo_array if scipy.sparse.issparse(matrix) else asarray)(matrix, device=device)


def mmwrite(target: Any, a: Any, *args: Any, **options: Any) -> None:
    """Write a sparse or dense array to a Matrix Market file, as `scipy.io.mmwrite` does."""
    scipy.io.mmwrite(target, for_scipy(a), *args, **options)


def save_npz(file: Any, matrix: sparray, compressed: bool = True) -> None:
    """Write a sparse array to a file that `scipy.sparse.load_npz` also reads."""
    scipy.sparse.save_npz(file, for_scipy(matrix), compressed)


def load_npz(file: Any, *, device: str | None = None) -> sparray:
    """Read a file of `save_npz` or SciPy's. A format that trnarray lacks becomes CSR."""
    matrix = scipy.sparse.load_npz(file)
    return _READERS.get(matrix.format, csr_array)(matrix, device=device)
