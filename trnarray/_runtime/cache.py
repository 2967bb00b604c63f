"""A least-recently-used cache that is bounded by bytes, which `functools.lru_cache` is not."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class BoundedCache(Generic[T]):
    """Keeps at most `max_entries` values of at most `max_bytes` in all. Safe in threads."""

    def __init__(self, max_bytes: int, max_entries: int) -> None:
        self.max_bytes = max_bytes
        self.max_entries = max_entries
        self.nbytes = self.hits = self.misses = 0
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._lock = threading.RLock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: Hashable, build: Callable[[], tuple[T, int]]) -> T:
        """Return the value for `key`. On a miss, `build` gives the value and its size in bytes."""
        with self._lock:
            if key in self._entries:
                self.hits += 1
                self._entries.move_to_end(key)
                return self._entries[key][0]
            self.misses += 1
        value, nbytes = build()
        with self._lock:
            if nbytes <= self.max_bytes and key not in self._entries:
                self._entries[key] = value, nbytes
                self.nbytes += nbytes
                while self.nbytes > self.max_bytes or len(self._entries) > self.max_entries:
                    self.nbytes -= self._entries.popitem(last=False)[1][1]
        return value

    def clear(self) -> None:
        """Drop every value, and reset the counts."""
        with self._lock:
            self._entries.clear()
            self.nbytes = self.hits = self.misses = 0
