"""Calling scipy.fft, which is the host route of every transform."""

import functools
import os
import threading
from typing import Any

import numpy as np

from .._array.dtypes import BFLOAT16, Values

BACKEND_OFFERED = threading.Event()
"""Set once SciPy has been given our backend. Until then no call need step around it."""

_THREADED_ELEMENTS = 1 << 15  # From here, a second thread repays its start.


@functools.cache
def _scipy() -> Any:
    import scipy.fft

    return scipy.fft


@functools.cache
def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def call_scipy(
    name: str, x: Values, args: tuple[Any, ...], workers: int | None, *after: Any
) -> Values:
    """Call SciPy's own `name(x, *args, False, workers, *after)`, with threads if they pay."""
    module = _scipy()
    if workers is None and x.size >= _THREADED_ELEMENTS and module.get_workers() == 1:
        workers = min(_cores(), 2 * x.size // _THREADED_ELEMENTS)
    if x.itemsize == 2 and x.dtype == BFLOAT16:
        x = x.astype(np.float32)
    if not BACKEND_OFFERED.is_set():
        return getattr(module, name)(x, *args, False, workers, *after)
    with module.set_backend("scipy"):
        return getattr(module, name)(x, *args, False, workers, *after)
