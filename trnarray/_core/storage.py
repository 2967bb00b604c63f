"""The memory of an array on an accelerator: a host copy, a device copy, and which is current.

The state is:

- `host_is_current`: whether the host copy can be read without the device.
- `buffer`: the device copy, if it is current apart from `_patches`, which are small views that
  were written on the host since.
- `_loans`: views that NumPy or a DLPack consumer can reach. They may be written at any time, so
  they count as written before each use of the device, and are refreshed after each device write.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from .._runtime.base import Bytes
from . import costs, memory, strided
from .device import Device, accelerator
from .dtypes import Values
from .layout import Layout, address, dense_layout
from .settings import setting

_PIECE_SHARE = 8  # A view is moved alone if it is this many times smaller than its storage,
_SMALL_BYTES = 16 << 10  # and the storage is larger than this.
_FREE_PIECES = 8


class _Lease:
    """The owner of exported memory. NumPy keeps it alive through every view of the export."""

    def __init__(self, host: Bytes) -> None:
        self.host = host
        self.__array_interface__: dict[str, Any] = host.__array_interface__


class Storage:
    """Bytes that any number of arrays view. A `view` argument is a NumPy view of `host`."""

    def __init__(self, device: Device, host: Bytes, *, foreign: bool = False) -> None:
        self.device = device
        self.accelerator = accelerator(device)
        self.host = host
        self.host_is_current = True
        self.buffer: memory.Buffer | None = None
        self.pinned = False
        self.version = 0
        """Grows whenever the values may have changed."""
        self.lean = 0.0
        """Seconds forgone by staying put: positive for the device, negative for the host."""
        self._patches: list[Values] = []
        self._loans: list[tuple[Callable[[], object], Values]] = []
        self._loans_are_stale = False
        self._pieces = 0
        if foreign:
            self._loans.append((lambda: True, host))

    @property
    def words(self) -> int:
        """The length of the device copy."""
        return memory.size_class(self.host.size)

    @property
    def is_lent(self) -> bool:
        """Whether others hold so much of the memory that each use of the device uploads it."""
        return any(alive() and not self._is_piece(view) for alive, view in self._loans)

    def layout(self, view: Values) -> Layout:
        """Return where `view` lies in either copy."""
        return Layout(address(view) - address(self.host), view.shape, view.strides, view.itemsize)

    def is_covered_by(self, view: Values) -> bool:
        """Return whether writing all of `view` leaves no old byte."""
        return view.nbytes == self.host.size and view.flags.forc

    def download_seconds(self, view: Values) -> float:
        """Return what `read(view)` would cost."""
        if self.host_is_current or not view.size:
            return 0.0
        if self._moves_alone(view):
            return costs.LAUNCH_SECONDS + costs.WAIT_SECONDS + costs.transfer_seconds(view.nbytes)
        return costs.WAIT_SECONDS + costs.transfer_seconds(4 * self.words)

    def read(self, view: Values) -> None:
        """Make `view` current on the host."""
        if self.host_is_current or not view.size:
            return
        with self.accelerator.lock:
            self.collect_loans()
            self._fetch(view)

    def write(self, view: Values, *, overwrite: bool = False) -> None:
        """Prepare for the host to write `view`; with `overwrite`, every element of it."""
        if not view.size:
            return
        with self.accelerator.lock:
            if not overwrite:
                self.read(view)
            self._changed_on_host(view)

    def lend(self, view: Values) -> Values:
        """Return an ndarray that shares `view`, and stays current for as long as it lives."""
        with self.accelerator.lock:
            self.collect_loans()
            self.read(view)
            lease = _Lease(self.host)
            self._loans.append((weakref.ref(lease), view))
            self.collect_loans()
        export = self._alias(view, np.asarray(lease))
        export.flags.writeable &= view.flags.writeable
        return export

    def collect_loans(self) -> None:
        """Count whatever is lent as written on the host, and forget the loans that have ended."""
        if self._loans and not self._loans_are_stale:
            remaining = [loan for loan in self._loans if loan[0]()]
            for _, view in self._loans:
                self._changed_on_host(view)
            self._loans = remaining

    def refresh_loans(self) -> None:
        """Show the device's writes to those who hold the host memory."""
        if self._loans_are_stale:
            for _, view in self._loans:
                self._fetch(view)
            self._loans_are_stale = False

    def on_device(self, *, overwrite: bool = False) -> memory.Buffer:
        """Return the current device copy; with `overwrite`, just a buffer of its length."""
        if overwrite and (self.buffer is None or self.buffer.blank or self._patches):
            return memory.allocate(self.accelerator, self.words)
        if self.buffer is None:
            self.buffer = memory.upload(self.accelerator, self.host, self.words)
        while self._patches:
            view = self._patches[-1]
            staged = memory.upload(self.accelerator, memory.as_bytes(view), -(-view.nbytes // 4))
            packed = dense_layout(view.shape, view.itemsize)
            strided.copy(self.buffer, self.layout(view), staged, packed)
            self._patches.pop()
        return self.buffer

    def written_on_device(self, buffer: memory.Buffer) -> None:
        """Adopt `buffer`, from `on_device`, which a launch has written."""
        self.buffer, self.host_is_current = buffer, False
        self._patches.clear()
        self._loans_are_stale = bool(self._loans)
        self._pieces = 0
        self.version += 1

    def drop_device_copy(self) -> None:
        """Make the host copy the only one. It must be current, or about to be overwritten."""
        self.buffer, self.host_is_current = None, True
        self._patches.clear()

    def _is_piece(self, view: Values) -> bool:
        return self.host.size > max(_SMALL_BYTES, _PIECE_SHARE * view.nbytes - 1)

    def _moves_alone(self, view: Values) -> bool:
        """Pieces take a launch each, until they have cost as much as moving everything."""
        allowed = _FREE_PIECES + costs.transfer_seconds(self.host.size) / costs.LAUNCH_SECONDS
        return self._is_piece(view) and self._pieces < allowed and setting("placement") != "host"

    def _alias(self, view: Values, host: Bytes) -> Values:
        offset = self.layout(view).offset if view.size else 0
        return np.ndarray(view.shape, view.dtype, host, offset, view.strides)

    def _fetch(self, view: Values) -> None:
        if self.host_is_current or self.buffer is None or not view.size:
            return
        if self._moves_alone(view):
            self._pieces += 1
            staged = memory.allocate(self.accelerator, -(-view.nbytes // 4))
            packed = dense_layout(view.shape, view.itemsize)
            strided.copy(staged, packed, self.on_device(), self.layout(view))
            values = np.empty(view.shape, view.dtype)
            memory.download(staged, memory.as_bytes(values))
            self._alias(view, self.host)[...] = values
        else:
            newer = [(patch, patch.copy()) for patch in self._patches]
            memory.download(self.buffer, self.host)
            for patch, values in newer:
                self._alias(patch, self.host)[...] = values
            self.host_is_current, self.lean = True, 0.0

    def _changed_on_host(self, view: Values) -> None:
        self.version += 1
        if self.buffer is None or not view.size:
            return
        if self._moves_alone(view):
            if not any(patch is view for patch in self._patches):
                self._pieces += 1
                self._patches.append(view)
            return
        if not self.is_covered_by(view):
            self._fetch_around(view)
        self.drop_device_copy()

    def _fetch_around(self, view: Values) -> None:
        """Download everything but `view`, whose host values are the newer ones."""
        self._patches.append(view)
        try:
            self._fetch(self.host)
        finally:
            self._patches.pop()
