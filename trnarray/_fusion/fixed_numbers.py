"""Numbers that shorten a float64 program by being part of it: powers of two, and a bound of 0.

Any other number is data. So is one that has ever differed in its place of a chain, which keeps a
loop whose number changes to one more program for that number.
"""

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._runtime.device import CPU
from .chain import Chain
from .expression import Node

MIN_ELEMENTS = 1 << 20
"""From here on, a product with a power of two saves as much time as a launch takes."""

_FACTORS = frozenset(sign * 2.0**places for sign in (1, -1) for places in range(-10, 11))
_NONE: frozenset[float] = frozenset()
_COMPARISONS = "equal not_equal less less_equal greater greater_equal"
_SHORTCUTS = {
    "multiply": (_FACTORS, _FACTORS),
    "divide": (_NONE, _FACTORS),
    **dict.fromkeys(_COMPARISONS.split(), (frozenset([0.0]),) * 2),
}
_DOUBLES = np.dtype(np.float64), np.dtype(np.complex128)


@functools.lru_cache(maxsize=1024)
def _seen(outline: Hashable) -> dict[int, float]:
    """Return the one number that each input has been in chains of this outline, or else NaN."""
    return {}


@functools.lru_cache(maxsize=1024)
def _candidates(chain: Chain) -> tuple[dict[int, frozenset[float]], dict[int, float]]:
    """Return the inputs that are Python's numbers, with those that would have a shortcut."""
    found: dict[int, frozenset[float]] = {}
    for form, references in chain.steps:
        if any(getattr(x, "dtype", None) is dtype for x in form.samples for dtype in _DOUBLES):
            operands = zip(references, form.samples, _SHORTCUTS.get(form.op.name, ()), strict=False)
            found |= {at: short for at, x, short in operands if type(x) in (int, float)}
    # Not by form, which tells integers of different lengths apart.
    return found, _seen(tuple((form.op, form.dtype, refs) for form, refs in chain.steps))


@functools.lru_cache(maxsize=1024)
def _fixed(chain: Chain, numbers: tuple[tuple[int, float], ...]) -> Chain:
    return Chain(tuple(chain.steps), chain.results, numbers)


def with_fixed_numbers(chain: Chain, inputs: Sequence[Any], last: Node) -> Chain:
    """Return the chain that ends in `last`, with those of its inputs fixed that should be."""
    if last.device is CPU or math.prod(last.shape) < MIN_ELEMENTS:
        return chain
    (candidates, seen), numbers = _candidates(chain), []
    for at, short in candidates.items():
        if seen.setdefault(at, inputs[at]) != inputs[at]:
            seen[at] = math.nan
        elif inputs[at] in short:
            numbers.append((at, inputs[at]))
    return _fixed(chain, tuple(numbers)) if numbers else chain
