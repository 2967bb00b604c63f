"""How each operation is lowered. A rule takes `Operand`s, and returns JAX values.

Promotion stays ours: the host route, run on one element, gives the dtype and many of the errors.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._array.dtypes import DType, kind
from .._einsum.contraction import analyse
from .._ops.elementwise.operations import UFUNCS
from .._ops.gather.operations import SLOT
from .._schedule.op import TABLE, Op
from . import ufuncs
from .operand import Operand, Untraceable

Rule = Callable[..., Any]

_FLOAT32 = np.dtype(np.float32)


def _dtypes(op: Op, *operands: Operand | None, **params: Any) -> Any:
    """Return the dtype of each result of the host route."""
    params = {k: x.stand_in() if isinstance(x, Operand) else x for k, x in params.items()}
    with warnings.catch_warnings(action="ignore"):
        result = op.host(*(x and x.stand_in() for x in operands), **params)
    return [np.asarray(x).dtype for x in (result if isinstance(result, tuple) else [result])]


def _at_least_single(dtype: DType) -> DType:
    return _FLOAT32 if kind(dtype) == "f" and dtype.itemsize == 2 else dtype


def _own(x: Operand | None) -> Any:
    """Return an operand in its own dtype. Numbers and constants stay as they are."""
    return x and x.value


def _as_is(function: Rule) -> Rule:
    """For operations that only move or order elements."""
    return lambda op, x, *others, **params: function(x.cast(x.dtype), *map(_own, others), **params)


def _promoted(function: Rule, *dropped: str) -> Rule:
    """For operations that compute in the dtype of their result. 16-bit floats use float32."""

    def rule(op: Op, *operands: Operand | None, **params: Any) -> Any:
        (dtype,) = _dtypes(op, *operands, **params)
        values = [x and x.cast(dtype).astype(_at_least_single(dtype)) for x in operands]
        kept = {name: x for name, x in params.items() if name not in ("dtype", *dropped)}
        return function(*values, **kept).astype(dtype)

    return rule


def _inexact(function: Rule, *dropped: str, arrays: int | None = None) -> Rule:
    """For operations whose first `arrays` operands are promoted to floating point."""

    def rule(op: Op, *operands: Operand, **params: Any) -> Any:
        dtypes, given = _dtypes(op, *operands, **params), operands[:arrays]
        common = np.result_type(*(x.dtype for x in given))
        common = _at_least_single(common) if kind(common) in "fc" else np.dtype(np.float64)
        kept = {name: x for name, x in params.items() if name not in ("dtype", *dropped)}
        result = function(
            *(x.cast(common) for x in given), *map(_own, operands[len(given) :]), **kept
        )
        parts = [
            Operand(x, None, given[0].target).cast(d)
            for x, d in zip(jax.tree.leaves(result), dtypes, strict=True)
        ]
        return tuple(parts) if isinstance(result, tuple) else parts[0]

    return rule


def _counting(function: Rule) -> Rule:
    """For operations that return indices or counts."""

    def rule(op: Op, x: Operand, *others: Operand | None, **params: Any) -> Any:
        result = function(x.cast(x.dtype), *map(_own, others), **params)
        return result.astype(x.target.allowed(np.dtype(np.int64)))

    return rule


def _assign(op: Op, value: Operand, *, out: Operand) -> Any:
    extra = tuple(range(len(value.shape) - len(out.shape)))
    if not value.shape and value.is_traced and {value.dtype.kind, out.dtype.kind} <= {"i", "u"}:
        value.doubt_outside(np.iinfo(out.dtype).min, np.iinfo(out.dtype).max)
    return jnp.broadcast_to(value.cast(out.dtype).squeeze(extra), out.shape)


def _key(shape: tuple[int, ...], key: tuple[Any, ...], indices: tuple[Operand, ...]) -> Any:
    if any(x.is_traced and x.dtype.kind == "b" for x in indices):
        raise Untraceable("the number of elements that a mask selects depends on the values")

    def filled(values: list[Any]) -> tuple[Any, ...]:
        return tuple(values.pop(0) if item is SLOT else item for item in key)

    # NumPy raises its errors for whatever is known already.
    known = [np.zeros(x.shape, x.dtype) if x.is_traced else x.value for x in indices]
    np.broadcast_to(False, shape)[filled(known)]
    rest = iter(indices)
    items = [next(rest) if item is SLOT else item for item in key]
    widths = [
        len(x.shape) if isinstance(x, Operand) and x.dtype.kind == "b" else x not in (None, ...)
        for x in items
    ]
    axis, checked = 0, []
    for x, width in zip(items, widths, strict=True):
        if isinstance(x, Operand):
            checked.append(_index(x, shape[axis]) if x.is_traced else x.value)
        axis += len(shape) - sum(widths) if x is ... else width
    return filled(checked)


def _index(x: Operand, length: int) -> Any:
    """Return indices into an axis. NumPy raises the error for one that is out of range."""
    if x.dtype.kind not in "iub":
        raise TypeError(f"indices must be integers, not {x.dtype}")
    if x.dtype.kind == "b":
        x = Operand(x.value.astype(np.int8), None, x.target)
    x.doubt_outside(-length, length - 1)
    return x.value.astype(jax.dtypes.canonicalize_dtype(np.int64))


def _taking(function: Rule) -> Rule:
    def rule(op: Op, x: Operand, indices: Operand, *, axis: int | None) -> Any:
        length = x.value.size if axis is None else x.shape[normalize_axis_index(axis, len(x.shape))]
        return function(x.cast(x.dtype), _index(indices, length), axis=axis)

    return rule


def _gather(op: Op, x: Operand, *indices: Operand, key: tuple[Any, ...]) -> Any:
    return x.cast(x.dtype).at[_key(x.shape, key, indices)].get(mode="fill")


def _scatter(op: Op, value: Operand, *indices: Operand, key: tuple[Any, ...], out: Operand) -> Any:
    mask, values = indices[0], value.cast(out.dtype)
    if key == (SLOT,) and mask.dtype.kind == "b" and values.size == 1:
        if mask.shape != out.shape[: len(mask.shape)]:
            raise IndexError(f"a mask of shape {mask.shape} does not match the shape {out.shape}")
        spread = jnp.expand_dims(mask.value, range(len(mask.shape), len(out.shape)))
        return jnp.where(spread, values.reshape(()), out.value)
    places = _key(out.shape, key, indices)
    result = out.value.at[places].set(values)
    if out.target.platform != "cpu":  # Elsewhere any write to a repeated index may be the last.
        out.target.doubt(result[places] != values)
    return result


def _where(op: Op, condition: Operand, a: Operand, b: Operand) -> Any:
    (dtype,) = _dtypes(op, condition, a, b)
    return jnp.where(condition.cast(np.dtype(bool)), a.cast(dtype), b.cast(dtype))


def _repeat(x: Any, repeats: Any, *, axis: int | None) -> Any:
    if isinstance(repeats, jax.core.Tracer):
        raise Untraceable("the shape of its result depends on the values")
    if np.any(np.less(repeats, 0)):
        raise ValueError("repeats may not contain negative values")
    return jnp.repeat(x, repeats, axis)


def _pair(function: Rule) -> Rule:
    """For operations that compare the elements of two arrays."""

    def rule(op: Op, a: Operand, b: Operand, *others: Operand | None, **params: Any) -> Any:
        common = np.result_type(a.stand_in(), b.stand_in())
        result = function(a.cast(common), b.cast(common), *map(_own, others), **params)
        return (
            result if result.dtype == bool else result.astype(a.target.allowed(np.dtype(np.int64)))
        )

    return rule


def _linspace(op: Op, start: Operand, stop: Operand, **params: Any) -> Any:
    if kind(_dtypes(op, start, stop, **params)[0]) not in "fc":
        raise Untraceable("XLA rounds to integers differently. Name the bounds in static_argnames")
    return _promoted(jnp.linspace)(op, start, stop, **params)


def _searchsorted(op: Op, a: Operand, b: Operand, sorter: Operand | None, *, side: str) -> Any:
    if sorter:
        sorter.doubt_outside(0, a.value.size - 1)
    return _pair(lambda a, b, sorter: jnp.searchsorted(a, b, side, sorter))(op, a, b, sorter)


def _einsum(op: Op, *operands: Operand, subscripts: str, dtype: DType, optimize: Any) -> Any:
    contraction = analyse(subscripts, tuple(x.shape for x in operands), optimize)
    labels, arguments = list(contraction.sizes), []
    for x, term in zip(operands, contraction.inputs, strict=True):
        arguments += [x.cast(dtype).astype(_at_least_single(dtype)), [*map(labels.index, term)]]
    output = [*map(labels.index, contraction.output)]
    return jnp.einsum(*arguments, output, optimize=list(contraction.path)).astype(dtype)


def _multi_einsum(op: Op, *operands: Operand, count: int, **params: Any) -> Any:
    each = len(operands) // count
    return [_einsum(op, *operands[at * each :][:each], **params) for at in range(count)]


def _transform(last: Rule, others: Rule, last_goes_first: bool = True) -> Rule:
    """Transform one axis after another, since XLA takes at most three at once."""

    def function(x: Any, *, s: tuple[int, ...], axes: tuple[int, ...], norm: str) -> Any:
        steps = [(others, n, axis) for n, axis in zip(s[:-1], axes, strict=False)]
        steps.append((last, s[-1], axes[-1]))
        for transform, n, axis in steps[::-1] if last_goes_first else steps:
            x = transform(x, n, axis, norm)
        return x

    return _inexact(function, "workers")


def _cholesky(x: Any, *, upper: bool) -> Any:
    """Read only the triangle that NumPy does."""
    factor = jax.lax.linalg.cholesky(x.mT.conj() if upper else x, symmetrize_input=False)
    return factor.mT.conj() if upper else factor


def _eigh(x: Any, *, UPLO: str) -> Any:
    return jnp.linalg.eigh(x, UPLO, symmetrize_input=False)


def _rank(x: Any, tol: Any, rtol: Any, *, hermitian: bool) -> Any:
    values = jnp.linalg.svd(x, compute_uv=False, hermitian=hermitian)
    if tol is None:
        rtol = max(x.shape[-2:]) * jnp.finfo(values.dtype).eps if rtol is None else rtol
        tol = rtol * values.max(axis=-1, initial=0)
    return jnp.sum(values > jnp.asarray(tol)[..., None], axis=-1)


def _pinv(x: Any, rtol: Any, *, hermitian: bool) -> Any:
    rtol = max(x.shape[-2:]) * jnp.finfo(x.dtype).eps if rtol is None else rtol
    return jnp.linalg.pinv(x, rtol=rtol, hermitian=hermitian)


def _factoring(function: Rule, *dropped: str, arrays: int | None = None, wide: bool = True) -> Rule:
    """For factorisations, which show a failure as NaN or infinity. NumPy's work in 64 bits."""

    def rule(op: Op, *operands: Operand, **params: Any) -> Any:
        target, count = operands[0].target, arrays or len(operands)

        def checked(*values: Any, **kept: Any) -> Any:
            matrices = values[:count]
            if wide and target.platform in ("cpu", "cuda", "rocm"):
                matrices = tuple(x.astype(np.result_type(x.dtype, np.float64)) for x in matrices)
            result = function(*matrices, *values[count:], **kept)
            for x in (*matrices, *jax.tree.leaves(result)):
                target.doubt(~jnp.isfinite(x))
            return result

        return _inexact(checked, *dropped, arrays=arrays)(op, *operands, **params)

    return rule


def _if_regular(a: Any, result: Any) -> Any:
    """Return NaN if a pivot is mere rounding, since NumPy's LAPACK may find it to be zero."""
    pivots = jnp.abs(jnp.diagonal(jax.lax.linalg.lu(a)[0], axis1=-2, axis2=-1))
    noise = a.shape[-1] * jnp.finfo(a.dtype).eps * jnp.abs(a).max(axis=-2, initial=0)
    return jnp.where(jnp.any(pivots <= noise), jnp.nan, result)


def _solve(a: Any, b: Any) -> Any:
    x = jnp.linalg.solve(a, b[:, None])[..., 0] if b.ndim == 1 else jnp.linalg.solve(a, b)
    return _if_regular(a, x)


def _det(a: Any) -> Any:
    """Multiply the pivots. JAX's formulas for small matrices cancel."""
    sign, logarithm = jnp.linalg.slogdet(a)
    return sign * jnp.exp(logarithm)


def _expm(a: Any) -> Any:
    """Each squaring doubles the error. Past these, the result is NaN and SciPy answers."""
    return jax.scipy.linalg.expm(a, max_squarings=6)


def _extreme(function: Rule) -> Rule:
    """XLA's own reductions on the CPU may drop a NaN."""

    def reduce(x: Any, **params: Any) -> Any:
        result = function(x, **params)
        if kind(x.dtype) != "f":
            return result
        return jnp.where(jnp.any(jnp.isnan(x), **params), jnp.nan, result)

    return reduce


_RULES: dict[str, Rule] = {
    "round": _promoted(jnp.round),
    "clip": _promoted(jnp.clip),
    "where": _where,
    "astype": lambda op, x, *, dtype: x.cast(dtype),
    "copy": _as_is(lambda x: x),
    "assignment to a slice": _assign,
    "indexing by arrays": _gather,
    "assignment by arrays": _scatter,
    "take": _taking(jnp.take),
    "take_along_axis": _taking(jnp.take_along_axis),
    "concat": _promoted(lambda *arrays, axis: jnp.concat(arrays, axis=axis)),
    "roll": _as_is(jnp.roll),
    "tile": _as_is(jnp.tile),
    "repeat": _as_is(_repeat),
    "tril": _as_is(jnp.tril),
    "triu": _as_is(jnp.triu),
    "empty": lambda op, *, shape, dtype: jnp.zeros(shape, dtype),
    "zeros": lambda op, *, shape, dtype: jnp.zeros(shape, dtype),
    "full": lambda op, value, *, shape, dtype: jnp.broadcast_to(value.cast(dtype), shape),
    "eye": lambda op, *, shape, k, dtype: jnp.eye(shape[0], shape[1], k=k, dtype=dtype),
    "linspace": _linspace,
    "matmul": _promoted(jnp.matmul, "normwise"),
    "vecdot": _promoted(jnp.vecdot),
    "einsum": _einsum,
    "multi_einsum": _multi_einsum,
    "sum": _promoted(jnp.sum),
    "prod": _promoted(jnp.prod),
    "mean": _promoted(jnp.mean),
    "max": _promoted(_extreme(jnp.max)),
    "min": _promoted(_extreme(jnp.min)),
    "all": _promoted(jnp.all),
    "any": _promoted(jnp.any),
    "cumulative_sum": _promoted(jnp.cumulative_sum),
    "cumulative_prod": _promoted(jnp.cumulative_prod),
    "var": _inexact(jnp.var),
    "std": _inexact(jnp.std),
    "argmax": _counting(jnp.argmax),
    "argmin": _counting(jnp.argmin),
    "count_nonzero": _counting(jnp.count_nonzero),
    "sort": _as_is(jnp.sort),
    "argsort": _counting(jnp.argsort),
    "searchsorted": _searchsorted,
    "isin": _pair(lambda a, b, invert, **hints: jnp.isin(a, b, invert=invert)),
    "fft.fftn": _transform(jnp.fft.fft, jnp.fft.fft),
    "fft.ifftn": _transform(jnp.fft.ifft, jnp.fft.ifft),
    "fft.rfftn": _transform(jnp.fft.rfft, jnp.fft.fft),
    "fft.irfftn": _transform(jnp.fft.irfft, jnp.fft.ifft, last_goes_first=False),
    "fft.hfftn": _transform(jnp.fft.hfft, jnp.fft.fft, last_goes_first=False),
    "fft.ihfftn": _transform(jnp.fft.ihfft, jnp.fft.ifft),
    "linalg.cholesky": _factoring(_cholesky),
    "linalg.cross": lambda op, a, b, **params: jnp.linalg.cross(
        *(x.cast(np.result_type(a.dtype, b.dtype)) for x in (a, b)), **params
    ),
    "linalg.det": _factoring(_det),
    "linalg.eig": _factoring(jnp.linalg.eig),
    "linalg.eigvals": _factoring(jnp.linalg.eigvals),
    "linalg.eigh": _factoring(_eigh),
    "linalg.eigvalsh": _factoring(lambda x, *, UPLO: _eigh(x, UPLO=UPLO)[0]),
    "linalg.expm": _factoring(_expm),
    "linalg.inv": _factoring(lambda a: _if_regular(a, jnp.linalg.inv(a))),
    "linalg.matrix_rank": _factoring(_rank, arrays=1, wide=False),
    "linalg.norm": _inexact(jnp.linalg.norm),
    "linalg.pinv": _factoring(_pinv, arrays=1, wide=False),
    "linalg.qr": _factoring(jnp.linalg.qr),
    "linalg.slogdet": _factoring(jnp.linalg.slogdet),
    "linalg.solve": _factoring(_solve),
    "linalg.solve_triangular": _factoring(jax.scipy.linalg.solve_triangular, "check_finite"),
    "linalg.svd": _factoring(jnp.linalg.svd),
    "linalg.svdvals": _factoring(functools.partial(jnp.linalg.svd, compute_uv=False)),
    "linalg.vector_norm": _inexact(jnp.linalg.vector_norm),
}


def is_ufunc(op: Op) -> bool:
    """Return whether `op` is one of NumPy's ufuncs that JAX has too."""
    return op in UFUNCS and hasattr(jnp, UFUNCS[op].__name__) and UFUNCS[op].nout == 1


def is_fixed(op: Op, at: int | None, value: Any) -> bool:
    """Return whether the rule must know the value of this operand, which is not traced."""
    if not at:
        return False
    if op.name in ("indexing by arrays", "assignment by arrays"):
        return bool(np.asarray(value).dtype == bool)
    return op.name == "repeat" or (op.name == "pow" and type(value) is int and 0 <= value <= 4)


def find(op: Op) -> Rule | None:
    """Return the rule for an operation. Given `out`, it returns the new value of that."""
    if is_ufunc(op):
        return functools.partial(ufuncs.lower, UFUNCS[op])
    rule = _RULES.get(op.name) if TABLE.get(op.name) is op else None  # Hosted calls share names.
    if rule is None or rule in (_assign, _scatter):
        return rule and functools.partial(rule, op)

    def lower(*operands: Operand, out: Operand | None = None, **params: Any) -> Any:
        result = rule(op, *operands, **params)
        if out is not None and result.shape != out.shape:
            raise ValueError(f"{op.name}: out has the shape {out.shape}, not {result.shape}")
        return result if out is None else Operand(result, None, out.target).cast(out.dtype)

    return lower
