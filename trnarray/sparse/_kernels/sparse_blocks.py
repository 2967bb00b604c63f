"""A float32 matrix of 128 x 128 blocks times dense columns, on the Tensor Engine.

`blocks` holds each block transposed. A *group* is a few blocks of one block row, summed in PSUM.
`table` is the trips of each loop, the offsets of the first and the last 128 rows of `x`, and then a
list of groups for each core. A group is the offsets of its blocks and of their rows of `x`, the
offset of its result, and the float 1 if it continues the group before. Only a row's last group is
stored: the others have offsets outside `y`.

Loading rows of `x` takes as long as multiplying them. So an `x` that fits is kept in SBUF, in
*strips* of 128 rows, and a group then has the numbers of strips in place of their offsets.
"""

from __future__ import annotations

import functools

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import PARTITIONS, Tensor, psum, sbuf, spans, window
from ..._tiles.loops import add_words, load_row

_STRIPS_PER_LOAD = 8


def _strips(x: Tensor, ends_sb: Tensor, count: int, width: int, columns: int) -> Tensor:
    """Load `count` strips: consecutive ones, and then the last rows, which may overlap those."""
    strips_sb, pitch = sbuf((PARTITIONS, count, width), nl.float32), PARTITIONS * columns
    for first, some in spans(count - 1, _STRIPS_PER_LOAD):
        pattern = [[columns, PARTITIONS], [pitch, some], [1, width]]
        origin = window(x, ends_sb[0:1, 0:1], first * pitch, pattern)
        nisa.dma_copy(dst=strips_sb[:, first : first + some, :], src=origin)
    origin = window(x, ends_sb[0:1, 1:2], 0, [[columns, PARTITIONS], [1, width]])
    nisa.dma_copy(dst=strips_sb[:, count - 1, :], src=origin)
    return strips_sb


@nki.jit
def multiply(
    y: Tensor,
    checks: Tensor,
    x: Tensor,
    blocks: Tensor,
    table: Tensor,
    group: int,
    lead: int,
    batches: tuple[int, ...],
    width: int,
    columns: int,
    strips: int,
) -> Tensor:
    """Compute `width` of the `columns` of `y`: `lead` groups, then `batches` in a loop's trip.

    `checks` gets the sum of the last group in each partition of each core. A group that starts
    afresh adds 0 times the one before, so if those are finite, no padding has met an infinity or a
    NaN. With no `strips`, `x` stays in HBM.
    """
    core, fields, vector = nl.program_id(0), 2 * group + 2, nisa.engine.vector
    y_f, x_f, blocks_f = (flat.view(nl.float32) for flat in (y, x, blocks))
    rows, square = [[columns, PARTITIONS], [1, width]], [[PARTITIONS, PARTITIONS], [1, PARTITIONS]]
    carry_sb, check_sb = sbuf((PARTITIONS, width), nl.float32), sbuf((PARTITIONS, 1), nl.float32)
    position_sb = sbuf((1, 1), nl.int32)
    head = len(batches) + 2
    head_sb, share = load_row(table, 0, head), (table.shape[0] - head) // nl.num_programs(0)
    nisa.memset(dst=carry_sb, value=0.0, engine=vector)
    nisa.memset(dst=position_sb, value=head + core * share, engine=vector)
    if strips:
        strips_sb = _strips(x_f, head_sb[:, len(batches) :], strips, width, columns)

    def one_group(group_sb: Tensor, before_sb: Tensor) -> Tensor:
        sum_ps = psum((PARTITIONS, width))
        for at in range(group):
            block_sb = sbuf((PARTITIONS, PARTITIONS), nl.float32)
            x_sb = sbuf((PARTITIONS, width), nl.float32)
            nisa.dma_copy(
                dst=block_sb,
                src=window(blocks_f, group_sb[0:1, at : at + 1], 0, square),
                dge_mode=nisa.dge_mode.hwdge,
                engine=nisa.engine.scalar,
            )
            start_sb = group_sb[0:1, group + at : group + at + 1]
            if strips:
                pattern = [[strips * width, PARTITIONS], [1, width]]
                strip_sb = strips_sb.ap(pattern=pattern, scalar_offset=start_sb, indirect_dim=1)
                nisa.tensor_copy(dst=x_sb, src=strip_sb, engine=nisa.engine.scalar)
            else:
                nisa.dma_copy(dst=x_sb, src=window(x_f, start_sb, 0, rows))
            nisa.nc_matmul(dst=sum_ps, stationary=block_sb, moving=x_sb, accumulate=at > 0)
        sum_sb = sbuf((PARTITIONS, width), nl.float32)
        nisa.scalar_tensor_tensor(
            dst=sum_sb,
            data=before_sb,
            op0=nl.multiply,
            operand0=group_sb[:, fields - 1 :].view(nl.float32),
            op1=nl.add,
            operand1=sum_ps,
        )
        place = window(y_f, group_sb[0:1, fields - 2 : fields - 1], 0, rows)
        nisa.dma_copy(dst=place, src=sum_sb, oob_mode=nisa.oob_mode.skip)
        return sum_sb

    def trip(batch: int, _: Tensor = None) -> None:
        groups_sb, step_sb = sbuf((PARTITIONS, batch, fields), nl.int32), sbuf((1, 1), nl.int32)
        pattern = [[0, PARTITIONS], [1, batch * fields]]
        nisa.dma_copy(dst=groups_sb, src=window(table, position_sb, 0, pattern))
        nisa.memset(dst=step_sb, value=batch * fields, engine=vector)
        add_words(position_sb, position_sb, step_sb)
        sum_sb = carry_sb
        for at in range(batch):
            sum_sb = one_group(groups_sb[:, at, :], sum_sb)
        nisa.tensor_copy(dst=carry_sb, src=sum_sb, engine=vector)

    trip(lead)
    for at, batch in enumerate(batches):
        trips = nisa.scalar_load(head_sb[0:1, at : at + 1])
        nl.fori_loop(0, trips, functools.partial(trip, batch))
    nisa.tensor_reduce(dst=check_sb, op=nl.add, data=carry_sb, axis=(1,))
    lanes = checks.view(nl.float32).ap(pattern=[[1, PARTITIONS], [1, 1]], offset=core * PARTITIONS)
    nisa.dma_copy(dst=lanes, src=check_sb)
    return y, checks
