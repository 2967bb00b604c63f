"""Reduce a formula over any axes of any views, with no element of it written.

The first stage is the elementwise kernel's, and folds each tile where that one would store it. The
later stages are those of `reduce.py`, and the last may put each result through a second formula.
`reduce/partials.py` makes the table, which starts with the words that the later stages take.
Without the formats of `terms`, the operands themselves are reduced. Where the terms are wanted
too, the first `storing` boxes write them, and the others read them back.
"""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable, Sequence

import nki
import nki.isa as nisa

from ...._tiles import views
from ...._tiles.basics import Tensor, sbuf
from ...._tiles.boxes import inputs_of, run_boxes, with_scratch
from ...._tiles.compute import DTYPES
from ...._tiles.formulas import Formula
from ...._tiles.transfers import Loaded
from .box import Box, Fold, Planes, copy, parts_of, stored
from .reduce import fold_of, later_stages, partial_results


class _Finished(Fold):
    """A fold whose results, of `dtype`, go through a formula."""

    def __init__(
        self, fold: Fold, dtype: str, formula: Formula, result: tuple[str, int], steps: int
    ) -> None:
        self.fold, self.dtype, self.formula, self.result = fold, dtype, formula, result
        self.planes, self.span, self.room = fold.planes, fold.span, min(fold.room, 1024)
        self.cost = fold.cost + steps

    def merge(self, planes: Planes, box: Box) -> Planes:
        return self.fold.merge(planes, box)

    def write(self, planes: Planes, out_sb: Tensor) -> None:
        self._finish(functools.partial(self.fold.write, planes), out_sb)

    def only(self, elements: Sequence[Tensor], box: Box, out_sb: Tensor) -> None:
        self._finish(functools.partial(self.fold.only, elements, box), out_sb)

    def _finish(self, write: Callable[[Tensor], None], out_sb: Tensor) -> None:
        (height, count, _), (part, parts) = out_sb.shape, stored(self.dtype)
        totals_sb = sbuf((height, count, parts), part)
        write(totals_sb)
        inputs = dict(enumerate(parts_of(totals_sb)))
        (results_sb,) = self.formula.elements((height, 1, count), inputs, [self.result])
        copy(out_sb.view(results_sb.dtype), results_sb)


def _operands(tiles: views.Box, loaded: Sequence[Loaded]) -> list[Tensor]:
    """Return the operands as they are. A mask overwrites them, so it needs them to itself."""
    found = {}
    for tile, view in zip(loaded, tiles.loads, strict=True):
        is_shared = len(view.taps) > 1 or views.is_kept(view)
        for slot, shift in view.taps:
            found[slot] = tile.elements(shift, not (tiles.masks and is_shared))
    return [found[slot] for slot in sorted(found)]


@nki.jit
def reduce(
    b0: Tensor, b1: Tensor, b2: Tensor, b3: Tensor, b4: Tensor, b5: Tensor, b6: Tensor,
    b7: Tensor, b8: Tensor, b9: Tensor, b10: Tensor, b11: Tensor, b12: Tensor, b13: Tensor,
    b14: Tensor, b15: Tensor, b16: Tensor, b17: Tensor, b18: Tensor, b19: Tensor, b20: Tensor,
    b21: Tensor, b22: Tensor, b23: Tensor, b24: Tensor, b25: Tensor, b26: Tensor, b27: Tensor,
    b28: Tensor, b29: Tensor, b30: Tensor, b31: Tensor,
    digest: str, tiling: str,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Write the results. The buffers are those written, those read, the table, and then None."""
    given = (
        b0, b1, b2, b3, b4, b5, b6, b7, b8, b9, b10, b11, b12, b13, b14, b15,
        b16, b17, b18, b19, b20, b21, b22, b23, b24, b25, b26, b27, b28, b29, b30, b31,
    )  # fmt: skip
    written, head, scratch, boxes, recipe, terms, storing, *ending = json.loads(tiling)
    finish, result, partials = ending
    buffers = with_scratch(given, scratch)
    formula = Formula(buffers, digest, *head)
    fold = last = fold_of(*recipe)
    if finish:
        last = _Finished(fold, recipe[2], Formula(buffers, *finish[0]), *finish[1:])

    def work(tiles: views.Box, loaded: Sequence[Loaded], outside_sb: Tensor | None) -> Planes:
        (height, rows, width), count = tiles.shape, math.prod(tiles.stored[1:])
        length = rows * width // count
        inner = width if tiles.stored[2] == width else 1
        assert length <= (fold.first_span or fold.span)
        if terms and not storing:
            elements = formula.elements(tiles.shape, inputs_of(tiles, loaded), terms)
        else:
            elements = _operands(tiles, loaded)
        elements = [x.view(stored(recipe[1])[0]) for x in elements]
        box = Box(height, count // inner, length, inner, outside_sb)
        if partials:
            return [partial_results(fold, fold.first(elements, box))]
        part, parts = stored(result)
        out_sb = sbuf((height, count, parts), part)
        last.only(elements, box, out_sb)
        return [out_sb.view(DTYPES[tiles.stores[0].dtype])]

    def store(tiles: views.Box, loaded: Sequence[Loaded], _: Tensor | None) -> Planes:
        return formula.elements(tiles.shape, inputs_of(tiles, loaded), terms)

    boxes = [views.decoded(box) for box in boxes]
    run_boxes(buffers, boxes[:storing], store)
    run_boxes(buffers, boxes[storing:], work)
    formula.report()
    if partials:
        buffer, shape = partials
        nisa.core_barrier(data=buffers[buffer], cores=(0, 1))
        later_stages(last, buffers[-1], tuple(shape), buffers[buffer], buffers[0], result)
    return tuple(buffers[:written])
