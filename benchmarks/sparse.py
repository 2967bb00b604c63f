"""Sparse times dense, in each of the three layouts."""

import timeit
from unittest import mock

import numpy as np
import scipy.sparse

import trnarray as xp
from trnarray import sparse
from trnarray._runtime.costs import FLOAT32_FLOPS, HBM_BYTES_PER_SECOND
from trnarray.sim import _chip, _kernel

from .harness import accelerator, measure, model


def poisson(side, dtype):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.kronsum(line, line, format="csr").astype(dtype)


def permuted(matrix):
    order = np.random.default_rng(0).permutation(matrix.shape[0])
    return matrix[order][:, order].sorted_indices()


def with_row_lengths(lengths):
    rng, n = np.random.default_rng(0), len(lengths)
    starts, steps = rng.integers(0, n, n), rng.integers(1, n // np.maximum(lengths, 1) + 1)
    rows, indptr = np.repeat(np.arange(n), lengths), np.append(0, np.cumsum(lengths))
    columns = (starts[rows] + steps[rows] * (np.arange(len(rows)) - indptr[rows])) % n
    return scipy.sparse.csr_array((np.ones(len(rows), np.float32), columns, indptr), (n, n))


def blocks(seed):
    rng = np.random.default_rng(seed)
    pattern = scipy.sparse.random_array((64, 64), density=0.1, format="csr", rng=rng)
    data = rng.standard_normal((pattern.nnz, 128, 128), np.float32)
    return scipy.sparse.bsr_array((data, pattern.indices, pattern.indptr), (8192, 8192))


def operand(matrix, *columns):
    return np.ones((matrix.shape[1], *columns), matrix.dtype)


def measured():
    for name, a, columns, target in [
        ("Poisson CSR, 10⁶ rows, float64", poisson(1000, np.float64), (), 1.1),
        ("permuted Poisson CSR, 64 columns", permuted(poisson(500, np.float32)), (64,), 1.1),
        ("BSR, 8192², a tenth of the blocks, 512 columns", blocks(0), (512,), 0.1),
    ]:
        yield _beside_scipy(f"sparse product, {name}", a, operand(a, *columns), target)


def _beside_scipy(name, a, values, target):
    ours, x = getattr(sparse, f"{a.format}_array")(a), xp.asarray(values)
    return measure(name, lambda: ours @ x, {"SciPy": lambda: a @ values}, target)


def _product(name, a, *columns, times_scipy=None, **options):
    """With `times_scipy`, SciPy is timed on this machine; the target is that share of its time."""
    ours, x = sparse.csr_array(a, device=accelerator()), operand(a, *columns)
    if times_scipy is not None:
        seconds = min(timeit.repeat(lambda: a @ x, number=1, repeat=3))
        options |= {"peer": ("SciPy on this CPU", seconds), "target": times_scipy * seconds or None}
    return model(f"sparse product, {name}", ours.matvec, [x], warm=True, **options)


def _conjugate_gradients(matrix):
    a = sparse.csr_array(matrix, device=accelerator())
    m = sparse.linalg.jacobi(a)
    return model(
        "100 iterations of cg with Jacobi's preconditioner, Poisson, 700² rows, float64",
        lambda b: sparse.linalg.cg(a, b, M=m, rtol=1e-10, maxiter=100)[0],
        [operand(matrix)],
        whole=True,
        values="host",
        warm=True,
    )


def modelled():
    grid = poisson(1000, np.float32)
    limit = 4 * 7 * grid.shape[0] / HBM_BYTES_PER_SECOND
    yield _product("Poisson, 10⁶ rows, float32", grid, limit=limit, target=0.25e-3)
    wide = grid.astype(np.float64)
    yield _product("Poisson, 10⁶ rows, float64", wide, times_scipy=0)
    yield _product("the same with entries of 53 bits", wide * np.pi, times_scipy=0)
    yield _conjugate_gradients(poisson(700, np.float64) * np.pi)
    shuffled = permuted(grid)
    for cost, share in [("the assumed gather cost", 1), ("a quarter of it", 0.25)]:
        # The model keeps the time of each program, so each cost gets programs of its own.
        with mock.patch.object(_chip, "GATHER_ROW_SECONDS", share * _chip.GATHER_ROW_SECONDS):
            _kernel._programs.clear()
            rows = [
                _product(f"permuted Poisson, at {cost}", shuffled, times_scipy=0),
                _product(f"the same, 64 columns, at {cost}", shuffled, 64, times_scipy=1 / 3),
            ]
        yield from rows
    _kernel._programs.clear()
    skewed = np.minimum(np.random.default_rng(0).zipf(2.0, 200_000), 100_000)
    mean, extra = divmod(skewed.sum(), len(skewed))
    even = _product("uniform rows", with_row_lengths(mean + (np.arange(len(skewed)) < extra)))
    yield even
    yield _product(
        "power-law rows, as many entries", with_row_lengths(skewed), target=2 * even.seconds
    )
    yield _product(
        "8192², a tenth of the 128² blocks, 512 columns, float32",
        blocks(0),
        512,
        limit=2 * 410 * 128 * 128 * 512 / FLOAT32_FLOPS,
        target=0.28e-3,
        peer=("trnsparse, with its launch", 0.67e-3),
    )
