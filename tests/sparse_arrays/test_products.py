"""Sparse times dense, in the kernels."""

import numpy as np
import pyamg
import pytest
import scipy.sparse
import skfem
from scipy.sparse.csgraph import laplacian
from skfem.models import elasticity
from skfem.models import poisson as forms
from sparse_support import (
    FLOATS,
    assert_product,
    block_pattern,
    device_product,
    filled,
    normal,
    ours,
    poisson,
    with_row_lengths,
)
from support import assert_same, resident

import trnarray as xp
from trnarray.sim._unknowns import assume

BAND = scipy.sparse.diags_array([1.0] * 5, offsets=[-300, -1, 0, 1, 37], shape=(900, 750)).tocsr()
SKEWED = with_row_lengths(np.minimum(np.random.default_rng(0).zipf(1.8, 600) - 1, 300), 500)
PATTERNS = {"banded": BAND, "rows": SKEWED}


@pytest.mark.parametrize("columns", [(), (3,)])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", PATTERNS)
def test_each_layout_multiplies_in_each_dtype(layout, dtype, columns):
    a = filled(PATTERNS[layout], dtype)
    x = normal((a.shape[1], *columns), dtype)
    y, kernels = device_product(a, x)
    assert kernels == {layout}
    assert_product(y, a, x)


@pytest.mark.parametrize(("layout", "columns"), [("banded", 1100), ("rows", 2101)])
def test_rows_of_the_operand_longer_than_a_tile(layout, columns):
    a = filled(PATTERNS[layout][:400], np.float32)
    x = normal((a.shape[1], columns), np.float32)
    y, kernels = device_product(a, x)
    assert kernels == {layout}
    assert_product(y, a, x)


def test_deep_tiles_and_device_loops():
    a = filled(with_row_lengths(np.arange(40_000) % 21, 30_000), np.float32)
    for columns in [(), (2,)]:
        x = normal((30_000, *columns), np.float32)
        assert_product(device_product(a, x)[0], a, x)
    a = filled(
        scipy.sparse.diags_array([1.0] * 27, offsets=range(-13, 14), shape=(33_001,) * 2), float
    )
    x = normal(33_001, float)
    y, kernels = device_product(a, x)
    assert kernels == {"banded"}
    assert_product(y, a, x, units=2)


@pytest.mark.parametrize("columns", [(), (5,), (600,)])
@pytest.mark.parametrize("shape", [(1152, 896), (1100, 801)])
@pytest.mark.parametrize("density", [0.15, 0.8])
def test_blocks_go_to_the_tensor_engine(density, shape, columns):
    a = block_pattern(9, 7, density).tocsr()[: shape[0], : shape[1]]
    x = normal((shape[1], *columns), np.float32)
    y, kernels = device_product(a, x)
    assert kernels == {"blocks"}
    np.testing.assert_allclose(y, a.toarray().astype(float) @ x, atol=1e-4)


@pytest.mark.parametrize("dtype", FLOATS[1:])
def test_blocks_of_other_dtypes_go_to_the_dense_products(dtype):
    pattern = scipy.sparse.kron([[1, 1, 1], [0, 0, 0], [0, 1, 0], [1, 0, 1]], np.ones((128, 128)))
    a = filled(pattern.tocsr()[:500, :380], dtype)
    x = normal((380, 2), dtype)
    y, kernels = device_product(a, x)
    assert not kernels
    assert_product(y, a, x, units=8)


@pytest.mark.parametrize("switches", ["", "all"])
@pytest.mark.parametrize("layout", PATTERNS)
def test_float64_keeps_its_digits_over_its_whole_range(layout, switches):
    rng = np.random.default_rng(2)
    a, x = filled(PATTERNS[layout], float), normal(PATTERNS[layout].shape[1], float)
    holes = rng.random(len(x)) < 0.8
    for matrix_powers, powers in [
        ((-40, 40), (-40, 40)),
        ((900, 1000), (-1075, -1000)),
        ((-1074, -1020), (0, 90)),
        ((-500, 500), (-500, 500)),
    ]:
        scaled = a.copy()
        scaled.data = np.ldexp(a.data, rng.integers(*matrix_powers, a.nnz))
        operand = np.ldexp(x, rng.integers(*powers, len(x))) * holes
        with assume(switches):
            assert_product(device_product(scaled, operand)[0], scaled, operand, units=2)


@pytest.mark.parametrize("layout", PATTERNS)
def test_float64_is_exact_on_integers_and_gives_plus_zero(layout):
    a = PATTERNS[layout].astype(float)
    a.data = np.random.default_rng(0).integers(-3, 4, a.nnz).astype(float)
    x = np.random.default_rng(1).integers(-2, 3, a.shape[1]) * (2.0**40 + 1)
    assert device_product(a, x)[0].tobytes() == (a @ x).tobytes()


def test_the_identity_changes_no_float64():
    bits = np.random.default_rng(0).integers(0, 2**64, 4000, np.uint64)
    bits[:500] >>= np.arange(500, dtype=np.uint64) % 52 + np.uint64(12)
    x = np.append(bits.view(float), [np.finfo(float).max, np.inf, -np.inf, 1 - 2.0**-53])
    assert_same(device_product(scipy.sparse.eye_array(len(x), format="csr"), x)[0], x)


@pytest.mark.parametrize("dtype", FLOATS[:3])
@pytest.mark.parametrize("layout", ["banded", "rows", "blocks"])
def test_only_stored_entries_meet_an_infinity_or_a_nan(layout, dtype):
    holed = scipy.sparse.random_array((256, 256), density=0.2, rng=0)
    a = filled({"banded": poisson(20), "rows": SKEWED, "blocks": holed}[layout], dtype)
    a.sum_duplicates()
    a.data[::17], a.data[5] = 0, np.inf
    x = normal(a.shape[1], dtype)
    x[[0, 19, 40, 100, -1]] = np.inf, -np.inf, np.nan, np.inf, np.nan
    y, want = device_product(a, x)[0], a @ x
    assert 0 < np.isfinite(want).sum() < len(want)
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(y), part(want), atol=1e-4)


def test_float64_overflows_to_infinity():
    a = scipy.sparse.csr_array([[1e300, 0], [1e300, -1.0], [0, 1e-300]])
    assert_same(device_product(a, np.array([-1e10, 1e-300]))[0], [-np.inf, -np.inf, 0])


def real_matrices():
    for name in ("airfoil", "bar", "helmholtz_2D", "knot", "recirc_flow", "unit_cube"):
        marks = [pytest.mark.full] * (name == "helmholtz_2D")
        yield pytest.param(lambda n=name: pyamg.gallery.load_example(n)["A"], id=name, marks=marks)
    disc = skfem.Basis(skfem.MeshTri.init_circle(3), skfem.ElementTriP2())
    yield pytest.param(lambda: forms.laplace.assemble(disc), id="P2 Laplacian")
    cube = skfem.Basis(skfem.MeshTet().refined(2), skfem.ElementVector(skfem.ElementTetP1()))
    yield pytest.param(lambda: elasticity.linear_elasticity().assemble(cube), id="elasticity")
    links = with_row_lengths(np.minimum(np.random.default_rng(0).zipf(2.0, 1500), 900), 1500)
    yield pytest.param(lambda: laplacian((links + links.T).astype(float)), id="power-law graph")


@pytest.mark.parametrize("load", list(real_matrices()))
def test_real_matrices(load):
    a = scipy.sparse.csr_array(load())
    x = normal(a.shape[1], a.dtype)
    y, kernels = device_product(a, x)
    assert kernels
    assert_product(y, a, x)


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr"])
def test_either_side_and_any_view(anywhere, format):
    a = filled(SKEWED, np.float32).asformat(format)
    b, x = ours(a), normal((600, 500), np.float32)
    dense = xp.asarray(x)
    assert_product(b @ dense[3:6].T, a, x[3:6].T)
    assert_product(b @ dense[7, ::-1], a, x[7, ::-1])
    assert_product(b @ x[0].astype(">f4"), a, x[0])
    assert_product(dense[:, 2] @ b, a.T, x[:, 2])
    assert_product((x[:, :3].T @ b).T, a.T, x[:, :3])
    assert_product(b.T @ dense[:, 2], a.T, x[:, 2])


@pytest.mark.parametrize(("left", "right"), ["fd", "df", "fF", "lf", "?f", "ll", "??", "bb"])
def test_dtypes_promote_as_in_scipy(anywhere, left, right):
    a, x = BAND.astype(left), (np.arange(750) % 5).astype(right)
    assert_same(ours(a) @ xp.asarray(x), a @ x)


@pytest.mark.parametrize(("m", "n", "k"), [(0, 4, 2), (4, 0, 2), (4, 3, 0), (4, 3, 2)])
def test_empty_matrices_give_zeros(strict, m, n, k):
    assert_same(xp.sparse.csr_array((m, n)) @ xp.full((n, k), np.nan), np.zeros((m, k)))


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1)])
def test_one_row_or_one_column(anywhere, shape):
    a, x = scipy.sparse.coo_array(normal(shape, np.float32)), normal(shape[1], np.float32)
    assert_product(ours(a) @ x, a, x)


@pytest.mark.parametrize(("length", "columns"), [(256, 256), (300, 3), (300, 515)])
def test_an_operand_that_stays_on_the_chip(length, columns):
    a = block_pattern(9, 3, 0.8).tocsr()[:1100, :length]
    x = normal((length, columns), np.float32)
    y, kernels = device_product(a, x)
    assert kernels == {"blocks"}
    np.testing.assert_allclose(y, a.toarray().astype(float) @ x, atol=1e-4)
    x[-1, -1] = np.inf
    np.testing.assert_allclose(device_product(a, x)[0], a @ x, atol=1e-3)


def test_many_block_rows_take_every_loop():
    a = block_pattern(335, 2, 0.5)
    x = normal(256, np.float32)
    y, kernels = device_product(a, x)
    assert kernels == {"blocks"}
    np.testing.assert_allclose(y, a @ x, atol=1e-4)


@pytest.mark.parametrize("dtype", FLOATS)
def test_large_blocks_on_the_cpu(dtype):
    a = block_pattern(3, 4, 0.4).astype(dtype)
    x = normal((7, 512), dtype).T
    assert_product(ours(a) @ x, a, x, units=16)


def timed(a, *columns):
    """The profiles of a first product and of a second."""
    with xp.config(device="sim", placement="strict", values=False):
        b, x = ours(a), resident(np.zeros((a.shape[1], *columns), a.dtype))
        with xp.profile() as first:
            b @ x
        with xp.profile() as second:
            b @ x
    return first, second


def test_a_million_rows_of_poisson():
    a = poisson(1000, np.float32)
    first, second = timed(a)
    assert first.bytes_to_device <= a.data.nbytes + a.indices.nbytes + a.indptr.nbytes
    assert (second.launches, second.bytes_to_device) == (1, 0)
    assert second.kernel_seconds <= 0.25e-3


def test_power_law_rows_cost_at_most_twice_what_uniform_ones_do():
    skewed = np.minimum(np.random.default_rng(0).zipf(2.0, 50_000), 20_000)
    mean, extra = divmod(skewed.sum(), len(skewed))
    uniform = mean + (np.arange(len(skewed)) < extra)
    slow, quick = (timed(with_row_lengths(rows, 10**6))[1] for rows in (skewed, uniform))
    assert slow.kernel_seconds <= 2 * quick.kernel_seconds


def test_block_patterns_are_quick_and_share_a_program():
    with xp.profile() as p:
        seconds = [
            timed(block_pattern(64, 64, 0.1, seed), 512)[1].kernel_seconds for seed in (0, 1)
        ]
    assert max(seconds) <= 0.28e-3
    assert p.programs == 1


def test_gathered_patterns_and_diagonals_are_data():
    lengths = np.arange(2000) % 9
    rows = [with_row_lengths(np.roll(lengths, seed), 2000, seed) for seed in range(2)]
    bands = [
        scipy.sparse.diags_array([1.0] * 2, offsets=[0, k], shape=(999, 999)) for k in (1, -70)
    ]
    with xp.profile() as p:
        for a in (*rows, *bands):
            timed(a.tocsr().astype(np.float32))
    assert p.programs == 2


def routes_of(a, x, count):
    with xp.profile() as p:
        for _ in range(count):
            a @ x
    return [record.route for record in p.records if record.op.startswith("sparse.matmul")], p


def test_auto_keeps_small_and_scattered_products_on_the_host(auto):
    for a in (poisson(30), with_row_lengths(np.full(50_000, 5), 50_000)):
        routes, p = routes_of(ours(a), xp.ones(a.shape[1], a.dtype), 100)
        assert set(routes) == {"host"}
        assert p.bytes_to_device == 0


def test_auto_moves_a_loop_of_banded_products_to_the_device(auto):
    a = ours(poisson(500, np.float32))
    with xp.config(values=False):
        routes, p = routes_of(a, xp.asarray(np.ones(250_000, np.float32)), 400)
    assert (routes[0], routes[-1]) == ("host", "nki")
    assert sum(record.op == "sparse.layout" for record in p.records) == 1


def test_a_transpose_keeps_its_layout(strict):
    a, x = ours(filled(BAND, np.float32)), resident(np.ones(900, np.float32))
    a.T @ x
    with xp.profile() as p:
        a.T @ x, x @ a, a.rmatvec(x)
    assert (p.launches, p.bytes_to_device) == (3, 0)


def test_writing_the_values_leaves_no_stale_layout(anywhere):
    want = BAND.astype(np.float32)
    a, x = ours(want), np.arange(750, dtype=np.float32)
    turned = a.T

    def check():
        assert_same(a @ x, want @ x)
        assert_same(x @ turned, want @ x)

    check()
    for matrix in (a, want):
        matrix.data *= 2
    check()
    for matrix in (a, want):
        matrix.data[3] = 7
        matrix *= 3
        matrix[1, 1] = 5
    check()
    lent = np.asarray(a.data)
    check()
    lent[:9] = want.data[:9] = -1
    check()
    a.data, want.data = a.data + 1, want.data + 1
    assert_same(a @ x, want @ x)
