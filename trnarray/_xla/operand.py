"""An operand as the lowering rules see it, and the program that they add to."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._array.dtypes import DType, kind


class Untraceable(Exception):
    """A rule cannot lower this call. The message says why."""


@dataclass
class Target:
    """The platform of a program, and the conditions under which its results must not be used."""

    platform: str
    doubts: list[Any] = field(default_factory=list)

    def allowed(self, dtype: DType) -> DType:
        """Return `dtype`, unless the platform's compiler would narrow or reject it."""
        if dtype.char in "gG":
            raise Untraceable(f"XLA has no {dtype}")
        if self.platform == "neuron" and dtype.itemsize > 4:
            raise Untraceable(
                f"the Neuron compiler narrows or rejects {dtype}. Use 32-bit types here"
            )
        return dtype

    def doubt(self, condition: Any) -> None:
        """Leave the call to NumPy if any of `condition` holds when the program runs."""
        self.doubts.append(jnp.any(condition))


@dataclass(frozen=True)
class Operand:
    """A JAX tracer, an ndarray or a Python number. `number` is its type, if it promotes as one."""

    value: Any
    number: type | None
    target: Target

    @property
    def is_traced(self) -> bool:
        return isinstance(self.value, jax.core.Tracer | jax.Array)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.value))

    @property
    def dtype(self) -> DType:
        return np.dtype(self.number or self.value.dtype)

    def stand_in(self) -> Any:
        """Return a one, or ones with one element to an axis, from which NumPy promotes the same."""
        if self.number:
            return self.number(1)
        return np.ones([min(1, n) for n in self.shape], self.dtype)

    def cast(self, dtype: DType) -> Any:
        """Return the value in `dtype`. NumPy converts a constant, and whatever does not fit."""
        dtype, value = self.target.allowed(np.dtype(dtype)), self.value
        if not self.is_traced:
            return jnp.asarray(np.asarray(value, dtype))
        if value.dtype.kind == "c" and dtype.kind not in "cb":
            if self.number:
                raise TypeError(f"a complex number cannot be converted to {dtype}")
            value = value.real
        if dtype.kind in "iu" and kind(value.dtype) == "f":  # XLA saturates, and NumPy does not.
            limits, whole = np.iinfo(dtype), jnp.trunc(value)
            fits = (whole >= float(limits.min)) & (whole < float(limits.max + 1))
            self.target.doubt(~(fits & jnp.isfinite(value)))
        elif dtype.kind in "iu" and self.number is int:
            self.doubt_outside(np.iinfo(dtype).min, np.iinfo(dtype).max)
        result = value.astype(dtype)
        are_floats = dtype != np.float16 and {kind(dtype), kind(value.dtype)} <= {"f", "c"}
        if are_floats and jnp.finfo(dtype).bits < jnp.finfo(value.dtype).bits:
            for part in (jnp.real, jnp.imag):  # XLA flushes subnormals.
                self.target.doubt((part(result) == 0) & (part(value) != 0))
        return result

    def doubt_outside(self, low: int, high: int) -> None:
        """Leave the call to NumPy unless these integers are all from `low` to `high`."""
        limits = np.iinfo(self.value.dtype)
        if low > limits.min:
            self.target.doubt(self.value < low)
        if high < limits.max:
            self.target.doubt(self.value > high if high >= limits.min else self.value.size > 0)
