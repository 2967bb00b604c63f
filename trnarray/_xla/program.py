"""A recording as a program: lower it, compile it, run it."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._array.dtypes import Values
from . import pjrt
from .operand import Target
from .recording import Recording
from .steps import Slot
from .underflow import Watch

# This pass rewrites arithmetic as if it were exact: x / c to x * (1 / c), log(exp(x)) to x.
_OPTIONS = {"xla_disable_hlo_passes": "algsimp"}


class Lowered:
    """A function in StableHLO."""

    def __init__(self, lowered: Any) -> None:
        self._lowered = lowered

    def as_text(self) -> str:
        """Return the StableHLO module. Its last result says that a check of values has failed."""
        return str(self._lowered.as_text())


def _traced(name: str, recording: Recording, outputs: list[Slot], sharding: Any = None) -> Any:
    # JAX keeps `program`, which therefore must not hold the recording and its arrays.
    inputs, groups, steps = list(recording.arrays), recording.number_slots(), recording.steps
    platform = recording.target.platform

    def program(arrays: list[Any], vectors: list[Any]) -> Any:
        target = Target(platform)
        values = {slot.at: x for slot, x in zip(inputs, arrays, strict=True)}
        watch = Watch(target, [*arrays, *vectors])
        for group, vector in zip(groups, vectors, strict=True):
            values |= {slot.at: vector[n] for n, slot in enumerate(group)}
        for step, results in steps:
            computed = jax.tree.leaves(step.lower(values, target))
            values.update(zip((x.at for x in results), computed, strict=True))
            watch.after(step, results, values)
        watch.check(outputs, values)
        doubted = functools.reduce(jnp.logical_or, target.doubts, jnp.zeros((), bool))
        return [values[x.at] for x in outputs], doubted

    program.__name__ = name
    spec = functools.partial(jax.ShapeDtypeStruct, sharding=sharding)
    return jax.jit(program, out_shardings=sharding).trace(
        [spec(x.shape, x.dtype) for x in inputs],
        [spec((len(group),), group[0].dtype) for group in groups],
    )


def lower(name: str, recording: Recording, outputs: list[Slot]) -> Lowered:
    """Return the StableHLO for the recording's platform."""
    platform = recording.target.platform
    with pjrt.settings(platform):
        return Lowered(_traced(name, recording, outputs).lower(lowering_platforms=(platform,)))


def compile_for(device: Any, name: str, recording: Recording, outputs: list[Slot]) -> Any:
    """Return the executable for a PJRT device."""
    platform = recording.target.platform
    with pjrt.settings(platform):
        traced = _traced(name, recording, outputs, jax.sharding.make_single_device_sharding(device))
        return traced.lower().compile(_OPTIONS if platform == "cpu" else None)


def run(executable: Any, device: Any, recording: Recording) -> list[Values] | None:
    """Return the outputs as new arrays, or None if a check of values has failed."""
    held = [x for x in recording.arrays.values() if x is not None]
    vectors = [
        np.array([recording.numbers[slot] for slot in group], group[0].dtype)
        for group in recording.number_slots()
    ]
    with jax.enable_x64(recording.target.platform != "neuron"):
        results, doubted = executable(*jax.device_put((held, vectors), device))
    if np.asarray(doubted):
        return None
    first = len(held)
    for result in results:
        held.append(pjrt.receive(result, device, held))
    return held[first:]
