"""Visit flat arrays of any length of a size class, so that each partition keeps its own order.

A *lane* is one partition of one core. Lane `i` owns the `span` elements from `i * span` on, and
a *strip* is the next `width` of them in every lane. So a lane can carry a count from strip to
strip, with no word to the others. A `cut` is (span, width).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import PARTITIONS, Tensor, sbuf, window
from ...._tiles.loops import add_words, load_row

Cut = tuple[int, int]


def scalar(
    data: Tensor, op: Any, operand: Any, op1: Any = None, operand1: Any = None, dtype: Any = None
) -> Tensor:
    """Return `(data op operand) op1 operand1` in a new tile, of int32 unless `dtype` is given."""
    result_sb = sbuf(data.shape, dtype or nl.int32)
    nisa.tensor_scalar(
        dst=result_sb,
        data=data,
        op0=op,
        operand0=operand,
        op1=op1,
        operand1=operand1,
        engine=nisa.engine.vector,
    )
    return result_sb


def binary(left: Tensor, op: Any, right: Tensor, dtype: Any = None) -> Tensor:
    """Return `left op right` from the Vector Engine, whose arithmetic is float32."""
    result_sb = sbuf(left.shape, dtype or nl.int32)
    nisa.tensor_tensor(dst=result_sb, data1=left, data2=right, op=op, engine=nisa.engine.vector)
    return result_sb


def converted(tile: Tensor, dtype: Any) -> Tensor:
    """Return a dense copy of `tile` in `dtype`."""
    result_sb = sbuf(tile.shape, dtype)
    nisa.tensor_copy(dst=result_sb, src=tile, engine=nisa.engine.vector)
    return result_sb


def filled(shape: Sequence[int], value: float, dtype: Any) -> Tensor:
    """Return a new tile that holds `value` throughout."""
    result_sb = sbuf(shape, dtype)
    nisa.memset(dst=result_sb, value=value, engine=nisa.engine.vector)
    return result_sb


def ramp(width: int, dtype: Any, height: int = PARTITIONS) -> Tensor:
    """Return 0, 1, 2, ... in every partition."""
    ramp_sb = sbuf((height, width), dtype)
    nisa.iota(dst=ramp_sb, pattern=[[1, width]])
    return ramp_sb


def per_lane(flat: Tensor, count: int = 1) -> Tensor:
    """Return this core's part of an HBM tensor that has `count` elements for each lane."""
    first = PARTITIONS * count * nl.program_id(0)
    return flat.ap(pattern=[[count, PARTITIONS], [1, count]], offset=first)


class Strip(NamedTuple):
    """`at_sb` has each lane's position less the arrays' length, and then its offset in each."""

    span: int
    width: int
    parts: Sequence[int]
    at_sb: Tensor
    ramp_sb: Tensor

    def firsts(self, stream: int) -> Tensor:
        """Return the offset in one of the arrays at which each lane's part of the strip starts."""
        return self.at_sb[:, stream + 1 : stream + 2]

    def window(self, flat: Tensor, stream: int) -> Tensor:
        """Return the strip's part of one of the arrays."""
        parts = self.parts[stream]
        pattern = [[self.span * parts, PARTITIONS], [1, self.width * parts]]
        return window(flat, self.at_sb[0:1, stream + 1 : stream + 2], 0, pattern)

    def load(self, flat: Tensor, stream: int) -> Tensor:
        """Return the strip of one of the arrays, as [lanes, width, parts]."""
        tile_sb = sbuf((PARTITIONS, self.width, self.parts[stream]), flat.dtype)
        nisa.dma_copy(dst=tile_sb, src=self.window(flat, stream))
        return tile_sb

    def is_real(self) -> Tensor:
        """Return 1.0 for the elements of the arrays, and 0.0 for the padding that follows them."""
        edge_sb = converted(self.at_sb[:, 0:1], nl.float32)  # It is exact wherever it is near 0.
        return scalar(self.ramp_sb, nl.add, edge_sb, nl.less, 0.0, nl.float32)


def for_each_strip(
    params: Tensor, cut: Cut, parts: Sequence[int], body: Callable[[Strip], None]
) -> None:
    """Call `body` on each strip of arrays whose elements have so many `parts`.

    `params` starts with minus their length, and then has the offset of each.
    """
    span, width = cut
    shape, first = (PARTITIONS, 1 + len(parts)), PARTITIONS * span * nl.program_id(0)
    at_sb, steps_sb = sbuf(shape, nl.int32), sbuf(shape, nl.int32)
    for column, size in enumerate((1, *parts)):
        nisa.iota(
            dst=at_sb[:, column : column + 1],
            pattern=[[0, 1]],
            offset=first * size,
            channel_multiplier=span * size,
        )
        nisa.memset(
            dst=steps_sb[:, column : column + 1], value=width * size, engine=nisa.engine.vector
        )
    add_words(at_sb, at_sb, load_row(params, 0, shape[1]))
    strip = Strip(span, width, parts, at_sb, ramp(width, nl.float32))

    def trip(_: Tensor) -> None:
        body(strip)
        add_words(at_sb, at_sb, steps_sb)

    if span == width:
        body(strip)
    else:
        nl.fori_loop(0, span // width, trip)
