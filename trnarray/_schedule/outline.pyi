from collections.abc import Hashable, Sequence
from typing import Any

from .._array.array import Array

class Constant:
    """An argument that shapes launches, and is told from others by its own hash."""

def is_read_by_routes(x: Array) -> bool:
    """Return whether `x` may be indices that a route checks on the host."""

def outline(operands: Sequence[Any], others: Any, numbers_are_data: bool) -> Hashable:
    """Return all of the arguments that can shape launches. Values and offsets are left out."""

def are_row_major(operands: Sequence[Any]) -> bool:
    """Return whether the axes of each array lie from the outermost in, with gaps or without."""
