"""Takes over dispatch, so that operations on arrays are recorded instead of run.

A traced array is an ordinary `Array` whose storage is a `Traced`. Its NumPy view is never touched,
but still decides shapes, errors, and which reshapes are views. A write replaces the value of the
array written, and of the arrays that it is a view of; other views are then taken again.
"""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from .._array.array import Array
from .._array.convert import adopt, as_values
from .._array.dtypes import Values
from .._context import profile
from .._context.context import changed
from .._functions.joining import stack
from .._memory.residence import Residence
from .._ops.copy.operations import ASSIGN
from .._ops.copy.views import INDEX
from .._ops.gather.operations import SLOT
from .._runtime.device import Device
from .._schedule import dispatch, order
from .._schedule.op import Op
from . import rules, views
from .operand import Untraceable
from .recording import Recording
from .steps import Fixed, Slot, Step

_DATA_DEPENDENT = ("nonzero", "unique")
_RANGES = ("arange", "linspace")  # Their lengths and their rounding are NumPy's own.
_NUMBERS = (bool, int, float, complex)


def refuse(name: str, why: str) -> NoReturn:
    """Raise the error for what cannot be traced or lowered."""
    raise TypeError(f"jit: {profile.user_line()}: {name}: {why}") from None


@contextmanager
def _named(name: str) -> Iterator[None]:
    try:
        yield
    except (Untraceable, NotImplementedError) as error:
        refuse(name, str(error))


@dataclass(eq=False)
class Node:
    """The value of a traced array. A view has a `base`, the step that took it, and its `args`."""

    slot: Slot
    view: Values
    base: "Node | None" = None
    take: Step | None = None
    args: tuple[Any, ...] = ()
    is_argument: bool = False
    writes: int = 0
    """How many writes to the underlying array `slot` reflects."""

    @property
    def root(self) -> "Node":
        return self.base.root if self.base else self


class Traced(Residence):
    """Stands in for a `Storage`. Only arrays hold it, so it lives as long as they are wanted."""

    def __init__(self, tracer: "Tracer", node: Node, device: Device) -> None:
        super().__init__(device, None)
        self.host_is_current = self.is_plain = False
        self.tracer, self.node = tracer, node
        self.settled: Any = None
        """After the call, the storage of a scalar that was kept where it cannot be replaced."""

    def settle(self, value: Values) -> None:
        """Give a scalar its value where it lies, and let go of the call."""
        self.node.view[()] = value
        self.settled = adopt(self.node.view, self.device)._storage
        del self.tracer

    def __getattr__(self, name: str) -> Any:
        """Whatever else is asked of a storage needs real values."""
        if name.startswith("__"):
            raise AttributeError(name)
        if self.settled is not None:
            return getattr(self.settled, name)
        if not self.tracer.is_open:
            refuse("a traced array", "it was kept beyond the call that made it, and has no values")
        refuse(
            "reading a value",
            "Python cannot branch on, convert or print a traced array. Use xp.where, or name the "
            "argument in static_argnames",
        )


def traced_of(x: Any) -> Traced | None:
    """Return the stand-in for the storage of `x`, if it is a traced array."""
    storage: Any = x._storage if isinstance(x, Array) else None
    return storage if isinstance(storage, Traced) and storage.settled is None else None


def _holds_traced(x: Any) -> bool:
    return any(map(_holds_traced, x)) if isinstance(x, list | tuple) else bool(traced_of(x))


def _stacked(x: Any) -> Any:
    return stack(list(map(_stacked, x))) if isinstance(x, list | tuple) else x


def outer_axes(view: Values) -> tuple[int, ...] | None:
    """Return the axes from the outermost in memory to the innermost, or None if row-major."""
    if view.flags.c_contiguous or 0 in view.strides:
        return None
    axes = sorted(range(view.ndim), key=lambda axis: -abs(view.strides[axis]))
    return None if axes == sorted(axes) else tuple(axes)


def _laid_out(slot: Slot, axes: tuple[int, ...] | None) -> Values:
    if axes is None or len(axes) != len(slot.shape):
        return np.empty(slot.shape, slot.dtype)
    return np.empty([slot.shape[axis] for axis in axes], slot.dtype).transpose(np.argsort(axes))


class Tracer:
    """Records one call for one platform."""

    def __init__(self, platform: str, device: Device) -> None:
        self.recording, self.device, self.is_open = Recording(platform), device, True
        self.indices_vary = False
        """Whether integer indices are data, so that a counter does not compile in each call."""
        self._arguments: list[Values] = []
        self._made: list[tuple[weakref.ref[Traced], weakref.ref[Array]]] = []

    def argument(self, name: str, x: Any, has_values: bool) -> Array:
        """Return a traced array for an argument of the function."""
        if has_values:
            self._arguments.append(x._values() if isinstance(x, Array) else x)
            slot = self.recording.array(as_values(self._arguments[-1]))
        else:
            slot = self.recording.placeholder(tuple(x.shape), np.dtype(x.dtype).newbyteorder("="))
        with _named(name):
            self.recording.target.allowed(slot.dtype)
        view = _laid_out(slot, outer_axes(self._arguments[-1]) if has_values else None)
        return self._array(Node(slot, view, is_argument=True), self.device, _is_scalar(x))

    def alive(self) -> list[tuple[Traced, Array | None]]:
        """Return what the program must compute: each storage still held, with its first array."""
        return [(held, array()) for storage, array in self._made if (held := storage()) is not None]

    def current(self, node: Node) -> Slot:
        """Return the slot of a node, after any writes to the array that it is a view of."""
        if node.base and node.take and node.writes != node.root.writes:
            operands = (self.current(node.base), *node.take.operands[1:])
            (node.slot,), _ = self.recording.add(
                Step("take", node.take.op, operands, node.take.params)
            )
            node.writes = node.root.writes
        return node.slot

    def view(self, op: Op, x: Array, /, *args: Any) -> Array:
        """Take a view, as `dispatch.view` does."""
        described = op.host(x._view, *args)
        if traced_of(x) is None:
            return Array._make(described, x._storage, False)
        if op not in views.RULES:
            refuse(op.name, "it has no StableHLO lowering")
        base, template, integers = self._node(op.name, x), args, []
        if op is INDEX:
            key = args[0] if isinstance(args[0], tuple) else args
            if self.indices_vary:
                integers = [self.recording.number(item) for item in key if type(item) is int]
                key = tuple(SLOT if type(item) is int else item for item in key)
            template = (key,)
        params = {"shape": described.shape, "args": template}
        take = Step("take", op, (self.current(base), *integers), params)
        (slot,), _ = self.recording.add(take)
        node = Node(slot, described, base, take, args, writes=base.writes)
        return self._array(node, x.device, False)

    def apply(self, op: Op, /, *operands: Any, out: Any = None, **params: Any) -> Any:
        """Record an operation, as `dispatch.apply` runs it."""
        name, has_rule = op.name, rules.find(op) is not None
        if not _holds_traced((*operands, *params.values(), out)):
            if out is not None or not has_rule or name in _RANGES:
                return self._at_once(op, operands, out, params)
        elif name in _DATA_DEPENDENT or name == "arange":
            refuse(name, "the shape of its result depends on the values")
        elif not has_rule:
            refuse(name, "it has no StableHLO lowering")
        written = None if out is None else self._writable(name, out)
        if op is ASSIGN and written and self._is_same_view(operands[0], written):
            return out  # `x[key] += y` ends so.
        params.pop("device", None)
        device = next((x.device for x in operands if isinstance(x, Array) and x.ndim), self.device)
        self.recording.needs_host |= "raise" in np.geterr().values()
        given = tuple(self._operand(op, at, x) for at, x in enumerate(operands))
        if op is ASSIGN and isinstance(given[0], Slot) and _is_scalar(operands[0]):
            given = (given[0]._replace(is_scalar=True),)
        axes = None if written else order.result_axes(op, operands, params)
        params = {k: self._operand(op, None, x) if _is_data(k, x) else x for k, x in params.items()}
        if written:
            params["out"] = self.current(written)
        with _named(name):
            if not operands:
                self.recording.target.allowed(params["dtype"])
            slots, tree = self.recording.add(Step("apply", op, given, params))
        if written:
            self._write(written, slots[0])
            return out
        nodes = [Node(x, _laid_out(x, axes)) for x in slots]
        return tree.unflatten(self._array(x, device, op.scalars and not x.view.ndim) for x in nodes)

    def _at_once(self, op: Op, operands: Any, out: Any, params: dict[str, Any]) -> Any:
        """Run an operation that needs nothing traced, such as a draw or a count of calls."""
        if out is not None:
            memory = out._view if isinstance(out, Array) else out
            if any(np.may_share_memory(memory, x) for x in self._arguments):
                refuse(op.name, "the write would have to reach an input. Write to a copy")
        with changed(tracer=None):
            result = dispatch.apply(op, *operands, out=out, **params)
        if op.name not in _RANGES:
            return result
        with _named(op.name):
            self.recording.target.allowed(result.dtype)
        slot = self.recording.array(result._values())
        return self._array(Node(slot, _laid_out(slot, None)), self.device, False)

    def _array(self, node: Node, device: Device, scalar: bool) -> Array:
        storage: Any = Traced(self, node, device)
        array = Array._make(node.view, storage, scalar)
        self._made.append((weakref.ref(storage), weakref.ref(array)))
        return array

    def _node(self, name: str, x: Array) -> Node:
        traced = traced_of(x)
        assert traced
        if traced.tracer is not self:
            refuse(name, "an operand was traced in another call")
        if not is_exactly(x, traced.node):
            refuse(name, "an operand reads a traced array's memory as another dtype or shape")
        return traced.node

    def _operand(self, op: Op, at: int | None, x: Any) -> Slot | Fixed | None:
        if x is None:
            return None
        if traced_of(x):
            return self.current(self._node(op.name, x))
        if _holds_traced(x):
            return self._operand(op, at, _stacked(x))
        if type(x) not in _NUMBERS:
            if not isinstance(x, Array | np.generic) and _has_own_rules(x):
                refuse(op.name, f"a {type(x).__name__} has rules that a program cannot keep")
            x = x._values() if isinstance(x, Array) else as_values(x)
        if rules.is_fixed(op, at, x):
            return Fixed(x if type(x) is int else np.array(x))
        if type(x) in _NUMBERS:
            return self.recording.number(x)
        return self.recording.array(as_values(x))

    def _writable(self, name: str, out: Any) -> Node:
        if traced_of(out) is None or self._node(name, out).root.is_argument:
            refuse(name, "the write would have to reach an input or a constant. Write to a copy")
        if not out._view.flags.writeable:
            raise ValueError("assignment destination is read-only")
        return self._node(name, out)

    def _is_same_view(self, x: Any, written: Node) -> bool:
        traced = traced_of(x)
        return traced is not None and traced.node.root is written.root and is_exactly(x, written)

    def _write(self, node: Node, slot: Slot) -> None:
        if node.base and node.take:
            operands = (self.current(node.base), slot, *node.take.operands[1:])
            (whole,), _ = self.recording.add(Step("put", node.take.op, operands, node.take.params))
            self._write(node.base, whole)
        node.slot, node.writes = slot, node.writes + 1


def _is_data(name: str, x: Any) -> bool:
    return isinstance(x, Array | np.ndarray) or (name == "where" and isinstance(x, list | tuple))


def _is_scalar(x: Any) -> bool:
    return x._scalar if isinstance(x, Array) else isinstance(x, np.generic)


def is_exactly(x: Array, node: Node) -> bool:
    """Return whether `x` has the memory of `node`, and no other cut or dtype of it."""
    view = node.view
    return x._view is view or x._view.__array_interface__ == view.__array_interface__


def _has_own_rules(x: Any) -> bool:
    """Return whether NumPy would treat `x` as more than its values: a masked array, a Series."""
    return hasattr(x, "__array_ufunc__") and type(x) not in (np.ndarray, np.memmap)
