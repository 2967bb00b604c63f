"""The GpSimd Engine: index patterns, gathers, and reductions across partitions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _chip, _dtypes
from .._dtypes import Data, move, store, widen
from .._errors import kernel_line, refusal
from .._operators import BY_NAME
from .._program import Cost, emit
from .._tensor import Tensor
from . import rules
from .accumulator import reducing_operator
from .lanes import bits, reduce, rows

Pattern = Sequence[Sequence[int]]
_GROUP = 16  # The partitions that one of the eight processors reaches.


def _check_pattern(name: str, dst: Tensor, pattern: Pattern) -> None:
    if len(pattern) > 4 or math.prod(count for _, count in pattern) != dst.layout.free_size:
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


def _gather_cost(tile: Tensor) -> Cost:
    return rules.lane_cost("gpsimd", tile, per_element=_chip.GATHER_CYCLES_PER_ELEMENT)


def nc_n_gather(dst: Tensor, data: Tensor, indices: Tensor, name: str | None = None) -> None:
    rules.check_elementwise("nc_n_gather", "gpsimd", 4, dst, indices)
    rules.check_tile("nc_n_gather", data, "gpsimd", 4)
    if data.dtype is not dst.dtype or indices.dtype is not _dtypes.uint32:
        raise refusal("nc_n_gather needs uint32 indices, and data with the dtype of dst")
    if data.shape[0] != dst.shape[0]:
        raise refusal(f"nc_n_gather: {data} and {dst} differ in partitions")
    location = kernel_line()

    def compute(out: Data, values: Data, positions: Data) -> None:
        if positions.max() >= data.layout.free_size:
            raise refusal(f"nc_n_gather: the index {positions.max()} is out of range", location)
        shape = (len(out), -1)
        move(out, np.take_along_axis(values.reshape(shape), positions.reshape(shape), 1))

    emit("nc_n_gather", _gather_cost(dst), [dst], [data, indices], compute)


def local_gather(
    dst: Tensor,
    src_buffer: Tensor,
    index: Tensor,
    num_elem_per_idx: int = 1,
    num_valid_indices: int | None = None,
    name: str | None = None,
) -> None:
    for tile in (src_buffer, index):
        rules.check_tile("local_gather", tile, "gpsimd", 4)
    available = _GROUP * index.layout.free_size
    count, run = num_valid_indices or available, num_elem_per_idx
    rules.check_width("local_gather", dst, src_buffer, count * run, "gpsimd")
    if index.shape[0] != dst.shape[0] or dst.shape[0] % _GROUP:
        raise refusal("local_gather: all tiles have the same partitions, a multiple of 16")
    if index.dtype is not _dtypes.uint16 or dst.dtype is not src_buffer.dtype:
        raise refusal("local_gather needs uint16 indices, and data with the dtype of dst")
    if run not in (1, 2, 4, 8, 16, 32) or count > min(available, 4096):
        raise refusal("local_gather takes up to 4096 indices, each for 1, 2, 4, ... 32 elements")
    location = kernel_line()

    def compute(out: Data, values: Data, indices: Data) -> None:
        starts = _snakes(indices)[:, :count, None].astype(np.intp)
        positions = (starts + np.arange(run)).reshape(len(starts), -1).repeat(_GROUP, axis=0)
        if positions.max() >= src_buffer.layout.free_size:
            raise refusal(f"local_gather: the index {starts.max()} is out of range", location)
        move(out, np.take_along_axis(values.reshape(len(out), -1), positions, 1))

    emit("local_gather", _gather_cost(dst), [dst], [src_buffer, index], compute)


def _snakes(tile: Data) -> Data:
    """Return the elements of each group of 16 partitions, column by column."""
    groups = len(tile) // _GROUP
    return tile.reshape(groups, _GROUP, -1).swapaxes(1, 2).reshape(groups, -1)


def tensor_partition_reduce(dst: Tensor, op: Any, data: Tensor, name: str | None = None) -> None:
    label, mean = "tensor_partition_reduce", op is BY_NAME["average"]
    allowed = ("add", "maximum", "bitwise_or", "bitwise_and", "bitwise_xor")
    operator = reducing_operator(label, BY_NAME["add"] if mean else op, allowed)
    for tile in (dst, data):
        rules.check_tile(label, tile, "gpsimd", 4)
    if (dst.shape[0], dst.size) != (1, data.layout.free_size):
        raise refusal(f"{label}: {dst} cannot hold one row of {data}")
    if operator.bitwise:
        rules.check_bits(label, dst, data)

    def compute(out: Data, values: Data) -> None:
        if operator.bitwise:
            move(bits(out), reduce(operator, bits(values).reshape(len(values), -1).T))
        else:
            move(out, reduce(operator, rows(values).T) / (len(values) if mean else 1))

    cost = rules.lane_cost("gpsimd", data, per_element=_chip.PARTITION_REDUCE_CYCLES_PER_ELEMENT)
    emit(label, cost, [dst], [data], compute)


def nonzero_with_count(
    dst: Tensor, src: Tensor, index_offset: int = 0, padding_val: int = -1, name: str | None = None
) -> None:
    rules.check_tile("nonzero_with_count", src, "gpsimd", 4)
    rules.check_width("nonzero_with_count", dst, src, src.layout.free_size + 1, "gpsimd")
    if dst.dtype is not _dtypes.int32 or src.dtype not in (_dtypes.int32, _dtypes.float32):
        raise refusal("nonzero_with_count reads float32 or int32, and writes int32")

    def compute(out: Data, values: Data) -> None:
        for partition in range(0, len(out), _GROUP):
            found = np.flatnonzero(values[partition])
            padding = np.full(values[partition].size - len(found), padding_val)
            out[partition].flat = np.hstack([found + index_offset, padding, len(found)])

    emit("nonzero_with_count", _gather_cost(src), [dst], [src], compute, partial=True)


def sequence_bounds(dst: Tensor, segment_ids: Tensor, name: str | None = None) -> None:
    rules.check_tile("sequence_bounds", segment_ids, "gpsimd", 2)
    rules.check_width("sequence_bounds", dst, segment_ids, 2 * segment_ids.size, "gpsimd")
    if dst.shape[0] != 1 or {dst.dtype, segment_ids.dtype} - {_dtypes.int32, _dtypes.float32}:
        raise refusal("sequence_bounds takes one partition of float32 or int32")

    def compute(out: Data, values: Data) -> None:
        ids = values.ravel()
        edges = np.flatnonzero(np.r_[True, ids[1:] != ids[:-1], True])
        starts, ends = (side.repeat(np.diff(edges)) for side in (edges[:-1], edges[1:]))
        out.flat[:] = np.hstack([np.where(ids, starts, len(ids)), np.where(ids, ends, -1)])

    emit("sequence_bounds", _gather_cost(dst), [dst], [segment_ids], compute)
