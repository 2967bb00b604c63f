"""What commit 28b86a6 stored, which is format version 1, still opens whole.

The files in `v1` were written by that commit. They are never rewritten.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
from support import assert_same

import trnarray as xp

FOLDER = Path(__file__).parent / "v1"
BASE = np.arange(24).reshape(2, 3, 4)
DENSE = np.triu(np.arange(16.0).reshape(4, 4))
SHAPED = {
    "view": BASE[::-1, 1:, ::2] * 1.0,
    "transposed": BASE.T * 1.0,
    "scalar": 276.0,
    "0-d": 2.5,
    "empty": BASE[:0] * 1.0,
}


@pytest.fixture(params=[2, 5], ids="protocol {}".format)
def stored(request):
    return lambda name: pickle.loads((FOLDER / f"{name}.{request.param}.pickle").read_bytes())


def test_arrays_keep_their_values_device_and_kind(stored):
    arrays = stored("arrays")
    assert len(arrays) == 40
    for (device, name), x in arrays.items():
        assert (type(x), x.device, xp.isscalar(x)) == (xp.Array, device, name == "scalar")
        assert_same(x, SHAPED[name] if name in SHAPED else BASE.astype(name))
        assert x.flags.writeable


def test_generators_go_on_where_they_stopped(stored):
    generators = stored("generators")
    assert len(generators) == 5
    for generator, following in generators.values():
        assert generator.random(5).tolist() == following


def test_sparse_arrays_keep_their_format_and_device(stored):
    arrays = stored("sparse")
    assert len(arrays) == 8
    for (device, format), a in arrays.items():
        assert (a.device, a.format) == (device, format)
        assert_same(a @ xp.eye(4, device=device), DENSE)


def test_results_keep_their_fields(stored):
    results = stored("results")
    assert results["unique"].counts.tolist() == [2, 1]
    assert results["all"].indices.tolist() == [0, 2]
    assert results["inverse"].inverse_indices.tolist() == [0, 0, 1]
    assert results["svd"].S.tolist() == results["eigh"].eigenvalues.tolist()[::-1] == [3, 1]
    assert xp.ones(1, device=results["device"]).device == "sim"
    assert_same(results["plan"](xp.eye(2), xp.eye(2)), np.eye(2))


def test_files_hold_their_values():
    assert_same(xp.load(FOLDER / "array.npy"), DENSE.T)
    assert_same(xp.load(FOLDER / "arrays.npz")["x"], DENSE)
    assert_same(xp.loadtxt(FOLDER / "array.txt"), DENSE)
    assert_same(xp.sparse.load_npz(FOLDER / "sparse.npz").toarray(), DENSE)
    assert_same(xp.sparse.mmread(FOLDER / "sparse.mtx").toarray(), DENSE)
