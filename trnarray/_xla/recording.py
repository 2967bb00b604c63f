"""What one call of a jitted function did: its inputs, and its steps with their shapes."""

import re
from collections.abc import Hashable
from typing import Any

import jax
import numpy as np

from .._array.dtypes import DType, Values
from .._memory.residence import address
from .._runtime.cache import BoundedCache
from . import pjrt
from .operand import Target, Untraceable
from .steps import Fixed, Slot, Step

# neuronx-cc has no such operations, and none of the library calls that JAX emits for linalg.
_NOT_ON_NEURON = re.compile(r"stablehlo\.(custom_call|cholesky|triangular_solve)")
_SHAPES: BoundedCache[Any] = BoundedCache(0, 1 << 14)


def _same_bits(a: Values, b: Values) -> bool:
    word = f"u{min(a.itemsize, 8)}"
    return np.array_equal(a[..., None].view(word), b[..., None].view(word))


class Recording:
    """Values are data, not code, so two calls that take the same steps share a program."""

    def __init__(self, platform: str) -> None:
        self.target = Target(platform)
        self.arrays: dict[Slot, Values | None] = {}
        self.numbers: dict[Slot, Any] = {}
        self.steps: list[tuple[Step, list[Slot]]] = []
        self.needs_host = False
        self._count = 0
        self._seen: dict[Hashable, tuple[Slot, Values]] = {}

    def _slot(self, shape: tuple[int, ...], dtype: DType, number: type | None = None) -> Slot:
        self._count += 1
        return Slot(self._count, shape, np.dtype(dtype), number)

    def placeholder(self, shape: tuple[int, ...], dtype: DType) -> Slot:
        """Return an input without values, for a program that will not run."""
        slot = self._slot(shape, dtype)
        self.arrays[slot] = None
        return slot

    def array(self, values: Values) -> Slot:
        """Return an input that holds `values` as they are now, whatever is written later."""
        place = address(values), values.shape, values.strides, values.dtype
        seen = self._seen.get(place) if values.nbytes > 1024 else None
        if seen and _same_bits(seen[1], values):
            return seen[0]
        slot = self._slot(values.shape, values.dtype)
        kept = self.arrays[slot] = pjrt.aligned_copy(values)
        self._seen[place] = slot, kept
        return slot

    def number(self, value: complex) -> Slot | Fixed:
        """Return an input for one of Python's numbers. On Neuron, they take 32 bits."""
        dtype = np.dtype(type(value))
        if self.target.platform == "neuron" and dtype.kind in "if":
            dtype = np.dtype(f"{dtype.kind}4")
        if isinstance(value, int) and value.bit_length() >= 8 * dtype.itemsize:
            return Fixed(value)
        slot = self._slot((), dtype, type(value))
        self.numbers[slot] = value
        return slot

    def add(self, step: Step) -> tuple[list[Slot], Any]:
        """Record a step, and return the slots of its results and how they nest."""
        key = self.target.platform, step.key(positions=False)
        shapes, tree = _SHAPES.get(key, lambda: (self._shapes(step), 0))
        results = [self._slot(x.shape, x.dtype) for x in shapes]
        self.steps.append((step, results))
        return results, tree

    def _shapes(self, step: Step) -> Any:
        """Lower one step alone, so that its errors are raised at the user's line."""
        platform = self.target.platform

        def alone(values: dict[int, Any]) -> Any:
            return step.lower(values, Target(platform))

        given = {x.at: jax.ShapeDtypeStruct(x.shape, x.dtype) for x in step.reads}
        with pjrt.settings(platform):
            traced = jax.jit(alone).trace(given)
            if step.op.name.startswith("linalg.") and platform != "cpu":
                try:
                    text = traced.lower(lowering_platforms=(platform,)).as_text()
                except NotImplementedError:
                    text = None
                if text is None or (platform == "neuron" and _NOT_ON_NEURON.search(text)):
                    raise Untraceable(f"the platform {platform!r} lacks this operation")
        return jax.tree.flatten(traced.out_info)

    def key(self) -> Hashable:
        """Return what decides the program, apart from its outputs."""
        steps = tuple(step.key(positions=True) for step, _ in self.steps)
        return tuple(self.arrays), tuple(self.numbers), steps

    def number_slots(self) -> list[list[Slot]]:
        """Return the numbers by dtype. Each list crosses to the device as one vector."""
        groups: dict[DType, list[Slot]] = {}
        for slot in self.numbers:
            groups.setdefault(slot.dtype, []).append(slot)
        return list(groups.values())

    def on_host(self, outputs: list[Slot]) -> list[Values]:
        """Take the steps with NumPy, and return new row-major arrays."""
        values = {slot.at: x for slot, x in (self.arrays | self.numbers).items()}
        last_use = {x.at: n for n, (step, _) in enumerate(self.steps) for x in step.reads}
        last_use |= {x.at: len(self.steps) for x in outputs}
        for n, (step, results) in enumerate(self.steps):
            values.update(zip((x.at for x in results), step.on_host(values), strict=True))
            for x in (*step.reads, *results):
                if last_use.get(x.at, n) == n:
                    values.pop(x.at, None)
        return [np.array(values[x.at], order="C") for x in outputs]
