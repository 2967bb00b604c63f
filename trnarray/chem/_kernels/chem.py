"""Fused float32 kernels for density-fitted MP2. Their intermediates never leave SBUF."""

from __future__ import annotations

from collections.abc import Sequence

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import (
    BANK,
    PARTITIONS,
    Tensor,
    load_word,
    psum,
    sbuf,
    spans,
    this_cores_share,
    window,
)

_LOAD_FLOATS = 1024  # Per partition, in one transfer of integrals.
_VECTOR = nisa.engine.vector


def _rows(
    flat: Tensor, base_sb: Tensor, offset: int, total: int, stride: int, width: int
) -> list[Tensor]:
    """Load `total` rows of `width` floats, as tiles of up to 128."""
    tiles = []
    for row, height in spans(total, PARTITIONS):
        tiles.append(sbuf((height, width), nl.float32))
        pattern = [[stride, height], [1, width]]
        nisa.dma_copy(dst=tiles[-1], src=window(flat, base_sb, offset + row * stride, pattern))
    return tiles


def _sum_of_products(stationary: Sequence[Tensor], moving: Sequence[Tensor]) -> Tensor:
    sum_ps = psum((stationary[0].shape[1], *moving[0].shape[1:]))
    for index, (a_sb, b_sb) in enumerate(zip(stationary, moving, strict=True)):
        nisa.nc_matmul(dst=sum_ps, stationary=a_sb, moving=b_sb, accumulate=index > 0)
    return sum_ps


def _half_transformed(
    eri: Tensor,
    base_sb: Tensor,
    offset: int,
    occupied: list[Tensor],
    strides: tuple[int, int],
    height: int,
    width: int,
) -> Tensor:
    """Return the sum of c_occ[mu, i] eri[mu, nu, P] as [nu, i, P], for `height` values of nu."""
    count = occupied[0].shape[1]
    half_sb = sbuf((count, height, width), nl.float32)
    for first, rows in spans(height, min(32, _LOAD_FLOATS // width)):
        # Each 512 floats of this group have their own PSUM bank while mu streams past.
        groups = list(spans(rows, BANK // width))
        sums = [psum((count, size, width)) for _, size in groups]
        for index, c_sb in enumerate(occupied):
            eri_sb = sbuf((c_sb.shape[0], rows, width), nl.float32)
            start = offset + index * PARTITIONS * strides[0] + first * strides[1]
            pattern = [[strides[0], c_sb.shape[0]], [strides[1], rows], [1, width]]
            nisa.dma_copy(dst=eri_sb, src=window(eri, base_sb, start, pattern))
            for sum_ps, (row, size) in zip(sums, groups, strict=True):
                part_sb = eri_sb[:, row : row + size, :]
                nisa.nc_matmul(dst=sum_ps, stationary=c_sb, moving=part_sb, accumulate=index > 0)
        for sum_ps, (row, size) in zip(sums, groups, strict=True):
            nisa.tensor_copy(
                dst=half_sb[:, nl.ds(first + row, size), :], src=sum_ps, engine=_VECTOR
            )
    # The second product contracts over nu, so nu must lie along the partitions.
    turned_sb = sbuf((height, count, width), nl.float32)
    for first, size in spans(width, BANK // count):
        turned_ps = psum((height, size, count))
        for column in range(size):
            nisa.nc_transpose(
                dst=turned_ps[:, column, :],
                data=half_sb[:, :, first + column],
                engine=nisa.engine.tensor,
            )
        target_sb = turned_sb[:, :, first : first + size].permute((0, 2, 1))
        nisa.tensor_copy(dst=target_sb, src=turned_ps, engine=_VECTOR)
    return turned_sb


@nki.jit
def ao_to_mo(
    out: Tensor,
    eri: Tensor,
    c_occ: Tensor,
    c_vir: Tensor,
    bases: Tensor,
    sizes: tuple[int, int, int, int, int],
    count: int,
    length: int,
    width: int,
) -> Tensor:
    """out[i, a, P] = sum of c_occ[mu, i] c_vir[nu, a] eri[mu, nu, P], all row-major.

    `sizes` are those of mu, nu, i, a and P. One launch covers `count` values of i and `length` of
    P, in tiles of `width`; `bases` holds the offsets of the four arrays.
    """
    n_mu, n_nu, n_occ, n_vir, n_aux = sizes
    result, eri, c_occ, c_vir = (x.view(nl.float32) for x in (out, eri, c_occ, c_vir))
    out_sb, eri_sb, occ_sb, vir_sb = (load_word(bases, at) for at in range(4))
    occupied = _rows(c_occ, occ_sb, 0, n_mu, n_occ, count)
    for aux, size in this_cores_share(list(spans(length, width))):
        halves = [
            _half_transformed(
                eri, eri_sb, nu * n_aux + aux, occupied, (n_nu * n_aux, n_aux), height, size
            )
            for nu, height in spans(n_nu, PARTITIONS)
        ]
        for a, height in spans(n_vir, PARTITIONS):
            virtual = _rows(c_vir, vir_sb, a, n_nu, n_vir, height)
            for i, group in spans(count, BANK // size):
                sum_ps = _sum_of_products(virtual, [half[:, i : i + group, :] for half in halves])
                done_sb = sbuf(sum_ps.shape, nl.float32)
                nisa.tensor_copy(dst=done_sb, src=sum_ps, engine=_VECTOR)
                pattern = [[n_aux, height], [n_vir * n_aux, group], [1, size]]
                target = window(result, out_sb, (i * n_vir + a) * n_aux + aux, pattern)
                nisa.dma_copy(dst=target, src=done_sb)
    return out


def _repeated(
    flat: Tensor, offset: int, height: int, width: int, base_sb: Tensor | None = None
) -> Tensor:
    """Load `width` floats into each of `height` partitions."""
    tile_sb = sbuf((height, width), nl.float32)
    source = flat.ap(pattern=[[0, height], [1, width]], offset=offset, scalar_offset=base_sb)
    nisa.dma_copy(dst=tile_sb, src=source)
    return tile_sb


def _amplitudes(
    b: Tensor,
    bases: Sequence[Tensor],
    n_aux: int,
    stride: int,
    rows: tuple[int, int],
    columns: tuple[int, int],
) -> list[Tensor]:
    """Return T[i, j, a, b] and T[j, i, a, b] for a block of a and b."""
    sums = [psum((rows[1], columns[1])) for _ in bases]
    for aux, depth in spans(n_aux, PARTITIONS):
        moving = [
            _rows(b, base, aux * stride + columns[0], depth, stride, columns[1])[0]
            for base in bases
        ]
        if rows[0] == columns[0]:
            stationary = [tile_sb[:, : rows[1]] for tile_sb in moving]
        else:
            stationary = [
                _rows(b, base, aux * stride + rows[0], depth, stride, rows[1])[0] for base in bases
            ]
        for sum_ps, a_sb, b_sb in zip(sums, stationary, moving[::-1], strict=True):
            nisa.nc_matmul(dst=sum_ps, stationary=a_sb, moving=b_sb, accumulate=aux > 0)
    return sums


def _numerators(t_ps: Tensor, u_ps: Tensor) -> Tensor:
    """Return t^2 + u^2 - t u: half of what the pairs (i, j) and (j, i) add together."""
    t_sb, terms_sb = sbuf(t_ps.shape, nl.float32), sbuf(t_ps.shape, nl.float32)
    square_sb = sbuf(t_ps.shape, nl.float32)
    nisa.tensor_copy(dst=t_sb, src=t_ps, engine=_VECTOR)
    nisa.tensor_tensor(dst=terms_sb, data1=u_ps, data2=t_sb, op=nl.subtract, engine=_VECTOR)
    nisa.tensor_tensor(dst=terms_sb, data1=u_ps, data2=terms_sb, op=nl.multiply, engine=_VECTOR)
    nisa.tensor_tensor(dst=square_sb, data1=t_sb, data2=t_sb, op=nl.multiply, engine=_VECTOR)
    nisa.tensor_tensor(dst=terms_sb, data1=terms_sb, data2=square_sb, op=nl.add, engine=_VECTOR)
    return terms_sb


@nki.jit
def mp2_pairs(
    out: Tensor,
    b: Tensor,
    eps_occ: Tensor,
    eps_vir: Tensor,
    pairs: Tensor,
    sizes: tuple[int, int, int],
    count: int,
) -> Tensor:
    """Write 128 partial energies for each of `count` pairs i >= j. `b` is [P, i, a], row-major.

    `sizes` are those of i, a and P. `pairs` holds the offset into `out`, then for each pair i, j,
    their offsets in `b`, and a float32 weight. The terms are symmetric in a and b, so only blocks
    on and above the diagonal are formed.
    """
    n_occ, n_vir, n_aux = sizes
    result, b, eps_occ, eps_vir = (x.view(nl.float32) for x in (out, b, eps_occ, eps_vir))
    mine = this_cores_share(range(count))
    if not mine:
        return out
    partial_sb = sbuf((PARTITIONS, len(mine)), nl.float32)
    nisa.memset(dst=partial_sb, value=0.0, engine=_VECTOR)
    eps_b_sb = _repeated(eps_vir, 0, PARTITIONS, n_vir)
    for slot, pair in enumerate(mine):
        i_sb, j_sb, *bases = (load_word(pairs, 1 + 5 * pair + at) for at in range(4))
        weight_sb = _repeated(pairs.view(nl.float32), 5 + 5 * pair, PARTITIONS, 1)
        eps_i_sb, eps_j_sb = (_repeated(eps_occ, 0, PARTITIONS, 1, at_sb) for at_sb in (i_sb, j_sb))
        for a, height in spans(n_vir, PARTITIONS):
            gap_sb = sbuf((height, 1), nl.float32)
            nisa.dma_copy(dst=gap_sb, src=eps_vir.ap(pattern=[[1, height], [1, 1]], offset=a))
            nisa.tensor_scalar(
                dst=gap_sb,
                data=gap_sb,
                op0=nl.subtract,
                operand0=eps_i_sb[:height, :],
                reverse0=True,
                engine=_VECTOR,
            )
            for first, width in spans(n_vir - a, BANK):
                columns = (a + first, width)
                terms_sb = _numerators(
                    *_amplitudes(b, bases, n_aux, n_occ * n_vir, (a, height), columns)
                )
                inverse_sb = sbuf((height, width), nl.float32)
                nisa.tensor_scalar(
                    dst=inverse_sb,
                    data=eps_b_sb[:height, nl.ds(*columns)],
                    op0=nl.subtract,
                    operand0=eps_j_sb[:height, :],
                    reverse0=True,
                    op1=nl.add,
                    operand1=gap_sb,
                    engine=_VECTOR,
                )
                nisa.reciprocal(dst=inverse_sb, data=inverse_sb)
                nisa.tensor_tensor(
                    dst=terms_sb, data1=terms_sb, data2=inverse_sb, op=nl.multiply, engine=_VECTOR
                )
                diagonal = 0 if first else height
                if diagonal < width:  # These stand for their mirror images too.
                    above_sb = terms_sb[:, diagonal:]
                    nisa.tensor_scalar(
                        dst=above_sb, data=above_sb, op0=nl.multiply, operand0=2.0, engine=_VECTOR
                    )
                row_sb, total_sb = (
                    sbuf((height, 1), nl.float32),
                    partial_sb[:height, slot : slot + 1],
                )
                nisa.tensor_reduce(dst=row_sb, op=nl.add, data=terms_sb, axis=(1,))
                nisa.scalar_tensor_tensor(
                    dst=total_sb,
                    data=row_sb,
                    op0=nl.multiply,
                    operand0=weight_sb[:height, :],
                    op1=nl.add,
                    operand1=total_sb,
                )
    pattern = [[len(mine), PARTITIONS], [1, len(mine)]]
    nisa.dma_copy(
        dst=window(result, load_word(pairs, 0), mine[0] * PARTITIONS, pattern), src=partial_sb
    )
    return out
