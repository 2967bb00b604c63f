"""Rounds of conjugate gradients, which work on pairs of float32."""

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from support import assert_normwise

import trnarray as xp
from trnarray.sparse import _conjugate

full = pytest.mark.full


def system(n=300, shift=6.0):
    rng = np.random.default_rng(n)
    scale = scipy.sparse.diags_array(3 ** rng.random(n))
    a = shift * scipy.sparse.eye_array(n) - sum(scipy.sparse.eye_array(n, k=k) for k in (-17, 17))
    return (scale @ a @ scale).tocsr(), rng.standard_normal(n)


def jacobi(a):
    return scipy.sparse.diags_array(1 / a.diagonal()).tocsr()


def solved(a, b, m=None, **options):
    """Return our answer and SciPy's, and the operations that ran in kernels."""
    ours = [None if x is None else xp.sparse.csr_array(x) for x in (a, m)]
    among_nans = xp.asarray(np.r_[b, np.full(99, np.nan)])[: len(b)]
    with xp.profile() as p:
        got, info = xp.linalg.cg(ours[0], among_nans, M=ours[1], **options)
    want, their_info = scipy.sparse.linalg.cg(a, b, M=m, **options)
    assert info == their_info
    return np.asarray(got), want, [record.op for record in p.records if record.route == "nki"]


@pytest.mark.parametrize(
    ("n", "of_a", "of_b", "of_m"),
    [
        (300, 1, 1, 1),
        (301, 1e30, 1e-200, 1e-9),
        (299, 1e-40, 1, None),
        pytest.param(40_001, 1, 1, 1, marks=full),
        pytest.param(2_300_001, 1, 1, None, marks=full),
    ],
)
def test_they_stop_where_scipy_does_with_its_digits(strict, n, of_a, of_b, of_m):
    a, b = system(n, 6 if n < 1000 else 100)
    m = None if of_m is None else jacobi(a) * of_m
    want = scipy.sparse.linalg.cg(a, b, M=m, rtol=1e-3)[0]
    a, m = xp.sparse.csr_array(a * of_a), None if m is None else xp.sparse.csr_array(m)
    with xp.profile() as p:
        got = np.asarray(xp.linalg.cg(a, b * of_b, M=m, rtol=1e-3)[0])
    ran = [record.op for record in p.records]
    assert "sparse.cg" in ran and "linalg.cg_step" not in ran
    assert_normwise(got * (of_a / of_b), want, 1e-13)


def test_maxiter_ends_a_launch_early_and_four_iterations_share_one(strict):
    a, b = system()
    a[0, 17] = a[17, 0] = 1e-50  # As assembly leaves where terms cancel.
    got, want, ran = solved(a, b, jacobi(a), x0=np.ones(300), rtol=1e-9, maxiter=3)
    assert "sparse.cg" in ran
    assert_normwise(got, want, 1e-13)
    a, m, counts = xp.sparse.csr_array(a), xp.sparse.csr_array(jacobi(a)), []
    for steps in (4, 12):
        with xp.profile() as p:
            xp.linalg.cg(a, b, M=m, rtol=1e-12, maxiter=steps)
        counts.append(np.array([p.launches, p.waits]))
    assert (counts[1] - counts[0]).tolist() == [2 + 8 // 4, 1]


def test_float64_judges_the_answer_and_mends_it(strict, monkeypatch):
    laid_out = _conjugate._laid_out
    monkeypatch.setattr(_conjugate, "_laid_out", lambda a: laid_out(a * 1.0001))
    a, b = system()
    got, _, ran = solved(a, b, jacobi(a), rtol=1e-5)
    assert {"sparse.cg", "linalg.cg_step"} <= set(ran)
    assert np.linalg.norm(b - a @ got) <= 1e-5 * np.linalg.norm(b)


@pytest.mark.parametrize("flaw", [None, "tolerance", "side", "link", "penalty", "scattered", "nan"])
def test_what_pairs_would_spoil_stays_in_float64(auto, monkeypatch, flaw):
    monkeypatch.setattr(_conjugate._product, "layout_seconds", lambda _: -np.inf)
    monkeypatch.setattr(_conjugate.host_costs, "host_seconds", lambda name, *_: "cg" in name)
    monkeypatch.setattr(_conjugate, "_PASSES", 1000)  # Beyond the fast path.
    a, b = system()
    if flaw == "side":
        b[::17] *= 1e-60
    elif flaw == "scattered":
        order = np.random.default_rng(0).permutation(300)
        a = a[order][:, order]
    elif flaw == "link":
        a[0, 17], b[0] = 1e-50, 0
    elif flaw in ("penalty", "nan"):
        a[0, 0] = {"penalty": 1e30, "nan": np.nan}[flaw]
    got, want, ran = solved(a, b, jacobi(a), rtol=1e-14 if flaw == "tolerance" else 1e-9, maxiter=9)
    assert ("sparse.cg" in ran) == (flaw is None)
    np.testing.assert_allclose(got, want, rtol=1e-10)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_breakdown_is_the_hosts(strict):
    pair = scipy.sparse.block_diag([[[1.0, 1.0], [1.0, 1.0]]] * 150, "csr")
    with xp.config(placement="device"):
        got, want, ran = solved(pair, np.tile([1.0, -1.0], 150), maxiter=5)
    assert "sparse.cg" not in ran
    assert not np.isfinite(got).any() and not np.isfinite(want).any()


def test_a_short_solve_does_not_lay_the_matrix_out(auto):
    a, b = system(200_000, 1000)
    with xp.profile() as p:
        xp.linalg.cg(xp.sparse.csr_array(a), b, M=xp.sparse.csr_array(jacobi(a)))
    assert "sparse.layout" not in [record.op for record in p.records]
