"""Single instructions whose exact behaviour the other kernels rely on.

`operands` holds two 128 x 128 tiles of 32-bit words, and `out` takes one. Each core stores half
of it, so that both are probed.
"""

from __future__ import annotations

import nki
import nki.isa as nisa
import nki.language as nl

from .tiles import PARTITIONS, Tensor, psum, sbuf

_SHAPE = (PARTITIONS, PARTITIONS)


def _matmul(dst: Tensor, a: Tensor, b: Tensor) -> None:
    narrow_sb = [sbuf(_SHAPE, nl.bfloat16), sbuf(_SHAPE, nl.bfloat16)]
    for tile_sb, source in zip(narrow_sb, (a, b), strict=True):
        nisa.tensor_copy(dst=tile_sb, src=source, engine=nisa.engine.vector)
    product = psum(_SHAPE)
    nisa.nc_matmul(dst=product, stationary=narrow_sb[0], moving=narrow_sb[1], accumulate=False)
    nisa.tensor_copy(dst=dst, src=product, engine=nisa.engine.vector)


@nki.jit
def arithmetic(out: Tensor, operands: Tensor, instruction: str) -> Tensor:
    """Apply the named instruction to the operands."""
    a_sb, b_sb, result_sb = (sbuf(_SHAPE, nl.int32) for _ in range(3))
    rows = [[PARTITIONS, PARTITIONS], [1, PARTITIONS]]
    nisa.dma_copy(dst=a_sb, src=operands.ap(pattern=rows, offset=0))
    nisa.dma_copy(dst=b_sb, src=operands.ap(pattern=rows, offset=PARTITIONS**2))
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
    elif instruction == "scalar_cast":
        nisa.tensor_scalar(
            dst=result_sb,
            data=a,
            op0=nl.multiply,
            operand0=0.5,
            op1=nl.add,
            operand1=3.0,
            engine=scalar,
        )
    elif instruction == "scalar_copy":
        nisa.tensor_copy(dst=result_sb, src=a_sb, engine=scalar)
    elif instruction == "cast":
        nisa.tensor_copy(dst=result_sb, src=a, engine=vector)
    else:
        _matmul(result, a, b)
    height = PARTITIONS // nl.num_programs(0)
    top = nl.program_id(0) * height
    share = out.ap(pattern=[[PARTITIONS, height], [1, PARTITIONS]], offset=top * PARTITIONS)
    nisa.dma_copy(dst=share, src=result_sb[top : top + height, :])
    return out
