"""Philox4x64-10 (Salmon, Moraes, Dror and Shaw, SC11), in limbs that float32 multiplies exactly.

A 64-bit word is six limbs of 11, 11 and 10 bits, twice. Since 64 is a limb boundary of the 128-bit
product too, its halves need no shifting. The multipliers are constants, so each partial product is
one multiply-add, and `_columns` checks that no sum can pass 2**24.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._numbers.graph import Word

ROUNDS = 10
LIMBS = 6
MULTIPLIERS = (0xD2E7470EE14C6C93, 0xCA5A826395121157)
KEY_STEPS = (0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B)
PARAMETERS = LIMBS * (4 + 2 * ROUNDS)

_STARTS = [-(-32 * limb // 3) for limb in range(2 * LIMBS + 1)]
_WIDTHS = [_STARTS[limb + 1] - _STARTS[limb] for limb in range(2 * LIMBS)]
_MASKS = [(1 << width) - 1 for width in _WIDTHS]


def limbs(word: int) -> list[int]:
    """Return the limbs of the low 64 bits of an integer."""
    return [word >> _STARTS[limb] & _MASKS[limb] for limb in range(LIMBS)]


def parameters(counter: int, key: Sequence[int]) -> list[int]:
    """Return what `block` takes after the index: the limbs of the counter and each round's key."""
    words = [counter >> 64 * at for at in range(4)]
    words += [k + n * step for n in range(ROUNDS) for k, step in zip(key, KEY_STEPS, strict=True)]
    return [limb for word in words for limb in limbs(word)]


def _columns(x: Sequence[Any], multiplier: int) -> list[Any]:
    """Return the twelve limbs of a product. Each still has its carry in the bits above it."""
    digits = limbs(multiplier)
    columns, carry, most = [], None, 0
    for column in range(2 * LIMBS):
        total = carry
        for i in range(max(0, column - LIMBS + 1), min(LIMBS, column + 1)):
            factor = digits[column - i] << _STARTS[i] + _STARTS[column - i] - _STARTS[column]
            total = x[i] * factor if total is None else x[i] * factor + total
            most += _MASKS[i] * factor
        assert total is not None and most < 1 << 24
        columns.append(total)
        carry, most = (total >> _WIDTHS[column]).small, most >> _WIDTHS[column]
    return columns


def _mixed(high: Sequence[Any], other: Sequence[Any], key: Sequence[Any]) -> list[Any]:
    return [
        ((a.word ^ b) & mask ^ k).small
        for a, b, k, mask in zip(high, other, key, _MASKS, strict=False)
    ]


def _words(x: Sequence[Any]) -> list[Word]:
    return [
        x[at].word & _MASKS[0] | (x[at + 1].word & _MASKS[1]) << 11 | x[at + 2] << 22
        for at in (0, 3)
    ]


def block(index: Word, *given: Word) -> list[Word]:
    """Return the eight 32-bit words for the counter plus `index`, which must not pass 2**64."""
    first, *others = (
        [x.small for x in given[at : at + LIMBS]] for at in range(0, PARAMETERS, LIMBS)
    )
    total: Any = 0
    for limb in range(LIMBS):
        total = first[limb] + (total >> _WIDTHS[limb - 1]).small if limb else first[limb]
        if limb < 3:
            total = total + index.field(_STARTS[limb], _WIDTHS[limb])
        first[limb] = total.field(0, _WIDTHS[limb])
    state, keys = [first, *others[:3]], others[3:]
    for n in range(ROUNDS):
        left, right = _columns(state[0], MULTIPLIERS[0]), _columns(state[2], MULTIPLIERS[1])
        state = [
            _mixed(right[LIMBS:], state[1], keys[2 * n]),
            right[:LIMBS],
            _mixed(left[LIMBS:], state[3], keys[2 * n + 1]),
            left[:LIMBS],
        ]
    return [word for x in state for word in _words(x)]
