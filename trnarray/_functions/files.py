"""Files and text, in NumPy's formats. These calls are not placed, and leave no record."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .._array.array import Array
from .._array.convert import adopt, as_values
from .._array.dtypes import BFLOAT16, is_held
from .._context.settings import chosen_device
from .conversion import asarray
from .hosted import map_leaves, on_host, read

_SPREADSHEET_ERROR = re.compile(r"#(?:N/A\b|NAME\?|(?:DIV/0|NULL|NUM|REF|SPILL|VALUE)!)")


def _storable(tree: Any) -> Any:
    def checked(values: Any) -> Any:
        if isinstance(values, np.ndarray | np.generic) and values.dtype == BFLOAT16:
            raise TypeError(
                "NumPy's formats cannot name the dtype 'bfloat16'. "
                "Save x.astype(float32), which loses nothing."
            )
        return values

    return map_leaves(checked, read(tree))


def _loaded(result: Any, device: str | None) -> Any:
    """Return what NumPy has read as our array, if it is a plain array of numbers."""
    if isinstance(result, list):  # From `unpack=True` with a record dtype.
        return [_loaded(column, device) for column in result]
    if type(result) not in (np.ndarray, np.memmap) or not is_held(result.dtype):
        return result
    if isinstance(result, np.memmap):
        return asarray(result, device=device, copy=False)
    return adopt(result, chosen_device(device))


def _stored(result: Any, device: str | None) -> Any:
    """Like `_loaded`, for a format that names its byte order, so that nobody depends on it."""
    is_plain = type(result) is np.ndarray and is_held(result.dtype)
    return _loaded(as_values(result) if is_plain else result, device)


class NpzFile(Mapping[str, Array]):
    """The arrays of an .npz file, each read when it is asked for. Close it, or use `with`."""

    def __init__(self, archive: np.lib.npyio.NpzFile, device: str) -> None:
        self._archive, self._device = archive, device
        self.files: list[str] = archive.files

    def __getitem__(self, name: str) -> Array:
        return _stored(self._archive[name], self._device)

    def __contains__(self, name: object) -> bool:
        return name in self._archive

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def __repr__(self) -> str:
        return repr(self._archive)

    def close(self) -> None:
        """Close the file."""
        self._archive.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def save(file: Any, arr: Any, allow_pickle: bool = True) -> None:
    """Write one array to an .npy file."""
    np.save(file, _storable(arr), allow_pickle)


def savez(file: Any, *args: Any, **kwds: Any) -> None:
    """Write arrays to an .npz file, under the names of their keywords."""
    np.savez(file, *_storable(args), **_storable(kwds))


def savez_compressed(file: Any, *args: Any, **kwds: Any) -> None:
    """Write arrays to a compressed .npz file, under the names of their keywords."""
    np.savez_compressed(file, *_storable(args), **_storable(kwds))


def savetxt(fname: Any, X: Any, *args: Any, **kwargs: Any) -> None:
    """Write a vector or a matrix as text. The arguments are those of `numpy.savetxt`."""
    np.savetxt(fname, read(X), *args, **kwargs)


def load(file: Any, *args: Any, device: str | None = None, **kwargs: Any) -> Any:
    """Read an .npy file, or open an .npz file. The other arguments are those of `numpy.load`."""
    target = chosen_device(device)
    result = np.load(file, *args, **kwargs)
    if isinstance(result, np.lib.npyio.NpzFile):
        return NpzFile(result, target)
    return _stored(result, target) if isinstance(result, np.ndarray) else result


def _without_errors(name: str, lines: Iterable[Any], skipped: int) -> Iterator[Any]:
    """A spreadsheet's errors begin as comments do, so NumPy would drop the rest of their rows."""
    for number, line in enumerate(lines, 1):
        text = line.decode(errors="replace") if isinstance(line, bytes) else line
        error = "#" in text and _SPREADSHEET_ERROR.match(text, text.index("#"))
        if error and number > skipped:
            raise ValueError(
                f"{name}: line {number} holds the spreadsheet error {error[0]}. "
                "To read it as NaN, use genfromtxt with comments=None."
            )
        yield line


def _table(reader: Callable[..., Any], source: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    # A byte order mark would make the first number an error, or in `genfromtxt` NaN.
    options = {"encoding": "utf-8-sig", **kwargs}
    if len(args) > 1 or "comments" in options or options["encoding"] == "bytes":
        return reader(source, *args, **options)
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            opener: Any = np.lib.npyio.DataSource().open
            source = stack.enter_context(opener(os.fspath(source), "rt", options["encoding"]))
        skipped = options.get("skiprows", options.get("skip_header", 0))
        return reader(_without_errors(reader.__name__, source, skipped), *args, **options)


def loadtxt(fname: Any, *args: Any, device: str | None = None, **kwargs: Any) -> Any:
    """Read a table of numbers. The other arguments are those of `numpy.loadtxt`."""
    return _loaded(_table(np.loadtxt, fname, args, kwargs), device)


def genfromtxt(fname: Any, *args: Any, device: str | None = None, **kwargs: Any) -> Any:
    """Read a table with missing values. The other arguments are those of `numpy.genfromtxt`."""
    return _loaded(_table(np.genfromtxt, fname, args, kwargs), device)


def array2string(a: Any, *args: Any, **kwargs: Any) -> str:
    """Return the elements as text. The arguments are those of `numpy.array2string`."""
    return np.array2string(np.asarray(read(a)), *args, **kwargs)


def array_str(a: Any, *args: Any, **kwargs: Any) -> str:
    """Return the elements as `print` shows them. The arguments are those of `numpy.array_str`."""
    return np.array_str(np.asarray(read(a)), *args, **kwargs)


def fromfile(
    file: Any,
    dtype: DTypeLike | None = None,
    count: int = -1,
    sep: str = "",
    offset: int = 0,
    *,
    device: str | None = None,
) -> Array:
    """Read a vector from a file of raw bytes, or of text. It runs on the host."""
    return on_host(np.fromfile, file, dtype, count, sep, offset, device=device)
