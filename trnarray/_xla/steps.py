"""The steps of a recording. Each gives new values from earlier ones, by JAX or by NumPy."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from .._array.dtypes import DType
from .._ops.copy.views import INDEX, RESHAPE
from .._ops.gather.operations import SLOT
from .._schedule.op import Op
from . import rules, views
from .operand import Operand, Target


class Slot(NamedTuple):
    """A value that the program is given or computes. `number` is its type, if it is Python's."""

    at: int
    shape: tuple[int, ...]
    dtype: DType
    number: type | None = None
    is_scalar: bool = False
    """Whether it is stored as one of NumPy's scalars, which must fit where an array would wrap."""


@dataclass(frozen=True)
class Fixed:
    """An operand whose value is part of the program, such as one that decides a shape."""

    value: Any


def _frozen(x: Any, positions: bool) -> Hashable:
    """Return a key that is equal only for the same value of the same type."""
    if isinstance(x, Slot):
        return x if positions else x[1:]
    if isinstance(x, tuple | list):
        return type(x), *(_frozen(item, positions) for item in x)
    if isinstance(x, slice):
        return slice, x.start, x.stop, x.step
    if isinstance(x, Fixed):
        return Fixed, _frozen(x.value, positions)
    if isinstance(x, np.ndarray):
        return x.shape, x.dtype, hashlib.blake2b(x.tobytes()).digest()
    key: Any = type(x), repr(x) if isinstance(x, float | complex | np.inexact) else x
    return key


@dataclass(frozen=True)
class Step:
    """An operation, a view of the first operand, or that operand after a write to its view.

    For "take" and "put", `params` has the view's `shape` and `args`. "put" has the new value of
    the view as its second operand. Further operands are the integers of an index.
    """

    action: Literal["apply", "take", "put"]
    op: Op
    operands: tuple[Slot | Fixed | None, ...]
    params: dict[str, Any]

    @property
    def reads(self) -> list[Slot]:
        return [x for x in (*self.operands, *self.params.values()) if isinstance(x, Slot)]

    def key(self, positions: bool) -> Hashable:
        """Return what decides the step's code, with or without where its operands come from."""
        return self.action, self.op, _frozen((self.operands, *self.params.items()), positions)

    def _arguments(self, value: Callable[[Any], Any]) -> tuple[list[Any], dict[str, Any]]:
        def given(x: Any) -> Any:
            return value(x) if isinstance(x, Slot | Fixed) else x

        return list(map(given, self.operands)), {k: given(x) for k, x in self.params.items()}

    def _view_args(self, operands: list[Any]) -> Any:
        if self.op is not INDEX:
            return self.params["args"]
        integers = iter(operands[1 + (self.action == "put") :])
        return [tuple(next(integers) if item is SLOT else item for item in self.params["args"][0])]

    def lower(self, values: dict[int, Any], target: Target) -> Any:
        """Return the results as JAX values, given those of the slots."""

        def operand(x: Slot | Fixed) -> Operand:
            if isinstance(x, Slot):
                return Operand(values[x.at], x.number, target)
            return Operand(x.value, int if type(x.value) is int else None, target)

        operands, params = self._arguments(operand)
        if self.action == "apply":
            rule = rules.find(self.op)
            assert rule
            return rule(*operands, **params)
        given = [x.value for x in operands]
        take, put = views.RULES[self.op](params["shape"], *self._view_args(given))
        return take(given[0]) if self.action == "take" else put(*given[:2])

    def on_host(self, values: dict[int, Any]) -> list[Any]:
        """Return the results of the eager host route, with its errors and warnings."""

        def value(x: Slot | Fixed) -> Any:
            if isinstance(x, Fixed):
                return x.value
            return values[x.at][()] if x.is_scalar else values[x.at]

        operands, params = self._arguments(value)
        if self.action == "take":
            base = np.asarray(operands[0], order="C" if self.op is RESHAPE else None)
            return [self.op.host(base, *self._view_args(operands))]
        if self.action == "put":
            base = np.array(operands[0], order="C")
            self.op.host(base, *self._view_args(operands))[...] = operands[1]
            return [base]
        if "out" in params:
            params["out"] = np.array(params["out"])
            self.op.host(*operands, **params)
            return [params["out"]]
        return list(map(np.asarray, jax.tree.leaves(self.op.host(*operands, **params))))
