"""What the fast path passes on arrives here: to wait, to end a chain, or to run at once."""

import math
from collections.abc import Sequence
from typing import Any

from .._array.array import Array
from .._context import clock
from .._context.context import CONTEXT
from .._ops.copy.operations import ASSIGN, COPY, ROLL
from .._ops.elementwise import operations as ops
from .._ops.gather.operations import GATHER, SCATTER
from .._ops.matmul.operations import MATMUL
from .._runtime.device import CPU, lock_of
from .._schedule.call import Call
from .._schedule.op import Op
from . import products, recording, rows, selections, waiting
from .expression import steps_of
from .floating_point import current_policy
from .recorder import arrays_of, node_of

_REDUCTIONS = frozenset(
    [
        "sum",
        "var",
        "std",
        "mean",
        "max",
        "min",
        "all",
        "any",
        "count_nonzero",
        "linalg.vector_norm",
        "linalg.norm",
    ]
)


def dispatch(op: Op, operands: Sequence[Any], out: Any, params: dict[str, Any]) -> Any:
    """Do an `apply` that the fast path has passed on."""
    context = CONTEXT.get()
    if context.tracer:
        return context.tracer.apply(op, *operands, out=out, **params)
    with clock.counted_as(clock.HOST):
        result = None if context.in_route else _fused(op, operands, out, params)
        if result is None:
            result = Call.of(op, operands, out, params).run()
        else:
            waiting.keep_few()
    return result if out is None else out


def _fused(op: Op, operands: Sequence[Any], out: Any, params: dict[str, Any]) -> Any:
    """Return the result if the call could be recorded or fused, and otherwise None."""
    if op.term:
        return _elementwise(op, operands, out, params)
    if op is MATMUL and out is None and not params:
        return products.matmul(*operands)
    x = out if op is SCATTER else operands[0] if operands else None
    if not isinstance(x, Array):
        return None
    if op is ASSIGN and (x._storage.expression or _is_large_on_cpu(out)):
        with lock_of(x.device):
            return recording.assignment(x, out)
    if op is ROLL and x.ndim and recording.may_wait(x.device, x.size):
        with lock_of(x.device):
            return recording.roll(x, **params)
    if op is COPY and _is_large_on_cpu(x) and not params and out is None:
        return _elementwise(ops.ASTYPE, operands, None, {"dtype": x.dtype})
    if op in (GATHER, SCATTER) and len(operands) == 2 and params.keys() == {"key"}:
        with lock_of(x.device):
            if op is GATHER:
                return selections.select(x, operands[1], params["key"])
            return selections.assign(operands[0], operands[1], params["key"], x)
    if op.name in _REDUCTIONS and out is None and op.device:
        return (_reduction_on_cpu if x.device is CPU else _reduction)(op, x, params)
    return None


def _is_large_on_cpu(x: Any) -> bool:
    return isinstance(x, Array) and x.device is CPU and recording.may_wait(CPU, x.size)


def _reduction(op: Op, x: Array, params: dict[str, Any]) -> Any:
    if not x._storage.expression:
        return None
    with lock_of(x.device):
        if selection := selections.selection_of(x):
            return selections.reduction(op, x, selection, params)
        if (node := node_of(x)) and node.axes is None and current_policy():
            return waiting.reduced(op, node, params)
    return None


def _reduction_on_cpu(op: Op, x: Array, params: dict[str, Any]) -> Any:
    if not _is_large_on_cpu(x) or not rows.keeps_rows(x.shape, params.get("axis")):
        return None
    if not x.flags.c_contiguous or "norm" in op.name or not current_policy():
        return None
    # The values may be wanted again, and then only arithmetic is cheaper to repeat than to keep.
    node = node_of(x)
    if node and all(step.form.is_cheap for step in steps_of([node])):
        return _reduction(op, x, params)
    return Call.of(rows.on_threads(op), [x], None, params).run()


def _elementwise(op: Op, given: Sequence[Any], out: Any, params: dict[str, Any]) -> Any:
    if not (found := arrays_of(given)):
        return None
    operands, device, shape = found
    if len(shape) == 1 and any(map(selections.selection_of, operands)):
        with lock_of(device):
            if (result := selections.elementwise(op, operands, out, params)) is not None:
                return result
    if not recording.may_wait(device, math.prod(shape)):
        return None
    with lock_of(device):
        return recording.elementwise(op, operands, device, shape, out, params)
