"""The DMA engines: transfers between HBM and SBUF."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _chip
from .._dtypes import Data, move, widen
from .._errors import Location, kernel_line, refusal
from .._execute import Rows
from .._memory import Memory
from .._operators import BY_NAME
from .._program import Cost, emit
from .._tensor import Tensor
from .._transfer import transfer
from . import enums

_TRANSPOSES = {2: (1, 0), 3: (2, 1, 0), 4: (3, 1, 2, 0)}
_ON_CHIP_TRANSPOSE = 5 / 9  # AWS gives 50% of the copy rate within SBUF, against 90% from HBM.
_HWDGE, _SWDGE = enums.dge_mode.hwdge, enums.dge_mode.swdge
_ANY_ENGINE = enums.engine.unknown


def _by_row(tensor: Tensor) -> bool:
    return tensor.indirection is not None and tensor.indirection.per_row


def _run_length(tensor: Tensor) -> int:
    """Return how many consecutive elements one descriptor can cover."""
    layout = tensor.layout
    return layout.free_run if tensor.allocation.on_chip or _by_row(tensor) else layout.run


def _check(name: str, dst: Tensor, src: Tensor, priority: int | None = None) -> None:
    for tensor in (dst, src):
        if not isinstance(tensor, Tensor) or tensor.buffer in (Memory.psum, Memory.register):
            raise refusal(f"{name}: DMA reaches HBM and SBUF, not {tensor!r}")
    if dst.layout.size != src.layout.size:
        raise refusal(f"{name}: {src} and {dst} differ in their number of elements")
    if dst.layout.repeats and not _by_row(dst):
        raise refusal(f"{name}: the destination repeats an element")
    if dst.indirection and dst.indirection.source.layout.free_size > 1:
        raise refusal(f"{name}: a scatter takes one index for each partition")
    if priority is not None:
        raise refusal(f"{name}: priority needs NeuronCore-v4, and trn2 is v3")


def _cost(
    dst: Tensor,
    src: Tensor,
    run: int,
    rate: float = 1.0,
    mode: enums.dge_mode = enums.dge_mode.unknown,
    engine: enums.engine = _ANY_ENGINE,
) -> Cost:
    descriptors = dst.layout.size // run
    tiles = [tensor for tensor in (dst, src) if tensor.allocation.on_chip]
    partitions = min(tiles, key=lambda tile: tile.shape[0]).region[:2] if tiles else None
    # There are two descriptor generators, one behind each of these sequencers.
    issuer = "scalar sequencer" if engine is enums.engine.scalar else "sync"
    seconds = _chip.DMA_ISSUE_SECONDS
    if mode is _SWDGE or _by_row(dst) or _by_row(src):
        issuer, seconds = "gpsimd", seconds + descriptors * _chip.GATHER_ROW_SECONDS
    elif dst.indirection or src.indirection:
        seconds += _chip.DYNAMIC_DMA_SECONDS
    run_bytes = run * max(dst.dtype.itemsize, src.dtype.itemsize)
    return transfer(partitions, descriptors, run_bytes, 2 - len(tiles), rate, (issuer, seconds))


def _skips(name: str, mode: enums.oob_mode) -> bool:
    if not isinstance(mode, enums.oob_mode):
        raise refusal(f"{name}: oob_mode must be a member of nisa.oob_mode, not {mode!r}")
    return mode is enums.oob_mode.skip


def _starts(rows: Rows, skip: bool, location: Location, unique: bool = False) -> Data:
    """Return the starts of the rows that are in range."""
    starts = rows.starts[rows.valid]
    if not skip and len(starts) < len(rows.starts):
        raise refusal("an index in vector_offset is out of range", location)
    if unique and len(np.unique(starts)) < len(starts):
        raise refusal("a scatter with repeated indices is undefined", location)
    return starts


def _gather(out: Data, rows: Rows, skip: bool, location: Location) -> None:
    picked = rows.windows[_starts(rows, skip, location)]
    if len(picked) and len(rows.starts) > len(out):  # Column by column: row 128 follows row 0.
        out = out.reshape(len(out), -1, picked[0].size, copy=False).swapaxes(0, 1)
    if len(picked) == len(rows.starts):
        move(out, picked)
    elif len(picked):
        merged = out.copy().reshape(len(rows.starts), -1)
        cast = np.empty((len(picked), merged.shape[1]), out.dtype)
        move(cast, picked)
        merged[rows.valid] = cast
        move(out, merged)


def dma_copy(
    dst: Tensor,
    src: Tensor,
    priority: int | None = None,
    oob_mode: enums.oob_mode = enums.oob_mode.error,
    dge_mode: enums.dge_mode = enums.dge_mode.unknown,
    engine: enums.engine = _ANY_ENGINE,
    name: str | None = None,
) -> None:
    _check("dma_copy", dst, src, priority)
    gather, scatter, skip = _by_row(src), _by_row(dst), _skips("dma_copy", oob_mode)
    if (gather and not dst.allocation.on_chip) or (scatter and not src.allocation.on_chip):
        raise refusal("dma_copy: a gather writes SBUF, and a scatter reads it")
    if dge_mode is _HWDGE and (gather or scatter or dst.dtype is not src.dtype):
        raise refusal("dma_copy: hwdge can neither cast nor use vector_offset")
    if dge_mode is enums.dge_mode.none and (dst.indirection or src.indirection):
        raise refusal("dma_copy: a run-time index needs swdge or hwdge")
    if engine is not _ANY_ENGINE and (
        dge_mode is not _HWDGE or engine not in (enums.engine.sync, enums.engine.scalar)
    ):
        raise refusal("dma_copy: engine is sync or scalar, and goes with dge_mode=hwdge")
    compute: Any = move
    if gather or scatter:
        location = kernel_line()

        def compute(to: Any, values: Any) -> None:
            if gather:
                _gather(to, values, skip, location)
                return
            cast = np.empty(dst.shape, to.windows.dtype)
            move(cast, values)
            to.windows[_starts(to, skip, location, unique=True)] = cast[to.valid]

    cost = _cost(dst, src, min(_run_length(dst), _run_length(src)), 1.0, dge_mode, engine)
    emit("dma_copy", cost, (dst,), (src,), compute, partial=skip, skips=skip)


def _check_transposed_destination(dst: Tensor) -> None:
    outer = zip(dst.shape[1:-1], dst.strides[1:-1], strict=True)
    steps = [stride * dst.dtype.itemsize for count, stride in outer if count > 1]
    if any(at % _chip.DMA_TRANSPOSE_ALIGNMENT_BYTES for at in (dst.region[2], *steps)):
        raise refusal(
            f"dma_transpose: each row of the destination starts on a multiple of 32 bytes, "
            f"unlike those of {dst}"
        )


def dma_transpose(
    dst: Tensor,
    src: Tensor,
    axes: Sequence[int] | None = None,
    priority: int | None = None,
    dge_mode: enums.dge_mode = enums.dge_mode.unknown,
    oob_mode: enums.oob_mode = enums.oob_mode.error,
    name: str | None = None,
) -> None:
    _check("dma_transpose", dst, src, priority)
    order, itemsize = _TRANSPOSES.get(src.ndim), src.dtype.itemsize
    if order is None or (axes is not None and tuple(axes) != order):
        raise refusal(f"dma_transpose: axes must be one of {list(_TRANSPOSES.values())}")
    if dst.buffer is not Memory.sbuf or dst.dtype is not src.dtype or itemsize == 1:
        raise refusal("dma_transpose writes SBUF, in one dtype of 2 or 4 bytes")
    if dst.shape != tuple(src.shape[axis] for axis in order):
        raise refusal(f"dma_transpose: {dst} is not the transpose of {src}")
    if _by_row(src):
        raise refusal("dma_transpose with vector_offset is not modelled")
    if src.strides[-1] != 1 and src.shape[-1] != 1:
        raise refusal("dma_transpose: the last axis of the source must be contiguous")
    _check_transposed_destination(dst)
    # Only hwdge makes the descriptors of a direct transpose at run time.
    heights = (16,) if src.ndim == 2 else (1, 2, 4, 8, 16)
    is_dynamic = dge_mode is _HWDGE or src.indirection or dst.indirection
    if is_dynamic and (itemsize != 2 or src.shape[0] not in heights):
        raise refusal(
            "dma_transpose: a run-time offset needs hwdge, and hwdge takes 2-byte dtypes and a "
            f"first axis in {heights}"
        )
    rate = _chip.DMA_TRANSPOSE_RATE[itemsize]
    rate *= _ON_CHIP_TRANSPOSE if src.allocation.on_chip else 1
    cost, skip = _cost(dst, src, _run_length(dst), rate), _skips("dma_transpose", oob_mode)

    def compute(out: Data, values: Data) -> None:
        move(out, values.transpose(order))

    emit("dma_transpose", cost, [dst], [src], compute, partial=skip, skips=skip)


def dma_compute(
    dst: Tensor,
    srcs: Sequence[Tensor],
    reduce_op: Any,
    scales: Sequence[float] | None = None,
    unique_indices: bool = True,
    oob_mode: enums.oob_mode = enums.oob_mode.error,
    name: str | None = None,
) -> None:
    if reduce_op is not BY_NAME["add"] or any(scale != 1 for scale in scales or ()):
        raise refusal("dma_compute only adds, with every scale 1")
    if not 1 <= len(srcs) <= 16:
        raise refusal(f"dma_compute takes 1 to 16 sources, not {len(srcs)}")
    for src in srcs:
        _check("dma_compute", dst, src)
    if any(tensor.indirection and not _by_row(tensor) for tensor in (dst, *srcs)):
        raise refusal("dma_compute takes a vector_offset, but no scalar_offset")
    indirect = [src for src in srcs if _by_row(src)]
    terms = [src for src in srcs if src.allocation is not dst.allocation or not indirect]
    if (indirect or _by_row(dst)) and not (
        unique_indices and (len(srcs), len(indirect), len(terms)) == (2, 1, 1)
    ):
        raise refusal("dma_compute with vector_offset adds one source to dst, at unique indices")
    skip, location = _skips("dma_compute", oob_mode), kernel_line()

    def compute(out: Any, *views: Any) -> None:
        values = views[srcs.index(terms[0])]
        if isinstance(out, Rows):
            starts = _starts(out, skip, location, unique=True)
            if len(starts):
                sums = out.windows[starts]
                move(sums, widen(sums) + widen(values).reshape(dst.shape)[out.valid])
                out.windows[starts] = sums
        elif indirect:
            picked = np.full(out.shape, -0.0, np.float32)
            _gather(picked, values, skip, location)
            move(out, widen(out) + picked)
        else:
            total = widen(values).reshape(out.shape)
            for more in views[1:]:
                total = total + widen(more).reshape(out.shape)
            move(out, total)

    # Adding runs at half the copy rate.
    costs = [_cost(dst, src, min(_run_length(dst), _run_length(src)), 0.5) for src in terms]
    cost = costs[0]._replace(seconds=sum(each.seconds for each in costs))
    emit("dma_compute", cost, [dst], list(srcs), compute, partial=bool(indirect))
