"""Products in the dtypes that the Tensor Engine has, and strided copies."""

import operator

import numpy as np
import torch

import trnarray as xp
from trnarray._runtime.costs import FLOAT32_FLOPS, HBM_BYTES_PER_SECOND
from validation.folder import Folder
from validation.timings import ENTRIES

from .harness import Modelled, measure, model

TUTORIAL = "AWS's tutorial, on one core,", 28.3e-3


def measured():
    a = np.random.default_rng(0).standard_normal((2048, 2048), np.float32)
    x, t = xp.asarray(a), torch.from_numpy(a)
    peers = {"NumPy": lambda: a @ a}
    yield measure("matmul, 2048³, float32", lambda: x @ x, peers, torch=lambda: t @ t)


def tutorial(folder):
    """Time the last kernel of AWS's tutorial on the model. It uses one of the two cores."""
    (entry,) = (entry for entry in ENTRIES if entry.name == "aws-matmul-fully-blocked")
    name, seconds = (
        "AWS's tutorial kernel, 4096 x 8192 x 8192, float32",
        entry.model(Folder(folder), None),
    )
    limit = 4 * 4096 * 8192 * 8192 / FLOAT32_FLOPS
    return Modelled(name, seconds, 1, 1, None, limit, None, TUTORIAL)


def modelled():
    for dtype, (m, k, n), passes, target, peer in [
        (np.float32, (4096, 4096, 4096), 1, 3.8e-3, ("torch-neuronx", 3.69e-3)),
        (xp.bfloat16, (4096, 4096, 4096), 1 / 4, 1e-3, ("torch-neuronx, float16,", 0.979e-3)),
        (np.complex64, (4096, 4096, 4096), 4, 15.5e-3, None),
        (np.float32, (4096, 8192, 8192), 1, None, TUTORIAL),
        (np.float32, (4000, 3001, 2050), 1, 1.67e-3, None),
    ]:
        yield model(
            f"matmul, {m} x {k} x {n}, {np.dtype(dtype)}",
            operator.matmul,
            [np.zeros((m, k), dtype), np.zeros((k, n), dtype)],
            limit=passes * 2 * m * k * n / FLOAT32_FLOPS,
            target=target,
            peer=peer,
        )
    a = np.zeros((8192, 8192), np.float32)
    limit = a.nbytes / HBM_BYTES_PER_SECOND
    yield model(
        "matrix times vector, 8192², float32",
        operator.matmul,
        [a, a[0]],
        limit=limit,
        target=0.48e-3,
    )
    tall = np.zeros((500_000, 64), np.float32)
    name = "Gram matrix, 500,000 x 64, float32"
    yield model(
        name, lambda x: x.T @ x, [tall], limit=tall.nbytes / HBM_BYTES_PER_SECOND, target=0.45e-3
    )
    yield model(
        "transpose, 4096², float32",
        lambda x: xp.asarray(x.T, copy=True),
        [a[:4096, :4096]],
        limit=limit / 2,
        peer=("Tilebench", 0.379e-3),
    )
