"""Cover a large job with launches of one program, and estimate their time."""

import math

from ...._runtime import costs

INSTRUCTIONS = 20_000
"""About the most that a launch may unroll to on each core."""

_LANE_CYCLES = 70  # What each instruction of the Vector Engine costs before its first element.


def lane_seconds(instructions: float, length: float) -> float:
    """Return one core's time for Vector instructions of `length` elements per partition."""
    cycles = instructions * (max(64, length) + _LANE_CYCLES)
    return cycles * 2 * 128 / costs.VECTOR_ELEMENTS_PER_SECOND


def pieces(total: int, most: int, multiple: int = 1) -> int:
    """Return the length of the fewest equal pieces, of about `most`, that cover `total`."""
    each = total / math.ceil(total / most)
    return min(total, math.ceil(each / multiple) * multiple)


def cover(total: int, length: int) -> list[int]:
    """Return where each piece starts. The last overlaps its neighbour, to keep the same shape."""
    return [min(start, total - length) for start in range(0, total, length)]
