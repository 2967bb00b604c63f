"""The order in which the axes of NumPy's result lie in memory."""

import functools
import string
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._array.array import Array
from .contraction import Contraction

_MAX_LABELS = 16  # NumPy is asked on two elements of each. With more, the result is row-major.

_Corner = tuple[tuple[int, int], ...]


def spelled(contraction: Contraction, output: str) -> str:
    """Return explicit subscripts for the contraction's inputs and this order of its output."""
    letters = [x for x in string.ascii_letters if x not in contraction.sizes]
    names = {ord(x): letters.pop() for x in contraction.sizes if not x.isascii()}
    return f"{','.join(contraction.inputs)}->{output}".translate(names)


def _corner(x: Array) -> _Corner:
    """Return a length of at most 2 for each axis, and the rank of its stride."""
    ranks = sorted({0, *map(abs, x.strides)})
    return tuple((min(n, 2), ranks.index(abs(s))) for n, s in zip(x.shape, x.strides, strict=True))


@functools.lru_cache(maxsize=512)
def _kept(contraction: Contraction, corners: tuple[_Corner, ...]) -> str:
    operands = [
        as_strided(
            np.zeros(1 + len(axes) ** 2, np.int8), [n for n, _ in axes], [step for _, step in axes]
        )
        for axes in corners
    ]
    strides = np.einsum(spelled(contraction, contraction.output), *operands).strides
    return "".join(sorted(contraction.output, key=lambda x: -strides[contraction.output.index(x)]))


def outermost_first(contraction: Contraction, operands: Sequence[Array], order: str) -> str:
    """Return the output's labels as they lie in memory under NumPy's `order`."""
    output, labels = contraction.output, len(contraction.sizes)
    if len(output) < 2 or order == "C" or labels > len(string.ascii_letters):
        return output
    if order == "F" or (order == "A" and all(x.flags.f_contiguous for x in operands)):
        return output[::-1]
    if order == "A" or labels > _MAX_LABELS or len(operands) >= 32:
        return output
    return _kept(contraction, tuple(map(_corner, operands)))
