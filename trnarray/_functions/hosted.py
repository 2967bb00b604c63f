"""Calls that NumPy or SciPy answers: arrays in, arrays out, and a record of host work."""

import functools
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .._array.array import Array
from .._array.base import directly
from .._array.convert import MAX_DEPTH, adopt, arrays_in, as_result, is_foreign, share, too_deep
from .._array.dtypes import SUPPORTED, Values, is_held
from .._context.context import CONTEXT
from .._context.errors import Declined
from .._runtime.device import CPU
from .._schedule.dispatch import apply, common_device
from .._schedule.op import Op, UnlistedOp

Function = Callable[..., Any]
T = TypeVar("T")

_PLAIN = frozenset([bool, int, float, complex, str, type(None), *(x.type for x in SUPPORTED)])
_WRITE_THEIR_FIRST_ARGUMENT = frozenset(
    ["at", "copyto", "fill_diagonal", "nan_to_num", "place", "put", "put_along_axis", "putmask"]
)
# How many times larger than their operands the results of these may well be.
_GROWTH = {"diag": 256, "kron": 256}


@functools.cache
def _op(name: str) -> Op:
    return UnlistedOp(name, lambda *values, run: run(values))


def map_leaves(function: Callable[[Any], Any], tree: Any, depth: int = 0) -> Any:
    """Return nested lists, tuples, dicts and slices with `function` applied to what they hold."""
    if isinstance(tree, list | tuple):
        if _PLAIN.issuperset(map(type, tree)):
            return tree
        if depth > MAX_DEPTH + 2:  # A call's arguments are in a tuple of a tuple and a dict.
            raise too_deep()
        parts = [map_leaves(function, part, depth + 1) for part in tree]
        if all(map(operator.is_, parts, tree)):
            return tree
        return getattr(tree, "_make", type(tree))(parts)
    if type(tree) is dict:
        return {name: map_leaves(function, part, depth + 1) for name, part in tree.items()}
    if type(tree) is slice:
        return slice(*map_leaves(function, (tree.start, tree.stop, tree.step)))
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    """Return what `map_leaves` visits, each object once."""
    found: dict[int, Any] = {}
    map_leaves(lambda x: found.setdefault(id(x), x), tree)
    return list(found.values())


def read(tree: Any) -> Any:
    """Return `tree` with NumPy's arrays and scalars for ours, to be read at once and not kept."""

    def values(x: Any) -> Any:
        if not isinstance(x, Array):
            return x
        return x._values()[()] if x._scalar else x._values()

    return map_leaves(values, tree)


@functools.lru_cache(maxsize=1024)
def signature(function: Function) -> inspect.Signature | None:
    """Return the signature of `function`, if it has one."""
    try:
        return inspect.signature(function)
    except ValueError:  # Some of NumPy's compiled functions have none.
        return None


def accepts(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Return whether `function` has parameters for these arguments."""
    try:
        if found := signature(function):
            found.bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _outputs(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """Return the arguments that the call may write."""
    if isinstance(function, np.ufunc):
        return [*args[function.nin :], *np.index_exp[kwargs.get("out")]]
    found = signature(function)
    named = dict(zip(found.parameters if found else (), args, strict=False), **kwargs)
    outputs = [*np.index_exp[named.get("out")]]
    if function.__name__ in _WRITE_THEIR_FIRST_ARGUMENT or named.get("overwrite_input"):
        outputs += args[:1] or kwargs.values()
    return outputs


def _name(function: Function) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{owner.__name__}.{function.__name__}"
    return function.__name__


def _is_callback(x: Any) -> bool:
    return callable(x) and not isinstance(x, type)


def _may_view(result: Values, x: Any) -> bool:
    """Return whether `result` may be memory that the argument `x`, which is not ours, holds."""
    if isinstance(x, np.ndarray):
        return np.may_share_memory(result, x)
    return hasattr(type(x), "__array__") and not isinstance(x, np.generic)


def answer(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Call `function` on the host copies of its arguments, and return its arrays as ours.

    A view of an argument stays a view of it. A result that we cannot hold stays as it is.
    """
    name = _name(function)
    options = dict(kwargs)
    requested = options.pop("device", None)
    found = leaves((args, options))
    arrays = [x for x in found if isinstance(x, Array)]
    others = [x for x in found if not isinstance(x, Array) and type(x) not in _PLAIN]
    device = common_device(name, arrays, requested)
    outputs = _outputs(function, args, options)
    has_foreign = any(map(is_foreign, others))
    # Other people's code may write what it is given, or keep it.
    is_lent = has_foreign or any(map(_is_callback, others))
    lent = [x for x in arrays if not x._scalar] if is_lent else []
    # `_implementation` skips NumPy's dispatch, which could only lead back here.
    call = function if has_foreign else getattr(function, "_implementation", function)
    given: dict[int, Any] = {}
    results = []

    def run(values: Sequence[Values]) -> None:
        given.update(
            (id(x), v[()] if x._scalar else v) for x, v in zip(arrays, values, strict=True)
        )
        given.update(
            (id(x), x.__array__(copy=False)) for x in (*lent, *outputs) if isinstance(x, Array)
        )
        positional, keywords = map_leaves(lambda x: given.get(id(x), x), (args, options))
        results.append(call(*positional, **keywords))

    def wrap(result: Any) -> Any:
        if type(result) is not np.ndarray and not isinstance(result, np.generic):
            return result
        if any(result is out for out in outputs):
            return result
        if not is_held(result.dtype) and requested in (None, CPU):
            return result
        values = as_result(result)
        if isinstance(result, np.generic):
            return adopt(values, device, scalar=True)
        for x in arrays:
            if result is given[id(x)]:
                return x
            if np.may_share_memory(values, x._view):
                return Array._make(values, x._storage, False)
        if any(_may_view(values, x) for x in others):
            return share(values, device)
        is_alone = result is results[0] and values.flags.owndata
        return adopt(values if device is CPU or is_alone else np.array(values), device)

    apply(_op(name), *arrays, run=run, device=device)
    return map_leaves(wrap, results[0])


def by_numpy(function: Function, /, *args: Any, device: str | None = None, **kwargs: Any) -> Any:
    """Do `on_host` for a function that has no effect but its result, and so has a fast path."""
    if device is None and (result := directly(function, args, kwargs, 0)) is not NotImplemented:
        return result
    return answer(function, args, {**kwargs, "device": device})


def on_host(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Return `function(*args, **kwargs)` as `answer` does."""
    return answer(function, args, kwargs)


def stand_in(ours: Function, theirs: Function, doc: str | None, module: str) -> Function:
    """Give `ours` the name and signature of `theirs`, for `help`, `inspect` and pickle."""
    ours.__name__ = ours.__qualname__ = theirs.__name__
    ours.__module__, ours.__doc__ = module, doc
    vars(ours)["__wrapped__"] = theirs
    return ours


def hosted(function: Function, module: str = "trnarray", library: str = "numpy") -> Function:
    """Return a function of `module` that `library`'s `function` answers, on the host."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return answer(function, args, kwargs)

    doc = f"Return what `{library}.{function.__name__}` does. It runs on the host."
    return stand_in(call, function, doc, module)


def composed(body: Callable[..., T]) -> Callable[..., T]:
    """Offer NumPy's function of the same name, with `body` as its device route.

    `body` is written with our own operations. It has only the parameters that it covers, and may
    raise `Declined`. NumPy answers every other call, and all of them on `cpu`.
    """
    function = getattr(np, body.__name__)
    is_pure = body.__name__ not in _WRITE_THEIR_FIRST_ARGUMENT
    growth = _GROWTH.get(body.__name__, 1)

    def call(*args: Any, **kwargs: Any) -> Any:
        if is_pure and (result := directly(function, args, kwargs, growth)) is not NotImplemented:
            return result
        arrays = arrays_in([*args, *kwargs.values()])
        if (
            (CONTEXT.get().tracer or any(x.device is not CPU for x in arrays))
            and accepts(body, args, kwargs)
            and "raise" not in np.geterr().values()
        ):
            try:
                with np.errstate(all="ignore"):
                    return body(*args, **kwargs)
            except Declined:
                pass
        return answer(function, args, kwargs)

    return stand_in(call, function, body.__doc__, "trnarray")
