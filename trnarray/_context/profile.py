"""Profiles: where each operation ran, why, and what it would cost on the chip."""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from types import FrameType
from typing import Any, Literal

from .._runtime.base import Launched, Program
from .context import CONTEXT, changed
from .late import api

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_TABLE_ROWS = 25


@dataclass(frozen=True, slots=True)
class Record:
    """One operation, or one fused chain of them. The wording of `op` and `reason` may change.

    `seconds` is its share of `modelled_seconds`, and `line` names the user's lines behind it.
    """

    op: str
    operands: str
    route: Literal["nki", "host"]
    reason: str
    seconds: float
    line: str

    def __str__(self) -> str:
        return f"{self.op}  {self.operands}  {self.route}  {self.reason}"


@dataclass(eq=False, repr=False)
class Profile:
    """What happened inside `with profile()`. The device's times are modelled, the host's measured.

    `kernel_seconds` is time on the chip. `modelled_seconds` adds launches, waits, transfers and
    `host_seconds`, one after another. Two costs are paid only once, and so stand apart:
    `planning_seconds` in each process, and `compile_seconds` on each machine. Under
    `config(cold=True)`, planning, loading programs and any wait for the compiler are included.
    """

    records: list[Record] = field(default_factory=list)
    launches: int = 0
    waits: int = 0
    bytes_to_device: int = 0
    bytes_to_host: int = 0
    kernel_seconds: float = 0.0
    modelled_seconds: float = 0.0
    host_seconds: float = 0.0
    """Host routes, and our own Python around every operation."""
    planning_seconds: float = 0.0
    """Rehearsing routes and writing programs, for shapes that the process had not met."""
    _sees_small_arrays: bool = True
    _uncounted_seconds: float = 0.0
    _started: float = field(default_factory=perf_counter)
    _ended: float | None = None
    _programs: dict[Program, float] = field(default_factory=dict)
    _launches: list[tuple[str, float, float, Any]] = field(default_factory=list)

    @property
    def device_seconds(self) -> float:
        """Kernels, launches, waits and transfers: the part that is the same in every run."""
        return self.modelled_seconds - self.host_seconds

    @property
    def estimated_seconds(self) -> float:
        """The whole block on a machine with a chip, planning and the user's own code included."""
        elapsed = (self._ended or perf_counter()) - self._started
        return elapsed - self._uncounted_seconds + self.device_seconds

    @property
    def programs(self) -> int:
        """The distinct programs among the launches. Each is one compile."""
        return len(self._programs)

    @property
    def compile_seconds(self) -> float:
        """An estimate of the time to compile those programs, on `sim`."""
        return sum(self._programs.values())

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the launches on `sim` as JSON for Perfetto, with a row for each engine."""
        from ..sim._timeline import Launch, chrome_events

        with open(path, "w", encoding="utf-8") as file:
            json.dump(
                {"traceEvents": list(chrome_events([Launch(*row) for row in self._launches]))}, file
            )

    def __repr__(self) -> str:
        return (
            f"{len(self.records)} operations, {self.launches} launches, {self.programs} programs; "
            f"{self.bytes_to_device:,} bytes to the device, {self.bytes_to_host:,} to the host; "
            f"modelled {self.modelled_seconds * 1e3:.3f} ms, "
            f"of which {self.kernel_seconds * 1e3:.3f} ms in kernels "
            f"and {self.host_seconds * 1e3:.3f} ms measured on the host"
        )

    def __str__(self) -> str:
        by_op = self._table("operation", lambda record: (record.op,))
        by_line = self._table("line, operation", lambda record: (record.line, record.op))
        return f"{by_op}\n\n{by_line}\n\n{self!r}" if self.records else repr(self)

    def _table(self, title: str, key: Callable[[Record], tuple[str, ...]]) -> str:
        groups: dict[tuple[str, str], list[Record]] = {}
        for record in self.records:
            groups.setdefault((" ".join(key(record)), record.route), []).append(record)
        ranked = sorted(groups.items(), key=lambda item: -sum(r.seconds for r in item[1]))
        rows = [(title, "route", "calls", "modelled ms", "why")]
        for (name, route), records in ranked[:_TABLE_ROWS]:
            milliseconds = 1e3 * sum(record.seconds for record in records)
            reason = Counter(record.reason for record in records).most_common(1)[0][0]
            rows.append((name, route, str(len(records)), f"{milliseconds:.3f}", reason))
        width = max(len(row[0]) for row in rows)
        lines = [f"{a:{width}}  {b:5}  {c:>6}  {d:>11}  {e}" for a, b, c, d, e in rows]
        if len(ranked) > _TABLE_ROWS:
            lines.append(f"and {len(ranked) - _TABLE_ROWS} cheaper rows, all in .records")
        return "\n".join(lines)


@contextmanager
def profile(*, small_arrays: bool = True) -> Iterator[Profile]:
    """Record the operations of this thread or task. Print the result for a table.

    Without `small_arrays`, those keep NumPy's speed and count in `estimated_seconds` alone.
    """
    api.compute_waiting()
    collected = Profile(_sees_small_arrays=small_arrays)
    try:
        with changed(profiles=(*CONTEXT.get().profiles, collected)):
            yield collected
            api.compute_waiting()
    finally:
        collected._ended = perf_counter()


def charge(**amounts: float) -> None:
    """Add to the counters of every open profile."""
    for collected in CONTEXT.get().profiles:
        for name, amount in amounts.items():
            setattr(collected, name, getattr(collected, name) + amount)


def note_launch(kernel: str, launched: Launched) -> None:
    """Tell every open profile what the model's engines did, before the launch is charged."""
    for collected in CONTEXT.get().profiles if launched.timeline else ():
        start = collected.modelled_seconds
        collected._launches.append((kernel, start, launched.seconds, launched.timeline))


def note_program(key: Program, compile_seconds: float) -> None:
    """Tell every open profile which program a launch ran."""
    for collected in CONTEXT.get().profiles:
        collected._programs[key] = compile_seconds


def user_line() -> str:
    """Return the innermost line on the stack outside trnarray, preferring the user's own code."""
    frame: FrameType | None = sys._getframe(1)
    library = None
    while frame:
        file = frame.f_code.co_filename
        if not file.startswith((PACKAGE, "<frozen")) and not file.endswith("contextlib.py"):
            line = f"{os.path.basename(file)}:{frame.f_lineno}"
            if "site-packages" not in file:
                return line
            library = library or line
        frame = frame.f_back
    return library or "trnarray"


def record(
    op: str,
    operands: str,
    route: Literal["nki", "host"],
    reason: str,
    seconds: float,
    line: str | None = None,
) -> None:
    """Add a record to every open profile."""
    if profiles := CONTEXT.get().profiles:
        entry = Record(op, operands, route, reason, seconds, line or user_line())
        for collected in profiles:
            collected.records.append(entry)
