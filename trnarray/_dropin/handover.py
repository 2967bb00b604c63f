"""A library that asks what a script's array is, or for an attribute, gets the ndarray in its place.

Libraries branch on `isinstance(x, numpy.ndarray)`. Told no, pandas reads a mask as a list of
labels. Told yes, it passes `x` to compiled code that takes nothing but a true ndarray. So the
answer is yes, and it is made true: the variables that hold the array, in the library's running
functions, are given a loan of its memory, as a debugger would set them.
"""

import ctypes
import functools
import sys
from types import FrameType, FunctionType
from typing import Any

import numpy as np

from .._array.array import Array
from .._context import profile
from .._context.context import CONTEXT
from .callers import LIBRARY, PYTHON, SCRIPT, TRNARRAY, kind_of


def apparent_class(x: Array, asker: FrameType | None) -> type:
    """Return the class of `x` as the code in the frame `asker` is to see it."""
    while asker and kind_of(asker.f_globals) is PYTHON:  # `abc` asks on behalf of its caller.
        asker = asker.f_back
    kind = kind_of(asker.f_globals) if asker else SCRIPT
    if kind is TRNARRAY:
        return type(x)
    if kind is LIBRARY:
        _hand_over(x, asker)
    return np.ndarray


def to_caller(x: Array) -> None:
    """Hand `x` over to the library that is reading one of its attributes."""
    _hand_over(x, sys._getframe(1))


def from_array_method(cls: Any) -> None:
    """Have a class's `__array__` lend what it returns, since NumPy takes nothing but an ndarray."""
    if isinstance(method := vars(cls)["__array__"], FunctionType):

        @functools.wraps(method)
        def lending(*args: Any, **kwargs: Any) -> Any:
            result = method(*args, **kwargs)
            return result.__array__(copy=False) if issubclass(type(result), Array) else result

        cls.__array__ = lending


def _hand_over(x: Array, frame: FrameType | None) -> None:
    loan = None
    while frame and (kind := kind_of(frame.f_globals)) in (LIBRARY, PYTHON):
        variables = frame.f_locals if kind is LIBRARY else {}
        if names := [name for name, value in variables.items() if value is x]:
            if loan is None:
                loan = _lent(x, frame)
            for name in names:
                variables[name] = loan
            if sys.version_info < (3, 13):  # Until then, `f_locals` is a copy.
                ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
        frame = frame.f_back


def _lent(x: Array, frame: FrameType) -> Any:
    profiles = () if x._storage.host_is_current else CONTEXT.get().profiles
    before = profiles[0].modelled_seconds if profiles else 0.0
    loan = x.__array__(copy=False)
    if profiles:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        seconds = profiles[0].modelled_seconds - before
        operands = f"{x.dtype}{list(x.shape)}"
        profile.record("download", operands, "host", f"{package} computes with NumPy", seconds)
    return loan
