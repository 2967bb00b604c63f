"""One pass over the data: cut a batch of lines into tiles and launches, and estimate its time."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from .._runtime import costs
from ._recipes import DIGITS, Recipe, Side

_PARTITIONS = 128
_TILE_REALS = {False: 8192, True: 1024}  # Per partition, by whether the pass is float64.
_MAX_STRIP_DEPTH = 8  # A strided line passes through scratch that grows with the tile's depth.
_MAX_INSTRUCTIONS = 32_000  # For both cores together. A larger pass repeats one program.

_VECTOR_HZ, _SCALAR_HZ = 0.96e9, 1.2e9
_DECODE, _ENCODE, _DIGIT_PRODUCTS = 38, 68, DIGITS * (DIGITS + 1) // 2
_TWIDDLE = 90  # Like the first two, instructions on the Vector Engine.


class Axis(NamedTuple):
    """An axis of the batch: its strides in words of the target and source, and in table rows."""

    length: int
    to: int
    at: int
    row: int

    def offsets(self, index: int, start: Sequence[int] = (0, 0, 0)) -> tuple[int, ...]:
        return tuple(first + index * step for first, step in zip(start, self[1:], strict=True))

    def every(self, step: int, count: int) -> "Axis":
        return Axis(count, *self.offsets(step))


class Box(NamedTuple):
    """Equal tiles: their first offsets, the looped axes, and the axes across and in partitions."""

    starts: tuple[int, ...]
    loops: tuple[Axis, ...]
    across: tuple[Axis, ...]
    deep: Axis

    def plain(self) -> Hashable:
        loops, across = (tuple(map(tuple, axes)) for axes in (self.loops, self.across))
        return self.starts, loops, across, tuple(self.deep)


class Launch(NamedTuple):
    """A launch's run-time offsets, its boxes as the kernel takes them, and its estimated time."""

    bases: tuple[int, ...]
    boxes: Hashable
    seconds: float


def _merged(axes: Sequence[Axis]) -> list[Axis]:
    result: list[Axis] = []
    for axis in (axis for axis in axes if axis.length > 1):
        if result and result[-1][1:] == axis.offsets(axis.length):
            axis = axis._replace(length=axis.length * result.pop().length)
        result.append(axis)
    return [Axis(1, 0, 0, 0)] * (2 - len(result)) + result


def _pieces(axis: Axis, width: int, depth: int) -> Iterator[tuple[int, Axis, Axis, Axis]]:
    """Cut an axis into runs of equal tiles, as (first index, tiles, across, deep)."""
    first = 0
    while left := axis.length - first:
        deep = min(depth, max(1, left // width))
        across = min(width, left // deep)
        tiles = left // (across * deep)
        yield first, axis.every(across * deep, tiles), axis.every(deep, across), axis.every(1, deep)
        first += tiles * across * deep


def _along_inner(axes: list[Axis], depth: int) -> Iterator[Box]:
    *loops, inner = axes
    for first, tiles, across, deep in _pieces(inner, _PARTITIONS, depth):
        yield Box(inner.offsets(first), (*loops, tiles), (across,), deep)


def _in_strips(axes: list[Axis], depth: int, width: int) -> Iterator[Box]:
    """Cut the innermost axis into strips, and fill each tile up from the next axis."""
    *loops, outer, inner = axes
    for start, strips, strip, _ in _pieces(inner, width, 1):
        for first, tiles, across, deep in _pieces(outer, _PARTITIONS // strip.length, depth):
            starts = outer.offsets(first, inner.offsets(start))
            yield Box(starts, (*loops, strips, tiles), (across, strip), deep)


def _along_outer(axes: list[Axis], depth: int) -> Iterator[Box]:
    """Put the innermost axis within the partitions, which fills them whatever its length."""
    *loops, outer, inner = axes
    for start, strips, strip, _ in _pieces(inner, depth, 1):
        for first, tiles, across, _ in _pieces(outer, _PARTITIONS, 1):
            starts = outer.offsets(first, inner.offsets(start))
            yield Box(starts, (*loops, strips, tiles), (across,), strip)


def _tilings(axes: list[Axis], depth: int) -> Iterator[list[Box]]:
    length = axes[-1].length
    yield list(_along_inner(axes, depth))
    yield list(_along_outer(axes, -(-length // -(-length // depth))))
    for strips in (length // _PARTITIONS, length // _PARTITIONS + 1, length // 64 + 1):
        yield list(_in_strips(axes, depth, min(_PARTITIONS, -(-length // max(1, strips)))))


def _run(box: Box, operand: int, side: Side) -> int:
    """Return the consecutive words that one descriptor moves."""
    count, stride, words = side
    run, axes = (count * words, [box.deep]) if stride == words else (words, [box.deep, *box.across])
    for axis in sorted(axes, key=lambda axis: axis[1 + operand]):
        run *= axis.length if axis[1 + operand] == run else 1
    return run


def _tile_cost(box: Box, recipe: Recipe, target: Side, source: Side) -> tuple[float, float, int]:
    """Return a tile's time on one core's engines, its time in transfers, and its instructions."""
    rows, depth, wide = math.prod(a.length for a in box.across), box.deep.length, recipe.line.wide
    tensor = vector = scalar = transfers = 0.0
    instructions = 12.0
    for operand, (count, stride, words) in enumerate(sides := (target, source)):
        lanes = _PARTITIONS if stride == words else rows * _PARTITIONS / min(count, _PARTITIONS)
        moved = lanes * depth * count * words
        descriptors = moved / _run(box, operand, sides[operand])
        transfers += max(2 * costs.dma_seconds(descriptors, 4 * moved), costs.DMA_ISSUE_SECONDS)
        if stride != words:
            strips = depth * math.ceil(count / _PARTITIONS)
            tensor += 256 * strips * words
            scalar += strips * (70 + 128 * words)
            instructions += strips * (words + 2)
        if wide:
            passes = (_ENCODE, _DECODE)[operand]
            vector += passes * (70 + max(64, depth * count * words / 2))
            instructions += passes
        else:
            vector += (1 + operand) * depth * count * words + 400
            instructions += depth
    for name, *arguments in recipe.steps:
        if name == "matrix":
            (_, (height, _, _)), _, (inputs, _, parts), _, batch = arguments
            counts = [count for count, _, _ in batch]
            packing = min(math.ceil(c * inputs / height) / c for c in counts or [depth])
            groups = depth * math.prod(counts) * packing
            if not (wide or batch) and depth > 1 and height > inputs:
                vector += 2 * depth * inputs * parts + 1000
                instructions += 24
            cycles = 256 * _DIGIT_PRODUCTS + 128 * DIGITS if wide else 1280
            tensor += groups * parts * cycles
            scalar += groups * 650 * (DIGITS if wide else 1)
            instructions += groups * ((_DIGIT_PRODUCTS + 12) * parts if wide else 2 * parts + 2)
        elif name == "multiply":
            points = depth * arguments[2] * arguments[3]
            count = _TWIDDLE if wide else 6 * math.ceil(points / 512)
            vector += (count if wide else 6) * points + 100 * count
            transfers += 2 * costs.dma_seconds(_PARTITIONS, _PARTITIONS * 8 * arguments[2])
            instructions += 1.2 * count
        elif name == "butterfly":
            vector += 5.7 * depth * recipe.line.n
            instructions += 3 * depth
        elif name == "move":
            scalar += depth * arguments[0] + 130 * len(arguments[2])
            instructions += len(arguments[2])
    engines = tensor / costs.TENSOR_HZ, vector / _VECTOR_HZ, scalar / _SCALAR_HZ
    return max(engines) + 0.15 * sorted(engines)[1], transfers, int(instructions)


def _cost(boxes: list[Box], recipe: Recipe, target: Side, source: Side) -> tuple[float, int]:
    """Return the time and the instructions of a launch."""
    counts = [math.prod(axis.length for axis in box.loops) for box in boxes]
    tiles = [_tile_cost(box, recipe, target, source) for box in boxes]
    busy = sum(count * max(tile[:2]) for count, tile in zip(counts, tiles, strict=True))
    seconds = busy * math.ceil(sum(counts) / 2) / sum(counts) + min(tiles[0][:2])
    instructions = sum(count * tile[2] for count, tile in zip(counts, tiles, strict=True))
    return costs.KERNEL_SECONDS + seconds, instructions


def launches(
    batch: Sequence[Axis],
    recipe: Recipe,
    target: Side,
    source: Side,
    start: Sequence[int] = (0,) * 3,
) -> list[Launch]:
    """Return the launches that transform every line of `batch`, whose last axis is innermost."""
    axes = _merged(batch)
    widths = [step[2] for step in recipe.steps if step[0] == "matrix"]
    depth = _TILE_REALS[recipe.line.wide] // max(recipe.width, *widths)
    depth = min(depth, math.prod(axis.length for axis in axes) // (4 * _PARTITIONS))
    if any(stride != words for _, stride, words in (target, source)):
        depth = min(depth, _MAX_STRIP_DEPTH)
    seconds, instructions, boxes = min(
        (*_cost(boxes, recipe, target, source), boxes) for boxes in _tilings(axes, max(1, depth))
    )
    if instructions <= _MAX_INSTRUCTIONS:
        return [Launch(tuple(start), tuple(map(Box.plain, boxes)), seconds)]
    at, outer = next((at, axis) for at, axis in enumerate(axes) if axis.length > 1)
    chunk = 1 << max(1, outer.length * _MAX_INSTRUCTIONS // instructions).bit_length() >> 1
    return [
        launch
        for first in range(0, outer.length, chunk)
        for launch in launches(
            [outer.every(1, min(chunk, outer.length - first)), *axes[at + 1 :]],
            recipe,
            target,
            source,
            outer.offsets(first, start),
        )
    ]
