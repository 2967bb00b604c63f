"""Medians and quantiles: find the neighbours of a rank in each line, and blend them."""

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
from ..._schedule.op import Op, elements, squares
from ..copy import runs
from ..copy.operations import as_operand, cast, checked, reshaped
from ..elementwise import fused
from ..gather.masks import Marks
from ..gather.rows import pick
from . import ranks, rows, selection
from .ranks import Ranks

Locate = Callable[[Values], Ranks]

# Up to these lengths, a selection gains too little on a sort to be worth its dozen programs.
_SORTED_LENGTHS = {"float64": 1 << 20, "float32": 1 << 22}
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
    if kind(x.dtype) == "c":
        raise Declined("no kernel takes the median of complex numbers")
    kept = [at for at in range(x.ndim) if at not in axes]
    inner = sorted(axes, key=lambda at: -abs(x.strides[at]))
    turned = routes.restride(x, lambda values: values.transpose([*kept, *inner]))
    shape = [1 if at in axes else n for at, n in enumerate(x.shape) if keepdims or at in kept]
    return _Lines(reshaped(turned, (math.prod(shape), -1)), tuple(shape))


class _Neighbours(NamedTuple):
    """The elements around each quantile of each line, and how many of a line's are not NaN.

    `last` is NaN for the lines that have one. It is absent where that does not matter.
    """

    below: Array
    above: Array
    fraction: Values | None
    counts: Values
    last: Any = None


def _is_number(x: fused.Value) -> fused.Value:
    return ~fused.call("isnan", x)


def _at(ordered: Array, found: Ranks) -> tuple[Array, Array]:
    """Return the elements below and above, for ranks that all rows share or for each row's own."""
    (count, length), places = ordered.shape, np.stack([found.below, found.above])
    if found.below.size == 1:
        return ordered[:, found.below.item()], ordered[:, found.above.item()]
    if places.shape[-1] == 1:
        source, places = ordered.T, places[..., 0]
    else:
        source, places = reshaped(ordered, (-1,)), places + length * np.arange(count)
    picked = pick(source, [adopt(places.astype(np.int32), ordered.device)], are_valid=True)
    return picked[0], picked[1]


def _by_sorting(locate: Locate, skips_nan: bool, quantiles: int, matrix: Array) -> _Neighbours:
    ordered, counts = rows.sorted_values(matrix), np.array(matrix.shape[1:])
    is_float = kind(matrix.dtype) == "f"
    if skips_nan and is_float:
        counts = routes.wait_for(fused.evaluate(_is_number, ordered).sum(axis=1), assume=counts)
        seconds = _RANK_SECONDS * quantiles * counts.size
        step = partial(locate, np.maximum(counts, 1))
        found = routes.host_step("ranks of quantiles", step, seconds=seconds)
    else:
        found = locate(counts)
    last = ordered[:, -1] if is_float and not skips_nan else None
    return _Neighbours(*_at(ordered, found), found.fraction, counts, last)


def _by_selection(locate: Locate, skips_nan: bool, quantiles: int, matrix: Array) -> _Neighbours:
    """Do `_by_sorting` for one line of floats."""
    x = matrix[0]
    count = Marks(fused.evaluate(_is_number, x), assume=x.size).count
    if not count:
        return _by_sorting(locate, skips_nan, quantiles, matrix)
    counts, select, spans = np.array([count]), selection.selector(x, count), []
    found = locate(counts)
    for below, above in zip(
        found.below.ravel().tolist(), found.above.ravel().tolist(), strict=True
    ):
        if (span := select(below, above)) is None:
            return _by_sorting(locate, skips_nan, quantiles, matrix)
        spans.append(span)
    ends = routes.empty((2, quantiles, 1), x.dtype)
    lower = [(ends[0, at], span[:1]) for at, span in enumerate(spans)]
    routes.join(ends, lower + [(ends[1, at], span[-1:]) for at, span in enumerate(spans)])
    last = None if skips_nan else x.dtype.type(np.nan if count < x.size else 0)
    return _Neighbours(ends[0], ends[1], found.fraction, counts, last)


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
    locate: Locate,
    blending: Callable[[Values, DType], tuple[Callable[..., Any], list[Values]]],
    probe: Values,
    skips_nan: bool,
) -> Array:
    """`probe` is NumPy's result for a single element, with the dtype and the quantiles' shape."""
    matrix, dtype = lines.matrix, probe.dtype
    is_long = len(matrix) == 1 and matrix.size > _SORTED_LENGTHS.get(matrix.dtype.name, math.inf)
    ways = [_by_sorting, _by_selection] if is_long else [_by_sorting]
    found = routes.quickest([partial(way, locate, skips_nan, probe.size) for way in ways], matrix)
    if not found.counts.all():
        warnings.warn("All-NaN slice encountered", RuntimeWarning, stacklevel=2)
    blend, data = (_first, []) if found.fraction is None else blending(found.fraction, dtype)
    operands = [found.below, found.above, *(_as_data(values, matrix) for values in data)]
    if found.last is None:
        result = fused.evaluate(blend, *operands, constants=(dtype,))
    else:
        result = fused.evaluate(_unless_nan, found.last, *operands, constants=(blend, dtype))
    if not found.counts[0]:  # NumPy takes the dtype from the first line's result.
        result = cast(result, matrix.dtype)
    return reshaped(result, probe.shape + lines.shape)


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
    if not q.size:
        raise Invalid("what an empty q gives is for NumPy to say")
    locate = partial(ranks.of_quantiles, q=q.reshape(-1, 1), method=method)
    skips_nan = function in (np.nanquantile, np.nanpercentile)
    if skips_nan and q.ndim > 1:
        raise Declined("for a matrix q, NumPy's order of axes depends on how axis is given")
    result = _reduced(_lines(x, axis, keepdims), locate, _interpolation, probe, skips_nan)
    if skips_nan and q.ndim and result.size > q.size > 1:  # NumPy lays out line after line.
        result = runs.copied(routes.restride(result, lambda values: np.moveaxis(values, 0, -1)))
        return routes.restride(result, lambda values: np.moveaxis(values, -1, 0))
    return result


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
