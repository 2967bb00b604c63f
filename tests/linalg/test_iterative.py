import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from support import assert_normwise, assert_same

import trnarray as xp

SOLVERS = ["cg", "gmres"]


def system(name, dtype, n=24):
    rng = np.random.default_rng(n)
    noise = rng.standard_normal((2, n, n + 1))
    data = noise[0] + 1j * noise[1] if np.dtype(dtype).kind == "c" else noise[0]
    a, b = data[:, :n] / n, data[:, n]
    a = (a + a.conj().T if name == "cg" else a) + np.diag(np.linspace(1, 2, n))
    return a.astype(dtype), b.astype(dtype)


class Operator:
    """Has `matvec` and nothing else."""

    def __init__(self, a):
        self.a, self.calls = a, 0

    def matvec(self, v):
        assert isinstance(v, xp.Array)
        self.calls += 1
        return self.a @ v


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_solves_to_the_tolerance(anywhere, name, dtype):
    a, b = system(name, dtype)
    x, info = getattr(xp.linalg, name)(xp.asarray(a), xp.asarray(b), rtol=1e-5)
    assert (info, x.device, x.dtype) == (0, anywhere, dtype)
    assert np.linalg.norm(b - a @ np.asarray(x)) <= 1.1e-5 * np.linalg.norm(b)


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("preconditioned", [False, True])
def test_takes_the_same_steps_as_scipy(name, dtype, preconditioned):
    a, b = system(name, dtype, 60)
    options = {"x0": np.ones(60), "rtol": 0, "maxiter": 2}
    options |= {"restart": 3} if name == "gmres" else {}
    options |= {"M": np.diag(1 / np.diag(a).real)} if preconditioned else {}
    want, want_info = getattr(scipy.sparse.linalg, name)(a, b, **options)
    got, info = getattr(xp.linalg, name)(a, b, **options)
    assert info == want_info == 2
    assert_normwise(got, want, 1e-13)
    assert_same(options["x0"], np.ones(60))


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize(
    "wrap",
    [
        np.ndarray.tolist,
        scipy.sparse.csr_array,
        scipy.sparse.linalg.aslinearoperator,
        lambda a: Operator(xp.asarray(a)),
    ],
)
@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_takes_any_kind_of_operator(name, wrap, device):
    a, b = system(name, np.float64)
    with xp.config(device=device):
        inverse = wrap(np.diag(1 / np.diag(a)))
        x, info = getattr(xp.linalg, name)(wrap(a), xp.asarray(b[:, None]), M=inverse, rtol=1e-12)
    assert (info, x.device) == (0, device)
    assert_normwise(x, np.linalg.solve(a, b), 1e-11)


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_stops_at_once_on_a_number_that_is_not_finite(name, bad):
    a, b = system(name, np.float64)
    a[3, 3] = bad
    operator = Operator(xp.asarray(a))
    assert getattr(xp.linalg, name)(operator, b, maxiter=10**9)[1] == 10**9
    assert operator.calls <= 2
    b[0] = bad
    assert getattr(xp.linalg, name)(np.eye(24), b, maxiter=10**9)[1] == 10**9


@pytest.mark.parametrize("name", SOLVERS)
def test_trivial_systems(name):
    solver = getattr(xp.linalg, name)
    for a, b, x0 in [
        (np.eye(3), np.zeros(3), np.ones(3)),
        (np.eye(0), np.zeros(0), None),
        (np.eye(3, dtype=int), np.arange(3), None),
    ]:
        x, info = solver(a, b, x0)
        assert info == 0
        np.testing.assert_allclose(np.asarray(x), b.astype(float), strict=True)


def test_gmres_reports_a_singular_system():
    x, info = xp.linalg.gmres(np.diag([1.0, 0.0]), np.array([0.0, 1.0]))
    assert info > 0
    assert_same(x, np.zeros(2))


def test_callbacks_see_what_scipys_do():
    a, b = system("gmres", np.float64)
    for kind in ("x", "pr_norm", "legacy"):
        got, want = [], []
        options = {"restart": 3, "maxiter": 4, "rtol": 0, "callback_type": kind}
        xp.linalg.gmres(a, b, callback=lambda v, to=got: to.append(np.array(v)), **options)
        scipy.sparse.linalg.gmres(a, b, callback=lambda v, to=want: to.append(v * 1), **options)
        np.testing.assert_allclose(got, want, rtol=1e-7)


@pytest.mark.parametrize("name", SOLVERS)
def test_bad_arguments_are_named(name):
    solver = getattr(xp.linalg, name)
    with pytest.raises(ValueError, match="square"):
        solver(np.ones((3, 2)), np.ones(3))
    with pytest.raises(ValueError, match="x0 has the shape"):
        solver(np.eye(3), np.ones(3), np.ones(2))
    with pytest.raises(ValueError, match="negative"):
        solver(np.eye(3), np.ones(3), atol=-1)
    with pytest.raises(TypeError, match="matvec"):
        solver(object(), np.ones(3))


def banded_system(dtype, spread, n=300):
    """Rows and columns are scaled by up to `spread`, which a diagonal preconditioner undoes."""
    rng = np.random.default_rng(n)
    scale = scipy.sparse.diags_array(spread ** rng.random(n))
    a = 6 * scipy.sparse.eye_array(n) - sum(scipy.sparse.eye_array(n, k=k) for k in (-1, 1))
    a = (scale @ a @ scale).tocsr()
    m = scipy.sparse.diags_array(1 / a.diagonal(), dtype=np.finfo(dtype).dtype).tocsr()
    return a.astype(dtype), rng.standard_normal(n).astype(dtype), m


@pytest.mark.parametrize(
    ("dtype", "spread", "size"),
    [("f8", 1.0, 1.0), ("f8", 1e3, 1e-150), ("f4", 10.0, 1e8), ("c8", 3.0, 1.0)],
)
def test_cg_with_a_diagonal_preconditioner_stops_where_scipy_does(strict, dtype, spread, size):
    a, b, m = banded_system(dtype, spread)
    ours, theirs, m = [], [], m * size
    want = scipy.sparse.linalg.cg(a, b, M=m, rtol=1e-3, callback=theirs.append)[0]
    a, m = xp.sparse.csr_array(a), xp.sparse.csr_array(m)
    got, info = xp.linalg.cg(a, xp.asarray(b), M=m, rtol=1e-3, callback=ours.append)
    assert (info, len(ours)) == (0, len(theirs))
    assert_normwise(got, want, 50 * np.finfo(dtype).eps)


def test_a_diagonal_preconditioner_costs_cg_no_launch_and_no_wait(strict):
    a, b, m = banded_system("f4", 3.0)
    a, b, m = xp.sparse.csr_array(a), xp.asarray(b), xp.sparse.csr_array(m)
    counts = []
    for steps in (1, 2, 4):
        with xp.profile() as p:
            xp.linalg.cg(a, b, M=m, rtol=0, maxiter=steps)
        counts.append(np.array([p.launches, p.waits]))
    assert (counts[2] - counts[1]).tolist() == [2 * 5, 2]


@pytest.mark.parametrize("name", SOLVERS)
def test_a_preconditioner_is_taken_as_it_is_now(strict, name):
    """It is written to, and then has as many entries as a diagonal one without being so."""
    a, b, m = banded_system("f4", 3.0)
    options = {"rtol": 0, "maxiter": 1} | ({"restart": 2} if name == "gmres" else {})
    swapped = m[[1, 0, *range(2, len(b))]]
    ours = xp.sparse.csr_array(m)

    def check(given, m):
        got = getattr(xp.linalg, name)(xp.sparse.csr_array(a), xp.asarray(b), M=given, **options)
        assert_normwise(got[0], getattr(scipy.sparse.linalg, name)(a, b, M=m, **options)[0], 1e-5)

    check(ours, m)
    ours.data[:100] *= 3
    m.data[:100] *= 3
    check(ours, m)
    check(xp.sparse.csr_array(swapped), swapped)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_cg_stops_at_once_on_a_diagonal_that_is_not_finite(strict, bad):
    a, b, m = banded_system("f4", 3.0)
    m.data[3], seen = bad, []
    a, m = xp.sparse.csr_array(a), xp.sparse.csr_array(m)
    assert xp.linalg.cg(a, xp.asarray(b), M=m, maxiter=50, callback=seen.append)[1] == 50
    assert len(seen) == 1


@pytest.mark.parametrize(
    ("n", "kind"),
    [
        (1, "none"),
        (300, "none"),
        (65, "any"),
        (777, "diagonal"),
        (20_001, "diagonal"),
        pytest.param(1_000_003, "diagonal", marks=pytest.mark.full),
    ],
)
def test_cg_in_float64_takes_scipys_steps_in_one_launch_beside_its_products(strict, n, kind):
    a, b, m = banded_system("f8", 3.0, n)
    m = {"none": None, "any": m + m @ a @ m, "diagonal": m}[kind]
    options = {"rtol": 1e-14, "maxiter": 3}
    want = scipy.sparse.linalg.cg(a, b, M=m, **options)[0]
    among_nans = xp.asarray(np.r_[b, np.full(99, np.nan)])[:n]
    a, m = xp.sparse.csr_array(a), None if m is None else xp.sparse.csr_array(m)
    marks = []
    with xp.profile() as p:
        got = xp.linalg.cg(
            a, among_nans, M=m, callback=lambda x: marks.append(p.launches), **options
        )
    assert_normwise(got[0], want, 2e-15)
    assert set(np.diff(marks)) <= {5 if kind == "any" else 2}


@pytest.mark.parametrize("dtype", ["f8", "c8"])
@pytest.mark.parametrize("kind", ["none", "any", "diagonal"])
def test_cg_takes_scipys_steps_on_a_devices_host(dtype, kind):
    a, b, m = banded_system(dtype, 3.0, 40_001)
    m = {"none": None, "any": m + m @ a @ m, "diagonal": m}[kind]
    want = scipy.sparse.linalg.cg(a, b, M=m, maxiter=3)[0]
    with xp.config(device="sim", placement="host"):
        a, m = xp.sparse.csr_array(a), None if m is None else xp.sparse.csr_array(m)
        got = xp.linalg.cg(a, xp.asarray(b), M=m, maxiter=3)[0]
    assert_normwise(got, want, 50 * np.finfo(dtype).eps)
