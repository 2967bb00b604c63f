"""SciPy's calling conventions: its checks, its `output`, and the calls that it answers itself."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

import numpy as np

from .._array.array import Array
from .._array.convert import arrays_in
from .._context.errors import Declined
from .._functions.conversion import as_arrays
from .._functions.hosted import Function, answer, read, stand_in
from .._ops.copy.operations import ASSIGN
from .._runtime.device import CPU
from .._schedule.dispatch import apply, common_device
from .._schedule.placement import fast_path_limits
from ._passes import scipys

P = ParamSpec("P")

_LEAST_WORK = 8  # For each element, in the unit of the fast path's limit.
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


def with_kernels(body: Callable[P, Array]) -> Callable[P, Array]:
    """Offer SciPy's function of the same name, with `body` for the calls that may go to the chip.

    SciPy first checks the arguments, on one element. `body` then gets an array as `input`, the
    result's dtype as `output`, and NumPy's values for the rest. It may raise `Declined`.
    """
    name, signature = body.__name__, inspect.signature(body)
    theirs, on_host = scipys(name), hosted(name)

    def on_chip(given: dict[str, Any]) -> Array:
        input, output = given.pop("input"), given.pop("output", None)
        x = as_arrays(name, input, *arrays_in([output, *given.values()]))[0]
        more = given.pop("kwargs", {})
        given = read(given | more)
        one = np.zeros((1,) * x.ndim, x.dtype)
        if _is_array(output):
            if output.shape != x.shape or not output.dtype.isnative:
                raise Declined
            dtype = theirs(one, output=one.astype(output.dtype), **given).dtype
        else:
            dtype = theirs(one, output=output, **given).dtype
        if not x.ndim or not dtype.isnative or dtype.char == "e":
            raise Declined
        result = body(x, output=dtype, **given)  # type: ignore[arg-type]
        return apply(ASSIGN, result, out=output) if _is_array(output) else result

    @functools.wraps(body)
    def call(*args: P.args, **kwargs: P.kwargs) -> Array:
        values = [*args, *kwargs.values()]
        device, (_, small, _) = common_device(name, arrays_in(values)), fast_path_limits()
        if device is not CPU and _LEAST_WORK * max(map(_size, values), default=0) > small:
            try:
                return on_chip(signature.bind(*args, **kwargs).arguments)
            except Declined:
                pass
        return on_host(*args, **kwargs)

    call.__module__ = "trnarray.ndimage"
    return call
