"""Ordinary expressions, fused."""

import numpy as np

import trnarray as xp

from .harness import measure, model

GRID = (2048, 4096)


def stencil(a, b):
    b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])


def chain(x, y, z):
    t = 0.3 * x + y
    u = t * t - z
    return (0.7 * u + x * y - t) * z + u


def negate_some(a):
    a[a > 0.5] *= -1


def _grids(count, dtype, shape=GRID):
    return list(np.random.default_rng(0).random((count, *shape), dtype))


def measured():
    for function, count, target in ((stencil, 2, 0.4), (chain, 3, 0.5)):
        theirs = _grids(count, np.float64)
        ours = [xp.array(x) for x in theirs]
        yield measure(
            f"{function.__name__}, float64, 2^23",
            lambda: function(*ours),  # noqa: B023
            {"NumPy": lambda: function(*theirs)},  # noqa: B023
            target,
        )


def modelled():
    options = {"whole": True, "warm": True, "repeats": 200}
    a, b, c = _grids(3, np.float32)
    yield model("five-point stencil, float32, 2^23", stencil, (a, b), target=0.6e-3, **options)
    yield model("the same, in place", lambda a: stencil(a, a), (a,), target=0.9e-3, **options)
    yield model("chain of nine steps, float32, 2^23", chain, (a, b, c), target=0.6e-3, **options)
    yield model(
        "sum((x - y)**2), float32, 2^23",
        lambda x, y: xp.sum((x - y) ** 2),
        (a, b),
        target=0.5e-3,
        **options,
    )
    square = _grids(1, np.float32, (2048, 2048))
    yield model("a[a > 0.5] *= -1, float32, 2^22", negate_some, square, target=0.8e-3, **options)
    yield model(
        "a[a > 0.3].mean(), float32, 2^22",
        lambda a: a[a > 0.3].mean(),
        square,
        target=1.2e-3,
        **options,
    )
