"""Measure trnarray's own time on the host, for the open profiles.

A thread's time goes to one account at a time. The innermost block decides which, except that
planning and uncounted work take in everything beneath them.
"""

from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")

class Account: ...

OUTSIDE: Account
"""The user's own code, and other libraries."""
HOST: Account
PLANNING: Account
"""What a process does once for each shape."""
UNCOUNTED: Account
"""What a user with a chip would not pay, or is charged for at its modelled price."""

def settle(account: Account = ...) -> None:
    """Charge the host's work since the last charge, which may turn out to belong to `account`."""

def count_alone(work: Callable[..., _T], operands: list[Any], params: dict[str, Any]) -> _T:
    """Count one call as the host's, and nothing else of the running block."""

class counted_as:
    """Send the time of a block to `account`."""

    def __init__(self, account: Account) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...
