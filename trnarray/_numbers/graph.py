"""What one lane holds: a float32, 32 bits, a small integer, or a truth value."""

from __future__ import annotations

import abc
import itertools
from typing import Any, Self, TypeVar

T = TypeVar("T")

SIGN = 1 << 31
BIT_OPERATORS = frozenset(["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"])
_SERIALS = itertools.count()


class Node:
    """One operation on lanes and constants. It is `uniform` if it is the same along a row."""

    __slots__ = ("args", "dtype", "is_moderate", "op", "serial", "uniform")

    def __init__(self, op: str, dtype: str, *args: Any) -> None:
        self.op, self.dtype, self.args = op, dtype, args
        self.serial, self.is_moderate = next(_SERIALS), False
        self.uniform: bool = all(x.node.uniform for x in args if isinstance(x, Lane))


class Lane:
    """The result of a node, read as `dtype`."""

    __slots__ = ("dtype", "node")

    def __init__(self, node: Node, dtype: str | None = None) -> None:
        self.node, self.dtype = node, dtype or node.dtype

    def __bool__(self) -> bool:
        raise TypeError("a lane has no value while a formula is recorded: use select()")

    def converted(self, dtype: str) -> Lane:
        """Return the chip's cast: through float32, to nearest even, and saturating."""
        return self if dtype == self.dtype else Lane(Node("convert", dtype, self))


def argument(position: int, dtype: str, uniform: bool = False) -> Lane:
    """Return an input of a formula: a `Float`, a `Word`, or for narrow integers a `Small`."""
    node = Node("input", dtype, position)
    node.uniform = uniform
    if "float" in dtype:
        return Float(node) if dtype == "float32" else Float(Node("widen", "float32", Lane(node)))
    return Word(node, "int32") if "32" in dtype else Small(Node("widen", "int32", Lane(node)))


def moderate(x: T) -> T:
    """Return `x`, with the promise that it does not matter whether a subnormal becomes 0 in it."""
    if isinstance(x, Lane):
        x.node.is_moderate = True
    return x


def _immediate(x: Any) -> Any:
    """Return the number behind a constant lane, which an instruction can hold itself."""
    is_constant = isinstance(x, Lane) and x.node.op == "constant" and x.dtype == x.node.dtype
    return x.node.args[0] if is_constant else x


def _signed(value: int) -> int:
    return (value + SIGN) % (1 << 32) - SIGN


def _narrow(x: Any) -> Any:
    """The engines read any dtype as float32 for free, so widening casts are skipped."""
    is_widened = isinstance(x, Lane) and x.node.op == "widen" and x.dtype == x.node.dtype
    return x.node.args[0] if is_widened else x


def _beside_tile(x: Any) -> Any:
    """An instruction takes a uniform operand as a scalar only if that is float32."""
    is_column = isinstance(x, Lane) and x.node.uniform and x.dtype != "float32"
    return Lane(Node("widen", "float32", x)) if is_column else x


def _arithmetic(op: str, dtype: str, a: Any, b: Any) -> Node:
    a, b = _narrow(a), _narrow(b)
    if isinstance(_immediate(a), Lane):
        b = _immediate(b)
    elif isinstance(b, Lane):
        a = _immediate(a)
    if isinstance(a, Lane) and isinstance(b, Lane) and a.node.uniform != b.node.uniform:
        a, b = _beside_tile(a), _beside_tile(b)
    return Node(op, dtype, a, b)


class _Number(Lane):
    """Arithmetic on the Vector Engine, which is IEEE float32."""

    __slots__ = ()

    def _combine(self, op: str, a: Any, b: Any) -> Any:
        if not all(isinstance(x, _Number | int | float) for x in (a, b)):
            return NotImplemented
        if isinstance(a, Small | int) and isinstance(b, Small | int):
            return Small(_arithmetic(op, "int32", a, b))
        return Float(_arithmetic(op, "float32", a, b))

    def __add__(self, other: Any) -> Any:
        return self._combine("add", self, other)

    def __sub__(self, other: Any) -> Any:
        return self._combine("subtract", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._combine("subtract", other, self)

    def __mul__(self, other: Any) -> Any:
        return self._combine("multiply", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def at_least(self, other: Any) -> Any:
        """Return the larger. What a NaN gives is unknown."""
        return self._combine("maximum", self, other)

    def at_most(self, other: Any) -> Any:
        """Return the smaller. What a NaN gives is unknown."""
        return self._combine("minimum", self, other)

    def nearest(self) -> Small:
        """Return the nearest integer, ties to even. It saturates, and for NaN it is unknown."""
        whole = _narrow(self)
        return Small(whole.node, "int32") if whole.dtype == "int32" else _cast(whole, "int32")

    def rectified(self) -> Small:
        """Return the nearest integer that is not negative, for x < 2**31, and -1 from 2**32 on."""
        return _cast(_narrow(self), "uint32")

    def __lt__(self, other: Any) -> Flag:
        return Flag(_arithmetic("less", "int32", self, other))

    def __le__(self, other: Any) -> Flag:
        return Flag(_arithmetic("less_equal", "int32", self, other))

    def __gt__(self, other: Any) -> Flag:
        return Flag(_arithmetic("greater", "int32", self, other))

    def __ge__(self, other: Any) -> Flag:
        return Flag(_arithmetic("greater_equal", "int32", self, other))

    def __eq__(self, other: Any) -> Flag:  # type: ignore[override]
        return Flag(_arithmetic("equal", "int32", self, other))

    def __ne__(self, other: Any) -> Flag:  # type: ignore[override]
        return Flag(_arithmetic("not_equal", "int32", self, other))


class Float(_Number):
    """A float32. `+ - *` round correctly.

    Comparisons are the chip's own, whose answer for NaN and subnormals is unknown. `float32.py`
    has exact ones, and division.
    """

    __slots__ = ()

    @classmethod
    def of(cls, value: float) -> Float:
        """Return a constant."""
        return cls(Node("constant", "float32", float(value)))

    @property
    def bits(self) -> Word:
        """The same 32 bits."""
        return Word(self.node, "int32")

    def __neg__(self) -> Float:
        return (self.bits ^ SIGN).as_float

    def __abs__(self) -> Float:
        return (self.bits & ~SIGN).as_float

    def reciprocal(self) -> Float:
        """Return 1 / x, correctly rounded, at the cost of 8 instructions."""
        return Float(Node("reciprocal", "float32", self))

    def rsqrt(self) -> Float:
        """Return 1 / sqrt(x) within 1 ulp, at the cost of 4 instructions."""
        return Float(Node("rsqrt", "float32", self))

    def loosely(self) -> Float:
        """Let the Scalar Engine compute this value, with one rounding and without subnormals."""
        return Float(Node("convert", "float32", self))


def _cast(x: Lane, dtype: str) -> Small:
    return Small(Node("convert", dtype, x), "int32")


class Word(Lane):
    """32 bits. `>>` brings in zeros, and a shift count must be from 0 to 31.

    `+ - *` wrap. They run on GpSimd, where an add costs as much as 7 other instructions.
    """

    __slots__ = ()

    @classmethod
    def of(cls, value: int) -> Self:
        """Return a constant."""
        return cls(Node("constant", "int32", _signed(value)))

    @property
    def as_float(self) -> Float:
        """The float32 with these bits."""
        return Float(self.node, "float32")

    @property
    def small(self) -> Small:
        """The same bits as a signed integer. Beyond 2**24, arithmetic on it rounds."""
        return Small(self.node, "int32")

    @property
    def word(self) -> Word:
        """The same bits, with wrapping arithmetic."""
        return Word(self.node, "int32")

    def _bitwise(self, op: str, other: Any) -> Word:
        other = _immediate(other)
        return Word(Node(op, "int32", self, _signed(other) if isinstance(other, int) else other))

    def __and__(self, other: Any) -> Any:
        return self._bitwise("bitwise_and", other)

    def __or__(self, other: Any) -> Any:
        return self._bitwise("bitwise_or", other)

    def __xor__(self, other: Any) -> Any:
        return self._bitwise("bitwise_xor", other)

    def __invert__(self) -> Any:
        return self._bitwise("bitwise_xor", -1)

    def __lshift__(self, count: Word | int) -> Word:
        return self._bitwise("left_shift", count)

    def __rshift__(self, count: Word | int) -> Word:
        return self._bitwise("right_shift", count)

    def field(self, start: int, length: int) -> Small:
        """Return `length` bits from bit `start` on, at most 24."""
        shifted = self >> start if start else self
        return (shifted if start + length >= 32 else shifted.word & (1 << length) - 1).small

    def bit(self, position: int) -> Flag:
        """Return whether one bit is set."""
        return Flag(self.field(position, 1).node)

    def is_zero(self) -> Flag:
        """Return whether no bit is set."""
        return self.small == 0

    def unit(self) -> Small:
        """Return -1 where the top bit is set, and 1 elsewhere."""
        return Small(Node("sign", "int32", _narrow(self.small), 0.5))

    def to_float(self, signed: bool = True) -> Float:
        """Return the nearest float32."""
        return Float(Node("widen", "float32", Lane(self.node, "int32" if signed else "uint32")))

    def times(self, other: Word | int) -> Word:
        """Return the unsigned product, which must be below 2**32."""
        return self._on_gpsimd("word_multiply", other)

    def _on_gpsimd(self, op: str, other: Word | int) -> Word:
        other = Word.of(other) if isinstance(other, int) else other
        operands = (Lane(x.node, "uint32") for x in (self, other))
        return Word(Node(op, "uint32", *operands), "int32")

    def __add__(self, other: Any) -> Any:
        return self._on_gpsimd("word_add", other)

    def __sub__(self, other: Any) -> Any:
        return ~(~self + other)

    def __neg__(self) -> Any:
        return ~self + 1

    def __mul__(self, other: Any) -> Any:
        other = Word.of(other) if isinstance(other, int) else other
        low, other_low = self.field(0, 16), other.field(0, 16)
        middle = low.times(other >> 16) + other_low.times(self >> 16)
        return low.times(other_low) + (middle << 16)


class Small(_Number, Word):
    """An integer of at most 2**24 in magnitude, on which the Vector Engine is exact."""

    __slots__ = ()

    def __neg__(self) -> Small:
        return self * -1

    def __abs__(self) -> Small:
        return self.at_least(-self)

    def __sub__(self, other: Any) -> Any:
        # The Scalar Engine can add a column, but not subtract one.
        is_column = isinstance(other, Small) and other.node.uniform and not self.node.uniform
        if is_column and isinstance(_immediate(other), Lane):
            return self + -other
        return super().__sub__(other)

    def size(self) -> Small:
        """Return |x| from the Scalar Engine, whose error cannot show below 2**22."""
        return Small(Node("abs", "int32", _narrow(self), 0.0))

    def beyond(self, limit: int) -> Small:
        """Return -1 where x > `limit`, and 0 elsewhere. The Scalar Engine can do that."""
        return (self * 2.0**32 - limit * 2.0**32).rectified()


class Flag(Small):
    """0 or 1. Its logic is arithmetic, which fuses with the comparison that made it."""

    __slots__ = ()

    def _logic(self, op: str, bit_op: str, other: Any) -> Any:
        if isinstance(other, Flag):
            return Flag(_arithmetic(op, "int32", self, other))
        return self._bitwise(bit_op, other)

    def __and__(self, other: Any) -> Any:
        return self._logic("multiply", "bitwise_and", other)

    def __or__(self, other: Any) -> Any:
        return self._logic("maximum", "bitwise_or", other)

    def __xor__(self, other: Any) -> Any:
        return self._logic("not_equal", "bitwise_xor", other)

    def __invert__(self) -> Flag:
        return self == 0


class Lazy(abc.ABC):
    """A number with several forms, each of which is recorded only if it is used."""

    @abc.abstractmethod
    def selected(self, flag: Flag, other: Self) -> Self:
        """Return this number where `flag` holds, and `other` elsewhere."""

    @abc.abstractmethod
    def guarded(self, outside: Flag) -> Self:
        """Return this number as `unless` does."""


def select(flag: Flag, a: Any, b: Any) -> Any:
    """Return `a` where `flag` holds and `b` elsewhere, bit for bit.

    They are lanes, `Lazy` numbers or named tuples of those; either may be a Python number.
    """
    like = a if isinstance(a, Lane | Lazy | tuple) else b
    kind: Any = type(like)
    if not isinstance(like, Lane | Lazy | tuple):
        kind = Small if isinstance(a, int) and isinstance(b, int) else Float
    elif kind is Flag and not (isinstance(a, Flag) and isinstance(b, Flag)):
        kind = Small
    a, b = (x if isinstance(x, Lane | Lazy | tuple) else kind.of(x) for x in (a, b))
    if isinstance(a, Lazy):
        return a.selected(flag, b)
    if isinstance(a, tuple):
        return kind(*(select(flag, x, y) for x, y in zip(a, b, strict=True)))
    if isinstance(a, Float) != isinstance(b, Float):
        raise TypeError("select: one lane is a float and the other an integer")
    if _narrow(a).dtype == _narrow(b).dtype == "int32" != a.dtype:
        return select(flag, a.nearest(), b.nearest()).to_float()
    if not isinstance(b, kind):
        kind = type(b)
    return kind(Node("select", a.dtype, Lane(flag.node, "uint32"), a, b))


def unless(outside: Flag, value: T) -> T:
    """Return `value`, which is wrong where `outside` holds. The program then reports that."""
    if isinstance(value, Lazy):
        return value.guarded(outside)
    if isinstance(value, tuple):
        return type(value)(*(unless(outside, part) for part in value))
    assert isinstance(value, Lane)
    return type(value)(Node("guard", value.dtype, value, outside))
