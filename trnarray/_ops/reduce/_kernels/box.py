"""The shape of a tile that is being reduced, and the interface of a fold."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import Tensor, sbuf

Planes = list[Tensor]

_FLOATS = (nl.float32, nl.float16, nl.bfloat16)
_STORED = {
    "bool": (nl.uint8, 1),
    "int64": (nl.int32, 2),
    "uint64": (nl.int32, 2),
    "float64": (nl.int32, 2),
    "complex64": (nl.float32, 2),
    "complex128": (nl.int32, 4),
}


def stored(dtype: str) -> tuple[Any, int]:
    """Return the chip's dtype for the parts of an element, and how many there are."""
    return _STORED.get(dtype) or (getattr(nl, dtype), 1)


def parts_of(elements_sb: Tensor) -> Planes:
    """Return a view of each part of the elements in a (partitions, elements, parts) tile."""
    return [elements_sb[:, :, part] for part in range(elements_sb.shape[2])]


def copy(dst: Tensor, src: Tensor) -> None:
    """Copy or cast on the Vector Engine."""
    nisa.tensor_copy(dst=dst, src=src, engine=nisa.engine.vector)


def on_scalar(op: Any, data: Tensor, scale: float, bias: float, dtype: Any = nl.float32) -> Tensor:
    """Return `op(data * scale + bias)` from the Scalar Engine."""
    result_sb = sbuf(data.shape, dtype)
    nisa.activation(dst=result_sb, op=op, data=data, scale=scale, bias=bias)
    return result_sb


def zeros(shape: Sequence[int], dtype: Any) -> Tensor:
    """Return a new tile of zeros."""
    zeros_sb = sbuf(shape, dtype)
    nisa.memset(dst=zeros_sb, value=0, engine=nisa.engine.vector)
    return zeros_sb


class Box(NamedTuple):
    """Each of `height` partitions holds (outer, length, inner) elements; `length` is reduced."""

    height: int
    outer: int
    length: int
    inner: int
    outside_sb: Tensor | None = None
    """Where the elements are padding, if any may be."""
    positions: Callable[[], Tensor] | None = None
    """Gives each element's position within its partition."""
    firsts: Callable[[], Tensor] | None = None
    """Gives each partition's first position."""

    @property
    def results(self) -> int:
        return self.outer * self.inner

    def shaped(self, plane: Tensor) -> Tensor:
        """Return a plane, or results, with the three axes apart."""
        length = math.prod(plane.shape[1:]) // self.results
        return plane.reshape((self.height, self.outer, length, self.inner))

    def at(self, plane: Tensor, position: int) -> Tensor:
        """Return the elements at one position of the reduced axis."""
        return self.shaped(plane)[:, :, position, :]

    def masked(self, tile: Tensor) -> Tensor:
        """Set the padding of a plane, or of a tile of elements, to zero in place."""
        if self.outside_sb is not None:
            outside_sb, zero = self.outside_sb, 0.0 if tile.dtype in _FLOATS else 0
            if len(tile.shape) == 3:
                outside_sb = outside_sb.expand_dim(2).broadcast(2, tile.shape[2])
            nisa.tensor_copy_predicated(dst=tile, src=zero, predicate=outside_sb)
        return tile

    def reduced(self, op: Any, plane: Tensor, dtype: Any = nl.float32) -> Tensor:
        """Reduce a plane in one instruction, and so in an unknown order."""
        result_sb = sbuf((self.height, self.results), dtype)
        runs = self.shaped(plane).permute((0, 1, 3, 2))
        nisa.tensor_reduce(dst=result_sb, op=op, data=runs, axis=(3,))
        return result_sb

    def spread(self, result_sb: Tensor) -> Tensor:
        """Return each result at all the elements that it came from."""
        if self.inner == 1:
            return result_sb.expand_dim(2).broadcast(2, self.length)
        repeated = self.shaped(result_sb).broadcast(2, self.length)
        if self.outer == 1:
            return repeated[:, 0]
        # Some instructions take only two free axes.
        plane = sbuf((self.height, self.results * self.length), result_sb.dtype)
        copy(plane, repeated)
        return plane

    def pairwise(self, add: Callable[[Planes, Planes], Planes], planes: Planes) -> Planes:
        """Add neighbours, then neighbouring sums, and so on. The odd ones out are added last."""
        length, odd = self.length, None
        while length > 1:
            if length % 2:
                last = [self.at(plane, length - 1) for plane in planes]
                odd = add(last, odd) if odd else last
            planes = add(*([self._every_other(p, side) for p in planes] for side in range(2)))
            length //= 2
        planes = add([self.at(plane, 0) for plane in planes], odd) if odd else planes
        return [plane.reshape((self.height, self.results)) for plane in planes]

    def _every_other(self, plane: Tensor, side: int) -> Tensor:
        """Return one of each pair of neighbours, with at most two free axes."""
        shaped = self.shaped(plane)
        length = shaped.shape[2]
        if not length % 2:
            return plane.reshape((self.height, self.outer * length // 2, 2, self.inner))[:, :, side]
        picked = shaped[:, :, side : length - 1 : 2, :]
        if 1 in picked.shape[1:]:
            return picked.squeeze_dim(picked.shape.index(1, 1))
        packed = sbuf((self.height, self.outer * (length // 2), self.inner), plane.dtype)
        copy(packed, picked)
        return packed


class Fold:
    """One reduction of one dtype."""

    planes: Sequence[Any]
    """The dtype of each plane of a partial result."""
    span: int
    """The most elements that one stage reduces to one."""
    room: int
    """The most elements in a partition."""
    cost: int
    """About how many instructions a tile takes."""
    first_span: int | None = None

    def first(self, elements: Sequence[Tensor], box: Box) -> Planes:
        """Reduce the operands' (partitions, elements, parts) tiles, which may be overwritten."""
        raise NotImplementedError

    def merge(self, planes: Planes, box: Box) -> Planes:
        """Reduce partial results."""
        raise NotImplementedError

    def write(self, planes: Planes, out_sb: Tensor) -> None:
        """Turn results into a tile of elements."""
        raise NotImplementedError

    def only(self, elements: Sequence[Tensor], box: Box, out_sb: Tensor) -> None:
        """Reduce operands to a tile of elements, where one stage does it all."""
        self.write(self.first(elements, box), out_sb)
