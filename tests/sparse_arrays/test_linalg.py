"""Solvers and eigenvalues on sparse arrays."""

import numpy as np
import pyamg
import pytest
import scipy.sparse
import scipy.sparse.linalg
from sparse_support import filled, normal, ours, poisson
from support import assert_normwise

import trnarray as xp

linalg = xp.sparse.linalg


@pytest.mark.parametrize("solve", [linalg.cg, linalg.gmres])
def test_krylov_solvers_run_on_the_device(strict, solve):
    scale = scipy.sparse.diags_array(np.geomspace(1, 30, 25))
    a, want = (scale @ poisson(5) @ scale).tocsr(), normal(25, float)
    with xp.profile() as p:
        x, info = solve(ours(a), a @ want, rtol=1e-13, M=linalg.jacobi(ours(a)))
    assert info == 0
    assert_normwise(x, want, 1e-10, np.float64)
    assert {r.route for r in p.records if r.op.startswith("sparse.matmul")} == {"nki"}


def test_jacobi_saves_iterations_and_refuses_a_zero():
    a = ours(scipy.sparse.csr_array(pyamg.gallery.load_example("unit_cube")["A"]))
    steps = [[], []]
    for M, seen in zip((None, linalg.jacobi(a)), steps, strict=True):
        assert linalg.cg(a, xp.ones(a.shape[0]), rtol=1e-10, M=M, callback=seen.append)[1] == 0
    assert len(steps[1]) < len(steps[0])
    with pytest.raises(ValueError, match="zero in row 1"):
        linalg.jacobi(xp.sparse.csr_array([[1.0, 2.0], [2.0, 0.0]]))


def test_spsolve_is_host_work(anywhere):
    a, want = poisson(6), normal((36, 2), float)
    with xp.profile() as p:
        x = linalg.spsolve(ours(a), xp.asarray(a @ want))
    assert (x.device, p.records[-1].route) == (anywhere, "host")
    assert_normwise(x, want, 1e-14)
    assert_normwise(linalg.spsolve(ours(a), ours(a)).toarray(), np.eye(36), 1e-14)


def assert_eigenpairs(a, values, vectors, want):
    values, vectors, eps = np.asarray(values), np.asarray(vectors), np.finfo(a.dtype).eps
    assert (values.dtype, vectors.dtype) == (a.real.dtype, a.dtype)
    size = abs(a).sum(axis=1).max()
    np.testing.assert_allclose(values, want, rtol=0, atol=100 * eps * size)
    assert abs(a @ vectors - vectors * values).max() <= 100 * eps * size
    assert abs(vectors.conj().T @ vectors - np.eye(len(want))).max() <= 100 * eps


def hermitian(n, dtype):
    half = filled(scipy.sparse.diags_array([1.0] * 3, offsets=[0, 1, 5], shape=(n, n)), dtype)
    return (half + half.conj().T).tocsr()


@pytest.mark.parametrize("device", ["cpu", "sim"])
@pytest.mark.parametrize("which", ["LM", "SM", "LA", "SA", "BE"])
def test_eigsh_finds_the_wanted_end(device, which):
    a = hermitian(40, float)
    every = np.linalg.eigvalsh(a.toarray())
    by_size = every[np.argsort(abs(every))]
    wanted = {"LM": by_size[-3:], "SM": by_size[:3], "LA": every[-3:], "SA": every[:3]}
    want = np.sort(wanted.get(which, every[[0, -2, -1]]))
    assert_eigenpairs(a, *linalg.eigsh(ours(a).to_device(device), 3, which=which, ncv=30), want)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_eigsh_runs_in_kernels(strict, dtype):
    a = hermitian(26, dtype)
    with xp.profile() as p:
        values, vectors = linalg.eigsh(ours(a), 2, which="LA")
    assert {r.route for r in p.records if r.op.startswith("sparse.matmul")} == {"nki"}
    assert_eigenpairs(a, values, vectors, np.linalg.eigvalsh(a.toarray().astype(complex))[-2:])


def test_eigsh_with_repeated_values_and_a_small_space(auto):
    grid = poisson(12)
    assert_eigenpairs(grid, *linalg.eigsh(ours(grid), 4), np.linalg.eigvalsh(grid.toarray())[-4:])
    assert_eigenpairs(
        grid, *linalg.eigsh(ours(grid), 3, which="SA"), np.linalg.eigvalsh(grid.toarray())[:3]
    )
    for diagonal in ([2.0] * 50, [1.0, 2.0, 3.0, 4.0], [0.0] * 30):
        a = scipy.sparse.diags_array(diagonal).tocsr()
        assert_eigenpairs(a, *linalg.eigsh(ours(a), 3), diagonal[-3:])


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_eigsh_shifts_and_reports_failure(device):
    a = poisson(15)
    b = ours(a).to_device(device)
    assert_eigenpairs(a, *linalg.eigsh(b, 1, sigma=0), np.linalg.eigvalsh(a.toarray())[:1])
    with pytest.raises(scipy.sparse.linalg.ArpackNoConvergence):
        linalg.eigsh(b, 4, which="SA", maxiter=1)
    with pytest.raises(ValueError, match="k must be from 1 to 224"):
        linalg.eigsh(b, 225)


@pytest.mark.parametrize("dense", [False, True])
def test_scipys_solvers_take_our_arrays(anywhere, dense):
    a, want = poisson(4, np.float32), normal(16, np.float32)
    operator, theirs = xp.asarray(a.toarray()) if dense else ours(a), scipy.sparse.linalg
    for solve in (theirs.cg, theirs.gmres, theirs.bicgstab, theirs.lsqr):
        assert_normwise(solve(operator, a @ want)[0], want, 1e-3)
    largest = theirs.eigsh(operator, 1, v0=want)[0]
    assert_normwise(largest, np.linalg.eigvalsh(a.toarray())[-1:], 1e-5)
