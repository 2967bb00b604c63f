"""The main job, through the real runtime code and the strict stand-in for the SDK."""

import warnings

import numpy as np
import pytest
import scipy.signal
import scipy.sparse
import scipy.special
from sdk_stand_in import trainium
from support import assert_normwise

import trnarray as xp
from trnarray._cli import demo

RNG = np.random.default_rng(0)
A = RNG.standard_normal((136, 136))
F = A.astype(np.float32)
SPD = F @ F.T + 136 * np.eye(136, dtype=np.float32)
SPARSE = scipy.sparse.random_array((136, 136), density=0.1, rng=RNG, dtype=np.float32).tocsr()
ERI, C = F.ravel()[:4096].reshape(8, 8, 64), F[:8, :8]
CUBE = np.einsum("i,j,k->ijk", *np.abs(F[:3, :20]))


def draws():
    return xp.random.default_rng(0).standard_normal((136, 136), xp.float32)


def draws_on_the_host():
    with xp.config(device="cpu"):
        return np.asarray(draws())


EXAMPLES = {
    "arithmetic": (
        lambda x=xp.asarray: xp.mean(xp.concat([xp.exp(x(A)), x(A) + 1, x(A) @ x(A)]), axis=0),
        lambda: np.mean(np.concat([np.exp(A), A + 1, A @ A]), axis=0),
    ),
    "linalg": (
        lambda: xp.linalg.solve(xp.asarray(SPD), xp.asarray(F)),
        lambda: np.linalg.solve(SPD, F),
    ),
    "fft": (lambda: xp.fft.rfft(xp.asarray(A)), lambda: np.fft.rfft(A)),
    "random": (draws, draws_on_the_host),
    "sparse": (lambda: xp.sparse.csr_array(SPARSE) @ xp.asarray(F), lambda: SPARSE @ F),
    "einsum": (
        lambda: xp.einsum("ij,kj,k->i", xp.asarray(F), xp.asarray(F), xp.asarray(F[0])),
        lambda: np.einsum("ij,kj,k->i", F, F, F[0]),
    ),
    "special": (lambda: xp.special.erf(xp.asarray(F)), lambda: scipy.special.erf(F)),
    "signal": (
        lambda: xp.signal.welch(xp.asarray(F.ravel()))[1],
        lambda: scipy.signal.welch(F.ravel())[1],
    ),
    "chem": (
        lambda: xp.chem.ao_to_mo_transform(xp.asarray(ERI), xp.asarray(C), xp.asarray(C)),
        lambda: np.einsum("mnP,mi,na->iaP", ERI, C, C, optimize=True),
    ),
    "tensor": (
        lambda: xp.tensor.cp_reconstruct(*xp.tensor.cp_decompose(xp.asarray(CUBE), 1)),
        lambda: CUBE,
    ),
}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """Verdicts of probes last from one example to the next, as on a user's machine."""
    return tmp_path_factory.mktemp("trn2")


@pytest.mark.parametrize("namespace", EXAMPLES)
def test_an_example_of_each_namespace_is_computed_by_kernels(machine, namespace):
    ours, theirs = EXAMPLES[namespace]
    want = theirs()
    with (
        trainium(machine) as sdk,
        warnings.catch_warnings(action="error"),
        xp.config(placement="strict"),
        xp.profile() as p,
    ):
        got = np.asarray(ours())
    assert 0 < p.launches <= len(sdk.launched)
    assert_normwise(got, want, 1e-13 if want.dtype in (np.float64, np.complex128) else 2e-5)


def test_the_demo_is_computed_by_kernels(machine):
    data, start = np.tile(F, (4, 2)), np.tile(F[:, :4], (2, 1))
    with trainium(machine), xp.config(placement="strict"), xp.profile() as p:
        got = np.asarray(demo.leading_singular_values(xp.asarray(data), xp.asarray(start)))
    assert {"matmul", "linalg.qr", "linalg.svdvals"} == {
        record.op for record in p.records if record.route == "nki"
    }
    assert_normwise(got, demo.leading_singular_values(data, start), 1e-4)
