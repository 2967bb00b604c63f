"""What waits, and computing it: for its values, before a write, or at the end of a block.

Unless it says otherwise, a function here is called with the device's lock held.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import Values
from .._context import clock, interrupts
from .._context.context import CONTEXT
from .._context.errors import PlacementError
from .._context.settings import setting
from .._memory.storage import Storage
from .._runtime.device import CPU, lock_of
from .._schedule.op import Op
from .calls import ChainCall
from .expression import (
    HOMES,
    Node,
    Result,
    agree,
    new_home,
    read_from_outside,
    readers_of,
    steps_of,
    storages_of,
    waiting_on,
)

MAX_STEPS = 48
"""Of one chain. Cutting at a call site that comes round again usually ends it long before."""
MAX_WAITING = 64
"""Results that wait at one time, each of which may keep its inputs alive."""

LOST = "this array's values were lost, with those of an array that it was to be computed from"


def keep_few() -> None:
    """Compute the oldest result if too many wait. No lock may be held."""
    if len(HOMES) > MAX_WAITING:
        _compute_each(list(HOMES)[:1])


def fill(storage: Storage, result: Array) -> None:
    """Give a waiting storage its values: a device's dense result, or its own host copy."""
    source = result._storage
    if source.host_is_current:
        storage.computed_on_host()
    else:
        assert source.buffer
        storage.last_used = storage.accelerator.step
        storage.written_on_device(source.buffer)
        storage.is_untouched &= setting("values") != "host"  # That computes in the host copy.
    storage.seconds_lost = source.seconds_lost
    HOMES.pop(weakref.ref(storage), None)


class _Run:
    """One chain, with the memory for the nodes whose values it keeps."""

    def __init__(self, steps: Collection[Node], kept: list[Node]) -> None:
        for node in steps:
            if node.is_lost:
                raise RuntimeError(LOST)
        self.steps, self.kept = steps, kept
        self.homes = [
            node.home() or new_home(node.shape, node.form.dtype, node.axes, node.device)
            for node in kept
        ]
        self.into: list[Values] = [home.destination for home in self.homes]

    def keep(self, results: Sequence[Array]) -> None:
        for node, home, result in zip(self.kept, self.homes, results, strict=True):
            home.note_readers(compute_readers)  # Other nodes may refer to this one.
            with interrupts.held():
                fill(home, result)
                node.become(Array._make(home.whole, home, False))


def compute(roots: Sequence[Node], is_late: bool = True) -> None:
    """Compute nodes of one shape and order, and on the way every value that can still be seen."""
    steps = steps_of(roots)
    if not steps:
        return
    read = read_from_outside(steps, roots[0].device)
    run = _Run(steps, [node for node in steps if node in roots or node in read or node.home()])
    call = ChainCall(steps, run.kept, into=run.into)
    try:
        run.keep(call.run())
    except PlacementError:
        if is_late:  # It is reported once, and the result stays usable.
            context = call.last.context
            call.last.context = replace(context, settings={**context.settings, "placement": "host"})
            run.keep(call.run())
        raise
    call.warn(is_late)


def compute_result(result: Result) -> None:
    """Do `Result.compute`. It takes the lock."""
    with clock.counted_as(clock.HOST), lock_of(result.node.device):
        compute([result.node])


def compute_together(expressions: Iterable[Any]) -> None:
    """Compute expressions of one device. Those that share a step or an input share a chain."""
    left = list(expressions)
    while left:
        first = left.pop()
        if type(first) is not Result:
            first.compute()
            continue
        roots, steps = [first.node], steps_of(first.roots)
        for other in reversed(left) if steps else ():
            if type(other) is Result and other.node not in steps and _are_alike(first, other):
                theirs = steps_of(other.roots)
                is_related = theirs.keys() & steps or storages_of(theirs) & storages_of(steps)
                if is_related and len(theirs | steps) <= MAX_STEPS:
                    roots.insert(0, other.node)
                    steps |= theirs
        compute(roots)


def _are_alike(first: Result, second: Result) -> bool:
    a, b = first.node, second.node
    return a.shape == b.shape and a.axes == b.axes and agree(a.context, b.context)


def cut_at(node: Node) -> None:
    """End the chain of `node`, and with it those that go on from it: a loop has come round."""
    dependents = [x for x in waiting_on(node.device) if node in steps_of(x.roots)]
    compute_together([x for x in dependents if type(x) is Result])
    compute([node])


def _readers(storage: Storage) -> list[Any]:
    if not storage.compute_readers:
        return []
    readers = readers_of(storage)
    if not storage.is_lost:
        return readers
    _abandon(readers)  # They must not stand in the way of the write that replaces it.
    return []


def _abandon(expressions: Iterable[Any]) -> None:
    """Make expressions raise when their values are asked for, and never compute them otherwise."""
    for expression in expressions:
        expression.is_lost = True
        for node in expression.roots:
            if type(node) is Node and node.value is None:
                node.is_lost = True


def compute_readers(storage: Storage) -> None:
    """Compute whatever waits to read `storage`. It takes the lock."""
    with clock.counted_as(clock.HOST), lock_of(storage.device):
        compute_together(_readers(storage))
        storage.note_readers(None)


def _compute_each(homes: Sequence[weakref.ref[Storage]]) -> None:
    storages = [storage for home in homes if (storage := home())]
    for device in dict.fromkeys(storage.device for storage in storages):
        with clock.counted_as(clock.HOST), lock_of(device):
            expressions: list[Any] = [x.expression for x in storages if x.device is device]
            compute_together(x for x in expressions if x and not x.is_lost)


def compute_waiting(everywhere: bool = False) -> None:
    """Compute what was recorded under the settings in force, or everything. It takes the locks."""
    context = CONTEXT.get()
    if not HOMES or context.in_route:
        return
    homes = []
    for home in list(HOMES):
        expression: Any = getattr(home(), "expression", None)
        if expression and (everywhere or agree(expression.context, context)):
            homes.append(home)
    _compute_each(homes)


def _is_cheap_to_repeat(node: Node) -> bool:
    """A mask is so small that it is always worth keeping."""
    return node.form.dtype != np.bool_ and all(step.form.is_cheap for step in steps_of([node]))


def store(root: Node, out: Array, replaced: Any = None) -> None:
    """Compute a new node into `out`.

    Its operands are mostly temporaries, so the first time cheap ones go on waiting, unless the
    write would overtake them. `replaced` is an expression to which the caller gives new roots.
    """
    target = out._storage
    target.compute()
    steps = steps_of([root])
    readers = [x for x in _readers(target) if x is not replaced]
    if others := [x for x in readers if type(x) is not Result or x.node not in steps]:
        compute_together(others)
        steps = steps_of([root])
    overtaken = [x.node for x in readers if type(x) is Result and x.node in steps]
    spared = [x for x in root.operands if type(x) is Node and x in steps and not x.was_inlined]
    spared = [node for node in spared if node not in overtaken and _is_cheap_to_repeat(node)]
    if type(replaced) is Result:
        spared.append(replaced.node)
    read = read_from_outside(steps, root.device, replaced)
    run = _Run(steps, [x for x in steps if (x in read or x.home()) and x not in spared])
    call, version = ChainCall(steps, [*run.kept, root], into=run.into, out=out), target.version
    try:
        run.keep(call.run())
    except BaseException as error:
        if target.version != version and not isinstance(error, PlacementError):
            _abandon(_readers(target))
        raise
    for node in spared:
        node.was_inlined = True
    target.note_readers(None)
    call.warn(is_late=False)


def _is_worth_keeping(root: Node, steps: Collection[Node]) -> bool:
    """Return whether storing what is reduced costs little beside computing it again."""
    if root.device is CPU or not root.home() or not any(node.form.is_long for node in steps):
        return False
    size = math.prod(root.shape)  # An outer product may be too large to store.
    return any(storage.whole.size >= size for storage in storages_of(steps))


def reduced(op: Op, root: Node, params: dict[str, Any], *, is_reused: bool = False) -> Any:
    """Return a reduction of a node. No step runs so more than twice.

    The node is stored on the way if it `is_reused`, or is long. Otherwise it goes on waiting.
    """
    steps = steps_of([root])
    if again := [node for node in steps if node.was_inlined and node.home()]:
        compute(again)
        steps = steps_of([root])
    if not steps:
        return None
    run = _Run(steps, [root] if is_reused or _is_worth_keeping(root, steps) else [])
    call = ChainCall(steps, [root], into=run.into, reduction=op, params=params)
    result, values = call.run() if run.kept else (call.run(), None)
    if values is not None:
        run.keep([values])
    for node in steps:
        node.was_inlined = True
    call.warn(is_late=True)
    return result
