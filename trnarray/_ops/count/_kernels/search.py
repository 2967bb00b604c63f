"""Count, for each query, the entries of a sorted table that come before it.

Both have one `dtype`: the kind ("f", "i" or "u") and the words of an element. With `right`, equal
entries count too. A result has `result_words`: one for int32, and two for int64. `params` is minus
the count of queries, the offsets of the result, the queries and any blocks, and the table's length.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ...._numbers import float32, float64
from ...._numbers.graph import SIGN, Float, Small, Word, select
from ...._tiles.basics import PARTITIONS, Tensor, sbuf, spans, this_cores_share
from ...._tiles.compute import compute
from ...._tiles.loops import add_words, load_row
from ...gather._kernels.strips import (
    Cut,
    Strip,
    binary,
    converted,
    filled,
    for_each_strip,
    ramp,
    scalar,
)

Format = tuple[str, int]

_CHUNK = 512


def _key(kind: str, *words: Word) -> list[Word]:
    """Return an unsigned integer that sorts as NumPy does: NaN last, and both zeros alike."""
    *lows, high = words
    if kind != "f":
        return [*lows, high ^ SIGN if kind == "i" else high]
    module: Any = float64 if lows else float32
    x = float64.Double(*words) if lows else high.as_float
    mirror, last = -(module.signbit(x) > module.is_zero(x)), -module.isnan(x)
    return [(word ^ mirror) | last for word in (*lows, high | SIGN)]


def _keys(tile_sb: Tensor, kind: str) -> Tensor:
    """Return the keys of elements whose words lie along the last axis."""
    keys_sb, words = sbuf(tile_sb.shape, nl.int32), range(tile_sb.shape[-1])
    formula = functools.partial(_key, kind)
    compute(formula, *(tile_sb[..., at] for at in words), out=[keys_sb[..., at] for at in words])
    return keys_sb


def _halves(keys_sb: Tensor) -> list[Tensor]:
    """Return the 16-bit digits, lowest first, of keys whose words lie along the last axis."""
    digits_sb = keys_sb.view(nl.uint16)
    return [digits_sb[..., at] for at in range(digits_sb.shape[-1])]


def _comes_before(entry: Sequence[Tensor], query: Sequence[Tensor], right: bool) -> Tensor:
    """Subtract digit by digit, and return the last borrow. float32 cannot compare whole words."""
    borrow_sb = binary(entry[0], nl.less_equal if right else nl.less, query[0], nl.float32)
    for ours, theirs in zip(entry[1:], query[1:], strict=True):
        gap_sb = binary(ours, nl.subtract, theirs, nl.float32)
        borrow_sb = binary(gap_sb, nl.less, borrow_sb, nl.float32)
    return borrow_sb


def _padded_key(kind: str, start: int, position: Float, length: Float, *words: Word) -> list[Word]:
    return [select(position + float(start) < length, word, -1) for word in _key(kind, *words)]


def _planes(table: Tensor, length_sb: Tensor, dtype: Format, size: int) -> list[Tensor]:
    """Return each word of `size` keys in every partition. The largest key fills them up."""
    (kind, words), ramp_sb = dtype, ramp(min(size, _CHUNK), nl.float32)
    planes = [filled((PARTITIONS, size), -1, nl.int32) for _ in range(words)]
    for start, count in spans(min(size, table.shape[0] // words), _CHUNK):
        chunk_sb = load_row(table, start * words, count * words).reshape((PARTITIONS, count, words))
        tiles = ramp_sb[:, :count], length_sb, *(chunk_sb[:, :, at] for at in range(words))
        places = [plane_sb[:, start : start + count] for plane_sb in planes]
        compute(functools.partial(_padded_key, kind, start), *tiles, out=places)
    return planes


def _store(strip: Strip, dst: Tensor, found_sb: Tensor) -> None:
    if strip.parts[0] > 1:
        wide_sb = filled((PARTITIONS, strip.width, 2), 0, nl.int32)
        nisa.tensor_copy(dst=wide_sb[:, :, 0], src=found_sb, engine=nisa.engine.vector)
        found_sb = wide_sb
    nisa.dma_copy(dst=strip.window(dst, 0), src=found_sb)


@nki.jit
def bisect(
    dst: Tensor,
    queries: Tensor,
    table: Tensor,
    params: Tensor,
    cut: Cut,
    dtype: Format,
    right: bool,
    result_words: int,
    levels: int,
) -> Tensor:
    """Search a table of fewer than `2**levels` entries, of which every partition holds a copy."""
    (kind, words), length_sb = dtype, converted(load_row(params, 3, 1), nl.float32)
    planes = _planes(table, length_sb, dtype, 1 << levels)

    def body(strip: Strip) -> None:
        query, shape = _halves(_keys(strip.load(queries, 1), kind)), (PARTITIONS, strip.width)
        found_sb = filled(shape, 0, nl.uint32)
        for step in (1 << level for level in reversed(range(levels))):
            entry = []
            for plane_sb in planes:
                word_sb = sbuf(shape, nl.int32)
                nisa.nc_n_gather(dst=word_sb, data=plane_sb[:, step - 1 :], indices=found_sb)
                entry += _halves(word_sb.expand_dim(2))
            further_sb = sbuf(shape, nl.uint32)
            nisa.scalar_tensor_tensor(
                dst=further_sb,
                data=_comes_before(entry, query, right),
                op0=nl.multiply,
                operand0=float(step),
                op1=nl.add,
                operand1=found_sb,
            )
            found_sb = further_sb
        _store(strip, dst, scalar(found_sb, nl.minimum, length_sb))

    for_each_strip(params, cut, [result_words, words], body)
    return dst


@nki.jit
def thin(dst: Tensor, table: Tensor, words: int, block: int) -> Tensor:
    """Copy the last entry of each block of the table's buffer."""
    count = min(dst.shape[0], table.shape[0] // block) // words
    for start, length in this_cores_share(list(spans(count, 4 * _CHUNK))):
        last = (start * block + block - 1) * words
        nisa.dma_copy(
            dst=dst.ap(pattern=[[words, length], [1, words]], offset=start * words),
            src=table.ap(pattern=[[block * words, length], [1, words]], offset=last),
        )
    return dst


def _block(bits: int, words: int, number: Word, length: Word) -> tuple[Word, Word, Small]:
    """Return a block's first entry, its first word, and the entries from there to the end."""
    first = number << bits
    return first, first << words - 1, (length - first).small


@nki.jit
def refine(
    dst: Tensor,
    queries: Tensor,
    table: Tensor,
    blocks: Tensor,
    params: Tensor,
    cut: Cut,
    dtype: Format,
    right: bool,
    result_words: int,
    block: int,
) -> Tensor:
    """Finish a search, given the block of each query. One descriptor fetches a whole block."""
    length_sb, ramp_sb = load_row(params, 4, 1), ramp(block, nl.float32)
    kind, words = dtype
    place = functools.partial(_block, block.bit_length() - 1, words)

    def body(strip: Strip) -> None:
        first_sb, starts_sb, left_sb = compute(place, strip.load(blocks, 2)[:, :, 0], length_sb)
        entries_sb = sbuf((PARTITIONS, strip.width, block, words), nl.int32)
        for column in range(strip.width):
            entries = table.ap(
                pattern=[[1, PARTITIONS], [1, block * words]],
                offset=0,
                vector_offset=starts_sb[:, column : column + 1],
                indirect_dim=0,
            )
            nisa.dma_copy(dst=entries_sb[:, column, :, :], src=entries)

        def spread(tile: Tensor) -> Tensor:
            return tile.expand_dim(2).broadcast(2, block)

        query = [spread(digit) for digit in _halves(_keys(strip.load(queries, 1), kind))]
        before_sb = _comes_before(_halves(_keys(entries_sb, kind)), query, right)
        positions_sb = ramp_sb.expand_dim(1).broadcast(1, strip.width)
        is_real_sb = binary(positions_sb, nl.less, spread(left_sb.view(nl.int32)), nl.float32)
        found_sb = sbuf((PARTITIONS, strip.width), nl.int32)
        counted_sb = binary(before_sb, nl.multiply, is_real_sb, nl.float32)
        nisa.tensor_reduce(dst=found_sb, op=nl.add, data=counted_sb, axis=(2,))
        add_words(found_sb, found_sb, first_sb)
        _store(strip, dst, found_sb)

    for_each_strip(params, cut, [result_words, words, 1], body)
    return dst
