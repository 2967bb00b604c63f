"""Small kernels for testing the model, written in line."""

import numpy as np
import pytest

from trnarray import sim
from trnarray.sim import _isa as nisa
from trnarray.sim import _language as nl
from trnarray.sim._kernel import jit
from trnarray.sim._unknowns import assume

__all__ = [
    "assume",
    "computed",
    "default_unknowns",
    "hbm",
    "jit",
    "nisa",
    "nl",
    "psum",
    "row",
    "sbuf",
    "stored",
]


@pytest.fixture
def default_unknowns():
    """These tests are about the model itself, so `--unknowns` does not reach them."""
    with assume(""):
        yield


def sbuf(*shape, dtype=nl.float32):
    return nl.ndarray(shape, dtype, nl.sbuf)


def psum(*shape, dtype=nl.float32):
    return nl.ndarray(shape, dtype, nl.psum)


def hbm(*shape, dtype=nl.float32):
    return nl.ndarray(shape, dtype, nl.shared_hbm)


def stored(tile):
    out = hbm(*tile.shape, dtype=tile.dtype)
    nisa.dma_copy(out, nl.copy(tile) if tile.buffer is nl.psum else tile)
    return out


def row(*values, dtype=np.float32):
    return np.array([values], dtype)


def computed(body, *arrays, shape=None, dtype=None):
    """Return `dst` after `body(dst, *tiles)`. It is like the first array unless told otherwise."""

    def kernel(a=None, b=None, c=None):
        tensors = [a, b, c][: len(arrays)]
        dst = nl.ndarray(shape or tensors[0].shape, dtype or tensors[0].dtype)
        body(dst, *map(nl.load, tensors))
        return stored(dst)

    return sim.run(jit(kernel), *arrays).outputs
