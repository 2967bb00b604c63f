"""Run formulas over the number types of `_numbers` on tiles, with every engine pinned."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import nki.isa as nisa
import nki.language as nl

from .._numbers.graph import Lane, argument
from .._numbers.program import ACTIVATIONS, Program, Step, as_affine, assemble, last_uses
from .basics import Tensor, sbuf

_MIN_GPSIMD_WIDTH = 64
MIN_SHARED_WIDTH = 256  # On less, waiting for the other engine takes as long as the step.
_NAMES = "int8 int16 int32 uint8 uint16 uint32 bfloat16 float16 float32"
DTYPES = {name: getattr(nl, name) for name in _NAMES.split()}
_NAME_OF = {dtype: name for name, dtype in DTYPES.items()}


def _as(tile: Tensor, dtype: str) -> Tensor:
    return tile if tile.dtype == DTYPES[dtype] else tile.view(DTYPES[dtype])


def _copy(dst: Tensor, src: Tensor) -> None:
    nisa.tensor_copy(dst=dst, src=src, engine=nisa.engine.vector)


class _Slots:
    """The values of a program for one tile of `height` by `width`."""

    def __init__(self, height: int, width: int, columns: Mapping[int, Tensor]) -> None:
        self.height, self.width, self.columns = height, width, columns
        self.tiles: dict[int, Tensor] = {}

    @property
    def shares(self) -> bool:
        """Whether the Scalar Engine takes the steps that it can, beside the Vector Engine."""
        return self.width >= MIN_SHARED_WIDTH

    def scalar(self, x: Any) -> Any:
        """Return a constant or a (P, 1) tile."""
        if isinstance(x, int | float):
            return x
        column = _as(self.columns[x[0]], x[1])
        return column if column.shape[0] == self.height else column[: self.height, :]

    def full(self, x: Any) -> Tensor:
        if x[0] in self.tiles:
            tile = _as(self.tiles[x[0]], x[1])
            return x[2](tile) if len(x) > 2 else tile
        return self.scalar(x).broadcast(1, self.width) if self.width > 1 else self.scalar(x)

    def new(self, step: Step) -> Tensor:
        return sbuf((self.height, self.width), DTYPES[step.dtype])

    def issue(self, step: Step, dst: Tensor) -> None:
        kind, operands, engines = step.kind, step.operands, nisa.engine
        if kind == "constant":
            nisa.memset(dst=dst, value=operands[0], engine=engines.vector)
            return
        data = self.full(operands[0])
        if kind in ACTIVATIONS:
            nisa.activation(dst=dst, op=getattr(nl, kind), data=data, bias=operands[1])
            return
        if self.shares and (affine := as_affine(step)):
            scale, bias = affine
            added = {} if bias is None else {"op1": nl.add, "operand1": self.scalar(bias)}
            product = {"op0": nl.multiply, "operand0": self.scalar(scale)}
            nisa.tensor_scalar(dst=dst, data=data, **product, **added, engine=engines.scalar)
            return
        stages: dict[str, Any] = {}
        for at, (op, swapped) in enumerate(step.stages if kind != "tensor" else ()):
            read = self.full if at and kind == "scalar_tensor" else self.scalar
            stages |= {f"op{at}": getattr(nl, op), f"reverse{at}": swapped}
            stages[f"operand{at}"] = read(operands[at + 1])
        if kind == "scalar":
            nisa.tensor_scalar(dst=dst, data=data, **stages, engine=engines.vector)
        elif kind == "scalar_tensor":
            nisa.scalar_tensor_tensor(dst=dst, data=data, **stages)
        elif kind == "convert":
            _copy(dst, data)
        elif kind == "select":
            engine = engines.scalar if self.shares else engines.vector
            nisa.tensor_copy(dst=dst, src=self.full(operands[2]), engine=engine)
            self.overwrite(step, dst)
        elif kind == "reciprocal":
            nisa.reciprocal(dst=dst, data=data)
        elif kind == "rsqrt":
            self._rsqrt(dst, data)
        else:
            exact = kind != "tensor"
            nisa.tensor_tensor(
                dst=dst,
                data1=data,
                data2=self.full(operands[1]),
                op=getattr(nl, kind.removeprefix("word_") if exact else step.stages[0][0]),
                engine=engines.gpsimd if exact else engines.vector,
            )

    def _rsqrt(self, dst: Tensor, data: Tensor) -> None:
        """Float arithmetic on a short column has failed on GpSimd, so a column is widened."""
        wide_sb = dst
        if self.width < _MIN_GPSIMD_WIDTH:
            times = -(-_MIN_GPSIMD_WIDTH // self.width)
            wide_sb = sbuf((self.height, times * self.width), nl.float32)
            data = data.reshape((self.height, 1, *data.shape[1:])).broadcast(1, times)
        nisa.tensor_scalar(
            dst=wide_sb, data=data, op0=nl.rsqrt, operand0=0.0, engine=nisa.engine.gpsimd
        )
        if wide_sb is not dst:
            _copy(dst, wide_sb[:, : self.width])

    def overwrite(self, step: Step, dst: Tensor) -> None:
        """Finish a select, where `dst` holds its last operand."""
        flag, chosen, _ = step.operands
        nisa.tensor_copy_predicated(dst=dst, src=self.full(chosen), predicate=self.full(flag))


def run_prologue(program: Program, height: int, inputs: Mapping[int, Tensor]) -> dict[int, Tensor]:
    """Return the (P, 1) tiles of the uniform values, given those among the inputs."""
    columns = dict(inputs)
    slots = _Slots(height, 1, columns)
    for step in program.prologue:
        columns[step.slot] = slots.new(step)
        slots.issue(step, columns[step.slot])
    return columns


def run_steps(
    program: Program,
    shape: tuple[int, int],
    columns: Mapping[int, Tensor],
    inputs: Mapping[int, Tensor],
    outputs: Sequence[Tensor],
    widths: Mapping[int, int] | None = None,
) -> None:
    """Compute one tile into `outputs`, which share no memory with the inputs.

    In a program from `sharing.py`, some slots have other `widths`, and a reference may end with a
    function that cuts a window from the tile.
    """
    slots, last = _Slots(*shape, columns), last_uses(program)
    slots.tiles.update(inputs)
    targets = {x[0]: tile for x, tile in zip(program.outputs, outputs, strict=True) if len(x) == 2}
    for index, step in enumerate(program.steps):
        slots.width = widths.get(step.slot, shape[1]) if widths else shape[1]
        is_whole = step.kind == "select" and len(step.operands[2]) == 2
        spare = step.operands[2][0] if is_whole else None
        if step.slot in targets:
            dst = _as(targets[step.slot], step.dtype)
        elif spare in slots.tiles and spare not in inputs and last[spare] == index:
            slots.tiles[step.slot] = slots.full(step.operands[2])
            slots.overwrite(step, slots.tiles[step.slot])
            continue
        else:
            dst = slots.new(step)
        slots.issue(step, dst)
        slots.tiles[step.slot] = dst
    slots.width, made = shape[1], {step.slot for step in program.steps}
    for result, tile in zip(program.outputs, outputs, strict=True):
        if result[0] not in made or targets.get(result[0]) is not tile:
            _copy(_as(tile, result[1]), slots.full(result))


def _flattened(result: Any) -> list[Lane]:
    return [result] if isinstance(result, Lane) else [x for r in result for x in _flattened(r)]


@functools.lru_cache(maxsize=256)
def _assembled(formula: Callable[..., Any], inputs: tuple[tuple[str, bool], ...]) -> Program:
    lanes = [argument(at, dtype, uniform) for at, (dtype, uniform) in enumerate(inputs)]
    return assemble(_flattened(formula(*lanes)), len(inputs))


def compute(
    formula: Callable[..., Any], *tiles: Tensor, out: Sequence[Tensor] | None = None
) -> list[Tensor]:
    """Apply `formula` to SBUF tiles of at most two free axes; return a tile for each lane it gives.

    It gets a `Float` for each float tile, a `Word` for 32-bit integers and a `Small` for narrower
    ones. A (P, 1) tile is broadcast. It returns lanes, in any nesting of tuples and lists. Tiles
    in `out` receive their bits, and must share no memory with the inputs. A bfloat16 tile goes
    through the chip's cast; `narrow.py` has the way that is sure to keep subnormals.
    """
    sizes = [functools.reduce(int.__mul__, tile.shape[1:]) for tile in tiles]
    height, width = tiles[0].shape[0], max(sizes)
    uniform = [len(t.shape) == 2 and size < width for t, size in zip(tiles, sizes, strict=True)]
    signature = tuple(zip((_NAME_OF[tile.dtype] for tile in tiles), uniform, strict=True))
    program = _assembled(formula, signature)
    if out is None:
        shape = tiles[sizes.index(width)].shape
        out = [sbuf(shape, DTYPES[dtype]) for _, dtype in program.outputs]
    columns = run_prologue(program, height, {at: t for at, t in enumerate(tiles) if uniform[at]})
    full = {at: tile for at, tile in enumerate(tiles) if not uniform[at]}
    run_steps(program, (height, width), columns, full, out)
    return list(out)
