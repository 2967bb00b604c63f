"""Cut a traced program into timed blocks, and hold its tiles to the size of SBUF and PSUM.

Nothing overlaps across the boundary of a device loop or a barrier.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate

from . import _chip
from ._clock import Clock
from ._errors import Location, refusal
from ._memory import Allocation, Memory
from ._program import Barrier, Body, Instruction, Loop
from ._spill import Spiller
from ._timeline import Spans

_CAPACITY = {Memory.sbuf: _chip.SBUF_BYTES, Memory.psum: _chip.PSUM_BANKS}
_UNITS = {Memory.sbuf: "bytes per partition", Memory.psum: "banks"}

Tiles = list[Allocation] | tuple[()]


@dataclass(eq=False, slots=True)
class Block:
    """Straight-line instructions, with the tiles that each is the first and the last to use."""

    spans: Spans
    steps: list[tuple[Instruction, Tiles, Tiles]] = field(default_factory=list)
    seconds: float = 0.0


@dataclass(eq=False, slots=True)
class Repeat:
    """A device loop with its body scheduled."""

    loop: Loop
    body: "Schedule"
    born: Tiles
    freed: Tiles


Schedule = list[Block | Repeat | Barrier]


class Scheduler:
    """Schedules one core's program. Without `may_spill`, live tiles must fit in SBUF."""

    def __init__(self, may_spill: bool) -> None:
        self._may_spill = may_spill
        self.spilled_bytes = 0

    def schedule(self, body: Body, free: dict[Memory, int] = _CAPACITY) -> Schedule:
        """Time the blocks of `body`, whose tiles have the `free` memory."""
        born: dict[int, list[Allocation]] = defaultdict(list)
        freed: dict[int, list[Allocation]] = defaultdict(list)
        for allocation in body.allocations:
            born[allocation.first].append(allocation)
            freed[allocation.last].append(allocation)
        free = dict(free)
        spiller = None
        if self._may_spill and _peak_sbuf(body) > free[Memory.sbuf]:
            spiller = Spiller(body, free)
        managed = {Memory.psum} if spiller else {Memory.psum, Memory.sbuf}

        result: Schedule = []
        block = None
        for position, item in enumerate(body.items):
            if block is None:
                clock = Clock(free)
                block = Block(clock.spans)
                result.append(block)
            new: Tiles = born.get(position, ())
            old: Tiles = freed.get(position, ())
            for tile in new:
                if tile.memory in managed:
                    free[tile.memory] -= tile.footprint
                    _check(tile.memory, free, tile.location)
                    clock.take(tile)
            if spiller:
                spiller.admit(position, clock, item)
                _check(Memory.sbuf, free, new[-1].location if new else item.location)
            if isinstance(item, Instruction):
                if not (spiller and spiller.defers(item)):
                    clock.place(item)
                block.steps.append((item, new, old))
                block.seconds = clock.end
            else:
                block.seconds, block = clock.end, None
                if isinstance(item, Loop):
                    result.append(Repeat(item, self.schedule(item.body, free), new, old))
                else:
                    result.append(item)
            for tile in old:
                if tile.memory in managed:
                    free[tile.memory] += tile.footprint
                    clock.give_back(tile)
                elif spiller:
                    spiller.release(tile, clock)
        self.spilled_bytes += spiller.bytes if spiller else 0
        return result


def _peak_sbuf(body: Body) -> int:
    changes = [0] * (len(body.items) + 1)
    for tile in body.allocations:
        if tile.memory is Memory.sbuf and tile.first >= 0:
            changes[tile.first] += tile.footprint
            changes[tile.last + 1] -= tile.footprint
    return max(accumulate(changes))


def _check(memory: Memory, free: dict[Memory, int], location: Location) -> None:
    if free[memory] < 0:
        needed = f"{_CAPACITY[memory] - free[memory]} {_UNITS[memory]} of {memory.upper()}"
        raise refusal(f"live tiles need {needed}, which has {_CAPACITY[memory]}", location)
