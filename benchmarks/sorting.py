"""Sorts, quantiles, unique values and membership."""

import functools

import numpy as np

import trnarray as xp

from .harness import measure, model

# The times are the kernels'. So each target has these taken off, for its launches and waits.
_LAUNCH, _WAIT = 0.3e-3, 0.12e-3


def measured():
    for size in (100, 2**20):
        a = np.random.default_rng(0).standard_normal(size)
        for name in ("sort", "median", "unique"):
            ours, numpys = (
                functools.partial(getattr(lib, name), lib.asarray(a)) for lib in (xp, np)
            )
            yield measure(f"{name}, {size:,}, float64", ours, {"NumPy": numpys})


def modelled():
    def row(name, call, shape, dtype, *more, target=None):
        label = f"{name}, {' x '.join(f'{n:,}' for n in shape)}, {np.dtype(dtype)}"
        return model(label, call, [np.zeros(shape, dtype), *more], target=target)

    by_rows, image = functools.partial(xp.median, axis=1), (2048, 2048)
    yield row("sort", xp.sort, (256, 4096), np.float32, target=1e-3 - _LAUNCH - _WAIT)
    yield row("median of rows", by_rows, (500, 5000), float, target=15e-3 - 2 * _LAUNCH)
    for dtype in (np.float32, np.float64):
        yield row("sort", xp.sort, (4_000_000,), dtype)
        yield row("argsort", xp.argsort, (1_000_000,), dtype)
        yield row("median", xp.median, image, dtype)
    yield row("median of a stack", functools.partial(xp.median, axis=0), (9, 1024, 1024), "f4")
    yield row("nanmedian of rows", functools.partial(xp.nanmedian, axis=1), (500, 4000), "f4")
    yield row("unique_counts", xp.unique_counts, (1_000_000,), np.float32)
    yield row("isin 1,000 members", xp.isin, (1_000_000,), np.float32, np.zeros(1000, np.float32))
