"""For each kind of view: how to take it of a value, and how to put a written one back."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from .._einsum.functions import RELABEL
from .._ops.copy import views
from .._schedule.op import Op

Take = Callable[[Any], Any]
Pair = tuple[Take, Callable[[Any, Any], Any]]


def _rearranged(take: Take) -> Pair:
    def put(base: Any, value: Any) -> Any:
        places = take(jnp.arange(base.size).reshape(base.shape))
        return base.ravel().at[places].set(value).reshape(base.shape)

    return take, put


def _by(function: Callable[..., Any]) -> Callable[..., Pair]:
    return lambda shape, *args: _rearranged(lambda x: function(x, *args))


def _reshaped(shape: tuple[int, ...], *args: Any) -> Pair:
    return (lambda x: x.reshape(shape)), (lambda base, value: value.reshape(base.shape))


def _indexed(shape: tuple[int, ...], key: Any) -> Pair:
    def put(base: Any, value: Any) -> Any:
        slices = key[:-1] if key and key[-1] is ... else key
        if not all(isinstance(item, slice) and item.step is None for item in slices):
            return base.at[key].set(value)
        # A block is written in one pass, where a scatter takes several.
        starts = [item.indices(n)[0] for item, n in zip(slices, base.shape, strict=False)]
        return jax.lax.dynamic_update_slice(base, value, starts + [0] * (base.ndim - len(starts)))

    return (lambda x: x[key]), put


def _real(shape: tuple[int, ...]) -> Pair:
    def put(base: Any, value: Any) -> Any:
        return jax.lax.complex(value, base.imag) if jnp.iscomplexobj(base) else value

    return jnp.real, put


def _imag(shape: tuple[int, ...]) -> Pair:
    return jnp.imag, (lambda base, value: jax.lax.complex(base.real, value))


def _relabelled(x: Any, labels: str, kept: str) -> Any:
    numbers = [[labels.index(label) for label in each] for each in (labels, kept)]
    return jnp.einsum(x, *numbers)


RULES: dict[Op, Any] = {
    views.INDEX: _indexed,
    views.RESHAPE: _reshaped,
    views.EXPAND_DIMS: _reshaped,
    views.SQUEEZE: _reshaped,
    views.PERMUTE_DIMS: _by(jnp.transpose),
    views.MOVEAXIS: _by(jnp.moveaxis),
    views.BROADCAST_TO: _by(jnp.broadcast_to),
    views.FLIP: _by(jnp.flip),
    views.DIAGONAL: _by(jnp.diagonal),
    views.REAL: _real,
    views.IMAG: _imag,
    RELABEL: _by(_relabelled),
}
"""Each takes the view's shape and the arguments of its operation, and returns a `Pair`."""
