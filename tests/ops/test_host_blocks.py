"""Large masks, indices and histograms take the host's threads, and give NumPy's bits."""

import numpy as np
import pytest
from support import assert_same

import trnarray as xp
from trnarray._schedule import threads

SHAPE = 1031, 1025


@pytest.fixture(autouse=True)
def parts(monkeypatch):
    """The number of threads in each use of them."""
    seen, run = [], threads.in_parallel
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(3), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "in_parallel", lambda work, n: seen.append(n) or run(work, n))
    return seen


@pytest.fixture
def a():
    return np.random.default_rng(0).standard_normal(SHAPE)


@pytest.mark.parametrize("least", [-9, 0, 3, 9])
@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
def test_masks(a, least, dtype, parts):
    mask, a = a > least, (20 * a).astype(dtype)
    x, ours = xp.array(a), xp.array(mask)
    assert_same(x[ours], a[mask])
    x[ours], a[mask] = x[ours][::-1], a[mask][::-1]
    assert_same(x, a)
    x[ours] = a[mask] = 7
    assert_same(x, a)
    assert parts.count(3) >= 4


def test_what_numpy_refuses_or_copies_first(a):
    x, flags = xp.array(a), xp.array(a > 0)
    with pytest.raises(ValueError, match="cannot assign"):
        x[flags] = xp.ones(5)
    with pytest.raises(OverflowError):
        xp.zeros(SHAPE, xp.uint8)[flags] = 300
    assert_same(x, a)
    count = int((a > 0).sum())
    x[flags] = x.reshape(-1)[:count]
    a[a > 0] = a.reshape(-1)[:count]
    assert_same(x, a)


@pytest.mark.parametrize("shape", [(50,), (50, 2)])
def test_integers(a, shape, parts):
    table, index = np.random.default_rng(1).random(shape), (8 * a).astype(np.int16)
    assert_same(xp.array(table)[xp.array(index)], table[index])
    assert 3 in parts
    index[-1, -1] = 50
    with pytest.raises(IndexError, match="index 50 is out of bounds"):
        xp.array(table)[xp.array(index)]


@pytest.mark.parametrize("options", [{}, {"range": (-1, 2)}, {"bins": 999}])
@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_histograms(a, dtype, options, parts):
    values = (3 * a).astype(dtype)
    for weights in (None, a):
        got = xp.histogram(xp.array(values), weights=weights, **options)
        for pair in zip(got, np.histogram(values, weights=weights, **options), strict=True):
            assert_same(*pair)
    assert parts == [3, 3]


def test_a_histogram_finds_no_range_for_nan(a):
    a[-1, -1] = np.nan
    with pytest.raises(ValueError, match="autodetected range"):
        xp.histogram(xp.array(a))
