"""Notice when XLA has flushed to zero a number that NumPy would keep as a subnormal.

A check after each product would end the fusion. So a lost element becomes NaN, which travels along
for nothing, and is looked for only where it could vanish, and in the outputs.
"""

import functools
import operator
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._array.dtypes import kind
from .._ops.elementwise.operations import UFUNCS
from .operand import Target
from .steps import Fixed, Slot, Step

_PRODUCTS = frozenset(["multiply", "divide", "reciprocal", "square", "pow", "atan2"])
# Of normal numbers, these make a subnormal only if one is low. XLA's `asin` halves its argument.
_SUMS = frozenset(["add", "subtract", "remainder", "asin"])
_LONG_SUMS = frozenset(["sum", "mean", "cumulative_sum", "linspace"])
_EXPONENTIALS = {"exp": np.log(2), "exp2": 1.0, "logaddexp": np.log(2)}
_LONG_PRODUCTS = frozenset(["prod", "cumulative_prod", "linalg.det"])
_SUMS_OF_PRODUCTS = ("matmul", "vecdot", "einsum", "multi_einsum", "var", "std", "linalg.", "fft.")
_KEEP_NAN = frozenset([
    "add", "subtract", "multiply", "divide", "reciprocal", "square", "sqrt", "negative", "positive",
    "exp", "exp2", "expm1", "log", "log1p", "sin", "cos", "tan", "tanh", "maximum", "minimum",
    "sum", "mean", "max", "min", "matmul", "copy", "astype", "concat", "roll", "tile", "repeat",
    "take", "assignment to a slice", "indexing by arrays", "assignment by arrays",
])  # fmt: skip


def _can_flush(x: Any) -> bool:
    """float16 is computed in float32, where its subnormals are normal."""
    return kind(x.dtype) in "fc" and x.dtype != np.float16


def _parts(x: Any) -> list[Any]:
    return [x.real, x.imag] if x.dtype.kind == "c" else [x]


def _is_below(x: Any, bound: float) -> Any:
    return _anywhere((part != 0) & (abs(part) < bound) for part in _parts(x))


def _anywhere(conditions: Iterable[Any]) -> Any:
    return functools.reduce(operator.or_, conditions, False)


def _has_zero(x: Any) -> Any:
    return _anywhere(part == 0 for part in _parts(x))


def _lost_part(operands: list[Any], result: Any) -> Any:
    """Return where one part of a complex result may be flushed: a factor or the other is small."""
    small = float(jnp.finfo(result.dtype).tiny) ** 0.5
    return _anywhere(_is_below(x, small) for x in filter(_can_flush, (*operands, result)))


def _has_subnormal(x: Any) -> Any:
    if x.dtype.kind == "c":
        return _has_subnormal(x.real) | _has_subnormal(x.imag)
    word = np.dtype(f"u{x.dtype.itemsize}").type
    magnitude = jax.lax.bitcast_convert_type(x, word) & word(np.iinfo(word).max >> 1)
    return magnitude - word(1) < word((1 << jnp.finfo(x.dtype).nmant) - 1)


class Watch:
    """Follows the steps of one program, and knows which values may hold a NaN of its making."""

    def __init__(self, target: Target, inputs: list[Any]) -> None:
        self._target = target
        self._marked: set[int] = set()
        for x in filter(_can_flush, inputs):
            target.doubt(_has_subnormal(x))

    def check(self, slots: list[Slot], values: dict[int, Any]) -> None:
        """Leave the call to NumPy if one of these values has lost an element."""
        for slot in slots:
            if slot.at in self._marked:
                self._marked.remove(slot.at)
                self._target.doubt(jnp.isnan(values[slot.at]))

    def after(self, step: Step, results: list[Slot], values: dict[int, Any]) -> None:
        """Mark in `values` what the step may have lost."""
        name, first = step.op.name, results[0]
        exponent = step.operands[-1] if name == "pow" else None
        keeps_nan = (
            step.action != "apply"
            or name in _KEEP_NAN
            or (isinstance(exponent, Fixed) and exponent.value != 0)
            or (name == "where" and step.reads[0].dtype == bool)
        )
        if not keeps_nan or kind(first.dtype) not in "fc":
            self.check(step.reads, values)
        elif any(x.at in self._marked for x in step.reads):
            self._marked.add(first.at)
        operands = [values[x.at] for x in step.operands if isinstance(x, Slot)]
        for slot in filter(_can_flush, results if step.action == "apply" else []):
            result = values[slot.at]
            lost = self._lost(name, operands, result)
            if slot.dtype.kind == "c" and step.op in UFUNCS:
                lost = _lost_part(operands, result) | (False if lost is None else lost)
            if lost is not None:
                mark = complex(np.nan, np.nan) if slot.dtype.kind == "c" else np.nan
                values[slot.at] = jnp.where(lost, mark, result)
            if lost is not None or name in ("var", "std"):  # Those give NaN for some infinities.
                self._marked.add(slot.at)

    def _lost(self, name: str, operands: list[Any], result: Any) -> Any:
        """Return where an elementwise result may be flushed. Check any other result at once."""
        limits, floats = jnp.finfo(result.dtype), list(filter(_can_flush, operands))
        tiny, eps = float(limits.tiny), float(limits.eps)
        if name in _SUMS:
            return _has_zero(result) & _anywhere(_is_below(x, tiny / eps) for x in floats)
        if name == "multiply" and any(x.dtype.kind in "biu" for x in operands):
            return None
        if name in _PRODUCTS:
            lost = result == 0
            for x in operands:
                lost &= (x != 0) & jnp.isfinite(x)
            return lost
        if name in _EXPONENTIALS:
            lowest = (limits.minexp - limits.nmant - 2) * float(_EXPONENTIALS[name])
            if name == "logaddexp":
                return (abs(result) < tiny / eps) & (-abs(operands[0] - operands[1]) > lowest)
            return (result == 0) & (operands[0].real > lowest)
        if name == "nextafter":
            self._target.doubt(_has_subnormal(result))
        elif name in _LONG_SUMS:
            is_low = _anywhere(jnp.any(_is_below(x, tiny / eps**2)) for x in floats)
            self._target.doubt(is_low & jnp.any(_has_zero(result) | _is_below(result, tiny / eps)))
        elif name in _LONG_PRODUCTS:
            self._target.doubt(result == 0)
        elif name.startswith(_SUMS_OF_PRODUCTS):
            # A product underflows only if a factor is small, and that matters only in a small sum.
            small = tiny ** (1 / max(2, len(operands)))
            factors = [jnp.any((x != 0) & (abs(x) < small)) for x in floats]
            is_small = jnp.any(abs(result) < small / eps)
            self._target.doubt(is_small & jnp.any(jnp.array(factors, bool)))
        return None
