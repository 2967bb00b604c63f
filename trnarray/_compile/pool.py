"""The queue of programs to compile. Real processes work it off, or a model of them."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._runtime.base import Program

if TYPE_CHECKING:
    from .._tiles.texts import Text

MOST_WORKERS = 8
WORKER_BYTES = 8 << 30
IDLE_SECONDS = 60.0
"""A worker that has had nothing to do for this long ends, and gives its memory back."""


def worker_count(processors: int, memory_bytes: int) -> int:
    """Return how many workers may run: they leave half of the machine to the script."""
    return max(1, min(MOST_WORKERS, processors // 2, memory_bytes // 2 // WORKER_BYTES))


def texts_of(programs: Iterable[Program]) -> list[Text]:
    """Return the texts that these programs name by digest. They last while they are held."""
    from .._tiles.texts import look_up, publish  # Work on the cpu loads no part of a kernel.

    found = []
    for constant in {c for program in programs for c in program[1] if type(c) is str}:
        with suppress(KeyError):
            found.append(publish(look_up(constant)))
    return found


@dataclass(slots=True)
class Job:
    """A program to compile. `urgency` is the host time that has been lost for lack of it."""

    program: Program
    texts: list[Text]
    urgency: float


class Pool(ABC):
    """Compiles each program once, the most urgent first."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.outcomes: dict[Program, str | None] = {}
        """The programs that are done, each with its failure if it had one."""
        self.jobs: dict[Program, Job] = {}
        """Those that are queued or under way."""
        self._queue: dict[Program, Job] = {}
        self._changed = threading.Condition()

    def is_done(self, program: Program) -> bool:
        """Return whether `program` has been compiled, or has failed."""
        return program in self.outcomes

    def request(self, programs: Iterable[Program], urgency: float) -> None:
        """Queue whichever of `programs` are not done, and return at once."""
        with self._changed:
            for program in programs:
                if job := self.jobs.get(program):
                    job.urgency = max(job.urgency, urgency)
                elif not self.is_done(program):
                    job = Job(program, texts_of([program]), urgency)
                    self.jobs[program] = self._queue[program] = job
            if self._queue:
                self._dispatch()

    def _take(self) -> Job:
        return self._queue.pop(max(self._queue.values(), key=lambda job: job.urgency).program)

    def _finish(self, job: Job, failure: str | None) -> None:
        self.outcomes[job.program] = failure
        del self.jobs[job.program]

    @abstractmethod
    def start(self) -> None:
        """Start the workers, for jobs that are likely to come."""

    @abstractmethod
    def _dispatch(self) -> None:
        """Set free workers to the queue."""

    @abstractmethod
    def wait(self, programs: Collection[Program]) -> None:
        """Return when `programs`, which have been requested, are done."""

    @abstractmethod
    def has_met(self, work: str) -> bool:
        """Return whether an earlier run has compiled for this kind of work."""

    @abstractmethod
    def note_met(self, work: str) -> None:
        """Tell later runs that this one has."""
