import numpy as np
import pytest
import scipy.linalg
from linalg_support import (
    DTYPES,
    adjoint,
    assert_orthonormal,
    assert_product,
    diagonal,
    eps,
    general,
    hermitian,
    normal,
)
from support import assert_normwise, assert_same, wide

import trnarray as xp

la = xp.linalg
full = pytest.mark.full
KINDS = [
    "plain",
    "graded",
    "ill",
    "one large",
    "repeated",
    "clustered",
    "deficient",
    "huge",
    "tiny",
]


def cases(*quick):
    return [
        pytest.param(kind, dtype, marks=[] if (kind, dtype) in quick else [full])
        for dtype in DTYPES
        for kind in KINDS
    ]


def check_eigh(a):
    w, v = map(np.asarray, la.eigh(xp.asarray(a)))
    assert np.all(np.diff(w) >= 0) and w.dtype.kind == "f" and v.dtype == a.dtype
    assert_orthonormal(v)
    assert_product(a, v, diagonal(w), v.mT.conj())


def check_svd(a, full_matrices=False):
    u, s, vh = map(np.asarray, la.svd(xp.asarray(a), full_matrices))
    want = np.linalg.svd(a, full_matrices)
    assert [(x.shape, x.dtype) for x in (u, s, vh)] == [(x.shape, x.dtype) for x in want]
    assert np.all(np.diff(s) <= 0) and np.all(s >= 0)
    assert_orthonormal(u)
    assert_orthonormal(vh.mT)
    k = s.shape[-1]
    assert_product(a, u[..., :k], diagonal(s), vh[..., :k, :])


@pytest.mark.parametrize(
    ("kind", "dtype"),
    cases(*((k, np.float32) for k in KINDS), *(("graded", d) for d in DTYPES[:3])),
)
@pytest.mark.parametrize(
    "shape", [(70, 70), (400, 24), *(pytest.param(s, marks=full) for s in [(90, 40), (40, 90)])]
)
def test_qr(unguarded, kind, dtype, shape):
    a = general(kind, *shape, dtype)
    q, r = map(np.asarray, la.qr(xp.asarray(a)))
    assert_same(r, np.triu(r))
    assert not np.diag(r).imag.any()
    assert_orthonormal(q)
    assert_product(a, q, r)


@pytest.mark.parametrize("shape", [(2, 50, 35), (2, 35, 50), (100, 4), (1, 1)])
def test_qr_modes_with_a_column_of_zeros(strict, shape):
    a = normal(shape, np.float32)
    a[..., -1] = 0
    for mode in ("reduced", "complete"):
        q, r = la.qr(xp.asarray(a), mode)
        assert (q.shape, r.shape) == tuple(x.shape for x in np.linalg.qr(a, mode))
        assert_orthonormal(q)
        assert_product(a, q, r)
    got = abs(np.asarray(la.qr(xp.asarray(a), "r")))
    np.testing.assert_allclose(got, abs(np.linalg.qr(a, "r")), atol=1e-4, strict=True)


@pytest.mark.parametrize("n", [2, 33, pytest.param(128, marks=full)])
def test_small_float32_eigh_is_all_in_kernels(unguarded, n):
    members = [hermitian(kind, n, np.float32, signs) for kind in KINDS for signs in (False, True)]
    members += [np.zeros((n, n)), np.eye(n), np.ones((n, n)), np.eye(n)[::-1]]
    members += [2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)]
    with xp.profile() as p:
        check_eigh(np.stack(members).astype(np.float32))
    assert {record.route for record in p.records} == {"nki"}


@pytest.mark.parametrize(
    ("kind", "dtype"),
    cases(("graded", np.float32), ("repeated", np.complex64), ("plain", np.float64)),
)
def test_eigh_by_divide_and_conquer(unguarded, kind, dtype):
    check_eigh(hermitian(kind, 130 if dtype is np.float32 else 30, dtype, signs=True))


def test_divide_and_conquer_with_structure_in_a_stack(unguarded):
    n = 25
    members = [np.zeros((n, n)), np.eye(n), np.diag(np.arange(n)), np.ones((n, n)), np.eye(n)[::-1]]
    check_eigh(np.stack(members).astype(np.complex64))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_eigh_reads_one_triangle(anywhere, dtype):
    a = normal((9, 9), dtype)
    for triangle in "LU":
        want = np.linalg.eigvalsh(a, triangle)
        assert_normwise(la.eigvalsh(xp.asarray(a), triangle), want, 1e-5, np.float32)
        assert_normwise(la.eigh(xp.asarray(a), triangle).eigenvalues, want, 1e-5)
        assert_normwise(
            la.eigh(xp.asarray(a), lower=triangle == "L", eigvals_only=True), want, 1e-5
        )


@pytest.mark.parametrize("type", [1, 2, 3])
def test_generalised_eigh(anywhere, type):
    a, b = normal((12, 12), np.complex64), np.tril(hermitian("plain", 12, np.complex64))
    w, v = la.eigh(xp.asarray(a), xp.asarray(b), type=type, subset_by_index=[2, 7])
    want_w, want_v = scipy.linalg.eigh(a, b, type=type, subset_by_index=[2, 7])
    assert_normwise(w, want_w, 1e-5, np.float32)
    assert_normwise(abs(v), abs(want_v), 1e-4, np.float32)
    got = la.eigh(xp.asarray(a), b, type=type, subset_by_value=[0, np.inf], eigvals_only=True)
    assert_normwise(got, scipy.linalg.eigh(a, b, type=type, subset_by_value=[0, np.inf])[0], 1e-5)
    with pytest.raises(la.LinAlgError):
        la.eigh(xp.asarray(a), -b)


@pytest.mark.parametrize(
    ("kind", "dtype"), cases(*((k, np.float32) for k in KINDS), ("deficient", np.complex64))
)
def test_svd(unguarded, kind, dtype):
    check_svd(general(kind, 40, 24, dtype))


@pytest.mark.parametrize("shape", [(2, 6, 9), (100, 5), (1, 1)])
def test_full_svd_with_exact_zeros(strict, shape):
    a = normal(shape, np.float32)
    a[..., 0] = 0
    check_svd(a, full_matrices=True)


@pytest.mark.parametrize("shape", [(9, 9), (12, 7), (7, 12)])
@pytest.mark.parametrize("side", ["left", "right"])
def test_polar(strict, shape, side):
    a = normal(shape, np.complex64)
    for got, want in zip(la.polar(xp.asarray(a), side), scipy.linalg.polar(a, side), strict=True):
        assert_normwise(got, want, 1e-5, np.complex64)


@pytest.mark.parametrize("kind", ["plain", "deficient"])
@pytest.mark.parametrize("shape", [(20, 9), (9, 20)])
def test_what_follows_from_the_svd(strict, kind, shape):
    a, b = general(kind, *shape, np.complex64), normal((shape[0], 2), np.complex64)
    x = xp.asarray(a)
    assert_same(la.matrix_rank(x), np.linalg.matrix_rank(a))
    assert_same(la.matrix_rank(x, 0.7), np.linalg.matrix_rank(a, 0.7))
    assert_normwise(la.pinv(x), np.linalg.pinv(a, rtol=None), 1e-5, np.complex64)
    for got, want in zip(la.lstsq(x, b, 1e-5), np.linalg.lstsq(a, b, 1e-5), strict=True):
        np.testing.assert_allclose(np.asarray(got), want, rtol=1e-5, atol=1e-5, strict=True)
    if kind == "plain":
        assert_normwise(la.cond(x), np.linalg.cond(a), 1e-5, np.float32)


@pytest.mark.parametrize("dtype", [*DTYPES[:3], pytest.param(np.complex128, marks=full)])
def test_expm_scales_each_member_for_itself(strict, dtype):
    a = normal((3, 12, 12), dtype) * np.array([1e-3, 0.3, 2], np.float32)[:, None, None]
    for got, member in zip(np.asarray(la.expm(xp.asarray(a))), a, strict=True):
        assert_normwise(got, scipy.linalg.expm(wide(member)), 200 * eps(dtype), dtype)


def test_expm_is_not_misled_by_a_large_corner(strict):
    a = np.array([[1, 1e4], [0, -1]], np.float32)
    assert_normwise(la.expm(xp.asarray(a)), scipy.linalg.expm(wide(a)), 1e-6)


@pytest.mark.parametrize("kind", ["plain", "huge", "graded"])
def test_inv_sqrt_spd(anywhere, kind):
    a = hermitian(kind, 20, np.complex64)
    root = la.inv_sqrt_spd(xp.asarray(np.tril(a)))
    w, v = np.linalg.eigh(wide(a))
    assert_normwise(root, (v / np.sqrt(w)) @ adjoint(v), 20 * eps(a.dtype) * w[-1] / w[0], a.dtype)
    with pytest.raises(la.LinAlgError):
        la.inv_sqrt_spd(xp.asarray(hermitian("plain", 20, np.complex64, signs=True)))
