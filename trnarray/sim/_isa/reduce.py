"""The Vector Engine's reductions and scans along the free axes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._dtypes import Data, move, store, widen
from .._errors import kernel_line, refusal
from .._operators import Operator
from .._program import emit
from .._tensor import Tensor
from . import enums, rules
from .accumulator import (
    IDENTITY,
    Reduction,
    emit_reducing,
    reducing_operator,
    registers,
    starting_value,
)
from .lanes import accumulate, bits, column, combine, like, reduce, rows, tiles_among

_ASSOCIATIVE = ("add", "multiply", "maximum", "minimum")
BN_STATS_WIDTH = 512


def tensor_reduce(
    dst: Tensor,
    op: Any,
    data: Tensor,
    axis: int | Sequence[int],
    negate: bool = False,
    keepdims: bool = False,
    name: str | None = None,
) -> None:
    operator = reducing_operator("tensor_reduce", op)
    for tile in (dst, data):
        rules.check_tile("tensor_reduce", tile, "vector", 4)
    axes = sorted(
        a + data.ndim if a < 0 else a for a in ([axis] if isinstance(axis, int) else axis)
    )
    if axes[0] <= 0 or axes != list(range(axes[0], data.ndim)):
        raise refusal(f"tensor_reduce works on trailing free axes, not on {axis} of {data}")
    kept = data.shape[: axes[0]]
    if (dst.shape[0], dst.size) != (kept[0], math.prod(kept)):
        raise refusal(f"tensor_reduce: the result has the shape {kept}, but dst is {dst}")
    if operator.bitwise:
        rules.check_bits("tensor_reduce", dst, data)

    def compute(out: Data, values: Data) -> None:
        if operator.bitwise:
            move(bits(out), reduce(operator, bits(values).reshape(*kept, -1)))
        else:
            result = reduce(operator, widen(values).reshape(*kept, -1))
            move(out, -result if negate else result)

    speedup = 2 if operator.name in ("add", "maximum") else 1
    cost = rules.lane_cost("vector", data, narrow_speedup=speedup)
    emit("tensor_reduce", cost, [dst], [data], compute)


def tensor_scalar_reduce(
    dst: Tensor,
    data: Tensor,
    op0: Operator,
    operand0: float | Tensor,
    reduce_op: Any,
    reduce_res: Tensor | None = None,
    reverse0: bool = False,
    reduce_cmd: enums.reduce_cmd = enums.reduce_cmd.reset_reduce,
    reduce_init: float | Tensor | None = None,
    reduce_res_negate: bool = False,
    name: str | None = None,
) -> None:
    label, location = "tensor_scalar_reduce", kernel_line()
    rules.check_elementwise(label, "vector", 3, dst, data)
    rules.check_operator(label, op0, allow_bitwise=False)
    rules.check_column(label, operand0, dst)

    def evaluate(out: Data, values: Data, *columns: Data) -> Any:
        pair = like(values, out), column(operand0, iter(columns), out)
        return combine(op0, pair[reverse0], pair[not reverse0], location)

    cost, reads = rules.lane_cost("vector", dst, data), [data, *tiles_among(operand0)]
    reduction = Reduction(reduce_op, reduce_cmd, reduce_res, _ASSOCIATIVE, reduce_init)
    emit_reducing(label, cost, dst, reads, evaluate, reduction, reduce_res_negate)


def tensor_scalar_cumulative(
    dst: Tensor,
    src: Tensor,
    op0: Operator,
    op1: Any,
    imm0: float | Tensor,
    imm1: float | Tensor | None = None,
    reduce_cmd: enums.reduce_cmd = enums.reduce_cmd.reset_reduce,
    name: str | None = None,
) -> None:
    label, location = "tensor_scalar_cumulative", kernel_line()
    rules.check_elementwise(label, "vector", 3, dst, src)
    rules.check_operator(label, op0, allow_bitwise=False)
    running, initial = reducing_operator(label, op1, list(IDENTITY)), 0.0 if imm1 is None else imm1
    for operand in (imm0, initial):
        rules.check_column(label, operand, dst)
    if dst.dtype in rules.WORDS or src.dtype in rules.WORDS:
        raise refusal(f"{label} takes no 32-bit integers")

    def compute(out: Data, state: Data, _: Data, values: Data, *columns: Data) -> None:
        tiles = iter(columns)
        terms = combine(op0, rows(values), column(imm0, tiles, state), location)
        carry = starting_value(running, reduce_cmd, state, column(initial, tiles, state))
        if running.name == "subtract":  # Each element less the running value.
            result = np.empty_like(terms)
            for at in range(terms.shape[1]):
                carry = result[:, at] = terms[:, at] - np.ravel(carry)
        else:
            result = accumulate(running, carry, terms)
        state[:, 0] = result[:, -1]
        move(out, result)

    state, cost = registers("vector", dst), rules.lane_cost("vector", dst, src)
    emit(label, cost, [dst, state], [state, src, *tiles_among(imm0, initial)], compute)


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
    label, location = "tensor_tensor_scan", kernel_line()
    rules.check_elementwise(label, "vector", 2, dst, data0, data1)
    if isinstance(initial, Tensor):
        rules.check_width(label, initial, dst, 1)
    else:
        rules.check_column(label, initial, dst)
    for op in (op0, op1):
        rules.check_operator(label, op, allow_bitwise=False)

    def compute(out: Data, first: Data, second: Data, *columns: Data) -> None:
        first, second = rows(first), rows(second)
        carry = np.ravel(column(initial, iter(columns), out))
        # Where one step changes nothing, the scan is a plain running sum or product.
        if op0.name == "multiply" and op1.name in _ASSOCIATIVE and (first == 1).all():
            result = accumulate(op1, carry, second)
        elif op1.name == "multiply" and op0.name in _ASSOCIATIVE and (second == 1).all():
            result = accumulate(op0, carry, first)
        elif op0.name == op1.name and op0.name in _ASSOCIATIVE:
            result = accumulate(op0, carry, np.dstack([first, second]).reshape(len(out), -1))
            result = result[:, 1::2]
        else:
            result = np.empty(first.shape[::-1], np.float32)
            for a, b, y in zip(first.T.copy(), second.T.copy(), result, strict=True):
                pair = a, carry
                pair = combine(op0, pair[reverse0], pair[not reverse0], location), b
                combine(op1, pair[reverse1], pair[not reverse1], location, y)
                carry = y
            result = result.T
        store(out, result.reshape(out.shape))

    cost = rules.lane_cost("vector", dst, data0, data1, per_element=2)
    emit(label, cost, [dst], [data0, data1, *tiles_among(initial)], compute)


def bn_stats(dst: Tensor, data: Tensor, name: str | None = None) -> None:
    rules.check_tile("bn_stats", data, "vector", 4)
    rules.check_width("bn_stats", dst, data, 6)
    if data.layout.free_size > BN_STATS_WIDTH:
        raise refusal(f"bn_stats takes up to {BN_STATS_WIDTH} elements a partition, not {data}")

    def compute(out: Data, values: Data) -> None:
        statistics = []
        for half in (rows(values)[:, 0::2], rows(values)[:, 1::2]):
            count = np.full(len(half), half.shape[1], np.float32)
            mean = half.sum(axis=1) / np.maximum(count, 1)
            statistics += [count, mean, np.square(half - mean[:, None]).sum(axis=1)]
        move(out, np.column_stack(statistics))

    emit("bn_stats", rules.lane_cost("vector", data), [dst], [data], compute)


def bn_aggr(dst: Tensor, data: Tensor, name: str | None = None) -> None:
    rules.check_tile("bn_aggr", data, "vector", 4)
    rules.check_width("bn_aggr", dst, data, 2)
    if data.layout.free_size % 3:
        raise refusal(f"bn_aggr takes triples from bn_stats, not {data}")

    def compute(out: Data, values: Data) -> None:
        counts, means, squares = (rows(values)[:, at::3] for at in range(3))
        total = counts.sum(axis=1, keepdims=True)
        mean = (counts * means).sum(axis=1, keepdims=True) / total
        spread = (squares + counts * np.square(means - mean)).sum(axis=1, keepdims=True)
        move(out, np.hstack([mean, spread / total]))

    emit("bn_aggr", rules.lane_cost("vector", data, per_element=13 / 3), [dst], [data], compute)
