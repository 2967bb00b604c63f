"""Plan and launch a copy between two strided views of device buffers."""

import functools
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._runtime import costs
from . import memory
from .layout import Layout

_TILE_UNITS = 4096  # Per partition.
_TRANSPOSE_UNITS = 1024  # Per row of a transposed tile: DMA needs 4 KiB to reach its rate.
_FREE_AXES = 3
_MIN_TRANSPOSE = 16
_MAX_INSTRUCTIONS = 6000  # For both cores together. A larger copy repeats one program.
_MAX_JOINED = 64  # The sources that `copy.joined` names. The spare ones are None.
_MIN_STAGED = 1 << 16
_GATHERED_ELEMENTS_PER_SECOND = costs.VECTOR_ELEMENTS_PER_SECOND / 7


class Axis(NamedTuple):
    """A count, with the destination's and the source's stride in units."""

    length: int
    to: int
    at: int


class Step(NamedTuple):
    """One launch, with its offsets in units from the views' first elements."""

    to: int
    at: int
    kernel: str
    constants: tuple[Hashable, ...]
    instructions: int
    seconds: float


def _simplified(dst: Layout, src: Layout, unit: int) -> tuple[int, int, list[Axis]]:
    """Return offsets and the fewest axes that describe the copy, in rising destination order."""
    to = at = 0
    given = [Axis(dst.itemsize // unit, 1, 1)]
    for length, forward, other in zip(dst.shape, dst.strides, src.strides, strict=True):
        axis = Axis(length, forward // unit, other // unit)
        if forward < 0:
            to, at = to + (length - 1) * axis.to, at + (length - 1) * axis.at
            axis = Axis(length, -axis.to, -axis.at)
        given.append(axis)
    axes: list[Axis] = []
    # A destination stride of 0 comes from a lent broadcast view, whose repeats are all equal.
    for axis in sorted((a for a in given if a.length > 1 and a.to), key=lambda a: a.to):
        last = axes[-1] if axes else None
        if last and (axis.to, axis.at) == (last.length * last.to, last.length * last.at):
            axes[-1] = last._replace(length=last.length * axis.length)
        else:
            axes.append(axis)
    return to, at, axes or [Axis(1, 1, 1)]


def _plain(axes: list[Axis]) -> tuple[tuple[int, ...], ...]:
    return tuple(map(tuple, axes))


def _as_transpose(axes: list[Axis], start: int) -> tuple[tuple[Hashable, ...], int] | None:
    """Return the constants and instruction count of `copy.transposed`, if it suits these axes."""
    parts = axes[0].length if axes[0][1:] == (1, 1) else 1
    if parts > 4 or len(axes) < 2 + (parts > 1):
        return None
    rows, *others = axes[parts > 1 :]
    columns = next((axis for axis in others if axis.at == parts), None)
    if columns is None or rows.to != parts or rows.at <= parts:
        return None
    if min(rows.length, columns.length) < _MIN_TRANSPOSE:
        return None
    loops = [axis for axis in others if axis is not columns]
    edge = _TRANSPOSE_UNITS // parts // 128 * 128
    blocks = math.prod(a.length for a in loops) * -(-rows.length // 128) * -(-columns.length // 128)
    return (parts, edge, start, _plain(loops), tuple(rows), tuple(columns)), blocks * (
        2 * parts + 3
    )


def _as_tiles(axes: list[Axis], start: int) -> tuple[tuple[Hashable, ...], int]:
    """Return the constants and instruction count of `copy.strided`."""
    room = min(_TILE_UNITS, max(128, math.prod(a.length for a in axes) // 256))
    outer = sorted(axes, key=lambda a: (min(a.to, abs(a.at) or a.to), a.length))
    free: list[Axis] = []
    while outer and len(free) < _FREE_AXES and outer[0].length <= room:
        free.append(outer.pop(0))
        room //= free[-1].length
    pieces = [(0, start, outer, free)]
    if outer and len(free) < _FREE_AXES and room > 1:  # Part of one more axis fits.
        length, to, at = outer.pop(0)
        whole, rest = divmod(length, room)
        pieces = [
            (0, start, [*outer, Axis(whole, room * to, room * at)], [*free, Axis(room, to, at)])
        ]
        if rest:
            done = length - rest
            pieces.append((done * to, start + done * at, outer, [*free, Axis(rest, to, at)]))
    boxes, tiles = [], 0
    for to, at, outer, free in pieces:
        *loops, rows = sorted(outer, key=lambda a: a.length) or [Axis(1, 1, 1)]
        ordered = sorted(free, key=lambda a: -a.to) or [Axis(1, 1, 1)]
        boxes.append((to, at, _plain(loops), tuple(rows), _plain(ordered)))
        tiles += math.prod(a.length for a in loops) * -(-rows.length // 128)
    return (tuple(boxes),), 6 * tiles


def _seconds(axes: list[Axis], unit: int) -> float:
    """Estimate the time of the transfers."""
    units = math.prod(axis.length for axis in axes)
    stored = loaded = 1  # The lengths of the runs. A load takes small gaps along.
    for axis in axes:
        stored *= axis.length if axis.to == stored else 1
    for axis in sorted(axes, key=lambda a: abs(a.at)):
        loaded *= axis.length if abs(axis.at) <= 4 * loaded else 1
    runs = sum(units / min(run, _TILE_UNITS) for run in (stored, loaded))
    time = costs.dma_seconds(runs, 2 * units * unit)
    if any(axis.at < 0 for axis in axes[:2]):
        time = max(time, units / _GATHERED_ELEMENTS_PER_SECOND)
    return time


def _steps(axes: list[Axis], to: int, at: int, unit: int) -> Iterator[Step]:
    # The run-time base is the lowest address read, so that no constant offset is negative.
    start = -sum((a.length - 1) * a.at for a in axes if a.at < 0)
    transpose = _as_transpose(axes, start)
    constants, instructions = transpose or _as_tiles(axes, start)
    if instructions <= _MAX_INSTRUCTIONS:
        yield Step(
            to,
            at - start,
            "copy.transposed" if transpose else "copy.strided",
            constants,
            instructions,
            _seconds(axes, unit),
        )
        return
    *inner, last = axes
    chunk = max(1, last.length * _MAX_INSTRUCTIONS // (2 * instructions))
    for first in range(0, last.length, chunk):
        part = last._replace(length=min(chunk, last.length - first))
        kept = [*inner, part] if part.length > 1 else inner
        yield from _steps(kept, to + first * last.to, at + first * last.at, unit)


@functools.lru_cache(maxsize=1024)
def _plan(dst: Layout, src: Layout, unit: int) -> tuple[Step, ...]:
    to, at, axes = _simplified(dst, src, unit)
    return tuple(_steps(axes, to, at, unit))


@functools.lru_cache(maxsize=1024)
def _stages(dst: Layout, src: Layout) -> tuple[tuple[Layout, Layout], tuple[Layout, Layout]] | None:
    """Split a copy that both transposes and reverses in two, through a packed buffer.

    In one, every element would be a transfer of its own.
    """
    unit = min(4, dst.itemsize)
    to, at, axes = _simplified(dst, src, unit)
    shape, forwards = tuple(a.length for a in axes), [a._replace(at=abs(a.at)) for a in axes]
    if forwards == axes or math.prod(shape) < _MIN_STAGED or not _as_transpose(forwards, 0):
        return None

    def view(offset: int, steps: Iterable[int]) -> Layout:
        return Layout(offset * unit, shape, tuple(step * unit for step in steps), unit)

    def reach(steps: Iterable[int]) -> int:
        return sum((a.length - 1) * step for a, step in zip(axes, steps, strict=True) if a.at < 0)

    packed = [math.prod(shape[:axis]) for axis in range(len(shape))]
    lowest = src.offset // unit + at + reach(a.at for a in axes)
    signed = (-step if a.at < 0 else step for a, step in zip(axes, packed, strict=True))
    return (
        (view(0, packed), view(lowest, (a.at for a in forwards))),
        (view(dst.offset // unit + to, (a.to for a in axes)), view(reach(packed), signed)),
    )


def copy(target: memory.Buffer, dst: Layout, source: memory.Buffer, src: Layout) -> None:
    """Copy between non-empty views of one shape and element size, in different buffers."""
    if stages := _stages(dst, src):
        (packed, forwards), (dst, src) = stages
        words = memory.size_class(math.prod(packed.shape) * packed.itemsize)
        staged = memory.allocate(target.accelerator, words)
        copy(staged, packed, source, forwards)
        source = staged
    unit = min(4, dst.itemsize)
    for step in _plan(dst._replace(offset=0), src._replace(offset=0), unit):
        offsets = np.array([dst.offset // unit + step.to, src.offset // unit + step.at], np.int32)
        bases = memory.constant(target.accelerator, offsets)
        memory.launch(
            step.kernel,
            [target],
            [source, bases],
            unit,
            *step.constants,
            seconds=costs.KERNEL_SECONDS + step.seconds,
        )


def _batches(views: Sequence[tuple[Layout, Layout]]) -> list[list[int]]:
    """Group the positions of copies so that each group fits one launch, or else is one copy."""
    batches: list[list[int]] = []
    room = 0
    for at, (dst, src) in enumerate(views):
        step, *more = _plan(dst._replace(offset=0), src._replace(offset=0), min(4, dst.itemsize))
        if more or step.kernel != "copy.strided" or _stages(dst, src):
            batches.insert(0, [at])
            continue
        if step.instructions > room or len(batches[-1]) == _MAX_JOINED:
            batches.append([])
            room = _MAX_INSTRUCTIONS
        batches[-1].append(at)
        room -= step.instructions
    return batches


def join(
    target: memory.Buffer, sources: Sequence[memory.Buffer], views: Sequence[tuple[Layout, Layout]]
) -> None:
    """Do a `copy` from each source into a disjoint view of `target`, many to a launch."""
    for batch in _batches(views):
        if len(batch) == 1:
            copy(target, views[batch[0]][0], sources[batch[0]], views[batch[0]][1])
            continue
        buffers = list(dict.fromkeys(sources[at] for at in batch))
        offsets, parts, seconds = [], [], costs.KERNEL_SECONDS
        for at in batch:
            dst, src = views[at]
            unit = min(4, dst.itemsize)
            (step,) = _plan(dst._replace(offset=0), src._replace(offset=0), unit)
            offsets += [dst.offset // unit + step.to, src.offset // unit + step.at]
            parts.append((buffers.index(sources[at]), *step.constants))
            seconds += step.seconds
        bases = memory.constant(target.accelerator, np.array(offsets, np.int32))
        spare = [None] * (_MAX_JOINED - len(buffers))
        memory.launch(
            "copy.joined", [target], [bases, *buffers], *spare, unit, tuple(parts), seconds=seconds
        )
