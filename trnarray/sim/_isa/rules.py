"""Checks and costs that the compute instructions share."""

from functools import lru_cache
from numbers import Integral, Real
from typing import Any

from .. import _chip, _dtypes
from .._errors import refusal
from .._memory import Memory
from .._operators import Operator
from .._program import Cost, cycles
from .._tensor import Tensor
from . import enums

WORDS = (_dtypes.int32, _dtypes.uint32)
_NARROW = (_dtypes.bfloat16, _dtypes.float16)
_ENGINE_NAMES = {member: member.name for member in enums.engine}


def pick_engine(name: str, chosen: enums.engine, *allowed: str) -> str:
    """Return the name of the engine that runs the instruction; the first is the default."""
    if not isinstance(chosen, enums.engine):
        raise refusal(f"{name}: engine must be a member of nisa.engine, not {chosen!r}")
    engine = _ENGINE_NAMES[chosen]
    if engine == "unknown":
        return allowed[0]
    if engine not in allowed:
        raise refusal(f"{name} cannot run on the {engine} engine of trn2")
    return engine


def check_tile(name: str, tile: Any, engine: str, free_dims: int) -> None:
    """Refuse an operand that a compute engine cannot address."""
    if not isinstance(tile, Tensor) or not tile.allocation.on_chip:
        raise refusal(f"{name}: operands must be tiles in SBUF or PSUM, not {tile!r}")
    allocation, count = tile.allocation, tile.shape[0]
    if engine == "gpsimd" and allocation.memory is Memory.psum:
        raise refusal(f"{name}: GpSimd cannot reach PSUM")
    first = tile.region[0] + (allocation.address[0] if allocation.address else 0)
    if first and first % (32 if count <= 32 else 64 if count <= 64 else 128):
        raise refusal(f"{name}: an access of {count} partitions cannot start at partition {first}")
    if len(tile.shape) > free_dims + 1:
        raise refusal(f"{name}: {tile} has more than {free_dims} free dimensions")
    if not tile.layout.fits_16_bits:
        raise refusal(f"{name}: a count or stride of {tile} does not fit 16 bits")
    if tile.indirection and name != "tensor_copy":
        raise refusal(f"{name}: only DMA and tensor_copy take a run-time index")


def check_elementwise(name: str, engine: str, free_dims: int, dst: Tensor, *inputs: Tensor) -> None:
    """Refuse full-size operands that do not match `dst` in partitions and elements."""
    check_tile(name, dst, engine, free_dims)
    in_psum = 0
    for tile in inputs:
        check_tile(name, tile, engine, free_dims)
        if tile.shape[0] != dst.shape[0] or tile.layout.size != dst.layout.size:
            raise refusal(f"{name}: {tile} does not match the destination, {dst}")
        in_psum += tile.allocation.memory is Memory.psum
    if in_psum > 1:
        raise refusal(f"{name}: only one full input may be in PSUM")


def check_width(name: str, tile: Any, like: Tensor, width: int, engine: str = "vector") -> None:
    """Refuse a tile that lacks the partitions of `like`, with `width` elements in each."""
    check_tile(name, tile, engine, 4)
    if tile.shape[0] != like.shape[0] or tile.layout.free_size != width:
        raise refusal(f"{name}: expected a tile of shape ({like.shape[0]}, {width}), not {tile}")


def check_column(name: str, operand: Any, dst: Tensor, bitwise: bool = False) -> None:
    """Refuse a per-partition operand that is neither a constant nor a (P, 1) tile."""
    if not isinstance(operand, Tensor):
        if type(operand) is not int and not isinstance(operand, Integral if bitwise else Real):
            raise refusal(f"{name}: {operand!r} is not a valid constant operand")
        return
    check_width(name, operand, dst, 1)
    if not (operand.dtype.is_integer if bitwise else operand.dtype is _dtypes.float32):
        raise refusal(
            f"{name}: operands are float32 for arithmetic and integers for bit operations"
        )


def check_operator(name: str, op: Any, allow_bitwise: bool = True) -> Operator:
    """Return `op` if the chip has it."""
    if not isinstance(op, Operator):
        raise refusal(f"{name}: trn2 has no {op!r} operator here")
    if op.bitwise and not allow_bitwise:
        raise refusal(f"{name} takes arithmetic operators only, not {op!r}")
    return op


def check_bits(name: str, *tiles: Tensor) -> None:
    """Refuse a bit operation on floats, or on integers of different widths."""
    for tile in tiles:
        if not tile.dtype.is_integer or tile.dtype.itemsize != tiles[0].dtype.itemsize:
            raise refusal(f"{name}: bit operations need integer tiles of one width")


def check_constant(name: str, value: Any, dst: Tensor) -> None:
    """Refuse a constant that an integer tile cannot hold."""
    if not isinstance(value, Real):
        raise refusal(f"{name}: {value!r} is not a constant")
    if dst.dtype.is_integer:
        low, high = _dtypes.LIMITS[dst.dtype.numpy]
        if not (low <= float(value) <= high and float(value).is_integer()):
            raise refusal(f"{name}: {value!r} is not an integer that fits {dst.dtype}")


def lane_cost(
    engine: str,
    *tiles: Tensor,
    per_element: float = 1,
    narrow_speedup: int = 1,
    table: str | None = None,
    extra_cycles: int = 0,
) -> Cost:
    """Return the cost of streaming `tiles` through the lanes of an engine.

    `narrow_speedup` applies on Vector where every operand is a 16-bit float.
    """
    count = step = 0
    for tile in tiles:
        count = max(count, tile.layout.free_size)
        step = max(step, tile.layout.step * tile.dtype.itemsize)
    if engine == "gpsimd":
        return cycles(engine, _chip.GPSIMD_START_CYCLES + per_element * count + extra_cycles)
    if step > 16:
        per_element *= 2
    if engine == "vector" and tiles[0].dtype in _NARROW and all(t.dtype in _NARROW for t in tiles):
        plain = all(t.layout.step == 1 and t.buffer is Memory.sbuf for t in tiles)
        per_element /= narrow_speedup if plain else min(narrow_speedup, 2)
    return _streaming(engine, max(_chip.MIN_CYCLES, per_element * count) + extra_cycles, table)


@lru_cache(maxsize=1024)
def _streaming(engine: str, count: float, table: str | None) -> Cost:
    busy, clock = _chip.ACCESS_CYCLES + count, _chip.CLOCK_HZ[engine]
    return Cost(engine, busy / clock, max(0, _chip.CHAIN_CYCLES - busy) / clock, table)
