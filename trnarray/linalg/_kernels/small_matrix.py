"""Single float32 instructions as expressions, for kernels that work on matrices of one tile."""

from __future__ import annotations

from typing import Any

import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import Tensor, psum, sbuf


def _tile(like: Tensor) -> Tensor:
    return sbuf(like.shape, nl.float32)


def product(stationary: Tensor, moving: Tensor) -> Tensor:
    """Return `stationary.T @ moving`, in PSUM."""
    result_ps = psum((stationary.shape[1], moving.shape[1]))
    nisa.nc_matmul(dst=result_ps, stationary=stationary, moving=moving, accumulate=False)
    return result_ps


def transposed(tile_sb: Tensor) -> Tensor:
    """Return the transpose of a square tile, in PSUM."""
    result_ps = psum(tile_sb.shape)
    nisa.nc_transpose(dst=result_ps, data=tile_sb, engine=nisa.engine.tensor)
    return result_ps


def activated(op: Any, data: Tensor, **options: Any) -> Tensor:
    """Return a function of the Scalar Engine."""
    result_sb = _tile(data)
    nisa.activation(dst=result_sb, op=op, data=data, **options)
    return result_sb


def paired(left: Tensor, op: Any, right: Tensor) -> Tensor:
    """Return `left op right`."""
    result_sb = _tile(left)
    nisa.tensor_tensor(dst=result_sb, data1=left, data2=right, op=op, engine=nisa.engine.vector)
    return result_sb


def shifted(data: Tensor, op0: Any, operand0: Any, op1: Any = None, operand1: Any = None) -> Tensor:
    """Return `(data op0 operand0) op1 operand1`, for constants or columns."""
    result_sb = _tile(data)
    nisa.tensor_scalar(
        dst=result_sb,
        data=data,
        op0=op0,
        operand0=operand0,
        op1=op1,
        operand1=operand1,
        engine=nisa.engine.vector,
    )
    return result_sb


def chained(data: Tensor, op0: Any, scalar: Any, op1: Any, other: Tensor) -> Tensor:
    """Return `(data op0 scalar) op1 other`."""
    result_sb = _tile(data)
    nisa.scalar_tensor_tensor(
        dst=result_sb, data=data, op0=op0, operand0=scalar, op1=op1, operand1=other
    )
    return result_sb


def triangle_masks(n: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return n x n tiles that are 1 everywhere, on the diagonal, and above it."""
    excess_sb = sbuf((n, n), nl.float32)
    nisa.iota(dst=excess_sb, pattern=[[1, n]], offset=0, channel_multiplier=-1)
    return (
        shifted(excess_sb, nl.greater, -float(n)),
        shifted(excess_sb, nl.equal, 0.0),
        shifted(excess_sb, nl.greater, 0.0),
    )
