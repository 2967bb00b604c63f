"""Elementwise instructions. Most run on the Vector Engine."""

from typing import Any

import numpy as np

from .. import _chip, _dtypes
from .._dtypes import Data, flush, move, store, widen
from .._errors import kernel_line, refusal
from .._memory import Memory
from .._operators import BY_NAME, Operator
from .._program import emit
from .._tensor import Tensor
from .._unknowns import flipped
from . import enums, rules
from .accumulator import Reduction, emit_reducing
from .lanes import bits, column, combine, like, tiles_among

_UNKNOWN = enums.engine.unknown
_ON_GPSIMD = ("add", "subtract", "multiply")
_AFFINE = (["multiply"], ["add"], ["multiply", "add"])
_ABS = Operator("abs", lambda x, _, out=None: np.abs(x, out=out))


def tensor_copy(
    dst: Tensor, src: Tensor, engine: enums.engine = _UNKNOWN, name: str | None = None
) -> None:
    unit = rules.pick_engine("tensor_copy", engine, "vector", "scalar", "gpsimd")
    rules.check_elementwise("tensor_copy", unit, 4, dst, src)
    per_element = _chip.GPSIMD_CYCLES_PER_ELEMENT if unit == "gpsimd" else 1
    if src.indirection or dst.indirection:
        per_element = max(per_element, 600 / dst.layout.free_size)
    cost = rules.lane_cost(unit, dst, src, per_element=per_element, narrow_speedup=4)
    emit("tensor_copy", cost, (dst,), (src,), move, partial=dst.indirection is not None)


def memset(
    dst: Tensor, value: float, engine: enums.engine = _UNKNOWN, name: str | None = None
) -> None:
    unit = rules.pick_engine("memset", engine, "vector", "gpsimd")
    rules.check_tile("memset", dst, unit, 4)
    rules.check_constant("memset", value, dst)
    constant = int(value) if dst.dtype.is_integer else float(value)
    emit("memset", rules.lane_cost(unit, dst), (dst,), (), lambda out: out.fill(constant))


def _check_gpsimd_floats(name: str, dst: Tensor) -> None:
    if dst.layout.free_size <= 8:  # The widths at which trnsolver's Jacobi kernel met this.
        raise refusal(f"{name}: float arithmetic on a few columns fails on GpSimd at run time")


def _on_words(op: Operator, out: Data, left: Data, right: Data) -> None:
    """Do true 32-bit arithmetic. Only for addition is it known that overflow wraps."""
    left, right = left.reshape(out.shape), right.reshape(out.shape)
    if "saturate" in flipped and op.name != "add":
        exact = op.function(left.astype(np.float64), right.astype(np.float64))
        out[...] = np.clip(exact, *_dtypes.LIMITS[out.dtype])
    else:
        op.function(bits(left), bits(right), out=bits(out))


def tensor_tensor(
    dst: Tensor,
    data1: Tensor,
    data2: Tensor,
    op: Operator,
    engine: enums.engine = _UNKNOWN,
    name: str | None = None,
) -> None:
    op, location = rules.check_operator("tensor_tensor", op), kernel_line()
    rules.check_elementwise("tensor_tensor", "vector", 3, dst, data1, data2)
    tiles = (dst, data1, data2)
    words = dst.dtype in rules.WORDS and all(
        tile.dtype in rules.WORDS and tile.buffer is Memory.sbuf for tile in tiles
    )
    if op.name in _ON_GPSIMD:
        engines = ("gpsimd", "vector") if words else ("vector", "gpsimd")
    elif op.name == "invert":
        raise refusal("tensor_tensor takes a binary operator, not nl.invert")
    else:
        engines = ("gpsimd", "gpsimd") if op.name == "power" else ("vector", "vector")
    unit = rules.pick_engine(f"tensor_tensor with nl.{op.name}", engine, *engines)
    bitwise, per_element = op.bitwise, 1.0
    if bitwise:
        rules.check_bits("tensor_tensor", *tiles)
    if unit == "gpsimd":
        rules.check_elementwise("tensor_tensor", unit, 3, *tiles)
        per_element = _chip.GPSIMD_CYCLES_PER_ELEMENT
        if op.name == "power":
            per_element, words = _chip.POWER_CYCLES_PER_ELEMENT, False
        elif not words:
            _check_gpsimd_floats("tensor_tensor", dst)
    may_be_exact = words and engine is _UNKNOWN and op.kind in ("compare", "extreme")

    def compute(out: Data, left: Data, right: Data) -> None:
        if words and unit == "gpsimd":
            _on_words(op, out, left, right)
        elif may_be_exact and "exact-compare" in flipped:
            out[...] = op.function(left.reshape(out.shape), right.reshape(out.shape))
        else:
            combine(op, like(left, out, bitwise), like(right, out, bitwise), location, out)

    speedup = 2 if data1.allocation.memory is data2.allocation.memory else 1
    cost = rules.lane_cost(unit, *tiles, per_element=per_element, narrow_speedup=speedup)
    emit("tensor_tensor", cost, (dst,), (data1, data2), compute)


def tensor_scalar(
    dst: Tensor,
    data: Tensor,
    op0: Any,
    operand0: float | Tensor | None,
    reverse0: bool = False,
    op1: Any = None,
    operand1: float | Tensor | None = None,
    reverse1: bool = False,
    engine: enums.engine = _UNKNOWN,
    name: str | None = None,
) -> None:
    if op0 is BY_NAME["rsqrt"] and op1 is None:
        _rsqrt(dst, data, engine)
        return
    unit = rules.pick_engine("tensor_scalar", engine, "vector", "scalar", "gpsimd")
    rules.check_elementwise("tensor_scalar", unit, 3, dst, data)
    steps = [_step(op0, operand0, reverse0)] + ([_step(op1, operand1, reverse1)] if op1 else [])
    bitwise, location = steps[0][0].bitwise, kernel_line()
    for op, operand, _ in steps:
        if op.bitwise != bitwise:
            raise refusal("tensor_scalar cannot mix a bit operation with arithmetic")
        rules.check_column("tensor_scalar", operand, dst, bitwise)
    if bitwise:
        rules.check_bits("tensor_scalar", dst, data)
        if dst.dtype is not data.dtype:
            raise refusal(f"tensor_scalar: a bit operation cannot turn {data} into {dst.dtype}")
    if unit != "vector" and [op.name for op, _, _ in steps] not in _AFFINE:
        raise refusal(f"tensor_scalar on the {unit} engine multiplies, adds, or does both")
    if unit == "gpsimd":
        _check_gpsimd_floats("tensor_scalar", dst)

    def compute(out: Data, values: Data, *columns: Data) -> None:
        values, tiles = like(values, out, bitwise), iter(columns)
        if unit == "scalar":  # One rounding, and no subnormals.
            values = values.astype(np.float64)
            for op, operand, _ in steps:
                values = op.function(values, column(operand, tiles, out))
            store(out, flush(widen(values)))
            return
        for step, (op, operand, reverse) in enumerate(steps, 1):
            other = column(operand, tiles, out, bitwise)
            left, right = (other, values) if reverse else (values, other)
            values = combine(op, left, right, location, out if step == len(steps) else None)

    per_element = _chip.GPSIMD_CYCLES_PER_ELEMENT if unit == "gpsimd" else 1
    if any(op.name == "power" for op, _, _ in steps):
        raise refusal("tensor_scalar with nl.power is not modelled; use tensor_tensor")
    cost = rules.lane_cost(unit, dst, data, per_element=per_element, narrow_speedup=4)
    emit("tensor_scalar", cost, (dst,), (data, *tiles_among(*[s[1] for s in steps])), compute)


def _step(op: Any, operand: Any, reverse: bool) -> tuple[Operator, Any, bool]:
    """Return one operator of `tensor_scalar`. A unary one ignores its operand."""
    if op is BY_NAME["abs"]:
        return _ABS, 0.0, False
    if op is BY_NAME["invert"]:
        return op, 0, False
    return rules.check_operator("tensor_scalar", op), operand, reverse


def _rsqrt(dst: Tensor, data: Tensor, engine: enums.engine) -> None:
    unit = rules.pick_engine("tensor_scalar with nl.rsqrt", engine, "gpsimd")
    rules.check_elementwise("tensor_scalar", unit, 3, dst, data)

    def compute(out: Data, values: Data) -> None:
        store(out, 1 / np.sqrt(like(values, out)))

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
    reduce_cmd: enums.reduce_cmd = enums.reduce_cmd.reset_reduce,
    reduce_op: Any = None,
    reduce_res: Tensor | None = None,
    name: str | None = None,
) -> None:
    label, location = "scalar_tensor_tensor", kernel_line()
    rules.check_elementwise(label, "vector", 2, dst, data, operand1)
    first = _ABS if op0 is BY_NAME["abs"] else rules.check_operator(label, op0, allow_bitwise=False)
    rules.check_operator(label, op1, allow_bitwise=False)
    rules.check_column(label, operand0, dst)

    def evaluate(out: Data, values: Data, last: Data, *columns: Data, into: Any = None) -> Any:
        pair = like(values, out), column(operand0, iter(columns), out)
        pair = combine(first, pair[reverse0], pair[not reverse0], location), like(last, out)
        return combine(op1, pair[reverse1], pair[not reverse1], location, into)

    cost = rules.lane_cost("vector", dst, data, operand1)
    reads = (data, operand1, *tiles_among(operand0))
    if reduce_op is None and reduce_res is None:
        emit(label, cost, (dst,), reads, lambda out, *views: evaluate(out, *views, into=out))
    else:
        reduction = Reduction(reduce_op, reduce_cmd, reduce_res, ["add"])
        emit_reducing(label, cost, dst, reads, evaluate, reduction)


def reciprocal(dst: Tensor, data: Tensor, name: str | None = None) -> None:
    rules.check_elementwise("reciprocal", "vector", 4, dst, data)
    cost = rules.lane_cost("vector", dst, data, per_element=8)
    emit("reciprocal", cost, [dst], [data], lambda out, x: store(out, 1 / like(x, out)))
