"""The host's time for each operation, from a table that was fitted to measurements."""

import functools
import itertools
import json
import os
from pathlib import Path

from .._array.dtypes import DType
from .._context import clock

SHIPPED_TABLE = os.path.join(os.path.dirname(__file__), "host_costs.json")
HostTable = dict[str, dict[str, list[list[float]]]]  # By operation and dtype: [work, seconds].
_CALL_SECONDS = 2e-6
_UNFITTED_SECONDS_PER_UNIT = 1e-9
# Dtypes that are not in the table cost what a similar one does.
_SIMILAR = {"bfloat16": "float16", "uint8": "int8", "uint32": "int32", "uint64": "int64"}
_SIMILAR |= {"int16": "int32", "uint16": "int32"}


@functools.cache
def _shipped_lines() -> dict[str, str]:
    """The table has a line for each operation. Parsing all would take longer than many a call."""
    with clock.counted_as(clock.PLANNING):
        lines = Path(SHIPPED_TABLE).read_text(encoding="utf-8").splitlines()[1:-1]
        return {line[1 : line.index('": ')]: line.rstrip(",") for line in lines}


@functools.cache
def _refitted() -> HostTable:
    path = os.environ.get("TRNARRAY_HOST_COSTS")
    try:
        return dict(json.loads(Path(path).read_bytes())) if path else {}
    except (OSError, ValueError, TypeError) as error:
        raise ValueError(f"TRNARRAY_HOST_COSTS: {path} is no table of costs: {error}") from None


@functools.cache
def _costs(name: str) -> dict[str, list[list[float]]] | None:
    shipped: HostTable = json.loads(f"{{{_shipped_lines().get(name, '')}}}")
    return _refitted().get(name) or shipped.get(name)


@functools.lru_cache(maxsize=4096)
def _points(name: str, dtype: DType) -> list[list[float]]:
    by_dtype = _costs(name) or {}
    return by_dtype.get(_SIMILAR.get(dtype.name, dtype.name)) or next(iter(by_dtype.values()), [])


def host_table() -> HostTable:
    """Return the host costs: those that ship with trnarray, or those that the user refitted."""
    return {name: costs for name in (*_shipped_lines(), *_refitted()) if (costs := _costs(name))}


def forget() -> None:
    """Read the tables again, since one has been rewritten."""
    for cached in (_shipped_lines, _refitted, _costs, _points):
        cached.cache_clear()


def host_seconds(name: str, dtype: DType, work: float) -> float:
    """Return the host's time for `work` units of an operation, from the fitted table."""
    if not (points := _points(name, dtype)):
        return _CALL_SECONDS + work * _UNFITTED_SECONDS_PER_UNIT
    for (low, fast), (high, slow) in itertools.pairwise([[0.0, _CALL_SECONDS], *points]):
        if work <= high:
            return fast + (slow - fast) * (work - low) / (high - low)
    return work * points[-1][1] / points[-1][0]
