"""`numpy.random` for a script: NumPy's own generators, whose large draws become our arrays."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._context.errors import Declined
from .fast import Function

_DRAWN = "NumPy's stream is drawn on the host"
_NOT_DRAWS = ("bit_generator", "bytes", "get_state", "seed", "set_state", "spawn")


class _StandIn(type):
    """A subclass of a generator that passes for its base."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return issubclass(type(instance), cls)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return (cls.__base__ if cls in (Generator, RandomState) else cls) in subclass.__mro__


def _random(rng: Any, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
    from ..random._pcg64 import uniform

    is_pcg64 = type(rng.bit_generator) is np.random.PCG64
    if not is_pcg64 or out is not None or np.dtype(dtype) not in (np.float32, np.float64):
        raise Declined
    return uniform(rng.bit_generator, np.broadcast_shapes(size), np.dtype(dtype))


def _uniform(rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    if not all(isinstance(x, int | float | np.integer | np.floating) for x in (low, high)):
        raise Declined
    width = float(high) - float(low)
    if not 0 <= width < math.inf:
        raise Declined
    return float(low) + width * _random(rng, size)


# Each with the position of its `size`.
_ROUTES: dict[str, tuple[Callable[..., Any], int]] = {
    "random": (_random, 1),
    "uniform": (_uniform, 3),
}


def _stand_in(base: type) -> Any:
    members: dict[str, Any] = {"__module__": base.__module__, "__doc__": base.__doc__}
    for name, method in vars(base).items():
        if callable(method) and not name.startswith("_") and name not in _NOT_DRAWS:
            members[name] = Function(method, calls_back=True, reason=_DRAWN)
    for name, (ours, position) in _ROUTES.items() if base is np.random.Generator else ():
        options: dict[str, Any] = {"size": (position, "size"), "reason": _DRAWN}
        members[name] = Function(vars(base)[name], ours, takes_any=True, calls_back=True, **options)
    return _StandIn(base.__name__, (base,), members)


Generator, RandomState = _stand_in(np.random.Generator), _stand_in(np.random.RandomState)
_numpys_default_rng = np.random.default_rng


@functools.wraps(_numpys_default_rng, assigned=("__doc__",))
def default_rng(seed: Any = None) -> Any:
    rng = _numpys_default_rng(seed)
    return rng if rng is seed else Generator(rng.bit_generator)


def choose(name: str, theirs: Any) -> Any:
    """Return what a script gets for an attribute of `numpy.random`."""
    if theirs is Generator.__base__ or theirs is RandomState.__base__:
        return globals()[name]
    if theirs is _numpys_default_rng:
        return default_rng
    is_draw = callable(theirs) and not isinstance(theirs, type) and name not in _NOT_DRAWS
    is_numpys = str(getattr(theirs, "__module__", "")).startswith("numpy")
    return Function(theirs, reason=_DRAWN) if is_draw and is_numpys else theirs
