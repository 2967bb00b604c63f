"""Turn an index with arrays in it into a view, and integer arrays for that view's leading axes.

A `key` is an index tuple with `SLOT` in the place of each index array.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._array.array import Array
from ..._context.errors import Declined, Invalid
from ..._schedule import routes
from ..copy.operations import as_operand, checked
from . import rows
from .masks import Marks

SLOT = "array"


def filled(key: tuple[Any, ...], indices: Sequence[Any]) -> tuple[Any, ...]:
    """Return the index that NumPy takes."""
    arrays = iter(indices)
    return tuple(next(arrays) if item is SLOT else item for item in key)


def moved(x: Array, source: Sequence[int], destination: Sequence[int]) -> Array:
    """Return a view of `x` with some axes in other places."""
    return routes.restride(x, lambda values: np.moveaxis(values, source, destination))


class Selection(NamedTuple):
    """The `arrays`, masks and integers, index the leading axes of `view`.

    In NumPy's result, the axes of their common shape start at `place`.
    """

    view: Array
    arrays: Sequence[Array]
    place: int

    @property
    def mask(self) -> Array | None:
        """The mask, if that is the only array."""
        first = self.arrays[0]
        return first if len(self.arrays) == 1 and first.dtype.kind == "b" else None

    @property
    def rest(self) -> tuple[int, ...]:
        """The shape of a row."""
        return self.view.shape[sum(map(_span, self.arrays)) :]

    def expected(self, value: Any = None) -> int | None:
        """Return the count of marks with which the other arrays and `value` would broadcast."""
        lengths = [x.shape[-1] for x in self.arrays if x.dtype.kind != "b" and x.ndim]
        from_the_end = len(self.rest) - self.place + 1
        if isinstance(value, Array) and value.ndim >= from_the_end:
            lengths.append(value.shape[-from_the_end])
        return next((length for length in lengths if length != 1), None)

    def integers(self, value: Any = None) -> list[Array]:
        """Return one integer array for each of the leading axes."""
        found: list[Array] = []
        assume = self.expected(value)
        for x in self.arrays:
            if x.dtype.kind == "b":
                marks = Marks(x, assume)
                found, assume = [*found, *marks.indices()], marks.count
            else:
                found.append(x)
        return found

    def spread(self, value: Array, shape: tuple[int, ...]) -> Array:
        """Broadcast what is assigned to indices of that `shape`, and put their axes first."""
        rest, place = self.rest, self.place
        final = (*rest[:place], *shape, *rest[place:])
        extra = tuple(range(value.ndim - len(final)))  # Leading axes of 1 may be dropped.
        with checked():
            value = routes.restride(value, lambda v: np.broadcast_to(v.squeeze(extra), final))
        return moved(value, range(place, place + len(shape)), range(len(shape)))

    def picked(self, indices: Sequence[Array], are_valid: bool) -> Array:
        """Return NumPy's result, in its memory order.

        That has the axes of the indices outermost, and then those of a row in the array's order.
        If a row is one element, the result lies as the indices do.
        """
        shape, lead = rows.common_shape(indices), len(indices)
        steps, are_elements = self.view.strides[lead:], math.prod(self.rest) == 1
        outer = _axes_in_memory(indices, shape) if are_elements else list(range(len(shape)))
        inner = sorted(range(len(steps)), key=lambda axis: -abs(steps[axis]))
        source = moved(self.view, [lead + axis for axis in inner], range(lead, self.view.ndim))
        turned = [
            routes.restride(x, lambda v: v[(*[None] * (len(shape) - v.ndim), ...)].transpose(outer))
            for x in indices
        ]
        result = rows.pick(source, turned, are_valid)
        places = [self.place + axis for axis in outer]
        places += [axis + len(shape) * (axis >= self.place) for axis in inner]
        return moved(result, range(result.ndim), places)


def _axes_in_memory(indices: Sequence[Array], shape: tuple[int, ...]) -> list[int]:
    """Return the axes of `shape` from the outermost in, as a ufunc of `indices` would lay them."""
    if all(x._view.flags.c_contiguous for x in indices):
        return list(range(len(shape)))
    first: Any = slice(2)
    corners = [x._view[(*[first] * x.ndim, ...)] for x in indices]
    flags: Any = ["zerosize_ok"]
    model = np.nditer([*corners, None], flags, op_dtypes=[*[None] * len(corners), np.uint8])
    return sorted(range(len(shape)), key=lambda axis: -model.operands[-1].strides[axis])


def _span(index: Array) -> int:
    return index.ndim if index.dtype.kind == "b" else 1


def select(x: Array, indices: Sequence[Any], key: tuple[Any, ...]) -> Selection:
    """Apply all of `key` but its arrays."""
    arrays = [as_operand(index) for index in indices]
    if any(index.dtype.kind not in "biu" for index in arrays):
        raise Invalid("indices must be integers or booleans")
    widths = map(_span, arrays)
    items = [[slice(None)] * next(widths) if item is SLOT else [item] for item in key]
    flat = [item for group in items for item in group]
    with checked():
        view = routes.restride(x, lambda values: values[(*flat, *[...] * (... not in flat))])
    skipped = x.ndim - sum(item is not None and item is not ... for item in flat)
    starts, axis = [], 0
    for item, group in zip(key, items, strict=True):
        starts += [axis] * (item is SLOT)
        axis += skipped if item is ... else sum(s is None or isinstance(s, slice) for s in group)
    axes: list[int] = []
    for start, index in zip(starts, arrays, strict=True):
        if index.dtype.kind == "b" and index.shape != view.shape[start : start + index.ndim]:
            raise Invalid("the mask does not match the array")
        axes += range(start, start + _span(index))
    if len(arrays) > 1 and not all(map(_span, arrays)):
        raise Declined("no kernel takes a boolean scalar beside other arrays")
    # Beside arrays, integers count as arrays too. Unless all stand together, their axes go first.
    advanced = [
        at for at, item in enumerate(key) if not isinstance(item, slice | type(None) | type(...))
    ]
    place = starts[0] if advanced[-1] - advanced[0] < len(advanced) else 0
    view = moved(view, axes, range(len(axes)))
    if not axes:  # A boolean scalar is a mask for a new axis.
        view, *arrays = (routes.restride(y, lambda values: values[None]) for y in (view, *arrays))
    return Selection(view, arrays, place)
