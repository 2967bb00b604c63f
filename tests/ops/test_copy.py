"""The strided copy kernels: any view feeds a kernel or takes a result, bit for bit."""

import numpy as np
import pytest
from support import assert_same_bits, random_bits, resident

import trnarray as xp

pytestmark = pytest.mark.usefixtures("strict")
DTYPES = [np.uint8, np.float16, np.float32, np.int64, np.complex128]


def random_view(rng, shape):
    """A base shape, and a function that takes a view of `shape` from it in either library."""
    order = rng.permutation(len(shape))
    steps = rng.choice([1, 1, 1, -1, 2, -3, 7], len(shape))
    starts = rng.integers(0, 3, len(shape))
    lengths = [shape[axis] for axis in order]
    base = tuple(int(s + n * abs(k)) for s, n, k in zip(starts, lengths, steps, strict=True))
    cut = tuple(slice(int(s), None, abs(int(k))) for s, k in zip(starts, steps, strict=True))
    flip = tuple(slice(None, None, int(np.sign(k))) for k in steps)
    return base, lambda lib, x: lib.permute_dims(x[cut][flip], tuple(np.argsort(order)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_view_is_copied_to_any_view(dtype):
    rng = np.random.default_rng(1)
    for _ in range(60):
        ndim = rng.integers(1, 6)
        shape = tuple(int(n) for n in rng.integers(1, [40000, 300, 30, 9, 5][ndim - 1], ndim))
        (src_shape, src), (dst_shape, dst) = random_view(rng, shape), random_view(rng, shape)
        a, b = random_bits(rng, src_shape, dtype), random_bits(rng, dst_shape, dtype)
        x, y = xp.array(a), xp.array(b)
        dst(xp, y)[...] = src(xp, x)
        dst(np, b)[...] = src(np, a)
        assert_same_bits(y, b)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(16, 17), (129, 1030), (3, 700, 140), (2, 5000)])
def test_transposes_keep_every_bit(dtype, shape):
    a = random_bits(np.random.default_rng(2), shape, dtype)
    assert_same_bits(xp.asarray(xp.array(a).mT, copy=True), a.mT)


@pytest.mark.parametrize("value_shape", [(), (1, 1, 1), (131,), (259, 1), (1, 259, 131)])
def test_assignment_broadcasts(value_shape):
    rng = np.random.default_rng(3)
    a, value = rng.standard_normal((260, 133)), rng.standard_normal(value_shape)
    x = xp.array(a)
    x[1:, 1:-1] = xp.array(value)
    a[1:, 1:-1] = value
    assert_same_bits(x, a)


def test_overlapping_assignment_reads_the_old_values():
    a = np.arange(1000.0)
    x = xp.array(a)
    x[1:] = x[:-1]
    x[...] = x[::-1]
    a[1:] = a[:-1].copy()
    assert_same_bits(x, a[::-1])


def test_a_new_offset_compiles_nothing():
    x = resident(np.zeros((50, 300), np.float32))
    with xp.profile() as p:
        for row in range(50):
            xp.asarray(x[row], copy=True)
    assert (p.launches, p.programs) == (50, 1)


def test_many_small_matrices_are_transposed_in_one_launch():
    a = random_bits(np.random.default_rng(4), (5000, 17, 18), np.float32)
    x = resident(a)
    with xp.profile() as p:
        y = xp.asarray(x.mT, copy=True)
    assert p.launches == 1
    assert_same_bits(y, a.mT)


@pytest.mark.parametrize("take", [lambda x: x, lambda x: x.T, lambda x: x[1:, 1:]])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_copies_come_near_the_memory_rate(take, dtype):
    x = resident(np.zeros((4096, 2048), dtype))
    with xp.config(values=False), xp.profile() as p:
        xp.asarray(take(x), copy=True)
    assert p.kernel_seconds < 1.4 * 2 * x.nbytes / 672e9


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("turns", [1, 3])
def test_a_quarter_turn_is_a_transpose_and_a_reversal(dtype, turns):
    a, b = (random_bits(np.random.default_rng(5), (2, 203, 203), dtype) for _ in range(2))
    x, y = resident(a), resident(b[::-1].copy())
    with xp.profile() as p:
        y[::-1, 1:, :-1] = xp.rot90(x[:, 1:, 1:], turns, (1, 2))
    b[:, 1:, :-1] = np.rot90(a[:, 1:, 1:], turns, (1, 2))
    assert p.launches == 1
    assert_same_bits(y, b[::-1])
