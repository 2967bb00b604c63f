"""Sparse arrays in SciPy's files and in Matrix Market's, which SciPy reads and writes."""

import bz2
import codecs
import gzip
import io
import os
import re
from typing import Any

import scipy.io
import scipy.sparse

from .._array.array import Array
from .._functions.conversion import asarray
from ._array import for_scipy, sparray
from ._formats import bsr_array, coo_array, csc_array, csr_array

_READERS = {"csc": csc_array, "coo": coo_array, "bsr": bsr_array}
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
# The banner, any comments, and the line of sizes.
_HEADER = re.compile(
    rb"\s*%+MatrixMarket[ \t]+\w+[ \t]+(?P<layout>\w+)[ \t]+(?P<field>[\w-]+).*\n"
    rb"(?:[ \t]*+(?:%.*)?\n)*+.*\n",
    re.IGNORECASE,
)
_REAL = rb"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|inf(?:inity)?|nan)"
_BARE_EXPONENT = re.compile(rb"[+-](?<=[\d.].)\d{3}")  # Fortran writes 1.5e-103 as 1.5-103.
_LEADING_PLUS = re.compile(rb"\+(?<![eE]\+)")


def _contents(source: Any) -> bytes:
    if hasattr(source, "read"):
        contents = source.read()
        return contents.encode() if isinstance(contents, str) else contents
    path = os.fspath(source)
    with _OPENERS.get(os.path.splitext(path)[1], open)(path, "rb") as file:
        return file.read()


def _checked(contents: bytes) -> bytes:
    """Return a file as SciPy reads it rightly. It takes the start of any word for a number."""
    contents = contents.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not (header := _HEADER.match(contents)):
        return contents  # SciPy says what it lacks.
    field, body = header["field"].lower(), contents[header.end() :]
    body = _BARE_EXPONENT.sub(rb"e\g<0>", body.translate(bytes.maketrans(b"dD", b"ee")))
    number = rb"[+-]?\d++(?:\.0*+)?" if field.endswith(b"integer") else _REAL
    words = [rb"\+?\d++"] * (2 * (header["layout"].lower() == b"coordinate"))
    words += [number] * {b"pattern": 0, b"complex": 2}.get(field, 1)
    entry = rb"[ \t]++".join(words)
    valid = re.match(rb"(?:[ \t]*+(?:%b)?[ \t]*+(?:\n|\Z))*+" % entry, body, re.IGNORECASE)
    assert valid
    if valid.end() < len(body):
        line = header[0].count(b"\n") + body.count(b"\n", 0, valid.end()) + 1
        text = contents.split(b"\n", line)[line - 1][:80].decode(errors="replace").strip()
        raise ValueError(
            f"mmread: line {line} is no entry of a {field.decode()} matrix, which has "
            f"{len(words)} numbers with spaces between them: {text!r}"
        )
    return header[0] + _LEADING_PLUS.sub(b"", body)


def mmread(source: Any, *, device: str | None = None) -> sparray | Array:
    """Read a Matrix Market file, as a `coo_array` or, if the file is dense, an array."""
    matrix = scipy.io.mmread(io.BytesIO(_checked(_contents(source))), spmatrix=False)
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
