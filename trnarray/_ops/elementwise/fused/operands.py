"""The operands of a formula, and all of them that shapes a launch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._array.array import Array
from ...._array.dtypes import DType
from ...._context.errors import TooLong
from ...._memory import tiling
from ...._memory.memory import Buffer
from ...._memory.storage import Storage
from ...._schedule import routes
from ...._tiles.views import MAX_BUFFERS, TABLE


class Rolled:
    """`numpy.roll(array, shifts, every axis)`, which is read where `array` lies."""

    __slots__ = ("array", "dtype", "shape", "shifts")

    def __init__(self, array: Array, shifts: Sequence[int]) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.shifts = tuple(int(by) % max(n, 1) for by, n in zip(shifts, self.shape, strict=True))


Operand = Array | Rolled | np.generic


def array_of(x: Array | Rolled) -> Array:
    """Return the view that an operand reads."""
    return x.array if isinstance(x, Rolled) else x


def is_uniform(x: Operand, size: int) -> bool:
    """Return whether one element stands for all. A lone result is computed as a short array is."""
    if isinstance(x, np.generic):
        return True
    view = array_of(x)._view
    return size > 1 and (view.size == 1 or not any(view.strides))


def is_whole(x: Array) -> bool:
    """Return whether `x` has its buffer to itself, padding included."""
    return x._storage.is_covered_by(x._view)


class Placed(NamedTuple):
    """Where a view lies, in bytes, apart from its base. A scalar lies in the table."""

    dtype: DType
    buffer: int
    base: int
    distance: int
    """From its base, which it shares with its neighbours in a stencil."""
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    shifts: tuple[int, ...] = ()
    is_whole: bool = False


class Bound:
    """The operands of one launch. `placed` decides its plan, and the rest is data.

    The buffers are those of the results, then `report` if there is one, and then those read.
    """

    __slots__ = ("bases", "placed", "reads", "scalars", "writes")

    def __init__(
        self, results: Sequence[Array], report: Array | None, inputs: Sequence[Operand]
    ) -> None:
        arrays: list[Array] = []
        numbers: dict[Storage, int] = {}
        for written in results if report is None else (*results, report):
            if numbers.setdefault(written._storage, len(arrays)) == len(arrays):
                arrays.append(written)
        self.writes = arrays.copy()
        bases: list[int] = []
        placed: list[tuple[Any, ...]] = []
        firsts: dict[tuple[Any, ...], list[tuple[int, int]]] = {}
        scalars = b""
        for at, x in enumerate((*results, *inputs)):
            if isinstance(x, np.generic):
                placed.append((x.dtype, TABLE, tiling.NO_BASE, len(scalars)))
                scalars += np.asarray(x).tobytes().ljust(4, b"\0")
                continue
            x, shifts = (x.array, x.shifts) if isinstance(x, Rolled) else (x, ())
            storage, view = x._storage, x._view
            offset, shape, strides, itemsize = storage.layout(view)
            if (buffer := numbers.setdefault(storage, len(arrays))) == len(arrays):
                arrays.append(x)
            key = buffer, shape, strides, view.dtype
            alike = [] if at < len(results) else firsts.setdefault(key, [])
            for base, first in alike:  # noqa: B007
                if view.size > 1 and tiling.is_near(strides, offset - first):
                    break
            else:
                base, first = len(bases), offset
                alike.append((base, first))
                bases.append(offset // min(4, itemsize))
            is_covered = storage.is_covered_by(view)
            placed.append(
                (key[3], buffer, base, offset - first, shape, strides, shifts, is_covered)
            )
        if len(arrays) >= MAX_BUFFERS:
            raise TooLong("the formula has more operands than one launch takes")
        self.reads = arrays[len(self.writes) :]
        self.bases, self.placed, self.scalars = bases, tuple(placed), scalars

    def launch(
        self,
        kernel: str,
        first_words: bytes,
        table: tiling.Table,
        *constants: Any,
        seconds: float,
        overwrite: bool,
    ) -> None:
        """Start a kernel of `MAX_BUFFERS`. Its table has the scalars after `first_words`."""
        words = np.frombuffer(first_words + self.scalars + table.at(self.bases).tobytes(), np.int32)
        spare = [None] * (MAX_BUFFERS - len(self.writes) - len(self.reads) - 1)
        reads: list[Array | Buffer] = [*self.reads, routes.constant(words)]
        routes.launch(
            kernel, self.writes, reads, *spare, *constants, seconds=seconds, overwrite=overwrite
        )
