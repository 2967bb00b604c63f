"""`xp.jit`: its arguments, and the cache of compiled programs."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import os
import types
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, overload

from .._context import profile
from .._context.context import CONTEXT
from .._runtime.cache import BoundedCache

if TYPE_CHECKING:
    from .call import Call
    from .program import Lowered

_MAX_PROGRAMS = 64
_PLATFORMS = ("cpu", "cuda", "rocm", "tpu", "neuron")
_VARIABLE = "TRNARRAY_PJRT_PLUGIN"

Function = Callable[..., Any]
Plugin = str | os.PathLike[str] | None


class Jitted:
    """A function whose array operations are recorded in each call, and run as one program."""

    def __init__(self, function: Function, static: frozenset[str], plugin: Plugin) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._static, self._plugin = function, static, plugin
        self._signature = inspect.signature(function)
        self._programs: BoundedCache[Any] = BoundedCache(0, _MAX_PROGRAMS)
        if unknown := static - set(self._signature.parameters):
            raise ValueError(
                f"jit: static_argnames has {sorted(unknown)}, which the function lacks"
            )

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if CONTEXT.get().tracer:
            return self._function(*args, **kwargs)
        from . import pjrt, program

        device = pjrt.device(*self._plugin_path())
        call = self._call(args, kwargs, pjrt.platform(device), has_values=True)
        recording, outputs = call.recording, None
        if call.error is not None:
            call.finish(recording.on_host(call.outputs))
            raise call.error
        if not recording.needs_host and not pjrt.is_inherited():
            executable = self._programs.get(
                (recording.key(), tuple(call.outputs), device),
                lambda: (program.compile_for(device, call.name, recording, call.outputs), 0),
            )
            outputs = program.run(executable, device, recording)
        reason = f"compiled by XLA, and run through PJRT on {pjrt.platform(device)}"
        if outputs is None:
            outputs = recording.on_host(call.outputs)
            reason = "run by NumPy, since XLA could not vouch for its values or its errors"
        reason += "; its time is not modelled"
        profile.record(f"jit({call.name})", call.description, "host", reason, 0.0)
        return call.finish(outputs)

    def lower(self, *args: Any, platform: str | None = None, **kwargs: Any) -> Lowered:
        """Record without computing. Anything with `shape` and `dtype` can stand for an array.

        `platform` is "cpu", "cuda", "rocm", "tpu" or "neuron", and needs no such device. By
        default it is the plugin's.
        """
        from . import pjrt, program

        platform = platform or pjrt.platform(pjrt.device(*self._plugin_path()))
        if platform not in _PLATFORMS:
            raise ValueError(f"lower: platform must be one of {_PLATFORMS}, not {platform!r}")
        call = self._call(args, kwargs, platform, has_values=False)
        return program.lower(call.name, call.recording, call.outputs)

    def _plugin_path(self) -> tuple[str | None, str]:
        if self._plugin is not None:
            return os.fspath(self._plugin), "plugin="
        return os.environ.get(_VARIABLE), _VARIABLE

    def _call(self, args: Any, kwargs: dict[str, Any], platform: str, has_values: bool) -> Call:
        from .call import Call

        bound = self._signature.bind(*args, **kwargs)

        def body(traced: dict[str, Any]) -> Any:
            ours = self._signature.bind_partial()
            ours.arguments.update(bound.arguments | traced)
            return self._function(*ours.args, **ours.kwargs)

        given = {name: x for name, x in bound.arguments.items() if name not in self._static}
        return Call(getattr(self, "__name__", "function"), body, given, platform, has_values)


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

    Its Python runs in every call. Arrays are traced, also inside tuples, lists and dicts, but the
    arguments named in `static_argnames` arrive as they are. `plugin`, or else TRNARRAY_PJRT_PLUGIN,
    is the path of a PJRT plugin library; the default is JAX's CPU client.
    """
    if importlib.util.find_spec("jax") is None:
        raise ImportError('jit needs JAX. In a checkout of trnarray, run: pip install ".[xla]"')
    static = frozenset([static_argnames] if isinstance(static_argnames, str) else static_argnames)
    make = functools.partial(Jitted, static=static, plugin=plugin)
    return make if fn is None else make(fn)
