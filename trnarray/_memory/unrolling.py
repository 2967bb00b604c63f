"""Copy rolled operands to scratch, so that a pass reads them as plain views.

The rolls of a periodic stencil share one copy, whose edges wrap around.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from .._tiles.views import TABLE, View
from . import tiling
from .tile_shapes import Classes
from .tiling import COPY, STENCIL_RADIUS, Operand, Tiles, Tiling

_Member = tuple[int, list[int]]
"""An operand's position, and how much further it is rolled than the first of its group."""


def _lengths(shape: Sequence[int], x: Operand) -> list[int]:
    return [n if step else 1 for n, step in zip(shape, x.view.strides, strict=True)]


def _groups(shape: Sequence[int], loads: Sequence[Operand]) -> Iterator[list[_Member]]:
    """Yield the operands that roll one view by nearly the same."""
    found: dict[object, list[list[_Member]]] = {}
    for at, x in enumerate(loads):
        lengths = _lengths(shape, x)
        groups = found.setdefault((x.view._replace(taps=()), x.view.taps[0][1], x.base), [])
        for group in groups:
            axes = zip(x.shifts, loads[group[0][0]].shifts, lengths, strict=True)
            further = [(by - first + n // 2) % n - n // 2 for by, first, n in axes]
            if max(map(abs, further)) <= STENCIL_RADIUS:
                group.append((at, further))
                break
        else:
            groups.append([(at, [0] * len(shape))])
    return itertools.chain.from_iterable(found.values())


def _pieces(length: int, shift: int, total: int) -> list[tuple[int, int, int]]:
    """Cut `total` places of a rolled axis where it wraps: (start, stop, start in the source)."""
    cuts = sorted({0, *range(shift % length, total, length), total})
    return [(start, stop, (start - shift) % length) for start, stop in itertools.pairwise(cuts)]


def _offset(index: Sequence[int], view: View) -> int:
    return sum(at * step for at, step in zip(index, view.strides, strict=True))


def _copied(
    launch: Tiling, x: Operand, lengths: list[int], group: list[_Member], ways: Sequence[Classes]
) -> tuple[View, list[int]]:
    """Copy what a group reads. Return the copy, and where each member starts in it."""
    axes = list(zip(*(further for _, further in group), strict=True))
    padded = [n + max(by) - min(by) for n, by in zip(lengths, axes, strict=True)]
    shifts = [first + max(by) for first, by in zip(x.shifts, axes, strict=True)]
    starts = list(zip(*([max(by) - each for each in by] for by in axes), strict=True))
    buffer = launch.new_buffer(math.prod(padded) * x.view.parts * x.view.unit)
    view = View(buffer, x.view.dtype, x.view.parts, tiling.dense_strides(padded, x.view.parts))
    parts: list[Tiles] = []
    for piece in itertools.product(*map(_pieces, lengths, shifts, padded)):
        to, stops, at = zip(*piece, strict=True)
        reads = (zip(to, stops, start, lengths, strict=True) for start in starts)
        if not any(all(a < first + n and first < b for a, b, first, n in each) for each in reads):
            continue
        source = x.view._replace(taps=((0, x.view.taps[0][1] + _offset(at, x.view)),))
        operands = [Operand(view), Operand(source, x.base)]
        counts = [stop - start for start, stop, _ in piece]
        for tiles in tiling.tiles_of(counts, operands, COPY, ways):
            parts.append(tiles._replace(entries=np.add(tiles.entries, (0, _offset(to, view)))))
    for tiles in tiling.gathered(parts):
        launch.add(tiles, COPY)
    return view, [_offset(start, view) for start in starts]


def unrolled(
    launch: Tiling, shape: Sequence[int], loads: Sequence[Operand], ways: Sequence[Classes]
) -> list[Operand]:
    """Add copies of the rolled loads to a launch, and a wait. Return loads that are not rolled."""
    found = list(loads)
    for group in _groups(shape, loads):
        if any(any(loads[at].shifts) for at, _ in group):
            first = loads[group[0][0]]
            view, offsets = _copied(launch, first, _lengths(shape, first), group, ways)
            for (at, _), offset in zip(group, offsets, strict=True):
                found[at] = Operand(view._replace(taps=((loads[at].view.taps[0][0], offset),)))
    launch.wait(TABLE - 1)
    return found
