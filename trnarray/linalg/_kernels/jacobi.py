"""Jacobi sweeps for batches of symmetric float32 matrices of up to 128 x 128.

A sweep makes the rotations of all pairs at once, so that it is a few whole matrix products, not
n - 1 rounds. With B = V^T A V, the skew matrix K holds each pair's Jacobi angle, which is
B[i, j] / (B[j, j] - B[i, i]) if that is small, and V becomes the polar factor of V (I + K).
Convergence is quadratic at the end. There is no proof for the start, so the caller checks.

Both buffers are [count, n, n + 2]. `matrices` has A, with a Frobenius norm of at most 1. `state`
has V^T, then the diagonal of B, then the sum of squares of each row of B right of its diagonal.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import Tensor, sbuf, window
from .small_matrix import activated, chained, paired, product, shifted, transposed, triangle_masks

_MAX_TURN = 3.0  # K is scaled down to this norm, which fixes the steps that restore orthogonality.
_ORTHOGONALISING_STEPS = 4


def _newton_schulz_steps() -> Iterator[tuple[float, float]]:
    """Yield (c, b) for steps x -> b x (c - x^2) that take the singular values of I + K to 1."""
    low, high = 1.0, math.hypot(1, _MAX_TURN)
    for _ in range(_ORTHOGONALISING_STEPS):
        c = low * low + low * high + high * high
        b = 1 / (2 * (c / 3) ** 1.5)
        yield c, b
        low, high = b * low * (c - low * low), 1.0


def _row_squares(data: Tensor, sums_sb: Tensor) -> Tensor:
    """Return the squares of `data`, and put the sum of each row into `sums_sb`."""
    reset = nisa.reduce_cmd.reset_reduce
    return activated(nl.square, data, reduce_op=nl.add, reduce_res=sums_sb, reduce_cmd=reset)


class _Problem:
    """One matrix. Its methods yield wherever another matrix's instructions may come between."""

    def __init__(self, a_sb: Tensor, w_sb: Tensor, masks: tuple[Tensor, ...]) -> None:
        self.a_sb = a_sb
        self.w_sb = w_sb  # The Tensor Engine transposes its left operand, so V^T is kept too.
        self.v_sb = activated(nl.copy, transposed(w_sb))
        self.ones_sb, self.unit_sb, self.upper_sb = masks

    def _turn(self, factor_sb: Tensor, scale: float) -> Iterator[None]:
        self.v_sb = activated(nl.copy, product(self.w_sb, factor_sb), scale=scale)
        yield
        self.w_sb = activated(nl.copy, transposed(self.v_sb))
        yield

    def orthogonalise(self, c: float, b: float) -> Iterator[None]:
        gram_ps = product(self.v_sb, self.v_sb)
        factor_sb = chained(self.unit_sb, nl.multiply, c, nl.subtract, gram_ps)
        yield
        yield from self._turn(factor_sb, b)

    def project(self, diagonal_sb: Tensor) -> Iterator[None]:
        """Put the diagonal of B into `diagonal_sb`, and keep what is above it."""
        half_sb = activated(nl.copy, product(self.a_sb, self.v_sb))
        yield
        b_ps = product(self.v_sb, half_sb)
        self.off_sb = paired(b_ps, nl.multiply, self.upper_sb)
        alone_sb = paired(b_ps, nl.multiply, self.unit_sb)
        nisa.tensor_reduce(dst=diagonal_sb, op=nl.add, data=alone_sb, axis=(1,))
        yield

    def sweep(self, floor: float) -> Iterator[None]:
        n = self.a_sb.shape[0]
        diagonal_sb, sums_sb = sbuf((n, 1), nl.float32), sbuf((n, 1), nl.float32)
        yield from self.project(diagonal_sb)
        across_ps = transposed(shifted(self.ones_sb, nl.multiply, diagonal_sb))
        gaps_sb = shifted(across_ps, nl.subtract, diagonal_sb)
        squares_sb = activated(nl.square, self.off_sb)
        yield
        # The angle is off / hypot(gap, 2 off), with the gap's sign, which is taken as +-1/2.
        kept_sb = chained(squares_sb, nl.greater, floor * floor, nl.multiply, self.off_sb)
        sizes_sb = chained(squares_sb, nl.multiply, 4.0, nl.add, activated(nl.square, gaps_sb))
        inverse_sb = activated(nl.rsqrt, sizes_sb, scale=0.25, bias=floor * floor / 64)
        signs_sb = shifted(gaps_sb, nl.greater_equal, 0.0, nl.subtract, 0.5)
        yield
        angles_sb = paired(paired(kept_sb, nl.multiply, signs_sb), nl.multiply, inverse_sb)
        skew_sb = paired(angles_sb, nl.subtract, transposed(angles_sb))
        yield
        # The Frobenius norm of K^T K bounds the square of the norm of K.
        _row_squares(product(skew_sb, skew_sb), sums_sb)
        yield
        total_ps = product(self.ones_sb, sums_sb)
        excess_sb = shifted(total_ps, nl.multiply, _MAX_TURN**-4, nl.maximum, 1.0)
        root_sb = activated(nl.rsqrt, excess_sb)
        damping_sb = paired(root_sb, nl.multiply, activated(nl.rsqrt, root_sb))
        factor_sb = chained(skew_sb, nl.multiply, damping_sb, nl.add, self.unit_sb)
        yield
        yield from self._turn(factor_sb, 1.0)
        for c, b in _newton_schulz_steps():
            yield from self.orthogonalise(c, b)

    def solve(self, sweeps: int, floor: float, state_sb: Tensor) -> Iterator[None]:
        n = self.a_sb.shape[0]
        for _ in range(sweeps):
            yield from self.sweep(floor)
        yield from self.orthogonalise(3.0, 0.5)
        yield from self.project(state_sb[:, n : n + 1])
        _row_squares(self.off_sb, state_sb[:, n + 1 : n + 2])
        nisa.tensor_copy(dst=state_sb[:, :n], src=self.w_sb, engine=nisa.engine.vector)


@nki.jit
def sweep(
    state: Tensor, matrices: Tensor, count: int, together: int, n: int, sweeps: int, floor: float
) -> Tensor:
    """Make `sweeps` sweeps of each matrix, ignoring entries below `floor`.

    Each core takes `together` matrices at a time, and `count` is a multiple of twice that.
    """
    size, pattern = n * (n + 2), [[n + 2, n], [1, n + 2]]
    stored, given = state.view(nl.float32), matrices.view(nl.float32)
    masks = triangle_masks(n)

    def solve_group(base: Tensor) -> None:
        offsets = [(nl.program_id(0) * together + i) * size for i in range(together)]
        tiles = [[sbuf((n, n + 2), nl.float32) for _ in range(2)] for _ in offsets]
        steps = []
        for offset, (a_sb, state_sb) in zip(offsets, tiles, strict=True):
            nisa.dma_copy(dst=a_sb, src=window(given, base, offset, pattern))
            nisa.dma_copy(dst=state_sb, src=window(stored, base, offset, pattern))
            steps.append(
                _Problem(a_sb[:, :n], state_sb[:, :n], masks).solve(sweeps, floor, state_sb)
            )
        for _ in itertools.zip_longest(*steps):
            pass
        for offset, (_, state_sb) in zip(offsets, tiles, strict=True):
            nisa.dma_copy(dst=window(stored, base, offset, pattern), src=state_sb)

    nl.fori_loop(0, count * size, solve_group, step=nl.num_programs(0) * together * size)
    return state
