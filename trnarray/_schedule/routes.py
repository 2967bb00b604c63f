"""What a device route is written with. These work on the running operation's device.

A route may also call any operation or public function: there, every one of them takes its own
device route, and only those that fall back to the host get a record. A route is rehearsed
before it is placed, so it reads values only through `wait_for`, and changes only arrays.
"""

import math
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from .._array.array import Array
from .._array.convert import adopt
from .._array.dtypes import Values
from .._context import clock, profile
from .._context.settings import setting
from .._memory import memory
from .._memory.layout import Layout
from .._memory.memory import Buffer
from .._memory.storage import Storage
from .._runtime.cache import BoundedCache
from .._runtime.device import Stage, accelerator
from .plan import rehearse, spend

T = TypeVar("T")


def empty(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """Return an uninitialised row-major array that exists only on the device."""
    x = placeholder(shape, dtype)
    x._storage.allocate()
    return x


def placeholder(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """Return a row-major array to rehearse with. Its memory is never touched."""
    storage = Storage.blank(setting("device"), shape, dtype)
    return Array._make(storage.whole, storage, False)


def is_rehearsal() -> bool:
    """Return whether the route is only rehearsed, and so must change nothing outside its arrays."""
    return isinstance(setting("device"), Stage)


def seconds(route: Callable[..., Any], /, *operands: Any, **params: Any) -> float:
    """Return what `route(*operands, **params)` would take, by rehearsing it."""
    return rehearse(route, operands, params).seconds


def quickest(ways: Sequence[Callable[..., T]], /, *operands: Any) -> T:
    """Run on `operands` whichever of `ways` rehearses quickest.

    They are plain functions or partial ones, and take every array among the operands.
    """
    chosen, least = ways[0], math.inf
    for way in ways if len(ways) > 1 else ():
        if (found := rehearse(way, operands, {}, budget=least).seconds) < least:
            chosen, least = way, found
    return chosen(*operands)


def layout(x: Array) -> Layout:
    """Return where `x` lies in its buffer, in bytes."""
    return x._storage.layout(x._view)


def restride(x: Array, function: Callable[[Values], Values]) -> Array:
    """Return the view of `x` that `function` takes of an ndarray. It must not read or copy."""
    return Array._make(function(x._view), x._storage, False)


def shares_buffer(x: Array, y: Array) -> bool:
    """Return whether two arrays view one storage, which a launch cannot both write and read."""
    return x._storage is y._storage


def constant(values: Values) -> Buffer:
    """Return a buffer with a few scalars or offsets. They are data, so they compile nothing."""
    return memory.constant(accelerator(setting("device")), values)


def table(
    key: Hashable,
    shape: Sequence[int],
    dtype: DTypeLike,
    build: Callable[[], Any],
    cache: BoundedCache[Any] | None = None,
) -> Array:
    """Return a read-only array that is built and uploaded once, while a bounded cache keeps it."""
    if is_rehearsal():
        return empty(shape, dtype)
    device = setting("device")

    def make() -> tuple[Array, int]:
        x = adopt(np.array(build(), dtype, order="C").reshape(shape), device)
        x._view.flags.writeable = False
        return x, 2 * x.nbytes  # The host's copy and the device's.

    kept = accelerator(device).tables if cache is None else cache
    return kept.get((device, key, tuple(shape), np.dtype(dtype)), make)


def launch(
    kernel: str,
    writes: Sequence[Array],
    reads: Sequence[Array | Buffer],
    *constants: Hashable,
    seconds: float,
    overwrite: bool = False,
) -> None:
    """Start the kernel "module.function" of a `_kernels` folder on both cores.

    It is called as `function(*writes, *reads, *constants)`, and returns `writes`. Each array
    arrives as its whole buffer of int32 words. `overwrite` promises that the launch writes every
    element of `writes` and reads none, which saves their upload. `seconds` estimates the kernel.
    """
    sources = [x._storage.on_device() if isinstance(x, Array) else x for x in reads]
    targets = [_target(x, overwrite) for x in writes]
    memory.launch(kernel, targets, sources, *constants, seconds=seconds)
    for x, buffer in zip(writes, targets, strict=True):
        x._storage.written_on_device(buffer)


def _target(x: Array, overwrite: bool) -> Buffer:
    return x._storage.on_device(overwrite=overwrite and x._storage.is_covered_by(x._view))


def copy_into(dst: Array, src: Array) -> None:
    """Copy the bits of `src`, broadcast, to `dst`. Any two views will do, even overlapping ones."""
    from .._memory import strided  # Work on `cpu` loads no kernel.

    if not dst.size:
        return
    if shares_buffer(dst, src):
        src = copied(src)
    source = layout(restride(src, lambda values: np.broadcast_to(values, dst.shape)))
    origin, target = src._storage.on_device(), _target(dst, overwrite=True)
    strided.copy(target, layout(dst), origin, source)
    dst._storage.written_on_device(target)


def join(result: Array, parts: Sequence[tuple[Array, Array]]) -> Array:
    """Fill a new array, many parts to a launch. A part is a view of it, and what goes there.

    The views are disjoint, and have the shapes and the dtype of their sources.
    """
    from .._memory import strided

    parts = [part for part in parts if part[1].size]
    sources, target = [x._storage.on_device() for _, x in parts], result._storage.on_device()
    strided.join(target, sources, [(layout(place), layout(x)) for place, x in parts])
    result._storage.written_on_device(target)
    return result


def copied(x: Array) -> Array:
    """Return a new row-major copy of `x`."""
    result = empty(x.shape, x.dtype)
    copy_into(result, x)
    return result


def is_dense(x: Array) -> bool:
    """Return whether `x` is row-major from the first byte of its buffer."""
    return x._view.flags.c_contiguous and not x._storage.offset_of(x._view)


def dense(x: Array) -> Array:
    """Return `x` if it `is_dense`, and otherwise a copy that is."""
    return x if is_dense(x) else copied(x)


def wait_for(x: Array, assume: Any) -> Values:
    """Wait for a small result that steers the route. Under `values=False`, return `assume`."""
    buffer = x._storage.buffer
    if buffer and buffer.blank:
        memory.wait(buffer.accelerator)
        return np.full(x.shape, assume, x.dtype)
    return x._values().copy()


def host_step(
    name: str, function: Callable[[], T], *, seconds: float, assume: Callable[[], T] | None = None
) -> T:
    """Do a declared small part of a route on the host, such as a panel. `strict` allows it.

    A rehearsal counts `seconds` for it, and calls `assume` instead, if given, for a like result
    that steers the usual way.
    """
    if is_rehearsal():
        spend(seconds)
        return (assume or function)()
    clock.settle()
    start = time.perf_counter()
    result = function()
    clock.settle()
    with clock.counted_as(clock.UNCOUNTED):
        seconds = time.perf_counter() - start
        profile.record(name, "", "host", "a host step of a device route", seconds)
    return result
