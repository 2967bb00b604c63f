"""Elementwise instructions, reductions and scans. Most run on the Vector Engine."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _chip, _dtypes
from .._dtypes import Data, move, store, widen
from .._errors import kernel_line, refusal
from .._operators import BY_NAME, Operator
from .._program import emit
from .._tensor import Memory, Tensor
from . import enums, rules
from .lanes import bits, column, combine, flush, tiles_among

_UNKNOWN = enums.engine.unknown
_WORDS = (_dtypes.int32, _dtypes.uint32)
_EXACT_ON_GPSIMD = ("add", "subtract", "multiply")


def _operand(data: Data, dst: Data, bitwise: bool = False) -> Data:
    data = data.reshape(dst.shape)
    return bits(data) if bitwise else widen(data)


def tensor_copy(
    dst: Tensor, src: Tensor, engine: enums.engine = _UNKNOWN, name: str | None = None
) -> None:
    unit = rules.pick_engine("tensor_copy", engine, "vector", "scalar", "gpsimd")
    rules.check_elementwise("tensor_copy", unit, 4, dst, src)
    per_element = _chip.GPSIMD_CYCLES_PER_ELEMENT if unit == "gpsimd" else 1
    if src.indirection or dst.indirection:
        per_element = max(per_element, 600 / dst.free_size)
    cost = rules.lane_cost(unit, dst, src, per_element=per_element, narrow_speedup=4)
    emit("tensor_copy", cost, [dst], [src], move)


def memset(
    dst: Tensor, value: float, engine: enums.engine = _UNKNOWN, name: str | None = None
) -> None:
    unit = rules.pick_engine("memset", engine, "vector", "gpsimd")
    rules.check_tile("memset", dst, unit, 4)
    if dst.dtype.is_integer:
        limits = np.iinfo(dst.dtype.numpy)
        if not isinstance(value, int) or not limits.min <= value <= limits.max:
            raise refusal(f"memset: {value!r} is not an integer that fits {dst.dtype}")
    emit("memset", rules.lane_cost(unit, dst), [dst], [], lambda out: out.fill(value))


def tensor_tensor(
    dst: Tensor,
    data1: Tensor,
    data2: Tensor,
    op: Operator,
    engine: enums.engine = _UNKNOWN,
    name: str | None = None,
) -> None:
    op, tiles, location = (
        rules.check_operator("tensor_tensor", op),
        (dst, data1, data2),
        kernel_line(),
    )
    words = op.name in _EXACT_ON_GPSIMD and all(
        isinstance(t, Tensor) and t.dtype in _WORDS and t.buffer is Memory.sbuf for t in tiles
    )
    if op.name == "power":
        engines = ["gpsimd"]
    elif op.name in _EXACT_ON_GPSIMD:
        engines = ["gpsimd", "vector"] if words else ["vector", "gpsimd"]
    else:
        engines = ["vector"]
    unit = rules.pick_engine(f"tensor_tensor with {op!r}", engine, *engines)
    rules.check_elementwise("tensor_tensor", unit, 3, *tiles)
    if op.bitwise:
        rules.check_bits("tensor_tensor", *tiles)
    raw = op.bitwise or (words and unit == "gpsimd")

    def compute(out: Data, left: Data, right: Data) -> None:
        left, right = _operand(left, out, raw), _operand(right, out, raw)
        if raw and not op.bitwise:
            op.function(left, right, out=bits(out))
        else:
            combine(op, left, right, location, out)

    per_element = _chip.GPSIMD_CYCLES_PER_ELEMENT if unit == "gpsimd" else 1
    cost = rules.lane_cost(unit, *tiles, per_element=per_element, narrow_speedup=2)
    emit("tensor_tensor", cost, [dst], [data1, data2], compute)


def tensor_scalar(
    dst: Tensor,
    data: Tensor,
    op0: Any,
    operand0: float | Tensor | None,
    reverse0: bool = False,
    op1: Operator | None = None,
    operand1: float | Tensor | None = None,
    reverse1: bool = False,
    engine: enums.engine = _UNKNOWN,
    name: str | None = None,
) -> None:
    if op0 is BY_NAME["rsqrt"] and op1 is None:
        _rsqrt(dst, data, engine)
        return
    unit = rules.pick_engine("tensor_scalar", engine, "vector", "scalar")
    rules.check_elementwise("tensor_scalar", unit, 3, dst, data)
    steps = [(op0, operand0, reverse0)] + ([(op1, operand1, reverse1)] if op1 else [])
    bitwise, location = rules.check_operator("tensor_scalar", op0).bitwise, kernel_line()
    for op, operand, _ in steps:
        if rules.check_operator("tensor_scalar", op).bitwise != bitwise:
            raise refusal("tensor_scalar cannot mix a bit operation with arithmetic")
        rules.check_column("tensor_scalar", operand, dst, bitwise)
    if bitwise:
        rules.check_bits("tensor_scalar", dst, data)
    names = [op.name for op, _, _ in steps]
    if unit == "scalar" and names not in (["multiply"], ["add"], ["multiply", "add"]):
        raise refusal("tensor_scalar on the Scalar Engine multiplies, adds, or does both")

    def compute(out: Data, values: Data, *columns: Data) -> None:
        values, tiles = _operand(values, out, bitwise), iter(columns)
        for step, (op, operand, reverse) in enumerate(steps, 1):
            other = column(operand, tiles, out, bitwise)
            left, right = (other, values) if reverse else (values, other)
            values = combine(op, left, right, location, out if step == len(steps) else None)

    def compute_fused(out: Data, values: Data, *columns: Data) -> None:
        values, tiles = _operand(values, out).astype(np.float64), iter(columns)
        for op, operand, _ in steps:
            values = op.function(values, column(operand, tiles, out))
        store(out, flush(widen(values)))

    cost = rules.lane_cost(unit, dst, data, narrow_speedup=4)
    reads = [data, *tiles_among(*(operand for _, operand, _ in steps))]
    emit("tensor_scalar", cost, [dst], reads, compute_fused if unit == "scalar" else compute)


def _rsqrt(dst: Tensor, data: Tensor, engine: enums.engine) -> None:
    unit = rules.pick_engine("tensor_scalar with nl.rsqrt", engine, "gpsimd")
    rules.check_elementwise("tensor_scalar", unit, 3, dst, data)

    def compute(out: Data, values: Data) -> None:
        store(out, 1 / np.sqrt(_operand(values, out)))

    emit("tensor_scalar", rules.lane_cost(unit, dst, per_element=4), [dst], [data], compute)


def scalar_tensor_tensor(
    dst: Tensor,
    data: Tensor,
    op0: Operator,
    operand0: float | Tensor,
    op1: Operator,
    operand1: Tensor,
    reverse0: bool = False,
    reverse1: bool = False,
    name: str | None = None,
) -> None:
    rules.check_elementwise("scalar_tensor_tensor", "vector", 2, dst, data, operand1)
    rules.check_column("scalar_tensor_tensor", operand0, dst)
    for op in (op0, op1):
        rules.check_operator("scalar_tensor_tensor", op, allow_bitwise=False)
    location = kernel_line()

    def compute(out: Data, values: Data, last: Data, *columns: Data) -> None:
        pair = _operand(values, out), column(operand0, iter(columns), out)
        pair = combine(op0, pair[reverse0], pair[not reverse0], location), _operand(last, out)
        combine(op1, pair[reverse1], pair[not reverse1], location, out)

    cost = rules.lane_cost("vector", dst, data, operand1)
    emit("scalar_tensor_tensor", cost, [dst], [data, operand1, *tiles_among(operand0)], compute)


def reciprocal(dst: Tensor, data: Tensor, name: str | None = None) -> None:
    rules.check_elementwise("reciprocal", "vector", 4, dst, data)
    cost = rules.lane_cost("vector", dst, data, per_element=8)
    emit("reciprocal", cost, [dst], [data], lambda out, x: store(out, 1 / _operand(x, out)))


def tensor_copy_predicated(
    dst: Tensor,
    src: Tensor | float,
    predicate: Tensor,
    reverse_pred: bool = False,
    name: str | None = None,
) -> None:
    tiles = tiles_among(predicate, src)
    rules.check_elementwise("tensor_copy_predicated", "vector", 3, dst, *tiles)
    if predicate.dtype not in (_dtypes.uint8, _dtypes.uint16, _dtypes.uint32):
        raise refusal(f"tensor_copy_predicated: the predicate must be unsigned, not {predicate}")
    if isinstance(src, Tensor) and (src.dtype is not dst.dtype or reverse_pred):
        raise refusal("tensor_copy_predicated: a tile needs dst's dtype, and no reverse_pred")

    def compute(out: Data, mask: Data, *values: Data) -> None:
        chosen = values[0].reshape(out.shape) if values else out.dtype.type(src)
        out[...] = np.where((mask.reshape(out.shape) == 0) == reverse_pred, chosen, out)

    cost = rules.lane_cost("vector", dst, *tiles)
    emit("tensor_copy_predicated", cost, [dst], tiles, compute, partial=True)


def tensor_reduce(
    dst: Tensor,
    op: Operator,
    data: Tensor,
    axis: int | Sequence[int],
    negate: bool = False,
    keepdims: bool = False,
    name: str | None = None,
) -> None:
    op = rules.check_operator("tensor_reduce", op)
    for tile in (dst, data):
        rules.check_tile("tensor_reduce", tile, "vector", 4)
    axes = sorted(a % data.ndim for a in ([axis] if isinstance(axis, int) else axis))
    if axes[0] == 0 or axes != list(range(axes[0], data.ndim)):
        raise refusal(f"tensor_reduce works on trailing free axes, not on {axis} of {data}")
    kept = data.shape[: axes[0]]
    if (dst.shape[0], dst.size) != (kept[0], math.prod(kept)):
        raise refusal(f"tensor_reduce: the result has the shape {kept}, but dst is {dst}")
    if op.bitwise:
        rules.check_bits("tensor_reduce", dst, data)

    def compute(out: Data, values: Data) -> None:
        values = (bits(values) if op.bitwise else widen(values)).reshape(*kept, -1)
        if op.name == "add":  # The order is unknown; one after another is the least accurate.
            result = np.add.accumulate(values, axis=-1)[..., -1].reshape(out.shape)
        else:
            result = op.function.reduce(values, axis=-1).reshape(out.shape)
        if op.bitwise:
            bits(out)[...] = result
        else:
            store(out, -widen(result) if negate else result)

    cost = rules.lane_cost("vector", data, narrow_speedup=2)
    emit("tensor_reduce", cost, [dst], [data], compute)


def tensor_tensor_scan(
    dst: Tensor,
    data0: Tensor,
    data1: Tensor,
    initial: float | Tensor,
    op0: Operator,
    op1: Operator,
    reverse0: bool = False,
    reverse1: bool = False,
    name: str | None = None,
) -> None:
    rules.check_elementwise("tensor_tensor_scan", "vector", 2, dst, data0, data1)
    rules.check_column("tensor_tensor_scan", initial, dst)
    first, second = (
        rules.check_operator("tensor_tensor_scan", op, allow_bitwise=False).function
        for op in (op0, op1)
    )

    def compute(out: Data, left: Data, right: Data, *columns: Data) -> None:
        left, right = (widen(x).reshape(len(out), -1).T for x in (left, right))
        carry = np.ravel(column(initial, iter(columns), out))
        result = np.empty(left.shape, np.float32)
        for a, b, y in zip(left, right, result, strict=True):
            carry = widen(first(carry, a) if reverse0 else first(a, carry))
            carry = second(b, carry, out=y) if reverse1 else second(carry, b, out=y)
        store(out, result.T.reshape(out.shape))

    cost = rules.lane_cost("vector", dst, data0, data1, per_element=2)
    emit("tensor_tensor_scan", cost, [dst], [data0, data1, *tiles_among(initial)], compute)
