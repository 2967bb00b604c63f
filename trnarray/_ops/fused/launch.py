"""Plan and launch the elementwise kernel on arrays."""

import functools
import json
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..._core import costs, routes
from ..._core.array import Array
from ..._core.dispatch import apply
from ..._core.dtypes import DType, Values
from ..._core.errors import Declined, Invalid
from ..._core.layout import address
from ..._core.op import TABLE, Plan
from . import tiling
from .formula import Formula, Recorded, record
from .storage import tile_format
from .tiling import Axis
from .values import promoted, scalar

_MAX_GAP = 4  # The kernel reads a row with its gaps, up to this step in elements.
_MIN_COPIED = 1 << 12  # Smaller views are read element by element, sooner than copied first.
_UNROLLED = 800  # Instructions for the tiles of one shape, beyond which they loop on the device.
_MAX_INSTRUCTIONS = 12_000
_ACCESS_CYCLES = 70
_DESCRIPTOR_SECONDS = 108e-9 / 32
_TRIP_SECONDS = 4e-6


def evaluate(
    formula: Formula,
    *operands: Any,
    out: Array | Sequence[Array] | None = None,
    constants: tuple[Hashable, ...] = (),
) -> Any:
    """Run `plan` at once, inside a device route."""
    return plan(formula, *operands, out=out, constants=constants).run()


def plan(
    formula: Formula,
    *operands: Any,
    out: Array | Sequence[Array] | None = None,
    constants: tuple[Hashable, ...] = (),
) -> Plan:
    """Offer to compute `formula(*values, *constants)`, which returns a `Value` or a tuple of them.

    Operands broadcast. They are arrays or scalars, and scalars are data: NumPy's keep their dtype,
    and Python's take that of the arrays. Results are cast to `out`, which may be any views, also
    of the operands. The formula is recorded once for its dtypes, so it should be no new lambda.
    """
    outs = [out] if isinstance(out, Array) else list(out or ())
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
    inputs = [
        x
        if isinstance(x, Array | np.generic)
        else scalar(x, promoted(*(a.dtype for a in arrays), x))
        for x in operands
    ]
    size = math.prod(shape)
    signature = tuple((x.dtype, _is_uniform(x, size)) for x in inputs)
    recorded = record(formula, constants, signature, tuple(x.dtype for x in outs) or None)
    return _Evaluation(recorded, shape, inputs, outs).plan()


def seconds(
    formula: Formula,
    dtypes: Sequence[DTypeLike],
    size: int,
    constants: tuple[Hashable, ...] = (),
) -> float:
    """Estimate the kernel time of `evaluate` on dense arrays that do not exist yet."""
    inputs = tuple((np.dtype(dtype), False) for dtype in dtypes)
    recorded = record(formula, constants, inputs, None)
    itemsizes = tuple(dtype.itemsize for dtype in (*recorded.dtypes, *(d for d, _ in inputs)))
    return _seconds(recorded, (Axis(max(1, size), itemsizes),), itemsizes)


def _is_uniform(x: Array | np.generic, size: int) -> bool:
    """Return whether one element stands for all. A lone result is computed as a short array is."""
    return not isinstance(x, Array) or (size > 1 and (x.size == 1 or not any(x.strides)))


def _seconds(recorded: Recorded, axes: tuple[Axis, ...], itemsizes: tuple[int, ...]) -> float:
    """Estimate the kernel time. Strides are in bytes."""
    width = recorded.max_width(sum(itemsizes))
    compute = transfer = first = 0.0
    for tiles in tiling.exact(axes, width):
        (height, _), (rows, across), (length, steps) = tiles.axes
        cycles = recorded.cycles * rows * length + recorded.steps * _ACCESS_CYCLES
        each = 0.0
        for at, (itemsize, step) in enumerate(zip(itemsizes, steps, strict=True)):
            whole = step <= itemsize * (1 if at < len(recorded.dtypes) else _MAX_GAP)
            row = max(itemsize, length * (step if whole else itemsize))
            runs = (1 if across[at] <= row else rows) if whole else rows * length
            nbytes = height * row * (rows if across[at] else 1)
            each += max(nbytes / costs.HBM_BYTES_PER_SECOND, 128 * runs * _DESCRIPTOR_SECONDS)
        count = len(tiles.offsets)
        compute += count * cycles * tiling.PARTITIONS / costs.VECTOR_ELEMENTS_PER_SECOND
        transfer += count * each
        first = max(first, 2 * each)
    if recorded.steps > _UNROLLED // 4:  # Too few tiles to a trip for transfers to hide.
        return costs.KERNEL_SECONDS + _TRIP_SECONDS + compute + transfer
    return costs.KERNEL_SECONDS + _TRIP_SECONDS + max(compute + first, transfer)


def _is_whole(x: Array) -> bool:
    return x._held.is_covered_by(x._view)


def _overlaps(out: Values, x: Values) -> bool:
    """Return whether writing `out` could change an element of `x` before that is read."""
    if (address(x), x.strides, x.itemsize) == (address(out), out.strides, out.itemsize):
        return False
    try:
        return np.shares_memory(out, x, max_work=1000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _spread(x: Array, shape: tuple[int, ...]) -> Array:
    return x if x.shape == shape else routes.restride(x, lambda v: np.broadcast_to(v, shape))


def _needs_copy(x: Array, inner: int | None) -> bool:
    """Return whether `x` runs backwards, or is large and lies across the result's rows."""
    if any(step < 0 and n > 1 for n, step in zip(x.shape, x.strides, strict=True)):
        return True
    if inner is None or x.size < _MIN_COPIED or x.ndim < -inner or x.shape[inner] == 1:
        return False
    nearest = min(step for n, step in zip(x.shape, x.strides, strict=True) if n > 1)
    return nearest == x.itemsize and x.strides[inner] > _MAX_GAP * x.itemsize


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
            _is_whole(x)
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
                or any(
                    routes.shares_buffer(x, y) and _overlaps(y._view, _spread(x, shape)._view)
                    for y in written
                )
            )
            for x in inputs
        ]

    def plan(self) -> Plan:
        if not self.size:
            return Plan(self.run, 0.0, launches=0)
        recorded, shape = self.recorded, self.shape
        views, total, launches = [], 0.0, 1 + recorded.checked
        for at, dtype in enumerate(recorded.dtypes):
            given = at < len(self.outs)
            views.append(self.outs[at]._view if given and self.direct[at] else _like(shape, dtype))
            if given and not (self.direct[at] or self.renewed[at]):
                total, launches = total + routes.copy_seconds(None, self.outs[at]), launches + 1
        for x, copied in zip(self.inputs, self.copied, strict=True):
            if copied:
                total, launches = total + routes.copy_seconds(None, x), launches + 1
            if not _is_uniform(x, self.size):
                view = _like(x.shape, x.dtype) if copied else x._view
                views.append(view if view.shape == shape else np.broadcast_to(view, shape))
        itemsizes = tuple(view.itemsize for view in views)
        axes = tiling.simplified(shape, [view.strides for view in views])
        total += _seconds(recorded, axes or (Axis(1, itemsizes),), itemsizes)
        return Plan(
            self.run, total + recorded.checked * costs.KERNEL_SECONDS, launches, recorded.checked
        )

    def run(self) -> Any:
        recorded, outs = self.recorded, self.outs
        results = [
            outs[at] if at < len(outs) and self.direct[at] else routes.empty(self.shape, dtype)
            for at, dtype in enumerate(recorded.dtypes)
        ]
        if self.size:
            pairs = zip(self.inputs, self.copied, strict=True)
            _launch(recorded, results, [routes.copied(x) if copied else x for x, copied in pairs])
        if recorded.checked:
            outside = results.pop()
            if self.size and routes.wait_for(apply(TABLE["any"], outside), assume=False):
                raise Declined("an argument is too large for the kernel's range reduction")
        for out, result, renewed in zip(outs, results, self.renewed, strict=False):
            if renewed:
                out._held.written_on_device(result._held.on_device())
            elif result is not out:
                routes.copy_into(out, result)
        results = outs or results
        return tuple(results) if recorded.is_tuple else results[0]


def _like(shape: tuple[int, ...], dtype: DType) -> Values:
    """Return the view that a new array would have. Its pages are never touched."""
    return np.empty(shape, dtype)


class _Launch(NamedTuple):
    """The boxes of one launch, and their part of the table before the views' offsets are added."""

    boxes: list[Any]
    offsets: NDArray[np.int64]


def _launches(recorded: Recorded, tiles: Sequence[tiling.Tiles], start: int) -> list[_Launch]:
    """Share tiles between the cores, and loop over them where unrolling would be long."""
    views = tiles[0].offsets.shape[1]
    each = recorded.steps + views
    group, launches = max(1, _UNROLLED // (2 * each)), []
    instructions, position, idler = _MAX_INSTRUCTIONS, start, 0
    for axes, offsets, shared in tiles:
        counts = [len(offsets) // 2] * 2 if shared else [len(offsets), 0]
        if shared and len(offsets) % 2:
            counts[idler], idler = counts[idler] + 1, 1 - idler
        trips = min(counts) // group if min(counts) >= 2 * group else 0
        rest = [count - trips * group for count in counts]
        needed = each * (max(rest) + group * (trips > 0))
        if instructions + needed > _MAX_INSTRUCTIONS:
            launches.append(_Launch([], offsets[:0]))
            instructions, position = 0, start
        strides = list(zip(*(axis.strides for axis in axes), strict=True))
        starts = [position, position + counts[0] * views]
        box = ([axis.length for axis in axes], strides, trips, group, rest, starts)
        boxes, earlier = launches.pop()
        launches.append(_Launch([*boxes, box], np.concatenate([earlier, offsets])))
        instructions, position = instructions + needed, position + offsets.size
    return launches


@functools.lru_cache(maxsize=2048)
def _tilings(
    recorded: Recorded,
    axes: tuple[Axis, ...],
    may_repeat: bool,
    start: int,
    header: tuple[Any, ...],
) -> list[tuple[str, NDArray[np.int64]]]:
    """Return the kernel's tiling, and the tiles' offsets, for each launch."""
    element_bytes = 0
    for at, (_, name, parts, _) in enumerate(header[2]):
        gaps = [
            a.strides[at] // (parts * math.prod(b.length for b in axes[:n]))
            for n, a in enumerate(axes[:2])
        ]
        spread = max([1, *(gap + 1 for gap in gaps if 1 < gap <= _MAX_GAP)])
        element_bytes += np.dtype(name).itemsize * parts * spread
    width = recorded.max_width(element_bytes)
    tiles = tiling.overlapping(axes[0], width) if may_repeat else tiling.exact(axes, width)
    return [
        (json.dumps([*header, boxes]), offsets)
        for boxes, offsets in _launches(recorded, tiles, start)
    ]


def _launch(recorded: Recorded, results: list[Array], inputs: list[Any]) -> None:
    shape, size = results[0].shape, results[0].size
    writes = list({x._storage: x for x in results}.values())
    written = {x._storage: at for at, x in enumerate(writes)}
    reads: list[Array] = []
    views, bases, strides, arrays = [], [], [], []
    uniform, uniform_bases, scalars = [], [], []
    slot, in_place = 0, False
    for at, x in enumerate([*results, *inputs]):
        name, parts = tile_format(x.dtype)
        unit, is_input = x.dtype.itemsize // parts, at >= len(results)
        if not isinstance(x, Array):
            buffer, base = -1, None
        else:
            buffer, base = (
                written.get(x._storage, len(writes) + len(reads)),
                routes.layout(x).offset // unit,
            )
            if buffer >= len(writes):
                reads.append(x)
            in_place |= is_input and buffer < len(writes)
        view = (buffer, name, parts, slot if is_input else None)
        slot += parts * is_input
        if is_input and _is_uniform(x, size):
            uniform.append(view)
            uniform_bases.append(base)
            scalars.append(x)
        else:
            views.append(view)
            bases.append(base)
            arrays.append(x)
            strides.append([step // unit for step in _spread(x, shape).strides])

    head = np.zeros(len(uniform), np.int32).tobytes()
    for at, x in enumerate(scalars):
        if uniform_bases[at] is None:
            uniform_bases[at] = len(head) * uniform[at][2] // x.itemsize
            head += np.asarray(x).tobytes().ljust(4, b"\0")
    head = np.array(uniform_bases, np.int32).tobytes() + head[4 * len(uniform) :]

    dense = tuple(view[2] for view in views)
    axes = tiling.simplified(shape, strides) or (Axis(1, dense),)
    padded = len(axes) == 1 and axes[0].strides == dense and all(map(_is_whole, arrays))
    if padded:  # Computing the padding too lets every length of a size class share a program.
        axes = (Axis(min(4 * x._held.words // x.itemsize for x in arrays), dense),)
    may_repeat = len(axes) == 1 and not (padded or in_place)
    header = (len(writes), tuple(uniform), tuple(views))
    for at, (text, offsets) in enumerate(
        _tilings(recorded, axes, may_repeat, len(head) // 4, header)
    ):
        table = np.frombuffer(
            head + (offsets + np.array(bases)).astype(np.int32).tobytes(), np.int32
        )
        routes.launch(
            "elementwise.evaluate",
            writes,
            [*reads, routes.constant(table)],
            recorded.text,
            text,
            overwrite=not (in_place or at),
        )
