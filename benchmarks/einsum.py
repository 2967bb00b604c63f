"""einsum, the tensor decompositions and the chemistry kernels."""

import functools
from dataclasses import replace

import numpy as np
import opt_einsum
import tensorly
from tensorly.decomposition import parafac, tucker

import trnarray as xp
from trnarray import chem, tensor
from trnarray._runtime.costs import FLOAT32_FLOPS, HBM_BYTES_PER_SECOND

from .harness import measure, model

ON_THE_HOST = [
    ("ijk,klm->ijlm", [(30, 40, 500), (500, 30, 40)]),
    ("bij,bjk->bik", [(64, 128, 128), (64, 128, 128)]),
    ("ap,bp->ab", [(1000, 800), (1000, 800)]),
    ("mi,na,mnP->iaP", [(150, 20), (150, 130), (150, 150, 400)]),
    ("ij,ij->i", [(2000, 2000), (2000, 2000)]),
    ("ijk,ikl,lm->mj", [(60, 70, 80), (60, 80, 90), (90, 100)]),
]
# About 50 GFLOP each.
ON_THE_CHIP = [
    ("ijk,klm->ijlm", [(48, 64, 2688), (2688, 64, 48)]),
    ("bij,bjk->bik", [(24, 1024, 1024), (24, 1024, 1024)]),
    ("ap,bp->ab", [(3072, 2688), (3072, 2688)]),
    ("mi,na,mnP->iaP", [(384, 128), (384, 256), (384, 384, 768)]),
]


def measured():
    rng = np.random.default_rng(0)
    for subscripts, shapes in ON_THE_HOST:
        operands = [rng.standard_normal(shape) for shape in shapes]
        peers = {
            "NumPy": functools.partial(np.einsum, subscripts, *operands, optimize=True),
            "opt_einsum": functools.partial(opt_einsum.contract, subscripts, *operands),
        }
        ours = functools.partial(xp.einsum, subscripts, *map(xp.asarray, operands))
        yield measure(f"einsum {subscripts}, float64", ours, peers, target=1.1)

    a = rng.standard_normal((3, 3))
    x = xp.asarray(a)
    peers = {"NumPy": lambda: np.einsum("ij,jk->ik", a, a)}
    row = measure("einsum, 3 x 3", lambda: xp.einsum("ij,jk->ik", x, x), peers)
    yield replace(row, target=1 + 5e-6 / row.peers["NumPy"])

    t = tensorly.cp_to_tensor((None, list(rng.standard_normal((3, 100, 10)))))
    t += 0.1 * rng.standard_normal(t.shape)
    peers = {"TensorLy": lambda: parafac(t, 10)}
    yield measure("CP, 100³, rank 10", lambda: tensor.cp_decompose(t, 10), peers, target=1)
    peers = {"TensorLy": lambda: tucker(t, [10] * 3)}
    yield measure("Tucker, 100³, rank 10", lambda: tensor.tucker_decompose(t, 10), peers, target=1)


def zeros(*shapes):
    return [np.zeros(shape, np.float32) for shape in shapes]


def modelled():
    for subscripts, shapes in ON_THE_CHIP:
        flops = xp.estimate_flops(subscripts, *shapes)
        side = round((flops / 2) ** (1 / 3))
        plain = model("", xp.matmul, zeros((side, side), (side, side)))
        yield model(
            f"einsum {subscripts}, {flops / 1e9:.0f} GFLOP, float32",
            functools.partial(xp.einsum, subscripts),
            zeros(*shapes),
            limit=flops / FLOAT32_FLOPS,
            target=plain.seconds / 0.7,
        )
    yield model(
        "multi_einsum, 64 pairs of 256 x 1024, float32",
        lambda b: xp.multi_einsum(*(("ap,bp->ab", x, y) for x in b for y in b)),
        zeros((8, 256, 1024)),
        limit=64 * 2 * 256 * 256 * 1024 / FLOAT32_FLOPS,
    )
    integrals = zeros((264, 264, 666), (264, 21), (264, 243))
    limit = integrals[0].nbytes / HBM_BYTES_PER_SECOND
    yield model(
        "ao_to_mo_transform, benzene, float32", chem.ao_to_mo_transform, integrals, limit=limit
    )
    unfused = functools.partial(xp.einsum, "mnP,mi,na->iaP")
    yield model("that transform by einsum, unfused", unfused, integrals, limit=limit)
    limit = 21 * 22 * 243**2 * 666 / FLOAT32_FLOPS
    yield model(
        "mp2_energy, benzene, float32", chem.mp2_energy, zeros((21, 243, 666), 21, 243), limit=limit
    )
