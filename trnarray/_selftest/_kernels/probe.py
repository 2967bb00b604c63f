"""Single instructions whose exact behaviour the other kernels rely on.

For each instruction, `operands` holds two 128 x 128 tiles of 32-bit words, and `out` takes one.
Each core stores half of it, so that both are probed. A device loop is probed alone.
"""

from __future__ import annotations

from collections.abc import Callable

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import PARTITIONS, Tensor, psum, sbuf, window

_SHAPE = (PARTITIONS, PARTITIONS)
_ROWS = [[PARTITIONS, PARTITIONS], [1, PARTITIONS]]


def _matmul(dst: Tensor, a: Tensor, b: Tensor, dtype: object, terms: int) -> None:
    """Add up `terms` equal products in PSUM."""
    narrow_sb = [sbuf(_SHAPE, dtype), sbuf(_SHAPE, dtype)]
    for tile_sb, source in zip(narrow_sb, (a, b), strict=True):
        nisa.tensor_copy(dst=tile_sb, src=source, engine=nisa.engine.vector)
    total = psum(_SHAPE)
    for term in range(terms):
        nisa.nc_matmul(dst=total, stationary=narrow_sb[0], moving=narrow_sb[1], accumulate=term > 0)
    nisa.tensor_copy(dst=dst, src=total, engine=nisa.engine.vector)


def _loop(dst: Tensor, operands: Tensor, add: Callable[[Tensor, Tensor], None]) -> None:
    """Sum four tiles, each a row further on, twice: at a carried offset, and at the index."""
    flat = operands.view(nl.float32)
    nisa.memset(dst=dst, value=0.0, engine=nisa.engine.vector)
    base_sb, jump_sb = sbuf((1, 1), nl.int32), sbuf((1, 1), nl.int32)
    nisa.memset(dst=base_sb, value=0, engine=nisa.engine.vector)
    nisa.memset(dst=jump_sb, value=PARTITIONS, engine=nisa.engine.vector)

    def trip(index: Tensor) -> None:
        for offset in (base_sb, index):
            term_sb = sbuf(_SHAPE, nl.float32)
            nisa.dma_copy(dst=term_sb, src=window(flat, offset, 0, _ROWS))
            add(dst, term_sb)
        nisa.tensor_tensor(
            dst=base_sb, data1=base_sb, data2=jump_sb, op=nl.add, engine=nisa.engine.gpsimd
        )

    nl.fori_loop(0, 4 * PARTITIONS, trip, step=PARTITIONS)


def _add_on_vector(total: Tensor, term: Tensor) -> None:
    nisa.tensor_tensor(dst=total, data1=total, data2=term, op=nl.add, engine=nisa.engine.vector)


def _add_by_dma(total: Tensor, term: Tensor) -> None:
    sum_sb = sbuf(_SHAPE, nl.float32)
    nisa.dma_compute(dst=sum_sb, srcs=[total, term], reduce_op=nl.add)
    nisa.tensor_copy(dst=total, src=sum_sb, engine=nisa.engine.vector)


def _apply(out: Tensor, operands: Tensor, instruction: str, number: int) -> None:
    a_sb, b_sb, result_sb = (sbuf(_SHAPE, nl.int32) for _ in range(3))
    first = number * PARTITIONS**2
    nisa.dma_copy(dst=a_sb, src=operands.ap(pattern=_ROWS, offset=2 * first))
    nisa.dma_copy(dst=b_sb, src=operands.ap(pattern=_ROWS, offset=2 * first + PARTITIONS**2))
    a, b, result = (tile.view(nl.float32) for tile in (a_sb, b_sb, result_sb))
    vector, scalar = nisa.engine.vector, nisa.engine.scalar
    if instruction in ("add", "multiply"):
        nisa.tensor_tensor(dst=result, data1=a, data2=b, op=getattr(nl, instruction), engine=vector)
    elif instruction == "multiply_add":
        nisa.scalar_tensor_tensor(
            dst=result, data=a, op0=nl.multiply, operand0=3.0, op1=nl.add, operand1=b
        )
    elif instruction == "reciprocal":
        nisa.reciprocal(dst=result, data=a)
    elif instruction == "integer_add":
        nisa.tensor_tensor(
            dst=result_sb, data1=a_sb, data2=b_sb, op=nl.add, engine=nisa.engine.gpsimd
        )
    elif instruction == "shift":
        nisa.tensor_scalar(dst=result_sb, data=a_sb, op0=nl.right_shift, operand0=7, engine=vector)
    elif instruction in ("scalar_cast", "scalar_affine", "vector_affine"):
        nisa.tensor_scalar(
            dst=result_sb,
            data=a if instruction == "scalar_cast" else a_sb,
            op0=nl.multiply,
            operand0=0.5,
            op1=nl.add,
            operand1=3.0,
            engine=vector if instruction == "vector_affine" else scalar,
        )
    elif instruction == "scalar_copy":
        nisa.tensor_copy(dst=result_sb, src=a_sb, engine=scalar)
    elif instruction == "cast":
        nisa.tensor_copy(dst=result_sb, src=a, engine=vector)
    elif instruction in ("loop", "dma_loop"):
        _loop(result, operands, _add_on_vector if instruction == "loop" else _add_by_dma)
    elif instruction == "long_sum":
        _matmul(result, a, b, nl.float16, terms=7)
    else:
        _matmul(result, a, b, nl.bfloat16, terms=1)
    height = PARTITIONS // nl.num_programs(0)
    top = nl.program_id(0) * height
    share = out.ap(pattern=[[PARTITIONS, height], [1, PARTITIONS]], offset=first + top * PARTITIONS)
    nisa.dma_copy(dst=share, src=result_sb[top : top + height, :])


@nki.jit
def arithmetic(out: Tensor, operands: Tensor, instructions: str) -> Tensor:
    """Apply each of the instructions, whose names spaces part, to its operands."""
    for number, instruction in enumerate(instructions.split()):
        _apply(out, operands, instruction, number)
    return out
