"""Matrices and checks that the sparse tests share."""

import numpy as np
import scipy.sparse

import trnarray as xp
from trnarray import sparse

FLOATS = [np.float32, np.float64, np.complex64, np.complex128]


def normal(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *np.atleast_1d(shape)))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def filled(pattern, dtype, seed=1):
    """The pattern as CSR, with random values."""
    matrix = scipy.sparse.csr_array(pattern, copy=True)
    matrix.data = normal(matrix.nnz, dtype, seed)
    return matrix


def poisson(side, dtype=np.float64):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.kronsum(line, line, format="csr").astype(dtype)


def with_row_lengths(lengths, columns, seed=0):
    """Ones at random columns, unsorted, and now and then repeated."""
    indptr = np.append(0, np.cumsum(lengths))
    indices = np.random.default_rng(seed).integers(0, columns, indptr[-1])
    shape = (len(lengths), columns)
    return scipy.sparse.csr_array((np.ones(len(indices), np.float32), indices, indptr), shape)


def block_pattern(down, across, density, seed=0):
    rng = np.random.default_rng(seed)
    pattern = scipy.sparse.random_array((down, across), density=density, format="csr", rng=rng)
    data = rng.standard_normal((pattern.nnz, 128, 128), np.float32)
    shape = (128 * down, 128 * across)
    return scipy.sparse.bsr_array((data, pattern.indices, pattern.indptr), shape)


def ours(matrix):
    return getattr(sparse, f"{matrix.format}_array")(matrix)


def assert_product(got, a, x, units=4):
    """Each element is within `units` eps of |A||x|, against a product in long double."""
    got, dtype = np.asarray(got), np.result_type(a.dtype, x.dtype)
    wide = np.clongdouble if dtype.kind == "c" else np.longdouble
    a = scipy.sparse.coo_array(a, copy=True)
    a.data, x = a.data.astype(wide), x.astype(wide)
    want = np.atleast_1d(a @ x)
    a.data = abs(a.data)
    assert (got.shape, got.dtype) == (want.shape, dtype)
    bound = units * np.finfo(dtype).eps * (a @ abs(x)) + np.finfo(dtype).smallest_subnormal
    assert (abs(got - want) <= bound).all()


def device_product(a, x):
    """Return `a @ x` under `strict`, and the kernel modules that computed it."""
    with xp.config(device="sim", placement="strict"), xp.profile() as p:
        y = np.asarray(ours(a) @ xp.asarray(x))
    names = {program[0].partition(".")[0] for program in p._programs}
    return y, {name.removeprefix("sparse_") for name in names if name.startswith("sparse_")}
