"""Python's syntax for two of `nki.language`'s wrappers, which that module fills in."""

from types import SimpleNamespace
from typing import Any

wrappers: Any = SimpleNamespace()
"""`call` is a call of an operator, such as `nl.add(x, y)`, and `assign` is `x[...] = y`."""
