"""The cache of plans and of the tables that they keep on a device."""

from typing import Any, NamedTuple

from .._runtime.cache import BoundedCache

PLANS: BoundedCache[Any] = BoundedCache(max_bytes=512 << 20, max_entries=256)  # 64 lengths.


class CacheInfo(NamedTuple):
    """Look-ups that were found and not, and the entries and bytes that are held and allowed."""

    hits: int
    misses: int
    entries: int
    nbytes: int
    max_bytes: int


def cache_info() -> CacheInfo:
    """Return the state of the cache of device plans and tables. SciPy keeps the host's plans."""
    return CacheInfo(PLANS.hits, PLANS.misses, len(PLANS), PLANS.nbytes, PLANS.max_bytes)


def cache_clear() -> None:
    """Drop every plan, free its tables on the device, and reset the counts."""
    PLANS.clear()
