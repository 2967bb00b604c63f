"""Lay out the tiles of a launch over strided views: its boxes, and its table of offsets.

A launch makes *passes*, each over one index space. The table is made without the views' own
offsets, the *bases*, which `Table.at` adds. So one tiling serves a window wherever it lies.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._context.errors import Declined
from .._runtime import costs
from .._tiles.views import TABLE, Box, View
from . import tile_costs, tile_shapes
from .tile_costs import BOUND_CYCLES, Work
from .tile_shapes import Classes, Cut, Ramp, Stream

Words = NDArray[np.int64]

NO_BASE = -1
COPY = Work()
_BARRIER_SECONDS = 2e-6 + tile_costs.LATENCY_SECONDS
STENCIL_RADIUS = 4
_MAX_HALO = (
    200  # Longer rows stay an axis of their own, where a stencil steps from one to the next.
)
_STAGING_CYCLES = 6  # As long as it takes to copy an element from scratch.
_MAX_TILES, _MAX_COPIED_TILES = 1 << 17, 1 << 20
_MAX_REPEATED_STEPS = 300  # A longer formula is traced once, although some tiles then do more.


class Operand(NamedTuple):
    """A view in a pass. Its strides are those of the pass's axes, and 0 where it is broadcast."""

    view: View
    """A load has one tap: its first input, and its offset from its base."""
    base: int = NO_BASE
    shifts: tuple[int, ...] = ()
    """As in `numpy.roll`."""
    is_loose: bool = False


class Table(NamedTuple):
    """Words, and the base that each lacks."""

    words: NDArray[np.int32]
    owners: NDArray[np.intp]

    def at(self, bases: Sequence[int]) -> NDArray[np.int32]:
        """Return the table for these bases."""
        return self.words + np.array((*bases, 0), np.int32)[self.owners]


class Tiles(NamedTuple):
    """A box before it has a place in a launch. Loads come first in each row of `entries`."""

    box: Box
    entries: Words
    bases: tuple[int, ...]
    ramps: tuple[Ramp, ...]
    is_moved: NDArray[np.bool_]
    """Which tiles may overlap others."""

    def only(self, chosen: NDArray[np.bool_]) -> "Tiles":
        """Return some of the tiles."""
        ends = np.flatnonzero(np.diff(np.flatnonzero(chosen) // self.box.streak)) + 1
        box = self.box._replace(streak=int(np.gcd.reduce([*ends, np.count_nonzero(chosen)])))
        return self._replace(box=box, entries=self.entries[chosen], is_moved=self.is_moved[chosen])


@functools.lru_cache(maxsize=1024)
def is_near(strides: tuple[int, ...], distance: int) -> bool:
    """Return whether two views that lie so far apart are neighbours in a stencil."""
    steps = sorted(filter(None, map(abs, strides)))
    planes = round(distance / steps[2]) if len(steps) > 2 else 0
    if 0 < abs(planes) <= STENCIL_RADIUS:
        distance -= planes * steps[2]
    return abs(distance) <= STENCIL_RADIUS * sum(steps[:2])


class _Axis(NamedTuple):
    length: int
    strides: tuple[int, ...]
    shifts: tuple[int, ...]


def _has_taps_along(axis: _Axis, operands: Sequence[Operand], offsets: Sequence[int]) -> bool:
    """Return whether two loads are neighbours along an axis."""
    loads = {
        (x.view.buffer, x.base, at) for x, at in zip(operands, offsets, strict=True) if x.view.taps
    }
    return any(
        x.view.taps and step and (x.view.buffer, x.base, at + by * step) in loads
        for x, at, step in zip(operands, offsets, axis.strides, strict=True)
        for by in range(1, STENCIL_RADIUS + 1)
    )


def _simplified(
    shape: Sequence[int], operands: Sequence[Operand], lead: int, work: Work
) -> tuple[list[_Axis], list[int]]:
    """Return the fewest axes, rising in the order of operand `lead`, and the first offsets."""
    offsets = [x.view.taps[0][1] if x.view.taps else 0 for x in operands]
    given = []
    for at in reversed(range(len(shape))):
        length, strides = shape[at], tuple(x.view.strides[at] for x in operands)
        shifts = tuple(x.shifts[at] if x.shifts and x.view.strides[at] else 0 for x in operands)
        if (strides[0] or strides[lead]) < 0:
            offsets = [at + (length - 1) * step for at, step in zip(offsets, strides, strict=True)]
            strides, shifts = tuple(-s for s in strides), tuple(-by % length for by in shifts)
        given += [_Axis(length, strides, shifts)] * (length > 1)
    if all(axis.strides[lead] for axis in given):
        given.sort(key=lambda axis: abs(axis.strides[lead]))
    axes: list[_Axis] = []
    for axis in given:
        length, strides, shifts = axes[-1] if axes else (0, (), ())
        may_merge = not any(shifts) and len(axes) > bool(work.rolls)
        if may_merge and work.savings and work.cycles >= BOUND_CYCLES and length > _MAX_HALO:
            may_merge = not _has_taps_along(axis, operands, offsets)
        if may_merge and tuple(length * step for step in strides) == axis.strides:
            axes[-1] = _Axis(
                length * axis.length, strides, tuple(length * by for by in axis.shifts)
            )
        else:
            axes.append(axis)
    return axes, offsets


class Region(NamedTuple):
    """A part of a pass in which no roll wraps around. Each stream has a base and an offset."""

    lengths: tuple[int, ...]
    streams: tuple[Stream, ...]
    bases: tuple[int, ...]
    offsets: tuple[int, ...]

    def indices(self, cut: Cut) -> Words:
        """Return each tile's number along every axis. That of the partitions changes fastest."""
        order = sorted(range(len(self.lengths)), key=lambda axis: (axis == cut.axes[0], -axis))
        grid = np.indices([cut.counts[axis] for axis in order]).reshape(len(order), -1)
        return grid[np.argsort(order)].T

    def starts(self, cut: Cut, indices: Words) -> Words:
        """Return the index of each tile's first element."""
        return np.minimum(indices * cut.extents, np.subtract(self.lengths, cut.extents))

    def tiles(self, cut: Cut, work: Work) -> Tiles:
        """Return the tiles of a cut."""
        if math.prod(cut.counts) > (_MAX_COPIED_TILES if work.is_copy else _MAX_TILES):
            raise Declined("the views have too many short axes")
        moves = sorted(
            tile_shapes.transfers(cut, self.streams, work), key=lambda x: not x.view.taps
        )
        indices = self.indices(cut)
        strides = np.array([self.streams[x.stream].view.strides for x in moves]).T
        firsts = [self.offsets[x.stream] + x.shift for x in moves]
        return Tiles(
            tile_shapes.box_of(cut, moves, work),
            self.starts(cut, indices) @ strides + firsts,
            tuple(self.bases[x.stream] for x in moves),
            tuple(x.ramp for x in moves),
            np.count_nonzero(indices >= cut.fixed, axis=1) > 0,
        )


def _along_axes(strides: Sequence[int], distance: int) -> tuple[int, ...]:
    """Return the shifts that come nearest to a distance. Less than the least stride is left."""
    shifts = [0] * len(strides)
    order = sorted(
        (at for at, step in enumerate(strides) if step), key=lambda at: -abs(strides[at])
    )
    for at in order:
        shifts[at] = distance // strides[at] if at == order[-1] else round(distance / strides[at])
        distance -= shifts[at] * strides[at]
    return tuple(shifts)


def _streams(placed: Sequence[tuple[Operand, int]], shares: bool) -> list[tuple[Stream, int, int]]:
    """Return the stream, base and offset of loads at these offsets. Neighbours are one stream."""
    alike: dict[tuple[View, int, bool], list[tuple[int, int]]] = {}
    for x, offset in placed:
        key = x.view._replace(taps=()), x.base, x.is_loose
        alike.setdefault(key, []).append((offset, x.view.taps[0][0]))
    found = []
    for (view, base, is_loose), members in alike.items():
        members.sort()
        groups = [members[:1]]
        for (before, _), member in itertools.pairwise(members):
            if not is_near(view.strides if shares and view.gaps else (), member[0] - before):
                groups.append([])
            groups[-1].append(member)
        for group in groups:
            taps = tuple((slot, offset - group[0][0]) for offset, slot in group)
            shifts = tuple(_along_axes(view.strides, by) for _, by in taps if len(taps) > 1)
            stream = Stream(view._replace(taps=taps), False, is_loose, shifts)
            found.append((stream, base, group[0][0]))
    return sorted(found, key=lambda item: min(item[0].view.taps))


def _region(
    axes: Sequence[_Axis],
    spans: Sequence[tuple[int, int]],
    operands: Sequence[Operand],
    offsets: Sequence[int],
) -> Region:
    """Return the region of these (start, stop) spans."""
    cut = [(axis, start, stop - start) for axis, (start, stop) in zip(axes, spans, strict=True)]
    stores, loads = [], []
    for at, x in enumerate(operands):
        moves = ((start - a.shifts[at]) % a.length * a.strides[at] for a, start, _ in cut)
        view = x.view._replace(strides=tuple(a.strides[at] for a, _, n in cut if n > 1) or (0,))
        if view.taps:
            loads.append((x._replace(view=view), offsets[at] + sum(moves)))
        else:
            stores.append((Stream(view, True, x.is_loose), x.base, offsets[at] + sum(moves)))
    # The seams of a roll share no loads, so that they can share a box.
    shares = all(2 * length > axis.length for axis, _, length in cut)
    lengths = tuple(length for *_, length in cut if length > 1) or (1,)
    return Region(lengths, *zip(*stores, *_streams(loads, shares), strict=True))


def regions(
    shape: Sequence[int], operands: Sequence[Operand], lead: int = 0, work: Work = COPY
) -> list[Region]:
    """Return the regions of a pass. Its stores are the first operands."""
    axes, offsets = _simplified(shape, operands, lead, work)
    spans = [itertools.pairwise(sorted({0, *axis.shifts, axis.length})) for axis in axes]
    return [_region(axes, each, operands, offsets) for each in itertools.product(*spans)]


def gathered(parts: Iterable[Tiles]) -> list[Tiles]:
    """Return the same tiles, with those that can share a box together."""
    alike: dict[object, list[Tiles]] = {}
    for part in parts:
        if len(part.entries):
            alike.setdefault((part.box._replace(streak=1), part.bases, part.ramps), []).append(part)
    return [
        same[0]._replace(
            box=same[0].box._replace(streak=math.gcd(*(x.box.streak for x in same))),
            entries=np.concatenate([x.entries for x in same]),
            is_moved=np.concatenate([x.is_moved for x in same]),
        )
        for same in alike.values()
    ]


def ways_for(operands: Sequence[Operand], is_sliced: bool) -> Sequence[Classes]:
    """Return the ways to round the lengths of a pass."""
    if any(x.is_loose for x in operands):
        return tile_shapes.MIXED
    is_rolled = any(any(x.shifts) for x in operands)
    return tile_shapes.SLICED if is_sliced or is_rolled else tile_shapes.WHOLE


def tiles_of(
    shape: Sequence[int],
    operands: Sequence[Operand],
    work: Work,
    ways: Sequence[Classes],
    is_in_place: bool = False,
) -> list[Tiles]:
    """Return the tiles of a pass that stores an element for each element."""
    return gathered(
        region.tiles(tile_shapes.choose(*region[:2], work, ways, is_in_place), work)
        for region in regions(shape, operands, work=work)
    )


def dense_strides(counts: Sequence[int], parts: int) -> tuple[int, ...]:
    """Return row-major strides, with 0 where there is one element."""
    return tuple(parts * math.prod(counts[at + 1 :]) * (n > 1) for at, n in enumerate(counts))


def is_worth_repeating(work: Work) -> bool:
    """Return whether some tiles may have a box, and so a copy of the formula, to themselves."""
    return work.steps <= _MAX_REPEATED_STEPS


def _is_worth_parting(parts: Sequence[Tiles], work: Work) -> bool:
    """Return whether tiles that overlap no others should skip scratch, in a box of their own."""
    moved = sum(np.count_nonzero(x.is_moved) for x in parts)
    others = sum(len(x.entries) for x in parts) - moved
    idle = work.cycles * (moved % 2 and others % 2)  # Each box then leaves a core with no tile.
    return not moved or (is_worth_repeating(work) and idle <= _STAGING_CYCLES * others / 2)


class Tiling:
    """The boxes of a launch, in order. Its table starts at word `start` of its buffer."""

    def __init__(self, start: int = 0) -> None:
        self.boxes: list[Box] = []
        self.scratch: list[int] = []
        self.instructions = 0
        self._end = start
        self._words: list[Words] = []
        self._owners: list[Words] = []
        self._cores = [costs.KERNEL_SECONDS + tile_costs.LATENCY_SECONDS] * 2
        self._barrier: int | None = None

    @property
    def seconds(self) -> float:
        """The estimated time of the kernel."""
        return max(self._cores)

    def table(self) -> Table:
        """Return the words so far."""
        return Table(np.concatenate(self._words).astype(np.int32), np.concatenate(self._owners))

    def place(self, entries: Words, bases: Sequence[int]) -> int:
        """Add rows of words to the table, and return where they start."""
        self._words.append(entries.ravel())
        self._owners.append(np.tile(np.array(bases, np.intp), len(entries)))
        self._end += entries.size
        return self._end - entries.size

    def new_buffer(self, nbytes: int) -> int:
        """Return the number of a scratch buffer, which the kernel makes."""
        self.scratch.append(-(-nbytes // 4))
        return TABLE - len(self.scratch)

    def spend(self, seconds: float) -> None:
        """Count work of both cores that follows the boxes."""
        self._cores = [self.seconds + seconds] * 2

    def wait(self, buffer: int) -> None:
        """Have both cores finish with a buffer before the next box."""
        self._barrier, self._cores = buffer, [self.seconds + _BARRIER_SECONDS] * 2

    def add(self, tiles: Tiles, work: Work, may_repeat: bool = True) -> None:
        """Share tiles between the cores. Doing one twice may be cheaper than tracing it again."""
        box, entries = tiles.box, tiles.entries
        if not len(entries):
            return
        if len(entries) % 2 and len(entries) > 2 and may_repeat and not is_worth_repeating(work):
            entries = np.concatenate([entries, entries[-1:]])
        counts = [len(entries) // 2] * 2
        counts[self._cores[1] < self._cores[0]] += len(entries) % 2
        box = tile_costs.shared_out(box, work, counts)
        views = [*box.loads, *box.stores]
        for at, (count, step, leap) in enumerate(tiles.ramps):
            if views[at].ramp is not None:
                group, within = np.divmod(np.arange(box.shape[0])[:, None], count)
                ramp = self.place(group * leap + within * step, [NO_BASE])
                views[at] = views[at]._replace(ramp=ramp)
        if box.loads_ahead:
            lasts = [box.trips - 1, counts[0] + box.trips - 1]
            entries = np.insert(entries, lasts, entries[lasts], axis=0)
        start = self.place(entries, (*tiles.bases, *[NO_BASE] * len(box.masks)))
        loads, stores = views[: len(box.loads)], views[len(box.loads) :]
        self.boxes.append(
            box._replace(loads=loads, stores=stores, start=start, barrier=self._barrier)
        )
        self._barrier = None
        traced = max(box.rest) + box.group * (box.trips > 0)
        self.instructions += traced * tile_costs.instructions(box, work)
        for core, seconds in enumerate(tile_costs.core_seconds(box, work)):
            self._cores[core] += seconds

    def add_in_place(
        self, parts: Sequence[Tiles], work: Work, read: Sequence[int], is_elementwise: bool
    ) -> None:
        """Add tiles that write to buffers which they also `read`.

        Tiles that could change what another reads are stored in scratch, and copied from there at
        the end. If each element is read only for its own result, those are the ones moved back.
        """
        direct = []
        if is_elementwise and _is_worth_parting(parts, work):
            direct = [x.only(~x.is_moved) for x in parts if not x.is_moved.all()]
            parts = [x.only(x.is_moved) for x in parts if x.is_moved.any()]
        copies = [copy for part in parts for copy in self._add_staged(part, work, read)]
        if copies and direct:
            self.wait(TABLE - len(self.scratch))
        for part in direct:
            self.add(part, work, may_repeat=False)
        if copies:
            self.wait(read[0] if direct else TABLE - len(self.scratch))
        for copy in copies:
            self.add(copy, COPY)

    def _add_staged(self, tiles: Tiles, work: Work, read: Sequence[int]) -> list[Tiles]:
        """Add tiles whose stores go to scratch, and return the copies that finish them."""
        box, entries, copies = tiles.box, tiles.entries.copy(), []
        stores, bases = list(box.stores), list(tiles.bases)
        for number, view in enumerate(box.stores):
            if view.buffer not in read:
                continue
            at, size = len(box.loads) + number, math.prod(box.shape) * view.parts
            buffer = self.new_buffer(len(entries) * size * view.unit)
            stores[number] = View(
                buffer, view.dtype, view.parts, dense_strides(box.shape, view.parts)
            )
            entries[:, at], bases[at] = np.arange(len(entries)) * size, NO_BASE
            load = stores[number]._replace(taps=((0, 0),))
            copies.append(
                tiles._replace(
                    box=Box(box.shape, (load,), (view,), box.shape, is_copy=True),
                    entries=np.column_stack([entries[:, at], tiles.entries[:, at]]),
                    bases=(NO_BASE, tiles.bases[at]),
                    ramps=(Ramp(1, 0, size), tiles.ramps[at]),
                )
            )
        staged = box._replace(stores=tuple(stores))
        self.add(tiles._replace(box=staged, entries=entries, bases=tuple(bases)), work)
        return copies
