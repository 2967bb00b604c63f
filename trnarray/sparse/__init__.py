"""Sparse arrays with SciPy's interface, whose products with dense arrays run on the device."""

from . import linalg
from ._array import issparse, sparray
from ._construct import (
    block_array,
    block_diag,
    diags_array,
    eye_array,
    find,
    hstack,
    kron,
    kronsum,
    random_array,
    tril,
    triu,
    vstack,
)
from ._files import load_npz, mmread, mmwrite, save_npz
from ._formats import bsr_array, coo_array, csc_array, csr_array

__all__ = [
    "block_array",
    "block_diag",
    "bsr_array",
    "coo_array",
    "csc_array",
    "csr_array",
    "diags_array",
    "eye_array",
    "find",
    "hstack",
    "issparse",
    "kron",
    "kronsum",
    "linalg",
    "load_npz",
    "mmread",
    "mmwrite",
    "random_array",
    "save_npz",
    "sparray",
    "tril",
    "triu",
    "vstack",
]
