"""The kernels for a matrix times a vector, and for long sums with a small result."""

import numpy as np
import pytest
from product_support import error, operands
from support import assert_same, resident

from trnarray._ops.matmul import wide_product
from trnarray._ops.matmul.wide_product import vector
from trnarray._schedule import routes

pytestmark = pytest.mark.usefixtures("strict")


@pytest.fixture
def kernels(monkeypatch):
    """The kernels launched. A float64 product takes one pass wherever that is possible."""
    names, launch, quickest = [], routes.launch, routes.quickest

    def noted(kernel, *args, **kwargs):
        names.extend([kernel] * (not routes.is_rehearsal()))
        return launch(kernel, *args, **kwargs)

    def chosen(ways, *given):
        return quickest(
            [wide_product._in_one_pass] * (wide_product._in_one_pass in ways) or ways, *given
        )

    monkeypatch.setattr(routes, "launch", noted)
    monkeypatch.setattr(routes, "quickest", chosen)
    return names


def each_way(a, x):
    """The product with the terms of a result contiguous, and with them strided."""
    return np.asarray(resident(a) @ resident(x)), np.asarray(resident(x.T) @ resident(a.T.copy())).T


@pytest.mark.parametrize(
    "family",
    ["normal", "positive", "cancelling", "constant", "triangular", "sparse", "graded", "spread"],
)
@pytest.mark.parametrize("k", [128, 2500])
def test_float64_is_within_an_eps_of_the_terms(kernels, family, k):
    a, x = operands(family, 5, k, 1)
    assert max(error(got, a, x) for got in each_way(a, x)) <= 0.6
    assert kernels.count("wide_vector.floats") == 2
    assert len(kernels) == 2 or family in ("triangular", "sparse")  # Whose rows may be all zero.


@pytest.mark.parametrize("small", [2.0**-20, 2.0**-34, 2.0**-44, 2.0**-52, 2.0**-70])
def test_equal_small_terms_beside_a_large_one_lose_nothing(kernels, small):
    a, x = np.full((3, 2048), small * np.array([[1 / 3], [-0.7], [1.999]])), np.full((2048, 1), 1.9)
    a[:, 77] = 1
    assert max(error(got, a, x) for got in each_way(a, x)) <= 0.6


def test_sums_at_the_limit_of_exactness(kernels):
    a = np.full((2, 2048), 2 - 2.0**-52) * [[1], [-1]]
    x = np.full((2048, 1), 1 + 2.0**-15 + 2.0**-37 + 2.0**-47)
    assert max(error(got, a, x) for got in each_way(a, x)) <= 0.6


def test_the_whole_range_of_exponents(kernels):
    rng = np.random.default_rng(0)
    powers = rng.integers(-800, 800, 300)
    a = np.ldexp(rng.normal(size=(4, 300)), powers + np.array([[0], [200], [-60], [3]]))
    x = np.ldexp(rng.normal(size=(300, 1)), -powers[:, None])
    x[5], a[:, 5] = 5e-324, 1e308
    assert max(error(got, a, x) for got in each_way(a, x)) <= 0.6
    for left, right in [(1e300, 1e300), (-1e-200, 1e-200), (2.0**-500, 3 * 2.0**-570)]:
        a, x = np.full((2, 128), left), np.full((128, 1), right)
        with np.errstate(all="ignore"):
            assert_same(each_way(a, x)[0], a @ x)


@pytest.mark.parametrize("value", [0.0, 5e-324, 1e-300, np.inf, np.nan])
@pytest.mark.parametrize("factor", [0.0, 3.0, 1e300, np.inf])
def test_zeros_subnormals_infinities_and_nan(kernels, value, factor):
    a, x = np.zeros((3, 130)), np.full((130, 1), 2.0**100)
    a[0, 3], a[1, 129], x[129] = 7, value, factor
    with np.errstate(all="ignore"):
        assert_same(resident(a) @ resident(x), a @ x)
    assert "wide_vector.floats" in kernels


def whole(*shape, dtype=float):
    return np.random.default_rng(shape).integers(-99, 99, shape).astype(dtype)


@pytest.mark.parametrize(("m", "k"), [(1, 129), (131, 300), (700, 256), (3, 9001)])
def test_float64_of_any_shape(kernels, m, k):
    a, x = whole(m, k), whole(k, 1)
    for got in each_way(a, x):
        assert_same(got, a @ x)


def test_float64_stacks_and_views(kernels, monkeypatch):
    monkeypatch.setattr(vector, "_MOST_STRIPS", 1)
    a, x = whole(3, 9, 400), whole(3, 800, 2)
    for cut in (np.s_[:, 1:, 3:203], np.s_[::-1, ::2, ::2], np.s_[0, :, :200]):
        for part in (np.s_[:, 1:401:2, 1:], np.s_[1, 199::-1, 0]):
            assert_same(resident(a)[cut] @ resident(x)[part], a[cut] @ x[part])
    assert kernels.count("wide_vector.floats") == 6


def test_float32_rows_times_a_vector(kernels):
    a, x = whole(600, 2300, dtype="f4"), whole(2301, dtype="f4") % 8
    a[2, 5], a[599, 2299] = np.nan, np.inf
    assert_same(resident(a)[1:, 1:] @ resident(x)[2:], a[1:, 1:] @ x[2:])
    assert_same(resident(x)[1:] @ resident(a).T, x[1:] @ a.T)
    assert kernels == ["matvec.floats"] * 2


def test_float32_sums_are_as_accurate_as_the_tensor_engines(kernels):
    rng = np.random.default_rng(0)
    a, x = rng.random((256, 8192), np.float32), rng.random((8192, 1), np.float32)
    errors = [np.std(got / (a.astype(float) @ x)) for got in each_way(a, x)]
    assert kernels == ["matvec.floats", "matmul.matmul"]
    assert errors[0] <= errors[1] < 2.0**-23


@pytest.mark.parametrize("dtype", ["float32", "complex64", "float16"])
def test_the_cores_share_a_long_sum(dtype):
    a, b = whole(6201, 5, dtype="i1") % 3 - 1, whole(6201, 130, dtype="i1") % 3 - 1
    a, b = (x.astype(dtype) * (1 + 1j if dtype == "complex64" else 1) for x in (a, b))
    x, y = resident(a), resident(b)
    assert_same(x.T @ x, a.T @ a)
    assert_same(y.T @ x, b.T @ a)
    assert_same(x[1:].T @ x[:-1], a[1:].T @ a[:-1])
    assert_same(resident(a.T.copy()) @ y[:, :7], a.T @ b[:, :7])
