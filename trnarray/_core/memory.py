"""Device buffers, and the transfers and launches on them, each counted in the open profiles."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from .._runtime.base import Bytes, Handle
from . import costs, profile
from .device import Accelerator
from .dtypes import Values
from .settings import setting

GRANULE_WORDS = 512  # One complex128 for each of 128 partitions.


@dataclass(eq=False, slots=True)
class Buffer:
    """Flat int32 words on a device. It is `blank` if a launch that only timed has written it."""

    accelerator: Accelerator
    handle: Handle
    words: int
    blank: bool = False


def size_class(nbytes: int) -> int:
    """Return the words of a buffer for `nbytes`.

    A buffer's length is part of every program that takes it. With four lengths to a doubling,
    arrays of many sizes share few programs, and at most a fifth of a buffer is padding.
    """
    words = max(1, -(-nbytes // 4))
    step = max(GRANULE_WORDS, 1 << words.bit_length() >> 3)
    return -(-words // step) * step


def as_bytes(values: Values) -> Bytes:
    """Return the bytes of `values` in row-major order, without a copy if they lie that way."""
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def allocate(accelerator: Accelerator, words: int) -> Buffer:
    """Return an uninitialised buffer."""
    return Buffer(accelerator, accelerator.runtime.allocate(words), words)


def upload(accelerator: Accelerator, data: Bytes, words: int) -> Buffer:
    """Return a new buffer that starts with `data`."""
    handle = accelerator.runtime.upload(data, words)
    profile.charge(bytes_to_device=4 * words, modelled_seconds=costs.transfer_seconds(4 * words))
    return Buffer(accelerator, handle, words)


def constant(accelerator: Accelerator, values: Values) -> Buffer:
    """Return a buffer of just these few values, which is uploaded once while it stays in use."""
    data = as_bytes(values)
    words = -(-data.size // 4)
    buffer: Buffer = accelerator.tables.get(
        data.tobytes(), lambda: (upload(accelerator, data, words), 4 * words)
    )
    return buffer


def download(buffer: Buffer, into: Bytes) -> None:
    """Wait for the device, and fill `into` from the start of `buffer`."""
    if buffer.blank:
        raise RuntimeError("this array has no values: it was computed under config(values=False)")
    wait(buffer.accelerator)
    buffer.accelerator.runtime.download(buffer.handle, into)
    nbytes = 4 * buffer.words
    profile.charge(bytes_to_host=nbytes, modelled_seconds=costs.transfer_seconds(nbytes))


def wait(accelerator: Accelerator) -> None:
    """Wait for the launches that are under way."""
    if accelerator.has_pending_launches:
        accelerator.runtime.synchronize()
        accelerator.has_pending_launches = False
        profile.charge(waits=1, modelled_seconds=costs.WAIT_SECONDS)


def launch(
    kernel: str, writes: Sequence[Buffer], reads: Sequence[Buffer], *constants: Hashable
) -> None:
    """Start `kernel(*writes, *reads, *constants)`. Each of `writes` adopts what it returns."""
    accelerator = writes[0].accelerator
    runtime, buffers = accelerator.runtime, (*writes, *reads)
    blank = runtime.is_model and (not setting("values") or any(b.blank for b in buffers))
    launched = runtime.launch(
        kernel, [b.handle for b in writes], [b.handle for b in reads], constants, not blank
    )
    for buffer, handle in zip(writes, launched.written, strict=True):
        buffer.handle, buffer.blank = handle, blank
    accelerator.has_pending_launches = True
    profile.charge(
        launches=1,
        kernel_seconds=launched.seconds,
        modelled_seconds=launched.seconds + costs.LAUNCH_SECONDS,
    )
    profile.note_program((kernel, constants, *(b.words for b in buffers)), launched.compile_seconds)
