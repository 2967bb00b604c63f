"""Launch the kernel that reduces a formula: each tile gives partial results, which stages merge."""

import functools
import math
from collections.abc import Hashable, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType
from ..._memory import tile_costs, tile_shapes, tiling
from ..._memory.layout import dense_layout
from ..._memory.tile_costs import Work
from ..._memory.tile_shapes import Cut
from ..._memory.tiling import NO_BASE, Region, Tiles, Tiling
from ..._schedule import routes
from ..._tiles.views import TABLE, View
from ..copy import runs
from ..elementwise.fused import launch
from ..elementwise.fused.evaluation import Applied, within_reach
from ..elementwise.fused.formula import Formula, Recorded, record
from ..elementwise.fused.operands import Bound, Operand, Placed, array_of, is_uniform
from ..elementwise.fused.storage import tile_format
from . import speeds
from .terms import unchanged

_STAGE_WORDS = 6  # The later stages' offsets, which are all 0.
_FIRST_WORDS = _STAGE_WORDS + 3  # Then the offset of a `Finish`'s scalar, and that scalar.
_START = np.array([*[0] * _STAGE_WORDS, _STAGE_WORDS + 1], np.int32).tobytes()


class Kept(Applied):
    """A formula whose elements are wanted too. A fold that takes it as it is sets `values`."""

    values: Array | None = None

    def evaluate(self) -> Array:
        """Return the elements, which are computed only once."""
        if self.values is None:
            self.values = super().evaluate()
        return self.values


class Finish(NamedTuple):
    """Each result becomes `formula(result, scalar, *constants)`. The scalar is a float32 or 64."""

    formula: Formula
    scalar: np.generic
    constants: tuple[Hashable, ...]


class _Recipe(NamedTuple):
    """A fold's name, the dtype in which it gives its results, and what finishes those."""

    name: str
    dtype: DType
    finish: Recorded | None
    scalar: DType | None
    is_plain: bool
    """Whether the terms are the operands themselves."""
    keeps: bool
    """Whether the terms are a second result, which a first pass stores and the fold then reads."""


def _folded(region: Region) -> list[int]:
    return [axis for axis, step in enumerate(region.streams[0].view.strides) if not step]


def _partials(region: Region, cut: Cut) -> tuple[list[int], int]:
    """Return how many partial results of one result each level of a tile has, and all tiles."""
    folded = _folded(region)
    each = [n if axis in folded else 1 for axis, n in zip(cut.axes, cut.stored, strict=True)]
    return each, math.prod(each) * math.prod(cut.counts[axis] for axis in folded)


def _masked(region: Region, cut: Cut, tiles: Tiles, work: Work) -> list[Tiles]:
    """Have tiles that are moved back along a reduced axis skip what others have counted."""
    axes = [axis for axis in _folded(region) if cut.counts[axis] > cut.fixed[axis]]
    if not axes:
        return [tiles]
    indices, units = region.indices(cut), np.eye(len(region.lengths), dtype=int).tolist()
    skips = (indices * cut.extents - region.starts(cut, indices))[:, axes]
    masked = tiles._replace(
        box=tiles.box._replace(masks=tuple(cut.steps(units[axis]) for axis in axes)),
        entries=np.hstack([tiles.entries, skips.astype(np.float32).view(np.int32)]),
    )
    needs = np.count_nonzero((indices >= cut.fixed)[:, axes], axis=1) > 0
    if np.count_nonzero(~needs) < 4 or not tiling.is_worth_repeating(work):
        return [masked]
    return [tiles.only(~needs), masked.only(needs)]


def _to_scratch(
    region: Region, cut: Cut, tiles: Tiles, scratch: View, first: int, steps: tuple[int, int]
) -> Tiles:
    """Store partial results, numbered from `first`. `steps` part results, and those of one."""
    (store,), folded, (each, _) = tiles.box.stores, _folded(region), _partials(region, cut)
    numbers = np.zeros(len(tiles.entries), np.int64)
    for axis, indices in zip(folded, region.indices(cut)[:, folded].T, strict=True):
        numbers = numbers * cut.counts[axis] + indices
    entries = tiles.entries.copy()
    entries[:, -1] = entries[:, -1] // store.parts * steps[0]
    entries[:, -1] += (first + numbers * math.prod(each)) * steps[1]
    levels = zip(store.strides, tiling.dense_strides(each, steps[1]), strict=True)
    strides = tuple(kept // store.parts * steps[0] + within for kept, within in levels)
    box = tiles.box._replace(stores=(scratch._replace(strides=strides),))
    return tiles._replace(box=box, entries=entries, bases=(*tiles.bases[:-1], NO_BASE))


def _finishing_too(work: Work, steps: int) -> Work:
    """Return the work of tiles that write their results, with so many steps on each."""
    assert work.fold
    fold = work.fold._replace(cycles=work.fold.cycles / 4 + steps)
    return work._replace(steps=work.steps + steps, fold=fold)


def _finishing(recipe: _Recipe) -> Any:
    """Return what the kernel's `_Finished` takes."""
    if not recipe.finish:
        return None
    assert recipe.scalar is not None
    scalar = View(TABLE, *tile_format(recipe.scalar), (), ((tile_format(recipe.dtype)[1], 0),))
    formula = recipe.finish.text.digest, None, _STAGE_WORDS, [scalar]
    return formula, tile_format(recipe.finish.dtypes[0]), recipe.finish.steps


@functools.lru_cache(maxsize=2048)
def _plan(
    recorded: Recorded,
    recipe: _Recipe,
    shape: tuple[int, ...],
    placed: tuple[tuple[Any, ...], ...],
    room: int,
) -> launch.Plan:
    """`room` is the number of results that their buffer could hold."""
    planner = launch.Planner(recorded, shape, placed, 1 + recipe.keeps, _FIRST_WORDS)
    (store, *stored), dtype, result = planner.stores, recorded.dtypes[0], placed[0][0]
    store, results = store._replace(is_loose=False), math.prod(placed[0][4])
    speed, formula = speeds.speed(recipe.name, dtype, recipe.dtype), planner.work
    if recipe.is_plain or stored:
        formula = Work(is_copy=False)
    finishing = recipe.finish.steps if recipe.finish else 0
    unpacked = [x for x in starmap(Placed, placed[1:]) if not x.is_whole] if recipe.is_plain else []
    made = [x.dtype for x in unpacked] if recipe.is_plain or stored else recorded.dtypes
    work = formula._replace(
        cycles=formula.cycles + speed.cycles,
        steps=formula.steps + speed.steps,
        element_bytes=max(formula.element_bytes, speed.element_bytes)
        + sum(x.itemsize for x in made),
        fixed_bytes=formula.fixed_bytes + 4 * (recipe.finish.prologue if recipe.finish else 0),
        fold=tile_costs.Fold(
            speed.span,
            speed.merge_cycles,
            speed.result_bytes + 4 * (recipe.finish.live_tiles if recipe.finish else 0),
        ),
    )

    def add(tiles: Tiling, loads: list[tiling.Operand], plain: Work) -> Sequence[Any]:
        if stored:
            for part in tiling.tiles_of(shape, [*stored, *loads], plain, planner.ways):
                tiles.add(part, plain)
            tiles.wait(stored[0].view.buffer)
            loads = [stored[0]._replace(view=stored[0].view._replace(taps=((0, 0),)))]
        storing = len(tiles.boxes) if stored else 0
        lead = next((at for at, x in enumerate(loads, 1) if _is_full(x, shape)), 0)
        regions = tiling.regions(shape, [store, *loads], lead)
        ways = planner.ways
        cuts = [(x, tile_shapes.choose(x.lengths, x.streams, work, ways)) for x in regions]
        length, first = sum(_partials(*pair)[1] for pair in cuts), 0
        partials, parts = None, []
        if length > 1:
            largest, cut = max(cuts, key=lambda pair: math.prod(pair[0].lengths))
            if results == 1 or cut.axes[2] in _folded(largest):
                space, steps = (min(runs.rounded_up(results), room), length, 1), (length, 1)
            else:
                space, steps = (1, length, results), (1, results)
            scratch = View(
                tiles.new_buffer(4 * speed.words * math.prod(space)), "int32", speed.words
            )
            partials = scratch.buffer, space
        for region, cut in cuts:
            part = region.tiles(cut, work)
            if partials:
                words = (steps[0] * speed.words, steps[1] * speed.words)
                part = _to_scratch(region, cut, part, scratch, first, words)
                first += _partials(region, cut)[1]
            parts += _masked(region, cut, part, work)
        for part in tiling.gathered(parts):
            tiles.add(part, work if partials else _finishing_too(work, finishing))
        if partials:
            tiles.spend(speeds.later_seconds(speed, space, finishing))
        terms = [] if recipe.is_plain else [tile_format(x) for x in recorded.dtypes]
        names = recipe.name, dtype.name, recipe.dtype.name
        return names, terms, storing, _finishing(recipe), result.name, partials

    kept = [axis for axis, step in enumerate(store.view.strides) if step]
    may_cut = not any(x.shifts[axis] for x in planner.loads for axis in kept)
    return planner.plan(add, may_cut, may_roll=False)


def _is_full(x: tiling.Operand, shape: Sequence[int]) -> bool:
    return all(step or n == 1 for n, step in zip(shape, x.view.strides, strict=True))


def _within_reach(terms: Applied, keeps: bool) -> Sequence[Operand]:
    """Tiles run as the first full operand lies, or as the stored terms do."""
    if keeps:
        return within_reach(terms.operands, dense_layout(terms.shape, terms.dtype.itemsize).strides)
    for x in terms.operands:
        if not isinstance(x, np.generic) and x.shape == terms.shape:
            lead = array_of(x).strides
            if all(lead):
                return within_reach(terms.operands, lead)
    return terms.operands


def fold(
    name: str, terms: Applied, shape: tuple[int, ...], dtype: DType, finish: Finish | None
) -> Array:
    """Reduce a non-empty formula to `shape`, which has 1 for each reduced axis.

    The formula of a "dot" may give two terms.
    """
    is_plain = terms.formula is unchanged and not any(
        is_uniform(x, terms.size) for x in terms.operands
    )
    keeps = type(terms) is Kept
    recipe = _Recipe(name, dtype, None, None, is_plain, keeps)
    if finish:
        signature = (dtype, False), (finish.scalar.dtype, True)
        finishing = record(finish.formula, finish.constants, signature, None)
        recipe = recipe._replace(finish=finishing, scalar=finish.scalar.dtype)
    result = routes.empty(shape, recipe.finish.dtypes[0] if recipe.finish else dtype)
    report = launch.new_report(terms.recorded)
    results = [result, routes.empty(terms.shape, terms.dtype)] if keeps else [result]
    bound = Bound(results, report, _within_reach(terms, keeps))
    room = 4 * result._storage.words // result.itemsize
    plan = _plan(terms.recorded, recipe, terms.shape, bound.placed, room)
    bound.launch(
        "fused_reduce.reduce",
        _START + (finish.scalar.tobytes() if finish else b"").ljust(8, b"\0"),
        plan.table,
        terms.recorded.text.digest,
        plan.tiling,
        seconds=plan.seconds,
        overwrite=True,
    )
    launch.require_success(report)
    if isinstance(terms, Kept):
        terms.values = results[1]
    return result
