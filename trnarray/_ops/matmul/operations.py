"""`matmul`: promotion, vectors and empty products, on top of the kernels for each dtype."""

import functools
import math
from typing import Any

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values, kind
from ..._context.errors import Declined, Invalid
from ..._schedule import routes
from ..._schedule.op import Op, Sample, Sampler, squares
from ..copy import fill
from ..copy.operations import assign, cast
from . import batches


def _are_narrow_floats(a: DType, b: DType) -> bool:
    return a.itemsize == b.itemsize == 2 and kind(a) == kind(b) == "f"


def _result_dtype(a: DType, b: DType) -> DType:
    if _are_narrow_floats(a, b):
        return a if a == b else np.dtype(np.float32)
    return np.matmul.resolve_dtypes((a, b, None))[2]


def _by_blas(a: Values, b: Values) -> Any:
    """NumPy calls BLAS for each matrix of a stack. With one matrix beside it, one call will do."""
    if a.ndim > 2 >= b.ndim and a.flags.c_contiguous and a.size:
        return np.matmul(a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], *b.shape[1:])
    if b.ndim > 2 == a.ndim and b.shape[-1] == 1 and b.flags.c_contiguous and b.size:
        return np.matmul(b.reshape(-1, b.shape[-2]), a.T).reshape(*b.shape[:-2], len(a), 1)
    return np.matmul(a, b)


def _on_host(a: Values, b: Values, out: Values | None = None, normwise: bool = False) -> Any:
    if not _are_narrow_floats(a.dtype, b.dtype):
        return _by_blas(a, b) if out is None else np.matmul(a, b, out=out)
    # BLAS has no 16-bit floats. Summing in float32 and rounding once is also what the chip does.
    wide = _by_blas(a.astype(np.float32), b.astype(np.float32))
    result = wide.astype(_result_dtype(a.dtype, b.dtype))
    return result if out is None else np.copyto(out, result)


def _in_tiles(normwise: bool, a: Array, b: Array, shape: tuple[int, ...]) -> Array:
    from . import product, wide_product  # `cpu` never needs them.

    if a.dtype in product.DTYPES:
        return product.multiply(a, b, shape)
    result = batches.multiplied(functools.partial(wide_product.product, normwise=normwise), a, b)
    if result.size < math.prod(shape):  # Both operands repeat along some axis.
        return routes.copied(routes.restride(result, lambda v: np.broadcast_to(v, shape)))
    return result


def on_device(a: Array, b: Array, out: Array | None = None, normwise: bool = False) -> Array:
    """`normwise` lets a float64 product go without its guard, for linalg and fft."""
    from . import short_sums  # `cpu` never needs it.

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
    x, y = (cast(batches.unbroadcast(each), dtype) for each in (left, right))
    if not a.size or not b.size:
        result = fill.full(0, shape=full, dtype=dtype)
    else:
        ways = short_sums.ways(a.shape[-1], full, dtype)
        ways.append(functools.partial(_in_tiles, normwise))
        result = routes.quickest(ways, x, y, full)
    result = routes.restride(result, lambda values: values.reshape(shape))
    if out is not None:
        assign(result, out=out)
    return result


def _multiply_adds(a: Any, b: Any, **params: Any) -> float:
    """Memory bounds a thin product: a read counts as 16 multiply-adds, and a write as 64."""
    batch = math.prod(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    m, k, n = math.prod(a.shape[-2:-1]), a.shape[-1], b.shape[-1] if b.ndim > 1 else 1
    return batch * (m * k * n + 16 * (m * k + k * n) + 64 * m * n)


MATMUL = Op("matmul", _on_host, on_device, work=_multiply_adds, sample=squares(2), order="host")


def _by_a_vector(make: Sampler) -> Sample:
    side = max(make.n, min(8 * make.n, 1088))  # Other kernels take small ones.
    return (make(side, side), make(side)), {}


# Nothing applies it. Its sample is the probe of the kernels that two squares do not reach.
Op("matmul, by a vector", _on_host, on_device, work=_multiply_adds, sample=_by_a_vector)
