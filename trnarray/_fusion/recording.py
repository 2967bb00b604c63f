"""Turn calls into nodes.

A function that returns None has left the call alone, to be run at once.
"""

import functools
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import adopt
from .._context import interrupts
from .._context.errors import Declined
from .._context.settings import setting
from .._memory.layout import may_overlap_itself
from .._ops.elementwise import fused
from .._ops.elementwise.operations import UFUNCS
from .._runtime.device import CPU, Device
from .._schedule import order, placement
from .._schedule.op import Op
from .._schedule.outline import are_row_major
from .._schedule.threads import is_main_thread
from . import waiting
from .expression import Result, Shifted, wait_in
from .floating_point import current_policy
from .forms import Form, cast_form, form_of
from .recorder import Recorder, node_of

Shape = tuple[int, ...]


def may_wait(device: Device, size: int) -> bool:
    """Return whether work on so many elements gains from being fused."""
    if device is CPU:
        return size > placement.SMALL_ELEMENTS_ON_CPU and is_main_thread()
    return size > placement.SMALL_ELEMENTS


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
        return recorder.result(recorder.step(form, operands))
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
    node = recorder.step(form, operands)
    node = recorder.node(cast, [node]) if cast else node
    if updated and updated.value is None and not recorder.is_urgent:
        updated.home = type(None)  # Nothing has seen the old values, so the write can wait too.
        wait_in(out._storage, Result(node))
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
    return 0 not in x.strides and are_row_major([x])
