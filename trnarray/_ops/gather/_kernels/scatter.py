"""Write rows at offsets that are data. Of rows with the same offset, the last stays."""

from __future__ import annotations

import nki
import nki.isa as nisa
import nki.language as nl

from ...._tiles.basics import PARTITIONS, Tensor, sbuf, spans, window
from ...._tiles.loops import add_words, load_row, merged
from ...copy._kernels.runs import UNITS
from .strips import binary, converted, filled, ramp, scalar

_ROOM = 4096


def _survivors(offsets: Tensor, at_sb: Tensor, height: int, groups: int, is_idle: bool) -> Tensor:
    """Return the next `groups` columns of offsets, with -1 for padding and for repeats.

    Which of two rows one transfer writes last is unknown, so each is compared with those after it.
    """
    own_sb, all_sb = sbuf((height, groups), nl.int32), sbuf((height, groups, height), nl.int32)
    first_sb, count = at_sb[0:1, 1:2], groups * height
    nisa.dma_copy(dst=own_sb, src=window(offsets, first_sb, 0, [[1, height], [height, groups]]))
    nisa.dma_copy(dst=all_sb, src=window(offsets, first_sb, 0, [[0, height], [1, count]]))
    others_sb = binary(all_sb, nl.bitwise_xor, own_sb.expand_dim(2).broadcast(2, height))
    edge_sb = converted(at_sb[:height, 0:1], nl.float32)
    is_real_sb = scalar(ramp(count, nl.float32, height), nl.add, edge_sb, nl.less, 0.0)
    # Each real row with this offset stands for its place in the column, from 1 on.
    places_sb = sbuf(all_sb.shape, nl.float32)
    nisa.iota(dst=places_sb, pattern=[[0, groups], [1, height]], offset=1)
    same_sb = sbuf(all_sb.shape, nl.float32)
    nisa.scalar_tensor_tensor(
        dst=same_sb,
        data=others_sb,
        op0=nl.equal,
        operand0=0.0,
        op1=nl.multiply,
        operand1=binary(places_sb, nl.multiply, is_real_sb),
    )
    last_sb, place_sb = sbuf(own_sb.shape, nl.float32), sbuf((height, 1), nl.float32)
    nisa.tensor_reduce(dst=last_sb, op=nl.maximum, data=same_sb, axis=(2,))
    nisa.iota(dst=place_sb, pattern=[[0, 1]], offset=1 + height * is_idle, channel_multiplier=1)
    return binary(own_sb, nl.bitwise_or, scalar(last_sb, nl.not_equal, place_sb, nl.multiply, -1.0))


@nki.jit
def rows(
    dst: Tensor,
    src: Tensor,
    offsets: Tensor,
    params: Tensor,
    unit: int,
    shape: tuple[int, int, int],
    row: tuple[int, int, int],
    pitch: int,
) -> Tensor:
    """Write the rows of `src`, `pitch` units apart, to `dst` at `offsets`.

    `shape` is the trips of the loop, the transfers in each, and the rows in a transfer. A `row` of
    `dst` is (elements, their stride, the units in each). `params` is minus the count of rows, 0,
    and the offset of `src`. The cores share the columns, so that each column is written in order.
    """
    (trips, groups, height), (length, stride, parts) = shape, row
    target, source = dst.view(UNITS[unit]), src.view(UNITS[unit])
    share = -(-length // nl.num_programs(0))
    first = min(share * nl.program_id(0), length - 1)
    is_idle = first < share * nl.program_id(0)  # Both cores must run the loop all the same.
    at_sb, steps_sb = load_row(params, 0, 3), filled((PARTITIONS, 3), groups * height, nl.int32)
    nisa.memset(dst=steps_sb[:, 2:3], value=groups * height * pitch, engine=nisa.engine.vector)

    def trip(_: Tensor) -> None:
        to_sb = _survivors(offsets, at_sb, height, groups, is_idle)
        for group in range(groups):
            for start, width in spans(min(share, length - first), _ROOM // parts):
                rows_sb = sbuf((height, width * parts), target.dtype)
                offset = group * height * pitch + (first + start) * parts
                pattern = [[pitch, height], [1, width * parts]]
                nisa.dma_copy(dst=rows_sb, src=window(source, at_sb[0:1, 2:3], offset, pattern))
                place = target.ap(
                    pattern=[[1, height], *merged([[stride, width], [1, parts]])],
                    offset=(first + start) * stride,
                    vector_offset=to_sb[:, group : group + 1],
                    indirect_dim=0,
                )
                nisa.dma_copy(dst=place, src=rows_sb, oob_mode=nisa.oob_mode.skip)
        add_words(at_sb, at_sb, steps_sb)

    if trips == 1:
        trip(None)
    else:
        nl.fori_loop(0, trips, trip)
    return dst
