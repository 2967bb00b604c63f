"""Making tensors."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _chip, _dtypes, _isa
from .._dtypes import Data, DType
from .._errors import refusal
from .._memory import PARTITION_BYTES, Memory
from .._program import recorder
from .._tensor import Tensor, check_dtype


def ndarray(
    shape: Sequence[int],
    dtype: DType,
    buffer: Memory = Memory.sbuf,
    name: str = "",
    address: tuple[int, int] | None = None,
) -> Tensor:
    """Allocate a tensor without initialising it."""
    if not isinstance(buffer, Memory):
        raise refusal(f"expected an nl buffer, got {buffer!r}")
    shape = (shape,) if isinstance(shape, int) else tuple(map(int, shape))
    if not shape or min(shape) < 1:
        raise refusal(f"a tensor cannot have the shape {shape}")
    capacity = PARTITION_BYTES.get(buffer)
    if capacity and not (2 <= len(shape) <= 5 and shape[0] <= _chip.PARTITIONS):
        raise refusal(f"a tile has 2 to 5 axes and at most 128 partitions, not the shape {shape}")
    address = (address[0], address[1]) if address and capacity else None
    tensor = recorder().allocate(shape, check_dtype(dtype), buffer, address)
    top, left = address or (0, 0)
    if capacity and (
        left + tensor.allocation.pitch > capacity or top + shape[0] > _chip.PARTITIONS
    ):
        place = f"at {address} " if address else ""
        raise refusal(
            f"{tensor} {place}exceeds the {capacity} bytes of a {buffer.upper()} partition"
        )
    if buffer is Memory.psum and left % _chip.PSUM_BANK_BYTES:
        raise refusal(f"the PSUM address {address} is not the start of a bank")
    return tensor


def full(
    shape: Sequence[int],
    fill_value: float,
    dtype: DType,
    buffer: Memory = Memory.sbuf,
    name: str = "",
) -> Tensor:
    if buffer not in PARTITION_BYTES:
        raise refusal("a tensor in HBM cannot be made with an initial value")
    tile = ndarray(shape, dtype, buffer)
    _isa.memset(tile, fill_value)
    return tile


def zeros(
    shape: Sequence[int], dtype: DType, buffer: Memory = Memory.sbuf, name: str = ""
) -> Tensor:
    return full(shape, 0, dtype, buffer)


def ones(
    shape: Sequence[int], dtype: DType, buffer: Memory = Memory.sbuf, name: str = ""
) -> Tensor:
    return full(shape, 1, dtype, buffer)


def zeros_like(
    x: Tensor, dtype: DType | None = None, buffer: Memory | None = None, name: str = ""
) -> Tensor:
    return zeros(x.shape, dtype or x.dtype, buffer or x.buffer)


def empty_like(
    x: Tensor, dtype: DType | None = None, buffer: Memory | None = None, name: str = ""
) -> Tensor:
    return ndarray(x.shape, dtype or x.dtype, buffer or x.buffer)


def shared_constant(constant: Data | str | os.PathLike[str]) -> Tensor:
    """Return a tensor in HBM that holds an array, or the array in a .npy file."""
    data: Any = constant if isinstance(constant, np.ndarray) else np.load(constant)
    tensor = ndarray(data.shape, _dtypes.from_numpy(data.dtype), Memory.private_hbm)
    recorder().constants[tensor.allocation] = data.flatten().view(np.uint8)
    return tensor


def shared_identity_matrix(
    n: int, dtype: DType = _dtypes.uint8, dst: Tensor | None = None
) -> Tensor:
    tile = dst or ndarray((n, n), dtype)
    _isa.dma_copy(tile, shared_constant(np.eye(n).astype(tile.dtype.numpy)))
    return tile
