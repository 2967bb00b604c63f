"""Instructions that the two cores of a logical core run together."""

from collections.abc import Sequence
from typing import Any

from .._errors import kernel_line, refusal
from .._memory import Memory
from .._program import Barrier, recorder
from .._tensor import Tensor
from . import enums
from .accumulator import reducing_operator
from .dma import dma_copy
from .vector import tensor_tensor


def core_barrier(
    data: Tensor,
    cores: Sequence[int],
    engine: enums.engine = enums.engine.gpsimd,
    name: str | None = None,
) -> None:
    current = recorder()
    if current.cores != 2 or tuple(cores) != (0, 1) or data.buffer is not Memory.shared_hbm:
        raise refusal("core_barrier needs both cores, cores=(0, 1) and a tensor in shared_hbm")
    current.body.items.append(Barrier(kernel_line()))


def sendrecv(
    src: Tensor,
    dst: Tensor,
    send_to_rank: int,
    recv_from_rank: int,
    pipe_id: int,
    dma_engine: enums.dma_engine = enums.dma_engine.dma,
    name: str | None = None,
) -> None:
    """Swap tiles. Its cost is unknown, so it takes that of a swap through HBM with a barrier."""
    current = recorder()
    if current.cores != 2 or not send_to_rank == recv_from_rank == 1 - current.core:
        raise refusal("sendrecv needs both cores, each naming the other")
    if {src.buffer, dst.buffer} != {Memory.sbuf} or (src.size, src.dtype) != (dst.size, dst.dtype):
        raise refusal(f"sendrecv swaps like tiles in SBUF, not {src} and {dst}")
    if dma_engine is enums.dma_engine.gpsimd_dma and src.layout.free_size > 256:
        raise refusal("sendrecv: gpsimd_dma moves up to 256 elements a partition")
    mailboxes = current.allocate((2, *src.shape), src.dtype, Memory.shared_hbm)
    dma_copy(mailboxes[send_to_rank], src)
    current.body.items.append(Barrier(kernel_line()))
    dma_copy(dst, mailboxes[current.core])
    if current.body is not current.root:  # The next trip uses the same mailboxes.
        current.body.items.append(Barrier(kernel_line(), seconds=0.0))


def sendrecv_compute(
    src: Tensor,
    dst: Tensor,
    send_to_rank: int,
    recv_from_rank: int,
    reduce_op: Any,
    name: str | None = None,
) -> None:
    """Combine a tile with the other core's. This is modelled for tiles in SBUF alone."""
    op = reducing_operator("sendrecv_compute", reduce_op, ("add", "maximum", "minimum"))
    theirs = recorder().allocate(src.shape, src.dtype, Memory.sbuf)
    sendrecv(src, theirs, send_to_rank, recv_from_rank, pipe_id=0)
    tensor_tensor(dst, src, theirs, op, enums.engine.vector)
