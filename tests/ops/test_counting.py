"""`bincount` and the histograms on the device."""

import math

import numpy as np
import pytest
from support import assert_same, device_only, resident

import trnarray as xp
from trnarray._schedule import placement

pytestmark = pytest.mark.usefixtures("strict")


def exact_sums(numbers, weights, length):
    return np.array([math.fsum(weights[numbers == at]) for at in range(length)])


def around(edges):
    """Each edge and its two neighbours."""
    return np.concatenate([np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)])


@pytest.mark.parametrize(
    ("dtype", "size", "bins"),
    [("bool", 1, 2), ("uint8", 0, 9), ("int32", 9001, 1000), ("int64", 777, 70_000)],
)
def test_bincount(dtype, size, bins):
    a = np.random.default_rng(0).integers(0, bins, size).astype(dtype)
    for least in (0, bins + 3):
        assert_same(xp.bincount(device_only(a), minlength=least), np.bincount(a, minlength=least))


def test_one_full_bin_in_a_device_loop_is_exact():
    a, weights = np.full(140_001, 2), np.full(140_001, 1 - 2.0**-53)
    assert_same(xp.bincount(device_only(a)), [0, 0, a.size])
    assert_same(xp.bincount(device_only(a), weights), [0, 0, math.fsum(weights)])


@pytest.mark.parametrize("decades", [(0, 0), (-30, 30), (-320, -300), (290, 305)])
def test_every_bin_keeps_its_own_digits(decades):
    rng = np.random.default_rng(0)
    numbers = rng.integers(0, 40, 2001)
    weights = rng.random(2001) * np.logspace(*decades, 40)[numbers] * (-1.0) ** numbers
    got = np.asarray(xp.bincount(device_only(numbers), device_only(weights)))
    np.testing.assert_array_max_ulp(got, exact_sums(numbers, weights, 40), 1)


def test_weights_that_no_digits_hold_go_to_the_host():
    numbers, weights = np.arange(300) % 3, np.ones(300)
    assert_same(xp.bincount(numbers, 0 * weights), np.zeros(3))
    weights[:2] = np.inf, np.nan
    with pytest.raises(xp.PlacementError, match="infinite or NaN"):
        xp.bincount(device_only(numbers), weights)
    with xp.config(placement="device"):
        assert_same(xp.bincount(device_only(numbers), weights), [np.inf, np.nan, 100])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("bins", "span"), [(1, (0, 1)), (1000, (-0.3, 0.7)), (37, None)])
def test_values_on_an_edge_fall_as_in_numpy(dtype, bins, span):
    a = np.random.default_rng(0).normal(size=1500).astype(dtype)
    more = around(np.histogram_bin_edges(a, bins, span))
    a = np.concatenate([a, [*more, np.nan, np.inf, -np.inf] if span else more[1:-1]], dtype=dtype)
    for got, want in zip(
        xp.histogram(device_only(a), bins, span), np.histogram(a, bins, span), strict=True
    ):
        assert_same(got, want)


def test_given_edges_and_other_data():
    a = np.random.default_rng(0).integers(-128, 128, (23, 41)).astype(np.int8).T
    for values, bins in [
        (a, 7),
        (a, np.array([-128, 0, 0, 5, 127], np.int8)),
        (a, [-3.5, 2, 2]),
        (np.where(a > 99, np.inf, np.where(a < -99, np.nan, a)), [-np.inf, 0, np.inf]),
        (a[:0], 3),
        (np.ones(9), 4),
    ]:
        given = xp.asarray(bins) if np.ndim(bins) else bins
        for got, want in zip(
            xp.histogram(device_only(values), given), np.histogram(values, bins), strict=True
        ):
            assert_same(got, want)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64", "complex128"])
def test_histogram_with_weights(dtype):
    rng = np.random.default_rng(0)
    a, weights = rng.random((30, 41)), rng.integers(-999, 9999, (30, 41)).astype(dtype)
    weights *= 1 + 2j if dtype == "complex128" else 1
    x = device_only(a)
    assert_same(xp.histogram(x, 50, weights=weights)[0], np.histogram(a, 50, weights=weights)[0])
    got, want = (lib.histogram(y, 50, None, True, weights)[0] for lib, y in ((xp, x), (np, a)))
    np.testing.assert_allclose(np.asarray(got), want, 1e-15, strict=True)


def test_histograms_of_several_axes():
    rng = np.random.default_rng(0)
    a, b, weights = rng.normal(size=900), rng.random(900, np.float32), rng.integers(0, 99, 900)
    a[:33] = around(np.linspace(-1, 1, 11))
    for options in [
        {},
        {"bins": (10, 3), "range": [(-1, 1), None], "weights": weights},
        {"bins": [0, 0.5, 1]},
        {"bins": [[-1, 0, 0.2, 1], 200], "density": True},
    ]:
        got = xp.histogram2d(device_only(a), device_only(b), **options)
        for ours, theirs in zip(got, np.histogram2d(a, b, **options), strict=True):
            assert_same(ours, theirs)
    points = rng.random((500, 3))
    assert_same(xp.histogramdd(device_only(points), 4)[0], np.histogramdd(points, 4)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: xp.histogram(x / x), "not finite"),
        (lambda x: xp.histogram(x, 0), "positive"),
        (lambda x: xp.histogram(x, 5, (1, 0)), "larger than min"),
        (lambda x: xp.histogram(x, [0, 2, 1]), "monotonically"),
        (lambda x: xp.histogram(x, weights=x[1:]), "same shape"),
        (lambda x: xp.histogram2d(x, x[1:]), "same length"),
        (lambda x: xp.bincount(x - 1), "negative"),
    ],
)
def test_errors_are_numpys(call, message):
    with pytest.raises(ValueError, match=message):
        call(xp.arange(50))


def test_an_azimuthal_average_stays_on_the_chip():
    data, radius = np.random.default_rng(0).random((2, 30_000))
    x, weights = resident(radius), resident(data)
    with xp.profile() as p:
        got = xp.histogram(x, 1000, weights=weights)[0] / xp.histogram(x, 1000)[0]
        xp.synchronize()
    assert p.bytes_to_host <= 5 * 2048  # The extremes twice, and the extent of the weights.
    want = np.histogram(radius, 1000, weights=data)[0] / np.histogram(radius, 1000)[0]
    np.testing.assert_allclose(np.asarray(got), want, 2e-15)


@pytest.mark.parametrize(("bins", "route"), [(100, "nki"), (3_000_000, "host")])
def test_auto_leaves_many_bins_to_the_host(bins, route, monkeypatch):
    monkeypatch.setattr(placement, "host_seconds", lambda *call: 3e-3)
    a = np.arange(1000) * bins // 1000
    with xp.config(placement="auto"):
        x = resident(a)
        with xp.profile() as p:
            counts = xp.bincount(x)
    assert p.records[-1].route == route
    assert_same(counts, np.bincount(a))
