"""A check of values, by which a device route decides whether it may go on."""

from __future__ import annotations

from ..._schedule import routes
from ..elementwise import fused
from .operations import ANY


def holds_anywhere(condition: fused.Applied) -> bool:
    """Wait for whether any element is true. A rehearsal, or `values=False`, finds none."""
    assert ANY.device
    return bool(routes.wait_for(ANY.device(condition, axis=None, keepdims=False), assume=False))
