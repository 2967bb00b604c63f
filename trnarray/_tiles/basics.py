"""Small helpers that every kernel needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import nki.isa as nisa
import nki.language as nl

Tensor = Any  # An `nl.NkiTensor`.
T = TypeVar("T")

PARTITIONS = 128
BANK = 512  # The float32 values in one partition of a PSUM bank.


def spans(total: int, step: int) -> Iterator[tuple[int, int]]:
    """Yield (start, length) of each piece of `total`; the last may be short."""
    return ((start, min(step, total - start)) for start in range(0, total, step))


def this_cores_share(items: Sequence[T], turn: int = 0) -> Sequence[T]:
    """Return the consecutive part of `items` that the core being traced works on.

    The first core gets the larger part, unless `turn` is odd.
    """
    each = -(-len(items) // nl.num_programs(0))
    return items[(nl.program_id(0) + turn) % nl.num_programs(0) * each :][:each]


def sbuf(shape: Sequence[int], dtype: Any) -> Tensor:
    """Allocate a tile in SBUF."""
    return nl.ndarray(tuple(shape), dtype=dtype, buffer=nl.sbuf)


def psum(shape: Sequence[int], dtype: Any = nl.float32) -> Tensor:
    """Allocate a tile in PSUM."""
    return nl.ndarray(tuple(shape), dtype=dtype, buffer=nl.psum)


def psum_slots(shape: Sequence[int], dtype: Any) -> Tensor:
    """Allocate [partitions, slots, length] of a 2-byte dtype. Each slot must start on 4 bytes."""
    partitions, slots, length = shape
    return psum((partitions, slots, length + length % 2), dtype)[:, :, :length]


def load_word(words: Tensor, position: int, partitions: int = 1) -> Tensor:
    """Return one word of an HBM buffer in each of `partitions`. With one, a `scalar_offset`."""
    word_sb = sbuf((partitions, 1), words.dtype)
    nisa.dma_copy(dst=word_sb, src=words.ap(pattern=[[0, partitions], [1, 1]], offset=position))
    return word_sb


def window(flat: Tensor, base_sb: Tensor, offset: int, pattern: Sequence[Sequence[int]]) -> Tensor:
    """Return [stride, count] levels of a flat HBM tensor, from a run-time base plus `offset`."""
    levels = [list(level) for level in pattern]
    return flat.ap(pattern=levels, offset=offset, scalar_offset=base_sb, indirect_dim=0)
