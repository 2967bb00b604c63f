"""Lay an extended array out as a matrix, and cover that with tiles for each step of a pass."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._array.dtypes import DType
from .._ops.elementwise.fused.formula import Recorded, record
from .._ops.elementwise.fused.storage import tile_format
from .._runtime import costs
from .._tiles.stencils import EXTENDED, FIRST, SECOND, Block, Sweep
from ._steps import Step

_PARTITIONS = 128
_SBUF_BYTES = 200_000
_AREAS = (2304, 1536, 1100, 800, 560, 400, 280, 140, 64, 16, 4)  # Of a partition's block.
_ROWS = (4, 9, 18)
_TRIP_INSTRUCTIONS = 600  # A longer trip of the device loop hides more transfers.
_ACCESS_CYCLES = 70
_SHORT_SECONDS = 0.3e-6  # An instruction on one column, which waits for the one before it.


class Grid(NamedTuple):
    """Blocks of `rows` by `width`, `apart` within a tile, in a matrix of that `pitch`.

    Tiles start at the sums of the two `starts`. Their number is even, for the two cores.
    """

    rows: int
    width: int
    pitch: int
    apart: int
    starts: tuple[range, range]

    @property
    def tiles(self) -> int:
        return math.prod(map(len, self.starts))

    @property
    def elements(self) -> int:
        return self.tiles * _PARTITIONS * self.rows * self.width


class Planned(NamedTuple):
    """A sweep, with its part of the table, and the bytes that it reaches in each buffer."""

    stage: Sweep
    words: bytes
    reach: dict[int, int]
    instructions: int
    seconds: float
    recorded: Recorded


def _ceil(count: int, unit: int) -> int:
    return -(-count // unit)


def _evenly(total: int, most: int, multiple: int = 1) -> tuple[int, int]:
    """Return the number and the length of equal pieces that cover `total`."""
    count = _ceil(total, most * multiple) * multiple
    return count, _ceil(total, count)


def _grids(height: int, length: int) -> Iterator[Grid]:
    """Yield ways to cover `height` rows of `length`: as one line, or by blocks down or across."""
    for area in _AREAS:
        count, width = _evenly(height * length, area, 2 * _PARTITIONS)
        width = max(width, 2)
        yield Grid(
            1, width, length, width, (range(1), range(0, count * width, _PARTITIONS * width))
        )
        for most, is_down in itertools.product(_ROWS, (True, False)):
            if area < 32 * most or length < 32:
                continue
            down, across = (_PARTITIONS, 2) if is_down else (2, _PARTITIONS)
            strips, rows = _evenly(height, most, down)
            columns, width = _evenly(length, area // rows, across)
            pitch, (down, across) = columns * width, (down, 1) if is_down else (1, across)
            starts = (
                range(0, strips * rows * pitch, down * rows * pitch),
                range(0, pitch, across * width),
            )
            if width > 1:
                yield Grid(rows, width, pitch, rows * pitch if is_down else width, starts)


def _clusters(
    items: Sequence[tuple[int, ...]], axis: int, gap: int
) -> Iterator[list[tuple[int, ...]]]:
    """Yield the groups of items that lie no more than `gap` from a neighbour along an axis."""
    group: list[tuple[int, ...]] = []
    for item in sorted(items, key=lambda item: item[axis]):
        if group and item[axis] - group[-1][axis] > gap:
            yield group
            group = []
        group.append(item)
    if group:
        yield group


class Matrix:
    """An extended array of `shape`, whose axes up to the pass's first `axis` are the rows."""

    def __init__(
        self, shape: Sequence[int], axis: int, steps: Sequence[Step], dtype: DType
    ) -> None:
        self.shape, self.axis, self.steps = shape, axis, steps
        self.dtypes = [dtype, *(step.dtype for step in steps)]
        self.formulas = [self._recorded(at) for at in range(len(steps))]
        grids = dict.fromkeys(_grids(math.prod(shape[: axis + 1]), math.prod(shape[axis + 1 :])))
        # Of many steps, a few tell which grid is quickest.
        judges = sorted({*range(0, len(steps), _ceil(len(steps), 3)), len(steps) - 1})
        ranked = sorted(grids, key=lambda grid: sum(self._seconds(at, grid) for at in judges))
        self.grid = next(
            grid
            for grid in ranked
            if all(self._seconds(at, grid) < math.inf for at in range(len(steps)))
        )

    def strides(self, grid: Grid) -> tuple[int, ...]:
        """Return the strides of the array in elements."""
        shape, cut = self.shape, self.axis + 1
        outer = (math.prod(shape[axis + 1 : cut]) * grid.pitch for axis in range(cut))
        return (*outer, *(math.prod(shape[axis + 1 :]) for axis in range(cut, len(shape))))

    def _recorded(self, at: int) -> Recorded:
        step = self.steps[at]
        taps = [(self.dtypes[at if isinstance(tap, int) else 0], False) for tap in step.taps]
        inputs = (*taps, *((x.dtype, True) for x in step.scalars))
        return record(step.formula, step.constants, inputs, (step.dtype,))

    def _blocks(self, at: int, grid: Grid) -> tuple[list[tuple[Block, int]], int]:
        """Return a step's result and its loads, each with its offset, and the slots of its taps."""
        step, inner = self.steps[at], self.strides(grid)[self.axis + 1 :]
        target, previous = (FIRST, SECOND) if at % 2 == 0 else (SECOND, FIRST)
        sources = {EXTENDED: self.dtypes[0], previous: self.dtypes[at]}
        taps: dict[int, list[tuple[int, ...]]] = {buffer: [] for buffer in sources}
        slot = 0
        for tap in step.taps:
            buffer, row, column = previous, tap, 0
            if not isinstance(tap, int):
                buffer, row = EXTENDED, tap[self.axis]
                column = sum(map(int.__mul__, tap[self.axis + 1 :], inner))
            assert isinstance(row, int)
            place = (row, column) if grid.rows > 1 else (0, row * grid.pitch + column)
            taps[buffer].append((slot, *place))
            slot += tile_format(sources[buffer])[1]
        blocks = [(Block(target, *tile_format(step.dtype), grid.rows, grid.width), 0)]
        for buffer, dtype in sources.items():
            for near in _clusters(taps[buffer], 2, grid.width):
                for group in _clusters(near, 1, grid.rows):
                    _, rows, columns = zip(*group, strict=True)
                    top, left = min(rows), min(columns)
                    size = grid.rows + max(rows) - top, grid.width + max(columns) - left
                    within = [(slot, row - top, column - left) for slot, row, column in group]
                    block = Block(buffer, *tile_format(dtype), *size, within)
                    blocks.append((block, top * grid.pitch + left))
        return blocks, slot

    def _group(self, at: int, blocks: int) -> int:
        return max(1, _TRIP_INSTRUCTIONS // (self.formulas[at].steps + blocks))

    def _seconds(self, at: int, grid: Grid) -> float:
        """Estimate a step, or return infinity if SBUF would not hold it."""
        recorded, blocks = self.formulas[at], [block for block, _ in self._blocks(at, grid)[0]]
        sizes = [x.rows * x.width * x.parts * np.dtype(x.dtype).itemsize for x in blocks]
        area = grid.rows * grid.width
        held = 4 * (area * recorded.live_tiles + recorded.prologue) + 2 * sum(sizes)
        if held > _SBUF_BYTES or max(x.rows * x.width * x.parts for x in blocks) >= 1 << 15:
            return math.inf
        cycles = recorded.cycles * max(64, area) + recorded.steps * _ACCESS_CYCLES
        compute = cycles * 2 * _PARTITIONS / costs.VECTOR_ELEMENTS_PER_SECOND
        runs = 2 * _PARTITIONS * sum(x.rows for x in blocks)
        transfer = costs.dma_seconds(runs, 2 * _PARTITIONS * sum(sizes))
        slow, fast = sorted([compute, max(transfer, len(blocks) * costs.DMA_ISSUE_SECONDS)])[::-1]
        trips = _ceil(grid.tiles // 2, self._group(at, len(blocks)))
        return grid.tiles // 2 * slow + trips * (fast + 4e-6) + recorded.prologue * _SHORT_SECONDS

    def planned(self, at: int) -> Planned:
        """Return a step's sweep, whose part of the table is yet to be placed."""
        grid, recorded = self.grid, self.formulas[at]
        placed, slots = self._blocks(at, grid)
        blocks, offsets = zip(*placed, strict=True)
        origins = np.add.outer(*grid.starts).reshape(-1, 1)
        table = (origins + offsets) * [block.parts for block in blocks]
        scalars = b"".join(np.asarray(x).tobytes() for x in self.steps[at].scalars)
        reach: dict[int, int] = {}
        for x, offset in placed:
            last = offset + (_PARTITIONS - 1) * grid.apart + (x.rows - 1) * grid.pitch + x.width
            nbytes = (int(origins.max()) + last) * x.parts * np.dtype(x.dtype).itemsize
            reach[x.buffer] = max(nbytes, reach.get(x.buffer, 0))
        tiles, group = grid.tiles // 2, self._group(at, len(blocks))
        traced = tiles if tiles < 2 * group else group + tiles % group
        uniform = list(range(slots, slots + len(scalars) // 4))
        return Planned(
            Sweep(recorded.text.digest, blocks, grid.pitch, grid.apart, tiles, group, uniform, 0),
            scalars + table.astype(np.int32).tobytes(),
            reach,
            recorded.prologue + traced * (recorded.steps + len(blocks)),
            self._seconds(at, grid),
            recorded,
        )
