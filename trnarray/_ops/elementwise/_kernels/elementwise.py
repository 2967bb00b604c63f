"""The elementwise kernel: any formula, over any strided views.

Its arguments are the written buffers, the read ones, a table, and two constants: the digest of the
formula, a `lanes.program.Program`, and the tiling, each JSON. `_ops/fused/` makes both.

The table holds the scalars, then the offset of every view in every tile. So offsets are data, and
one device loop serves any number of axes. Offsets and strides are in units of a view's tile dtype,
of which an element has `parts`.

A `checked` formula has a last output that is not stored. Each partition of each core reports in the
last written buffer whether it was ever set.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ...._numbers.program import Program, Step
from ...._tiles.basics import PARTITIONS, Tensor, sbuf, window
from ...._tiles.compute import DTYPES, run_prologue, run_steps
from ...._tiles.launches import MAX_GAP, Box, View
from ...._tiles.texts import look_up


def _load(
    flat: Tensor, base_sb: Tensor, parts: int, shape: Sequence[int], strides: Sequence[int]
) -> list[Tensor]:
    """Return a tile for each part of a view. What is broadcast along a free axis is read once."""
    (height, rows, width), (down, across, step) = shape, strides
    distinct_rows, distinct = rows if across else 1, width if step else 1
    if step <= MAX_GAP * parts:
        span = (distinct - 1) * step + parts
        levels = [[1, span]]
    else:
        levels, span, step = [[step, distinct], [1, parts]], distinct * parts, parts
    pitch = span
    if distinct_rows > 1 and len(levels) == 1 and span <= across <= MAX_GAP * distinct * parts:
        pitch, levels = across, [[1, (rows - 1) * across + span]]
    elif distinct_rows > 1:
        levels.insert(0, [across, rows])
    tile_sb = sbuf((height, distinct_rows * pitch), flat.dtype)
    nisa.dma_copy(
        dst=tile_sb[:, : (distinct_rows - 1) * pitch + span],
        src=window(flat, base_sb, 0, [[down, height], *levels]),
    )
    grid_sb, tiles = tile_sb.reshape((height, distinct_rows, pitch)), []
    for part in range(parts):
        part_sb = grid_sb[:, :, part : part + (distinct - 1) * step + 1 : step or 1]
        part_sb = part_sb.broadcast(1, rows) if distinct_rows < rows else part_sb
        tiles.append(part_sb.broadcast(2, width) if distinct < width else part_sb)
    return tiles


def _offsets(table: Tensor, start: int, count: int, index: Any = None) -> list[Tensor]:
    """Return `count` words of the table, each as a run-time offset."""
    words_sb = sbuf((1, count), nl.int32)
    shift = {} if index is None else {"scalar_offset": index, "indirect_dim": 0}
    nisa.dma_copy(dst=words_sb, src=table.ap(pattern=[[0, 1], [1, count]], offset=start, **shift))
    return [words_sb[:, at : at + 1] for at in range(count)]


class _Tiles:
    """Loads, computes and stores tiles for one launch."""

    def __init__(
        self,
        buffers: Sequence[Tensor],
        program: Program,
        views: Sequence[View],
        columns: dict[int, Tensor],
        failed_sb: Tensor | None,
    ) -> None:
        self.failed_sb = failed_sb
        self.table, self.program, self.views, self.columns = buffers[-1], program, views, columns
        self.flats = [buffers[view.buffer].view(DTYPES[view.dtype]) for view in views]

    def run(self, box: Box, start: int, count: int, index: Any = None) -> None:
        """Do `count` tiles. Each is loaded before the last is stored, for updates in place."""
        each = len(self.views)
        offsets = _offsets(self.table, start, count * each, index)
        bases = [offsets[tile * each :][:each] for tile in range(count)]
        loaded = self._load(box, bases[0])
        for tile in range(count):
            inputs, loaded = loaded, self._load(box, bases[tile + 1]) if tile + 1 < count else {}
            self._finish(box, bases[tile], inputs)

    def _load(self, box: Box, bases: Sequence[Tensor]) -> dict[int, Tensor]:
        inputs: dict[int, Tensor] = {}
        for view, flat, base_sb, strides in self._each(box, bases):
            if view.slot is not None:
                parts = _load(flat, base_sb, view.parts, box.shape, strides)
                inputs.update(enumerate(parts, view.slot))
        return inputs

    def _finish(self, box: Box, bases: Sequence[Tensor], inputs: dict[int, Tensor]) -> None:
        height, rows, width = box.shape
        stores, outputs = [], []
        for view, flat, base_sb, strides in self._each(box, bases):
            if view.slot is None:
                out_sb = sbuf((height, rows * width, view.parts), flat.dtype)
                outputs += [out_sb[:, :, part] for part in range(view.parts)]
                down, across, step = strides
                row = [[step, width], [1, view.parts]]
                row = [[1, width * view.parts]] if step == view.parts else row
                levels = [[down, height], *([[across, rows]] if rows > 1 else []), *row]
                stores.append((window(flat, base_sb, 0, levels), out_sb))
        if self.failed_sb is not None:
            outputs.append(sbuf((height, rows * width), nl.int32))
        run_steps(self.program, (height, rows * width), self.columns, inputs, outputs)
        for dst, out_sb in stores:
            nisa.dma_copy(dst=dst, src=out_sb)
        if self.failed_sb is not None:
            any_sb, failed_sb = sbuf((height, 1), nl.float32), self.failed_sb[:height, :]
            nisa.tensor_reduce(dst=any_sb, op=nl.maximum, data=outputs[-1], axis=(1,))
            nisa.tensor_tensor(
                dst=failed_sb, data1=failed_sb, data2=any_sb, op=nl.add, engine=nisa.engine.vector
            )

    def _each(self, box: Box, bases: Sequence[Tensor]) -> Any:
        return zip(self.views, self.flats, bases, box.strides, strict=True)


def _uniform_inputs(buffers: Sequence[Tensor], views: Sequence[View]) -> dict[int, Tensor]:
    """Load single elements into every partition. The table starts with their offsets."""
    columns: dict[int, Tensor] = {}
    bases = _offsets(buffers[-1], 0, len(views)) if views else []
    for view, base_sb in zip(views, bases, strict=True):
        flat = buffers[view.buffer].view(DTYPES[view.dtype])
        element_sb = sbuf((PARTITIONS, view.parts), flat.dtype)
        pattern = [[0, PARTITIONS], [1, view.parts]]
        nisa.dma_copy(dst=element_sb, src=window(flat, base_sb, 0, pattern))
        parts = [element_sb[:, part : part + 1] for part in range(view.parts)]
        columns.update(enumerate(parts, view.slot or 0))
    return columns


@nki.jit
def evaluate(
    b0: Tensor, b1: Tensor, b2: Tensor, b3: Tensor, b4: Tensor, b5: Tensor, b6: Tensor,
    b7: Tensor, b8: Tensor, b9: Tensor, b10: Tensor, b11: Tensor, b12: Tensor, b13: Tensor,
    b14: Tensor, b15: Tensor, b16: Tensor, b17: Tensor, b18: Tensor, b19: Tensor, b20: Tensor,
    b21: Tensor, b22: Tensor, b23: Tensor, b24: Tensor, b25: Tensor, b26: Tensor, b27: Tensor,
    b28: Tensor, b29: Tensor, b30: Tensor, b31: Tensor,
    formula: str, tiling: str,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Compute a formula. The buffers are those written, those read, the table, and then None."""
    given = (
        b0, b1, b2, b3, b4, b5, b6, b7, b8, b9, b10, b11, b12, b13, b14, b15,
        b16, b17, b18, b19, b20, b21, b22, b23, b24, b25, b26, b27, b28, b29, b30, b31,
    )  # fmt: skip
    buffers = [buffer for buffer in given if buffer is not None]
    written, checked, head, uniform, views, boxes = json.loads(tiling)
    boxes, core = [Box(*box) for box in boxes], nl.program_id(0)
    failed_sb = sbuf((PARTITIONS, 1), nl.float32) if checked else None
    if checked:
        nisa.memset(dst=failed_sb, value=0.0, engine=nisa.engine.vector)
    if any(box.trips or box.rest[core] for box in boxes):
        prologue, steps, outputs = json.loads(look_up(formula))
        program = Program([Step(*s) for s in prologue], [Step(*s) for s in steps], outputs)
        inputs = _uniform_inputs(buffers, [View(*view) for view in uniform])
        columns = run_prologue(program, PARTITIONS, inputs)
        tiles = _Tiles(buffers, program, [View(*view) for view in views], columns, failed_sb)
        for box in boxes:
            stride, start = box.group * len(views), head + box.firsts[core] * len(views)
            if box.trips:
                body = functools.partial(tiles.run, box, start, box.group)
                nl.fori_loop(0, box.trips * stride, body, step=stride)
            if box.rest[core]:
                tiles.run(box, start + box.trips * stride, box.rest[core])
    if checked:
        report = buffers[written - 1].view(nl.float32)
        share = report.ap(pattern=[[1, PARTITIONS], [1, 1]], offset=core * PARTITIONS)
        nisa.dma_copy(dst=share, src=failed_sb)
    return tuple(buffers[:written])
