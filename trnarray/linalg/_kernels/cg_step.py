"""All that follows `q = A @ p` in an iteration of conjugate gradients, for real float64 vectors.

There are three passes: `p @ q`; the residual, scaled by a diagonal preconditioner, and the next
`rho`; and `x` with the next direction, which take `p` apart only once. Each pass covers some
padding too, so that many lengths share a program, and the sums leave it out.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import nki
import nki.isa as nisa
import nki.language as nl

from ..._numbers.float64 import Double, multiply_add
from ..._numbers.graph import Flag, Word
from ..._ops.reduce._kernels.box import Box, parts_of
from ..._ops.reduce._kernels.dot import SPAN
from ..._ops.reduce._kernels.reduce import later_stages, partial_results
from ..._ops.reduce._kernels.sums import WideDot
from ..._tiles.basics import Tensor, sbuf
from ..._tiles.compute import compute
from ..._tiles.loops import Tile, load_row, sweep

_STAGE_WORDS = 6
_FOLD = WideDot(1)
_PARTIAL_WORDS = len(_FOLD.planes)
_WORDS, _POSITIONS, _PARTIALS = range(3)  # The streams.
_STRIDES = [(0, 0, 2 * SPAN), (0, 0, SPAN), (0, 0, _PARTIAL_WORDS)]


def _doubles(words: Sequence[Word]) -> list[Double]:
    return [Double(*words[at : at + 2]) for at in range(0, len(words), 2)]


def _ratio(*words: Word) -> Sequence[Word]:
    above, below = _doubles(words)
    return (above / below).words


def _residual(*words: Word) -> list[Sequence[Word]]:
    r, q, *diagonal, alpha = _doubles(words)
    r = multiply_add(-alpha, q, r)
    return [r.words, *((entry * r).words for entry in diagonal)]


def _along(*words: Word) -> list[Sequence[Word]]:
    """Add a multiple of the first vector to each of the others. The factors come last."""
    p, *others = _doubles(words)
    count = len(others) // 2
    pairs = zip(others[:count], others[count:], strict=True)
    return [multiply_add(factor, p, start).words for start, factor in pairs]


def _is_outside(local: Word, first: Word) -> Flag:
    return local.small + first.to_float() >= 0.0


def _quotient(above: Tensor, below: Tensor) -> list[Tensor]:
    """Return the words of the ratio of two numbers in HBM, in every partition."""
    rows = [load_row(number, 0, 2) for number in (above, below)]
    return compute(_ratio, *(row_sb[:, at : at + 1] for row_sb in rows for at in range(2)))


def _products(tile: Tile, left_sb: Tensor, right_sb: Tensor) -> Tensor:
    """Return the partial results of a dot product. The operands' padding is set to zero."""
    local_sb = sbuf(left_sb.shape[:2], nl.int32)
    nisa.iota(dst=local_sb, pattern=[[1, local_sb.shape[1]]])
    (outside_sb,) = compute(_is_outside, local_sb, tile.firsts(_POSITIONS))
    box = Box(tile.height, tile.size[2], SPAN, 1, outside_sb.view(nl.uint32))
    operands = [left_sb] if left_sb is right_sb else [left_sb, right_sb]
    return partial_results(_FOLD, _FOLD.first(operands, box))


def _pass(
    params: Tensor,
    extent: tuple[int, int],
    reads: Sequence[Tensor],
    formula: Callable[..., object] | None = None,
    factors: Sequence[Tensor] = (),
    writes: Sequence[Tensor] = (),
    total: Tensor | None = None,
) -> None:
    """Write a formula's vectors. `total` gets the first times the last of those, or of `reads`."""
    runs, each = extent
    if total is not None:
        partials = nl.ndarray((runs * _PARTIAL_WORDS,), dtype=nl.int32, buffer=nl.shared_hbm)

    def body(tile: Tile) -> Callable[[], None]:
        height, width = tile.height, tile.size[2] * SPAN
        loaded = [sbuf((height, width, 2), nl.int32) for _ in reads]
        for words_sb, vector in zip(loaded, reads, strict=True):
            nisa.dma_copy(dst=words_sb, src=tile.window(vector, _WORDS, [[1, 2 * width]]))

        def work() -> None:
            made = [sbuf((height, width, 2), nl.int32) for _ in writes]
            if formula:
                inputs, out = ([w for x in tiles for w in parts_of(x)] for tiles in (loaded, made))
                compute(formula, *inputs, *factors, out=out)
            if total is not None:
                terms, levels = made or loaded, [[1, tile.size[2] * _PARTIAL_WORDS]]
                sums_sb = _products(tile, terms[0], terms[-1])
                nisa.dma_copy(dst=tile.window(partials, _PARTIALS, levels), src=sums_sb)
            for words_sb, vector in zip(made, writes, strict=True):
                nisa.dma_copy(dst=tile.window(vector, _WORDS, [[1, 2 * width]]), src=words_sb)

        return work

    cost = 240 * len(writes) + _FOLD.cost * (total is not None)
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
    _pass(params, extent, [p, q], total=curvature)
    alpha = _quotient(rho, curvature)
    reads, writes = ([r, q, diagonal], [next_r, next_p]) if is_scaled else ([r, q], [next_r])
    _pass(params, extent, reads, _residual, alpha, writes, next_rho)
    if turns:
        factors = [*alpha, *_quotient(next_rho, rho)]
        _pass(params, extent, [p, x, writes[-1]], _along, factors, [next_x, next_p])
    else:
        _pass(params, extent, [p, x], _along, alpha, [next_x])
    return next_x, next_r, next_rho, next_p
