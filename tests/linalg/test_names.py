"""NumPy's signatures and errors, the BLAS names, and input that is not finite."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
from linalg_support import hermitian, normal
from support import assert_normwise, assert_same

import trnarray as xp

la, blas = xp.linalg, xp.linalg.blas
A, B, C = (normal((6, 6), np.complex64, seed) for seed in range(3))
U, V = (normal((6,), np.complex64, seed) for seed in range(2))


def agree(got, want):
    pairs = zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]
    for ours, theirs in pairs:
        theirs = np.asarray(theirs)
        scale = np.abs(theirs).max(initial=0)
        np.testing.assert_allclose(np.asarray(ours), theirs, 0, 1e-4 * scale, strict=True)


def test_every_name_of_numpy_is_there():
    assert set(np.linalg.__all__) <= set(la.__all__)


def test_importing_does_not_load_scipy():
    code = "import sys, trnarray.linalg; assert 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "call",
    [
        *(lambda m, p=p: m.norm(A, p) for p in (None, "fro", "nuc", 1, -2, np.inf)),
        lambda m: m.norm(A.reshape(2, 3, 6), 2, (2, 0), True),
        lambda m: m.norm(A, 1, axis=0),
        *(lambda m, p=p: m.cond(A, p) for p in (None, -2, 1, "fro")),
        *(lambda m, n=n: m.matrix_power(A, n) for n in (0, 1, 5, -2)),
        lambda m: m.multi_dot([U, A, B[:, :2], C[:2], V]),
        lambda m: m.multi_dot([A, V]),
        lambda m: m.tensorsolve(A.reshape(6, 2, 3), V),
        lambda m: m.tensorsolve(A.reshape(2, 6, 3), V, axes=(0, 2)),
        lambda m: m.tensorinv(A.reshape(2, 3, 6)),
        lambda m: m.svd(A, compute_uv=False),
        lambda m: m.svd(A, hermitian=True)[1],
        lambda m: m.eigh(A, UPLO="u")[0],
        lambda m: m.qr(A, "raw"),
        lambda m: m.pinv(A, 0.5),
        lambda m: m.pinv(A + A.T.conj(), hermitian=True),
        lambda m: m.matrix_rank(V),
        lambda m: m.matrix_rank(np.stack([A, B]), rtol=np.array([0.3, 0.5])),
        lambda m: m.lstsq(A[:, :4], V, rcond=-1),
        lambda m: m.det(np.eye(3, dtype=int)[::-1]),
        lambda m: m.inv(np.zeros((0, 3, 3))),
        lambda m: m.det(np.zeros((0, 0))),
        lambda m: m.solve(A.astype(">c8")[::-1].T, V[::-1]),
    ],
)
def test_numpys_arguments_give_numpys_results(anywhere, call):
    agree(call(la), call(np.linalg))


@pytest.mark.parametrize(
    "call",
    [
        lambda m: m.inv(A[:2]),
        lambda m: m.det(V),
        lambda m: m.cholesky(A.real.astype(np.float16)),
        lambda m: m.solve(A, V[:2]),
        lambda m: m.solve(np.stack([A, A]), np.stack([A, A, A])),
        lambda m: m.qr(A, "thin"),
        lambda m: m.eigh(A, "X"),
        lambda m: m.norm(V, "nuc"),
        lambda m: m.norm(A, 2, (0, 0)),
        lambda m: m.lstsq(A, V[:2]),
        lambda m: m.matrix_rank(A, 1.0, rtol=1.0),
        lambda m: m.pinv(A, 1.0, rtol=1.0),
        lambda m: m.matrix_power(A, 1.5),
        lambda m: m.matrix_power(A[:2], 2),
        lambda m: m.multi_dot([A]),
        lambda m: m.tensorsolve(A[:2], V[:2]),
    ],
)
def test_bad_calls_raise_what_numpy_does(anywhere, call):
    with pytest.raises((TypeError, ValueError)) as want:
        call(np.linalg)
    with pytest.raises(want.type):
        call(la)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    "name",
    [
        "cholesky",
        "inv",
        "det",
        "qr",
        "eigh",
        "svd",
        "svdvals",
        "pinv",
        "polar",
        "expm",
        "inv_sqrt_spd",
        "lu_factor",
        "lstsq",
        "cond",
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_number_that_is_not_finite_ends_alike_everywhere(name, bad):
    def outcome(device):
        a = hermitian("plain", 6, np.float32)
        a[3, 0] = a[0, 3] = bad
        with xp.config(device=device, placement="device"):
            try:
                result = getattr(la, name)(xp.asarray(a), *[np.ones(6)] * (name == "lstsq"))
            except ValueError as error:
                return str(error)
        return np.concatenate(
            [np.ravel(x) for x in (result if isinstance(result, tuple) else [result])]
        )

    want = outcome("cpu")
    assert_same(outcome("sim"), want)
    if np.isnan(bad):  # With an infinity, an inverse can have a finite limit.
        assert isinstance(want, str) or np.isnan(want).any()


def test_results_share_nothing_with_their_operands(strict):
    for n in (1, 4):
        x = xp.asarray(np.eye(n, dtype=np.float32))
        for name in ("cholesky", "inv", "qr", "eigh", "svd", "polar", "expm", "lu_factor"):
            result = getattr(la, name)(x)
            for part in result if isinstance(result, tuple) else [result]:
                assert np.asarray(part).flags.forc
                part[...] = 7
            assert_same(x, np.eye(n, dtype=np.float32))


def test_vector_blas(anywhere):
    reference = scipy.linalg.blas
    agree(blas.axpy(2j, U, V), reference.caxpy(U, V.copy(), a=2j))
    agree(blas.scal(3, U), 3 * U)
    agree(blas.dot(U, V), np.complex64(reference.cdotu(U, V)))
    agree(blas.asum(U), np.float32(reference.scasum(U)))
    assert int(blas.iamax(np.array([3, 2 + 2j, -2 - 2j]))) == 1
    for scale in (0, 1e-30, 1, 1e30):
        agree(blas.nrm2(scale * U), np.float32(reference.scnrm2(scale * U)))


def test_matrix_blas(anywhere):
    reference = scipy.linalg.blas
    agree(blas.gemv(2, A, U, 3, V, trans="C"), reference.cgemv(2, A, U, 3, V, trans=2))
    agree(blas.ger(2, U, V, A), reference.cgeru(2, U, V, a=A))
    agree(blas.gemm(2, A, B, 1j, C, trans_b=True), reference.cgemm(2, A, B, 1j, C, trans_b=1))
    agree(blas.gemm(1, A, B, 0, C * np.nan), A @ B)
    agree(blas.batched_gemm(2, np.stack([A, B]), C, 1, A), 2 * np.stack([A, B]) @ C + A)
    agree(
        blas.symm(2, A, B, 3, C, side="right", uplo="lower"),
        reference.csymm(2, A, B, 3, C, side=1, lower=1),
    )
    whole = np.asarray(blas.syrk(2, A, 3, C, trans=True))
    agree(np.triu(whole), np.triu(reference.csyrk(2, A, 3, C, trans=1)))
    agree(whole, whole.T)


@pytest.mark.parametrize("name", ["trmm", "trsm"])
@pytest.mark.parametrize("trans", ["N", "T", "C"])
def test_triangular_blas(name, trans):
    for side, lower, unit in np.ndindex(2, 2, 2):
        flags = {"side": ("left", "right")[side], "uplo": ("upper", "lower")[lower]}
        got = getattr(blas, name)(2, A, B, trans=trans, diag=("nonunit", "unit")[unit], **flags)
        want = getattr(scipy.linalg.blas, f"c{name}")(
            2, A, B, side, lower, "NTC".index(trans), unit
        )
        assert_normwise(got, want, 1e-5, np.complex64)


def test_blas_names_a_bad_argument():
    with pytest.raises(ValueError, match="side must be 'left' or 'right'"):
        blas.trsm(1, A, B, side="L")
    with pytest.raises(ValueError, match="gemv: needs arrays"):
        blas.gemv(1, A, B)
