"""Elementwise functions: the kernel's modelled times, and `cpu` beside NumPy."""

import functools
from collections.abc import Iterator

import numpy as np

import trnarray as xp
from trnarray._runtime.costs import HBM_BYTES_PER_SECOND

from .harness import Measured, Modelled, measure, model

SIZE = 2**23
TARGETS = {("add", "float32"): 0.21e-3} | dict.fromkeys(
    [("add", "float64"), ("multiply", "float64")], SIZE / 1e9
)
FUNCTIONS = {
    "float32": "add less divide sqrt exp log sin tanh pow",
    "bfloat16": "add",
    "float64": "add multiply less divide sqrt exp log sin tanh",
    "complex64": "multiply divide",
    "complex128": "multiply",
    "int64": "add multiply",
}


def heat(u, steps=50):
    for _ in range(steps):
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        u[1:-1, 1:-1] += 0.2 * (around - 4 * u[1:-1, 1:-1])
        u[0, :] = 1
        u[-1, :] = u[:, 0] = u[:, -1] = 0


def scale_many_lengths(x):
    for n in np.geomspace(1e5, 1e7, 200).astype(int).tolist():
        xp.prefetch(x[:n] * (1 / n))  # An unused result would never be computed.


def add_neighbouring_rows(a):
    for i in range(len(a) - 1):
        a[i] + a[i + 1]


def modelled() -> Iterator[Modelled]:
    for dtype, names in FUNCTIONS.items():
        x = np.ones(SIZE, dtype)
        for name in names.split():
            ufunc = getattr(np, name)
            moved = ufunc.nin * x.nbytes + SIZE * ufunc(*[x[:1]] * ufunc.nin).itemsize
            yield model(
                f"{name}, {dtype}, 2^23",
                getattr(xp, name),
                [x] * ufunc.nin,
                limit=moved / HBM_BYTES_PER_SECOND,
                target=TARGETS.get((name, dtype)),
            )
    grid, line = np.ones((2048, 2048), np.float32), np.ones(10**7 + 1, np.float32)
    yield model("200 lengths from 10^5 to 10^7, scaled", scale_many_lengths, [line], whole=True)
    yield model("a[i] + a[i + 1], 2048 rows", add_neighbouring_rows, [grid], whole=True)
    yield model("50 steps of a 2048 x 2048 heat stencil", heat, [grid], whole=True)


def measured() -> Iterator[Measured]:
    for size in (10, 10**6):
        a = np.random.default_rng(0).random(size)
        x = xp.asarray(a, device="cpu")
        for name in ("add", "exp"):
            ufunc = getattr(np, name)
            ours = functools.partial(getattr(xp, name), *[x] * ufunc.nin)
            peers = {"NumPy": functools.partial(ufunc, *[a] * ufunc.nin)}
            yield measure(f"{name}, float64, {size:,}", ours, peers)
