"""The stages of a filter, with a barrier between each and the next.

A `Copies` stage extends an array by its boundary, or cuts a result out of an extended one. A
`Sweep` computes a formula of shifted views at every place of the extended array, as if that were
one matrix, so no tile is ragged and none has a boundary. Results in the margins are never used.

A partition holds a block of the matrix with its neighbours, and each shifted view is a slice of
that. Offsets and strides count the units of a tile dtype, of which an element has `parts`.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import PARTITIONS, Tensor, sbuf, window
from ..._tiles.compute import DTYPES, run_prologue, run_steps
from ..._tiles.sharing import program_of
from ..._tiles.stencils import Block, Copies, Copy, Sweep
from ..._tiles.texts import look_up


def _copy(buffers: Sequence[Tensor], stage: Copies) -> None:
    dtype = DTYPES[stage.dtype]
    for source, to, at, levels in map(Copy._make, stage.by_core[nl.program_id(0)]):
        dst = buffers[stage.target].view(dtype).ap([[s, n] for n, s, _ in levels], to)
        src = buffers[source].view(dtype).ap([[s, n] for n, _, s in levels], at)
        nisa.dma_copy(dst=dst, src=src)


class _Sweeper:
    """Runs one `Sweep`."""

    def __init__(self, buffers: Sequence[Tensor], stage: Sweep) -> None:
        self.buffers, self.stage = buffers, stage
        self.result, *self.loads = map(Block._make, stage.blocks)
        self.program = program_of(stage.formula)
        scalars = {}
        if stage.scalars:
            words_sb = self._words(stage.start, len(stage.scalars), PARTITIONS)
            scalars = {slot: words_sb[:, at : at + 1] for at, slot in enumerate(stage.scalars)}
        self.columns = run_prologue(self.program, PARTITIONS, scalars)

    def _words(self, start: int, count: int, height: int, **shift: Any) -> Tensor:
        words_sb = sbuf((height, count), nl.int32)
        table = self.buffers[-1].ap(pattern=[[0, height], [1, count]], offset=start, **shift)
        nisa.dma_copy(dst=words_sb, src=table)
        return words_sb

    def _pair(self, block: Block, base_sb: Tensor) -> tuple[Tensor, Tensor]:
        """Return a new tile for a block, and the block in HBM."""
        flat, parts = self.buffers[block.buffer].view(DTYPES[block.dtype]), block.parts
        rows = [[self.stage.pitch * parts, block.rows]] * (block.rows > 1)
        levels = [[self.stage.apart * parts, PARTITIONS], *rows, [1, block.width * parts]]
        tile_sb = sbuf((PARTITIONS, block.rows, block.width, parts), flat.dtype)
        return tile_sb, window(flat, base_sb, 0, levels)

    def _tiles(self, start: int, count: int, index: Any = None) -> None:
        each, rows, width = len(self.stage.blocks), self.result.rows, self.result.width
        shift = {} if index is None else {"scalar_offset": index, "indirect_dim": 0}
        bases_sb = self._words(start, count * each, 1, **shift)
        for first in range(0, count * each, each):
            inputs: dict[int, Tensor] = {}
            for at, block in enumerate(self.loads, first + 1):
                tile_sb, place = self._pair(block, bases_sb[:, at : at + 1])
                nisa.dma_copy(dst=tile_sb, src=place)
                for slot, row, column in block.taps:
                    view_sb = tile_sb[:, row : row + rows, column : column + width, :]
                    inputs |= {slot + part: view_sb[:, :, :, part] for part in range(block.parts)}
            out_sb, place = self._pair(self.result, bases_sb[:, first : first + 1])
            outputs = [out_sb[:, :, :, part] for part in range(self.result.parts)]
            run_steps(self.program, (PARTITIONS, rows * width), self.columns, inputs, outputs)
            nisa.dma_copy(dst=place, src=out_sb)

    def run(self) -> None:
        stage, each = self.stage, len(self.stage.blocks)
        start = stage.start + len(stage.scalars) + nl.program_id(0) * stage.tiles * each
        trips, rest = divmod(stage.tiles, stage.group)
        if trips < 2:
            trips, rest = 0, stage.tiles
        stride = stage.group * each
        if trips:
            body = functools.partial(self._tiles, start, stage.group)
            nl.fori_loop(0, trips * stride, body, step=stride)
        if rest:
            self._tiles(start + trips * stride, rest)


@nki.jit
def stages(
    b0: Tensor, b1: Tensor, b2: Tensor, b3: Tensor, b4: Tensor, b5: Tensor,
    roles: tuple[int, ...], writes: int, digest: str,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Run the stages that were published under `digest`. The first `writes` buffers are written."""
    given, written = (b0, b1, b2, b3, b4, b5), None
    buffers = [given[roles.index(role)] for role in range(len(given))]
    for is_sweep, fields in json.loads(look_up(digest)):
        if written is not None:
            nisa.core_barrier(data=buffers[written], cores=(0, 1))
        if is_sweep:
            sweeper = _Sweeper(buffers, Sweep(*fields))
            sweeper.run()
            written = sweeper.result.buffer
        else:
            _copy(buffers, stage := Copies(*fields))
            written = stage.target
    return given[:writes]
