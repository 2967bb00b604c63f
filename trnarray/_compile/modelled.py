"""Compiling on a modelled clock, as the workers of a trn2.3xlarge would."""

import math
from collections.abc import Callable, Collection, Iterable

from .._context import clock
from .._runtime import costs
from .._runtime.base import Program
from .._runtime.model import compile_seconds
from .pool import IDLE_SECONDS, Job, Pool, worker_count


class ModelledPool(Pool):
    """`now` reads the clock, and `spend` puts it forward by a wait."""

    def __init__(self, now: Callable[[], float], spend: Callable[[float], None]) -> None:
        super().__init__(worker_count(costs.HOST_PROCESSORS, costs.HOST_BYTES))
        self._now, self._spend = now, spend
        self._free_since = [-math.inf] * self.workers
        self._running: list[tuple[float, Job]] = []

    def is_done(self, program: Program) -> bool:
        if program in self.jobs:
            self._advance(self._now())
        return program in self.outcomes

    def request(self, programs: Iterable[Program], urgency: float) -> None:
        self._advance(self._now())  # So that no job starts before it was asked for.
        super().request(programs, urgency)

    def start(self) -> None:
        self._advance(now := self._now())
        ready = now + costs.WORKER_START_SECONDS
        self._free_since = [ready if now - t > IDLE_SECONDS else t for t in self._free_since]

    def _dispatch(self) -> None:
        self._start(self._now())

    def _start(self, time: float) -> None:
        while self._queue and self._free_since:
            job, free = self._take(), self._free_since.pop()
            if time - free > IDLE_SECONDS:  # It has ended, or has never run.
                free = time + costs.WORKER_START_SECONDS
            with clock.counted_as(clock.UNCOUNTED):
                self._running.append((max(time, free) + compile_seconds(job.program), job))
        self._running.sort(key=lambda running: running[0])

    def _advance(self, time: float) -> None:
        while self._running and self._running[0][0] <= time:
            end, job = self._running.pop(0)
            self._finish(job, None)
            self._free_since.append(end)
            self._start(end)

    def wait(self, programs: Collection[Program]) -> None:
        start = end = self._now()
        while any(program in self.jobs for program in programs):
            end = max(end, self._running[0][0])
            self._advance(end)
        self._spend(end - start)

    def has_met(self, work: str) -> bool:
        return False

    def note_met(self, work: str) -> None:
        """There is no later run."""
