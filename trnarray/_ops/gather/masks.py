"""Count the marks of a mask, find them, and move the elements that they mark."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ..._array.array import Array
from ..._context.errors import Declined
from ..._memory import memory
from ..._schedule import routes
from ..copy import runs
from ..copy.operations import cast
from ..elementwise import fused
from . import strips

if TYPE_CHECKING:
    from ..._numbers.graph import Word

MOST_PARTS = 16
"""Rows of up to so many units move as elements do. Longer ones take a descriptor each."""

_WIDEST = 2048
_STRIP_UNITS = 8192
_SCATTER_SECONDS = 3.3e-6  # One transfer to an offset for each partition.
_INT64 = np.dtype(np.int64)


class Marks:
    """A mask, in row-major order, and the `count` of its marks. Making one waits for the device.

    A rehearsal takes `assume` for the count, or else half of the mask.
    """

    def __init__(self, mask: Array, assume: int | None = None) -> None:
        self.shape, self.size, self.count = mask.shape, mask.size, 0
        if not self.size:
            return
        self._padded = strips.padded(self.size)
        self._mask = strips.with_room(cast(mask, np.dtype(bool)), self._padded)
        self._counts = routes.empty((strips.LANES,), np.int32)
        cut = strips.cut(self.size, 4 * _WIDEST)
        reads = self._mask, strips.params(self.size, [strips.offset(self._mask)])
        routes.launch(
            "compact.tally", [self._counts], reads, cut, seconds=strips.seconds(cut, 3, 1)
        )
        typical = np.zeros(strips.LANES, np.int32)
        typical[0] = -(-self.size // 2) if assume is None else min(assume, self.size)
        self.count = int(routes.wait_for(self._counts, assume=typical).sum())

    def parts(self, x: Array) -> int:
        """Return the units of `x` for each element of the mask, whose axes lead its own."""
        return math.prod(x.shape[len(self.shape) :]) * runs.units(x)[1]

    def _cut(self, parts: int) -> tuple[int, int]:
        return strips.cut(self.size, min(_WIDEST, _STRIP_UNITS // parts))

    def _params(self, *offsets: int) -> memory.Buffer:
        return strips.params(self.size, [strips.offset(self._mask), *offsets])

    def _room(self, x: Array) -> int:
        return self._padded * (x.size // self.size)

    def _packing_seconds(self, parts: int, cycles: float) -> float:
        cut = self._cut(parts)
        bits = cut[1].bit_length()
        return strips.seconds(cut, 3 * bits + 4 + cycles, 1 + 4 * parts, bits * _SCATTER_SECONDS)

    def pack(self, x: Array) -> Array:
        """Return `x[mask]`, where each mark takes at most `MOST_PARTS` units."""
        result = routes.empty((self.count, *x.shape[len(self.shape) :]), x.dtype)
        if result.size:
            source, parts = strips.with_room(x, self._room(x)), self.parts(x)
            reads = source, self._mask, self._counts, self._params(strips.offset(source))
            constants = self._cut(parts), runs.units(x)[0], parts
            seconds = self._packing_seconds(parts, 9.5 * parts)
            routes.launch("compact.pack", [result], reads, *constants, seconds=seconds)
        return result

    def unpack(self, values: Array, out: Array) -> None:
        """Do `out[mask] = values`, which have the dtype and the shape that `pack` would give."""
        if not values.size:
            return
        parts, room = self.parts(out), self._room(out)
        cut = self._cut(parts)
        in_place = strips.has_room(out, room) and not any(
            routes.shares_buffer(out, x) for x in (values, self._mask)
        )
        target = out if in_place else strips.copied(out, room)
        source = strips.with_room(values, (self.count + cut[1]) * (out.size // self.size))
        params = self._params(strips.offset(target), strips.offset(source))
        reads, constants = (source, self._mask, self._counts, params), (runs.units(out)[0], parts)
        seconds = strips.seconds(cut, 5 + 8.5 * parts, 1 + 10 * parts, _SCATTER_SECONDS)
        routes.launch("compact.unpack", [target], reads, cut, *constants, seconds=seconds)
        if not in_place:
            runs.copy_into(out, target)

    def positions(self) -> Array:
        """Return the flat index of each mark."""
        if 2 * self.count > memory.MAX_WORDS:
            raise Declined(memory.TOO_LARGE)
        result = routes.empty((self.count,), _INT64)
        if self.count:
            reads = self._mask, self._counts, self._params(0)
            seconds = self._packing_seconds(2, 11)
            routes.launch("compact.positions", [result], reads, self._cut(2), seconds=seconds)
        return result

    def indices(self) -> tuple[Array, ...]:
        """Return the index of each mark along each axis."""
        flat = self.positions()
        if len(self.shape) == 1:
            return (flat,)
        return fused.evaluate(_unravelled, flat, *map(np.int32, self.shape[1:]))


def _divided(number: Word, divisor: Word) -> tuple[Word, Word]:
    """Return the quotient and the remainder of integers below 2**31.

    Each estimate in float32 falls short by less than 2**-19 of the quotient, plus 1.
    """
    inverse = divisor.to_float().reciprocal() * (1 - 2.0**-20)
    first = (number.to_float() * inverse - 0.5).at_least(0.0).nearest().word
    rest = number - first.times(divisor)
    second = (rest.to_float() * inverse - 0.5).at_least(0.0).nearest().word
    rest = rest - second.times(divisor)
    is_short = (rest - divisor).small >= 0
    return first + second + is_short, rest - (divisor & -is_short)


def _unravelled(flat: fused.Value, *lengths: fused.Value) -> tuple[fused.Value, ...]:
    rest, found = flat.astype(np.int32).lanes, []
    for length in reversed(lengths):
        rest, index = _divided(rest, length.lanes)
        found.append(index)
    return tuple(fused.Value(np.int32, x).astype(_INT64) for x in (rest, *reversed(found)))
