"""Devices: `cpu`, `sim` and `neuron:N`."""

from __future__ import annotations

import functools
import re
import threading
import warnings
from collections.abc import Hashable
from typing import Any

from .._runtime import neuron
from .._runtime.base import Runtime
from .._runtime.discover import discover
from .cache import BoundedCache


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
        self.runtime = runtime
        self.lock = threading.RLock()
        self.has_pending_launches = False
        self.tables: BoundedCache[Any] = BoundedCache(max_bytes=256 << 20, max_entries=4096)
        self.compiled: BoundedCache[bool] = BoundedCache(max_bytes=0, max_entries=4096)
        """The calls that have run here, whose programs need no compiling again."""


ACCELERATORS: dict[Hashable, Accelerator] = {}
_connecting = threading.Lock()


def accelerator(device: Device) -> Accelerator:
    """Return the state of `sim` or `neuron:N`, connecting on first use."""
    if device not in ACCELERATORS:
        with _connecting:
            if device not in ACCELERATORS:
                ACCELERATORS[device] = Accelerator(device, _connect(device))
    return ACCELERATORS[device]


def _connect(device: Device) -> Runtime:
    if device == SIM:
        from .._runtime.model import ModelRuntime

        return ModelRuntime()
    return neuron.connect(int(device.partition(":")[2]))


def devices() -> tuple[Device, ...]:
    """Return the devices of this machine."""
    return CPU, SIM, *(Device(f"neuron:{index}") for index in range(discover().cores))


def as_device(name: object) -> Device:
    """Return the device called `name`, or raise if this machine does not have it."""
    if not isinstance(name, str) or not re.fullmatch(r"cpu|sim|neuron(:(0|[1-9]\d*))?", name):
        raise ValueError(f"unknown device {name!r}: expected 'cpu', 'sim', 'neuron' or 'neuron:N'")
    if name == CPU:
        return CPU
    device = Device("neuron:0" if name == "neuron" else name)
    if device not in ACCELERATORS and device != SIM and device not in devices():
        if cores := discover().cores:
            raise RuntimeError(f"there is no {device!r}: this process has {cores} logical cores")
        raise RuntimeError(
            f"there is no {device!r}: no Trainium chip or Neuron driver was found on this machine. "
            "On a Trn2 instance, install the driver (aws-neuronx-dkms) and then the SDK with: "
            f"{neuron.INSTALL}. Elsewhere, device 'sim' runs the same kernels on a model."
        )
    return accelerator(device).device


@functools.cache
def detected_device() -> Device:
    """Return `neuron:0` where it can be relied on, and otherwise `cpu`."""
    cores, untried = discover()
    if not cores:
        return CPU
    if untried:
        problem = f"{untried}. To try the kernels all the same, set TRNARRAY_DEVICE=neuron."
    else:
        try:
            return as_device("neuron")
        except RuntimeError as error:
            problem = str(error)
    warnings.warn(f"trnarray is using the CPU: {problem}", RuntimeWarning, stacklevel=2)
    return CPU
