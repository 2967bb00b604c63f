"""A launch that reduces a mask or a long formula stores it too."""

import numpy as np
import pytest
from support import assert_same, assert_same_bits, random_bits, resident

import trnarray as xp

SHAPE = (259, 257)


@pytest.mark.parametrize("values", [True, "host"])
def test_a_mask_is_computed_and_counted_in_one_launch(values):
    a = random_bits(np.random.default_rng(0), SHAPE, np.float32)
    with xp.config(device="sim", placement="strict", values=values):
        x = resident(a)
        with xp.profile() as p:
            mask = (x > -9) & (x < 2)
            mean = float(x[mask].mean())
    assert (p.launches, p.waits) == (2, 2)
    assert_same(mask, (a > -9) & (a < 2))
    assert mean == pytest.approx(a[(a > -9) & (a < 2)].mean(), rel=1e-4)


@pytest.mark.parametrize("placement", ["strict", "host"])
@pytest.mark.parametrize("name", ["sum", "max", "var"])
def test_a_long_formula_is_not_computed_again(name, placement):
    a = np.random.default_rng(1).random(SHAPE, np.float32)
    a[0, :5] = 0, -0.0, np.inf, np.nan, 1e-45
    with xp.config(device="sim", placement=placement), np.errstate(all="ignore"):
        x = resident(a)
        with xp.profile() as p:
            y = xp.sqrt(xp.roll(x, 1, axis=0))
            reduced = getattr(xp, name)(y, axis=1)
            xp.synchronize()
        np.testing.assert_allclose(reduced, getattr(np.sqrt(np.roll(a, 1, 0)), name)(1), rtol=1e-5)
    assert_same(y, np.sqrt(np.roll(a, 1, 0)))
    assert sum("sqrt" in record.op for record in p.records) == 1
    assert p.launches == (placement == "strict") * (1 + (name == "var"))


def test_terms_of_rolled_and_transposed_views_are_stored_in_order():
    a = np.random.default_rng(2).random((257, 257), np.float32)
    with xp.config(device="sim", placement="strict"):
        x = resident(a)
        y = xp.roll(x, 3, axis=1) / x.T
        np.testing.assert_allclose(y.sum(), (np.roll(a, 3, 1) / a.T).sum(), rtol=1e-5)
        assert_same_bits(y, np.roll(a, 3, 1) / a.T)


def test_an_outer_product_is_not_stored():
    with xp.config(device="sim", placement="strict", values=False):
        x = resident(np.ones(1000, np.float32))
        y = xp.exp(x[:, None] * x)
        y.sum()
        assert y._storage.expression is not None
