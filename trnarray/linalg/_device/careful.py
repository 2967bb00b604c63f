"""What every route shares: a slower method where a guard objects, and the host's memory order."""

import warnings
from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType
from ..._context.settings import overridden, setting
from ..._functions import data_types
from ..._schedule import order, routes
from . import blocks, guards

Route = Callable[..., Any]


def _parts(result: Any) -> Sequence[Any]:
    return result if isinstance(result, tuple | list) else [result]


def _like(result: Any, parts: Sequence[Any]) -> Any:
    return tuple(parts) if isinstance(result, tuple) else parts[0]


def _cast(x: Any, precision: Callable[[DType], DType]) -> Any:
    is_inexact = isinstance(x, Array) and x.dtype.kind in "fc"
    return data_types.astype(x, precision(x.dtype), copy=False) if is_inexact else x


def _escalated(quick: Route, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    """Go from single precision to double, and from there to products that keep every entry.

    Those are often slower than the host, and need new programs, so only `strict` tries them.
    """
    try:
        return quick(*operands, **params)
    except guards.Imprecise as error:
        if setting("placement") != "strict" or blocks.ENTRYWISE.get():
            raise
        dtype = error.dtype
    if blocks.is_wide(dtype):
        blocks.ENTRYWISE.set(True)
        with overridden(precision="full"):
            return quick(*operands, **params)
    guards.GIVEN.set(dtype)
    result = _escalated(quick, [_cast(x, blocks.widened) for x in operands], params)
    return _like(result, [_cast(x, blocks.narrowed) for x in _parts(result)])


def precisely(quick: Route, /, *operands: Any, **params: Any) -> Any:
    """Run `quick`, and where a guard objects, a slower method or the host."""
    return copy_context().run(_escalated, quick, operands, params)


def _stand_in(x: Any, ndim: int) -> Any:
    """Return identity matrices of two rows at most, which lie as `x` does; or zeros, as pivots."""
    if not isinstance(x, Array):
        return x
    index: Any = (*[slice(2)] * x.ndim, ...)
    corner = np.zeros_like(x._view[index])
    if x.ndim >= ndim:
        corner[...] = np.eye(*corner.shape[-2:])
    return corner


def _laid_out(x: Array, model: Any) -> Array:
    """Return `x` in memory of its own, with its axes in the order of those of `model`."""
    axes = tuple(range(x.ndim))
    if np.ndim(model) == x.ndim > 1 and not model.flags.c_contiguous:
        axes = tuple(sorted(axes, key=lambda axis: -abs(model.strides[axis])))
    turned = order.turned(x, axes)
    if not (x._storage.is_covered_by(x._view) and routes.is_dense(turned)):
        turned = routes.copied(turned)
    return order.turned_back(turned, axes)


def route(quick: Route, host: Route) -> Route:
    """Return the device route of an operation, given its first method and its host route."""

    def run(*operands: Any, **params: Any) -> Any:
        result = precisely(quick, *operands, **params)
        models: Sequence[Any] = _parts(result)
        if any(x.ndim > 1 for x in models):
            whole = {name: x for name, x in params.items() if not name.startswith("subset")}
            with warnings.catch_warnings(action="ignore"):
                models = _parts(host(*(_stand_in(x, operands[0].ndim) for x in operands), **whole))
        pairs = zip(_parts(result), models, strict=True)
        return _like(result, [_laid_out(x, model) for x, model in pairs])

    return run
