"""The raw stream of NumPy's Philox generator, as 32-bit words."""

from __future__ import annotations

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import PARTITIONS, Tensor, load_word, sbuf, window
from ..._tiles.compute import compute
from ..._tiles.loops import add_words, load_row
from . import rounds as philox

_BLOCK = 8  # Words from one counter.


@nki.jit
def stream(out: Tensor, given: Tensor, width: int) -> Tensor:
    """Write blocks for consecutive counters, `width` of them to a partition.

    `given` holds the trips of the loop, the offset of the first block in `out`, eight words for
    the start of `out`, and `philox.parameters`. So one program serves every key and counter.
    """
    core, cores, tile = nl.program_id(0), nl.num_programs(0), PARTITIONS * width
    if core == 0:
        head_sb = sbuf((1, _BLOCK), nl.int32)
        nisa.dma_copy(dst=head_sb, src=given.ap(pattern=[[_BLOCK, 1], [1, _BLOCK]], offset=2))
        nisa.dma_copy(dst=out.ap(pattern=[[_BLOCK, 1], [1, _BLOCK]]), src=head_sb)
    row_sb = load_row(given, 2 + _BLOCK, philox.PARAMETERS)
    parameters = [row_sb[:, at : at + 1] for at in range(philox.PARAMETERS)]
    index_sb, step_sb = (sbuf((PARTITIONS, width), nl.int32) for _ in range(2))
    nisa.iota(dst=index_sb, pattern=[[1, width]], offset=core * tile, channel_multiplier=width)
    nisa.memset(dst=step_sb, value=cores * tile, engine=nisa.engine.vector)
    base_sb, stride_sb = load_word(given, 1), sbuf((1, 1), nl.int32)
    nisa.memset(dst=stride_sb, value=cores * tile * _BLOCK, engine=nisa.engine.vector)

    def trip(_: Tensor) -> None:
        words_sb = sbuf((PARTITIONS, width, _BLOCK), nl.int32)
        compute(philox.block, index_sb, *parameters, out=[words_sb[:, :, n] for n in range(_BLOCK)])
        pattern = [[width * _BLOCK, PARTITIONS], [1, width * _BLOCK]]
        nisa.dma_copy(dst=window(out, base_sb, core * tile * _BLOCK, pattern), src=words_sb)
        add_words(index_sb, index_sb, step_sb)
        add_words(base_sb, base_sb, stride_sb)

    trips = nisa.register_alloc()
    nisa.register_load(trips, load_word(given, 0))
    nl.fori_loop(0, trips, trip)
    return out
