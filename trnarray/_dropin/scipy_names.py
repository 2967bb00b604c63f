"""What a script sees in `scipy`: each function is lent ndarrays, unless we have kernels for it.

A route takes SciPy's arguments, or those of them that it covers, with plain `Array`s.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from .._array.array import Array
from .._context.errors import Declined
from .._context.late import api
from .._functions.hosted import leaves
from .._runtime.device import CPU
from . import calls, scipy_linalg, scipy_signal
from .fast import Function

Call = Callable[..., Any]

_SAME_ARGUMENTS = {
    "scipy.linalg": (
        "cho_factor", "cho_solve", "expm", "lu_factor", "lu_solve", "polar", "solve_triangular",
    ),
    "scipy.signal": ("welch",),
}  # fmt: skip
_ADAPTED = {"scipy.linalg": scipy_linalg, "scipy.signal": scipy_signal}
_NOT_TRANSFORMS = ("fftfreq", "next_fast_len", "rfftfreq")


def _on_chip(route: Call, /, *args: Any, **kwargs: Any) -> Any:
    """Take `route` for floats on a chip. On `cpu`, nothing gives SciPy's answers better than it."""
    arrays = [x for x in leaves((args, kwargs)) if type(x) is Array]
    if not arrays or arrays[0].device is CPU or arrays[0].dtype.char not in "fdFD":
        raise Declined
    return route(*args, **kwargs)


def _row_major(route: Call, /, *args: Any, **kwargs: Any) -> Any:
    """SciPy's transforms give that order, where NumPy's and ours follow their input."""
    return api.ascontiguousarray(route(*args, **kwargs))


def _by_name(module: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(importlib.import_module(module), name)(*args, **kwargs)


def _offers(module: str, name: str) -> bool:
    return name in importlib.import_module(module).__all__


def _has_kernel(name: str) -> bool:
    """The other names of `trnarray.ndimage` only lead back to SciPy."""
    from ..ndimage._calls import WITH_KERNELS

    return name in WITH_KERNELS


def _sparse_solver(name: str, theirs: Call) -> Function:
    from . import sparse

    if name == "eigsh":
        return Function(theirs, sparse.eigsh, takes_any=True, size=(0, "A"))
    ours = functools.partial(_on_chip, functools.partial(sparse.solve, name))
    return Function(theirs, ours, takes_any=True, reason="SciPy's solver, for these arguments")


def choose(module: str, name: str, theirs: Call) -> Function:
    """Return what a script gets for a function of SciPy."""
    our_module = module.replace("scipy", "trnarray", 1)
    ours: Call = functools.partial(_by_name, our_module, name)
    if not str(getattr(theirs, "__module__", "scipy")).startswith("scipy"):
        return Function(theirs)
    if module == "scipy.sparse.linalg" and name in ("cg", "eigsh", "gmres"):
        return _sparse_solver(name, theirs)
    if module == "scipy.fft" and name not in _NOT_TRANSFORMS and _offers(our_module, name):
        ours = ours if "shift" in name else functools.partial(_row_major, ours)
        return Function(theirs, ours, is_known=True, writes=True, takes_trnarray=True)
    if module == "scipy.ndimage" and _has_kernel(name):
        return Function(theirs, ours, takes_trnarray=True, growth=4)
    if module in _ADAPTED and name in _ADAPTED[module].__all__:
        ours = getattr(_ADAPTED[module], name)
    elif name not in _SAME_ARGUMENTS.get(module, ()):
        return Function(theirs)
    ours = functools.partial(_on_chip, ours)
    return Function(
        theirs,
        ours,
        is_known=True,
        writes=True,
        takes_trnarray=True,
        growth=calls.growth_of(theirs),
    )
