"""Chains: an expression as a list of steps, with nothing in it that changes from turn to turn."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._schedule.outline import Constant
from .expression import Node, flattened
from .forms import Form

Shifts = tuple[tuple[int, tuple[int, ...]], ...]
"""The inputs that are rolled, each with its shifts."""


class Step(NamedTuple):
    """A reference from 0 up is an input, and `~i` is the result of step `i`."""

    form: Form
    references: tuple[int, ...]


class Chain(Constant):
    """`results` are the steps whose values are wanted. Equal chains are one object.

    `fixed` has the inputs that are part of the device's program, each with its number.
    """

    __slots__ = ("fixed", "results", "steps")

    def __init__(self, steps: tuple[Any, ...], results: tuple[int, ...], fixed: Any = ()) -> None:
        self.steps, self.results = [Step(*step) for step in steps], results
        self.fixed: dict[int, float] = dict(fixed)


_chain = functools.lru_cache(maxsize=1024)(Chain)


def chain_of(nodes: Iterable[Node], results: Sequence[Node]) -> tuple[Chain, list[Any], Shifts]:
    """Return the chain of `nodes`, and its inputs."""
    steps, wanted, inputs, shifts = flattened(nodes, results)
    return _chain(steps, wanted), inputs, shifts
