"""Which planes an operand is cut into, and which of their products are summed.

A row of float64 is scaled by a power of two and written in signed digits of base 256:
x = d[0] + d[1] / 256 + ... Let r[i] be what is left of x after i digits. With n digits,

    a * b = sum(a.d[i] * b.d[j] for i + j < n)                       summed exactly
          + sum(a.d[i] * b.r[n - i] for i < n) + a.r[n] * b.r[0]     the tail

holds with nothing left out, as in Ozaki's first scheme. The tail is 256 ** n times smaller than
the whole, so float32 sums it well enough, and two float16 planes hold enough of each remainder.
That makes 8 n + 24 bits from 21 products for n = 4, where digits alone would take 28. One
operand, the heavy one, needs all its remainders; the light one needs only its last.

Integers are cut into one digit for each byte, and every product that reaches the result is exact.
"""

import functools
from typing import NamedTuple

from ...._array.dtypes import DType

Pairs = tuple[tuple[int, int], ...]

BLOCK = 128
"""Steps of the inner axis in one instruction of the Tensor Engine."""

USUAL_DIGITS = 4
MOST_DIGITS = 10
"""Digits come in pairs. With more, the guard would trust the floor of the magnitudes' plane."""

# The error of an entry, in units of the last bit of the tail's typical term (128 * 128): this
# many for each term, from rounding the remainders, and a multiple of the tail's own partial sums.
_ERROR_PER_TERM = 8
_ERROR_PER_SUM = 32


class Cut(NamedTuple):
    """An operand's planes: digits, then remainders from the last, then magnitudes for the guard."""

    digits: int
    rests: int = 0
    has_magnitudes: bool = False

    @property
    def planes(self) -> int:
        return self.digits + 2 * self.rests + self.has_magnitudes


class Scheme(NamedTuple):
    """`exact` holds (level, products, how many of them PSUM sums exactly) for each diagonal."""

    left: Cut
    right: Cut
    exact: tuple[tuple[int, Pairs, int], ...]
    tail: Pairs = ()

    @property
    def products(self) -> int:
        exact = sum(len(pairs) for _, pairs, _ in self.exact)
        return max(1, exact + len(self.tail) + self.left.has_magnitudes)

    def drains(self, blocks: int) -> int:
        """Return how often the exact sums over this many blocks must leave PSUM."""
        return sum(-(-blocks * len(pairs) // limit) for _, pairs, limit in self.exact)


def _exact_run(bounds: list[int]) -> int:
    """Return how many blocks in a row, whose terms have these bounds in turn, stay within 2**24."""
    run = 1
    while all(
        BLOCK * sum(bounds[(start + k) % len(bounds)] for k in range(run + 1)) <= 2**24
        for start in range(len(bounds))
    ):
        run += 1
    return run


def _digit_bound(index: int) -> int:
    """The leading digit's bound is on its root mean square, which serves by Cauchy and Schwarz."""
    return 119 if index == 0 else 128 if index % 2 else 132


@functools.cache
def for_floats(digits: int, guarded: bool, left_is_heavy: bool) -> Scheme:
    """Return the scheme that keeps `8 * digits + 24` bits."""
    exact = []
    for diagonal in range(digits):
        pairs = tuple((i, diagonal - i) for i in range(diagonal + 1))
        limit = _exact_run([_digit_bound(i) * _digit_bound(j) for i, j in pairs])
        exact.append((-diagonal, pairs, limit))
    # The small halves go first, so that fewer sums are rounded at full size.
    tail = [(digits + 1, 3 * digits), (digits, 3 * digits + 1)]
    tail += [(i, digits + 2 * i + 1) for i in range(digits)]
    tail += [(i, digits + 2 * i) for i in range(digits + 1)]
    light, heavy = Cut(digits, 1, guarded), Cut(digits, digits + 1, guarded)
    if left_is_heavy:
        return Scheme(heavy, light, tuple(exact), tuple((j, i) for i, j in tail))
    return Scheme(light, heavy, tuple(exact), tuple(tail))


@functools.cache
def for_integers(dtype: DType) -> Scheme:
    """Return the scheme that is exact modulo the dtype's width. bool needs no exact sum."""
    levels = range(0 if dtype.kind == "b" else dtype.itemsize)
    limit = _exact_run([128 * 128])
    exact = tuple((n, tuple((i, n - i) for i in range(n + 1)), limit) for n in levels)
    return Scheme(Cut(dtype.itemsize), Cut(dtype.itemsize), exact)


def needed_size(digits: int, depth: int, tolerance: float) -> tuple[float, float]:
    """Return (floor, slope). An entry is good if |A||B| >= floor + slope * its tail's sums."""
    unit = 2.0 ** -(8 * digits + 24) / tolerance
    return _ERROR_PER_TERM * depth * 128**2 * unit, _ERROR_PER_SUM * unit
