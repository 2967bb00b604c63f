"""Integers of 32 and 64 bits. Signed and unsigned ones differ only in the functions used."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .graph import Flag, Float, Small, Word, moderate, select


class Long(NamedTuple):
    """64 bits, in the order in which memory holds them. `+` wraps, and `wholes.py` has the rest."""

    low: Word
    high: Word

    @classmethod
    def of(cls, value: int) -> Long:
        """Return a constant."""
        return cls(Word.of(value), Word.of(value >> 32))

    def __and__(self, other: Long) -> Long:
        return Long(self.low & other.low, self.high & other.high)

    def __or__(self, other: Long) -> Long:
        return Long(self.low | other.low, self.high | other.high)

    def __xor__(self, other: Long) -> Long:
        return Long(self.low ^ other.low, self.high ^ other.high)

    def __invert__(self) -> Long:
        return Long(~self.low, ~self.high)

    def __add__(self, other: Any) -> Long:
        a, b = self.low.word, other.low.word
        low = a + b
        carry = ((a & b) | ((a | b) & ~low)) >> 31
        return Long(low, self.high.word + other.high + carry)

    def __lshift__(self, count: Small | int) -> Long:
        """Shift by 0 to 63."""
        if isinstance(count, int):
            if count >= 32:
                return Long(Word.of(0), self.low << count - 32)
            return Long(self.low << count, self.high << count | self.low >> 32 - count)
        far, near = count >= 32, count.field(0, 5)
        high, low = select(far, self.low, self.high), select(far, 0, self.low)
        return Long(low << near, high << near | (low >> 1) >> (near ^ 31))

    def __rshift__(self, count: Small | int) -> Long:
        """Shift by 0 to 63, bringing in zeros."""
        if isinstance(count, int):
            if count >= 32:
                return Long(self.high >> count - 32, Word.of(0))
            return Long(self.low >> count | self.high << 32 - count, self.high >> count)
        return self.shifted_out(count)[0]

    def shifted_out(self, count: Small) -> tuple[Long, Word]:
        """Return `self >> count`, and a word that is zero only if no bit was lost."""
        far, near = count >= 32, count.field(0, 5)
        dropped = self.low & -far
        low, high, back = select(far, self.high, self.low), select(far, 0, self.high), near ^ 31
        return Long(low >> near | (high << 1) << back, high >> near), (low << 1) << back | dropped

    def plus(self, step: Flag) -> Long:
        """Return the sum with 0 or 1."""
        low = self.low.word + step
        return Long(low, self.high.word + (low.is_zero() & step))

    def is_zero(self) -> Flag:
        """Return whether no bit is set."""
        return (self.low | self.high).is_zero()

    def field(self, start: int, length: int) -> Small:
        """Return `length` bits from bit `start` on, at most 24."""
        if start >= 32:
            return self.high.field(start - 32, length)
        if start + length <= 32:
            return self.low.field(start, length)
        return (
            self.low >> start | (self.high & (1 << start + length - 32) - 1) << 32 - start
        ).small

    def leading_zeros(self) -> Small:
        """Count the zeros above the first one. For 0 the count is some number from 0 to 63."""
        short = self.high.is_zero()
        top = select(short, self.low, self.high)
        # With the second bit cleared, rounding to a float cannot carry into the exponent.
        exponent = (top & ~(top >> 1)).to_float(signed=False).bits.field(23, 8)
        return (158 - exponent).at_most(31) + short * 32


def sign_mask(x: Word) -> Word:
    """Return all ones where the top bit is set, and otherwise zero."""
    return (-(x.small < 0)).word


def order_of_fields(a: Sequence[Float], b: Sequence[Float]) -> Float:
    """Return a float with the sign of a - b, which is zero only if they are equal.

    Each number has two fields for each word, from the top down. The two sum to the word.
    """
    if a[0].node.uniform and not b[0].node.uniform:
        return order_of_fields(b, a) * -1.0
    words = []
    for at in range(0, len(a), 2):
        most, last = a[at] - b[at] + a[at + 1], b[at + 1]
        # The Scalar Engine can add a column, but not subtract one.
        words.append(moderate(most + last * -1.0) if last.node.uniform else most - last)
    return words[0] if len(words) == 1 else words[0] * 2.0**34 + words[1]


def order(a: Word | Long, b: Word | Long, signed: bool) -> Float:
    """Return a float with the sign of `a - b`, which is zero only if they are equal."""

    def fields(x: Word | Long) -> list[Float]:
        words = enumerate(x[::-1] if isinstance(x, Long) else [x])
        pairs = (((w & -256).to_float(signed and not at), (w & 255).to_float()) for at, w in words)
        return [field for pair in pairs for field in pair]

    return order_of_fields(fields(a), fields(b))


def _count(count: Word | Long, bits: int) -> tuple[Small, Flag]:
    """Return a shift count cut to a valid one, and whether it was negative or too large."""
    low, rest = (count.low, count.high) if isinstance(count, Long) else (count, None)
    excess = low.word & -bits
    return (low.word & bits - 1).small, (excess if rest is None else excess | rest).small != 0


def shift_left(x: Any, count: Any) -> Any:
    """Return `x << count`, which as in NumPy is 0 for a count out of range."""
    valid, beyond = _count(count, 64 if isinstance(x, Long) else 32)
    return select(beyond, 0, x << valid)


def shift_right(x: Any, count: Any, signed: bool) -> Any:
    """Return `x >> count`, which as in NumPy is 0 or -1 for a count out of range."""
    valid, beyond = _count(count, 64 if isinstance(x, Long) else 32)
    if not signed:
        return select(beyond, 0, x >> valid)
    mask = _mask_like(x)
    return select(beyond, 0, (x ^ mask) >> valid) ^ mask


def _mask_like(x: Word | Long) -> Any:
    return Long(sign_mask(x.high), sign_mask(x.high)) if isinstance(x, Long) else sign_mask(x)


def is_negative(x: Word | Long) -> Flag:
    """Return whether the top bit is set."""
    return (x.high if isinstance(x, Long) else x).small < 0


def negated_where(flag: Flag, x: Any) -> Any:
    """Return `-x` where `flag` holds, and `x` elsewhere."""
    mask = (-flag).word
    return (x ^ Long(mask, mask)).plus(flag) if isinstance(x, Long) else (x.word ^ mask) + flag


def wrapped(x: Word, bits: int, signed: bool) -> Word:
    """Return the low `bits` of `x`, extended to a word."""
    if bits == 32:
        return x.word
    half = 1 << bits - 1
    return ((x.word & 2 * half - 1) ^ half).small - half if signed else x.field(0, bits)
