"""Powers of two are part of a large float64 program, as long as they do not change."""

import numpy as np
import pytest
from elementwise_support import assert_identical, edges
from support import resident

import trnarray as xp
from trnarray._fusion import fixed_numbers

pytestmark = pytest.mark.usefixtures("strict")

A = np.resize(edges(np.dtype(float)), 70_000)
B = np.random.default_rng(0).permutation(A)


@pytest.fixture(autouse=True)
def nothing_seen(monkeypatch):
    monkeypatch.setattr(fixed_numbers, "MIN_ELEMENTS", A.size)
    fixed_numbers._seen.cache_clear()
    fixed_numbers._candidates.cache_clear()


def limited(np, a, b, two=2, eighth=0.125, zero=0):
    change = eighth * (a - two * b) / two
    return np.where(change > zero, change, a)


def profiled(program, *arrays, **numbers):
    given = [resident(x) for x in arrays]
    with np.errstate(all="ignore"):
        with xp.profile() as p:
            result = program(xp, *given, **numbers)
        assert_identical(result, program(np, *arrays, **numbers), *arrays)
    assert p.launches == 1
    return p


def test_powers_of_two_are_quicker_than_other_numbers():
    fixed = profiled(limited, A, B)
    others = profiled(limited, A, B, two=3, eighth=0.3, zero=1)
    assert fixed.kernel_seconds < 0.7 * others.kernel_seconds


@pytest.mark.parametrize("dtype", ["float32", "int64", "complex128"])
def test_other_dtypes_keep_their_values(dtype):
    a = np.arange(-A.size // 2, A.size // 2).astype(dtype)
    profiled(lambda np, a: (a * 4 + a * 0.5) * -1, a)


def test_fast_chains_take_them_too():
    a = np.random.default_rng(0).integers(-1000, 1000, (2, A.size)) * 2.0**900
    with xp.config(precision="fast"):
        profiled(limited, *a)


def test_a_number_that_changes_costs_one_more_program():
    x, results = resident(B), []
    with xp.config(values=False), xp.profile() as p:
        for factor in (1, 2, 3, 4, 8, 0.5, 0.3, 16, 1):
            results.append(x * factor + x)
            xp.synchronize()
    assert (p.launches, p.programs) == (9, 2)
