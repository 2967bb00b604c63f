"""What the layers above may ask of an accelerator."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ..sim._timeline import Timeline

Bytes = NDArray[np.uint8]
Handle = Any  # A flat array of 32-bit words in the device's memory.
Program = tuple[Any, ...]
"""A kernel's name, its constants, and the words of each buffer."""


class OutOfMemory(MemoryError):
    """The device has no room for a buffer."""


class DeviceError(RuntimeError):
    """A compile, launch or transfer failed. The cause may be any call since the last wait."""

    kernel: str | None = None
    """The kernel that was being launched, if one was."""


class Unavailable(DeviceError):
    """A program cannot be launched. Nothing was started, so no buffer has changed."""

    def __init__(self, reason: str, kernel: str | None = None) -> None:
        super().__init__(reason)
        self.kernel = kernel


class NotReady(Unavailable):
    """A program is not compiled yet, and the work goes on without it. It is no fault."""

    program: Program | None = None
    """The program, if it was a launch that found it missing."""


def family_of(kernel: str | None) -> str | None:
    """Return the family of the kernel "module.function", which is its module."""
    return kernel and kernel.rpartition(".")[0]


class Launched(NamedTuple):
    """The buffers that a kernel returned, and the model's figures where it was the model."""

    written: Sequence[Handle]
    seconds: float = 0.0
    compile_seconds: float = 0.0
    timeline: "Timeline" = ()


class Runtime(Protocol):
    """Buffers cross this boundary whole. Any call may raise `OutOfMemory` or `DeviceError`."""

    is_model: bool
    capacity: int
    """The bytes that buffers may take in all."""
    versions: Mapping[str, str]
    """The software on which a kernel's behaviour depends."""

    def allocate(self, words: int) -> Handle:
        """Return an uninitialised buffer."""

    def upload(self, data: Bytes, words: int) -> Handle:
        """Return a new buffer that starts with `data`."""

    def download(self, handle: Handle, into: Bytes) -> None:
        """Wait for the buffer, and fill `into` from its start: all of it, or none on a failure."""

    def launch(
        self,
        kernel: str,
        written: Sequence[Handle],
        read: Sequence[Handle],
        constants: Sequence[Hashable],
        values: bool,
    ) -> Launched:
        """Start `kernel(*written, *read, *constants)`, named "module.function", on both cores."""

    def synchronize(self) -> None:
        """Wait for every launch."""
