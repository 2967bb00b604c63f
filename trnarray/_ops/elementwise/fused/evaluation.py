"""Evaluate a formula on arrays: broadcasting, outputs and overlap."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ...._array.array import Array
from ...._context.errors import Declined, Invalid
from ...._schedule import routes
from ...._tiles.launches import MAX_BUFFERS, MAX_GAP
from . import launch
from .formula import Formula, Recorded, record
from .launch import is_uniform
from .operands import Rolled
from .values import promoted, real_if_it_is, scalar

_MIN_COPIED = 1 << 12  # Smaller views are read element by element, sooner than copied first.


def evaluate(
    formula: Formula,
    *operands: Any,
    out: Array | Sequence[Array] | None = None,
    constants: tuple[Hashable, ...] = (),
) -> Any:
    """Compute `formula(*values, *constants)`, which returns a `Value` or a tuple of them.

    Operands broadcast. They are arrays or scalars, and scalars are data: NumPy's keep their dtype,
    and Python's take the precision of the arrays. Results are cast to `out`, which may be any
    views, also of the operands. A formula is recorded once, so it should not be a new lambda.
    """
    outs = [out] if isinstance(out, Array) else list(out or ())
    operands = tuple(x.evaluate() if isinstance(x, Rolled) else x for x in operands)
    arrays = [x for x in operands if isinstance(x, Array)]
    shapes = {x.shape for x in (*arrays, *outs)}
    try:
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise Invalid("the shapes do not broadcast") from None
    if any(x.shape != shape for x in outs):
        raise Invalid("the output has the wrong shape")
    if any(
        x.size and n > 1 and not at for x in outs for n, at in zip(shape, x.strides, strict=True)
    ):
        raise Declined("the output repeats an element")
    inputs = [x if isinstance(x, Array | np.generic) else _typed(x, arrays) for x in operands]
    size = math.prod(shape)
    signature = tuple((x.dtype, is_uniform(x, size)) for x in inputs)
    recorded = record(formula, constants, signature, tuple(x.dtype for x in outs) or None)
    if len(recorded.dtypes) + recorded.checked + len(arrays) >= MAX_BUFFERS:
        raise Declined("the formula has more operands than one launch takes")
    return _Evaluation(recorded, shape, inputs, outs).run()


class Applied:
    """What `evaluate` would return for a formula with one result. Reductions take it as it is."""

    def __init__(
        self, formula: Formula, operands: Sequence[Any], constants: tuple[Hashable, ...] = ()
    ) -> None:
        arrays = [x for x in operands if isinstance(x, Array | Rolled)]
        try:
            self.shape = np.broadcast_shapes(*(x.shape for x in arrays))
        except ValueError:
            raise Invalid("the shapes do not broadcast") from None
        self.formula, self.constants = formula, constants
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self.operands = [
            x if isinstance(x, Array | Rolled | np.generic) else _typed(x, arrays) for x in operands
        ]
        signature = tuple((x.dtype, is_uniform(x, self.size)) for x in self.operands)
        self.dtype = record(formula, constants, signature, None).dtypes[0]

    def evaluate(self) -> Array:
        """Return the elements."""
        return evaluate(self.formula, *self.operands, constants=self.constants)


def _typed(number: complex, arrays: Sequence[Array | Rolled]) -> np.generic:
    return scalar(number, real_if_it_is(number, promoted(*(x.dtype for x in arrays), number)))


def _overlaps(out: Array, x: Array) -> bool:
    """Return whether writing `out` could change an element of `x` before that is read."""
    if not routes.shares_buffer(out, x):
        return False
    if routes.layout(x) == routes.layout(out):
        return False
    try:
        return np.shares_memory(out._view, x._view, max_work=1000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _needs_copy(x: Array, inner: int | None) -> bool:
    """Return whether `x` runs backwards, or is large and lies across the result's rows."""
    if any(step < 0 and n > 1 for n, step in zip(x.shape, x.strides, strict=True)):
        return True
    if inner is None or x.size < _MIN_COPIED or x.ndim < -inner or x.shape[inner] == 1:
        return False
    nearest = min(step for n, step in zip(x.shape, x.strides, strict=True) if n > 1)
    return nearest == x.itemsize and x.strides[inner] > MAX_GAP * x.itemsize


class _Evaluation:
    """One call. It settles which operands the kernel can reach where they lie."""

    def __init__(
        self, recorded: Recorded, shape: tuple[int, ...], inputs: list[Any], outs: list[Array]
    ) -> None:
        self.recorded, self.shape, self.inputs, self.outs = recorded, shape, inputs, outs
        self.size = math.prod(shape)
        arrays = [x for x in inputs if isinstance(x, Array)]
        # A whole row-major output gets a new buffer, which no overlap or decline can disturb.
        self.renewed = [
            launch.is_whole(x)
            and x._view.flags.c_contiguous
            and (recorded.checked or any(routes.shares_buffer(x, y) for y in arrays))
            for x in outs
        ]
        self.direct = [
            not (new or recorded.checked or _needs_copy(x, None))
            for x, new in zip(outs, self.renewed, strict=True)
        ]
        written = [x for x, direct in zip(outs, self.direct, strict=True) if direct]
        long_axes = [axis for axis in range(-len(shape), 0) if shape[axis] > 1]
        if outs and self.direct[0]:
            long_axes.sort(key=lambda axis: -outs[0].strides[axis])
        self.copied = [
            isinstance(x, Array)
            and (
                _needs_copy(x, long_axes[-1] if long_axes else None)
                or any(_overlaps(y, x) for y in written)
            )
            for x in inputs
        ]

    def run(self) -> Any:
        recorded, outs = self.recorded, self.outs
        results = [
            outs[at] if at < len(outs) and self.direct[at] else routes.empty(self.shape, dtype)
            for at, dtype in enumerate(recorded.dtypes)
        ]
        if self.size:
            pairs = zip(self.inputs, self.copied, strict=True)
            inputs = [routes.copied(x) if copied else x for x, copied in pairs]
            if not launch.launch(recorded, results, inputs):
                raise Declined("an argument is too large for the kernel's range reduction")
        for out, result, renewed in zip(outs, results, self.renewed, strict=False):
            if renewed:
                out._storage.written_on_device(result._storage.on_device())
            elif result is not out:
                routes.copy_into(out, result)
        results = outs or results
        return tuple(results) if recorded.is_tuple else results[0]
