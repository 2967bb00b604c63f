"""A traced kernel: one core's instructions and loops, and the recorder that builds them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from . import _chip
from ._dtypes import Data, DType
from ._errors import Location, kernel_line, refusal
from ._layout import Shape
from ._memory import PARTITION_BYTES, Allocation, Memory, Region
from ._tensor import Tensor, dense


class Cost(NamedTuple):
    """How long an instruction holds its engine, and how much later its result can be used."""

    engine: str
    seconds: float
    latency: float = 0.0
    table: str | None = None  # The Scalar Engine's function table, where one is needed.
    issue: tuple[str, float] | None = None  # What first makes a transfer's descriptors.
    quadrants: range = range(4)  # The groups of 32 partitions whose DMA engines a transfer uses.


def cycles(engine: str, count: float) -> Cost:
    """Return the cost of `count` cycles of a compute engine."""
    return Cost(engine, count / _chip.CLOCK_HZ[engine])


@dataclass(eq=False, slots=True)
class Instruction:
    """`compute` takes NumPy views of `operands`. `reads` includes run-time indices."""

    name: str
    cost: Cost
    writes: Sequence[Tensor]
    reads: Sequence[Tensor]
    operands: Sequence[Tensor]
    compute: Callable[..., object]
    location: Location
    skips: bool  # A run-time index that is out of range skips the instruction, and is no error.


@dataclass(eq=False, slots=True)
class Body:
    """The items of a kernel or of one device loop, and what was allocated there."""

    items: list[Item] = field(default_factory=list)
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
    seconds: float = _chip.BARRIER_SECONDS


Item = Instruction | Loop | Barrier


def walk(items: Sequence[Item]) -> Iterator[Item]:
    """Yield `items`, and the items of the loops among them."""
    for item in items:
        yield item
        if isinstance(item, Loop):
            yield from walk(item.body.items)


class Recorder:
    """Collects one core's program while the kernel's Python runs."""

    def __init__(self, core: int, cores: int) -> None:
        self.core = core
        self.cores = cores
        self.root = self.body = Body()
        self.allocations: list[Allocation] = []
        self.open_sums: dict[Allocation, set[Region]] = {}
        self.constants: dict[Allocation, Data] = {}
        self.engine_state: dict[str, Tensor] = {}

    def allocate(
        self, shape: Shape, dtype: DType, memory: Memory, address: tuple[int, int] | None = None
    ) -> Tensor:
        """Return a new dense tensor. HBM lives for the whole launch."""
        on_chip = memory in PARTITION_BYTES
        partitions = shape[0] if on_chip else 1
        pitch = math.prod(shape) * dtype.itemsize // partitions
        scope = self.body if on_chip or memory is Memory.register else None
        slot = len(self.allocations)
        allocation = Allocation(
            memory, on_chip, partitions, pitch, scope, kernel_line(), slot, address
        )
        self.allocations.append(allocation)
        if scope:
            scope.allocations.append(allocation)
        return dense(allocation, dtype, shape)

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
        self,
        index: Tensor,
        bounds: tuple[int | Tensor, int | Tensor, int] | None,
        location: Location,
    ) -> Iterator[None]:
        """Record the block as the body of a device loop."""
        for operand in (index, *(bounds or ())):
            if isinstance(operand, Tensor):
                self.use(operand)
        outer, self.body = self.body, Body()
        yield
        self.body.is_open = False
        outer.items.append(Loop(self.body, index, bounds, location))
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
    reads: Sequence[Tensor],
    compute: Callable[..., object],
    partial: bool = False,
    skips: bool = False,
) -> None:
    """Record an instruction, whose `compute` takes views of `writes` and then of `reads`.

    `partial` says that it may leave elements of `writes` as they were.
    """
    current = recorder()
    operands = (*writes, *reads)
    for tensor in operands:
        if tensor.indirection:
            reads = (*reads, tensor.indirection.source)
    for tensor in reads:
        current.use(tensor)
    for tensor in writes:
        allocation = tensor.allocation
        if allocation.first < 0 and not partial and allocation.scope is current.body:
            allocation.needs_poison = tensor.layout.run * tensor.dtype.itemsize < allocation.nbytes
        if allocation in current.open_sums and name != "nc_matmul":
            opened = current.open_sums[allocation]
            opened -= {region for region in opened if overlap(region, tensor.region)}
        current.use(tensor)
    instruction = Instruction(name, cost, writes, reads, operands, compute, kernel_line(), skips)
    current.body.items.append(instruction)


def overlap(a: Region, b: Region) -> bool:
    """Return whether two boxes share a byte."""
    return a[2] < b[3] and b[2] < a[3] and a[0] < b[1] and b[0] < a[1]
