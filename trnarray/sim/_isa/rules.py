"""Checks and costs that the compute instructions share."""

from typing import Any

from .. import _chip, _dtypes
from .._errors import refusal
from .._operators import Operator
from .._program import Cost, cycles
from .._tensor import Memory, Tensor
from . import enums


def pick_engine(name: str, chosen: enums.engine, *allowed: str) -> str:
    """Return the name of the engine that runs the instruction; the first is the default."""
    if not isinstance(chosen, enums.engine):
        raise refusal(f"{name}: engine must be a member of nisa.engine, not {chosen!r}")
    if chosen is enums.engine.unknown:
        return allowed[0]
    if chosen.name not in allowed:
        raise refusal(f"{name} cannot run on the {chosen.name} engine")
    return chosen.name


def check_tile(name: str, tile: Any, engine: str, free_dims: int) -> None:
    """Refuse an operand that a compute engine cannot address."""
    if not isinstance(tile, Tensor) or not tile.allocation.on_chip:
        raise refusal(f"{name}: operands must be tiles in SBUF or PSUM, not {tile!r}")
    if engine == "gpsimd" and tile.buffer is Memory.psum:
        raise refusal(f"{name}: GpSimd cannot reach PSUM")
    first, count = tile.region[0], tile.shape[0]
    if first % (32 if count <= 32 else 64 if count <= 64 else 128):
        raise refusal(f"{name}: an access of {count} partitions cannot start at partition {first}")
    levels = tile.free_levels
    if len(levels) > free_dims:
        raise refusal(f"{name}: an operand has {len(levels)} free dimensions; {free_dims} fit")
    if any(n > _chip.MAX_FREE_COUNT or stride > _chip.MAX_FREE_STRIDE for n, stride in levels):
        raise refusal(f"{name}: a count or stride of {tile} does not fit 16 bits")


def check_elementwise(name: str, engine: str, free_dims: int, dst: Tensor, *inputs: Tensor) -> None:
    """Refuse full-size operands that do not match `dst` in partitions and elements."""
    for tile in (dst, *inputs):
        check_tile(name, tile, engine, free_dims)
        if (tile.shape[0], tile.free_size) != (dst.shape[0], dst.free_size):
            raise refusal(f"{name}: {tile} does not match the destination, {dst}")
    if sum(tile.buffer is Memory.psum for tile in inputs) > 1:
        raise refusal(f"{name}: only one full input may be in PSUM")


def check_column(name: str, operand: Any, dst: Tensor, bitwise: bool = False) -> None:
    """Refuse a per-partition operand that is neither a constant nor a (P, 1) tile."""
    if not isinstance(operand, Tensor):
        if not isinstance(operand, int if bitwise else int | float):
            raise refusal(f"{name}: {operand!r} is not a valid constant operand")
        return
    check_tile(name, operand, "vector", 1)
    if (operand.shape[0], operand.free_size) != (dst.shape[0], 1):
        raise refusal(f"{name}: expected an operand of shape ({dst.shape[0]}, 1), not {operand}")
    if not (operand.dtype.is_integer if bitwise else operand.dtype is _dtypes.float32):
        raise refusal(
            f"{name}: operands are float32 for arithmetic and integers for bit operations"
        )


def check_operator(name: str, op: Any, allow_bitwise: bool = True) -> Operator:
    """Return `op` if the chip has it."""
    if not isinstance(op, Operator) or op.function is None:
        raise refusal(f"{name}: the chip has no {op!r} operator here")
    if op.bitwise and not allow_bitwise:
        raise refusal(f"{name} takes arithmetic operators only, not {op!r}")
    return op


def check_bits(name: str, *tiles: Tensor) -> None:
    """Refuse a bit operation on floats, or on integers of different widths."""
    if not all(t.dtype.is_integer and t.dtype.itemsize == tiles[0].dtype.itemsize for t in tiles):
        raise refusal(f"{name}: bit operations need integer tiles of one width")


def lane_cost(
    engine: str,
    *tiles: Tensor,
    per_element: float = 1,
    narrow_speedup: int = 1,
    table: str | None = None,
) -> Cost:
    """Return the cost of streaming `tiles` through the lanes of an engine.

    `narrow_speedup` applies on Vector where every operand is a 16-bit float.
    """
    count = max(tile.free_size for tile in tiles)
    if engine == "gpsimd":
        return cycles(engine, _chip.GPSIMD_START_CYCLES + per_element * count)
    steps = [(t.free_levels or [(1, 1)])[-1][1] * t.dtype.itemsize for t in tiles]
    if max(steps) > 16:
        per_element *= 2
    if engine == "vector" and all(t.dtype in (_dtypes.bfloat16, _dtypes.float16) for t in tiles):
        plain = set(steps) == {2} and all(tile.buffer is Memory.sbuf for tile in tiles)
        per_element /= narrow_speedup if plain else min(narrow_speedup, 2)
    return cycles(engine, _chip.ACCESS_CYCLES + max(_chip.MIN_CYCLES, per_element * count), table)
