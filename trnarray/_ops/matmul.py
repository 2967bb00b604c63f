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
from .copy import ASSIGN, plan_cast
from .fill import ZEROS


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
    from . import product, wide_product  # `cpu` never needs them.

    dtype = _result_dtype(a.dtype, b.dtype)
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    if out is not None and (out.shape != shape or not np.can_cast(dtype, out.dtype, "same_kind")):
        raise Invalid("out has the wrong shape or dtype")
    if dtype.char in "gG":
        raise Declined(f"no kernel multiplies {dtype} matrices")
    left = routes.restride(a, lambda values: values[None]) if a.ndim == 1 else a
    right = routes.restride(b, lambda values: values[:, None]) if b.ndim == 1 else b
    full = (*batch, left.shape[-2], right.shape[-1])

    def multiply(x: Array, y: Array) -> Plan:
        if not x.size or not y.size:
            return routes.plan(ZEROS, shape=full, dtype=dtype)
        if dtype in product.DTYPES:
            estimate = product.plan(routes.placeholder(full, dtype), x, y)
            return estimate._replace(
                run=lambda: product.plan(routes.empty(full, dtype), x, y).run()
            )
        x, y = (_repeated(m, batch) for m in (x, y))
        return wide_product.plan(x, y, normwise=normwise)

    casts = [plan_cast(m, dtype) for m in (left, right)]
    x, y = (m if m.dtype == dtype else routes.placeholder(m.shape, dtype) for m in (left, right))
    steps = [*casts, multiply(x, y)]
    if out is not None:
        steps.append(routes.plan(ASSIGN, routes.placeholder(shape, dtype), out=out))

    def run() -> Array:
        result = multiply(casts[0].run(), casts[1].run()).run()
        result = routes.restride(result, lambda values: values.reshape(shape))
        return result if out is None else apply(ASSIGN, result, out=out)

    return routes.combined(run, steps)


def _repeated(x: Array, batch: tuple[int, ...]) -> Array:
    return routes.restride(x, lambda values: np.broadcast_to(values, (*batch, *x.shape[-2:])))


def _multiply_adds(a: Any, b: Any, **params: Any) -> float:
    """Memory bounds a thin product: a read counts as 16 multiply-adds, and a write as 64."""
    batch = math.prod(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    m, k, n = math.prod(a.shape[-2:-1]), a.shape[-1], b.shape[-1] if b.ndim > 1 else 1
    return batch * (m * k * n + 16 * (m * k + k * n) + 64 * m * n)


MATMUL = Op("matmul", _on_host, _plan, work=_multiply_adds, sample=squares(2))
