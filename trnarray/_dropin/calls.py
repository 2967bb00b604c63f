"""The general route of a script's call: to trnarray's functions and back to NumPy's types."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import share
from .._context import profile
from .._context.context import CONTEXT
from .._context.errors import Declined
from .._context.late import api
from .._context.settings import setting
from .._functions.hosted import map_leaves
from .._runtime.device import CPU, Device
from .._schedule.placement import SMALL_ELEMENTS
from . import differences
from .fast import Function, can_hold, forget_settings, script_array

Call = Callable[..., Any]

STRANGERS = "an argument is another library's, or holds no plain numbers"

# The fewest elements of an array that is ours. On a chip, two such vectors broadcast to enough
# work for a kernel. Where kernels are forced, parameters and coefficients still stay NumPy's.
_LEAST_ON_CPU, _LEAST_ON_CHIP, _LEAST_IF_FORCED = SMALL_ELEMENTS, 1000, 64

# Our functions raise these before they write. NumPy then answers, or raises its own.
_LEFT_TO_NUMPY = (Declined, TypeError, ValueError, LookupError, OverflowError, NotImplementedError)

_WRITERS = frozenset([
    "copyto", "fill_diagonal", "fix", "isneginf", "isposinf", "nan_to_num", "place", "put",
    "put_along_axis", "putmask",
])  # fmt: skip
_PRODUCTS = frozenset(["dot", "einsum", "inner", "matmul", "matvec", "tensordot", "vecmat"])
_WORK_IN_A_PRODUCT, _WORK_IN_A_FACTORISATION = 4, 16

_is_standing_down = False


def limits() -> tuple[float, float, Device]:
    """Return the fewest elements of a new array of ours, the most work that NumPy may do at once
    on those, and their device."""
    context = CONTEXT.get()
    if _is_standing_down or context.tracer or context.in_route:
        return math.inf, math.inf, CPU
    device = setting("device")
    if device is CPU:
        return _LEAST_ON_CPU, SMALL_ELEMENTS, device
    if setting("placement") in ("device", "strict"):
        return _LEAST_IF_FORCED, -1, device
    return _LEAST_ON_CHIP, SMALL_ELEMENTS, device


def stand_down() -> None:
    """Make no more arrays of ours in this process."""
    global _is_standing_down
    _is_standing_down = True
    forget_settings()


def is_script_array(x: Any) -> bool:
    """Return whether `x` is of the class that scripts hold, which alone derives from `Array`."""
    return type(x) is not Array and issubclass(type(x), Array)


def is_array_type(cls: type) -> bool:
    """Return whether `cls` leaves NumPy's functions to NumPy or to us."""
    return issubclass(cls, Array) or cls.__array_function__ is np.ndarray.__array_function__  # type: ignore[attr-defined]


def plain(x: Any) -> Any:
    """Return the plain `Array` that a script's array is, and anything else as it is."""
    return Array._make(x._view, x._storage, False) if is_script_array(x) else x


def as_trnarray(function: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Make a call for trnarray's own code, to which a script's array is an `Array`."""
    args, kwargs = map_leaves(plain, (args, kwargs))
    if getattr(function, "__objclass__", None) is np.ndarray:
        function = getattr(Array, function.__name__)
    return function(*args, **kwargs)


class _Arguments:
    """Turns the arguments of one call into plain arrays, and its results into the script's."""

    def __init__(self) -> None:
        self.least, _, self.device = limits()
        self.pairs: dict[int, tuple[Any, Array]] = {}

    def converted(self, x: Any) -> Any:
        if id(x) not in self.pairs:
            if is_script_array(x):
                self.pairs[id(x)] = x, plain(x)
            elif can_hold(x) and x.size >= self.least:
                self.pairs[id(x)] = x, share(x, self.device)
            else:
                return x
        return self.pairs[id(x)][1]

    def result(self, x: Any) -> Any:
        if isinstance(x, tuple | list):
            theirs = type(x)
            for module in (np.linalg._linalg, np.lib._arraysetops_impl):  # NumPy's named tuples.
                theirs = getattr(module, theirs.__name__, theirs)
            return getattr(theirs, "_make", theirs)(map(self.result, x))
        if not issubclass(type(x), Array):
            return x
        if x._scalar:
            return x._values()[()]
        for given, array in self.pairs.values():
            if x is array:
                return given
        viewed = [given for given, array in self.pairs.values() if x._storage is array._storage]
        if not all(map(is_script_array, viewed)):  # A view of an ndarray is an ndarray.
            return x.__array__(copy=False)
        is_view = bool(viewed)
        if can_hold(x._view) and (is_view or x.size >= self.least):
            return script_array(x._view, x._storage)
        return x.__array__(copy=False) if is_view or x._view.base is not None else x._values()


def through_trnarray(
    ours: Call, args: tuple[Any, ...], kwargs: dict[str, Any], miss: object, for_script: bool
) -> Any:
    """Return what `ours` gives, or `miss` if NumPy must answer."""
    try:
        if not for_script:
            return ours(*args, **kwargs)
        arguments = _Arguments()
        args, kwargs = map_leaves(arguments.converted, (args, kwargs))
        return arguments.result(ours(*args, **kwargs))
    except _LEFT_TO_NUMPY:
        return miss


class Answered(profile.Record):
    """A call that NumPy or SciPy answered. Its time counts in `estimated_seconds` alone."""

    __slots__ = ()


def mark() -> tuple[float, int]:
    """Return how far the outermost profile has come."""
    first = CONTEXT.get().profiles[0]
    return first.estimated_seconds, len(first.records)


def since(start: tuple[float, int]) -> float:
    """Return the seconds since `mark` that no record holds, as those of a callback would."""
    first = CONTEXT.get().profiles[0]
    recorded = sum(record.seconds for record in first.records[start[1] :])
    return max(0.0, first.estimated_seconds - start[0] - recorded)


def note_host_work(function: Call, args: tuple[Any, ...], reason: str, seconds: float) -> None:
    """Enter a call that NumPy or SciPy answered in the open profiles."""
    operands = ", ".join(f"{x.dtype}{list(x.shape)}" for x in args if type(x) is np.ndarray)
    name = getattr(function, "__name__", "attribute").removeprefix("function ").strip("_")
    record = Answered(name, operands, "host", reason, seconds, profile.user_line())
    for collected in CONTEXT.get().profiles:
        collected.records.append(record)


def growth_of(function: Call) -> int:
    """Return about how much work a function of NumPy or SciPy does on each element of a matrix."""
    if function.__name__ in _PRODUCTS:
        return _WORK_IN_A_PRODUCT
    is_factorisation = "linalg" in (function.__module__ or "") and "norm" not in function.__name__
    return _WORK_IN_A_FACTORISATION if is_factorisation else 1


class _UfuncRoutes(dict[tuple[np.ufunc, str], Function]):
    def __missing__(self, key: tuple[np.ufunc, str]) -> Function:
        if key[0].__name__.endswith("(vectorized)"):  # It holds a function of the script's.
            return Function(getattr(*key))
        return self.setdefault(key, _ufunc_route(*key))


UFUNC_ROUTES = _UfuncRoutes()
"""What answers a ufunc, or one of its methods, on a script's array."""


def _ufunc_route(ufunc: np.ufunc, method: str) -> Function:
    if method != "__call__":
        call = getattr(ufunc, method)
        return Function(call, call, is_known=True, writes=method == "at")
    ours = differences.adapted(ufunc.__name__, ufunc)
    if ufunc.signature:
        return Function(ufunc, ours, is_known=True, growth=_WORK_IN_A_PRODUCT)
    return Function(ufunc, ours, is_elementwise=True)


@functools.lru_cache(maxsize=1024)
def function_route(function: Call, is_dispatched: bool = False) -> Function:
    """Return what answers a function of NumPy that dispatches on its arguments.

    If it `is_dispatched`, no other library's array is among them, and NumPy need not look again.
    """
    package, *path = function.__module__.split(".")
    name = ".".join([*path, function.__name__])
    offered = api.namespace if package == "numpy" else None
    for part in (*path, function.__name__):
        offered = getattr(offered, part, None)
    ours = differences.adapted(name, function) if offered else None
    return Function(
        getattr(function, "_implementation", function) if is_dispatched else function,
        ours,
        is_known=bool(offered),
        writes=name in _WRITERS,
        growth=growth_of(function),
    )
