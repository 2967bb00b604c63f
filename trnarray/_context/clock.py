"""Measure trnarray's own time on the host, for the open profiles.

A thread's time goes to one account at a time. The innermost block decides which, except that
planning and uncounted work take in everything beneath them.
"""

import threading
from collections.abc import Callable
from time import perf_counter
from typing import TypeVar

from .context import CONTEXT

T = TypeVar("T")
Account = tuple[str, ...]
"""The counters of a profile that the time is added to."""

OUTSIDE: Account = ()
"""The user's own code, and other libraries."""
HOST: Account = ("modelled_seconds", "host_seconds")
PLANNING: Account = ("planning_seconds",)
"""What a process does once for each shape."""
UNCOUNTED: Account = ("_uncounted_seconds",)
"""What a user with a chip would not pay, or is charged for at its modelled price."""


class _Clock(threading.local):
    account = OUTSIDE
    since = 0.0


_clock = _Clock()


def _charge(account: Account) -> None:
    elapsed, context = perf_counter() - _clock.since, CONTEXT.get()
    if account is PLANNING and context.settings.get("cold"):  # A first run pays for it.
        account = HOST
    for name in account:
        for collected in context.profiles:
            collected.__dict__[name] += elapsed
    _clock.since = perf_counter()  # Without a profile there would be no charging to pay for.


def settle(account: Account = HOST) -> None:
    """Charge the host's work since the last charge, which may turn out to belong to `account`."""
    if _clock.account is HOST:
        _charge(account)


def count_alone(work: Callable[[], T]) -> T:
    """Count `work` as the host's, and nothing else of the running block."""
    if _clock.account is not HOST:
        return work()
    _clock.account, start = UNCOUNTED, perf_counter()
    result = work()
    elapsed = perf_counter() - start
    for collected in CONTEXT.get().profiles:
        collected.modelled_seconds += elapsed
        collected.host_seconds += elapsed
        collected._uncounted_seconds -= elapsed
    return result


class counted_as:
    """Send the time of a block to `account`."""

    __slots__ = ("_account", "_outer")

    def __init__(self, account: Account) -> None:
        self._account = account

    def __enter__(self) -> None:
        self._outer: Account | None = None
        if CONTEXT.get().profiles and _clock.account in (OUTSIDE, HOST):
            _charge(_clock.account)
            self._outer, _clock.account = _clock.account, self._account

    def __exit__(self, *exception: object) -> None:
        if self._outer is not None:
            try:
                _charge(_clock.account)
            finally:
                _clock.account = self._outer
