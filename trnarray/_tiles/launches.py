"""How the host describes the operands and tiles of products to the kernels."""

from typing import NamedTuple


def strips_per_transfer(row_bytes: int) -> int:
    """Return how many strips of 128 rows move together: issuing a narrow one outlasts its move."""
    return max(1, min(16, 2048 // row_bytes))


def plane_steps(block: int, planes: int) -> tuple[int, int]:
    """Return how many lines apart a split operand's steps lie within a block, and its planes.

    A line has an element of every row. Whole blocks keep a step's planes together, which makes
    long transfers of few rows. A shorter block is cut into strips regardless of planes.
    """
    return (planes, 1) if block == 128 else (1, block)


class ProductShape(NamedTuple):
    """One launch of a wide product. Operands advance by rows, and the result by elements.

    An operand's pitch is the number of all its rows.
    """

    batch: int
    rows: int
    columns: int
    left_step: int
    right_step: int
    out_step: int
    out_pitch: int
    blocks: int
    block: int
    left_planes: int
    right_planes: int
    left_pitch: int
    right_pitch: int
    items: int
    blocks_per_load: int
    is_stacked: bool
    is_short: bool
