"""Medians and quantiles: sort each line, pick the neighbours of a rank, and blend them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..._array.array import Array
from ..._array.convert import adopt
from ..._array.dtypes import BFLOAT16, DType, Values, kind
from ..._context.errors import Declined, Invalid
from ..._schedule import routes
from ..._schedule.dispatch import apply
from ..._schedule.op import Op, elements, squares
from ..copy.operations import as_operand, cast, checked, reshaped
from ..elementwise import fused
from ..gather.operations import TAKE
from . import ranks, rows
from .ranks import Ranks

_RANK_SECONDS = 20e-9  # The host's time to find the ranks of one quantile of one line.
_LINE_ELEMENTS = 2500  # NumPy's nan forms loop over the lines in Python, each for this much work.
_LOOPED_MEDIAN_LENGTH = 600


class _Lines(NamedTuple):
    """The lines that a call reduces, as a matrix, and the shape in which they leave one value."""

    matrix: Array
    shape: tuple[int, ...]


def _lines(x: Array, axis: Any, keepdims: bool) -> _Lines:
    with checked():
        axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if not x.size:
        raise Invalid("what an empty array gives is for NumPy to say")
    if x.dtype == BFLOAT16:
        raise Declined("NumPy does not take bfloat16 for a float here")
    kept = [at for at in range(x.ndim) if at not in axes]
    inner = sorted(axes, key=lambda at: -abs(x.strides[at]))
    turned = routes.restride(x, lambda values: values.transpose([*kept, *inner]))
    shape = [1 if at in axes else n for at, n in enumerate(x.shape) if keepdims or at in kept]
    return _Lines(reshaped(turned, (math.prod(shape), -1)), tuple(shape))


def _part(x: Array, key: Any) -> Array:
    return routes.restride(x, lambda values: values[key])


def _is_number(x: fused.Value) -> fused.Value:
    return ~fused.call("isnan", x)


def _counts(matrix: Array) -> Values:
    """Wait for how many elements of each row are not NaN."""
    counts = routes.wait_for(fused.evaluate(_is_number, matrix).sum(axis=1), matrix.shape[1])
    if not counts.all():
        warnings.warn("All-NaN slice encountered", RuntimeWarning, stacklevel=2)
    return counts


def _neighbours(ordered: Array, found: Ranks) -> list[Array]:
    """Return the elements below and above, for ranks that all rows share or for each row's own."""
    (count, length), places = ordered.shape, np.stack([found.below, found.above])
    columns = routes.restride(ordered, np.transpose)
    if found.below.size == 1:
        return [_part(columns, place) for place in places.ravel().tolist()]
    if places.shape[-1] == 1:
        picked = apply(TAKE, columns, adopt(places[..., 0].copy(), ordered.device), axis=0)
    else:
        places = (places + length * np.arange(count)).astype(np.int32)
        picked = apply(TAKE, ordered, adopt(places, ordered.device), axis=None)
    return [_part(picked, 0), _part(picked, 1)]


def _as_data(values: Values, like: Array) -> Any:
    return values.flat[0] if values.size == 1 else adopt(values, like.device)


def _middle(below: fused.Value, above: fused.Value, is_pair: fused.Value, dtype: DType) -> Any:
    working = np.promote_types(dtype, np.float32)
    below, above = below.astype(working), above.astype(working)
    return fused.where(is_pair, (below + above) * 0.5, below).astype(dtype)


def _between(
    below: fused.Value, above: fused.Value, is_late: fused.Value, step: fused.Value, dtype: DType
) -> fused.Value:
    """Go from the nearer neighbour, so that the result is monotonic and exact at both."""
    return fused.where(is_late, above, below).astype(dtype) + (above - below).astype(dtype) * step


def _first(below: fused.Value, above: fused.Value, dtype: DType) -> fused.Value:
    return below.astype(dtype)


def _unless_nan(last: fused.Value, *arguments: Any) -> fused.Value:
    *operands, blend, dtype = arguments
    return fused.where(fused.call("isnan", last), last.astype(dtype), blend(*operands, dtype))


def _mean_of_pair(fraction: Values, dtype: DType) -> tuple[Callable[..., Any], list[Values]]:
    return _middle, [fraction != 0]


def _interpolation(fraction: Values, dtype: DType) -> tuple[Callable[..., Any], list[Values]]:
    is_late = fraction >= 0.5
    return _between, [is_late, np.where(is_late, -(1 - fraction), fraction).astype(dtype)]


def _reduced(
    lines: _Lines,
    locate: Callable[[Values], Ranks],
    blending: Callable[[Values, DType], tuple[Callable[..., Any], list[Values]]],
    probe: Values,
    skips_nan: bool,
) -> Array:
    """`probe` is NumPy's result for a single element, with the dtype and the quantiles' shape."""
    ordered, has_nan = rows.sorted_values(lines.matrix), kind(lines.matrix.dtype) == "f"
    dtype = probe.dtype
    if skips_nan and has_nan:
        counts = _counts(ordered)
        dtype = dtype if counts[0] else ordered.dtype  # NumPy takes the first line's dtype.
        counts = np.maximum(counts, 1)
        seconds = _RANK_SECONDS * probe.size * counts.size
        found = routes.host_step("ranks of quantiles", partial(locate, counts), seconds=seconds)
    else:
        found = locate(np.array(ordered.shape[1:]))
    blend, data = (_first, []) if found.fraction is None else blending(found.fraction, probe.dtype)
    operands = [*_neighbours(ordered, found), *(_as_data(values, ordered) for values in data)]
    if has_nan and not skips_nan:
        last = _part(ordered, np.s_[:, -1])
        result = fused.evaluate(_unless_nan, last, *operands, constants=(blend, probe.dtype))
    else:
        result = fused.evaluate(blend, *operands, constants=(probe.dtype,))
    return reshaped(cast(result, dtype), probe.shape + lines.shape)


def _probe(function: Callable[..., Any], x: Array, **params: Any) -> Values:
    """Have NumPy check the arguments, on one element."""
    with checked():
        return np.asarray(function(np.ones(1, x.dtype), **params))


def _median(function: Callable[..., Any], x: Any, *, axis: Any, keepdims: bool) -> Array:
    x = as_operand(x)
    lines, probe = _lines(x, axis, keepdims), _probe(function, x)
    return _reduced(lines, ranks.of_median, _mean_of_pair, probe, function is np.nanmedian)


def _quantile(
    function: Callable[..., Any], x: Any, *, q: Any, axis: Any, method: str, keepdims: bool
) -> Array:
    x = as_operand(x)
    probe = _probe(function, x, q=q, method=method)
    q = np.asarray(np.true_divide(q, 100) if "percentile" in function.__name__ else q)
    if not q.size or (q.dtype.kind != "f" and (q.dtype.kind == "b" or method != "linear")):
        raise Invalid("what such a q gives is for NumPy to say")
    locate = partial(ranks.of_quantiles, q=q.reshape(-1, 1), method=method)
    skips_nan = function in (np.nanquantile, np.nanpercentile)
    return _reduced(_lines(x, axis, keepdims), locate, _interpolation, probe, skips_nan)


def _looped_elements(x: Any, *, axis: Any, shortest: int = 0, **params: Any) -> float:
    shape = getattr(x, "shape", ())
    try:
        length = math.prod(shape[at] for at in normalize_axis_tuple(axis, len(shape)))
    except (TypeError, ValueError):  # One line, or an error for the routes to report.
        return elements(x)
    return elements(x) * (1 + (_LINE_ELEMENTS / length if length > shortest else 0))


def _op(function: Callable[..., Any], work: Callable[..., float] = elements, **params: Any) -> Op:
    route = partial(_quantile if params else _median, function)
    sample = squares(1, axis=-1, keepdims=False, **params)
    return Op(function.__name__, function, route, work, sample, order="host")


MEDIAN = _op(np.median)
NANMEDIAN = _op(np.nanmedian, partial(_looped_elements, shortest=_LOOPED_MEDIAN_LENGTH))
QUANTILE = _op(np.quantile, q=0.3, method="linear")
PERCENTILE = _op(np.percentile, q=30, method="linear")
NANQUANTILE = _op(np.nanquantile, _looped_elements, q=0.3, method="linear")
NANPERCENTILE = _op(np.nanpercentile, _looped_elements, q=30, method="linear")
