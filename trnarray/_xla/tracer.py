"""Takes over dispatch, so that operations on arrays become operations on JAX's tracers.

A traced array is an ordinary `Array` whose storage is a `Traced`. Its NumPy view is never touched,
but still decides shapes, errors, and which reshapes are views. A write replaces the value of the
array written, and of the arrays that it is a view of.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from .._array.array import Array
from .._array.convert import as_values
from .._array.dtypes import DType
from .._context import profile
from .._context.context import changed
from .._memory.residence import Residence
from .._runtime.device import Device
from .._schedule import dispatch
from .._schedule.op import Op
from . import rules, views
from .operand import Operand, Untraceable

_DATA_DEPENDENT = ("nonzero", "unique")
# neuronx-cc has no such operations, and none of the library calls that JAX emits for linalg.
_NOT_ON_NEURON = re.compile(r"stablehlo\.(custom_call|cholesky|triangular_solve)")


def refuse(name: str, why: str) -> NoReturn:
    """Raise the error for what cannot be traced or lowered."""
    raise TypeError(f"jit: {profile.user_line()}: {name}: {why}") from None


@dataclass(eq=False)
class Traced(Residence):
    """Stands in for a `Storage`. A view has a `base`, and `put` gives the base after a write."""

    tracer: "Tracer"
    value: Any
    base: "Traced | None" = None
    put: Callable[[Any, Any], Any] | None = None
    is_argument: bool = False
    number: type | None = None
    writes: int = 0
    """How many writes to the underlying array `value` reflects."""

    def __post_init__(self) -> None:
        super().__init__(self.tracer.device, None)
        self.host_is_current = self.is_plain = False

    @property
    def root(self) -> "Traced":
        return self.base.root if self.base else self

    def __getattr__(self, name: str) -> NoReturn:
        """Whatever else is asked of a storage needs real values."""
        if name.startswith("__"):
            raise AttributeError(name)
        if not self.tracer.is_open:
            refuse("a traced array", "it was kept beyond the call that made it; return it instead")
        refuse(
            "reading a value",
            "Python cannot branch on, convert or print a traced array. Use xp.where, or name the "
            "argument in static_argnames",
        )


def _traced(x: Any) -> Traced | None:
    storage: Any = x._storage if isinstance(x, Array) else None
    return storage if isinstance(storage, Traced) else None


class Tracer:
    """Traces one call for one platform."""

    def __init__(self, platform: str, device: Device) -> None:
        self.platform, self.device, self.is_open = platform, device, True

    def allowed(self, name: str, dtype: DType) -> DType:
        """Return `dtype`, unless the platform's compiler would narrow or reject it."""
        if dtype.char in "gG":
            refuse(name, f"XLA has no {dtype}")
        if self.platform == "neuron" and dtype.itemsize > 4:
            refuse(name, f"the Neuron compiler narrows or rejects {dtype}. Use 32-bit types here")
        return dtype

    def argument(self, value: Any, scalar: bool, number: type | None) -> Array:
        """Return an argument of the function as an array."""
        return self._array(Traced(self, value, is_argument=True, number=number), scalar)

    def result(self, x: Array) -> Any:
        """Return the value of an array that the function returns."""
        return self._operand("return", x).cast(x.dtype)

    def view(self, op: Op, x: Array, /, *args: Any) -> Array:
        """Take a view, as `dispatch.view` does."""
        described, base = op.host(x._view, *args), _traced(x)
        if base is None:
            return Array._make(described, x._storage, False)
        if op not in views.RULES:
            refuse(op.name, "it has no StableHLO lowering")
        take, put = views.RULES[op](described.shape, *args)
        value = take(self._operand(op.name, x).value)
        storage: Any = Traced(self, value, base, put, writes=base.writes)
        return Array._make(described, storage, False)

    def apply(self, op: Op, /, *operands: Any, out: Any = None, **params: Any) -> Any:
        """Trace an operation, as `dispatch.apply` runs it."""
        name, rule = op.name, rules.find(op)
        if rule is None:
            if not any(map(_traced, (*operands, *params.values(), out))):
                with changed(tracer=None):  # Its result is a constant of the program.
                    return dispatch.apply(op, *operands, out=out, **params)
            if name in _DATA_DEPENDENT:
                refuse(name, "the shape of its result depends on the values")
            refuse(name, "it has no StableHLO lowering")
        target = None if out is None else self._writable(name, out)
        params.pop("device", None)
        if not operands:
            self.allowed(name, params["dtype"])
        given = [None if x is None else self._operand(name, x) for x in operands]
        params = {
            k: self._operand(name, x) if isinstance(x, Array) else x for k, x in params.items()
        }
        if target:
            params["out"] = self._operand(name, out)
        try:
            if name.startswith("linalg.") and self.platform != "cpu":
                self._check_platform(name, lambda: rule(*given, **params))
            result = rule(*given, **params)
        except Untraceable as error:
            refuse(name, str(error))
        if target:
            self._write(target, result)
            return out
        # As in Python, arithmetic on numbers alone gives a number, which has no dtype to impose.
        numbers = bool(given) and all(x and x.number for x in given) and rules.is_ufunc(op)

        def wrap(value: Any) -> Array:
            number = type(np.zeros((), value.dtype).item()) if numbers else None
            return self._array(Traced(self, value, number=number), op.scalars and not value.ndim)

        return jax.tree.map(wrap, result)

    def _array(self, traced: Any, scalar: bool) -> Array:
        return Array._make(np.empty(traced.value.shape, traced.value.dtype), traced, scalar)

    def _operand(self, name: str, x: Any) -> Operand:
        def allowed(dtype: DType) -> DType:
            return self.allowed(name, dtype)

        if traced := _traced(x):
            if traced.tracer is not self:
                refuse(name, "an operand was traced in another call")
            if traced.writes != traced.root.writes:
                refuse(name, "a write would have to reach this view. Take the view after writing")
            return Operand(traced.value, traced.number, allowed)
        if type(x) in (bool, int, float, complex):
            return Operand(x, type(x), allowed)
        if isinstance(x, list | tuple) and any(map(_traced, jax.tree.leaves(x))):
            rows = jax.tree.map(lambda leaf: self._operand(name, leaf).value, x)
            return Operand(jnp.asarray(rows), None, allowed)
        return Operand(
            np.array(x._values() if isinstance(x, Array) else as_values(x)), None, allowed
        )

    def _writable(self, name: str, out: Any) -> Traced:
        traced = _traced(out)
        if traced is None or traced.root.is_argument:
            refuse(name, "the write would have to reach an input or a constant. Write to a copy")
        if not out._view.flags.writeable:
            raise ValueError("assignment destination is read-only")
        return traced

    def _write(self, traced: Traced, value: Any) -> None:
        traced.value, traced.writes, traced.number = value, traced.writes + 1, None
        if traced.base and traced.put:
            self._write(traced.base, traced.put(traced.base.value, value))

    def _check_platform(self, name: str, compute: Callable[[], Any]) -> None:
        """Lower one operation alone, so that a platform's refusal can name it."""
        closed = jax.make_jaxpr(compute)()
        alone = jax.jit(lambda constants: jax.core.eval_jaxpr(closed.jaxpr, constants))
        shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in closed.consts]
        try:
            text = alone.trace(shapes).lower(lowering_platforms=(self.platform,)).as_text()
        except NotImplementedError:
            text = None
        if text is None or (self.platform == "neuron" and _NOT_ON_NEURON.search(text)):
            refuse(name, f"the platform {self.platform!r} lacks this operation")
