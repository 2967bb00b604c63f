"""The device steps that transforms are made of. A route is first rehearsed, then run.

Both go through the same code, so the estimate cannot drift from what is launched.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._core import routes
from .._core.array import Array
from .._core.convert import adopt
from .._core.dtypes import DType, Values
from .._core.op import Plan
from .._core.settings import setting
from .._ops import elementwise, fused
from ._cache import PLANS
from ._passes import Axis, Launch, launches
from ._recipes import Line, Recipe, Side

_PLAN_BYTES = 1024  # A generous size for one small Python object of a plan.


def plan(route: Callable[..., Array], x: Array, *params: Hashable) -> Plan:
    """Return the offer of `route(steps, x, *params)`."""

    def rehearse() -> tuple[tuple[float, int], int]:
        steps = Steps(rehearsal=True)
        route(steps, x, *params)
        return (steps.seconds, steps.launches), _PLAN_BYTES

    seconds, count = PLANS.get((route, x.shape, x._view.strides, x.dtype, params), rehearse)
    return Plan(lambda: route(Steps(rehearsal=False), x, *params), seconds, count)


def _recipe(line: Line) -> Recipe:
    def build() -> tuple[Recipe, int]:
        recipe = Recipe(line)
        matrices = (step[3][0] * step[4][0] for step in recipe.steps if step[0] == "matrix")
        return recipe, _PLAN_BYTES * len(recipe.steps) + 32 * sum(matrices)

    return PLANS.get(line, build)


def _side(x: Array) -> Side:
    words = x.dtype.itemsize // 4
    return x.shape[-1], x._view.strides[-1] // 4 if x.shape[-1] > 1 else words, words


class Steps:
    """Launches steps on the current device or, in a rehearsal, only adds up their cost."""

    def __init__(self, rehearsal: bool) -> None:
        self.rehearsal = rehearsal
        self.seconds = 0.0
        self.launches = 0

    def _count(self, seconds: float, count: int) -> None:
        self.seconds += seconds
        self.launches += count

    def _do(self, offer: Plan) -> None:
        if self.rehearsal:
            self._count(offer.seconds, offer.launches)
        else:
            offer.run()

    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> Array:
        return (routes.placeholder if self.rehearsal else routes.empty)(shape, dtype)

    def table(
        self, key: Hashable, shape: Sequence[int], dtype: DTypeLike, build: Callable[[], Any]
    ) -> Array:
        """Return values that are built and uploaded once, while the cache keeps them."""
        if self.rehearsal:
            return self.empty(shape, dtype)

        def make() -> tuple[Array, int]:
            values: Values = np.array(build(), dtype).reshape(shape)
            return adopt(values, setting("device")), 2 * values.nbytes  # Host and device.

        return PLANS.get((setting("device"), key, tuple(shape), np.dtype(dtype)), make)

    def copy(self, dst: Array, src: Array) -> None:
        if self.rehearsal:
            self._count(routes.copy_seconds(dst, src), min(1, dst.size))
        else:
            routes.copy_into(dst, src)

    def copied(self, x: Array) -> Array:
        result = self.empty(x.shape, x.dtype)
        self.copy(result, x)
        return result

    def zero(self, dst: Array) -> None:
        self.copy(dst, self.table("zero", (), dst.dtype, float))

    def evaluate(self, formula: Callable[..., Any], *operands: Array, out: Array) -> Array:
        """Compute an elementwise formula into `out`."""
        self._do(fused.plan(formula, *operands, out=out))
        return out

    def cast(self, x: Array, dtype: DType) -> Array:
        if x.dtype == dtype:
            return x
        result = self.empty(x.shape, dtype)
        self._do(routes.plan(elementwise.ASTYPE, x, dtype=dtype, out=result))
        return result

    def sweep(self, dst: Array, src: Array, line: Line, table_axis: int | None = None) -> None:
        """Transform along the last axis. A line's index on `table_axis` is its twiddle's row."""
        recipe, target, source = _recipe(line), _side(dst), _side(src)
        strides = zip(dst.shape[:-1], dst._view.strides, src._view.strides, strict=False)
        batch = tuple(
            Axis(length, to // 4, at // 4, int(axis == table_axis))
            for axis, (length, to, at) in enumerate(strides)
        )

        def tiling() -> tuple[list[Launch], int]:
            found = launches(batch, recipe, target, source)
            return found, _PLAN_BYTES * len(found)

        planned: list[Launch] = PLANS.get((line, batch, target, source), tiling)
        if self.rehearsal:
            self._count(sum(launch.seconds for launch in planned), len(planned))
            return
        table = self.table(line, (recipe.size,), recipe.dtype, recipe.table)
        to, at = (routes.layout(x).offset // 4 for x in (dst, src))
        for (to_part, at_part, row), boxes, _ in planned:
            bases = routes.constant(
                np.array([to + to_part, at + at_part, row * recipe.pitch], "i4")
            )
            routes.launch(
                "fft_wide.transform" if line.wide else "fft.transform",
                [dst],
                [src, table, bases],
                *(target, source, recipe.width, tuple(recipe.steps), boxes),
            )
