"""`nki.isa` on the model. Each instruction checks its rules, then records its cost and effect."""

from typing import Any

from .._errors import refusal
from .dma import dma_copy, dma_transpose
from .enums import dge_mode, engine, oob_mode, reduce_cmd
from .gpsimd import affine_select, iota, nc_n_gather, tensor_partition_reduce
from .registers import core_barrier, register_alloc, register_load, register_move, register_store
from .scalar import activation
from .tensor import nc_matmul, nc_transpose
from .vector import (
    memset,
    reciprocal,
    scalar_tensor_tensor,
    tensor_copy,
    tensor_copy_predicated,
    tensor_reduce,
    tensor_scalar,
    tensor_tensor,
    tensor_tensor_scan,
)

__all__ = [
    "activation",
    "affine_select",
    "core_barrier",
    "dge_mode",
    "dma_copy",
    "dma_transpose",
    "engine",
    "iota",
    "memset",
    "nc_matmul",
    "nc_n_gather",
    "nc_transpose",
    "oob_mode",
    "reciprocal",
    "reduce_cmd",
    "register_alloc",
    "register_load",
    "register_move",
    "register_store",
    "scalar_tensor_tensor",
    "tensor_copy",
    "tensor_copy_predicated",
    "tensor_partition_reduce",
    "tensor_reduce",
    "tensor_scalar",
    "tensor_tensor",
    "tensor_tensor_scan",
]


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    raise refusal(f"nki.isa.{name} is not modelled")
