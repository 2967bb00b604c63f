"""The Scalar Engine: table functions of a fused multiply-add."""

import numpy as np

from .._dtypes import Data, store, widen
from .._errors import refusal
from .._operators import BY_NAME, Function, Operator
from .._program import emit
from .._tensor import Tensor
from . import enums, rules
from .lanes import column, flush, tiles_among


def activation(
    dst: Tensor,
    op: Function,
    data: Tensor,
    bias: float | Tensor | None = None,
    scale: float | Tensor = 1.0,
    reduce_op: Operator | None = None,
    reduce_res: Tensor | None = None,
    reduce_cmd: enums.reduce_cmd = enums.reduce_cmd.idle,
    name: str | None = None,
) -> None:
    if not isinstance(op, Function):
        raise refusal(f"activation: the Scalar Engine has no function {op!r}")
    rules.check_elementwise("activation", "scalar", 3, dst, data)
    shift = -0.0 if bias is None else bias
    for operand in (scale, shift):
        rules.check_column("activation", operand, dst)
    sums = tiles_among(reduce_res)
    fresh_sum = reduce_cmd is enums.reduce_cmd.reset_reduce and reduce_op is BY_NAME["add"]
    if (sums or reduce_cmd is not enums.reduce_cmd.idle) and not (sums and fresh_sum):
        raise refusal("activation: only a sum by nl.add with reset_reduce is modelled")
    for total in sums:
        rules.check_column("activation", total, dst)
    affine = bias is not None or scale != 1.0

    def compute(out: Data, *operands: Data) -> None:
        tiles = iter(operands[len(sums) :])
        x = widen(next(tiles).reshape(out.shape))
        if affine:
            x = widen(x.astype(np.float64) * column(scale, tiles, out) + column(shift, tiles, out))
        y = op(flush(x))
        store(out, y)
        if sums:
            total = np.add.accumulate(y.reshape(len(y), -1), axis=1)[:, -1]
            store(operands[0], total.reshape(operands[0].shape))

    cost = rules.lane_cost("scalar", dst, data, table=op.table)
    emit("activation", cost, [dst, *sums], [data, *tiles_among(scale, shift)], compute)
