"""What an array has lost by staying where it is. Results inherit it from their operands."""

from collections.abc import Hashable
from typing import NamedTuple

_MAX_CALLS = 256


class Lean(NamedTuple):
    """`seconds` is positive if the device would have been quicker, and negative if the host would.

    `calls` are those that lost the time, and `head` is the first of them that came round again:
    the top of a loop.
    """

    seconds: float = 0.0
    calls: tuple[Hashable, ...] = ()
    head: Hashable = None

    def after(self, call: Hashable, gain: float) -> "Lean":
        """Return the lean once `call` has stayed on the host, although it would gain."""
        if self.head is None and call not in self.calls:
            return Lean(self.seconds + gain, (*self.calls[-_MAX_CALLS:], call))
        return Lean(self.seconds + gain, (), call if self.head is None else self.head)


UPRIGHT = Lean()
