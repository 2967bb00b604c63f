"""Choose between the host and the device, from sizes and where the data is. No clock is read.

A step that is quicker on the other side may not repay the move there, although a loop of such steps
would. So each storage remembers the seconds lost by staying, results inherit them, and the data
moves once they reach the price of moving. However long the loop, it loses about one move's time.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._array.array import Array
from .._array.dtypes import DType
from .._context.context import CONTEXT
from .._context.settings import setting
from .._memory.storage import Storage
from .._runtime import costs
from . import host_costs
from .op import Op
from .plan import Plan

SMALL_ELEMENTS = 1 << 16
"""Up to this much work, the host is done before a launch and its wait would be."""
SMALL_ELEMENTS_ON_CPU = 1 << 19
"""Up to this much, NumPy does a short chain in less time than we take to set one up."""


class Decision(NamedTuple):
    """Where to run and why, and the `seconds_lost` that the arrays take on."""

    on_device: bool
    reason: str
    seconds_lost: float = 0.0
    gain: float = 0.0
    """If the device is chosen, what it saves with the operands resident."""
    upload: float = 0.0
    download: float = 0.0
    """What the host would have to fetch first."""


def fast_path_limits() -> tuple[int, int, bool]:
    """Return the most work that the host may do unseen, on `cpu` and elsewhere, or -1 for none.

    The third item says whether a tracer must see even the views.
    """
    context = CONTEXT.get()
    if context.tracer or any(seen._sees_small_arrays for seen in context.profiles):
        return -1, -1, context.tracer is not None
    is_forced = context.in_route or setting("placement") in ("device", "strict")
    return SMALL_ELEMENTS_ON_CPU, -1 if is_forced else SMALL_ELEMENTS, False


def cost_dtype(operands: Sequence[Any], params: dict[str, Any]) -> DType:
    """Return the dtype by which a call's host cost is looked up: its widest, floats first."""
    arguments = (*operands, *params.values())
    dtypes = [x.dtype for x in arguments if isinstance(x, Array | np.ndarray)]
    dtypes = dtypes or [x for x in arguments if isinstance(x, np.dtype)]
    return max(dtypes, key=lambda d: (d.kind not in "biu", d.itemsize), default=np.dtype(float))


def host_seconds(op: Op, operands: Sequence[Any], params: dict[str, Any]) -> float:
    """Return the modelled time of the host route."""
    return host_costs.host_seconds(
        op.name, cost_dtype(operands, params), op.work(*operands, **params)
    )


def _way_back(storages: Iterable[Storage]) -> float:
    return sum(storage.download_seconds(storage.whole) for storage in storages)


def decide(
    on_host: float,
    plan: Callable[[float, float], Plan],
    inputs: Sequence[Array],
    out: Array | None,
) -> Decision:
    """Place one call under `auto`. `inputs` are the arrays whose values it needs.

    `plan` takes the host's time and its download. Beyond those the device's is of no interest.
    """
    storages, download, losses = {x._storage: x._view for x in inputs}, 0.0, [0.0]
    for storage, view in storages.items():
        download += storage.download_seconds(view)
        losses.append(storage.seconds_lost)
    if on_host + download < costs.LAUNCH_SECONDS:
        return Decision(False, "too small to repay a launch", 0.0 if download else max(losses))
    on_device, upload = plan(on_host, download).seconds, 0.0
    for storage in storages:
        if storage.is_lent:  # It will have to move again next time.
            on_device += costs.transfer_seconds(4 * storage.words)
        elif storage.buffer is None:
            upload += storage.upload_seconds()
    if out is not None and out._storage.is_lent:
        on_device += costs.WAIT_SECONDS + costs.transfer_seconds(4 * out._storage.words)
    gain = on_host - on_device
    if gain > 0 and max(losses) + gain + download >= upload:
        return Decision(True, "quicker on the device", 0.0, gain, upload, download)
    if gain > 0:
        return Decision(False, "not yet worth the upload", max(losses) + gain)
    # A small view comes back alone, and would have to again: only the whole ends the losses.
    if upload - gain < download and upload - gain - min(losses) < _way_back(storages):
        return Decision(True, "the data is on the device", min(losses) + gain, gain, 0.0, download)
    reason = (
        "too small to repay a launch" if on_host < costs.LAUNCH_SECONDS else "quicker on the host"
    )
    # Such a step passes on what its operands have lost, unless it brings them back.
    return Decision(False, reason, 0.0 if download else max(losses))
