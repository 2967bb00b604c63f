"""Tensors as a kernel sees them when traced: strided views of an allocation, with no data."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ._dtypes import ALL, DType
from ._errors import refusal
from ._layout import Shape, dense_strides, layout, reshaped
from ._memory import Allocation, Memory, Region
from ._wrappers import wrappers

_WHOLE = slice(None)
Axes = Sequence[str | Sequence[str]]


class Indirection(NamedTuple):
    """A run-time index, times `scale` elements: one for the whole access, or one per row."""

    source: Tensor
    scale: int
    per_row: bool


class DynamicSlice(NamedTuple):
    """What `nl.ds` returns for a run-time start."""

    start: Tensor
    size: int


class Tensor:
    """An `NkiTensor`. On chip, axis 0 runs over partitions.

    `region` is a box around the bytes that the view can touch.
    """

    __slots__ = (
        "allocation",
        "dtype",
        "indirection",
        "layout",
        "offset",
        "region",
        "sealed",
        "shape",
        "strides",
        "view_arguments",
    )
    name = ""

    def __init__(
        self,
        allocation: Allocation,
        dtype: DType,
        shape: Shape,
        strides: Shape,
        offset: int = 0,
        indirection: Indirection | None = None,
        sealed: bool = False,
    ) -> None:
        self.allocation = allocation
        self.dtype = dtype
        self.shape = shape
        self.strides = strides
        self.offset = offset
        self.indirection = indirection
        self.sealed = sealed
        self.view_arguments: tuple[int, Shape] | None = None  # Cached by the executor.
        self.layout = facts = layout(shape, strides)
        if allocation.on_chip:
            top, left = divmod(offset * dtype.itemsize, allocation.pitch)
            bottom, reach = top + shape[0], facts.free_reach
        else:
            top, bottom, left, reach = 0, 1, offset * dtype.itemsize, facts.reach
        self.region: Region = (
            (top, bottom, 0, allocation.pitch)
            if indirection
            else (top, bottom, left, left + reach * dtype.itemsize)
        )

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)} in {self.buffer}"

    @property
    def buffer(self) -> Memory:
        return self.allocation.memory

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.layout.size

    def is_contiguous(self) -> bool:
        return self.layout.run == self.size

    def is_indirect(self) -> bool:
        return self.indirection is not None

    def get_pattern(self) -> list[list[int]]:
        return [[stride, count] for stride, count in zip(self.strides, self.shape, strict=True)]

    def _derive(
        self,
        shape: Sequence[int],
        strides: Sequence[int],
        shift: int = 0,
        indirection: Indirection | None = None,
    ) -> Tensor:
        if self.sealed:
            raise refusal("the result of ap() takes no further views")
        if indirection and self.indirection:
            raise refusal("a view takes only one run-time index")
        return Tensor(
            self.allocation,
            self.dtype,
            tuple(shape),
            tuple(strides),
            self.offset + shift,
            indirection or self.indirection,
        )

    def _free_axis(self, name: str, dim: int) -> int:
        dim = dim + len(self.shape) if dim < 0 else dim
        if dim == 0 and self.allocation.on_chip:
            raise refusal(f"{name} cannot change the partition axis")
        return dim

    def __getitem__(self, key: Any) -> Tensor:
        keys = key if type(key) is tuple else (key,)
        missing = len(self.shape) - len(keys)
        if ... in keys:
            at = keys.index(...)
            keys = (*keys[:at], *[_WHOLE] * (missing + 1), *keys[at + 1 :])
        elif missing:
            keys += (_WHOLE,) * missing
        if len(keys) > len(self.shape):
            raise refusal(f"too many indices for {self}")
        on_chip = self.allocation.on_chip
        shape, strides, shift, indirection = [], [], 0, None
        for axis, item in enumerate(keys):
            count, stride = self.shape[axis], self.strides[axis]
            if type(item) is slice:
                start, stop, step = item.start or 0, item.stop, item.step
                stop = count if stop is None else stop + count if stop < 0 else stop
                start += count if start < 0 else 0
                if step is None:
                    step = 1
                elif step < 1 or (on_chip and not axis and step != 1):
                    raise refusal(f"step {step} on axis {axis}: not negative, nor over partitions")
                length = len(range(start, stop, step))
                if start < 0 or length < 1 or start + (length - 1) * step >= count:
                    raise refusal(f"slice {start}:{stop} is empty or outside axis {axis} of {self}")
                shape.append(length)
                strides.append(stride * step)
                shift += start * stride
            elif isinstance(item, Tensor | DynamicSlice):
                if indirection or (on_chip and not axis):
                    raise refusal("a view takes one run-time index, and none over partitions")
                if isinstance(item, DynamicSlice):
                    shape.append(item.size)
                    strides.append(stride)
                    item = item.start
                indirection = _indirection(item, stride, rows=None)
            else:
                start = operator.index(item)
                if not -count <= start < count:
                    raise refusal(f"index {start} is outside axis {axis} of {self}")
                if on_chip and not axis:
                    shape.append(1)
                    strides.append(stride)
                shift += start % count * stride
        if len(shape) <= on_chip:
            shape.append(1)
            strides.append(1)
        return self._derive(shape, strides, shift, indirection)

    def __setitem__(self, key: Any, value: Tensor | float) -> None:
        wrappers.assign(self[key], value)

    def slice(self, dim: int, start: int, end: int, step: int = 1) -> Tensor:
        return self[(*[_WHOLE] * (dim % self.ndim), slice(start, end, step))]

    def select(self, dim: int, index: int | Tensor) -> Tensor:
        return self[(*[_WHOLE] * self._free_axis("select", dim), index)]

    def vector_select(self, dim: int, vector_offset: Tensor) -> Tensor:
        if dim or self.allocation.on_chip:
            raise refusal("vector_select indexes axis 0 of an HBM tensor")
        rows = vector_offset.size
        indirection = _indirection(vector_offset, self.strides[0], rows)
        return self._derive((rows, *self.shape[1:]), self.strides, 0, indirection)

    def indirect(self, index: Tensor, num_elem: int | None = None) -> Tensor:
        raise refusal("indirect() needs NeuronCore-v4, and trn2 is v3")

    def reshape(self, shape: Sequence[int]) -> Tensor:
        shape = tuple(shape)
        if shape.count(-1) == 1:
            shape = tuple(self.size // -math.prod(shape) if n == -1 else n for n in shape)
        if math.prod(shape) != self.size:
            raise refusal(f"cannot reshape {self} to {shape}")
        keep = int(self.allocation.on_chip or bool(self.indirection and self.indirection.per_row))
        if shape[:keep] != self.shape[:keep]:
            raise refusal("reshape cannot change the partition axis")
        strides = reshaped(self.shape[keep:], self.strides[keep:], shape[keep:])
        if strides is None:
            raise refusal(f"the strided view {self} cannot be reshaped to {shape}")
        return self._derive(shape, (*self.strides[:keep], *strides))

    def reshape_dim(self, dim: int, shape: Sequence[int]) -> Tensor:
        dim = self._free_axis("reshape_dim", dim)
        return self.reshape((*self.shape[:dim], *shape, *self.shape[dim + 1 :]))

    def flatten_dims(self, start_dim: int, end_dim: int) -> Tensor:
        start, end = self._free_axis("flatten_dims", start_dim), end_dim % self.ndim + 1
        count = math.prod(self.shape[start:end])
        return self.reshape((*self.shape[:start], count, *self.shape[end:]))

    def expand_dim(self, dim: int) -> Tensor:
        dim = self._free_axis("expand_dim", dim + self.ndim + 1 if dim < 0 else dim)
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

    def rearrange(
        self, src_pattern: Axes, dst_pattern: Axes, fixed_sizes: Mapping[str, int] | None = None
    ) -> Tensor:
        source, target = (
            [[group] if isinstance(group, str) else group for group in pattern]
            for pattern in (src_pattern, dst_pattern)
        )
        known, sizes = fixed_sizes or {}, {}
        for group, count in zip(source, self.shape, strict=True):
            rest = count // math.prod(known.get(name, 1) for name in group)
            sizes.update({name: known.get(name, rest) for name in group})
        order = [list(sizes).index(name) for group in target for name in group]
        shape = [math.prod(sizes[name] for name in group) for group in target]
        return self.reshape(list(sizes.values())).permute(order).reshape(shape)

    def broadcast(self, dim: int, size: int) -> Tensor:
        dim = self._free_axis("broadcast", dim)
        if self.shape[dim] != 1:
            raise refusal(f"axis {dim} of {self} must have size 1 to be broadcast")
        shape, strides = list(self.shape), list(self.strides)
        shape[dim], strides[dim] = size, 0
        return self._derive(shape, strides)

    def view(self, dtype: DType) -> Tensor:
        old, new = self.dtype.itemsize, check_dtype(dtype).itemsize
        if self.indirection or self.sealed:
            raise refusal("view() cannot follow ap() or a run-time index")
        if old == new:
            return Tensor(self.allocation, dtype, self.shape, self.strides, self.offset)
        in_bytes = [n * old for n in (self.offset, self.shape[-1], *self.strides[:-1])]
        if (self.strides[-1] != 1 and self.shape[-1] != 1) or any(n % new for n in in_bytes):
            raise refusal(f"{self} cannot be viewed as {dtype}: it is strided or misaligned")
        offset, count, *strides = (n // new for n in in_bytes)
        return Tensor(self.allocation, dtype, (*self.shape[:-1], count), (*strides, 1), offset)

    reinterpret_cast = view

    def ap(
        self,
        pattern: Sequence[Sequence[int]],
        offset: int | None = None,
        scalar_offset: Tensor | None = None,
        vector_offset: Tensor | None = None,
        indirect_dim: int = 0,
        dtype: DType | None = None,
    ) -> Tensor:
        if self.offset or self.indirection:
            raise refusal("ap() on a sliced view: the documents disagree on its offset")
        dtype = check_dtype(dtype) if dtype else self.dtype
        strides, shape = zip(*pattern, strict=True)
        offset, allocation = offset or 0, self.allocation
        if min(strides) < 0 or min(shape) < 1 or offset < 0:
            raise refusal(f"ap() needs counts above 0 and no negative stride or offset: {pattern}")
        if allocation.on_chip and shape[0] > 1 and strides[0] * dtype.itemsize != allocation.pitch:
            raise refusal("on chip, the first stride of ap() must be the tile's free size")
        scale = self.strides[indirect_dim] * self.dtype.itemsize // dtype.itemsize
        indirection = None
        if vector_offset is not None:
            if allocation.on_chip or indirect_dim or scalar_offset is not None:
                raise refusal("vector_offset indexes axis 0 of an HBM tensor, on its own")
            indirection = _indirection(vector_offset, scale, rows=shape[0])
        elif scalar_offset is not None:
            indirection = _indirection(scalar_offset, scale, rows=None)
        view = Tensor(allocation, dtype, shape, strides, offset, indirection, sealed=True)
        by_row = allocation.on_chip or vector_offset is not None
        reach = offset + (view.layout.free_reach if by_row else view.layout.reach)
        top, bottom, _, _ = view.region
        if bottom > allocation.partitions or reach * dtype.itemsize > (top + 1) * allocation.pitch:
            raise refusal(f"ap({pattern}, offset={offset}) reaches outside {self}")
        return view


def dense(allocation: Allocation, dtype: DType, shape: Shape) -> Tensor:
    """Return the whole of `allocation` as a row-major tensor."""
    return Tensor(allocation, dtype, shape, dense_strides(shape))


def check_dtype(dtype: DType) -> DType:
    """Return `dtype` if a tensor can hold it."""
    if not isinstance(dtype, DType):
        raise refusal(f"expected an nl dtype, got {dtype!r}")
    if dtype not in ALL:
        raise refusal(f"tensors of nl.{dtype} are not modelled")
    return dtype


def _indirection(source: Tensor, scale: int, rows: int | None) -> Indirection:
    if (
        not isinstance(source, Tensor)
        or source.buffer not in (Memory.sbuf, Memory.register)
        or not source.dtype.is_integer
    ):
        raise refusal(f"a run-time index is an integer in SBUF or a register, not {source}")
    # A gather may also take 128 partitions of several indices, which it reads column by column.
    if source.size != (rows or 1) or source.shape[0] not in (rows or 1, 128):
        raise refusal(f"expected run-time indices of shape ({rows or 1}, 1), not {source}")
    return Indirection(source, scale, per_row=rows is not None)
