"""Compute a recorded formula on the tiles of a launch."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import nki.isa as nisa
import nki.language as nl

from .._numbers.program import Program
from .basics import PARTITIONS, Tensor, sbuf, window
from .boxes import Inputs, table_words
from .compute import DTYPES, MIN_SHARED_WIDTH, run_prologue, run_steps
from .ordering import ordered
from .sharing import program_of, shared
from .views import Places, View


@functools.lru_cache(maxsize=8)
def _for_tiles(
    digest: str, places: Places, rows: int, width: int
) -> tuple[Program, dict[int, int]]:
    """Return the steps for tiles of one shape, and the widths of those that have others."""
    program, widths = shared(digest, places, (rows, width)) if places else (program_of(digest), {})
    return ordered(program, rows * width, widths, MIN_SHARED_WIDTH), widths


def _uniform_inputs(
    buffers: Sequence[Tensor], start: int, views: Sequence[View]
) -> dict[int, Tensor]:
    """Load single elements into every partition. The table has their offsets from `start` on."""
    columns: dict[int, Tensor] = {}
    bases_sb = table_words(buffers[-1], start, len(views)) if views else None
    for at, view in enumerate(views):
        assert bases_sb is not None
        flat = buffers[view.buffer].view(DTYPES[view.dtype])
        element_sb = sbuf((PARTITIONS, view.parts), flat.dtype)
        pattern = [[0, PARTITIONS], [1, view.parts]]
        nisa.dma_copy(dst=element_sb, src=window(flat, bases_sb[:, at : at + 1], 0, pattern))
        parts = [element_sb[:, part : part + 1] for part in range(view.parts)]
        columns.update(enumerate(parts, view.taps[0][0]))
    return columns


class Formula:
    """A program with its uniform values.

    One that has a `report` has a last output that is not stored. Each partition of each core
    writes to that buffer whether the output was ever set.
    """

    def __init__(
        self,
        buffers: Sequence[Tensor],
        digest: str,
        report: int | None,
        start: int,
        uniform: Sequence[Sequence[object]],
    ) -> None:
        self._program = program_of(digest)
        self._digest = digest
        self._report = None if report is None else buffers[report].view(nl.float32)
        inputs = _uniform_inputs(buffers, start, [View._make(view) for view in uniform])
        self._columns = run_prologue(self._program, PARTITIONS, inputs)
        if report is not None:
            self._failed_sb = sbuf((PARTITIONS, 1), nl.float32)
            nisa.memset(dst=self._failed_sb, value=0.0, engine=nisa.engine.vector)

    def elements(
        self, shape: Sequence[int], inputs: dict[int, Tensor], formats: Sequence[tuple[str, int]]
    ) -> list[Tensor]:
        """Return a (partitions, elements, parts) tile of each result, given its dtype and parts."""
        height, size = shape[0], shape[1] * shape[2]
        results = [sbuf((height, size, parts), DTYPES[dtype]) for dtype, parts in formats]
        outputs = [x[:, :, part] for x in results for part in range(x.shape[2])]
        if self._report is not None:
            outputs.append(sbuf((height, size), nl.int32))
        places = inputs.places if isinstance(inputs, Inputs) else ()
        program, widths = _for_tiles(self._digest, places, shape[1], shape[2])
        run_steps(program, (height, size), self._columns, inputs, outputs, widths)
        if self._report is not None:
            any_sb, failed_sb = sbuf((height, 1), nl.float32), self._failed_sb[:height, :]
            nisa.tensor_reduce(dst=any_sb, op=nl.maximum, data=outputs[-1], axis=(1,))
            nisa.tensor_tensor(
                dst=failed_sb, data1=failed_sb, data2=any_sb, op=nl.add, engine=nisa.engine.vector
            )
        return results

    def report(self) -> None:
        """Write whether the formula has failed, if it can."""
        if self._report is not None:
            offset = nl.program_id(0) * PARTITIONS
            share = self._report.ap(pattern=[[1, PARTITIONS], [1, 1]], offset=offset)
            nisa.dma_copy(dst=share, src=self._failed_sb)
