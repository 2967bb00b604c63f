"""Uniform floats from NumPy's PCG64 (O'Neill, HMC-CS-2014-0905), bit for bit.

Its state moves as s' = a s + c modulo 2**128. With the difference d = s' - s, the state j steps on
is s + g[j] d, where g[j] = 1 + a + ... + a**(j - 1) is the same for every generator (Brown, Trans.
Am. Nucl. Soc. 71, 1994). So a partition holds one s and d, and its next states lie along the row.

That product is linear in the digits of d. The Tensor Engine multiplies its 64 digits of two bits
by a table of g[j] 4**digit, for each limb of 16 bits. A limb is two bfloat16 terms, so the 128 rows
of the array are full, and no sum passes 193 * 2**16, which is exact.
"""

from __future__ import annotations

import nki
import nki.isa as nisa
import nki.language as nl

from ..._numbers.graph import Float, Word, select
from ..._tiles.basics import BANK, PARTITIONS, Tensor, load_word, psum, sbuf, spans, window
from ..._tiles.compute import compute
from ..._tiles.loops import add_words

_LIMBS = 8
_HEAD = 3  # The trips of the loop, where the draw starts in `out`, and a word for its start.
_DIGITS = 8  # In a limb.


def _output(low: Word, high: Word, top: Word) -> tuple[Word, Word]:
    """Return the folded state, rotated right by the highest six bits of the `top` limb."""
    right, swaps = top.field(10, 5), top.bit(15)
    left = right ^ 31
    low, high = select(swaps, high, low), select(swaps, low, high)
    return low >> right | high << 1 << left, high >> right | low << 1 << left


def _floats(low: Word, high: Word, top: Word) -> list[Float]:
    return [((word >> 8).small * 2.0**-24).loosely() for word in _output(low, high, top)]


def _double(low: Word, high: Word, top: Word) -> list[Word]:
    """Return the two words of the output's highest 53 bits, divided by 2**53."""
    low, high = _output(low, high, top)
    low, is_tiny = low & -2048, high.is_zero()
    high, low = select(is_tiny, low, high), select(is_tiny, 0, low)
    # With a zero just below the leading bit, the cast cannot round up to the next power of two.
    biased = (high & ~(high >> 1)).to_float(signed=False).bits.field(23, 9)
    zeros = (158 - biased).at_most(31)
    high, low = high << zeros | low >> 1 >> (zeros ^ 31), low << zeros
    exponent = (is_tiny * -32 + biased + 864) * biased.at_most(1)
    return [high << 21 | low >> 11, exponent << 20 | high << 1 >> 12]


def _half(words: Tensor, which: int) -> Tensor:
    """Return the low (0) or the high (1) 16 bits of a row of words, which takes no instruction."""
    return words.view(nl.uint16)[:, which::2]


def _spread(digits_sb: Tensor, state_sb: Tensor, shifts_sb: Tensor) -> None:
    """Put the digits of each partition's d down a column of `digits_sb`, twice."""
    vector = nisa.engine.vector
    words_sb = sbuf((PARTITIONS, _LIMBS, _DIGITS), nl.int32)
    limbs_sb = state_sb[:, :, 1:2].broadcast(2, _DIGITS)
    nisa.tensor_tensor(
        dst=words_sb, data1=limbs_sb, data2=shifts_sb, op=nl.right_shift, engine=vector
    )
    nisa.tensor_scalar(dst=words_sb, data=words_sb, op0=nl.bitwise_and, operand0=3, engine=vector)
    twice_sb = sbuf((PARTITIONS, 2, _LIMBS * _DIGITS), nl.bfloat16)
    once_sb = words_sb.reshape((PARTITIONS, 1, _LIMBS * _DIGITS))
    nisa.tensor_copy(dst=twice_sb, src=once_sb.broadcast(1, 2), engine=vector)
    turned = psum((PARTITIONS, PARTITIONS), nl.bfloat16)
    nisa.nc_transpose(dst=turned, data=twice_sb, engine=nisa.engine.tensor)
    nisa.tensor_copy(dst=digits_sb, src=turned, engine=nisa.engine.scalar)


def _states(digits_sb: Tensor, table_sb: Tensor, first_sb: Tensor, width: int) -> list[Tensor]:
    """Return the limbs of s + g[j] d. Each has its carry, already passed on, in its high half."""
    limbs = [sbuf((PARTITIONS, width), nl.int32) for _ in range(_LIMBS)]
    for at, limb_sb in enumerate(limbs):
        for start, count in spans(width, BANK):
            part, sums = slice(start, start + count), psum((PARTITIONS, count))
            nisa.nc_matmul(
                dst=sums, stationary=digits_sb, moving=table_sb[:, at, part], accumulate=False
            )
            add = {"data": sums, "op0": nl.add, "operand0": first_sb[:, at : at + 1]}
            if at:
                carry_sb = _half(limbs[at - 1], 1)[:, part]
                nisa.scalar_tensor_tensor(
                    dst=limb_sb[:, part], **add, op1=nl.add, operand1=carry_sb
                )
            else:
                nisa.tensor_scalar(dst=limb_sb[:, part], **add, engine=nisa.engine.scalar)
    return limbs


def _jump(state_sb: Tensor, digits_sb: Tensor, jump_sb: Tensor) -> None:
    """Move s and d on by a trip: each gains a constant multiple of d."""
    vector, sums = nisa.engine.vector, psum((PARTITIONS, _LIMBS, 2))
    nisa.nc_matmul(dst=sums, stationary=digits_sb, moving=jump_sb, accumulate=False)
    nisa.tensor_tensor(dst=state_sb, data1=sums, data2=state_sb, op=nl.add, engine=vector)
    halves_sb = state_sb.view(nl.uint16)
    for at in range(1, _LIMBS):
        limb_sb, carry_sb = state_sb[:, at, :], halves_sb[:, at - 1, 1::2]
        nisa.tensor_tensor(dst=limb_sb, data1=limb_sb, data2=carry_sb, op=nl.add, engine=vector)
    nisa.tensor_scalar(
        dst=state_sb, data=state_sb, op0=nl.bitwise_and, operand0=0xFFFF, engine=vector
    )


@nki.jit
def uniform(out: Tensor, table: Tensor, given: Tensor, width: int, is_double: bool) -> Tensor:
    """Write a float64, or two float32, for each state. A trip takes `width` to a partition.

    `table` is bfloat16 [128, _LIMBS, width + 2]: g[j], then what s and d gain in a trip. `given`
    holds the `_HEAD`, then the limbs of s and d as [partitions of both cores, _LIMBS, 2].
    """
    core, cores, vector = nl.program_id(0), nl.num_programs(0), nisa.engine.vector
    tile, columns = PARTITIONS * width * 2, _LIMBS * (width + 2) // 2
    if core == 0:
        nisa.dma_copy(dst=out.ap(pattern=[[1, 1], [1, 1]]), src=load_word(given, 2))
    packed_sb = sbuf((PARTITIONS, columns), nl.int32)
    nisa.dma_copy(dst=packed_sb, src=table.ap(pattern=[[columns, PARTITIONS], [1, columns]]))
    table_sb = packed_sb.view(nl.bfloat16).reshape((PARTITIONS, _LIMBS, width + 2))
    state_sb = sbuf((PARTITIONS, _LIMBS, 2), nl.int32)
    rows, offset = (
        [[2 * _LIMBS, PARTITIONS], [1, 2 * _LIMBS]],
        _HEAD + core * PARTITIONS * 2 * _LIMBS,
    )
    nisa.dma_copy(dst=state_sb, src=given.ap(pattern=rows, offset=offset))
    shifts_sb = sbuf((PARTITIONS, _LIMBS, _DIGITS), nl.int32)
    nisa.iota(dst=shifts_sb, pattern=[[0, _LIMBS], [2, _DIGITS]], offset=0, channel_multiplier=0)
    digits_sb = sbuf((PARTITIONS, PARTITIONS), nl.bfloat16)
    _spread(digits_sb, state_sb, shifts_sb)
    base_sb, stride_sb = load_word(given, 1), sbuf((1, 1), nl.int32)
    nisa.memset(dst=stride_sb, value=cores * tile, engine=vector)

    def trip(_: Tensor) -> None:
        first_sb = sbuf((PARTITIONS, _LIMBS), nl.float32)
        nisa.tensor_copy(dst=first_sb, src=state_sb[:, :, 0], engine=vector)
        limbs = _states(digits_sb, table_sb, first_sb, width)
        folded = [sbuf((PARTITIONS, width), nl.int32) for _ in range(2)]
        for at in range(_LIMBS // 2):
            nisa.tensor_tensor(
                dst=_half(folded[at // 2], at % 2),
                data1=_half(limbs[at], 0),
                data2=_half(limbs[at + _LIMBS // 2], 0),
                op=nl.bitwise_xor,
                engine=vector,
            )
        words_sb = sbuf((PARTITIONS, width, 2), nl.int32)
        formula = _double if is_double else _floats
        compute(formula, *folded, limbs[-1], out=[words_sb[:, :, 0], words_sb[:, :, 1]])
        pattern = [[2 * width, PARTITIONS], [1, 2 * width]]
        nisa.dma_copy(dst=window(out, base_sb, core * tile, pattern), src=words_sb)
        _jump(state_sb, digits_sb, table_sb[:, :, width:])
        _spread(digits_sb, state_sb, shifts_sb)
        add_words(base_sb, base_sb, stride_sb)

    trips = nisa.register_alloc()
    nisa.register_load(trips, load_word(given, 0))
    nl.fori_loop(0, trips, trip)
    return out
