"""The cost of a DMA transfer."""

from functools import lru_cache

from . import _chip
from ._program import Cost

_PARTITIONS_PER_ENGINE = _chip.PARTITIONS // _chip.DMA_ENGINES
HARDWARE_ISSUE = ("sync", _chip.DMA_ISSUE_SECONDS)


@lru_cache(maxsize=1024)
def transfer(
    partitions: tuple[int, int] | None,
    descriptors: int,
    run_bytes: int,
    hbm_sides: int = 1,
    rate: float = 1.0,
    issue: tuple[str, float] = HARDWARE_ISSUE,
) -> Cost:
    """Return the cost of `descriptors` contiguous runs, to or from a range of SBUF `partitions`.

    Each engine serves 8 partitions. Between two places in HBM, all the engines share the work.
    """
    quadrants = range(4)
    per_engine: float = -(-descriptors // _chip.DMA_ENGINES)
    if partitions:
        top, bottom = partitions
        per_engine = descriptors * min(1, _PARTITIONS_PER_ENGINE / (bottom - top))
        quadrants = range(top // 32, -(-bottom // 32))
    moving = run_bytes * max(
        1 / _chip.DMA_ENGINE_BYTES_PER_SECOND,
        hbm_sides * _chip.DMA_ENGINES / _chip.HBM_BYTES_PER_SECOND,
    )
    each = max(_chip.DMA_MIN_DESCRIPTOR_SECONDS, _chip.DMA_DESCRIPTOR_SECONDS + moving)
    latency = _chip.DMA_LATENCY_SECONDS - _chip.DMA_ISSUE_SECONDS
    return Cost("dma", per_engine * each / rate, latency, issue=issue, quadrants=quadrants)
