"""Single instructions as expressions, for kernels that are scheduled by hand.

Each function writes to `into`: a tile, or the dtype of a new one of its operand's shape.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import nki.isa as nisa
import nki.language as nl

from .basics import Tensor, sbuf

_VECTOR = nisa.engine.vector


def _target(like: Tensor, into: Any) -> Tensor:
    if hasattr(into, "buffer"):
        return into
    return sbuf(like.shape, into)


def filled(shape: Sequence[int], value: float, dtype: Any = nl.float32) -> Tensor:
    """Return a new tile that holds `value` throughout."""
    tile_sb = sbuf(shape, dtype)
    nisa.memset(dst=tile_sb, value=value, engine=_VECTOR)
    return tile_sb


def pair(x: Tensor, op: Any, y: Tensor, into: Any = nl.float32) -> Tensor:
    """Return `x op y`."""
    dst = _target(x, into)
    nisa.tensor_tensor(dst=dst, data1=x, data2=y, op=op, engine=_VECTOR)
    return dst


def step(x: Tensor, *ops_and_constants: Any, into: Any = nl.float32) -> Tensor:
    """Return `x op0 a`, or `(x op0 a) op1 b`."""
    dst = _target(x, into)
    names = dict(zip(("op0", "operand0", "op1", "operand1"), ops_and_constants, strict=False))
    nisa.tensor_scalar(dst=dst, data=x, **names, engine=_VECTOR)
    return dst


def fused(x: Tensor, op0: Any, a: float, op1: Any, y: Tensor, into: Any = nl.float32) -> Tensor:
    """Return `(x op0 a) op1 y`."""
    dst = _target(x, into)
    nisa.scalar_tensor_tensor(dst=dst, data=x, op0=op0, operand0=a, op1=op1, operand1=y)
    return dst


def plus(x: Tensor, scale: float, y: Tensor, into: Any = nl.float32) -> Tensor:
    """Return `x * scale + y`."""
    return fused(x, nl.multiply, scale, nl.add, y, into)


def mapped(
    x: Tensor, scale: float = 1.0, bias: float | None = None, into: Any = nl.float32, op: Any = None
) -> Tensor:
    """Return `op(x * scale + bias)` from the Scalar Engine, which runs beside the Vector Engine.

    Into an integer tile, that rounds to nearest and saturates.
    """
    dst = _target(x, into)
    nisa.activation(dst=dst, op=op or nl.copy, data=x, scale=scale, bias=bias)
    return dst


def folded(x: Tensor, op: Any) -> Tensor:
    """Reduce the last axis of `x`."""
    dst = sbuf((x.shape[0], math.prod(x.shape[1:-1])), nl.float32)
    nisa.tensor_reduce(dst=dst, op=op, data=x, axis=(len(x.shape) - 1,))
    return dst


def part(x: Tensor, dtype: Any, parts: int, index: int) -> Tensor:
    """Return one of the `parts` pieces of each element of a whole tile."""
    return x.view(dtype).reshape((x.shape[0], math.prod(x.shape[1:]), parts))[:, :, index]


def two_sum(large: Tensor, small: Tensor, scale: float = 1.0) -> tuple[Tensor, Tensor]:
    """Return `large + small * scale` rounded, and the error (Dekker).

    It is exact where `large` is a multiple of the other term's last place, even if it is smaller.
    """
    total = plus(small, scale, large)
    return total, plus(small, scale, pair(large, nl.subtract, total))
