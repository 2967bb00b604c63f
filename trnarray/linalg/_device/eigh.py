"""Hermitian eigenproblems by spectral divide and conquer.

The sign of A - shift separates the eigenvectors above the shift from those below, and in a basis
of the two spaces A falls into two blocks (Nakatsukasa and Higham, SIAM J. Sci. Comput. 35, 2013).
All the blocks of a level are split at once, as one block-diagonal matrix, so every product has the
same shape. The host solves the blocks once they are small.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Declined
from ..._ops.elementwise import fused
from ..._ops.elementwise.fused import Value
from ..._runtime import costs
from ..._schedule import routes
from . import blocks, host, jacobi, newton

_HOST_SHARE = 0.09  # Of the work of the whole problem.
_SMALLEST_SPLIT = 16
_MAX_LEVELS = 24
_TOLERANCE = 8  # Times epsilon and the Frobenius norm: what a block's eigenvalues may differ by.


class _Block(NamedTuple):
    """Rows and columns of one matrix. It is `settled` if it is a multiple of the identity."""

    member: int
    start: int
    stop: int
    settled: bool = False

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def at(self) -> tuple[int, slice]:
        return self.member, slice(self.start, self.stop)


def _leaf_seconds(count: int, size: float, dtype: DType) -> float:
    return host.seconds("eigh", count, 9 * size**3, size * size, dtype)


def _gaps(size: int) -> tuple[float, float]:
    """Return likely least singular values: of a shifted block, and of its random basis."""
    return size**-1.5 / 8, 1 / (16 * size)


def _level_seconds(count: int, n: int, size: int, dtype: DType) -> float:
    """A level is mostly products, two to a step, each with about one smaller launch beside it."""
    steps = sum(newton.steps_from(low, dtype) for low in (*_gaps(size), 1.0))
    return (2 * steps + 5) * (blocks.update_seconds(count, n, n, n, dtype) + costs.LAUNCH_SECONDS)


def _is_worth_splitting(found: list[_Block], count: int, n: int, dtype: DType) -> bool:
    sizes = [block.size for block in found if not block.settled]
    if max(sizes, default=0) <= _SMALLEST_SPLIT:
        return False
    if sum(size**3 for size in sizes) > _HOST_SHARE * count * n**3:
        return True
    saved = sum(_leaf_seconds(1, s, dtype) - _leaf_seconds(2, s / 2, dtype) for s in sizes)
    return saved > _level_seconds(count, n, max(sizes), dtype)


def _separate(x: Value, row: Value, column: Value) -> tuple[Value, Value]:
    return fused.where(row == column, x, 0), fused.where(row == column, 0, x)


def _inside_and_outside(found: list[_Block], x: Array, count: int) -> tuple[Array, Array]:
    """Return the part of `x` within the blocks, and the rest."""
    labels = np.empty((count, x.shape[-1]), np.float32)
    for block in found:
        labels[block.at] = block.start
    known = blocks.upload(labels)
    return fused.evaluate(_separate, x, known[:, :, None], known[:, None, :])


def _by_columns(x: Array, factors: Values) -> Array:
    return x * blocks.upload(factors[:, None, :].astype(blocks.real_dtype(x.dtype)))


def _signs(t: Array, found: list[_Block], tolerances: Values) -> tuple[Array | None, list[_Block]]:
    """Return the sign of each block about its mean eigenvalue, and mark those that are settled."""
    means = blocks.fetch(blocks.diagonal(t), 0).real.astype(float)
    for block in found:
        means[block.at] = means[block.at].mean()
    centred = blocks.shift_diagonal(blocks.symmetrised(t), -means)
    squares = blocks.row_squares(centred)
    offsets = blocks.fetch(blocks.diagonal(centred), 0).real.astype(float)
    scales, shifts, marked = np.zeros_like(means), np.ones_like(means), []
    for block in found:
        norm = math.sqrt(squares[block.at].sum())
        settled = block.settled or block.size == 1 or norm <= tolerances[block.member]
        marked.append(block._replace(settled=settled))
        if not settled:
            # The mean itself is often an eigenvalue. This is near enough to leave some each side.
            scales[block.at] = 1 / (norm * (1 + 1 / block.size))
            shifts[block.at] = (0.309 * norm / block.size - offsets[block.at].mean()) * scales[
                block.at
            ]
    largest = max((block.size for block in marked if not block.settled), default=0)
    if not largest:
        return None, marked
    x = blocks.shift_diagonal(_by_columns(centred, scales), shifts)
    return newton.sign(x, _gaps(largest)[0]), marked


def _split(signs: Array, found: list[_Block]) -> tuple[Array, list[_Block]]:
    """Return an orthonormal basis that sorts each block by its signs, and the new blocks."""
    n = signs.shape[-1]
    traces = blocks.fetch(blocks.diagonal(signs), 0).real.astype(float)
    wanted, scales, halves = np.ones_like(traces), np.ones_like(traces), []
    for block in found:
        middle = block.start + round((block.size - traces[block.at].sum()) / 2)
        wanted[block.member, block.start : middle] = -1
        # Random entries of variance 1/3 have a norm near 1.15 sqrt(size). Small blocks stray more.
        scales[block.at] = 1 / min(block.size, 1.3 * math.sqrt(block.size) + 3)
        halves += [block._replace(stop=middle), block._replace(start=middle)]

    def projected(x: Array, factors: Values) -> Array:
        flipped = blocks.product(signs, _by_columns(x, factors * wanted / 2))
        return _by_columns(x, factors / 2) + flipped

    start, _ = _inside_and_outside(found, blocks.noise(n, signs.dtype), len(signs))
    basis = newton.orthonormalised(projected(start, scales), _gaps(max(b.size for b in found))[1])
    # Orthonormalising has magnified the rounding errors of the first projection.
    return newton.orthonormalised(projected(basis, np.ones_like(scales)), 1.0), [
        b for b in halves if b.size
    ]


def _solve_leaves(t: Values, found: list[_Block]) -> tuple[Values, Values]:
    values, vectors = t.diagonal(0, 1, 2).real.copy(), np.zeros_like(t)
    solve = blocks.lapack("heevd" if t.dtype.kind == "c" else "syevd", t.dtype)
    for block in found:
        square = (*block.at, block.at[1])
        if block.settled:
            np.fill_diagonal(vectors[square], 1)
            continue
        values[block.at], vectors[square], failed = solve(t[square])
        if failed:
            raise Declined("the eigenvalues of a block do not converge")
    order = np.argsort(values, axis=1, kind="stable")
    return np.take_along_axis(values, order, 1), np.take_along_axis(vectors, order[:, None], 2)


def _divide_and_conquer(t: Array) -> tuple[Values, Array]:
    (count, n, _), dtype = t.shape, t.dtype
    tolerances = _TOLERANCE * blocks.epsilon(dtype) * np.sqrt(blocks.row_squares(t).sum(1))
    found, vectors = [_Block(member, 0, n) for member in range(count)], None
    for _ in range(_MAX_LEVELS):
        if not _is_worth_splitting(found, count, n, dtype):
            break
        signs, found = _signs(t, found, tolerances)
        if signs is None:
            break
        basis, found = _split(signs, found)
        turned = blocks.product(basis, blocks.product(t, basis), adjoint=True)
        t, outside = _inside_and_outside(found, turned, count)
        dropped = np.sqrt(blocks.row_squares(outside, assume=0).sum(1))
        if not (dropped <= math.sqrt(n) * tolerances).all():
            raise Declined("the spectrum does not split cleanly")
        vectors = basis if vectors is None else blocks.product(vectors, basis)
    else:
        raise Declined("the spectrum does not split evenly")
    leaves = blocks.fetch(t, np.eye(n))
    estimate = sum(_leaf_seconds(1, b.size, dtype) for b in found if not b.settled)
    estimate += host.seconds("noise", count, 0, 2 * n * n, dtype)
    values, last = host.step(
        "solve small blocks",
        lambda: _solve_leaves(leaves, found),
        estimate,
        lambda: (np.ones((count, n), blocks.real_dtype(dtype)), leaves),
    )
    if vectors is None:
        return values, routes.copied(blocks.upload(last))
    return values, blocks.product(vectors, blocks.upload(last))


def decompose(a: Array) -> tuple[Values, Array]:
    """Return the ascending eigenvalues of Hermitian matrices, on the host, and the eigenvectors."""
    a, factors = blocks.normalised(a)
    method = jacobi.decompose if jacobi.takes(a.shape[-1], a.dtype) else _divide_and_conquer
    values, vectors = method(a)
    with np.errstate(over="ignore"):
        return (values / factors[:, 0]).astype(values.dtype), vectors
