"""Sort rows of any length in one launch: encode them, run the network, and decode them.

Pieces are gathered and scattered at addresses from the host's table, so the count, the length and
the pitch of the rows are data. A row's last piece ends with the row, and overlaps the one before.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import PARTITIONS, Tensor, sbuf, window
from ...._tiles.compute import compute
from . import sort_records, sort_shapes
from .sort_network import for_each_tile, sort_planes
from .sort_shapes import COLUMNS, Network, Record

_UNITS = {8: nl.uint8, 16: nl.uint16, 32: nl.int32, 64: nl.int32}
_PIECE_INSTRUCTIONS = 30  # For each limb.


def _at(flat: Tensor, starts_sb: Tensor, *levels: Sequence[int]) -> Tensor:
    pattern = [[1, PARTITIONS], *map(list, levels)]
    return flat.ap(pattern=pattern, offset=0, vector_offset=starts_sb, indirect_dim=0)


class _Sort:
    """The buffers and the constants of one launch."""

    def __init__(self, planes: Tensor, table: Tensor, record: Any, network: Any) -> None:
        self.planes, self.table = planes, table
        self.record, self.network = Record(*record), Network(*network)
        self.limbs, self.span = self.record.limbs, self.network.piece_span
        self.size = self.network.piece_rows * self.network.piece_width
        self.words = self.record.parts * (1 + (self.record.key_bits == 64))
        self.tiles = self.network.tiles * (1 << self.network.lane_bits) // self.span

    def _columns(self, lanes_sb: Tensor) -> list[Tensor]:
        """Return the table's entries for a tile of pieces."""
        rows_sb = sbuf((PARTITIONS, COLUMNS), nl.int32)
        pattern = [[COLUMNS, PARTITIONS], [1, COLUMNS]]
        nisa.dma_copy(dst=rows_sb, src=window(self.table, _times(lanes_sb, COLUMNS), 0, pattern))
        return [rows_sb[:, at : at + 1] for at in range(COLUMNS)]

    def _elements(self, records_sb: Tensor) -> list[Tensor]:
        """Return each limb of the records that stand for elements."""
        rows, width = self.network.piece_rows, self.network.piece_width
        shaped = records_sb.reshape((PARTITIONS, self.limbs, rows, self.span // rows))
        return [shaped[:, limb, :, :width] for limb in range(self.limbs)]

    def encode(self, src: Tensor, misfits_sb: Tensor = None) -> None:
        """Fill the planes. `misfits_sb` notes which partitions met what is no plain record."""
        record, network, unit = self.record, self.network, _UNITS[self.record.key_bits]
        way = sort_records.encoded_plain if record.is_plain else sort_records.encoded
        formula = functools.partial(way, record)
        local_sb = sbuf((PARTITIONS, self.size), nl.int32)
        nisa.iota(dst=local_sb, pattern=[[0, network.piece_rows], [1, network.piece_width]])

        def body(lanes_sb: Tensor) -> None:
            columns = self._columns(lanes_sb)
            raw_sb = sbuf((PARTITIONS, self.size, self.words), unit)
            piece = _at(src.view(unit), columns[sort_shapes.SOURCE], (1, self.size * self.words))
            nisa.dma_copy(dst=raw_sb, src=piece)
            records_sb = sbuf((PARTITIONS, self.limbs, self.span), nl.float32)
            if self.size < self.span:
                last = math.inf if record.is_plain else sort_records.LAST_LIMB
                nisa.memset(dst=records_sb, value=last, engine=nisa.engine.vector)
            flags = [sbuf(local_sb.shape, nl.int32)] if record.is_plain else []
            words = [raw_sb[:, :, word] for word in range(self.words)]
            place = columns[sort_shapes.FIRST], columns[sort_shapes.PADDED]
            compute(formula, local_sb, *place, *words, out=[*self._elements(records_sb), *flags])
            if flags:
                _note(misfits_sb, *flags)
            levels = [[self.span, PARTITIONS], [network.records, self.limbs], [1, self.span]]
            to = window(self.planes.view(nl.float32), _times(lanes_sb, self.span), 0, levels)
            nisa.dma_copy(dst=to, src=records_sb)

        for_each_tile(self.tiles, _PIECE_INSTRUCTIONS * self.limbs, body)

    def decode(self, values: Tensor = None, positions: Tensor = None) -> None:
        """Write the sorted elements, or where they came from, or both."""
        record = self.record
        value = sort_records.decoded_plain if record.is_plain else sort_records.decoded_value
        outputs = [
            (out.view(unit), words, column, functools.partial(formula, record))
            for out, unit, words, column, formula in [
                (values, _UNITS[record.key_bits], self.words, sort_shapes.VALUES, value),
                (positions, nl.int32, 2, sort_shapes.POSITIONS, sort_records.decoded_position),
            ]
            if out is not None
        ]

        def body(lanes_sb: Tensor) -> None:
            columns = self._columns(lanes_sb)
            records_sb = sbuf((PARTITIONS, self.limbs, self.span), nl.float32)
            levels = (self.network.records, self.limbs), (1, self.span)
            piece = _at(self.planes.view(nl.float32), columns[sort_shapes.SORTED], *levels)
            nisa.dma_copy(dst=records_sb, src=piece)
            for out, words, column, formula in outputs:
                out_sb = sbuf((PARTITIONS, self.size, words), out.dtype)
                parts = [out_sb[:, :, word] for word in range(words)]
                compute(formula, *self._elements(records_sb), out=parts)
                to = _at(out, columns[column], (1, self.size * words))
                nisa.dma_copy(dst=to, src=out_sb, oob_mode=nisa.oob_mode.skip)

        for_each_tile(self.tiles, _PIECE_INSTRUCTIONS * self.limbs, body)

    def run(
        self,
        src: Tensor,
        values: Tensor = None,
        positions: Tensor = None,
        misfits_sb: Tensor = None,
    ) -> None:
        self.encode(src, misfits_sb)
        sort_planes(self.planes, self.limbs, self.network)
        self.decode(values, positions)


def _times(lanes_sb: Tensor, factor: int) -> Tensor:
    """Return the first lane's number times a constant, which must be exact in float32."""
    product_sb = sbuf((1, 1), nl.int32)
    nisa.tensor_scalar(
        dst=product_sb,
        data=lanes_sb[0:1, :],
        op0=nl.multiply,
        operand0=float(factor),
        engine=nisa.engine.vector,
    )
    return product_sb


def _note(seen_sb: Tensor, flags_sb: Tensor) -> None:
    any_sb = sbuf(seen_sb.shape, nl.int32)
    nisa.tensor_reduce(dst=any_sb, op=nl.bitwise_or, data=flags_sb, axis=(1,))
    nisa.tensor_tensor(
        dst=seen_sb, data1=seen_sb, data2=any_sb, op=nl.bitwise_or, engine=nisa.engine.vector
    )


@nki.jit
def either(
    out: Tensor, planes: Tensor, src: Tensor, table: Tensor, record: Any, network: Any, what: str
) -> Tensor:
    """Write the sorted "values" of the rows of `src`, or their "positions" in them as int64.

    `planes` is room to work in.
    """
    _Sort(planes, table, record, network).run(src, **{what: out})
    return out, planes


@nki.jit
def both(
    out: Tensor,
    order: Tensor,
    planes: Tensor,
    src: Tensor,
    table: Tensor,
    record: Any,
    network: Any,
) -> Tensor:
    """Write the values and the positions."""
    _Sort(planes, table, record, network).run(src, values=out, positions=order)
    return out, order, planes


@nki.jit
def plain(
    out: Tensor,
    misfits: Tensor,
    planes: Tensor,
    src: Tensor,
    table: Tensor,
    record: Any,
    network: Any,
) -> Tensor:
    """Write the values by plain records. They are wrong if any of the 256 `misfits` is set."""
    misfits_sb = sbuf((PARTITIONS, 1), nl.int32)
    nisa.memset(dst=misfits_sb, value=0, engine=nisa.engine.vector)
    _Sort(planes, table, record, network).run(src, values=out, misfits_sb=misfits_sb)
    lanes = misfits.ap(pattern=[[1, PARTITIONS], [1, 1]], offset=PARTITIONS * nl.program_id(0))
    nisa.dma_copy(dst=lanes, src=misfits_sb)
    return out, misfits, planes
