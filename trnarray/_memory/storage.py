"""The memory of an array on an accelerator: a host copy, a device copy, and which is current.

The state is:

- `host_is_current`: whether the host copy can be read without the device.
- `buffer`: the device copy, if it is current apart from `_patches`, which are views that were
  written on the host since.
- `filler`: an element that, apart from `_patches`, is all that there is. Under `auto` the device
  copy of such an array is made there, so that `zeros` in a loop uploads nothing.
- `_loans`: views that NumPy or a DLPack consumer can reach. They may be written at any time, so
  they count as written before each use of the device, and are refreshed after each device write.
- `expression`: what will compute the values, if they exist nowhere yet.
- `compute_readers`: set while expressions may wait to read this. A write or an export calls it.
- `_edit`: how far the running operation has changed this storage, so that a failure can be undone.

Any call may be ended by a fault or by Ctrl-C. So each step leaves a state that is true as it is.
"""

from __future__ import annotations

import enum
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from .._context import clock
from .._context.settings import overridden, setting
from .._runtime import costs
from .._runtime.base import Bytes, DeviceError, OutOfMemory, Unavailable, family_of
from .._runtime.device import CPU, Accelerator, Device, accelerator, lock_of
from . import memory
from .layout import GRANULE_WORDS, Layout, Values, dense_layout, may_overlap_itself
from .reach import Borrowed, Lease, Span, unbroadcast
from .residence import Residence

_PIECE_SHARE = 8  # A view is moved alone if it is this many times smaller than its storage,
_SMALL_BYTES = 16 << 10  # and the storage is larger than this.
_FREE_PIECES = 8
_MAX_LOANS = 16
UNWATCHED_BYTES = 32 << 10
"""On `cpu`, nobody keeps track of who can reach memory this small."""


class Waiting(Protocol):
    """An expression, as the storage of its result sees it."""

    def compute(self) -> None: ...


class _Edit(enum.Enum):
    NONE = "no operation is running on the device"
    OPEN = "the operation has written nothing"
    UNDOABLE = "it has written, and the host copy still has the old values"
    FINAL = "it has written, and the old values are gone"


def _copy(target: memory.Buffer, to: Layout, source: memory.Buffer, at: Layout) -> None:
    from . import strided  # Work on `cpu` loads no kernel.

    strided.copy(target, to, source, at)


class Storage(Residence):
    """Bytes that any number of arrays view. A `view` argument is a NumPy view of `host`.

    The fast path makes one for every array that is sliced, so all else starts from these defaults.
    """

    buffer: memory.Buffer | None = None
    filler: Values | None = None
    expression: Waiting | None = None
    compute_readers: Callable[[Storage], None] | None = None
    pinned = False
    last_used = -1
    """The accelerator's step at which an operation last had this among its operands."""
    seconds_lost = 0.0
    """What staying on the host has cost; if negative, what staying on the device has."""
    _host: Bytes | None = None
    _accelerator: Accelerator | None = None
    _patches: Sequence[Values] = ()
    _loans: Sequence[tuple[Callable[[], object], Values]] = ()
    _lease: Callable[[], Lease | None] = type(None)
    _loans_are_stale = False
    _pieces_read = 0
    _edit = _Edit.NONE

    @classmethod
    def foreign(cls, device: Device, values: Values) -> Storage:
        """Return the storage of memory that its owner may read and write at any time.

        Arrays must view it through its `whole`, or else it counts as shared for good.
        """
        if device is CPU and values.nbytes <= UNWATCHED_BYTES:
            return cls(device, values)
        borrowed = Borrowed(values)
        storage = cls(device, np.asarray(borrowed).view(values.dtype))
        storage._loans = [(borrowed.is_reachable, storage.host)]
        return storage

    @property
    def host(self) -> Bytes:
        """The host copy."""
        if self._host is None:
            self._host = np.asarray(Span(self.whole))
        return self._host

    @property
    def destination(self) -> Values:
        """`whole`, to compute its expression into, though it has been made read-only since."""
        return self.whole if self.whole.flags.writeable else self.alias(self.whole, self.host)

    @property
    def accelerator(self) -> Accelerator:
        """The state of the device, which must not be `cpu`."""
        if self._accelerator is None:
            self._accelerator = accelerator(self.device)
        return self._accelerator

    @property
    def is_exposed(self) -> bool:
        """Whether others may write the memory unseen, so that reading it cannot be put off."""
        if self.device is CPU and self.whole.nbytes <= UNWATCHED_BYTES:
            return True
        return bool(self._lease() or (self._loans and any(alive() for alive, _ in self._loans)))

    @property
    def is_lost(self) -> bool:
        """Whether a failure has taken the only copy."""
        return not self.host_is_current and bool(self.buffer and self.buffer.fault)

    @property
    def can_roll_back(self) -> bool:
        """Whether the running operation could still be given up, and leave the old values."""
        return self._edit is not _Edit.FINAL

    @property
    def is_lent(self) -> bool:
        """Whether others hold so much of the memory that each use of the device uploads it."""
        loans = self._loans
        return bool(loans) and any(alive() and not self._is_piece(view) for alive, view in loans)

    def upload_seconds(self) -> float:
        """Return what a new device copy would cost."""
        if not self._is_made_on_device():
            return costs.transfer_seconds(4 * self.words)
        launches = 1 + len(self._patches)
        return launches * costs.LAUNCH_SECONDS + 8 * self.words / costs.HBM_BYTES_PER_SECOND

    def download_seconds(self, view: Values) -> float:
        """Return what `read(view)` would cost."""
        if self.host_is_current or not view.size:
            return 0.0
        if self.expression:
            self.compute()
            return self.download_seconds(view)
        if self.buffer and self.buffer.blank:  # There is nothing to read, so the work stays there.
            return math.inf
        view = unbroadcast(view)
        if self._moves_alone(view, self._pieces_read):
            return costs.LAUNCH_SECONDS + costs.WAIT_SECONDS + costs.transfer_seconds(view.nbytes)
        return costs.WAIT_SECONDS + costs.transfer_seconds(4 * self.words)

    # Expressions.

    def compute(self) -> None:
        """Give this its values, if they are still an expression."""
        while expression := self.expression:  # Another thread may update it in place meanwhile.
            expression.compute()

    def before_write(self) -> None:
        """Compute whatever a write must not overtake. Call it before taking the device's lock."""
        self.compute()
        if compute_readers := self.compute_readers:
            compute_readers(self)

    def note_readers(self, compute_readers: Callable[[Storage], None] | None) -> None:
        """Note that expressions wait to read this, or with None, that none does."""
        self.compute_readers = compute_readers
        self._note_if_plain()

    def computed_on_host(self) -> None:
        """Note that the expression's values are in the host copy."""
        self.host_is_current, self.expression, self.is_untouched = True, None, False
        self._note_if_plain()

    def _note_if_plain(self) -> None:
        is_alone = self.host_is_current and self.buffer is None and self.filler is None
        self.is_plain = is_alone
        if self.compute_readers:  # Last, since another thread may be adding a reader.
            self.is_plain = False

    # The host's side.

    def read(self, view: Values) -> None:
        """Make `view` current on the host."""
        self.compute()
        if self.host_is_current or not view.size:
            return
        with self.accelerator.lock, clock.counted_as(clock.HOST):
            self.collect_loans()
            self._fetch(unbroadcast(view))

    def peek(self) -> Bytes | None:
        """Return the current bytes for nothing, as only the model can; None if there are none."""
        if self.host_is_current:
            return self.host
        buffer = self.on_device() if self._patches else self.buffer
        assert buffer
        buffer.check()
        return None if buffer.blank else buffer.handle.view(np.uint8)[: self.nbytes]

    def write(self, view: Values) -> None:
        """Prepare for the host to write `view`. The lock must be held until it has."""
        if view.size:
            self.read(view)
            self._written_by_route_on_host()
            self._changed_on_host([view])

    def overwrite(self, view: Values, values: Values) -> None:
        """Assign to `view` on the host, without fetching what it held."""
        if not view.size:
            return
        with self.accelerator.lock:
            self.collect_loans()
            if not self.is_covered_by(view) and not self._moves_alone(view, len(self._patches)):
                self._fetch(self.host)
            self._written_by_route_on_host()
            try:
                view[...] = values
                self._changed_on_host([view])
            except BaseException:  # Half a write could show through a patch or a loan.
                view[...] = values
                self._changed_on_host([view])
                raise

    def written_unannounced(self, view: Values) -> None:
        """Take in a write of the fast path, which another thread's upload has overtaken."""
        if self.device is not CPU:
            with self.accelerator.lock:
                self._changed_on_host([view])

    def note_filled(self, element: Values) -> None:
        """Note that every element equals this one, if making a device copy so could be quicker."""
        if (
            self.device is not CPU
            and costs.transfer_seconds(self.nbytes) > 2 * costs.LAUNCH_SECONDS
        ):
            self.filler, self.is_plain = element, False

    def lend(self, view: Values) -> Values:
        """Return an ndarray that shares `view`, and stays current for as long as it lives."""
        self.before_write()
        if self.device is CPU and self.whole.nbytes <= UNWATCHED_BYTES:
            return view.view()
        if self.device is CPU:
            lease = self._standing_lease()
        else:
            with self.accelerator.lock:
                lease = self._new_lease(view)
        export = self.alias(view, np.asarray(lease))
        export.flags.writeable &= view.flags.writeable
        return export

    def _standing_lease(self) -> Lease:
        """On `cpu` it matters only whether any export lives, so they share one lease."""
        with lock_of(CPU):
            if not (lease := self._lease()):
                lease = Lease(self.host)
                self._lease = weakref.ref(lease)
        return lease

    def _new_lease(self, view: Values) -> Lease:
        """Lend `view`. Once there are many loans, all later ones share a lease on the whole."""
        if lease := self._lease():
            self.read(self.host)
            return lease
        lease, is_last = Lease(self.host), len(self._loans) >= _MAX_LOANS
        lent = self.host if is_last else unbroadcast(view)
        self.read(lent)
        if lent.size:
            self._loans = [*self._loans, (weakref.ref(lease), lent)]
        if is_last:
            self._lease = weakref.ref(lease)
        self.collect_loans()
        return lease

    def collect_loans(self) -> None:
        """Count whatever is lent as written on the host, and forget the loans that have ended."""
        if self._loans and not self._loans_are_stale:
            remaining = [loan for loan in self._loans if loan[0]()]
            self._changed_on_host([view for _, view in self._loans])
            self._loans = remaining

    # The device's side, all with the lock held.

    def use(self) -> None:
        """Count this as an operand of the running operation, which keeps it from eviction."""
        if self.last_used != (step := self.accelerator.step):
            self.collect_loans()
            self.last_used = step

    def on_device(self, *, overwrite: bool = False) -> memory.Buffer:
        """Return the current device copy; with `overwrite`, just a buffer of its length."""
        if self.expression:
            self.compute()
        self.use()
        buffer, self.is_plain = self.buffer, False
        if buffer and not (buffer.fault or self._patches or (overwrite and buffer.blank)):
            return buffer
        if overwrite:
            return memory.allocate(self.accelerator, self.words)
        try:
            return self._made_current()
        except Unavailable as error:  # Without the copy kernel, the whole array moves.
            self.accelerator.warn_once(family_of(error.kernel), error)
            self._fetch(self.host)
            self.drop_device_copy()
            self.is_plain = False
            return self._made_current()

    def allocate(self) -> None:
        """Give a new storage an uninitialised device copy, as its only one."""
        state = self.accelerator
        self.last_used, self.buffer = state.step, memory.allocate(state, self.words)
        self.buffer.owner, self.host_is_current, self.is_plain = weakref.ref(self), False, False

    def _made_current(self) -> memory.Buffer:
        buffer = self.buffer
        if buffer is None or (buffer.fault and self.host_is_current):
            if self._is_made_on_device():
                buffer, patches = self._filled(), self._patches
            else:
                buffer, patches = memory.upload(self.accelerator, self.host, self.words), []
            buffer.owner = weakref.ref(self)
            self.buffer, self._patches, self.filler = buffer, patches, None
        buffer.check()
        while self._patches:
            view = self._patches[-1]
            staged = memory.upload(self.accelerator, memory.as_bytes(view), -(-view.nbytes // 4))
            packed = dense_layout(view.shape, view.itemsize)
            with overridden(values=True):  # It stands for an upload, which always has values.
                _copy(buffer, self.layout(view), staged, packed)
            self._patches = self._patches[:-1]
        return buffer

    def begin(self) -> None:
        """Start an operation that may write this storage. It ends in `commit` or `roll_back`."""
        self._edit = _Edit.OPEN

    def before_launch(self, is_untried: bool) -> None:
        """Note that a launch is about to write the device copy."""
        if is_untried and (self._edit is _Edit.OPEN or self._patches):
            self._fetch(self.host)  # It may not compile, and a download costs less than compiling.
        if not self._patches:  # Applying a patch changes no value.
            self._start_writing()

    def written_on_device(self, buffer: memory.Buffer) -> None:
        """Adopt `buffer`, from `on_device`, which a launch has written."""
        self._start_writing()
        buffer.owner = weakref.ref(self)
        self._loans_are_stale = bool(self._loans)
        self.buffer, self.host_is_current, self._patches, self.filler = buffer, False, [], None
        self._pieces_read, self.is_plain, self.expression = 0, False, None
        self.version += 1

    def commit(self, written: Values | None) -> None:
        """End the operation, and show what it has `written` to those who hold the host memory."""
        if self._loans_are_stale and self._edit is not _Edit.OPEN:
            if self._edit is _Edit.UNDOABLE and written is not None:
                # Only these elements: other threads may be writing the rest through an export.
                self.alias(written, self.host)[...] = self._downloaded(written)
                self.host_is_current = True
            for _, view in self._loans:
                self._fetch(view)
            self._loans_are_stale = False
        self._edit = _Edit.NONE

    def roll_back(self, reason: str) -> None:
        """End a failed operation with the old values, or else with none."""
        if self._edit is _Edit.UNDOABLE:
            self.drop_device_copy()
            self.version += 1
        elif self._edit is _Edit.FINAL:
            lost = memory.Buffer(self.accelerator, None, self.words, fault=reason)
            self.buffer, self.host_is_current, self._patches = lost, False, []
            self._loans_are_stale = True
            self.version += 1
        self._edit = _Edit.NONE

    def evict(self) -> None:
        """Move back to the host."""
        self.collect_loans()
        self._fetch(self.host)
        self.drop_device_copy()

    def drop_device_copy(self) -> None:
        """Make the host copy the only one. It must be current."""
        self.buffer, self.host_is_current, self._patches, self.filler = None, True, [], None
        self._loans_are_stale = False
        self._note_if_plain()

    def _start_writing(self) -> None:
        if self._edit is _Edit.OPEN:
            self._edit = _Edit.UNDOABLE if self.host_is_current else _Edit.FINAL

    def _written_by_route_on_host(self) -> None:
        if self._edit is not _Edit.NONE:
            self._edit = _Edit.FINAL

    def _is_made_on_device(self) -> bool:
        return self.filler is not None and setting("placement") == "auto"

    def _filled(self) -> memory.Buffer:
        """Return a new buffer in which the copy kernel has repeated `filler`."""
        assert self.filler is not None
        row = np.full(4 * GRANULE_WORDS // self.filler.itemsize, self.filler)
        source = memory.constant(self.accelerator, row)
        buffer = memory.allocate(self.accelerator, self.words)
        rows = dense_layout((self.words // source.words, source.words), 4)
        with overridden(values=True):  # It stands for an upload, which always has values.
            _copy(buffer, rows, source, rows._replace(strides=(0, 4)))
        return buffer

    def _is_piece(self, view: Values) -> bool:
        return self.nbytes > max(_SMALL_BYTES, _PIECE_SHARE * view.nbytes - 1)

    def _moves_alone(self, view: Values, moved: int) -> bool:
        """Pieces take a launch each, until those `moved` have cost as much as the whole."""
        return (
            self._is_piece(view)
            and moved < _FREE_PIECES + costs.transfer_seconds(self.nbytes) / costs.LAUNCH_SECONDS
            and setting("placement") != "host"
            and self.is_aligned(view)
            and not may_overlap_itself(view)
        )

    def alias(self, view: Values, host: Bytes) -> Values:
        """Return `view` as it lies in another copy of the bytes."""
        offset = self.offset_of(view) if view.size else 0
        return np.ndarray(view.shape, view.dtype, host, offset, view.strides)

    def _piece(self, view: Values) -> Values | None:
        """Return the device's values of `view`, if it is worth moving alone and can be."""
        if not self._moves_alone(view, self._pieces_read):
            return None
        self._pieces_read += 1
        try:
            source = self.on_device()
            staged = memory.allocate(self.accelerator, -(-view.nbytes // 4))
            _copy(staged, dense_layout(view.shape, view.itemsize), source, self.layout(view))
        except OutOfMemory:
            return None
        except DeviceError as error:
            self.accelerator.warn_once(family_of(error.kernel), error)
            return None
        values = np.empty(view.shape, view.dtype)
        memory.download(staged, memory.as_bytes(values))
        return values

    def _whole(self) -> Bytes:
        """Return the current bytes in new memory."""
        assert self.buffer
        current = np.empty_like(self.host)
        memory.download(self.buffer, current)
        for patch in self._patches:
            self.alias(patch, current)[...] = patch
        return current

    def _downloaded(self, view: Values) -> Values:
        piece = self._piece(view) if view.size else view
        return self.alias(view, self._whole()) if piece is None else piece

    def _fetch(self, view: Values) -> None:
        if self.host_is_current:
            return
        self.is_untouched = False
        piece = self._piece(view)
        if self.host_is_current or self.buffer is None:  # Collecting the loans has fetched it.
            return
        if self._edit is _Edit.UNDOABLE:
            self._edit = _Edit.FINAL
        if piece is not None:
            self.alias(view, self.host)[...] = piece
            return
        if self._patches:
            self.host[...] = self._whole()
        else:
            memory.download(self.buffer, self.host)
        self.host_is_current, self.seconds_lost = True, 0.0

    def _changed_on_host(self, views: Sequence[Values]) -> None:
        self.version, self.is_untouched = self.version + 1, False
        if self.buffer is None and self.filler is None:
            self._note_if_plain()
            return
        if any(map(self.is_covered_by, views)):
            self.drop_device_copy()
            return
        new = [view for view in views if not any(patch is view for patch in self._patches)]
        self._patches = [*self._patches, *new]
        if not all(self._moves_alone(view, len(self._patches) - 1) for view in views):
            self._fetch(self.host)
            self.drop_device_copy()
