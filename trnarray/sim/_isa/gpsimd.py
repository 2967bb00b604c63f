"""The GpSimd Engine: index patterns, gathers, and reductions across partitions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _chip, _dtypes
from .._dtypes import Data, move, store, widen
from .._errors import kernel_line, refusal
from .._operators import BY_NAME, Operator
from .._program import emit
from .._tensor import Tensor
from . import rules
from .lanes import bits

Pattern = Sequence[Sequence[int]]


def _check_pattern(name: str, dst: Tensor, pattern: Pattern) -> None:
    if len(pattern) > 4 or math.prod(count for _, count in pattern) != dst.free_size:
        raise refusal(f"{name}: the pattern {pattern} does not describe {dst}")


def _indices(shape: tuple[int, ...], pattern: Pattern, offset: int, multiplier: int) -> Data:
    values = offset + multiplier * np.arange(shape[0])
    for step, count in pattern:
        values = np.add.outer(values, step * np.arange(count))
    return values.astype(np.int32).reshape(shape)


def iota(
    dst: Tensor,
    pattern: Pattern,
    offset: int = 0,
    channel_multiplier: int = 0,
    name: str | None = None,
) -> None:
    rules.check_tile("iota", dst, "gpsimd", 4)
    _check_pattern("iota", dst, pattern)

    def compute(out: Data) -> None:
        move(out, _indices(out.shape, pattern, offset, channel_multiplier))

    emit("iota", rules.lane_cost("gpsimd", dst), [dst], [], compute)


def affine_select(
    dst: Tensor,
    pattern: Pattern,
    channel_multiplier: int,
    on_true_tile: Tensor,
    on_false_value: float,
    cmp_op: Any = BY_NAME["equal"],
    offset: int = 0,
    name: str | None = None,
) -> None:
    rules.check_elementwise("affine_select", "gpsimd", 2, dst, on_true_tile)
    _check_pattern("affine_select", dst, pattern)
    compare = rules.check_operator("affine_select", cmp_op, allow_bitwise=False).function

    def compute(out: Data, values: Data) -> None:
        keep = compare(_indices(out.shape, pattern, offset, channel_multiplier), 0)
        store(out, np.where(keep, widen(values.reshape(out.shape)), np.float32(on_false_value)))

    emit("affine_select", rules.lane_cost("gpsimd", dst), [dst], [on_true_tile], compute)


def nc_n_gather(dst: Tensor, data: Tensor, indices: Tensor, name: str | None = None) -> None:
    rules.check_elementwise("nc_n_gather", "gpsimd", 4, dst, indices)
    rules.check_tile("nc_n_gather", data, "gpsimd", 4)
    if data.dtype is not dst.dtype or indices.dtype is not _dtypes.uint32:
        raise refusal("nc_n_gather needs uint32 indices, and data with the dtype of dst")
    if data.shape[0] != dst.shape[0]:
        raise refusal(f"nc_n_gather: {data} and {dst} differ in partitions")
    location = kernel_line()

    def compute(out: Data, values: Data, positions: Data) -> None:
        if positions.max() >= data.free_size:
            raise refusal(f"nc_n_gather: the index {positions.max()} is out of range", location)
        rows = len(out)
        move(out, np.take_along_axis(values.reshape(rows, -1), positions.reshape(rows, -1), 1))

    cost = rules.lane_cost("gpsimd", dst, per_element=_chip.GATHER_CYCLES_PER_ELEMENT)
    emit("nc_n_gather", cost, [dst], [data, indices], compute)


def tensor_partition_reduce(
    dst: Tensor, op: Operator, data: Tensor, name: str | None = None
) -> None:
    op = rules.check_operator("tensor_partition_reduce", op)
    for tile in (dst, data):
        rules.check_tile("tensor_partition_reduce", tile, "gpsimd", 4)
    if op.name not in ("add", "maximum", "bitwise_or", "bitwise_and", "bitwise_xor"):
        raise refusal(f"tensor_partition_reduce has no {op!r}")
    if (dst.shape[0], dst.free_size) != (1, data.free_size):
        raise refusal(f"tensor_partition_reduce: {dst} cannot hold one row of {data}")
    if op.bitwise:
        rules.check_bits("tensor_partition_reduce", dst, data)

    def compute(out: Data, values: Data) -> None:
        if op.bitwise:
            move(bits(out), op.function.reduce(bits(values), axis=0))
        else:
            move(out, op.function.reduce(widen(values), axis=0))

    cost = rules.lane_cost("gpsimd", data, per_element=_chip.PARTITION_REDUCE_CYCLES_PER_ELEMENT)
    emit("tensor_partition_reduce", cost, [dst], [data], compute)
