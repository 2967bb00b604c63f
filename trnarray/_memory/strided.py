"""Plan and launch a copy between two strided views of device buffers."""

import functools
import json
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._tiles.views import View, is_turned
from . import memory, tile_shapes, tiling
from .layout import Layout
from .tiling import COPY, Operand, Table, Tiling

_UNITS = {1: "uint8", 2: "uint16", 4: "int32"}
_MAX_JOINED = 64  # The sources that `copy.joined` names. The spare ones are None.
_MAX_INSTRUCTIONS = 4000
_MIN_CROSSING = 16
_MIN_STAGED = 1 << 16

Copy = tuple[Layout, Layout]
"""A destination and a source."""


class _Plan(NamedTuple):
    tiling: str
    table: Table
    seconds: float
    instructions: int
    is_turned: bool


def _operand(layout: Layout, buffer: int, base: int, is_sliced: bool = False) -> Operand:
    """Buffer 0 is written."""
    unit = min(4, layout.itemsize)
    strides = tuple(step // unit for step in layout.strides)
    view = View(buffer, _UNITS[unit], layout.itemsize // unit, strides, ((0, 0),) * (buffer > 0))
    return Operand(view, base, is_loose=is_sliced and _is_packed(layout))


def _is_packed(layout: Layout) -> bool:
    """Return whether a view has no gaps, so that its strides follow from its lengths."""
    levels = [(n, abs(step)) for n, step in zip(layout.shape, layout.strides, strict=True) if step]
    reach = layout.itemsize + sum((n - 1) * step for n, step in levels)
    return reach == layout.itemsize * math.prod(n for n, _ in levels)


def _distinct(dst: Layout) -> tuple[int, ...]:
    """A destination stride of 0 comes from a lent broadcast view, whose repeats are all equal."""
    return tuple(n if step else 1 for n, step in zip(dst.shape, dst.strides, strict=True))


def crossing_axis(lead: Sequence[int], x: Layout) -> int | None:
    """Return the axis, from the end, along which a large view is contiguous, unlike `lead`."""
    axes = [at for at in range(-len(lead), 0) if x.shape[at] > 1 and x.strides[at] and lead[at]]
    if math.prod(x.shape[at] for at in axes) < _MIN_STAGED:
        return None
    inner, own = (min(axes, key=lambda at: abs(steps[at])) for steps in (lead, x.strides))
    is_long = min(x.shape[inner], x.shape[own]) >= _MIN_CROSSING
    return own if inner != own and abs(x.strides[own]) == x.itemsize and is_long else None


def crosses_backwards(lead: Sequence[int], x: Layout) -> bool:
    """Return whether a view is both transposed and reversed, which no one transfer does well."""
    if (own := crossing_axis(lead, x)) is None:
        return False
    inner = min((at for at, n in enumerate(x.shape) if n > 1), key=lambda at: abs(lead[at]))
    return any(lead[at] * x.strides[at] < 0 for at in (own, inner))


def _add_in_stages(launch: Tiling, dst: Layout, src: Layout) -> None:
    """Transpose into scratch, in the directions of the source, and reverse from there."""
    shape, (to, at) = _distinct(dst), (_operand(dst, 0, 0), _operand(src, 1, 1))
    order = sorted(range(len(shape)), key=lambda axis: -abs(dst.strides[axis]))
    packed = tiling.dense_strides([shape[axis] for axis in order], to.view.parts)
    signs = [-1 if step < 0 else 1 for step in src.strides]
    strides = tuple(packed[order.index(axis)] * sign for axis, sign in enumerate(signs))
    first = -sum((n - 1) * step for n, step in zip(shape, strides, strict=True) if step < 0)
    buffer = launch.new_buffer(math.prod(shape) * dst.itemsize)
    staged = to.view._replace(buffer=buffer, strides=strides)
    for tiles in tiling.tiles_of(shape, [Operand(staged), at], COPY, tile_shapes.EXACT):
        launch.add(tiles._replace(entries=np.add(tiles.entries, (0, first))), COPY)
    launch.wait(buffer)
    operands = [to, Operand(staged._replace(taps=((0, first),)))]
    for tiles in tiling.tiles_of(shape, operands, COPY, tile_shapes.EXACT):
        launch.add(tiles, COPY)


@functools.lru_cache(maxsize=1024)
def _plan(copies: tuple[Copy, ...], buffers: tuple[int, ...], is_joined: bool) -> _Plan:
    """Plan copies whose offsets are 0. The bases are those of each destination and source."""
    launch = Tiling()
    for number, ((dst, src), buffer) in enumerate(zip(copies, buffers, strict=True)):
        if crosses_backwards(dst.strides, src):
            _add_in_stages(launch, dst, src)
            continue
        is_sliced = not (_is_packed(dst) and _is_packed(src))
        operands = [
            _operand(dst, 0, 2 * number, is_sliced),
            _operand(src, buffer, 2 * number + 1, is_sliced),
        ]
        ways = tile_shapes.EXACT if is_joined else tiling.ways_for(operands, is_sliced)
        for tiles in tiling.tiles_of(_distinct(dst), operands, COPY, ways):
            launch.add(tiles, COPY)
    turns = any(is_turned(box.shape, box.loads[0]) for box in launch.boxes)
    text = json.dumps([launch.scratch, launch.boxes], separators=(",", ":"))
    return _Plan(text, launch.table(), launch.seconds, launch.instructions, turns)


def _from_zero(copies: Sequence[Copy]) -> tuple[Copy, ...]:
    return tuple((dst._replace(offset=0), src._replace(offset=0)) for dst, src in copies)


def _prepared(
    target: memory.Buffer, copies: Sequence[Copy], buffers: tuple[int, ...]
) -> tuple[_Plan, memory.Buffer]:
    plan = _plan(_from_zero(copies), buffers, len(copies) > 1)
    bases = [view.offset // min(4, view.itemsize) for pair in copies for view in pair]
    return plan, memory.constant(target.accelerator, plan.table.at(bases))


def copy(target: memory.Buffer, dst: Layout, source: memory.Buffer, src: Layout) -> None:
    """Copy between non-empty views of one shape and element size, in different buffers."""
    plan, table = _prepared(target, [(dst, src)], (1,))
    kernel = "copy.transposed" if plan.is_turned else "copy.strided"
    memory.launch(kernel, [target], [source, table], plan.tiling, seconds=plan.seconds)


def _batches(copies: Sequence[Copy]) -> list[list[int]]:
    """Group the positions of copies so that each group fits one launch, or else is one copy."""
    batches: list[list[int]] = []
    room = 0
    for at, (dst, src) in enumerate(copies):
        if crosses_backwards(dst.strides, src):
            batches.insert(0, [at])
            continue
        instructions = _plan(_from_zero([(dst, src)]), (1,), True).instructions
        if instructions > room or len(batches[-1]) == _MAX_JOINED:
            batches.append([])
            room = _MAX_INSTRUCTIONS
        batches[-1].append(at)
        room -= instructions
    return batches


def join(target: memory.Buffer, sources: Sequence[memory.Buffer], copies: Sequence[Copy]) -> None:
    """Do a `copy` from each source into a disjoint view of `target`, many to a launch."""
    for batch in _batches(copies):
        if len(batch) == 1:
            copy(target, copies[batch[0]][0], sources[batch[0]], copies[batch[0]][1])
            continue
        buffers = list(dict.fromkeys(sources[at] for at in batch))
        numbers = tuple(1 + buffers.index(sources[at]) for at in batch)
        plan, table = _prepared(target, [copies[at] for at in batch], numbers)
        spare = [None] * (_MAX_JOINED - len(buffers))
        memory.launch(
            "copy.joined", [target], [table, *buffers], *spare, plan.tiling, seconds=plan.seconds
        )
