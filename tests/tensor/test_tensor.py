"""CP and Tucker decompositions."""

import numpy as np
import pytest
import tensorly
from support import assert_normwise
from tensorly.decomposition import parafac, tucker

import trnarray as xp
from trnarray.tensor import (
    ConvergenceWarning,
    cp_decompose,
    cp_reconstruct,
    tucker_decompose,
    tucker_reconstruct,
)

pytestmark = pytest.mark.filterwarnings("error::trnarray.tensor.ConvergenceWarning")


def planted_cp(seed, shape, rank, draw="standard_normal"):
    rng = np.random.default_rng(seed)
    return tensorly.cp_to_tensor((None, [getattr(rng, draw)((n, rank)) for n in shape]))


def planted_tucker(seed, shape, ranks):
    rng = np.random.default_rng(seed)
    factors = [rng.standard_normal(pair) for pair in zip(shape, ranks, strict=True)]
    return tensorly.tucker_to_tensor((rng.standard_normal(ranks), factors))


def error(model, x):
    return np.linalg.norm(np.asarray(model) - x) / np.linalg.norm(x)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("draw", ["standard_normal", "random"])
@pytest.mark.parametrize("shape", [(20, 15, 12), (3, 10, 11), (8, 9, 7, 6), (12, 9)])
def test_cp_recovers_a_planted_tensor(seed, draw, shape):
    x = planted_cp(seed, shape, 5, draw)
    factors, weights = cp_decompose(x, 5, seed=seed)
    assert error(cp_reconstruct(factors, weights), x) < 1e-6
    np.testing.assert_allclose([np.linalg.norm(np.asarray(f), axis=0) for f in factors], 1)
    assert weights.tolist() == sorted(weights.tolist(), reverse=True)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("shape", "ranks"), [((20, 15, 12), (4, 5, 3)), ((30, 3, 2, 4), (7, 2, 1, 3))]
)
def test_tucker_recovers_a_planted_tensor(seed, shape, ranks):
    x = planted_tucker(seed, shape, ranks)
    core, factors = tucker_decompose(x, ranks, seed=seed)
    assert core.shape == ranks
    assert error(tucker_reconstruct(core, factors), x) < 1e-12
    for u in factors:
        assert_normwise(u.T @ u, np.eye(u.shape[1]), 1e-13)


@pytest.mark.parametrize("seed", range(3))
def test_noisy_tensors_are_fitted_as_well_as_by_tensorly(seed):
    x = planted_cp(seed, (20, 21, 22), 4)
    x += 0.5 * np.random.default_rng(seed + 100).standard_normal(x.shape)
    theirs = error(tensorly.cp_to_tensor(parafac(x, 4)), x)
    assert error(cp_reconstruct(*cp_decompose(x, 4)), x) <= theirs + 1e-6
    theirs = error(tensorly.tucker_to_tensor(tucker(x, [3, 3, 3])), x)
    assert error(tucker_reconstruct(*tucker_decompose(x, 3)), x) <= theirs + 1e-6


@pytest.mark.parametrize("scale", [1e-200, 1e200, 1 + 2j])
def test_extreme_and_complex_tensors(scale):
    x = planted_cp(0, (9, 8, 7), 3) * (np.exp(1j * np.arange(7)) if scale == 1 + 2j else 1)
    assert_normwise(cp_reconstruct(*cp_decompose(x * scale, 3)) / scale, x, 1e-7)
    assert_normwise(tucker_reconstruct(*tucker_decompose(x * scale, 3)) / scale, x, 1e-12)


def test_a_zero_tensor_gives_zeros():
    x = np.zeros((4, 5, 6), np.int32)
    assert not np.asarray(cp_reconstruct(*cp_decompose(x, 2))).any()
    assert not np.asarray(tucker_reconstruct(*tucker_decompose(x, 2))).any()


def test_both_run_in_kernels(strict):
    x = planted_cp(1, (12, 11, 10), 3).astype(np.float32)
    with xp.profile() as p:
        models = [cp_reconstruct(*cp_decompose(x, 3)), tucker_reconstruct(*tucker_decompose(x, 3))]
    assert {"einsum", "matmul"} <= {record.op for record in p.records if record.route == "nki"}
    for model in models:
        assert_normwise(model, x, 1e-4, np.float32)


@pytest.mark.parametrize("decompose", [cp_decompose, tucker_decompose])
def test_running_out_of_iterations_warns(decompose):
    with pytest.warns(ConvergenceWarning, match="2 iterations"):
        decompose(np.random.default_rng(0).standard_normal((9, 9, 9)), 3, max_iter=2)


@pytest.mark.parametrize("decompose", [cp_decompose, tucker_decompose])
@pytest.mark.parametrize(
    ("x", "rank", "words"),
    [(np.ones(3), 1, "2 axes"), (np.ones((3, 3)), 0, "rank"), (np.full((2, 2), np.nan), 1, "NaN")],
)
def test_bad_input_is_named(decompose, x, rank, words):
    with pytest.raises(ValueError, match=words):
        decompose(x, rank)
