"""Single instructions as expressions, and a loop, for the kernels of wide products.

Each function writes to `into`: a tile, or the dtype of a new one with a single free axis.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import T, Tensor, sbuf, spans, this_cores_share

_VECTOR = nisa.engine.vector


def _target(like: Tensor, into: Any) -> Tensor:
    if hasattr(into, "buffer"):
        return into
    return sbuf((like.shape[0], math.prod(like.shape[1:])), into)


def filled(shape: Sequence[int], value: float, dtype: Any = nl.float32) -> Tensor:
    """Return a new tile that holds `value` throughout."""
    tile_sb = sbuf(shape, dtype)
    nisa.memset(dst=tile_sb, value=value, engine=_VECTOR)
    return tile_sb


def pair(x: Tensor, op: Any, y: Tensor, into: Any = nl.float32) -> Tensor:
    """Return `x op y`."""
    dst = _target(x, into)
    nisa.tensor_tensor(dst=dst, data1=x, data2=y, op=op, engine=_VECTOR)
    return dst


def step(x: Tensor, *ops_and_constants: Any, into: Any = nl.float32) -> Tensor:
    """Return `x op0 a`, or `(x op0 a) op1 b`."""
    dst = _target(x, into)
    names = dict(zip(("op0", "operand0", "op1", "operand1"), ops_and_constants, strict=False))
    nisa.tensor_scalar(dst=dst, data=x, **names, engine=_VECTOR)
    return dst


def fused(x: Tensor, op0: Any, a: float, op1: Any, y: Tensor, into: Any = nl.float32) -> Tensor:
    """Return `(x op0 a) op1 y`."""
    dst = _target(x, into)
    nisa.scalar_tensor_tensor(dst=dst, data=x, op0=op0, operand0=a, op1=op1, operand1=y)
    return dst


def plus(x: Tensor, scale: float, y: Tensor, into: Any = nl.float32) -> Tensor:
    """Return `x * scale + y`."""
    return fused(x, nl.multiply, scale, nl.add, y, into)


def mapped(
    x: Tensor, scale: float = 1.0, bias: float | None = None, into: Any = nl.float32, op: Any = None
) -> Tensor:
    """Return `op(x * scale + bias)` from the Scalar Engine, which runs beside the Vector Engine.

    Into an integer tile, that rounds to nearest and saturates.
    """
    dst = _target(x, into)
    nisa.activation(dst=dst, op=op or nl.copy, data=x, scale=scale, bias=bias)
    return dst


def folded(x: Tensor, op: Any) -> Tensor:
    """Reduce the last axis of `x`."""
    dst = sbuf((x.shape[0], math.prod(x.shape[1:-1])), nl.float32)
    nisa.tensor_reduce(dst=dst, op=op, data=x, axis=(len(x.shape) - 1,))
    return dst


def part(x: Tensor, dtype: Any, parts: int, index: int) -> Tensor:
    """Return one of the `parts` pieces of each element of a tile with a single free axis."""
    return x.view(dtype).reshape((x.shape[0], x.shape[1], parts))[:, :, index]


def two_sum(large: Tensor, small: Tensor, scale: float = 1.0) -> tuple[Tensor, Tensor]:
    """Return `large + small * scale` rounded, and the error (Dekker).

    It is exact where `large` is a multiple of the other term's last place, even if it is smaller.
    """
    total = plus(small, scale, large)
    return total, plus(small, scale, pair(large, nl.subtract, total))


class Backlog:
    """Work that is issued a stage at a time, between other work, so that no engine waits for it.

    Each job is a generator that yields between its stages. Jobs take turns.
    """

    def __init__(self) -> None:
        self._jobs: deque[Iterator[None]] = deque()

    def add(self, job: Iterator[None]) -> None:
        self._jobs.append(job)

    def advance(self, stages: float = math.inf) -> None:
        """Issue this many stages, or all that are left."""
        while self._jobs and stages > 0:
            job, stages = self._jobs.popleft(), stages - 1
            for _ in job:
                self._jobs.append(job)
                break


def _trips(total: int, stride: int) -> int:
    return total // stride if total > 2 * stride else 0


def in_step(items: Sequence[T], total: int, stride: int, sweeps: int = 1) -> Iterator[T]:
    """Yield this core's share of `items`, each of which takes so many `sweeps`.

    Both cores must make the same trips, so the one with an item less makes its trips idly.
    """
    mine = this_cores_share(items)
    yield from mine
    missing = -(-len(items) // nl.num_programs(0)) - len(mine)
    if trips := _trips(total, stride):
        for _ in range(missing * sweeps):
            nl.fori_loop(0, trips, _idle)


def _idle(_: Tensor) -> None:
    filled((1, 1), 0.0)


def sweep(
    total: int,
    stride: int,
    cursors: Sequence[tuple[Tensor, int]],
    body: Callable[[Sequence[Tensor], int, int], None],
) -> None:
    """Call `body(bases, start, length)` over `total` positions, in a device loop if they are many.

    A cursor is a run-time base, and how far one position moves it.
    """
    bases = [base_sb for base_sb, _ in cursors]
    if looped := _trips(total, stride) * stride:
        moving = [sbuf((1, 1), nl.int32) for _ in cursors]
        jumps = [filled((1, 1), stride * move, nl.int32) for _, move in cursors]
        for at_sb, base_sb in zip(moving, bases, strict=True):
            nisa.tensor_copy(dst=at_sb, src=base_sb, engine=_VECTOR)

        def trip(_: Tensor) -> None:
            body(moving, 0, stride)
            for at_sb, jump_sb in zip(moving, jumps, strict=True):
                nisa.tensor_tensor(
                    dst=at_sb, data1=at_sb, data2=jump_sb, op=nl.add, engine=nisa.engine.gpsimd
                )

        nl.fori_loop(0, looped // stride, trip)
    for start, length in spans(total - looped, stride):
        body(bases, looped + start, length)
