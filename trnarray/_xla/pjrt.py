"""The PJRT device that runs programs, and the arrays that cross to and from it."""

import ctypes
import functools
import itertools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxlib import xla_client

from .._array.dtypes import Values
from .._memory.residence import address

_ALIGNMENT = 64  # XLA's CPU client shares host memory only at this alignment.
_loading = threading.Lock()
_numbers = itertools.count()
_PROCESS = os.getpid()


def is_inherited() -> bool:
    """Return whether this process is a fork, in which a client would wait for absent threads."""
    return os.getpid() != _PROCESS


def device(path: str | None, source: str) -> Any:
    """Return the first device of the plugin at `path`, which `source` named, or else the CPU."""
    if path is None:
        return jax.local_devices(backend="cpu")[0]
    if not path.strip():
        raise ValueError(f"jit: {source} is empty. Name a PJRT plugin library, or leave it unset.")
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise FileNotFoundError(f"jit: {source} names {path!r}, but there is no such file")
    with _loading:
        return _client(str(file)).local_devices()[0]


@functools.cache
def _client(path: str) -> Any:
    """Load a plugin under a name of our own, which leaves JAX's choice of backends alone."""
    try:
        library = ctypes.CDLL(path)
    except OSError as error:
        raise OSError(f"jit: the PJRT plugin cannot be loaded as a library: {error}") from None
    if not hasattr(library, "GetPjrtApi"):
        raise ValueError(f"jit: {path} is not a PJRT plugin: it does not export GetPjrtApi")
    name = f"trnarray_{next(_numbers)}"
    try:
        xla_client.load_pjrt_plugin_dynamically(name, path)
        xla_client.initialize_pjrt_plugin(name)
        return xla_client.make_c_api_client(name, {})
    except jax.errors.JaxRuntimeError as error:
        raise RuntimeError(f"jit: the PJRT plugin {path} did not start: {error}") from None


def platform(target: Any) -> str:
    """Return the name under which JAX lowers for a device."""
    return str(target.client.platform).replace("gpu", "cuda")


@contextmanager
def settings(platform: str) -> Iterator[None]:
    """Set JAX up for this thread and block only. On Neuron, its own indices must be 32-bit too."""
    with (
        jax.enable_x64(platform != "neuron"),
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def aligned_copy(values: Values) -> Values:
    """Return a row-major copy that the CPU client will use where it lies."""
    # NumPy's allocator asks for huge pages, which makes this copy quicker than XLA's own.
    memory = np.empty(values.nbytes + _ALIGNMENT, np.uint8)
    aligned = np.ndarray(values.shape, values.dtype, memory, -address(memory) % _ALIGNMENT)
    aligned[...] = values
    return aligned


class _Result:
    """Presents the memory of a result on the CPU, which nobody else holds, as writable."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (values.nbytes,),
            "data": (address(values), False),
        }


def receive(result: Any, target: Any, others: list[Values]) -> Values:
    """Wait for a result, and return it writable and sharing no memory with `others`."""
    values = np.asarray(result)
    shared = any(np.may_share_memory(values, other) for other in others)
    if platform(target) != "cpu" or shared or values.nbytes < 1 << 16:
        return np.array(values, order="C")
    return np.asarray(_Result(values)).view(values.dtype).reshape(values.shape)
