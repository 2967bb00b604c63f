"""The steps that the algorithms are made of: workspaces, products, scaling and host panels."""

import math
import operator
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from ..._array.array import Array
from ..._array.convert import adopt
from ..._array.dtypes import DType, Values
from ..._context import profile
from ..._context.errors import Declined, Invalid
from ..._context.settings import setting
from ..._functions import creation, data_types, elementwise, manipulation
from ..._ops.copy import runs
from ..._ops.elementwise import fused
from ..._ops.elementwise.fused import Value
from ..._ops.matmul import wide_product
from ..._ops.matmul.product import multiply_into
from ..._ops.reduce import operations as reduce
from ..._runtime import costs
from ..._schedule import routes
from ..._schedule.dispatch import apply
from . import host

_SAFE_EXPONENT = 16  # Sizes within 2^-16 to 2^16 can be squared twice in float32,
_SAFE_SPREAD = 6  # and a float64 product loses little to rows that differ by 2^6.
_FEW_COLUMNS, _FEW_ELEMENTS = 4, 1 << 16

ENTRYWISE = ContextVar("entrywise", default=False)
"""Whether double-precision products keep each entry's own digits, at up to four times the cost."""


def working_dtype(*operands: Any) -> DType:
    """Return the dtype that NumPy and SciPy answer in, for operands that a kernel can take."""
    if not all(isinstance(x, Array) and x.ndim for x in operands):
        raise Invalid("an operand is a scalar")
    if not all(x.size for x in operands):
        raise Invalid("an operand is empty")
    for x in operands:
        if x.dtype.char not in "fdFD" and not (x.dtype.kind in "iu" and x.itemsize >= 4):
            raise Declined(f"no kernel for {x.dtype}")
    return np.result_type(*(x.dtype if x.dtype.kind in "fc" else np.float64 for x in operands))


def is_wide(dtype: DType) -> bool:
    """Return whether `dtype` is float64 or complex128, which the chip has to emulate."""
    return dtype.char in "dD"


def real_dtype(dtype: DType) -> DType:
    """Return the dtype of the real parts."""
    return np.dtype(dtype.char.lower())


def widened(dtype: DType) -> DType:
    """Return the dtype of the same kind in double precision."""
    return np.result_type(dtype, np.float64)


def narrowed(dtype: DType) -> DType:
    """Return the dtype of the same kind in single precision."""
    return np.dtype(np.complex64 if dtype.kind == "c" else np.float32)


def epsilon(dtype: DType) -> float:
    """Return the distance from 1 to the next number."""
    return float(np.finfo(dtype).eps)


def sizes(x: Array, square: bool = False) -> tuple[int, int, int]:
    """Return the number of matrices in `x`, and their rows and columns."""
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        raise Invalid("the operand is no matrix of the right shape")
    return math.prod(x.shape[:-2]), x.shape[-2], x.shape[-1]


def stacked(x: Array, dtype: DType) -> Array:
    """Return `x` in `dtype`, with exactly one leading axis."""
    return manipulation.reshape(data_types.astype(x, dtype, copy=False), (-1, *x.shape[-2:]))


def result(x: Array | Values, shape: tuple[int, ...]) -> Array:
    """Return a workspace, or values that the host has, in the shape of a result."""
    return upload(x.reshape(shape)) if isinstance(x, np.ndarray) else manipulation.reshape(x, shape)


def upload(values: Values) -> Array:
    """Return an array over `values`, which are transferred when a kernel needs them."""
    return adopt(np.asarray(values, order="C"), setting("device"))


def fetch(x: Array, assume: Any = 1) -> Values:
    """Return the values of `x`. Under `values=False`, pay the same and return `assume`."""
    storage = x._storage
    if not storage.host_is_current and not storage.is_covered_by(x._view):
        if costs.transfer_seconds(storage.host.size) > costs.LAUNCH_SECONDS:
            x = routes.copied(x)
        elif not (storage.buffer and storage.buffer.blank):
            storage.read(storage.host)
    if (buffer := x._storage.buffer) and buffer.blank:
        nbytes = 4 * buffer.words
        profile.charge(bytes_to_host=nbytes, modelled_seconds=costs.transfer_seconds(nbytes))
    return routes.wait_for(x, assume)


def lapack(name: str, dtype: DType) -> Any:
    """Return the LAPACK routine for `dtype`."""
    return host.scipy_linalg().get_lapack_funcs(name, dtype=dtype)


def zeros(shape: tuple[int, ...], dtype: DType) -> Array:
    """Return a new workspace of zeros."""
    return creation.zeros(shape, dtype)


def padded(x: Array, *shape: int) -> Array:
    """Return a new workspace with `x` in its first corner, and zeros around that."""
    shape = (*x.shape[: x.ndim - len(shape)], *shape)
    if shape == x.shape:
        return routes.copied(x)
    space = zeros(shape, x.dtype)
    routes.copy_into(space[tuple(map(slice, x.shape))], x)
    return space


def permuted(x: Array, order: Values) -> Array:
    """Return a copy of `x` with the rows of each matrix in its `order`.

    Unlike `take`, this needs no launch to check the indices and turn them into offsets.
    """
    (count, rows, columns), words = x.shape, x.itemsize // 4
    starts = (order + rows * np.arange(count)[:, None]) * (columns * words)
    out = routes.empty(x.shape, x.dtype)
    reads = routes.dense(x), upload(starts.astype(np.int32)), routes.constant(np.zeros(3, np.int32))
    routes.launch(
        "gather.rows",
        [out],
        reads,
        4,
        count * rows,
        (columns, words, words),
        seconds=runs.stream_seconds(2 * x.nbytes),
    )
    return out


def diagonal_blocks(x: Array, count: int, side: int) -> Array:
    """Return a view (count, matrices, side, side) of the first blocks along the diagonal."""

    def blocks(values: Values) -> Values:
        strides = (side * sum(values.strides[1:]), *values.strides)
        return np.lib.stride_tricks.as_strided(values, (count, len(values), side, side), strides)

    return routes.restride(x, blocks)


def diagonal(x: Array) -> Array:
    """Return a view of the diagonals, which can be written."""
    return diagonal_blocks(x, min(x.shape[1:]), 1)[:, :, 0, 0].T


def conjugated(x: Array) -> Array:
    """Return the complex conjugate, or `x` itself if it is real."""
    return elementwise.conj(x) if x.dtype.kind == "c" else x


def _conjugate(x: Value) -> Value:
    return fused.call("conj", x) if x.dtype.kind == "c" else x


def _mirror(x: Value, turned: Value, row: Value, column: Value) -> Value:
    off = fused.where(row > column, x, _conjugate(turned))
    return fused.where(row == column, x.real.astype(x.dtype), off)


def hermitian(x: Array, lower: bool) -> Array:
    """Return the Hermitian matrices that one triangle of `x` describes."""
    index = upload(np.arange(x.shape[-1], dtype=np.float32) * (1 if lower else -1))
    return fused.evaluate(_mirror, x, routes.copied(x.mT), index[:, None], index)


def _scaled_sum(x: Value, turned: Value, scale: Value) -> Value:
    return (x + _conjugate(turned)) * scale


def symmetrised(x: Array, scale: float = 1.0) -> Array:
    """Return the Hermitian part of `x`, times `scale`."""
    return fused.evaluate(_scaled_sum, x, routes.copied(x.mT), real_dtype(x.dtype).type(scale / 2))


def times(x: Array, scale: float) -> Array:
    """Return `x` times a real number."""
    return fused.evaluate(operator.mul, x, real_dtype(x.dtype).type(scale))


def shift_diagonal(x: Array, amounts: float | Values) -> Array:
    """Add real `amounts` to the diagonals of `x`."""
    entries = elementwise.real(diagonal(x))
    if isinstance(amounts, np.ndarray):
        fused.evaluate(operator.add, entries, upload(amounts.astype(entries.dtype)), out=entries)
    else:
        fused.evaluate(operator.add, entries, amounts, out=entries)
    return x


def product(a: Array, b: Array, adjoint: bool = False, out: Array | None = None) -> Array:
    """Return `a @ b`. `adjoint` takes the conjugate transpose of `a`."""
    if is_wide(a.dtype):
        normwise = routes.is_rehearsal() or not ENTRYWISE.get()
        found = wide_product.product(conjugated(a).mT if adjoint else a, b, normwise=normwise)
        if out is not None:
            routes.copy_into(out, found)
        return found
    if out is None:
        out = routes.empty((len(a), a.shape[-1 if adjoint else -2], b.shape[-1]), a.dtype)
    multiply_into(out, a.mT if adjoint else a, b, conjugate_a=adjoint and a.dtype.kind == "c")
    return out


def subtract_product(out: Array, a: Array, b: Array, adjoint: bool = False) -> Array:
    """Subtract a `product` from `out`."""
    if is_wide(a.dtype):
        fused.evaluate(operator.sub, out, product(a, b, adjoint), out=out)
    else:
        a, conjugate = (a.mT, a.dtype.kind == "c") if adjoint else (a, False)
        multiply_into(out, a, b, scale=-1.0, accumulate=True, conjugate_a=conjugate)
    return out


def unfinished(work: Array, strip: slice) -> Array:
    """Return the rows of a step. What they hold up to their diagonal block is no longer needed.

    It cancels to rounding errors, whose digits a guarded product would try to keep.
    """
    if ENTRYWISE.get():
        routes.copy_into(work[:, strip, : strip.stop], upload(np.zeros((), work.dtype)))
    return work[:, strip]


def update_seconds(count: int, m: int, k: int, n: int, dtype: DType) -> float:
    """Return what subtracting `count` products of m x k by k x n would take."""
    shapes = (count, m, n), (count, m, k), (count, k, n)
    return routes.seconds(subtract_product, *(routes.placeholder(s, dtype) for s in shapes))


def is_thin(x: Array) -> bool:
    """Return whether `x` is a few vectors, which the host measures sooner than a kernel would."""
    return x.shape[-1] <= _FEW_COLUMNS and x.size <= _FEW_ELEMENTS


def _norms(x: Array, axis: int, order: float, assume: Any) -> Values:
    norms = apply(reduce.VECTOR_NORM, x, axis=axis, keepdims=True, ord=order)
    return fetch(norms, assume).astype(np.float64)


def largest(x: Array, axis: int, assume: Any = 1) -> Values:
    """Return the largest magnitudes along `axis`, which is kept. Decline NaN and Inf."""
    if is_thin(x):
        with np.errstate(over="ignore"):
            found = abs(fetch(x, assume)).max(axis, keepdims=True).astype(np.float64)
    else:
        found = _norms(x, axis, math.inf, assume)
    if not np.isfinite(found).all():
        raise Declined("the matrix holds NaN or Inf")
    return found


def row_squares(x: Array, assume: Any = 1) -> Values:
    """Return the squared length of each row, for entries that are safe to square."""
    return np.square(_norms(x, -1, 2, assume)[..., 0])


def reciprocal_powers(found: Values, dtype: DType) -> Values:
    """Return the powers of two that bring these magnitudes to between 1/2 and 1."""
    limit = np.finfo(dtype).maxexp - 2
    return np.ldexp(1.0, -np.frexp(found)[1].clip(-limit, limit))


def balancing(found: Values, dtype: DType) -> Values:
    """Return `reciprocal_powers`, or ones if the magnitudes are safe as they are."""
    powers = reciprocal_powers(found, dtype)
    exponents = np.log2(powers[found > 0])
    if exponents.size and (
        abs(exponents).max() > _SAFE_EXPONENT or np.ptp(exponents) > _SAFE_SPREAD
    ):
        return powers
    return np.ones_like(powers)


def lifting(b: Array) -> Values:
    """Return `balancing` for right-hand sides, but not so that single precision underflows."""
    factors = balancing(largest(b, -2), b.dtype)
    return factors if is_wide(b.dtype) else np.maximum(factors, 1)


def scaled(x: Array, factors: Values) -> Array:
    """Return `x` times real factors that the host has, or `x` itself if they are all 1."""
    if (factors == 1).all():
        return x
    return x * upload(factors.astype(real_dtype(x.dtype)))


def normalised(x: Array) -> tuple[Array, Values]:
    """Return finite matrices scaled into a safe range, and the factor of each, (count, 1, 1)."""
    factors = balancing(largest(x, -1).max(-2, keepdims=True), x.dtype)
    return scaled(x, factors), factors


def identity(n: int, dtype: DType) -> Array:
    """Return a stack of one identity matrix."""
    return creation.eye(n, dtype=dtype)[None]


def noise(n: int, dtype: DType) -> Array:
    """Return a fixed n x n matrix in general position, with entries from -1 to 1."""

    def build() -> Values:
        raw = np.frombuffer(np.random.default_rng(n).bytes(n * n), np.int8)
        return raw.reshape(1, n, n).astype(dtype) * (1 / 128) + 1 / 256

    estimate = host.seconds("noise", 1, 0, n * n, dtype)
    return routes.table(
        "noise", (1, n, n), dtype, lambda: host.step("random matrix", build, estimate)
    )


def round_up(n: int, step: int) -> int:
    """Return the first multiple of `step` from `n` on."""
    return -(-n // step) * step


class Grid(NamedTuple):
    """A padded workspace, cut so that every step of a factorisation runs the same programs.

    A step takes `side` rows or columns. It updates the rest in whole tiles, and so does some work
    in vain where a tile reaches into what is finished.
    """

    side: int
    steps: int
    parts: int
    rows: int
    columns: int

    @classmethod
    def of(cls, count: int, rows: int, columns: int, n: int, side: int, dtype: DType) -> "Grid":
        """Choose the tiles for the elimination of `n` columns."""
        side = min(side, n)
        steps = -(-n // side)
        rows, columns = max(rows, steps * side), max(columns, steps * side)

        def seconds(parts: int) -> float:
            height, width = -(-rows // parts), -(-columns // parts)
            starts = side * np.arange(1, steps + 1)
            tiles = np.mean((parts - starts // height) * (parts - starts // width))
            return float(tiles) * update_seconds(count, height, side, width, dtype)

        parts = min((1, 2, 4), key=seconds) if steps > 4 else 1
        return cls(side, steps, parts, round_up(rows, parts), round_up(columns, parts))

    def strips(self) -> list[slice]:
        """Return the rows, or columns, of each step."""
        return [slice(k * self.side, (k + 1) * self.side) for k in range(self.steps)]

    def tiles(self, start: int) -> Iterator[tuple[slice, slice]]:
        """Yield the rows and columns of the tiles that reach beyond `start` both ways."""
        for rows in spans(self.rows, self.parts, start):
            for columns in spans(self.columns, self.parts, start):
                yield rows, columns


def spans(length: int, parts: int, start: int) -> list[slice]:
    """Return those of the equal parts of `length` that end after `start`."""
    each = length // parts
    return [slice(at, at + each) for at in range(start // each * each, length, each)]


def panel_width(n: int, panels: int, dtype: DType) -> int:
    """Return a power of two that cuts `n` into `panels` or more, which bounds the host's share."""
    return min(max(32, 1 << (n // panels).bit_length() >> 1), 512 if is_wide(dtype) else 256)
