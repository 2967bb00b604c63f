"""Masks, searches, histograms and scatters. Each time is the whole call, with its launches."""

import numpy as np

import trnarray as xp

from .harness import model

SIZE = 4_000_000


def _assign(x, key, values):
    x[key] = values


def _azimuthal_average(data, radius):
    """The calls of NPBench's azimint_hist."""
    return xp.histogram(radius, 1000, weights=data)[0] / xp.histogram(radius, 1000)[0]


def cases():
    """Yield the name, the function and the operands of each row."""
    rng = np.random.default_rng(0)
    a, b = rng.random((2, SIZE))
    single, mask, numbers = a.astype(np.float32), a < 0.5, rng.integers(0, 1000, SIZE)
    table, long_table = np.linspace(0, 1, 1000), np.linspace(0, 1, 1_000_000)
    yield "a[mask], float32", xp.extract, [mask, single]
    yield "a[mask], float64", xp.extract, [mask, a]
    yield "a[mask] = values, float64", _assign, [b, mask, a[mask]]
    yield "nonzero", xp.nonzero, [mask]
    yield "table[index], 1000 entries", lambda table, index: table[index], [table, numbers]
    yield "searchsorted, 1000 entries", xp.searchsorted, [table, a]
    yield "searchsorted, 1,000,000 entries", xp.searchsorted, [long_table, a]
    yield "interp, 1000 points", xp.interp, [a, table, table]
    yield "bincount, 1000 bins", xp.bincount, [numbers]
    yield "histogram, 1000 bins", lambda x: xp.histogram(x, 1000, (0, 1)), [a]
    yield "azimint_hist", _azimuthal_average, [a, b]
    yield "histogram2d, 100 x 100 bins", lambda x, y: xp.histogram2d(x, y, 100), [a, b]
    yield "add.at, 1000 elements", xp.add.at, [table, numbers, a]
    yield "a[index] = values", _assign, [b, rng.integers(0, SIZE, SIZE), a]


def modelled():
    for name, function, operands in cases():
        target = 12e-3 if name.startswith("histogram,") else None
        yield model(f"{name}, of 4,000,000", function, operands, whole=True, target=target)
