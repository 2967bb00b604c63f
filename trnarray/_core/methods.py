"""NumPy's methods of `Array`. Each takes the arguments of the public function that it calls."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .dtypes import Values
from .late import api

if TYPE_CHECKING:
    from .array import Array


def _one_or_many(args: tuple[Any, ...]) -> Any:
    """Return the shape or axes that were given as `f(2, 3)` or as `f((2, 3))`."""
    return args[0] if len(args) == 1 else args


class Methods:
    """The everyday methods of `numpy.ndarray`."""

    __slots__ = ()
    _scalar: bool
    _view: Values

    def _values(self) -> Values:
        raise NotImplementedError

    @property
    def real(self) -> Array:
        """A view of the real parts."""
        return api.real(self)

    @real.setter
    def real(self, value: ArrayLike) -> None:
        api.real(self)[...] = value

    @property
    def imag(self) -> Array:
        """A view of the imaginary parts, or zeros if the array is real."""
        return api.imag(self)

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        if not api.iscomplexobj(self):
            raise TypeError("a real array has no imaginary part to set")
        api.imag(self)[...] = value

    @property
    def flat(self) -> Any:
        """The elements in row-major order, to iterate over, index or assign to."""
        return api.Flat(self)

    @flat.setter
    def flat(self, value: ArrayLike) -> None:
        api.Flat(self)[:] = value

    def astype(
        self,
        dtype: DTypeLike,
        order: Any = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Array:
        """Return the elements cast to `dtype`."""
        if casting != "unsafe":  # NumPy judges the cast. Only "same_value" needs the values for it.
            values = self._values() if casting == "same_value" else np.empty(0, self._view.dtype)
            values.astype(dtype, casting=casting)
        return api.in_order(api.astype(self, dtype, copy=bool(copy)), order)

    def view(self, dtype: Any = None, type: Any = None) -> Any:
        """Return a view of the same bytes, as `dtype` if that is given."""
        return api.reinterpret(self, dtype, type)

    def copy(self, order: Any = "C") -> Array:
        """Return a copy, by default row-major."""
        duplicate = api.in_order(self, order, copy=True)
        duplicate._scalar = self._scalar
        return duplicate

    def reshape(self, *shape: Any, order: Any = "C", copy: bool | None = None) -> Array:
        """Return the elements in a new shape: as a view, if the strides allow."""
        return api.reshape(self, _one_or_many(shape), order, copy=copy)

    def flatten(self, order: Any = "C") -> Array:
        """Return a copy of the elements, as a vector."""
        vector = api.ravel(self, order)
        return vector.copy() if api.may_share_memory(vector, self) else vector

    def transpose(self, *axes: Any) -> Array:
        """Return a view with the axes in the given order, or reversed."""
        return api.permute_dims(self, _one_or_many(axes) if axes else None)

    def conj(self) -> Array:
        """Return the complex conjugates; a real array is its own."""
        return api.conj(self) if api.iscomplexobj(self) else api.asarray(self, copy=False)

    conjugate = conj

    def nonzero(self) -> tuple[Array, ...]:
        """Return the indices of the elements that are not zero."""
        return api.nonzero(self)

    def compress(self, condition: ArrayLike, *args: Any, **kwargs: Any) -> Array:
        """Return the slices for which `condition` is true."""
        return api.compress(condition, self, *args, **kwargs)

    def fill(self, value: Any) -> None:
        """Set every element to `value`."""
        api.setitem(self, ..., value)

    def put(self, indices: ArrayLike, values: ArrayLike, mode: str = "raise") -> None:
        """Set the elements at `indices` of the flattened array."""
        api.put(self, indices, values, mode)

    def sort(self, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """Sort in place."""
        api.setitem(self, ..., api.sort(self, axis, *args, **kwargs))

    def partition(self, *args: Any, **kwargs: Any) -> None:
        """Partition in place."""
        api.setitem(self, ..., api.partition(self, *args, **kwargs))

    def matvec(self, v: ArrayLike) -> Array:
        """Return `self @ v`. With `rmatvec`, it lets `scipy.sparse.linalg` take a matrix."""
        return api.matmul(self, v)

    def rmatvec(self, v: ArrayLike) -> Array:
        """Return the product of the conjugate transpose with `v`."""
        return api.matmul(
            api.matrix_transpose(self), api.as_arrays("rmatvec", self, v)[1].conj()
        ).conj()

    def all(self, *args: Any, **kwargs: Any) -> Array:
        """Return whether every element is true."""
        return api.all(self, *args, **kwargs)

    def any(self, *args: Any, **kwargs: Any) -> Array:
        """Return whether some element is true."""
        return api.any(self, *args, **kwargs)

    def argmax(self, *args: Any, **kwargs: Any) -> Array:
        """Return the index of the largest element."""
        return api.argmax(self, *args, **kwargs)

    def argmin(self, *args: Any, **kwargs: Any) -> Array:
        """Return the index of the smallest element."""
        return api.argmin(self, *args, **kwargs)

    def argpartition(self, *args: Any, **kwargs: Any) -> Array:
        """Return the indices that would partition the array."""
        return api.argpartition(self, *args, **kwargs)

    def argsort(self, *args: Any, **kwargs: Any) -> Array:
        """Return the indices that would sort the array."""
        return api.argsort(self, *args, **kwargs)

    def choose(self, *args: Any, **kwargs: Any) -> Array:
        """Return the choices that the elements name."""
        return api.choose(self, *args, **kwargs)

    def clip(self, *args: Any, **kwargs: Any) -> Array:
        """Return the elements limited to a range."""
        return api.clip(self, *args, **kwargs)

    def cumprod(self, *args: Any, **kwargs: Any) -> Array:
        """Return the running products."""
        return api.cumprod(self, *args, **kwargs)

    def cumsum(self, *args: Any, **kwargs: Any) -> Array:
        """Return the running sums."""
        return api.cumsum(self, *args, **kwargs)

    def diagonal(self, *args: Any, **kwargs: Any) -> Array:
        """Return a read-only view of a diagonal."""
        return api.diagonal(self, *args, **kwargs)

    def dot(self, *args: Any, **kwargs: Any) -> Array:
        """Return the product with another array."""
        return api.dot(self, *args, **kwargs)

    def max(self, *args: Any, **kwargs: Any) -> Array:
        """Return the largest element."""
        return api.max(self, *args, **kwargs)

    def mean(self, *args: Any, **kwargs: Any) -> Array:
        """Return the arithmetic mean."""
        return api.mean(self, *args, **kwargs)

    def min(self, *args: Any, **kwargs: Any) -> Array:
        """Return the smallest element."""
        return api.min(self, *args, **kwargs)

    def prod(self, *args: Any, **kwargs: Any) -> Array:
        """Return the product of the elements."""
        return api.prod(self, *args, **kwargs)

    def ravel(self, *args: Any, **kwargs: Any) -> Array:
        """Return the elements as a vector: a view, if they are contiguous."""
        return api.ravel(self, *args, **kwargs)

    def repeat(self, *args: Any, **kwargs: Any) -> Array:
        """Return each element repeated."""
        return api.repeat(self, *args, **kwargs)

    def round(self, *args: Any, **kwargs: Any) -> Array:
        """Return the elements rounded."""
        return api.round(self, *args, **kwargs)

    def searchsorted(self, *args: Any, **kwargs: Any) -> Array:
        """Return where values would go in this sorted vector."""
        return api.searchsorted(self, *args, **kwargs)

    def squeeze(self, *args: Any, **kwargs: Any) -> Array:
        """Return a view without axes of length 1."""
        return api.squeeze(self, *args, **kwargs)

    def std(self, *args: Any, **kwargs: Any) -> Array:
        """Return the standard deviation."""
        return api.std(self, *args, **kwargs)

    def sum(self, *args: Any, **kwargs: Any) -> Array:
        """Return the sum."""
        return api.sum(self, *args, **kwargs)

    def swapaxes(self, *args: Any, **kwargs: Any) -> Array:
        """Return a view with two axes exchanged."""
        return api.swapaxes(self, *args, **kwargs)

    def take(self, *args: Any, **kwargs: Any) -> Array:
        """Return the elements at some indices."""
        return api.take(self, *args, **kwargs)

    def trace(self, *args: Any, **kwargs: Any) -> Array:
        """Return the sum along a diagonal."""
        return api.trace(self, *args, **kwargs)

    def var(self, *args: Any, **kwargs: Any) -> Array:
        """Return the variance."""
        return api.var(self, *args, **kwargs)
