"""The words of a Philox stream: on the host, in threads, and on the device."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Philox

from .._array.array import Array
from .._array.dtypes import DType
from .._runtime import costs
from .._schedule import routes
from .._schedule.threads import in_parallel, thread_count

_LANES = 256
_WIDTHS = (8, 128, 512)  # Blocks to a partition. The widest fills a bank of PSUM.
_TRIP_SECONDS = 85e-6, 0.6e-6  # For a trip of the kernel's loop: at least, and for each block.
_ROUNDS = 10
_KEY_STEPS = np.array([0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B], np.uint64)
_HEAD = 8  # Words before the first new block, for those that the generator has left over.
_CHUNK = 1 << 14  # Items that stay in the host's cache.
_PER_THREAD = 1 << 17


def _counter(state: Any) -> int:
    return int.from_bytes(state["state"]["counter"].astype("<u8").tobytes(), "little")


def rewinding(bits: Philox) -> Callable[[], Philox]:
    """Return a source of `bits` as it is now, since the host may repeat a draw that was timed."""
    start: Any = bits.state

    def source() -> Philox:
        if not routes.is_rehearsal():
            bits.state = start
        return bits

    return source


def skip(bits: Philox, count: int) -> int:
    """Leave `bits` as drawing `count` 64-bit words would, and return the last of them."""
    state: Any = bits.state
    if (beyond := count - (4 - state["buffer_pos"])) > 4:
        blocks = (beyond - 1) // 4
        counter = (_counter(state) + blocks) % (1 << 256)
        state["state"]["counter"] = np.frombuffer(counter.to_bytes(32, "little"), "<u8")
        state["buffer_pos"] = 4
        bits.state = state
        count = beyond - 4 * blocks
    return int(bits.random_raw(count)[-1]) if count else 0


def in_chunks(
    bits: Philox, items: int, words: int, fill: Callable[[Philox, slice], object]
) -> None:
    """Call `fill` for consecutive parts of `items`, each of which draws so many 64-bit `words`.

    A counter can jump, so long draws are shared among threads with no effect on the values.
    """

    def fill_range(own: Philox, start: int, stop: int) -> None:
        for first in range(start, stop, _CHUNK):
            fill(own, slice(first, min(stop, first + _CHUNK)))

    threads = min(thread_count(), items // _PER_THREAD)
    if threads < 2:
        fill_range(bits, 0, items)
        return
    bounds = [items * part // threads for part in range(threads + 1)]
    copies = [copy.deepcopy(bits) for _ in range(threads)]
    for own, start in zip(copies, bounds, strict=False):
        skip(own, start * words)
    in_parallel(lambda part: fill_range(copies[part], *bounds[part : part + 2]), threads)
    skip(bits, items * words)


class Draw:
    """The next `count` words of `bits` on the device. `word` is uint32 or uint64, as in NumPy.

    NumPy cuts 64-bit words in two for 32-bit draws, and keeps a spare half for the next of those.
    """

    def __init__(self, bits: Philox, count: int, word: DType) -> None:
        self.bits, self.count, self.word = bits, count, word
        self.blocks = -(-count * word.itemsize // 32)
        self.width = next((w for w in _WIDTHS if w * _LANES >= self.blocks), _WIDTHS[-1])
        self.tile = self.width * _LANES
        # One tile more, for the draw that passes a multiple of 2**32 and takes two launches.
        self.length = _HEAD + 8 * self.tile * (self._trips(self.blocks) + 1)

    def _trips(self, blocks: int) -> int:
        return -(-blocks // self.tile)

    def _view(self, stream: Array, start: int) -> Array:
        return routes.restride(
            stream, lambda v: v[start:][: self.count * self.word.itemsize // 4].view(self.word)
        )

    def launch(self) -> Array:
        """Return the words. The generator stays as it is, until `commit`."""
        state: Any = self.bits.state
        spare = [state["uinteger"]] if self.word.itemsize == 4 and state["has_uint32"] else []
        left = [*spare, *state["buffer"][state["buffer_pos"] :].view(np.uint32).tolist()]
        head = ([0] * _HEAD + left)[-_HEAD:]
        keys = state["state"]["key"] + np.arange(_ROUNDS, dtype=np.uint64)[:, None] * _KEY_STEPS
        stream, done = routes.empty((self.length,), np.uint32), 0
        while done < self.blocks:
            counter = _counter(state) + 1 + done
            blocks = min(self.blocks - done, (1 << 32) - counter % (1 << 32))
            given = [self._trips(blocks), _HEAD + 8 * done, *head]
            given += [counter >> 32 * at & 0xFFFFFFFF for at in range(8)]
            given += keys.view(np.uint32).ravel().tolist()
            trip = max(_TRIP_SECONDS[0], self.width * _TRIP_SECONDS[1])
            seconds = costs.KERNEL_SECONDS + given[0] * trip
            reads = [routes.constant(np.array(given, np.uint32))]
            routes.launch("philox.stream", [stream], reads, self.width, seconds=seconds)
            done += blocks
        return self._view(stream, _HEAD - len(left))

    def commit(self) -> None:
        """Move the generator past these words."""
        if routes.is_rehearsal():
            return
        if self.word.itemsize == 8:
            skip(self.bits, self.count)
            return
        state: Any = self.bits.state
        halves = self.count - state["has_uint32"]
        last = skip(self.bits, -(-halves // 2))
        spare = last >> 32 if halves else state["uinteger"]
        moved: Any = {**self.bits.state, "has_uint32": halves % 2, "uinteger": spare}
        self.bits.state = moved
