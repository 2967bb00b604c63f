"""Fixed-point numbers of any precision, from which float64's products and functions are made.

An operation is told the absolute error that it may make, and takes only the digits that it needs.
The leading digits are multiplied exactly, and the rest as one float32.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from .graph import Flag, Float, select
from .limbs import CAPACITY, ZERO, Limb, power_above, regroup, total

DIGIT = 2.0**12
"""The ratio between the grids of digits of either sign, three of whose products sum exactly."""
WORD = 2.0**22
"""The same for limbs that are only added."""
_LARGEST_DIGIT = 2896
_FLOAT_ERROR = 2.0**-22  # Of a few float32 operations.


def _accumulate(columns: dict[float, Limb], limb: Limb) -> None:
    """Add a limb to the one on its grid, first carrying from the larger if the sum could round."""
    while limb.grid in columns:
        other = columns.pop(limb.grid)
        if limb.adds_exactly(other):
            limb = limb + other
            break
        smaller, larger = sorted((limb, other), key=lambda limb: limb.bound)
        carry, limb = larger.split(limb.grid * DIGIT / 2)
        columns[smaller.grid] = smaller
        _accumulate(columns, carry)
    columns[limb.grid] = limb


def _steps(size: float, error: float, ratio: float) -> int:
    """Return how many digits leave so little of `size` that float32 holds it within `error`."""
    return max(0, math.ceil(math.log(size * _FLOAT_ERROR / error, ratio) - 1e-9))


class Fixed:
    """The sum of `constant`, some exact limbs and a rounded `tail`. Its size is at most `limit`."""

    def __init__(
        self,
        limbs: Iterable[Limb],
        limit: float,
        tail: Limb = ZERO,
        constant: Fraction = Fraction(0),
    ) -> None:
        columns: dict[float, Limb] = {}
        loose = []
        for limb in limbs:
            if not limb.grid:
                loose.append(limb)
            elif limb.bound:
                _accumulate(columns, limb)
        self.limbs = [*(columns[grid] for grid in sorted(columns, reverse=True)), *loose]
        self.limit, self.tail, self.constant = limit, tail, constant
        self._digits: dict[float, tuple[list[Limb], list[Limb]]] = {}

    @classmethod
    def of(cls, value: Fraction | int) -> Fixed:
        """Return a constant."""
        return cls([], abs(float(value)), constant=Fraction(value))

    def within(self, limit: float) -> Fixed:
        """Promise a tighter limit, as after a difference, and sum the limbs that have cancelled."""
        limbs = list(self.limbs)
        while limbs:
            room = limit + self.tail.bound + abs(self.constant) + sum(x.bound for x in limbs[2:])
            if len(limbs) == 1 or room > CAPACITY * limbs[1].grid:
                limbs[0] = limbs[0].within(room + sum(x.bound for x in limbs[1:2]))
                break
            limbs[:2] = [(limbs[0] + limbs[1]).within(room)]
        return Fixed(limbs, limit, self.tail, self.constant)

    def __add__(self, other: Fixed | Fraction | int) -> Fixed:
        other = other if isinstance(other, Fixed) else Fixed.of(other)
        limbs, tail = [*self.limbs, *other.limbs], self.tail + other.tail
        return Fixed(limbs, self.limit + other.limit, tail, self.constant + other.constant)

    def __neg__(self) -> Fixed:
        return self.shifted(-1.0)

    def __sub__(self, other: Fixed | Fraction | int) -> Fixed:
        return self + -other

    def shifted(self, factor: float) -> Fixed:
        """Return the product with a power of two of either sign, which is free."""
        limbs, tail = (limb.shifted(factor) for limb in self.limbs), self.tail.shifted(factor)
        return Fixed(limbs, self.limit * abs(factor), tail, self.constant * Fraction(factor))

    def scaled(self, factor: Limb, limit: float | None = None) -> Fixed:
        """Return the exact product with a limb that is 0 or a power of two of either sign.

        A `limit` on the product must hold for each limb too, within a factor of two.
        """
        x = self.compact() if self.constant else self
        most = 2.05 * limit if limit else math.inf
        limbs, tail = ((limb * factor).within(most) for limb in x.limbs), x.tail * factor
        return Fixed(limbs, limit or self.limit * factor.bound, tail.within(most))

    def rough(self, error: float = 0.0) -> Limb:
        """Return a close float, without the limbs below `error`.

        From the top down, a sum is exact until the limbs after it cannot matter. So if they all
        have grids and none is left out, it has the right sign, and is 0 only for 0.
        """
        limbs = [*self.limbs[:1], Limb.of(float(self.constant)), *self.limbs[1:], self.tail]
        result = ZERO
        for limb in limbs:  # The sum keeps the first scale, in which it cannot overflow.
            result = limb + result if limb.bound > error else result
        return result.within(self.limit)

    def cut(
        self, grids: Sequence[float], slack: float = 0.52, spill: float = 2.0
    ) -> tuple[list[Limb], list[Limb]]:
        """Return a digit on each grid and the small limbs that are left, as `regroup` does."""
        digits, rest = regroup([*self.limbs, self.tail], grids, self.constant, slack, spill)
        digits[0] = digits[0].within(self.limit + sum(x.bound for x in (*digits[1:], *rest)))
        return digits, rest

    def compact(self, count: int = 2) -> Fixed:
        """Return the number as so many words and a tail, which is off by 2**-23 of the last."""
        top = power_above(self.limit / 1.01) / WORD
        words, rest = self.cut([top / WORD**n for n in range(count)])
        return Fixed(words, self.limit, total(reversed(rest)))

    def gridded(self) -> Fixed:
        """Return the number with a grid for every limb, so that it can cancel exactly."""
        return self if all(limb.grid for limb in self.limbs) else self.compact()

    def digits(self, count: int, ratio: float = DIGIT) -> tuple[list[Limb], list[Limb]]:
        """Return `count` digits or more, and for each the float that it and all after it make."""
        known = self._digits.get(ratio)
        if not count and not known:
            return [], [self.rough(self.limit / CAPACITY)]
        if not known or len(known[0]) < count:
            top = power_above(self.limit / (_LARGEST_DIGIT * ratio / DIGIT))
            digits, rest = self.cut([top / ratio**n for n in range(count)])
            tails = [total(reversed(rest))]
            for digit in reversed(digits):
                tails.insert(0, digit + tails[0])
            known = self._digits[ratio] = digits, tails
        return known

    def by(self, digit: Limb, error: float, ratio: float = DIGIT) -> Fixed:
        """Return the product with a limb of at most 12 bits."""
        limit = self.limit * digit.bound
        if digit.bound <= 4 * digit.grid:
            x = self.compact(max(1, _steps(limit, error, WORD)))
            return Fixed([digit * word for word in x.limbs], limit, digit * x.tail)
        count = _steps(limit, error, ratio)
        digits, tails = self.digits(count, ratio)
        return Fixed([digit * x for x in digits[:count]], limit, digit * tails[count])

    def times(self, other: Fixed, error: float) -> Fixed:
        limit = self.limit * other.limit
        count = _steps(limit, error, DIGIT)
        (a, a_tails), (b, b_tails) = self.digits(count), other.digits(count)
        if other is self:
            half = (count + 1) // 2
            pairs = ((i, j) for i in range(half) for j in range(i, count - i))
            exact = ((a[i] * a[j]).shifted(1.0 if i == j else 2.0) for i, j in pairs)
            small = [(a[i] * a_tails[max(count - i, i + 1)]).shifted(2.0) for i in range(half)]
            return Fixed(exact, limit, total([a_tails[half] * a_tails[half], *small]))
        rounded = (a[i] * b_tails[count - i] for i in reversed(range(count)))
        tail = a_tails[count] * b_tails[0] + total(rounded)
        return Fixed((a[i] * b[n - i] for n in range(count) for i in range(n + 1)), limit, tail)


def choose(flag: Flag, a: Fixed, b: Fixed) -> Fixed:
    """Return `a` where `flag` holds, and `b` elsewhere."""
    limit = max(a.limit, b.limit)
    top = power_above(limit / 1.01) / WORD
    grids, limbs = (top, top / WORD), []
    sides = [[*words, total(reversed(rest))] for words, rest in (a.cut(grids), b.cut(grids))]
    for x, y, grid in zip(*sides, (*grids, 0.0), strict=True):
        unit, bound = grid or (x if y.is_constant else y).unit, max(x.bound, y.bound)
        if x.is_constant and y.is_constant:
            lane = (flag * (x.read(unit) - y.read(unit)) + y.read(unit)).loosely()
        else:
            lane = select(flag, x.read(unit), y.read(unit))
        limbs.append(Limb(lane, unit, grid, bound) if bound else ZERO)
    return Fixed(limbs[:2], limit, limbs[2])


def inverse(x: Fixed, least: float) -> Limb:
    """Return about 1 / x, for |x| >= `least`."""
    return x.rough(least / CAPACITY).inverse(least)


def inverse_root(x: Fixed, least: float) -> Limb:
    """Return about 1 / sqrt(x) for x >= `least`, and something finite for less."""
    rough = x.rough(least / CAPACITY)
    lane: Float = rough.read(1.0).at_least(0.99 * least).rsqrt()
    return Limb(lane, 1.0, 0.0, least**-0.5)


def long_division(
    a: Fixed, b: Sequence[Limb], reciprocal: Limb, limit: float, grids: Sequence[float]
) -> tuple[list[Limb], Fixed]:
    """Return a quotient within `limit` as a digit on each grid, and the exact remainder.

    `b` is the divisor's digits. The remainder is at most 0.52 of it times the last grid.
    """
    digits, size = [], sum(digit.bound for digit in b)
    for grid in grids:
        digit = (a.rough(grid / reciprocal.bound / 512) * reciprocal).within(limit).rounded(grid)
        limit = 0.52 * grid
        a = (a + Fixed((-digit * x for x in b), 0.0)).within(limit * size)
        digits.append(digit)
    return digits, a


def divide(a: Fixed, b: Fixed, least: float, error: float, limit: float | None = None) -> Fixed:
    """Return a / b, for |b| >= `least`. `limit` bounds the quotient, if that says more."""
    limit = limit or a.limit / least
    a, digits, most, reciprocal = a.gridded(), [], limit, inverse(b, least)
    for n in range(_steps(limit, error, DIGIT)):
        grid = power_above(limit / _LARGEST_DIGIT) / DIGIT**n
        digit = (a.rough(grid * least / 512) * reciprocal).within(most).rounded(grid)
        most = 0.52 * grid
        a = (a - b.by(digit, error * b.limit)).within(most * b.limit)
        digits.append(digit)
    return Fixed(digits, limit, (a.rough() * reciprocal).within(most))


def root_digits(
    x: Fixed, reciprocal: Limb, grids: Sequence[float], error: float = 0.0
) -> tuple[list[Limb], Fixed]:
    """Return the root of `x` as a digit on each grid, and what is left of `x`, within `error`."""
    digits: list[Limb] = []
    size = most = math.sqrt(x.limit)
    for grid in grids:
        estimate = x.rough(grid / reciprocal.bound / 512) * reciprocal
        digit = estimate.shifted(0.5 if digits else 1.0).within(most).rounded(grid)
        # (s + d)**2 - s**2 = 2 d s + d**2
        growth = [*((digit * other).shifted(-2.0) for other in digits), -(digit * digit)]
        exact = [limb for limb in growth if limb.bound * _FLOAT_ERROR > error]
        # The estimate of the second digit does not allow for its own square.
        most = 0.52 * grid + (most**2 * reciprocal.bound / 2 if digits else 0.0)
        x = (x + Fixed(exact, 0.0, total(growth[len(exact) :]))).within(2 * size * most)
        digits.append(digit)
    return digits, x


def sqrt(x: Fixed, least: float, error: float) -> Fixed:
    """Return the root of x >= `least`, or of 0."""
    x = x.gridded()
    limit, reciprocal = math.sqrt(x.limit), inverse_root(x, least)
    top, count = power_above(limit / _LARGEST_DIGIT), max(2, _steps(limit, error, DIGIT))
    grids = [top / DIGIT**n for n in range(count)]
    digits, rest = root_digits(x, reciprocal, grids, error)
    return Fixed(digits, limit, (rest.rough() * reciprocal).shifted(0.5))


@functools.cache
def economised(
    series: tuple[Fraction, ...], low: float, high: float, error: float
) -> tuple[Fraction, ...]:
    """Return a shorter polynomial that is within `error` of `series` from `low` to `high`.

    Its last terms are traded for lower ones by subtracting Chebyshev polynomials (Lanczos).
    """
    start, end = (
        Fraction(math.ceil(abs(x) * 4096), 4096) * (1 if x > 0 else -1) for x in (low, high)
    )
    slope, offset = 2 / (end - start), (start + end) / (start - end)
    chebyshev, zero = [[Fraction(1)], [offset, slope]], Fraction(0)
    while len(chebyshev) < len(series):
        older, last = chebyshev[-2:]
        terms = zip([*last, zero], [zero, *last], [*older, zero, zero], strict=True)
        chebyshev.append([2 * (offset * same + slope * lower) - old for same, lower, old in terms])
    result = list(series)
    while (error := error - abs(weight := result[-1] / chebyshev[len(result) - 1][-1])) > 0:
        result = [
            c - weight * t for c, t in zip(result[:-1], chebyshev[len(result) - 1], strict=False)
        ]
    return tuple(result)


def polynomial(x: Fixed, coefficients: Sequence[Fixed | Fraction], error: float) -> Fixed:
    """Return the sum of `coefficients[n] * x**n`, for |x| < 1.

    Each step of Horner's rule has only the precision that it needs, and the first are in float32.
    """
    terms = [c if isinstance(c, Fixed) else Fixed.of(c) for c in coefficients]
    x.digits(_steps(sum(c.limit * x.limit**n for n, c in enumerate(terms) if n), error, DIGIT))
    result = terms.pop()
    while terms:
        term = terms.pop()
        allowed = error / x.limit ** len(terms)
        result = result.times(x, allowed) + term
        if terms and not _steps(result.limit, allowed, DIGIT):
            result = Fixed([], result.limit, result.rough())
    return result
