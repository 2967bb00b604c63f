"""Loops, and work that is put off, for the kernels of wide products."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence

import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import T, Tensor, sbuf, spans, this_cores_share
from ...._tiles.steps import filled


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
            nisa.tensor_copy(dst=at_sb, src=base_sb, engine=nisa.engine.vector)

        def trip(_: Tensor) -> None:
            body(moving, 0, stride)
            for at_sb, jump_sb in zip(moving, jumps, strict=True):
                nisa.tensor_tensor(
                    dst=at_sb, data1=at_sb, data2=jump_sb, op=nl.add, engine=nisa.engine.gpsimd
                )

        nl.fori_loop(0, looped // stride, trip)
    for start, length in spans(total - looped, stride):
        body(bases, looped + start, length)
