"""Choose the shape of the tiles that cover an index space. Axes are numbered from the innermost.

All tiles have one shape: the last along an axis are moved back to end with it. So a length matters
only by its *class*, and the slices of a loop share programs. A wider class wastes more work, and
is given up where that would cost more than the programs that it saves.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from .._runtime import costs
from .._tiles.views import (
    ACCESS_CYCLES,
    Box,
    View,
    arrangement,
    is_kept,
    is_reversed,
    is_turned,
    margins,
)
from . import tile_costs
from .tile_costs import PARTITIONS, Work

if TYPE_CHECKING:
    from .._tiles.sharing import Savings

_MAX_WIDTH = 4096  # Elements in a partition.
_MAX_COPIED_BYTES = 16 << 10
_MIN_WIDTH = 64  # An instruction on fewer elements takes no less time.
_MOST_IDLE = 116  # Partitions in use,
_STACKED_CYCLES = 20  # and the work for each element from which filling the rest can pay.
_NEAR = 1.06  # Tiles that come this near the floor end the search.
_ROUNDING = 0.08  # About the most that tiles waste on lengths as they are.
_UNSHARED = 0.6  # About the least of a formula that sharing leaves.
_LEAST_SECONDS = 2e-6
_SHARED_ROWS = 24  # Of a tile whose rows share a halo or a broadcast row.
_FINE_ROOMS = 512  # Wider tiles of a long formula are tried in small steps.
_SHORT = 8  # Such lengths are classes of their own, as are powers of two.
_SHORT_STRIDE = 64
_SCRATCH_SECONDS = 2 * 2 * PARTITIONS / costs.HBM_BYTES_PER_SECOND  # Per byte of a partition.


class NoTileFits(Exception):
    """SBUF has no room for the whole rows that a pass needs."""


class Classes(NamedTuple):
    """A way to round lengths, and what it must gain to be chosen: a time, and a share."""

    to_a_doubling: int
    """Or 0 for lengths as they are."""
    every_axis: bool
    """Or just the outermost, on which no stride depends."""
    seconds: float
    share: float


EXACT = (Classes(0, False, 0.0, 0.0),)
_ROUNDED = (Classes(1, True, 0.0, 0.0), Classes(4, True, 5e-6, 0.0), Classes(16, True, 30e-6, 0.02))
WHOLE = (*(way._replace(every_axis=False) for way in _ROUNDED), Classes(0, False, 35e-6, 0.14))
"""For whole arrays, whose inner lengths are in their strides."""
SLICED = (*_ROUNDED, Classes(4, False, 55e-6, 0.14), Classes(0, False, 60e-6, 0.14))
MIXED = (*_ROUNDED, Classes(4, False, 15e-6, 0.14), Classes(0, False, 20e-6, 0.14))
"""For slices beside whole arrays, whose lengths are less likely to change."""


class Stream(NamedTuple):
    """Operands that lie alike, or a result. The strides of `view` are those of the axes."""

    view: View
    is_store: bool
    is_loose: bool
    """Whether its strides follow from the lengths, and so should be data."""
    shifts: tuple[tuple[int, ...], ...] = ()
    """If there are several taps, how far each lies from the first along every axis."""


class Cut(NamedTuple):
    """A tile: its shape, the axis of each level, and its extent and number along each axis."""

    shape: tuple[int, ...]
    axes: tuple[int, ...]
    extents: tuple[int, ...]
    counts: tuple[int, ...]
    fixed: tuple[int, ...]
    """How many along each axis are moved back for no length of the class."""
    stored: tuple[int, ...]
    has_loose_strides: bool
    stack: tuple[int, int] = (0, 1)
    """A second axis for the partitions, where one would leave many idle, and their count on it."""

    def ramp(self, strides: Sequence[int]) -> "Ramp":
        """Return how the partitions lie, given the strides of the axes."""
        (other, stacked), axis = self.stack, self.axes[0]
        count = self.shape[0] // stacked
        step = strides[axis] * (self.extents[axis] // count) * (count > 1)
        leap = strides[other] * (self.extents[other] // stacked) if stacked > 1 else count * step
        return Ramp(count, step, leap)

    def steps(self, strides: Sequence[int]) -> tuple[int, ...]:
        """Return the stride of each level."""
        free = (strides[at] * (n > 1) for at, n in zip(self.axes[1:], self.shape[1:], strict=True))
        return (self.ramp(strides).step, *free)


class Ramp(NamedTuple):
    """Partitions lie `step` apart in groups of `count`, and the groups `leap` apart."""

    count: int  # type: ignore[assignment]
    step: int
    leap: int


class Transfer(NamedTuple):
    """A view of a box, which starts `shift` after its stream."""

    view: View
    stream: int
    shift: int
    ramp: Ramp


def _corners(cut: Cut, stream: Stream) -> tuple[tuple[int, int], ...]:
    """Return each tap's shift along the rows and the columns of a tile, where a halo pays."""
    levels = []
    for axis, count in zip(cut.axes[1:], cut.shape[1:], strict=True):
        shifts = [each[axis] for each in stream.shifts]
        levels.append(shifts if max(shifts) - min(shifts) < count else [0] * len(shifts))
    return tuple(zip(*levels, strict=True))


def _loads(shape: tuple[int, ...], view: View) -> list[tuple[View, int]]:
    """Group taps into loads, each with its first offset. They share one where that reads less."""
    if len(view.taps) == 1:
        return [(view._replace(taps=((view.taps[0][0], 0),)), view.taps[0][1])]
    reach = 0
    if not (is_reversed(view) or is_turned(shape, view)):
        reach = arrangement(shape, view._replace(taps=(), corners=())).pattern[-1][1]
    corners = view.corners or [(0, 0)] * len(view.taps)
    taps = sorted(zip(view.within(), view.taps, corners, strict=True))
    groups = [taps[:1]]
    for before, tap in itertools.pairwise(taps):
        groups += [[]] * (tap[0] - before[0] > reach)
        groups[-1].append(tap)
    found = []
    for group in groups:
        _, own, corners = zip(*sorted(group, key=lambda tap: tap[1][::-1]), strict=True)
        first, (top, left) = own[0][1], map(min, zip(*corners, strict=True))
        corners = tuple((row - top, column - left) for row, column in corners)
        own = tuple((slot, shift - first) for slot, shift in own)
        found.append((view._replace(taps=own, corners=corners * any(map(any, corners))), first))
    return found


def _is_loadable(shape: tuple[int, ...], view: View) -> bool:
    """Return whether all of a frame that may not exist is in its first and its last run."""
    if not view.corners:
        return True
    (*outer, (_, run)), margin = arrangement(shape, view).pattern, max(margins(view))
    return not (outer and margin) or (len(outer) == 1 and margin < min(run, outer[0][0]))


def transfers(cut: Cut, streams: Sequence[Stream], work: Work) -> list[Transfer]:
    """Return the transfers of a tile."""
    found = []
    for at, stream in enumerate(streams):
        view, is_store, is_loose, shifts = stream
        down, *free = steps = cut.steps(view.strides)
        ramp = cut.ramp(view.strides)
        is_data = is_loose and cut.has_loose_strides and view.strides[cut.axes[0]] > _SHORT_STRIDE
        if down < 0 or (down and is_data) or ramp.leap != ramp.count * down:
            view = view._replace(strides=(0, *free), ramp=0)
        else:
            view = view._replace(strides=steps)
        if is_store:
            found.append(Transfer(view, at, 0, ramp))
            continue
        lowest = sum((n - 1) * s for n, s in zip(cut.shape[1:], free, strict=True) if s < 0)
        loads = []
        if (
            shifts
            and work.savings
            and not (work.rolls or is_reversed(view) or is_turned(cut.shape, view))
        ):
            loads = _loads(cut.shape, view._replace(corners=_corners(cut, stream)))
        if not (loads and all(_is_loadable(cut.shape, x) for x, _ in loads)):
            loads = _loads(cut.shape, view)
        found += [Transfer(x, at, lowest + first, ramp) for x, first in loads]
    return found


def box_of(cut: Cut, moves: Sequence[Transfer], work: Work) -> Box:
    """Return the box of these transfers, with no tiles yet."""
    loads, stores = (
        tuple(x.view for x in moves if bool(x.view.taps) == of) for of in (True, False)
    )
    streak = cut.counts[cut.axes[0]] if cut.shape[0] > 1 and any(map(is_kept, loads)) else 1
    return Box(cut.shape, loads, stores, cut.stored, work.is_copy, (), streak, work.rolls)


def _class(length: int, to_a_doubling: int) -> tuple[int, int]:
    """Return the least and the greatest length of the class."""
    if not to_a_doubling or length <= _SHORT or not length & length - 1:
        return length, length
    step = max(1, (1 << length.bit_length() - 1) // to_a_doubling)
    most = -(-length // step) * step
    return most - step + 1, most


def _size(least: int, most: int, room: int, height: int, is_alone: bool) -> int:
    """Return the count of a level, of which `height` follow each other along an axis."""
    count = -(-most // (room * height))
    if is_alone and count > 1:
        count += count % 2  # For two cores.
    size = -(-most // (count * height))
    return size if size * height <= least else -(-most // ((count + 1) * height))


def _stored(
    shape: tuple[int, ...], axes: Sequence[int], folded: Sequence[bool], span: int
) -> Sequence[int]:
    """Return the shape of a tile's partial results."""
    (height, rows, width), by_rows, by_width = shape, folded[axes[1]], folded[axes[2]]
    if width > 1 and by_width:
        rows, width = (1, rows * width) if by_rows else (rows, width)
        return height, rows, width // _divisor(width, span)
    return height, rows // _divisor(rows, span) if by_rows else rows, width


def _below(cut: Cut) -> list[int]:
    """Return the extents of one partition."""
    return [n // cut.shape[0] if at == cut.axes[0] else n for at, n in enumerate(cut.extents)]


def _divisor(count: int, most: int) -> int:
    return next(n for n in range(min(count, most), 0, -1) if not count % n)


class _Search:
    """Tries tiles for lengths of one class."""

    def __init__(
        self,
        bounds: tuple[tuple[int, int], ...],
        streams: tuple[Stream, ...],
        work: Work,
        is_loose: bool,
    ) -> None:
        self.bounds, self.streams, self.work, self.is_loose = bounds, streams, work, is_loose
        self.levels = 3 if work.is_copy else 2
        lead = streams[bool(work.fold) and len(streams) > 1].view
        self.is_contiguous = abs(lead.strides[0]) <= lead.parts
        self.folded = [bool(work.fold) and not step for step in streams[0].view.strides]
        loose = [x.view.strides for x in streams if x.is_loose and is_loose]
        self.free = [
            axis
            for axis in range(len(bounds))
            if all(abs(strides[axis]) <= _SHORT_STRIDE for strides in loose)
        ]
        shared = [axis for axis in self.free if _shares(streams, work, axis)]
        self.may_save = bool(shared)
        # Several rows of a loose stream need exact lengths: a program for each turn of some loops.
        may_stack = any(x.shifts for x in streams) or not any(
            x.is_loose and max(x.view.strides) > _SHORT_STRIDE for x in streams
        )
        self.shared = [axis for axis in shared if axis and may_stack]
        self.savings: dict[object, Savings | None] = {}
        whole = [x.view for x in streams[bool(work.fold) :] if all(x.view.strides)]
        self.moved = sum(view.parts * view.unit for view in whole)

    def cut(self, order: Sequence[int], first: int, room: int, down: int) -> Cut:
        """Fill a partition along the axes in `order`, the first with at most `first` elements."""
        bounds, fold = self.bounds, self.work.fold
        sizes: dict[int, int] = {}
        for axis in order:
            least, most = bounds[axis]
            height = PARTITIONS if axis == down and (axis or not self.work.rolls) else 1
            size = _size(least, most, min(first, room), height, len(bounds) == 1)
            if axis == down == 0 and self.is_contiguous:
                size = max(size, min(_MIN_WIDTH, room, _size(least, most, most, 1, False)))
            if fold and self.folded[axis] and size * height < most:
                step = max(1, min(fold.span, 1 << size.bit_length() >> 4))
                size = min(size + -size % step, min(room, least // height) // step * step) or size
            if size > 1 and len(sizes) < self.levels:
                sizes[axis] = size
                room //= size
            first = room
        below = sizes.get(down, 1)
        least, most = bounds[down]
        height = min(_size(least // below, -(-most // below), PARTITIONS, 1, False), least // below)
        extents = [
            sizes.get(axis, 1) * (height if axis == down else 1) for axis in range(len(bounds))
        ]
        free = sorted(sizes, reverse=True)
        spare = self.levels - len(free)
        shape = (height, *[1] * spare, *(sizes[axis] for axis in free))
        axes = (down, *[0] * spare, *free)
        return self._counted(shape, axes, extents)

    def _counted(self, shape: tuple[int, ...], axes: tuple[int, ...], extents: list[int]) -> Cut:
        counts = tuple(-(-most // n) for (_, most), n in zip(self.bounds, extents, strict=True))
        fixed = tuple(least // n for (least, _), n in zip(self.bounds, extents, strict=True))
        fold = self.work.fold
        stored = tuple(_stored(shape, axes, self.folded, fold.span)) if fold else shape
        return Cut(shape, axes, tuple(extents), counts, fixed, stored, self.is_loose)

    def stacked(self, cut: Cut) -> Iterator[Cut]:
        """Yield the cut with its partitions along two axes, if it leaves many idle."""
        down, bounds = cut.axes[0], self.bounds
        if cut.shape[0] > _MOST_IDLE or self.work.fold or self.work.cycles < _STACKED_CYCLES:
            return
        blocks = [
            (least // n, -(-most // n))
            for (least, most), n in zip(bounds, _below(cut), strict=True)
        ]
        for other in set(range(len(bounds))) - {down}:
            pairs = []
            for room in {PARTITIONS // n for n in range(2, min(blocks[other][0], 64) + 1)}:
                count = min(_size(*blocks[down], room, 1, False), blocks[down][0])
                more = min(_size(*blocks[other], PARTITIONS // count, 1, False), blocks[other][0])
                tiles = -(-blocks[down][1] // count) * -(-blocks[other][1] // more)
                pairs += [(tiles, count, more)] * (count > 1 and more > 1)
            if pairs:
                (_, count, more), extents = min(pairs), _below(cut)
                extents[down] *= count
                extents[other] *= more
                shape = (count * more, *cut.shape[1:])
                yield self._counted(shape, cut.axes, extents)._replace(stack=(other, more))

    def _orders(self, room: int) -> Iterator[tuple[Sequence[int], int]]:
        """Yield the result's order, and those that start where an operand or a fold runs."""
        yield self.free, room
        for axis in self.shared:
            yield [axis, *(other for other in self.free if other != axis)], _SHARED_ROWS
        crossing = {
            min((abs(step), axis) for axis, step in enumerate(x.view.strides) if step)[1]
            for x in self.streams
            if x.view.strides[0] and not x.is_store
        }
        crossing.update([axis for axis in self.free if self.folded[axis]][:1])
        for axis in sorted(crossing.intersection(self.free) - {0}):
            order = [axis, *(other for other in self.free if other != axis)]
            for first in sorted({2, 4, 8, 32, max(1, room // self.bounds[0][1])}):
                yield order, first

    def _rooms(self) -> Iterator[int]:
        """Yield falling limits on the elements of a partition, from about what SBUF holds."""
        work, size = self.work, math.prod(most for _, most in self.bounds)
        moved = [x.view.parts * x.view.unit for x in self.streams]
        in_flight = tile_costs.in_flight(work, work.steps)
        each = work.element_bytes + in_flight * sum(moved[bool(work.fold) :])
        room = (tile_costs.SBUF_BYTES - work.fixed_bytes) // each
        room = min(room, _MAX_COPIED_BYTES // moved[0] if work.is_copy else _MAX_WIDTH)
        row = self.bounds[0][1] if work.rolls else 1
        room = min(room, max(_MIN_WIDTH, row, 1 << (size // PARTITIONS).bit_length()))
        if work.cycles >= tile_costs.BOUND_CYCLES and not work.fold:
            while room > _FINE_ROOMS:  # Here a step's start counts, so every bit of room does.
                yield room
                room = room * 5 // 6
        odd = room * 15 // 16 // _MIN_WIDTH * _MIN_WIDTH if work.fold else room  # Runs are even.
        room = 1 << max(1, room).bit_length() - 1
        if odd > room:
            yield odd
        while room:
            yield room
            room //= 2

    def seconds(self, cut: Cut, is_in_place: bool) -> float:
        """Estimate a launch of these tiles. They take forever if they do not fit."""
        work, count = self.work, math.prod(cut.counts)
        if work.rolls and (cut.axes[-1] or cut.shape[-1] < self.bounds[0][1]):
            return math.inf
        box = box_of(cut, transfers(cut, self.streams, work), work)
        if work.fold:  # Partial results are placed later, and are few.
            box = box._replace(
                stores=(box.stores[0]._replace(strides=(0, cut.stored[2], 1), parts=1),)
            )
        masked = sum(
            by and n > m for by, n, m in zip(self.folded, cut.counts, cut.fixed, strict=True)
        )
        if tile_costs.sbuf_bytes(box._replace(masks=[()] * masked), work) > tile_costs.SBUF_BYTES:
            return math.inf
        box = tile_costs.shared_out(box, work, [-(-count // 2)] * 2)
        moved_back = (count - math.prod(cut.fixed)) / 2 * math.prod(cut.shape[1:])
        again = is_in_place * sum(x.parts * x.unit for x in box.stores) * _SCRATCH_SECONDS
        again += bool(masked) * (masked + 1) * 2 * PARTITIONS / costs.VECTOR_ELEMENTS_PER_SECOND
        return tile_costs.core_seconds(box, work)[0] + moved_back * again

    def _saved(self, cut: Cut) -> "Savings | None":
        """Return what the formula saves on such tiles."""
        levels = (axis for axis, n in zip(cut.axes[1:], cut.shape[1:], strict=True) if n > 1)
        corners = (_corners(cut, x) for x in self.streams if x.shifts)
        key = *levels, cut.shape[1] > 1, *corners
        if key not in self.savings:
            box = box_of(cut, transfers(cut, self.streams, self.work), self.work)
            self.savings[key] = tile_costs.savings(box, self.work)
        return self.savings[key]

    def _at_least(self, cut: Cut) -> float:
        """Return a quick lower bound on `seconds`."""
        work, saved = self.work, self._saved(cut) if self.may_save else None
        room = tile_costs.SBUF_BYTES - work.fixed_bytes - self.moved * math.prod(cut.shape[1:])
        if tile_costs.temporary_bytes(cut.shape, work, saved) > room:
            return math.inf
        return -(-math.prod(cut.counts) // 2) * tile_costs.step_seconds(cut.shape, work, saved)

    def _pace(self, room: int) -> float:
        """Return a lower bound on the seconds for each element, in tiles of at most `room`."""
        work = self.work
        paces = [(work.cycles, work.steps)]
        for saved in filter(None, self.savings.values()):
            kept = [x for x in saved.parts if None not in x.halo]
            cycles, steps = sum(x.cycles for x in kept), sum(x.steps for x in saved.parts)
            paces.append((work.cycles - saved.cycles + cycles, work.steps - saved.steps + steps))
        least = min(cycles + steps * ACCESS_CYCLES / room for cycles, steps in paces)
        return least / costs.VECTOR_ELEMENTS_PER_SECOND

    def best(self, is_in_place: bool) -> "_Best":
        """Try ever smaller tiles until that stops helping."""
        lengths = [most for _, most in self.bounds]
        downs = sorted(range(len(lengths)), key=lengths.__getitem__)[-3:]
        tried: set[Cut] = set()
        least, chosen, idle, largest = math.inf, None, 0, 1
        for room in self._rooms() if 0 in self.free else ():
            if chosen and least <= self._pace(room) * math.prod(lengths):
                break
            ways = itertools.product(self._orders(room), downs)
            plain = dict.fromkeys(
                self.cut(order, first, room, down) for (order, first), down in ways
            )
            cuts = [cut for x in plain if x not in tried for cut in (x, *self.stacked(x))]
            tried.update(cuts)
            before = least
            for bound, at in sorted((self._at_least(cut), at) for at, cut in enumerate(cuts)):
                if bound < least and (seconds := self.seconds(cuts[at], is_in_place)) < least:
                    least, chosen = seconds, cuts[at]
            largest = room if before == math.inf else largest
            idle += before <= least < math.inf
            if idle == 3 or least < _NEAR * _floor(lengths, self.streams, self.work):
                break
        is_free = chosen and len(self.free) == len(lengths)
        return _Best(least, chosen, self._pace(largest) if is_free else 0.0)


class _Best(NamedTuple):
    seconds: float
    cut: Cut | None
    pace: float
    """What no tiles beat, in seconds for each element, whatever the class of the lengths."""


def _shares(streams: Sequence[Stream], work: Work, axis: int) -> bool:
    """Return whether steps or loads may be saved if a partition has several places on an axis."""
    if not work.savings:
        return False
    is_broadcast = any(not x.view.strides[axis] for x in streams if not x.is_store)
    is_shifted = any(each[axis] for x in streams for each in x.shifts)
    return is_shifted or (is_broadcast and work.cycles >= tile_costs.BOUND_CYCLES)


def _floor(lengths: Sequence[int], streams: Sequence[Stream], work: Work) -> float:
    """Return a time that no tiles can beat."""
    moved = sum(x.view.parts * x.view.unit for x in streams if all(x.view.strides))
    may_save = any(_shares(streams, work, axis) for axis in range(len(lengths)))
    cycles = work.cycles * (_UNSHARED if may_save else 1.0)
    each = max(cycles / costs.VECTOR_ELEMENTS_PER_SECOND, moved / costs.HBM_BYTES_PER_SECOND)
    return each * math.prod(lengths) + _LEAST_SECONDS


@functools.lru_cache(maxsize=1024)
def _best(
    bounds: tuple[tuple[int, int], ...],
    streams: tuple[Stream, ...],
    work: Work,
    is_loose: bool,
    is_in_place: bool,
) -> _Best:
    return _Search(bounds, streams, work, is_loose).best(is_in_place)


def _as_data(stream: Stream) -> Stream:
    """Return a stream without what is data: all long strides take the same tiles."""
    if not stream.is_loose:
        return stream
    strides = tuple(step if abs(step) <= _SHORT_STRIDE else 1 << 20 for step in stream.view.strides)
    return stream._replace(view=stream.view._replace(strides=strides))


def choose(
    lengths: Sequence[int],
    streams: tuple[Stream, ...],
    work: Work,
    ways: Sequence[Classes],
    is_in_place: bool = False,
) -> Cut:
    """Return the best tile. In place, those that are moved back go through scratch."""
    floor, least, chosen = _floor(lengths, streams, work), math.inf, None
    is_stencil = len(lengths) > 1 and any(x.shifts for x in streams)
    if is_stencil or len(lengths) > 2:  # Loops seldom shrink such views.
        part = 1 / 16 if is_stencil else 1 / 4
        ways = [way._replace(seconds=way.seconds / 4, share=way.share * part) for way in ways]
    pace, last = 0.0, ways[-1]
    for to_a_doubling, every_axis, extra, share in ways:
        if _NEAR * floor * (1 + share) + extra >= least:
            continue
        bounds = tuple(
            _class(n, to_a_doubling * (every_axis or axis == len(lengths) - 1))
            for axis, n in enumerate(lengths)
        )
        bounds = ((lengths[0],) * 2, *bounds[1:]) if work.rolls else bounds
        size = math.prod(most for _, most in bounds)
        if pace * size * (1 + share) + extra >= least:
            continue
        if floor * (size / math.prod(lengths) - 1 - last.share - _ROUNDING) > last.seconds:
            continue
        given = tuple(map(_as_data, streams)) if every_axis else streams
        seconds, cut, found = _best(bounds, given, work, every_axis, is_in_place)
        pace = max(pace, found)
        if seconds * (1 + share) + extra < least:
            least, chosen = seconds * (1 + share) + extra, cut
    if chosen is None:
        raise NoTileFits
    return chosen
