"""Graded, stiff and tiny-valued matrices: each entry is about as accurate as the host's."""

import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage
from linalg_support import general, hermitian, normal
from support import wide

import trnarray as xp

la = xp.linalg


def matrix(kind, n, dtype):
    """Return a matrix of `kind`, and a positive definite one."""
    steps = np.arange(n)
    is_single = np.finfo(dtype).bits == 32
    x, spd = wide(normal((n, n), dtype)) / 7 + 2 * np.eye(n), wide(hermitian("plain", n, dtype))
    grades = np.logspace(0, -6 if is_single else -12, n)
    chain = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
    decay = (0.3 if is_single else 0.1) ** abs(steps[:, None] - steps)
    linked = np.where((steps[:, None] < n - 6) == (steps < n - 6), 1, grades[-1] ** 2)
    mild = wide(hermitian("graded", n, dtype)) + np.eye(n) / 300
    both = grades[:, None] * spd * grades
    pair = {
        "rows": (grades[:, None] * x, both),
        "columns": (x * grades, both[::-1, ::-1]),
        "similar": (grades[:, None] * x / grades, both / grades[-1]),
        "decaying": (x * decay, spd * decay),
        "weakly linked": (x * linked, spd * linked),
        "wall": (chain + np.diag((steps < 4) / grades[-1]),) * 2,
        "diagonal": (np.diag(grades**2),) * 2,
        "stiff": (np.diag(1 / grades[:-1], -1) - np.diag(1 / grades), chain / grades[-1]),
        "conditioned": (general("graded", n, n, dtype), hermitian("graded", n, dtype)),
        "mild": (x @ mild, mild),
        "tiny": tuple(y * float(np.finfo(dtype).tiny) * 2.0**30 for y in (x, spd)),
    }[kind]
    return [y.astype(dtype) for y in pair]


def sides(a):
    n = len(a)
    return (normal((n, 2), a.dtype, 1) * np.c_[np.ones(n), np.logspace(0, -20, n)]).astype(a.dtype)


def inverse_root(a):
    """With a floor under the eigenvalues, so that the host finds them all positive."""
    return la.inv_sqrt_spd(a + 1e-13 * abs(a).max() * np.eye(len(a), dtype=a.dtype)).diagonal()


# Name: whether it takes the definite matrix, whether the host works in double precision, the call.
CALLS = {
    "solve": (False, True, lambda a: la.solve(a, sides(a))),
    "inv": (False, True, la.inv),
    "slogdet": (False, True, lambda a: xp.exp(la.slogdet(a)[1].astype(float) / len(a))[None]),
    "cholesky": (True, True, la.cholesky),
    "cho_solve": (True, False, lambda a: la.cho_solve(la.cho_factor(a), sides(a))),
    "lu_factor": (False, False, lambda a: la.lu_factor(a)[0]),
    "lu_solve": (False, False, lambda a: la.lu_solve(la.lu_factor(a), sides(a))),
    "solve_triangular": (True, False, lambda a: la.solve_triangular(a, sides(a)[::-1])),
    "qr": (False, True, lambda a: xp.concat([abs(x) for x in la.qr(a)])),
    "eigvalsh": (True, True, la.eigvalsh),
    "eigh": (True, True, lambda a: la.eigh(a).eigenvalues),
    "svdvals": (False, True, la.svdvals),
    "svd": (False, True, lambda a: la.svd(a[:, :-4]).S),
    "cond": (False, True, lambda a: la.cond(a)[None]),
    "matrix_rank": (False, True, lambda a: la.matrix_rank(a, rtol=1e-11)[None] * 1.0),
    "lstsq": (False, True, lambda a: la.lstsq(a[:, :-4], sides(a)[:, 0])[0]),
    "pinv": (False, False, lambda a: abs(la.pinv(a, rtol=1e-15)).max(1)),
    "polar": (False, False, lambda a: la.polar(a)[1].diagonal()),
    "inv_sqrt_spd": (True, False, inverse_root),
    "expm": (False, False, lambda a: la.expm(a if a.real.max() < 50 or a[0, 0].real < 0 else -a)),
}
SPECTRAL = list(CALLS)[9:]
KINDS = [
    "rows", "columns", "similar", "decaying", "weakly linked", "wall", "diagonal", "stiff",
    "conditioned", "mild", "tiny",
]  # fmt: skip


def cases():
    """Every call meets one kind in each real dtype, and in the long sweep all of them."""
    for at, name in enumerate(CALLS):
        for number, kind in enumerate(KINDS):
            for dtype in "fdFD":
                is_quick = dtype in "fd" and (at + 5 * (dtype == "d")) % len(KINDS) == number
                yield pytest.param(name, kind, dtype, marks=[] if is_quick else [pytest.mark.full])


def on_host(call, a):
    return wide(call(xp.asarray(a, device="cpu")))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("name", "kind", "dtype"), list(cases()))
@pytest.mark.parametrize("placement", ["device", pytest.param("strict", marks=pytest.mark.full)])
def test_each_entry_is_about_as_accurate_as_the_hosts(placement, name, kind, dtype):
    """The host's error is taken to be what rounding its operand once more would change."""
    is_definite, is_double, call = CALLS[name]
    n = 18 if name in SPECTRAL else 40  # Enough to be split, or for a second panel.
    a = matrix(kind, n, dtype)[is_definite]
    want, start = on_host(call, a), wide(a) if is_double else a
    noises = [np.finfo(start.dtype).eps * normal((n, n), "f", seed) for seed in range(4)]
    moved = [on_host(call, start + start * (noise + noise.T)) for noise in noises]
    own = np.max([abs(x - on_host(call, start)) for x in moved], axis=0)
    try:
        with xp.config(device="sim", placement=placement):
            got = wide(call(xp.asarray(a)))
    except xp.PlacementError:  # To decline is to leave it to the host, as "device" does.
        assert kind not in ("conditioned", "mild", "tiny") or name in ("expm", "polar")
        return
    # Chance makes single entries small, so each is judged with its neighbours in a column.
    allowed = own + np.finfo(dtype).eps * abs(want) + np.finfo(dtype).tiny
    allowed = scipy.ndimage.maximum_filter1d(allowed, 3, axis=0)
    is_finite = np.isfinite(want) & np.isfinite(allowed)
    assert (abs(got - want) / allowed)[is_finite].max(initial=0) <= 100


@pytest.mark.parametrize("dtype", "fd")
def test_strict_keeps_a_decaying_inverse_on_the_chip(strict, dtype):
    a = (2.5 * np.eye(36) - np.eye(36, k=1) - np.eye(36, k=-1)).astype(dtype)
    got, want = np.asarray(la.inv(xp.asarray(a))), np.linalg.inv(a)
    np.testing.assert_allclose(got, want, rtol=20 * np.finfo(dtype).eps, strict=True)


def test_float32_lstsq_keeps_numpys_rank_and_a_tiny_residual(strict):
    a, weights = normal((300, 6), np.float32), np.float32([1, 1, 1, 1e-4, 1, 1])
    for column in (1, 1000):
        a[:, -1] += column
        found = la.lstsq(xp.asarray(a), a @ weights)
        for got, want in zip(found, np.linalg.lstsq(a, a @ weights), strict=True):
            np.testing.assert_allclose(np.asarray(got), want, rtol=1e-4, strict=True)


@pytest.mark.parametrize("dtype", "fF")
def test_small_values_of_a_random_matrix_are_corrected_in_single_precision(
    strict, monkeypatch, dtype
):
    monkeypatch.setattr("trnarray.linalg._device.spectrum.require_double", pytest.fail)
    q = np.linalg.qr(wide(normal((12, 12), dtype)))[0]
    a = ((q * np.r_[3e-4, 1e-3, np.linspace(0.1, 1, 10)]) @ q.conj().T).astype(dtype)
    a = (a + a.conj().T) / 2
    w, v = la.eigh(xp.asarray(a))
    u, s, vh = la.svd(xp.asarray(a))
    values, vectors = np.linalg.eigh(a)
    for got in (w, s[::-1]):
        np.testing.assert_allclose(np.asarray(got), values, rtol=1e-6)
    for got in (v, u[:, ::-1], vh[::-1].T):
        np.testing.assert_allclose(abs(np.asarray(got)), abs(vectors), atol=1e-6)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_guards_see_beyond_the_range_of_float32():
    t, b = np.eye(40) - 1e3 * np.eye(40, k=-1), normal((40, 9), "d")
    a = matrix("decaying", 18, "d")[0] - 150 * np.eye(18)
    with xp.config(device="sim", placement="device"):
        x, exponential = la.solve_triangular(t, b, lower=True), la.expm(a)
        assert np.isinf(np.asarray(la.expm(np.full((2, 2), 100, "f")))).all()
    np.testing.assert_allclose(
        np.asarray(x), scipy.linalg.solve_triangular(t, b, lower=True), 1e-12
    )
    np.testing.assert_allclose(np.asarray(exponential), scipy.linalg.expm(a), 1e-10)


MIXING = {
    "eigh": lambda a: abs(la.eigh(a).eigenvectors),
    "svd": lambda a: abs(la.svd(a).U),
    "pinv": la.pinv,
    "lstsq": lambda a: la.lstsq(a, np.repeat([1, 1e-20], len(a) // 2).astype(a.dtype))[0],
    "polar": lambda a: la.polar(a)[0],
}


@pytest.mark.parametrize("name", MIXING)
@pytest.mark.parametrize("kind", ["blocks", pytest.param("band", marks=pytest.mark.full)])
@pytest.mark.parametrize("dtype", ["f", pytest.param("d", marks=pytest.mark.full)])
def test_weakly_linked_rows_keep_lapacks_small_entries(name, kind, dtype):
    row, column = np.ogrid[:18, :18]
    is_kept = row // 9 == column // 9 if kind == "blocks" else abs(row - column) < 2
    a = ((normal((18, 18), "d") / 7 + np.diag(np.linspace(1, 3, 18))) * is_kept).astype(dtype)
    with xp.config(device="sim", placement="device"):
        got = np.asarray(MIXING[name](xp.asarray(a)))
    np.testing.assert_allclose(got, on_host(MIXING[name], a), rtol=1e-4)


@pytest.mark.parametrize("name", MIXING)
def test_a_dense_matrix_passes_that_guard(name):
    with xp.config(device="sim", placement="device"), xp.profile() as p:
        MIXING[name](xp.asarray(hermitian("plain", 8, "f") + normal((8, 8), "f") / 20))
    assert [r.route for r in p.records if r.op.startswith("linalg.")] == ["nki"]


def test_a_zero_matrix_has_lapacks_singular_vectors():
    with xp.config(device="sim", placement="device"):
        u, s, vh = la.svd(xp.zeros((3, 3), xp.float32))
    assert (u.tolist(), s.tolist(), vh.tolist()) == (
        np.eye(3).tolist(),
        [0] * 3,
        np.eye(3).tolist(),
    )


def test_float32_solve_has_numpys_digits(strict):
    a, b = general("graded", 40, 40, np.float32) + np.eye(40, dtype="f") / 300, normal((40,), "f")
    np.testing.assert_allclose(np.asarray(la.solve(xp.asarray(a), b)), np.linalg.solve(a, b), 1e-6)


@pytest.mark.parametrize("name", ["cg", "gmres"])
@pytest.mark.parametrize(("of_a", "of_b"), [(1, 1e-25), (1e-24, 1e-24), (1e22, 1e22)])
def test_krylov_solvers_take_any_scale(anywhere, name, of_a, of_b):
    a, x = hermitian("repeated", 8, np.float32), normal((8,), np.float32)
    got, info = getattr(la, name)(xp.asarray(a * of_a), a @ x * of_b)
    assert info == 0
    np.testing.assert_allclose(np.asarray(got), x * (of_b / of_a), rtol=1e-3)


@pytest.mark.parametrize("scale", [1e-24, 1e24])
def test_eigsh_takes_any_scale(strict, scale):
    a = xp.sparse.diags_array(np.arange(1, 13, dtype=np.float32) * scale)
    values = xp.sparse.linalg.eigsh(a, k=2, return_eigenvectors=False)
    np.testing.assert_allclose(np.asarray(values) / scale, [11, 12], rtol=1e-5)


def test_eigsh_keeps_the_small_eigenvalues_of_a_graded_matrix(auto):
    entries = 1e-4 ** np.arange(30.0)[::-1] + np.linspace(0, 1e-25, 30)
    values = xp.sparse.linalg.eigsh(xp.sparse.diags_array(entries), k=4)[0]
    np.testing.assert_allclose(np.asarray(values), entries[-4:], rtol=1e-13)


@pytest.mark.parametrize("kind", ["scaled", "weakly linked"])
def test_the_integral_transform_keeps_small_entries(kind):
    eri, left, right = (normal(shape, "d", 1) for shape in [(12, 12, 4), (12, 4), (12, 6)])
    if kind == "scaled":
        d = np.logspace(-8, 8, 12)[:, None]
        eri, left, right = eri * d[:, None] * d, left / d, right / d
    else:
        eri[:6, 6:] *= 1e-14
        left[6:] *= 1e-14
        right[:6] *= 1e-14
    with xp.config(device="sim", placement="device"):
        got = np.asarray(xp.chem.ao_to_mo_transform(eri, left, right))
    want, terms = (
        np.einsum("mnP,mi,na->iaP", *map(f, (eri, left, right))) for f in (np.array, abs)
    )
    assert (abs(got - want) <= 4e-15 * terms).all()


ORDERS = {
    "cholesky": la.cholesky,
    "cho_factor": lambda a: la.cho_factor(a)[0],
    "lu_factor": la.lu_factor,
    "solve_triangular": lambda a: la.solve_triangular(a, a),
    "inv": la.inv,
    "slogdet": la.slogdet,
    "qr": la.qr,
    "eigh": la.eigh,
    "generalised": lambda a: la.eigh(a, a, subset_by_index=[1, 3]),
    "svd": lambda a: la.svd(a, hermitian=True),
    "pinv": la.pinv,
}


@pytest.mark.parametrize("name", ORDERS)
@pytest.mark.parametrize("batch", [(), (2, 3)])
def test_results_have_the_hosts_memory_order(name, batch):
    a = np.asfortranarray(np.broadcast_to(hermitian("plain", 5, np.float32), (*batch, 5, 5)))
    strides = []
    for device in ("cpu", "sim"):
        with xp.config(device=device, placement="strict", values=False):
            found = ORDERS[name](xp.asarray(a))
        strides.append([x.strides for x in ([found] if isinstance(found, xp.Array) else found)])
    assert strides[0] == strides[1]
