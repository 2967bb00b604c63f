"""What the routes cost on the model: time, programs, waits, and the host's share."""

import contextlib

import numpy as np
import pytest
from linalg_support import (
    assert_orthonormal,
    assert_product,
    assert_solves,
    diagonal,
    general,
    hermitian,
    normal,
)
from support import resident

import trnarray as xp
from trnarray.linalg._device import blocks, eigh, host, triangular

la = xp.linalg
full = pytest.mark.full


def solve(a):
    return la.solve(a, np.ones(a.shape[-1], a.dtype))


@pytest.mark.parametrize(
    ("function", "shape", "dtype", "seconds"),
    [
        (la.cholesky, (4096, 4096), np.float32, 0.0083),
        (solve, (4096, 4096), np.float32, 0.1),
        (la.eigh, (2048, 2048), np.float32, 0.4),
        (la.eigh, (1024, 128, 128), np.float32, 0.25),
        pytest.param(solve, (4096, 4096), np.float64, 0.2, marks=full),
        *(
            pytest.param(function, (1501, 1501), dtype, np.inf, marks=full)
            for function in (la.cholesky, la.lu_factor, la.qr, la.eigh, la.svd)
            for dtype in (np.float32, np.float64)
        ),
    ],
)
def test_time_and_programs_with_the_usual_iteration_counts(strict, function, shape, dtype, seconds):
    with xp.config(values=False):
        a = resident(np.zeros(shape, dtype))
        with xp.profile() as p:
            function(a)
    assert p.device_seconds <= seconds
    assert p.programs <= 24 and p.compile_seconds <= 90


def test_auto_takes_the_device_only_where_it_wins(auto):
    for n, route in [(64, "host"), (4096, "nki")]:
        with xp.config(values=False):
            a = resident(np.eye(n, dtype=np.float32))
            with xp.profile() as p:
                la.cholesky(a)
        assert p.records[-1].route == route


@pytest.fixture
def host_flops(monkeypatch):
    """The flops of every step that the host is asked to price, and then does."""
    flops, priced, seconds, step = [], {}, host.seconds, host.step

    def price(routine, count, each, elements, dtype):
        taken = seconds(routine, count, each, elements, dtype)
        priced[taken] = count * each
        return taken

    def solve_leaves(t, found):
        flops.extend(9 * block.size**3 for block in found if not block.settled)
        return leaves(t, found)

    def counted(name, function, taken, assume=None):
        flops.append(0 if name == "solve small blocks" else priced[taken])
        return step(name, function, taken, assume)

    leaves = eigh._solve_leaves
    monkeypatch.setattr(eigh, "_solve_leaves", solve_leaves)
    monkeypatch.setattr(host, "seconds", price)
    monkeypatch.setattr(host, "step", counted)
    return flops


@pytest.mark.parametrize(
    ("name", "lapack_flops"),
    [
        ("cholesky", 1 / 3),
        ("solve", 2 / 3),
        ("qr", 8 / 3),
        pytest.param("eigh", 9, marks=full),
        pytest.param("svd", 21, marks=full),
    ],
)
@pytest.mark.parametrize("kind", ["graded", pytest.param("one small", marks=full)])
def test_the_host_does_a_tenth_at_most(unguarded, host_flops, name, lapack_flops, kind):
    n = 1024
    is_hermitian = name in ("cholesky", "eigh")
    a = hermitian(kind, n, np.float32) if is_hermitian else general(kind, n, n, np.float32)
    if name == "solve":
        assert_solves(a, solve(xp.asarray(a)), np.ones(n))
    elif name == "cholesky":
        factor = la.cholesky(xp.asarray(a))
        assert_product(a, factor, factor.T)
    else:
        q, *rest = map(np.asarray, getattr(la, name)(xp.asarray(a)))
        if name == "eigh":
            q, rest = rest[0], [q, rest[0].T]
        assert_orthonormal(q)
        assert_product(a, q, *(x if x.ndim == 2 else diagonal(x) for x in rest))
    assert sum(host_flops) <= 0.1 * lapack_flops * n**3


@pytest.mark.parametrize("trap", [None, "zero", "small"])
def test_pivots_are_sought_further_away_when_the_near_ones_are_bad(strict, monkeypatch, trap):
    monkeypatch.setattr("trnarray.linalg._device.systems._pivots_nearby", lambda *_: True)
    a, b = normal((150, 150), np.float32), normal((150,), np.float32, 1)
    if trap:
        a[:100, 0] *= {"zero": 0, "small": 1e-9}[trap]
    with xp.profile() as p:
        assert_solves(a, la.solve(xp.asarray(a), b), b)
    panels = sum("panel" in record.op for record in p.records)
    assert panels == {None: 5, "zero": 6, "small": 10}[trap]


@pytest.mark.parametrize("name", ["cg", "gmres"])
@pytest.mark.parametrize("dtype", [np.float32, pytest.param(np.float64, marks=full)])
def test_krylov_vectors_stay_and_each_iteration_waits_once_for_its_scalars(strict, name, dtype):
    n = 1024
    a = resident(np.diag(np.arange(1, n + 1, dtype=dtype)))
    b, m = resident(np.ones(n, dtype)), resident(np.eye(n, dtype=dtype))
    seen = []
    for steps in (3, 6):
        options = {"restart": steps, "maxiter": 1} if name == "gmres" else {"maxiter": steps}
        with xp.profile() as p:
            assert getattr(la, name)(a, b, M=m, **options)[1] > 0
        seen.append(p)
    checked_products = 2 * (dtype is np.float64)  # A dense one waits to learn of infinities.
    assert seen[1].waits - seen[0].waits == 3 * (1 + checked_products)
    reports = 3 * checked_products * 4096
    assert seen[1].bytes_to_host - seen[0].bytes_to_host - reports < 3 * b.nbytes


@pytest.mark.parametrize(
    "dtype", [np.float32, *(pytest.param(d, marks=full) for d in (np.complex64, np.float64))]
)
def test_the_tiles_of_large_matrices_give_the_same_answers(unguarded, monkeypatch, dtype):
    """With only the area to pay for, even a small matrix is cut into 4 x 4 ragged tiles."""
    monkeypatch.setattr(blocks, "update_seconds", lambda count, m, k, n, dtype: m * n)
    n = 171
    assert blocks.Grid.of(1, n, n, n, 32, np.dtype(dtype)).parts == 4
    a, b = general("graded", n, n, dtype), normal((n, 5), dtype)
    assert_solves(a, la.solve(xp.asarray(a), b), b)
    assert_solves(a, la.lu_solve(la.lu_factor(xp.asarray(a)), b), b)
    for rectangle in (normal((n + 30, n), dtype), normal((n, n + 30), dtype)):
        q, r = la.qr(xp.asarray(rectangle), "complete")
        assert_orthonormal(q)
        assert_product(rectangle, q, r)
    definite = hermitian("graded", n, dtype)
    factor = np.asarray(la.cholesky(xp.asarray(definite)))
    assert_product(definite, factor, factor.conj().T)


def test_the_cholesky_kernel_takes_stacks_and_finds_a_bad_pivot(unguarded):
    a = np.stack([hermitian(kind, 520, np.float32) for kind in ("plain", "graded")])
    with xp.profile() as p:
        factor = np.asarray(la.cholesky(xp.asarray(a)))
    assert [record.route for record in p.records] == ["nki"]
    assert_product(a, factor, factor.mT)
    a[0, 400, 400] = 1e-4
    with pytest.raises(la.LinAlgError):
        la.cholesky(xp.asarray(a))


def test_cholesky_strips_that_share_a_shape_ignore_the_other_triangle(strict, monkeypatch):
    monkeypatch.setattr("trnarray.linalg._device.cholesky._TILES_PER_STRIP", 1)
    a = hermitian("plain", 600, np.float32)
    given = np.where(np.tri(600, dtype=bool), a, np.nan)
    with xp.profile() as p:
        factor = np.asarray(la.cholesky(xp.asarray(given)))
    assert [record.route for record in p.records] == ["nki"]
    np.testing.assert_allclose(factor, np.linalg.cholesky(a), atol=3e-7)
    given[599, 3] = np.inf
    with xp.profile() as p, contextlib.suppress(la.LinAlgError):  # That depends on the LAPACK.
        assert not np.isfinite(np.asarray(la.cholesky(xp.asarray(given)))).all()
    assert "nki" not in [record.route for record in p.records]


@pytest.mark.parametrize(("scale", "waits"), [(1e-3, 1), (1e-30, 2)])
@pytest.mark.parametrize("upper", [False, True])
def test_the_cholesky_kernel_gives_either_triangle_and_waits_once(strict, scale, waits, upper):
    a = hermitian("plain", 128, np.float32) * np.float32(scale)
    x = resident(a)
    with xp.profile() as p:
        factor = la.cholesky(x, upper=upper)
    assert p.waits == waits
    assert p.launches == 2 or waits > 1
    want = np.linalg.cholesky(a, upper=upper)
    np.testing.assert_allclose(np.asarray(factor), want, atol=3e-7 * scale**0.5)
    assert factor.strides == want.strides


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_the_host_inverts_a_wide_triangle_in_panels(lower, order):
    factor = np.linalg.cholesky(hermitian("plain", 300, np.complex128), upper=not lower)
    inverse, growth = triangular._inverse(np.array(factor, order=order)[None], lower)
    np.testing.assert_allclose(factor @ inverse[0], np.eye(300), atol=1e-14)
    assert 1 <= growth < 2
