"""The device steps that transforms are made of."""

import numpy as np

from .._array.array import Array
from .._schedule import routes
from ._cache import PLANS
from ._passes import Axis, Launch, launches
from ._recipes import Line, Recipe, Side

_PLAN_BYTES = 1024  # A generous size for one small Python object of a plan.


def _recipe(line: Line) -> Recipe:
    def build() -> tuple[Recipe, int]:
        recipe = Recipe(line)
        matrices = (step[3][0] * step[4][0] for step in recipe.steps if step[0] == "matrix")
        return recipe, _PLAN_BYTES * len(recipe.steps) + 32 * sum(matrices)

    return PLANS.get(line, build)


def _side(x: Array) -> Side:
    words = x.dtype.itemsize // 4
    return x.shape[-1], x._view.strides[-1] // 4 if x.shape[-1] > 1 else words, words


def zero(dst: Array) -> None:
    """Set any view to zero."""
    routes.copy_into(dst, routes.table("zero", (), dst.dtype, float, PLANS))


def transform_lines(dst: Array, src: Array, line: Line, table_axis: int | None = None) -> None:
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
    table = routes.table(line, (recipe.size,), recipe.dtype, recipe.table, PLANS)
    to, at = (routes.layout(x).offset // 4 for x in (dst, src))
    for (to_part, at_part, row), boxes, seconds in planned:
        bases = routes.constant(np.array([to + to_part, at + at_part, row * recipe.pitch], "i4"))
        routes.launch(
            "fft_wide.transform" if line.wide else "fft.transform",
            [dst],
            [src, table, bases],
            *(target, source, recipe.width, tuple(recipe.steps), boxes),
            seconds=seconds,
        )
