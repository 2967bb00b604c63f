"""What is not ours keeps its own rules: NumPy answers the calls that our functions do not cover.

Those are calls with masked, labelled, lazy or sparse arrays, with subclasses, with data that is no
number or is in the other byte order, and with arguments that only NumPy's function has.
`publish` puts an `Entry` before each function of a namespace, so none has to know of them.
"""

import functools
import importlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import adopt, as_values, is_foreign
from .._array.dtypes import UnsupportedDType, is_held
from .._array.entry import Entry
from .._ops.elementwise.operations import UFUNCS
from .._runtime.device import Device
from .hosted import Function, accepts, answer, leaves, map_leaves, signature

_SHORT_CUTS: dict[tuple[str, ...], tuple[Any, ...]] = {
    **{("trnarray", op.name): (op.fast_path[0], op) for op in UFUNCS},
    **{("trnarray", name): (getattr(np, name),) for name in ("empty", "ones", "zeros")},
}
_TAKE_ANYTHING = frozenset(["asarray", "from_dlpack", "save", "savez", "savez_compressed"])
_PRODUCTS = frozenset(["dot", "einsum", "inner", "tensordot"])


def publish(namespace: dict[str, Any], *libraries: str) -> None:
    """Replace each function in a module's `__all__` by its entry. Call it with `globals()`.

    `libraries` are the modules whose functions of the same name may answer; each loads on use.
    """
    entries: dict[Function, Entry] = {}
    for name in namespace["__all__"]:
        function = namespace.get(name)
        if inspect.isfunction(function) and function.__module__.startswith("trnarray"):
            if function not in entries:
                own = function.__name__
                own = own if namespace.get(own) is function else name
                entries[function] = _entry(function, namespace["__name__"], libraries, own)
            namespace[name] = entries[function]


def _entry(function: Function, module: str, libraries: Sequence[str], *path: str) -> Entry:
    @functools.cache
    def counterparts() -> list[Function]:
        found: list[Any] = [importlib.import_module(library) for library in libraries]
        for name in path:
            found = [getattr(owner, name) for owner in found if hasattr(owner, name)]
        return found

    entry = Entry(function, counterparts, *_SHORT_CUTS.get((module, *path), ()))
    functools.update_wrapper(entry, function)
    entry.__module__, entry.__name__, entry.__qualname__ = module, path[-1], ".".join(path)
    for name in ("reduce", "accumulate", "reduceat", "outer", "at"):
        if method := getattr(function, name, None):
            setattr(entry, name, _entry(method, module, libraries, *path, name))
    return entry


def enter_slowly(
    entry: Entry, args: tuple[Any, ...], kwargs: dict[str, Any], refusal: TypeError | None
) -> Any:
    """Answer a call that has an unusual argument, or that the function has refused."""
    if refusal is not None:
        return _after_refusal(entry, args, kwargs, refusal)
    if (out := kwargs.get("out")) is ...:  # It asks for an array where a scalar would do.
        return map_leaves(_unscalar, entry(*args, **kwargs | {"out": None}))
    if type(out) is tuple and len(out) == 1:
        return entry(*args, **kwargs | {"out": out[0]})
    given = leaves((args, kwargs))
    if entry.__name__ not in _TAKE_ANYTHING:
        theirs = _counterpart(entry, args, kwargs)
        is_numeric = all(is_held(x.dtype) for x in given if isinstance(x, np.ndarray))
        is_ours = is_numeric and not any(map(is_foreign, given))
        if theirs and not (is_ours and _gives_native_results(entry, theirs)):
            return _handed_over(theirs, args, kwargs)
        if any(isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x) for x in given):
            raise TypeError(
                f"{entry.__name__}: this call would count the masked values. "
                "Choose them first, with filled() or compressed()."
            )
        count = getattr(theirs, "nin", len(args))
        args = (*map_leaves(_native, args[:count]), *args[count:])
        kwargs = {k: x if k == "out" else map_leaves(_native, x) for k, x in kwargs.items()}
    try:
        return entry.function(*args, **kwargs)
    except TypeError as error:
        refusal = error
    return _after_refusal(entry, args, kwargs, refusal)


def _after_refusal(
    entry: Entry, args: tuple[Any, ...], kwargs: dict[str, Any], refusal: TypeError
) -> Any:
    is_bound = accepts(entry.function, args, kwargs)
    if is_bound and not isinstance(refusal, UnsupportedDType):
        raise refusal
    if is_bound and isinstance(kwargs.get("device"), Device):
        raise refusal  # The caller counts on an array of ours, beside another on that device.
    if not (theirs := _counterpart(entry, args, kwargs)):
        raise refusal
    if not is_bound:  # NumPy may only have another name for one of the first arguments.
        positional, named = list(args), dict(kwargs)
        for name in _positional_names(theirs)[len(args) :]:
            if name not in named:
                break
            positional.append(named.pop(name))
            if accepts(entry.function, positional, named):
                return entry(*positional, **named)
    return _handed_over(theirs, args, kwargs)


def _counterpart(entry: Entry, args: Sequence[Any], kwargs: dict[str, Any]) -> Function | None:
    """Return the function that takes this call, by choice one with our names for its arguments."""
    named = {name: x for name, x in kwargs.items() if name != "device"}
    ours = set(_positional_names(entry.function)[1 : len(args)])
    able = [theirs for theirs in entry.counterparts() if accepts(theirs, args, named)]
    if len(args) > 1 and isinstance(args[1], str):  # Such as NumPy's `UPLO` for SciPy's `b`.
        ours = set()
    return min(able, key=lambda theirs: len(ours - set(_positional_names(theirs))), default=None)


def _positional_names(function: Callable[..., Any]) -> list[str]:
    parameters = found.parameters.values() if (found := signature(function)) else ()
    return [x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD]


def _gives_native_results(entry: Entry, theirs: Function) -> bool:
    """Return whether the operands' byte order leaves no trace, so that kernels may compute."""
    is_main = entry.__module__ == "trnarray"
    return not is_main or isinstance(theirs, np.ufunc) or entry.__name__ in _PRODUCTS


def _handed_over(theirs: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    result = answer(theirs, args, kwargs)
    if isinstance(result, Array) and result._scalar:
        given = leaves((args, kwargs))
        if not any(isinstance(x, Array) for x in given):  # It is likely to go back to its library.
            return result._values()[()]
    return result


def _native(x: Any) -> Any:
    if isinstance(x, Array | np.ndarray) and not x.dtype.isnative and is_held(x.dtype):
        return adopt(as_values(x._values()), x.device) if isinstance(x, Array) else as_values(x)
    return x


def _unscalar(x: Any) -> Any:
    return x._as_scalar(False) if isinstance(x, Array) else np.asanyarray(x)
