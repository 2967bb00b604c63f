"""The transfers that extend an array by its boundary, and that cut it out again."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._array.dtypes import DType
from .._runtime import costs
from .._tiles.stencils import TABLE, Copies, Copy
from ._passes import Pass

FILL_BYTES = 1024
"""The table starts with this much of the constant boundary's value."""

_RUN_BYTES = 8192  # One DMA engine moves a run, so long ones are cut for all to share.
_LEVELS = 4
_SHARED_BYTES = 1 << 16  # The cores halve a longer transfer.
_NUMPY_MODES = {"reflect": "symmetric", "grid-mirror": "symmetric", "mirror": "reflect"}
_NUMPY_MODES |= {"nearest": "edge", "wrap": "wrap", "grid-wrap": "wrap"}

Level = tuple[int, int, int]


class Place(NamedTuple):
    """An array that starts a buffer, with its strides in elements."""

    buffer: int
    strides: tuple[int, ...]


def is_constant(each: Pass) -> bool:
    """Return whether a pass reads the constant beyond the edges."""
    return each.mode not in _NUMPY_MODES and max(each.window) > 1


def _runs(length: int, before: int, after: int, mode: str) -> list[tuple[int, int, int]]:
    """Return (count, start in the extended axis, start in the given one) for consecutive places."""
    if mode not in _NUMPY_MODES:
        return [(length, before, 0)]
    # Only the places near the ends matter, so the axis may be as long as it likes.
    reach = min(length, max(before, after) + 1)
    ends = np.union1d(np.arange(reach), np.arange(length - reach, length))
    padded = np.pad(ends, (before, after), _NUMPY_MODES[mode]).tolist()  # type: ignore[call-overload]
    runs = [(length, before, 0)]
    for first, margin in ((0, padded[:before]), (before + length, padded[before + len(ends) :])):
        for _, group in itertools.groupby(enumerate(margin), lambda pair: pair[1] - pair[0]):
            (to, at), *others = group
            runs.append((1 + len(others), first + to, at))
    return runs


def _merged(levels: Sequence[Level]) -> list[Level]:
    merged: list[Level] = []
    for count, to, at in levels:
        if merged and merged[-1][1:] == (count * to, count * at):
            count *= merged.pop()[0]
        if count > 1:
            merged.append((count, to, at))
    return merged


def _transfers(copy: Copy, unit: int) -> Iterator[Copy]:
    """Cut a copy into those that a DMA instruction does well. The table's source repeats."""
    source, to, at, _ = copy
    levels = _merged(copy.levels)  # type: ignore[arg-type]
    run = levels.pop()[0] if levels and levels[-1][1] == 1 and levels[-1][2] <= 1 else 1
    most = (FILL_BYTES if source == TABLE else _RUN_BYTES) // unit
    (whole, rest), step = divmod(run, most), most * (source != TABLE)
    for first, count, length in ((0, whole, most), (whole, 1, rest)):
        if not count or not length:
            continue
        cut = [*levels, *[(count, most, step)] * (count > 1), (length, 1, 1)]
        outer, inner = cut[:-_LEVELS], cut[-_LEVELS:]
        for index in np.ndindex(*(level[0] for level in outer)):
            ahead = np.dot(index, outer).tolist() if outer else (0, 0, 0)
            yield Copy(source, to + first * most + ahead[1], at + first * step + ahead[2], inner)


def _size(copy: Copy) -> int:
    return math.prod(level[0] for level in copy.levels)


def _halves(copy: Copy) -> list[Copy]:
    """Give each core every other run, or group of runs. That also keeps a long run in pieces."""
    axis = max(range(len(copy.levels) - 1), key=lambda axis: copy.levels[axis][0], default=0)
    (count, to, at), found = copy.levels[axis], []
    for first in (0, 1):
        level = (count + 1 - first) // 2, 2 * to, 2 * at
        levels = [*copy.levels[:axis], level, *copy.levels[axis + 1 :]]
        found.append(Copy(copy.source, copy.to + first * to, copy.at + first * at, levels))
    return found


def _stage(target: int, boxes: Sequence[Copy], dtype: DType) -> Copies:
    """Share copies of elements between the cores, as copies of units."""
    unit = min(4, dtype.itemsize)
    parts, copies = dtype.itemsize // unit, []
    for source, to, at, levels in boxes:
        scaled = [(count, a * parts, b * parts) for count, a, b in levels]
        box = Copy(source, to * parts, at * parts, [*scaled, (parts, 1, int(source != TABLE))])
        for copy in _transfers(box, unit):
            copies += _halves(copy) if _size(copy) * unit > _SHARED_BYTES else [copy]
    return Copies(target, f"int{8 * unit}", [copies[::2], copies[1::2]])


def extension(
    target: Place, source: Place, shape: Sequence[int], each: Pass, dtype: DType
) -> Copies:
    """Return the stage that writes an array of `shape` with the margins that a pass reads."""
    befores = [n // 2 + origin for n, origin in zip(each.window, each.origins, strict=True)]
    afters = [n - 1 - before for n, before in zip(each.window, befores, strict=True)]
    boxes = []
    for box in itertools.product(*map(_runs, shape, befores, afters, itertools.repeat(each.mode))):
        lengths, to, at = zip(*box, strict=True)
        starts = int(np.dot(to, target.strides)), int(np.dot(at, source.strides))
        levels = list(zip(lengths, target.strides, source.strides, strict=True))
        boxes.append(Copy(source.buffer, *starts, levels))
    # The slabs of each axis lie between those of the axes before it.
    counts, corner = [n + w - 1 for n, w in zip(shape, each.window, strict=True)], 0
    for axis, stride in enumerate(target.strides if is_constant(each) else ()):
        margins = (0, befores[axis]), (befores[axis] + shape[axis], afters[axis])
        for first, count in margins:
            counts[axis] = count
            if count:
                levels = [(n, step, 0) for n, step in zip(counts, target.strides, strict=True)]
                boxes.append(Copy(TABLE, corner + first * stride, 0, levels))
        counts[axis], corner = shape[axis], corner + befores[axis] * stride
    return _stage(target.buffer, boxes, dtype)


def cut(target: Place, source: Place, shape: Sequence[int], dtype: DType) -> Copies:
    """Return the stage that copies an array of `shape`."""
    levels = list(zip(shape, target.strides, source.strides, strict=True))
    return _stage(target.buffer, [Copy(source.buffer, 0, 0, levels)], dtype)


def seconds(stage: Copies) -> float:
    """Estimate a stage. Each byte crosses the memory's bus twice."""
    copies, unit = [*itertools.chain(*stage.by_core)], np.dtype(stage.dtype).itemsize
    runs = sum(_size(copy) / copy.levels[-1][0] for copy in copies)
    moving = costs.dma_seconds(runs, 2 * unit * sum(map(_size, copies)))
    return max(moving, len(copies) / 2 * costs.DMA_ISSUE_SECONDS)
