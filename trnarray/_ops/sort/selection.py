"""Find a few ranks of one long vector without sorting it all, after Floyd and Rivest (1975).

A sorted sample brackets each rank, and only the elements within the bracket are sorted. Counts
prove that the rank is among them, so an unlucky sample costs time and nothing else.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import Values
from ..._schedule import routes
from ..elementwise import fused
from ..gather.masks import Marks
from ..gather.rows import pick
from . import rows

_SAMPLED = 1 << 15
_DEVIATIONS = 5  # Of a rank in the sample. A bracket so wide misses once in a million times.


def _is_within(x: fused.Value, low: fused.Value, high: fused.Value) -> fused.Value:
    return (low <= x) & (x <= high)


def _sorted_sample(x: Array) -> Values:
    """Return some of the numbers in `x`. A stride would fall in step with an image's rows."""

    def places() -> Values:
        return np.random.default_rng(0).integers(x.size, size=_SAMPLED)

    indices = routes.table(("sample", x.size), (_SAMPLED,), np.int32, places)
    sample = routes.wait_for(rows.sorted_values(pick(x, [indices], are_valid=True)[None]), assume=0)
    return sample[~np.isnan(sample)]


def _bracket(sample: Values, share: float) -> tuple[np.generic, np.generic, float]:
    """Return bounds around the value below which `share` lies, and the share between them."""
    margin = _DEVIATIONS * (1 + math.sqrt(sample.size * share * (1 - share)))
    first, last = (math.floor(sample.size * share + side * margin) for side in (-1, 1))
    infinity = sample.dtype.type(np.inf)
    low = sample[first] if first >= 0 else -infinity
    high = sample[last] if last < sample.size else infinity
    return low, high, 2 * margin / max(1, sample.size)


def selector(x: Array, count: int) -> Callable[[int, int], Array | None]:
    """Prepare to select from a vector of floats, of which `count` are not NaN.

    The result takes two neighbouring ranks, and returns the elements from the one to the other, or
    None if the sample has misled it.
    """
    sample = _sorted_sample(x)

    def select(below: int, above: int) -> Array | None:
        low, high, share = _bracket(sample, below / count)
        before = Marks(fused.evaluate(operator.lt, x, low), assume=below).count
        within = Marks(fused.evaluate(_is_within, x, low, high), assume=2 + int(share * count))
        if not before <= below <= above < before + within.count:
            return None
        return rows.sorted_values(within.pack(x)[None])[0, below - before : above - before + 1]

    return select
