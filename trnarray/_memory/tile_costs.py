"""What a box of tiles takes: time on one core, room in SBUF, and instructions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .._runtime import costs
from .._tiles.views import Box, View, arrangement, is_kept, is_reversed, is_turned

PARTITIONS = 128
LATENCY_SECONDS = 4e-6  # From the table's load to a tile's, and from a store to its end.
SBUF_BYTES = 200_000  # Per partition, leaving room for the table's words.

_CYCLE_SECONDS = 2 * PARTITIONS / costs.VECTOR_ELEMENTS_PER_SECOND
_ACCESS_CYCLES = 70
_MIN_CYCLES = 180  # Of an instruction, of which most wait for the one before.
_GATHER_CYCLES = 6.4
_RAMP_CYCLES = 19  # GpSimd makes a descriptor for each partition, and Vector waits for it.
_RAMP_START_CYCLES = 730
_TURN_SECONDS = 2 / costs.TENSOR_HZ  # For each partition of a transposed block.
_MAX_STRIDE = 32_767
_TRIP_INSTRUCTIONS = 640  # A longer trip hides more transfers, but compiles slower.
_FOLD_INSTRUCTIONS = 1000  # A fold ends in short steps, which only the next tile can overlap.
_TRIP_TILES = 16
BOUND_CYCLES = 30  # From here on, transfers hide behind the arithmetic with less in flight.


class Fold(NamedTuple):
    """How tiles are reduced: up to `span` elements to a partial result."""

    span: int
    cycles: float
    """What a partial result costs from then on."""
    result_bytes: int


class Work(NamedTuple):
    """What is done with each tile. The default copies it. Sizes are per partition."""

    cycles: float = 0.0
    """Of the Vector Engine, for each element."""
    steps: int = 0
    element_bytes: int = 0
    """Of the temporary tiles."""
    fixed_bytes: int = 0
    fold: Fold | None = None
    is_copy: bool = True
    rolls: tuple[tuple[int, int], ...] = ()
    """As in `Box`. A partition then holds whole rows of the innermost axis."""


def _moving(height: int, runs: int, run_bytes: int) -> float:
    """`dma_seconds` is for both cores, each with all its partitions at work."""
    descriptors = 2 * runs * min(8, height) * 16
    return costs.dma_seconds(descriptors, descriptors * run_bytes)


def _load(box: Box, view: View) -> tuple[float, float]:
    """Return the seconds of a load, and the cycles to put it in order."""
    (height, *counts), shape = box.shape, tuple(box.shape)
    units = math.prod(counts) * view.parts
    if is_turned(shape, view):
        blocks, line = -(-counts[-1] // PARTITIONS), height * units // counts[-1]
        turning = line * blocks * _TURN_SECONDS
        return max(turning, _moving(8, blocks, line * view.unit)), 1.3 * units
    pattern, strides, size = arrangement(shape, view)
    run = pattern[-1][1]
    cycles = _GATHER_CYCLES * units if is_reversed(view) else 0.0
    if box.is_copy and not cycles and strides[-1] != view.parts and counts[-1] > 1:
        cycles = units * (1 + (strides[-1] * view.unit > 16))
    return _moving(height, size // run, run * view.unit), cycles


def _store(box: Box, view: View) -> float:
    run = view.parts
    for step, count in zip(view.strides[:0:-1], box.stored[:0:-1], strict=True):
        if count > 1 and step != run:
            break
        run *= count
    return _moving(box.stored[0], math.prod(box.stored[1:]) * view.parts // run, run * view.unit)


def tile_seconds(box: Box, work: Work) -> tuple[float, float]:
    """Return the longer and the shorter of the times to compute a tile and to transfer it."""
    size, views = math.prod(box.shape[1:]), (*box.loads, *box.stores)
    cycles = max(work.cycles * size + work.steps * _ACCESS_CYCLES, work.steps * _MIN_CYCLES)
    if box.masks:
        cycles += size * (len(box.masks) + 1)
    if work.fold:
        cycles += work.fold.cycles * math.prod(box.stored[1:])
    transfer, issues = sum(_store(box, view) for view in box.stores), float(len(box.stores))
    for view in box.loads:
        share = 1 / min(box.streak, _TRIP_TILES) if is_kept(view) else 1
        seconds, more = _load(box, view)
        transfer, cycles, issues = transfer + share * seconds, cycles + share * more, issues + share
    ramps = sum(view.ramp is not None for view in views)
    cycles += ramps * (_RAMP_START_CYCLES + _RAMP_CYCLES * box.shape[0])
    times = cycles * _CYCLE_SECONDS, max(transfer, issues * costs.DMA_ISSUE_SECONDS)
    return max(times), min(times)


def instructions(box: Box, work: Work) -> int:
    """Return about how many instructions a tile takes."""
    rows, blocks = box.shape[-2], -(-box.shape[-1] // PARTITIONS)
    turning = sum(2 * rows * blocks * x.parts for x in box.loads if is_turned(box.shape, x))
    return work.steps + 2 * (box.words + len(work.rolls)) + turning


def fits(box: Box, work: Work) -> bool:
    """Return whether SBUF has room for the tiles that are in flight."""
    shape, size = tuple(box.shape), math.prod(box.shape[1:])
    moved = sum(math.prod(box.stored[1:]) * view.parts * view.unit for view in box.stores)
    made = size * (work.element_bytes + 5 * len(box.masks) + 4 * len(work.rolls)) + work.fixed_bytes
    made += math.prod(box.stored[1:]) * work.fold.result_bytes if work.fold else 0
    for view in box.loads:
        units = size * view.parts
        if is_turned(shape, view):
            loaded = -(-shape[-1] // PARTITIONS) * units // shape[-1] * shape[0]
            made += units * view.unit + 2 * loaded * (view.unit == 1)
        else:
            loaded = arrangement(shape, view).size
            made += units * (view.unit + 4) * is_reversed(view)
        if max(loaded, units) > _MAX_STRIDE:
            return False
        moved += loaded * view.unit
    in_flight = 3 if work.cycles < BOUND_CYCLES else 2 if most_in_a_trip(box, work) > 1 else 1
    return made + in_flight * moved <= SBUF_BYTES


def most_in_a_trip(box: Box, work: Work) -> int:
    """Return how many tiles one trip of a device loop may hold."""
    most = _FOLD_INSTRUCTIONS if work.fold else _TRIP_INSTRUCTIONS
    return max(1, min(_TRIP_TILES, most // instructions(box, work)))


def shared_out(box: Box, work: Work, counts: Sequence[int]) -> Box:
    """Return the box with so many tiles for each core, in a loop where unrolling would be long."""
    most, fewest = most_in_a_trip(box, work), min(counts)
    if fewest < 2 * most:
        return box._replace(rest=tuple(counts))
    group = next((n for n in range(most, most // 2, -1) if not fewest % n), most)
    trips = fewest // group
    return box._replace(trips=trips, group=group, rest=tuple(n - trips * group for n in counts))


def core_seconds(box: Box, work: Work) -> list[float]:
    """Return each core's time. Within a trip the slower part hides the other, but for one tile."""
    slow, fast = tile_seconds(box, work)
    looped = box.trips * (box.group * slow + fast + LATENCY_SECONDS)
    return [looped + rest * slow + (rest > 0) * fast for rest in box.rest]
