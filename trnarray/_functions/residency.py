"""Public control over where data waits."""

from .._array.array import Array
from .._context.context import CONTEXT
from .._context.late import api
from .._memory import memory
from .._memory.storage import Storage
from .._runtime.device import ACCELERATORS, CPU


def _storages(name: str, arrays: tuple[Array, ...]) -> list[Storage]:
    for x in arrays:
        if not isinstance(x, Array):
            raise TypeError(f"{name}: expected trnarray arrays, got {type(x).__name__}")
    return [x._storage for x in arrays if x.device is not CPU]


def prefetch(*arrays: Array) -> None:
    """Upload arrays now, and keep them on the device until `release`. On `cpu` it does nothing.

    Raises `MemoryError` for an array that does not fit beside those that are kept already.
    """
    for storage in _storages("prefetch", arrays):
        storage.compute()
        with storage.accelerator.lock:
            storage.accelerator.step += not CONTEXT.get().in_route
            storage.on_device()
            storage.pinned = True


def release(*arrays: Array) -> None:
    """Let prefetched arrays leave the device. Their values stay as they are."""
    for storage in _storages("release", arrays):
        with storage.accelerator.lock:
            storage.pinned = False
            if storage.host_is_current:
                storage.drop_device_copy()


def synchronize() -> None:
    """Compute whatever waits, and wait for every launch. Raises `RuntimeError` if one failed."""
    api.compute_waiting(everywhere=True)
    for accelerator in list(ACCELERATORS.values()):
        with accelerator.lock:
            memory.wait(accelerator)
