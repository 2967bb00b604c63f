"""A traced kernel: one core's instructions and loops, and the recorder that builds them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _chip
from ._dtypes import DType
from ._errors import Location, kernel_line, refusal
from ._tensor import Allocation, Memory, Region, Tensor, dense_strides


class Cost(NamedTuple):
    """How long an instruction holds each resource, in turn, and the wait for its result."""

    stages: tuple[tuple[str, float], ...]
    latency: float = 0.0
    table: str | None = None  # The Scalar Engine's function table, where one is needed.


def cycles(engine: str, count: float, table: str | None = None) -> Cost:
    """Return the cost of `count` cycles of a compute engine."""
    return Cost(((engine, count / _chip.CLOCK_HZ[engine]),), table=table)


@dataclass(eq=False, slots=True)
class Instruction:
    """`compute` takes NumPy views of `writes`, then of `reads`."""

    name: str
    cost: Cost
    writes: tuple[Tensor, ...]
    reads: tuple[Tensor, ...]
    compute: Callable[..., object]
    location: Location

    def inputs(self) -> Iterator[Tensor]:
        """Yield every tensor that is read, run-time indices included."""
        yield from self.reads
        for operand in (*self.writes, *self.reads):
            if operand.indirection:
                yield operand.indirection.source


@dataclass(eq=False, slots=True)
class Body:
    """The items of a kernel or of one device loop, and what was allocated there."""

    items: list[Instruction | Loop | Barrier] = field(default_factory=list)
    allocations: list[Allocation] = field(default_factory=list)
    is_open: bool = True


@dataclass(eq=False, slots=True)
class Loop:
    """A counted loop over `bounds`; without them, a loop while the register `index` is not 0."""

    body: Body
    index: Tensor
    bounds: tuple[int | Tensor, int | Tensor, int] | None
    location: Location


@dataclass(eq=False, slots=True)
class Barrier:
    """A point that both cores must reach before either goes on."""

    location: Location


def walk(body: Body) -> Iterator[Instruction | Loop | Barrier]:
    """Yield the items of `body` and of the loops within it."""
    for item in body.items:
        yield item
        if isinstance(item, Loop):
            yield from walk(item.body)


class Recorder:
    """Collects one core's program while the kernel's Python runs."""

    def __init__(self, core: int, cores: int) -> None:
        self.core = core
        self.cores = cores
        self.root = self.body = Body()
        self.allocations: list[Allocation] = []
        self.open_sums: dict[Allocation, list[Region]] = {}

    def allocate(self, shape: Sequence[int], dtype: DType, memory: Memory) -> Tensor:
        """Return a new dense tensor. HBM lives for the whole launch."""
        strides = dense_strides(shape)
        on_chip = memory in (Memory.sbuf, Memory.psum)
        partitions = shape[0] if on_chip else 1
        pitch = shape[0] * strides[0] * dtype.itemsize // partitions
        scope = self.body if on_chip or memory is Memory.register else None
        allocation = Allocation(
            memory, partitions, pitch, scope, kernel_line(), slot=len(self.allocations)
        )
        self.allocations.append(allocation)
        if scope:
            scope.allocations.append(allocation)
        return Tensor(allocation, dtype, shape, strides)

    def use(self, tensor: Tensor) -> None:
        """Keep `tensor` live up to the item that is being recorded."""
        allocation = tensor.allocation
        scope = allocation.scope
        if scope is None:
            return
        if not scope.is_open:
            raise refusal("a tile made inside a device loop is used after the loop")
        allocation.last = len(scope.items)
        if allocation.first < 0:
            allocation.first = allocation.last

    @contextmanager
    def loop(
        self, index: Tensor, bounds: tuple[int | Tensor, int | Tensor, int] | None
    ) -> Iterator[None]:
        """Record the block as the body of a device loop."""
        for operand in (index, *(bounds or ())):
            if isinstance(operand, Tensor):
                self.use(operand)
        outer, self.body = self.body, Body()
        yield
        self.body.is_open = False
        outer.items.append(Loop(self.body, index, bounds, kernel_line()))
        self.body = outer


RECORDER: ContextVar[Recorder] = ContextVar("recorder")


def recorder() -> Recorder:
    """Return the recorder of the kernel that is being traced."""
    try:
        return RECORDER.get()
    except LookupError:
        raise refusal("NKI instructions can only be called inside a running kernel") from None


def emit(
    name: str,
    cost: Cost,
    writes: Sequence[Tensor],
    reads: Sequence[Any],
    compute: Callable[..., object],
    partial: bool = False,
) -> None:
    """Record an instruction. `partial` says that it may leave elements of `writes` as they were."""
    current = recorder()
    instruction = Instruction(name, cost, tuple(writes), tuple(reads), compute, kernel_line())
    for tensor in instruction.inputs():
        current.use(tensor)
    for tensor in writes:
        allocation = tensor.allocation
        covered = tensor.size * tensor.dtype.itemsize == allocation.nbytes
        if allocation.first < 0 and covered and not partial and allocation.scope is current.body:
            allocation.needs_poison = False
        if name != "nc_matmul":
            current.open_sums.pop(allocation, None)
        current.use(tensor)
    current.body.items.append(instruction)
