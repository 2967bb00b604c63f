"""Run a scheduled program on NumPy memory."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from . import _chip
from ._dtypes import Data
from ._errors import Location, refusal
from ._program import Body, Instruction, Loop, walk
from ._schedule import Block, Repeat, Schedule
from ._tensor import Allocation, Tensor

POISON = 0x7FFF7FFF  # NaN in every float format, and a large number in every integer one.


def fresh_memory(nbytes: int) -> Data:
    """Return memory that spoils the result of any kernel that reads it before writing."""
    return np.full(-(-nbytes // 4), POISON, np.int32)


class Rows(NamedTuple):
    """What a `vector_offset` access resolves to: row `i` is `windows[starts[i]]`, if in range."""

    windows: Data
    starts: Data


def steering(root: Body) -> frozenset[Instruction]:
    """Return the instructions on which the trip counts of device loops depend."""
    items = list(walk(root))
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
                needed.update(tensor.allocation for tensor in item.inputs())
        if len(chosen) == count:
            break
    return frozenset(chosen)


class Core:
    """One physical core during one launch. With `only`, all other instructions are just timed."""

    def __init__(self, memory: list[Any], only: frozenset[Instruction] | None) -> None:
        self.memory = memory
        self.only = only
        self.seconds = 0.0

    def run(self, schedule: Schedule) -> Iterator[Location]:
        """Execute `schedule`, pausing at each barrier."""
        for item in schedule:
            if isinstance(item, Block):
                self.seconds += item.seconds
                if self.only is None or self.only:
                    self._run_block(item)
            elif isinstance(item, Repeat):
                self._allocate(item.born)
                for _ in self._trips(item.loop):
                    self.seconds += _chip.BRANCH_SECONDS
                    yield from self.run(item.body)
                self._free(item.freed)
            else:
                self.seconds += _chip.BARRIER_SECONDS
                yield item.location

    def _run_block(self, block: Block) -> None:
        only, view = self.only, self.view
        for instruction, born, freed in block.steps:
            if born:
                self._allocate(born)
            if only is None or instruction in only:
                location = instruction.location
                instruction.compute(
                    *[view(tensor, location) for tensor in instruction.writes + instruction.reads]
                )
            if freed:
                self._free(freed)

    def _trips(self, loop: Loop) -> Iterator[None]:
        index = self.view(loop.index, loop.location)
        if loop.bounds is None:
            while index.item():
                yield
            return
        bounds = (
            self.view(b, loop.location).item() if isinstance(b, Tensor) else b for b in loop.bounds
        )
        for value in range(*bounds):
            index[...] = value
            yield

    def _allocate(self, allocations: list[Allocation]) -> None:
        for allocation in allocations:
            poison = allocation.needs_poison and self.only is None
            self.memory[allocation.slot] = (
                fresh_memory(allocation.nbytes) if poison else np.empty(allocation.nbytes, np.uint8)
            )

    def _free(self, allocations: list[Allocation]) -> None:
        for allocation in allocations:
            self.memory[allocation.slot] = None

    def view(self, tensor: Tensor, location: Location) -> Any:
        """Return the memory behind `tensor`: an ndarray, or `Rows`."""
        dtype, allocation = tensor.dtype, tensor.allocation
        itemsize, offset = dtype.itemsize, tensor.offset
        memory = self.memory[allocation.slot]
        strides = [stride * itemsize for stride in tensor.strides]
        if tensor.indirection:
            source, scale, per_row = tensor.indirection
            index = self.view(source, location)
            skip = 1 if per_row or allocation.on_chip else 0
            levels = zip(tensor.shape[skip:], tensor.strides[skip:], strict=True)
            length = allocation.pitch // itemsize
            room = length - sum((count - 1) * stride for count, stride in levels)
            if per_row:
                shape, strides[0] = (room, *tensor.shape[1:]), itemsize
                windows = np.ndarray(shape, dtype.numpy, memory, 0, strides)
                return Rows(windows, offset + index.ravel().astype(np.int64) * scale)
            shift = index.item() * scale
            if shift < 0 or offset % length + shift >= room:
                raise refusal(f"the run-time index {index.item()} is out of range", location)
            offset += shift
        return np.ndarray(tensor.shape, dtype.numpy, memory, offset * itemsize, strides)
