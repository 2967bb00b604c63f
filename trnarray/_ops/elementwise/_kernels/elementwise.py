"""The elementwise kernel: any formula, over any strided views.

Its arguments are the written buffers, the read ones, a table, and two constants: the digest of the
formula, and the tiling as JSON. `fused/launch.py` makes the table and the tiling.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

import nki

from ...._tiles.basics import Tensor
from ...._tiles.boxes import inputs_of, run_boxes, with_scratch
from ...._tiles.formulas import Formula
from ...._tiles.transfers import Loaded
from ...._tiles.views import Box, decoded


@nki.jit
def evaluate(
    b0: Tensor, b1: Tensor, b2: Tensor, b3: Tensor, b4: Tensor, b5: Tensor, b6: Tensor,
    b7: Tensor, b8: Tensor, b9: Tensor, b10: Tensor, b11: Tensor, b12: Tensor, b13: Tensor,
    b14: Tensor, b15: Tensor, b16: Tensor, b17: Tensor, b18: Tensor, b19: Tensor, b20: Tensor,
    b21: Tensor, b22: Tensor, b23: Tensor, b24: Tensor, b25: Tensor, b26: Tensor, b27: Tensor,
    b28: Tensor, b29: Tensor, b30: Tensor, b31: Tensor,
    digest: str, tiling: str,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Compute a formula. The buffers are those written, those read, the table, and then None."""
    given = (
        b0, b1, b2, b3, b4, b5, b6, b7, b8, b9, b10, b11, b12, b13, b14, b15,
        b16, b17, b18, b19, b20, b21, b22, b23, b24, b25, b26, b27, b28, b29, b30, b31,
    )  # fmt: skip
    written, head, scratch, boxes = json.loads(tiling)
    buffers = with_scratch(given, scratch)
    formula = Formula(buffers, digest, *head)

    def work(box: Box, loaded: Sequence[Loaded], _: Tensor | None) -> list[Tensor]:
        formats = [(view.dtype, view.parts) for view in box.stores]
        return formula.elements(box.shape, inputs_of(box, loaded), formats)

    run_boxes(buffers, [decoded(box) for box in boxes], work)
    formula.report()
    return tuple(buffers[:written])
