"""Reduce, or take running sums, along the middle axis of (outer, length, inner) elements.

A stage reduces runs of the axis to one partial result each and leaves them in HBM; stages follow
each other, with a barrier between, until one is left. The other modules have the arithmetic.

`strides` are in elements. `params` is a zero, the offsets of the result, the operand and a scan's
carries, and minus the first and the end position of what is not padding. Offsets count the parts
of elements.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import nki
import nki.isa as nisa
import nki.language as nl

from ...._numbers.graph import Flag, Word
from ...._tiles.basics import Tensor, sbuf
from ...._tiles.compute import compute
from ...._tiles.loops import Index, Tile, block, load_row, merged, sweep
from . import extremes, sums
from .box import Box, Fold, Planes, copy, parts_of, stored, zeros
from .double_extremes import DoubleExtreme
from .single_extremes import SingleExtreme

_ZERO, _RESULT, _X, _Y, _FIRST, _END = range(6)  # The words of `params`, and so the streams.
_SHORTEST_RUN = 2048  # In bytes. DMA is slower on less, so columns are loaded this wide.
_MIN_PEELED = 1 << 22  # Elements. On fewer, masking costs less than more ragged tiles would.


class _Place(NamedTuple):
    """Elements of `parts` each in HBM."""

    flat: Tensor
    parts: int
    strides: Index


def _itemsize(dtype: str) -> int:
    return 1 if dtype == "bool" else int("".join(filter(str.isdigit, dtype))) // 8


def fold_of(name: str, dtype: str, result: str) -> Fold:
    if name in ("any", "all"):
        return sums.Truth(dtype, every=name == "all")
    if name in ("max", "min", "argmax", "argmin"):
        wanted = name.endswith("max"), name[0] == "a"
        if dtype == "float32":
            return SingleExtreme(*wanted)
        if dtype == "float64" and name in ("max", "min"):
            return DoubleExtreme(name == "max")
        return extremes.Extreme(dtype, _itemsize(dtype), *wanted)
    if "int" in result:
        return sums.IntegerSum(dtype, 8 * _itemsize(result), name == "count" or dtype == "bool")
    components = 1 + result.startswith("complex")
    folds: dict[str, Callable[[int], Fold]]
    if dtype in ("float64", "complex128"):
        folds = {"dot": sums.WideDot, "sum": sums.WideSum, "scan": sums.WideScan}
    else:
        folds = {"dot": sums.SingleDot, "sum": sums.SingleSum, "scan": sums.SingleScan}
    fold = folds[name](components)
    if dtype.startswith("complex") and components == 1:
        fold.room, fold.cost = fold.room // 2, fold.cost * 2
    return fold


def _dense(shape: Index) -> Index:
    return shape[1] * shape[2], shape[2], 1


def _given(words: Tensor, dtype: str, strides: Index) -> _Place:
    part, parts = stored(dtype)
    return _Place(words.view(part), parts, strides)


def _scratch(fold: Fold, shape: Index, terms: int = 1) -> _Place:
    parts = terms * len(fold.planes)
    words = nl.ndarray((math.prod(shape) * parts,), dtype=nl.int32, buffer=nl.shared_hbm)
    return _Place(words, parts, _dense(shape))


def _planes(fold: Fold, words_sb: Tensor, term: int = 0) -> Planes:
    parts = parts_of(words_sb)[term * len(fold.planes) :]
    return [part.view(dtype) for part, dtype in zip(parts, fold.planes, strict=False)]


def partial_results(fold: Fold, planes: Planes) -> Tensor:
    """Return planes as the words of partial results, as scratch holds them."""
    words_sb = sbuf((*planes[0].shape, len(fold.planes)), nl.int32)
    for part, plane in zip(_planes(fold, words_sb), planes, strict=True):
        copy(part, plane)
    return words_sb


def _outside(local: Word, first: Word, end: Word) -> Flag:
    return (local.small + first.to_float() < 0.0) | (local.small + end.to_float() >= 0.0)


class _Stage:
    """Visits runs of `span` along the middle axis. Streams are given by their word of `params`.

    Those in `whole` have an element for each element, and those in `folded` one for each run.
    """

    def __init__(
        self,
        params: Tensor,
        shape: Index,
        span: int,
        whole: dict[int, _Place],
        folded: dict[int, _Place],
    ) -> None:
        self.shape, self.span, self.whole, self.places = shape, span, whole, whole | folded
        self.bases_sb = load_row(params, 0, 6)
        self.strides = [(0, 0, 0)] * _FIRST + [(0, span, 0)] * 2
        for stream, (_, parts, (outer, middle, inner)) in self.places.items():
            step = span if stream in whole else 1
            self.strides[stream] = (outer * parts, middle * step * parts, inner * parts)

    def at_start(self, *streams: int) -> None:
        """Have these streams start at offset 0, as scratch does."""
        for stream in streams:
            copy(self.bases_sb[:, stream : stream + 1], self.bases_sb[:, _ZERO : _ZERO + 1])

    def _window(self, tile: Tile, box: Box, stream: int) -> Tensor:
        flat, parts, (_, middle, _) = self.places[stream]
        levels = [*tile.levels(stream), [1, parts]]
        if stream in self.whole:
            levels.insert(2, [middle * parts, box.length])
        return tile.window(flat, stream, levels)

    def new(self, box: Box, stream: int) -> Tensor:
        flat, parts, _ = self.places[stream]
        count = box.results * (box.length if stream in self.whole else 1)
        return sbuf((box.height, count, parts), flat.dtype)

    def load(self, tile: Tile, box: Box, stream: int) -> Tensor:
        elements_sb = self.new(box, stream)
        nisa.dma_copy(dst=elements_sb, src=self._window(tile, box, stream))
        return elements_sb

    def store(self, tile: Tile, box: Box, stream: int, elements_sb: Tensor) -> None:
        nisa.dma_copy(dst=self._window(tile, box, stream), src=elements_sb)

    def _box(self, tile: Tile, length: int, padding: tuple[int, int]) -> Box:
        outer, runs, inner = tile.size

        def positions() -> Tensor:
            local_sb = sbuf((tile.height, outer * runs * length * inner), nl.int32)
            nisa.iota(dst=local_sb, pattern=merged([[0, outer], [1, runs * length], [0, inner]]))
            return local_sb

        firsts = functools.partial(tile.firsts, _FIRST)
        first = tile.offset(_FIRST)
        end = first + (tile.height - 1) * tile.pitch(_FIRST) + runs * length
        outside_sb = None
        front, back = padding
        if first < front or end > self.shape[1] - back or (tile.in_loop and front + back):
            outside_sb = compute(_outside, positions(), firsts(), tile.firsts(_END))[0].view(
                nl.uint32
            )
        return Box(tile.height, outer * runs, length, inner, outside_sb, positions, firsts)

    def run(
        self,
        load: Callable[[Tile, Box], Sequence[Tensor]],
        work: Callable[[Tile, Box, Sequence[Tensor]], None],
        room: int,
        cost: int,
        padding: tuple[int, int] = (0, 0),
    ) -> None:
        """Call `work` on what `load` gives. At most `padding` at either end of the axis is that."""
        outer, length, inner = self.shape
        whole, rest = divmod(length, self.span)
        first, last = 0, 0
        if any(padding) and math.prod(self.shape) >= _MIN_PEELED:
            # A device loop masks all its tiles or none, so the ends get loops of their own.
            first = -(-padding[0] // self.span)
            last = max(first, (length - padding[1]) // self.span)
        regions = [
            (0, first, self.span, padding),
            (first, last - first, self.span, (0, 0)),
            (last, whole - last, self.span, padding),
            (whole, 1, rest, padding),
        ]
        for start, runs, each, ends in regions:

            def body(tile: Tile, each: int = each, ends: Any = ends) -> Callable[[], None]:
                loaded = load(tile, Box(tile.height, math.prod(tile.size[:2]), each, tile.size[2]))
                return lambda: work(tile, self._box(tile, each, ends), loaded)

            if runs and each:
                space = (outer, runs, inner)
                size = block(space, room, each)
                sweep(space, size, self.strides, self.bases_sb, body, cost, origin=(0, start, 0))


def _span(most: int, room: int, shape: Index, itemsize: int) -> int:
    """Return how many elements a stage reduces to one. Only the last run may be shorter."""
    columns = min(shape[2], _SHORTEST_RUN // itemsize, room // 8)
    return min(shape[1], most, 1 << (room // columns).bit_length() - 1)


def _reduce_once(
    fold: Fold,
    params: Tensor,
    shape: Index,
    span: int,
    sources: dict[int, _Place],
    target: _Place,
    ends: tuple[bool, bool],
    padding: tuple[int, int] = (0, 0),
) -> None:
    """Run one stage. `ends` says whether it reads the operands, and writes the result."""
    is_first, is_last = ends
    stage = _Stage(params, shape, span, sources, {_RESULT: target})
    stage.at_start(*[_X] * (not is_first), *[_RESULT] * (not is_last))

    def work(tile: Tile, box: Box, loaded: Sequence[Tensor]) -> None:
        planes = fold.first(loaded, box) if is_first else fold.merge(_planes(fold, loaded[0]), box)
        out_sb = stage.new(box, _RESULT) if is_last else partial_results(fold, planes)
        if is_last:
            fold.write(planes, out_sb)
        stage.store(tile, box, _RESULT, out_sb)

    def load(tile: Tile, box: Box) -> list[Tensor]:
        return [stage.load(tile, box, stream) for stream in sources]

    stage.run(load, work, fold.room if is_first else fold.room // 2, fold.cost, padding)
    if not is_last:
        nisa.core_barrier(data=target.flat, cores=(0, 1))


def later_stages(
    fold: Fold, params: Tensor, shape: Index, words: Tensor, out: Tensor, result: str
) -> None:
    """Merge dense partial results, and write (outer, inner) elements of the dtype `result`."""
    source, is_last = _Place(words, len(fold.planes), _dense(shape)), False
    while not is_last:
        span = _span(fold.span, fold.room // 2, shape, 4 * source.parts)
        fewer = (shape[0], -(-shape[1] // span), shape[2])
        is_last = fewer[1] == 1
        target = _given(out, result, _dense(fewer)) if is_last else _scratch(fold, fewer)
        _reduce_once(fold, params, shape, span, {_X: source}, target, (False, is_last))
        shape, source = fewer, target


@nki.jit
def reduce(
    out: Tensor,
    x: Tensor,
    params: Tensor,
    recipe: tuple[str, str, str],
    shape: Index,
    strides: Index,
    padding: tuple[int, int],
) -> Tensor:
    """Write (outer, inner) results. `recipe` names the reduction, the dtype and the result's."""
    fold, (_, dtype, result) = fold_of(*recipe), recipe
    span = _span(fold.first_span or fold.span, fold.room, shape, _itemsize(dtype))
    fewer = (shape[0], -(-shape[1] // span), shape[2])
    is_last = fewer[1] == 1
    target = _given(out, result, _dense(fewer)) if is_last else _scratch(fold, fewer)
    source = {_X: _given(x, dtype, strides)}
    _reduce_once(fold, params, shape, span, source, target, (True, is_last), padding)
    if not is_last:
        later_stages(fold, params, fewer, target.flat, out, result)
    return out


def _scan(
    fold: sums.Sum, params: Tensor, shape: Index, source: _Place, target: _Place | None
) -> _Place:
    """Write running sums up to each element to `target`, or return those before partial results.

    Where the fold `nests`, what comes before a run stays in one term for each stage, to be added
    from the nearest outwards. The end of a run and the start of the next then round alike, so sums
    never fall across a positive element, nor change across a zero.
    """
    room, is_first, each = fold.room // 2, target is not None, len(fold.planes)
    span = _span(fold.scan_span, room, shape, 4 * source.parts)
    fewer = (shape[0], -(-shape[1] // span), shape[2])
    carries = {}
    if fewer[1] > 1:
        totals = _scratch(fold, fewer)
        _reduce_once(fold, params, shape, span, {_X: source}, totals, (is_first, False))
        carries[_Y] = _scan(fold, params, fewer, totals, None)
        nisa.core_barrier(data=carries[_Y].flat, cores=(0, 1))
    terms = carries[_Y].parts // each if carries and fold.nests else 0
    target = target or _scratch(fold, shape, 1 + terms)
    stage = _Stage(params, shape, span, {_X: source, _RESULT: target}, carries)
    stage.at_start(_Y, *[] if is_first else [_X, _RESULT])

    def work(tile: Tile, box: Box, loaded: Sequence[Tensor]) -> None:
        items = fold.read(loaded[0]) if is_first else _planes(fold, loaded[0])
        if carries and not terms:
            running = _planes(fold, loaded[1])
        else:
            running = [zeros((box.height, box.results), dtype) for dtype in fold.planes]
        out_sb = stage.new(box, _RESULT)
        planes = [sbuf(out_sb.shape[:2], dtype) for dtype in fold.planes]
        for position in range(box.length):
            here = [box.at(plane, position) for plane in planes]
            if is_first or position:
                fold.add_into(here, running, [box.at(p, position - (not is_first)) for p in items])
            else:
                for plane, value in zip(here, running, strict=True):
                    copy(plane, value)
            running = here
        earlier = [_planes(fold, loaded[1], at) for at in range(terms)]
        earlier = [[box.spread(plane) for plane in term] for term in earlier]
        if is_first:
            fold.write_sum([planes, *earlier], out_sb)
        else:
            for at, term in enumerate([fold.settled(planes), *earlier]):
                for part, plane in zip(_planes(fold, out_sb, at), term, strict=True):
                    copy(part, plane)
        stage.store(tile, box, _RESULT, out_sb)

    def load(tile: Tile, box: Box) -> list[Tensor]:
        return [stage.load(tile, box, stream) for stream in (_X, *carries)]

    stage.run(load, work, room if is_first else room // (1 + terms // 3), 4 * fold.cost)
    return target


@nki.jit
def scan(
    out: Tensor,
    x: Tensor,
    params: Tensor,
    dtypes: tuple[str, str],
    shape: Index,
    strides: tuple[Index, Index],
) -> Tensor:
    """Write running sums. `dtypes` and `strides` are the operand's and the result's."""
    fold = fold_of("scan", *dtypes)
    assert isinstance(fold, sums.Sum)
    source, target = map(_given, (x, out), dtypes, strides)
    _scan(fold, params, shape, source, target)
    return out
