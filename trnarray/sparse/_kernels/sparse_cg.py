"""Conjugate gradients with a banded matrix, on pairs of float32.

`load` scales float64 vectors into two planes each, `iterate` works on those, and `store` brings
them back. A plane has `rows` elements, and zeros beyond the system's own. Those of the direction
lie between two margins of zeros, so that each diagonal meets a shifted window.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ..._numbers.dots import rounded_sum
from ..._numbers.float64 import Double
from ..._numbers.graph import SIGN, Float, Word, select
from ..._numbers.pairs import Pair, fast_two_sum, two_product, two_sum
from ..._numbers.unpacked import with_field
from ..._tiles.basics import PARTITIONS, Tensor, sbuf
from ..._tiles.compute import compute
from ..._tiles.loops import Tile, Visit, block, load_row, sweep

_WIDTH = 1024
_FINER = 2.0**-13  # What is left of `_WIDTH` terms on one grid sums exactly on one this much finer.
_PLANES, _WORDS, _POSITIONS = range(3)  # The streams of `load` and `store`.
_STRIDES = [(0, 0, 1), (0, 0, 2), (0, 0, 1)]
_STATE_WORDS = 6

Tiles = Sequence[Tensor]


def _pairs(lanes: Sequence[Float]) -> list[Pair]:
    return [Pair(*lanes[at : at + 2]) for at in range(0, len(lanes), 2)]


def _product(*lanes: Float) -> Pair:
    """The parts of the result may overlap."""
    a, b = _pairs(lanes)
    high, error = two_product(a.high, b.high)
    return Pair(high, a.low * b.high + (a.high * b.low + error))


def _accumulated(high: Float, low: Float, *factors: Float) -> Pair:
    term = _product(*factors)
    total, error = two_sum(high, term.high)
    return Pair(total, error + low + term.low)


def _multiply_add(*lanes: Float) -> Pair:
    return fast_two_sum(*_accumulated(*lanes))


def _scaled(*lanes: Float) -> tuple[Pair, Float]:
    """Return the preconditioned residual, and the residual's rough square."""
    return fast_two_sum(*_product(*lanes)), lanes[0] * lanes[0]


def _as_pair(low: Word, high: Word, bias: Float, local: Word, first: Word) -> Pair:
    """`bias` takes the exponent's field to float32's. `local + first` is negative in the vector."""
    is_inside = local.small + first.to_float() < 0.0
    scale = (with_field((high.field(20, 11) + bias) * is_inside).bits | high & SIGN).as_float
    head, rest = fast_two_sum(high.field(0, 20) * 2.0**-20 + 1.0, low.field(8, 24) * 2.0**-44)
    return Pair(head * scale, (low.field(0, 8) * 2.0**-52 + rest) * scale)


def _as_double(high: Float, low: Float, power: Float, *start: Word) -> Sequence[Word]:
    value = rounded_sum([high, low], power, high)
    return (Double(start[0], start[1]) + value if start else value).words


def _cut(high: Float, low: Float, size: Float) -> tuple[Float, Float, Float]:
    """Return a term as two parts whose sums are exact, and a small rest."""
    coarse = ((size * 4.0).bits & 0x7F800000).as_float
    top, fine = high + coarse - coarse, coarse * _FINER
    middle = high - top + fine - fine
    return top, middle, high - top - middle + low


def _joined(top: Float, middle: Float, rest: Float, *start: Float) -> Pair:
    total = two_sum(top, middle) + rest
    return total + Pair(*start) if start else total


def _ratio(is_open: Float, *lanes: Float) -> tuple[Pair, Pair]:
    """Return a quotient and its negative, or once the iteration has ended, zeros."""
    above, below = _pairs(lanes)
    ratio = Pair(*(select(is_open > 0.0, part, 0.0) for part in above / below))
    return ratio, -ratio


def _counted(is_open: Float, left: Float, square: Float, goal: Float) -> tuple[Float, Float]:
    left = left - is_open
    return (square > goal) * left.at_most(1.0), left


def _sums(tile_sb: Tensor) -> Tensor:
    sums_sb = sbuf((tile_sb.shape[0], 1), nl.float32)
    nisa.tensor_reduce(dst=sums_sb, op=nl.add, data=tile_sb, axis=(1,))
    return sums_sb


def _row_sums(high: Tensor, low: Tensor, *start: Tensor) -> Tiles:
    parts = compute(_cut, high, low, _sums(*compute(abs, high)))
    return compute(_joined, *map(_sums, parts), *start)


class _Total:
    """A sum of pairs over all tiles of both cores, and beside it one of plain floats."""

    def __init__(self) -> None:
        self.sums_sb = sbuf((PARTITIONS, 3), nl.float32)
        nisa.memset(dst=self.sums_sb, value=0.0, engine=nisa.engine.vector)

    def add(self, terms: Tiles, *plain: Tensor) -> None:
        old = [self.sums_sb[: terms[0].shape[0], at : at + 1] for at in range(3)]
        new = list(_row_sums(*terms, *old[:2]))
        if plain:
            new += compute(Float.__add__, _sums(*plain), old[2])
        for old_sb, new_sb in zip(old, new, strict=False):
            nisa.tensor_copy(dst=old_sb, src=new_sb, engine=nisa.engine.vector)

    def shared(self) -> Tiles:
        """Return the pair and the plain sum, with the same bits in every partition."""
        lanes = PARTITIONS * nl.num_programs(0)
        partials = nl.ndarray((3 * lanes,), dtype=nl.float32, buffer=nl.shared_hbm)
        mine = partials.ap([[3, PARTITIONS], [1, 3]], offset=3 * PARTITIONS * nl.program_id(0))
        nisa.dma_copy(dst=mine, src=self.sums_sb)
        nisa.core_barrier(partials, cores=(0, 1))
        all_sb = sbuf((PARTITIONS, lanes, 3), nl.float32)
        nisa.dma_copy(dst=all_sb, src=partials.ap([[0, PARTITIONS], [1, 3 * lanes]], offset=0))
        return [*_row_sums(all_sb[:, :, 0], all_sb[:, :, 1]), _sums(all_sb[:, :, 2])]


class _Planes:
    """Two planes of an HBM buffer, `pitch` apart, whose first elements are at `start`."""

    def __init__(self, buffer: Tensor, pitch: int, start: int = 0) -> None:
        self.floats, self.pitch, self.start = buffer.view(nl.float32), pitch, start

    def _window(self, tile: Tile, stream: int) -> Tensor:
        return tile.window(self.floats, stream, [[self.pitch, 2], [1, tile.size[2]]], self.start)

    def load(self, tile: Tile, stream: int = _PLANES) -> Tiles:
        both_sb = sbuf((tile.height, 2, tile.size[2]), nl.float32)
        nisa.dma_copy(dst=both_sb, src=self._window(tile, stream))
        return both_sb[:, 0, :], both_sb[:, 1, :]

    def store(
        self, tile: Tile, formula: Callable[..., Any], *tiles: Tensor, more: int = 0
    ) -> Tiles:
        """Store the pair that `formula` gives, and return it with `more` results."""
        both_sb = sbuf((tile.height, 2, tile.size[2]), nl.float32)
        others = [sbuf((tile.height, tile.size[2]), nl.float32) for _ in range(more)]
        made = compute(formula, *tiles, out=[both_sb[:, 0, :], both_sb[:, 1, :], *others])
        nisa.dma_copy(dst=self._window(tile, _PLANES), src=both_sb)
        return made

    def clear(self, tile: Tile) -> None:
        both_sb = sbuf((tile.height, 2, tile.size[2]), nl.float32)
        nisa.memset(dst=both_sb, value=0.0, engine=nisa.engine.vector)
        nisa.dma_copy(dst=self._window(tile, _PLANES), src=both_sb)


def _over(rows: int, bases_sb: Tensor, strides: Any, body: Visit, cost: int) -> None:
    sweep((1, 1, rows), block((1, 1, rows), _WIDTH), strides, bases_sb, body, cost)


def _columns(buffer: Tensor, first: int, count: int) -> Tiles:
    row_sb = load_row(buffer, first, count).view(nl.float32)
    return [row_sb[:, at : at + 1] for at in range(count)]


def _loaded_words(tile: Tile, vector: Tensor) -> Tiles:
    words_sb = sbuf((tile.height, tile.size[2], 2), nl.int32)
    nisa.dma_copy(dst=words_sb, src=tile.window(vector, _WORDS, [[1, 2 * tile.size[2]]]))
    return words_sb[:, :, 0], words_sb[:, :, 1]


@nki.jit
def load(
    change: Tensor, residual: Tensor, direction: Tensor, weights: Tensor,
    r: Tensor, p: Tensor, diagonal: Tensor, params: Tensor, rows: int, margin: int,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Clear the `change` of the solution, and fill the other three from `r`, `p` and `diagonal`.

    `params` is two zeros, minus the vectors' length, and as floats the bias of each for `_as_pair`.
    """
    bases_sb, biases, pitch = load_row(params, 0, 3), _columns(params, 3, 3), rows + 2 * margin
    targets = _Planes(residual, rows), _Planes(direction, pitch, margin), _Planes(weights, rows)

    def body(tile: Tile) -> None:
        local_sb, firsts_sb = sbuf((tile.height, tile.size[2]), nl.int32), tile.firsts(_POSITIONS)
        nisa.iota(dst=local_sb, pattern=[[1, tile.size[2]]])
        _Planes(change, rows).clear(tile)
        for planes, vector, bias_sb in zip(targets, (r, p, diagonal), biases, strict=True):
            words = _loaded_words(tile, vector)
            planes.store(tile, _as_pair, *words, bias_sb[: tile.height, :], local_sb, firsts_sb)

    _over(rows, bases_sb, _STRIDES, body, 70)
    for start in (0, margin + rows):
        _over(margin, bases_sb, _STRIDES, _Planes(direction, pitch, start).clear, 2)
    return change, residual, direction, weights


@nki.jit
def store(
    next_x: Tensor, next_r: Tensor, next_p: Tensor,
    change: Tensor, residual: Tensor, direction: Tensor, x: Tensor, params: Tensor,
    rows: int, margin: int,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Undo `load`, and add the change to `x`. `params` has the powers of two in place of biases."""
    bases_sb, powers, pitch = load_row(params, 0, 3), _columns(params, 3, 3), rows + 2 * margin
    sources = _Planes(change, rows), _Planes(residual, rows), _Planes(direction, pitch, margin)

    def body(tile: Tile) -> None:
        for vector, planes, power_sb in zip((next_x, next_r, next_p), sources, powers, strict=True):
            start = _loaded_words(tile, x) if vector is next_x else ()
            words_sb = sbuf((tile.height, tile.size[2], 2), nl.int32)
            out = words_sb[:, :, 0], words_sb[:, :, 1]
            compute(_as_double, *planes.load(tile), power_sb[: tile.height, :], *start, out=out)
            nisa.dma_copy(dst=tile.window(vector, _WORDS, [[1, 2 * tile.size[2]]]), src=words_sb)

    _over(rows, bases_sb, _STRIDES, body, 450)
    return next_x, next_r, next_p


@nki.jit
def iterate(
    change: Tensor, residual: Tensor, direction: Tensor, state: Tensor,
    weights: Tensor, entries: Tensor, starts: Tensor,
    rows: int, margin: int, is_scaled: bool, count: int,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Do `count` iterations, of which those after the last one that is wanted change only `p`.

    `state` is floats: the pair `rho`, 1 or after that last one 0, the iterations that are left,
    the residual's square, and the square to reach. `entries` is [diagonal, plane, row]. `starts` is
    a zero, and then where each diagonal's window begins in a plane of `direction`.
    """
    diagonals, pitch = starts.shape[0] - 1, rows + 2 * margin
    x, r, p = _Planes(change, rows), _Planes(residual, rows), _Planes(direction, pitch, margin)
    strides, bases_sb = [(0, 0, 1)] * (1 + diagonals), load_row(starts, 0, 1 + diagonals)
    *rho, is_open, left, _, goal = _columns(state, 0, _STATE_WORDS)
    nisa.core_barrier(state, cores=(0, 1))

    def run(body: Callable[..., None], *arguments: Any) -> None:
        """One cost for all passes leaves each tile with one core, which spares barriers."""
        _over(rows, bases_sb, strides, partial(body, *arguments), count * (30 * diagonals + 150))

    def beside(tile: Tile, columns: Tiles) -> Tiles:
        return [column_sb[: tile.height, :] for column_sb in columns]

    def multiply(q: _Planes, curvature: _Total, tile: Tile) -> None:
        total: Tiles = ()
        for at in range(diagonals):
            entry = _Planes(entries, rows, 2 * at * rows).load(tile)
            window = _Planes(direction, pitch).load(tile, 1 + at)
            total = compute(_accumulated if at else _product, *total, *entry, *window)
        curvature.add(compute(_product, *q.store(tile, two_sum, *total), *p.load(tile)))

    def descend(q: _Planes, z: _Planes, factor: Tiles, sums: _Total, tile: Tile) -> None:
        new = r.store(tile, _multiply_add, *r.load(tile), *beside(tile, factor), *q.load(tile))
        scaled = new
        if is_scaled:
            scaled = z.store(tile, _scaled, *new, *_Planes(weights, rows).load(tile), more=1)
        sums.add(compute(_product, *new, *scaled[:2]), *scaled[2:])

    def turn(z: _Planes, alpha: Tiles, beta: Tiles, tile: Tile) -> None:
        old = p.load(tile)
        x.store(tile, _multiply_add, *x.load(tile), *beside(tile, alpha), *old)
        p.store(tile, _multiply_add, *z.load(tile), *beside(tile, beta), *old)

    def scratch() -> _Planes:
        return _Planes(nl.ndarray((2 * rows,), dtype=nl.int32, buffer=nl.shared_hbm), rows)

    q, z = scratch(), scratch() if is_scaled else r
    for _ in range(count):
        run(multiply, q, curvature := _Total())
        alpha = compute(_ratio, is_open, *rho, *curvature.shared()[:2])
        nisa.core_barrier(direction, cores=(0, 1))
        run(descend, q, z, alpha[2:], sums := _Total())
        previous, (*rho, square) = rho, sums.shared()
        run(turn, z, alpha[:2], compute(_ratio, is_open, *rho, *previous)[:2])
        nisa.core_barrier(direction, cores=(0, 1))
        square = square if is_scaled else rho[0]
        is_open, left = compute(_counted, is_open, left, square, goal)
    for at, column_sb in enumerate(() if nl.program_id(0) else (*rho, is_open, left, square)):
        place = state.view(nl.float32).ap([[1, 1], [1, 1]], offset=at)
        nisa.dma_copy(dst=place, src=column_sb[:1, :])
    return change, residual, direction, state
