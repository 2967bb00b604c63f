"""SciPy's calling conventions: its checks, its `output`, and the calls that it answers itself."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import arrays_in
from .._context.errors import Declined
from .._functions.conversion import as_arrays
from .._functions.hosted import Function, answer, read, stand_in
from .._functions.questions import may_share_memory
from .._ops.copy.operations import ASSIGN
from .._runtime.device import CPU
from .._schedule.dispatch import apply, common_device
from .._schedule.placement import fast_path_limits
from ._passes import scipys

WITH_KERNELS: list[str] = []
"""The names of the functions that have kernels."""

_LEAST_WORK = 8  # For each element, in the unit of the fast path's limit.
_READ_TWICE = ("laplace", "gradient", "magnitude", "tophat")
_WRITTEN = ("output", "distances", "indices")


def hosted(name: str) -> Function:
    """Return the function that SciPy's of this name answers, on the host."""
    theirs = scipys(name)
    parameters = list(inspect.signature(theirs).parameters)

    def run(args: Any, kwargs: Any, out: Any) -> Any:
        return theirs(*args, **kwargs)

    def call(*args: Any, **kwargs: Any) -> Any:
        named = dict(zip(parameters, args, strict=False), **kwargs)
        written = tuple(named.get(parameter) for parameter in _WRITTEN)
        return answer(run, (args, kwargs, written), {})

    run.__name__ = f"ndimage.{name}"
    doc = f"Return what `scipy.ndimage.{name}` does. It runs on the host."
    return stand_in(call, theirs, doc, "trnarray.ndimage")


def _is_array(x: Any) -> bool:
    return isinstance(x, Array | np.ndarray)


def _size(x: Any) -> int:
    return x.size if _is_array(x) else 0


def _may_spoil_input(name: str, x: Array, output: Any) -> bool:
    """Return whether SciPy may write `output` over a part of `x` that it has yet to read."""
    if not may_share_memory(x, output):
        return False
    view = output._view if isinstance(output, Array) else output
    return name.endswith(_READ_TWICE) or view.__array_interface__ != x._view.__array_interface__


def with_kernels(body: Callable[..., Array]) -> Function:
    """Offer SciPy's function of the same name, with `body` for the calls that may go to the chip.

    SciPy first checks the arguments, on one element. `body` then gets the input as an array, the
    result's dtype, and all the others by SciPy's names, as NumPy's values. It may raise `Declined`.
    """
    name = body.__name__
    theirs, on_host = scipys(name), hosted(name)
    signature = inspect.signature(theirs)
    WITH_KERNELS.append(name)

    def on_chip(given: dict[str, Any]) -> Array:
        input, output = given.pop("input"), given.pop("output")
        x = as_arrays(name, input, *arrays_in([output, *given.values()]))[0]
        more = given.pop("kwargs", {})
        given = read(given | more)
        one = np.zeros((1,) * x.ndim, x.dtype)
        if _is_array(output):
            if (
                output.shape != x.shape
                or not output.dtype.isnative
                or _may_spoil_input(name, x, output)
            ):
                raise Declined
            dtype = theirs(one, output=one.astype(output.dtype), **given).dtype
        else:
            dtype = theirs(one, output=output, **given).dtype
        if not x.ndim or not dtype.isnative or dtype.char == "e":
            raise Declined
        result = body(x, dtype, **given)
        return apply(ASSIGN, result, out=output) if _is_array(output) else result

    def call(*args: Any, **kwargs: Any) -> Array:
        values = [*args, *kwargs.values()]
        device, (_, small, _) = common_device(name, arrays_in(values)), fast_path_limits()
        if device is not CPU and _LEAST_WORK * max(map(_size, values), default=0) > small:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            try:
                return on_chip(bound.arguments)
            except Declined:
                pass
        return on_host(*args, **kwargs)

    return stand_in(call, theirs, body.__doc__, "trnarray.ndimage")
