"""Three-index integrals from the atomic to the molecular basis."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._einsum.functions import EINSUM, result_dtype
from .._functions.conversion import as_arrays
from .._ops.reduce.operations import VECTOR_NORM
from .._runtime import costs
from .._schedule import routes
from .._schedule.dispatch import apply
from .._schedule.op import Op, Sample, Sampler

_MAX_INSTRUCTIONS = 12_000
_MAX_SPREAD = 2.0**10
_HALF_FLOATS = 24 << 10  # Per partition of SBUF, for the half-transformed integrals.


def _as_einsum(*operands: Any) -> dict[str, Any]:
    dtype = result_dtype([x.dtype for x in operands])
    return {"subscripts": "mnP,mi,na->iaP", "dtype": dtype, "optimize": "auto"}


def _is_balanced(eri: Array, c_occ: Array, c_vir: Array) -> bool:
    """Return whether every pair of orbitals meets integrals near the largest.

    Then float64 products can go without their guard, which would ask for the digits of the mere
    rounding errors that stand where symmetry makes an integral zero.
    """
    pairs = apply(VECTOR_NORM, eri, axis=2, keepdims=False, ord=math.inf)
    sizes, left, right = (abs(routes.wait_for(x, 1)).astype(float) for x in (pairs, c_occ, c_vir))
    with np.errstate(all="ignore"):
        left, right = (x / np.where(x.any(0), x.max(0), 1) for x in (left, right))
        met = (left.T @ sizes @ right)[np.ix_(left.any(0), right.any(0))]
        return bool(np.isfinite(met).all() and (met >= sizes.max() / _MAX_SPREAD).all())


def _on_device(eri: Array, c_occ: Array, c_vir: Array) -> Array:
    operands = (eri, c_occ, c_vir)
    (n_mu, n_nu, n_aux), n_occ, n_vir = eri.shape, c_occ.shape[1], c_vir.shape[1]
    mu_tiles, nu_tiles, vir_tiles = (-(-n // 128) for n in (n_mu, n_nu, n_vir))
    unfused = any(x.dtype != np.float32 or not x.size for x in operands)
    if not unfused:
        tiles = -(-n_aux // 256) * 2
        width = -(-n_aux // tiles)
        most = max(1, min(128, _HALF_FLOATS // (nu_tiles * width + mu_tiles)))
        count = -(-n_occ // -(-n_occ // most))
        groups = -(-count // (512 // width))
        instructions = nu_tiles * (64 * mu_tiles + 220) + vir_tiles * (groups + 1) * (nu_tiles + 2)
    # Past about 1,500 basis functions one tile is too long a program, and plain products take over.
    if unfused or instructions > _MAX_INSTRUCTIONS:
        arguments = _as_einsum(*operands)
        is_wide = arguments["dtype"].char in "dD" and all(x.size for x in operands)
        return apply(EINSUM, *operands, **arguments, normwise=is_wide and _is_balanced(*operands))
    length = 2 * width * (_MAX_INSTRUCTIONS // instructions)
    starts = [(i, aux) for i in range(0, n_occ, count) for aux in range(0, n_aux, length)]

    result, inputs = (
        routes.empty((n_occ, n_vir, n_aux), np.float32),
        [*map(routes.dense, operands)],
    )
    runs = 128 * (n_nu * mu_tiles + count * vir_tiles) * -(-n_occ // count) * tiles / len(starts)
    seconds = costs.KERNEL_SECONDS + costs.dma_seconds(runs, 4 * width * runs)
    for i, aux in starts:
        bases = routes.constant(np.array([i * n_vir * n_aux + aux, aux, i, 0], np.int32))
        part = (min(count, n_occ - i), min(length, n_aux - aux))
        sizes = (n_mu, n_nu, n_occ, n_vir, n_aux)
        routes.launch(
            "chem.ao_to_mo", [result], [*inputs, bases], sizes, *part, width, seconds=seconds
        )
    return result


def _sample(make: Sampler) -> Sample:
    n = 2 * math.ceil(make.n ** (2 / 3))
    return (make(n, n, n), make(n, n // 2), make(n, n // 2)), {}


AO_TO_MO = Op(
    "chem.ao_to_mo_transform",
    lambda *operands: EINSUM.host(*operands, **_as_einsum(*operands)),
    _on_device,
    work=lambda *operands: EINSUM.work(*operands, **_as_einsum(*operands)),
    sample=_sample,
)


def ao_to_mo_transform(eri: ArrayLike, c_occ: ArrayLike, c_vir: ArrayLike) -> Array:
    """Return `b[i, a, P]`, the sum over mu and nu of `c_occ[mu, i] c_vir[nu, a] eri[mu, nu, P]`."""
    eri, c_occ, c_vir = as_arrays("ao_to_mo_transform", eri, c_occ, c_vir)
    if (eri.ndim, c_occ.ndim, c_vir.ndim) != (3, 2, 2) or eri.shape[:2] != (len(c_occ), len(c_vir)):
        raise ValueError(
            "ao_to_mo_transform: expected the shapes [mu, nu, P], [mu, i] and [nu, a], "
            f"not {eri.shape}, {c_occ.shape} and {c_vir.shape}"
        )
    return apply(AO_TO_MO, eri, c_occ, c_vir)
