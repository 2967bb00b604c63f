import numpy as np
import pytest
import scipy.linalg
from linalg_support import (
    DTYPES,
    adjoint,
    assert_product,
    assert_solves,
    eps,
    general,
    hermitian,
    normal,
)
from support import assert_normwise, assert_same, wide

import trnarray as xp

la = xp.linalg
full = pytest.mark.full
KINDS = ["plain", "graded", "ill", "one small", "one large", "huge", "tiny"]
QUICK = [("graded", np.float64), ("graded", np.complex64)]
CASES = [
    pytest.param(kind, dtype, marks=[] if dtype is np.float32 or (kind, dtype) in QUICK else [full])
    for dtype in DTYPES
    for kind in KINDS
]
N = 70  # Two whole blocks and a ragged one.


@pytest.mark.parametrize(("kind", "dtype"), CASES)
def test_cholesky(unguarded, kind, dtype):
    a = hermitian(kind, N, dtype)
    if kind == "one large":
        a += (100 * eps(dtype) * np.eye(N)).astype(dtype)
    factor = np.asarray(la.cholesky(xp.asarray(np.where(np.tri(N), a, np.nan))))
    assert_same(factor, np.tril(factor))
    assert np.all(np.diag(factor).real > 0) and not np.diag(factor).imag.any()
    assert_product(a, factor, factor.conj().T)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_cho_factor_and_cho_solve_of_a_stack(strict, lower, dtype):
    a = np.stack([hermitian(kind, 40, dtype) for kind in ("plain", "graded", "repeated")])
    b = normal((40, 9), dtype)
    factor = la.cho_factor(xp.asarray(a), lower)
    assert factor[1] is lower
    assert_normwise(factor[0][0], scipy.linalg.cholesky(a[0], lower), 1e-6, dtype)
    assert_solves(a, la.cho_solve(factor, b), b)


@pytest.mark.parametrize("n", [129, 300, pytest.param(700, marks=full)])
def test_float32_cholesky_over_several_tiles(unguarded, n):
    a = hermitian("graded", n, np.float32)
    factor = np.asarray(la.cholesky(xp.asarray(a), upper=True))
    assert_product(a, factor.T, factor)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("row", [0, 35, N - 1])
@pytest.mark.parametrize("pivot", [0, 1e-4])
def test_cholesky_refuses_one_indefinite_member(strict, dtype, row, pivot):
    a = np.stack([hermitian("plain", N, dtype)] * 2)
    a[1, row, row] = pivot
    with pytest.raises(la.LinAlgError):
        la.cholesky(xp.asarray(a))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bad_scaling_costs_no_digits(strict, dtype):
    scales = 2.0 ** np.random.default_rng(0).integers(-25, 25, (2, N, 1))
    rows, columns = scales.astype(dtype)
    a, x = hermitian("plain", N, dtype), normal((N, 8), dtype)
    tolerance = 50 * eps(dtype)
    factor = la.cholesky(xp.asarray(rows * a * rows.T))
    assert_normwise(np.asarray(factor) / rows, np.linalg.cholesky(wide(a)), tolerance)
    b = rows * (a @ x)
    assert_normwise(np.asarray(la.cho_solve((factor, True), b)) * rows, x, tolerance)
    scaled = xp.asarray(rows * a * columns.T)
    if dtype is np.float64:
        assert_normwise(np.asarray(la.solve(xp.asarray(rows * a), b)), x, tolerance)
    want = np.linalg.slogdet(wide(a))[1] + np.log(scales).sum()
    assert abs(float(la.slogdet(scaled).logabsdet) - want) < 1e6 * eps(dtype)


@pytest.mark.parametrize(("kind", "dtype"), CASES)
def test_solve(kind, dtype):
    a = general(kind, N, N, dtype)
    b = a @ normal((N, 6), dtype)
    # The host decides whether a matrix as near to singular as this is refused.
    with xp.config(device="sim", placement="device" if kind in ("ill", "one large") else "strict"):
        assert_solves(a, la.solve(xp.asarray(a), b), b)


@pytest.mark.parametrize("digits", [3, 11])
def test_float64_solve_is_backward_stable_with_or_without_refinement(strict, digits):
    u, _, vh = np.linalg.svd(normal((N, N), np.float64))
    a = (u * np.logspace(0, -digits, N)) @ vh
    b = normal((N,), np.float64)
    assert_solves(a, la.solve(xp.asarray(a), b), b)


def test_a_matrix_that_many_right_hand_sides_share_is_factored_once(strict):
    a, b = normal((40, 40), np.float32), normal((3, 2, 40, 1), np.float32)
    with xp.profile() as p:
        x = la.solve(xp.asarray(a), b)
    assert_normwise(x, np.linalg.solve(a, b), 1e-6, np.float32)
    with xp.profile() as columns:
        la.solve(xp.asarray(a), b.reshape(6, 40).T)
    assert p.bytes_to_host == columns.bytes_to_host
    assert_solves(a, la.lu_solve(la.lu_factor(xp.asarray(a)), b), b)


def test_solve_broadcasts_and_promotes(strict):
    a, b = normal((2, 1, 5, 5), np.float32), np.arange(30).reshape(3, 5, 2)
    assert_normwise(la.solve(xp.asarray(a), b), np.linalg.solve(a, b), 1e-13, np.float64)
    v = normal((5,), np.complex64)
    assert_normwise(la.solve(xp.asarray(a), v), np.linalg.solve(a, v), 1e-5, np.complex64)


@pytest.mark.parametrize("dtype", [*DTYPES[:3], pytest.param(np.complex128, marks=full)])
def test_inverse_and_determinant(strict, dtype):
    a = normal((2, 40, 40), dtype) / 4
    assert_solves(a, la.inv(xp.asarray(a)), np.eye(40))
    sign, logarithm = la.slogdet(xp.asarray(a))
    want = np.linalg.slogdet(a)
    assert_normwise(sign, want.sign, 2000 * eps(dtype), dtype)
    assert_normwise(logarithm, want.logabsdet, 2000 * eps(dtype), want.logabsdet.dtype)
    assert_normwise(la.det(xp.asarray(a)), np.linalg.det(a), 2000 * eps(dtype), dtype)


@pytest.mark.parametrize("column", [0, 40, N - 1])
def test_a_zero_pivot_is_refused(strict, column):
    a = normal((2, N, N), np.float32) / 8
    a[1, :, column] = 0
    x = xp.asarray(a)
    for call in (la.inv, lambda m: la.solve(m, np.ones(N, np.float32))):
        with pytest.raises(la.LinAlgError):
            call(x)
    assert [float(part[1]) for part in (la.det(x), *la.slogdet(x))] == [0, 0, -np.inf]
    with pytest.warns(scipy.linalg.LinAlgWarning):
        la.lu_factor(x[1])


def test_the_host_judges_a_matrix_that_is_singular_but_for_rounding():
    a = np.array([[1, 1], [1, 1 + 2**-52]])
    with (
        xp.config(device="sim", placement="strict"),
        pytest.raises(xp.PlacementError, match="working precision"),
    ):
        la.inv(xp.asarray(a))


@pytest.mark.parametrize(("kind", "dtype"), CASES)
@pytest.mark.parametrize(
    "shape", [(100, 40), pytest.param((N, N), marks=full), pytest.param((40, 100), marks=full)]
)
def test_lu_factor(strict, kind, dtype, shape):
    a = general(kind, *shape, dtype)
    packed, swaps = map(np.asarray, la.lu_factor(xp.asarray(a)))
    assert swaps.dtype == np.int32
    for row, other in enumerate(swaps):
        a[[row, other]] = a[[other, row]]
    k = min(shape)
    lower = np.tril(packed[:, :k], -1) + np.eye(shape[0], k, dtype=dtype)
    assert np.abs(lower).max() <= 1.5
    assert_product(a, lower, np.triu(packed[:k]))


@pytest.mark.parametrize("trans", [0, 1, 2])
def test_lu_solve(anywhere, trans):
    a, b = normal((2, 40, 40), np.complex64), normal((40, 7), np.complex64)
    factors = la.lu_factor(xp.asarray(a))
    assert_solves([a, a.mT, a.mT.conj()][trans], la.lu_solve(factors, b, trans), b)
    with pytest.raises(ValueError, match="pivot"):
        la.lu_solve((factors[0], np.full((2, 40), 40, np.int32)), b)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("trans", ["N", "T", "C"])
@pytest.mark.parametrize("unit", [False, True])
def test_solve_triangular_reads_one_triangle(strict, lower, trans, unit):
    a, b = normal((40, 40), np.complex64) / 4, normal((40, 7), np.complex64)
    used = np.tri(40, k=-unit, dtype=bool) if lower else np.tri(40, k=-unit, dtype=bool).T
    t = (np.where(used, a, 0) + unit * np.eye(40)).astype(np.complex64)
    given = xp.asarray(np.where(used, a, np.nan))
    x = la.solve_triangular(given, b, trans, lower, unit, check_finite=False)
    assert_solves({"N": t, "T": t.T, "C": adjoint(t).astype(t.dtype)}[trans], x, b)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [1, 9])
@pytest.mark.parametrize("off_diagonal", [-0.2, -0.3, -1])
def test_solve_triangular_is_stable_where_the_inverse_is_not(strict, dtype, columns, off_diagonal):
    t = (np.eye(40) + off_diagonal * np.tri(40, k=-1)).astype(dtype)
    b = t @ normal((40, columns), dtype)
    assert_solves(t, la.solve_triangular(xp.asarray(t), b, lower=True), b)


def test_solve_triangular_refuses_a_zero_on_the_diagonal(strict):
    with pytest.raises(la.LinAlgError):
        la.solve_triangular(xp.asarray(np.diag([1.0, 0.0])), np.ones(2))
