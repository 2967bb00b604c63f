"""Copies, assignment, and the functions that only rearrange elements."""

from typing import Any

import numpy as np

from .._core import routes
from .._core.array import Array
from .._core.convert import adopt
from .._core.dtypes import Values
from .._core.errors import Declined, Invalid
from .._core.op import Op, Plan, squares


def _plan_copy(x: Array) -> Plan:
    return Plan(lambda: routes.copied(x), routes.copy_seconds(None, x), launches=min(1, x.size))


def _assign(value: Any, *, out: Values) -> None:
    out[...] = value


def _plan_assign(value: Any, *, out: Array) -> Plan:
    if not isinstance(value, Array):
        element = np.empty((), out.dtype)
        element[...] = value
        value = adopt(element, out.device)
    if value.dtype != out.dtype:
        raise Declined("no kernel for this cast")
    extra = max(0, value.ndim - out.ndim)  # As in NumPy, leading axes of length 1 may be dropped.
    try:
        source = routes.restride(
            value, lambda v: np.broadcast_to(v.squeeze(tuple(range(extra))), out.shape)
        )
    except ValueError:
        raise Invalid("the shapes do not broadcast") from None
    return Plan(
        lambda: routes.copy_into(out, source),
        routes.copy_seconds(out, source),
        launches=1 + routes.shares_buffer(out, source),
    )


def _all_elements(*arrays: Any, **params: Any) -> float:
    return sum(getattr(x, "size", 1) for x in arrays)


COPY = Op("copy", np.copy, _plan_copy, sample=squares(1), scalars=False)
ASSIGN = Op(
    "assignment to a slice", _assign, _plan_assign, sample=lambda make: ((make(),), {"out": make()})
)
CONCAT = Op(
    "concat",
    lambda *arrays, **params: np.concatenate(arrays, **params),
    work=_all_elements,
    sample=squares(2, axis=0),
)
ROLL = Op("roll", np.roll, sample=squares(1, shift=3, axis=1), scalars=False)
TILE = Op("tile", np.tile, sample=squares(1, reps=(1, 2)), scalars=False)
REPEAT = Op("repeat", np.repeat, sample=lambda make: ((make(), 2), {"axis": 0}))
TRIL = Op("tril", np.tril, sample=squares(1, k=0))
TRIU = Op("triu", np.triu, sample=squares(1, k=0))
