"""`__array_ufunc__` and `__array_function__`: NumPy's functions, called on our arrays.

Each call goes to our function of the same name, with NumPy's meaning where the array API standard
has another. If there is no such function, NumPy answers on the host. Its shuffles ask neither.
"""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import arrays_in
from .._array.dtypes import as_dtype
from .._array.entry import Entry
from .._array.shuffles import lend_to_shuffles
from .._context.late import api
from .._context.settings import overridden
from .departures import AS_IN_NUMPY
from .hosted import Function, answer, map_leaves

_UFUNC_OPTIONS = frozenset(["out", "where", "dtype", "casting", "axis", "keepdims", "initial"])

lend_to_shuffles()


def _our_function(function: Function) -> Function | None:
    if function in AS_IN_NUMPY:
        return AS_IN_NUMPY[function]
    package, *path = function.__module__.split(".")
    ours = api.namespace if package == "numpy" else None
    for name in (*path, function.__name__):
        ours = getattr(ours, name, None)
    return ours if isinstance(ours, Entry) else None


def _our_ufunc(ufunc: np.ufunc) -> Function | None:
    if ufunc is getattr(np, ufunc.__name__, None):
        return _our_function(ufunc)
    if ufunc is getattr(sys.modules.get("scipy.special"), ufunc.__name__, None):
        return getattr(api.namespace.special, ufunc.__name__, None)
    return None


def _call(
    ours: Function | None,
    theirs: Function,
    types: Collection[type],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    if not all(issubclass(cls, Array | np.ndarray) for cls in types):
        return NotImplemented
    return ours(*args, **kwargs) if ours else answer(theirs, args, kwargs)


def array_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Answer `ufunc(...)` or one of its methods."""
    outputs = options.get("out", ())
    types = {type(x) for x in (*inputs, *outputs) if hasattr(type(x), "__array_ufunc__")}
    if len(outputs) == 1:
        options["out"] = outputs[0]
    ours = _our_ufunc(ufunc) if _UFUNC_OPTIONS.issuperset(options) else None
    if method == "__call__":
        return _call(ours, ufunc, types, inputs, options)
    return _call(getattr(ours, method, None), getattr(ufunc, method), types, inputs, options)


def array_function(
    x: Array,
    function: Function,
    types: Collection[type],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Answer a function of NumPy that found `x` among its arguments."""
    if function is np.atleast_1d:  # SciPy's solvers call it to get an ndarray for compiled code.
        return function(*map_leaves(lambda a: np.asarray(a) if isinstance(a, Array) else a, args))
    if function is np.empty_like and isinstance(kwargs.get("dtype"), list):
        as_dtype(kwargs["dtype"])  # Dask tries records, and keeps our type if they are refused.
    if arrays_in(args):
        return _call(_our_function(function), function, types, args, kwargs)
    with overridden(device=x.device):  # `x` may have come as `like=`, which is not passed on.
        return _call(_our_function(function), function, types, args, kwargs)
