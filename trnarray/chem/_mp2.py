"""The closed-shell MP2 correlation energy, from density-fitted integrals."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.dtypes import DType, kind
from .._functions.conversion import as_arrays, asarray
from .._ops.copy.fill import ZEROS
from .._ops.matmul.operations import MATMUL
from .._ops.reduce.operations import SUM
from .._runtime import costs
from .._schedule import routes
from .._schedule.dispatch import apply
from .._schedule.op import Op, Sample, Sampler

_MAX_INSTRUCTIONS = 12_000
_HOST_BLOCK, _DEVICE_BLOCK = 512, 2048  # Rows (i, a) of a block of amplitudes.


def _blocks(b: Any, rows: int) -> list[tuple[slice, slice]]:
    """Return blocks of i and j on and below the diagonal. One block is never the whole."""
    n_occ, n_vir, _ = b.shape
    size = -(-n_occ // max(2, -(-n_occ // max(1, rows // n_vir))))
    parts = [slice(at, at + size) for at in range(0, n_occ, size)]
    return [(i, j) for at, i in enumerate(parts) for j in parts[: at + 1]]


def _by_blocks(
    b: Any, eps_occ: Any, eps_vir: Any, rows: int = _HOST_BLOCK, multiply: Any = np.matmul
) -> Any:
    """Sum the energy over blocks of amplitudes. The arguments are all ndarrays, or all arrays."""
    if not b.size:
        return b.sum()
    _, n_vir, n_aux = b.shape
    gaps = eps_occ[:, None] - eps_vir
    energy = 0
    for i, j in _blocks(b, rows):
        t = multiply(b[i].reshape(-1, n_aux), b[j].reshape(-1, n_aux).T)
        exchanged = t.reshape(-1, n_vir, t.shape[1] // n_vir, n_vir).swapaxes(1, 3).reshape(t.shape)
        weighted = t / (gaps[i].reshape(-1, 1) + gaps[j].reshape(-1))
        terms = 2 * np.vecdot(weighted, t) - np.vecdot(weighted, exchanged)
        energy = energy + terms.sum() * (1 if i == j else 2)
    return energy


def _on_device(b: Array, eps_occ: Array, eps_vir: Array) -> Array:
    if not b.size:
        return apply(ZEROS, shape=(), dtype=b.dtype)
    n_occ, n_vir, n_aux = b.shape
    widths = [min(512, n_vir - at) for a in range(0, n_vir, 128) for at in range(a, n_vir, 512)]
    depth = -(-n_aux // 128)
    instructions = 8 + len(widths) * (6 * depth + 13)
    if b.dtype != np.float32 or instructions > _MAX_INSTRUCTIONS or n_vir > 8192:
        multiply = functools.partial(apply, MATMUL, normwise=True)
        return _by_blocks(b, eps_occ, eps_vir, _DEVICE_BLOCK, multiply)
    i, j = np.tril_indices(n_occ)
    launches = -(-len(i) // (2 * (_MAX_INSTRUCTIONS // instructions)))
    count = -(-len(i) // launches)
    by_aux = routes.restride(b, lambda values: values.transpose(2, 0, 1))

    table = np.zeros((launches * count, 5), np.int32)  # Pairs of weight 0 fill the last launch.
    weights = np.where(i == j, 1, 2).astype(np.float32).view(np.int32)
    table[: len(i)] = np.stack([i, j, i * n_vir, j * n_vir, weights], axis=1)
    inputs = [routes.dense(x) for x in (by_aux, eps_occ, eps_vir)]
    partial = routes.empty((launches * count * 128,), np.float32)
    each = sum(max(8 * width / costs.TENSOR_HZ, 2 * costs.DMA_ISSUE_SECONDS) for width in widths)
    seconds = costs.KERNEL_SECONDS + count / 2 * (depth * each + 6e-6)
    for at, part in enumerate(np.split(table, launches)):
        pairs = routes.constant(np.append(np.int32(at * count * 128), part))
        routes.launch(
            "chem.mp2_pairs", [partial], [*inputs, pairs], b.shape, count, seconds=seconds
        )
    return apply(SUM, partial, axis=None, dtype=None, keepdims=False)


def _precision(dtype: DType) -> type[np.floating]:
    return np.float32 if kind(dtype) == "f" and dtype.itemsize <= 4 else np.float64


def _sample(make: Sampler) -> Sample:
    n = math.ceil(make.n ** (2 / 3))
    b, low, high = make(n // 4 + 1, n, 2 * n), make(n // 4 + 1), make(n) + 9
    return tuple(x.real.astype(_precision(make.dtype)) for x in (b, low, high)), {}


MP2_ENERGY = Op(
    "chem.mp2_energy",
    _by_blocks,
    _on_device,
    work=lambda b, *_: (b.shape[0] * b.shape[1]) ** 2 * (b.shape[2] + 200),
    sample=_sample,
)


def mp2_energy(b: ArrayLike, eps_occ: ArrayLike, eps_vir: ArrayLike) -> Array:
    """Return the MP2 correlation energy from `b[i, a, P]` and the orbital energies.

    With `t[i, a, j, b]` the sum over P of `b[i, a, P] b[j, b, P]`, it is the sum of
    `t[i, a, j, b] (2 t[i, a, j, b] - t[i, b, j, a]) / (eps[i] + eps[j] - eps[a] - eps[b])`.
    The amplitudes are formed a block at a time, in the precision of `b`.
    """
    b, eps_occ, eps_vir = as_arrays("mp2_energy", b, eps_occ, eps_vir)
    if b.ndim != 3 or (eps_occ.shape, eps_vir.shape) != (b.shape[:1], b.shape[1:2]):
        raise ValueError(
            "mp2_energy: expected the shapes [i, a, P], [i] and [a], "
            f"not {b.shape}, {eps_occ.shape} and {eps_vir.shape}"
        )
    if any(x.dtype.kind == "c" for x in (b, eps_occ, eps_vir)):
        raise TypeError("mp2_energy: the integrals and the orbital energies must be real")
    return apply(MP2_ENERGY, *(asarray(x, _precision(b.dtype)) for x in (b, eps_occ, eps_vir)))
