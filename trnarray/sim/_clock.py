"""Time straight-line code: each instruction starts when its inputs, engine and memory are free.

The real compiler orders the instructions and assigns the memory. The model stands in for it with
a greedy list scheduler: instructions claim time in program order, and may fill an earlier gap.
"""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping

from . import _chip
from ._errors import Location
from ._memory import Allocation, Memory, Region
from ._program import Cost, Instruction
from ._timeline import DMA_QUADRANTS, Spans

_LOOK_BACK = 64  # How many busy spans an instruction may be moved ahead of.
_ROUNDING = 1e-13

Accesses = dict[Region, tuple[float, str]]  # When the last access to a region ends, and its engine.


class _Resource:
    """The times in which an engine or a descriptor generator is busy."""

    def __init__(self) -> None:
        self.starts: list[float] = []
        self.ends: list[float] = []

    def claim(self, ready: float, seconds: float, divisible: bool = False) -> float:
        """Take the first gap after `ready` that is long enough, and return when it ends.

        A transfer is `divisible` into descriptors, so it uses the shorter gaps on the way too.
        """
        starts, ends = self.starts, self.ends
        count = len(ends)
        at = bisect_right(ends, ready)
        if at < count - _LOOK_BACK:
            at = count - _LOOK_BACK
            ready = ends[at - 1]
        first, begin = at, ready
        while at < count and starts[at] + _ROUNDING < ready + seconds:
            if divisible and starts[at] > ready:
                seconds -= starts[at] - ready
            ready = ends[at]
            at += 1
        end = ready + seconds
        if not divisible:
            first, begin = at, ready
        if first and ends[first - 1] + _ROUNDING >= begin:
            first -= 1
        if first < at:
            begin = min(begin, starts[first])
        joins = at < count and starts[at] <= end + _ROUNDING
        starts[first : at + joins] = [begin]
        ends[first : at + joins] = [ends[at] if joins else end]
        return end


class _History:
    """The accesses to one allocation so far. `ready` is when its memory could first be used."""

    __slots__ = ("read", "ready", "written")

    def __init__(self, ready: float = 0.0) -> None:
        self.ready = ready
        self.written: Accesses = {}
        self.read: Accesses = {}

    def last_write(self) -> float:
        return max(self.written.values(), default=(self.ready,))[0]

    def last_access(self) -> float:
        return max([(self.ready, ""), *self.written.values(), *self.read.values()])[0]


class Clock:
    """Schedules one block, starting with idle engines and `free` memory."""

    def __init__(self, free: Mapping[Memory, int]) -> None:
        self.spans: Spans = []
        self.end = 0.0
        self._resources: dict[str, _Resource] = defaultdict(_Resource)
        # On trn2 a Vector instruction waits out a running GpSimd one.
        self._resources["gpsimd"] = self._resources["vector"]
        self._histories: dict[Allocation, _History] = defaultdict(_History)
        self._pools = {memory: [(0.0, size)] for memory, size in free.items()}
        self._saved: dict[Allocation, float] = {}
        self._table: str | None = None

    def take(self, tile: Allocation) -> None:
        """Give a tile the memory that has been free for longest."""
        pool, needed, when = self._pools[tile.memory], tile.footprint, 0.0
        while needed > 0:
            when, size = heapq.heappop(pool)
            needed -= size
        if needed:
            heapq.heappush(pool, (when, -needed))
        self._histories[tile] = _History(when)

    def give_back(self, tile: Allocation) -> None:
        """Free a tile's memory, from the end of its last access."""
        when = self._histories.pop(tile, _History()).last_access() + _chip.SEMAPHORE_SECONDS
        heapq.heappush(self._pools[tile.memory], (when, tile.footprint))

    def spill(self, tile: Allocation, cost: Cost) -> None:
        """Write a tile to HBM."""
        history = self._histories[tile]
        self._saved[tile] = history.ready = self._run(
            cost, history.last_write(), "spill", tile.location
        )

    def reload(self, tile: Allocation, cost: Cost) -> None:
        """Read a tile from HBM into new memory."""
        self.take(tile)
        history = self._histories[tile]
        ready = max(history.ready, self._saved.get(tile, 0.0))
        history.ready = self._run(cost, ready, "reload", tile.location)

    def place(self, instruction: Instruction) -> None:
        """Time an instruction."""
        histories, engine, time = self._histories, instruction.cost.engine, 0.0
        touched = []
        for tensor in instruction.reads:
            history, region = histories[tensor.allocation], tensor.region
            time = _after(history.written, region, engine, max(time, history.ready))
            touched.append((history.read, region))
        for tensor in instruction.writes:
            history, region = histories[tensor.allocation], tensor.region
            time = _after(history.read, region, engine, max(time, history.ready))
            if tensor.allocation.scope:  # The boxes around disjoint HBM tiles overlap; they do not.
                time = _after(history.written, region, engine, time)
            touched.append((history.written, region))
        done = self._run(instruction.cost, time, instruction.name, instruction.location), engine
        for accesses, region in touched:
            if accesses.setdefault(region, done) < done:
                accesses[region] = done

    def _run(self, cost: Cost, time: float, name: str, location: Location) -> float:
        engine, seconds, latency, table, issue, quadrants = cost
        resources = self._resources
        if table and table != self._table:
            issue, self._table = (engine, _chip.TABLE_SWITCH_SECONDS), table
        if issue:
            time = resources[issue[0]].claim(time, issue[1])
            step = "load table" if table else f"issue {name}"
            self.spans.append((issue[0], step, time - issue[1], issue[1], location))
        if engine != "dma":
            end = resources[engine].claim(time, seconds)
        else:
            # Until some transfer leaves out the first quadrant's engines, those are the bound.
            engine, end = DMA_QUADRANTS[quadrants[0]], time
            for group in DMA_QUADRANTS[quadrants.start : quadrants.stop]:
                if quadrants.start or group == engine or group in resources:
                    end = max(end, resources[group].claim(time, seconds, divisible=True))
        self.spans.append((engine, name, end - seconds, seconds, location))
        end += latency
        if end > self.end:
            self.end = end
        return end


def _after(accesses: Accesses, region: Region, engine: str, time: float) -> float:
    """Return `time`, or the end of the last access that overlaps `region` if that is later."""
    top, bottom, left, right = region
    for (p0, p1, b0, b1), (end, other) in accesses.items():
        if b0 < right and left < b1 and p0 < bottom and top < p1:
            if other != engine:
                end += _chip.SEMAPHORE_SECONDS
            if end > time:
                time = end
    return time
