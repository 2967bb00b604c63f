"""Operands that are more than a view."""

import itertools
from collections.abc import Sequence
from operator import itemgetter

from ...._array.array import Array
from ...._schedule import routes


class Rolled:
    """`numpy.roll(array, shifts, every axis)`, which is not computed."""

    __slots__ = ("array", "dtype", "shape", "shifts")

    def __init__(self, array: Array, shifts: Sequence[int]) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.shifts = tuple(int(by) % max(n, 1) for by, n in zip(shifts, self.shape, strict=True))

    def evaluate(self) -> Array:
        """Return a new array with the elements."""
        result, parts = routes.empty(self.shape, self.dtype), []
        halves = [
            [(slice(by, n), slice(0, n - by)), (slice(0, by), slice(n - by, n))]
            for by, n in zip(self.shifts, self.shape, strict=True)
        ]
        for corner in itertools.product(*halves):
            to, at = (itemgetter((*(half[side] for half in corner), ...)) for side in (0, 1))
            parts.append((routes.restride(result, to), routes.restride(self.array, at)))
        return routes.join(result, parts)
