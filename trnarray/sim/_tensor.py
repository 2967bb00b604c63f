"""Tensors as a kernel sees them when traced: strided views of an allocation, with no data."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ._dtypes import DType
from ._errors import Location, refusal

if TYPE_CHECKING:
    from ._program import Body


class Memory(enum.Enum):
    """Where an allocation lives."""

    sbuf = enum.auto()
    psum = enum.auto()
    private_hbm = enum.auto()
    shared_hbm = enum.auto()
    register = enum.auto()


@dataclass(eq=False, slots=True)
class Allocation:
    """A block of memory. It is live from item `first` to item `last` of the body that made it."""

    memory: Memory
    partitions: int
    pitch: int  # Bytes per partition. HBM counts as a single partition.
    scope: Body | None
    location: Location
    slot: int
    first: int = -1
    last: int = -1
    needs_poison: bool = True

    @property
    def nbytes(self) -> int:
        return self.partitions * self.pitch

    @property
    def on_chip(self) -> bool:
        return self.memory is Memory.sbuf or self.memory is Memory.psum


class Indirection(NamedTuple):
    """A run-time index, times `scale` elements: one for the whole access, or one per row."""

    source: Tensor
    scale: int
    per_row: bool


Region = tuple[int, int, int, int]  # First and end partition, first and end byte within each.


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    """Return the row-major strides of `shape`, in elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def merged(shape: Sequence[int], strides: Sequence[int]) -> list[tuple[int, int]]:
    """Return the fewest (count, stride) levels that visit the same elements in the same order."""
    levels: list[tuple[int, int]] = []
    for count, stride in zip(shape, strides, strict=True):
        if count == 1:
            continue
        if levels and levels[-1][1] == count * stride:
            levels[-1] = (levels[-1][0] * count, stride)
        else:
            levels.append((count, stride))
    return levels


class Tensor:
    """An `NkiTensor`. On chip, axis 0 runs over partitions."""

    __slots__ = ("allocation", "dtype", "indirection", "offset", "sealed", "shape", "strides")

    def __init__(
        self,
        allocation: Allocation,
        dtype: DType,
        shape: Sequence[int],
        strides: Sequence[int],
        offset: int = 0,
        indirection: Indirection | None = None,
        sealed: bool = False,
    ) -> None:
        self.allocation = allocation
        self.dtype = dtype
        self.shape = tuple(shape)
        self.strides = tuple(strides)
        self.offset = offset
        self.indirection = indirection
        self.sealed = sealed

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)} in {self.buffer.name}"

    @property
    def buffer(self) -> Memory:
        return self.allocation.memory

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def free_size(self) -> int:
        """Elements per partition."""
        return math.prod(self.shape[1:])

    @property
    def free_levels(self) -> list[tuple[int, int]]:
        """The access within one partition, as (count, stride) levels."""
        return merged(self.shape[1:], self.strides[1:])

    @property
    def region(self) -> Region:
        """A box around the bytes that this view can touch."""
        allocation, itemsize = self.allocation, self.dtype.itemsize
        if allocation.on_chip:
            first, start = divmod(self.offset * itemsize, allocation.pitch)
            end, skip = first + self.shape[0], 1
        else:
            first, start, end, skip = 0, self.offset * itemsize, 1, 0
        if self.indirection:
            return first, end, 0, allocation.pitch
        reach = sum(
            (n - 1) * s for n, s in zip(self.shape[skip:], self.strides[skip:], strict=True)
        )
        return first, end, start, start + (reach + 1) * itemsize

    def _derive(self, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> Tensor:
        if self.sealed:
            raise refusal("the result of ap() takes no further views")
        return Tensor(
            self.allocation, self.dtype, shape, strides, self.offset + shift, self.indirection
        )

    def _free_axis(self, name: str, dim: int) -> int:
        dim = dim + self.ndim if dim < 0 else dim
        if dim == 0 and self.allocation.on_chip:
            raise refusal(f"{name} cannot change the partition axis")
        return dim

    def __getitem__(self, key: Any) -> Tensor:
        keys = list(key) if isinstance(key, tuple) else [key]
        if Ellipsis in keys:
            at = keys.index(Ellipsis)
            keys[at : at + 1] = [slice(None)] * (self.ndim - len(keys) + 1)
        if len(keys) > self.ndim:
            raise refusal(f"too many indices for {self}")
        keys += [slice(None)] * (self.ndim - len(keys))
        on_chip = self.allocation.on_chip
        shape, strides, shift = [], [], 0
        for axis, (item, count, stride) in enumerate(
            zip(keys, self.shape, self.strides, strict=True)
        ):
            partition_axis = on_chip and axis == 0
            if isinstance(item, slice):
                start, step = item.start or 0, 1 if item.step is None else item.step
                stop = count if item.stop is None else item.stop
                if step < 1 or (partition_axis and step != 1):
                    raise refusal(
                        f"step {step} on axis {axis}: not negative, nor across partitions"
                    )
                length = len(range(start, stop, step))
                if start < 0 or length < 1 or start + (length - 1) * step >= count:
                    raise refusal(f"slice {start}:{stop} is empty or outside axis {axis} of {self}")
                shape.append(length)
                strides.append(stride * step)
            else:
                start = operator.index(item)
                if not -count <= start < count:
                    raise refusal(f"index {start} is outside axis {axis} of {self}")
                start %= count
                if partition_axis:
                    shape.append(1)
                    strides.append(stride)
            shift += start * stride
        if len(shape) < (2 if on_chip else 1):
            shape.append(1)
            strides.append(1)
        return self._derive(shape, strides, shift)

    def slice(self, dim: int, start: int, end: int, step: int = 1) -> Tensor:
        return self[(*[slice(None)] * (dim % self.ndim), slice(start, end, step))]

    def select(self, dim: int, index: int | Tensor) -> Tensor:
        dim = self._free_axis("select", dim)
        if not isinstance(index, Tensor):
            return self[(*[slice(None)] * dim, index)]
        if self.indirection:
            raise refusal("a view takes only one run-time index")
        view = self.select(dim, 0)
        view.indirection = _indirection(index, self.strides[dim], rows=None)
        return view

    def reshape(self, shape: Sequence[int]) -> Tensor:
        shape = tuple(shape)
        if math.prod(shape) != self.size:
            raise refusal(f"cannot reshape {self} to {shape}")
        keep = 1 if self.allocation.on_chip else 0
        if shape[:keep] != self.shape[:keep]:
            raise refusal("reshape cannot change the partition axis")
        levels = merged(self.shape[keep:], self.strides[keep:])
        strides: list[int] = []
        for count in reversed(shape[keep:]):
            available, stride = levels.pop() if levels else (1, 1)
            if available % count:
                raise refusal(f"the strided view {self} cannot be reshaped to {shape}")
            strides.insert(0, stride)
            if available > count:
                levels.append((available // count, stride * count))
        return self._derive(shape, (*self.strides[:keep], *strides))

    def reshape_dim(self, dim: int, shape: Sequence[int]) -> Tensor:
        dim = self._free_axis("reshape_dim", dim)
        return self.reshape((*self.shape[:dim], *shape, *self.shape[dim + 1 :]))

    def flatten_dims(self, start_dim: int, end_dim: int) -> Tensor:
        start, end = self._free_axis("flatten_dims", start_dim), end_dim % self.ndim + 1
        count = math.prod(self.shape[start:end])
        return self.reshape((*self.shape[:start], count, *self.shape[end:]))

    def expand_dim(self, dim: int) -> Tensor:
        dim = self._free_axis("expand_dim", dim)
        return self.reshape((*self.shape[:dim], 1, *self.shape[dim:]))

    def squeeze_dim(self, dim: int) -> Tensor:
        dim = self._free_axis("squeeze_dim", dim)
        return self.reshape((*self.shape[:dim], *self.shape[dim + 1 :]))

    def permute(self, dims: Sequence[int]) -> Tensor:
        if sorted(dims) != list(range(self.ndim)):
            raise refusal(f"{tuple(dims)} is not a permutation of the axes of {self}")
        if self.allocation.on_chip and dims[0] != 0:
            raise refusal("permute cannot change the partition axis")
        return self._derive([self.shape[d] for d in dims], [self.strides[d] for d in dims])

    def broadcast(self, dim: int, size: int) -> Tensor:
        dim = self._free_axis("broadcast", dim)
        if self.shape[dim] != 1:
            raise refusal(f"axis {dim} of {self} must have size 1 to be broadcast")
        shape, strides = list(self.shape), list(self.strides)
        shape[dim], strides[dim] = size, 0
        return self._derive(shape, strides)

    def view(self, dtype: DType) -> Tensor:
        old, new = self.dtype.itemsize, dtype.itemsize
        if self.indirection or self.sealed:
            raise refusal("view() cannot follow ap() or a run-time index")
        if old == new:
            return Tensor(self.allocation, dtype, self.shape, self.strides, self.offset)
        in_bytes = [n * old for n in (self.offset, self.shape[-1], *self.strides[:-1])]
        if (self.strides[-1] != 1 and self.shape[-1] != 1) or any(n % new for n in in_bytes):
            raise refusal(f"{self} cannot be viewed as {dtype}: it is strided or misaligned")
        offset, count, *strides = (n // new for n in in_bytes)
        return Tensor(self.allocation, dtype, (*self.shape[:-1], count), (*strides, 1), offset)

    def ap(
        self,
        pattern: Sequence[Sequence[int]],
        offset: int | None = None,
        scalar_offset: Tensor | None = None,
        vector_offset: Tensor | None = None,
        indirect_dim: int = 0,
        dtype: DType | None = None,
    ) -> Tensor:
        if self.offset and not self.sealed:
            raise refusal("ap() on a sliced view: the documents disagree on its offset")
        dtype = dtype or self.dtype
        strides, shape = [int(p[0]) for p in pattern], [int(p[1]) for p in pattern]
        if min(strides) < 0 or min(shape) < 1 or (offset or 0) < 0:
            raise refusal(f"ap() needs counts above 0 and no negative stride or offset: {pattern}")
        allocation = self.allocation
        if allocation.on_chip and shape[0] > 1 and strides[0] * dtype.itemsize != allocation.pitch:
            raise refusal("on chip, the first stride of ap() must be the tile's free size")
        view = Tensor(allocation, dtype, shape, strides, offset or 0, sealed=True)
        _, partitions, _, end = view.region
        if partitions > allocation.partitions or end > allocation.pitch:
            raise refusal(f"ap({pattern}, offset={offset}) reaches outside {self}")
        scale = self.strides[indirect_dim] * self.dtype.itemsize // dtype.itemsize
        if scalar_offset is not None:
            view.indirection = _indirection(scalar_offset, scale, rows=None)
        if vector_offset is not None:
            if allocation.on_chip or indirect_dim or scalar_offset is not None:
                raise refusal("vector_offset indexes axis 0 of an HBM tensor, on its own")
            view.indirection = _indirection(vector_offset, scale, rows=shape[0])
        return view


def _indirection(source: Tensor, scale: int, rows: int | None) -> Indirection:
    if source.buffer not in (Memory.sbuf, Memory.register) or not source.dtype.is_integer:
        raise refusal(f"a run-time index is an integer in SBUF or a register, not {source}")
    if source.size != (rows or 1) or source.shape[0] != (rows or 1):
        raise refusal(f"expected run-time indices of shape ({rows or 1}, 1), not {source}")
    return Indirection(source, scale, per_row=rows is not None)
