"""Fourier transforms."""

import functools

import numpy as np
import scipy.fft
import torch

import trnarray as xp
from trnarray._runtime.costs import HBM_BYTES_PER_SECOND

from .harness import measure, model


def measured():
    rng = np.random.default_rng(0)
    for name, shape, dtype in [
        ("fft", (1024, 4096), np.complex64),
        ("fft", (256, 4096), np.complex128),
        ("fft2", (1024, 1024), np.complex128),
        ("rfft2", (2048, 2048), np.float32),
    ]:
        a = rng.standard_normal(shape).astype(dtype)
        ours, numpys, torchs = (
            functools.partial(getattr(lib.fft, name), lib.asarray(a)) for lib in (xp, np, torch)
        )
        label = f"{name}, {shape[0]} x {shape[1]}, {a.dtype}"
        yield measure(label, ours, {"NumPy": numpys}, 1 / 1.5, torchs)
    a = rng.standard_normal(1024).astype(np.complex128)
    x = xp.asarray(a)
    yield measure(
        "fft, 1024 points, complex128",
        lambda: xp.fft.fft(x),
        {"SciPy": lambda: scipy.fft.fft(a)},
        target=1.5,
    )


def _row(name, shape, dtype, **comparisons):
    a = np.zeros(shape, dtype)
    return model(
        f"{name}, {' x '.join(map(str, shape))}, {a.dtype}",
        getattr(xp.fft, name),
        [a],
        limit=2 * a.nbytes / HBM_BYTES_PER_SECOND,
        **comparisons,
    )


def modelled():
    first = _row("fft", (1024, 4096), np.complex64, target=0.28e-3, peer=("trnfft", 0.79e-3))
    yield first
    for n, factor in [(1000, 2), (2310, 2), (4099, 8)]:
        yield _row("fft", (1024, n), np.complex64, target=factor * first.seconds * n / 4096)
    yield _row("rfft", (1024, 4096), np.float32)
    yield _row("fft", (1 << 24,), np.complex64, target=5e-3, peer=("trnfft", 9.2e-3))
    yield _row("fftn", (256, 256, 256), np.complex64, target=4e-3)
    yield _row("rfft2", (2048, 2048), np.float32)
    yield _row("irfft2", (2048, 1025), np.complex64)
    peer = "trnfft, 47.5 bits,", 5.19e-3
    yield _row("fft", (256, 4096), np.complex128, target=2.4e-3, peer=peer)
    yield _row("rfft", (256, 4096), np.float64)
