"""Evaluate a formula on arrays: broadcasting, outputs and overlap."""

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ...._array.array import Array
from ...._context.errors import Declined, Invalid
from ...._memory import strided
from ...._memory.layout import Layout
from ...._schedule import routes
from . import launch
from .formula import Formula, Recorded, record
from .launch import Overlap
from .operands import Operand, Rolled, array_of, is_uniform, is_whole
from .values import promoted, real_if_it_is, scalar

Shape = tuple[int, ...]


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
    shape, inputs = _broadcast(operands, outs)
    for x in outs:
        if x.shape != shape:
            raise Invalid("the output has the wrong shape")
        if x.size and any(n > 1 and not at for n, at in zip(shape, x.strides, strict=True)):
            raise Declined("the output repeats an element")
    size = math.prod(shape)
    signature = tuple([(x.dtype, is_uniform(x, size)) for x in inputs])
    recorded = record(formula, constants, signature, tuple([x.dtype for x in outs]) or None)
    results = _results(recorded, shape, inputs, outs)
    return tuple(results) if recorded.is_tuple else results[0]


class Applied:
    """What `evaluate` would return for a formula with one result. Reductions take it as it is."""

    def __init__(
        self, formula: Formula, operands: Sequence[Any], constants: tuple[Hashable, ...] = ()
    ) -> None:
        self.formula, self.constants = formula, constants
        self.shape, self.operands = _broadcast(operands, ())
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        signature = tuple([(x.dtype, is_uniform(x, self.size)) for x in self.operands])
        self.recorded = record(formula, constants, signature, None)
        self.dtype = self.recorded.dtypes[0]

    def evaluate(self) -> Array:
        """Return the elements."""
        return _results(self.recorded, self.shape, self.operands, [])[0]


@functools.lru_cache(maxsize=1024)
def _common_shape(shapes: frozenset[Shape]) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise Invalid("the shapes do not broadcast") from None


def _broadcast(operands: Sequence[Any], outs: Sequence[Array]) -> tuple[Shape, list[Operand]]:
    """Return the shape of the result, and the operands with a dtype for each."""
    arrays = [x for x in operands if isinstance(x, (Array, Rolled))]
    shape = _common_shape(frozenset([x.shape for x in (*arrays, *outs)]))
    typed = (Array, Rolled, np.generic)
    return shape, [x if isinstance(x, typed) else _typed(x, arrays) for x in operands]


def _typed(number: complex, arrays: Sequence[Array | Rolled]) -> np.generic:
    return scalar(number, real_if_it_is(number, promoted(*{x.dtype for x in arrays}, number)))


def _overlap(out: Array, x: Array | Rolled) -> Overlap:
    """Return what a result has in common with an input in the same buffer."""
    array = array_of(x)
    if routes.layout(array) == routes.layout(out):
        return Overlap.OTHER if isinstance(x, Rolled) and any(x.shifts) else Overlap.SAME
    try:
        shared = np.shares_memory(out._view, array._view, max_work=1000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        shared = True
    return Overlap.OTHER if shared else Overlap.NONE


@functools.lru_cache(maxsize=1024)
def _to_copy(lead: Shape, views: tuple[tuple[Shape, Shape, int] | None, ...]) -> list[int]:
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


def within_reach(inputs: Sequence[Operand], lead: Shape) -> list[Operand]:
    """Return the inputs, with copies of those that a kernel would be slow to read."""
    found = list(inputs)
    if len(lead) > 1:
        views = [None if isinstance(x, np.generic) else array_of(x)._view for x in inputs]
        layouts = tuple([None if x is None else (x.shape, x.strides, x.itemsize) for x in views])
        for at in _to_copy(lead, layouts):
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


def _results(
    recorded: Recorded, shape: Shape, inputs: list[Operand], outs: list[Array]
) -> list[Array]:
    """Compute into `outs`, or into new arrays if there are none."""
    if 0 in shape:
        return outs or [routes.empty(shape, dtype) for dtype in recorded.dtypes]
    if not outs:
        results = [routes.empty(shape, dtype) for dtype in recorded.dtypes]
        launch.launch(recorded, results, within_reach(inputs, results[0].strides), Overlap.NONE)
        return results
    read = {array_of(x)._storage for x in inputs if not isinstance(x, np.generic)}
    # A whole row-major output gets a new buffer, which no overlap or decline can disturb.
    renewed = [
        (recorded.checked or x._storage in read) and x._view.flags.c_contiguous and is_whole(x)
        for x in outs
    ]
    results = [
        routes.empty(shape, x.dtype)
        if is_new or recorded.checked or (len(outs) > 1 and _is_awkward(x, outs[0]))
        else x
        for x, is_new in zip(outs, renewed, strict=True)
    ]
    inputs = within_reach(inputs, results[0].strides)
    overlaps = {
        _overlap(result, x)
        for result in results
        if result._storage in read
        for x in inputs
        if not isinstance(x, np.generic) and array_of(x)._storage is result._storage
    }
    overlap = next((one for one in (Overlap.OTHER, Overlap.SAME) if one in overlaps), Overlap.NONE)
    launch.launch(recorded, results, inputs, overlap)
    for out, result, is_new in zip(outs, results, renewed, strict=True):
        if is_new:
            out._storage.written_on_device(result._storage.on_device())
        elif result is not out:
            routes.copy_into(out, result)
    return outs
