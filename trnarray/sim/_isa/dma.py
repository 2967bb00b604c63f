"""The DMA engines: transfers between HBM and SBUF."""

from collections.abc import Sequence

import numpy as np

from .. import _chip
from .._dtypes import Data, move
from .._errors import Location, kernel_line, refusal
from .._execute import Rows
from .._program import Cost, emit
from .._tensor import Memory, Tensor, merged
from . import enums

_TRANSPOSES = {2: (1, 0), 3: (2, 1, 0), 4: (3, 1, 2, 0)}
# Shares of the copy rate that a transposing transfer reaches, by source and element size.
_TRANSPOSE_RATE = {(False, 2): 0.9, (False, 4): 0.42, (True, 2): 0.5, (True, 4): 0.25}


def _is_gather(tensor: Tensor) -> bool:
    return tensor.indirection is not None and tensor.indirection.per_row


def _run_length(tensor: Tensor) -> int:
    """Return how many consecutive elements one descriptor can cover."""
    skip = 1 if tensor.allocation.on_chip or _is_gather(tensor) else 0
    levels = merged(tensor.shape[skip:], tensor.strides[skip:])
    return levels[-1][0] if levels and levels[-1][1] == 1 else 1


def _check(name: str, dst: Tensor, src: Tensor) -> None:
    for tensor in (dst, src):
        if not isinstance(tensor, Tensor) or tensor.buffer in (Memory.psum, Memory.register):
            raise refusal(f"{name}: DMA reaches HBM and SBUF, not {tensor!r}")
    if dst.size != src.size:
        raise refusal(f"{name}: {src} and {dst} differ in their number of elements")
    if any(stride == 0 for _, stride in merged(dst.shape, dst.strides)) and not _is_gather(dst):
        raise refusal(f"{name}: the destination repeats an element")


def _cost(dst: Tensor, src: Tensor, run: int, rate: float = 1.0) -> Cost:
    """Each engine serves 8 partitions, and spends a minimum time on every descriptor."""
    itemsize = max(dst.dtype.itemsize, src.dtype.itemsize)
    descriptors = dst.size // run
    tiles = [tensor.shape[0] for tensor in (dst, src) if tensor.allocation.on_chip]
    if tiles:
        per_engine = descriptors * min(8, min(tiles)) / min(tiles)
    else:
        per_engine = -(-descriptors // _chip.DMA_ENGINES)
    each = max(_chip.DMA_DESCRIPTOR_SECONDS, run * itemsize / _chip.DMA_ENGINE_BYTES_PER_SECOND)
    hbm_seconds = (2 - len(tiles)) * dst.size * itemsize / _chip.HBM_BYTES_PER_SECOND
    issue = ("sync", _chip.DMA_ISSUE_SECONDS)
    if _is_gather(dst) or _is_gather(src):
        issue = ("gpsimd", _chip.DMA_ISSUE_SECONDS + descriptors * _chip.GATHER_ROW_SECONDS)
    transfer = ("dma", max(per_engine * each, hbm_seconds) / rate)
    return Cost((issue, transfer), _chip.DMA_LATENCY_SECONDS - _chip.DMA_ISSUE_SECONDS)


def _in_range(rows: Rows, skip: bool, location: Location) -> Data:
    valid = (rows.starts >= 0) & (rows.starts < len(rows.windows))
    if not skip and not valid.all():
        raise refusal("an index in vector_offset is out of range", location)
    return np.asarray(valid)


def dma_copy(
    dst: Tensor,
    src: Tensor,
    priority: int | None = None,
    oob_mode: enums.oob_mode = enums.oob_mode.error,
    dge_mode: enums.dge_mode = enums.dge_mode.unknown,
    engine: enums.engine = enums.engine.unknown,
    name: str | None = None,
) -> None:
    _check("dma_copy", dst, src)
    gather, scatter = _is_gather(src), _is_gather(dst)
    if gather and scatter:
        raise refusal("dma_copy cannot gather and scatter at once")
    if dge_mode is enums.dge_mode.hwdge and (gather or scatter or dst.dtype is not src.dtype):
        raise refusal("dma_copy: hwdge can neither cast nor use vector_offset")
    skip, location = oob_mode is enums.oob_mode.skip, kernel_line()

    def compute_gather(out: Data, rows: Rows) -> None:
        valid = _in_range(rows, skip, location)
        picked = np.empty_like(out[valid])
        move(picked, rows.windows[rows.starts[valid]])
        out[valid] = picked

    def compute_scatter(rows: Rows, values: Data) -> None:
        valid = _in_range(rows, skip, location)
        starts = rows.starts[valid]
        if len(np.unique(starts)) < len(starts):
            raise refusal("a scatter with repeated indices is undefined", location)
        cast = np.empty(dst.shape, rows.windows.dtype)
        move(cast, values)
        rows.windows[starts] = cast[valid]

    cost = _cost(dst, src, min(_run_length(dst), _run_length(src)))
    compute = compute_gather if gather else compute_scatter if scatter else move
    emit("dma_copy", cost, [dst], [src], compute, partial=skip)


def dma_transpose(
    dst: Tensor,
    src: Tensor,
    axes: Sequence[int] | None = None,
    priority: int | None = None,
    dge_mode: enums.dge_mode = enums.dge_mode.unknown,
    oob_mode: enums.oob_mode = enums.oob_mode.error,
    name: str | None = None,
) -> None:
    _check("dma_transpose", dst, src)
    order = _TRANSPOSES.get(src.ndim)
    if order is None or (axes is not None and tuple(axes) != order):
        raise refusal(f"dma_transpose: axes must be one of {list(_TRANSPOSES.values())}")
    if dst.buffer is not Memory.sbuf or dst.dtype is not src.dtype or src.dtype.itemsize == 1:
        raise refusal("dma_transpose writes SBUF, in one dtype of 2 or 4 bytes")
    if dst.shape != tuple(src.shape[axis] for axis in order):
        raise refusal(f"dma_transpose: {dst} is not the transpose of {src}")
    if _is_gather(src):
        raise refusal("dma_transpose with vector_offset is not modelled")
    if src.strides[-1] != 1 and src.shape[-1] != 1:
        raise refusal("dma_transpose: the last axis of the source must be contiguous")
    rate = _TRANSPOSE_RATE[src.allocation.on_chip, src.dtype.itemsize]
    cost = _cost(dst, src, _run_length(dst), rate)
    emit("dma_transpose", cost, [dst], [src], lambda out, x: move(out, x.transpose(order)))
