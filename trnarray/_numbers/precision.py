"""How many digits of float64 the formula that is being recorded must keep."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

FULL = 2.0**-58
FAST = 2.0**-46
"""Here arithmetic too is short, and does not round as IEEE 754 says."""

_ERROR = ContextVar("error", default=FULL)


def error() -> float:
    """Return the relative error that a step inside an elementary function may make."""
    return _ERROR.get()


def is_fast() -> bool:
    return _ERROR.get() >= FAST


@contextmanager
def within(allowed: float) -> Iterator[None]:
    """Record the block with this `error`."""
    token = _ERROR.set(allowed)
    try:
        yield
    finally:
        _ERROR.reset(token)
