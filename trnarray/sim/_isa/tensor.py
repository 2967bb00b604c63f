"""The Tensor Engine: matrix products and transposes."""

from collections.abc import Sequence

import numpy as np

from .. import _chip, _dtypes
from .._dtypes import Data, flush, move, widen
from .._errors import kernel_line, refusal
from .._layout import merged
from .._memory import Memory
from .._program import cycles, emit, overlap, recorder
from .._tensor import Tensor
from .._unknowns import flipped
from . import enums, rules

_FP32_PASSES = 4
# A 128 x 128 fp32 stationary tile against a single column takes 425 ns, which is 8 cycles a column.
_LOAD_CYCLES_PER_COLUMN = {4: 8, 2: 1, 1: 1}


def _is_wide(operand: Data) -> Data:
    """Return, for each column, whether any element has more than 12 significant bits."""
    return np.asarray(np.bitwise_or.reduce(operand.view(np.uint32), axis=0) & 0xFFF != 0)


def _product(stationary: Data, moving: Data) -> Data:
    """Return `stationary.T @ moving` with the engine's error.

    fp32 operands are split in halves, and a quarter of their products are not correctly rounded.
    The model flips the last bit of a quarter of the results in which two wide operands meet.
    """
    left, right = widen(stationary), widen(moving)
    if "flush" in flipped:
        left, right = flush(left), flush(right)
    if "sum-order" in flipped:
        left, right = left[::-1], right[::-1]
    result: Data = np.ascontiguousarray(left).T @ np.ascontiguousarray(right)
    if moving.dtype == np.float32 and (rows := _is_wide(stationary)).any():
        columns = _is_wide(moving)
        words = result.view(np.uint32)
        # A hash of the mantissa alone, so that zeros, infinities and powers of two stay exact.
        flip = words * np.uint32(0x9E3779B1 << 9 & 0xFFFFFFFF) >= 0xC0000000
        if not (rows.all() and columns.all()):
            flip &= rows[:, None] & columns
        words ^= flip
    return flush(result) if "flush" in flipped else result


def _opens_sum(dst: Tensor, accumulate: bool | None) -> bool:
    """Return whether a matmul overwrites `dst`, and refuse a sum that no matmul has opened."""
    opened = recorder().open_sums.setdefault(dst.allocation, set())
    top, bottom, left, right = dst.region
    is_open = dst.region in opened or any(
        p0 <= top and bottom <= p1 and b0 <= left and right <= b1 for p0, p1, b0, b1 in opened
    )
    if accumulate and not is_open:
        raise refusal("nc_matmul: adding onto PSUM that no matmul has written is undefined")
    if accumulate is None and not is_open and any(overlap(dst.region, r) for r in opened):
        raise refusal("nc_matmul: part of dst holds a sum and part does not; pass accumulate=")
    if not is_open:
        opened.add(dst.region)
    return not is_open if accumulate is None else not accumulate


def _check_result(name: str, dst: Tensor, *inputs: Tensor) -> None:
    for tile in (dst, *inputs):
        rules.check_tile(name, tile, "tensor", 3)
    if dst.buffer is not Memory.psum or any(tile.buffer is not Memory.sbuf for tile in inputs):
        raise refusal(f"{name}: the Tensor Engine reads SBUF and writes PSUM")
    _, _, left, right = dst.region
    if left // _chip.PSUM_BANK_BYTES != (right - 1) // _chip.PSUM_BANK_BYTES:
        raise refusal(f"{name}: the result {dst} does not lie within one PSUM bank")
    if left % _chip.PSUM_ALIGNMENT_BYTES:
        raise refusal(f"{name}: a result in PSUM starts on a multiple of 4 bytes, not at {left}")
    if any(tile.dtype.is_integer for tile in inputs):
        raise refusal(f"{name}: the Tensor Engine takes no integers")


def nc_matmul(
    dst: Tensor,
    stationary: Tensor,
    moving: Tensor,
    is_stationary_onezero: bool = False,
    is_moving_onezero: bool = False,
    is_transpose: bool = False,
    accumulate: bool | None = None,
    tile_position: Sequence[int] = (),
    tile_size: Sequence[int] = (),
    perf_mode: enums.matmul_perf_mode = enums.matmul_perf_mode.none,
    name: str | None = None,
) -> None:
    _check_result("nc_matmul", dst, stationary, moving)
    depth, doubled = stationary.shape[0], perf_mode is enums.matmul_perf_mode.double_row
    if doubled and any(t.dtype.itemsize != 1 or t.shape[1] != 2 for t in (stationary, moving)):
        raise refusal("nc_matmul: double_row takes fp8 tiles whose first free axis has size 2")
    rows, columns = stationary.layout.free_size >> doubled, moving.layout.free_size >> doubled
    if depth != moving.shape[0] or (dst.shape[0], dst.layout.free_size) != (rows, columns):
        raise refusal(f"nc_matmul: {stationary} transposed times {moving} does not give {dst}")
    if tile_position or tile_size:
        _check_tiling(depth, rows, tile_position, tile_size)
    if is_transpose:
        if columns != depth:
            raise refusal("nc_matmul: is_transpose takes an identity matrix as the moving tile")
        nc_transpose(dst, stationary, enums.engine.tensor)
        return
    if dst.dtype is not _dtypes.float32:
        raise refusal(f"nc_matmul: the result is float32 on trn2, not {dst.dtype}")
    if (stationary.dtype is _dtypes.float32) != (moving.dtype is _dtypes.float32):
        raise refusal("nc_matmul: float32 can only be multiplied by float32")
    overwrite, location = _opens_sum(dst, accumulate), kernel_line()
    hinted = moving.dtype is _dtypes.float32 and (is_stationary_onezero or is_moving_onezero)

    def compute(out: Data, left: Data, right: Data) -> None:
        if hinted:
            for tile, hint in ((left, is_stationary_onezero), (right, is_moving_onezero)):
                if hint and ((tile != 0) & (tile != 1)).any():
                    raise refusal(
                        "nc_matmul: a tile hinted as onezero holds other values", location
                    )
        product = _product(left.reshape(-1, rows), right.reshape(-1, columns)).reshape(out.shape)
        if overwrite:
            out[...] = product
        else:
            out += product

    passes = 2 if hinted else _FP32_PASSES if moving.dtype is _dtypes.float32 else 1
    load = rows * _LOAD_CYCLES_PER_COLUMN[stationary.dtype.itemsize]
    cost = cycles("tensor", max(load, passes * max(_chip.MIN_CYCLES, columns)))
    emit("nc_matmul", cost, (dst,), (stationary, moving), compute)


def _check_tiling(depth: int, rows: int, position: Sequence[int], size: Sequence[int]) -> None:
    """Refuse a bad part of the array. Products in different parts are timed one after another."""
    if len(position) != 2 or len(size) != 2 or depth > size[0] or rows > size[1]:
        raise refusal("nc_matmul: tile_position and tile_size go together, and hold the stationary")
    for start, count in zip(position, size, strict=True):
        if count not in (32, 64, 128) or start % count or start + count > _chip.PARTITIONS:
            raise refusal(f"nc_matmul: the array has no tile of {size} at {position}")


def nc_transpose(
    dst: Tensor, data: Tensor, engine: enums.engine = enums.engine.unknown, name: str | None = None
) -> None:
    engines = ("tensor", "vector") if dst.buffer is Memory.psum else ("vector", "tensor")
    unit = rules.pick_engine("nc_transpose", engine, *engines)
    for tile in (dst, data):
        rules.check_tile("nc_transpose", tile, unit, 3)
    height, width = data.shape[0], data.layout.free_size
    if (dst.shape[0], dst.layout.free_size) != (width, height) or dst.dtype is not data.dtype:
        raise refusal(f"nc_transpose: {dst} is not the transpose of {data}")
    if unit == "tensor":
        _check_result("nc_transpose", dst, data)
        if len(merged(dst.shape[1:], dst.strides[1:])) > 1:
            raise refusal(f"nc_transpose: the destination has one free axis, unlike {dst}")
        passes = 2 if data.dtype is _dtypes.float32 else 1
        cost = cycles(unit, passes * max(height, min(_chip.MIN_CYCLES, width)))
    else:
        if max(height, width) > 32:
            raise refusal(f"nc_transpose: the Vector Engine transposes up to 32 x 32, not {data}")
        cost = rules.lane_cost(unit, dst, data)
    emit("nc_transpose", cost, [dst], [data], lambda out, x: move(out, x.reshape(height, -1).T))
