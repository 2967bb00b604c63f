"""The device route of the filters: their passes as stages, as many to a launch as will compile."""

import functools
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._array.array import Array
from .._array.dtypes import DType
from .._context.errors import Declined, Invalid
from .._context.settings import setting
from .._memory import memory
from .._ops.elementwise import fused
from .._ops.reduce.checks import holds_anywhere
from .._runtime import costs
from .._schedule import routes
from .._tiles.stencils import EXTENDED, FIRST, INPUT, OUT, SECOND, TABLE, Copies
from .._tiles.texts import Text, publish
from . import _boundary, _formulas
from ._boundary import Place
from ._passes import Pass
from ._steps import steps
from ._sweeps import Matrix, Planned

MAX_WINDOW = 1 << 14
_MAX_INSTRUCTIONS = 8000
_BARRIER_SECONDS = 4e-6
_DOUBLE = np.dtype(np.float64)


class _Launch(NamedTuple):
    """`stages` keeps alive the formulas that `text` names."""

    text: Text
    table: bytes
    written: list[int]
    seconds: float
    stages: Sequence[Copies | Planned]


def _instructions(stage: Copies | Planned) -> int:
    return stage.instructions if isinstance(stage, Planned) else len(stage.by_core[0])


def _target(stage: Copies | Planned) -> int:
    return stage.stage.blocks[0].buffer if isinstance(stage, Planned) else stage.target


def _launch(stages: Sequence[Copies | Planned], fill: bytes) -> _Launch:
    table, seconds = fill, costs.KERNEL_SECONDS + len(stages) * _BARRIER_SECONDS
    described: list[tuple[bool, Any]] = []
    for stage in stages:
        if isinstance(stage, Planned):
            described.append((True, stage.stage._replace(start=len(table) // 4)))
            table, seconds = table + stage.words, seconds + stage.seconds
        else:
            described.append((False, stage))
            seconds += _boundary.seconds(stage)
    text = publish(json.dumps(described, separators=(",", ":")))
    return _Launch(text, table or bytes(4), sorted(set(map(_target, stages))), seconds, stages)


def _in_parts(stage: Copies) -> Iterator[Copies]:
    for start in range(0, _instructions(stage), _MAX_INSTRUCTIONS):
        yield stage._replace(by_core=[x[start : start + _MAX_INSTRUCTIONS] for x in stage.by_core])


def _as_boundary(cval: float, dtype: DType) -> np.generic | None:
    """Return the constant in `dtype`, or None if that is more than a rounding to float32."""
    with np.errstate(all="ignore"):
        value = np.float64(cval).astype(dtype)
    is_kept = float(value) == cval or (
        dtype.kind == "f" and np.isfinite(value) == np.isfinite(cval)
    )
    return value if is_kept else None


def _typed(
    passes: Sequence[Pass], cval: float, source: DType, target: DType
) -> Iterator[tuple[Pass, DType, DType]]:
    """Yield each pass with the dtypes that it reads and writes, after any cast for `cval`."""
    for each in passes:
        if _boundary.is_constant(each) and _as_boundary(cval, source) is None:
            if each.values and each.name != "correlate":
                raise Declined(f"cval does not fit {source}")
            ndim = len(each.window)
            yield Pass("cast", 0, (1,) * ndim, (0,) * ndim, "nearest"), source, _DOUBLE
            source = _DOUBLE
        yield each, source, target
        source = target


@functools.lru_cache(maxsize=64)
def _plan(
    shape: tuple[int, ...],
    passes: tuple[Pass, ...],
    cval: float,
    source: DType,
    target: DType,
    precision: str,
) -> tuple[list[_Launch], list[int]]:
    """Return the launches, and the bytes of each scratch buffer."""
    dense = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    place, needs = Place(INPUT, dense), dict.fromkeys((EXTENDED, FIRST, SECOND), 4)
    stages: list[tuple[Copies | Planned, bytes]] = []
    for each, read, written in _typed(passes, cval, source, target):
        extended = [n + size - 1 for n, size in zip(shape, each.window, strict=True)]
        axis = next((at for at, size in enumerate(each.window) if size > 1), len(shape) - 1)
        chosen = steps(each, read, written)
        if target == _DOUBLE and each.name in ("correlate", "uniform_filter"):
            chosen = [x._replace(formula=fused.at_precision(x.formula, precision)) for x in chosen]
        matrix = Matrix(extended, axis, chosen, read)
        strides, fill = matrix.strides(matrix.grid), b""
        if _boundary.is_constant(each):
            fill = np.full(
                _boundary.FILL_BYTES // read.itemsize, _as_boundary(cval, read)
            ).tobytes()
        copies = _boundary.extension(Place(EXTENDED, strides), place, shape, each, read)
        stages += [(part, fill) for part in _in_parts(copies)]
        needs[EXTENDED] = max(needs[EXTENDED], matrix.grid.elements * read.itemsize)
        for sweep in map(matrix.planned, range(len(matrix.steps))):
            stages.append((sweep, b""))
            needs |= {buffer: max(needs[buffer], end) for buffer, end in sweep.reach.items()}
            place = Place(_target(sweep), strides)
        if max(needs.values()) > 4 * memory.MAX_WORDS:
            raise Declined(memory.TOO_LARGE)
    stages += [(x, b"") for x in _in_parts(_boundary.cut(Place(OUT, dense), place, shape, target))]

    groups: list[list[Copies | Planned]] = []
    fills: list[bytes] = []
    room = 0
    for stage, fill in stages:
        if _instructions(stage) > room or (fill and fills[-1] not in (b"", fill)):
            groups, fills, room = [*groups, []], [*fills, b""], _MAX_INSTRUCTIONS
        groups[-1].append(stage)
        fills[-1], room = fills[-1] or fill, room - _instructions(stage)
    return list(map(_launch, groups, fills)), list(needs.values())


def _require_local(x: Array, passes: Sequence[Pass], cval: float) -> None:
    """Decline where SciPy's running sum or queue would carry a value out of its window."""
    if passes[0].values:
        return
    is_mean = passes[0].name == "uniform_filter"
    is_good = not any(map(_boundary.is_constant, passes)) or (
        math.isfinite(cval) if is_mean else not math.isnan(cval)
    )
    if is_good and x.dtype.kind == "f":
        flags = fused.Applied(_formulas.is_not_finite if is_mean else _formulas.is_nan, [x])
        is_good = not holds_anywhere(flags)
    if not is_good:
        culprit = "an infinity or a NaN" if is_mean else "a NaN"
        raise Declined(f"SciPy's result near {culprit} depends on the whole line")


def run(x: Array, passes: Sequence[Pass], cval: float, dtype: DType) -> Array:
    """Return `x` after one pass or more, each of which rounds to `dtype`."""
    if any(each.kind not in "biu" and each.char not in "fd" for each in (x.dtype, dtype)):
        raise Invalid("SciPy's filters do not take this dtype")
    if dtype.kind == "b" and (x.dtype.kind != "b" or not passes[0].name.startswith("m")):
        raise Declined("SciPy stores a sum in a bool as a byte")
    if max(math.prod(each.window) for each in passes) > MAX_WINDOW:
        raise Declined(f"the window has more than {MAX_WINDOW} elements")
    if not x.size:
        return routes.empty(x.shape, dtype)
    launches, needs = _plan(x.shape, tuple(passes), cval, x.dtype, dtype, setting("precision"))
    _require_local(x, passes, cval)
    scratch = (routes.empty((nbytes,), np.uint8) for nbytes in needs)
    arrays = [routes.empty(x.shape, dtype), *scratch, routes.dense(x)]
    for text, table, written, seconds, _ in launches:
        read = [role for role in range(TABLE) if role not in written]
        routes.launch(
            "stencil.stages",
            [arrays[role] for role in written],
            [*(arrays[role] for role in read), routes.constant(np.frombuffer(table, np.int32))],
            (*written, *read, TABLE),
            len(written),
            text.digest,
            seconds=seconds,
        )
    return arrays[OUT]
