"""Diagonals, and products beyond those of the main namespace."""

import itertools
from collections.abc import Sequence

from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._functions import reductions
from .._functions.conversion import as_array, as_arrays
from .._ops.copy import views
from .._schedule.dispatch import apply, view
from ._cross import CROSS


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """Return the cross products of the 3-vectors along `axis`."""
    return apply(CROSS, x1, x2, axis=axis)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """Return a read-only view of a diagonal."""
    return view(views.DIAGONAL, as_array(x), offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """Return the sum of a diagonal."""
    return reductions.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the products of all pairs of elements of two vectors."""
    a, b = as_arrays("outer", x1, x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"outer: needs two vectors, not the shapes {a.shape} and {b.shape}")
    return a[:, None] * b


def multi_dot(arrays: Sequence[ArrayLike], *, out: Array | None = None) -> Array:
    """Multiply matrices in the cheapest order. The first and the last may be vectors."""
    chain = as_arrays("multi_dot", *arrays)
    if len(chain) < 2:
        raise ValueError(f"multi_dot: needs at least two arrays, not {len(chain)}")
    first, *middle, last = chain
    if any(x.ndim != 2 for x in middle) or not {first.ndim, last.ndim} <= {1, 2}:
        raise LinAlgError(f"multi_dot: needs matrices, not the shapes {[x.shape for x in chain]}")
    sides = [len(first) if first.ndim == 2 else 1, *map(len, chain[1:])]
    sides.append(last.shape[1] if last.ndim == 2 else 1)

    # For each run of the chain: the fewest multiplications, and where its last product splits it.
    best = {(i, i + 1): (0, i) for i in range(len(chain))}
    for i, j in sorted(itertools.combinations(range(len(sides)), 2), key=lambda r: r[1] - r[0]):
        if j - i > 1:
            best[i, j] = min(
                (best[i, k][0] + best[k, j][0] + sides[i] * sides[k] * sides[j], k)
                for k in range(i + 1, j)
            )

    def product(i: int, j: int) -> Array:
        split = best[i, j][1]
        return chain[i] if j - i == 1 else product(i, split) @ product(split, j)

    result = product(0, len(chain))
    if out is None:
        return result
    out[...] = result
    return out
