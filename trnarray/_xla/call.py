"""One call of a jitted function: stand-ins for its arrays going in, and values coming out."""

import copy
import operator
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import adopt
from .._array.dtypes import SUPPORTED, Values
from .._context.context import changed
from .._ops.copy.views import PERMUTE_DIMS
from .._schedule.dispatch import common_device, describe, view
from .steps import Slot, Step
from .tracer import Node, Tracer, is_exactly, outer_axes, traced_of

Change = Callable[[Any], Any]


def _parts(x: Any) -> list[Any]:
    return [*x.keys(), *x.values()] if isinstance(x, dict) else list(x)


def _are_same(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


def _fill(container: Any, parts: list[Any]) -> None:
    if isinstance(container, list):
        container[:] = parts
    else:
        container.clear()
        for key, value in zip(parts, parts[len(parts) // 2 :], strict=False):
            container[key] = value


def _replaced(x: Any, change: Change, done: dict[int, tuple[Any, Any]], in_place: bool) -> Any:
    """Return `x` with `change` applied inside lists, dicts and tuples, whose types and order stay.

    A container in which nothing changes is itself. `done` has each object met, and what it became.
    """
    if id(x) in done:
        return done[id(x)][1]
    is_tuple = type(x) is tuple or (isinstance(x, tuple) and hasattr(x, "_make"))
    if not is_tuple and not isinstance(x, list | dict):
        new = change(x)
    else:
        done[id(x)] = x, x  # It may hold itself.
        new, old = x, _parts(x)
        parts = [_replaced(part, change, done, in_place) for part in old]
        if isinstance(x, tuple) and not _are_same(parts, old):
            new = getattr(x, "_make", tuple)(parts)
        elif not _are_same(parts, old):
            new = x if in_place else copy.copy(x)
            _fill(new, parts)
    if new is not x:
        done[id(x)] = x, new
    return new


class Call:
    """Runs the function under a tracer. Every array that outlives it is one of the `outputs`."""

    def __init__(
        self, name: str, body: Change, given: dict[str, Any], platform: str, has_values: bool
    ) -> None:
        self.name, self._has_values = name, has_values
        self._arrays: dict[Node, Array] = {}
        self.error: Exception | None = None
        leaves: list[Any] = []

        def note(x: Any) -> Any:
            leaves.append(x)
            return x

        _replaced(given, note, {}, False)
        arrays = [x for x in leaves if isinstance(x, Array)]
        self.description = describe(arrays)
        tracer = self._tracer = Tracer(platform, common_device(name, arrays))
        tracer.indices_vary = any(isinstance(x, int | np.integer) for x in leaves)
        try:
            self._result = self._record(body, given)
        finally:
            tracer.is_open = False
        self.recording, self._alive = tracer.recording, tracer.alive()
        # Arrays that share memory are computed once, as their root. A lone view is only itself.
        shared = Counter(traced.node.root for traced, _ in self._alive)
        self._sources = {
            (t.node.root if shared[t.node.root] > 1 else t.node): t.device for t, _ in self._alive
        }
        self.outputs = list(map(self._in_memory_order, self._sources))

    def _in_memory_order(self, node: Node) -> Slot:
        """A program's outputs are row-major, so any other order is asked for as a transpose."""
        slot, axes = self._tracer.current(node), outer_axes(node.view)
        if axes is None:
            return slot
        params = {"shape": node.view.transpose(axes).shape, "args": (axes,)}
        return self.recording.add(Step("take", PERMUTE_DIMS, (slot,), params))[0][0]

    def _stand_in(self, x: Any) -> Any:
        """Anything else reaches the function as it is, and so keeps its own rules."""
        is_array = isinstance(x, Array) or (
            type(x) in (np.ndarray, np.memmap) and x.dtype.newbyteorder("=") in SUPPORTED
        )
        is_spec = hasattr(x, "shape") and hasattr(x, "dtype") and not hasattr(x, "nnz")
        if is_array or (is_spec and not self._has_values):
            return self._tracer.argument(self.name, x, self._has_values)
        return x

    def _record(self, body: Change, given: dict[str, Any]) -> Any:
        """Call the function, and pass on to the caller's lists and dicts what it did to ours."""
        done: dict[int, tuple[Any, Any]] = {}
        traced = _replaced(given, self._stand_in, done, False)
        originals = {id(new): (new, old) for old, new in done.values() if new is not old}
        copies = [
            (new, old, _parts(new))
            for new, old in originals.values()
            if isinstance(new, list | dict)
        ]
        result = None
        try:
            with changed(tracer=self._tracer):
                result = body(traced)
        except Exception as error:  # What it has stored so far must still get its values.
            if not self._has_values:
                raise
            self.error = error
        self._updates = [
            (old, [_replaced(x, lambda x: x, originals, True) for x in _parts(new)])
            for new, old, before in copies
            if not _are_same(_parts(new), before)
        ]
        return _replaced(result, lambda x: x, {id(new): (new, old) for new, old, _ in copies}, True)

    def _real(self, node: Node) -> Array:
        if node not in self._arrays:
            assert node.base
            assert node.take
            self._arrays[node] = view(node.take.op, self._real(node.base), *node.args)
        return self._arrays[node]

    def _with_values(self, x: Any) -> Any:
        traced = traced_of(x)
        if traced is None or traced.tracer is not self._tracer or not is_exactly(x, traced.node):
            return x
        return self._real(traced.node)._as_scalar(x._scalar)

    def finish(self, outputs: list[Values]) -> Any:
        """Give the arrays their values, and return what the function did."""
        for (node, device), values in zip(self._sources.items(), outputs, strict=True):
            axes = outer_axes(node.view)
            self._arrays[node] = adopt(
                values.transpose(np.argsort(axes)) if axes else values, device
            )
        for traced, array in self._alive:
            if array is not None and not array._scalar:
                array._become(self._real(traced.node))
        done: dict[int, tuple[Any, Any]] = {}
        for container, parts in self._updates:
            _fill(container, _replaced(parts, self._with_values, done, True))
        result = _replaced(self._result, self._with_values, done, True)
        for traced, _ in self._alive:
            if not traced.node.view.ndim and traced.node.view.flags.writeable:
                traced.settle(self._real(traced.node)._values())
        return result
