"""Make the nodes of a call, and decide where a chain ends."""

from collections.abc import Sequence
from typing import Any

from .._array.array import Array
from .._runtime.device import Device
from .._schedule.order import Axes
from .expression import Node
from .floating_point import Policy
from .forms import Form

MAX_HELD_BYTES: int
"""Of the inputs that a chain keeps alive, beside its largest, unless that is under four results."""

def arrays_of(operands: Sequence[Any]) -> tuple[list[Any], Device, tuple[int, ...]] | None:
    """Return plain operands with ours for NumPy's arrays, their one device, and their shape."""

def is_whole(x: Array) -> bool:
    """Return whether `x` views its storage as that was made."""

def node_of(x: Any) -> Node | None:
    """Return the node of an array that is the whole of a waiting result."""

class Recorder:
    """Makes the nodes of one call, over one shape."""

    device: Device
    shape: tuple[int, ...]
    axes: Axes | None
    is_urgent: bool
    """Whether the node must be computed before the call returns."""

    def __init__(
        self, device: Device, shape: tuple[int, ...], axes: Axes | None, policy: Policy
    ) -> None: ...
    def has_come_round(self, x: Any) -> bool:
        """Return whether `x` is a node in whose making this same call site had a part."""

    def operand(self, x: Any) -> Any:
        """Return what a node holds for an operand: its node, if the chain may go on from it."""

    def leaf(self, x: Array) -> Any:
        """Return what a node holds for an array that is read as it is."""

    def node(self, form: Form, operands: list[Any]) -> Node:
        """Return a new node, after computing as much before it as the caps demand."""

    def step(self, form: Form, given: list[Any]) -> Node:
        """Do `node` for the `operand` of each of `given`."""

    def result(self, node: Node) -> Array:
        """Return the array of a new node."""
