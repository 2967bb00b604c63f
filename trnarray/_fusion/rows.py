"""The host's route for a reduction that keeps the first axis: some rows at a time, on threads.

Each element of the result is NumPy's own, made in NumPy's order.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._array.dtypes import Values
from .._schedule.op import Op, UnlistedOp
from .._schedule.threads import map_cuts, threads_for
from . import blocks
from .chain import Chain

_CHUNK_BLOCKS = 2  # A chunk takes more Python to start than a block does.


def keeps_rows(shape: Sequence[int], axis: Any) -> bool:
    """Return whether a reduction over `axis` is valid, and leaves several rows apart."""
    axes = axis if type(axis) is tuple else (axis,)
    is_valid = all(type(one) is int and 0 < abs(one) < len(shape) for one in axes)
    return is_valid and len({one % len(shape) for one in axes}) == len(axes) > 0 and shape[0] > 1


def _joined(reduce: Callable[[slice], Values], rows: int, step: int) -> Values:
    return np.concatenate(map_cuts(reduce, rows, step))


def of_chain(
    reduction: Callable[[Values], Values],
    inputs: Sequence[Any],
    chain: Chain,
    shape: tuple[int, ...],
    events: blocks.Events,
) -> Values:
    """Reduce a chain's result, which is never whole in memory."""
    dtype = chain.steps[-1].form.dtype
    whole = [np.broadcast_to(x, shape) if np.ndim(x) else x for x in inputs]

    def reduce(rows: slice) -> Values:
        chunk = np.empty((rows.stop - rows.start, *shape[1:]), dtype)
        given = [x[rows] if np.ndim(x) else x for x in whole]
        blocks.run(chain, given, (), [chunk], events, threads=1)
        return reduction(chunk)

    row_bytes = dtype.itemsize * int(np.prod(shape[1:]))
    return _joined(reduce, shape[0], max(1, _CHUNK_BLOCKS * blocks.BLOCK_BYTES // row_bytes))


@functools.cache
def on_threads(op: Op) -> Op:
    """Return the reduction of a row-major array with its rows shared among the threads."""

    def host(x: Values, **params: Any) -> Values:
        return _joined(
            lambda rows: op.host(x[rows], **params),
            len(x),
            -(-len(x) // threads_for(2 * x.nbytes)),
        )

    return UnlistedOp(op.name, host)
