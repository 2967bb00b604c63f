"""The sparse classes, their constructors and their files, against SciPy's."""

import copy
import io
import pickle
import pickletools

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from sparse_support import assert_product, filled, normal, ours
from support import assert_same

import trnarray as xp

FORMATS = ["csr", "csc", "coo", "bsr"]
# Unsorted, with a duplicate, a pair that cancels, an explicit zero and empty rows.
UNTIDY = ([2, 5j, -0.5, 0, 3, -3, 1.25, 4], [3, 0, 3, 1, 2, 2, 5, 0], [0, 0, 4, 4, 6, 8, 8])


def assert_like(got, want):
    if scipy.sparse.issparse(want):
        assert xp.sparse.issparse(got)
        assert (got.format, got.shape, got.dtype) == (want.format, want.shape, want.dtype)
        got, want = got.toarray(), want.toarray()
    assert isinstance(got, xp.Array)
    assert_same(got, want)


CALLS = """a.T; a.conj(); a.real; a.imag; a + a; a - a.T; -a; abs(a); 2 * a; a * 1.5; a / 4; a * a;
a**2; a + d; d - a; a * d; d * a; a.multiply(d[0]); a @ a; a @ s; a.dot(2); a != s;
a.sum(); a.sum(axis=0); a.mean(axis=1); a.diagonal(); a.diagonal(k=-1); a.trace(); a.copy();
a.astype("complex64"); a.toarray(); a.todense(); a.tocsr(); a.tocsc(); a.tocoo(); a.tobsr((2, 3));
a.reshape(4, 9); a.nonzero()[1]; a * d[1, 1]; np.float64(3) * a; a.transpose(copy=True)"""


@pytest.mark.parametrize("format", FORMATS)
def test_methods_agree_with_scipy(anywhere, format):
    s, d = scipy.sparse.csr_array(UNTIDY, (6, 6)).asformat(format), normal((6, 6), float)
    a = ours(s)
    stored = np.array(a.data)
    assert (a.nnz, a.ndim) == (s.nnz, 2)
    for call in CALLS.split(";"):
        got = eval(call.strip(), {"a": a, "s": s.copy(), "d": xp.asarray(d), "np": np})
        assert got.device == anywhere, call
        assert_like(got, eval(call.strip(), {"a": s.copy(), "s": s.copy(), "d": d, "np": np}))
    assert_same(a.data, stored)


@pytest.mark.parametrize("key", [np.s_[1, 3], np.s_[1:5, ::2], np.s_[4], np.s_[:, [3, 0]]], ids=str)
def test_slicing(anywhere, key):
    s = scipy.sparse.csr_array(UNTIDY, (6, 6))
    assert_like(ours(s)[key], s[key])
    assert_like(ours(s)[xp.asarray([4, 1])], s[[4, 1]])


@pytest.mark.parametrize("format", FORMATS)
def test_duplicates_zeros_and_unsorted_indices(anywhere, format):
    s = scipy.sparse.csr_array(UNTIDY, (6, 6)).real.asformat(format)
    assert_same(ours(s) @ xp.arange(6.0), s @ np.arange(6.0))


def test_constructors_take_our_arrays_and_share_nothing(anywhere):
    data, rows = np.array([1.0, 2.0, 3.0]), np.array([0, 2, 2], ">i8")
    want = scipy.sparse.csr_array([[0, 1.0], [0, 0], [2, 3]])
    made = [
        xp.sparse.csr_array((xp.asarray(data), (rows, xp.asarray([1, 0, 1])))),
        xp.sparse.csr_array((data, [1, 0, 1], xp.asarray([0, 1, 1, 3]))),
        xp.sparse.csr_array((data.astype(">f8"), np.array([[0, 2, 2], [1, 0, 1]])), (3, 2)),
        xp.sparse.csr_array(xp.asarray(want.toarray())),
        xp.sparse.csr_array(scipy.sparse.lil_matrix(want)),
        xp.sparse.csr_array(xp.sparse.coo_array(want)),
    ]
    data[:] = 0
    for a in made:
        a.to_scipy().data[:] = 0
        assert_like(a, want)
    assert_like(
        xp.sparse.csc_array((2, 3), dtype=xp.int8), scipy.sparse.csc_array((2, 3), dtype="b")
    )
    assert xp.sparse.bsr_array(np.eye(4), blocksize=(2, 2)).data.shape == (2, 2, 2)
    with pytest.raises(ValueError, match="read-only"):
        made[0].indices[0] = 99


@pytest.mark.parametrize(
    ("format", "arrays", "message"),
    [
        ("csr", ([1.0], [3], [0, 1, 1]), "must be < 3"),
        ("csr", ([1.0], [-1], [0, 1, 1]), "must be >= 0"),
        ("csr", ([1.0], [2**32], [0, 1, 1]), "must be < 3"),
        ("csr", ([1.0], [0.5], [0, 1, 1]), "whole numbers"),
        ("csr", ([1.0, 2.0], [0, 1], [0, 2, 1]), "must not fall"),
        ("csr", ([], [], [0, 9, 0]), "must not fall"),
        ("csr", ([1.0, 2.0], [0], [0, 1, 1]), "same size"),
        ("csr", ([1.0], [0], [0, 1]), "index pointer size"),
        ("csr", ([1.0], [0], [0, 1, 2]), "Last value"),
        ("csc", ([1.0], [2], [0, 1, 1, 1]), "must be < 2"),
        ("bsr", (np.ones((1, 1, 3)), [1], [0, 1, 1]), "must be < 1"),
        ("coo", ([1.0], ([2], [0])), "exceeds"),
        ("coo", ([1.0], ([0, 1], [0, 1])), "same length"),
    ],
)
def test_bad_structure_is_refused_when_built(format, arrays, message):
    with pytest.raises(ValueError, match=f"{format}_array: .*{message}"):
        getattr(xp.sparse, f"{format}_array")(arrays, shape=(2, 3))


def test_a_broken_scipy_array_is_refused_before_it_is_converted():
    broken = scipy.sparse.csc_array(np.eye(3))
    broken.indices[1] = 10**6
    with pytest.raises(ValueError, match="must be < 3"):
        xp.sparse.csr_array(broken)


def test_bad_products_name_their_cause():
    a = xp.sparse.eye_array(3, 4)
    with pytest.raises(ValueError, match=r"\(3, 4\) and \(3,\)"):
        a @ xp.ones(3)
    with pytest.raises(ValueError, match=r"\(2, 4\) and \(3, 4\)"):
        xp.ones((2, 4)) @ a
    with pytest.raises(ValueError, match="scalar"):
        a @ 2
    with pytest.raises(ValueError, match="different devices"):
        a @ xp.ones(4, device="sim")
    assert (a.to_device("sim") @ [1, 2, 3, 4]).device == "sim"


def test_changes_of_structure(anywhere):
    s = scipy.sparse.csr_array(UNTIDY, (6, 6)).real.copy()
    a, x = ours(s), np.arange(6.0)
    for name, *args in [
        ("sort_indices",),
        ("sum_duplicates",),
        ("eliminate_zeros",),
        ("setdiag", 9),
    ]:
        assert getattr(a, name)(*args) is getattr(s, name)(*args)
        assert_same(a.indices, s.indices)
        assert_same(a @ x, s @ x)


def test_functions_that_make_arrays(anywhere):
    sp, line = scipy.sparse, [[1.0, 2.0], [3.0, 4.0, 5.0]]
    assert_like(xp.sparse.eye_array(3, 5, k=1), sp.eye_array(3, 5, k=1, format="csr"))
    for diagonals in (line, [xp.asarray(part) for part in line]):
        got = xp.sparse.diags_array(diagonals, offsets=[-1, 0], format="csc")
        assert_like(got, sp.diags_array(line, offsets=[-1, 0], format="csc"))
    assert xp.sparse.diags_array(xp.ones(3, xp.float32)).dtype == np.float32
    random = sp.random_array((5, 7), density=0.4, rng=3)
    assert_like(xp.sparse.random_array((5, 7), density=0.4, rng=3), random)
    assert_like(xp.sparse.kron(ours(random), xp.eye(2), "csr"), sp.kron(random, np.eye(2), "csr"))
    assert not xp.sparse.issparse(xp.ones(2))


@pytest.mark.parametrize("format", FORMATS)
def test_pickles_and_copies_are_plain_and_independent(anywhere, format):
    s = filled(scipy.sparse.random_array((4, 6), density=0.5, rng=0), np.float32).asformat(format)
    a = ours(s)
    a @ xp.ones(6, xp.float32)
    stored = pickle.dumps(a)
    texts = {arg for _, arg, _ in pickletools.genops(stored) if isinstance(arg, str)}
    assert {text for text in texts if "trnarray" in text or "scipy" in text} == {"trnarray.sparse"}
    for twin in (pickle.loads(stored), copy.copy(a), copy.deepcopy(a)):
        assert twin.device == anywhere
        assert_like(twin, s)
        twin.data[...] = 0
    assert_like(a, s)


MARKET = {
    "real symmetric": ("1 1 2.5\n3 1 -1", [[2.5, 0, -1], [0, 0, 0], [-1, 0, 0]]),
    "real skew-symmetric": ("2 1 4\n3 2 1", [[0, -4, 0], [4, 0, -1], [0, 1, 0]]),
    "pattern general": ("1 2\n3 3", [[0, 1, 0], [0, 0, 0], [0, 0, 1]]),
    "complex hermitian": ("1 1 1 0\n2 1 2 3", [[1, 2 - 3j, 0], [2 + 3j, 0, 0], [0, 0, 0]]),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("kind", MARKET)
def test_matrix_market_files(strict, tmp_path, kind, newline):
    entries, dense = MARKET[kind]
    text = f"%%MatrixMarket matrix coordinate {kind}\n% A comment\n3 3 2\n{entries}\n"
    (tmp_path / "a.mtx").write_text(text, newline=newline)
    a, x = xp.sparse.mmread(tmp_path / "a.mtx"), np.array([0.1, -2.0, 3.0])
    np.testing.assert_array_equal(a.toarray(), dense)
    assert_product(a @ x, a.to_scipy(), x)
    xp.sparse.mmwrite(tmp_path / "b.mtx", a)
    np.testing.assert_array_equal(scipy.io.mmread(tmp_path / "b.mtx").toarray(), dense)


@pytest.mark.parametrize("format", FORMATS)
def test_npz_files(anywhere, format):
    s, file = scipy.sparse.csr_array(UNTIDY, (6, 6)).asformat(format), io.BytesIO()
    xp.sparse.save_npz(file, ours(s))
    for load in (xp.sparse.load_npz, lambda file: ours(scipy.sparse.load_npz(file))):
        file.seek(0)
        assert_like(load(file), s)
