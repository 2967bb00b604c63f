"""Devices: `cpu`, `sim` and `neuron:N`."""

from __future__ import annotations

import functools
import os
import re
import threading
import warnings
import weakref
from collections.abc import Hashable
from typing import Any

from . import neuron
from .base import NotReady, Runtime
from .cache import BoundedCache
from .discover import discover


class Device(str):
    """Where an array lives. It equals its name, and a name serves wherever a device does."""

    __module__ = "trnarray"
    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Device, (str(self),)


CPU = Device("cpu")
SIM = Device("sim")


class Accelerator:
    """The state of a device that runs kernels. `lock` is held while its memory is used."""

    def __init__(self, device: Device, runtime: Runtime) -> None:
        self.device = device
        self.is_model = runtime.is_model
        self._runtime: Runtime | None = runtime
        self.lock = threading.RLock()
        self.step = 0
        """Counts operations. Whatever the running one has used is not evicted."""
        self.buffers: weakref.WeakSet[Any] = weakref.WeakSet()
        self.claimed = 0
        """At least the bytes of `buffers`: it is recounted only when the memory seems full."""
        self.waits = 0
        self.has_pending_launches = False
        self.tables: BoundedCache[Any] = BoundedCache(max_bytes=256 << 20, max_entries=4096)
        self.programs: Any = None
        """On a real chip, which programs are compiled and probed."""
        self.launched: set[int] = set()
        """The hashes of the programs that this process has launched."""
        self.is_probing = False
        self._warned: set[Hashable] = set()

    @property
    def runtime(self) -> Runtime:
        """The runtime, which a forked child does not inherit from a real chip."""
        if self._runtime is None:
            raise RuntimeError(
                f"{self.device!r} cannot be used after a fork: it belongs to the parent process. "
                "Start workers with the 'spawn' or 'forkserver' method of multiprocessing."
            )
        return self._runtime

    def warn_once(self, topic: Hashable, problem: object) -> None:
        """Tell the user, once for each topic, that the host stands in for the device."""
        if topic not in self._warned and not isinstance(problem, NotReady):
            self._warned.add(topic)
            warnings.warn(
                f"trnarray is using the host in place of {self.device!r}: {problem}. "
                "`python -m trnarray check` tries every kernel again and writes a bug report.",
                RuntimeWarning,
                stacklevel=2,
            )


class Stage(Device):
    """The device of one rehearsal, where launches are only counted."""

    __slots__ = ("accelerator",)
    accelerator: Accelerator


ACCELERATORS: dict[Hashable, Accelerator] = {}
_connecting = threading.Lock()
_cpu_lock = threading.RLock()
_held_over_fork = threading.local()
_inherited: list[object] = []  # Freeing the parent's buffers would call into its runtime.


def _before_fork() -> None:
    # The model survives a fork between operations. A chip's lock is not taken, because the SDK may
    # fork for a compile that its holder is waiting for.
    _held_over_fork.locks = [state.lock for state in list(ACCELERATORS.values()) if state.is_model]
    _held_over_fork.locks.append(_cpu_lock)
    for lock in _held_over_fork.locks:
        lock.acquire()


def _release_models() -> None:
    for lock in _held_over_fork.locks:
        lock.release()


def _after_fork_in_child() -> None:
    global _connecting
    _connecting = threading.Lock()
    _release_models()
    for state in ACCELERATORS.values():
        if not state.is_model:
            _inherited.extend(buffer.handle for buffer in state.buffers)
            state._runtime, state.lock = None, threading.RLock()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(
        before=_before_fork, after_in_parent=_release_models, after_in_child=_after_fork_in_child
    )


def accelerator(device: Device) -> Accelerator:
    """Return the state of `sim` or `neuron:N`, connecting on first use."""
    if state := ACCELERATORS.get(device):
        return state
    if isinstance(device, Stage):
        return device.accelerator
    with _connecting:
        if device not in ACCELERATORS:
            ACCELERATORS[device] = Accelerator(device, _connect(device))
    return ACCELERATORS[device]


def lock_of(device: Device) -> threading.RLock:
    """Return the lock that guards a device's memory, and the expressions that wait on it."""
    return _cpu_lock if device is CPU else accelerator(device).lock


def _connect(device: Device) -> Runtime:
    if device == SIM:
        from .model import ModelRuntime

        return ModelRuntime()
    return neuron.connect(int(device.partition(":")[2]))


def devices() -> tuple[Device, ...]:
    """Return the devices of this machine."""
    return CPU, SIM, *(Device(f"neuron:{index}") for index in range(discover().cores))


def as_device(name: object) -> Device:
    """Return the device called `name`, or raise if this machine does not have it."""
    if isinstance(name, Stage):
        return name
    name = name.strip().lower() if isinstance(name, str) else name
    if not isinstance(name, str) or not re.fullmatch(r"cpu|sim|neuron(:(0|[1-9]\d*))?", name):
        raise ValueError(f"unknown device {name!r}: expected 'cpu', 'sim', 'neuron' or 'neuron:N'")
    if name == CPU:
        return CPU
    device = Device("neuron:0" if name == "neuron" else name)
    if device not in ACCELERATORS and device != SIM and device not in devices():
        cores, unused = discover()
        if cores:
            raise RuntimeError(
                f"there is no {device!r}: this process has {cores} logical cores. It reserves "
                "them when it first uses one, as many as NEURON_RT_NUM_CORES says."
            )
        if unused:
            raise RuntimeError(f"there is no {device!r}: {unused}")
        raise RuntimeError(
            f"there is no {device!r}: no Trainium chip or Neuron driver was found on this machine. "
            "On a Trn2 instance, install the driver (aws-neuronx-dkms) and then the SDK with: "
            f"{neuron.INSTALL}. Elsewhere, device 'sim' runs the same kernels on a model."
        )
    return accelerator(device).device


@functools.cache
def detected_device() -> Device:
    """Return `neuron:0` where it can be relied on, and otherwise `cpu`."""
    cores, problem = discover()
    if not cores and not problem:
        return CPU
    if not problem:
        try:
            return as_device("neuron")
        except RuntimeError as error:
            problem = str(error)
    warnings.warn(f"trnarray is using the CPU: {problem}", RuntimeWarning, stacklevel=2)
    return CPU
