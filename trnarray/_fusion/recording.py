"""Turn calls into nodes, and decide where a chain ends.

A function that returns None has left the call alone, to be run at once.
"""

import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import adopt, share
from .._array.dtypes import SUPPORTED
from .._context import interrupts
from .._context.context import CONTEXT
from .._context.errors import Declined
from .._context.profile import PACKAGE
from .._context.settings import setting
from .._memory.reach import may_overlap_itself, unbroadcast
from .._memory.residence import address
from .._ops.elementwise import fused
from .._ops.elementwise.operations import UFUNCS
from .._runtime.device import CPU, Device
from .._schedule import order, placement
from .._schedule.op import Op
from . import waiting
from .expression import Node, Shifted, agree
from .floating_point import Origin, Policy, current_policy
from .forms import Form, cast_form, form_of
from .threads import is_main_thread
from .waiting import Result

MAX_HELD_BYTES = 512 << 20
"""Of the inputs that a chain keeps alive, beside its largest, unless that is under four results."""
_SNAPSHOT_SHARE = 8  # An input that others can write is copied, if it is this many times smaller.
_NUMBERS = frozenset([bool, int, float, complex, type(None)])

Shape = tuple[int, ...]
_broadcast_shapes = functools.lru_cache(maxsize=1024)(np.broadcast_shapes)


def may_wait(device: Device, size: int) -> bool:
    """Return whether work on so many elements gains from being fused."""
    if device is CPU:
        return size > placement.SMALL_ELEMENTS_ON_CPU and is_main_thread()
    return size > placement.SMALL_ELEMENTS


def is_whole(x: Array) -> bool:
    """Return whether `x` views its storage as that was made."""
    view, whole = x._view, x._storage.whole
    return view is whole or (
        (view.shape, view.strides, view.dtype) == (whole.shape, whole.strides, whole.dtype)
        and address(view) == address(whole)
    )


def node_of(x: Any) -> Node | None:
    """Return the node of an array that is the whole of a waiting result."""
    if isinstance(x, Array) and type(expression := x._storage.expression) is Result:
        node = expression.node
        return node if is_whole(x) and agree(node.context, CONTEXT.get()) else None
    return None


class Recorder:
    """Makes the nodes of one call, over one shape."""

    __slots__ = ("axes", "device", "is_urgent", "origin", "shape", "site", "size")

    def __init__(
        self, device: Device, shape: Shape, axes: order.Axes | None, policy: Policy
    ) -> None:
        self.device, self.shape, self.axes, self.size = device, shape, axes, math.prod(shape)
        self.is_urgent = device is CPU and policy.is_watched
        """Whether the node must be computed before the call returns."""
        # The site takes in our own frames, so that a loop in our own code is cut as well.
        frame, site = sys._getframe(1), 0
        while True:
            code = frame.f_code
            site = hash((site, id(code), frame.f_lasti))
            if not code.co_filename.startswith(PACKAGE) or not frame.f_back:
                break
            frame = frame.f_back
        self.origin, self.site = Origin(code, frame.f_lasti, frame.f_globals, policy), site

    def operand(self, x: Any) -> Any:
        """Return what a node holds for an operand: its node, if the chain may go on from it."""
        if not isinstance(x, Array):
            return x
        if x._storage.expression and (node := node_of(x)):
            if self.site in node.sites:
                node.recount()
                if self.site in node.sites:
                    waiting.cut_at(node)
            if node.value is None and node.shape == self.shape and node.axes == self.axes:
                return node
        return self.leaf(x)

    def leaf(self, x: Array) -> Any:
        """Return what a node holds for an array that is read as it is."""
        storage, view = x._storage, x._view
        storage.compute()
        if not view.ndim and storage.host_is_current:
            return view[()]
        if storage.is_exposed:
            if (few := unbroadcast(view)).size * _SNAPSHOT_SHARE <= self.size:
                copy = adopt(np.array(unbroadcast(x._values())), self.device)
                return copy if few is view else _broadcast(copy, view.shape)
            self.is_urgent = True
        elif not storage.compute_readers:
            storage.note_readers(waiting.compute_readers)
        return Array._make(view.view(), storage, False)  # The user may reshape `x` in place.

    def node(self, form: Form, operands: list[Any]) -> Node:
        """Return a new node, after computing as much before it as the caps demand."""
        node = Node(
            form,
            operands,
            self.shape,
            self.axes,
            self.device,
            CONTEXT.get(),
            self.origin,
            self.site,
        )
        room = max(MAX_HELD_BYTES, 4 * self.size * form.dtype.itemsize)
        if node.count > waiting.MAX_STEPS or node.held > room:
            node.recount()
            while node.count > waiting.MAX_STEPS:
                parts = [x for x in operands if type(x) is Node and x.value is None]
                waiting.compute([max(parts, key=lambda part: part.count)])
                node.recount()
            self.is_urgent |= node.held > room
        return node

    def result(self, node: Node) -> Array:
        """Return the array of a new node."""
        storage = waiting.new_home(node.shape, node.form.dtype, node.axes, node.device)
        waiting.wait_in(storage, Result(node))
        if self.is_urgent:
            waiting.compute([node], is_late=False)
        return Array._make(storage.whole, storage, False)


def _broadcast(x: Array, shape: Shape) -> Array:
    return Array._make(np.broadcast_to(x._view, shape), x._storage, False)


def arrays_of(operands: Sequence[Any]) -> tuple[list[Any], Device, Shape] | None:
    """Return plain operands with ours for NumPy's arrays, their one device, and their shape."""
    device, shape, is_foreign = None, (), False
    for x in operands:
        if isinstance(x, Array):
            if device is not None and x.device is not device:
                return None
            device = x.device
        elif type(x) in _NUMBERS:
            continue
        elif (type(x) is np.ndarray or isinstance(x, np.generic)) and x.dtype in SUPPORTED:
            is_foreign |= type(x) is np.ndarray
        else:
            return None
        if (own := x.shape) and own != shape:
            try:
                shape = _broadcast_shapes(shape, own) if shape else own
            except ValueError:
                return None
    if device is None or not shape:
        return None
    if is_foreign:
        return [share(x, device) if type(x) is np.ndarray else x for x in operands], device, shape
    return list(operands), device, shape


@functools.lru_cache(maxsize=1024)
def _has_kernel(form: Form) -> bool:
    assert form.op.term
    try:
        term = form.op.term(*form.samples, **form.params)
        inputs = [adopt(x, CPU) if isinstance(x, np.ndarray) else x for x in term.inputs]
        fused.Applied(term.formula, inputs, term.constants)
    except Declined:
        return False
    return True


def allowed(form: Form | None, device: Device) -> bool:
    """Return whether a step may wait. Under `strict`, one with no kernel must say so now."""
    if form is None:
        return False
    return device is CPU or setting("placement") != "strict" or _has_kernel(form)


def is_writable(out: Any, device: Device, shape: Shape) -> bool:
    """Return whether a chain over `shape` can be stored in `out` piece by piece."""
    if not isinstance(out, Array) or out.device is not device or out.shape != shape:
        return False
    view = out._view
    return bool(view.flags.writeable and (view.flags.forc or not may_overlap_itself(view)))


def elementwise(
    op: Op, operands: list[Any], device: Device, shape: Shape, out: Any, params: dict[str, Any]
) -> Array | None:
    """Record an elementwise operation, or with `out`, do it."""
    form, policy = form_of(op, operands, params), current_policy()
    if not policy or not allowed(form, device):
        return None
    assert form
    if out is None:
        recorder = Recorder(device, shape, order.result_axes(op, operands, params), policy)
        return recorder.result(recorder.node(form, [recorder.operand(x) for x in operands]))
    if op not in UFUNCS or not is_writable(out, device, shape):
        return None
    cast = None
    if form.dtype != out.dtype:
        if not np.can_cast(form.dtype, out.dtype, "same_kind"):
            return None
        if not (cast := cast_form(form.dtype, out.dtype)):
            return None
    updated = node_of(out)
    axes = updated.axes if updated else order.result_axes(op, [*operands, out], params)
    recorder = Recorder(device, shape, axes, policy)
    node = recorder.node(form, [recorder.operand(x) for x in operands])
    node = recorder.node(cast, [node]) if cast else node
    if updated and updated.value is None and not recorder.is_urgent:
        updated.home = type(None)  # Nothing has seen the old values, so the write can wait too.
        waiting.wait_in(out._storage, Result(node))
    else:
        with interrupts.held():
            waiting.store(node, out)
    return out


def assignment(value: Array, out: Any) -> Array | None:
    """Do `out[...] = value`, for arrays of one shape."""
    if not value.ndim or not is_writable(out, value.device, value.shape):
        return None
    form, policy = cast_form(value.dtype, out.dtype), current_policy()
    if not policy or not form or not allowed(form, value.device):
        return None
    out._storage.compute()
    node, expression = node_of(value), value._storage.expression
    if not node and value.device is not CPU:
        return None  # The copy kernel does it.
    axes = node.axes if node else order.result_axes(form.op, [out], form.params)
    recorder = Recorder(value.device, value.shape, axes, policy)
    root = recorder.node(form, [node or recorder.leaf(value)])
    with interrupts.held():
        if not node or node.value is not None or not form.is_copy or out._storage.is_exposed:
            waiting.store(root, out)
            return out
        waiting.store(root, out, replaced=expression)
        if node.value is None:  # Should anyone ask for it, it is now a copy of the target.
            node.form, node.operands, node.was_inlined = form, [recorder.leaf(out)], False
    return out


def roll(x: Any, shift: Shape, axis: Shape | None) -> Array | None:
    """Record `numpy.roll`, as a copy of an input that is read shifted."""
    axis = (0,) if axis is None and x.ndim == 1 else axis
    form, policy = cast_form(x.dtype, x.dtype), current_policy()
    if not (policy and form and axis and len(shift) in (1, len(axis))) or not _is_row_major(x):
        return None
    totals = [0] * x.ndim
    for at, by in zip(axis, shift * (len(axis) // len(shift)), strict=True):
        totals[at] += by
    recorder, inner = Recorder(x.device, x.shape, None, policy), node_of(x)
    if inner and type(source := inner.operands[0]) is Shifted and inner.form is form:
        array, totals = source.array, [a + b for a, b in zip(totals, source.shifts, strict=True)]
    else:
        array = recorder.leaf(x)
    shifts = tuple(by % n for by, n in zip(totals, x.shape, strict=True))
    return recorder.result(recorder.node(form, [Shifted(array, shifts) if any(shifts) else array]))


def _is_row_major(x: Array) -> bool:
    return 0 not in x.strides and order.is_row_major(x.shape, x.strides)
