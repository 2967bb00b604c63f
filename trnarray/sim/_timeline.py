"""What each engine did during a launch, and the same as events of a Chrome trace."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from . import _chip
from ._errors import Location

Spans = list[tuple[str, str, float, float, Location]]
"""Engine, instruction, start, duration and kernel line, for one block of straight-line code."""
Timeline = Sequence[Sequence[tuple[float, Spans]]]
"""For each core, the blocks that it ran and when each began."""

DMA_QUADRANTS = ("dma", "dma 32", "dma 64", "dma 96")
_ROWS = {
    "tensor": "Tensor",
    "vector": "Vector",
    "scalar": "Scalar",
    "gpsimd": "GpSimd",
    "dma": "DMA",
    **{group: f"DMA from partition {group[4:]}" for group in DMA_QUADRANTS[1:]},
    "sync": "Sync",
    "scalar sequencer": "Scalar, starting DMA",
}


class Launch(NamedTuple):
    """A kernel's place in a trace."""

    kernel: str
    start: float
    seconds: float
    timeline: Timeline


def _slice(name: str, process: int, row: int, start: float, end: float) -> dict[str, Any]:
    """Whole nanoseconds, so that rounding cannot make neighbours overlap."""
    begin, finish = round(start * 1e9), round(end * 1e9)
    times = {"ts": begin / 1e3, "dur": (finish - begin) / 1e3}
    return {"ph": "X", "name": name, "pid": process, "tid": row, **times}


def _label(kind: str, name: str, process: int, row: int = 0) -> dict[str, Any]:
    return {"ph": "M", "name": kind, "pid": process, "tid": row, "args": {"name": name}}


def chrome_events(launches: Iterable[Launch]) -> Iterator[dict[str, Any]]:
    """Yield a row of launches, and a row for each engine of each core."""
    yield _label("process_name", "Launches (modelled)", 1)
    yield _label("thread_name", "Kernels", 1, 1)
    rows: dict[tuple[int, str], list[tuple[float, float, str, Location]]] = defaultdict(list)
    for kernel, launched, total, timeline in launches:
        yield _slice(kernel, 1, 1, launched, launched + total)
        for core, blocks in enumerate(timeline):
            for began, spans in blocks:
                origin = launched + _chip.KERNEL_SECONDS + began
                for engine, name, start, seconds, location in spans:
                    rows[core, engine].append((origin + start + seconds, seconds, name, location))
    for core in sorted({core for core, _ in rows}):
        yield _label("process_name", f"Core {core} (modelled)", core + 2)
    for (core, engine), work in rows.items():
        process, row, free = core + 2, 10 * (core + 1) + list(_ROWS).index(engine), 0.0
        yield _label("thread_name", _ROWS[engine], process, row)
        for end, seconds, name, (file, line) in sorted(work):
            # Transfers interleave, but slices of a row may not: each shows from the last one's end.
            event = _slice(name, process, row, max(end - seconds, free), end)
            yield event | {"args": {"line": f"{os.path.basename(file)}:{line}"}}
            free = end
