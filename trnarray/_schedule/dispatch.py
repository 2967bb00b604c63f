"""The entry to every operation."""

from typing import Any

from .._array.base import apply as apply
from .._array.base import view as view
from .call import Call
from .call import common_device as common_device
from .call import describe as describe
from .op import Op


def predict(op: Op, /, *operands: Any, out: Any = None, **params: Any) -> tuple[bool, float]:
    """Return whether `apply` would now choose the device, and the time without moving operands.

    Nothing runs or moves, so a route that declines on seeing the values is not foreseen.
    """
    return Call.of(op, operands, out, params).predict()
