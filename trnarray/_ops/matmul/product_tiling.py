"""Cut a product into launches and tiles for the kernel `matmul`, and estimate what they cost."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._array.dtypes import DType
from ..._runtime import costs
from ..._tiles.launches import strips_per_transfer

_MAX_INSTRUCTIONS = 12_000  # Per core, which compiles in about 9 s. More work repeats the program.
_CHUNK_BYTES = 48 << 10  # Per partition, for a chunk of both operands; SBUF holds the next one too.

_LONG_DEPTH = 4096


class Axis(NamedTuple):
    """A count, with its strides in floats."""

    length: int
    out: int
    a: int
    b: int


class Problem(NamedTuple):
    """`axes` are the batch axes, then M, N and K. An element is `parts` floats of `size` bytes."""

    axes: tuple[Axis, ...]
    parts: int
    size: int

    def swapped(self) -> "Problem":
        """Return the problem out.T = b.T @ a.T."""
        *batch, m, n, k = (Axis(length, out, b, a) for length, out, a, b in self.axes)
        return self._replace(axes=(*batch, n, m, k))


class Step(NamedTuple):
    """One launch. `offsets` lead from the first elements of out, a and b to its part of each."""

    offsets: tuple[int, int, int]
    problem: Problem
    continues: bool  # Whether an earlier launch began these sums.


class Schedule(NamedTuple):
    """The launches of a product, whether they swap its operands, and their kernel time."""

    steps: tuple[Step, ...]
    swap: bool
    seconds: float


def describe(shape: Sequence[int], k: int, dtype: DType, *strides: Sequence[int]) -> Problem:
    """Return a product with the fewest batch axes, given the element strides of out, a and b."""
    parts = 2 if dtype.kind == "c" else 1
    out, a, b = ([stride * parts for stride in each] for each in strides)
    m = Axis(shape[-2], out[-2], a[-2], 0) if shape[-2] > 1 else Axis(1, parts, parts, 0)
    n = Axis(shape[-1], out[-1], 0, b[-1]) if shape[-1] > 1 else Axis(1, parts, 0, parts)
    inner = Axis(k, 0, a[-1], b[-2])
    if k == 1:  # Any stride will do, so choose the one that suits the other axis.
        inner = Axis(1, 0, parts * (m.a != parts), parts * (n.b != parts))
    axes = [m, n]
    for axis in reversed(list(map(Axis, shape[:-2], out, a, b))):
        if axis.length == 1:
            continue
        for at, known in enumerate(axes):
            if known.length > 1 and axis[1:] == tuple(known.length * s for s in known[1:]):
                axes[at] = known._replace(length=known.length * axis.length)
                break
        else:
            axes.insert(0, axis)
    return Problem((*axes, inner), parts, dtype.itemsize // parts)


def _ceil(count: int, unit: int) -> int:
    return -(-count // unit)


def _even(total: int, pieces: int, unit: int) -> int:
    """Return the size of `pieces` about equal pieces, as a multiple of `unit`."""
    return _ceil(_ceil(total, pieces), unit) * unit


class Blocks(NamedTuple):
    """Tile sizes along M, N and K.

    With a `fold`, a partition holds that many consecutive steps of K, so that narrow rows move in
    long runs. If the product `shares_depth`, each core takes half of K for the one tile.
    """

    rows: int
    columns: int
    depth: int
    fold: int
    shares_depth: bool


def _fold(problem: Problem, rows: int, columns: int) -> int:
    *_, m, n, k = problem.axes
    parts = problem.parts
    packed = [run for run, step in ((rows, k.a), (columns, k.b)) if step == run * parts]
    if parts in (k.a, k.b) or not packed or max(m.length, n.length) > 512:
        return 0
    return 16 if min(packed) * parts * problem.size < 2048 else 0


@functools.lru_cache(maxsize=1024)
def blocks(problem: Problem) -> Blocks:
    """Return tiles such that the two cores get equal shares."""
    *batch, m, n, k = (axis.length for axis in problem.axes)
    parts = problem.parts
    shares_depth = not batch and m <= 256 and n * parts <= 512 and k >= _LONG_DEPTH
    tall, wide = _ceil(m, 1024 // parts), _ceil(n, (2048 if m > 128 else 1024) // parts)
    if math.prod(batch) * tall * wide % 2 and math.prod(batch) < 8 and not shares_depth:
        if m > 128 and (m // tall >= n // wide or _ceil(m, 128) % 2 == 0):
            tall += 1
        else:
            wide += 1
    rows, columns = _even(m, tall, 128), _even(n, wide, 1)
    per_tile = (min(rows, m) + parts * columns) * parts * problem.size
    depth = min(2048 // parts, max(1, _CHUNK_BYTES // per_tile) * 128)
    depth = _even(k, _even(_ceil(k, depth), 1, 1 + shares_depth), 128)
    return Blocks(rows, columns, depth, _fold(problem, min(rows, m), columns), shares_depth)


def _transfer_seconds(rows: int, runs: int, nbytes: int) -> float:
    """Return one core's time to move rows of `nbytes`. Fewer than 128 leave some engines idle."""
    charged = _ceil(rows, 128) * 16 * min(8, rows)
    return 2 * costs.dma_seconds(charged * runs, charged * nbytes)


def _transfers(rows: int, nbytes: int, most_strips: int) -> int:
    whole, rest = divmod(rows, 128)
    return _ceil(whole, min(most_strips, strips_per_transfer(nbytes))) + (rest > 0)


def _load(outer: int, depth: int, step: int, problem: Problem) -> tuple[float, int, int, int]:
    """Return the DMA seconds, DMA count, Tensor cycles and other instructions to load a chunk."""
    turned, fold = step == problem.parts, blocks(problem).fold
    rows, run = (outer, depth) if turned else (depth, outer)
    if fold and step == outer * problem.parts and depth >= 256:
        rows, run = 128, run * depth // 128
    seconds = _transfer_seconds(rows, 1, run * problem.parts * problem.size)
    tiles = turned * problem.parts * _ceil(depth, 128)
    cycles = tiles * max(outer, 64) * problem.size // 2
    transfers = _transfers(rows, run * problem.parts * problem.size, 4 if turned else rows)
    return seconds, transfers, cycles, tiles * (_ceil(outer, 128) + _ceil(outer, 512))


@functools.lru_cache(maxsize=4096)
def _cost(problem: Problem) -> tuple[float, int]:
    """Estimate one launch's seconds, and its instructions for each core."""
    *batch, m, n, k = problem.axes
    parts, size = problem.parts, problem.size
    rows, columns, depth = map(min, blocks(problem), (m.length, n.length, k.length))
    loads = _load(rows, depth, k.a, problem), _load(columns, depth, k.b, problem)
    dma, transfers, cycles, others = (sum(values) for values in zip(*loads, strict=True))
    banks, strips = _ceil(columns * parts, 512), _ceil(rows, 128)
    products = strips * banks * _ceil(depth, 128) * parts
    moving = max(64, columns * parts / banks) * (4 if size == 4 else 1)
    cycles += products * max(moving, min(rows, 128) * (8 if size == 4 else 1))
    others += products + strips * banks + 3 * (parts - 1) * _ceil(depth, 128)

    chunks = _ceil(k.length, depth * (1 + blocks(problem).shares_depth))
    store = _transfer_seconds(rows, 1 if n.out == parts else columns, columns * parts * size)
    stores = _transfers(rows, columns * parts * size, strips)
    busiest = max(
        chunks * cycles / costs.TENSOR_HZ,
        chunks * dma + store,
        (chunks * transfers + stores) * costs.DMA_ISSUE_SECONDS,
    )
    members = math.prod(axis.length for axis in batch)
    tasks = _ceil(members * _ceil(m.length, rows) * _ceil(n.length, columns), 2)
    instructions = tasks * (chunks * (transfers + others) + 2 * stores)
    return costs.KERNEL_SECONDS + dma + tasks * busiest, int(instructions)


def seconds(problem: Problem) -> float:
    """Estimate one launch."""
    return _cost(problem)[0]


def _steps(step: Step) -> Iterator[Step]:
    """Split a launch until each fits the compiler: along a batch axis, else M or N, else K."""
    problem = step.problem
    pieces = _ceil(_cost(problem)[1], _MAX_INSTRUCTIONS)
    if pieces == 1:
        yield step
        return
    *batch, m, n, _ = (axis.length for axis in problem.axes)
    side = 2048 // problem.parts  # Thinner parts would reload the other operand too often.
    if max(batch, default=1) > 1:
        at, unit = next(at for at, length in enumerate(batch) if length > 1), 1
    elif max(m, n) > side:
        at, unit, pieces = len(batch) + (n > m), 256, min(pieces, _ceil(max(m, n), side))
    else:
        at, unit = len(batch) + 2, 128
    axis = problem.axes[at]
    chunk = _even(axis.length, pieces, unit)
    for first in range(0, axis.length, chunk):
        axes = list(problem.axes)
        axes[at] = axis._replace(length=min(chunk, axis.length - first))
        out, a, b = (o + first * stride for o, stride in zip(step.offsets, axis[1:], strict=True))
        continues = step.continues or (at == len(batch) + 2 and first > 0)
        yield from _steps(Step((out, a, b), problem._replace(axes=tuple(axes)), continues))


@functools.lru_cache(maxsize=1024)
def schedule(problem: Problem) -> Schedule:
    """Return the quicker of the two ways round."""
    options = []
    for swap, oriented in ((False, problem), (True, problem.swapped())):
        steps = tuple(_steps(Step((0, 0, 0), oriented, False)))
        options.append(Schedule(steps, swap, sum(_cost(step.problem)[0] for step in steps)))
    return min(
        options, key=lambda option: option.seconds + len(option.steps) * costs.LAUNCH_SECONDS
    )
