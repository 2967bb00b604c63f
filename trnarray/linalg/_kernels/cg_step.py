"""All that follows `q = A @ p` in an iteration of conjugate gradients, for real float64 vectors.

There are three passes: `p @ q`; the residual and the next `rho`; and `x` with the next direction,
which take `p` apart only once. With a diagonal preconditioner, `z` is never rounded: it waits for
the third pass in the buffers of that pass's results. Each pass covers some padding too, so that
many lengths share a program, and the sums leave it out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ..._numbers.float64 import Double
from ..._numbers.graph import Flag, Word
from ..._numbers.unpacked import BIAS, vanished
from ..._numbers.unrounded import Unrounded, multiply_add
from ..._ops.reduce._kernels.box import Box, Planes, parts_of
from ..._ops.reduce._kernels.dot import SPAN, add_runs
from ..._ops.reduce._kernels.reduce import later_stages, partial_results
from ..._ops.reduce._kernels.sums import WideDot
from ..._tiles.basics import Tensor, sbuf
from ..._tiles.compute import compute
from ..._tiles.loops import Tile, load_row, sweep

_STAGE_WORDS = 6
_WIDE_BIAS = 1043
_TERM_PLANES = 7
_FOLD = WideDot(1)
_PARTIAL_WORDS = len(_FOLD.planes)
_WORDS, _POSITIONS, _PARTIALS = range(3)  # The streams.
_STRIDES = [(0, 0, 2 * SPAN), (0, 0, SPAN), (0, 0, _PARTIAL_WORDS)]


def _doubles(words: Sequence[Word]) -> list[Double]:
    return [Double(words[at], words[at + 1]) for at in range(0, len(words), 2)]


def _ratio(*words: Word) -> Sequence[Word]:
    above, below = _doubles(words)
    return (above / below).words


def _residual(*words: Word) -> Sequence[Word]:
    r, q, alpha = _doubles(words)
    return multiply_add(-alpha, q, r).words


def _scaled_residual(*words: Word) -> list[Any]:
    """Return the words of `r` and `z`, and then `r * z` in the planes that `add_runs` takes."""
    r, q, diagonal, alpha = _doubles(words)
    r = multiply_add(-alpha, q, r)
    z = Unrounded.of(diagonal).times(Unrounded.of(r))
    term = Unrounded.of(r).times(z)
    parts = [limb.read(1.0).loosely() for limb in term.limbs]
    assert len(parts) <= 4
    size = 127 + math.log2(sum(limb.bound for limb in term.limbs))
    exponent = (term.power + float(_WIDE_BIAS - BIAS)).loosely()
    return [*r, *z.stored(), (exponent + size).loosely(), exponent, vanished(term.kind), *parts]


def _moved(*words: Word) -> Sequence[Word]:
    p, x, alpha = _doubles(words)
    return multiply_add(alpha, p, x).words


def _moved_and_turned(*words: Word) -> list[Word]:
    """`z` lies between two vectors and two factors: a float64, or four words if it is unrounded."""
    (p, x), z, (alpha, beta) = _doubles(words[:4]), words[4:-4], _doubles(words[-4:])
    start = Double(*z) if len(z) == 2 else Unrounded.loaded(*z)
    return [*multiply_add(alpha, p, x), *multiply_add(beta, p, start)]


def _is_outside(local: Word, first: Word) -> Flag:
    return local.small + first.to_float() >= 0.0


def _quotient(above: Tensor, below: Tensor) -> list[Tensor]:
    """Return the words of the ratio of two numbers in HBM, in every partition."""
    rows = [load_row(number, 0, 2) for number in (above, below)]
    return compute(_ratio, *(row_sb[:, at : at + 1] for row_sb in rows for at in range(2)))


def _box(tile: Tile) -> Box:
    local_sb = sbuf((tile.height, tile.size[2] * SPAN), nl.int32)
    nisa.iota(dst=local_sb, pattern=[[1, local_sb.shape[1]]])
    (outside_sb,) = compute(_is_outside, local_sb, tile.firsts(_POSITIONS))
    return Box(tile.height, tile.size[2], SPAN, 1, outside_sb.view(nl.uint32))


def _words(tiles: Planes) -> Planes:
    return [word for words_sb in tiles for word in parts_of(words_sb)]


def _curvature(tile: Tile, loaded: Planes, made: Planes) -> Planes:
    return _FOLD.first(loaded, _box(tile))


def _update(
    formula: Callable[..., Any], factors: Planes, tile: Tile, loaded: Planes, made: Planes
) -> None:
    compute(formula, *_words(loaded), *factors, out=_words(made))


def _descend(alpha: Planes, tile: Tile, loaded: Planes, made: Planes) -> Planes:
    _update(_residual, alpha, tile, loaded, made)
    return _FOLD.first(made, _box(tile))


def _descend_scaled(alpha: Planes, tile: Tile, loaded: Planes, made: Planes) -> Planes:
    box = _box(tile)
    planes = [sbuf(made[0].shape[:2], nl.float32) for _ in range(_TERM_PLANES)]
    inputs = _words([box.masked(words_sb) for words_sb in loaded])
    compute(_scaled_residual, *inputs, *alpha, out=[*_words(made), *planes])
    return add_runs(box, *planes)


def _pass(
    params: Tensor,
    extent: tuple[int, int],
    reads: Sequence[Tensor],
    work: Callable[[Tile, Planes, Planes], Any],
    writes: Sequence[Tensor] = (),
    total: Tensor | None = None,
) -> None:
    """Have `work` make tiles of `writes` from those of `reads`, and partial results of `total`."""
    runs, each = extent
    if total is not None:
        partials = nl.ndarray((runs * _PARTIAL_WORDS,), dtype=nl.int32, buffer=nl.shared_hbm)

    def body(tile: Tile) -> Callable[[], None]:
        height, width = tile.height, tile.size[2] * SPAN
        loaded = [sbuf((height, width, 2), nl.int32) for _ in reads]
        for words_sb, vector in zip(loaded, reads, strict=True):
            nisa.dma_copy(dst=words_sb, src=tile.window(vector, _WORDS, [[1, 2 * width]]))

        def rest() -> None:
            made = [sbuf((height, width, 2), nl.int32) for _ in writes]
            planes = work(tile, loaded, made)
            if total is not None:
                levels = [[1, tile.size[2] * _PARTIAL_WORDS]]
                sums_sb = partial_results(_FOLD, planes)
                nisa.dma_copy(dst=tile.window(partials, _PARTIALS, levels), src=sums_sb)
            for words_sb, vector in zip(made, writes, strict=True):
                nisa.dma_copy(dst=tile.window(vector, _WORDS, [[1, 2 * width]]), src=words_sb)

        return rest

    cost = 200 * min(2, len(writes)) + _FOLD.cost * (total is not None)
    bases_sb = load_row(params, _STAGE_WORDS, len(_STRIDES))
    sweep((1, 1, runs), (1, 1, each), _STRIDES, bases_sb, body, cost)
    if total is not None:
        for written in (partials, *writes):
            nisa.core_barrier(data=written, cores=(0, 1))
        later_stages(_FOLD, params, (1, runs, 1), partials, total, "float64")
        nisa.core_barrier(data=total, cores=(0, 1))


@nki.jit
def step(
    next_x: Tensor, next_r: Tensor, next_rho: Tensor, next_p: Tensor,
    x: Tensor, r: Tensor, p: Tensor, q: Tensor, rho: Tensor, diagonal: Tensor, params: Tensor,
    extent: tuple[int, int], is_scaled: bool, turns: bool,
) -> tuple[Tensor, ...]:  # fmt: skip
    """It reads `diagonal` if it `is_scaled`. Unless it `turns`, `next_p` is scratch.

    `extent` is the runs of `SPAN` elements to cover, and those that a partition takes at once.
    `params` is seven zeros, minus the length of the vectors, and a zero.
    """
    curvature = nl.ndarray((2,), dtype=nl.int32, buffer=nl.shared_hbm) if turns else next_p
    run = partial(_pass, params, extent)
    run([p, q], _curvature, total=curvature)
    alpha = _quotient(rho, curvature)
    z = [next_x, next_p] if is_scaled else [next_r]
    if is_scaled:
        run([r, q, diagonal], partial(_descend_scaled, alpha), [next_r, *z], next_rho)
    else:
        run([r, q], partial(_descend, alpha), [next_r], next_rho)
    if turns:
        factors = [*alpha, *_quotient(next_rho, rho)]
        run([p, x, *z], partial(_update, _moved_and_turned, factors), [next_x, next_p])
    else:
        run([p, x], partial(_update, _moved, alpha), [next_x])
    return next_x, next_r, next_rho, next_p
