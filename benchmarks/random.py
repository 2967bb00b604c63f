"""Random numbers."""

import functools

import numpy as np

import trnarray as xp
from trnarray._runtime.costs import HBM_BYTES_PER_SECOND
from trnarray.random import _pcg64

from .harness import measure, model


def measured():
    for dtype, target in [("float32", 1.0), ("float64", 1.5)]:
        ours, theirs = (
            functools.partial(lib.random.default_rng(0).standard_normal, 10**7, dtype)
            for lib in (xp, np)
        )
        yield measure(f"10⁷ normals, {dtype}", ours, {"NumPy's default_rng": theirs}, target)


def modelled():
    rng = xp.random.default_rng(0)
    yield model(
        "2²² normals, float32",
        lambda: rng.standard_normal(2**22, xp.float32),
        target=2.5e-3,
        peer=("trnrand, with Threefry,", 2.2e-3),
    )
    yield model("2²² normals, float64", lambda: rng.standard_normal(2**22))
    yield model("2²² uniform floats, float32", lambda: rng.random(2**22, xp.float32))
    yield model(
        "2²² uniform floats of NumPy's PCG64, float64",
        lambda: _pcg64.uniform(np.random.PCG64(0), 2**22),
        target=3e-3,
    )
    yield model("2²² integers below 1000", lambda: rng.integers(1000, size=2**22))
    yield model(
        "2²⁰ Sobol points in 32 dimensions, float32",
        lambda: xp.random.sobol(32, 2**20, dtype=xp.float32),
        limit=2**27 / HBM_BYTES_PER_SECOND,
    )
