"""Instructions that also reduce their result, into one register for each lane of their engine."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _chip, _dtypes
from .._dtypes import Data, store
from .._errors import refusal
from .._memory import Memory
from .._operators import BY_NAME, Named, Operator
from .._program import Cost, emit, recorder
from .._tensor import Tensor
from . import rules
from .enums import reduce_cmd
from .lanes import column, reduce, tiles_among

IDENTITY = {"add": 0.0, "subtract": 0.0, "multiply": 1.0, "maximum": -math.inf, "minimum": math.inf}
_SYNONYMS = {"max": "maximum", "min": "minimum", "sum": "add", "prod": "multiply"}


class Reduction(NamedTuple):
    """The reducing arguments of an instruction, and the operators that it allows."""

    op: Any
    command: reduce_cmd
    result: Tensor | None
    allowed: Sequence[str]
    initial: Any = None


def reducing_operator(name: str, op: Any, allowed: Sequence[str] | None = None) -> Operator:
    """Return `op` as an operator. `nl.max` and its kin are accepted for `nl.maximum`."""
    if not isinstance(op, Named):
        op = BY_NAME.get(_SYNONYMS.get(getattr(op, "__name__", ""), ""), op)
    checked = rules.check_operator(name, op)
    if not checked.reduces or (allowed and checked.name not in allowed):
        raise refusal(f"{name} cannot reduce by {op!r}")
    return checked


def registers(engine: str, like: Tensor) -> Tensor:
    """Return the accumulators of the lanes that `like` occupies."""
    current = recorder()
    if engine not in current.engine_state:
        shape = (_chip.PARTITIONS, 1)
        current.engine_state[engine] = current.allocate(shape, _dtypes.float32, Memory.private_hbm)
    return current.engine_state[engine][like.region[0] : like.region[1]]


def starting_value(op: Operator, command: reduce_cmd, state: Data, initial: Any) -> Any:
    """Return what the accumulators hold once `command` has taken effect."""
    if command is reduce_cmd.load_reduce:
        return initial
    if command in (reduce_cmd.reset, reduce_cmd.reset_reduce):
        return np.float32(IDENTITY[op.name])
    return state


def emit_reducing(
    name: str,
    cost: Cost,
    dst: Tensor,
    reads: Sequence[Tensor],
    evaluate: Callable[..., Data],
    reduction: Reduction,
    negate: bool = False,
) -> None:
    """Record `dst = evaluate(dst, *reads)`, whose fp32 result is also reduced."""
    command, results = reduction.command, tiles_among(reduction.result)
    if not isinstance(command, reduce_cmd):
        raise refusal(f"{name}: reduce_cmd must be a member of nisa.reduce_cmd, not {command!r}")
    if command is reduce_cmd.idle and not results:
        emit(name, cost, [dst], reads, lambda out, *views: store(out, evaluate(out, *views)))
        return
    op = reducing_operator(name, reduction.op or BY_NAME[reduction.allowed[0]], reduction.allowed)
    if (command is reduce_cmd.load_reduce) != (reduction.initial is not None):
        raise refusal(f"{name}: an initial value goes with load_reduce, and only with it")
    initial = 0.0 if reduction.initial is None else reduction.initial
    rules.check_column(name, initial, dst)
    for result in results:
        rules.check_width(name, result, dst, 1)
        cost = cost._replace(seconds=cost.seconds + _chip.MIN_CYCLES / _chip.CLOCK_HZ[cost.engine])
    first, count = len(results) + 1, len(reads)

    def compute(out: Data, state: Data, *views: Data) -> None:
        start = column(initial, iter(views[first + count :]), state)
        values = evaluate(out, *views[first : first + count])
        state[...] = starting_value(op, command, state, start)
        if command not in (reduce_cmd.idle, reduce_cmd.reset):
            total = reduce(op, values.reshape(len(values), -1))
            state[:, 0] = reduce(op, np.column_stack([state, total]))
        store(out, values)
        if results:
            store(views[0], (-state if negate else state).reshape(views[0].shape))

    state = registers(cost.engine, dst)
    emit(name, cost, [dst, state, *results], [state, *reads, *tiles_among(initial)], compute)
