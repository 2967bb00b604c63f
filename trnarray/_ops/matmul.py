"""`matmul`: promotion, vectors and empty products, on top of the kernels for each dtype."""

import math
from typing import Any

import numpy as np

from .._core import routes
from .._core.array import Array
from .._core.dispatch import apply
from .._core.dtypes import DType, Values, kind
from .._core.errors import Declined, Invalid
from .._core.op import Op, Plan, squares
from . import product
from .copy import ASSIGN
from .elementwise import ASTYPE


def _are_narrow_floats(a: DType, b: DType) -> bool:
    return a.itemsize == b.itemsize == 2 and kind(a) == kind(b) == "f"


def _result_dtype(a: DType, b: DType) -> DType:
    if _are_narrow_floats(a, b):
        return a if a == b else np.dtype(np.float32)
    return np.matmul.resolve_dtypes((a, b, None))[2]


def _on_host(a: Values, b: Values, out: Values | None = None, normwise: bool = False) -> Any:
    if not _are_narrow_floats(a.dtype, b.dtype):
        return np.matmul(a, b, out=out)
    # BLAS has no 16-bit floats. Summing in float32 and rounding once is also what the chip does.
    wide = np.matmul(a.astype(np.float32), b.astype(np.float32))
    result = wide.astype(_result_dtype(a.dtype, b.dtype))
    return result if out is None else np.copyto(out, result)


def _plan(a: Array, b: Array, out: Array | None = None, normwise: bool = False) -> Plan:
    """`normwise` lets a float64 product go without its guard, for linalg and fft."""
    dtype = _result_dtype(a.dtype, b.dtype)
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    if out is not None and (out.shape != shape or not np.can_cast(dtype, out.dtype, "same_kind")):
        raise Invalid("out has the wrong shape or dtype")
    if dtype not in product.DTYPES and a.size and b.size:
        raise Declined(f"no kernel multiplies {dtype} matrices")
    left = routes.restride(a, lambda values: values[None]) if a.ndim == 1 else a
    right = routes.restride(b, lambda values: values[:, None]) if b.ndim == 1 else b
    full = (*batch, left.shape[-2], right.shape[-1])

    def multiply(x: Array, y: Array, result: Array) -> Plan:
        if not x.size or not y.size:
            return Plan(lambda: apply(ASSIGN, 0, out=result) if result.size else result, 0.0)
        return product.plan(result, x, y)

    def run() -> Array:
        x, y = (m if m.dtype == dtype else apply(ASTYPE, m, dtype=dtype) for m in (left, right))
        result = multiply(x, y, routes.empty(full, dtype)).run()
        result = routes.restride(result, lambda values: values.reshape(shape))
        return result if out is None else apply(ASSIGN, result, out=out)

    casts = [m for m in (left, right) if m.dtype != dtype]
    x, y = (m if m.dtype == dtype else routes.placeholder(m.shape, dtype) for m in (left, right))
    _, seconds, launches, waits = multiply(x, y, routes.placeholder(full, dtype))
    seconds += sum(routes.copy_seconds(None, m) for m in casts)
    return Plan(run, seconds, launches + len(casts) + (out is not None), waits)


def _multiply_adds(a: Any, b: Any, **params: Any) -> float:
    """Count each element moved as 8 multiply-adds, since memory bounds a thin product."""
    batch = math.prod(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    m, k, n = math.prod(a.shape[-2:-1]), a.shape[-1], b.shape[-1] if b.ndim > 1 else 1
    return batch * (m * k * n + 8 * (m * k + k * n + m * n))


MATMUL = Op("matmul", _on_host, _plan, work=_multiply_adds, sample=squares(2))
VECDOT = Op("vecdot", np.vecdot, sample=squares(2, axis=-1))
