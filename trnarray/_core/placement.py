"""Choose between the host and the device, from sizes and where the data is. No clock is read.

A step that is quicker on the other side may not repay the move there, although a loop of such
steps would. So each storage remembers the time forgone by staying, results inherit it, and the data
moves once that has reached the price of moving. The move waits for the top of the loop, where the
fewest temporaries are alive. Whatever the number of steps, the time lost is a small multiple of the
price of one move.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import costs
from .array import Array
from .dtypes import DType
from .lean import UPRIGHT, Lean
from .op import Op, Plan

# Compiled programs are kept on disk, so one compile is taken to serve this many calls.
_CALLS_PER_COMPILE = 200
_PATIENCE = 16  # How many times the price may be lost in waiting for the top of a loop.


class Decision(NamedTuple):
    """Where to run and why, and the `lean` that the results inherit."""

    on_device: bool
    reason: str
    lean: Lean = UPRIGHT


def cost_dtype(operands: Sequence[Any], params: dict[str, Any]) -> DType:
    """Return the dtype by which a call's host cost is looked up: its widest, floats first."""
    arguments = (*operands, *params.values())
    dtypes = [x.dtype for x in arguments if isinstance(x, Array | np.ndarray)]
    dtypes = dtypes or [x for x in arguments if isinstance(x, np.dtype)]
    return max(dtypes, key=lambda d: (d.kind not in "biu", d.itemsize), default=np.dtype(float))


def host_seconds(op: Op, operands: Sequence[Any], params: dict[str, Any]) -> float:
    """Return the modelled time of the host route."""
    return costs.host_seconds(op.name, cost_dtype(operands, params), op.work(*operands, **params))


def decide(
    op: Op,
    plan: Plan,
    on_host: float,
    inputs: Sequence[Array],
    out: Array | None,
    compiled: bool,
    commit: bool = True,
) -> Decision:
    """Place one operation under `auto`. `inputs` are the arrays whose values it needs.

    Without `commit`, the storages do not remember the time forgone.
    """
    storages = {x._storage: x._view for x in inputs if x._storage}
    on_device = (
        plan.seconds + plan.launches * costs.LAUNCH_SECONDS + plan.waits * costs.WAIT_SECONDS
    )
    upload = download = 0.0
    for storage, view in storages.items():
        download += storage.download_seconds(view)
        if storage.is_lent:  # It will have to move again next time.
            on_device += costs.transfer_seconds(4 * storage.words)
        elif storage.buffer is None:
            upload += storage.upload_seconds()
    if out is not None and out._storage and out._storage.is_lent:
        on_device += costs.WAIT_SECONDS + costs.transfer_seconds(4 * out._storage.words)
    resident = any(storage.buffer for storage in storages)
    compiling = 0.0 if resident else costs.COMPILE_SECONDS / _CALLS_PER_COMPILE
    price = upload + (not compiled) * compiling

    gain = on_host - on_device
    leans = sorted([UPRIGHT, *(storage.lean for storage in storages)], key=lambda x: x.seconds)
    if gain > 0:
        call = (op, *(x._held.layout(x._view) for x in inputs))
        lean = leans[-1].after(call, gain)
        if resident or call == lean.head or not leans[-1].seconds:
            saved = lean.seconds
        else:  # In mid-step, the calls around this one would have to compile too.
            saved, price = max(gain, lean.seconds / _PATIENCE), upload + compiling
        if saved + download >= price:
            decision = Decision(True, "quicker on the device")
        else:
            decision = Decision(False, "not yet worth the upload", lean)
    elif price - gain - leans[0].seconds < download:
        decision = Decision(True, "the data is on the device", Lean(leans[0].seconds + gain))
    else:
        small = on_host < costs.LAUNCH_SECONDS * max(1, plan.launches)
        reason = "too small to repay a launch" if small else "quicker on the host"
        # Such a step passes on what its operands have forgone, unless it brings them back.
        return Decision(False, reason, UPRIGHT if download else leans[-1])
    for storage in storages if commit else ():
        storage.lean = decision.lean
    return decision
