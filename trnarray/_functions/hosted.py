"""Calls that NumPy or SciPy answers: arrays in, arrays out, and a record of host work."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .._array.array import Array
from .._array.base import directly
from .._array.convert import adopt, arrays_in, as_values
from .._array.dtypes import SUPPORTED, Values
from .._context.context import CONTEXT
from .._context.errors import Declined
from .._runtime.device import CPU, Device
from .._schedule.dispatch import apply, common_device
from .._schedule.op import Op

Function = Callable[..., Any]
T = TypeVar("T")

_PLAIN = frozenset([bool, int, float, complex, str, type(None)])
_WRITE_THEIR_FIRST_ARGUMENT = frozenset(
    ["at", "copyto", "fill_diagonal", "nan_to_num", "place", "put", "put_along_axis", "putmask"]
)
# How many times larger than their operands the results of these may well be.
_GROWTH = {"diag": 256, "kron": 256}


class _HostOp(Op):
    """A name for records. It has no routes to list or sweep, so it stays out of the table."""

    def __post_init__(self) -> None:
        pass


@functools.cache
def _op(name: str) -> Op:
    return _HostOp(name, lambda *values, run: run(values))


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Return nested lists, tuples, dicts and slices with `function` applied to what they hold."""
    if isinstance(tree, list | tuple):
        if _PLAIN.issuperset(map(type, tree)):
            return tree
        return getattr(tree, "_make", type(tree))([map_leaves(function, part) for part in tree])
    if type(tree) is dict:
        return {name: map_leaves(function, part) for name, part in tree.items()}
    if type(tree) is slice:
        return slice(*map_leaves(function, (tree.start, tree.stop, tree.step)))
    return function(tree)


def _arrays(tree: Any) -> list[Array]:
    found: dict[int, Array] = {}
    map_leaves(lambda x: found.setdefault(id(x), x) if isinstance(x, Array) else x, tree)
    return list(found.values())


def read(tree: Any) -> Any:
    """Return `tree` with NumPy's arrays and scalars for ours, to be read at once and not kept."""

    def values(x: Any) -> Any:
        if not isinstance(x, Array):
            return x
        return x._values()[()] if x._scalar else x._values()

    return map_leaves(values, tree)


@functools.lru_cache(maxsize=1024)
def _signature(function: Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # Some of NumPy's compiled functions have none.
        return None


def accepts(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Return whether `function` has parameters for these arguments."""
    try:
        if signature := _signature(function):
            signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _outputs(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """Return the arguments that the call may write."""
    if isinstance(function, np.ufunc):
        return [*args[function.nin :], *np.index_exp[kwargs.get("out")]]
    signature = _signature(function)
    named = dict(zip(signature.parameters if signature else (), args, strict=False), **kwargs)
    outputs = [*np.index_exp[named.get("out")]]
    if function.__name__ in _WRITE_THEIR_FIRST_ARGUMENT or named.get("overwrite_input"):
        outputs += args[:1] or kwargs.values()
    return outputs


def _name(function: Function) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{owner.__name__}.{function.__name__}"
    return function.__name__


def answer(
    function: Function, args: Sequence[Any], kwargs: Mapping[str, Any], *, any_dtype: bool = False
) -> Any:
    """Call `function` on the host copies of its arguments, and return its arrays as ours.

    A view of an argument stays a view of it. A result that we cannot hold is an error, or with
    `any_dtype` stays NumPy's.
    """
    name = _name(function)
    options = dict(kwargs)
    arrays = _arrays((args, options))
    device = common_device(name, arrays, options.pop("device", None))
    outputs = _outputs(function, args, options)
    given: dict[int, Any] = {}
    results = []

    def run(values: Sequence[Values]) -> None:
        given.update(
            (id(x), v[()] if x._scalar else v) for x, v in zip(arrays, values, strict=True)
        )
        given.update((id(x), x.__array__(copy=False)) for x in outputs if isinstance(x, Array))
        positional, keywords = map_leaves(lambda x: given.get(id(x), x), (args, options))
        # `_implementation` skips NumPy's dispatch, which could only lead back here.
        results.append(getattr(function, "_implementation", function)(*positional, **keywords))

    def wrap(result: Any) -> Any:
        if type(result) is not np.ndarray and not isinstance(result, np.generic):
            return result
        if any(result is out for out in outputs) or (any_dtype and result.dtype not in SUPPORTED):
            return result
        if isinstance(result, np.ndarray):
            for x in arrays:
                if result is given[id(x)]:
                    return x
                if np.may_share_memory(result, x._view):
                    return Array._make(as_values(result), x._storage, False)
        return _adopted(result, device)

    apply(_op(name), *arrays, run=run, device=device)
    return map_leaves(wrap, results[0])


def _adopted(result: Any, device: Device) -> Array:
    values = as_values(result)
    return adopt(
        values if device is CPU else np.array(values), device, isinstance(result, np.generic)
    )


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
