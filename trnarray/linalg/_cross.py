"""The cross product, as one formula of rolled operands."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._array.array import Array
from .._context.errors import Invalid
from .._ops.copy.operations import as_operand, checked
from .._ops.elementwise import fused
from .._schedule import routes
from .._schedule.op import Op, broadcast_elements


def _determinant(a: fused.Value, b: fused.Value, c: fused.Value, d: fused.Value) -> fused.Value:
    dtype = np.promote_types(a.dtype, b.dtype)
    return a.astype(dtype) * b.astype(dtype) - c.astype(dtype) * d.astype(dtype)


def _ahead(x: Array, axis: int) -> list[fused.Rolled]:
    """Return `x` with `axis` last, rolled back by one component and by two."""
    with checked():
        at = normalize_axis_index(axis, x.ndim)
    if x.shape[at] != 3:
        raise Invalid("the vectors do not have three components")
    x = routes.restride(x, lambda values: np.moveaxis(values, at, -1))
    return [fused.Rolled(x, (*[0] * (x.ndim - 1), -by)) for by in (1, 2)]


def _cross(x1: Any, x2: Any, *, axis: int) -> Array:
    a, b = (_ahead(as_operand(x), axis) for x in (x1, x2))
    with checked():
        np.promote_types(a[0].dtype, b[0].dtype)
    result = fused.evaluate(_determinant, a[0], b[1], a[1], b[0])
    return routes.restride(result, lambda values: np.moveaxis(values, -1, axis))


CROSS = Op(
    "linalg.cross",
    np.linalg.cross,
    _cross,
    work=broadcast_elements,
    sample=lambda make: ((make(make.n**2 // 3 + 1, 3), make(make.n**2 // 3 + 1, 3)), {"axis": -1}),
)
