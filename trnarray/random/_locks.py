"""The locks of generators, which a forked child must not inherit while they are held."""

import os
import threading
import weakref
from typing import Any

import numpy as np
from numpy.random import BitGenerator

# A draw reads a state and moves it later. Generators that share a bit generator share a lock.
_LOCKS: list[Any] = [threading.RLock() for _ in range(61)]
# NumPy's own lock, for each generator of ours.
_THEIRS: weakref.WeakKeyDictionary[object, Any] = weakref.WeakKeyDictionary()


def lock_for(bits: BitGenerator) -> Any:
    """Return the lock to hold from reading the state of `bits` until it has been moved."""
    return _LOCKS[id(bits) % len(_LOCKS)]


def free_after_fork(owner: object, bits: BitGenerator) -> None:
    """Have a forked child free NumPy's lock on `bits`, as long as `owner` lives."""
    _THEIRS[owner] = bits.lock


def _free_all() -> None:
    """The threads that held them do not exist in the child. `logging` frees its locks so too."""
    legacy: Any = np.random.mtrand.get_bit_generator()
    for lock in (*_LOCKS, *_THEIRS.values(), legacy.lock):
        lock._at_fork_reinit()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=_free_all)
