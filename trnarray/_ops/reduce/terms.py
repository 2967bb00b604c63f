"""What a reduction takes: an array, or a formula that is not computed."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..._array.array import Array
from ..._array.dtypes import DType
from ..copy.operations import as_operand
from ..elementwise import fused

Terms: TypeAlias = "Array | fused.Applied"
Formula = Callable[..., Any]


def as_terms(x: Any) -> Terms:
    """Return an operand, which may be a Python scalar, as terms."""
    return x if isinstance(x, Array | fused.Applied) else as_operand(x)


def computed(x: Any) -> Array:
    """Return an operand as an array."""
    return x.evaluate() if isinstance(x, fused.Applied) else as_operand(x)


def unchanged(*operands: fused.Value) -> tuple[fused.Value, ...]:
    """The formula of operands that are reduced as they are."""
    return operands


@dataclass(frozen=True, slots=True)
class _Then:
    """A formula of the first `count` operands, and then `outer` of its result and the others."""

    inner: Formula
    constants: tuple[Hashable, ...]
    count: int
    outer: Formula

    def __call__(self, *arguments: Any) -> Any:
        first = self.inner(*arguments[: self.count], *self.constants)
        return self.outer(first, *arguments[self.count :])


def then(x: Terms, formula: Formula, *operands: Any, constants: Any = ()) -> fused.Applied:
    """Return `formula(x, *operands, *constants)`, which is not computed."""
    if isinstance(x, Array):
        return fused.Applied(formula, (x, *operands), constants)
    both = _Then(x.formula, x.constants, len(x.operands), formula)
    return fused.Applied(both, (*x.operands, *operands), constants)


def converted(x: Terms, dtype: DType) -> Terms:
    """Return `x` in a dtype."""
    return x if x.dtype == dtype else then(x, fused.Value.astype, constants=(dtype,))
