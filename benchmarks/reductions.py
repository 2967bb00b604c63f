"""Reductions, running sums, fills and gathers."""

import functools

import numpy as np

import trnarray as xp
from trnarray._runtime.costs import HBM_BYTES_PER_SECOND

from .harness import measure, model

SIZE = 2**23


def measured():
    a = np.random.default_rng(0).standard_normal(SIZE)
    x = xp.asarray(a)
    for name in ("sum", "std", "argmax", "cumulative_sum"):
        ours, numpys = (functools.partial(getattr(lib, name), v) for lib, v in ((xp, x), (np, a)))
        yield measure(f"{name}, 2²³, float64", ours, {"NumPy": numpys})


def modelled():
    for dtype in (np.float32, np.float64):
        a, label = np.zeros(SIZE, dtype), f"2²³, {np.dtype(dtype)}"
        once, target = a.nbytes / HBM_BYTES_PER_SECOND, SIZE / 3e9 if a.itemsize == 8 else None
        yield model(f"sum, {label}", xp.sum, [a], limit=once, target=target)
        yield model(f"vecdot, {label}", xp.vecdot, [a, a], limit=2 * once, target=target)
        yield model(f"std, {label}", xp.std, [a], limit=2 * once)
        yield model(f"max, {label}", xp.max, [a], limit=once)
        yield model(f"argmax, {label}", xp.argmax, [a], limit=once)
        yield model(f"cumulative_sum, {label}", xp.cumulative_sum, [a], limit=2 * once)
        paths, call = a.reshape(64, -1), functools.partial(xp.cumulative_prod, axis=0)
        yield model(f"cumulative_prod of 64 rows, {label}", call, [paths], limit=2 * once)
    a, rows = np.zeros((4096, 2048), np.float32), np.arange(4096)[::-1].copy()
    once = a.nbytes / HBM_BYTES_PER_SECOND
    for name, call, passes in [
        ("sum of each column", lambda x, _: xp.sum(x, axis=0), 1),
        ("zeros", lambda x, _: xp.zeros_like(x), 1),
        ("repeat", lambda x, _: xp.repeat(x[:, :1], x.shape[1], axis=1), 1),
        ("indices", lambda x, _: xp.indices(x.shape, x.dtype), 2),
        ("tril", lambda x, _: xp.tril(x), 2),
        ("roll", lambda x, _: xp.roll(x, 3, axis=1), 2),
        ("take of all rows", lambda x, rows: xp.take(x, rows, axis=0), 2),
    ]:
        yield model(f"{name}, 4096 x 2048, float32", call, [a, rows], limit=passes * once)
