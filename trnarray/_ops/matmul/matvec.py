"""Launch a float32 matrix with long contiguous rows times a vector."""

import math

import numpy as np

from ..._array.array import Array
from ..._runtime import costs
from ..._schedule import routes
from .wide_product.tiling import cover, pieces

_DEPTHS = range(512, 32_768 + 1)  # Shorter rows make short transfers; SBUF holds the vector.
_MAX_RUNS = 10_000  # Of 128 terms, on each core: nearly each is an instruction.


def suits(a: Array, x: Array) -> bool:
    """Return whether `multiply` takes these two matrices."""
    if a.ndim != 2 or x.ndim != 2 or a.dtype != np.float32 or x.shape[1] != 1:
        return False
    return (
        a.shape[1] in _DEPTHS and a.strides[0] >= 0 and a.strides[1] == x.strides[0] == a.itemsize
    )


def multiply(a: Array, x: Array) -> Array:
    """Return `a @ x`."""
    (rows, depth), pitch = a.shape, a.strides[0] // 4
    runs = math.ceil(depth / 128)
    height = pieces(rows, 256 * (_MAX_RUNS // runs), 256)
    strips = math.ceil(height / 256) + 1  # The vector is loaded as one more.
    moving = costs.dma_seconds(256 * strips * math.ceil(depth / 2048), 1024 * strips * depth)
    seconds = costs.KERNEL_SECONDS + moving + strips * 0.3e-6
    out = routes.empty((rows, 1), np.float32)
    for row in cover(rows, height):
        starts = row, routes.layout(a).offset // 4 + row * pitch, routes.layout(x).offset // 4
        reads = a, x, routes.constant(np.array(starts, np.int32))
        routes.launch("matvec.floats", [out], reads, height, depth, pitch, seconds=seconds)
    return out
