"""Products in float32, the 16-bit floats and complex64."""

import numpy as np
import pytest
from support import assert_normwise, assert_same, resident, wide

import trnarray as xp
from trnarray._ops.matmul import product

EPS = {np.float32: 2.0**-23, np.complex64: 2.0**-23, np.float16: 2.0**-10, xp.bfloat16: 2.0**-7}


def normal(rng, shape, dtype):
    real, imag = rng.standard_normal((2, *shape))
    return np.asarray(real + 1j * imag if dtype is np.complex64 else real).astype(dtype)


def check(x, y, dtype):
    want = wide(x) @ wide(y)
    with xp.profile() as p:
        got = x @ y
    assert p.launches
    bound = np.abs(wide(x)) @ np.abs(wide(y))
    assert (got.shape, got.dtype) == (want.shape, dtype)
    assert np.all(np.abs(wide(got) - want) <= 6 * EPS[dtype] * bound + 2.0**-24)
    if want.size > 100:
        assert_normwise(got, want, 4 * EPS[dtype])


@pytest.mark.parametrize("dtype", EPS)
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(1, 1, 1), (3, 1, 5), (1, 300, 7), (129, 127, 513), (1100, 130, 40), (5, 2100, 1100)],
)
def test_any_shape_in_either_order(strict, dtype, m, k, n):
    rng = np.random.default_rng(1)
    a, b = normal(rng, (m, k), dtype), normal(rng, (k, n), dtype)
    for left in (a, np.asfortranarray(a)):
        for right in (b, np.asfortranarray(b)):
            check(xp.asarray(left), xp.asarray(right), dtype)


@pytest.mark.parametrize("dtype", EPS)
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((130, 257), (257,)),
        ((257,), (257, 130)),
        ((300,), (300,)),
        ((3, 20, 30), (30, 9)),
        ((20, 30), (3, 30, 9)),
        ((2, 1, 20, 30), (5, 30, 9)),
        ((4, 3, 1, 30), (4, 3, 30, 1)),
        ((6, 20, 30), (30,)),
        ((30,), (6, 30, 20)),
    ],
)
def test_batches_broadcast_and_vectors_lose_their_axis(strict, dtype, left, right):
    rng = np.random.default_rng(2)
    check(xp.asarray(normal(rng, left, dtype)), xp.asarray(normal(rng, right, dtype)), dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_any_view_can_be_an_operand(strict, dtype):
    rng = np.random.default_rng(3)
    base = xp.asarray(normal(rng, (4, 90, 90), dtype))

    def view(rows, columns):
        steps = rng.choice([1, 1, -1, 2], 3)
        x = base[:: steps[0], :: steps[1], :: steps[2]][:2, 1:, 2:]
        x = (x.mT if rng.random() < 0.5 else x)[:, :rows, :columns]
        x = xp.broadcast_to(x[:, :1], x.shape) if rng.random() < 0.2 else x
        return xp.broadcast_to(x[:1], x.shape) if rng.random() < 0.2 else x

    for _ in range(100):
        m, k, n = rng.choice([1, 2, 17, 40], 3)
        check(view(m, k), view(k, n), dtype)


@pytest.mark.parametrize(
    ("left", "right"), [((3500, 4, 9), (3500, 9, 3)), ((3, 800_000), (800_000, 1))]
)
def test_long_work_repeats_a_program(strict, left, right):
    rng = np.random.default_rng(4)
    a, b = (rng.integers(-2, 3, shape).astype(np.float32) for shape in (left, right))
    with xp.profile() as p:
        got = xp.asarray(a) @ xp.asarray(b)
    assert p.launches > 1
    assert p.programs <= 3
    assert_same(got, a @ b)


def test_nan_and_infinity_stay_in_their_rows(strict):
    a = np.ones((130, 130), np.float32)
    a[3, 129], a[129, 0] = np.nan, np.inf
    b = np.ones((130, 131), np.float32)
    assert_same(xp.asarray(a) @ xp.asarray(b), np.repeat(a.sum(1, keepdims=True), 131, 1))


@pytest.mark.parametrize("dtype", [*EPS, np.float64, np.int64])
def test_a_sum_over_nothing_is_zero(strict, dtype):
    a, b = xp.asarray(np.ones((2, 17, 0), dtype)), xp.asarray(np.ones((0, 9), dtype))
    assert_same(a @ b, np.zeros((2, 17, 9), dtype))
    assert_same(b @ xp.asarray(np.ones(9, dtype)), np.zeros(0, dtype))
    assert_same(b[:, 0] @ b[:, 1], np.zeros((), dtype))


def test_in_place_product(strict):
    a = np.random.default_rng(5).integers(-3, 4, (140, 140)).astype(np.float32)
    x = xp.asarray(a, copy=True)
    row = x[7]
    x @= x
    assert_same(row, (a @ a)[7])


def test_tensordot_runs_as_a_kernel(strict):
    rng = np.random.default_rng(6)
    a, b = normal(rng, (5, 6, 7, 8), np.float32), normal(rng, (8, 3, 6), np.float32)
    got = xp.tensordot(xp.asarray(a), xp.asarray(b), axes=((3, 1), (0, 2)))
    assert_normwise(got, np.tensordot(wide(a), wide(b), ((3, 1), (0, 2))), 4 * EPS[np.float32])


@pytest.mark.parametrize("conjugate_a", [False, True])
@pytest.mark.parametrize("conjugate_b", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_a_trailing_update_is_one_launch(strict, conjugate_a, conjugate_b, order):
    a = np.asarray(normal(np.random.default_rng(7), (200, 200), np.complex64), order=order)
    x = resident(a)
    options = {"conjugate_a": conjugate_a, "conjugate_b": conjugate_b, "accumulate": True}
    with xp.profile() as p:
        product.multiply_into(x[30:, 30:], x[30:, :30], x[:30, 30:], scale=-1, **options)
    left, right = a[30:, :30], a[:30, 30:]
    a[30:, 30:] -= (left.conj() if conjugate_a else left) @ (right.conj() if conjugate_b else right)
    assert p.launches == 1
    assert_normwise(x, a, 4 * EPS[np.float32])


@pytest.mark.parametrize(
    ("left", "right", "words"),
    [((8, 3), (4, 5), "sizes 3 and 4"), ((), (4,), "0-d"), ((2, 3, 3), (5, 3, 3), "broadcast")],
)
def test_bad_shapes_are_named(anywhere, left, right, words):
    with pytest.raises(ValueError, match=words):
        xp.ones(left, xp.float32) @ xp.ones(right, xp.float32)


@pytest.mark.parametrize(
    ("dtype", "m", "k", "n", "seconds"),
    [
        (np.float32, 4096, 4096, 4096, 3.8e-3),
        (xp.bfloat16, 4096, 4096, 4096, 1.0e-3),
        (np.complex64, 4096, 4096, 4096, 15.5e-3),
        (np.float32, 4000, 3001, 2050, 2 * 4000 * 3001 * 2050 / (0.75 * 39.3e12)),
    ],
)
def test_modelled_time_is_near_the_tensor_engines_limit(strict, dtype, m, k, n, seconds):
    a, b = resident(np.zeros((m, k), dtype)), resident(np.zeros((k, n), dtype))
    with xp.config(values=False), xp.profile() as p:
        a @ b
    assert 0 < p.kernel_seconds <= seconds


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.float16])
def test_tall_and_narrow_operands_move_many_strips_at_once(strict, dtype):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-1, 2, shape).astype(dtype) for shape in [(2500, 7), (7, 5)])
    x = xp.asarray(a)
    np.testing.assert_array_equal(x @ b, a @ b)
    np.testing.assert_array_equal(x.T @ x, (a.T.astype(complex) @ a).real.astype(dtype))
    with xp.config(values=False):
        tall = xp.zeros((100_000, 32), dtype)
        with xp.profile() as p:
            tall.T @ tall
    assert p.kernel_seconds < 0.5e-3
