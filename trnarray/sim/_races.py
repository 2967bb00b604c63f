"""Find races between the two cores in shared HBM.

Between two barriers the model runs core 0 and then core 1, which is just one of the orders that
the chip may take. So core 0 marks the bytes that it touches, and core 1 must keep clear of them.
Both may write the same value to a byte, as a kernel does that ignores `program_id`.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ._dtypes import Data
from ._errors import refusal
from ._execute import Core, Rows
from ._memory import Allocation
from ._program import Instruction
from ._tensor import Tensor

_READ, _WRITTEN = 0x01010101, 0x02020202


def _bits(view: Any) -> tuple[Data, Any]:
    """Return a view as unsigned integers, and the index of the elements that it touches."""
    data, index = (view.windows, view.starts[view.valid]) if isinstance(view, Rows) else (view, ...)
    return data.view(f"u{data.itemsize}"), index


class Watcher:
    """Watches the shared tensors that a launch writes, given as one allocation for each core."""

    def __init__(self, tensors: Iterable[tuple[Allocation, ...]]) -> None:
        self._first = {allocation: pair[0] for pair in tensors for allocation in pair}
        self._marks: dict[Allocation, Data] = {}

    def barrier(self) -> None:
        """Forget every access so far."""
        self._marks.clear()

    def _accesses(
        self, core: Core, tensors: Iterable[Tensor]
    ) -> Iterator[tuple[int, Data, Any, Any, Any]]:
        """Yield each watched operand's position, marks and index, and the two flags."""
        for position, tensor in enumerate(tensors):
            if (allocation := self._first.get(tensor.allocation)) is None:
                continue
            if allocation not in self._marks:
                self._marks[allocation] = np.zeros(allocation.nbytes, np.uint8)
            marks, index = _bits(core.view(tensor, self._marks[allocation]))
            mask, unsigned = (1 << 8 * marks.itemsize) - 1, marks.dtype.type
            yield position, marks, index, unsigned(_READ & mask), unsigned(_WRITTEN & mask)

    def mark(self, core: Core, instruction: Instruction, views: list[Any]) -> None:
        """Run an instruction of core 0."""
        for position, marks, index, read, written in self._accesses(core, instruction.operands):
            marks[index] |= written if position < len(instruction.writes) else read
        instruction.compute(*views)

    def check(self, core: Core, instruction: Instruction, views: list[Any]) -> None:
        """Run an instruction of core 1."""
        overwritten = []
        for position, marks, index, read, written in self._accesses(core, instruction.operands):
            found = marks[index]
            if not found.any():
                continue
            if position >= len(instruction.writes):
                if (found & written).any():
                    raise _race("reads what the other core writes", instruction)
                continue
            if ((found & read) << 1 & ~found).any():
                raise _race("writes what the other core reads", instruction)
            data = _bits(views[position])[0]
            overwritten.append(
                (data, index, data[index].copy(), ((found & written) >> 1) * 255, marks)
            )
        instruction.compute(*views)
        for data, index, before, shared_bytes, marks in overwritten:
            if ((data[index] ^ before) & shared_bytes).any():
                raise _race("and the other core write different values", instruction)
            marks[index] = 0


def _race(what: str, instruction: Instruction) -> Exception:
    message = f"a race in shared HBM: {instruction.name} {what}, with no core_barrier between"
    return refusal(message, instruction.location)
