"""Conjugate gradients for a real float64 matrix, in rounds of many iterations with one wait each.

With a banded matrix the device works on pairs of float32, which have 48 bits and cost a fifth of
float64. As in iterative refinement, a round only finds a correction to a float64 solution, and
the caller judges that solution by its float64 residual.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from .._array.array import Array
from .._array.convert import adopt
from .._array.dtypes import Values
from .._context.errors import Declined
from .._context.settings import setting
from .._memory import memory
from .._runtime import costs
from .._schedule import host_costs, routes
from .._schedule.dispatch import apply
from .._schedule.op import Op, Sample, Sampler
from . import _banded, _product
from ._entries import LANES, Matrix, floor_power
from ._product import Diagonal, Layouts

_FLOAT64 = np.dtype(np.float64)
_MAX_DIAGONALS = 32
_SHORTEST_ROUND, _LONGEST_ROUND = 4, 64
_LONGEST_FORECAST = 500
_PASSES = 8  # What the vectors of an iteration cost the host, in entries of a row.

# Within these, no product leaves the range in which a pair has all its bits.
_LEAST_REDUCTION = 2.0**-40  # Of the residual.
_LEAST_ENTRY = (
    2.0**-70
)  # Beside the matrix's largest or the first residual's norm: others are faint.
_LEAST_DIAGONAL = 2.0**-20  # The same for the diagonals of the matrix and the preconditioner.
_SCALED_RHO = 50  # The exponent that `rho` has when a round starts.
_MAX_POWER = 250

# The Vector Engine's cycles for each element, and what an iteration takes at any length.
_TERM_CYCLES, _VECTOR_CYCLES, _SCALING_CYCLES = 27, 125, 28
_LOAD_CYCLES, _STORE_CYCLES = 50, 280
_ITERATION_SECONDS = 80e-6
_UNROLLED_ROWS = 1 << 21  # Over all iterations of a launch.


class Bands(NamedTuple):
    """Its array has the diagonals at `offsets`, times `2**power`, as [diagonal, plane, row]."""

    offsets: tuple[int, ...]
    power: int


class Outcome(NamedTuple):
    """The last iterate. Unless it `is_exact`, its residual has not been seen in float64."""

    x: Array
    has_converged: bool
    is_exact: bool


def _rows(n: int) -> int:
    """Computing the padding too lets every length of a size class share a program."""
    return memory.size_class(8 * n) // 2


def _are_faint(values: Values, largest: float) -> Values:
    return (abs(values) < _LEAST_ENTRY * largest) & (values != 0)


def _laid_out(matrix: Matrix) -> tuple[Bands, Values, Values] | None:
    """Lay out a banded matrix whose entries suit pairs. Return which rows have faint ones too."""
    matrix, n = matrix.tocsr().astype(_FLOAT64, copy=False), matrix.shape[0]
    if not (offsets := _banded.offsets_of(matrix, _MAX_DIAGONALS)):
        return None
    largest = max(matrix.data.max(), -matrix.data.min())
    if not matrix.diagonal().min() > _LEAST_DIAGONAL * largest:
        return None
    power, has_faint = -math.frexp(largest)[1], np.zeros(n, bool)
    planes = np.zeros((len(offsets), 2, _rows(n)), np.float32)
    for offset, (high, low) in zip(offsets, planes, strict=True):
        rows, values = slice(max(0, -offset), n - max(0, offset)), matrix.diagonal(offset)
        has_faint[rows] |= _are_faint(values, largest)
        with np.errstate(under="ignore"):
            high[rows] = np.ldexp(values, power, out=values)
            low[rows] = values - high[rows]
    return Bands(offsets, power), planes, has_faint


def _on_host(
    x: Values, r: Values, p: Values, diagonal: Values | None, entries: Values | None,
    rho: float, goal: float, largest: float, *, matrix: Matrix, bands: Bands | None, steps: int,
) -> tuple[Values, ...]:  # fmt: skip
    """Iterate up to `steps` times, or until the residual's square is at most `goal`.

    Return `x`, `r`, `p`, and a report: `rho`, the iterations done, and whether they reached `goal`.
    """
    x, r, p, done, square = x.copy(), r.copy(), p.copy(), 0, math.inf
    while done < steps and square > goal:
        q = np.atleast_1d(matrix @ p)  # For one row, COO gives a scalar.
        alpha = rho / (p @ q)
        r -= np.multiply(q, alpha, out=q)
        x += np.multiply(p, alpha, out=q)
        z = r if diagonal is None else np.multiply(diagonal, r, out=q)
        previous, rho, done = rho, np.dot(r, z), done + 1
        square = rho if diagonal is None else np.dot(r, r)
        p *= rho / previous
        p += z
    return x, r, p, np.array([rho, done, square <= goal], _FLOAT64)


def _on_device(
    x: Array, r: Array, p: Array, diagonal: Array | None, entries: Array | None,
    rho: float, goal: float, largest: float, *, matrix: Matrix, bands: Bands | None, steps: int,
) -> tuple[Array, ...]:  # fmt: skip
    if x.dtype != _FLOAT64:
        raise Declined(f"no kernel for {x.dtype}")
    if bands is None or entries is None:
        raise Declined("the matrix is not laid out for the device: it is new, or does not suit")
    of_m = -math.frexp(largest)[1]
    of_r = (_SCALED_RHO - math.frexp(rho)[1] - of_m) // 2
    if not 0 < rho < math.inf or max(map(abs, (of_m, of_r, bands.power))) > _MAX_POWER:
        raise Declined("the system is out of the range of the kernels")
    n, is_scaled = x.size, diagonal is not None
    rows, margin = _rows(n), 2 * floor_power(max(LANES, *map(abs, bands.offsets)))
    count = min(_SHORTEST_ROUND, floor_power(_UNROLLED_ROWS / rows))
    change, residual, weights = (routes.empty((2, rows), np.float32) for _ in range(3))
    planes = change, residual, routes.empty((2, rows + 2 * margin), np.float32)

    def params(*powers: int) -> memory.Buffer:
        bits = np.array(powers, np.float32).view(np.int32)
        return routes.constant(np.array([0, 0, -n, *bits], np.int32))

    def seconds(cycles: float) -> float:
        return _ITERATION_SECONDS + rows * cycles / costs.VECTOR_ELEMENTS_PER_SECOND

    biases = params(*(power + 127 - 1023 for power in (of_r, of_r + of_m, of_m)))
    reads: tuple[Array | memory.Buffer, ...]
    reads = *map(routes.dense, (r, p, r if diagonal is None else diagonal)), biases
    time = seconds(_LOAD_CYCLES)
    routes.launch("sparse_cg.load", [*planes, weights], reads, rows, margin, seconds=time)

    high = float(np.float32(rho := math.ldexp(rho, 2 * of_r + of_m)))
    # Without a preconditioner the kernel takes `rho` for the square.
    goal = math.ldexp(goal, 2 * of_r + of_m * (not is_scaled))
    state = adopt(np.array([high, rho - high, 1, steps, 0, goal], np.float32), x.device)
    starts = routes.constant(np.array([0, *(margin + by for by in bands.offsets)], np.int32))
    cycles = _TERM_CYCLES * len(bands.offsets) + _VECTOR_CYCLES + _SCALING_CYCLES * is_scaled
    constants, time = (rows, margin, is_scaled, count), count * seconds(cycles)
    for _ in range(0, steps, count):
        writes, reads = (*planes, state), (weights, entries, starts)
        routes.launch("sparse_cg.iterate", writes, reads, *constants, seconds=time)

    results = [routes.empty(x.shape, x.dtype) for _ in planes]
    reads = *planes, routes.dense(x), params(bands.power - of_r, -of_r, -of_r - of_m)
    routes.launch("sparse_cg.store", results, reads, rows, margin, seconds=seconds(_STORE_CYCLES))
    high, low, _, left, square, goal = routes.wait_for(state, assume=0).tolist()
    if not math.isfinite(high + square):
        raise Declined("the iteration breaks down")
    report = [math.ldexp(high + low, -2 * of_r - of_m), steps - left, square <= goal]
    return *results, adopt(np.array(report, _FLOAT64), x.device)


def _work(x: Any, *others: Any, matrix: Matrix, steps: int, **params: Any) -> float:
    return float(steps * (matrix.nnz + _PASSES * x.size))


def _sample(make: Sampler) -> Sample:
    matrix, real = _product.sample_band(make), dataclasses.replace(make, dtype=_FLOAT64)
    n, matrix.data = matrix.shape[0], real(matrix.nnz) / -4
    matrix = (matrix + matrix.T).tocsr()
    matrix.setdiag(matrix.diagonal() - matrix.sum(1) + real(n) / 16)  # A diffusion.
    x, r, diagonal = make(n), real(n) ** 2, 1 / matrix.diagonal()
    bands, entries, _ = _laid_out(matrix) or (None,) * 3
    numbers = float(r @ (diagonal * r)), 0.0, float(diagonal.max())
    params = {"matrix": matrix, "bands": bands, "steps": _SHORTEST_ROUND}
    return (x, r, diagonal * r, diagonal, entries, *numbers), params


ROUND = Op("sparse.cg", _on_host, _on_device, _work, _sample, numbers_are_data=True)


def _offered(matrix: Matrix, kept: Layouts, r: Values, ahead: float) -> tuple[Any, Array | None]:
    """Return the layout, once the iterations behind and `ahead` would repay it twice.

    Faint entries lose digits, which shows only in rows where the first residual `r` is zero.
    """
    if kept.for_rounds is None:
        each = host_costs.host_seconds(ROUND.name, _FLOAT64, _work(r, matrix=matrix, steps=1))
        lost = (kept.iterations + ahead) * (each / 2 - costs.LAUNCH_SECONDS)
        if setting("placement") == "auto" and lost < 2 * _product.layout_seconds(matrix):
            return None, None
        found = _laid_out(matrix)
        _product.record_layout(matrix)
        kept.for_rounds = (found[0], adopt(found[1], kept.device), found[2]) if found else ()
    if not kept.for_rounds or (kept.for_rounds[2] & (r == 0)).any():
        return None, None
    return kept.for_rounds[:2]


def iterate(
    matrix: Matrix, kept: Layouts, x: Array, r: Array, diagonal: Diagonal | None,
    norm: float, tolerance: float, maxiter: int,
) -> Outcome | None:  # fmt: skip
    """Iterate from `x`, whose residual `r` has a finite `norm` above the `tolerance`.

    Return None, with nothing done, if single iterations in float64 are the way to the device.
    """
    placement = setting("placement")
    if matrix.nnz > _MAX_DIAGONALS * x.size and placement != "host":
        return None
    start = r._values()
    entries, largest, least = diagonal or (None, 1.0, 1.0)
    suits = (
        placement != "host"
        and tolerance >= _LEAST_REDUCTION * norm
        and least > _LEAST_DIAGONAL * largest
        and not _are_faint(start, norm).any()
    )
    if placement in ("device", "strict") and not (suits and _offered(matrix, kept, start, 0)[0]):
        return None
    p = r if entries is None else entries * r
    first = rho = float(r @ p)
    done, ahead, is_exact, bands, planes = 0, 0.0, True, None, None
    while done < maxiter and (not done or math.isfinite(rho)):
        if suits and not bands:
            bands, planes = _offered(matrix, kept, start, ahead)
        steps = min(max(_SHORTEST_ROUND, floor_power(0.75 * ahead)), _LONGEST_ROUND, maxiter - done)
        operands = x, r, p, entries, planes, rho, tolerance * tolerance, largest
        x, r, p, report = apply(ROUND, *operands, matrix=matrix, bands=bands, steps=steps)
        rho, taken, has_converged = report.tolist()
        done, kept.iterations = done + int(taken), kept.iterations + int(taken)
        is_exact = is_exact and x._storage.host_is_current
        if has_converged:
            return Outcome(x, True, is_exact)
        ahead = _forecast(done, abs(rho / first) if first else 1.0, (tolerance / norm) ** 2)
    return Outcome(x, False, is_exact)


def _forecast(done: int, reached: float, wanted: float) -> float:
    """Return the iterations that are left, if `rho` goes on falling as it has."""
    if not (0 < reached < 1 and wanted):
        return done
    return min(done * (math.log(wanted) / math.log(reached) - 1), _LONGEST_FORECAST)
