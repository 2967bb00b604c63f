"""Products of tiny matrices, and stacks that the host multiplies in one call."""

import numpy as np
import pytest
from product_support import error, operands
from support import assert_same, assert_same_bits, resident

import trnarray as xp
from trnarray._ops.matmul import short_sums
from trnarray._schedule import routes


@pytest.fixture(params=[0, -1], ids=["broadcast", "unrolled"])
def formula(request, strict, monkeypatch):
    """Products of any size take one way of `short_sums`."""
    quickest = routes.quickest

    def chosen(ways, *given):
        ours = [way for way in ways if way.__module__ == short_sums.__name__]
        return quickest([ours[request.param]], *given)

    monkeypatch.setattr(short_sums, "_LEAST_RESULTS", 0)
    monkeypatch.setattr(routes, "quickest", chosen)


def whole(shape, dtype):
    real, imag = np.random.default_rng(shape).integers(-99, 99, (2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


@pytest.mark.parametrize(("k", "dtype"), [(3, float), (8, float), (2, complex)])
def test_wide_sums_are_within_an_eps_of_their_terms(formula, k, dtype):
    for family in ("normal", "cancelling", "constant", "graded", "spread", "sparse"):
        a, b = operands(family, 2, k, 60, dtype)
        assert error(resident(a) @ resident(b), a, b) <= 0.7


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "i1", "i8", "?"])
def test_every_layout_in_every_dtype(formula, dtype):
    for left, right in [((40, 3), (3, 2)), ((7, 2, 3), (7, 3, 3)), ((4, 1, 2, 3), (5, 3, 2))]:
        a, b = whole(left, dtype), whole(right, dtype)
        assert_same(resident(a) @ resident(b), a @ b)
    a, b = whole((3, 80), dtype), whole((6,), dtype)
    assert_same(resident(a).T[::-2] @ resident(b)[::2], a.T[::-2] @ b[::2])


def test_special_values(formula):
    values = np.array([0.0, -0.0, 5e-324, -(2.0**-600), 3.0, 2.0**600, np.inf, -np.inf, np.nan])
    a = np.stack([values, np.ones(9)], axis=1)
    smaller = np.where(values == 2.0**600, 7.0, values)  # Hosts differ on an overflow less inf.
    for b in (np.stack([values, np.zeros(9)]), np.stack([smaller, np.full(9, -np.inf)])):
        for rows in (slice(0, 3), slice(3, 6), slice(6, 9)):
            with np.errstate(all="ignore"):
                want = a[rows, :1] * b[0] + b[1]
            assert_same(resident(a[rows]) @ resident(b), want)
    for dtype in ("f4", "f8"):
        zeros = np.zeros((2, 2), dtype)
        assert_same_bits(resident(zeros) @ resident(zeros - 1), zeros)


@pytest.mark.parametrize(
    ("left", "right", "dtype", "launches"),
    [
        ((2, 2), (2, 1 << 18), "c16", 1),
        ((1 << 18, 3), (3, 3), "f8", 2),
        ((1 << 14, 3, 3),) * 2 + ("f4", 1),
    ],
)
def test_tiny_matrices_take_the_formula_by_cost(strict, left, right, dtype, launches):
    with xp.config(values=False):
        a, b = resident(np.zeros(left, dtype)), resident(np.zeros(right, dtype))
        with xp.profile() as p:
            a @ b
    assert p.launches <= launches
    assert p.kernel_seconds < 2e-3


@pytest.mark.parametrize(
    ("left", "right"),
    [((9, 70, 1, 8), (8, 5)), ((300, 2, 8), (8,)), ((5, 8), (9, 70, 8, 1)), ((0, 2, 8), (8, 5))],
)
def test_the_host_joins_a_stack_that_meets_one_matrix(left, right):
    a, b = whole(left, float), np.asfortranarray(whole(right, float))
    for x, y in ((a, b), (a, b.copy())):
        with xp.profile():
            got = np.asarray(xp.asarray(x) @ xp.asarray(y))
        assert_same(got, x @ y)
        assert got.flags.c_contiguous == (x @ y).flags.c_contiguous
