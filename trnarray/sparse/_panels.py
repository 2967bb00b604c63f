"""Blocks in the dtypes that the Tensor Engine lacks, multiplied by the dense products.

The blocks of a block row lie side by side as a *panel*, which meets the rows of the operand that
are gathered for it. Panels of about one length are one batch.
"""

from __future__ import annotations

import operator
from typing import NamedTuple

import numpy as np

from .._core import routes
from .._core.array import Array
from .._core.dispatch import apply
from .._core.dtypes import Values
from .._core.errors import Declined
from .._core.late import api
from .._core.op import Plan
from .._ops.gather import TAKE
from .._ops.matmul import MATMUL
from ._blocks import SIDE, NotFinite, tiled
from ._entries import Matrix

_CHECK_LAUNCHES = 2


class Panels(NamedTuple):
    """Its arrays are each row's place among the results, then each batch's panels and columns."""

    @classmethod
    def of(cls, matrix: Matrix) -> tuple[Panels, list[Values]] | None:
        """Lay out a canonical CSR array, if that takes little padding."""
        if (tiling := tiled(matrix)) is None:
            return None
        counts, firsts, blocks = tiling
        starts, firsts = np.cumsum(counts) - counts, np.append(firsts, 0)
        lengths = 1 << np.ceil(np.log2(np.maximum(counts, 2))).astype(np.intp)
        ranks = np.argsort(np.argsort(lengths, kind="stable"))
        places = (SIDE * ranks[:, None] + np.arange(SIDE)).ravel()[: matrix.shape[0]]
        arrays = [places.astype(np.int32)]
        for length in np.unique(lengths):
            rows, slots = np.flatnonzero(lengths == length)[:, None], np.arange(length)
            chosen = np.where(slots < counts[rows], starts[rows] + slots, -1)
            columns = (firsts[chosen][..., None] + np.arange(SIDE)).reshape(len(rows), -1)
            arrays += [blocks[chosen].reshape(len(rows), -1, SIDE), columns.astype(np.int32)]
        return cls(), arrays

    def plan(self, x: Array, places: Array, *arrays: Array) -> Plan:
        """Plan the product with the matrix `x`. It may raise `NotFinite`."""
        turned = [routes.restride(panels, operator.attrgetter("mT")) for panels in arrays[::2]]
        batches, columns = list(zip(turned, arrays[1::2], strict=True)), x.shape[1]

        def run() -> Array:
            sums = []
            for panels, rows in batches:
                product = routes.plan(MATMUL, panels, apply(TAKE, x, rows, axis=0))
                try:
                    sums.append(api.reshape(product.run(), (-1, columns)))
                except Declined:  # A guarded product declines what is not finite.
                    raise NotFinite from None
            y = apply(TAKE, api.concat(sums), places, axis=0)
            if not routes.wait_for(api.all(api.isfinite(y)), assume=True):
                raise NotFinite
            return y

        joined = routes.placeholder((SIDE * sum(map(len, turned)), columns), x.dtype)
        moves = 2 * routes.copy_seconds(None, joined)
        parts = [
            Plan(run, moves, 1 + _CHECK_LAUNCHES, 1),
            routes.plan(TAKE, joined, places, axis=0),
        ]
        for panels, rows in batches:
            gathered = routes.placeholder((*rows.shape, columns), x.dtype)
            parts += [routes.plan(TAKE, x, rows, axis=0), routes.plan(MATMUL, panels, gathered)]
        return routes.combined(run, parts)
