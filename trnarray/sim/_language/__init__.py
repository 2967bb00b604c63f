"""`nki.language` on the model."""

from types import SimpleNamespace
from typing import Any

from .. import _chip, _dtypes, _operators
from .._errors import missing
from .._isa.reduce import BN_STATS_WIDTH
from .._memory import PARTITION_BYTES, Memory
from .._tensor import Tensor
from .._wrappers import wrappers as _wrappers
from .arithmetic import all, max, mean, min, prod, rms_norm, softmax, sum, var
from .arithmetic import call as _call
from .control import (
    affine_range,
    dynamic_range,
    fori_loop,
    no_reorder,
    num_programs,
    program_id,
    program_ndim,
    while_loop,
)
from .creation import (
    empty_like,
    full,
    ndarray,
    ones,
    shared_constant,
    shared_identity_matrix,
    zeros,
    zeros_like,
)
from .movement import assign as _assign
from .movement import (
    broadcast_to,
    ds,
    expand_dims,
    gather_flattened,
    load,
    load_transpose2d,
    matmul,
    store,
    transpose,
    where,
)

__all__ = [
    "affine_range",
    "all",
    "broadcast_to",
    "ds",
    "dynamic_range",
    "empty_like",
    "expand_dims",
    "fori_loop",
    "full",
    "gather_flattened",
    "load",
    "load_transpose2d",
    "matmul",
    "max",
    "mean",
    "min",
    "ndarray",
    "no_reorder",
    "num_programs",
    "ones",
    "prod",
    "program_id",
    "program_ndim",
    "rms_norm",
    "shared_constant",
    "shared_identity_matrix",
    "softmax",
    "store",
    "sum",
    "transpose",
    "var",
    "where",
    "while_loop",
    "zeros",
    "zeros_like",
]

NkiTensor = tensor = Tensor
MemoryRegion = Memory
DType = dtype = _dtypes.DType
sbuf = Memory.sbuf
psum = Memory.psum
hbm = private_hbm = Memory.private_hbm
shared_hbm = Memory.shared_hbm
range = sequential_range = static_range = affine_range
tile_size = SimpleNamespace(
    pmax=_chip.PARTITIONS,
    psum_fmax=_chip.MAX_MOVING,
    psum_bank_fmax=_chip.MAX_MOVING,
    psum_bank_fmax_bytes=_chip.PSUM_BANK_BYTES,
    psum_num_banks=_chip.PSUM_BANKS,
    gemm_stationary_fmax=_chip.MAX_STATIONARY,
    gemm_moving_fmax=_chip.MAX_MOVING,
    bn_stats_fmax=BN_STATS_WIDTH,
    psum_min_align=4,
    sbuf_min_align=4,
    sbuf_fmax=_chip.SBUF_BYTES // 4,
    sbuf_fmax_bytes=_chip.SBUF_BYTES,
    total_available_sbuf_size=_chip.SBUF_BYTES,
    sbuf_size_bytes=_chip.PARTITIONS * 224 * 1024,
)
globals().update({each.name: each for each in (*_dtypes.ALL, *_dtypes.NAMED_ONLY)})
globals().update(_operators.BY_NAME)

_REASONS = {
    "was removed from NKI": "arange atomic_rmw mgrid nc par_dim spmd_dim",
    "is not modelled: the chip's random streams are unpublished": "dropout rand random_seed",
}


class NKIObject:
    """The base of classes that a kernel may use under NKI's parser."""

    def __init__(self, **kwargs: Any) -> None:
        vars(self).update(kwargs)


def is_sbuf(buffer: Memory) -> bool:
    return buffer is sbuf


def is_psum(buffer: Memory) -> bool:
    return buffer is psum


def is_on_chip(buffer: Memory) -> bool:
    return buffer in PARTITION_BYTES


def is_hbm(buffer: Memory) -> bool:
    return buffer in (private_hbm, shared_hbm)


def __getattr__(name: str) -> Any:
    raise missing("nki.language", name, _REASONS)


vars(_wrappers).update(call=_call, assign=_assign)
