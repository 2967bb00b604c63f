"""Where trnarray follows the array API standard, or its own way, and a script expects NumPy's.

Each adapter takes our route for a function and then NumPy's arguments, with plain `Array`s.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._array.array import Array
from .._context.errors import Declined
from .._context.late import api
from .._runtime.device import CPU

Call = Callable[..., Any]

# Files and callbacks must not be tried twice. The others leave an order or a type open, which
# only NumPy's own code decides as NumPy does.
_NUMPYS_OWN = frozenset([
    "apply_along_axis", "apply_over_axes", "argpartition", "array2string", "array_repr",
    "array_str", "broadcast_arrays", "partition", "piecewise",
    "save", "savetxt", "savez", "savez_compressed", "unique_values",
])  # fmt: skip
_IN_DOUBLE_PRECISION = (
    "cholesky", "cond", "det", "eigh", "eigvalsh", "inv", "lstsq", "pinv", "qr", "slogdet", "solve",
    "svd", "svdvals", "tensorinv", "tensorsolve",
)  # fmt: skip
_SINGLE = {np.dtype(np.float64): np.float32, np.dtype(np.complex128): np.complex64}


def _dtype(*operands: Any) -> np.dtype[Any]:
    return np.result_type(*(x.dtype if isinstance(x, Array) else x for x in operands))


def _real_only(route: Call, x: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The standard has special cases of its own for complex infinities."""
    if _dtype(x).kind == "c":
        raise Declined
    return route(x, *args, **kwargs)


def _floor_divide(route: Call, x: Any, y: Any, /, **kwargs: Any) -> Any:
    if _dtype(x, y).kind != "f":
        return route(x, y, **kwargs)
    if kwargs or not (isinstance(y, int | float) and y and math.isfinite(y)):
        raise Declined
    return api.where(api.isinf(x), math.nan, api.floor_divide(x, y))


def _integers_only(route: Call, x: Any, y: Any, /, **kwargs: Any) -> Any:
    if _dtype(x, y).kind == "f":
        raise Declined
    return route(x, y, **kwargs)


def _clip(route: Call, /, *args: Any, **kwargs: Any) -> Any:
    """The function follows NumPy where the method follows the standard."""
    return np.clip(*args, **kwargs)


def _argsort(route: Call, a: Any, axis: int | None = -1, kind: Any = None, **kwargs: Any) -> Any:
    """NumPy's default sort orders ties in a way of its own, so ours stands only without ties."""
    if kind in ("stable", "mergesort") or kwargs.get("stable"):
        return route(a, axis=axis, kind=kind, **kwargs)
    if type(a) is not Array or a.device is CPU or a.dtype.kind != "f" or axis is None or kwargs:
        raise Declined
    order = route(a, axis=axis)
    ordered = api.moveaxis(api.take_along_axis(a, order, axis), axis, -1)
    if not api.all(ordered[..., 1:] > ordered[..., :-1]):
        raise Declined
    return order


def _in_double_precision(route: Call, /, *args: Any, **kwargs: Any) -> Any:
    """`numpy.linalg` computes in double precision, and rounds the results of single."""
    arrays = [x for x in args if isinstance(x, Array | np.ndarray)]
    single = [x for x in arrays if x.dtype.char in "fF"]
    if not single or all(x.device == "cpu" for x in arrays):
        return route(*args, **kwargs)
    if len(single) < len(arrays):
        raise Declined

    def widened(x: Any) -> Any:
        return x.astype(_dtype(x, np.float64)) if isinstance(x, Array | np.ndarray) else x

    def rounded(x: Any) -> Any:
        if isinstance(x, tuple):
            return getattr(x, "_make", tuple)(map(rounded, x))
        return x.astype(_SINGLE.get(x.dtype, x.dtype))._as_scalar(x._scalar)

    return rounded(route(*map(widened, args), **kwargs))


def _transform(route: Call, a: Any, /, *args: Any, **kwargs: Any) -> Any:
    """On `cpu` ours is SciPy's, whose zeros have other signs. After `norm`, NumPy takes `out`."""
    if getattr(a, "device", CPU) == CPU or len(args) > 3:
        raise Declined
    return route(a, *args, **kwargs)


def _in_any_order(route: Call, /, *args: Any, **kwargs: Any) -> Any:
    if "order" in kwargs:
        raise Declined
    return route(*args, **kwargs)


def _of_matrices(route: Call, a: Any, /, *args: Any, **kwargs: Any) -> Any:
    if np.ndim(a) < 2:
        raise Declined
    return route(a, *args, **kwargs)


_ADAPTERS: dict[str, Call] = {
    "argsort": _argsort,
    "clip": _clip,
    "divmod": _integers_only,
    "einsum": _in_any_order,
    "floor_divide": _floor_divide,
    "floordiv": _floor_divide,
    "ifloordiv": _integers_only,
    "atleast_1d": lambda route, *arrays: api.atleast_1d(*arrays),
    "linalg.matrix_rank": _of_matrices,
    **dict.fromkeys(("expm1", "sign", "tanh"), _real_only),
    **{f"linalg.{name}": _in_double_precision for name in _IN_DOUBLE_PRECISION},
    **{f"fft.{name}": _transform for name in np.fft.__all__ if "shift" not in name},
}


def adapted(name: str, route: Call) -> Call | None:
    """Return what gives NumPy's answer for the function `name` by `route`, if anything does."""
    if name in _NUMPYS_OWN:
        return None
    return functools.partial(_ADAPTERS[name], route) if name in _ADAPTERS else route
