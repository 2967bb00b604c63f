"""Device buffers, and the transfers and launches on them, each counted in the open profiles.

Everything here is called with the accelerator's lock held.
"""

import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from .._compile.lookup import programs_of
from .._compile.programs import Programs
from .._context import clock, profile
from .._context.settings import setting
from .._runtime import costs
from .._runtime.base import Bytes, DeviceError, Handle, Launched, OutOfMemory, Program
from .._runtime.device import SIM, Accelerator, Stage
from .layout import GRANULE_WORDS as GRANULE_WORDS
from .layout import Values
from .residence import size_class as size_class

T = TypeVar("T")

# On Trn2, a tensor of 4 GiB, or an access to 64 rows of 32 MiB, gives wrong data or aborts. Below
# 2 GiB neither can occur, and every offset fits an int32, even in bytes. This is the last size
# class below that.
MAX_WORDS = 7 << 26
TOO_LARGE = "an array of more than 1.75 GiB does not fit one device buffer"


class Owner(Protocol):
    """The storage whose device copy a buffer is."""

    buffer: "Buffer | None"
    pinned: bool
    last_used: int

    def evict(self) -> None: ...

    def before_launch(self, is_untried: bool) -> None: ...


@dataclass(eq=False, slots=True, weakref_slot=True)
class Buffer:
    """Flat int32 words on a device. It is `blank` if a launch that only timed has written it."""

    accelerator: Accelerator
    handle: Handle
    words: int
    blank: bool = False
    fault: str | None = None
    """Why the contents are lost, if they are."""
    written_after: int = -1
    """The accelerator's count of waits at the last write. The next wait vouches for that write."""
    owner: "weakref.ref[Owner] | None" = None

    def check(self) -> None:
        """Raise if the contents are lost."""
        if self.fault:
            raise RuntimeError(
                f"this array's values were lost on {self.accelerator.device!r}: {self.fault}. "
                "Compute it again, or assign to the whole of it."
            )


def as_bytes(values: Values) -> Bytes:
    """Return the bytes of `values` in row-major order, without a copy if they lie that way."""
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def _spoil(accelerator: Accelerator, buffers: Iterable[Buffer], error: DeviceError) -> None:
    for buffer in buffers:
        buffer.handle, buffer.fault = None, str(error)
    accelerator.tables.clear()


def _queued(accelerator: Accelerator, call: Callable[[], T], is_wait: bool = False) -> T:
    """Make a call that may report the failure of any earlier one, whose writes are then lost.

    The model queues nothing, so there only a wait speaks for other calls.
    """
    try:
        with clock.counted_as(clock.UNCOUNTED):
            return call()
    except DeviceError as error:
        if is_wait or not accelerator.is_model:
            recent = [b for b in accelerator.buffers if b.written_after == accelerator.waits]
            _spoil(accelerator, recent, error)
        raise


def _owner(buffer: Buffer) -> Owner | None:
    owner = buffer.owner and buffer.owner()
    return owner if owner and owner.buffer is buffer else None


def _evict(accelerator: Accelerator, nbytes: int) -> bool:
    """Free `nbytes`, least recently used first. If that cannot be done, free nothing."""
    idle = [
        (owner, 4 * buffer.words)
        for buffer in accelerator.buffers
        if (owner := _owner(buffer))
        and not (owner.pinned or buffer.blank or buffer.fault)
        and owner.last_used < accelerator.step
    ]
    if sum(size for _, size in idle) < nbytes:
        return False
    for owner, size in sorted(idle, key=lambda item: item[0].last_used):
        if nbytes <= 0:
            break
        owner.evict()
        nbytes -= size
    return True


def _claim(accelerator: Accelerator, words: int, make: Callable[[], Handle]) -> Buffer:
    """Return a buffer for the handle that `make` gives, once there is room."""
    if words > MAX_WORDS:
        raise OutOfMemory(TOO_LARGE)
    capacity = accelerator.runtime.capacity
    if accelerator.claimed + 4 * words > capacity:
        accelerator.claimed = 4 * sum(b.words for b in accelerator.buffers if not b.fault)
        excess = accelerator.claimed + 4 * words - capacity
        if excess > 0 and not _evict(accelerator, excess):
            raise OutOfMemory(f"the device's memory has no room for {4 * words:,} more bytes")
    while True:
        try:
            buffer = Buffer(accelerator, _queued(accelerator, make), words)
            break
        except OutOfMemory:  # Programs and other libraries use the same memory.
            if not _evict(accelerator, 1):
                raise
    accelerator.claimed += 4 * words
    accelerator.buffers.add(buffer)
    return buffer


def allocate(accelerator: Accelerator, words: int) -> Buffer:
    """Return an uninitialised buffer."""
    runtime: Any = accelerator.runtime
    is_timed = accelerator.device == SIM and not setting("values")
    make = runtime.reserve if is_timed else runtime.allocate
    return _claim(accelerator, words, lambda: make(words))


def upload(accelerator: Accelerator, data: Bytes, words: int) -> Buffer:
    """Return a new buffer that starts with `data`."""
    buffer = _claim(accelerator, words, lambda: accelerator.runtime.upload(data, words))
    buffer.written_after = accelerator.waits
    profile.charge(bytes_to_device=4 * words, modelled_seconds=costs.transfer_seconds(4 * words))
    return buffer


def constant(accelerator: Accelerator, values: Values) -> Buffer:
    """Return a buffer of just these few values, which is uploaded once while it stays in use."""
    data = as_bytes(values)
    words = -(-data.size // 4)
    if isinstance(accelerator.device, Stage):
        return allocate(accelerator, words)
    buffer: Buffer = accelerator.tables.get(
        data.tobytes(), lambda: (upload(accelerator, data, words), 4 * words)
    )
    return buffer


def download(buffer: Buffer, into: Bytes) -> None:
    """Wait for the device, and fill `into` from the start of `buffer`: all of it, or none."""
    buffer.check()
    if buffer.blank and not isinstance(buffer.accelerator.device, Stage):
        raise RuntimeError("this array has no values: it was computed under config(values=False)")
    wait(buffer.accelerator)
    runtime = buffer.accelerator.runtime
    _queued(buffer.accelerator, lambda: runtime.download(buffer.handle, into))
    nbytes = 4 * buffer.words
    profile.charge(bytes_to_host=nbytes, modelled_seconds=costs.transfer_seconds(nbytes))


def wait(accelerator: Accelerator) -> None:
    """Wait for the launches that are under way."""
    if accelerator.has_pending_launches:
        _queued(accelerator, accelerator.runtime.synchronize, is_wait=True)
        accelerator.has_pending_launches = False
        accelerator.waits += 1
        profile.charge(waits=1, modelled_seconds=costs.WAIT_SECONDS)


def _first_launch(programs: Programs, program: Program, start: Callable[[], Launched]) -> Launched:
    """Run a program that has not run yet, alone, so that a failure is its own."""

    def alone() -> Launched:
        launched = start()
        programs.accelerator.runtime.synchronize()
        return launched

    try:
        launched = _queued(programs.accelerator, alone)
    except DeviceError as error:
        programs.failures[program] = str(error)
        raise
    programs.note_loaded(program)
    return launched


def launch(
    kernel: str,
    writes: Sequence[Buffer],
    reads: Sequence[Buffer],
    *constants: Hashable,
    seconds: float,
) -> None:
    """Start `kernel(*writes, *reads, *constants)`. Each of `writes` adopts what it returns.

    `seconds` estimates the kernel's time, for a rehearsal and for the profile of a real chip.
    It raises `Unavailable`, with nothing changed, if the program is not compiled or not trusted.
    """
    accelerator = writes[0].accelerator
    runtime, buffers = accelerator.runtime, (*writes, *reads)
    for buffer in buffers:
        if buffer.fault:
            buffer.check()
    program = (kernel, constants, *[b.words for b in buffers])
    blank = runtime.is_model and (not setting("values") or any([b.blank for b in buffers]))
    programs = programs_of(accelerator)
    is_untried = bool(programs and programs.gates_launches and program not in programs.loaded)

    def start() -> Launched:
        return runtime.launch(
            kernel, [b.handle for b in writes], [b.handle for b in reads], constants, not blank
        )

    clock.settle(clock.HOST if hash(program) in accelerator.launched else clock.PLANNING)
    if programs and is_untried:
        programs.before_launch(program)
        wait(accelerator)
    is_started = False
    try:
        for buffer in writes:
            if owner := _owner(buffer):
                owner.before_launch(is_untried and not buffer.blank)
        for buffer in writes:
            buffer.written_after = accelerator.waits
        accelerator.has_pending_launches = is_started = True
        if programs and is_untried:
            launched = _first_launch(programs, program, start)
        else:
            launched = _queued(accelerator, start)
    except DeviceError as error:
        error.kernel = kernel
        _spoil(accelerator, writes if is_started else (), error)
        raise
    accelerator.launched.add(hash(program))
    for buffer, handle in zip(writes, launched.written, strict=True):
        buffer.handle, buffer.blank = handle, blank
    clock.settle()
    profile.note_launch(kernel, launched)
    seconds = launched.seconds or seconds
    profile.charge(
        launches=1, kernel_seconds=seconds, modelled_seconds=seconds + costs.LAUNCH_SECONDS
    )
    profile.note_program(program, launched.compile_seconds)
    clock.settle(clock.UNCOUNTED)
