"""Masks on the device: `a[mask]`, `a[mask] = values`, `nonzero` and `compress`, bit for bit."""

import numpy as np
import pytest
from support import assert_same, assert_same_bits, device_only, random_bits

import trnarray as xp
from trnarray._ops.elementwise import fused
from trnarray._ops.gather import masks

pytestmark = pytest.mark.usefixtures("strict")

DTYPES = ["bool", "float16", "float32", "float64", "complex128"]
EVERY = slice(None)


def marks(shape, share=0.5, seed=0):
    return np.random.default_rng(seed).random(shape) < share


def bits(shape, dtype, seed=1):
    return random_bits(np.random.default_rng(seed), shape, dtype)


def assert_same_layout(got, want):
    assert_same_bits(got, want)
    steps = [[s for s, n in zip(x.strides, x.shape, strict=True) if n > 1] for x in (got, want)]
    assert steps[0] == steps[1] or not want.size


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("size", [0, 1, 300, 9001])
def test_a_mask_packs_and_unpacks(dtype, size):
    a = bits((size,), dtype)
    x = device_only(a)
    for share in (0, 0.02, 0.5, 1):
        mask = marks(size, share)
        assert_same_bits(x[device_only(mask)], a[mask])
        values = bits((int(mask.sum()),), dtype, 2)
        x[device_only(mask)], a[mask] = device_only(values), values
        assert_same_bits(x, a)


def test_a_long_mask_runs_in_a_device_loop_and_only_counts_come_back():
    size = 600_001
    a, mask = bits((size,), np.float32), marks(size) | (np.arange(size) % 50_000 < 9000)
    x, given = device_only(a), device_only(mask)
    with xp.profile() as p:
        y = xp.extract(given, x)
    assert (p.launches, p.waits, p.bytes_to_host) == (2, 1, 2048)
    assert_same_bits(y, a[mask])
    assert_same(xp.nonzero(given)[0], np.flatnonzero(mask))
    x[given], a[mask] = y[::-1], a[mask][::-1]
    assert_same_bits(x, a)


@pytest.mark.parametrize("order", "CF")
def test_masks_among_other_indices_follow_numpy(order):
    a = np.array(bits((6, 7, 8, 3), np.float32), order=order)
    one, two = np.array([0, 1, 1, 0, 1, 0], bool), marks((7, 8))
    for key in [
        (one,),
        (marks(a.shape),),
        (marks(a.shape[:3]),),
        (EVERY, two),
        (2, two, None),
        (..., marks(3)),
        (one, EVERY, [1, -1, 4]),
        (one, 3, ..., np.ones(3, bool)),
        (slice(None, None, -2), two, 1),
        (np.zeros(6, bool),),
        (EVERY, True),
        (False,),
    ]:
        x = xp.asarray(a.copy(order))
        assert_same_layout(x[key], a[key])
        for shape in (a[key].shape, a[key].shape[-1:]):
            x[key] = a[key] = bits(shape, np.float32, len(shape))
            assert_same_bits(x, a)


def test_views_and_overlaps():
    a, mask = np.arange(4096.0), marks(4096)
    x, given = device_only(a), device_only(mask)
    for part in (np.s_[5:], np.s_[:3001], np.s_[::-3]):
        assert_same(x[part][given[part]], a[part][mask[part]])
        count = mask[part].sum()
        x[part][given[part]], a[part][mask[part]] = x[7 : 7 + count], a[7 : 7 + count].copy()
        assert_same(x, a)
    x[given] = a[mask] = np.arange(mask.sum(), dtype=np.int16)
    assert_same(x, a)
    given[given], mask[mask.copy()] = (marks(mask.sum(), seed=3),) * 2
    assert_same(given, mask)


def test_a_wrong_count_of_values_raises_and_writes_nothing():
    a, mask = np.arange(900.0).reshape(30, 30), marks((30, 30))
    x = device_only(a)
    with pytest.raises(ValueError, match="cannot assign 7 input values"):
        x[device_only(mask)] = xp.ones(7)
    with pytest.raises(TypeError, match="0 or 1-dimensional"):
        x[device_only(mask)] = xp.ones((1, int(mask.sum())))
    with pytest.raises(IndexError, match="boolean index"):
        x[device_only(mask[1:])]
    assert_same(x, a)


@pytest.mark.parametrize("shape", [(0, 3), (777,), (31, 1, 45), (3, 5, 7, 11)])
def test_nonzero(shape):
    a = np.random.default_rng(0).choice([0.0, -0.0, np.nan, 5e-324, 2.0], shape)
    for values in (a, a.T, a > 1, a > 9):
        for got, want in zip(xp.nonzero(device_only(values)), np.nonzero(values), strict=True):
            assert_same(got, want)
        assert_same(xp.flatnonzero(device_only(values)), np.flatnonzero(values))
    assert_same(xp.argwhere(device_only(a)), np.argwhere(a))


def test_positions_unravel_exactly_up_to_the_largest_array():
    rng = np.random.default_rng(0)
    for length in (1, 3, 4097, 2**24 + 1, 2**30 + 7):
        near = rng.integers(0, 2**31 // length + 1, 300) * length + rng.integers(-1, 2, 300)
        flat = np.clip(near, 0, 2**31 - 1)
        got = fused.evaluate(masks._unravelled, device_only(flat), np.int32(length))
        assert_same(got, np.divmod(flat, length))


def test_compress_and_extract():
    a = bits((9, 40, 7), np.float64)
    x = device_only(a)
    for axis, length in [(0, 9), (1, 33), (-1, 7), (None, 2000)]:
        condition = marks(length) * 3
        assert_same_layout(xp.compress(condition, x, axis), np.compress(condition, a, axis))
    assert_same_bits(xp.compress([0, 1] + [0] * 20, x, 0), a[1:2])
    with pytest.raises(IndexError, match="out of bounds"):
        xp.compress([0] * 20 + [1], x, 0)
    mask = marks(a.T.shape)
    assert_same_bits(xp.extract(mask, x.T), np.extract(mask, a.T))


def test_counts_of_one_size_class_share_their_programs():
    x, rows = device_only(np.arange(20_000.0)), device_only(np.ones((20_000, 20), np.float32))
    programs = []
    for counts in ([9000], range(9001, 9900, 300)):
        with xp.profile() as p:
            for count in counts:
                mask = device_only(np.arange(20_000) < count)
                x[mask] = xp.extract(mask, x)
                assert rows[mask].shape == (count, 20)
                assert xp.nonzero(xp.reshape(mask, (100, 200)))[1].shape == (count,)
        programs.append(p.programs)
    assert programs[0] == programs[1]
