"""A float32 matrix times a vector, where the terms of a result are contiguous.

The Tensor Engine would have to transpose the matrix first. Here rows stay along the partitions, the
vector is in every partition, and the Vector Engine multiplies. It adds up a quarter of the products
and the Scalar Engine the rest, in runs of 128, so that neither is slower than the memory.
"""

from __future__ import annotations

import itertools

import nki
import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import PARTITIONS, Tensor, load_word, sbuf, spans, this_cores_share, window
from ...._tiles.steps import filled, folded, pair

_RUN = 128
_WIDTH = 2048
_SUMS = 4  # The sums of runs are added in a tree of this degree, which keeps the error low.


def _add_runs(sums_sb: Tensor, terms_sb: Tensor) -> None:
    height, length = terms_sb.shape
    runs = list(spans(length, _RUN))
    if own := len(runs) // 4:
        data = terms_sb[:, : own * _RUN].reshape((height, own, _RUN))
        nisa.tensor_reduce(dst=sums_sb[:, :own], op=nl.add, data=data, axis=(2,))
    for at, run in enumerate(runs[own:], own):
        run_sb, sum_sb = terms_sb[:, nl.ds(*run)], sums_sb[:, at : at + 1]
        nisa.activation_reduce(
            dst=run_sb, op=nl.copy, data=run_sb, reduce_op=nl.add, reduce_res=sum_sb
        )


@nki.jit
def floats(
    out: Tensor, a: Tensor, x: Tensor, bases: Tensor, rows: int, depth: int, pitch: int
) -> Tensor:
    """`bases` holds the run-time offsets of the three. `out` and `x` are contiguous."""
    out_sb, a_sb, x_sb = (load_word(bases, position) for position in range(3))
    chunks, factors = list(spans(depth, _WIDTH)), {}
    slots = next(n for n in (_SUMS**level for level in itertools.count()) if n * _RUN >= depth)
    for row, height in this_cores_share(list(spans(rows, PARTITIONS))):
        sums_sb = filled((height, slots), 0.0)
        for first, length in chunks:
            if first not in factors:
                factors[first] = sbuf((PARTITIONS, length), nl.float32)
                source = window(x.view(nl.float32), x_sb, first, [[0, PARTITIONS], [1, length]])
                nisa.dma_copy(dst=factors[first], src=source)
            tile_sb = sbuf((height, length), nl.float32)
            pattern = [[pitch, height], [1, length]]
            nisa.dma_copy(
                dst=tile_sb, src=window(a.view(nl.float32), a_sb, row * pitch + first, pattern)
            )
            _add_runs(
                sums_sb[:, first // _RUN :], pair(tile_sb, nl.multiply, factors[first][:height, :])
            )
        while (count := sums_sb.shape[1]) > 1:
            sums_sb = folded(sums_sb.reshape((height, count // _SUMS, _SUMS)), nl.add)
        nisa.dma_copy(
            dst=window(out.view(nl.float32), out_sb, row, [[1, height], [1, 1]]), src=sums_sb
        )
    return out
