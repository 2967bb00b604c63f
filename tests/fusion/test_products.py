"""A product with a waiting operand does not form it, and has the values of the plain order."""

import numpy as np
import pytest
from product_support import normal
from support import assert_same, assert_same_bits, resident

import trnarray as xp
from trnarray._fusion import products

RNG = np.random.default_rng(0)
A, X, Y = normal(RNG, (24, 16)), normal(RNG, (16,)), normal(RNG, (24,))


@pytest.fixture(params=["cpu", "host", "device"])
def place(request, all_wait, monkeypatch):
    monkeypatch.setattr(products, "_LEAST_ELEMENTS", 0)
    on_model = {"device": "sim", "placement": request.param}
    with xp.config(**{"device": "cpu"} if request.param == "cpu" else on_model):
        yield request.param


def waits(x):
    return x._storage.expression is not None


def assert_close(got, want):
    np.testing.assert_allclose(np.asarray(got), want, rtol=1e-12, strict=True)


@pytest.mark.parametrize(
    "scale", [lambda a: 1.5 * a, lambda a: a * np.float32(3), lambda a: a / 7, lambda a: -a]
)
def test_a_scaled_matrix_goes_on_waiting(place, scale):
    a, x, y = map(resident, (A, X, Y))
    for product in (
        lambda a, x, y: (s := scale(a), s @ x),
        lambda a, x, y: (s := scale(a), y @ s),
        lambda a, x, y: (s := scale(a.T), s.dot(y)),
        lambda a, x, y: (s := scale(a.T), x @ s),
    ):
        (scaled, got), (matrix, want) = product(a, x, y), product(A, X, Y)
        assert waits(scaled)
        assert_close(got, want)
        assert_same(scaled, matrix)


def test_complex_numbers_vectors_and_a_few_columns(place):
    c, z = normal(RNG, (24, 16), complex), normal(RNG, (16,), complex)
    for scalar, a, b in [(2 - 1j, c, z), (0.3, X, X), (0.3, A.T, A[:, :2]), (2j, A, z)]:
        assert_close(scalar * resident(a) @ resident(b), scalar * a @ b)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("scalar", "element", "factor"),
    [
        (10.0, 1e308, 0.0),
        (10.0, 1e308, 1e-10),
        (1e-20, 1e300, 1e10),
        (1e-20, 1e10, 1e300),
        (1e-20, 1e-310, 1e80),
        (1e20, 1e-80, 1e-250),
        (1e300, 1e10, 1e-10),
        (0.0, np.inf, 1.0),
        (np.inf, 1.0, 1.0),
        (2.0, np.nan, 0.0),
    ],
)
def test_overflow_and_underflow_are_those_of_the_plain_order(place, scalar, element, factor):
    a, x = np.zeros((24, 16)), np.ones(16)
    a[3, 5], x[5] = element, factor
    assert_same(scalar * resident(a) @ resident(x), scalar * a @ x)


def test_zeros_keep_their_sign(place):
    a, x = resident(np.zeros((24, 16))), resident(X)
    assert_same_bits(-a @ x, np.zeros(24))
    assert_same_bits(-2.0 * a @ x, np.zeros(24))


def test_an_operand_that_is_used_again_is_computed(place):
    scaled, x = 2.5 * resident(A), resident(X)
    scaled @ x
    assert_close(scaled @ x, 2.5 * A @ X)
    assert not waits(scaled)


def test_an_errstate_that_raises_sees_the_product(all_wait):
    scaled = 2.0 * xp.full((24, 16), 1e300)
    with np.errstate(over="raise"), pytest.raises(FloatingPointError, match="matmul"):
        scaled @ xp.full(16, 1e300)


def test_the_host_takes_any_cheap_chain(all_wait):
    a, x = A.astype(np.float32), X.astype(np.float32)
    centred = (resident(a) - resident(x)) * 2
    np.testing.assert_allclose(centred @ resident(x), (a - x) * 2 @ x, rtol=1e-4, strict=True)
    assert waits(centred)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("place", ["device"], indirect=True)
def test_a_matrix_is_checked_again_only_once_it_has_changed(place):
    a, x = resident(A), resident(X)
    launches = []
    for scalar in (2.0, 3.0):
        with xp.profile() as p:
            scalar * a @ x
        launches.append(p.launches)
    assert launches == [6, 2]  # Each operand is checked and split once.
    a[0, 0] = 1e308
    assert np.isinf(np.asarray(1e10 * a @ (x / 1e20))[0])
    a, shared = resident(A * 1e10), np.asarray(x)
    1e-20 * a @ x
    shared[:] = 1e300
    assert_close(1e-20 * a @ x, 1e-20 * (A * 1e10) @ shared)
