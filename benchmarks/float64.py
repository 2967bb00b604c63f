"""Whole float64 and int64 expressions: the kernel's modelled times, exact and "fast"."""

from collections.abc import Iterator

import numpy as np

import trnarray as xp

from .harness import Modelled, model

SIZE = 2**23


def stencil(a, b):
    b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])


def diffusion(a, b):
    b[1:-1] = a[1:-1] + 0.125 * (a[2:] - 2 * a[1:-1] + a[:-2])


def chain(x, y, z):
    t = 0.3 * x + y
    u = t * t - z
    return (0.7 * u + x * y - t) * z + u


def modelled() -> Iterator[Modelled]:
    grid, line = np.ones((2048, 4096)), np.ones(SIZE)
    rows = [
        ("five-point stencil", stencil, [grid] * 2, (18e-3, 8e-3)),
        ("diffusion with powers of two", diffusion, [line] * 2, (None, None)),
        ("chain of ten operations", chain, [line] * 3, (35e-3, 10e-3)),
        ("exp", xp.exp, [line], (14e-3, 8e-3)),
        ("log", xp.log, [line], (None, None)),
        ("sin", xp.sin, [line], (None, None)),
        ("atan2", xp.atan2, [line] * 2, (None, None)),
        ("x ** 3", lambda x: x**3, [line], (None, None)),
        ("x ** y", xp.pow, [line] * 2, (None, None)),
    ]
    for name, function, operands, targets in rows:
        for precision, target in zip(("full", "fast"), targets, strict=True):
            with xp.config(precision=precision):
                row = model(
                    f"{name}, float64, 2^23, {precision}", function, operands, target=target
                )
            yield row
    whole = np.ones(SIZE, np.int64)
    yield model("(i * 3 + j) % 7, int64, 2^23", lambda i, j: (i * 3 + j) % 7, [whole] * 2)
