"""A script's NumPy and SciPy calls reach the kernels, and give NumPy's and SciPy's answers."""

import numpy as np
import pytest
from dropin_support import assert_same_result, executed

import trnarray as xp

ARRAYS = """
import scipy.fft, scipy.linalg, scipy.ndimage, scipy.signal, scipy.special
from scipy import sparse
from scipy.sparse.linalg import cg, eigsh, gmres
rng = np.random.default_rng(0)
x, a = rng.normal(size=96), rng.normal(size=(9, 9))
spd = np.fromfunction(lambda i, j: 0.5 ** abs(i - j), (9, 9))
A = sparse.diags([-1.0, 40.0, -1.0], [-1, 0, 1], (96, 96), "csr")
"""
ON_THE_CHIP = {
    "x.mean()": "mean",
    "np.sqrt(abs(x))": "sqrt",
    "np.fft.rfft(x)": "fft",
    "np.linalg.slogdet(a)": "slogdet",
    "scipy.fft.dct(x, workers=1)": "dct",
    "scipy.special.erf(x.astype('f'))": "erf",
    "scipy.linalg.cholesky(spd)": "cholesky",
    "scipy.linalg.solve(spd, a, assume_a='pos')": "cho_solve",
    "scipy.linalg.eigvalsh(spd)": "eig",
    "scipy.linalg.inv(a)": "inv",
    "scipy.signal.fftconvolve(x, x[:9], 'same')": "fft",
    "scipy.signal.correlate(x, x[:9], 'valid', 'fft')": "fft",
    "scipy.ndimage.gaussian_filter(a, 1), scipy.ndimage.label(a > 0)": "ndimage",
    "scipy.signal.hilbert(x)": "fft",
    "scipy.signal.welch(x, nperseg=32)": "fft",
    "A @ x, A * x, A.dot(x), sparse.csc_array(A) @ x": "sparse.matmul",
    "cg(A, x, M=sparse.diags(1 / A.diagonal()))": "sparse.matmul",
}


@pytest.fixture
def launched():
    """Give a function that says which operations have run in kernels."""
    with xp.config(device="sim", placement="device"), xp.profile() as profile:
        yield lambda: [record.op for record in profile.records if record.route == "nki"]


@pytest.mark.parametrize("call", ON_THE_CHIP)
def test_a_call_runs_in_kernels(call, launched):
    assert_same_result(f"{ARRAYS}result = {call}", 1e-6 if "'f'" in call else 1e-11)
    assert any(ON_THE_CHIP[call] in name for name in launched()), launched()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "call",
    [
        "np.clip(np.zeros(64, 'f'), np.float64(1e-300), 1), np.zeros(64, 'i').clip(0.5)",
        "np.linalg.eigvals(np.diag(np.arange(9.0)))",
        "np.linalg.pinv(np.diag(np.logspace(0, -8, 8, dtype='f'))).round()",
        "np.sum(a=x), np.sort(a=x)",
        "np.argsort([x, -x]), scipy.linalg.norm([x, x]), scipy.signal.hilbert([x, x])",
        "scipy.linalg.det([x * (np.arange(96) == 0)] * 96)",
        "np.r_[x, np.inf, -np.inf] // 2, x // np.full(96, np.inf)",
        "np.argsort(x.round()), np.argsort(x), x.argpartition(40)",
        "np.unique_counts(x.round()), np.allclose(x, x), np.count_nonzero(x)",
        "scipy.linalg.norm(x), scipy.linalg.norm(x * 1e200), scipy.linalg.qr(a, pivoting=True)",
    ],
)
def test_numpy_decides(call, launched):
    assert_same_result(f"{ARRAYS}result = {call}", 1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("x + a", "operands could not be broadcast together"),
        ("x[96]", "index 96 is out of bounds for axis 0 with size 96"),
        ("scipy.linalg.inv(a * np.nan)", "array must not contain infs or NaNs"),
        ("A @ a", "dimension mismatch"),
    ],
)
def test_errors_are_numpys_and_scipys(call, message, launched):
    with pytest.raises((ValueError, IndexError), match=message):
        executed(ARRAYS + call)


@pytest.mark.parametrize(
    "write",
    [
        "A.data[3] = 7",
        "A.data *= 2",
        "A[0, 1] = 5",
        "A[0, 50] = 5",
        "A.setdiag(y)",
        "A.T.data[0] = 9",
        "A.indices[0] = 2",
        "kept[0] = 9",
        "A.resize(95, 96)",
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_product_sees_a_later_write_to_the_matrix(write, launched):
    keep = "kept = A.data[1:]" if "kept" in write else ""
    assert_same_result(f"{ARRAYS}y = x.tolist(); {keep}\nA @ x; A @ x; {write}; result = A @ x")
    assert sum("sparse.matmul" in name for name in launched()) == 3


def test_a_matrix_stays_on_the_chip_between_products(launched):
    names = executed(ARRAYS + "y = A @ x")
    with xp.profile() as profile:
        exec("y = A @ (A @ y)", names)
    assert profile.launches == 2 and profile.bytes_to_host == 0
    assert profile.bytes_to_device < names["A"].data.nbytes


@pytest.mark.parametrize(
    "call",
    [
        "scipy.fft.fft(a.T), scipy.signal.hilbert(a.T)",
        "scipy.linalg.cholesky(spd), scipy.linalg.solve(spd, a, assume_a='pos')",
        "*scipy.linalg.qr(a), *scipy.linalg.eigh(spd), *scipy.linalg.svd(a), scipy.linalg.pinv(a)",
    ],
)
def test_results_have_scipys_memory_order(call):
    with xp.config(device="sim", placement="device", values="host"):
        assert_same_result(f"{ARRAYS}result = [x.strides for x in ({call})]")


def test_seeds_give_numpys_numbers(launched):
    assert_same_result(
        """
        import copy
        rng, old = np.random.default_rng(7), np.random.RandomState(7)
        table = np.arange(200).reshape(100, 2)
        copy.deepcopy(rng).shuffle(table), rng.shuffle(table), np.random.shuffle(table)
        result = [
            rng.random((10, 10)), rng.uniform(-1, 3, 99), rng.random(65, np.float32), rng.random(),
            rng.choice([-1, 1], (9, 9)), rng.choice(200, 70, False), rng.permutation(table),
            rng.multivariate_normal([0, 0], np.eye(2), 64), rng.spawn(1)[0].normal(size=70),
            old.randn(81), old.choice(5, 99), np.random.rand(8, 8), rng.poisson(table), table,
            isinstance(copy.copy(rng), np.random.Generator), type(rng) is np.random.Generator,
        ]
        """,
        rtol=0,
    )
    assert launched().count("random.pcg64") == 3


def test_small_reads_of_a_resident_array_stay_out_of_the_general_route():
    with xp.config(device="sim", placement="auto"):
        names = executed("table = np.arange(3000.0).reshape(-1, 3)")
        xp.prefetch(names["table"])
        with xp.profile() as profile:
            exec("rows = np.array([np.cross(row, row + 1) for row in table[:5]] + [*table])", names)
    assert not profile.records and names["rows"].shape == (1005, 3)


def test_an_arrays_device_is_one_that_numpy_takes(launched):
    assert_same_result(
        """
        x = np.ones(99)
        result = x.__array_namespace__().arange(3, device=x.device), np.ones(99, device=x.device)
        """
    )


def test_only_large_arrays_are_ours():
    names = executed("large = np.ones(1 << 22); small, total = large[:9] + 1, large.sum()")
    assert isinstance(names["large"], xp.Array) and isinstance(names["large"], np.ndarray)
    assert type(names["small"]) is np.ndarray and type(names["total"]) is np.float64


def test_memory_is_shared_as_in_numpy(launched):
    assert_same_result(
        """
        import pandas as pd
        theirs = pd.Series(range(100)).to_numpy(float, copy=True)
        x = np.ones(100)
        row, same = x.reshape(10, 10)[2], np.asarray(theirs)
        row += 1; x *= 3; same += x; np.einsum("ii->i", theirs.reshape(10, 10))[:] = 0
        result = row, theirs, same is theirs, np.asarray(x) is x, np.add(x, 1, out=x) is x
        """
    )


def test_trnarrays_own_functions_keep_the_standards_rules(launched):
    names = executed("import trnarray as xp; x = np.ones(99); total = xp.sum(x), xp.ones(2).sum()")
    assert all(type(total) is xp.Array for total in names["total"])
    with xp.config(device="cpu"):
        code = """
            import trnarray as xp
            x = np.arange(1 << 17, dtype=float)[::-1]
            ours = xp.argpartition(x, 0)[0], xp.clip(x, 0, 5).max(), xp.unwrap(x)[0], xp.nanmax(x)
        """
        assert [*map(float, executed(code)["ours"])] == [131071, 5, 131071, 131071]
