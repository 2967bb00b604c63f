"""IEEE float64, bit for bit: with subnormals, infinities, NaN and signed zeros.

A `Double` is recorded in whichever form each operation wants: the two words of memory for what
looks at bits, `unpacked.Parts` for arithmetic, and `quick.Quick` under `precision.FAST`.
"""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable, Iterator
from typing import Any

from . import float32, integers, precision, quick, unpacked
from .graph import SIGN, Flag, Float, Lazy, Small, Word, select, unless
from .integers import Long
from .limbs import Limb
from .quick import Quick
from .unpacked import BIAS, GRIDS, REGULAR, Parts, Sum

DIGITS = 53
MAX_EXPONENT = 1023


class Double(Lazy):
    """A float64, made from its two words, which iterating gives back. `+ - * /` round correctly."""

    value: float | None = None
    """That of a constant."""

    def __init__(
        self,
        low: Word | None = None,
        high: Word | None = None,
        *,
        is_normal: bool = False,
        **makers: Any,
    ) -> None:
        """`makers` say how to record some of the forms. The others follow from those.

        If the number `is_normal`, that is its cheapest form, and its mantissa is not below 1.
        """
        self._makers: dict[str, Callable[[], Any]] = makers
        self.is_normal = is_normal
        if low is not None and high is not None:
            self._makers["words"] = lambda: Long(low.word, high.word)
        self.is_packed = "words" in self._makers

    @classmethod
    def of(cls, value: float) -> Double:
        """Return a constant."""
        low, high = map(Word.of, struct.unpack("<ii", struct.pack("<d", value)))
        number = cls(low, high)
        number.value = float(value)
        return number

    @classmethod
    def from_parts(cls, parts: Parts) -> Double:
        return cls(parts=lambda: parts)

    @classmethod
    def from_sum(cls, total: Sum, may_be_subnormal: bool = True) -> Double:
        normal = functools.cache(lambda: total.rounded(normal=True))
        parts = functools.partial(total.rounded, normal=False) if may_be_subnormal else normal
        return cls(is_normal=True, parts=parts, normal=normal)

    @classmethod
    def from_quick(cls, value: Quick) -> Double:
        parts, normal = (functools.partial(value.rounded, normal) for normal in (False, True))
        return cls(parts=parts, normal=normal, quick=lambda: value)

    def _form(self, name: str, otherwise: Callable[[], Any]) -> Any:
        return self._makers.get(name, otherwise)()

    @functools.cached_property
    def words(self) -> Long:
        return self._form("words", lambda: Long(*unpacked.pack(self.parts)))

    @functools.cached_property
    def parts(self) -> Parts:
        return self._form("parts", lambda: unpacked.unpack(*self.words))

    @functools.cached_property
    def normal(self) -> Parts:
        return self._form("normal", lambda: unpacked.normalised(self.parts))

    @property
    def either(self) -> Parts:
        """`normal` or `parts`, whichever is cheaper."""
        return self.normal if self.is_normal else self.parts

    @property
    def kind(self) -> Float:
        """That of `unpacked.Parts`, from a form that is in use if there is one."""
        return (self.normal if "normal" in vars(self) else self.either).kind

    @property
    def is_only_packed(self) -> bool:
        """Whether its class is quicker to read from the words than from `kind`."""
        return self.is_packed and not {"parts", "normal"} & vars(self).keys()

    @functools.cached_property
    def quick(self) -> Quick:
        if self.is_packed and "parts" not in self._makers:
            return self._form("quick", lambda: quick.unpack(*self.words))
        return self._form("quick", lambda: quick.from_parts(self.parts))

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)

    @property
    def low(self) -> Word:
        return self.words.low

    @property
    def high(self) -> Word:
        return self.words.high

    @property
    def biased(self) -> Small:
        """The field of the exponent."""
        return self.high.field(20, 11)

    def as_stored(self) -> Double:
        """Return the number in the limbs that it would have if it came from memory.

        Limbs can hold one number in several ways. The last bit of a function that is not correctly
        rounded could tell them apart, and so would depend on where a chain ends.
        """
        if "parts" not in self._makers or precision.is_fast():
            return self
        return Double.from_parts(unpacked.as_unpacked(self.parts))

    def selected(self, flag: Flag, other: Double) -> Double:
        if self.is_packed and other.is_packed:
            return Double(*select(flag, self.words, other.words))
        return _each_form([self, other], lambda a, b: select(flag, a, b))

    def guarded(self, outside: Flag) -> Double:
        if self.is_packed:
            return Double(*unless(outside, self.words))
        return _each_form([self], lambda form: unless(outside, form))

    def signed(self, sign: Word | None) -> Double:
        """Return the number negated where the top bit of `sign` is set, or else everywhere."""

        def changed(form: Any) -> Any:
            if isinstance(form, Long):
                return Long(form.low, form.high ^ (SIGN if sign is None else sign & SIGN))
            return -form if sign is None else form.signed(sign)

        return _each_form([self], changed)

    @property
    def sign_word(self) -> Word:
        """A word whose top bit is the sign."""
        return self.high if self.is_packed else self.kind.bits

    def __neg__(self) -> Double:
        return self.signed(None)

    def __abs__(self) -> Double:
        return (
            Double(self.low, self.high & ~SIGN) if self.is_packed else self.signed(self.sign_word)
        )

    def __add__(self, other: Any) -> Double:
        return add(self, _double(other))

    def __sub__(self, other: Any) -> Double:
        return add(self, -_double(other))

    def __mul__(self, other: Any) -> Double:
        return multiply(self, _double(other))

    def __truediv__(self, other: Any) -> Double:
        return divide(self, _double(other))


def _each_form(numbers: list[Double], change: Callable[..., Any]) -> Double:
    """Return the number whose every form is `change` of that form of `numbers`."""
    names = ["parts", "quick"]
    names += ["words"] * all(x.is_packed for x in numbers)
    names += ["normal"] * (len(numbers) == 1 or all("normal" in x._makers for x in numbers))

    def maker(name: str) -> Any:
        return lambda: change(*(getattr(x, name) for x in numbers))

    makers: dict[str, Any] = {name: maker(name) for name in names}
    return Double(is_normal=all(x.is_normal for x in numbers), **makers)


def _double(x: Double | float) -> Double:
    return x if isinstance(x, Double) else Double.of(x)


constant = Double.of


def signbit(x: Double) -> Flag:
    return x.sign_word.small < 0


def is_zero(x: Double) -> Flag:
    return (x.high << 1 | x.low).is_zero() if x.is_only_packed else float32.is_zero(x.kind)


def isfinite(x: Double) -> Flag:
    return x.biased != 2047 if x.is_only_packed else float32.isfinite(x.kind)


def isinf(x: Double) -> Flag:
    if x.is_only_packed:
        return (x.high << 12 | x.low).is_zero() & (x.biased == 2047)
    return float32.isinf(x.kind)


def _fields(x: Double) -> list[Float]:
    """Return the bits of |x| in four floats: for each word, its last byte after the others."""
    words = (x.high & (SIGN - 256), x.high & 255, x.low & -256, x.low & 255)
    return [word.to_float(signed=False) for word in words]


def isnan(x: Double) -> Flag:
    if x.is_only_packed:
        top, next_byte, *_ = _fields(x)
        return (top - float(2047 << 20) + next_byte) * 2.0**33 + x.low.to_float(signed=False) > 0
    return x.kind.bits.bit(22)


def copysign(x: Double, y: Double) -> Double:
    return x.signed(x.sign_word ^ y.sign_word)


def negated_where(flag: Flag, x: Double) -> Double:
    return x.signed(flag << 31)


def exponent(x: Double) -> Small:
    """Return floor(log2 |x|), but -1023 for subnormals and 0, and 1024 if `x` is not finite."""
    return x.biased - 1023


def unpack(x: Double) -> tuple[Long, Small]:
    """Return m < 2**53 and e, with |x| = m * 2**(e - 1075)."""
    return Long(x.low, x.high & 0xFFFFF | x.biased.at_most(1) << 20), x.biased.at_least(1)


def add(a: Double, b: Double) -> Double:
    if a is b:
        return _shifted(a, 1, None)
    if precision.is_fast():
        return Double.from_quick(quick.add(a.quick, b.quick))
    return Double.from_sum(unpacked.add(a.either, b.either))


def places_of(value: float | None) -> int | None:
    """Return k if |value| is 2**k, and a product with it has a short way."""
    fraction, power = math.frexp(value or 0.0)
    return power - 1 if abs(fraction) == 0.5 and abs(power - 1) <= unpacked.MAX_PLACES else None


def _shifted(x: Double, places: int, sign: float | None) -> Double:
    """Return x * 2**places, negated if `sign` is negative."""
    x = -x if sign and sign < 0 else x
    if not places:
        return x
    if precision.is_fast():
        return Double.from_quick(x.quick.shifted(places))
    if places < 0:
        return Double.from_parts(unpacked.halved(x.either, -places))
    if not x.is_normal:
        high, middle, low = x.parts.limbs()
        return Double.from_sum(Sum(high, middle, low, x.parts.power + places, x.parts.kind))
    form = unpacked.doubled(x.normal, places)
    return Double(is_normal=True, normal=lambda: form, parts=lambda: unpacked.denormalised(form))


def multiply(a: Double, b: Double) -> Double:
    for x, factor in ((a, b.value), (b, a.value)):
        if (places := places_of(factor)) is not None:
            return _shifted(x, places, factor)
    if precision.is_fast():
        return Double.from_quick(quick.multiply(a.quick, b.quick))
    return Double.from_parts(unpacked.multiply(a.normal, b.normal))


def divide(a: Double, b: Double) -> Double:
    if (places := places_of(b.value)) is not None:
        return _shifted(a, -places, b.value)
    if precision.is_fast():
        return Double.from_quick(quick.divide(a.quick, b.quick))
    return Double.from_parts(unpacked.divide(a.normal, b.normal))


def reciprocal(x: Double) -> Double:
    return divide(constant(1), x)


def sqrt(x: Double) -> Double:
    if precision.is_fast():
        return Double.from_quick(quick.sqrt(x.quick))
    return Double.from_sum(unpacked.sqrt(x.normal), may_be_subnormal=False)


def scaled(x: Double, power: Small) -> Double:
    """Return x * 2**power."""
    form = x.normal
    special = unpacked.vanished(form.kind)
    return Double.from_parts(unpacked.rounded(form.mantissa(), 1.0, form.power + power, special))


def _order(a: Double, b: Double) -> tuple[Float, Flag, Flag | None]:
    """Return a float with the sign of a - b, where that is NaN, and where it is inf - inf."""
    if a.is_only_packed and b.is_only_packed:
        left, right = ([field * x.high.unit() for field in _fields(x)] for x in (a, b))
        return integers.order_of_fields(left, right), isnan(a) | isnan(b), None
    if a.value == 0 or b.value == 0:
        x, sign = (a, 1.0) if b.value == 0 else (b, -1.0)
        return x.kind * sign, isnan(x), None
    same_infinity = (a.kind.bits ^ b.kind.bits).is_zero() & float32.isinf(b.kind)
    return *unpacked.order(a.parts, b.parts), same_infinity


def less(a: Double, b: Double) -> Flag:
    gap, undefined, _ = _order(a, b)
    return (gap < 0) > undefined


def less_equal(a: Double, b: Double) -> Flag:
    gap, undefined, same = _order(a, b)
    return (gap <= 0) > undefined if same is None else ((gap <= 0) > undefined) | same


def equal(a: Double, b: Double) -> Flag:
    gap, undefined, same = _order(a, b)
    return (gap == 0) > undefined if same is None else ((gap == 0) > undefined) | same


def maximum(a: Double, b: Double) -> Double:
    return select(less(b, a) | isnan(a), a, b)


def minimum(a: Double, b: Double) -> Double:
    return select(less(a, b) | isnan(a), a, b)


def sign(x: Double) -> Double:
    return select(isnan(x), x, select(is_zero(x), 0.0, copysign(constant(1), x)))


def _to_integer(x: Double, away: Flag | None) -> Double:
    """Round away from zero where `away` holds and toward it elsewhere; without it, to nearest."""
    bits, whole = Long(*x), Long.of(-1) << (1075 - x.biased).at_least(0).at_most(52)
    if away is None:
        unit = whole & ~(whole << 1) & Long.of(-2)
        bits = (bits + (~whole >> 1)).plus(~(bits & unit).is_zero())
        one = (x.biased == 1022) > (x.high << 12 | x.low).is_zero()
    else:
        bits = bits + select(away, ~whole, 0)
        one = away > is_zero(x)
    below_one = Double(Word.of(0), x.high & SIGN | (one * 1023) << 20)
    return select(x.biased < 1023, below_one, Double(*(bits & whole)))


def rint(x: Double) -> Double:
    return _to_integer(x, None)


def floor(x: Double) -> Double:
    return _to_integer(x, signbit(x))


def ceil(x: Double) -> Double:
    return _to_integer(x, ~signbit(x))


def trunc(x: Double) -> Double:
    return _to_integer(x, Flag.of(0))


def nextafter(x: Double, toward: Double) -> Double:
    away = less(x, toward) ^ signbit(x)
    moved = Double(*(Long(*x) + select(away, Long.of(1), Long.of(-1))))
    moved = select(is_zero(x), copysign(constant(5e-324), toward), moved)
    return select(isnan(x) | isnan(toward), math.nan, select(equal(x, toward), toward, moved))


def from_float32(x: Float) -> Double:
    """Return the same number."""
    mantissa, power = float32.frexp(x)
    bits, finite, zero = mantissa.bits, float32.isfinite(x), float32.is_zero(x)

    def words() -> Long:
        biased = select(finite, select(zero, 0, power + 1023), 2047)
        return Long(bits << 29, bits & SIGN | biased << 20 | bits.field(3, 20))

    @functools.cache
    def parts() -> Parts:
        high, rest = Limb(mantissa, 1.0, 2.0**-23, 2.0).split(GRIDS[0])
        kind = (bits & -(1 << 23)).as_float * REGULAR + unpacked.vanished(mantissa)
        limbs = high.units(GRIDS[0]), rest.units(GRIDS[1]), Small.of(0)
        return Parts(*limbs, ~zero * (power + BIAS), kind)

    return Double(is_normal=True, words=words, parts=parts, normal=parts)


def from_flag(x: Flag) -> Double:
    zero = Small.of(0)
    parts = Parts(x * (1 << 20), zero, zero, x * BIAS, x * REGULAR)
    return Double(zero, x * (1023 << 20), parts=lambda: parts, normal=lambda: parts)


def to_float32(x: Double, to_odd: bool = False) -> Float:
    """Round to nearest even; or `to_odd`, which a second rounding to fewer digits cannot tell."""
    bits, biased = unpack(x)
    leading = bits.high << 4 | bits.low >> 28  # 24 digits and a guard.
    shift = (897 - biased).at_least(0).at_most(31)
    kept = leading >> shift
    sticky = ((leading << 1) << (shift ^ 31) | bits.low << 4).small != 0
    if to_odd:
        digits = (kept >> 1 | kept & 1 | sticky).small
    else:
        digits = (kept >> 1).small + ((kept >> 1 | sticky) & kept & 1).small
    field = (biased - 897).at_least(0) + digits.field(23, 9)
    magnitude = select(field > 254, 0x7F800000, field << 23 | digits & 0x7FFFFF)
    return (magnitude | x.high & SIGN | isnan(x) << 22).as_float


def from_integer(x: Long, signed: bool) -> Double:
    """Return the nearest float64."""
    top = x.field(44, 20)
    top = integers.wrapped(top, 20, signed=True).small if signed else top
    pieces = (top, x.field(22, 22), x.field(0, 22))
    high, middle, low = map(Limb.counting, pieces, (2.0**-20, 2.0**-42, 2.0**-64), [2**22] * 3)
    return Double.from_sum(Sum(high, middle, low, BIAS + 64, Float.of(0)), may_be_subnormal=False)


def to_integer(x: Double) -> Long:
    """Truncate toward zero and wrap, for |x| < 2**64."""
    magnitude = (unpack(x)[0] << 11) >> (1086 - x.biased).at_least(0).at_most(63)
    return integers.negated_where(signbit(x), select(x.biased < 1023, 0, magnitude))
