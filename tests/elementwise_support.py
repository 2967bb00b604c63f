"""Operands and comparisons for the elementwise tests."""

import ml_dtypes
import numpy as np
from support import random_bits

import trnarray as xp

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [BFLOAT16, *map(np.dtype, "efd")]
COMPLEXES = [np.dtype("F"), np.dtype("D")]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS, *COMPLEXES]


def edges(dtype):
    """The values at which a dtype's behaviour changes, with both signs."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        near = [
            2**k + d for k in (0, 3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63) for d in (-1, 0, 1)
        ]
        return np.unique(
            np.array([s * n % 2**64 for n in near for s in (1, -1)], "u8").astype(dtype)
        )
    if dtype.kind == "c":
        parts = np.array([0, 1, 2.5, np.inf, np.nan], np.finfo(dtype).dtype)
        return np.stack(pairs(np.r_[parts, -parts]), -1).view(dtype)[:, 0]
    info = ml_dtypes.finfo(dtype)
    tiny, normal, eps, top = map(float, (info.smallest_subnormal, info.tiny, info.eps, info.max))
    values = [0, tiny, 2 * tiny, 3 * tiny, normal - tiny, normal, normal + tiny, eps / 2, eps]
    values += [0.5 - eps / 4, 0.5, 1 - eps / 2, 1, 1 + eps, 1.5, 2 - eps, 2, 2.5, 3, 7]
    values += [0.5 / eps - 0.5, 1 / eps - 0.5, 1 / eps, 1 / eps + 1, top / 2, top, np.inf, np.nan]
    return np.array(values + [-v for v in values]).astype(dtype)


def pairs(values):
    return [grid.ravel() for grid in np.meshgrid(values, values)]


def operands(dtype, count, size, seed=0):
    """Edges against edges, random bits, and floats that are near one another or have few digits."""
    rng = np.random.default_rng(seed)
    columns = [pairs(edges(dtype)), random_bits(rng, (2, size), dtype)]
    if dtype in FLOATS:
        info, word = ml_dtypes.finfo(dtype), np.dtype(f"u{dtype.itemsize}")
        a, b = random_bits(rng, (2, size), word)
        shifts = rng.integers(0, 8 * dtype.itemsize, (3, size)).astype(word)
        sign = random_bits(rng, (size,), word) << word.type(8 * dtype.itemsize - 1)
        columns.append([a.view(dtype), (a ^ b >> shifts[0] ^ sign).view(dtype)])
        moderate = (rng.standard_normal((2, size)) * 2.0 ** rng.integers(-9, 9, (2, size))).astype(
            dtype
        )
        short = (moderate.view(word) >> shifts[1:] % info.nmant << shifts[1:] % info.nmant).view(
            dtype
        )
        subnormal = (a >> shifts[1] % (info.nmant + 1) >> word.type(info.nexp - 1)).view(dtype)
        columns += [moderate, short, [subnormal, short[0]], [short[1], subnormal]]
    elif dtype in INTEGERS:
        columns.append([random_bits(rng, (size,), dtype), rng.integers(0, 70, size).astype(dtype)])
    return [np.concatenate([column[at] for column in columns]) for at in range(count)]


def on_both(name, *arrays, **options):
    """The result of a function on the current device, and on the host."""
    with np.errstate(all="ignore"):
        want = getattr(xp, name)(*(xp.asarray(a, device="cpu") for a in arrays), **options)
        got = getattr(xp, name)(*map(xp.asarray, arrays), **options)
    return np.asarray(got), np.asarray(want)


def assert_identical(got, want, *arguments):
    """The same bits, except that any NaN stands for any other."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if got.dtype.kind == "c":
        assert_identical(got.real, want.real, *arguments)
        return assert_identical(got.imag, want.imag, *arguments)
    word = f"u{got.itemsize}"
    with np.errstate(invalid="ignore"):
        wrong = (got.view(word) != want.view(word)) & ~(np.isnan(got) & np.isnan(want))
    cases = list(zip(*(x[wrong][:4].tolist() for x in (*arguments, got, want)), strict=True))
    assert not cases, f"{wrong.sum()} differ. Arguments, result, expected: {cases}"
