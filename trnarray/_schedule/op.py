"""The operation table. Dispatch, placement, the docs and the test sweeps all read it."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._array.array import Array
from .._array.dtypes import DType, Values, kind

Sample = tuple[tuple[Any, ...], dict[str, Any]]
"""The operands and parameters of one valid call."""
NO_VALID_CALL = TypeError, ValueError, OverflowError, RuntimeError
"""What NumPy and SciPy raise for a sample that makes no sense in its dtype."""


@dataclass(frozen=True)
class Sampler:
    """Makes seeded operands of one dtype. `n` is the side of a square that has the wanted size."""

    dtype: DType
    n: int
    rng: np.random.Generator

    def __call__(self, *shape: int) -> Values:
        """Return values from 0.1 to 0.9, or small positive integers. The default shape is n x n."""
        shape = shape or (self.n, self.n)
        if kind(self.dtype) in "biu":
            low, high = (0, 2) if kind(self.dtype) == "b" else (1, 8)
            return self.rng.integers(low, high, shape).astype(self.dtype)
        real, imag = self.rng.uniform(0.1, 0.9, (2, *shape))
        return np.asarray(real + 1j * imag if kind(self.dtype) == "c" else real, self.dtype)

    def definite(self) -> Values:
        """Return a well-conditioned Hermitian positive definite n x n matrix."""
        x = self()
        return np.asarray(x + x.conj().T + 4 * self.n * np.eye(self.n), self.dtype)


def squares(count: int, **params: Any) -> Callable[[Sampler], Sample]:
    """Return the sample of an operation that takes `count` matrices, and these parameters."""
    return lambda make: (tuple(make() for _ in range(count)), params)


def elements(*operands: Any, **params: Any) -> float:
    """The usual measure of work: the elements of the largest array, or of the given shape."""
    sizes = [x.size for x in (*operands, *params.values()) if isinstance(x, Array | np.ndarray)]
    return max([*sizes, math.prod(params.get("shape", ()))])


def broadcast_elements(*operands: Any, **params: Any) -> float:
    """The work of an elementwise operation, whose result may be larger than any operand."""
    shapes = [x.shape for x in (*operands, *params.values()) if isinstance(x, Array | np.ndarray)]
    return math.prod(map(max, itertools.zip_longest(*(s[::-1] for s in shapes), fillvalue=1)))


TABLE: dict[str, Op] = {}


@dataclass(frozen=True, eq=False)
class Op:
    """One operation. Creating it enters it in the table.

    `host` takes ndarrays and returns an ndarray or a tuple. `device` takes the same arguments
    with `Array`s for ndarrays, and computes in kernels or raises `Declined`. `work` takes them too,
    and measures the call in the unit in which the host's cost is fitted. `sample` is absent where
    no generic call makes sense.
    """

    name: str
    host: Callable[..., Any]
    device: Callable[..., Any] | None = None
    work: Callable[..., float] = elements
    sample: Callable[[Sampler], Sample] | None = None
    scalars: bool = True
    """Whether a 0-d result is a scalar, as for ufuncs and reductions in NumPy."""
    overwrites: bool = True
    """Whether every element of `out` is written and none is read, unless `where` is passed."""
    is_elementwise: bool = False
    """Whether each element of the result depends only on those that broadcast to its place."""
    order: Literal["ufunc", "host"] | None = None
    """Whether the result's memory order follows the operands': as in a ufunc, or as `host` shows
    on a corner of each. Otherwise it is row-major."""
    numbers_are_data: bool = False
    """Whether the launches are the same for every value of a Python number among the operands."""
    term: Callable[..., Any] | None = None
    """How it stands in a fused formula. It takes the arguments of `host`, and gives a `Term`."""
    on_small: Callable[..., Any] | None = None
    """NumPy's own function, where `host` only wraps it for the sake of 16-bit floats."""

    @functools.cached_property
    def fast_path(self) -> tuple[Callable[..., Any], bool | None]:
        """What the fast path calls, and whether the operands bound the work, if that matters."""
        is_bounded = self.work in (elements, broadcast_elements)
        return self.on_small or self.host, is_bounded if self.device else None

    def __post_init__(self) -> None:
        if TABLE.setdefault(self.name, self) is not self:
            raise ValueError(f"the operation {self.name!r} is defined twice")


class UnlistedOp(Op):
    """An operation that has no sample to list or to sweep, and so stays out of the table."""

    def __post_init__(self) -> None:
        pass
