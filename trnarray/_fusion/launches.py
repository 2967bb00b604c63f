"""The device's route for a chain: one formula, in as few launches as it fits."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import DType, Values
from .._context.errors import TooLong
from .._context.settings import setting
from .._ops.elementwise import fused
from .._ops.reduce.operations import applied
from .._schedule import routes
from .chain import Chain, Shifts

_Term = tuple[Callable[..., Any], tuple[Any, ...], tuple[int, ...], DType]
"""A formula, its constants, references as in a `Step`, and the dtype of its result."""


class Formula:
    """A run of terms, called with the values that `reads` refers to. It returns `gives`."""

    def __init__(
        self,
        terms: Sequence[_Term],
        run: range,
        wanted: Sequence[int],
        fixed: dict[int, np.generic],
    ) -> None:
        self._terms, self._run, self._wanted, self._fixed = terms, run, wanted, fixed
        own = {~at for at in run}
        read = {ref: None for at in run for ref in terms[at][2]}
        self.reads = [ref for ref in read if ref not in own and ref not in fixed]
        later = [ref for term in terms[run.stop :] for ref in term[2]]
        self.gives = [*{ref: None for ref in (*later, *(~at for at in wanted)) if ref in own}]
        self.is_too_long = False

    def __call__(self, *inputs: fused.Value) -> Any:
        values = dict(zip(self.reads, inputs, strict=True))
        values |= {ref: fused.Value.of(number) for ref, number in self._fixed.items()}
        for at in self._run:
            formula, constants, references, _ = self._terms[at]
            values[~at] = formula(*[values[ref] for ref in references], *constants)
        results = tuple(values[ref] for ref in self.gives)
        return results if len(results) > 1 else results[0]

    @functools.cached_property
    def halves(self) -> list[Formula]:
        middle = len(self._run) // 2
        runs = self._run[:middle], self._run[middle:]
        return [Formula(self._terms, run, self._wanted, self._fixed) for run in runs]

    def evaluate(self, values: dict[int, Any], targets: dict[int, Array]) -> None:
        """Add the results to `values`. Those that have `targets` are written there."""
        if not self.is_too_long:
            try:
                return self._launch(values, targets)
            except TooLong:
                if len(self._run) == 1:
                    raise
                self.is_too_long = True
        for half in self.halves:
            half.evaluate(values, targets)
        return None

    def _launch(self, values: dict[int, Any], targets: dict[int, Array]) -> None:
        out = None
        if self.gives[-1] in targets:
            shape = targets[self.gives[-1]].shape
            out = [routes.empty(shape, self._terms[~ref][3]) for ref in self.gives[:-1]]
            out.append(targets[self.gives[-1]])
        results = fused.evaluate(_at_precision(self), *[values[ref] for ref in self.reads], out=out)
        values.update(zip(self.gives, results if len(self.gives) > 1 else [results], strict=True))


def _at_precision(formula: Formula) -> Callable[..., Any]:
    """Only users' chains take the cheaper float64 of `precision="fast"`."""
    return fused.at_precision(formula, setting("precision"))


class _Lowered:
    """A chain as a `formula`, with the dtype that each Python number takes on, and constants."""

    def __init__(self, chain: Chain, inputs: int) -> None:
        self.numbers: dict[int, DType] = {}
        self.constants: dict[int, np.generic] = {}
        terms = []
        for form, references in chain.steps:
            assert form.op.term
            term, refs = form.op.term(*form.samples, **form.params), []
            for x, source in zip(term.inputs, term.sources, strict=True):
                refs.append(inputs + len(self.constants) if source is None else references[source])
                if source is None:
                    self.constants[refs[-1]] = x
                elif x is not form.samples[source]:
                    self.numbers[refs[-1]] = x.dtype
            terms.append((term.formula, term.constants, tuple(refs), form.dtype))
        fixed = {at: self.numbers.pop(at).type(number) for at, number in chain.fixed.items()}
        self.formula = Formula(terms, range(len(terms)), chain.results, fixed)

    def values(self, inputs: Sequence[Any], shifts: Shifts) -> dict[int, Any]:
        values = {**dict(enumerate(inputs)), **self.constants}
        for at, dtype in self.numbers.items():
            values[at] = dtype.type(inputs[at])
        for at, by in shifts:
            values[at] = fused.Rolled(inputs[at], by)
        return values


_lowered = functools.lru_cache(maxsize=1024)(_Lowered)


def evaluate(
    *inputs: Any,
    chain: Chain,
    shifts: Shifts,
    into: Sequence[Values],
    events: object,
    out: Array | None = None,
) -> tuple[Array, ...]:
    """Return the chain's results, apart from the last one if that goes to `out`."""
    lowered = _lowered(chain, len(inputs))
    values, last = lowered.values(inputs, shifts), ~chain.results[-1]
    lowered.formula.evaluate(values, {} if out is None else {last: out})
    return tuple(values[~at] for at in chain.results[: len(into)])


def reduce(
    reduction: Callable[[Any], Any],
    inputs: Sequence[Any],
    chain: Chain,
    shifts: Shifts,
    keeps: bool,
) -> Any:
    """Return a `reduction` of the chain's one result; if it `keeps`, also that result or None."""
    lowered = _lowered(chain, len(inputs))
    values, formula = lowered.values(inputs, shifts), lowered.formula
    try:
        terms = applied(_at_precision(formula), [values[ref] for ref in formula.reads], keeps)
        return (reduction(terms), terms.values) if keeps else reduction(terms)
    except TooLong:
        formula.evaluate(values, {})
        whole = values[~chain.results[0]]
        return (reduction(whole), whole) if keeps else reduction(whole)
