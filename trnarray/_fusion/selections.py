"""`a[mask]` as a selection: work on it covers the whole array, and nothing is compacted.

Only the count is needed at once, for the shape. The elements are gathered if they are asked for.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import adopt
from .._array.dtypes import DType, Values, kind
from .._context import clock, interrupts
from .._context.context import CONTEXT
from .._context.errors import Invalid
from .._context.settings import setting
from .._memory.residence import address
from .._memory.storage import Storage
from .._ops.copy.operations import ASSIGN, element_of
from .._ops.elementwise import operations as ops
from .._ops.gather.operations import GATHER, SLOT
from .._ops.reduce import operations as reduce
from .._runtime.device import CPU, lock_of
from .._schedule import routes
from .._schedule.call import Call
from .._schedule.op import Op, UnlistedOp
from . import recording, waiting
from .expression import Node, agree, array_of, new_home, steps_of, storages_of, wait_in
from .floating_point import SILENT, current_policy
from .forms import cast_form, form_of
from .recorder import Recorder, is_whole, node_of

_BOOL = np.empty(0, bool)
_COUNT = UnlistedOp(
    "count_nonzero",
    lambda x: np.count_nonzero(x),
    lambda x: adopt(np.array(reduce.count_true(x)), setting("device")),
)


class _Count:
    """A divisor, kept from the plan's key since it is data."""

    def __init__(self, value: int) -> None:
        self.value = value


def _mean_on_host(x: Values, *, count: _Count) -> Any:
    return np.sum(x, dtype=x.dtype if kind(x.dtype) in "fc" else float) / count.value


def _mean(x: Any, *, count: _Count) -> Array:
    assert reduce.MEAN.device
    return reduce.MEAN.device(x, axis=None, keepdims=False, dtype=None, count=count.value)


_MEAN = UnlistedOp("mean", _mean_on_host, _mean)
_counts: weakref.WeakKeyDictionary[Storage, tuple[Any, int]] = weakref.WeakKeyDictionary()
"""For a mask's storage: the view and version that were last counted, and the count."""


class Selection:
    """The elements of `values` where `mask` holds. Each is a node or an array, of `shape`."""

    def __init__(self, values: Any, mask: Any, shape: tuple[int, ...], home: Storage) -> None:
        self.roots, self.shape, self.context = (values, mask), shape, CONTEXT.get()
        self._home, self._device = weakref.ref(home), home.device
        self.is_lost = False

    def compute(self) -> None:
        with clock.counted_as(clock.HOST), lock_of(self._device):
            home, context = self._home(), CONTEXT.get()
            if home is None or home.expression is not self:
                return
            if self.is_lost:
                raise RuntimeError(waiting.LOST)
            waiting.compute([root for root in self.roots if type(root) is Node])
            try:
                CONTEXT.set(self.context)
                picked = Call.of(GATHER, [*map(array_of, self.roots)], None, {"key": (SLOT,)}).run()
                is_whole = routes.is_dense(picked) and picked._storage.words == home.words
                if picked._storage.host_is_current or not is_whole:
                    source, picked = picked, adopt(home.destination, self._device)
                    if source._storage.host_is_current:
                        picked._view[...] = source._view
                    else:
                        Call.of(ASSIGN, [source], picked, {}).run()
            finally:
                CONTEXT.set(context)
            waiting.fill(home, picked)


def selection_of(x: Any) -> Selection | None:
    """Return the expression of an array that is the whole of a waiting selection."""
    if isinstance(x, Array) and type(expression := x._storage.expression) is Selection:
        is_usable = is_whole(x) and agree(expression.context, CONTEXT.get())
        return expression if is_usable and not expression.is_lost else None
    return None


def _place(x: Array) -> tuple[Any, ...]:
    return x._storage, address(x._view), x.shape, x.strides


def _are_same(first: Any, second: Any) -> bool:
    a, b = array_of(first), array_of(second)
    return first is second or (a is not None and b is not None and _place(a) == _place(b))


def _count(mask: Array) -> int:
    """Return the number of marks. A mask that waits is computed by the launch that counts it."""
    storage, view = mask._storage, mask._view
    place = address(view), view.shape, view.strides
    if _counts.get(storage, (None,))[0] != (place, storage.version) or storage.is_exposed:
        node, count = node_of(mask), None
        # Other results that can be seen are better computed along with the mask.
        if node and not node.axes and not any(x.home() for x in steps_of([node]) if x is not node):
            count = waiting.reduced(_COUNT, node, {}, is_reused=True)
        count = Call.of(_COUNT, [mask], None, {}).run() if count is None else count
        _counts[storage] = (place, storage.version), int(count)
    return _counts[storage][1]


def _has_device_copy(x: Array) -> bool:
    """Return whether `x` has one, or else an array that it waits to be computed from."""
    roots = getattr(x._storage.expression, "roots", (x,))
    return any(storage.buffer for storage in storages_of(steps_of(roots), *roots))


def _recorder(x: Any, mask: Any, key: tuple[Any, ...]) -> Recorder | None:
    """Return a recorder for `x[mask]`, if the device has a part in it."""
    if key != (SLOT,) or not isinstance(x, Array) or not isinstance(mask, Array):
        return None
    if mask.dtype != np.bool_ or mask.shape != x.shape or mask.device is not x.device:
        return None
    if x.device is CPU or not x.ndim or not recording.may_wait(x.device, x.size):
        return None
    mode = setting("placement")
    if mode == "host" or (mode == "auto" and not (_has_device_copy(x) or _has_device_copy(mask))):
        return None  # The host does better to compact.
    # Errors in the elements that are not selected must not show, and kernels report none.
    return Recorder(x.device, x.shape, None, SILENT) if current_policy() else None


def _waiting(recorder: Recorder, values: Any, mask: Any, count: int, dtype: DType) -> Array:
    home = new_home((count,), dtype, None, recorder.device)
    selection = Selection(values, mask, recorder.shape, home)
    wait_in(home, selection)
    if recorder.is_urgent:
        selection.compute()
    return Array._make(home.whole, home, False)


def select(x: Any, mask: Any, key: tuple[Any, ...]) -> Array | None:
    """Record `x[mask]`."""
    if not (recorder := _recorder(x, mask, key)):
        return None
    if not (count := _count(mask)):
        return adopt(np.empty(0, x.dtype), x.device)
    return _waiting(recorder, recorder.operand(x), recorder.leaf(mask), count, x.dtype)


def elementwise(op: Op, operands: Sequence[Any], out: Any, params: dict[str, Any]) -> Array | None:
    """Record an operation on scalars and selections by one mask, in place if that is one too."""
    arrays = [x for x in (*operands, out) if isinstance(x, Array) and x.ndim]
    selections = [selection_of(x) for x in arrays]
    first, form = selections[0], form_of(op, operands, params)
    if not first or not all(x and _are_same(x.roots[1], first.roots[1]) for x in selections):
        return None
    if not form or not recording.allowed(form, arrays[0].device) or not current_policy():
        return None
    if out is not None and (not selection_of(out) or out.dtype != form.dtype):
        return None
    recorder = Recorder(arrays[0].device, first.shape, None, SILENT)
    held = [y.roots[0] if (y := selection_of(x)) else recorder.operand(x) for x in operands]
    if any(map(recorder.has_come_round, held)):
        return None  # A loop works on the elements, so they are worth compacting.
    node = recorder.node(form, held)
    if out is None:
        return _waiting(recorder, node, first.roots[1], arrays[0].size, form.dtype)
    if not out.flags.writeable or recorder.is_urgent or not selection_of(out):
        return None
    out._storage.expression.roots = node, first.roots[1]
    return out


def _merged(recorder: Recorder, mask: Any, values: Any, others: Any, dtype: DType) -> Node | None:
    form = form_of(ops.WHERE, [_BOOL, *[np.empty(0, dtype)] * 2], {})
    if not form or not recording.allowed(form, recorder.device):
        return None
    return recorder.node(form, [mask, values, others])


def assign(value: Any, mask: Any, key: tuple[Any, ...], out: Any) -> Array | None:
    """Do `out[mask] = value`, for a scalar, or a selection by the same mask."""
    recorder = _recorder(out, mask, key)
    if not recorder or not recording.is_writable(out, out.device, out.shape):
        return None
    out._storage.compute()
    selection = selection_of(value)
    if selection:
        values, held = selection.roots
        if not _are_same(held, node_of(mask) or mask):
            return None
        if value.dtype != out.dtype:
            if not (cast := cast_form(value.dtype, out.dtype)):
                return None
            values = recorder.node(cast, [values])
    elif isinstance(value, Array):
        if value.ndim or value.dtype != out.dtype or value.device is not out.device:
            return None
        values, held = recorder.operand(value), recorder.operand(mask)
    elif isinstance(value, int | float | complex | np.generic):
        try:
            values, held = element_of(value, out.dtype)[()], recorder.operand(mask)
        except Invalid:
            return None
    else:
        return None
    if not (root := _merged(recorder, held, values, recorder.leaf(out), out.dtype)):
        return None
    # Should anyone ask for the selection afterwards, the target has its elements.
    is_replaced = selection and value.dtype == out.dtype and not out._storage.is_exposed
    with interrupts.held():
        waiting.store(root, out, replaced=selection if is_replaced else None)
        if selection and is_replaced and value._storage.expression:
            selection.roots = recorder.leaf(out), held
    return out


def _identity(op: Op, dtype: DType) -> Any:
    """Return the element that a reduction ignores, or None."""
    if op in (reduce.SUM, reduce.MEAN, reduce.ANY, reduce.COUNT_NONZERO, reduce.ALL):
        return dtype.type(op is reduce.ALL)
    if op not in (reduce.MAX, reduce.MIN) or kind(dtype) not in "iuf":
        return None
    ends = (-np.inf, np.inf) if kind(dtype) == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return dtype.type(ends[op is reduce.MIN])


def reduction(op: Op, x: Array, selection: Selection, params: dict[str, Any]) -> Array | None:
    """Return a reduction of all of a selection."""
    identity = _identity(op, x.dtype)
    if identity is None or params["keepdims"] or params["axis"] not in (None, 0, -1):
        return None
    if params.get("dtype") is not None or (
        op is reduce.MEAN and kind(x.dtype) == "f" and x.itemsize == 2
    ):
        return None
    recorder, (values, mask) = Recorder(x.device, selection.shape, None, SILENT), selection.roots
    if not current_policy() or not (root := _merged(recorder, mask, values, identity, x.dtype)):
        return None
    if op is reduce.MEAN:
        return waiting.reduced(_MEAN, root, {"count": _Count(x.size)})
    return waiting.reduced(op, root, {**params, "axis": None})
