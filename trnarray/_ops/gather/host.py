"""The host's routes for indexing by arrays: NumPy's own, for a large index a block at a time."""

import itertools
from typing import Any

import numpy as np

from ..._array.dtypes import Values
from ..._context import interrupts
from ..._schedule.threads import map_cuts
from .keys import SLOT, filled

_BLOCK = 1 << 17  # Elements, whose positions stay in the cache.
_LEAST = 8 * _BLOCK
_SAMPLE = 2048


def _large_index(x: Values, indices: tuple[Values, ...], key: tuple[Any, ...]) -> Values | None:
    """Return the one index, if it is large and both arrays are row-major."""
    if len(key) != 1 or key[0] is not SLOT or np.size(index := indices[0]) < _LEAST:
        return None
    return index if x.flags.c_contiguous and index.flags.c_contiguous else None


def _is_mask_of(x: Values, index: Values) -> bool:
    return index.dtype == np.bool_ and index.shape == x.shape


def _starts(mask: Values) -> list[int]:
    """Return how many elements are selected before each block, and in all."""
    counts = (np.count_nonzero(mask[at : at + _BLOCK]) for at in range(0, mask.size, _BLOCK))
    return [0, *itertools.accumulate(map(int, counts))]


def _quickest(mask: Values) -> Values:
    """Return a mask, or its positions if it changes often: each change costs a missed branch."""
    sample = mask[mask.size // 2 :][:_SAMPLE]
    changes = np.count_nonzero(sample[1:] != sample[:-1])
    return mask.nonzero()[0] if changes > _SAMPLE // 16 else mask


def _selected(x: Values, mask: Values) -> Values:
    starts = _starts(mask)
    result = np.empty(starts[-1], x.dtype)

    def block(cut: slice) -> None:
        at = cut.start // _BLOCK
        result[starts[at] : starts[at + 1]] = x[cut][_quickest(mask[cut])]

    map_cuts(block, x.size, _BLOCK)
    return result


def _taken(x: Values, index: Values) -> Values:
    result = np.empty((index.size, *x.shape[1:]), x.dtype)

    def block(cut: slice) -> None:
        result[cut] = x[index[cut]]

    map_cuts(block, index.size, max(1, _BLOCK * len(x) // x.size))
    return result


def gather(x: Values, *indices: Values, key: tuple[Any, ...]) -> Any:
    """Return `x[key]`."""
    if (index := _large_index(x, indices, key)) is not None:
        if _is_mask_of(x, index):
            return _selected(x.reshape(-1), index.reshape(-1))
        if index.dtype.kind in "iu" and x.ndim and x.size:
            return _taken(x, index.reshape(-1)).reshape(index.shape + x.shape[1:])
    return x[filled(key, indices)]


def _has_placed(value: Any, mask: Values, out: Values) -> bool:
    """Do `out[mask] = value`, unless NumPy would convert, refuse or have to copy something."""
    if type(value) in (bool, int, float):
        value, number = np.empty((), out.dtype), value
        value[...] = number
    if not isinstance(value, np.ndarray) or value.dtype != out.dtype or not out.flags.writeable:
        return False
    starts = _starts(mask) if value.ndim else []
    if value.shape != tuple(starts[-1:]) or any(np.may_share_memory(out, x) for x in (value, mask)):
        return False

    def block(cut: slice) -> None:
        at = cut.start // _BLOCK
        out[cut][_quickest(mask[cut])] = value[starts[at] : starts[at + 1]] if starts else value

    with interrupts.held():
        map_cuts(block, out.size, _BLOCK)
    return True


def scatter(value: Any, *indices: Values, key: tuple[Any, ...], out: Values) -> None:
    """Do `out[key] = value`."""
    index = _large_index(out, indices, key)
    is_masked = index is not None and _is_mask_of(out, index)
    if not is_masked or not _has_placed(value, indices[0].reshape(-1), out.reshape(-1)):
        out[filled(key, indices)] = value
