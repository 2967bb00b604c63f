"""`searchsorted`, `digitize` and `interp` on the device give NumPy's bits."""

import numpy as np
import pytest
from support import assert_same, device_only, random_bits

import trnarray as xp
from trnarray._ops.count import search

pytestmark = pytest.mark.usefixtures("strict")

SPECIAL = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 5e-324, -1e-45]


def table_and_queries(dtype, length, count=700):
    """Entries repeat, and include the extremes. Queries are entries and their neighbours."""
    rng, dtype = np.random.default_rng(length), np.dtype(dtype)
    ends = [np.iinfo(dtype).min, np.iinfo(dtype).max] if dtype.kind in "iu" else SPECIAL
    pool = np.concatenate([random_bits(rng, (length // 2,), dtype), np.array(ends, dtype)])
    queries = np.concatenate([rng.choice(pool, count), pool[-len(ends) :]])
    if dtype.kind != "b":
        queries[: count // 2].view(f"u{dtype.itemsize}")[...] ^= 1
    return np.sort(rng.choice(pool, length)), queries


def check(table, queries):
    for side in ("left", "right"):
        got = xp.searchsorted(device_only(table), device_only(queries), side)
        assert_same(got, np.searchsorted(table, queries, side))


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint32", "int64", "uint64", "float16", "float32", "float64"]
)
def test_searchsorted_orders_as_numpy_does(dtype):
    check(*table_and_queries(dtype, 100))


@pytest.mark.parametrize("length", [0, 1, 255, 256, 16_383, 16_384, 40_001])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_table_of_any_length(dtype, length):
    check(*table_and_queries(dtype, length))


def test_a_table_that_is_thinned_twice_and_many_queries(monkeypatch):
    check(*table_and_queries("float64", 7, 140_001))
    monkeypatch.setattr(search, "_LEVELS", 3)
    check(*table_and_queries("float64", 5000))


def test_searchsorted_promotes_and_takes_a_sorter():
    rng = np.random.default_rng(0)
    table, queries = rng.random(50, np.float32), rng.random((9, 31)).T
    order, x = np.argsort(table), device_only(table)
    assert_same(xp.searchsorted(x, queries, sorter=order), np.searchsorted(table[order], queries))
    for value in (0.1, 1, np.int64(0)):
        tenth = np.float32([0.1, 1])
        got = xp.searchsorted(device_only(tenth), value, "right")
        assert_same(got, np.searchsorted(tenth, value, "right"))
    with pytest.raises(ValueError, match="Sorter index out of range"):
        xp.searchsorted(x, queries, sorter=order - 50)
    with pytest.raises(ValueError, match="side"):
        xp.searchsorted(x, queries, "middle")


@pytest.mark.parametrize("right", [False, True])
def test_digitize(right):
    bins = np.array([-np.inf, -1, 0, 0, 0.25, 3])
    a = np.random.default_rng(0).choice([*bins, *SPECIAL, 0.1, 7], (13, 29))
    for edges in (bins, bins[::-1], bins[2:4], bins[:0], np.arange(3)):
        assert_same(xp.digitize(device_only(a), edges, right), np.digitize(a, edges, right))
    with pytest.raises(ValueError, match="monotonically"):
        xp.digitize(device_only(a), [0, 2, 1])


@pytest.mark.parametrize("points", [2, 30])
def test_interp(points):
    rng = np.random.default_rng(0)
    knots, values = np.sort(rng.random(points)), rng.normal(size=points)
    a = np.concatenate([rng.uniform(-0.1, 1.1, 500), knots, SPECIAL]).reshape(2, -1)
    for ends in [(), (-3, np.nan)]:
        got = xp.interp(device_only(a), device_only(knots), values, *ends)
        assert_same(got, np.interp(a, knots, values, *ends))
    waves = np.exp(1j * values)
    np.testing.assert_allclose(xp.interp(a, knots, waves), np.interp(a, knots, waves), 0, 1e-15)


def test_interp_beside_infinities_and_repeated_points():
    knots = np.array([-np.inf, 0, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, np.inf])
    values = np.array([1, 2, np.inf, np.inf, 0, 5, np.nan, 1, -np.inf, np.inf, 3, 4, 8])
    a = np.concatenate([np.arange(-1, 10, 0.5), SPECIAL])
    assert_same(xp.interp(device_only(a), knots, values), np.interp(a, knots, values))
    assert_same(xp.interp(2, [1, 3], [0, 5]), 2.5)
    with pytest.raises(ValueError, match="same length"):
        xp.interp(a, knots, values[1:])
