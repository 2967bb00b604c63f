"""Visit the tiles that `_memory/tiling.py` lays out: load, compute or copy, and store.

The last buffer is a table with the offset of every view in every tile. So offsets are data, and
one device loop serves any number of axes.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import nki.isa as nisa
import nki.language as nl

from .basics import Tensor, sbuf
from .loops import merged
from .transfers import Loaded, Stream
from .views import Box, Places, is_kept, places

Work = Callable[[Box, Sequence[Loaded], Tensor | None], Sequence[Tensor]]
"""Takes a tile's loads, and where its elements do not count. Gives the units of each store."""


def table_words(
    table: Tensor, start: int, count: int, height: int = 1, index: Any = None
) -> Tensor:
    """Return `count` words of the table in each of `height` partitions."""
    words_sb = sbuf((height, count), nl.int32)
    shift = {} if index is None else {"scalar_offset": index, "indirect_dim": 0}
    pattern = [[0, height], [1, count]]
    nisa.dma_copy(dst=words_sb, src=table.ap(pattern=pattern, offset=start, **shift))
    return words_sb


class Inputs(dict[int, Tensor]):
    """The tile of each input of a formula. Where there are `places`, it is the input's frame."""

    places: Places = ()


def inputs_of(box: Box, loaded: Sequence[Loaded]) -> Inputs:
    """Return the inputs of a formula."""
    inputs = Inputs()
    for tile, view in zip(loaded, box.loads, strict=True):
        starts = view.within()
        for (slot, _), at in zip(view.taps, starts, strict=True):
            for part in range(view.parts):
                inputs[slot + part] = tile.grid(at - min(starts) + part)
    inputs.update({slot: _rolled(inputs[slot], by) for slot, by in box.rolls})
    inputs.places = places(tuple(box.shape), tuple(box.loads), tuple(map(tuple, box.rolls)))
    return inputs


def _rolled(rows_sb: Tensor, by: int) -> Tensor:
    rolled_sb, rest = sbuf(rows_sb.shape, rows_sb.dtype), rows_sb.shape[2] - by
    for to, at in ((slice(by, None), slice(rest)), (slice(by), slice(rest, None))):
        nisa.tensor_copy(dst=rolled_sb[:, :, to], src=rows_sb[:, :, at], engine=nisa.engine.scalar)
    return rolled_sb


def with_scratch(given: Sequence[Tensor | None], scratch: Sequence[int]) -> list[Tensor]:
    """Return a kernel's buffers, with new ones of so many words before the table."""
    *arrays, table = (buffer for buffer in given if buffer is not None)
    made = [nl.ndarray((words,), dtype=nl.int32, buffer=nl.shared_hbm) for words in scratch]
    return [*arrays, *reversed(made), table]


class _Tiles:
    """This core's tiles of one box."""

    def __init__(self, buffers: Sequence[Tensor], box: Box, work: Work | None) -> None:
        self.table, self.box, self.work = buffers[-1], box, work
        self.loads = [Stream(buffers, view, box.shape, box.loads_ahead) for view in box.loads]
        self.stores = [Stream(buffers, view, box.stored) for view in box.stores]
        self.positions = [self._positions(steps) for steps in box.masks]
        has_ramps = any(view.ramp is not None for view in (*box.loads, *box.stores))
        self.height = box.shape[0] if has_ramps or box.masks else 1

    def _positions(self, steps: Sequence[int]) -> Tensor:
        height, *counts = self.box.shape
        positions_sb = sbuf((height, math.prod(counts)), nl.int32)
        pattern = merged(list(zip(steps[1:], counts, strict=True)))
        nisa.iota(dst=positions_sb, pattern=pattern, channel_multiplier=steps[0])
        return positions_sb

    def _entries(self, first: int, count: int, index: Any = None) -> list[list[Tensor]]:
        each = self.box.words
        start = self.box.start + first * each
        words_sb = table_words(self.table, start, count * each, self.height, index)
        return [
            [words_sb[:, at : at + 1] for at in range(tile * each, (tile + 1) * each)]
            for tile in range(count)
        ]

    def loop(self, first: int) -> None:
        """Do the tiles of the device loop."""
        box = self.box
        if box.loads_ahead:
            (entry,) = self._entries(first, 1)
            loads = [x.load(base_sb) for x, base_sb in zip(self.loads, entry, strict=False)]
            body = functools.partial(self._run_loaded, first, loads)
        else:
            body = functools.partial(self.run, first, box.group, math.gcd(box.streak, box.group))
        nl.fori_loop(0, box.trips * box.group * box.words, body, step=box.group * box.words)

    def _run_loaded(self, first: int, loads: Sequence[Callable[[], Loaded]], index: Any) -> None:
        """Do a tile. The next is loaded in its place as soon as the last step has read it."""
        entry, following = self._entries(first, 2, index)
        results = self._results(entry, [load() for load in loads])
        self._load(following, [])
        self._store(entry, results)

    def run(self, first: int, count: int, streak: int, index: Any = None) -> None:
        """Do `count` tiles. Each is loaded before the last is computed."""
        entries = self._entries(first, count, index)
        loaded = self._load(entries[0], [])
        for tile in range(count):
            current = loaded
            if tile + 1 < count:
                loaded = self._load(
                    entries[tile + 1], current if (first + tile + 1) % streak else []
                )
            self._store(entries[tile], self._results(entries[tile], [load() for load in current]))

    def _load(
        self, entry: Sequence[Tensor], earlier: Sequence[Callable[[], Loaded]]
    ) -> list[Callable[[], Loaded]]:
        return [
            earlier[at] if earlier and is_kept(x.view) else functools.cache(x.load(entry[at]))
            for at, x in enumerate(self.loads)
        ]

    def _results(self, entry: Sequence[Tensor], loaded: Sequence[Loaded]) -> Sequence[Tensor]:
        if self.box.is_copy:
            return [tile.in_order() for tile in loaded]
        assert self.work
        skips = entry[len(self.loads) + len(self.stores) :]
        return self.work(self.box, loaded, self._outside(skips))

    def _store(self, entry: Sequence[Tensor], results: Sequence[Tensor]) -> None:
        bases = entry[len(self.loads) :]
        for stream, base_sb, units_sb in zip(self.stores, bases, results, strict=False):
            stream.store(base_sb, units_sb)

    def _outside(self, skips: Sequence[Tensor]) -> Tensor | None:
        """Return where a position comes before its skip, which the table has as a float32."""
        outside_sb = None
        for positions_sb, skip_sb in zip(self.positions, skips, strict=True):
            flags_sb = sbuf(positions_sb.shape, nl.uint8)
            before = {"data": positions_sb, "op0": nl.less, "operand0": skip_sb.view(nl.float32)}
            if outside_sb is None:
                nisa.tensor_scalar(dst=flags_sb, **before, engine=nisa.engine.vector)
            else:
                nisa.scalar_tensor_tensor(dst=flags_sb, **before, op1=nl.add, operand1=outside_sb)
            outside_sb = flags_sb
        return outside_sb


def run_boxes(buffers: Sequence[Tensor], boxes: Sequence[Box], work: Work | None = None) -> None:
    """Do this core's share of each box, in order."""
    core = nl.program_id(0)
    for box in boxes:
        if box.barrier is not None:
            nisa.core_barrier(data=buffers[box.barrier], cores=(0, 1))
        if not (box.trips or box.rest[core]):
            continue
        tiles, looped = _Tiles(buffers, box, work), box.trips * box.group + box.loads_ahead
        first = core * (looped + box.rest[0])
        if box.trips:
            tiles.loop(first)
        if box.rest[core]:
            tiles.run(first + looped, box.rest[core], box.streak)
