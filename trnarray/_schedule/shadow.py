"""`values="host"`: after a route has only been timed, put the host's values where it wrote."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.convert import as_values
from .._array.dtypes import Values
from .._runtime.base import Bytes
from . import routes
from .op import Op


def _within(x: Array, data: Bytes) -> Values:
    return x._storage.alias(x._view, data)


def _writable(x: Array) -> Bytes:
    """Return the copy of `x` that counts, which is taken to hold values from now on."""
    storage = x._storage
    if storage.host_is_current:
        storage.drop_device_copy()
        return storage.host
    buffer = storage.on_device()
    buffer.blank = False
    data: Bytes = buffer.handle.view(np.uint8)[: storage.host.size]
    return data


def _filled(timed: Any, wanted: Any) -> Any:
    if isinstance(timed, tuple | list):
        parts = [_filled(*pair) for pair in zip(timed, wanted, strict=True)]
        return getattr(timed, "_make", type(timed))(parts)
    if timed is None:
        return None
    values = as_values(wanted)
    is_usable = timed.shape == values.shape and timed._view.flags.writeable
    # The route may have assumed a count, or have returned an array that it keeps.
    result = timed if is_usable else routes.empty(values.shape, values.dtype)
    _within(result, _writable(result))[...] = values
    return result


def supply(
    op: Op, operands: Sequence[Any], params: Mapping[str, Any], old: Bytes | None, timed: Any
) -> Any:
    """Return `timed` with values. `old` is what the storage of `out` held before the route."""
    out: Array | None = params.get("out")
    arrays = [x for x in (*operands, *params.values()) if isinstance(x, Array)]
    held = {
        x._storage: old if out is not None and x._storage is out._storage else x._storage.peek()
        for x in arrays
    }
    if any(data is None for data in held.values()):  # It was computed under `values=False`.
        return timed

    def values(x: Any) -> Any:
        return _within(x, held[x._storage]) if isinstance(x, Array) else x  # type: ignore[arg-type]

    options = {name: values(x) for name, x in params.items()}
    if out is not None:
        new = _writable(out)
        assert old is not None
        if not np.may_share_memory(new, old):
            new[...] = old
        options["out"] = _within(out, new)
    with np.errstate(all="ignore"):
        wanted = op.host(*map(values, operands), **options)
    return timed if out is not None and not isinstance(timed, tuple) else _filled(timed, wanted)
