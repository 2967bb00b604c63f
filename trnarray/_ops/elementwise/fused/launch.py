"""Plan and launch a formula on views that its kernel can reach."""

import contextlib
import enum
import functools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._array.array import Array
from ...._context.errors import Declined
from ...._memory import tiling
from ...._memory.tile_costs import PARTITIONS, Work
from ...._memory.tile_shapes import NoTileFits
from ...._memory.tiling import Table, Tiling
from ...._memory.unrolling import unrolled
from ...._schedule import routes
from ...._tiles import sharing
from ...._tiles.texts import Text
from ...._tiles.views import SPARE_TILES, TABLE, Places, View
from .formula import Recorded
from .operands import Bound, Operand, Placed
from .storage import tile_format

_MAX_REGIONS = 125
_MAX_SCRATCH_WORDS = 1 << 29
_INSTRUCTION_SECONDS = 60e-9  # Its time to compile, spread over 10,000 launches.


class Overlap(enum.Enum):
    """What the inputs have in common with the results."""

    NONE = "no element"
    SAME = "only the same views"
    OTHER = "elements at other places"


class Plan(NamedTuple):
    """A launch apart from its buffers, bases and scalars."""

    tiling: str
    table: Table
    seconds: float


Add = Callable[[Tiling, list[tiling.Operand], Work], Sequence[Any]]
_Layout = tuple[Tiling, tuple[Any, ...], Sequence[Any]]


def _regions(loads: Sequence[tiling.Operand]) -> int:
    return math.prod(len({0, *shifts}) for shifts in zip(*(x.shifts for x in loads), strict=True))


@functools.lru_cache(maxsize=256)
def _savings_of(text: Text) -> Callable[[Places], sharing.Savings | None]:
    """One function for each program, since tiles are kept by their `Work`."""
    return functools.cache(lambda places: sharing.savings(text.digest, places))


class Planner:
    """Lays out a formula's loads, which come after `results` among the operands."""

    def __init__(
        self,
        recorded: Recorded,
        shape: tuple[int, ...],
        placed: Sequence[Sequence[Any]],
        results: int,
        first_word: int = 0,
    ) -> None:
        self.shape, self._first_word = shape, first_word
        self.work = Work(
            recorded.cycles,
            recorded.steps,
            4 * (recorded.live_tiles + SPARE_TILES),
            4 * recorded.prologue,
            None,
            False,
            savings=_savings_of(recorded.text),
        )
        given, size = [Placed(*x) for x in placed], math.prod(shape)
        self.written = 1 + max(x.buffer for x in given[:results]) + recorded.checked
        self._report = self.written - 1 if recorded.checked else None
        self._scalars = sum(-(-x.dtype.itemsize // 4) for x in given if x.buffer == TABLE)
        self._uniform: list[tiling.Operand] = []
        tiled, slot = [(x, None) for x in given[:results]], 0
        for x in given[results:]:
            if x.buffer == TABLE or (size > 1 and (math.prod(x.shape) == 1 or not any(x.strides))):
                distance = x.distance + 4 * first_word * (x.buffer == TABLE)
                self._uniform.append(self._operand(x._replace(distance=distance), slot, False))
            else:
                tiled.append((x, slot))  # type: ignore[arg-type]
            slot += tile_format(x.dtype)[1]
        is_sliced = not all(x.is_whole for x, _ in tiled)
        operands = [self._operand(x, slot, is_sliced) for x, slot in tiled]
        self.stores, self.loads = operands[:results], operands[results:]
        self.ways = tiling.ways_for(operands, is_sliced)

    def _strides(self, x: Placed) -> tuple[int, ...]:
        own = (step if n > 1 else 0 for n, step in zip(x.shape, x.strides, strict=True))
        return (*[0] * (len(self.shape) - len(x.shape)), *own)

    def _operand(self, x: Placed, slot: int | None, is_sliced: bool) -> tiling.Operand:
        unit = min(4, x.dtype.itemsize)
        strides = tuple(step // unit for step in self._strides(x))
        taps = () if slot is None else ((slot, x.distance // unit),)
        shifts = (*[0] * (len(self.shape) - len(x.shifts)), *x.shifts)
        view = View(x.buffer, *tile_format(x.dtype), strides, taps)
        return tiling.Operand(view, x.base, shifts, is_sliced and x.is_whole)

    def _started(self) -> tuple[Tiling, tuple[Any, ...]]:
        """Return a tiling with the offsets of the uniform values, and what `Formula` takes."""
        launch, uniform = Tiling(self._first_word + self._scalars), self._uniform
        offsets = np.array([[x.view.taps[0][1] for x in uniform]], np.int64)
        start = launch.place(offsets, [x.base for x in uniform])
        views = [x.view._replace(strides=(), taps=((x.view.taps[0][0], 0),)) for x in uniform]
        return launch, (self._report, start, views)

    def _rolled_on_chip(self) -> tuple[list[tiling.Operand], Work] | None:
        """Return loads that leave a stencil's rolls along the result's rows to SBUF."""
        (store, *_), length = self.stores, self.shape[-1]
        rolled = [x for x in self.loads if x.shifts[-1] and x.view.strides[-1]]
        reach = max((min(x.shifts[-1], length - x.shifts[-1]) for x in rolled), default=math.inf)
        if store.view.strides[-1] != store.view.parts or reach > tiling.STENCIL_RADIUS:
            return None
        rolls = [
            (x.view.taps[0][0] + at, x.shifts[-1]) for x in rolled for at in range(x.view.parts)
        ]
        loads = [x._replace(shifts=(*x.shifts[:-1], 0)) for x in self.loads]
        return loads, self.work._replace(rolls=tuple(rolls))

    def _layouts(self, add: Add, may_cut: bool, may_roll: bool) -> Iterator[_Layout]:
        """Yield the launch for each way to read rolled operands.

        They are read in place, in regions between the places where they wrap around. Where that
        would trace a long formula too often, the launch starts by copying them.
        """
        is_rolled = _regions(self.loads) > 1
        ways = [(self.loads, self.work)]
        if is_rolled and may_roll and (on_chip := self._rolled_on_chip()):
            ways.append(on_chip)
        may_cut = may_cut and tiling.is_worth_repeating(self.work)
        for loads, work in ways:
            if _regions(loads) <= (_MAX_REGIONS if may_cut else 1):
                launch, head = self._started()
                with contextlib.suppress(NoTileFits):
                    yield launch, head, add(launch, loads, work)
        if is_rolled:
            launch, head = self._started()
            loads = unrolled(launch, self.shape, self.loads, self.ways)
            yield launch, head, add(launch, loads, self.work)

    def plan(self, add: Add, may_cut: bool = True, may_roll: bool = True) -> Plan:
        """Have `add` lay out tiles for the loads. What it returns joins the kernel's constants."""
        launch, head, more = min(
            self._layouts(add, may_cut, may_roll),
            key=lambda x: x[0].seconds + _INSTRUCTION_SECONDS * x[0].instructions,
        )
        if max(launch.scratch, default=0) >= _MAX_SCRATCH_WORDS:
            raise Declined("the result is too large to be stored twice")
        constants = [self.written, head, launch.scratch, launch.boxes, *more]
        return Plan(json.dumps(constants, separators=(",", ":")), launch.table(), launch.seconds)


@functools.lru_cache(maxsize=2048)
def _plan(
    recorded: Recorded, placed: tuple[tuple[Any, ...], ...], overlap: Overlap
) -> tuple[Plan, bool]:
    """Also return whether the launch reads a buffer that it writes."""
    planner = Planner(recorded, placed[0][4], placed, len(recorded.dtypes))
    inputs = [Placed(*x) for x in placed[len(recorded.dtypes) :]]
    read = sorted({x.buffer for x in inputs if 0 <= x.buffer < planner.written})

    def add(launch: Tiling, loads: list[tiling.Operand], work: Work) -> tuple[()]:
        if overlap is not Overlap.OTHER:  # Other tiles may be writing the gaps.
            loads = [
                x._replace(view=x.view._replace(gaps=x.view.buffer not in read)) for x in loads
            ]
        operands = [*planner.stores, *loads]
        parts = tiling.tiles_of(
            planner.shape, operands, work, planner.ways, overlap is Overlap.SAME
        )
        if overlap is Overlap.NONE:
            for tiles in parts:
                launch.add(tiles, work)
        else:
            launch.add_in_place(parts, work, read, overlap is Overlap.SAME)
        return ()

    return planner.plan(add), bool(read)


def new_report(recorded: Recorded) -> Array | None:
    """Return the array in which a launch says whether its formula has failed, if it can."""
    return routes.empty((2, PARTITIONS), np.float32) if recorded.checked else None


def require_success(report: Array | None) -> None:
    """Wait for a report, and decline if it has a failure."""
    if report is not None and routes.wait_for(report, assume=0).any():
        raise Declined("an argument is too large for the kernel's range reduction")


def launch(
    recorded: Recorded, results: Sequence[Array], inputs: Sequence[Operand], overlap: Overlap
) -> None:
    """Compute `results`, which are not empty. Only the first may run backwards."""
    report = new_report(recorded)
    bound = Bound(results, report, inputs)
    plan, reads_results = _plan(recorded, bound.placed, overlap)
    bound.launch(
        "elementwise.evaluate",
        b"",
        plan.table,
        recorded.text.digest,
        plan.tiling,
        seconds=plan.seconds,
        overwrite=not reads_results,
    )
    require_success(report)
