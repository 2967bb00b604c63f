"""The line that says why nothing is happening."""

import sys
import time
from contextlib import suppress

_LOG_SECONDS = 10.0


class Progress:
    """On a terminal it is rewritten and then erased. A log gets a new line now and then."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._started = self._next_log = time.monotonic()
        self._shown = ""

    def __enter__(self) -> "Progress":
        return self

    def show(self, left: int) -> None:
        """Say that this many programs are still to come."""
        now, done = time.monotonic(), self._total - left
        line = f"trnarray: compiling, {done} of {self._total} done, {now - self._started:.0f} s"
        with suppress(AttributeError, OSError, ValueError):  # The script may have closed it.
            if sys.stderr.isatty():
                self._shown = line
                print(f"\r{line}", end="", file=sys.stderr, flush=True)
            elif now >= self._next_log:
                self._next_log = now + _LOG_SECONDS
                print(line, file=sys.stderr, flush=True)

    def __exit__(self, *exception: object) -> None:
        if self._shown:
            print(f"\r{'':{len(self._shown)}}\r", end="", file=sys.stderr, flush=True)
