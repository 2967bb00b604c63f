"""A chain as one call, which is placed whole."""

import functools
import math
import os
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import DType, Values
from .._compile.programs import Work
from .._context.context import CONTEXT
from .._schedule import host_costs, order, placement
from .._schedule.call import Call
from .._schedule.op import Op, UnlistedOp
from . import blocks, launches, rows
from .chain import Chain, Shifts, chain_of
from .expression import Node
from .fixed_numbers import with_fixed_numbers
from .floating_point import line_of

_HOST_GAIN = 2.0  # What blocks and threads gain over the operations one by one.
_SHORT_FORMULAS = frozenset(
    [
        *("add", "subtract", "multiply", "divide", "negative", "abs", "square", "sqrt", "astype"),
        *("where", "maximum", "minimum", "less", "less_equal", "greater", "greater_equal"),
        *("equal", "not_equal"),
    ]
)
_CHAIN = UnlistedOp(
    "a fused chain", blocks.evaluate, launches.evaluate, scalars=False, numbers_are_data=True
)


@functools.cache
def _ending_in(op: Op) -> Op:
    """Return the operation that computes a chain, and reduces it by `op`.

    Given `into`, it returns the chain's values too: None if they would have taken another launch.
    """

    def host(
        *inputs: Any, chain: Chain, shifts: Shifts, shape: Any, events: Any, **params: Any
    ) -> Any:
        if into := params.pop("into", None):
            blocks.evaluate(*inputs, chain=chain, shifts=shifts, into=into, events=events)
            return op.host(*into, **params), into[0]
        if not shifts and rows.keeps_rows(shape, params.get("axis")):
            return rows.of_chain(functools.partial(op.host, **params), inputs, chain, shape, events)
        into = [np.empty(shape, chain.steps[-1].form.dtype)]
        blocks.evaluate(*inputs, chain=chain, shifts=shifts, into=into, events=events)
        return op.host(*into, **params)

    def device(
        *inputs: Any, chain: Chain, shifts: Shifts, shape: Any, events: Any, **params: Any
    ) -> Any:
        assert op.device
        keeps = bool(params.pop("into", None))
        return launches.reduce(functools.partial(op.device, **params), inputs, chain, shifts, keeps)

    return UnlistedOp(op.name, host, device, scalars=op.scalars, numbers_are_data=True)


@functools.lru_cache(maxsize=1024)
def _operations(chain: Chain) -> list[tuple[Op, DType]]:
    forms = [step.form for step in chain.steps]
    return [(form.op, placement.cost_dtype(form.samples, {})) for form in forms]


@functools.lru_cache(maxsize=1024)
def _host_seconds(chain: Chain, size: int, reduction: Op | None) -> float:
    seconds = sum(host_costs.host_seconds(op.name, dtype, size) for op, dtype in _operations(chain))
    last = chain.steps[-1].form.dtype
    ending = host_costs.host_seconds(reduction.name, last, size) if reduction else 0.0
    return seconds / _HOST_GAIN + ending


def _planning_seconds(op: Op, dtype: DType) -> float:
    """Guess the time to record a step. A chip has no instruction for 8-byte numbers."""
    if dtype.itemsize < 8:
        return 0.0002
    return 0.004 if op.name in _SHORT_FORMULAS else 0.04


@functools.lru_cache(maxsize=1024)
def _work_of(chain: Chain, reduction: Op | None) -> Work:
    ending = [(reduction, chain.steps[-1].form.dtype)] if reduction else []
    operations = [*_operations(chain), *ending]
    name = ", ".join(f"{op.name} in {dtype}" for op, dtype in operations)
    seconds = sum(_planning_seconds(*step) for step in _operations(chain))
    return Work(name, tuple(dict.fromkeys(operations)), seconds)


class ChainCall(Call):
    """Computes `nodes`. The routes see the axes in the order in which the results lie."""

    has_results_beside_out = True
    _axes = None

    def __init__(
        self,
        nodes: Collection[Node],
        results: Sequence[Node],
        *,
        into: Sequence[Values] = (),
        out: Array | None = None,
        reduction: Op | None = None,
        params: dict[str, Any] | None = None,
    ) -> None:
        self.nodes, self.reduction = list(nodes), reduction
        self.last = last = results[-1]
        chain, inputs, shifts = chain_of(nodes, results)
        self.chain = with_fixed_numbers(chain, inputs, last)
        if axes := last.axes:
            inputs = [order.turned(x, axes) for x in inputs]
            shifts = tuple((at, tuple(by[axis] for axis in axes)) for at, by in shifts)
            into, out = [x.transpose(axes) for x in into], order.turned(out, axes)
        self.events: blocks.Events = set()
        named = {"chain": self.chain, "shifts": shifts, "events": self.events, **(params or {})}
        if reduction:
            named["shape"] = last.shape
        if into or not reduction:
            named["into"] = into
        op = _ending_in(reduction) if reduction else _CHAIN
        super().__init__(op, last.device, inputs, out, named)
        self.is_nested = False

    def run(self) -> Any:
        """Run under the settings and the profiles of the calls that were recorded."""
        context = CONTEXT.get()
        try:
            CONTEXT.set(self.last.context)
            if self.reduction:  # It is running now, and warns as `errstate` says now.
                return super().run()
            with np.errstate(all="ignore"):
                return super().run()
        finally:
            CONTEXT.set(context)

    def warn(self, is_late: bool) -> None:
        """Give the floating-point warnings that the host's route has met."""
        for step, kind in sorted(self.events):
            node = self.nodes[step]
            node.origin.warn(kind, node.form.name, is_late or node is not self.last)

    def _compute_operands(self) -> None:
        """They are computed, and whoever stores has seen to the target's readers."""

    def _errors_raise(self) -> bool:
        return False

    def _host_seconds(self) -> float:
        return _host_seconds(self.chain, math.prod(self.last.shape), self.reduction)

    def _is_small(self) -> bool:
        return False

    def _work(self) -> Work:
        return _work_of(self.chain, self.reduction)

    def _title(self) -> tuple[str, str | None]:
        ops = [node.form.op for node in self.nodes if not node.form.is_copy]
        names = [op.name for op in (*ops, self.reduction) if op] or ["copy"]
        lines = [
            f"{os.path.basename(code.co_filename)}:{line_of(code, instruction)}"
            for code, instruction, *_ in (node.origin for node in self.nodes)
        ]
        return "+".join(dict.fromkeys(names)), ", ".join(dict.fromkeys(lines))
