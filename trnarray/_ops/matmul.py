"""Matrix products."""

import math
from typing import Any

import numpy as np

from .._core.dtypes import Values, kind
from .._core.op import Op, squares


def _matmul(a: Values, b: Values, out: Values | None = None) -> Any:
    if not all(kind(x.dtype) == "f" and x.itemsize == 2 for x in (a, b)):
        return np.matmul(a, b, out=out)
    # BLAS has no 16-bit floats. Summing in float32 and rounding once is also what the chip does.
    product = np.matmul(a.astype(np.float32), b.astype(np.float32))
    if a.dtype == b.dtype:
        product = product.astype(a.dtype)
    return product if out is None else np.copyto(out, product)


def _multiply_adds(a: Any, b: Any, out: Any = None) -> float:
    batch = math.prod(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    return batch * math.prod(a.shape[-2:]) * (b.shape[-1] if b.ndim > 1 else 1)


MATMUL = Op("matmul", _matmul, work=_multiply_adds, sample=squares(2))
VECDOT = Op("vecdot", np.vecdot, sample=squares(2, axis=-1))
