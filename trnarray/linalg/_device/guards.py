"""Tell when a method would lose small values that the host keeps.

There are two causes. NumPy factors float32 matrices in float64, so it loses nothing to a condition
number. And the quick float64 product is accurate only beside the norms of a row and a column, while
the host rounds each term by its own size. A guard raises `Imprecise` for either.
"""

from contextvars import ContextVar
from typing import Any, Literal

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType, Values
from ..._context.errors import Declined
from ..._context.settings import setting
from ..._functions import reductions
from ..._ops.elementwise import fused
from ..._ops.elementwise.fused import Value
from . import blocks
from .blocks import is_wide

SINGLE_LOSS = 2.0**5
"""By how much errors may be magnified in single precision, where NumPy would use double."""

SPREAD = 2.0**9
"""How far below its neighbours a value may lie, if its error is as large as theirs."""

# An entry counts for more the further below its column's mean it is: (that ratio, the weight).
# Random entries score an eighth of the allowance. In single precision they cancel to zero too
# often for the last level.
_LEVELS = (1 / SPREAD, 1.0), (2.0**-15, 2.0**6), (2.0**-22, 2.0**13), (2.0**-38, 2.0**40)
_ALLOWANCE, _SPARE = 1 / 20, 3

GIVEN: ContextVar[DType | None] = ContextVar("given", default=None)
"""The single-precision dtype of a call that is being done again in double precision."""

Part = Literal["all", "upper", "nonzero"]


class Imprecise(Declined):
    """The quick method would lose digits in `dtype`, which a slower one may keep."""

    def __init__(self, reason: str, dtype: DType) -> None:
        super().__init__(reason)
        self.dtype = dtype


def _magnitude(x: Value) -> Value:
    if x.dtype.kind == "c":
        return _magnitude(x.real) + _magnitude(x.imag)
    if x.dtype != np.float64:
        return abs(x)
    # The high word with float32's bias has enough digits, at a tenth of the cost of a cast.
    bits = (x.lanes.high & 0x7FFFFFFF).small * 8.0 - (1023 - 127) * 2.0**23
    return Value(np.float32, bits.at_most(255 * 2.0**23).rectified().as_float)


def magnitudes(x: Array) -> Array:
    """Return the rough sizes, in float32, of entries that are in a safe range."""
    if blocks.is_thin(x):
        with np.errstate(over="ignore", under="ignore"):
            return blocks.upload(abs(blocks.fetch(x)).astype(np.float32))
    return fused.evaluate(_magnitude, x)


def _score(size: Any, total: Any, per_row: Any, levels: int) -> Any:
    mean = total * per_row
    first, *others = (
        (size < mean * ratio).astype(np.float32) * weight for ratio, weight in _LEVELS[:levels]
    )
    return sum(others, first)


def _masked_score(
    size: Value, total: Value, per_row: Value, first: Value, second: Value, part: Part, levels: int
) -> Value:
    counts = first != second if part == "nonzero" else first <= second
    return fused.where(counts, _score(size, total, per_row, levels), 0)


def _scores(x: Array, part: Part) -> Values:
    count, rows, _ = x.shape
    levels = len(_LEVELS) - (not is_wide(x.dtype))
    if part == "all" and blocks.is_thin(x):
        found = abs(blocks.fetch(x).astype(blocks.widened(x.dtype)))
        return np.sum(_score(found, found.sum(1, keepdims=True), 1 / rows, levels), axis=(1, 2))
    sizes = magnitudes(x)
    operands = sizes, reductions.sum(sizes, axis=1, keepdims=True), np.float32(1 / rows)
    if part == "all":
        scores = fused.evaluate(_score, *operands, constants=(levels,))
    else:
        index = blocks.upload(np.arange(rows, dtype=np.float32))
        pair = (index[:, None], index) if part == "upper" else (x, 0)
        scores = fused.evaluate(_masked_score, *operands, *pair, constants=(part, levels))
    return blocks.fetch(reductions.sum(scores.reshape(count, -1), axis=1), 0)


def faint(x: Array, part: Part = "all") -> Values:
    """Return which matrices have more small entries, beside their columns, than chance explains.

    Only `part` of the entries count. They are in a safe range.
    """
    _, rows, columns = x.shape
    return _scores(x, part) > _SPARE + _ALLOWANCE * rows * columns / (1 + (part == "upper"))


def require_level(a: Array, part: Part = "all") -> None:
    """Let a factorisation go on if an error beside each column is small beside its entries too."""
    if not blocks.ENTRYWISE.get() and faint(a, part).any():
        raise Imprecise("many entries are far smaller than their neighbours", a.dtype)


def _has_faint_terms(a: Array, x: Array) -> bool:
    """Return whether some rows of `a @ x` have only small terms. `a` is in a safe range."""
    x = blocks.scaled(x, blocks.balancing(blocks.largest(x, -2), x.dtype))
    terms = blocks.product(magnitudes(a), magnitudes(x))
    blocks.largest(terms, -2)
    return bool(faint(terms).any())


def require_resolved(a: Array, x: Array) -> None:
    """Let a double-precision solution stand if no equation's terms are lost beside the others'.

    Then a small residual in norm is one in each row (Oettli and Prager, Numer. Math. 6, 1964).
    """
    if blocks.ENTRYWISE.get():
        blocks.largest(x, -2)
    elif _has_faint_terms(a, x):
        raise Imprecise("the solution's entries differ too much in size", a.dtype)


def require_mixed(a: Array, right: Array, left: Array | None = None) -> None:
    """The same for results of the spectral methods, which multiply `a` and its transpose.

    Those methods mix all rows, where LAPACK leaves apart the ones that are weakly linked. No slower
    method on the chip does that, so `strict` takes results that are accurate in norm.
    """
    if setting("placement") == "strict":
        return
    in_columns = blocks.largest(a, -2)
    sizes = in_columns.max(-1, keepdims=True)
    if not sizes.all():
        raise Declined("the matrix is zero")
    a = blocks.scaled(a, blocks.balancing(sizes, a.dtype))
    if (in_columns >= sizes / SPREAD).all() and not faint(a).any():
        return  # Every row is linked to nearly all others, which is far cheaper to see.
    if _has_faint_terms(a, right) or (left is not None and _has_faint_terms(a.mT, left)):
        raise Declined("parts of the matrix are weakly linked, and small entries would be lost")


def require_pivots(kept: Values, dtype: DType, loss: float = SINGLE_LOSS) -> None:
    """`kept` is the share of each pivot that cancellation has left."""
    if not is_wide(dtype) and not (kept >= 1 / loss).all():
        raise Imprecise("the matrix is too ill conditioned for single precision", dtype)


def require_balanced(a: Array) -> None:
    """Decline matrices whose rows or columns differ in size, for a method that cannot scale."""
    for axis in (-1, -2):
        found = np.ma.masked_equal(blocks.largest(a, axis).reshape(len(a), -1), 0)
        if (found.max(1) / SPREAD > found.min(1)).any():
            raise Declined("the rows or the columns differ too much in size")
