"""Differences."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from .._core.array import Array
from .creation import as_arrays
from .elementwise import not_equal, subtract
from .manipulation import broadcast_to, concat


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Return the `n`-th differences along `axis`, after joining `prepend` and `append` to `x`."""
    if n < 0:
        raise ValueError(f"diff: n must not be negative, got {n}")
    parts = as_arrays("diff", *(part for part in (prepend, x, append) if part is not None))
    result = parts[prepend is not None]
    axis = normalize_axis_index(axis, result.ndim, "diff")
    if len(parts) > 1:
        edge = (*result.shape[:axis], 1, *result.shape[axis + 1 :])
        result = concat([part if part.ndim else broadcast_to(part, edge) for part in parts], axis)
    difference = not_equal if result.dtype == np.bool_ else subtract
    before = (slice(None),) * axis
    for _ in range(n):
        result = difference(result[(*before, slice(1, None))], result[(*before, slice(-1))])
    return result
