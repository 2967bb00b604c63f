"""The trnsci kernels that were timed, against NumPy."""

from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from scipy.linalg import dft

from .case import Case, normal


def _two_words(x: Any) -> list[Any]:
    high = x.astype(np.float32)
    return [high, (x - high).astype(np.float32)]


def _double_word_arguments() -> list[Any]:
    """Return rows of 64 points, and the twiddles of the two stages that have any."""
    blocks = []
    for done in (4, 16):
        w = np.exp(-2j * np.pi * np.outer([1, 2, 3], np.arange(done)) / (4 * done))
        blocks.append(np.hstack(_two_words(np.hstack([w.real, w.imag]))).ravel())
    table = np.hstack([*blocks, np.zeros(16, np.float32)])[None]
    parts = [word for _ in range(2) for word in _two_words(normal(8, 64, dtype=np.float64))]
    return [*parts, table]


def _complex(re_high: Any, re_low: Any, im_high: Any, im_low: Any, *_: Any) -> Any:
    return re_high.astype(float) + re_low + 1j * (im_high.astype(float) + im_low)


def _four_step_arguments() -> list[Any]:
    """Return 32 rows of 4096 points, and the tables for factors of 64."""
    w, angles = dft(64), np.outer(range(64), range(64)) / 4096
    twiddles, twice = np.tile(np.exp(-2j * np.pi * angles), (2, 8)), np.kron(np.eye(2), w)
    tables = [np.block([[w.real, w.imag], [-w.imag, w.real]])]
    tables += [twiddles.real, twiddles.imag, twice.real, twice.imag]
    return [normal(32, 4096), normal(32, 4096), *(t.astype(np.float32) for t in tables)]


def _slice_products(left: Any, right: Any) -> Any:
    pairs = [(s, t) for s in range(3) for t in range(3 - s)]
    return sum(128.0 ** (2 - s - t) * left[s].T @ right[t] for s, t in pairs)


def _threefry(lanes: Any, starts: Any, *key: Any) -> Any:
    """Return trnrand's uniforms: 20 rounds of Threefry, with the four rotations that it uses."""
    keys = [word.view(np.uint32) for word in key]
    keys.append(keys[0] ^ keys[1] ^ keys[2] ^ keys[3] ^ np.uint32(0x1BD11BDA))
    counter = [lanes, starts + np.arange(lanes.shape[1]), 0 * lanes, 0 * lanes]
    x = [word.astype(np.uint32) + keys[at] for at, word in enumerate(counter)]
    for step in range(1, 6):
        for turn, rotations in enumerate([(10, 26), (11, 21), (13, 27), (23, 5)]):
            for a, b, by in zip((0, 2), (3, 1) if turn % 2 else (1, 3), rotations, strict=True):
                x[a] = x[a] + x[b]
                x[b] = (x[b] << by | x[b] >> 32 - by) ^ x[a]
        x = [
            word + keys[(step + at) % 5] + np.uint32(step * (at == 3)) for at, word in enumerate(x)
        ]
    return (np.hstack(x) & 0xFFFFFF) / 2**24


_DIGITS = [np.rint(20 * normal(3, 256, n)).clip(-64, 64).astype(bfloat16) for n in (512, 1024)]
_LANES = np.arange(128, dtype=np.int32)[:, None].repeat(16, axis=1)
_WORDS = [np.full((128, 1), word, np.int32) for word in (5, -123456789, 2**31 - 1, 77, -1)]

CASES = [
    *(
        Case(
            "trnfft/trnfft/nki/dw_fft.py",
            name,
            _double_word_arguments(),
            lambda *x: np.fft.fft(_complex(*x)),
            1e-13,
            2,
            lambda x: _complex(*x),
        )
        for name in ("dw_fft_accurate_kernel", "dw_fft_accurate_split_kernel")
    ),
    Case(
        "trnfft/trnfft/nki/four_step.py",
        "four_step_fft_kernel",
        _four_step_arguments(),
        lambda re, im, *_: np.fft.fft(re + 1j * im),
        1e-6,
        2,
        lambda x: x[0] + 1j * x[1],
    ),
    Case(
        "trnblas/trnblas/nki/dispatch.py",
        "_ozaki_gemm_kernel",
        _DIGITS,
        _slice_products,
        0.0,
        2,
        lambda x: x.sum(0, float),
    ),
    Case(
        "trnrand/trnrand/nki/dispatch.py",
        "threefry_bulk32_uniform_kernel",
        [_LANES, *_WORDS],
        _threefry,
        cores=2,
    ),
]
