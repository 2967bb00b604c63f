"""Launch the products of two split operands."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...._array.array import Array
from ...._runtime import costs
from ...._schedule import routes
from ...._tiles.launches import ProductShape
from . import tiling
from .scheme import BLOCK, Scheme
from .split import Operand
from .tiling import cover, lane_seconds, pieces

_BANK = 512
_LOAD_BYTES = 64 << 10  # Of each partition of SBUF; a second load runs beside the products.
_UNROLLED_BLOCKS = 64
_LOADING = 0.7  # The share of the memory's rate that runs of a few hundred rows reach.
_MARGINS = 2 * 128  # What the guard writes for each piece.


def _blocks_of_work(rows: int, items: int) -> int:
    """Return how many a strip of one matrix makes. Its ragged last rows are one of their own."""
    return math.ceil(rows // BLOCK / items) + (rows % BLOCK > 0)


class _Side(NamedTuple):
    """All of an `Operand` that shapes the product."""

    batch: int
    rows: int
    blocks: int
    block: int
    is_shared: bool


class _Plan:
    """A product as pieces of one `shape`, each of which takes so many `seconds`."""

    def __init__(self, left: _Side, right: _Side, batch: int, scheme: Scheme, most: int) -> None:
        self.left, self.right, self.scheme, self.instructions = left, right, scheme, most
        rows, columns = left.rows, right.rows
        if right.is_shared and not left.is_shared:
            batch, rows = 1, batch * rows
        self.sizes = batch, rows, columns
        self.shape = self._tiled()
        self.seconds = self._seconds()

    @functools.cached_property
    def starts(self) -> NDArray[np.int64]:
        """For each piece: its first element, its first row of each operand, and its margins."""
        _, rows, columns = self.sizes
        corners = list(itertools.product(*map(cover, self.sizes, self.shape[:3])))
        matrix, row, column = np.transpose(corners)
        starts = [
            (matrix * rows + row) * columns + column,
            row + (0 if self.left.is_shared else matrix * rows),
            column + (0 if self.right.is_shared else matrix * columns),
            np.arange(len(corners)) * _MARGINS,
        ]
        return np.stack(starts, axis=1)

    def _lane_instructions(self, blocks: int, per_load: int, is_short: bool) -> float:
        """Count the Vector instructions for one PSUM bank of results."""
        scheme, digits = self.scheme, self.scheme.left.digits
        sums = 1 + 2 * scheme.left.has_magnitudes
        draining = 0 if is_short else blocks / per_load * (2 * scheme.drains(per_load) + sums)
        return draining + (23 + 7 * digits if scheme.tail else 2 * digits)

    def _tiled(self) -> ProductShape:
        left, right, scheme = self.left, self.right, self.scheme
        batch, rows, columns = self.sizes
        is_stacked = batch > 1 and rows <= BLOCK and columns <= _BANK
        height, width = min(rows, BLOCK), min(columns, _BANK)
        strips = math.ceil(columns / _BANK)
        # The bytes of one block of each operand's planes, for one item.
        sizes = 2 * height * scheme.left.planes, 2 * width * scheme.right.planes
        moves = (not left.is_shared, not right.is_shared) if is_stacked else (True, False)
        each = sum(size for size, move in zip(sizes, moves, strict=True) if move) or 1
        fixed = sum(size for size, move in zip(sizes, moves, strict=True) if not move)

        blocks = min(left.blocks, _UNROLLED_BLOCKS)
        per_bank = _BANK // width
        matmuls = blocks * scheme.products / (per_bank if is_stacked and left.is_shared else 1)
        count = batch if is_stacked else math.ceil(rows / BLOCK)
        share = count if not is_stacked and batch * strips > 1 else math.ceil(count / 2)
        fitting = min((_LOAD_BYTES - fixed) // each, self.instructions // 2 // matmuls)
        items = max(1, int(min(2 * per_bank, share, fitting)))
        per_load = max(1, min(left.blocks, 8, _LOAD_BYTES // (fixed + items * each)))
        per_load = 1 << per_load.bit_length() - 1
        is_short = bool(scheme.tail) and scheme.drains(left.blocks) == len(scheme.exact)
        if is_short:
            per_load = left.blocks

        others = 1.6 * self._lane_instructions(blocks, per_load, is_short)
        per_block = items * matmuls + math.ceil(items / per_bank) * others + 2 * blocks
        most = 2 * max(1, int(self.instructions / per_block))  # Blocks of work in one piece.
        per_strip = _blocks_of_work(rows, items)
        if is_stacked:
            extents = pieces(batch, most * items, items), rows, columns
        elif per_strip * strips <= most:
            extents = pieces(batch, most // (per_strip * strips)), rows, columns
        elif per_strip <= most:
            extents = 1, rows, pieces(columns, most // per_strip * _BANK, 2)
        else:
            extents = 1, pieces(rows, most * items * BLOCK, items * BLOCK), width
        steps = (0 if x.is_shared or extents[0] == 1 else x.rows for x in (left, right))
        left_step, right_step = steps
        return ProductShape(
            *extents,
            left_step=left_step,
            right_step=right_step,
            out_step=rows * columns if extents[0] > 1 else 0,
            out_pitch=columns,
            blocks=left.blocks,
            block=left.block,
            left_planes=scheme.left.planes,
            right_planes=scheme.right.planes,
            left_pitch=left.batch * left.rows,
            right_pitch=right.batch * right.rows,
            items=items,
            blocks_per_load=per_load,
            is_stacked=is_stacked,
            is_short=is_short,
        )

    def _seconds(self) -> float:
        """Estimate one piece."""
        s, scheme = self.shape, self.scheme
        height, width = min(s.rows, BLOCK), min(s.columns, _BANK)
        work = s.batch * math.ceil(s.columns / _BANK) * _blocks_of_work(s.rows, s.items)
        rounds = math.ceil((s.batch / s.items if s.is_stacked else work) / 2)
        per_bank = min(s.items, _BANK // width)
        banks = math.ceil(s.items / per_bank)
        columns = s.items * max(64, height, width)
        if s.is_stacked and not s.left_step:
            columns = banks * max(64, height, per_bank * width)
        tensor = s.blocks * scheme.products * columns / costs.TENSOR_HZ
        lanes = self._lane_instructions(s.blocks, s.blocks_per_load, s.is_short)
        vector = banks * lane_seconds(lanes, per_bank * width)
        rows = height * (s.items if s.left_step or not s.is_stacked else 1)
        loaded = rows * s.left_planes + width * s.right_planes * (s.items if s.is_stacked else 1)
        loads = 2 * s.blocks * BLOCK * loaded / (_LOADING * costs.HBM_BYTES_PER_SECOND / 2)
        loads = max(loads, 2 * s.blocks * costs.DMA_ISSUE_SECONDS)
        last = lane_seconds(self._lane_instructions(0, 1, True), per_bank * width)
        each = rounds * max(tensor, vector, loads) + last * (vector < tensor) + loads / s.blocks
        return each + 0.7 * costs.KERNEL_SECONDS


_plan = functools.lru_cache(maxsize=1024)(_Plan)


class Product(NamedTuple):
    """`left @ right.mT` for a stack of `batch` pairs, by one scheme."""

    left: Operand
    right: Operand
    batch: int
    scheme: Scheme

    def run(self, out: Array, guard: tuple[float, float, int] | None = None) -> Array:
        """Fill the row-major `out`. Return the guard's margins, of which the least counts."""
        first, second = (
            _Side(x.batch, x.rows, x.blocks, x.block, x.is_shared) for x in (self.left, self.right)
        )
        plan = _plan(first, second, self.batch, self.scheme, tiling.INSTRUCTIONS)
        s, scheme, count = plan.shape, self.scheme, len(plan.starts)
        left, right = self.left.split(scheme.left), self.right.split(scheme.right)
        table = (plan.starts * (2 if scheme.tail else out.itemsize, 1, 1, 1)).astype(np.int32)
        margins = routes.empty((count * _MARGINS,), np.float32)
        # Long sums have a device loop of their own, and the compiler fails on nested ones.
        together = count if s.blocks <= _UNROLLED_BLOCKS else 1
        constants = together, tuple(s), scheme.exact
        seconds = costs.KERNEL_SECONDS + together * plan.seconds
        for bases in map(routes.constant, table.reshape(count // together, -1)):
            if left.scales is None or right.scales is None:
                planes = left.planes, right.planes, bases
                routes.launch("wide_product.integers", [out], planes, *constants, seconds=seconds)
            else:
                reads = left.planes, left.scales, right.planes, right.scales, bases
                more = *constants, scheme.tail, guard
                routes.launch("wide_product.floats", [out, margins], reads, *more, seconds=seconds)
        return margins
