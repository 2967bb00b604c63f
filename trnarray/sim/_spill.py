"""Timing for a kernel whose live tiles exceed SBUF, which the compiler spills without a word."""

from collections import Counter, defaultdict

from ._clock import Clock
from ._memory import Allocation, Memory
from ._program import Body, Cost, Instruction, walk
from ._transfer import transfer

_STAGING = 0.125  # The share of SBUF that is kept free, so that reloads can start early.


def _cost(tile: Allocation) -> Cost:
    return transfer((0, tile.partitions), tile.partitions, tile.pitch)


class Spiller:
    """Keeps the SBUF tiles of one body within `free`, evicting the one that is next used last.

    A tile that is only ever loaded from HBM is never written back, and is loaded on first use.
    """

    def __init__(self, body: Body, free: dict[Memory, int]) -> None:
        self._free = free
        self._reserve = int(free[Memory.sbuf] * _STAGING)
        self._resident: dict[Allocation, None] = {}
        self._dirty: set[Allocation] = set()
        self._uses: dict[Allocation, list[int]] = defaultdict(list)  # The next use is last.
        self._operands: list[dict[Allocation, None]] = []
        writers: Counter[Allocation] = Counter()
        loaded = set()
        for item in body.items:
            tiles: dict[Allocation, None] = {}
            for inner in walk([item]):
                if isinstance(inner, Instruction):
                    tiles.update((t.allocation, None) for t in (*inner.writes, *inner.reads))
                    writers.update(tensor.allocation for tensor in inner.writes)
            self._operands.append(
                {tile: None for tile in tiles if tile.scope is body and tile.memory is Memory.sbuf}
            )
            if isinstance(item, Instruction) and item.name == "dma_copy":
                source = item.reads[0].allocation
                if not source.on_chip and len(item.reads) == 1:
                    loaded.add((item, source))
        for position in reversed(range(len(body.items))):
            for tile in self._operands[position]:
                self._uses[tile].append(position)
        self._loads = {
            item.writes[0].allocation: item
            for item, source in loaded
            if not writers[source] and writers[item.writes[0].allocation] == 1
            if item.writes[0].allocation.scope is body
        }
        self.bytes = 0

    def defers(self, instruction: Instruction) -> bool:
        """Return whether `instruction` is a load that waits until its tile is needed."""
        return any(self._loads.get(t.allocation) is instruction for t in instruction.writes)

    def admit(self, position: int, clock: Clock, item: object) -> None:
        """Make the tiles of an item resident, or leave `free` negative if they cannot all be."""
        operands = self._operands[position]
        for tile in operands:
            self._uses[tile].pop()
        if isinstance(item, Instruction) and self.defers(item):
            return
        absent = [tile for tile in operands if tile not in self._resident]
        self._free[Memory.sbuf] -= sum(tile.footprint for tile in absent)
        while self._free[Memory.sbuf] < self._reserve:
            others = [tile for tile in self._resident if tile not in operands]
            if not others:
                break
            self._evict(max(others, key=lambda tile: self._uses[tile][-1]), clock)
        if self._free[Memory.sbuf] < 0:
            return
        for tile in absent:
            self._resident[tile] = None
            if tile.first == position:
                clock.take(tile)
            else:
                clock.reload(tile, self._loads[tile].cost if tile in self._loads else _cost(tile))
        written = [t.allocation for t in item.writes] if isinstance(item, Instruction) else operands
        self._dirty.update(written)

    def release(self, tile: Allocation, clock: Clock) -> None:
        """Free the memory of a tile, if it has any."""
        if tile in self._resident:
            del self._resident[tile]
            self._free[Memory.sbuf] += tile.footprint
            clock.give_back(tile)

    def _evict(self, tile: Allocation, clock: Clock) -> None:
        if tile in self._dirty and tile not in self._loads:
            self._dirty.remove(tile)
            clock.spill(tile, _cost(tile))
        self.bytes += tile.nbytes
        self.release(tile, clock)
