"""One call of a jitted function: lower it, compile it, run it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from .._array.array import Array
from .._array.convert import adopt, as_values
from .._array.dtypes import DType, Values, as_dtype
from .._context import profile
from .._context.context import changed
from .._schedule.dispatch import common_device, describe
from . import pjrt
from .tracer import Tracer

_PLATFORMS = ("cpu", "cuda", "rocm", "tpu", "neuron")
_NUMBERS = (bool, int, float, complex)


class Spec(NamedTuple):
    """What a program needs to know of an argument. `number` is its type, if it is Python's."""

    shape: tuple[int, ...]
    dtype: DType
    scalar: bool
    number: type | None


class Lowered:
    """A function in StableHLO."""

    def __init__(self, lowered: Any) -> None:
        self._lowered = lowered

    def as_text(self) -> str:
        """Return the StableHLO module."""
        return str(self._lowered.as_text())


@contextmanager
def _settings(platform: str) -> Iterator[None]:
    """Set JAX up for this thread and block only. On Neuron, its own indices must be 32-bit too."""
    with (
        jax.enable_x64(platform != "neuron"),
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def _spec(name: str, leaf: Any, specs: bool) -> Spec:
    if type(leaf) in _NUMBERS:
        return Spec((), as_values(leaf).dtype, True, type(leaf))
    if hasattr(leaf, "nnz"):
        raise TypeError(f"jit: {profile.user_line()}: {name} cannot take a sparse array")
    if isinstance(leaf, Array | np.ndarray | np.generic) or (specs and hasattr(leaf, "dtype")):
        scalar = leaf._scalar if isinstance(leaf, Array) else isinstance(leaf, np.generic)
        return Spec(tuple(leaf.shape), as_dtype(leaf.dtype), scalar, None)
    raise TypeError(
        f"jit: {name} was given a {type(leaf).__name__}, which cannot be traced. "
        "Name that argument in static_argnames."
    )


def _passed_as(spec: Spec, platform: str) -> DType:
    """Return the dtype in which an argument crosses. On Neuron, Python's numbers take 32 bits."""
    narrow = {float: np.float32, int: np.int32} if platform == "neuron" else {}
    return np.dtype(narrow[spec.number]) if spec.number in narrow else spec.dtype


class Call:
    """A function with its static arguments bound, and the others flattened to `leaves`."""

    def __init__(
        self, name: str, body: Callable[[Any], Any], static: Hashable, traced: Any, specs: bool
    ) -> None:
        self.name, self.body = name, body
        self.leaves, self.tree = jax.tree.flatten(traced)
        self.specs = tuple(_spec(name, leaf, specs) for leaf in self.leaves)
        self.arrays = [leaf for leaf in self.leaves if isinstance(leaf, Array)]
        self.device = common_device(name, self.arrays)
        self.key = (static, self.tree, self.specs)

    def _trace(self, platform: str, sharding: Any = None) -> tuple[Any, "Outputs"]:
        tracer, outputs = Tracer(platform, self.device), []

        def flat(*values: Any) -> list[Any]:
            inputs = [
                tracer.argument(v, *spec[2:]) for v, spec in zip(values, self.specs, strict=True)
            ]
            with changed(tracer=tracer):
                leaves, tree = jax.tree.flatten(self.body(self.tree.unflatten(inputs)))
            arrays = [leaf for leaf in leaves if isinstance(leaf, Array)]
            fixed = {at: leaf for at, leaf in enumerate(leaves) if not isinstance(leaf, Array)}
            outputs.append(Outputs(tree, fixed, [x._scalar for x in arrays]))
            return [tracer.result(x) for x in arrays]

        flat.__name__ = self.name
        dtypes = [_passed_as(spec, platform) for spec in self.specs]
        shapes = [
            jax.ShapeDtypeStruct(spec.shape, tracer.allowed(self.name, dtype), sharding=sharding)
            for spec, dtype in zip(self.specs, dtypes, strict=True)
        ]
        try:
            return jax.jit(flat, out_shardings=sharding).trace(*shapes), outputs[0]
        finally:
            tracer.is_open = False

    def lower(self, platform: str) -> Lowered:
        """Return the StableHLO for a platform."""
        if platform not in _PLATFORMS:
            raise ValueError(f"lower: platform must be one of {_PLATFORMS}, not {platform!r}")
        with _settings(platform):
            return Lowered(self._trace(platform)[0].lower(lowering_platforms=(platform,)))

    def compile(self, target: Any) -> "Compiled":
        """Return the program for a PJRT device."""
        platform = pjrt.platform(target)
        with _settings(platform):
            sharding = jax.sharding.make_single_device_sharding(target)
            traced, outputs = self._trace(platform, sharding)
            return Compiled(traced.lower().compile(), target, outputs)


class Outputs(NamedTuple):
    """How to rebuild what the function returned: `fixed` leaves by position, and arrays."""

    tree: Any
    fixed: dict[int, Any]
    scalars: list[bool]


@dataclass(frozen=True)
class Compiled:
    """A program on one PJRT device."""

    executable: Any
    target: Any
    outputs: Outputs

    def run(self, call: Call) -> Any:
        """Return the function's results, as new arrays on the device of the arguments."""
        platform = pjrt.platform(self.target)
        held: list[Values] = [
            np.asarray(
                leaf._values() if isinstance(leaf, Array) else leaf, _passed_as(spec, platform)
            )
            for leaf, spec in zip(call.leaves, call.specs, strict=True)
        ]
        with jax.enable_x64(platform != "neuron"):
            results = self.executable(*(pjrt.send(values, self.target) for values in held))
        tree, fixed, scalars = self.outputs
        arrays = []
        for result, scalar in zip(results, scalars, strict=True):
            held.append(pjrt.receive(result, self.target, held))
            arrays.append(adopt(held[-1], call.device, scalar))
        reason = f"compiled by XLA, and run through PJRT on {platform}; its time is not modelled"
        profile.record(f"jit({call.name})", describe(call.arrays), "host", reason, 0.0)
        return tree.unflatten(
            fixed[at] if at in fixed else arrays.pop(0) for at in range(tree.num_leaves)
        )
