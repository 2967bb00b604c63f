"""Compiling in other processes, with AWS's SDK in its compile-only mode.

Each worker has a thread here, so that the queue moves while the script is inside a long call.
"""

import atexit
import functools
import json
import os
import pickle
import selectors
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from .._runtime import neuron
from .._runtime.base import Program
from .._runtime.folders import PACKAGE
from .ledger import Ledger
from .pool import IDLE_SECONDS, WORKER_BYTES, Job, Pool, worker_count
from .progress import Progress

LONGEST_SECONDS = 600.0
"""For one program. Our largest should take 16 s."""
_LOG_BYTES = 400


def _environment(scratch: Path) -> dict[str, str]:
    environment = neuron.compiler_environment(scratch / "programs")
    # A trnarray that was found through `sys.path` alone is the one whose kernels are wanted.
    path = [str(PACKAGE.parent), environment.get("PYTHONPATH")]
    tools = [environment.get("PATH"), os.path.dirname(sys.executable)]
    return environment | {
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        "PATH": os.pathsep.join(filter(None, tools)),  # The SDK looks for neuronx-cc there.
        "TMPDIR": str(scratch),
    }


class _Worker:
    """A warden, its worker and their compiler: one process group, which Ctrl-C does not reach."""

    def __init__(self) -> None:
        self._scratch = scratch = Path(tempfile.mkdtemp(prefix="trnarray-"))
        warden = [sys.executable, "-I", "-S", Path(__file__).with_name("warden.py")]
        worker = [sys.executable, "-P", "-m", f"{__package__}.worker"]
        try:
            with (scratch / "log").open("wb") as log:
                self._process = subprocess.Popen(
                    list(map(str, [*warden, os.getpid(), WORKER_BYTES, scratch, *worker])),
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=_environment(scratch),
                    start_new_session=True,
                )
        except BaseException:
            shutil.rmtree(scratch)
            raise

    def compile(self, ledger: Ledger, job: Job) -> str | None:
        """Return the compiler's refusal, if any. Raise `ChildProcessError` if it gives none."""
        jobs, answers = self._process.stdin, self._process.stdout
        assert jobs and answers
        unsent = pickle.dumps((ledger, job.program, [text.content for text in job.texts]))
        deadline = time.monotonic() + LONGEST_SECONDS
        os.set_blocking(jobs.fileno(), False)  # A worker that hangs as it starts reads nothing.
        with selectors.DefaultSelector() as selector:
            selector.register(answers, selectors.EVENT_READ)
            selector.register(jobs, selectors.EVENT_WRITE)
            while ready := [key.fileobj for key, _ in selector.select(deadline - time.monotonic())]:
                if answers in ready:
                    break
                try:
                    unsent = unsent[jobs.write(unsent) or 0 :]
                except BrokenPipeError:
                    unsent = b""
                if not unsent:
                    selector.unregister(jobs)
            else:
                raise ChildProcessError(f"the compiler gave no answer in {LONGEST_SECONDS:.0f} s")
        try:
            answer = json.loads(answers.readline())
        except ValueError:
            answer = {"ended": "the compiler was killed"}
        if "ended" in answer:
            log = (self._scratch / "log").read_bytes()[-_LOG_BYTES:].decode(errors="replace")
            raise ChildProcessError(": ".join([answer["ended"], *log.strip().splitlines()[-1:]]))
        return answer["failure"]

    def kill(self) -> None:
        """End all of its processes."""
        if self._process.returncode is None:  # Until it is waited for, no other group has its id.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def close(self) -> None:
        """Do `kill`, from the thread that uses its pipes."""
        with self._process:
            self.kill()


class ProcessPool(Pool):
    """Workers start when there is work for them, and end with this process."""

    def __init__(self) -> None:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        super().__init__(worker_count(len(os.sched_getaffinity(0)), memory))
        neuron.choose_caches()
        self.ledger = Ledger(neuron.program_cache(), neuron.toolchain())
        self._looked_up: set[Program] = set()
        self._threads = self._busy = 0
        self._alive: set[_Worker] = set()
        self._process: int | None = os.getpid()
        atexit.register(self.close)

    def is_done(self, program: Program) -> bool:
        if program not in self._looked_up:
            self._looked_up.add(program)
            if self.ledger.has(program):
                self.outcomes[program] = None
        return program in self.outcomes

    def request(self, programs: Iterable[Program], urgency: float) -> None:
        if self._process == os.getpid():  # A forked child has the queue, but not its threads.
            super().request(programs, urgency)

    def start(self) -> None:
        if self._process == os.getpid():
            with self._changed:
                self._employ(self.workers)

    def _dispatch(self) -> None:
        self._changed.notify_all()
        self._employ(min(self.workers, self._busy + len(self._queue)))

    def _employ(self, count: int) -> None:
        while self._threads < count:
            threading.Thread(target=self._serve, name="trnarray compiler", daemon=True).start()
            self._threads += 1

    def _next(self) -> Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or not self._process, IDLE_SECONDS)
            if self._queue and self._process:
                self._busy += 1
                return self._take()
            self._threads -= 1
            return None

    def _serve(self) -> None:
        worker = None
        with suppress(OSError):  # It is tried again for a job, which then reports it.
            worker = self._hire()
        while job := self._next():
            try:
                worker = worker or self._hire()
                failure = worker.compile(self.ledger, job)
            except Exception as error:  # Whatever it is, someone may be waiting for this job.
                failure = f"the kernel {job.program[0]} was not compiled: {error}"
                self._dismiss(worker)
                worker = None
            with self._changed:
                self._finish(job, failure)
                self._busy -= 1
                self._changed.notify_all()
        self._dismiss(worker)

    def _hire(self) -> _Worker:
        with self._changed:
            if not self._process:
                raise ChildProcessError("the script is ending")
            self._alive.add(worker := _Worker())
        return worker

    def _dismiss(self, worker: _Worker | None) -> None:
        if worker:
            with self._changed:
                worker.close()
                self._alive.discard(worker)

    def wait(self, programs: Collection[Program]) -> None:
        def left() -> int:
            return sum(program in self.jobs for program in programs) if self._process else 0

        with self._changed, Progress(left()) as progress:
            while count := left():
                progress.show(count)
                self._changed.wait(0.25)

    def has_met(self, work: str) -> bool:
        return self.ledger.has_met(work)

    def note_met(self, work: str) -> None:
        self.ledger.note_met(work)

    def close(self) -> None:
        """End the workers at once. What they have finished is in the cache."""
        if self._process == os.getpid():
            with self._changed:
                self._process = None
                self._changed.notify_all()
                for worker in self._alive:
                    worker.kill()


@functools.cache
def shared_pool() -> Pool:
    """Return the pool of this process, which all of its cores share."""
    return ProcessPool()
