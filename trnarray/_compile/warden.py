"""Run a worker, and end it with all that it has started: `warden.py PARENT BYTES SCRATCH COMMAND`.

That happens when the parent or the worker has gone, or when they use too much memory. A process
apart does it, because the SDK may hang while it holds the interpreter's lock. It leads the process
group, imports nothing of trnarray, and writes its reason where the worker writes its answers.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_TURN_SECONDS = 0.5


def _resident_bytes() -> int:
    """Return the memory of this process group."""
    pages = 0
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):  # A process may end at any time.
            fields = file.read_bytes().rpartition(b")")[2].split()
            pages += int(fields[21]) * (int(fields[2]) == os.getpgrp())
    return pages * os.sysconf("SC_PAGE_SIZE")


def _watch(worker: subprocess.Popen[bytes], parent: int, most_bytes: int) -> str:
    while os.getppid() == parent:
        with suppress(subprocess.TimeoutExpired):
            status = worker.wait(_TURN_SECONDS)
            if status < 0:
                return f"the compiler was killed by signal {-status}"
            return f"the compiler ended with status {status}"
        if _resident_bytes() > most_bytes:
            return f"the compiler took more than {most_bytes / 2**30:.3g} GiB of memory"
    return "the script has ended"


def main(parent: str, most_bytes: str, scratch: str, *command: str) -> None:
    """Never return."""
    try:
        os.nice(10)
        with suppress(OSError):  # If the machine's memory runs out, the script is the last to go.
            Path("/proc/self/oom_score_adj").write_text("1000")
        worker = subprocess.Popen(command)
        reason = _watch(worker, int(parent), int(most_bytes))
        worker.kill()
        print(json.dumps({"ended": reason}), flush=True)
    finally:
        if os.getppid() != int(parent):
            shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
