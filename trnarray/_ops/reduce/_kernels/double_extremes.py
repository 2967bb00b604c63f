"""`max` and `min` of float64, from three signed limbs that float32 holds exactly.

The winner of each run then goes on as a key of `extremes.py`, which takes twice the steps.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import nki.isa as nisa
import nki.language as nl

from ...._numbers.graph import SIGN, Float, Small, Word, select
from ...._tiles.basics import Tensor, sbuf
from ...._tiles.compute import compute
from .box import Box, Planes, on_scalar, parts_of
from .extremes import Extreme

_INFINITY = 0x7FF000  # Its first limb: the 23 bits after the sign.
_BEHIND = 2.0**25  # Times the gap in one limb, it outweighs the next.
_MIN_LENGTH = 8


def _limbs(high: Word, byte: Small, upper: Small) -> tuple[Small, Float]:
    return (high << 1 >> 9).small, byte * 65536.0 + upper


def _leading(limb: Word, sign: Float) -> Float:
    return (limb.small + 1.0) * sign


def _following(candidate: Float, best: Float, limb: Any, sign: Float) -> Float:
    return (candidate - best) * _BEHIND + limb * sign


def _beyond_infinity(excess: Float, middle: Float, lower: Small) -> Float:
    """Return what is positive for a NaN alone."""
    return (middle + lower) * 2.0**-26 + excess


class DoubleExtreme(Extreme):
    """`Extreme` of float64, without its position."""

    def __init__(self, largest: bool) -> None:
        super().__init__("float64", 8, largest, finds=False)
        self.sign = 1.0 if largest else -1.0

    def _words(self, first: Float, second: Float, third: Float, beyond: Float) -> tuple[Word, Word]:
        top, middle, lower = (x.nearest() for x in (abs(first) - 1.0, abs(second), abs(third)))
        high = (first * self.sign).bits & SIGN | top << 8 | middle >> 16
        return middle << 16 | lower, select(beyond > 0.0, 0x7FF80000, high)

    def first(self, elements: Sequence[Tensor], box: Box) -> Planes:
        if box.length < _MIN_LENGTH:
            return super().first(elements, box)
        words_sb = box.masked(elements[0])
        high, (lower, upper, *_) = words_sb[:, :, 1], self._limbs(words_sb)
        sign = on_scalar(nl.sign, high, self.sign, self.sign / 2, nl.bfloat16)
        top, middle = compute(_limbs, high, words_sb.view(nl.uint8)[:, :, 4], upper)
        excess = on_scalar(nl.copy, top, 1.0, -float(_INFINITY))
        candidates = compute(_leading, top, sign)[0]
        if box.outside_sb is not None:
            nisa.tensor_copy_predicated(
                dst=candidates, src=-_INFINITY - 1.0, predicate=box.outside_sb
            )
        bests = [box.reduced(nl.maximum, candidates)]
        for limb in (middle, lower):
            candidates = compute(_following, candidates, box.spread(bests[-1]), limb, sign)[0]
            bests.append(box.reduced(nl.maximum, candidates))
        bests.append(box.reduced(nl.maximum, compute(_beyond_infinity, excess, middle, lower)[0]))
        winners_sb = sbuf((box.height, box.results, 2), nl.int32)
        compute(self._words, *bests, out=parts_of(winners_sb))
        return self.key(winners_sb)
