"""The density-fitted MP2 kernels."""

import numpy as np
import pytest
from support import assert_normwise, resident

import trnarray as xp
from trnarray.chem import _mp2, _transform, ao_to_mo_transform, mp2_energy


def transform_case(n_mu, n_nu, n_occ, n_vir, n_aux, dtype):
    rng = np.random.default_rng(1)
    shapes = [(n_mu, n_nu, n_aux), (n_mu, n_occ), (n_nu, n_vir)]
    operands = [rng.standard_normal(shape).astype(dtype) for shape in shapes]
    return operands, np.einsum(
        "mnP,mi,na->iaP", *(x.astype(float) for x in operands), optimize=True
    )


def energy_case(n_occ, n_vir, n_aux, dtype):
    rng = np.random.default_rng(2)
    operands = [
        rng.standard_normal((n_occ, n_vir, n_aux)),
        -1 - rng.random(n_occ),
        rng.random(n_vir),
    ]
    b, occupied, virtual = (x.astype(dtype).astype(float) for x in operands)
    t, gaps = np.einsum("iaP,jbP->iajb", b, b, optimize=True), occupied[:, None] - virtual
    want = np.sum(t * (2 * t - t.swapaxes(1, 3)) / np.add.outer(gaps, gaps))
    return [x.astype(dtype) for x in operands], want


@pytest.mark.parametrize(
    "sizes",
    [
        (1, 1, 1, 1, 1),
        (7, 9, 3, 4, 11),
        (130, 131, 5, 129, 270),
        (20, 20, 140, 3, 9),
        (530, 9, 2, 2, 3),
    ],
)
def test_the_float32_transform_is_fused(strict, sizes):
    operands, want = transform_case(*sizes, np.float32)
    with xp.profile() as p:
        got = ao_to_mo_transform(*map(resident, operands))
    assert p.launches == -(-sizes[2] // 128)
    assert_normwise(got, want, 1e-6, np.float32)


@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 5, 7), (4, 131, 130), (2, 650, 20)])
def test_the_float32_energy_is_fused(strict, sizes):
    operands, want = energy_case(*sizes, np.float32)
    with xp.profile() as p:
        got = mp2_energy(*map(resident, operands))
    assert p.launches <= 4
    assert_normwise(got, want, 1e-6, np.float32)


@pytest.mark.parametrize("limit", [10, 400])
def test_large_problems_take_several_launches_or_plain_products(strict, monkeypatch, limit):
    for module in (_mp2, _transform):
        monkeypatch.setattr(module, "_MAX_INSTRUCTIONS", limit)
    operands, want = transform_case(9, 9, 4, 5, 700, np.float32)
    assert_normwise(ao_to_mo_transform(*operands), want, 1e-6)
    operands, want = energy_case(9, 6, 10, np.float32)
    assert_normwise(mp2_energy(*operands), want, 1e-6)


@pytest.mark.parametrize("settings", [{"device": "cpu"}, {"device": "sim", "placement": "strict"}])
def test_float64(settings):
    with xp.config(**settings):
        operands, want = transform_case(13, 13, 3, 10, 20, np.float64)
        assert_normwise(ao_to_mo_transform(*operands), want, 4e-15, np.float64)
        operands, want = energy_case(3, 10, 20, np.float64)
        assert_normwise(mp2_energy(*operands), want, 4e-15, np.float64)


def test_no_virtual_orbitals_give_no_energy(anywhere):
    b = ao_to_mo_transform(np.ones((2, 2, 3)), np.ones((2, 2)), np.ones((2, 0)))
    assert b.shape == (2, 0, 3)
    assert float(mp2_energy(b, np.ones(2), np.ones(0))) == 0


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"\[mu, nu, P\]"):
        ao_to_mo_transform(np.ones((2, 3, 4)), np.ones((3, 1)), np.ones((3, 1)))
    with pytest.raises(ValueError, match=r"\[i, a, P\]"):
        mp2_energy(np.ones((2, 3, 4)), np.ones(3), np.ones(2))
    with pytest.raises(TypeError, match="real"):
        mp2_energy(np.ones((1, 1, 1), complex), np.ones(1), np.ones(1))
