"""Our sparse arrays in SciPy's and scikit-learn's functions, and SciPy's constructors as ours."""

import gzip
import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from scipy.sparse import csgraph
from support import assert_same

import trnarray as xp

DENSE = np.array([[4.0, 1, 0, 0], [1, 5, 2, 0], [0, 2, 6, 0], [0, 0, 0, 7]])
B = np.arange(1.0, 5)


def saved_for_matlab(a):
    file = io.BytesIO()
    scipy.io.savemat(file, {"a": a})
    return scipy.io.loadmat(io.BytesIO(file.getvalue()))["a"]


def reread(write, read):
    def call(a):
        write(file := io.BytesIO(), a)
        return read(io.BytesIO(file.getvalue()))

    return call


def normalised(a):
    from sklearn.preprocessing import normalize

    return normalize(a)


CALLS = {
    "csr_array": sp.csr_array,
    "csc_matrix": sp.csc_matrix,
    "coo_array": sp.coo_array,
    "lil_array": sp.lil_array,
    "dia_array": sp.dia_array,
    "vstack": lambda a: sp.vstack([a, a]),
    "hstack": lambda a: sp.hstack([a, sp.eye_array(4)]),
    "block_diag": lambda a: sp.block_diag([a, a]),
    "kron": lambda a: sp.kron(a, a),
    "triu": sp.triu,
    "find": lambda a: np.array(sp.find(a)),
    "sum": lambda a: sp.eye_array(4, format="csr") + a,
    "product": lambda a: sp.eye_array(4, format="csr") @ a,
    "multiply": lambda a: sp.csr_array(DENSE).multiply(a),
    "splu": lambda a: sla.splu(a).solve(B),
    "spilu": lambda a: sla.spilu(a).solve(B),
    "spsolve": lambda a: sla.spsolve(a, B),
    "factorized": lambda a: sla.factorized(a)(B),
    "spsolve_triangular": lambda a: sla.spsolve_triangular(sp.tril(a, format="csr"), B),
    "inv": sla.inv,
    "expm": sla.expm,
    "expm_multiply": lambda a: sla.expm_multiply(a, B),
    "norm": sla.norm,
    "cg": lambda a: sla.cg(a, B, rtol=1e-12)[0],
    "lsqr": lambda a: sla.lsqr(a, B, atol=0, btol=0)[0],
    "shift-invert": lambda a: sla.eigsh(a, 2, sigma=0)[0],
    "components": lambda a: csgraph.connected_components(a)[1],
    "dijkstra": csgraph.dijkstra,
    "laplacian": csgraph.laplacian,
    "spanning tree": csgraph.minimum_spanning_tree,
    "savemat": saved_for_matlab,
    "mmwrite": reread(scipy.io.mmwrite, scipy.io.mmread),
    "save_npz": reread(sp.save_npz, sp.load_npz),
    "normalize": normalised,
}


def dense(a):
    return np.asarray(a.toarray() if sp.issparse(a) else a)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
@pytest.mark.parametrize("name", CALLS)
def test_scipys_functions_take_our_sparse_arrays(auto, name, format):
    ours = xp.sparse.csr_array(DENSE).asformat(format)
    want = CALLS[name](sp.csr_array(DENSE).asformat(format))
    np.testing.assert_allclose(dense(CALLS[name](ours)), dense(want), rtol=1e-9, atol=1e-12)
    assert_same(ours.toarray(), DENSE)


def test_scipy_cannot_disorder_the_values_of_an_unsorted_array():
    ours = xp.sparse.csr_array(([1.0, 2.0], [1, 0], [0, 2]))
    sp.csr_array(ours).sort_indices()
    assert ours.toarray().tolist() == [[2, 1]]


@pytest.mark.parametrize(
    "call",
    [
        lambda m, a: m.vstack([a, DENSE]),
        lambda m, a: m.hstack([a, a], format="csc", dtype=np.float32),
        lambda m, a: m.block_array([[a, None], [a, a]]),
        lambda m, a: m.block_diag([a, DENSE]),
        lambda m, a: m.kronsum(a, a),
        lambda m, a: m.tril(a, -1),
        lambda m, a: m.triu(a, 1, "csr"),
        lambda m, a: np.array(m.find(a)),
    ],
)
def test_assembling_gives_scipys_result(auto, call):
    got = call(xp.sparse, xp.sparse.csr_array(DENSE))
    assert_same(dense(got), dense(call(sp, sp.csr_array(DENSE))))
    assert isinstance(got, np.ndarray) or got.device == "sim"


@pytest.mark.parametrize("make", [xp.ones, np.ones])
def test_a_constructor_shares_its_values_when_asked_to(anywhere, make):
    data = make(2)
    shared = xp.sparse.csr_array((data, [0, 1], [0, 1, 2]), copy=False)
    listed = xp.sparse.coo_array((data, ([0, 1], [0, 1])), copy=False)
    own = xp.sparse.csr_array((data, [0, 1], [0, 1, 2]))
    shared @ xp.ones(2)
    data *= 5
    assert [(a @ xp.ones(2)).tolist() for a in (shared, listed, own)] == [[5, 5], [5, 5], [1, 1]]


BANNER = "%%MatrixMarket matrix coordinate real general\n% a note\n1 1 1\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [("1.5D+03", 1500), ("1.5d3", 1500), ("+1.5E+03", 1500), ("1.5-103", 1.5e-103), ("-.5", -0.5)],
)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "ascii"), ("\r\n", "utf-8-sig")])
def test_mmread_takes_numbers_as_programs_write_them(tmp_path, text, value, newline, encoding):
    with gzip.open(tmp_path / "a.mtx.gz", "wt", encoding=encoding, newline=newline) as file:
        file.write(f"{BANNER}1 1 {text}\n")
    assert xp.sparse.mmread(tmp_path / "a.mtx.gz").toarray().item() == value


@pytest.mark.parametrize("entry", ["1 1 1,5", "1 1 1.5 2.5", "1 1 1.5kg", "1 1 1.2.3", "1 1 1_000"])
def test_mmread_names_a_line_that_it_would_misread(entry):
    with pytest.raises(ValueError, match=f"line 4 .*{entry}"):
        xp.sparse.mmread(io.StringIO(f"{BANNER}{entry}\n"))
