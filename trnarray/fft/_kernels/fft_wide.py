"""Batches of float64 and complex128 transforms of up to 128 points, as exact integer matmuls.

Each line becomes fixed point relative to its largest element: seven signed digits of 8 bits, the
first worth 2^-7. bfloat16 holds such digits, and float32 the sums of their products, so only the
products below the last digit are lost. The sums are rounded to float64 once, over its whole
range. A line with an infinity or a NaN gives NaN throughout. `fft/_recipes.py` lists the steps.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import Tensor, psum, psum_slots, sbuf, spans
from ..._tiles.steps import fused, pair, plus, step, two_sum
from .fft_lines import Box, Lines, Side, clear, evict, load_matrix, this_cores_lines, turn, within

_LIMBS, _LIMB = 4, 2.0**11  # Twiddles are multiplied on Vector, which takes wider parts.
_SIGN, _SIGN_AND_EXPONENT = -(1 << 31), -(1 << 23)
_FRACTION = 0xFFFFF  # Of the upper word.
_INFINITE = 2047.0
_NAN = float(0x7FF80000)
_LEAST_SHIFT = -64.0  # Elements further below the largest have no digits either way.
_SUM_EXPONENT = -14  # What the first sum of products is worth.


def _rounded(x: Tensor, scale: float, bias: float = 0.0, dtype: Any = nl.int32) -> Tensor:
    """Return the integers nearest to `x * scale + bias`, for a `scale` that is a power of two.

    Vector is the bound here, and on integer results the Scalar Engine agrees with it.
    """
    y_sb, scalar = sbuf(x.shape, dtype), nisa.engine.scalar
    nisa.tensor_scalar(y_sb, x, nl.multiply, scale, op1=nl.add, operand1=bias, engine=scalar)
    return y_sb


def _scaled(x: Tensor, scale: float) -> Tensor:
    """Multiply on the Scalar Engine, where a subnormal product would not matter."""
    return _rounded(x, scale, dtype=nl.float32)


def _bits(x: Tensor, *steps: Any) -> Tensor:
    return step(x, *steps, into=nl.int32)


def _sum(*terms: Tensor) -> Tensor:
    return pair(_sum(*terms[:-1]), nl.add, terms[-1]) if len(terms) > 1 else terms[0]


def _split(x: Tensor, unit: float, dtype: Any = nl.float32) -> tuple[Tensor, Tensor]:
    """Return the nearest count of `unit` in `x`, by the rounding of a cast, and the exact rest."""
    count = _rounded(x, 1 / unit)
    return count, plus(count, -unit, x, dtype)


def _carry(x: Tensor, rest: Tensor) -> Tensor:
    """Return the quotient of integers by 2^16, and put the non-negative remainder in `rest`."""
    count = _rounded(x, 2.0**-16, 2.0**-17 - 0.5)
    nisa.scalar_tensor_tensor(rest, count, nl.multiply, -(2.0**16), nl.add, x)
    return count


def _signed_power(biased: Tensor, sign: Tensor) -> Tensor:
    """Return the float32 that has this exponent field and sign bit."""
    field = _rounded(biased, 2.0**23)
    return pair(field, nl.bitwise_or, sign, nl.int32).view(nl.float32)


def _each(per_line: Tensor, count: int) -> Tensor:
    """Repeat one value of each line for all its elements."""
    return per_line.expand_dim(2).broadcast(2, count)


def _decode(x_sb: Tensor) -> tuple[list[Tensor], Tensor]:
    """Return float64 words as three floats, and each line's largest exponent field.

    They are in units of 2^-23, 2^-39 and 2^-55, and have fractions.
    """
    high, halves = x_sb.view(nl.int32)[:, :, 1::2], x_sb.view(nl.uint16)
    field = _bits(high, nl.right_shift, 20, nl.bitwise_and, 0x7FF)
    exponent, largest = step(field, nl.maximum, 1.0), sbuf(x_sb.shape[:2], nl.float32)
    nisa.tensor_reduce(dst=largest, op=nl.maximum, data=exponent, axis=(2,))
    shift = pair(exponent, nl.subtract, _each(largest, field.shape[2]))
    biased = step(shift, nl.maximum, _LEAST_SHIFT, nl.add, 127.0 + 2)
    scale = _signed_power(biased, _bits(high, nl.bitwise_and, _SIGN))
    top = plus(step(field, nl.minimum, 1.0), 2.0**20, _bits(high, nl.bitwise_and, _FRACTION))
    pieces = top, halves[:, :, 1::4], halves[:, :, 0::4]
    return [pair(piece, nl.multiply, scale) for piece in pieces], largest


def _digits(carry: Tensor, *runs: tuple[int, Sequence[tuple[Tensor, float]]]) -> list[Tensor]:
    """Cut integers into digits, from the last. A run adds its scaled terms, then takes digits."""
    digits: list[Tensor] = []
    for count, terms in runs:
        for term, scale in terms:
            carry = plus(term, scale, carry)
        for _ in range(count):
            carry, digit = _split(carry, 256.0, nl.bfloat16)
            digits.insert(0, digit)
    return [_rounded(carry, 1.0, dtype=nl.bfloat16), *digits]


def _digits_of_pieces(top: Tensor, middle: Tensor, bottom: Tensor) -> list[Tensor]:
    """The pieces are regrouped at 2^-15, 2^-39 and 2^-55."""
    first, top = _split(top, 256.0)
    second, top = _split(top, 2.0**-16)
    more, middle = _split(middle, 1.0)
    last = _rounded(plus(plus(top, 2.0**16, middle), 2.0**16, bottom), 1.0)
    return _digits(last, (2, ()), (3, ((second, 1.0), (more, 1.0))), (1, ((first, 1.0),)))


def _limbs_of_pieces(top: Tensor, middle: Tensor, bottom: Tensor) -> list[Tensor]:
    """Return three integers in units of 2^-11, 2^-22 and 2^-33, and the rest in 2^-44."""
    first, top = _split(top, 2.0**12)
    second = _rounded(plus(middle, 2.0**-16, top), 0.5)
    top = plus(second, -2.0, top)
    third = _rounded(plus(top, 2.0**16, middle), 2.0**-6)
    rest = plus(plus(plus(third, -(2.0**-10), top), 2.0**16, middle), 2.0**16, bottom)
    return [first, second, third, _scaled(rest, 1 / _LIMB)]


def _limbs_of_sums(first: Tensor, second: Tensor, third: Tensor, tail: Tensor) -> list[Tensor]:
    carry = _rounded(plus(tail, 1 / _LIMB, third), 1 / _LIMB)
    rest = plus(tail, 1 / _LIMB, plus(carry, -_LIMB, third))
    carry, third = _split(_sum(second, carry), _LIMB)
    return [*_split(_sum(first, carry), _LIMB), third, rest]


def _digits_of_sums(first: Tensor, second: Tensor, third: Tensor, tail: Tensor) -> list[Tensor]:
    (at_31, at_33), (at_39, at_44) = _split(second, 4.0), _split(third, 32.0)
    return _digits(
        _rounded(tail, 1.0),
        (1, ()),
        (1, [(at_44, 8.0)]),
        (1, [(at_39, 1.0), (at_33, 64.0)]),
        (1, [(at_31, 1.0)]),
        (2, [(first, 2.0)]),
    )


def _multiply(
    limbs: Sequence[Tensor],
    lines: Lines,
    table: Tensor,
    offset: int,
    pitch: int,
    outer: int,
    inner: int,
    by_inner: bool,
) -> list[Tensor]:
    """Multiply lines, seen as [outer, inner], by complex factors that follow one of the axes.

    Return exact sums in units of 2^-22, 2^-33 and 2^-44, and in 2^-55 the tail that float32 can
    hold well enough: each limb of the factor times all that it has not met exactly.
    """
    (rows, depth, width), plane = limbs[0].shape, 2 * (inner if by_inner else outer)
    halves_sb, stride = lines.factors(table, offset, 2 * _LIMBS * plane, pitch)
    factors_sb, stride = halves_sb.view(nl.float32), stride // 2
    follow = ([0, outer], [2, inner]) if by_inner else ([2, outer], [0, inner])

    def dot(terms: Sequence[Tensor]) -> Tensor:
        sum_sb = sbuf((rows, depth, width), nl.float32)
        for turned, i, part in itertools.product((0, 1), range(len(terms)), (0, 1)):
            factor = within(factors_sb, i * plane + turned, [stride, depth], *follow)
            x, total = terms[i][:, :, part ^ turned :: 2], sum_sb[:, :, part::2]
            if turned or i:
                op = nl.subtract if turned > part else nl.add
                pair(total, op, pair(x, nl.multiply, factor), total)
            else:
                pair(x, nl.multiply, factor, total)
        return sum_sb

    rests = [limbs[-1]]
    for limb in limbs[-2::-1]:
        rests.append(plus(rests[-1], 1 / _LIMB, limb))
    return [*(dot(limbs[place::-1]) for place in range(_LIMBS - 1)), dot(rests)]


def _matrix(
    digits: Sequence[Tensor], matrix_sb: Tensor, source: Side, target: Side
) -> list[Tensor]:
    """Return the sums of products at each place, with several lines to a matmul."""
    (rows, depth, width), (inputs, _, parts) = digits[0].shape, source
    columns = target[0] * target[2]
    sums = [sbuf((rows, depth * columns), nl.float32) for _ in digits]
    for line, count in spans(depth, matrix_sb.shape[0] // inputs):
        turned, shape = [], (count * inputs, parts, rows)
        for digit in digits:
            turned_ps = psum_slots(shape, nl.bfloat16)
            for part in range(parts):
                turn(turned_ps[:, part, :], within(digit, line * width + part, [parts, shape[0]]))
            turned.append(sbuf(shape, nl.bfloat16))
            evict(turned[-1], turned_ps)
        for place, sum_sb in enumerate(sums):
            sum_ps = psum((rows, count * columns))
            for i, part in itertools.product(range(place + 1), range(parts)):
                moving = matrix_sb[: shape[0], (place - i) * parts + part, : count * columns]
                nisa.nc_matmul(sum_ps, turned[i][:, part, :], moving, accumulate=i + part > 0)
            evict(sum_sb[:, line * columns : (line + count) * columns], sum_ps)
    return [sum_sb.reshape((rows, depth, columns)) for sum_sb in sums]


def _as_floats(sums: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """Return the total of the sums as a float32 and two corrections within its last place."""
    (q1, r1), (q2, r2), (q3, r3), (q4, r4) = map(_split, sums[1:5], (2.0**8, 2.0**16) * 2)
    bottom = plus(plus(sums[6], 2.0**-8, sums[5]), 2.0**-8, plus(r3, 256.0, r4))
    middle = _sum(plus(r1, 256.0, r2), q3, q4)
    value, first = two_sum(_sum(sums[0], q1, q2), middle, 2.0**-16)
    value, second = two_sum(value, bottom, 2.0**-32)
    return value, first, second


def _float_exponent(value: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Return the float32 exponent field of the total, exactly even next to a power of two."""
    above = _scaled(value, 1 + 2.0**-20).view(nl.int32)
    power = _bits(above, nl.bitwise_and, _SIGN_AND_EXPONENT).view(nl.float32)
    excess = pair(_sum(pair(value, nl.subtract, power), first, second), nl.multiply, power)
    field = _bits(above, nl.right_shift, 23, nl.bitwise_and, 0xFF)
    return pair(field, nl.subtract, step(excess, nl.less, 0.0))


def _encode(sums: Sequence[Tensor], largest: Tensor, owed: Tensor) -> Tensor:
    """Round the sums to float64 words. `owed` is a further power of two."""
    rows, depth, count = sums[0].shape
    floats = _as_floats(sums)
    # From a float32 exponent field to a float64 one.
    rebias = _each(step(largest, nl.add, owed, nl.add, 1.0 + _SUM_EXPONENT - 127), count)
    field = pair(_float_exponent(*floats), nl.add, rebias)
    field = fused(floats[0], nl.not_equal, 0.0, nl.multiply, field)
    field = step(field, nl.maximum, 1.0, nl.minimum, _INFINITE)
    finite = step(field, nl.less, _INFINITE)

    # The scale makes the upper word's 21 bits the whole part, or leaves nothing of an overflow.
    biased = step(pair(rebias, nl.subtract, field), nl.add, 2 * 127.0 + 20, nl.maximum, 0.0)
    sign = _bits(floats[0].view(nl.int32), nl.bitwise_and, _SIGN)
    scale = _signed_power(fused(biased, nl.minimum, 254.0, nl.multiply, finite, nl.float32), sign)
    value, first, second = (pair(x, nl.multiply, scale) for x in floats)
    top, value = _split(value, 1.0)
    middles, rests = zip(*(_split(x, 2.0**-16) for x in (value, first, second)), strict=True)
    y_sb = sbuf((rows, depth, 2 * count), nl.float32)
    halves = y_sb.view(nl.uint16)
    carry = _carry(_rounded(_sum(*rests), 2.0**32), halves[:, :, 0::4])
    carry = _carry(_sum(*middles, carry), halves[:, :, 1::4])
    top = pair(top, nl.add, carry, nl.int32)

    # The leading bit counts as one step of the exponent, which covers subnormals and rounding up.
    field = _sum(pair(field, nl.subtract, finite), _bits(top, nl.right_shift, 20))
    high = _rounded(field, 2.0**20)
    for more in (_bits(top, nl.bitwise_and, _FRACTION), sign):
        high = pair(high, nl.bitwise_or, more, nl.int32)
    invalid = step(largest, nl.equal, _INFINITE, nl.multiply, _NAN, into=nl.int32)
    pair(high, nl.bitwise_or, _each(invalid, count), y_sb.view(nl.int32)[:, :, 1::2])
    return y_sb


@nki.jit
def transform(
    dst: Tensor,
    src: Tensor,
    table: Tensor,
    bases: Tensor,
    target: Side,
    source: Side,
    width: int,
    steps: tuple[tuple[Any, ...], ...],
    boxes: tuple[Box, ...],
) -> Tensor:
    """Transform every line of `boxes`. The last step is the only matrix."""
    out, data, table = dst.view(nl.float32), src.view(nl.float32), table.view(nl.bfloat16)
    *before, (_, matrix, _, inputs, outputs, _) = steps
    matrix_sb = load_matrix(table, *matrix)

    def sums_of(lines: Lines) -> tuple[list[Tensor], Tensor, Tensor]:
        x_sb = lines.load(data, source, 2 * width)
        for name, *arguments in before:
            if name == "clear":
                clear(x_sb, *(2 * reals for reals in arguments))
            elif name == "start":
                owed = step(lines.factors(table, arguments[0], 1, 0)[0], nl.add, 0.0)
                parts, largest = _decode(x_sb)
                as_limbs: Callable[..., list[Tensor]] = _limbs_of_pieces
                as_digits: Callable[..., list[Tensor]] = _digits_of_pieces
            else:
                parts = _multiply(as_limbs(*parts), lines, table, *arguments)
                as_limbs, as_digits = _limbs_of_sums, _digits_of_sums
        return _matrix(as_digits(*parts), matrix_sb, inputs, outputs), largest, owed

    # A tile is encoded after the next is decoded, so Vector has work while the matmuls run.
    waiting = []
    for lines in [*this_cores_lines(bases, boxes), None]:
        if lines:
            waiting.append((lines, sums_of(lines)))
        while len(waiting) > (lines is not None):
            done, result = waiting.pop(0)
            done.store(out, target, _encode(*result))
    return dst
