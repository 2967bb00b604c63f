"""The raw stream of NumPy's Philox4x64-10 (Salmon, Moraes, Dror and Shaw, SC11), as 32-bit words.

The multipliers are constants, so the Tensor Engine sums the products of bytes, which bfloat16 holds
exactly: each byte of a multiplier is a diagonal matrix. The Vector Engine passes the carries on. A
sum has 19 bits and is kept shifted by 8, so that its byte and its carry are views.
"""

from __future__ import annotations

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import PARTITIONS, Tensor, load_word, psum, sbuf, window
from ..._tiles.loops import add_words, load_row

_ROUNDS = 10
_MULTIPLIERS = (0xD2E7470EE14C6C93, 0xCA5A826395121157)
_BLOCK = 8  # Words from one counter.
_BYTES = 8  # In a 64-bit word.


def _diagonals(multiplier: int) -> list[Tensor]:
    """Return the matrices that multiply by each byte of `multiplier`, shifted by 8."""
    offsets_sb = sbuf((PARTITIONS, PARTITIONS), nl.int32)
    nisa.iota(dst=offsets_sb, pattern=[[1, PARTITIONS]], offset=0, channel_multiplier=-1)
    matrices = [sbuf((PARTITIONS, PARTITIONS), nl.bfloat16) for _ in range(_BYTES)]
    for matrix_sb, byte in zip(matrices, multiplier.to_bytes(_BYTES, "little"), strict=True):
        scaled = {"op1": nl.multiply, "operand1": 256.0 * byte}
        nisa.tensor_scalar(
            matrix_sb, offsets_sb, nl.equal, 0.0, **scaled, engine=nisa.engine.vector
        )
    return matrices


def _bytes(words_sb: Tensor) -> Tensor:
    """View 64-bit words, [128, width, 2], as [128, bytes, width]."""
    return words_sb.view(nl.uint8).permute((0, 2, 1))


def _product(words_sb: Tensor, diagonals: list[Tensor]) -> list[Tensor]:
    """Return the bytes of the low and the high half of a product."""
    width, scalar = words_sb.shape[1], nisa.engine.scalar
    bytes_sb = sbuf((PARTITIONS, _BYTES, width), nl.bfloat16)
    for at in range(_BYTES):
        nisa.tensor_copy(dst=bytes_sb[:, at, :], src=_bytes(words_sb)[:, at, :], engine=scalar)
    halves = [sbuf((PARTITIONS, _BYTES, width), nl.int32) for _ in range(2)]
    totals = [half_sb[:, at, :] for half_sb in halves for at in range(_BYTES)]
    carries = [half_sb.view(nl.uint16)[:, at, 1::2] for half_sb in halves for at in range(_BYTES)]
    for column, total_sb in enumerate(totals[:-1]):
        sum_ps, terms = psum((PARTITIONS, width)), range(_BYTES)[max(0, column - 7) : column + 1]
        for at in terms:
            matrix_sb = diagonals[column - at]
            nisa.nc_matmul(sum_ps, matrix_sb, bytes_sb[:, at, :], accumulate=at > terms[0])
        if column:
            carry_sb = carries[column - 1]
            nisa.scalar_tensor_tensor(total_sb, carry_sb, nl.multiply, 256.0, nl.add, sum_ps)
        else:
            nisa.tensor_copy(dst=total_sb, src=sum_ps, engine=scalar)
    nisa.tensor_scalar(totals[-1], carries[-2], nl.multiply, 256.0, engine=scalar)
    return [half_sb.view(nl.uint8)[:, :, 1::4] for half_sb in halves]


def _mixed(high_sb: Tensor, other_sb: Tensor, key_sb: Tensor) -> Tensor:
    """Return the words of the exclusive or of two tiles of bytes, and a key."""
    words_sb, vector = sbuf((PARTITIONS, high_sb.shape[2], 2), nl.int32), nisa.engine.vector
    for at in range(0, _BYTES, 4):  # In parts, since the other product's sums wait meanwhile.
        some = slice(None), slice(at, at + 4), slice(None)
        mixed_sb, word_sb = _bytes(words_sb)[some], words_sb[:, :, at // 4]
        nisa.tensor_tensor(mixed_sb, high_sb[some], other_sb[some], nl.bitwise_xor, engine=vector)
        half_sb = key_sb[:, at // 4 : at // 4 + 1]
        nisa.tensor_scalar(word_sb, word_sb, nl.bitwise_xor, half_sb, engine=vector)
    return words_sb


def _block(counter: list[Tensor], keys_sb: Tensor, diagonals: list[list[Tensor]]) -> Tensor:
    """Return [128, width, 8] words for the four 64-bit words of each counter."""
    width, scalar = counter[0].shape[1], nisa.engine.scalar
    factors, lows = counter[::2], [_bytes(counter[3]), _bytes(counter[1])]
    for n in range(_ROUNDS):
        mixed = {}
        for side in (n % 2, 1 - n % 2):  # The product that was ready first goes first.
            low_sb, high_sb = _product(factors[side], diagonals[side])
            at = 4 * n + 2 * (1 - side)
            mixed[1 - side] = _mixed(high_sb, lows[side], keys_sb[:, at : at + 2])
            lows[side] = low_sb
        factors = [mixed[0], mixed[1]]
    block_sb = sbuf((PARTITIONS, width, _BLOCK), nl.int32)
    for side in range(2):
        low_sb = sbuf((PARTITIONS, width, 2), nl.int32)
        nisa.tensor_copy(dst=_bytes(low_sb), src=lows[1 - side], engine=scalar)
        for at, words_sb in ((4 * side, factors[side]), (4 * side + 2, low_sb)):
            nisa.tensor_copy(block_sb[:, :, at : at + 2], words_sb, engine=nisa.engine.vector)
    return block_sb


@nki.jit
def stream(out: Tensor, given: Tensor, width: int) -> Tensor:
    """Write blocks for consecutive counters, `width` of them to a partition.

    `given` holds the trips of the loop, the offset of the first block in `out`, eight words for
    the start of `out`, the first counter, and each round's key. So one program serves every key
    and counter. Only the counter's lowest 32 bits are counted up.
    """
    core, cores, tile = nl.program_id(0), nl.num_programs(0), PARTITIONS * width
    vector = nisa.engine.vector
    if core == 0:
        head_sb = sbuf((1, _BLOCK), nl.int32)
        nisa.dma_copy(dst=head_sb, src=given.ap(pattern=[[_BLOCK, 1], [1, _BLOCK]], offset=2))
        nisa.dma_copy(dst=out.ap(pattern=[[_BLOCK, 1], [1, _BLOCK]]), src=head_sb)
    first_sb = load_row(given, 2 + _BLOCK, _BLOCK)
    keys_sb = load_row(given, 2 + 2 * _BLOCK, 4 * _ROUNDS)
    diagonals = [_diagonals(multiplier) for multiplier in _MULTIPLIERS]
    counter = [sbuf((PARTITIONS, width, 2), nl.int32) for _ in range(4)]
    for at, words_sb in enumerate(counter):
        same_sb = first_sb[:, 2 * at : 2 * at + 2].expand_dim(1).broadcast(1, width)
        nisa.tensor_copy(dst=words_sb, src=same_sb, engine=vector)
    lowest_sb, step_sb = counter[0][:, :, 0], sbuf((PARTITIONS, width), nl.int32)
    nisa.iota(dst=step_sb, pattern=[[1, width]], offset=core * tile, channel_multiplier=width)
    add_words(lowest_sb, lowest_sb, step_sb)
    nisa.memset(dst=step_sb, value=cores * tile, engine=vector)
    base_sb, stride_sb = load_word(given, 1), sbuf((1, 1), nl.int32)
    nisa.memset(dst=stride_sb, value=cores * tile * _BLOCK, engine=vector)

    def trip(_: Tensor) -> None:
        block_sb = _block(counter, keys_sb, diagonals)
        pattern = [[width * _BLOCK, PARTITIONS], [1, width * _BLOCK]]
        nisa.dma_copy(dst=window(out, base_sb, core * tile * _BLOCK, pattern), src=block_sb)
        add_words(lowest_sb, lowest_sb, step_sb)
        add_words(base_sb, base_sb, stride_sb)

    trips = nisa.register_alloc()
    nisa.register_load(trips, load_word(given, 0))
    nl.fori_loop(0, trips, trip)
    return out
