"""Launch the kernels for contiguous runs, in which many lengths share one program."""

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import Values
from ..._context.errors import Declined
from ..._runtime import costs
from ..._schedule import routes


def rounded_up(length: int) -> int:
    """Return the next of four lengths to a doubling, as the size classes of buffers are."""
    step = max(1, 1 << length.bit_length() >> 3)
    return -(-length // step) * step


def units(x: Array) -> tuple[int, int, int]:
    """Return the bytes in the unit that `x` is moved in, an element's units, and the offset."""
    unit = min(4, x.dtype.itemsize)
    return unit, x.dtype.itemsize // unit, routes.layout(x).offset // unit


def is_run(x: Array) -> bool:
    """Return whether the elements of `x` follow each other without gaps."""
    return x._view.flags.c_contiguous


def stream_seconds(nbytes: float) -> float:
    """Estimate the time of a kernel that reads and writes so many bytes in all."""
    return costs.KERNEL_SECONDS + nbytes / costs.HBM_BYTES_PER_SECOND


def pattern(element: Values) -> Values:
    """Return four words that repeat the bits of a 0-d array."""
    if element.itemsize > 16:
        raise Declined("the fill kernel repeats at most 16 bytes")
    return np.frombuffer(element.tobytes() * (16 // element.itemsize), np.int32)


def _halves(x: Array) -> tuple[int, int]:
    """Return the units that each core takes, and where the second core starts."""
    parts = units(x)[1]
    half = rounded_up(-(-x.size // 2))
    return half * parts, (x.size - half) * parts


def fill(dst: Array, element: Values) -> None:
    """Set every element of a run to the bits of `element`."""
    if dst.size:
        (unit, _, to), (half, second) = units(dst), _halves(dst)
        params = routes.constant(np.array([*pattern(element), to, to + second], np.int32))
        routes.launch(
            "runs.fill",
            [dst],
            [params],
            unit,
            half,
            seconds=stream_seconds(dst.nbytes),
            overwrite=True,
        )


def copy_into(dst: Array, src: Array) -> None:
    """Do `routes.copy_into`, with the length as data if both arrays are runs."""
    if not (dst.size and dst.shape == src.shape and is_run(dst) and is_run(src)):
        routes.copy_into(dst, src)
        return
    if routes.shares_buffer(dst, src):
        src = copied(src)
    (unit, _, to), at, (half, second) = units(dst), units(src)[2], _halves(dst)
    params = routes.constant(np.array([to, at, to + second, at + second], np.int32))
    routes.launch(
        "runs.copy",
        [dst],
        [src, params],
        unit,
        half,
        seconds=stream_seconds(2 * dst.nbytes),
        overwrite=True,
    )


def copied(x: Array) -> Array:
    """Return a new row-major copy of `x`."""
    result = routes.empty(x.shape, x.dtype)
    copy_into(result, x)
    return result


def rotated(x: Array, shift: int) -> Array:
    """Return a non-empty run with its elements moved on by `shift`, wrapping around."""
    result = routes.empty(x.shape, x.dtype)
    (unit, parts, at), (half, second) = units(x), _halves(x)
    moves = [(0, at), (x.size * parts, at), (0, -shift % x.size * parts)]
    params = np.array([[move, np.add(move, second)] for move in moves], np.int32)
    routes.launch(
        "runs.rotate",
        [result],
        [x, routes.constant(params)],
        unit,
        half,
        seconds=stream_seconds(6 * x.nbytes),
        overwrite=True,
    )
    return result
