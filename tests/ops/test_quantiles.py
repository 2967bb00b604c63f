"""Medians and quantiles. Under `strict`, a result can only have come from the kernels."""

import warnings

import numpy as np
import pytest
from support import assert_same, resident

import trnarray as xp
from trnarray._ops.sort import quantiles, ranks, selection

pytestmark = pytest.mark.usefixtures("strict")

METHODS = [
    *("linear", "lower", "higher", "midpoint", "nearest", "inverted_cdf", "averaged_inverted_cdf"),
    *("closest_observation", "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased"),
    "normal_unbiased",
]


def sample(shape, dtype=np.float64, nan=0.0):
    rng = np.random.default_rng(0)
    values = (rng.choice(rng.uniform(0, 100, 30), shape) - 40 * (dtype != np.uint8)).astype(dtype)
    if nan:
        values[rng.random(shape) < nan] = np.nan
    return values


def agree(name, values, *args, **kwargs):
    with warnings.catch_warnings(action="ignore"):
        want = getattr(np, name)(values, *args, **kwargs)
        with xp.profile() as p:
            got = getattr(xp, name)(xp.asarray(values), *args, **kwargs)
    assert any(program[0].startswith("sort.") for program in p._programs)
    assert_same(got, want)
    assert got.flags.c_contiguous == want.flags.c_contiguous


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float16, np.float32, np.float64])
def test_every_digit_and_the_dtype_are_numpys(dtype):
    for length in (13, 14):
        agree("median", sample((5, length), dtype), axis=1)
    for q in (0.3, 1, np.float32(0.7), [0, 0.25, 0.9, 1]):
        agree("quantile", sample((5, 14), dtype), q, axis=1)


def test_the_median_of_booleans():
    agree("median", np.array([[True, False], [True, True]]), axis=1)


@pytest.mark.parametrize("axis", [None, 0, -2, (0, 2), (2, 1), ()], ids=str)
@pytest.mark.parametrize("keepdims", [False, True])
def test_any_axes(axis, keepdims):
    values = sample((4, 5, 3), np.float32)
    agree("median", values, axis, keepdims=keepdims)
    agree("percentile", values, [[10, 50], [75, 99]], axis, keepdims=keepdims)


@pytest.mark.parametrize("method", METHODS)
def test_every_method(method):
    q = np.array([0, 0.05, 0.25, 0.3, 0.5, 0.75, 0.99, 1])
    agree("quantile", sample((3, 10), np.float32), q, axis=1, method=method)
    agree("nanquantile", sample((3, 10), np.float32, nan=0.3), q, axis=1, method=method)
    agree("quantile", sample((3, 10), np.float32), [0, 1], axis=1, method=method)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("method", METHODS)
def test_ranks_jump_where_numpys_do(method, dtype):
    q = (np.arange(121) / 120).astype(dtype)
    for n in (1, 2, 3, 4, 5, 10, 11, 30, 49):
        below, above, fraction = ranks.of_quantiles(np.array([n]), q=q, method=method)
        got = below if fraction is None else below + (above - below) * fraction
        np.testing.assert_allclose(got, np.quantile(np.arange(n), q, method=method), 1e-6, 1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nan_spreads_unless_it_is_skipped(dtype):
    values = sample((9, 12), dtype, nan=0.1)
    assert 0 < np.isnan(values).any(axis=1).sum() < len(values)
    for axis in (None, 0, 1):
        for prefix in ("", "nan"):
            agree(f"{prefix}median", values, axis)
            agree(f"{prefix}percentile", values, 35, axis)
    agree("nanpercentile", values, [5, 95], 1, keepdims=True)
    agree("nanquantile", values, [0.05, 0.95])
    agree("quantile", values, 0.5, 1, method="lower")


@pytest.mark.parametrize("row", [0, 2])
def test_a_line_of_nan_warns_and_gives_nan(row):
    values = sample((4, 6), np.float32, nan=0.2)
    values[row] = np.nan
    with pytest.warns(RuntimeWarning, match="All-NaN slice"):
        xp.nanmedian(xp.asarray(values), axis=1)
    agree("nanmedian", values, axis=1)
    agree("nanquantile", values, [0.2, 0.5], axis=1)


@pytest.fixture
def selecting(monkeypatch):
    """A short line takes the way of a very long one, and the sorts that it makes are listed."""
    sizes, sort = [], selection.rows.sorted_values
    monkeypatch.setattr(quantiles, "_SORTED_LENGTHS", {"float32": 0, "float64": 0})
    monkeypatch.setattr(quantiles.routes, "quickest", lambda ways, *given: ways[-1](*given))
    monkeypatch.setattr(selection, "_SAMPLED", 1024)
    monkeypatch.setattr(selection.rows, "sorted_values", lambda x: sizes.append(x.size) or sort(x))
    return sizes


@pytest.mark.parametrize("dtype", [pytest.param(np.float32, marks=pytest.mark.full), np.float64])
def test_a_long_line_is_not_sorted_whole(selecting, dtype):
    values = np.random.default_rng(0).standard_normal(5000).astype(dtype)
    values[:4] = np.inf, -np.inf, 0.0, -0.0
    agree("median", values)
    agree("percentile", values, [0, 0.1, 37, 100])
    agree("quantile", values, 1, method="higher")
    values[::7] = np.nan
    agree("median", values)
    agree("nanquantile", values, 0.8)
    assert max(selecting) < values.size / 4


def test_selection_survives_ties_nan_and_a_misleading_sample(selecting, monkeypatch):
    agree("median", np.repeat([0.0, 1.0], 1000))
    agree("nanmedian", np.append(np.full(1999, np.nan), 3.0))
    agree("nanmedian", np.full(2000, np.nan))
    monkeypatch.setattr(selection, "_sorted_sample", lambda x: np.linspace(5, 6, 1024))
    for shift in (0, 10):
        agree("median", np.linspace(0, 1, 2000) + shift)


@pytest.mark.full
def test_the_median_of_a_large_image_takes_less_than_half_a_sort():
    with xp.config(values=False):
        x, seconds = resident(np.zeros((2048, 2048))), []
        for function in (xp.median, xp.sort):
            with xp.profile() as p:
                function(x, axis=None)
            seconds.append(p.device_seconds)
    assert seconds[0] < seconds[1] / 2


def test_infinities_and_the_largest_floats():
    big = np.finfo(np.float64).max
    values = np.array([[1, np.inf, np.inf], [-np.inf, 2, np.inf], [big, big, big], [-big, 0, big]])
    for part in (values, values[:, 1:]):
        agree("median", part, axis=1)
        agree("quantile", part, [0, 0.4, 0.5, 1], axis=1)


def test_the_median_of_everything_is_a_scalar_and_the_input_stays():
    values = sample((6, 5))
    x = xp.asarray(values, copy=True)
    assert {xp.median(x, overwrite_input=True)} == {np.median(values)}
    assert_same(x, values)


def test_other_quantiles_compile_nothing():
    x = xp.asarray(sample((40, 50)))
    with xp.config(values=False), xp.profile() as p:
        for q in (0.1, 0.35, 0.9):
            xp.quantile(x, q, axis=1)
    assert (p.launches, p.programs) == (6, 2)


@pytest.mark.parametrize(
    "call",
    [
        lambda lib, x: lib.median(x, axis=2),
        lambda lib, x: lib.median(x, axis=(0, 0)),
        lambda lib, x: lib.quantile(x, 1.5),
        lambda lib, x: lib.percentile(x, np.nan),
        lambda lib, x: lib.nanquantile(x, 0.5, method="cubic"),
        lambda lib, x: lib.quantile(x + 1j, 0.5),
    ],
)
def test_bad_arguments_raise_numpys_errors(call):
    with pytest.raises((TypeError, ValueError)) as theirs:
        call(np, np.ones((2, 3)))
    with pytest.raises(theirs.type):
        call(xp, xp.asarray(np.ones((2, 3))))


def test_weights_and_out_take_the_host():
    values, weights, out = sample((3, 8)), np.arange(8.0), xp.asarray(np.zeros(3))
    options = {"axis": 1, "method": "inverted_cdf", "weights": weights}
    with xp.config(placement="device"):
        assert_same(
            xp.quantile(xp.asarray(values), 0.4, **options), np.quantile(values, 0.4, **options)
        )
        xp.median(xp.asarray(values), axis=1, out=out)
    assert_same(out, np.median(values, axis=1))
