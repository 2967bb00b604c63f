"""Batches of small float32 eigenproblems, by `_kernels/jacobi.py`."""

import math

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Declined
from ..._functions import manipulation
from ..._schedule import routes
from . import blocks

_FLOAT32 = np.dtype(np.float32)
_MAX_SIDE = 128
_TOGETHER = 4  # Matrices that one core interleaves, to keep its engines busy.
_SWEEPS = 6  # In one launch.
_MAX_LAUNCHES = 16


def takes(n: int, dtype: DType) -> bool:
    """Return whether the kernel handles such matrices."""
    return dtype == _FLOAT32 and 2 <= n <= _MAX_SIDE


def _usual_launches(n: int) -> int:
    return 2 + (n > 16)


def decompose(a: Array) -> tuple[Values, Array]:
    """Return the eigenvalues and eigenvectors of symmetric matrices in a safe range."""
    count, n, _ = a.shape
    norms = np.sqrt(blocks.row_squares(a).sum(1))
    factors = blocks.reciprocal_powers(norms, _FLOAT32)
    together = min(_TOGETHER, -(-count // 2))
    shape = (blocks.round_up(count, 2 * together), n, n + 2)
    matrices = blocks.padded(blocks.scaled(a, factors[:, None, None]), *shape)
    unit = blocks.identity(n, _FLOAT32)
    state = blocks.padded(manipulation.broadcast_to(unit, (shape[0], n, n)), *shape)
    # An entry below `floor` is rounding noise, and rotating by it would never end.
    floor = blocks.epsilon(_FLOAT32) / math.sqrt(n)
    seconds = max(count / 2, 3) * _SWEEPS * (3.5e-6 + 28e-9 * n)
    for launch in range(1, _MAX_LAUNCHES + 1):
        routes.launch(
            "jacobi.sweep",
            [state],
            [matrices],
            shape[0],
            together,
            n,
            _SWEEPS,
            floor,
            seconds=seconds,
        )
        report = blocks.fetch(state[:count, :, n:], assume=launch < _usual_launches(n))
        if (report[:, :, 1].sum(1) <= (n * floor) ** 2).all():
            break
    else:
        raise Declined("the Jacobi sweeps do not converge")
    order = np.argsort(report[:, :, 0], axis=1, kind="stable").astype(np.int32)
    values = np.take_along_axis(report[:, :, 0], order, 1) / factors[:, None]
    return values.astype(_FLOAT32), blocks.permuted(state[:count], order)[:, :, :n].mT
