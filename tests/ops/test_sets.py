"""Unique values and membership. Under `strict`, a result can only have come from the kernels."""

import numpy as np
import pytest
from support import assert_same, assert_same_bits

import trnarray as xp

pytestmark = pytest.mark.usefixtures("strict")

EVERYTHING = {"return_index": True, "return_inverse": True, "return_counts": True}


def sample(shape, dtype, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    pool = rng.uniform(0, 100, 40).astype(dtype)
    if dtype.kind in "fc":
        pool[:6] = np.nan, 0.0, -0.0, np.inf, -np.inf, np.finfo(dtype).smallest_subnormal
    elif dtype.kind in "iu":
        pool[:3] = np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max - 1
    return rng.choice(pool, shape)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint32", "int64", "float32", "float64", "complex64"]
)
def test_unique_all_agrees_with_numpy(dtype):
    values = sample((7, 29), dtype).T
    for got, want in zip(xp.unique_all(xp.asarray(values)), np.unique_all(values), strict=True):
        assert_same_bits(got, want)


@pytest.mark.parametrize(
    "values",
    [
        [],
        3.0,
        [2.0] * 5,
        [3.0, 1.0, 2.0],
        [np.nan] * 3,
        [np.nan, 1.0, np.nan, 1.0],
        [complex(1, np.nan), 2j, np.nan, 2j],
    ],
    ids=str,
)
@pytest.mark.parametrize("equal_nan", [False, True])
def test_unique_of_none_one_all_and_nan(values, equal_nan):
    options = {**EVERYTHING, "equal_nan": equal_nan}
    got, want = xp.unique(xp.asarray(values), **options), np.unique(values, **options)
    for ours, theirs in zip(got, want, strict=True):
        assert_same(ours, theirs)


def test_each_unique_function_returns_its_own_parts():
    values = sample(300, np.float32)
    x = xp.asarray(values)
    assert_same(xp.unique(x), np.unique(values))
    assert_same(xp.unique_values(x), np.unique(values, equal_nan=False))
    assert_same(xp.unique_counts(x).counts, np.unique_counts(values).counts)
    assert_same(xp.unique_inverse(x).inverse_indices, np.unique_all(values).inverse_indices)


def test_unique_brings_only_counts_to_the_host():
    x = xp.asarray(np.random.default_rng(0).integers(0, 1000, 5000))
    with xp.profile() as p:
        found = xp.unique_counts(x)
    assert p.bytes_to_host <= 4096
    assert int(found.counts.sum()) == x.size


@pytest.mark.parametrize("count", [0, 1, 11, 17, 50])
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "float64"])
def test_isin_among_few_members_and_many(dtype, count):
    values = sample((5, 31), dtype)
    members = np.random.default_rng(1).choice(np.unique(values)[np.r_[:8, -8:0]], count)
    invert = count % 2 == 1
    got = xp.isin(xp.asarray(values), xp.asarray(members), invert=invert)
    assert_same(got, np.isin(values, members, invert=invert))


@pytest.mark.parametrize(
    ("values", "members"),
    [
        (np.arange(-5, 60, dtype=np.int8), np.arange(0, 300, 1.5).reshape(2, -1)),
        (np.array([0.1, 0.5, 40], np.float32), np.arange(50) / 10),
        (np.array([2**63 + 1, 2**63 - 1], np.uint64), np.array([2**63 - 1, -1])),
        (np.array([1j, 2, 3]), [1j, 3]),
        (np.arange(4), 2),
        (2.0, np.arange(40)),
    ],
)
def test_isin_promotes_as_numpy_does(values, members):
    assert_same(xp.isin(values, members), np.isin(values, members))


def test_isin_reports_a_bad_kind():
    with pytest.raises(ValueError, match="kind"):
        xp.isin(xp.asarray([1.0]), [1.0], kind="tree")
