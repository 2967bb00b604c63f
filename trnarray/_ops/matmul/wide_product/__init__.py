"""Matrix products of float64, complex128, integers and bool, from exact products of float16.

`scheme` says how, `split` and `multiply` launch the kernels, and this module guards the accuracy.
docs/precision.md states the promises.
"""

import math
import operator
from collections.abc import Callable

import numpy as np

from ...._array.array import Array
from ...._array.dtypes import Values
from ...._context.errors import Declined
from ...._context.settings import setting
from ...._schedule import routes
from ...._schedule.dispatch import apply
from ...reduce.operations import SUM, VECDOT
from ..batches import turned, unbroadcast
from . import scheme, vector
from .multiply import Product
from .split import Operand

__all__ = ["product"]

# Of |A||B|. With the roundings that follow, and the guard's own, that makes 8 eps.
_TOLERANCE = 6.8 * 2.0**-52
_FAST_SAVING = 2  # Digits, each of which multiplies the tolerance by 256.
_SHORT_DEPTH = 512  # Shorter sums differ too much in size for the fewest digits to serve them all.
_CHUNK_DEPTH = 1024
_FEW_VECTORS = 4  # For more, a matrix repays its split.
_LANES = 2 * 128
_MAX_DEPTH = 1 << 22
_MAX_BYTES = 1 << 31  # Of one buffer, so that every offset fits a word.
_NOT_FINITE = -(2.0**40)  # A margin below this marks an infinity or a NaN.
_SPARE_BITS = 6  # The tail's sums change with the digits, and a third attempt would be dear.
_BIT = 2.0**23  # One bit of margin.


def product(a: Array, b: Array, *, normwise: bool = False) -> Array:
    """Return `a @ b`, for views [..., M, K] and [..., K, N] of one dtype and batch, none empty.

    `normwise` drops the guard and its wait. An entry is then within a few eps of the product of
    its row's and its column's norm, and is not finite if either holds an infinity or a NaN.
    """
    if a.shape[-1] > _MAX_DEPTH:
        raise Declined(f"the inner size is above {_MAX_DEPTH}")
    ways: list[Callable[..., Array]] = [_whole]
    if _chunk_count(a, b):
        ways.append(_in_chunks)
    if a.dtype == np.float64 and 1 in (a.shape[-2], b.shape[-1]):
        matrix = a if b.shape[-1] == 1 else b
        if matrix.size <= _FEW_VECTORS * unbroadcast(matrix).size:
            ways = [*[_in_one_pass] * vector.suits(a, b), *ways, _as_dots]
    return routes.quickest(ways, a, b, normwise)


def _whole(a: Array, b: Array, normwise: bool) -> Array:
    return _Job(a, b, normwise).run()


def _in_one_pass(a: Array, b: Array, normwise: bool) -> Array:
    result = vector.multiply(a, b)
    return _as_dots(a, b, normwise) if result is None else result


def _as_dots(a: Array, b: Array, normwise: bool) -> Array:
    """Multiply on the Vector Engine, which needs no split and only one launch."""
    rows = routes.restride(a, lambda values: values[..., :, None, :])
    columns = routes.restride(b, lambda values: values.mT[..., None, :, :])
    return apply(VECDOT, rows, columns, axis=-1)


def _chunk_count(a: Array, b: Array) -> int:
    """Return into how many equal chunks long sums of a few rows could be cut, or 0."""
    depth = a.shape[-1]
    rows = math.prod(a.shape[:-2]) * min(a.shape[-2], b.shape[-1])
    most = min(_LANES // rows, depth // _CHUNK_DEPTH)
    return next((count for count in range(most, 1, -1) if depth % count == 0), 0)


def _in_chunks(a: Array, b: Array, normwise: bool) -> Array:
    """Multiply chunks of the inner axis as a stack, which fills the lanes, and add them up."""

    def cut(values: Values) -> Values:
        shape = (*values.shape[:-1], _chunk_count(a, b), -1)
        return np.reshape(values, shape, copy=False).swapaxes(-2, -3)

    left, right = routes.restride(a, cut), turned(routes.restride(turned(b), cut))
    return apply(SUM, _whole(left, right, normwise), axis=-3, keepdims=False, dtype=a.dtype)


def _attempt(a: Array, b: Array, normwise: bool, digits: int, transposed: bool) -> None:
    _Job(a, b, normwise).attempt(digits, transposed)


class _Job:
    """One product, computed as it stands or as its transpose, whichever is quicker."""

    def __init__(self, a: Array, b: Array, normwise: bool) -> None:
        self.a, self.b, self.normwise = a, b, normwise
        self.shape = (*a.shape[:-1], b.shape[-1])
        self.parts = 2 if a.dtype.kind == "c" else 1
        self.is_guarded = a.dtype.kind in "fc" and not normwise
        self.saving = _FAST_SAVING * (self.is_guarded and setting("precision") == "fast")
        is_short = self.is_guarded and a.shape[-1] < _SHORT_DEPTH
        self.digits = scheme.USUAL_DIGITS + 2 * is_short - self.saving

    def _product(self, digits: int, transposed: bool) -> Product:
        first, second = (turned(self.b), self.a) if transposed else (self.a, turned(self.b))
        left, right = Operand(first), Operand(second, copies=self.parts)
        if left.is_float:
            left_is_heavy = left.batch * left.rows <= right.batch * right.rows
            chosen = scheme.for_floats(digits, self.is_guarded, left_is_heavy)
        else:
            chosen = scheme.for_integers(first.dtype)
        return Product(left, right, math.prod(self.shape[:-2]), chosen)

    def _is_quicker_transposed(self, digits: int) -> bool:
        plain, transposed = (
            routes.seconds(_attempt, self.a, self.b, self.normwise, digits, way)
            for way in (False, True)
        )
        return 1.1 * transposed < plain

    def _fits(self, product: Product) -> bool:
        sizes = (
            product.left.nbytes(product.scheme.left),
            product.right.nbytes(product.scheme.right),
            math.prod(self.shape) * self.a.dtype.itemsize,
        )
        return max(sizes) <= _MAX_BYTES

    def attempt(self, digits: int, transposed: bool) -> tuple[Array, float]:
        """Return the product with so many digits, and how many bits its worst entry lacks."""
        *batch, rows, columns = self.shape
        out = routes.empty((*batch, columns, rows) if transposed else self.shape, self.a.dtype)
        missing = self._fill(out, self._product(digits, transposed), digits)
        return self._untransposed(out) if transposed and not missing else out, missing

    def run(self) -> Array:
        """The first number of digits is usually enough."""
        digits = self.digits
        while all(self._fits(self._product(digits, way)) for way in (False, True)):
            out, missing = self.attempt(digits, self._is_quicker_transposed(digits))
            if not missing:
                return out
            most = scheme.MOST_DIGITS - self.saving
            if missing > 8 * (most - digits):
                raise Declined("the entries are spread too widely for the kernels' digits")
            digits = min(most, digits + 2 * math.ceil((missing + _SPARE_BITS) / 16))
        return self._in_halves()

    def _fill(self, out: Array, product: Product, digits: int) -> float:
        """Compute into `out`, and return how many bits its worst entry lacks."""
        if not self.is_guarded:
            product.run(out)
            return 0.0
        tolerance = _TOLERANCE * 256**self.saving / math.sqrt(self.parts)
        guard = *scheme.needed_size(digits, product.left.depth, tolerance), self.parts
        margin = float(routes.wait_for(product.run(out, guard), assume=0.0).min())
        if margin < _NOT_FINITE:
            raise Declined("an operand holds an infinity or a NaN")
        return -margin / _BIT

    def _untransposed(self, out: Array) -> Array:
        if min(self.shape[-2:]) > 1:
            return routes.copied(turned(out))
        return routes.restride(out, lambda values: values.reshape(self.shape))

    def _in_halves(self) -> Array:
        """Halve the result's longest axis, because the planes would not fit one buffer."""
        out = routes.empty(self.shape, self.a.dtype)
        axis = int(np.argmax(self.shape)) - len(self.shape)
        middle = self.shape[axis] // 2
        for half in (slice(middle), slice(middle, None)):
            cut = operator.itemgetter((..., half, *[slice(None)] * (-1 - axis)))
            a = self.a if axis == -1 else routes.restride(self.a, cut)
            b = self.b if axis == -2 else routes.restride(self.b, cut)
            routes.copy_into(routes.restride(out, cut), _Job(a, b, self.normwise).run())
        return out
