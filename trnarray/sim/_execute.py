"""Run a scheduled program on NumPy memory."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from . import _chip
from ._dtypes import Data
from ._errors import Location, refusal
from ._layout import Shape
from ._memory import PARTITION_BYTES, Allocation, Memory
from ._program import Barrier, Body, Instruction, Loop, walk
from ._schedule import Block, Repeat, Schedule
from ._tensor import Tensor
from ._timeline import Spans

POISON = 0x7FFF7FFF  # NaN in every float format, and a large number in every integer one.


def fresh_memory(nbytes: int) -> Data:
    """Return memory that spoils the result of any kernel that reads it before writing."""
    return np.full(-(-nbytes // 4), POISON, np.int32)


class Rows(NamedTuple):
    """What a `vector_offset` access resolves to: row `i` is `windows[starts[i]]`, if `valid`."""

    windows: Data
    starts: Data
    valid: Data


class OutOfRange(Exception):
    """A run-time index points outside its tensor."""


def steering(root: Body) -> frozenset[Instruction]:
    """Return the instructions on which the trip counts of device loops depend."""
    items = list(walk(root.items))
    needed = {
        operand.allocation
        for loop in items
        if isinstance(loop, Loop)
        for operand in (loop.index, *(loop.bounds or ()))
        if isinstance(operand, Tensor)
    }
    chosen: set[Instruction] = set()
    while needed:
        count = len(chosen)
        for item in reversed(items):
            if isinstance(item, Instruction) and any(t.allocation in needed for t in item.writes):
                chosen.add(item)
                needed.update(tensor.allocation for tensor in item.reads)
        if len(chosen) == count:
            break
    return frozenset(chosen)


class Core:
    """One physical core during one launch. With `only`, all other instructions are just timed.

    `watch`, if set, runs each transfer in place of the core. `trail` says when each block began.
    """

    def __init__(self, memory: list[Any], only: frozenset[Instruction] | None) -> None:
        self.memory = memory
        self.only = only
        self.seconds = 0.0
        self.trail: list[tuple[float, Spans]] = []
        self.loops: list[tuple[int, Location]] = []  # Each loop that ran, with its trips.
        self.watch: Callable[[Core, Instruction, list[Any]], None] | None = None
        self._spare: dict[int, list[Data]] = defaultdict(list)
        self._addressed: dict[Memory, Data] = {}

    def run(self, schedule: Schedule) -> Iterator[Barrier]:
        """Execute `schedule`, pausing at each barrier."""
        for item in schedule:
            if isinstance(item, Block):
                self.trail.append((self.seconds, item.spans))
                self.seconds += item.seconds
                if self.only is None or self.only:
                    self._run_block(item)
            elif isinstance(item, Repeat):
                self._allocate(item.born)
                trips = 0
                for _ in self._trips(item.loop):
                    trips += 1
                    self.seconds += _chip.BRANCH_SECONDS
                    yield from self.run(item.body)
                self.loops.append((trips, item.loop.location))
                self._free(item.freed)
            else:
                self.seconds += item.seconds
                yield item

    def _run_block(self, block: Block) -> None:
        only, view, watch = self.only, self.view, self.watch
        for instruction, born, freed in block.steps:
            if born:
                self._allocate(born)
            if only is None or instruction in only:
                try:
                    views = [view(tensor) for tensor in instruction.operands]
                except OutOfRange as error:
                    if not instruction.skips:
                        raise refusal(str(error), instruction.location) from None
                else:
                    if watch and instruction.cost.engine in ("dma", "sync"):
                        watch(self, instruction, views)
                    else:
                        instruction.compute(*views)
            if freed:
                self._free(freed)

    def _trips(self, loop: Loop) -> Iterator[None]:
        index = self.view(loop.index)
        if loop.bounds is None:
            while index.item():
                yield
            return
        for value in range(
            *(self.view(b).item() if isinstance(b, Tensor) else b for b in loop.bounds)
        ):
            index[...] = value
            yield

    def _allocate(self, allocations: Iterable[Allocation]) -> None:
        for allocation in allocations:
            if allocation.address:
                memory = allocation.memory
                if memory not in self._addressed:
                    self._addressed[memory] = fresh_memory(
                        _chip.PARTITIONS * PARTITION_BYTES[memory]
                    )
                self.memory[allocation.slot] = self._addressed[memory]
                continue
            words = -(-allocation.partitions * allocation.pitch // 4)
            spare = self._spare[words]
            data = self.memory[allocation.slot] = (
                spare.pop() if spare else np.empty(words, np.int32)
            )
            if allocation.needs_poison and self.only is None:
                data.fill(POISON)

    def _free(self, allocations: Iterable[Allocation]) -> None:
        for allocation in allocations:
            data, self.memory[allocation.slot] = self.memory[allocation.slot], None
            if data is not None and not allocation.address:
                self._spare[data.size].append(data)

    def view(self, tensor: Tensor, memory: Data | None = None) -> Any:
        """Return `tensor` as an ndarray or `Rows`, in its own memory or in one like it."""
        if memory is None:
            memory = self.memory[tensor.allocation.slot]
        if tensor.view_arguments is None:
            tensor.view_arguments = _in_bytes(tensor)
        offset, strides = tensor.view_arguments
        dtype = tensor.dtype
        if tensor.indirection:
            source, scale, per_row = tensor.indirection
            allocation, layout, index = tensor.allocation, tensor.layout, self.view(source)
            length = allocation.pitch // dtype.itemsize
            by_row = per_row or allocation.on_chip
            room = length - (layout.free_reach if by_row else layout.reach) + 1
            if per_row:
                shape, strides = (room, *tensor.shape[1:]), (dtype.itemsize, *strides[1:])
                shifts = index.reshape(len(index), -1).T.ravel().astype(np.int64) * scale
                starts = tensor.offset + shifts
                windows = np.ndarray(shape, dtype.numpy, memory, 0, strides)
                return Rows(windows, starts, (shifts >= 0) & (starts < room))
            shift = index.item() * scale
            if shift < 0 or tensor.offset % length + shift >= room:
                raise OutOfRange(f"the run-time index {index.item()} is out of range")
            offset += shift * dtype.itemsize
        return np.ndarray(tensor.shape, dtype.numpy, memory, offset, strides)


def _in_bytes(tensor: Tensor) -> tuple[int, Shape]:
    """Return the offset and strides of `tensor`. Tiles with addresses share one whole memory."""
    allocation, itemsize = tensor.allocation, tensor.dtype.itemsize
    offset, strides = tensor.offset * itemsize, [stride * itemsize for stride in tensor.strides]
    if allocation.address:
        partition, byte = divmod(offset, allocation.pitch)
        strides[0] = PARTITION_BYTES[allocation.memory]
        offset = (allocation.address[0] + partition) * strides[0] + allocation.address[1] + byte
    return offset, tuple(strides)
