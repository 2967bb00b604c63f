"""The kernels of formulas on shifted, rolled, broadcast, transposed and shrinking views."""

import numpy as np

import trnarray as xp
from trnarray._runtime.costs import HBM_BYTES_PER_SECOND

from .fusion import GRID, stencil
from .harness import model


def heat(a, b):
    inner = a[1:-1, 1:-1, 1:-1]
    across = a[2:, 1:-1, 1:-1] + a[:-2, 1:-1, 1:-1] + a[1:-1, 2:, 1:-1] + a[1:-1, :-2, 1:-1]
    b[1:-1, 1:-1, 1:-1] = 0.25 * inner + 0.125 * (across + a[1:-1, 1:-1, 2:] + a[1:-1, 1:-1, :-2])


def four_rolls(a):
    return xp.roll(a, 1, 0) + xp.roll(a, -1, 0) + xp.roll(a, 1, 1) + xp.roll(a, -1, 1)


def six_rolls(a):
    return four_rolls(a) + xp.roll(a, 1, 2) + xp.roll(a, -1, 2)


def add_outer(a, u, v):
    return a + xp.outer(u, v)


def eliminate(a):
    for k in range(20):
        a[k + 1 :, k + 1 :] -= xp.outer(a[k + 1 :, k] / a[k, k], a[k, k + 1 :])


def modelled():
    grid, cube, square = (np.ones(n, np.float32) for n in (GRID, (200,) * 3, (3000, 3000)))
    for name, function, operands, passes, target in [
        ("five-point stencil, 2048 x 4096", stencil, [grid, grid], 2, 0.28e-3),
        ("the same, in place", lambda a: stencil(a, a), [grid], 2, 0.42e-3),
        ("seven-point stencil, 200^3", heat, [cube, cube], 2, None),
        ("four rolls, 2048 x 4096", four_rolls, [grid], 2, None),
        ("six rolls, 200^3", six_rolls, [cube], 2, None),
        ("outer product, 3000 x 3000", lambda a: a[:, :1] * a[0], [square], 1, None),
        ("a + b.T, 3000 x 3000", lambda a, b: a + b.T, [square, square], 3, None),
        ("sum((x - y)**2), 2^23", lambda x, y: xp.sum((x - y) ** 2), [grid, grid], 2, 0.09e-3),
        ("argmax, 2^23", xp.argmax, [grid], 1, 0.25e-3),
    ]:
        limit = passes * operands[0].nbytes / HBM_BYTES_PER_SECOND
        yield model(f"{name}, float32", function, operands, limit=limit, target=target)
    grid, cube, square = (x.astype(np.float64) for x in (grid, cube, square))
    for name, function, operands in [
        ("seven-point stencil, 200^3", heat, [cube, cube]),
        ("four rolls, 2048 x 4096", four_rolls, [grid]),
        ("a + outer(u, v), 3000 x 3000", add_outer, [square, square[0].copy(), square[1].copy()]),
    ]:
        yield model(f"{name}, float64", function, operands)
    yield model("20 steps of elimination, 2000 x 2000, float64", eliminate, [np.ones((2000, 2000))])
