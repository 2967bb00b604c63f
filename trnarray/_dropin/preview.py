"""What Trainium would do for a script: its time, its dearest lines, and what stays on the host."""

import linecache
import os
import re
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from types import FrameType

from .._context.profile import Profile, Record
from .._runtime.costs import LOAD_SECONDS
from .callers import SCRIPT, TRNARRAY, kind_of

_SAMPLE_SECONDS = 0.005
_ROWS = 10
_SOURCE_WIDTH = 60


def _own_line(frame: FrameType | None) -> tuple[str, int] | None:
    """Return the script's innermost line, unless trnarray is at work for it."""
    while frame and (kind := kind_of(frame.f_globals)) is not TRNARRAY:
        if kind is SCRIPT:
            return frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return None


@contextmanager
def sampled() -> Iterator[dict[str, float]]:
    """Give the seconds that each line spends outside trnarray, which no profile sees."""
    seconds: dict[str, float] = defaultdict(float)
    thread, has_ended = threading.get_ident(), threading.Event()

    def sample() -> None:
        last = perf_counter()
        while not has_ended.wait(_SAMPLE_SECONDS):
            line, now = _own_line(sys._current_frames().get(thread)), perf_counter()
            if line:
                seconds[f"{os.path.basename(line[0])}:{line[1]}"] += now - last
            last = now

    sampler = threading.Thread(target=sample, name="trnarray preview", daemon=True)
    sampler.start()
    try:
        yield seconds
    finally:
        has_ended.set()
        sampler.join()


def _line(record: Record) -> str:
    """Return the lines of a record briefly: a fused chain may have several."""
    places = [place.rpartition(":") for place in record.line.split(", ")]
    numbers = sorted(int(number) for name, _, number in places if name and name == places[0][0])
    return f"{places[0][0]}:{numbers[0]}-{numbers[-1]}" if len(numbers) > 1 else record.line


def _source(line: str) -> str:
    """Return the text of the first of these lines."""
    name, _, numbers = line.partition(":")
    number = re.split("[-,]", numbers)[0]
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        file = str(names.get("__file__"))
        if os.path.basename(file) == name and kind_of(names) is SCRIPT and number.isdigit():
            text = linecache.getline(file, int(number)).strip()
            return text if len(text) <= _SOURCE_WIDTH else text[: _SOURCE_WIDTH - 3] + "..."
    return ""


def _table(rows: list[tuple[str, ...]], numbers: int) -> str:
    """Return aligned rows, whose first few columns are `numbers`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = (
        [
            cell.rjust(width) if column < numbers else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        for row in rows
    )
    return "\n".join(("  " + "  ".join(row)).rstrip() for row in aligned)


def _dearest_lines(records: list[Record], own: dict[str, float]) -> str:
    chip: dict[str, float] = defaultdict(float)
    host = defaultdict(float, own)
    for record in records:
        if type(record) is Record:  # The others are NumPy's work, which has been sampled.
            (chip if record.route == "nki" else host)[_line(record)] += record.seconds
    lines = sorted({*chip, *host}, key=lambda line: (-chip[line] - host[line], line))[:_ROWS]
    rows = [(f"{chip[line]:.3f}", f"{host[line]:.3f}", line, _source(line)) for line in lines]
    return _table([("chip s", "host s", "line", ""), *rows], 2)


def _host_work(records: list[Record]) -> str:
    groups: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for record in records:
        if record.route == "host":
            groups[_line(record), record.op].append(record)
    seconds = {key: sum(record.seconds for record in group) for key, group in groups.items()}
    rows: list[tuple[str, ...]] = [("host s", "calls", "line", "operation", "why")]
    for key in sorted(seconds, key=lambda key: -seconds[key])[:_ROWS]:
        reason = Counter(record.reason for record in groups[key]).most_common(1)[0][0]
        rows.append((f"{seconds[key]:.3f}", str(len(groups[key])), *key, reason))
    return _table(rows, 2) if groups else "  None of the work on large arrays."


def _runs(profile: Profile, first_run_loses: float | None) -> str:
    if first_run_loses is None:
        return "That is a first run, which starts with nothing compiled."
    seconds, loading = profile.estimated_seconds, profile.programs * LOAD_SECONDS
    return (
        f"First run: {seconds + first_run_loses:.3f} s, as the host works on while others compile. "
        "--cold plays it through.\n"
        f"Later runs: {seconds + loading:.3f} s, with {loading:.1f} s to load "
        f"{profile.programs} programs. Compiling them is modelled at "
        f"{profile.compile_seconds:.0f} s of one processor."
    )


def report(profile: Profile, own: dict[str, float], first_run_loses: float | None) -> str:
    """Return the preview of a run that has ended. `own` is what `sampled` gave.

    `first_run_loses` is the further time of a first run, or None if this was one.
    """
    ours = profile.host_seconds + profile.planning_seconds
    rest = max(0.0, profile.estimated_seconds - profile.device_seconds - ours)
    moved = (profile.bytes_to_device + profile.bytes_to_host) / 1e6
    parts = [
        (profile.device_seconds, f"modelled: {profile.launches:,} launches, {moved:,.0f} MB moved"),
        (profile.host_seconds, "measured: trnarray's work on the host"),
        (profile.planning_seconds, "measured: planning, once for each shape"),
        (rest, "measured: the script's own Python, NumPy, SciPy and other libraries"),
    ]
    return "\n".join(
        [
            f"Estimated time with one Trainium2 core: {profile.estimated_seconds:.3f} s",
            _table([(f"{seconds:.3f} s", what) for seconds, what in parts], 1),
            _runs(profile, first_run_loses),
            "\nThe lines that cost most. The chip's time includes our Python around its launches:",
            _dearest_lines(profile.records, own),
            "\nWhat stayed on the host, and why:",
            _host_work(profile.records),
            "\nThe chip's times are modelled, not measured. The host's are this machine's.",
        ]
    )
