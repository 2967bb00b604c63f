"""The chip's memories, and the blocks of them that kernels allocate."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

from . import _chip
from ._errors import Location

Region = tuple[int, int, int, int]  # First and end partition, first and end byte within each.


class Memory(enum.StrEnum):
    """Where an allocation lives."""

    sbuf = enum.auto()
    psum = enum.auto()
    private_hbm = enum.auto()
    shared_hbm = enum.auto()
    register = enum.auto()


PARTITION_BYTES = {
    Memory.sbuf: _chip.SBUF_BYTES,
    Memory.psum: _chip.PSUM_BANKS * _chip.PSUM_BANK_BYTES,
}


@dataclass(eq=False, slots=True)
class Allocation:
    """A block of memory. It is live from item `first` to item `last` of the body that made it.

    Without a `scope` it lives for the whole launch.
    """

    memory: Memory
    on_chip: bool
    partitions: int
    pitch: int  # Bytes per partition. HBM counts as a single partition.
    scope: Any  # A `Body`, or None.
    location: Location
    slot: int
    address: tuple[int, int] | None = None  # Partition and byte, where the kernel chose them.
    first: int = -1
    last: int = -1
    needs_poison: bool = True

    @property
    def nbytes(self) -> int:
        return self.partitions * self.pitch

    @property
    def footprint(self) -> int:
        """Banks of PSUM, or bytes per partition of SBUF."""
        if self.memory is Memory.psum:
            return -(-self.pitch // _chip.PSUM_BANK_BYTES)
        return self.pitch
