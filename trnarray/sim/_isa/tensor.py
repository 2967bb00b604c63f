"""The Tensor Engine: matrix products and transposes."""

import numpy as np

from .. import _chip, _dtypes
from .._dtypes import Data, move, widen
from .._errors import refusal
from .._program import cycles, emit, recorder
from .._tensor import Memory, Tensor
from . import enums, rules

_FP32_PASSES = 4
# A 128 x 128 fp32 stationary tile against a single column takes 425 ns, which is 8 cycles a column.
_LOAD_CYCLES_PER_COLUMN = {4: 8, 2: 1}


def _is_wide(operand: Data) -> Data:
    """Return, for each column, whether any element has more than 12 significant bits."""
    return np.asarray(np.bitwise_or.reduce(operand.view(np.uint32), axis=0) & 0xFFF != 0)


def _product(stationary: Data, moving: Data) -> Data:
    """Return `stationary.T @ moving` with the engine's error.

    fp32 operands are split in halves, and a quarter of their products are not correctly rounded.
    The model flips the last bit of a quarter of the results in which two wide operands meet.
    """
    stationary, moving = (x.reshape(len(x), -1) for x in (stationary, moving))
    result: Data = np.ascontiguousarray(widen(stationary)).T @ widen(moving)
    if moving.dtype == np.float32 and (rows := _is_wide(stationary)).any():
        columns = _is_wide(moving)
        words = result.view(np.uint32)
        # A hash of the mantissa alone, so that zeros, infinities and powers of two stay exact.
        flip = words * np.uint32(0x9E3779B1 << 9 & 0xFFFFFFFF) >= 0xC0000000
        if not (rows.all() and columns.all()):
            flip &= rows[:, None] & columns
        words ^= flip
    return result


def _opens_sum(dst: Tensor, accumulate: bool | None) -> bool:
    """Return whether a matmul overwrites `dst`, and refuse a sum that no matmul has opened."""
    opened = recorder().open_sums.setdefault(dst.allocation, [])
    top, bottom, left, right = dst.region
    is_open = any(
        p0 <= top and bottom <= p1 and b0 <= left and right <= b1 for p0, p1, b0, b1 in opened
    )
    if accumulate and not is_open:
        raise refusal("nc_matmul: adding onto PSUM that no matmul has written is undefined")
    if not is_open:
        opened.append(dst.region)
    return not is_open if accumulate is None else not accumulate


def _check_result(name: str, dst: Tensor, *inputs: Tensor) -> None:
    for tile in (dst, *inputs):
        rules.check_tile(name, tile, "tensor", 3)
    if dst.buffer is not Memory.psum or any(tile.buffer is not Memory.sbuf for tile in inputs):
        raise refusal(f"{name}: the Tensor Engine reads SBUF and writes PSUM")
    _, _, left, right = dst.region
    if left // _chip.PSUM_BANK_BYTES != (right - 1) // _chip.PSUM_BANK_BYTES:
        raise refusal(f"{name}: the result {dst} does not lie within one PSUM bank")
    if any(tile.dtype.is_integer for tile in inputs):
        raise refusal(f"{name}: the Tensor Engine takes no integers")


def nc_matmul(
    dst: Tensor,
    stationary: Tensor,
    moving: Tensor,
    is_stationary_onezero: bool = False,
    is_moving_onezero: bool = False,
    accumulate: bool | None = None,
    name: str | None = None,
) -> None:
    _check_result("nc_matmul", dst, stationary, moving)
    rows, columns = stationary.free_size, moving.free_size
    if stationary.shape[0] != moving.shape[0] or (dst.shape[0], dst.free_size) != (rows, columns):
        raise refusal(f"nc_matmul: {stationary} transposed times {moving} does not give {dst}")
    if dst.dtype is not _dtypes.float32:
        raise refusal(f"nc_matmul: the result is float32 on trn2, not {dst.dtype}")
    if stationary.dtype.itemsize != moving.dtype.itemsize:
        raise refusal("nc_matmul: float32 can only be multiplied by float32")
    overwrite = _opens_sum(dst, accumulate)

    def compute(out: Data, left: Data, right: Data) -> None:
        product = _product(left, right).reshape(out.shape)
        if overwrite:
            out[...] = product
        else:
            out += product

    passes = _FP32_PASSES if moving.dtype is _dtypes.float32 else 1
    if passes > 1 and (is_stationary_onezero or is_moving_onezero):
        passes = 2
    load = rows * _LOAD_CYCLES_PER_COLUMN[stationary.dtype.itemsize]
    cost = cycles("tensor", max(load, passes * max(_chip.MIN_CYCLES, columns)))
    emit("nc_matmul", cost, [dst], [stationary, moving], compute)


def nc_transpose(
    dst: Tensor, data: Tensor, engine: enums.engine = enums.engine.unknown, name: str | None = None
) -> None:
    engines = ("tensor", "vector") if dst.buffer is Memory.psum else ("vector", "tensor")
    unit = rules.pick_engine("nc_transpose", engine, *engines)
    height, width = data.shape[0], data.free_size
    if (dst.shape[0], dst.free_size) != (width, height) or dst.dtype is not data.dtype:
        raise refusal(f"nc_transpose: {dst} is not the transpose of {data}")
    if unit == "tensor":
        _check_result("nc_transpose", dst, data)
        passes = 2 if data.dtype is _dtypes.float32 else 1
        cost = cycles(unit, passes * max(height, min(_chip.MIN_CYCLES, width)))
    else:
        for tile in (dst, data):
            rules.check_tile("nc_transpose", tile, unit, 3)
        if max(height, width) > 32:
            raise refusal(f"nc_transpose: the Vector Engine transposes up to 32 x 32, not {data}")
        cost = rules.lane_cost(unit, dst, data)
    emit("nc_transpose", cost, [dst], [data], lambda out, x: move(out, x.reshape(height, -1).T))
