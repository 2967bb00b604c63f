"""Products and running products in kernels."""

import numpy as np
import pytest
from support import assert_same, assert_same_bits, random_bits

import trnarray as xp

LONG = 2 * 32 * 32 + 77


def computed(name, a, placement="strict", **options):
    with xp.config(device="sim", placement=placement), xp.profile() as p, np.errstate(all="ignore"):
        got = np.asarray(getattr(xp, name)(xp.asarray(a), **options))
        want = getattr(np, name)(a, **options)
    assert p.launches
    return got, want, p


def assert_same_signs(got, want):
    assert_same(got, want)
    assert_same(np.signbit(got) | np.isnan(got), np.signbit(want) | np.isnan(want))


@pytest.mark.parametrize("name", ["prod", "cumulative_prod"])
@pytest.mark.parametrize(
    ("dtype", "result", "length"),
    [("int8", None, 5), ("uint16", "uint8", LONG), ("int64", None, 131), ("bool", "bool", 40)],
)
def test_integers_wrap_exactly(name, dtype, result, length):
    a = random_bits(np.random.default_rng(0), (2, length), dtype) | np.ones((), dtype)
    assert_same(*computed(name, a, axis=1, dtype=result)[:2])


@pytest.mark.parametrize("name", ["prod", "cumulative_prod"])
@pytest.mark.parametrize(("dtype", "length"), [("float32", 40), ("float64", 5)])
def test_short_products_have_numpys_bits_through_overflow_and_underflow(name, dtype, length):
    rng = np.random.default_rng(1)
    a = random_bits(rng, (length, 200), dtype)
    a[:, 100:] = rng.choice([0.0, -0.0, np.inf, -0.6, 3, 0.7, 1e-30], (length, 100))
    got, want, p = computed(name, a, axis=0)
    assert_same_signs(got, want)
    assert p.launches == 1 + (length > 32)


def test_several_axes_are_taken_as_they_lie_in_memory():
    a = np.array([[1e30, 1e30], [1e-30, 1e-30]], np.float32)
    assert computed("prod", a)[0] == np.inf
    assert_same(*computed("prod", a.T)[:2])
    assert_same(*computed("prod", np.asfortranarray(a))[:2])


def test_complex_infinities_and_narrow_floats():
    a = np.array([[np.inf, 1j], [2 + 1j, 3]], np.complex64)
    for part in (a, a[:1]):
        got, want, _ = computed("prod", part, axis=0)
        assert_same(got.view("f4"), want.view("f4"))
    got = computed("cumprod", np.array([300, 300, 2**-10], np.float16))[0]
    assert_same_bits(got, np.array([300, np.inf, 90000 / 1024], np.float16))


def test_long_products_keep_zeros_infinities_and_nan():
    a = np.random.default_rng(2).uniform(0.98, 1.02, (LONG, 5)).astype(np.float32)
    a[::7] *= -1
    a[900, 1:] = 0, np.inf, np.nan, 0
    a[1500, 4] = np.inf
    got, want, _ = computed("cumulative_prod", a, axis=0, include_initial=True)
    np.testing.assert_allclose(got, want, rtol=1e-5, strict=True)
    assert_same_signs(got[901:, 1:], want[901:, 1:])
    np.testing.assert_allclose(*computed("prod", a, axis=0)[:2], rtol=1e-5, strict=True)


@pytest.mark.parametrize(
    "factors",
    [
        {30: 1e30, 31: 1e30, 32: 1e-30, 33: 1e-30},  # NumPy overflows on the way.
        {31: 1e30, 32: 1e-22, 33: 1e-22, 34: 1e20},  # Only a block underflows.
        {0: 0, 64: 1e30, 65: 1e30},  # Only a block overflows.
        dict.fromkeys(range(LONG), 0.6),  # NumPy stops at the least subnormal.
    ],
)
def test_the_host_answers_where_the_order_decides(factors):
    a = np.ones(LONG, np.float32)
    a[list(factors)] = list(factors.values())
    got, want, p = computed("prod", a, placement="device")
    assert_same(got, want)
    assert p.records[-1].route == "host"


@pytest.mark.full
@pytest.mark.parametrize("dtype", ["float64", "complex64", "complex128"])
def test_long_products_of_wide_numbers(dtype):
    rng = np.random.default_rng(3)
    a = np.exp(rng.normal(0, 0.1, 300) + 1j * rng.random(300))
    a = (abs(a) if dtype == "float64" else a).astype(dtype)
    for name in ("prod", "cumprod"):
        np.testing.assert_allclose(*computed(name, a)[:2], rtol=50 * np.finfo(dtype).eps)


def test_empty_products_are_one():
    assert_same(*computed("prod", np.ones((0, 3), np.int8), axis=0)[:2])
    assert_same(*computed("cumulative_prod", np.ones(0), include_initial=True)[:2])
