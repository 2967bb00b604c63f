"""Blocks in the dtypes that the Tensor Engine lacks, multiplied by the dense products.

The blocks of a block row lie side by side as a *panel*, which meets the rows of the operand that
are gathered for it. Panels of about one length are one batch.
"""

from __future__ import annotations

import operator
from typing import NamedTuple

import numpy as np

from .._array.array import Array
from .._array.dtypes import Values
from .._context.errors import Declined
from .._functions.elementwise import isfinite
from .._functions.joining import concat
from .._functions.manipulation import reshape
from .._ops.gather.operations import TAKE
from .._ops.matmul import operations as matmul
from .._schedule import routes
from .._schedule.dispatch import apply
from ._blocks import SIDE, NotFinite, tiled
from ._entries import Matrix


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

    def multiply(self, x: Array, places: Array, *arrays: Array) -> Array:
        """Return the product with the matrix `x`. It may raise `NotFinite`."""
        turned = [routes.restride(panels, operator.attrgetter("mT")) for panels in arrays[::2]]
        batches, columns = list(zip(turned, arrays[1::2], strict=True)), x.shape[1]
        sums = []
        for panels, rows in batches:
            gathered = apply(TAKE, x, rows, axis=0)
            try:
                sums.append(reshape(matmul.on_device(panels, gathered), (-1, columns)))
            except Declined:  # A guarded product declines what is not finite.
                raise NotFinite from None
        y = apply(TAKE, concat(sums), places, axis=0)
        if not routes.wait_for(isfinite(y).all(), assume=True):
            raise NotFinite
        return y
