"""Batches of float64 and complex128 transforms of up to 128 points, as exact integer matmuls.

Each line becomes fixed point relative to its largest element: seven signed digits of 8 bits, the
first worth 2^-7. bfloat16 holds such digits, and float32 the sums of their products, so only the
products below the last digit are lost. The sums are rounded to float64 once, over its whole
range. A line with an infinity or a NaN gives NaN throughout. `fft/_recipes.py` lists the steps.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import Tensor, psum, psum_slots, sbuf, spans
from .fft_lines import Box, Lines, Side, clear, evict, load_matrix, this_cores_lines, turn, within

_DIGITS = 7
_SIGN, _SIGN_AND_EXPONENT = -(1 << 31), -(1 << 23)
_FRACTION = 0xFFFFF  # Of the upper word.
_INFINITE = 2047.0
_NAN = float(0x7FF80000)
_LEAST_SHIFT = -64.0  # Elements further below the largest have no digits either way.
_SUM_EXPONENT = -14  # What the first sum of products is worth.


def _with(x: Tensor, op: Any, operand: Any, *second: Any, dtype: Any = nl.float32) -> Tensor:
    """Return `x op operand`, and then `second`, an operator and an operand."""
    y_sb, (op1, operand1) = sbuf(x.shape, dtype), second or (None, None)
    nisa.tensor_scalar(y_sb, x, op, operand, op1=op1, operand1=operand1, engine=nisa.engine.vector)
    return y_sb


def _rounded(x: Tensor, scale: float, bias: float = 0.0, dtype: Any = nl.int32) -> Tensor:
    """Return the integers nearest to `x * scale + bias`, for a `scale` that is a power of two.

    Vector is the bound here, and on integer results the Scalar Engine agrees with it.
    """
    y_sb, scalar = sbuf(x.shape, dtype), nisa.engine.scalar
    nisa.tensor_scalar(y_sb, x, nl.multiply, scale, op1=nl.add, operand1=bias, engine=scalar)
    return y_sb


def _bits(x: Tensor, *steps: Any) -> Tensor:
    return _with(x, *steps, dtype=nl.int32)


def _both(x: Tensor, op: Any, y: Tensor, dtype: Any = nl.float32, dst: Tensor = None) -> Tensor:
    dst = sbuf(x.shape, dtype) if dst is None else dst
    nisa.tensor_tensor(dst=dst, data1=x, data2=y, op=op, engine=nisa.engine.vector)
    return dst


def _then(x: Tensor, op: Any, operand: float, last: Any, y: Tensor, dtype: Any) -> Tensor:
    dst = sbuf(x.shape, dtype)
    nisa.scalar_tensor_tensor(dst=dst, data=x, op0=op, operand0=operand, op1=last, operand1=y)
    return dst


def _plus(x: Tensor, scale: float, y: Tensor, dtype: Any = nl.float32) -> Tensor:
    """Return `x * scale + y`."""
    return _then(x, nl.multiply, scale, nl.add, y, dtype)


def _sum(*terms: Tensor) -> Tensor:
    return _both(_sum(*terms[:-1]), nl.add, terms[-1]) if len(terms) > 1 else terms[0]


def _split(x: Tensor, unit: float, dtype: Any = nl.float32) -> tuple[Tensor, Tensor]:
    """Return the nearest count of `unit` in `x`, by the rounding of a cast, and the exact rest."""
    count = _rounded(x, 1 / unit)
    return count, _plus(count, -unit, x, dtype)


def _carry(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the quotient and the non-negative remainder of integers by 2^16."""
    count = _rounded(x, 2.0**-16, 2.0**-17 - 0.5)
    return count, _plus(count, -(2.0**16), x, nl.int32)


def _exact_sum(large: Tensor, small: Tensor) -> tuple[Tensor, Tensor]:
    """Return a sum and its rounding error. `large` is a multiple of the last place of `small`."""
    total = _both(large, nl.add, small)
    return total, _both(small, nl.subtract, _both(total, nl.subtract, large))


def _signed_power(biased: Tensor, sign: Tensor) -> Tensor:
    """Return the float32 that has this exponent field and sign bit."""
    field = _rounded(biased, 2.0**23)
    return _both(field, nl.bitwise_or, sign, nl.int32).view(nl.float32)


def _each(per_line: Tensor, count: int) -> Tensor:
    """Repeat one value of each line for all its elements."""
    return per_line.expand_dim(2).broadcast(2, count)


def _decode(x_sb: Tensor) -> tuple[list[Tensor], Tensor]:
    """Return the digits of float64 words, and each line's largest exponent field."""
    words = x_sb.view(nl.int32)
    low, high = words[:, :, 0::2], words[:, :, 1::2]
    field = _bits(high, nl.right_shift, 20, nl.bitwise_and, 0x7FF)
    exponent, largest = _with(field, nl.maximum, 1.0), sbuf(x_sb.shape[:2], nl.float32)
    nisa.tensor_reduce(dst=largest, op=nl.maximum, data=exponent, axis=(2,))
    shift = _both(exponent, nl.subtract, _each(largest, field.shape[2]))
    biased = _with(shift, nl.maximum, _LEAST_SHIFT, nl.add, 127.0 + 2)
    scale = _signed_power(biased, _bits(high, nl.bitwise_and, _SIGN))
    leading = _with(field, nl.minimum, 1.0)
    pieces = (
        _plus(leading, 2.0**20, _bits(high, nl.bitwise_and, _FRACTION)),
        _bits(low, nl.right_shift, 16),
        _bits(low, nl.bitwise_and, 0xFFFF),
    )
    # In units of 2^-23, 2^-39 and 2^-55. They are regrouped at 2^-15, 2^-39 and 2^-55.
    top, middle, bottom = (_both(piece, nl.multiply, scale) for piece in pieces)
    first, top = _split(top, 256.0)
    second, top = _split(top, 2.0**-16)
    more, middle = _split(middle, 1.0)
    carry = _rounded(_plus(_plus(top, 2.0**16, middle), 2.0**16, bottom), 1.0)
    digits: list[Tensor] = []
    for count, terms in ((2, ()), (3, (second, more)), (1, (first,))):
        carry = _sum(carry, *terms)
        for _ in range(count):
            carry, digit = _split(carry, 256.0, nl.bfloat16)
            digits.insert(0, digit)
    return [_rounded(carry, 1.0, dtype=nl.bfloat16), *digits], largest


def _multiply(
    digits: Sequence[Tensor],
    lines: Lines,
    table: Tensor,
    offset: int,
    pitch: int,
    outer: int,
    inner: int,
    by_inner: bool,
) -> list[Tensor]:
    """Multiply lines, seen as [outer, inner], by complex factors that follow one of the axes."""
    (rows, depth, width), plane = digits[0].shape, 2 * (inner if by_inner else outer)
    factors_sb, step = lines.factors(table, offset, _DIGITS * plane, pitch)
    follow = ([0, outer], [2, inner]) if by_inner else ([2, outer], [0, inner])
    result: list[Tensor] = []
    for place in reversed(range(_DIGITS)):
        sum_sb = sbuf((rows, depth, width), nl.float32)
        for turned, i, part in itertools.product((0, 1), range(place + 1), (0, 1)):
            factor = within(factors_sb, (place - i) * plane + turned, [step, depth], *follow)
            x, total = digits[i][:, :, part ^ turned :: 2], sum_sb[:, :, part::2]
            if turned or i:
                op = nl.subtract if turned > part else nl.add
                _both(total, op, _both(x, nl.multiply, factor), dst=total)
            else:
                _both(x, nl.multiply, factor, dst=total)
        # A sum's unit is 2^-7 of the digit at its place, so twice it is the next digit's.
        if place == _DIGITS - 1:
            carry = _rounded(sum_sb, 2.0**-7)
        else:
            carry, digit = _split(_plus(sum_sb, 2.0, carry), 256.0, nl.bfloat16)
            result.insert(0, digit)
    return [_rounded(carry, 1.0, dtype=nl.bfloat16), *result]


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
    bottom = _plus(_plus(sums[6], 2.0**-8, sums[5]), 2.0**-8, _plus(r3, 256.0, r4))
    middle = _sum(_plus(r1, 256.0, r2), q3, q4)
    value, first = _exact_sum(_sum(sums[0], q1, q2), _with(middle, nl.multiply, 2.0**-16))
    value, second = _exact_sum(value, _with(bottom, nl.multiply, 2.0**-32))
    return value, first, second


def _float_exponent(value: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Return the float32 exponent field of the total, exactly even next to a power of two."""
    above = _with(value, nl.multiply, 1 + 2.0**-20).view(nl.int32)
    power = _bits(above, nl.bitwise_and, _SIGN_AND_EXPONENT).view(nl.float32)
    excess = _both(_sum(_both(value, nl.subtract, power), first, second), nl.multiply, power)
    field = _bits(above, nl.right_shift, 23, nl.bitwise_and, 0xFF)
    return _both(field, nl.subtract, _with(excess, nl.less, 0.0))


def _encode(sums: Sequence[Tensor], largest: Tensor, owed: Tensor) -> Tensor:
    """Round the sums to float64 words. `owed` is a further power of two."""
    rows, depth, count = sums[0].shape
    floats = _as_floats(sums)
    # From a float32 exponent field to a float64 one.
    rebias = _each(_with(largest, nl.add, owed, nl.add, 1.0 + _SUM_EXPONENT - 127), count)
    field = _both(_float_exponent(*floats), nl.add, rebias)
    field = _then(floats[0], nl.not_equal, 0.0, nl.multiply, field, nl.float32)
    field = _with(field, nl.maximum, 1.0, nl.minimum, _INFINITE)
    finite = _with(field, nl.less, _INFINITE)

    # The scale makes the upper word's 21 bits the whole part, or leaves nothing of an overflow.
    biased = _with(_both(rebias, nl.subtract, field), nl.add, 2 * 127.0 + 20, nl.maximum, 0.0)
    sign = _bits(floats[0].view(nl.int32), nl.bitwise_and, _SIGN)
    scale = _signed_power(_then(biased, nl.minimum, 254.0, nl.multiply, finite, nl.float32), sign)
    value, first, second = (_both(x, nl.multiply, scale) for x in floats)
    top, value = _split(value, 1.0)
    middles, rests = zip(*(_split(x, 2.0**-16) for x in (value, first, second)), strict=True)
    carry, bottom = _carry(_rounded(_sum(*rests), 2.0**32))
    carry, middle = _carry(_sum(*middles, carry))
    top = _both(top, nl.add, carry, nl.int32)

    # The leading bit counts as one step of the exponent, which covers subnormals and rounding up.
    field = _sum(_both(field, nl.subtract, finite), _bits(top, nl.right_shift, 20))
    high = _rounded(field, 2.0**20)
    for more in (_bits(top, nl.bitwise_and, _FRACTION), sign):
        high = _both(high, nl.bitwise_or, more, nl.int32)
    invalid = _with(largest, nl.equal, _INFINITE, nl.multiply, _NAN, dtype=nl.int32)
    y_sb = sbuf((rows, depth, 2 * count), nl.float32)
    words = y_sb.view(nl.int32)
    _both(_bits(middle, nl.left_shift, 16), nl.bitwise_or, bottom, dst=words[:, :, 0::2])
    _both(high, nl.bitwise_or, _each(invalid, count), dst=words[:, :, 1::2])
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
                owed = _with(lines.factors(table, arguments[0], 1, 0)[0], nl.add, 0.0)
                digits, largest = _decode(x_sb)
            else:
                digits = _multiply(digits, lines, table, *arguments)
        return _matrix(digits, matrix_sb, inputs, outputs), largest, owed

    # A tile is encoded after the next is decoded, so Vector has work while the matmuls run.
    waiting = []
    for lines in [*this_cores_lines(bases, boxes), None]:
        if lines:
            waiting.append((lines, sums_of(lines)))
        while len(waiting) > (lines is not None):
            done, result = waiting.pop(0)
            done.store(out, target, _encode(*result))
    return dst
