"""How the host describes the stages of a filter to its kernel."""

from collections.abc import Sequence
from typing import NamedTuple

OUT, EXTENDED, FIRST, SECOND, INPUT, TABLE = range(6)
"""The kernel's buffers. Successive sweeps write `FIRST` and `SECOND` in turn."""


class Copy(NamedTuple):
    """One transfer. A level is a count, with its stride in the target and in the source."""

    source: int
    to: int
    at: int
    levels: Sequence[Sequence[int]]


class Copies(NamedTuple):
    """Transfers into disjoint parts of one buffer."""

    target: int
    dtype: str
    by_core: Sequence[Sequence[Copy]]


class Block(NamedTuple):
    """What one partition loads or stores. A tap is an input's slot, and its row and column here."""

    buffer: int
    dtype: str
    parts: int
    rows: int
    width: int
    taps: Sequence[Sequence[int]] = ()


class Sweep(NamedTuple):
    """A formula over `tiles` tiles on each core, `group` of them in a trip of the device loop.

    The first block is the result. A block's rows are `pitch` elements from each other, and the
    blocks of a tile are `apart`. From `start` on, the table has a word for each slot of `scalars`,
    and then the offset of every block of every tile.
    """

    formula: str
    blocks: Sequence[Block]
    pitch: int
    apart: int
    tiles: int
    group: int
    scalars: Sequence[int]
    start: int
