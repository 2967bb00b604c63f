"""Expressions: pure elementwise operations that have not run yet, with their inputs."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple

from .._array.array import Array
from .._context.context import Context
from .._memory.storage import Storage
from .._runtime.device import Device
from .._schedule.order import Axes
from .floating_point import Origin
from .forms import Form

_BINDING_SETTINGS = ("placement", "precision", "values")


class Shifted(NamedTuple):
    """An input that is read as `numpy.roll` would give it, with a shift for each axis."""

    array: Array
    shifts: tuple[int, ...]


class Node:
    """One operation. Operands are nodes of its own shape, computed arrays, `Shifted` or scalars.

    A node does not keep its result's storage alive: once `home()` is None, only other nodes can
    see it. When it has been computed it has a `value`, and no operands.
    """

    __slots__ = (
        "axes",
        "context",
        "count",
        "device",
        "form",
        "held",
        "home",
        "is_lost",
        "operands",
        "origin",
        "shape",
        "site",
        "sites",
        "value",
        "was_inlined",
    )  # fmt: skip

    def __init__(
        self,
        form: Form,
        operands: list[Any],
        shape: tuple[int, ...],
        axes: Axes | None,
        device: Device,
        context: Context,
        origin: Origin,
        site: int,
    ) -> None:
        self.form, self.operands, self.shape, self.axes = form, operands, shape, axes
        self.device, self.context, self.origin, self.site = device, context, origin, site
        self.home: Callable[[], Storage | None] = type(None)
        self.value: Array | None = None
        self.was_inlined = self.is_lost = False
        # These three bound the whole expression from above. `recount` makes them exact.
        self.sites, self.count, self.held = {site}, 1, 0
        for x in operands:
            if type(x) is Node:
                self.sites |= x.sites
                self.count += x.count
                self.held += x.held
            elif (array := array_of(x)) is not None:
                self.held += array._storage.whole.nbytes

    def recount(self) -> None:
        """Forget what has been computed since, and count what is shared only once."""
        steps = steps_of([self])
        sizes = sorted(storage.whole.nbytes for storage in storages_of(steps))
        self.sites, self.count = {node.site for node in steps}, len(steps)
        self.held = sum(sizes[:-1])  # NumPy too would hold one input.

    def become(self, value: Array) -> None:
        """Take on the computed `value`, and let go of the inputs."""
        self.value, self.operands = value, []
        self.sites, self.count, self.held = set(), 0, value.nbytes


def array_of(operand: Any) -> Array | None:
    """Return the computed array that an operand reads, if it is one."""
    if type(operand) is Node:
        return operand.value
    if type(operand) is Shifted:
        return operand.array
    return operand if isinstance(operand, Array) else None


def _visit(node: Node, found: dict[Node, None], ends: Container[Node]) -> None:
    if node not in ends:
        for x in node.operands:
            if type(x) is Node and x.value is None and x not in found:
                _visit(x, found, ends)
    found[node] = None


def steps_of(roots: Iterable[Any], ends: Container[Node] = ()) -> dict[Node, None]:
    """Return the nodes that `roots` wait for, each after its operands, but none behind `ends`."""
    found: dict[Node, None] = {}
    for root in roots:
        if type(root) is Node and root.value is None and root not in found:
            _visit(root, found, ends)
    return found


def storages_of(steps: Iterable[Node], *further: Any) -> set[Storage]:
    """Return the storages that these nodes, and `further` operands, read directly."""
    operands = [*further, *(x for node in steps for x in node.operands)]
    return {array._storage for x in operands if (array := array_of(x)) is not None}


def agree(first: Context, second: Context) -> bool:
    """Return whether work that was recorded in one context may run in the other."""
    return first is second or (
        first.profiles is second.profiles
        and all(first.settings.get(name) == second.settings.get(name) for name in _BINDING_SETTINGS)
    )
