"""Sparse times dense: the operations, and the layouts that a matrix keeps for them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.linalg import get_blas_funcs

from .._array.array import Array
from .._array.convert import adopt
from .._array.dtypes import DType, Values
from .._context import profile
from .._context.context import CONTEXT
from .._context.errors import Declined
from .._context.settings import setting
from .._ops.copy.fill import ZEROS
from .._runtime import costs
from .._runtime.device import CPU, Device
from .._schedule import host_costs, routes
from .._schedule.dispatch import apply
from .._schedule.op import Op, Sample, Sampler
from ._banded import Banded
from ._blocks import SIDE, Blocks, NotFinite
from ._entries import DTYPES, Matrix, product_dtype
from ._panels import Panels
from ._rows import Rows

Layout = Banded | Blocks | Panels | Rows

_LAYOUT_SECONDS = 30e-9  # For each entry and row.
_STRUCTURE_SECONDS = 5e-9
_BLAS_WORK = 1 << 13  # Multiply-adds in one block, from which a call of BLAS repays itself.
_BLAS_SPEEDUP = 10


def record_host_work(name: str, matrix: Matrix, each: float = _STRUCTURE_SECONDS) -> None:
    """Enter work on the structure of `matrix` in the open profiles. `strict` allows it."""
    if CONTEXT.get().profiles:
        seconds = each * (matrix.nnz + matrix.shape[0])
        what = f"{matrix.format} {matrix.dtype}{list(matrix.shape)}"
        profile.charge(modelled_seconds=seconds, host_seconds=seconds)
        profile.record(f"sparse.{name}", what, "host", "the structure is the host's work", seconds)


def layout_seconds(matrix: Matrix) -> float:
    """Return about what the host takes to lay `matrix` out."""
    return float(_LAYOUT_SECONDS * (matrix.nnz + matrix.shape[0]))


def record_layout(matrix: Matrix) -> None:
    """Enter that in the open profiles."""
    record_host_work("layout", matrix, _LAYOUT_SECONDS)


def _uses_blas(matrix: Matrix, x: Any) -> bool:
    return (
        matrix.format == "bsr"
        and x.ndim == 2
        and x.shape[1] > 1
        and x.dtype in DTYPES
        and math.prod(matrix.blocksize) * x.shape[1] >= _BLAS_WORK
    )


def _on_host(x: Values, *arrays: Values, matrix: Matrix, **params: Any) -> Values:
    if not _uses_blas(matrix, x):
        y = matrix @ x
        return y if y.ndim else np.reshape(y, 1)  # For one row, COO gives a scalar.
    (height, width), columns = matrix.blocksize, x.shape[1]
    y = np.zeros((matrix.shape[0], columns), x.dtype)
    # Transposed, row-major blocks are Fortran's, and BLAS adds into the result where it lies.
    sums, panels = y.reshape(-1, height, columns).mT, x.reshape(-1, width, columns).mT
    blocks, gemm = matrix.data.astype(x.dtype, copy=False).mT, get_blas_funcs("gemm", dtype=x.dtype)
    rows = np.repeat(np.arange(len(sums)), np.diff(matrix.indptr))
    for block, row, column in zip(blocks, rows.tolist(), matrix.indices.tolist(), strict=True):
        gemm(1, panels[column], block, 1, sums[row], overwrite_c=True)
    return y


def _multiply_adds(x: Any, *arrays: Any, matrix: Matrix, **params: Any) -> float:
    """Further columns share the indices and fill vector registers, so each counts for less."""
    columns = math.prod(x.shape[1:])
    work = (matrix.nnz + matrix.shape[0]) * (1 + (columns - 1) / 3)
    return work / _BLAS_SPEEDUP if _uses_blas(matrix, x) else work


def _canonical(matrix: Matrix, dtype: DType) -> Matrix:
    """Return a CSR copy with sorted indices and no duplicates, which are summed in `dtype`."""
    copy = matrix.copy()
    copy.data = copy.data.astype(dtype, copy=False)
    rows = copy.tocsr()
    rows.sum_duplicates()
    return rows


def _best_layout(matrix: Matrix) -> tuple[Layout, list[Values]]:
    blocked = Blocks if matrix.dtype == np.float32 else Panels
    return Banded.of(matrix) or blocked.of(matrix) or Rows.of(matrix)


class Laid(NamedTuple):
    """A layout with its arrays."""

    layout: Layout | None
    arrays: list[Array]


class Diagonal(NamedTuple):
    """All the entries of a diagonal matrix, the largest of their sizes, and the least real part."""

    entries: Array
    largest: float
    least: float


class Layouts:
    """What one matrix keeps for its products, by dtype, for as long as its values stay."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._kept: dict[tuple[DType, bool], Laid] = {}
        self._diagonals: dict[DType, Diagonal | None] = {}
        self._spent = 0.0
        self.expected = 1
        """How many products the next one stands for. A solver knows that more will follow."""
        self.iterations = 0
        self.for_rounds: tuple[Any, ...] | None = None
        """The layout for rounds of conjugate gradients, which those `iterations` have earned."""
        self.source: Matrix = None
        """The matrix, once it has been multiplied on an accelerator, where changes are noticed."""

    def get(self, matrix: Matrix, dtype: DType, gathered: bool = False) -> Laid:
        """Return the best layout, or the one that gathers."""
        if (dtype, gathered) not in self._kept:
            layout, arrays = (Rows.of if gathered else _best_layout)(_canonical(matrix, dtype))
            record_layout(matrix)
            self._kept[dtype, gathered] = Laid(layout, [adopt(a, self.device) for a in arrays])
        return self._kept[dtype, gathered]

    def diagonal(self, matrix: Matrix, dtype: DType) -> Diagonal | None:
        """Return the entries of a square matrix that fills its diagonal and stores nothing else."""
        if not 0 < matrix.nnz == matrix.shape[0]:
            return None
        if dtype not in self._diagonals:
            values = matrix.diagonal().astype(dtype)
            record_host_work("diagonal", matrix)
            bounds = float(abs(values).max()), float(values.real.min())
            found = Diagonal(adopt(values, self.device), *bounds)
            self._diagonals[dtype] = found if values.all() else None
        return self._diagonals[dtype]

    def offer(self, matrix: Matrix, x: Array) -> Laid:
        """Return the layout for a product with `x`, if the device might take it.

        Under `auto` it is built once the products on the host have taken as long as building will.
        """
        placement, self.source = setting("placement"), matrix
        if placement == "host" or x.dtype not in DTYPES or not x.size or not matrix.shape[0]:
            return Laid(None, [])
        if (
            placement == "auto"
            and not CONTEXT.get().in_route
            and (x.dtype, False) not in self._kept
        ):
            seconds = host_costs.host_seconds(
                GATHERED.name, x.dtype, _multiply_adds(x, matrix=matrix)
            )
            lost = seconds + x._storage.download_seconds(x._view) - costs.LAUNCH_SECONDS
            self._spent += self.expected * max(0.0, lost)
            self.expected = 1
            if self._spent < layout_seconds(matrix):
                return Laid(None, [])
        return self.get(matrix, x.dtype)


def _on_device(
    x: Array, *arrays: Array, matrix: Matrix, layout: Layout | None, kept: Layouts | None = None
) -> Array:
    shape = (matrix.shape[0], *x.shape[1:])
    if not x.size or not shape[0]:
        return apply(ZEROS, shape=shape, dtype=x.dtype)
    if x.dtype not in DTYPES:
        raise Declined(f"no kernel multiplies sparse {x.dtype} matrices")
    if layout is None:
        raise Declined("not yet worth laying the matrix out for the device")
    columns = routes.restride(x, lambda values: values[:, None]) if x.ndim == 1 else x
    try:
        y = layout.multiply(columns, *arrays)
    except NotFinite:
        rows, others = (kept or Layouts(x.device)).get(matrix, x.dtype, gathered=True)
        assert rows is not None
        y = rows.multiply(columns, *others)
    return routes.restride(y, lambda values: values.reshape(shape))


def _sample(pattern: Callable[[Sampler], Matrix], build: Any, make: Sampler) -> Sample:
    matrix = pattern(make)
    dtype = product_dtype(make.dtype, make.dtype)
    matrix.data = make(*matrix.data.shape).astype(dtype)
    found = build(_canonical(matrix, dtype)) if dtype in DTYPES else None
    layout, arrays = found or (None, [])
    return (make(matrix.shape[1]).astype(dtype), *arrays), {"matrix": matrix, "layout": layout}


def sample_band(make: Sampler) -> Matrix:
    """Return the pattern of a five-point stencil."""
    n = max(2, make.n) ** 2 // 2
    offsets = sorted({-(make.n // 2), -1, 0, 1, make.n // 2})
    return scipy.sparse.diags_array([1.0] * len(offsets), offsets=offsets, shape=(n, n)).tocsr()


def _scattered(make: Sampler) -> Matrix:
    n = 12 + make.n**2 // 8
    lengths = make.rng.integers(0, 12, n)
    rows = np.repeat(np.arange(n), lengths)
    columns = (rows + make.rng.integers(0, 4 * make.n + 12, len(rows))) % n
    return scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n, n))


def _blocked(make: Sampler) -> Matrix:
    n = max(2, make.n // SIDE)
    return scipy.sparse.kron(np.tri(n), np.ones((SIDE, SIDE)), format="csr")


def _operation(name: str, pattern: Callable[[Sampler], Matrix], build: Any) -> Op:
    sample = functools.partial(_sample, pattern, build)
    return Op(name, _on_host, _on_device, work=_multiply_adds, sample=sample)


GATHERED = _operation("sparse.matmul", _scattered, Rows.of)
BANDED = _operation("sparse.matmul, banded", sample_band, Banded.of)
BLOCKED = _operation("sparse.matmul, blocks", _blocked, _best_layout)
_OPERATIONS: dict[type, Op] = {Banded: BANDED, Blocks: BLOCKED, Panels: BLOCKED}


def multiply(matrix: Matrix, x: Array, kept: Layouts) -> Array:
    """Return `matrix @ x`, for a vector or matrix `x` that has the dtype of the result."""
    if x.device is CPU:
        return apply(GATHERED, x, matrix=matrix)
    layout, arrays = kept.offer(matrix, x)
    op = _OPERATIONS.get(type(layout), GATHERED)
    return apply(op, x, *arrays, matrix=matrix, layout=layout, kept=kept)
