"""Integer arithmetic in limbs: int64's sums and products, and division and powers at any width.

GpSimd's integer instructions cost five of the Vector Engine's, and have no carry. So an int64 stays
in limbs from one operation to the next, as a float64 does.
"""

from __future__ import annotations

import functools
from typing import Any

from . import integers
from .fixed import WORD, Fixed
from .graph import Flag, Word, select, unless
from .integers import Long
from .limbs import CAPACITY, Limb

_MODULUS = 2.0**64
_WORDS = (WORD**2, WORD, 1.0)
_DIGITS = tuple(2.0 ** (11 * n) for n in reversed(range(6)))
_EXPONENT_BITS = 6


class _Result(Long):
    """The words of `value`, modulo 2**64. A program that does not use them drops them."""

    value: Fixed | None = None


def _exactly(x: Word | Long, signed: bool, bits: int = 64) -> Fixed:
    if bits <= 16:
        return Fixed([Limb.counting(x.small, 1.0, 2**bits)], 2.0**bits)  # type: ignore[union-attr]
    if isinstance(x, Long):
        fields = [x.field(44, 20), x.low.field(22, 10) + x.high.field(0, 12) * 1024, x.field(0, 22)]
    else:
        fields = [x.field(22, 10), x.field(0, 22)]
    grids, top = _WORDS[-len(fields) :], bits % 22
    if signed:
        fields[0] = integers.wrapped(fields[0], top, signed=True).small
    return Fixed(map(Limb.counting, fields, grids, [2**top, WORD, WORD]), 2.0**bits)


def _modular(x: Long) -> Fixed:
    return getattr(x, "value", None) or _exactly(x, signed=False)


def _cut(value: Fixed, grids: tuple[float, ...], slack: float) -> list[Limb]:
    """Return a digit on each grid, without multiples of 2**64."""
    return Fixed(value.limbs, float("inf")).cut((_MODULUS, *grids), slack)[0][1:]


def _result(value: Fixed) -> Long:
    digits = _cut(value, _WORDS, CAPACITY / WORD / 2)
    high, middle, low = (limb.units(grid) for limb, grid in zip(digits, _WORDS, strict=True))
    middle = ((low & -(1 << 22)).small * (1 / WORD) + middle).nearest()
    high = ((middle & -(1 << 22)).small * (1 / WORD) + high).nearest()
    result = _Result(middle << 22 | low & (1 << 22) - 1, high << 12 | middle.field(10, 12))
    # A further sum takes the limbs as they were, so that the carries are made once.
    result.value = Fixed((x for x in value.limbs if x.grid < _MODULUS), _MODULUS)
    return result


def add(a: Long, b: Long) -> Long:
    return _result(_modular(a) + _modular(b))


def subtract(a: Long, b: Long) -> Long:
    return _result(-_modular(b) + _modular(a))


def negative(x: Long) -> Long:
    return _result(-_modular(x))


def multiply(a: Long, b: Long) -> Long:
    # Smaller digits save carries later, and cost nothing where they are uniform.
    left, right = (_cut(_modular(x), _DIGITS, 0.52 if x.low.node.uniform else 1.0) for x in (a, b))
    pairs = ((x, y) for x in left for y in right if x.grid * y.grid < _MODULUS)
    return _result(Fixed((x * y for x, y in pairs), _MODULUS))


def _divided(a: Any, b: Any, signed: bool, bits: int) -> tuple[Any, Any]:
    """Return the floor of the quotient and the remainder. As in NumPy, dividing by 0 gives 0."""
    rest, divisor = _exactly(a, signed, bits), _exactly(b, signed, bits)
    grids = _DIGITS[-(bits // 11 + 1) :]
    factors, rough = divisor.cut(grids)[0], divisor.rough()
    size = rough.read(1.0)
    zero = size == 0
    inverse, most = Limb((zero + size).reciprocal(), 1.0, 0.0, 1.0), 2.0**bits
    digits = []
    for grid in grids:
        digit = (rest.rough(grid / 1024) * inverse).within(most).rounded(grid)
        # The digits of the divisor are balanced, so a product that would pass the dividend is 0.
        rest += Fixed((-digit * x for x in factors if grid * x.grid <= 4 * 2.0**bits), 0.0)
        digits.append(digit)
        most = 0.52 * grid
    over = Limb.counting(rest.rough().read(1.0) * size < 0, 1.0, 1)
    values = Fixed([*digits, -over], 0.0), rest + Fixed([over * x for x in divisor.limbs], 0.0)
    quotient, remainder = (select(zero, 0, _result(value)) for value in values)
    return (quotient, remainder) if bits == 64 else (quotient.low, remainder.low)


def floor_divide(a: Any, b: Any, signed: bool, bits: int) -> Any:
    return _divided(a, b, signed, bits)[0]


def remainder(a: Any, b: Any, signed: bool, bits: int) -> Any:
    return _divided(a, b, signed, bits)[1]


def reciprocal(x: Any, signed: bool, of_zero: int) -> Any:
    """Return 1 / x, truncated. For 0 that is C's cast of an infinity, which the caller knows."""
    x = x if isinstance(x, Long) else x.word
    kept = (x ^ type(x).of(1)).is_zero()
    kept = kept | (~x).is_zero() if signed else kept
    return select(kept, x, select(x.is_zero(), type(x).of(of_zero), 0))


def pow(base: Any, exponent: Any) -> Any:
    """Square and multiply. An exponent below 0 or above 63 is left to the host."""
    is_long = isinstance(base, Long)
    low = exponent.low if is_long else exponent.word
    excess = low >> _EXPONENT_BITS
    beyond: Flag = (excess | exponent.high if is_long else excess).small != 0
    times = multiply if is_long else Word.__mul__
    squares = [base if is_long else base.word]
    while len(squares) < _EXPONENT_BITS:
        squares.append(times(squares[-1], squares[-1]))
    factors = (select(low.bit(at), square, 1) for at, square in enumerate(squares))
    return unless(beyond, functools.reduce(times, factors))
