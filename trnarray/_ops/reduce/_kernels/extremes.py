"""`max`, `min`, `argmax` and `argmin`, by the bits alone.

What the chip's comparisons do with NaN, subnormals and wide integers is unknown. So an element
becomes a key of 16-bit limbs, in which the wanted end of the order is the largest and a NaN is
larger still. Its position, counted downwards, may follow, so that the first of equals wins.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import nki.language as nl

from ...._numbers.graph import Small, Word, select
from ...._tiles.basics import Tensor
from ...._tiles.compute import compute
from .box import Box, Fold, Planes, copy, parts_of

_ONES = 0xFFFF
_SIGN = 0x8000
_PAST_THE_END = 1 << 16  # Of the positions within a partition.
# The limbs of a real number, and the first limb of its infinity.
_FLOATS = {
    "float16": (1, 0x7C00),
    "bfloat16": (1, 0x7F80),
    "float32": (2, 0x7F80),
    "float64": (4, 0x7FF0),
    "complex64": (2, 0x7F80),
    "complex128": (4, 0x7FF0),
}


def _candidates(limb: Any, alive: Any) -> Small:
    return (limb.small + 1) * alive.small


def _equal(a: Any, b: Any) -> Small:
    return a.small == b.small


def _less_one(x: Any) -> Small:
    return x.small - 1


def countdown_of(position: Any) -> Small:
    """Return what is larger for an earlier position in a partition, and never 0."""
    return _PAST_THE_END - position.small


def global_countdown(local: Any, first: Word) -> tuple[Small, Small]:
    """Return two limbs that fall as the position rises, and are zero only for padding."""
    inverse, is_real = ~(first + countdown_of(local).word), local.small > 0
    return inverse.field(16, 16) * is_real, inverse.field(0, 16) * is_real


def _position(high: Word, low: Word) -> tuple[Word, Word]:
    return ~(high << 16 | low), Word.of(0)


class Extreme(Fold):
    """The largest or smallest element; with `finds`, its position."""

    def __init__(self, dtype: str, itemsize: int, largest: bool, finds: bool) -> None:
        self.dtype, self.finds = dtype, finds
        self.limbs, self.bits = -(-itemsize // 2), min(16, 8 * itemsize)
        self.flip = 0 if largest else (1 << self.bits) - 1
        # A complex key does not tell the signs of zeros, so the element follows its position.
        self.carries = dtype.startswith("complex") and not finds
        self.counts = finds or self.carries
        self.planes = [nl.int32] * (self.limbs * (1 + self.carries) + 2 * self.counts)
        self.cost = 10 + 8 * len(self.planes)
        self.first_span = self.room = 2048 if len(self.planes) <= 6 else 512
        self.span = 128

    def _limbs(self, elements_sb: Tensor) -> Planes:
        return parts_of(elements_sb.view(nl.uint8 if self.bits == 8 else nl.uint16))

    def _integer_key(self, *limbs: Small) -> list[Any]:
        *rest, top = limbs
        sign = 1 << self.bits - 1 if self.dtype.startswith("int") else 0
        return [top ^ (sign ^ self.flip), *(limb ^ self.flip for limb in reversed(rest))]

    def _float_key(self, *limbs: Small) -> list[Any]:
        count, infinity = _FLOATS[self.dtype]
        key, nans = [], []
        for start in range(0, len(limbs), count):
            top, *rest = reversed(limbs[start : start + count])
            size = top.field(0, 15) * 2
            if rest:
                size = size + (functools.reduce(operator.add, rest) > 0)
            negative = (top >= _SIGN) & (size > 0) if self.counts else top >= _SIGN
            flip = (~negative if self.flip else negative) * _ONES
            key += [(top | _SIGN) ^ flip, *(limb ^ flip for limb in rest)]
            nans.append(size > 2 * infinity)
        nan = functools.reduce(operator.or_, nans) * _ONES
        return [limb | nan if self.counts or not at else limb for at, limb in enumerate(key)]

    def _element(self, *key: Any) -> list[Any]:
        """Undo the key of a real number."""
        if self.dtype not in _FLOATS:
            return self._integer_key(*reversed(key))[::-1]
        top, *rest = key
        negative = top.small >= _SIGN if self.flip else top.small < _SIGN
        flip = (~negative if self.flip else negative) * _ONES
        top, is_nan = (top ^ flip) & ~_SIGN | (negative * _SIGN), top.small == _ONES
        quiet = _FLOATS[self.dtype][1] | _FLOATS[self.dtype][1] >> 1
        limbs = [select(is_nan, 0, limb ^ flip) for limb in reversed(rest)]
        return [*limbs, select(is_nan, quiet, top)]

    def key(self, elements_sb: Tensor) -> Planes:
        """Return the limbs of each element's key."""
        formula = self._float_key if self.dtype in _FLOATS else self._integer_key
        return compute(formula, *self._limbs(elements_sb))

    def first(self, elements: Sequence[Tensor], box: Box) -> Planes:
        limbs, key = self._limbs(elements[0]), self.key(elements[0])
        if not self.counts:
            return self.merge([box.masked(plane) for plane in key], box)
        assert box.positions
        assert box.firsts
        key += compute(countdown_of, box.positions())
        first_sb = box.firsts()
        best = self.merge([*map(box.masked, key), *(limbs if self.carries else ())], box)
        best[self.limbs : self.limbs + 1] = compute(global_countdown, best[self.limbs], first_sb)
        return best

    def merge(self, planes: Planes, box: Box) -> Planes:
        """Find the largest first limb, the largest second limb among its holders, and so on."""
        candidates = planes[0]
        best = box.reduced(nl.maximum, candidates, nl.int32)
        result = [best]
        for plane in planes[1:]:
            alive = compute(_equal, candidates, box.spread(best))[0]
            candidates = compute(_candidates, plane, alive)[0]
            best = box.reduced(nl.maximum, candidates, nl.int32)
            result += compute(_less_one, best)
        return result

    def write(self, planes: Planes, out_sb: Tensor) -> None:
        if self.finds:
            compute(_position, *planes[-2:], out=parts_of(out_sb))
            return
        limbs = planes[-self.limbs :] if self.carries else compute(self._element, *planes)
        for part, limb in zip(self._limbs(out_sb), limbs, strict=True):
            copy(part, limb)
