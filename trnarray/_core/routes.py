"""What a device route is written with. These work inside `Plan.run`, on the operation's device.

A route may also call any operation or public function: there, every one of them takes its own
device route, and only those that fall back to the host get a record.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import costs, memory, profile, strided
from .array import Array
from .convert import adopt
from .device import accelerator
from .dispatch import describe
from .dtypes import Values
from .errors import Declined
from .layout import Layout
from .memory import Buffer
from .op import Op, Plan
from .settings import setting


def empty(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """Return an uninitialised row-major array that exists only on the device."""
    x = placeholder(shape, dtype)
    x._held.written_on_device(x._held.on_device(overwrite=True))
    return x


def placeholder(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """Return a row-major array to plan with, in place of a result. Its memory is never touched."""
    return adopt(np.empty(shape, dtype), setting("device"))


def plan(op: Op, /, *operands: Any, **params: Any) -> Plan:
    """Return the plan of another operation, as a part of one's own."""
    if op.device is None:
        raise Declined(f"no kernel for {op.name}")
    return op.device(*operands, **params)


def combined(run: Callable[[], Any], parts: Sequence[Plan]) -> Plan:
    """Return a plan that does `run`, and costs what `parts` do together."""
    return Plan(
        run,
        sum(part.seconds for part in parts),
        sum(part.launches for part in parts),
        sum(part.waits for part in parts),
    )


def layout(x: Array) -> Layout:
    """Return where `x` lies in its buffer, in bytes."""
    return x._held.layout(x._view)


def restride(x: Array, function: Callable[[Values], Values]) -> Array:
    """Return the view of `x` that `function` takes of an ndarray. It must not read or copy."""
    return Array._make(function(x._view), x._storage, False)


def shares_buffer(x: Array, y: Array) -> bool:
    """Return whether two arrays view one storage, which a launch cannot both write and read."""
    return x._storage is y._storage


def constant(values: Values) -> Buffer:
    """Return a buffer with a few scalars or offsets. They are data, so they compile nothing."""
    return memory.constant(accelerator(setting("device")), values)


def table(key: Hashable, build: Callable[[], Values]) -> Array:
    """Return a read-only array that is built and uploaded once, while a bounded cache keeps it."""

    def upload() -> tuple[Array, int]:
        x = adopt(np.array(build(), order="C"), setting("device"))
        x._view.flags.writeable = False
        return x, 4 * x._held.on_device().words

    cached: Array = accelerator(setting("device")).tables.get(key, upload)
    return cached


def launch(
    kernel: str,
    writes: Sequence[Array],
    reads: Sequence[Array | Buffer],
    *constants: Hashable,
    overwrite: bool = False,
) -> None:
    """Start the kernel "module.function" of `trnarray/kernels` on both cores.

    It is called as `function(*writes, *reads, *constants)`, and returns `writes`. Each array
    arrives as its whole buffer of int32 words. `overwrite` promises that the launch writes every
    element of `writes` and reads none, which saves their upload.
    """
    sources = [x._held.on_device() if isinstance(x, Array) else x for x in reads]
    targets = [_target(x, overwrite) for x in writes]
    memory.launch(kernel, targets, sources, *constants)
    for x, buffer in zip(writes, targets, strict=True):
        x._held.written_on_device(buffer)


def _target(x: Array, overwrite: bool) -> Buffer:
    return x._held.on_device(overwrite=overwrite and x._held.is_covered_by(x._view))


def copy_into(dst: Array, src: Array) -> None:
    """Copy the bits of `src`, broadcast, to `dst`. Any two views will do, even overlapping ones."""
    if not dst.size:
        return
    if shares_buffer(dst, src):
        src = copied(src)
    source = layout(restride(src, lambda values: np.broadcast_to(values, dst.shape)))
    origin, target = src._held.on_device(), _target(dst, overwrite=True)
    strided.copy(target, layout(dst), origin, source)
    dst._held.written_on_device(target)


def plan_join(result: Array, parts: Sequence[tuple[Callable[[Values], Values], Array]]) -> Plan:
    """Plan a new array like the placeholder `result`, many parts to a launch.

    Each part is a function that takes a view of the result, and the array to copy there. The
    views are disjoint, and have the shapes and the dtype of their arrays.
    """
    parts = [part for part in parts if part[1].size]
    places = [restride(result, take) for take, _ in parts]
    views = [(layout(place), layout(x)) for place, (_, x) in zip(places, parts, strict=True)]

    def run() -> Array:
        joined = empty(result.shape, result.dtype)
        sources = [x._held.on_device() for _, x in parts]
        target = joined._held.on_device()
        strided.join(target, sources, views)
        joined._held.written_on_device(target)
        return joined

    launches = strided.join_launches(views)
    seconds = sum(strided.seconds(*pair) - costs.KERNEL_SECONDS for pair in views)
    return Plan(run, seconds + launches * costs.KERNEL_SECONDS, launches)


def copied(x: Array) -> Array:
    """Return a new row-major copy of `x`."""
    result = empty(x.shape, x.dtype)
    copy_into(result, x)
    return result


def is_dense(x: Array) -> bool:
    """Return whether `x` is row-major from the first byte of its buffer."""
    return x._view.flags.c_contiguous and layout(x).offset == 0


def dense(x: Array) -> Array:
    """Return `x` if it `is_dense`, and otherwise a copy that is."""
    return x if is_dense(x) else copied(x)


def copy_seconds(dst: Array | None, src: Array) -> float:
    """Estimate the kernel time of `copy_into(dst, src)`, or with None of `copied(src)`."""
    target = np.empty(src.shape, src.dtype) if dst is None else dst._view
    source = np.broadcast_to(src._view, target.shape)
    if not math.prod(target.shape):
        return 0.0
    return strided.seconds(*(Layout(0, v.shape, v.strides, v.itemsize) for v in (target, source)))


def wait_for(x: Array, assume: Any) -> Values:
    """Wait for a small result that steers the route. Under `values=False`, return `assume`."""
    buffer = x._held.buffer
    if buffer and buffer.blank:
        memory.wait(buffer.accelerator)
        return np.full(x.shape, assume, x.dtype)
    return x._values().copy()


def host_step(name: str, function: Callable[..., Any], *arrays: Array, seconds: float) -> Any:
    """Do a declared small part of a route on the host, such as a panel. `strict` allows it.

    `function` takes ndarrays, which it must not change, and its result is returned as it is.
    """
    result = function(*(x._values() for x in arrays))
    profile.charge(modelled_seconds=seconds)
    profile.record(name, describe(arrays), "host", "a host step of a device route", seconds)
    return result
