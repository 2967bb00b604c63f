"""Split an operand into planes on the device, and remember them while it is unchanged."""

import itertools
import math
import threading
import weakref
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ...._array.array import Array
from ...._context.settings import setting
from ...._memory.storage import Storage
from ...._runtime import costs
from ...._schedule import routes
from . import tiling
from .scheme import BLOCK, Cut
from .tiling import cover, lane_seconds, pieces

CACHE_BYTES = 1 << 30
_CACHE_ENTRIES = 64
_RESIDENT_DEPTH = 4096  # Longer rows are loaded once for each of three passes.
_UNROLLED_DEPTH = 8192


class Planes(NamedTuple):
    """A split operand. `scales` has an exponent for each row of floats."""

    planes: Array
    scales: Array | None


class _Entry(NamedTuple):
    planes: Planes
    version: int
    last_use: int


class _Cache:
    """The planes most recently used. They go when their storage does, or has changed."""

    def __init__(self) -> None:
        self._entries: weakref.WeakKeyDictionary[Storage, dict[Hashable, _Entry]]
        self._entries = weakref.WeakKeyDictionary()
        self._clock = itertools.count()
        self._lock = threading.Lock()

    def find(self, storage: Storage, key: Hashable) -> Planes | None:
        with self._lock:
            entries = self._entries.get(storage, {})
            if key not in entries or entries[key].version != storage.version:
                return None
            if any(x is not None and x._storage.is_lost for x in entries[key].planes):
                return None
            entries[key] = entries[key]._replace(last_use=next(self._clock))
            return entries[key].planes

    def keep(self, storage: Storage, key: Hashable, planes: Planes) -> None:
        with self._lock:
            entry = _Entry(planes, storage.version, next(self._clock))
            self._entries.setdefault(storage, {})[key] = entry
            held = [(s, k, e) for s, entries in self._entries.items() for k, e in entries.items()]
            room, places = CACHE_BYTES, _CACHE_ENTRIES
            for owner, name, entry in sorted(held, key=lambda item: -item[2].last_use):
                nbytes = 2 * entry.planes.planes.size
                if entry.version == owner.version and nbytes <= room and places:
                    room, places = room - nbytes, places - 1
                    continue
                del self._entries[owner][name]
                if not self._entries[owner]:
                    del self._entries[owner]


_cache = _Cache()


def _one_stride(shape: tuple[int, ...], strides: tuple[int, ...]) -> int | None:
    """Return the stride that walks all these axes in order, if there is one."""
    axes = [(count, stride) for count, stride in zip(shape, strides, strict=True) if count > 1]
    if any(outer != count * inner for (_, outer), (count, inner) in itertools.pairwise(axes)):
        return None
    return axes[-1][1] if axes else 0


class _Tiling(NamedTuple):
    """A chunk's length, the rows in a partition, and what one launch covers."""

    width: int
    fold: int
    matrices: int
    rows: int
    tiles: int


def _tile_count(units: int, side: int, fold: int) -> int:
    """Return the tiles for `units`, of which `side` fill the partitions once."""
    whole, rest = divmod(units, side * fold)
    return whole + (rest >= side) + (rest % side > 0)


class Operand:
    """A stack [..., rows, depth], to be multiplied along its last axis.

    A complex row counts as a real one of twice the length. With two `copies` it makes two rows,
    for the real and the imaginary part of the product.
    """

    def __init__(self, x: Array, copies: int = 1) -> None:
        self.is_shared = _one_stride(x.shape[:-2], x._view.strides[:-2]) == 0
        if self.is_shared:
            x = routes.restride(x, lambda values: values[(0,) * (x.ndim - 2)])
        self.array, self.copies = x, copies
        self.is_float = x.dtype.kind in "fc"
        self.batch, self.rows = math.prod(x.shape[:-2]), x.shape[-2] * copies
        depth = x.shape[-1] * (2 if x.dtype.kind == "c" else 1)
        self.block = min(depth, BLOCK)
        self.blocks = -(-depth // self.block)
        self.depth = self.block * self.blocks

    def nbytes(self, cut: Cut) -> int:
        """Return the size of the planes."""
        return 2 * self.batch * self.rows * self.depth * cut.planes

    def _key(self, cut: Cut) -> Hashable:
        return routes.layout(self.array), self.array.dtype, self.copies, cut, setting("values")

    def _stack(self, x: Array) -> Array | None:
        """Return `x` with three axes, if the kernel can read it where it lies."""
        shape, strides, size = x.shape, x._view.strides, x.dtype.itemsize
        rows, depth = shape[-2:]
        outer, flat = (_one_stride(shape[:end], strides[:end]) for end in (-2, -1))
        along_rows = depth == 1 or strides[-1] == size
        if along_rows and flat is not None:
            levels = (1, 0), (self.batch * rows, flat), (depth, size)
        elif outer is None:
            return None
        elif along_rows and rows >= BLOCK:
            levels = (self.batch, outer), (rows, strides[-2]), (depth, size)
        elif not along_rows and self.is_float and (rows == 1 or strides[-2] == size):
            levels = (self.batch, outer), (rows, size), (depth, strides[-1])
        else:
            return None
        counts, steps = zip(*levels, strict=True)
        if min(steps) < 0:
            return None
        return routes.restride(x, lambda values: as_strided(values, counts, steps))

    def _tiling(self, cut: Cut, stack: Array) -> _Tiling:
        batch, rows, depth = stack.shape
        is_turned = depth > 1 and stack._view.strides[2] != stack.dtype.itemsize
        packs_matrices = is_turned and batch > 1 and rows <= BLOCK
        width = 1024 if cut.planes * self.copies <= 16 else 512
        fold = max(1, min(width // self.depth, 64, batch * rows // (2 * BLOCK)))
        if not packs_matrices:
            fold = min(fold, max(1, rows // BLOCK))

        words = stack.dtype.itemsize // 4
        transposes = (words + 1) * fold * math.ceil(min(self.depth, width) / BLOCK) + 2 * words
        loads = (3 + is_turned * transposes) * (3 if self.depth > _RESIDENT_DEPTH else 1)
        chunks = math.ceil(min(self.depth, _UNROLLED_DEPTH) / width)
        turns = self.copies * fold * math.ceil(min(self.depth, width) * cut.planes / BLOCK)
        instructions = 25 + chunks * (loads + 18 + 6 * cut.digits + 3 * cut.rests + turns * 4 // 3)
        most = 2 * max(1, tiling.INSTRUCTIONS // instructions)  # Tiles in one launch.
        if packs_matrices:
            matrices = pieces(batch, most * fold * (BLOCK // rows))
            return _Tiling(width, fold, matrices, rows, _tile_count(matrices, BLOCK // rows, fold))
        height = pieces(rows, most * fold * BLOCK, BLOCK)
        tiles = _tile_count(height, BLOCK, fold)
        matrices = pieces(batch, max(1, most // tiles)) if height == rows else 1
        return _Tiling(width, fold, matrices, height, matrices * tiles)

    def _seconds(self, cut: Cut, tiles: _Tiling, launches: int) -> float:
        """Estimate one of so many launches."""
        passes = 2.0 * cut.digits
        if self.is_float:
            passes = 9 + 3 * cut.digits + 2 * cut.rests + 2 * cut.has_magnitudes
            passes += 6 * max(0, cut.digits // 2 - 2) + (self.copies - 1) * cut.planes / 2
            passes += 3 * (self.depth > _RESIDENT_DEPTH) + 5 * (self.depth > _UNROLLED_DEPTH)
        length = min(tiles.fold * self.depth, tiles.width)
        chunks = math.ceil(tiles.tiles / 2) * tiles.fold * self.depth / length
        moved = (self.nbytes(cut) + self.array.nbytes) / costs.HBM_BYTES_PER_SECOND
        return (
            max(chunks * lane_seconds(passes, length), moved / launches) + 2 * costs.KERNEL_SECONDS
        )

    def split(self, cut: Cut) -> Planes:
        """Return the planes, from the cache if the array has not changed since they were made."""
        storage, key = self.array._storage, self._key(cut)
        if not (planes := _cache.find(storage, key)):
            planes = self._launch(cut)
            if not routes.is_rehearsal():
                _cache.keep(storage, key, planes)
        return planes

    def _launch(self, cut: Cut) -> Planes:
        stack = self._stack(self.array)
        if stack is None:
            stack = self._stack(routes.copied(self.array))
        assert stack is not None
        offset, (batch, rows, depth), strides, itemsize = routes.layout(stack)
        width, fold, matrices, height, _ = tiles = self._tiling(cut, stack)
        unit = 4 if self.is_float else 1
        steps = (strides[0] if matrices > 1 else 0, *strides[1:], itemsize)
        layout = (matrices, height, depth, *(step // unit for step in steps))
        shared = layout, self.batch * self.rows, width, fold
        planes = routes.empty((self.nbytes(cut) // 2,), np.float16)
        scales = routes.empty((self.batch * self.rows,), np.float32) if self.is_float else None
        corners = list(itertools.product(cover(batch, matrices), cover(rows, height)))
        seconds = self._seconds(cut, tiles, len(corners))
        for matrix, row in corners:
            first = (matrix * rows + row) * self.copies
            source = (offset + matrix * strides[0] + row * strides[1]) // unit
            starts = np.array([source, first], np.int32)
            reads = stack, routes.constant(starts)
            if scales is None:
                is_bool = stack.dtype.kind == "b"
                routes.launch(
                    "wide_split.integers", [planes], reads, *shared, is_bool, seconds=seconds
                )
            else:
                constants = *shared, cut.digits, cut.rests, cut.planes, self.copies
                routes.launch(
                    "wide_split.floats", [planes, scales], reads, *constants, seconds=seconds
                )
        return Planes(planes, scales)
