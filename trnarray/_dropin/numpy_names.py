"""What a script sees in `numpy` and its submodules.

Classes, constants, ufuncs and most functions are NumPy's own, and reach us by its protocols. A
function is replaced only if it can make a large array, or do much work, without being given ours.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from .._array.array import Array
from .._context.errors import Declined
from .._context.late import api
from . import calls, generators
from .fast import Function

_FILLED = ("empty", "full", "ones", "zeros")
_CONVERTERS = ("array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray")
_MADE_ON_THE_HOST = (
    "arange", "bartlett", "blackman", "eye", "fromfile", "fromfunction", "fromiter", "genfromtxt",
    "hamming", "hanning", "identity", "indices", "kaiser", "load", "loadtxt", "require", "tri",
    "tril_indices", "triu_indices", "fftfreq", "rfftfreq",
)  # fmt: skip
_DISPATCHING = (
    "append", "argsort", "bincount", "block", "choose", "clip", "column_stack", "concat",
    "concatenate", "convolve", "copy", "corrcoef", "correlate", "cov", "cross", "diag", "diagflat",
    "diff", "digitize", "dot", "dstack", "einsum", "empty_like", "flatnonzero", "full_like",
    "geomspace", "gradient", "histogram", "histogram2d", "hstack", "inner", "interp", "kron",
    "linspace", "logspace", "meshgrid", "nonzero", "ones_like", "outer", "pad", "polyfit",
    "polyval", "repeat", "resize", "roll", "searchsorted", "select", "sort", "stack", "take",
    "tensordot", "tile", "tril", "triu", "vander", "vstack", "where", "zeros_like",
)  # fmt: skip
_GRIDS = ("c_", "mgrid", "ogrid", "r_")
_DISPATCHER = type(np.sum)
_MADE = "NumPy makes it on the host"


def _converted(name: str, x: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Convert an array of ours, or a list of them. NumPy reads all else better."""
    is_stack = type(x) is list and x and all(type(part) is Array for part in x)
    if not (type(x) is Array or is_stack) or "device" in kwargs:
        raise Declined
    return getattr(api, name)(x, *args, **kwargs)


def _filled(name: str, /, *args: Any, **kwargs: Any) -> Any:
    if "device" in kwargs:
        raise Declined
    return getattr(api, name)(*args, **kwargs)


def _grid(theirs: Any) -> Any:
    members = {"__getitem__": Function(type(theirs).__getitem__, reason=_MADE), "__slots__": ()}
    return type(type(theirs).__name__, (type(theirs),), members)()


def _function(module: str, name: str, theirs: Callable[..., Any]) -> Any:
    if name in _FILLED:
        return Function(theirs, functools.partial(_filled, name), size=(0, "shape"), reason=_MADE)
    if name in _CONVERTERS:
        ours = functools.partial(_converted, name)
        return Function(theirs, ours, is_known=True, takes_ndarrays=False, reason=_MADE)
    if name in _MADE_ON_THE_HOST:
        return Function(theirs, reason=_MADE)
    if type(theirs) is _DISPATCHER and (name in _DISPATCHING or module != "numpy"):
        return calls.function_route(theirs)
    return theirs


def choose(module: ModuleType, name: str, theirs: Any) -> Any:
    """Return what a script gets for an attribute of `numpy` or of one of its submodules."""
    if module.__name__ == "numpy.random":
        return generators.choose(name, theirs)
    if module is np and name in _GRIDS:
        return _grid(theirs)
    # What someone has put in the place of NumPy's function stays as it is.
    is_numpys = str(getattr(theirs, "__module__", "")).startswith("numpy")
    return _function(module.__name__, name, theirs) if is_numpys and callable(theirs) else theirs
