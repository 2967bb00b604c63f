"""Keep a triangle or a diagonal of row-major matrices, and write zeros elsewhere.

`shape` is (matrices, rows, columns), and an element is `parts` units. `params` starts with the
offsets of the destination and the source, and minus the number of the diagonal.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import nki
import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import Tensor, sbuf
from ...._tiles.loops import Index, Tile, block, load_row, merged, sweep
from .runs import UNITS

_ROOM = 4096


def _select(
    dst: Tensor,
    params: Tensor,
    unit: int,
    parts: int,
    shape: Index,
    keep: str,
    load: Callable[[Tile, Tensor], None],
) -> None:
    dense = (shape[1] * shape[2] * parts, shape[2] * parts, parts)
    dtype = UNITS[unit]

    def body(tile: Tile) -> None:
        height, width = tile.height, math.prod(tile.size)
        # The column less the row, within a block, against the same for the block's corner.
        local_sb, edge_sb = sbuf((height, width), nl.float32), sbuf((height, 1), nl.float32)
        nisa.iota(dst=local_sb, pattern=merged(tile.levels(2)))
        nisa.tensor_copy(dst=edge_sb, src=tile.firsts(2), engine=nisa.engine.vector)
        kept_sb = sbuf((height, width, 1), nl.uint8)
        nisa.tensor_scalar(
            dst=kept_sb,
            data=local_sb,
            op0=nl.add,
            operand0=edge_sb,
            op1=getattr(nl, keep),
            operand1=0.0,
            engine=nisa.engine.vector,
        )
        values_sb = sbuf((height, width, parts), dtype)
        load(tile, values_sb)
        nisa.tensor_copy_predicated(
            dst=values_sb, src=0, predicate=kept_sb.broadcast(2, parts), reverse_pred=True
        )
        place = tile.window(dst.view(dtype), 0, [*tile.levels(0), [1, parts]])
        nisa.dma_copy(dst=place, src=values_sb)

    size = block(shape, _ROOM, parts)
    sweep(shape, size, [dense, dense, (0, -1, 1)], load_row(params, 0, 3), body, 8)


@nki.jit
def triangle(
    dst: Tensor, src: Tensor, params: Tensor, unit: int, parts: int, shape: Index, lower: bool
) -> Tensor:
    """Copy the lower or the upper triangle."""

    def load(tile: Tile, values_sb: Tensor) -> None:
        origin = tile.window(src.view(UNITS[unit]), 1, [*tile.levels(1), [1, parts]])
        nisa.dma_copy(dst=values_sb, src=origin)

    _select(dst, params, unit, parts, shape, "less_equal" if lower else "greater_equal", load)
    return dst


@nki.jit
def diagonal(dst: Tensor, params: Tensor, unit: int, parts: int, shape: Index) -> Tensor:
    """Write the element that follows in `params` along the diagonal."""
    element_sb = load_row(params, 3, 4).view(UNITS[unit])

    def load(tile: Tile, values_sb: Tensor) -> None:
        repeated = element_sb[: tile.height, :parts].expand_dim(1).broadcast(1, values_sb.shape[1])
        nisa.tensor_copy(dst=values_sb, src=repeated, engine=nisa.engine.vector)

    _select(dst, params, unit, parts, shape, "equal", load)
    return dst
