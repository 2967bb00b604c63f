"""float64 products that are carried to 56 bits and never rounded, for sums that round once."""

from __future__ import annotations

from typing import NamedTuple

from . import unpacked
from .fixed import Fixed
from .float64 import Double
from .graph import Float, Small, Word
from .limbs import Limb, regroup, total
from .unpacked import BIAS, FAR, GRIDS, REGULAR, Sum, vanished, with_field

_ERROR = 2.0**-56
_STORED_BOUNDS = 2.01, 2.0**-22, 2.0**-31


class Unrounded(NamedTuple):
    """`value * 2**(power - BIAS)`, with no limit of range. `kind` is that of `unpacked.Parts`."""

    value: Fixed
    power: Small
    kind: Float

    @classmethod
    def of(cls, x: Double) -> Unrounded:
        """Return `x` as a factor, whose value is from 1 to 2."""
        return cls(x.normal.mantissa(), x.normal.power, x.normal.kind)

    @property
    def limbs(self) -> list[Limb]:
        return [limb for limb in (*self.value.limbs, self.value.tail) if limb.bound]

    def __neg__(self) -> Unrounded:
        return Unrounded(-self.value, self.power, self.kind * -1.0)

    def times(self, other: Unrounded) -> Unrounded:
        """Return the product. That of 0 has the power 0, and so hides no other term of a sum."""
        value = self.value.times(other.value, _ERROR).shifted(0.5)
        power = (other.kind != 0) * (self.kind != 0) * (other.power + (self.power - (BIAS - 1)))
        return Unrounded(value, power, self.kind * (1 / REGULAR) * other.kind)

    def stored(self) -> list[Word]:
        """Return four words for `loaded`."""
        (first, second, third, *_), (*_, tail) = self.value.digits(3)
        limbs = first + second, third, tail
        assert first.adds_exactly(second)
        assert all(x.bound <= most for x, most in zip(limbs, _STORED_BOUNDS, strict=True))
        last = self.kind.bits & -(1 << 16) | self.power + FAR
        return [*(limb.read(1.0).loosely().bits for limb in limbs), last]

    @classmethod
    def loaded(cls, *words: Word) -> Unrounded:
        *parts, last = words
        limbs = (Limb(x.as_float, 1.0, 0.0, m) for x, m in zip(parts, _STORED_BOUNDS, strict=True))
        return cls(Fixed(limbs, 2.0), last.field(0, 16) - FAR, (last & -(1 << 16)).as_float)


def _rounded_sum(product: Unrounded, y: Double | Unrounded) -> Double:
    start = y.parts if isinstance(y, Double) else y
    terms = y.parts.limbs() if isinstance(y, Double) else y.limbs
    power = product.power.at_least(0).at_least(start.power)
    aligned = []
    for limbs, own in ((product.limbs, product.power), (terms, start.power)):
        factor = Limb(with_field(own - power, 1, 127), 1.0, 0.0, 1.0)
        aligned += [limb * factor for limb in limbs]
    (high, middle), rest = regroup(aligned, GRIDS[:2], slack=3.0)
    special = vanished(product.kind + start.kind)
    result = Sum(high, middle, total(rest).rounded(2.0**-62), power, special).rounded(normal=False)
    rough = unpacked.roughly(*result[:3])  # The sum may have underflowed.
    power, kind = unpacked.finished(rough, result.power, special)
    return Double.from_parts(result._replace(power=power, kind=kind))


def multiply_add(a: Double, x: Double, y: Double | Unrounded) -> Double:
    """Return `a * x + y`, in fewer steps than rounding twice, and within a smaller error."""
    return _rounded_sum(Unrounded.of(a).times(Unrounded.of(x)), y)


def complex_square(x: Double, y: Double) -> tuple[Double, Double]:
    """Return x**2 - y**2 and 2 x y, each rounded once."""
    a, b = Unrounded.of(x), Unrounded.of(y)
    doubled = y.normal._replace(power=y.normal.power + 1)
    imag = Double.from_parts(unpacked.multiply(x.normal, doubled))
    return _rounded_sum(a.times(a), -b.times(b)), imag
