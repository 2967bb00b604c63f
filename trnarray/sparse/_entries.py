"""The values of a matrix as the planes that `_numbers/dots.py` multiplies."""

import functools
from typing import Any, NamedTuple

import numpy as np

from .._array.array import Array
from .._array.dtypes import DType, Values
from .._context.errors import Declined
from .._memory import memory
from .._numbers import dots, program
from .._numbers.dots import BITS, Numbers
from .._numbers.graph import argument
from .._runtime import costs

Matrix = Any  # A SciPy sparse array.

DTYPES = tuple(map(np.dtype, ("float32", "float64", "complex64", "complex128")))
LANES = 256  # The partitions of both cores.

_ACCESS_CYCLES = 70
_CHAIN_CYCLES = 190  # The mean for short instructions, most of which wait for the one before.


def _parts(values: Values) -> list[Values]:
    return [values.real, values.imag] if values.dtype.kind == "c" else [values]


def numbers_for(values: Values) -> Numbers:
    """Return the format for `values`. One limb holds small integers and their like."""
    parts = _parts(values)
    if parts[0].dtype == np.float32:
        return Numbers(len(parts), 0)
    is_short = not any((part.view(np.uint64) << 11 + BITS).any() for part in parts)
    is_short = is_short and not any(
        ((part != 0) & (abs(part) < 2.0**-1022)).any() for part in parts
    )
    return Numbers(len(parts), 1 if is_short else dots.LIMBS)


def planes_of(values: Values, numbers: Numbers) -> list[Values]:
    """Return the planes of `values`, each in float32."""
    planes = []
    for part in _parts(values):
        is_zero = part == 0
        if numbers.limbs:
            rest, power = np.frexp(part)
            limbs = []
            with np.errstate(invalid="ignore"):  # What follows an infinite limb is never used.
                for place in range(1, numbers.limbs):
                    limbs.append(np.rint(rest * 2.0 ** (BITS * place)) * 2.0 ** (-BITS * place))
                    rest = rest - limbs[-1]
            lead = limbs[0] if limbs else rest
            others = [*limbs, rest, np.where(is_zero, 0, power + dots.BIAS)][1:]
        else:
            lead, others = part, []
        planes += [plane.astype(np.float32) for plane in (np.where(is_zero, -0.0, lead), *others)]
    return planes


class Work(NamedTuple):
    """The instructions of a formula, their Vector Engine cycles for each element, and its tiles."""

    steps: int
    cycles: float
    temporaries: int

    def seconds(self, width: int) -> float:
        """Return the time for `width` elements in each partition."""
        cycles = max(self.cycles * width + self.steps * _ACCESS_CYCLES, self.steps * _CHAIN_CYCLES)
        return cycles * LANES / costs.VECTOR_ELEMENTS_PER_SECOND


def _work(formula: Any, dtypes: list[str]) -> Work:
    lanes = formula(*(argument(at, dtype) for at, dtype in enumerate(dtypes)))
    assembled = program.assemble(lanes, len(dtypes))
    return Work(len(assembled.steps), program.cycles(assembled), program.live_tiles(assembled))


def _words(numbers: Numbers) -> list[str]:
    return ["int32" if numbers.limbs else "float32"] * numbers.words


@functools.cache
def preparing(numbers: Numbers) -> Work:
    """Return the work of spreading one element into planes."""
    return _work(dots.prepare(numbers), _words(numbers))


@functools.cache
def summing(numbers: Numbers, terms: int, is_prepared: bool) -> Work:
    """Return the work of one sum."""
    operand = ["float32"] * numbers.operand_planes if is_prepared else _words(numbers)
    term = ["float32"] * numbers.entry_planes + operand
    return _work(dots.row_sum(numbers, is_prepared), term * terms)


def floor_power(n: float) -> int:
    """Return the largest power of two up to `n`, and at least 1."""
    return 1 << max(1, int(n)).bit_length() - 1


def column_starts(columns: int, width: int) -> list[int]:
    """Return where passes of `width` columns start. The last moves back, to share the program."""
    return [min(start, columns - width) for start in range(0, columns, width)]


def outside(rows: int) -> int:
    """Return a row beyond the buffer of any result with so many. A store to it is skipped."""
    return 2 * rows + memory.GRANULE_WORDS


def check_reach(rows: int, x: Array) -> None:
    """Decline a product in which the offset of the row `outside` would wrap."""
    if (outside(rows) + 1) * x.shape[1] * x.itemsize // 4 >= 1 << 31:
        raise Declined("the result's offsets do not fit 32 bits")


def row_numbers(matrix: Matrix) -> Values:
    """Return the row of each entry of a CSR array."""
    return np.repeat(np.arange(matrix.shape[0], dtype=matrix.indices.dtype), np.diff(matrix.indptr))


def product_dtype(first: DType, second: DType) -> DType:
    """Return the dtype of a product, as in SciPy, which has no 16-bit floats."""
    widened = (np.float32 if d.itemsize == 2 and d.kind not in "iu" else d for d in (first, second))
    return np.result_type(*widened)
