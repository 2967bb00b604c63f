"""Lower NumPy's ufuncs: NumPy chooses the loop, and JAX computes it."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from .operand import Operand

_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


def _is_integer(x: Any) -> bool:
    return x.dtype.kind in "iu"


def _floor_divide(a: Any, b: Any) -> Any:
    if _is_integer(a):
        return jnp.where(b == 0, 0, a // b).astype(a.dtype)
    special = jnp.isinf(a) | jnp.isinf(b) | (b == 0) | (a == 0)
    return jnp.where(special, jnp.floor(a / b), a // b)


def _remainder(a: Any, b: Any) -> Any:
    result = jnp.remainder(a, b)
    return result if _is_integer(a) else jnp.where(result == 0, jnp.copysign(0, b), result)


def _reciprocal(x: Any) -> Any:
    return jnp.where(jnp.abs(x) == 1, x, 0) if _is_integer(x) else 1 / x


def _hypot(a: Any, b: Any) -> Any:
    return jnp.where(jnp.isinf(a) | jnp.isinf(b), jnp.inf, jnp.hypot(a, b))


def _pow(a: Any, b: Any) -> Any:
    if not _is_integer(a):
        return jnp.power(a, b)
    result = jnp.ones(jnp.broadcast_shapes(a.shape, b.shape), a.dtype)
    for _ in range(8 * b.dtype.itemsize):  # JAX's own looks at only six bits of the exponent.
        result, a, b = jnp.where(b & 1, result * a, result), a * a, b >> 1
    return result


_OWN: dict[str, Callable[..., Any]] = {
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "reciprocal": _reciprocal,
    "hypot": _hypot,
    "power": _pow,
}


def _compare(function: Callable[..., Any], a: Any, b: Any) -> Any:
    """Compare int64 with uint64 exactly."""
    if a.dtype == b.dtype:
        return function(a, b)
    return jnp.where(
        (a < 0) | (b < 0), function(a >= 0, b >= 0), function(a.astype("u8"), b.astype("u8"))
    )


def _kind_of(x: Operand, others: tuple[Operand, ...], name: str) -> Any:
    """Return what promotion sees of `x`. A Python integer is compared even if it does not fit."""
    if x.number is int and name in _COMPARISONS and not x.is_traced:
        limits = [np.iinfo(y.dtype) for y in others if y.dtype.kind in "iu"]
        if any(not limit.min <= x.value <= limit.max for limit in limits):
            return np.dtype(float if x.value.bit_length() > 64 else np.asarray(x.value).dtype)
    return x.dtype if x.number in (None, bool) else x.number


def lower(
    ufunc: np.ufunc,
    *operands: Operand,
    out: Operand | None = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    """Return `ufunc(*operands)`, or the new value of `out`."""
    name = ufunc.__name__
    kinds = [_kind_of(x, operands, name) for x in operands]
    chosen: dict[str, Any] = (
        {} if dtype is None else {"signature": (None,) * ufunc.nin + (np.dtype(dtype),)}
    )
    *loop, result_dtype = ufunc.resolve_dtypes(
        (*kinds, out.dtype if out else None), casting=casting, **chosen
    )
    values = [x.cast(each) for x, each in zip(operands, loop, strict=True)]
    exponent = operands[-1].value
    if name == "power" and loop[1].kind == "i":
        operands[1].target.doubt(values[1] < 0)
    if name == "power" and type(exponent) is int and 0 <= exponent <= 4:
        result = jnp.power(values[0], exponent)
    elif name in _COMPARISONS:
        result = _compare(getattr(jnp, name), *values)
    else:
        result = (_OWN.get(name) or getattr(jnp, name))(*values)
    result = result.astype(result_dtype)
    if out is None:
        return result
    result = jnp.broadcast_to(Operand(result, None, out.target).cast(out.dtype), out.shape)
    mask = where.value if isinstance(where, Operand) else where
    return result if mask is True else jnp.where(mask, result, out.value)
