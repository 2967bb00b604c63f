"""`xp.jit`: its arguments, and the cache of compiled programs."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import os
import types
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, overload

from .._context.context import CONTEXT
from .._runtime.cache import BoundedCache

if TYPE_CHECKING:
    from .program import Call, Compiled, Lowered

_MAX_PROGRAMS = 64
_VARIABLE = "TRNARRAY_PJRT_PLUGIN"

Function = Callable[..., Any]
Plugin = str | os.PathLike[str] | None


class Jitted:
    """A function that is compiled once for each shape and dtype of its arguments."""

    def __init__(self, function: Function, static: frozenset[str], plugin: Plugin) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._static, self._plugin = function, static, plugin
        self._signature = inspect.signature(function)
        self._programs: BoundedCache[Compiled] = BoundedCache(0, _MAX_PROGRAMS)
        if unknown := static - set(self._signature.parameters):
            raise ValueError(
                f"jit: static_argnames has {sorted(unknown)}, which the function lacks"
            )

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if CONTEXT.get().tracer:
            return self._function(*args, **kwargs)
        from . import pjrt

        call, device = self._call(args, kwargs, specs=False), pjrt.device(*self._plugin_path())
        program = self._programs.get((call.key, device), lambda: (call.compile(device), 0))
        return program.run(call)

    def lower(self, *args: Any, platform: str | None = None, **kwargs: Any) -> Lowered:
        """Trace without running. Anything with `shape` and `dtype` can stand for an array.

        `platform` is "cpu", "cuda", "rocm", "tpu" or "neuron", and needs no such device. By
        default it is the plugin's.
        """
        from . import pjrt

        call = self._call(args, kwargs, specs=True)
        return call.lower(platform or pjrt.platform(pjrt.device(*self._plugin_path())))

    def _plugin_path(self) -> tuple[str | None, str]:
        if self._plugin is not None:
            return os.fspath(self._plugin), "plugin="
        return os.environ.get(_VARIABLE), _VARIABLE

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], specs: bool) -> Call:
        from .program import Call

        given = self._signature.bind(*args, **kwargs).arguments
        fixed = {name: value for name, value in given.items() if name in self._static}
        for name, value in fixed.items():
            if not isinstance(value, Hashable):
                raise TypeError(f"jit: the static argument {name!r} must be hashable")

        def body(traced: dict[str, Any]) -> Any:
            bound = self._signature.bind_partial()
            bound.arguments.update(fixed | traced)
            return self._function(*bound.args, **bound.kwargs)

        # repr tells 0.0 from -0.0 and 1 from True, which are equal as keys.
        key = tuple((name, value, repr(value)) for name, value in fixed.items())
        rest = {name: value for name, value in given.items() if name not in fixed}
        return Call(getattr(self, "__name__", "function"), body, key, rest, specs)


@overload
def jit(
    fn: Function, /, *, static_argnames: str | Iterable[str] = (), plugin: Plugin = None
) -> Jitted: ...
@overload
def jit(
    *, static_argnames: str | Iterable[str] = (), plugin: Plugin = None
) -> Callable[[Function], Jitted]: ...
def jit(
    fn: Function | None = None,
    /,
    *,
    static_argnames: str | Iterable[str] = (),
    plugin: Plugin = None,
) -> Any:
    """Fuse `fn` into one program, and run it through PJRT. It also serves as a decorator.

    Arrays and numbers are traced, also inside tuples, lists and dicts. The arguments named in
    `static_argnames` are constants of the program instead. `plugin`, or else TRNARRAY_PJRT_PLUGIN,
    is the path of a PJRT plugin library; the default is JAX's CPU client.
    """
    if importlib.util.find_spec("jax") is None:
        raise ImportError('jit needs JAX. In a checkout of trnarray, run: pip install ".[xla]"')
    static = frozenset([static_argnames] if isinstance(static_argnames, str) else static_argnames)
    make = functools.partial(Jitted, static=static, plugin=plugin)
    return make if fn is None else make(fn)
