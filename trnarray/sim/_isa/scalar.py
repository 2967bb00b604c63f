"""The Scalar Engine: table functions of a fused multiply-add."""

from typing import Any

import numpy as np

from .._dtypes import Data, flush, widen
from .._errors import refusal
from .._operators import Function
from .._tensor import Tensor
from .._unknowns import flipped
from . import enums, rules
from .accumulator import Reduction, emit_reducing
from .lanes import column, like, tiles_among


def activation(
    dst: Tensor,
    op: Function,
    data: Tensor,
    bias: float | Tensor | None = None,
    scale: float | Tensor = 1.0,
    reduce_op: Any = None,
    reduce_res: Tensor | None = None,
    reduce_cmd: enums.reduce_cmd = enums.reduce_cmd.idle,
    engine: enums.engine = enums.engine.scalar,
    name: str | None = None,
) -> None:
    rules.pick_engine("activation", engine, "scalar")
    if not isinstance(op, Function):
        raise refusal(f"activation: the Scalar Engine of trn2 has no function {op!r}")
    rules.check_elementwise("activation", "scalar", 3, dst, data)
    shift = -0.0 if bias is None else bias
    rules.check_column("activation", scale, dst)
    if isinstance(shift, Tensor):  # A bias may have any dtype.
        rules.check_width("activation", shift, dst, 1)
    else:
        rules.check_column("activation", shift, dst)
    affine = bias is not None or scale != 1.0

    def evaluate(out: Data, values: Data, *columns: Data) -> Data:
        x, tiles = like(values, out), iter(columns)
        if affine:
            x = widen(x.astype(np.float64) * column(scale, tiles, out) + column(shift, tiles, out))
        return op.evaluate(flush(x) if affine or "scalar-subnormals" not in flipped else x)

    cost = rules.lane_cost("scalar", dst, data, table=op.table)
    reduction = Reduction(reduce_op, reduce_cmd, reduce_res, ["add"])
    emit_reducing("activation", cost, dst, [data, *tiles_among(scale, shift)], evaluate, reduction)


def activation_reduce(
    dst: Tensor,
    op: Function,
    data: Tensor,
    reduce_op: Any,
    reduce_res: Tensor,
    bias: float | Tensor | None = None,
    scale: float | Tensor = 1.0,
    name: str | None = None,
) -> None:
    activation(dst, op, data, bias, scale, reduce_op, reduce_res, enums.reduce_cmd.reset_reduce)
