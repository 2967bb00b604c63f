"""Order a tile's steps so that the Vector Engine seldom waits for the Scalar Engine.

As they are recorded, most steps need the one before. This is list scheduling by the critical path:
what is not urgent is kept back, and fills the time in which the other engine works. A step goes
ahead only if the rest, in the recorded order, would still have room.
"""

from __future__ import annotations

from collections.abc import Mapping

from .._numbers.program import Program, cycles, on_scalar, slots_read
from .views import ACCESS_CYCLES, SPARE_TILES

_LOOK_AHEAD = 160
_SCALAR_SHARE = 0.8  # Of the time that the Vector Engine takes for the same step.
_SIGNAL_CYCLES = 100
_CHAIN_CYCLES = 268  # From the start of a short step until its result can be used.
_VECTOR, _SCALAR = range(2)


class _Room:
    """The elements that are live at each step, if those not yet done keep their order."""

    def __init__(self, sizes: list[int], reads: list[set[int]], kept: set[int], spare: int) -> None:
        self.sizes, self.reads = sizes, reads
        self.readers: list[list[int]] = [[] for _ in sizes]
        for at, read in enumerate([*reads, kept]):
            for source in read:
                self.readers[source].append(at)
        self.levels, live = [], 0
        for at, size in enumerate(sizes):
            self.levels.append(live + size)
            live += size - sum(sizes[x] for x in reads[at] if self.readers[x][-1] == at)
        self.limit, self.live = max(self.levels) + spare, 0

    def take(self, at: int, first: int) -> bool:
        """Do a step ahead of those from `first` on, and return True, if there is room."""
        size, freed = self.sizes[at], 0
        levels = [level + size for level in self.levels[first:at]]
        for source in self.reads[at]:
            *others, last = self.readers[source]
            if last == at:
                start = others[-1] + 1 - first if others else 0
                levels[start:] = [level - self.sizes[source] for level in levels[start:]]
                freed += self.sizes[source] * (not others)
        if max([self.live + size, *levels]) > self.limit:
            return False
        self.levels[first : at + 1] = [*levels, -len(self.sizes) * self.limit]
        self.live += size - freed
        for source in self.reads[at]:
            self.readers[source].remove(at)
        return True


def ordered(program: Program, width: int, widths: Mapping[int, int], least_shared: int) -> Program:
    """Return the program in a quicker order, which needs at most `SPARE_TILES` more tiles.

    Slots have `width` elements, or their `widths`. Scalar takes steps of at least `least_shared`.
    """
    steps = program.steps
    if width < least_shared or not any(map(on_scalar, steps)):
        return program
    made = {step.slot: at for at, step in enumerate(steps)}
    reads = [{made[slot] for slot in slots_read(step) if slot in made} for step in steps]
    sizes = [widths.get(step.slot, width) for step in steps]
    kept = {made[x[0]] for x in program.outputs if x[0] in made}
    room = _Room(sizes, reads, kept, SPARE_TILES * width)
    readers = [[at for at in each if at < len(steps)] for each in room.readers]
    engines = [n >= least_shared and on_scalar(x) for x, n in zip(steps, sizes, strict=True)]
    busy = [
        (ACCESS_CYCLES + n) * (_SCALAR_SHARE if engine else max(1.0, cycles(Program((), [x], ()))))
        for x, n, engine in zip(steps, sizes, engines, strict=True)
    ]

    def delay(at: int, reader: int) -> float:
        """From the start of a step until a reader can start. A select first copies on Scalar."""
        is_signalled = engines[at] != engines[reader]
        wait = max(busy[at], _CHAIN_CYCLES) + _SIGNAL_CYCLES * is_signalled
        step = steps[reader]
        if step.kind == "select" and step.operands[2][0] == steps[at].slot and readers[at][1:]:
            wait += busy[reader] * _SCALAR_SHARE + 2 * _SIGNAL_CYCLES
        return wait

    urgency = busy.copy()
    for at in reversed(range(len(steps))):
        urgency[at] = max([busy[at], *(delay(at, x) + urgency[x] for x in readers[at])])
    missing = [len(read) for read in reads]
    ready = {at for at, count in enumerate(missing) if not count}
    earliest, free, order, first = [0.0] * len(steps), [0.0, 0.0], [], 0

    def rank(at: int) -> tuple[float, float, int]:
        return max(earliest[at], free[engines[at]]), -urgency[at], at

    while ready:
        first = min(ready)
        ranks = sorted(rank(at) for at in ready if at < first + _LOOK_AHEAD)
        start, _, at = next(x for x in ranks if room.take(x[2], first))
        free[engines[at]] = start + busy[at]
        ready.remove(at)
        order.append(steps[at])
        for reader in readers[at]:
            earliest[reader] = max(earliest[reader], start + delay(at, reader))
            missing[reader] -= 1
            if not missing[reader]:
                ready.add(reader)
    return program._replace(steps=order)
