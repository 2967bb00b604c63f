"""`xp.jit` on the CPU, from arrays in to arrays out."""

import functools

import numpy as np

import trnarray as xp

from .harness import measure


def stencil(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


def chain(x):
    lib = x.__array_namespace__()
    return lib.exp(lib.sin(x)) * lib.log1p(x * x) + lib.tanh(x)


def measured():
    rng = np.random.default_rng(0)
    for name, function, shape, target in [
        ("five-point stencil, 2000²", stencil, (2000, 2000), 1 / 3),
        ("exp, sin, log1p and tanh, 4 million", chain, 4_000_000, 1 / 1.5),
    ]:
        a = rng.standard_normal(shape)
        ours = functools.partial(xp.jit(function), xp.asarray(a))
        yield measure(
            f"jit: {name}, float64", ours, {"NumPy": functools.partial(function, a)}, target
        )
