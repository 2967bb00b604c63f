"""Bit-exact copies between any two strided views. `_memory/strided.py` makes the tiling."""

from __future__ import annotations

import json
from collections.abc import Sequence

import nki

from ..._tiles.basics import Tensor
from ..._tiles.boxes import run_boxes, with_scratch
from ..._tiles.views import decoded


def _copy(buffers: Sequence[Tensor | None], tiling: str) -> Tensor:
    scratch, boxes = json.loads(tiling)
    run_boxes(with_scratch(buffers, scratch), [decoded(box) for box in boxes])
    return buffers[0]


@nki.jit
def strided(dst: Tensor, src: Tensor, table: Tensor, tiling: str) -> Tensor:
    """Copy one view."""
    return _copy((dst, src, table), tiling)


@nki.jit
def transposed(dst: Tensor, src: Tensor, table: Tensor, tiling: str) -> Tensor:
    """Copy one view through the Tensor Engine. A failure of that is reported under this name."""
    return _copy((dst, src, table), tiling)


@nki.jit
def joined(
    dst: Tensor, table: Tensor,
    s0: Tensor, s1: Tensor, s2: Tensor, s3: Tensor, s4: Tensor, s5: Tensor, s6: Tensor, s7: Tensor,
    s8: Tensor, s9: Tensor, s10: Tensor, s11: Tensor, s12: Tensor, s13: Tensor, s14: Tensor,
    s15: Tensor, s16: Tensor, s17: Tensor, s18: Tensor, s19: Tensor, s20: Tensor, s21: Tensor,
    s22: Tensor, s23: Tensor, s24: Tensor, s25: Tensor, s26: Tensor, s27: Tensor, s28: Tensor,
    s29: Tensor, s30: Tensor, s31: Tensor, s32: Tensor, s33: Tensor, s34: Tensor, s35: Tensor,
    s36: Tensor, s37: Tensor, s38: Tensor, s39: Tensor, s40: Tensor, s41: Tensor, s42: Tensor,
    s43: Tensor, s44: Tensor, s45: Tensor, s46: Tensor, s47: Tensor, s48: Tensor, s49: Tensor,
    s50: Tensor, s51: Tensor, s52: Tensor, s53: Tensor, s54: Tensor, s55: Tensor, s56: Tensor,
    s57: Tensor, s58: Tensor, s59: Tensor, s60: Tensor, s61: Tensor, s62: Tensor, s63: Tensor,
    tiling: str,
) -> Tensor:  # fmt: skip
    """Copy several views."""
    sources = (
        s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, s12, s13, s14, s15, s16, s17, s18, s19,
        s20, s21, s22, s23, s24, s25, s26, s27, s28, s29, s30, s31, s32, s33, s34, s35, s36, s37,
        s38, s39, s40, s41, s42, s43, s44, s45, s46, s47, s48, s49, s50, s51, s52, s53, s54, s55,
        s56, s57, s58, s59, s60, s61, s62, s63,
    )  # fmt: skip
    return _copy((dst, *sources, table), tiling)
