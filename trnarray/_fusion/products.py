"""A product that ends a chain, as in `alpha * A @ x`: the large operand is never formed.

The host computes it some rows at a time, and multiplies each block while it is in the cache. The
chip, where scaling a float64 costs far more than its part in the product, scales the result.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import Values
from .._context.settings import setting
from .._memory.storage import Storage
from .._ops.elementwise import fused
from .._ops.elementwise import operations as ops
from .._ops.matmul.operations import MATMUL
from .._ops.reduce.checks import holds_anywhere
from .._runtime.device import CPU, lock_of
from .._schedule import placement, routes
from .._schedule.dispatch import apply
from .._schedule.op import UnlistedOp
from .._schedule.threads import in_parallel, threads_for
from . import blocks, launches
from .calls import ChainCall
from .chain import Chain
from .expression import Node, Shifted, array_of, steps_of
from .floating_point import current_policy
from .recorder import node_of

# With factors within 2**±300 and a scalar within 2**±100, no term or sum leaves the normal range.
_FACTOR_BITS, _SCALAR_BITS = 300, 100
_LEAST_ELEMENTS = 1 << 21  # Fewer are scaled in the time that the launches of the check take.
_CHUNK_BLOCKS = 2  # A chunk takes more Python to start than a block does.
_SHRINKING = 8  # The result is at least this many times smaller than the scaled operand.


def _in_blocks(
    chain: Chain, inputs: Sequence[Any], vector: Values, axis: int, events: blocks.Events
) -> Values:
    """Multiply a chain's matrix along `axis` by a vector."""
    rows, columns = shape = np.broadcast_shapes(*map(np.shape, inputs))
    whole = [np.broadcast_to(x, shape) if np.ndim(x) else x for x in inputs]
    step = max(1, _CHUNK_BLOCKS * blocks.BLOCK_BYTES // (columns * vector.itemsize))
    parts = min(rows, threads_for(2 * rows * columns * vector.itemsize))
    result, modes = np.zeros(rows if axis else (parts, columns), vector.dtype), np.geterr()

    def work(part: int) -> None:
        scratch, end = np.empty((step, columns), vector.dtype), rows * (part + 1) // parts
        with np.errstate(**modes):
            for start in range(rows * part // parts, end, step):
                cut, block = slice(start, min(start + step, end)), scratch[: end - start]
                blocks.run(
                    chain, [x[cut] if np.ndim(x) else x for x in whole], (), [block], events, 1
                )
                if axis:
                    result[cut] = block @ vector
                else:
                    result[part] += vector[cut] @ block

    in_parallel(work, parts)
    return result if axis else result.sum(axis=0)


def _on_host(
    *inputs: Any,
    chain: Chain,
    events: blocks.Events,
    other: Values,
    is_left: bool,
    is_turned: bool,
    **_: Any,
) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, inputs))
    if len(shape) == 2 and other.ndim == 1:
        return _in_blocks(chain, inputs, other, int(is_left != is_turned), events)
    values = np.empty(shape, other.dtype)
    blocks.run(chain, inputs, (), [values], events)
    return MATMUL.host(*_in_order(values.T if is_turned else values, other, is_left))


def _in_order(x: Any, other: Any, is_left: bool) -> tuple[Any, Any]:
    return (x, other) if is_left else (other, x)


def _is_extreme(x: fused.Value) -> fused.Value:
    if x.dtype.kind == "c":
        return _is_extreme(x.real) | _is_extreme(x.imag)
    low, high = x.lanes
    is_far = (x.lanes.biased < 1023 - _FACTOR_BITS) | (x.lanes.biased >= 1023 + _FACTOR_BITS)
    return fused.Value(bool, is_far & ((high & 0x7FFFFFFF | low).small != 0))


_verdicts: weakref.WeakKeyDictionary[Storage, tuple[Hashable, bool]] = weakref.WeakKeyDictionary()
"""For a storage: the view and version that were last checked, and whether they were moderate."""


def _is_moderate(x: Array) -> bool:
    storage = x._storage
    seen = routes.layout(x), x.dtype, storage.version, setting("values")
    if storage not in _verdicts or _verdicts[storage][0] != seen:
        _verdicts[storage] = seen, not holds_anywhere(fused.Applied(_is_extreme, [x]))
    return _verdicts[storage][1]


def _scaled(x: fused.Value, scalar: fused.Value, divides: bool) -> fused.Value:
    return (x / scalar if divides else x * scalar) + 0.0  # A sum of zeros is positive.


def _on_device(
    *inputs: Any, chain: Chain, other: Array, is_left: bool, is_turned: bool, **_: Any
) -> Array:
    def times_other(x: Array) -> Array:
        x = routes.restride(x, np.transpose) if is_turned else x
        return apply(MATMUL, *_in_order(x, other, is_left))

    (array,) = (x for x in inputs if isinstance(x, Array))
    scalar = next((x for x in inputs if x is not array), -1.0)
    op = chain.steps[0].form.op
    if op is ops.NEGATIVE or (_is_moderate(array) and _is_moderate(other)):
        factor = (np.complex128 if np.iscomplexobj(scalar) else np.float64)(scalar)
        return fused.evaluate(_scaled, times_other(array), factor, constants=(op is ops.DIVIDE,))
    values = launches.evaluate(*inputs, chain=chain, shifts=(), into=[array._view], events=None)
    return times_other(values[0])


_PRODUCT = UnlistedOp("matmul", _on_host, _on_device, numbers_are_data=True)


class _ProductCall(ChainCall):
    def __init__(self, node: Node, other: Array, is_left: bool) -> None:
        params = {"other": other, "is_left": is_left, "is_turned": node.axes is not None}
        super().__init__(steps_of([node]), [node], reduction=MATMUL, params=params)
        self.op = _PRODUCT
        self._factors = _in_order(node.home().whole, other, is_left)  # type: ignore[union-attr]

    def _host_seconds(self) -> float:
        return super()._host_seconds() + placement.host_seconds(MATMUL, self._factors, {})


def _only_scales(node: Node) -> bool:
    """Return whether a node is a computed array times, or over, a moderate scalar, or negated."""
    op, arrays = node.form.op, [array_of(x) for x in node.operands]
    at = int(op is ops.MULTIPLY and arrays[0] is None)
    if op not in (ops.MULTIPLY, ops.DIVIDE, ops.NEGATIVE):
        return False
    if (array := arrays[at]) is None or array.dtype != node.form.dtype:
        return False
    return op is ops.NEGATIVE or (
        isinstance(scalar := node.operands[1 - at], int | float | complex | np.number)
        and 2.0**-_SCALAR_BITS <= math.hypot(scalar.real, scalar.imag) <= 2.0**_SCALAR_BITS
    )


def _gains(node: Node, other: Array, is_left: bool) -> bool:
    """Return whether the product is quicker without the node's values."""
    steps = steps_of([node])
    if any(x.was_inlined or x.is_lost or Shifted in map(type, x.operands) for x in steps):
        return False  # What is wanted a second time is worth keeping.
    if node.device is CPU:
        is_cheap = _only_scales(node) or all(x.form.is_cheap for x in steps)
        return is_cheap and (len(node.shape), other.ndim) == (2, 1) and other.dtype.char in "fdFD"
    inner = node.shape[-1 if is_left else 0]
    return (
        other.dtype.char in "dD"
        and math.prod(node.shape) >= _LEAST_ELEMENTS
        and other.size // inner * _SHRINKING <= inner
        and _only_scales(node)
    )


def matmul(a: Any, b: Any) -> Array | None:
    """Return `a @ b`, if the larger operand waits and may go on waiting. It takes the lock."""
    if not isinstance(a, Array) or not isinstance(b, Array):
        return None
    is_left = (a.size, bool(a._storage.expression)) >= (b.size, bool(b._storage.expression))
    x, other = _in_order(a, b, is_left)
    if not x._storage.expression or x.dtype != other.dtype or x.device is not other.device:
        return None
    if max(x.ndim, other.ndim) > 2 or not other.size or not current_policy():
        return None
    with lock_of(x.device):
        other._storage.compute()
        node = node_of(x)
        if not node or not _gains(node, other, is_left):
            return None
        call = _ProductCall(node, other, is_left)
        result: Array = call.run()
        for step in call.nodes:
            step.was_inlined = True
        call.warn(is_late=True)
        return result
