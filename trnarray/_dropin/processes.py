"""Forking. A core belongs to one process, so a worker inherits values and computes with NumPy."""

from .._context.late import api
from .._context.settings import set_config
from .._runtime.device import ACCELERATORS
from . import calls

_PATIENCE_SECONDS = 10


def before_fork() -> None:
    """Bring to the host whatever a child could otherwise not read."""
    if ACCELERATORS:
        api.compute_waiting()
    for accelerator in list(ACCELERATORS.values()):
        # Another thread's operation may be waiting for the very compiler that is being forked.
        if accelerator.lock.acquire(timeout=_PATIENCE_SECONDS):
            try:
                for buffer in list(accelerator.buffers):
                    storage = buffer.owner and buffer.owner()
                    if storage and not (buffer.blank or buffer.fault):
                        storage.read(storage.host)
            finally:
                accelerator.lock.release()


def in_child() -> None:
    """Leave the device to the parent."""
    set_config(placement="host")
    calls.stand_down()
