"""The extremes of float32, in four or five passes where keys of limbs take 15 to 25.

The chip's own `maximum` finds the winner of each run, which then goes on as a key. What it does
with NaN and subnormals is unknown. So NaN is looked for apart, by its bits, and a run whose winner
may be subnormal is scaled up first, which is exact.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import nki.isa as nisa
import nki.language as nl

from ...._numbers.graph import Float, Small, Word, select
from ...._tiles.basics import Tensor, sbuf
from ...._tiles.compute import compute
from .box import Box, Planes, copy, on_scalar
from .extremes import Extreme, countdown_of, global_countdown

_UP = 2.0**24
_HUGE = 2.0**100
_HALF = 1 << 22  # The middle of the fractions.
_ABSENT = 0xFFFF
_MIN_SEARCHED = 8


def _above_infinity(x: Float) -> Word:
    return x.bits & 0x7FFFFFFF ^ 0x7F800000


def _nan_distances(x_sb: Tensor) -> Tensor:
    """Return what is below `_HALF` for a NaN alone, whose fraction is from 1 to 2**23 - 1."""
    return on_scalar(nl.abs, compute(_above_infinity, x_sb)[0], 1.0, -float(_HALF), nl.float32)


def _scaled_up(x: Float) -> Float:
    return x * _UP


def _winner(plain: Float, scaled: Float, distance: Float) -> Float:
    number = select(plain.bits.field(23, 8) < 2, scaled * (1 / _UP), plain)
    return select(distance < _HALF - 0.5, math.nan, number)


def _scales(beyond: Float, within: Float) -> tuple[Float, Float]:
    """Return the scale of a run and its inverse: 1 if its winner is huge, and so might overflow."""
    is_moderate = (beyond.bits.small == 0) & (within.bits.small != 0)
    return is_moderate * (_UP - 1) + 1.0, is_moderate * (1 / _UP - 1) + 1.0


def _found(best: Float, inverse: Float, at: Small, nan_at: Small) -> tuple[Float, Small]:
    has_nan = nan_at != _ABSENT
    return select(has_nan, math.nan, best * inverse), select(has_nan, nan_at, at)


def _past_padding(at: Word, first: Small, *key: Any) -> list[Small]:
    """Padding wins only a tie, in which the first element that counts is as good."""
    is_real = first != _ABSENT
    return [
        limb * is_real for limb in (*(x.small for x in key), countdown_of(at.small.at_least(first)))
    ]


def _first(data_sb: Tensor, wanted: Tensor | float) -> Tensor:
    """Return where each partition first has a value, or `_ABSENT`."""
    wanted_sb, found_sb = (sbuf((data_sb.shape[0], 8), t) for t in (data_sb.dtype, nl.uint16))
    if isinstance(wanted, int | float):
        nisa.memset(dst=wanted_sb, value=wanted, engine=nisa.engine.vector)
    else:
        copy(wanted_sb, wanted.broadcast(1, 8))
    nisa.nc_find_index8(dst=found_sb, data=data_sb, vals=wanted_sb)
    return found_sb[:, :1]


class SingleExtreme(Extreme):
    """`Extreme` of float32. A position is found this way where a partition holds one run."""

    def __init__(self, largest: bool, finds: bool) -> None:
        super().__init__("float32", 4, largest, finds)
        self.op, self.sign = (nl.maximum, 1.0) if largest else (nl.minimum, -1.0)
        self.first_span = self.room = 4096
        self.cost = 50

    def first(self, elements: Sequence[Tensor], box: Box) -> Planes:
        if self.finds and (box.results > 1 or box.length < _MIN_SEARCHED):
            return super().first(elements, box)
        x_sb = elements[0][:, :, 0]
        if box.outside_sb is not None:
            loser = -self.sign * math.inf
            nisa.tensor_copy_predicated(dst=x_sb, src=loser, predicate=box.outside_sb)
        if self.finds:
            return self._search(x_sb, box)
        plain = box.reduced(self.op, x_sb)
        scaled = box.reduced(self.op, compute(_scaled_up, x_sb)[0])
        distance = box.reduced(nl.minimum, _nan_distances(x_sb))
        return self._key(compute(_winner, plain, scaled, distance)[0])

    def _key(self, winner_sb: Tensor) -> Planes:
        return self.key(winner_sb.reshape((*winner_sb.shape, 1)))

    def _excess(self, x_sb: Tensor, bound: float) -> Tensor:
        """Return 0 unless an element is better than `bound`. The Scalar Engine has the time."""
        total_sb = sbuf((x_sb.shape[0], 1), nl.float32)
        nisa.activation_reduce(
            dst=sbuf(x_sb.shape, nl.bfloat16),
            op=nl.relu,
            data=x_sb,
            reduce_op=nl.add,
            reduce_res=total_sb,
            scale=self.sign,
            bias=-bound,
        )
        return total_sb

    def _search(self, x_sb: Tensor, box: Box) -> Planes:
        scale, inverse = compute(_scales, self._excess(x_sb, _HUGE), self._excess(x_sb, -_HUGE))
        nans_sb = on_scalar(nl.copy, _nan_distances(x_sb), -1024.0, 1024 * (_HALF - 0.5), nl.uint8)
        scaled_sb, best_sb = sbuf(x_sb.shape, nl.float32), sbuf(scale.shape, nl.float32)
        nisa.tensor_scalar_reduce(
            dst=scaled_sb,
            data=x_sb,
            op0=nl.multiply,
            operand0=scale,
            reduce_op=self.op,
            reduce_res=best_sb,
        )
        winner, at = compute(
            _found, best_sb, inverse, _first(scaled_sb, best_sb), _first(nans_sb, 255)
        )
        key = self._key(winner)
        if box.outside_sb is None:
            countdown = compute(countdown_of, at)[0]
        else:
            *key, countdown = compute(_past_padding, at, _first(box.outside_sb, 0), *key)
        assert box.firsts
        return key + compute(global_countdown, countdown, box.firsts())
