"""An operand as the lowering rules see it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._array.dtypes import DType


class Untraceable(Exception):
    """A rule cannot lower this call. The message says why."""


@dataclass(frozen=True)
class Operand:
    """A JAX tracer, an ndarray or a Python number. `number` is its type, if it promotes as one."""

    value: Any
    number: type | None
    allowed: Callable[[DType], DType]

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
        """Return the value in `dtype`. A constant is converted by NumPy, with its errors."""
        dtype = self.allowed(np.dtype(dtype))
        if not self.is_traced:
            return jnp.asarray(np.asarray(self.value, dtype))
        if self.value.dtype.kind == "c" and dtype.kind not in "cb":
            return self.value.real.astype(dtype)
        return self.value.astype(dtype)
