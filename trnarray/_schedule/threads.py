"""The threads on which the host works through large arrays."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

_MOST = 8  # By then the memory is the limit.
_THREAD_BYTES = 16 << 20  # Less work than moving these does not repay waking a thread.


def is_main_thread() -> bool:
    """Other threads work alone: a program that has them, such as Dask, is parallel already."""
    return threading.current_thread() is threading.main_thread()


def thread_count() -> int:
    """Return how many threads may work now, by the process's cores and `OMP_NUM_THREADS`."""
    if not is_main_thread():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(_MOST, cores or 1, (limit.isdecimal() and int(limit)) or _MOST)


def threads_for(effort: int) -> int:
    """Return the threads for work that takes as long as moving so many bytes."""
    return min(thread_count(), effort // _THREAD_BYTES) if effort >= 2 * _THREAD_BYTES else 1


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST - 1, "trnarray")


if hasattr(os, "register_at_fork"):  # A child has none of the threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_parallel(work: Callable[[int], None], parts: int) -> None:
    """Call `work` for each part at once. No part is still running when this returns or raises."""
    started: list[Future[None]] = []
    try:
        for part in range(1, parts):
            try:
                started.append(_pool().submit(work, part))
            except RuntimeError:  # The interpreter is shutting down.
                work(part)
        work(0)
    finally:
        if started:
            wait(started)
    for future in started:
        future.result()


def map_cuts(function: Callable[[slice], T], length: int, step: int) -> list[T]:
    """Return `function` of each run of `step` among `length`, computed on all the threads."""
    cuts = [slice(start, min(start + step, length)) for start in range(0, length, step)]
    parts, modes = min(thread_count(), len(cuts)), np.geterr()
    results: list[Any] = [None] * len(cuts)

    def work(part: int) -> None:
        with np.errstate(**modes):
            for at in range(len(cuts) * part // parts, len(cuts) * (part + 1) // parts):
                results[at] = function(cuts[at])

    in_parallel(work, parts)
    return results
