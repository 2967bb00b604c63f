"""Count elements, or add up their weights, by the number of their bin."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, kind
from ..._context.errors import Declined
from ..._context.settings import setting
from ..._runtime import costs
from ..._schedule import placement, routes
from ..._schedule.dispatch import apply
from ..._schedule.op import Op
from ..copy import runs
from ..copy.fill import full
from ..copy.operations import cast
from ..elementwise import fused
from ..gather import strips
from ..reduce.operations import SUM
from .search import FLOAT64, INT64

_BITS = 10  # Of a digit.
_DIGITS = (3, 6, 9, 12)  # That one pass takes. There are few choices, since each is a program.
_ROWS, _CELLS = 128, 512  # Of one product.
_WIDEST = 512
_MOST_PASSES = 64
MOST_BINS = _MOST_PASSES * _ROWS * _CELLS
_TYPICAL_EXTENT = (1025, 4096 - 1000)  # Weights from 2**-23 to 8, with all their bits.
_CYCLES_PER_DIGIT = 14


def patience(op: Op, *operands: Any, **params: Any) -> float:
    """Return the seconds beyond which the call is better left to the host.

    The values decide how many passes it takes, which placement could not know.
    """
    if setting("placement") != "auto":
        return math.inf
    arrays = [x for x in (*operands, *params.values()) if isinstance(x, Array)]
    download = sum(x._storage.download_seconds(x._view) for x in arrays)
    return 2 * (placement.host_seconds(op, operands, params) + download)


def _grid(bins: int, digits: int) -> tuple[int, int]:
    """Return the rows and columns with the fewest marks to make, or else the largest grid."""
    widths = [1 << bit for bit in range((_CELLS // max(1, digits)).bit_length())]
    grids = [(-(-bins // width), width) for width in widths if bins <= _ROWS * width]
    return min(grids, key=lambda g: g[0] + g[1] * (1 + digits), default=(_ROWS, widths[-1]))


def _float_units(weights: Array) -> tuple[int, list[int]]:
    """Return the digits in a pass, and for each pass the biased exponent of its first digit."""
    found, cut = routes.empty((strips.LANES, 2), np.int32), strips.cut(weights.size, 4 * _WIDEST)
    reads = weights, strips.params(weights.size, [strips.offset(weights)])
    routes.launch("bins.extents", [found], reads, cut, seconds=strips.seconds(cut, 28, 8))
    highest, depth = map(int, routes.wait_for(found, assume=_TYPICAL_EXTENT).max(axis=0))
    if highest == 2047:
        raise Declined("a weight is infinite or NaN")
    lowest = 4096 - depth if highest else 1
    needed = -(-(max(1, highest) + 53 - lowest) // _BITS)
    digits = next((count for count in _DIGITS if count >= needed), _DIGITS[-1])
    return digits, list(range(lowest, lowest + needed * _BITS, digits * _BITS))


def _real_totals(
    indices: Array, weights: Array | None, bins: int, limit: float, first: int
) -> Array:
    size, room = indices.size, strips.padded(indices.size)
    are_floats = weights is not None and kind(weights.dtype) == "f"
    digits, units = 0, [0]
    if weights is not None:
        weights = strips.with_room(cast(weights, FLOAT64 if are_floats else INT64), room)
        digits, units = _float_units(weights) if are_floats else (-(-64 // _BITS), units)
    grid, cut = _grid(runs.rounded_up(bins), digits), strips.cut(size, _WIDEST)
    each, cells = math.prod(grid), grid[1] * max(1, digits)
    starts = range(0, bins, each)
    if len(units) * len(starts) > _MOST_PASSES:
        raise Declined("there are too many bins, or the weights span too many digits")
    marks = (grid[0] + grid[1] + grid[1] * digits) / 2 + _CYCLES_PER_DIGIT * digits + 12
    seconds = strips.seconds(cut, max(28, marks + cells * bool(digits) / 9), 12)
    if len(units) * len(starts) * (seconds + costs.LAUNCH_SECONDS) > limit:
        raise Declined("quicker on the host, with so many bins or digits")

    pitch, lines = each * runs.rounded_up(len(starts)), max(1, digits)
    sums = routes.empty((len(units), 2, lines, pitch), _dtype(weights))
    indices = strips.with_room(indices, room)
    offsets = [strips.offset(indices), 0 if weights is None else strips.offset(weights)]
    constants = cut, indices.itemsize // 4, grid, lines, are_floats, pitch
    for (band, unit), start in itertools.product(enumerate(units), starts):
        to = 2 * (band * 2 * lines * pitch + start)
        params = strips.params(size, [*offsets, -first - start, to, unit])
        reads = indices, indices if weights is None else weights, params
        routes.launch("bins.add_up", [sums], reads, *constants, digits > 0, seconds=seconds)
    total = apply(SUM, sums, axis=(0, 1, 2), dtype=None, keepdims=False)
    return routes.restride(total, lambda values: values[:bins])


def _dtype(weights: Array | None) -> DType:
    if weights is None or kind(weights.dtype) in "biu":
        return INT64
    return np.dtype(np.complex128) if kind(weights.dtype) == "c" else FLOAT64


def totals(indices: Array, weights: Array | None, bins: int, limit: float, first: int = 0) -> Array:
    """Return the count of so many numbers from `first` on, or the sum of each one's weights.

    The result is the start of a vector whose length is of a size class.
    `indices` are int32, or int64 that fit int32. Floats are summed exactly and rounded at the end,
    and integers wrap. Raise `Declined` if the kernels would take more than `limit` seconds.
    """
    if not indices.size or not bins:
        return full(0, shape=(bins,), dtype=_dtype(weights))
    if weights is None or kind(weights.dtype) != "c":
        return _real_totals(indices, weights, bins, limit, first)
    parts = [routes.restride(weights, part) for part in (np.real, np.imag)]
    real, imag = (_real_totals(indices, part, bins, limit / 2, first) for part in parts)
    return fused.evaluate(fused.Value.with_imag, real, imag)
