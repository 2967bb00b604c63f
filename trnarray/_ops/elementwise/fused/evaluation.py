"""Evaluate a formula on arrays: broadcasting, outputs and overlap."""

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._array.array import Array
from ...._context import clock
from ...._context.errors import Declined, Invalid
from ...._memory import strided
from ...._memory.layout import Layout, dense_layout
from ...._schedule import routes
from ...._schedule.outline import outline
from . import launch
from .formula import Formula, Recorded, record
from .launch import Overlap
from .operands import Operand, Rolled, array_of, is_uniform, is_whole
from .values import promoted, real_if_it_is, scalar

Shape = tuple[int, ...]
_TYPED = Array, Rolled, np.generic


def evaluate(
    formula: Formula,
    *operands: Any,
    out: Array | Sequence[Array] | None = None,
    constants: tuple[Hashable, ...] = (),
) -> Any:
    """Compute `formula(*values, *constants)`, which returns a `Value` or a tuple of them.

    Operands broadcast. They are arrays, `Rolled` ones or scalars, and scalars are data: NumPy's
    keep their dtype, and Python's take the precision of the arrays. Results are cast to `out`,
    which may be any views, also of the operands. A formula is recorded once, so it should not be
    a new lambda.
    """
    outs = [out] if isinstance(out, Array) else list(out or ())
    inputs = _typed(operands)
    way = _way(formula, constants, inputs, outs)
    results = _results(way, inputs, outs)
    return tuple(results) if way.recorded.is_tuple else results[0]


class Applied:
    """What `evaluate` would return for a formula with one result. Reductions take it as it is."""

    def __init__(
        self, formula: Formula, operands: Sequence[Any], constants: tuple[Hashable, ...] = ()
    ) -> None:
        self.formula, self.constants = formula, constants
        self.operands = _typed(operands)
        self._way = way = _way(formula, constants, self.operands, [])
        self.shape, self.recorded, self.dtype = way.shape, way.recorded, way.recorded.dtypes[0]
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def evaluate(self) -> Array:
        """Return the elements."""
        return _results(self._way, self.operands, [])[0]


def _typed(operands: Sequence[Any]) -> list[Operand]:
    """Return the operands with a dtype for each."""
    for x in operands:
        if not isinstance(x, _TYPED):
            break
    else:
        return list(operands)
    dtypes = {x.dtype for x in operands if isinstance(x, Array | Rolled)}
    return [
        x if isinstance(x, _TYPED) else scalar(x, real_if_it_is(x, promoted(*dtypes, x)))
        for x in operands
    ]


class _Way(NamedTuple):
    """All that follows from how the operands lie, whatever their offsets."""

    recorded: Recorded
    shape: Shape
    fresh: list[bool]
    """For each result, whether it is computed into a new array."""
    renewed: list[bool]
    """Whether its output then takes that array's buffer, and needs no copy."""
    is_within_reach: bool
    meetings: list[tuple[int, int]]
    """The results and the inputs that have a buffer in common."""


@functools.lru_cache(maxsize=2048)
def _kept(key: Hashable) -> list[_Way]:
    return []


def _way(formula: Formula, constants: Hashable, inputs: list[Operand], outs: list[Array]) -> _Way:
    read = [x.array if type(x) is Rolled else x for x in inputs]
    kept = _kept((formula, constants, outline(read, outs, True)))
    if not kept:
        with clock.counted_as(clock.PLANNING):
            kept.append(_new_way(formula, constants, read, outs))
    return kept[0]


def _new_way(formula: Formula, constants: Any, inputs: list[Any], outs: list[Array]) -> _Way:
    arrays = {at: x for at, x in enumerate(inputs) if isinstance(x, Array)}
    try:
        shape = np.broadcast_shapes(*{x.shape for x in (*arrays.values(), *outs)})
    except ValueError:
        raise Invalid("the shapes do not broadcast") from None
    for x in outs:
        if x.shape != shape:
            raise Invalid("the output has the wrong shape")
        if x.size and any(n > 1 and not at for n, at in zip(shape, x.strides, strict=True)):
            raise Declined("the output repeats an element")
    signature = tuple((x.dtype, is_uniform(x, math.prod(shape))) for x in inputs)
    recorded = record(formula, constants, signature, tuple(x.dtype for x in outs) or None)
    read = {x._storage for x in arrays.values()}
    # A whole row-major output gets a new buffer, which no overlap or decline can disturb.
    renewed = [
        (recorded.checked or x._storage in read) and x._view.flags.c_contiguous and is_whole(x)
        for x in outs
    ]
    fresh = [
        is_new or recorded.checked or (len(outs) > 1 and _is_awkward(x, outs[0]))
        for x, is_new in zip(outs, renewed, strict=True)
    ] or [True] * len(recorded.dtypes)
    lead = dense_layout(shape, recorded.dtypes[0].itemsize).strides if fresh[0] else outs[0].strides
    meetings = [
        (index, at)
        for index, out in enumerate(outs)
        for at, x in arrays.items()
        if x._storage is out._storage and not fresh[index]
    ]
    is_within_reach = 0 in shape or not _to_copy(inputs, lead)
    return _Way(recorded, shape, fresh, renewed, is_within_reach, meetings)


def _overlap(out: Array, x: Array | Rolled) -> Overlap | None:
    """Return what a result has in common with an input, if anything."""
    array = array_of(x)
    if array._storage is not out._storage:  # It has been copied.
        return None
    if routes.layout(array) == routes.layout(out):
        return Overlap.OTHER if isinstance(x, Rolled) and any(x.shifts) else Overlap.SAME
    try:
        shared = np.shares_memory(out._view, array._view, max_work=1000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        shared = True
    return Overlap.OTHER if shared else None


@functools.lru_cache(maxsize=1024)
def _out_of_reach(lead: Shape, views: tuple[tuple[Shape, Shape, int] | None, ...]) -> list[int]:
    """Return the inputs that would be read element by element, beside strides that `lead`.

    A tile is transposed in one direction only, and then not reversed.
    """
    copied, turned = [], None
    for at, view in enumerate(views):
        if view is not None:
            x, steps = Layout(0, *view), lead[len(lead) - len(view[0]) :]
            axis = strided.crossing_axis(steps, x)
            if axis is not None and (
                turned not in (None, axis) or strided.crosses_backwards(steps, x)
            ):
                copied.append(at)
            elif axis is not None:
                turned = axis
    return copied


def _to_copy(inputs: Sequence[Operand], lead: Shape) -> list[int]:
    if len(lead) < 2:
        return []
    views = [None if isinstance(x, np.generic) else array_of(x)._view for x in inputs]
    layouts = [None if x is None else (x.shape, x.strides, x.itemsize) for x in views]
    return _out_of_reach(lead, tuple(layouts))


def within_reach(inputs: Sequence[Operand], lead: Shape) -> list[Operand]:
    """Return the inputs, with copies of those that a kernel would be slow to read."""
    found = list(inputs)
    for at in _to_copy(inputs, lead):
        x = found[at]
        assert not isinstance(x, np.generic)
        copy = _copied_like(array_of(x), lead[-len(x.shape) :])
        found[at] = Rolled(copy, x.shifts) if isinstance(x, Rolled) else copy
    return found


def _copied_like(x: Array, lead: Shape) -> Array:
    order = sorted(range(x.ndim), key=lambda axis: -abs(lead[axis]))
    copy = routes.copied(routes.restride(x, lambda values: values.transpose(order)))
    return routes.restride(copy, lambda values: values.transpose(np.argsort(order)))


def _is_awkward(out: Array, first: Array) -> bool:
    """Return whether one of several results runs backwards, or across the first."""
    is_reversed = min(out.strides, default=0) < 0
    return is_reversed or strided.crossing_axis(first.strides, routes.layout(out)) is not None


def _results(way: _Way, inputs: list[Any], outs: list[Array]) -> list[Array]:
    """Compute into `outs`, or into new arrays if there are none."""
    recorded, shape = way.recorded, way.shape
    if 0 in shape:
        return outs or [routes.empty(shape, dtype) for dtype in recorded.dtypes]
    results = [
        routes.empty(shape, recorded.dtypes[at]) if is_fresh else outs[at]
        for at, is_fresh in enumerate(way.fresh)
    ]
    if not way.is_within_reach:
        inputs = within_reach(inputs, results[0].strides)
    overlap = Overlap.NONE
    for index, at in way.meetings:
        if overlap is not Overlap.OTHER and (own := _overlap(results[index], inputs[at])):
            overlap = own
    launch.launch(recorded, results, inputs, overlap)
    for out, result, is_new in zip(outs, results, way.renewed, strict=False):
        if is_new:
            out._storage.written_on_device(result._storage.on_device())
        elif result is not out:
            routes.copy_into(out, result)
    return outs or results
