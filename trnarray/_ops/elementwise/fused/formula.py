"""Record a formula for given dtypes, once, and keep what a launch needs to know of it."""

import dataclasses
import functools
import json
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from ...._array.dtypes import DType
from ...._context.errors import TooLong
from ...._numbers import precision, program
from ...._numbers.graph import argument
from ...._tiles.texts import Text, publish
from .storage import from_tiles, tile_format, to_tiles
from .values import Value

Formula = Callable[..., Any]
_MAX_STEPS = 12_000  # A program holds them twice: in its loop, and for the tiles that are left.


class Recorded(NamedTuple):
    """A formula as instructions. If it is `checked`, a last output marks where it fails."""

    text: Text
    dtypes: tuple[DType, ...]
    is_tuple: bool
    checked: bool
    prologue: int
    steps: int
    cycles: float
    live_tiles: int


@dataclasses.dataclass(frozen=True)
class _Fast:
    formula: Formula

    def __call__(self, *arguments: Any) -> Any:
        with precision.within(precision.FAST):
            return self.formula(*arguments)


def at_precision(formula: Formula, setting: str) -> Formula:
    """Return the formula as that value of the setting `precision` allows a user's to be."""
    return _Fast(formula) if setting == "fast" else formula


@functools.lru_cache(maxsize=2048)
def record(
    formula: Formula,
    constants: tuple[Hashable, ...],
    inputs: tuple[tuple[DType, bool], ...],
    outputs: tuple[DType, ...] | None,
) -> Recorded:
    """Record `formula(*values, *constants)`. Each input is a dtype, and whether it is uniform."""
    values, slots = [], 0
    for dtype, uniform in inputs:
        name, parts = tile_format(dtype)
        tiles = [argument(slots + part, name, uniform) for part in range(parts)]
        values.append(Value(dtype, from_tiles(dtype, tiles)))
        slots += parts
    returned = formula(*values, *constants)
    results = list(returned) if isinstance(returned, tuple) else [returned]
    if outputs is not None:
        results = [x.astype(dtype) for x, dtype in zip(results, outputs, strict=True)]
    lanes = [lane for x in results for lane in to_tiles(x.dtype, x.lanes)]
    outside = program.outside(lanes)
    if outside is not None:
        lanes.append(outside)
    assembled = program.assemble(lanes, slots)
    if len(assembled.prologue) + len(assembled.steps) > _MAX_STEPS:
        raise TooLong("the formula is too long for one program")
    return Recorded(
        publish(json.dumps(assembled, separators=(",", ":"))),
        tuple(x.dtype for x in results),
        isinstance(returned, tuple),
        outside is not None,
        len(assembled.prologue),
        len(assembled.steps),
        max(1.0, program.cycles(assembled)),
        program.live_tiles(assembled),
    )
