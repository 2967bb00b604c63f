"""Chains: an expression as a list of steps, with nothing in it that changes from turn to turn."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._array.array import Array
from .._memory.residence import address
from .._schedule.plan import Constant
from .expression import Node, Shifted
from .forms import Form

Shifts = tuple[tuple[int, tuple[int, ...]], ...]
"""The inputs that are rolled, each with its shifts."""


class Step(NamedTuple):
    """A reference from 0 up is an input, and `~i` is the result of step `i`."""

    form: Form
    references: tuple[int, ...]


class Chain(Constant):
    """`results` are the steps whose values are wanted. Equal chains are one object."""

    __slots__ = ("results", "steps")

    def __init__(self, steps: tuple[Any, ...], results: tuple[int, ...]) -> None:
        self.steps, self.results = [Step(*step) for step in steps], results


_chain = functools.lru_cache(maxsize=1024)(Chain)


def chain_of(nodes: Iterable[Node], results: Sequence[Node]) -> tuple[Chain, list[Any], Shifts]:
    """Return the chain of `nodes`, and its inputs. A view that is read twice is one input."""
    inputs: list[Any] = []
    shifts = []
    steps: list[tuple[Form, tuple[int, ...]]] = []
    places: dict[Any, int] = {}
    for node in nodes:
        references = []
        for x in node.operands:
            by = None
            if type(x) is Node:
                if x.value is None:
                    references.append(places[x])
                    continue
                x = x.value
            elif type(x) is Shifted:
                x, by = x
            at = len(inputs)
            if isinstance(x, Array):
                view = x._view
                key = x._storage, address(view), view.shape, view.strides, view.dtype, by
                at = places.setdefault(key, at)
            if at == len(inputs):
                inputs.append(x)
                if by:
                    shifts.append((at, by))
            references.append(at)
        places[node] = ~len(steps)
        steps.append((node.form, tuple(references)))
    return _chain(tuple(steps), tuple([~places[node] for node in results])), inputs, tuple(shifts)
