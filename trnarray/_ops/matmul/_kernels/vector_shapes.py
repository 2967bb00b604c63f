"""How the host describes a float64 matrix times a vector to the kernel `wide_vector.floats`."""

from typing import NamedTuple

SLOTS = 62
"""The floats that a chunk leaves for each result: 60 exact sums, the tail, and the exponent."""

BIAS = 2100
"""Taken from the sum of two exponent fields, so that float16 holds every sum that matters."""

ZERO, NOT_FINITE = -30_000, 9000
"""The exponents that stand for these elements of the vector."""


class VectorShape(NamedTuple):
    """One launch. A strip is `tiles` times `height` results, and a chunk `blocks` times 128 terms.

    Each core makes `trips`, each over one chunk of so many `strips`. The matrix `is_turned` if a
    result's terms are contiguous; `pitch` is its other stride, and `step` the vector's, in words.
    """

    results: int
    height: int
    tiles: int
    chunks: int
    blocks: int
    strips: int
    trips: int
    is_turned: bool
    pitch: int
    step: int

    @property
    def width(self) -> int:
        """The results in a strip."""
        return self.height * self.tiles

    @property
    def fold(self) -> int:
        """The results in a partition while the chunks are added up."""
        return max(1, min(self.results // 256, 6144 // (self.chunks * SLOTS)))


class Report(NamedTuple):
    """Maxima for each partition of each core. The least exponents are negated."""

    greatest_of_vector: float
    least_of_vector: float
    not_finite_in_matrix: float
    least_of_results: float
