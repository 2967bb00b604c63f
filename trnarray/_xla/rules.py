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

from .._array.dtypes import DType, kind
from .._einsum.contraction import analyse
from .._ops.elementwise.operations import UFUNCS
from .._ops.gather.operations import SLOT
from .._schedule.op import Op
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
            x.astype(given[0].allowed(d))
            for x, d in zip(jax.tree.leaves(result), dtypes, strict=True)
        ]
        return tuple(parts) if isinstance(result, tuple) else parts[0]

    return rule


def _counting(function: Rule) -> Rule:
    """For operations that return indices or counts."""

    def rule(op: Op, x: Operand, *others: Operand | None, **params: Any) -> Any:
        result = function(x.cast(x.dtype), *map(_own, others), **params)
        return result.astype(x.allowed(np.dtype(np.int64)))

    return rule


def _assign(op: Op, value: Operand, *, out: Operand) -> Any:
    extra = tuple(range(len(value.shape) - len(out.shape)))
    return jnp.broadcast_to(value.cast(out.dtype).squeeze(extra), out.shape)


def _key(shape: tuple[int, ...], key: tuple[Any, ...], indices: tuple[Operand, ...]) -> Any:
    if any(x.is_traced and x.dtype.kind == "b" for x in indices):
        raise Untraceable("the number of elements that a mask selects depends on the values")

    def filled(values: list[Any]) -> tuple[Any, ...]:
        return tuple(values.pop(0) if item is SLOT else item for item in key)

    # NumPy raises its errors for whatever is known already.
    known = [np.zeros(x.shape, x.dtype) if x.is_traced else x.value for x in indices]
    np.broadcast_to(False, shape)[filled(known)]
    return filled([x.value for x in indices])


def _gather(op: Op, x: Operand, *indices: Operand, key: tuple[Any, ...]) -> Any:
    return x.cast(x.dtype).at[_key(x.shape, key, indices)].get(mode="fill")


def _scatter(op: Op, value: Operand, *indices: Operand, key: tuple[Any, ...], out: Operand) -> Any:
    mask, values = indices[0], value.cast(out.dtype)
    if key == (SLOT,) and mask.dtype.kind == "b" and values.size == 1:
        if mask.shape != out.shape[: len(mask.shape)]:
            raise IndexError(f"a mask of shape {mask.shape} does not match the shape {out.shape}")
        spread = jnp.expand_dims(mask.value, range(len(mask.shape), len(out.shape)))
        return jnp.where(spread, values.reshape(()), out.value)
    return out.value.at[_key(out.shape, key, indices)].set(values)


def _where(op: Op, condition: Operand, a: Operand, b: Operand) -> Any:
    (dtype,) = _dtypes(op, condition, a, b)
    return jnp.where(condition.cast(np.dtype(bool)), a.cast(dtype), b.cast(dtype))


def _repeat(x: Any, repeats: Any, *, axis: int | None) -> Any:
    if isinstance(repeats, jax.core.Tracer):
        raise Untraceable("the shape of its result depends on the values")
    return jnp.repeat(x, repeats, axis)


def _pair(function: Rule) -> Rule:
    """For operations that compare the elements of two arrays."""

    def rule(op: Op, a: Operand, b: Operand, *others: Operand | None, **params: Any) -> Any:
        common = np.result_type(a.stand_in(), b.stand_in())
        result = function(a.cast(common), b.cast(common), *map(_own, others), **params)
        return result if result.dtype == bool else result.astype(a.allowed(np.dtype(np.int64)))

    return rule


def _created(op: Op, *operands: Operand, **params: Any) -> Any:
    """NumPy computes a range, whose length and rounding are its own, as a constant."""
    if any(x.is_traced for x in operands):
        raise Untraceable("its bounds must be constants; name them in static_argnames")
    values = op.host(*map(_own, operands), **params)
    return Operand(values, None, operands[0].allowed).cast(values.dtype)


def _linspace(op: Op, start: Operand, stop: Operand, **params: Any) -> Any:
    if not start.is_traced and not stop.is_traced:
        return _created(op, start, stop, **params)
    return _promoted(jnp.linspace)(op, start, stop, **params)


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


def _solve(a: Any, b: Any) -> Any:
    return jnp.linalg.solve(a, b[:, None])[..., 0] if b.ndim == 1 else jnp.linalg.solve(a, b)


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
    "take": _as_is(jnp.take),
    "take_along_axis": _as_is(jnp.take_along_axis),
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
    "arange": _created,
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
    "searchsorted": _pair(lambda a, b, sorter, side: jnp.searchsorted(a, b, side, sorter)),
    "isin": _pair(lambda a, b, invert, **hints: jnp.isin(a, b, invert=invert)),
    "fft.fftn": _transform(jnp.fft.fft, jnp.fft.fft),
    "fft.ifftn": _transform(jnp.fft.ifft, jnp.fft.ifft),
    "fft.rfftn": _transform(jnp.fft.rfft, jnp.fft.fft),
    "fft.irfftn": _transform(jnp.fft.irfft, jnp.fft.ifft, last_goes_first=False),
    "fft.hfftn": _transform(jnp.fft.hfft, jnp.fft.fft, last_goes_first=False),
    "fft.ihfftn": _transform(jnp.fft.ihfft, jnp.fft.ifft),
    "linalg.cholesky": _inexact(_cholesky),
    "linalg.cross": lambda op, a, b, **params: jnp.linalg.cross(
        *(x.cast(np.result_type(a.dtype, b.dtype)) for x in (a, b)), **params
    ),
    "linalg.det": _inexact(jnp.linalg.det),
    "linalg.eig": _inexact(jnp.linalg.eig),
    "linalg.eigvals": _inexact(jnp.linalg.eigvals),
    "linalg.eigh": _inexact(_eigh),
    "linalg.eigvalsh": _inexact(lambda x, *, UPLO: _eigh(x, UPLO=UPLO)[0]),
    "linalg.expm": _inexact(jax.scipy.linalg.expm),
    "linalg.inv": _inexact(jnp.linalg.inv),
    "linalg.matrix_rank": _inexact(_rank, arrays=1),
    "linalg.norm": _inexact(jnp.linalg.norm),
    "linalg.pinv": _inexact(_pinv, arrays=1),
    "linalg.qr": _inexact(jnp.linalg.qr),
    "linalg.slogdet": _inexact(jnp.linalg.slogdet),
    "linalg.solve": _inexact(_solve),
    "linalg.solve_triangular": _inexact(jax.scipy.linalg.solve_triangular, "check_finite"),
    "linalg.svd": _inexact(jnp.linalg.svd),
    "linalg.svdvals": _inexact(functools.partial(jnp.linalg.svd, compute_uv=False)),
    "linalg.vector_norm": _inexact(jnp.linalg.vector_norm),
}


def is_ufunc(op: Op) -> bool:
    """Return whether `op` is one of NumPy's ufuncs that JAX has too."""
    return op in UFUNCS and hasattr(jnp, UFUNCS[op].__name__) and UFUNCS[op].nout == 1


def find(op: Op) -> Rule | None:
    """Return the rule for an operation. Given `out`, it returns the new value of that."""
    if is_ufunc(op):
        return functools.partial(ufuncs.lower, UFUNCS[op])
    rule = _RULES.get(op.name)
    if rule is None or rule in (_assign, _scatter):
        return rule and functools.partial(rule, op)

    def lower(*operands: Operand, out: Operand | None = None, **params: Any) -> Any:
        result = rule(op, *operands, **params)
        if out is not None and result.shape != out.shape:
            raise ValueError(f"{op.name}: out has the shape {out.shape}, not {result.shape}")
        return result if out is None else result.astype(out.dtype)

    return lower
