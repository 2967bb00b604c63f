"""The model computes as the chip does, and each unknown has a switch."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal
from sim_support import assume, computed, default_unknowns, nisa, nl, psum, row  # noqa: F401

from trnarray.sim._unknowns import SWITCHES

pytestmark = pytest.mark.usefixtures("default_unknowns")
NAN, TINY = np.nan, 2.0**-140


def binary(op, a, b, **options):
    return computed(lambda d, x, y: nisa.tensor_tensor(d, x, y, op, **options), a, b)


def cast(x, dtype):
    return computed(nisa.tensor_copy, x, dtype=dtype)


def total(x, op=nl.add):
    return computed(lambda d, t: nisa.tensor_reduce(d, op, t, 1), x, shape=(len(x), 1))


def product(left, right):
    def body(dst, stationary, moving):
        sums = psum(*dst.shape)
        nisa.nc_matmul(sums, stationary, moving)
        nisa.tensor_copy(dst, sums)

    return computed(body, left, right, shape=(left.shape[1], right.shape[1]), dtype=nl.float32)


def words(*values):
    return row(*values, dtype=np.int32)


def test_casts_round_to_even_and_saturate():
    assert_array_equal(cast(row(0.5, 1.5, 2.5, -300, np.inf), nl.int8), [[0, 2, 2, -128, 127]])
    assert_array_equal(cast(row(3e9, -3e9), nl.int32), [[2**31 - 1, -(2**31)]])
    assert_array_equal(cast(row(257, 259), nl.bfloat16), row(256, 260, dtype=bfloat16))


def test_a_change_of_dtype_goes_through_fp32():
    assert_array_equal(cast(words(2**24 + 1, -5), nl.uint32), [[2**24, 0]])
    assert_array_equal(cast(words(2**24 + 1, -5), nl.int32), [[2**24 + 1, -5]])


def test_words_are_exact_only_on_gpsimd():
    a, b = words(2**24, 2**31 - 1), words(1, 1)
    assert_array_equal(binary(nl.add, a, b), [[2**24 + 1, -(2**31)]])
    assert_array_equal(binary(nl.add, a, b, engine=nisa.engine.vector), [[2**24, 2**31 - 1]])


def test_adding_a_column_by_the_wrapper_rounds():
    result = computed(lambda d, x, y: nisa.tensor_copy(d, nl.add(x, y)), words(2**24, 1), words(1))
    assert_array_equal(result, [[2**24, 2]])


def test_bit_operations_are_exact_and_the_right_shift_is_logical():
    assert_array_equal(binary(nl.right_shift, words(-1, -8), words(28, 1)), [[15, 2**31 - 4]])
    inverted = computed(lambda d, x: nisa.tensor_scalar(d, x, nl.invert, 0), words(2**24 + 1))
    assert_array_equal(inverted, [[-(2**24) - 2]])


@pytest.mark.parametrize(("engine", "expected"), [("vector", [0, TINY]), ("scalar", [2.0**-24, 0])])
def test_vector_rounds_twice_and_scalar_fuses_and_flushes(engine, expected):
    def body(dst, x, scale, shift):
        nisa.tensor_scalar(
            dst, x, nl.multiply, scale, op1=nl.add, operand1=shift, engine=nisa.engine[engine]
        )

    columns = [row(1 + 2.0**-12, TINY).T, row(1 + 2.0**-12, 1).T, row(-1 - 2.0**-11, 0).T]
    assert_array_equal(computed(body, *columns).ravel(), expected)


def test_tables_are_inexact_within_their_bound_and_wrong_outside_their_range():
    x = np.linspace(0.1, 3, 512, dtype=np.float32)[None]
    error = computed(lambda d, t: nisa.activation(d, nl.exp, t), x) / np.exp(x.astype(float)) - 1
    assert 22 * 2.0**-24 < abs(error).max() < 400 * 2.0**-23
    special = computed(lambda d, t: nisa.activation(d, nl.exp, t), row(0, -np.inf, np.inf))
    assert_array_equal(special, [[1, 0, np.inf]])
    assert computed(lambda d, t: nisa.activation(d, nl.sin, t), row(9)) > 1


def test_reciprocal_on_vector_is_correctly_rounded():
    x = row(3, 7e30, 1e-30)
    assert_array_equal(computed(nisa.reciprocal, x), 1 / x)


def test_a_quarter_of_fp32_products_miss_by_one_bit():
    left, right = np.random.default_rng(0).uniform(1, 2, (2, 1, 128)).astype(np.float32)
    result, rounded = product(left, right), left.T * right
    assert 0.2 < np.mean(result != rounded) < 0.3
    assert_allclose(result, rounded, rtol=2.0**-23)


@pytest.mark.parametrize("dtype", [bfloat16, np.float32])
def test_products_of_small_integers_are_exact(dtype):
    left, right = np.random.default_rng(0).integers(-64, 65, (2, 128, 128))
    assert_array_equal(product(left.astype(dtype), right.astype(dtype)), left.T @ right)


def test_fresh_memory_is_poisoned():
    def first_column(dst, x):
        nisa.tensor_copy(dst[:, 0], x[:, 0])

    assert_array_equal(computed(first_column, row(1, 2)), [[1, NAN]])
    assert computed(first_column, words(1, 2))[0, 1] > 2**30
    assert np.isnan(computed(lambda d, x: nisa.tensor_copy(d, psum(1, 1)), row(1)))


def test_memory_that_a_freed_tile_leaves_is_poisoned_too():
    def body(dst, x):
        nl.copy(x)
        nisa.tensor_copy(dst, nl.empty_like(x))

    assert np.isnan(computed(body, row(1, 2))).all()


def negative(x):
    return np.signbit(x).item()


UNKNOWNS = [
    ("flush", lambda: binary(nl.greater, row(TINY), row(0)), 1, 0),
    ("flush", lambda: cast(row(2.0**-130), nl.bfloat16).astype(float), 2.0**-130, 0),
    ("flush", lambda: product(row(TINY), row(2.0**100)), 2.0**-40, 0),
    (
        "scalar-subnormals",
        lambda: computed(lambda d, x: nisa.activation(d, nl.abs, x), row(TINY)),
        0,
        TINY,
    ),
    ("nan-max", lambda: binary(nl.maximum, row(NAN), row(1)), NAN, 1),
    ("nan-max", lambda: total(row(2, NAN, 1), nl.minimum), NAN, 1),
    ("nan-compare", lambda: binary(nl.not_equal, row(NAN), row(NAN)), 1, 0),
    ("nan-integer", lambda: cast(row(NAN), nl.int8), 42, 0),
    ("zero-sign", lambda: negative(total(row(-0.0, -0.0))), True, False),
    ("saturate", lambda: binary(nl.multiply, words(2**16), words(2**16)), 0, 2**31 - 1),
    ("saturate", lambda: binary(nl.subtract, words(-(2**31)), words(1)), 2**31 - 1, -(2**31)),
    ("exact-compare", lambda: binary(nl.equal, words(2**24), words(2**24 + 1)), 1, 0),
    ("sum-order", lambda: total(row(2**24, 1, 1)), 2**24, 2**24 + 2),
]


@pytest.mark.parametrize(
    ("switch", "run", "usual", "flipped"), UNKNOWNS, ids=[u[0] for u in UNKNOWNS]
)
def test_a_switch_changes_its_unknown(switch, run, usual, flipped):
    assert_array_equal(run(), usual)
    with assume(switch):
        assert_array_equal(run(), flipped)


def test_every_switch_is_tested_and_a_misspelt_one_is_an_error():
    assert {switch for switch, *_ in UNKNOWNS} == set(SWITCHES)
    with pytest.raises(ValueError, match="no such switch"), assume("flsh"):
        pass


def test_no_switch_changes_what_was_measured():
    with assume("all"):
        assert binary(nl.add, row(TINY), row(TINY)) == 2 * TINY
        assert binary(nl.add, words(2**31 - 1), words(1)) == -(2**31)


def test_the_larger_of_two_zeros_has_either_sign():
    usual = negative(binary(nl.maximum, row(0.0), row(-0.0)))
    with assume("zero-sign"):
        assert negative(binary(nl.maximum, row(0.0), row(-0.0))) != usual
