"""Expressions: pure elementwise operations that have not run yet, with their inputs.

Unless it says otherwise, a function here is called with the device's lock held.
"""

import weakref
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from .._array.array import Array
from .._array.dtypes import DType
from .._context.context import Context
from .._memory.storage import Storage
from .._runtime.device import Device
from .._schedule.order import Axes
from .floating_point import Origin
from .forms import Form

HOMES: dict[weakref.ref[Storage], None]
"""The storages that are still an expression, oldest first."""

class Shifted(NamedTuple):
    """An input that is read as `numpy.roll` would give it, with a shift for each axis."""

    array: Array
    shifts: tuple[int, ...]

class Node:
    """One operation. Operands are nodes of its own shape, computed arrays, `Shifted` or scalars.

    A node does not keep its result's storage alive: once `home()` is None, only other nodes can
    see it. When it has been computed it has a `value`, and no operands.
    """

    form: Form
    operands: list[Any]
    shape: tuple[int, ...]
    axes: Axes | None
    device: Device
    context: Context
    origin: Origin
    home: Callable[[], Storage | None]
    value: Array | None
    was_inlined: bool
    is_lost: bool
    count: int
    """Its steps, or more until `recount`."""

    def recount(self) -> None:
        """Forget what has been computed since, and count what is shared only once."""

    def become(self, value: Array) -> None:
        """Take on the computed `value`, and let go of the inputs."""

class Expression(Protocol):
    """What a waiting storage holds. `roots` are the nodes and arrays that it is made from."""

    roots: tuple[Any, ...]
    context: Context
    is_lost: bool

    def compute(self) -> None: ...

class Result:
    """The expression of a storage that holds all the values of a node."""

    node: Node
    roots: tuple[Any, ...]
    context: Context
    is_lost: bool

    def __init__(self, node: Node) -> None: ...
    def compute(self) -> None:
        """It takes the lock."""

def array_of(operand: Any) -> Array | None:
    """Return the computed array that an operand reads, if it is one."""

def classes_of(operands: Iterable[Any]) -> list[Any]:
    """Return each one's dtype, or its type and a number that is promoted and fits as it does."""

def steps_of(roots: Iterable[Any], ends: Container[Node] = ()) -> dict[Node, None]:
    """Return the nodes that `roots` wait for, each after its operands, but none behind `ends`."""

def storages_of(steps: Iterable[Node], *further: Any) -> set[Storage]:
    """Return the storages that these nodes, and `further` operands, read directly."""

def flattened(nodes: Iterable[Node], results: Sequence[Node]) -> tuple[Any, Any, list[Any], Any]:
    """Return the steps and the results of a `Chain`, its inputs and their shifts.

    A view that is read twice is one input, and so is a number in steps of one form.
    """

def agree(first: Context, second: Context) -> bool:
    """Return whether work that was recorded in one context may run in the other."""

def new_home(shape: Sequence[int], dtype: DType, axes: Axes | None, device: Device) -> Storage:
    """Return a storage with no values yet, whose axes lie in that order."""

def wait_in(storage: Storage, expression: Expression) -> None:
    """Make `expression` the values of a storage that has none."""

def waiting_on(device: Device) -> list[Any]:
    """Return the expressions that wait on a device, oldest first."""

def readers_of(storage: Storage) -> list[Any]:
    """Return those that read `storage`."""

def read_from_outside(steps: Collection[Node], device: Device, ignored: object = None) -> set[Node]:
    """Return those of `steps` that other waiting expressions read."""
