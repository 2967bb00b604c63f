"""Compute once what a formula repeats at a shift, or along a level of a tile.

The taps of a stencil are windows of one loaded *frame*. Steps that do the same to the same frames,
at the same distances, are one step on a tile with a halo, of which their readers take windows. A
step whose operands are all broadcast along a level is done on one row or one column. Every element
still comes from the same instructions on the same bits.
"""

from __future__ import annotations

import functools
import itertools
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._numbers import program as programs
from .._numbers.program import Program, Step
from .texts import look_up
from .views import Halo, Place, Places, extent

_WHOLE: Halo = 0, 0


def program_of(digest: str) -> Program:
    """Return the program that was published under `digest`."""
    prologue, steps, outputs = json.loads(look_up(digest))
    return Program([Step(*s) for s in prologue], [Step(*s) for s in steps], outputs)


class _Indexed:
    """A program, with the steps that read each slot. An output is read after the last step."""

    def __init__(self, digest: str) -> None:
        self.program = program_of(digest)
        self.readers: dict[int, list[int]] = defaultdict(list)
        self.made = {step.slot: at for at, step in enumerate(self.program.steps)}
        for at, operands in enumerate([*(x.operands for x in self.program.steps), self.program[2]]):
            for x in operands:
                if type(x) is list:
                    self.readers[x[0]].append(at)
        self.changes = [1] * len(self.made) + [0, 0]
        """How many more temporary tiles are live at each step than at the one before."""
        for slot in self.made:
            self.changes[self.readers[slot][-1] + 1] -= 1


_indexed = functools.lru_cache(maxsize=4)(_Indexed)


class Part(NamedTuple):
    """The shared steps that have one halo: their cycles for each element, and their live tiles."""

    halo: Halo
    steps: int
    cycles: float
    live_tiles: int


class Savings(NamedTuple):
    """So many steps and cycles give way to `parts`. The live tiles leave out broadcast ones."""

    steps: int
    cycles: float
    parts: tuple[Part, ...]
    live_before: int
    live_tiles: int


def _span(shifts: Sequence[int | None]) -> tuple[int, int | None]:
    """Return the least of the shifts along a level, and how far they reach beyond it."""
    known = [by for by in shifts if by is not None]
    return (min(known), max(known) - min(known)) if known else (0, None)


class _Matching:
    """Finds the steps to share, from the inputs on. It looks at no others but their readers."""

    def __init__(self, indexed: _Indexed, inputs: Places) -> None:
        self.indexed, self.places = indexed, dict(inputs)
        self.spans: dict[int, tuple[tuple[int, int], Halo]] = {}
        """For each shared step that is kept, the shifts of its first element, and its halo."""
        frames = defaultdict(list)
        for slot, place in inputs:
            frames[place.source].append((slot, place))
        shared = [slot for same in frames.values() if _pays(same) for slot, _ in same]
        seen: set[int] = set()
        while shared:  # Steps that match are equally far from the inputs, so they meet in a round.
            seen.update(shared)
            readers = {at for slot in shared for at in indexed.readers[slot]}
            shared = self._matched(sorted(readers - {len(indexed.made)}), seen)

    def _matched(self, readers: Sequence[int], seen: set[int]) -> list[int]:
        """Place those of the steps that are shared, and return their slots."""
        alike = defaultdict(list)
        for at in readers:
            step = self.indexed.program.steps[at]
            if found := self._key(step, seen):
                alike[found[0]].append((step.slot, found[1]))
        shared = []
        for same in filter(_pays, alike.values()):
            first = same[0][0]
            (row, rows), (column, columns) = map(_span, zip(*(x[1:] for _, x in same), strict=True))
            self.spans[first] = (row, column), (rows, columns)
            for slot, place in same:
                self.places[slot] = Place(first, place.row, place.column)
                shared.append(slot)
        return shared

    def _key(self, step: Step, seen: set[int]) -> tuple[str, Place] | None:
        """Return what a step does apart from its shift, and that shift, if it may be shared."""
        row = column = None
        operands: list[Any] = []
        for x in step.operands:
            if type(x) is list and x[0] in seen:
                source, down, along = self.places[x[0]]
                row, column = down if row is None else row, along if column is None else column
                down = None if down is None or row is None else down - row
                along = None if along is None or column is None else along - column
                operands.append((source, x[1], down, along))
            elif type(x) is list and (x[0] in self.indexed.made or x[0] in self.places):
                return None
            else:
                operands.append(x)
        # Text tells 0.0 from -0.0.
        return repr((step.kind, step.dtype, operands, step[4:])), Place(step.slot, row, column)

    def is_dropped(self, slot: int) -> bool:
        return slot in self.places and slot not in self.spans


def _pays(same: Sequence[tuple[int, Place]]) -> bool:
    return len(same) > 1 or None in same[0][1]


def savings(digest: str, inputs: Places) -> Savings | None:
    """Return what sharing changes in a program whose inputs lie so, if anything."""
    indexed = _indexed(digest)
    matching, steps, made = _Matching(indexed, inputs), indexed.program.steps, indexed.made
    if not matching.spans:
        return None
    members = [slot for slot in matching.places if slot in made]
    dropped = {made[slot] for slot in members if slot not in matching.spans}
    changes, last = indexed.changes.copy(), dict.fromkeys(matching.spans, 0)
    for slot in members:
        readers, source = indexed.readers[slot], matching.places[slot].source
        changes[made[slot]] -= 1
        changes[readers[-1] + 1] += 1
        last[source] = max([last[source], *(at for at in readers if at not in dropped)])
    by_halo = defaultdict(list)
    for slot, (_, halo) in matching.spans.items():
        by_halo[halo].append(slot)
    parts = []
    for halo, slots in by_halo.items():
        events = sorted([(made[x], 1) for x in slots] + [(last[x] + 1, -1) for x in slots])
        live = max(itertools.accumulate(change for _, change in events))
        parts.append(Part(halo, len(slots), _cycles([steps[made[x]] for x in slots]), live))
        for at, change in () if None in halo else events:
            changes[at] += change
    replaced = _cycles([steps[made[slot]] for slot in members])
    before, after = (max(itertools.accumulate(each)) for each in (indexed.changes, changes))
    return Savings(len(members), replaced, tuple(parts), before, after)


def _cycles(steps: Sequence[Step]) -> float:
    return programs.cycles(Program((), steps, ()))


class Window(NamedTuple):
    """Cuts `size` rows and columns from a tile of `whole`. Where a start is None, one repeats."""

    whole: tuple[int, int] | None
    """None for an input, which has its levels already."""
    starts: tuple[int | None, int | None]
    size: tuple[int, int]

    def __call__(self, tile_sb: Any) -> Any:
        if self.whole:
            tile_sb = tile_sb.reshape((tile_sb.shape[0], *self.whole))
        levels = list(zip(self.starts, self.size, strict=True))
        tile_sb = tile_sb[:, *(slice(1) if at is None else slice(at, at + n) for at, n in levels)]
        for level, (at, count) in enumerate(levels, 1):
            if at is None and count > 1:
                tile_sb = tile_sb.broadcast(level, count)
        return tile_sb


def shared(digest: str, inputs: Places, size: tuple[int, int]) -> tuple[Program, dict[int, int]]:
    """Return the program for tiles of so many rows and columns, and the widths of its slots."""
    indexed = _indexed(digest)
    program, matching = indexed.program, _Matching(indexed, inputs)
    places, spans = matching.places, matching.spans

    def read(x: Any, reader: int | None = None) -> Any:
        if type(x) is not list or x[0] not in places:
            return x
        source, *shifts = places[x[0]]
        (corner, halo), own = spans.get(source, (_WHOLE, None)), _WHOLE
        back: Sequence[int] = (0, 0)  # From the reader's first element to the one that it replaces.
        if reader in spans:
            first, own = spans[reader]
            back = [(by or 0) - at for by, at in zip(places[reader][1:], first, strict=True)]
        if halo == own:
            return source, x[1]
        row, column = (
            None if by is None else by - ahead - (at or 0)
            for by, ahead, at in zip(shifts, back, corner, strict=True)
        )
        return source, x[1], Window(halo and extent(size, halo), (row, column), extent(size, own))

    steps = [
        step._replace(operands=tuple(read(x, step.slot) for x in step.operands))
        for step in program.steps
        if not matching.is_dropped(step.slot)
    ]
    sizes = {slot: extent(size, halo) for slot, (_, halo) in spans.items()}
    widths = {slot: rows * columns for slot, (rows, columns) in sizes.items()}
    return Program(program.prologue, steps, [read(x) for x in program.outputs]), widths
