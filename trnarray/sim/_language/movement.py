"""The `nl` wrappers that move data."""

from collections.abc import Sequence

from .. import _dtypes, _isa
from .._dtypes import DType
from .._errors import refusal
from .._memory import Memory
from .._tensor import DynamicSlice, Tensor
from .creation import ndarray


def ds(start: int | Tensor, size: int) -> slice | DynamicSlice:
    """Return the slice of `size` elements from `start`."""
    return DynamicSlice(start, size) if isinstance(start, Tensor) else slice(start, start + size)


def assign(dst: Tensor, value: Tensor | float) -> None:
    """Do `dst[...] = value`."""
    if not isinstance(value, Tensor):
        _isa.memset(dst, value)
    elif dst.allocation.on_chip and value.allocation.on_chip:
        _isa.tensor_copy(dst, value)
    else:
        _isa.dma_copy(dst, value)


def load(src: Tensor, dtype: DType | None = None) -> Tensor:
    tile = ndarray(src.shape, dtype or src.dtype)
    _isa.dma_copy(tile, src)
    return tile


def store(dst: Tensor, value: Tensor) -> None:
    _isa.dma_copy(dst, value)


def copy(x: Tensor, dtype: DType | None = None) -> Tensor:
    tile = ndarray(x.shape, dtype or x.dtype)
    _isa.tensor_copy(tile, x)
    return tile


def _as(tile: Tensor, dtype: DType | None) -> Tensor:
    return tile if dtype in (None, tile.dtype) else copy(tile, dtype)


def load_transpose2d(src: Tensor, dtype: DType | None = None) -> Tensor:
    tile = ndarray(src.shape[::-1], src.dtype)
    _isa.dma_transpose(tile, src)
    return _as(tile, dtype)


def transpose(x: Tensor, dtype: DType | None = None) -> Tensor:
    result = ndarray(x.shape[::-1], dtype or x.dtype, Memory.psum)
    _isa.nc_transpose(result, x)
    return result


def matmul(x: Tensor, y: Tensor, transpose_x: bool = False) -> Tensor:
    """As in NKI, the result has the dtype of the inputs, so on trn2 only float32 works."""
    stationary = x if transpose_x else copy(transpose(x))
    result = ndarray((stationary.shape[1], y.shape[1]), x.dtype, Memory.psum)
    _isa.nc_matmul(result, stationary, y)
    return result


def expand_dims(x: Tensor, axis: int | Sequence[int]) -> Tensor:
    for dim in sorted([axis] if isinstance(axis, int) else axis):
        x = x.expand_dim(dim)
    return x


def broadcast_to(x: Tensor, shape: Sequence[int], dtype: DType | None = None) -> Tensor:
    if len(shape) != x.ndim or any(n not in (1, m) for n, m in zip(x.shape, shape, strict=True)):
        raise refusal(f"broadcast_to: {x} does not broadcast to {tuple(shape)}")
    if x.shape[0] != shape[0]:
        spread = ndarray((shape[0], *x.shape[1:]), x.dtype)
        for top in range(0, shape[0], 32):
            _isa.nc_stream_shuffle(spread[top : min(top + 32, shape[0])], x, [0] * 32)
        x = spread
    view = x
    for dim, size in enumerate(shape):
        view = view if view.shape[dim] == size else view.broadcast(dim, size)
    return _as(x, dtype) if view is x else copy(view, dtype)


def gather_flattened(
    data: Tensor, indices: Tensor, axis: int = 0, dtype: DType | None = None
) -> Tensor:
    result = ndarray(indices.shape, data.dtype)
    _isa.nc_n_gather(result, data, _as(indices, _dtypes.uint32))
    return _as(result, dtype)


def where(condition: Tensor, x: Tensor, y: Tensor, dtype: DType | None = None) -> Tensor:
    result = ndarray(condition.shape, dtype or x.dtype)
    assign(result, y)
    _isa.tensor_copy_predicated(result, _as(x, result.dtype), _as(condition, _dtypes.uint8))
    return result
