"""Schwarz screening, against PySCF's integrals."""

import numpy as np
import pytest
from pyscf import gto
from support import assert_same

import trnarray as xp


@pytest.fixture(scope="module")
def integrals():
    waters = [f"O {x} 0 0; H {x} 0.76 0.59; H {x} -0.76 0.59" for x in (0, 3, 7)]
    return gto.M(atom="; ".join(waters), basis="sto-3g").intor("int2e")


def test_bounds_hold_for_every_integral(anywhere, integrals):
    q = np.asarray(xp.chem.schwarz_bounds(integrals))
    assert_same(q, np.sqrt(abs(np.einsum("ijij->ij", integrals))))
    assert_same(xp.chem.schwarz_bounds(np.einsum("ijij->ij", integrals)), q)
    assert (abs(integrals) <= np.multiply.outer(q, q) * (1 + 1e-12) + 1e-14).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("threshold", [1e-3, 1e-6, 1e-10])
def test_no_quartet_above_the_threshold_is_dropped(anywhere, integrals, threshold, dtype):
    q = xp.chem.schwarz_bounds(integrals.astype(dtype))
    pairs = np.asarray(xp.chem.screen_quartets(q, threshold))
    dropped = ~np.logical_and.outer(pairs, pairs)
    assert dropped.mean() > 0.25
    assert abs(integrals[dropped]).max() < threshold


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"not \(2, 2, 2\)"):
        xp.chem.schwarz_bounds(np.ones((2, 2, 2)))
    with pytest.raises(ValueError, match="negative"):
        xp.chem.screen_quartets(np.ones((2, 2)), -1.0)
    assert xp.chem.screen_quartets([[np.nan, 0.0]], 1.0).all()
