"""Plans that can be inspected, printed and called."""

import operator
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from .._array.array import Array
from .._array.convert import adopt, arrays_in
from .._array.dtypes import DType, as_dtype
from .._context.settings import config, overridden, setting
from .._functions.conversion import as_arrays
from .._schedule.dispatch import common_device, predict
from .contraction import Contraction, Shape, analyse, as_optimize, split_arguments
from .functions import EINSUM, einsum, result_dtype

Strategy = Literal["matmul", "bmm", "path", "elementwise"]


@dataclass(frozen=True)
class ContractionStep:
    """One step of a plan. `shape` is its result's."""

    subscripts: str
    strategy: Strategy
    shape: Shape
    flops: int


@dataclass(frozen=True)
class ContractionPlan:
    """How a contraction will run. Call it with operands of the planned shapes.

    `largest_intermediate` counts elements, and `modelled_seconds` is an estimate for `backend`,
    without transfers.
    """

    __module__ = "trnarray"

    subscripts: str
    shapes: tuple[Shape, ...]
    dtype: DType
    strategy: Strategy
    backend: Literal["nki", "host"]
    estimated_flops: int
    contraction_path: list[tuple[int, ...]]
    steps: tuple[ContractionStep, ...]
    largest_intermediate: int
    modelled_seconds: float

    def __hash__(self) -> int:
        return hash((self.subscripts, self.shapes, self.dtype, self.steps))

    def __call__(self, *operands: Any) -> Array:
        """Contract `operands` in the planned order; under `auto`, on the planned backend."""
        arrays = as_arrays("ContractionPlan", *operands)
        if (shapes := tuple(x.shape for x in arrays)) != self.shapes:
            raise ValueError(f"this plan is for the shapes {self.shapes}, not {shapes}")
        planned: Any = "device" if self.backend == "nki" else "host"
        is_auto = setting("placement") == "auto"
        never_waiting = overridden(waits=False) if is_auto else nullcontext()
        with never_waiting, config(placement=planned if is_auto else None):
            return einsum(self.subscripts, *arrays, optimize=self.contraction_path)

    def __str__(self) -> str:
        rows = [("step", "strategy", "result", "flops")]
        rows += [(s.subscripts, s.strategy, str(s.shape), f"{s.flops:,}") for s in self.steps]
        a, b, c, d = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            [
                f"{self.subscripts}  {self.dtype}  {self.strategy} on {self.backend}",
                *(f"  {row[0]:{a}}  {row[1]:{b}}  {row[2]:{c}}  {row[3]:>{d}}" for row in rows),
                f"{self.estimated_flops:,} flops, largest intermediate "
                f"{self.largest_intermediate:,} elements, "
                f"modelled {self.modelled_seconds * 1e3:.3f} ms",
            ]
        )


def _strategy(inputs: Sequence[str], output: str) -> Strategy:
    shared = set(inputs[0]) & set(inputs[-1])
    if len(inputs) == 1 or shared <= set(output) or set(inputs[0]) == set(inputs[1]):
        return "elementwise"
    return "bmm" if shared & set(output) else "matmul"


def _steps(contraction: Contraction) -> tuple[ContractionStep, ...]:
    return tuple(
        ContractionStep(
            f"{','.join(step.inputs)}->{step.output}",
            _strategy(step.inputs, step.output),
            contraction.shape(step.output),
            contraction.step_flops(step),
        )
        for step in contraction.steps
    )


def _is_shape(operand: Any) -> bool:
    return isinstance(operand, tuple) and all(isinstance(n, int | np.integer) for n in operand)


def _shapes(operands: Sequence[Any]) -> tuple[Shape, ...]:
    shapes = tuple(tuple(map(operator.index, x)) if _is_shape(x) else np.shape(x) for x in operands)
    if any(length < 0 for shape in shapes for length in shape):
        raise ValueError(f"einsum: a length is negative in {shapes}")
    return shapes


def plan_contraction(
    subscripts: Any, *operands_or_shapes: Any, dtype: DTypeLike | None = None, optimize: Any = True
) -> ContractionPlan:
    """Return how `einsum` would run, without running it.

    A tuple of integers stands for an array of that shape, which is not on the device yet. It has
    `dtype`, else that of the other operands, else float64.

    >>> plan = xp.plan_contraction("ij,jk,kl->il", (2, 30), (30, 40), (40, 5))
    >>> plan.strategy, plan.contraction_path, plan.estimated_flops
    ('path', [(0, 1), (0, 1)], 5600)
    """
    subscripts, given = split_arguments((subscripts, *operands_or_shapes))
    shapes, order = _shapes(given), as_optimize(optimize)
    contraction = analyse(subscripts, shapes, order)
    arrays = as_arrays("plan_contraction", *(x for x in given if not _is_shape(x)))
    dtypes = [x.dtype for x in arrays] + (
        [as_dtype(dtype)] if dtype is not None or not arrays else []
    )
    common, device, real = (
        result_dtype(dtypes),
        common_device("plan_contraction", arrays_in(arrays)),
        iter(arrays),
    )
    operands = [adopt(np.empty(x, common), device) if _is_shape(x) else next(real) for x in given]
    on_device, seconds = predict(
        EINSUM, *operands, subscripts=subscripts, dtype=common, optimize=order
    )
    steps = _steps(contraction)
    return ContractionPlan(
        subscripts=subscripts,
        shapes=shapes,
        dtype=common,
        strategy=steps[0].strategy if len(steps) == 1 else "path",
        backend="nki" if on_device else "host",
        estimated_flops=contraction.flops,
        contraction_path=list(contraction.path),
        steps=steps,
        largest_intermediate=max(contraction.size(step.output) for step in contraction.steps),
        modelled_seconds=seconds,
    )


def estimate_flops(subscripts: Any, *operands_or_shapes: Any) -> int:
    """Return the arithmetic operations of `einsum`, counting a multiply-add as two.

    >>> xp.estimate_flops("ij,jk->ik", (10, 20), (20, 30))
    12000
    """
    subscripts, given = split_arguments((subscripts, *operands_or_shapes))
    return analyse(subscripts, _shapes(given), "auto").flops
