"""Keep the traced programs that a loop comes back to, but not those of a sweep over shapes."""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

# In instructions, of which each takes a few kilobytes.
_FIRST_ROOM, _MOST_ROOM = 4_000, 300_000
_REMEMBERED = 1024


class ProgramCache(Generic[T]):
    """It starts small, and grows only by a program that it has dropped and is asked for again."""

    def __init__(self, size: Callable[[T], int]) -> None:
        self._size, self._room, self._used = size, _FIRST_ROOM, 0
        self._kept: OrderedDict[Hashable, T] = OrderedDict()
        self._dropped: deque[int] = deque(maxlen=_REMEMBERED)
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        """Return the program for `key`."""
        with self._lock:
            if key not in self._kept:
                program = build()
                self._kept[key], size = program, self._size(program)
                self._used += size
                if hash(key) in self._dropped:
                    self._room = min(_MOST_ROOM, self._room + size)
                while self._used > self._room and len(self._kept) > 1:
                    oldest, dropped = self._kept.popitem(last=False)
                    self._dropped.append(hash(oldest))
                    self._used -= self._size(dropped)
            self._kept.move_to_end(key)
            return self._kept[key]

    def clear(self) -> None:
        """Drop every program, as a change of the model's costs requires."""
        with self._lock:
            self._kept.clear()
            self._used = 0
