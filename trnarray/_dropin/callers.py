"""Whose code is running: the script's, a library's, Python's own, or trnarray's."""

import enum
import functools
import os
import site
import sysconfig
from pathlib import Path
from typing import Any


class Caller(enum.Enum):
    SCRIPT = "the main module, and every module that is not installed"
    LIBRARY = "an installed package"
    PYTHON = "the standard library"
    TRNARRAY = "this package"


SCRIPT, LIBRARY, PYTHON, TRNARRAY = Caller

_PACKAGE = Path(__file__).resolve().parents[1]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_INSTALLED = [
    Path(folder).resolve() for folder in (*site.getsitepackages(), site.getusersitepackages())
]


@functools.cache
def _kind_of_file(file: str) -> Caller:
    path = Path(os.path.realpath(file))
    if path.is_relative_to(_PACKAGE):
        return TRNARRAY
    # A store of packages may be reached through links, and lie outside this interpreter's folders.
    if {"site-packages", "dist-packages"}.intersection((*path.parts, *Path(file).parts)):
        return LIBRARY
    if any(map(path.is_relative_to, _INSTALLED)):
        return LIBRARY
    return PYTHON if path.is_relative_to(_STANDARD_LIBRARY) else SCRIPT


def kind_of(names: dict[str, Any]) -> Caller:
    """Return whose code has these globals."""
    file = names.get("__file__")
    kind = _kind_of_file(file) if isinstance(file, str) else PYTHON
    return SCRIPT if kind is not TRNARRAY and names.get("__name__") == "__main__" else kind
