"""The methods that NumPy's ufuncs have, for our elementwise functions."""

from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._ops.count.updates import ADD_AT
from .._schedule.dispatch import apply
from . import reductions as statistical
from .conversion import as_array, as_arrays
from .hosted import Function, on_host
from .indexing import _split
from .reductions import Axis

P = ParamSpec("P")

OURS: dict[np.ufunc, Function] = {}
"""Our function for each ufunc of NumPy that has one."""

_REDUCTIONS: dict[np.ufunc, Function] = {
    np.add: statistical.sum,
    np.multiply: statistical.prod,
    np.maximum: statistical.max,
    np.minimum: statistical.min,
    np.logical_and: statistical.all,
    np.logical_or: statistical.any,
}
_SCANS: dict[np.ufunc, Function] = {
    np.add: statistical.cumulative_sum,
    np.multiply: statistical.cumulative_prod,
}


class Ufunc(Protocol[P]):
    """A plain function that carries the methods of a ufunc."""

    nin: int
    nout: int
    identity: Any
    reduce: Callable[..., Array]
    accumulate: Callable[..., Array]
    reduceat: Callable[..., Array]
    outer: Callable[..., Array]
    at: Callable[..., None]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Array: ...


class _Methods:
    def __init__(self, reference: np.ufunc) -> None:
        self.reference = reference

    def reduce(
        self,
        array: ArrayLike,
        axis: Axis = 0,
        dtype: DTypeLike | None = None,
        out: Any = None,
        keepdims: bool = False,
        *initial_and_where: Any,
        **options: Any,
    ) -> Array:
        """Combine the elements along `axis`."""
        reduction = _REDUCTIONS.get(self.reference)
        has_dtype = self.reference in _SCANS
        if reduction and not initial_and_where and (has_dtype or dtype is None):
            typed = {"dtype": dtype} if has_dtype else {}
            return reduction(array, axis, out=out, keepdims=keepdims, **typed, **options)
        options.update(zip(("initial", "where"), initial_and_where, strict=False))
        return on_host(
            self.reference.reduce, array, axis, dtype, out=out, keepdims=keepdims, **options
        )

    def accumulate(
        self, array: ArrayLike, axis: int = 0, dtype: DTypeLike | None = None, out: Any = None
    ) -> Array:
        """Return the running results along `axis`."""
        x = as_array(array)
        if x.ndim and (scan := _SCANS.get(self.reference)):
            return scan(x, axis=axis, dtype=dtype, out=out)
        return on_host(self.reference.accumulate, x, axis, dtype, out=out)

    def reduceat(
        self,
        array: ArrayLike,
        indices: ArrayLike,
        axis: int = 0,
        dtype: DTypeLike | None = None,
        out: Any = None,
    ) -> Array:
        """Reduce the slices that begin at `indices`."""
        return on_host(self.reference.reduceat, array, indices, axis, dtype, out=out)

    def outer(self, a: ArrayLike, b: ArrayLike, /, **options: Any) -> Array:
        """Apply the function to every pair of an element of `a` and one of `b`."""
        if self.reference.nin != 2:
            raise ValueError(f"{self.reference.__name__}.outer: needs a function of two arguments")
        left, right = as_arrays("outer", a, b)
        return OURS[self.reference](left[(..., *[None] * right.ndim)], right, **options)

    def at(self, a: Any, indices: Any, /, *b: ArrayLike) -> None:
        """Update `a[indices]` in place, once for each time that an index occurs."""
        key, arrays = _split(indices)
        if (
            self.reference in (np.add, np.subtract)
            and isinstance(a, Array)
            and arrays
            and len(b) == 1
        ):
            apply(ADD_AT, *b, *arrays, key=key, ufunc=self.reference.__name__, out=a)
        else:
            on_host(self.reference.at, a, indices, *b)


def ufunc(reference: np.ufunc) -> Callable[[Callable[P, Any]], Ufunc[P]]:
    """Mark a function as our `reference`. It stays a plain function, so calls cost nothing more."""

    def mark(function: Callable[P, Any]) -> Ufunc[P]:
        methods = _Methods(reference)
        for name in ("reduce", "accumulate", "reduceat", "outer", "at"):
            setattr(function, name, getattr(methods, name))
        for name in ("nin", "nout", "nargs", "identity"):
            setattr(function, name, getattr(reference, name))
        OURS[reference] = function
        return cast("Ufunc[P]", function)

    return mark
