"""Timing: place each instruction on its engine as early as its inputs and free memory allow.

The real compiler orders the instructions and assigns the memory. The model stands in for it with
a greedy list scheduler: instructions claim time in program order, and may fill an earlier gap.
Nothing overlaps across the boundary of a device loop or a barrier.
"""

import heapq
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass

from . import _chip
from ._errors import refusal
from ._program import Barrier, Body, Instruction, Loop
from ._tensor import Allocation, Memory, Region

_CAPACITY = {Memory.sbuf: _chip.SBUF_BYTES, Memory.psum: _chip.PSUM_BANKS}
_UNITS = {Memory.sbuf: "bytes per partition", Memory.psum: "banks"}
_LOOK_BACK = 64  # How many busy spans an instruction may be moved ahead of.
# On trn2 a Vector instruction waits out a running GpSimd one.
_SHARED = {"gpsimd": "vector"}

Access = dict[Region, tuple[float, str]]  # When the last access to a region ends, and its engine.


@dataclass(eq=False, slots=True)
class Block:
    """Straight-line instructions, with the tiles that each is the first and the last to use."""

    steps: list[tuple[Instruction, list[Allocation], list[Allocation]]]
    seconds: float


@dataclass(eq=False, slots=True)
class Repeat:
    """A device loop with its body scheduled."""

    loop: Loop
    body: "Schedule"
    born: list[Allocation]
    freed: list[Allocation]


Schedule = list[Block | Repeat | Barrier]


def _size(allocation: Allocation) -> int:
    if allocation.memory is Memory.psum:
        return -(-allocation.pitch // _chip.PSUM_BANK_BYTES)
    return allocation.pitch


class _Timeline:
    """The spans in which one resource is busy."""

    def __init__(self) -> None:
        self.starts: list[float] = []
        self.ends: list[float] = []

    def claim(self, ready: float, seconds: float, divisible: bool) -> float:
        """Take the first gap after `ready` that is long enough, and return when it ends.

        A transfer is `divisible` into descriptors, so it uses the shorter gaps on the way too.
        """
        starts, ends = self.starts, self.ends
        at = bisect_right(ends, ready)
        if at < len(ends) - _LOOK_BACK:
            at = len(ends) - _LOOK_BACK
            ready = ends[at - 1]
        while at < len(ends) and starts[at] < ready + seconds:
            if divisible and starts[at] > ready:
                seconds -= starts[at] - ready
                starts[at] = ready
            ready = ends[at]
            at += 1
        if at and ends[at - 1] == ready:
            ends[at - 1] = ready + seconds
        else:
            starts.insert(at, ready)
            ends.insert(at, ready + seconds)
        return ready + seconds


class _Clock:
    """Schedules one block, starting with idle engines and `free` memory."""

    def __init__(self, free: dict[Memory, int]) -> None:
        self.timelines: dict[str, _Timeline] = defaultdict(_Timeline)
        self.written: dict[Allocation, Access] = defaultdict(dict)
        self.read: dict[Allocation, Access] = defaultdict(dict)
        self.available: dict[Allocation, float] = {}
        self.pools = {memory: [(0.0, size)] for memory, size in free.items()}
        self.table: str | None = None
        self.end = 0.0

    def take(self, allocation: Allocation) -> None:
        """Give a new tile the memory that has been free for longest."""
        pool, needed, when = self.pools[allocation.memory], _size(allocation), 0.0
        while needed > 0:
            when, size = heapq.heappop(pool)
            needed -= size
        if needed:
            heapq.heappush(pool, (when, -needed))
        self.available[allocation] = when

    def give_back(self, allocation: Allocation) -> None:
        accesses = [*self.written.pop(allocation, {}).values()]
        accesses += self.read.pop(allocation, {}).values()
        when = max(accesses)[0] + _chip.SEMAPHORE_SECONDS
        heapq.heappush(self.pools[allocation.memory], (when, _size(allocation)))

    def place(self, instruction: Instruction) -> None:
        stages, latency, table = instruction.cost
        engine = stages[-1][0]
        reads = [(tensor.allocation, tensor.region) for tensor in instruction.inputs()]
        writes = [(tensor.allocation, tensor.region) for tensor in instruction.writes]
        time = 0.0
        for allocation, region in reads:
            time = _after(self.written[allocation], region, engine, time)
        for allocation, region in writes:
            time = max(time, self.available.get(allocation, 0.0))
            time = _after(self.read[allocation], region, engine, time)
            if allocation.scope:  # The boxes around disjoint HBM tiles overlap; the tiles do not.
                time = _after(self.written[allocation], region, engine, time)
        if table and table != self.table:
            stages = ((engine, _chip.TABLE_SWITCH_SECONDS), *stages)
            self.table = table
        for resource, seconds in stages:
            timeline = self.timelines[_SHARED.get(resource, resource)]
            time = timeline.claim(time, seconds, divisible=resource == "dma")
        done = (time + latency, engine)
        for accesses, operands in ((self.read, reads), (self.written, writes)):
            for allocation, region in operands:
                known = accesses[allocation]
                known[region] = max(known.get(region, done), done)
        self.end = max(self.end, done[0])


def _after(accesses: Access, region: Region, engine: str, time: float) -> float:
    """Return `time`, or the end of the last access that overlaps `region` if that is later."""
    top, bottom, left, right = region
    for (p0, p1, b0, b1), (end, other) in accesses.items():
        if b0 < right and left < b1 and p0 < bottom and top < p1:
            time = max(time, end if other == engine else end + _chip.SEMAPHORE_SECONDS)
    return time


def schedule(body: Body, free: dict[Memory, int] = _CAPACITY) -> Schedule:
    """Time the blocks of `body`, and refuse it if its live tiles ever exceed the `free` memory."""
    born: list[list[Allocation]] = [[] for _ in body.items]
    freed: list[list[Allocation]] = [[] for _ in body.items]
    for allocation in body.allocations:
        if allocation.first >= 0:
            born[allocation.first].append(allocation)
            freed[allocation.last].append(allocation)

    free = dict(free)
    result: Schedule = []
    for item, new, old in zip(body.items, born, freed, strict=True):
        if isinstance(item, Instruction) and not (result and isinstance(result[-1], Block)):
            block, clock = Block([], 0.0), _Clock(free)
            result.append(block)
        new_tiles, old_tiles = ([a for a in group if a.on_chip] for group in (new, old))
        for tile in new_tiles:
            free[tile.memory] -= _size(tile)
            if free[tile.memory] < 0:
                capacity = _CAPACITY[tile.memory]
                raise refusal(
                    f"live tiles need {capacity - free[tile.memory]} {_UNITS[tile.memory]} "
                    f"of {tile.memory.name.upper()}, which has {capacity}",
                    tile.location,
                )
        if isinstance(item, Instruction):
            for tile in new_tiles:
                clock.take(tile)
            clock.place(item)
            for tile in old_tiles:
                clock.give_back(tile)
            block.steps.append((item, new, old))
            block.seconds = clock.end
        elif isinstance(item, Loop):
            result.append(Repeat(item, schedule(item.body, free), new, old))
        else:
            result.append(item)
        for tile in old_tiles:
            free[tile.memory] += _size(tile)
    return result
