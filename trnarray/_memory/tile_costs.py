"""What a box of tiles takes: time on one core, room in SBUF, and instructions."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from .._runtime import costs
from .._tiles import views
from .._tiles.views import (
    ACCESS_CYCLES,
    Box,
    Places,
    View,
    arrangement,
    is_kept,
    is_reversed,
    is_turned,
)

if TYPE_CHECKING:
    from .._tiles.sharing import Savings

PARTITIONS = 128
LATENCY_SECONDS = 4e-6  # From the table's load to a tile's, and from a store to its end.
SBUF_BYTES = 200_000  # Per partition, leaving room for the table's words.

_CYCLE_SECONDS = 2 * PARTITIONS / costs.VECTOR_ELEMENTS_PER_SECOND
_MIN_CYCLES = 180  # Of an instruction, of which most wait for the one before.
_GATHER_CYCLES = 6.4
_RAMP_CYCLES = 19  # GpSimd makes a descriptor for each run, and Vector waits for it.
_RAMP_START_CYCLES = 730
_TURN_SECONDS = 2 / costs.TENSOR_HZ  # For each partition of a transposed block.
_MAX_STRIDE = 32_767
_TRIP_INSTRUCTIONS = 640  # A longer trip hides more transfers, but compiles slower.
_FOLD_INSTRUCTIONS = 1000  # A fold ends in short steps, which only the next tile can overlap.
_AHEAD_INSTRUCTIONS = 200  # A longer tile is a trip of its own, which loads for the next.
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
    savings: "Callable[[Places], Savings | None] | None" = None
    """What a formula saves where its inputs are frames or are broadcast. Others get no frames."""


def savings(box: Box, work: Work) -> "Savings | None":
    """Return what the formula saves on these tiles, if anything."""
    return (
        work.savings(places)
        if work.savings
        and (places := views.places(tuple(box.shape), tuple(box.loads), tuple(box.rolls)))
        else None
    )


def _cycles(cycles: float, steps: int, size: int) -> float:
    return max(cycles * size + steps * ACCESS_CYCLES, steps * _MIN_CYCLES)


def step_seconds(shape: Sequence[int], work: Work, saved: "Savings | None") -> float:
    """Return the time of a tile's steps."""
    size = math.prod(shape[1:])
    if not saved:
        return _CYCLE_SECONDS * _cycles(work.cycles, work.steps, size)
    cycles = _cycles(work.cycles - saved.cycles, work.steps - saved.steps, size)
    for x in saved.parts:
        cycles += _cycles(x.cycles, x.steps, math.prod(views.extent(shape[1:], x.halo)))
    return _CYCLE_SECONDS * cycles


def temporary_bytes(shape: Sequence[int], work: Work, saved: "Savings | None") -> int:
    """Return the room for the results of a tile's steps."""
    size = math.prod(shape[1:])
    if not saved:
        return size * work.element_bytes
    beyond = sum(
        x.live_tiles * (math.prod(views.extent(shape[1:], x.halo)) - size * (None not in x.halo))
        for x in saved.parts
    )
    more = saved.live_tiles - saved.live_before
    return size * (work.element_bytes + 4 * (max(0, more) if work.fold else more)) + 4 * beyond


def _transfers(view: View) -> int:
    """The first and the last row of a frame may each be short."""
    return 1 + sum(map(bool, views.margins(view))) if view.corners else 1


def _moving(height: int, runs: int, run_bytes: int) -> float:
    """`dma_seconds` is for both cores, each with all its partitions at work."""
    descriptors = 2 * runs * min(8, height) * 16
    return costs.dma_seconds(descriptors, descriptors * run_bytes)


def _ramp_cycles(height: int, view: View, runs: int) -> float:
    if view.ramp is None:
        return 0.0
    return _RAMP_START_CYCLES * _transfers(view) + _RAMP_CYCLES * height * runs


def _load(box: Box, view: View) -> tuple[float, float]:
    """Return the seconds of a load, and the cycles to start it and to put it in order."""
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
    return _moving(height, size // run, run * view.unit), cycles + _ramp_cycles(
        height, view, size // run
    )


def _store(box: Box, view: View) -> tuple[float, float]:
    run = view.parts
    for step, count in zip(view.strides[:0:-1], box.stored[:0:-1], strict=True):
        if count > 1 and step != run:
            break
        run *= count
    height, runs = box.stored[0], math.prod(box.stored[1:]) * view.parts // run
    return _moving(height, runs, run * view.unit), _ramp_cycles(height, view, runs)


def tile_seconds(box: Box, work: Work) -> tuple[float, float]:
    """Return the longer and the shorter of the times to compute a tile and to transfer it."""
    size, cycles = math.prod(box.shape[1:]), 0.0
    if box.masks:
        cycles += size * (len(box.masks) + 1)
    if work.fold:
        cycles += work.fold.cycles * math.prod(box.stored[1:])
    transfer, issues = 0.0, float(len(box.stores))
    for view in box.stores:
        seconds, more = _store(box, view)
        transfer, cycles = transfer + seconds, cycles + more
    for view in box.loads:
        share = 1 / min(box.streak, _TRIP_TILES) if is_kept(view) else 1
        seconds, more = _load(box, view)
        transfer, cycles = transfer + share * seconds, cycles + share * more
        issues += share * _transfers(view)
    steps = step_seconds(box.shape, work, savings(box, work))
    times = steps + cycles * _CYCLE_SECONDS, max(transfer, issues * costs.DMA_ISSUE_SECONDS)
    return max(times), min(times)


def instructions(box: Box, work: Work) -> int:
    """Return about how many instructions a tile takes."""
    rows, blocks = box.shape[-2], -(-box.shape[-1] // PARTITIONS)
    turning = sum(2 * rows * blocks * x.parts for x in box.loads if is_turned(box.shape, x))
    steps = work.steps
    if saved := savings(box, work):
        steps += sum(x.steps for x in saved.parts) - saved.steps
    return steps + 2 * (box.words + len(work.rolls)) + turning


def sbuf_bytes(box: Box, work: Work) -> float:
    """Return the room for the tiles that are in flight. It is infinite if one is too long."""
    shape, size = tuple(box.shape), math.prod(box.shape[1:])
    moved = sum(math.prod(box.stored[1:]) * view.parts * view.unit for view in box.stores)
    made = temporary_bytes(shape, work, savings(box, work))
    made += size * (5 * len(box.masks) + 4 * len(work.rolls))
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
            return math.inf
        moved += loaded * view.unit
    return made + work.fixed_bytes + in_flight(work, instructions(box, work)) * moved


def _loads_ahead(work: Work, each: int) -> bool:
    return each > _AHEAD_INSTRUCTIONS and work.cycles >= BOUND_CYCLES and not work.fold


def _most_in_a_trip(work: Work, each: int) -> int:
    """Return how many tiles of so many instructions one trip of a device loop may hold."""
    if _loads_ahead(work, each):
        return 1
    most = _FOLD_INSTRUCTIONS if work.fold else _TRIP_INSTRUCTIONS
    return max(1, min(_TRIP_TILES, most // max(1, each)))


def in_flight(work: Work, each: int) -> int:
    """Return how many tiles of so many instructions have room for their transfers at once."""
    return 3 if work.cycles < BOUND_CYCLES else min(2, _most_in_a_trip(work, each))


def shared_out(box: Box, work: Work, counts: Sequence[int]) -> Box:
    """Return the box with so many tiles for each core, in a loop where unrolling would be long."""
    each, fewest = instructions(box, work), min(counts)
    most = _most_in_a_trip(work, each)
    loads_ahead = _loads_ahead(work, each)
    if max(counts) < 2 if loads_ahead else fewest < 2 * most:
        return box._replace(rest=tuple(counts))
    group = next((n for n in range(most, most // 2, -1) if not fewest % n), most)
    trips = fewest // group
    rest = tuple(n - trips * group for n in counts)
    return box._replace(trips=trips, group=group, rest=rest, loads_ahead=loads_ahead)


def core_seconds(box: Box, work: Work) -> list[float]:
    """Return each core's time. Within a trip the slower part hides the other, but for one tile."""
    slow, fast = tile_seconds(box, work)
    looped = box.trips * (box.group * slow + fast + LATENCY_SECONDS)
    if box.loads_ahead:
        looped -= (box.trips - 1) * max(0.0, fast - sum(_store(box, x)[0] for x in box.stores))
    return [looped + rest * slow + (rest > 0) * fast for rest in box.rest]
