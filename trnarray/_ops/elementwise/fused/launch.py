"""Launch the elementwise kernel on views that it can reach, and estimate how long it takes."""

import functools
import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...._array.array import Array
from ...._array.dtypes import DType
from ...._runtime import costs
from ...._schedule import routes
from ...._tiles.launches import MAX_BUFFERS, MAX_GAP, Box, View
from . import tiling
from .formula import Recorded
from .storage import tile_format
from .tiling import PARTITIONS, Axis

Operand = Array | np.generic

_TRIP_INSTRUCTIONS = (
    640  # A longer trip of the device loop hides more transfers, but compiles slower.
)
_TRIP_TILES = 16
_MAX_INSTRUCTIONS = 12_000
_ACCESS_CYCLES = 70
_LATENCY_SECONDS = 4e-6


class _Launch(NamedTuple):
    """The tiles of one launch, with their offsets from the first element of each view."""

    boxes: list[Box]
    offsets: NDArray[np.int64]


def is_uniform(x: Any, size: int) -> bool:
    """Return whether one element stands for all. A lone result is computed as a short array is."""
    if not isinstance(x, Array):
        return isinstance(x, np.generic)
    return size > 1 and (x.size == 1 or not any(x.strides))


def is_whole(x: Array) -> bool:
    """Return whether `x` has its buffer to itself, padding included."""
    return x._storage.is_covered_by(x._view)


def strides(x: Array, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the strides in bytes that `x` has when it is broadcast to `shape`."""
    if x.shape == shape:
        return x.strides
    own = (step if n > 1 else 0 for n, step in zip(x.shape, x.strides, strict=True))
    return (*[0] * (len(shape) - x.ndim), *own)


def _width(recorded: Recorded, axes: tuple[Axis, ...], sizes: Sequence[int]) -> int:
    """Return the width of a tile, with room for the gaps that are read with its elements."""
    total = 0.0
    for at, size in enumerate(sizes):
        spreads = [
            axis.strides[at] / (size * math.prod(inner.length for inner in axes[:n]))
            for n, axis in enumerate(axes[:2])
        ]
        total += size * max([1.0, *(spread for spread in spreads if spread <= MAX_GAP)])
    return recorded.max_width(math.ceil(total))


def _launches(recorded: Recorded, tiles: Sequence[tiling.Tiles]) -> list[_Launch]:
    """Share tiles between the cores, and loop over them where unrolling would be long."""
    each = recorded.steps + tiles[0].offsets.shape[1]
    group = max(1, min(_TRIP_TILES, _TRIP_INSTRUCTIONS // each))
    instructions, idler = _MAX_INSTRUCTIONS, 0
    launches: list[_Launch] = []
    for axes, offsets, shared in tiles:
        counts = [len(offsets) // 2] * 2 if shared else [len(offsets), 0]
        if shared and len(offsets) % 2:
            counts[idler], idler = counts[idler] + 1, 1 - idler
        trips = min(counts) // group if min(counts) >= 2 * group else 0
        rest = [count - trips * group for count in counts]
        needed = each * (max(rest) + group * (trips > 0))
        if instructions + needed > _MAX_INSTRUCTIONS:
            launches.append(_Launch([], offsets[:0]))
            instructions = 0
        boxes, earlier = launches.pop()
        steps = list(zip(*(axis.strides for axis in axes), strict=True))
        firsts = [len(earlier), len(earlier) + counts[0]]
        box = Box([axis.length for axis in axes], steps, trips, group, rest, firsts)
        launches.append(_Launch([*boxes, box], np.concatenate([earlier, offsets])))
        instructions += needed
    return launches


def _transfer_seconds(box: Box, at: int, unit: int, itemsize: int, is_output: bool) -> float:
    """Estimate one core's time to move one view's part of a tile."""
    (height, rows, width), (_, across, step) = box.shape, (unit * n for n in box.strides[at])
    gap = itemsize * (1 if is_output else MAX_GAP)
    rows, width = rows if across else 1, width if step else 1
    if step > gap:
        runs, run = rows * width, itemsize
    else:
        runs, run = rows, max(step, itemsize) * width
        if across <= gap * width:
            runs, run = 1, max(run, across * rows)
    # `dma_seconds` is for both cores, each with all its partitions at work.
    descriptors = 2 * runs * min(8, height) * 16
    return max(costs.DMA_ISSUE_SECONDS, costs.dma_seconds(descriptors, descriptors * run))


def _seconds(
    recorded: Recorded, boxes: Sequence[Box], units: Sequence[int], sizes: Sequence[int]
) -> float:
    """Estimate a launch, whose views have these bytes in a unit and in an element."""
    cores = [costs.KERNEL_SECONDS + _LATENCY_SECONDS] * 2
    for box in boxes:
        cycles = recorded.cycles * math.prod(box.shape[1:]) + recorded.steps * _ACCESS_CYCLES
        compute = cycles * 2 * PARTITIONS / costs.VECTOR_ELEMENTS_PER_SECOND
        transfer = sum(
            _transfer_seconds(box, at, unit, size, at < len(recorded.dtypes))
            for at, (unit, size) in enumerate(zip(units, sizes, strict=True))
        )
        # Within one trip of a loop the slower of the two hides the other, but for one tile.
        slow, fast = max(compute, transfer), min(compute, transfer)
        looped = box.trips * (box.group * slow + fast + _LATENCY_SECONDS)
        for core, rest in enumerate(box.rest):
            cores[core] += looped + rest * slow + (rest > 0) * fast
    return max(cores)


@functools.lru_cache(maxsize=2048)
def _tilings(
    recorded: Recorded, axes: tuple[Axis, ...], may_repeat: bool, header: tuple[Any, ...]
) -> list[tuple[str, NDArray[np.int64], float]]:
    """Return the tiling, the tiles' offsets and the time of each launch. Strides are in bytes."""
    units = [np.dtype(view.dtype).itemsize for view in header[-1]]
    sizes = [unit * view.parts for unit, view in zip(units, header[-1], strict=True)]
    width = _width(recorded, axes, sizes)
    axes = tuple(Axis(n, tuple(map(int.__floordiv__, steps, units))) for n, steps in axes)
    tiles = tiling.overlapping(axes[0], width) if may_repeat else tiling.exact(axes, width)
    launches = _launches(recorded, tiles)
    return [
        (json.dumps([*header, boxes]), offsets, _seconds(recorded, boxes, units, sizes))
        for boxes, offsets in launches
    ]


def _unit(dtype: DType) -> int:
    return dtype.itemsize // tile_format(dtype)[1]


def _table_head(uniform: Sequence[Operand]) -> bytes:
    """Return the offset of each uniform operand, and then those that are scalars themselves."""
    offsets, scalars = [], b""
    for x in uniform:
        in_table = 4 * len(uniform) + len(scalars)
        offsets.append(
            (routes.layout(x).offset if isinstance(x, Array) else in_table) // _unit(x.dtype)
        )
        scalars += b"" if isinstance(x, Array) else np.asarray(x).tobytes().ljust(4, b"\0")
    return np.array(offsets, np.int32).tobytes() + scalars


def launch(recorded: Recorded, results: Sequence[Array], inputs: Sequence[Operand]) -> bool:
    """Compute `results`, which are not empty. Return False if the formula reports that it failed.

    No stride is negative, and an input overlaps a result only by being the same view.
    """
    shape, size = results[0].shape, results[0].size
    report = [routes.empty((2, PARTITIONS), np.float32)] if recorded.checked else []
    writes = [*{x._storage: x for x in results}.values(), *report]
    written = {x._storage: at for at, x in enumerate(writes)}
    reads: list[Array] = []
    uniform: dict[View, Operand] = {}
    tiled = [(View(written[x._storage], *tile_format(x.dtype), None), x) for x in results]
    slot, in_place = 0, False
    for x in inputs:
        buffer = -1  # The table.
        if isinstance(x, Array) and x._storage in written:
            buffer, in_place = written[x._storage], True
        elif isinstance(x, Array):
            buffer = len(writes) + len(reads)
            reads.append(x)
        view = View(buffer, *tile_format(x.dtype), slot)
        slot += view.parts
        if isinstance(x, Array) and not is_uniform(x, size):
            tiled.append((view, x))
        else:
            uniform[view] = x

    views, arrays = zip(*tiled, strict=True)
    dense = tuple(x.itemsize for x in arrays)
    axes = tiling.simplified(shape, [strides(x, shape) for x in arrays]) or (Axis(1, dense),)
    padded = len(axes) == 1 and axes[0].strides == dense and all(map(is_whole, arrays))
    if padded := padded and not recorded.checked:
        # Computing the padding too lets every length of a size class share one program.
        axes = (Axis(min(4 * x._storage.words // x.itemsize for x in arrays), dense),)
    head = _table_head(list(uniform.values()))
    bases = np.array([routes.layout(x).offset // _unit(x.dtype) for x in arrays])
    header = (len(writes), recorded.checked, len(head) // 4, tuple(uniform), views)
    tilings = _tilings(recorded, axes, len(axes) == 1 and not (padded or in_place), header)
    for at, (text, offsets, seconds) in enumerate(tilings):
        table = np.frombuffer(head + (offsets + bases).astype(np.int32).tobytes(), np.int32)
        routes.launch(
            "elementwise.evaluate",
            writes,
            [*reads, routes.constant(table)],
            *[None] * (MAX_BUFFERS - len(writes) - len(reads) - 1),
            recorded.text.digest,
            text,
            seconds=seconds,
            overwrite=not (in_place or at),
        )
        if report and routes.wait_for(report[0], assume=0).any():
            return False
    return True
