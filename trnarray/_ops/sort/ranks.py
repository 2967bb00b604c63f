"""Where a quantile lies among sorted values, by each of NumPy's methods.

Most are from Hyndman and Fan (1996). Several jump at a whole rank, so each rounds as NumPy's does.
"""

from typing import NamedTuple

import numpy as np

from ..._array.dtypes import Values

# The parameters alpha and beta, which are equal except in the first.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


class Ranks(NamedTuple):
    """The two neighbours, and how far to go from one to the other, unless the first is picked."""

    below: Values
    above: Values
    fraction: Values | None


def _whole_rank(n: Values, last: Values, q: Values, method: str) -> Values | None:
    """Return the rank of the answer, if the method picks an element."""
    if method in _ROUNDINGS:
        return np.asarray(_ROUNDINGS[method](last * q))
    if method == "inverted_cdf":
        return np.asarray(np.ceil(n * q - 1))
    if method == "closest_observation":  # Half-way, the even one wins, counting from 1.
        rank = n * q - 1 - 0.5
        return np.asarray(np.floor(rank) + (rank % 2 != 1))
    return last * q if method == "linear" and q.dtype.kind != "f" else None


def of_quantiles(counts: Values, *, q: Values, method: str) -> Ranks:
    """Return the ranks of `q` among `counts` values."""
    dtype = q.dtype if q.dtype.kind == "f" else np.dtype(float)
    n, last = counts.astype(dtype), (counts - 1).astype(dtype)

    def clipped(rank: Values) -> Values:
        return np.asarray(np.clip(rank.astype(np.intp), 0, counts - 1))

    if (whole := _whole_rank(n, last, q, method)) is not None:
        return Ranks(clipped(whole), clipped(whole), None)
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        rank = n * q + (alpha + q * (1 - alpha - beta)) - 1
    else:
        rank = n * q - 1 if method == "averaged_inverted_cdf" else last * q
    below = np.floor(rank)
    fraction = rank - below
    if method == "midpoint":
        fraction = np.where(fraction == 0, 0, 0.5)
    elif method == "averaged_inverted_cdf":
        fraction = np.where(fraction == 0, 0.5, 1)
    return Ranks(clipped(below), clipped(below.astype(np.intp) + 1), np.asarray(fraction, dtype))


def of_median(counts: Values) -> Ranks:
    """Return the ranks of the middle among `counts` values."""
    return Ranks((counts - 1) // 2, counts // 2, np.where(counts % 2, 0, 0.5))
