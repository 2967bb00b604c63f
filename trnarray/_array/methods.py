"""NumPy's methods of `Array`. Each takes the arguments of the public function that it calls."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._context.late import api
from .base import ArrayBase, directly
from .dtypes import SUPPORTED


def _one_or_many(args: tuple[Any, ...]) -> Any:
    """Return the shape or axes that were given as `f(2, 3)` or as `f((2, 3))`."""
    return args[0] if len(args) == 1 else args


def _astype(values: Any, *options: Any) -> Any:
    return values.astype(*options)


_astype.__name__ = "astype"


class Methods(ArrayBase):
    """The everyday methods of `numpy.ndarray`."""

    __slots__ = ()

    def _call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Self:
        """Call the public function `name`, for which NumPy's method can stand in."""
        result = directly(getattr(np.ndarray, name), (self, *args), kwargs)
        return getattr(api, name)(self, *args, **kwargs) if result is NotImplemented else result

    @property
    def real(self) -> Self:
        """A view of the real parts."""
        return api.real(self)

    @real.setter
    def real(self, value: ArrayLike) -> None:
        api.real(self)[...] = value

    @property
    def imag(self) -> Self:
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
    ) -> Self:
        """Return the elements cast to `dtype`."""
        options = dtype, order, casting, True, copy
        if (cast := directly(np.ndarray.astype, (self, *options))) is not NotImplemented:
            return cast
        if casting != "unsafe":  # NumPy judges the cast. Only "same_value" needs the values for it.
            values = self._values() if casting == "same_value" else np.empty(0, self._view.dtype)
            values.astype(dtype, casting=casting)
        if np.dtype(dtype) not in SUPPORTED or not self.dtype.isnative:
            return api.on_host(_astype, self, *options)
        return api.in_order(api.astype(self, dtype, copy=bool(copy)), order)

    def view(self, dtype: Any = None, type: Any = None) -> Any:
        """Return a view of the same bytes, as `dtype` if that is given."""
        return api.reinterpret(self, dtype, type)

    def copy(self, order: Any = "C") -> Self:
        """Return a copy, by default row-major."""
        if (duplicate := directly(np.ndarray.copy, (self, order))) is not NotImplemented:
            return duplicate
        if not self.dtype.isnative:
            return api.copy(self, order)
        return api.in_order(self, order, copy=True)._as_scalar(self._scalar)

    def reshape(self, *shape: Any, order: Any = "C", copy: bool | None = None) -> Self:
        """Return the elements in a new shape: as a view, if the strides allow."""
        return api.reshape(self, _one_or_many(shape), order, copy=copy)

    def flatten(self, order: Any = "C") -> Self:
        """Return a copy of the elements, as a vector."""
        vector = api.ravel(self, order)
        return vector.copy() if api.may_share_memory(vector, self) else vector

    def transpose(self, *axes: Any) -> Self:
        """Return a view with the axes in the given order, or reversed."""
        return api.permute_dims(self, _one_or_many(axes) if axes else None)

    def conj(self) -> Self:
        """Return the complex conjugates; a real array is its own."""
        return api.conj(self) if api.iscomplexobj(self) else api.asarray(self, copy=False)

    conjugate = conj

    def nonzero(self) -> tuple[Self, ...]:
        """Return the indices of the elements that are not zero."""
        return api.nonzero(self)

    def compress(self, condition: ArrayLike, *args: Any, **kwargs: Any) -> Self:
        """Return the slices for which `condition` is true."""
        return api.compress(condition, self, *args, **kwargs)

    def fill(self, value: Any) -> None:
        """Set every element to `value`."""
        self[...] = value

    def put(self, indices: ArrayLike, values: ArrayLike, mode: str = "raise") -> None:
        """Set the elements at `indices` of the flattened array."""
        api.put(self, indices, values, mode)

    def sort(self, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """Sort in place."""
        api.setitem(self, ..., api.sort(self, axis, *args, **kwargs))

    def partition(self, *args: Any, **kwargs: Any) -> None:
        """Partition in place."""
        api.setitem(self, ..., api.partition(self, *args, **kwargs))

    def matvec(self, v: ArrayLike) -> Self:
        """Return `self @ v`. With `rmatvec`, it lets `scipy.sparse.linalg` take a matrix."""
        return api.matmul(self, v)

    def rmatvec(self, v: ArrayLike) -> Self:
        """Return the product of the conjugate transpose with `v`."""
        return api.matmul(
            api.matrix_transpose(self), api.as_arrays("rmatvec", self, v)[1].conj()
        ).conj()

    def all(self, *args: Any, **kwargs: Any) -> Self:
        """Return whether every element is true."""
        return self._call("all", args, kwargs)

    def any(self, *args: Any, **kwargs: Any) -> Self:
        """Return whether some element is true."""
        return self._call("any", args, kwargs)

    def argmax(self, *args: Any, **kwargs: Any) -> Self:
        """Return the index of the largest element."""
        return self._call("argmax", args, kwargs)

    def argmin(self, *args: Any, **kwargs: Any) -> Self:
        """Return the index of the smallest element."""
        return self._call("argmin", args, kwargs)

    def argpartition(self, *args: Any, **kwargs: Any) -> Self:
        """Return the indices that would partition the array."""
        return api.argpartition(self, *args, **kwargs)

    def argsort(self, *args: Any, **kwargs: Any) -> Self:
        """Return the indices that would sort the array."""
        return api.argsort(self, *args, **kwargs)

    def choose(self, *args: Any, **kwargs: Any) -> Self:
        """Return the choices that the elements name."""
        return api.choose(self, *args, **kwargs)

    def clip(self, *args: Any, **kwargs: Any) -> Self:
        """Return the elements limited to a range."""
        return api.clip(self, *args, **kwargs)

    def cumprod(self, *args: Any, **kwargs: Any) -> Self:
        """Return the running products."""
        return self._call("cumprod", args, kwargs)

    def cumsum(self, *args: Any, **kwargs: Any) -> Self:
        """Return the running sums."""
        return self._call("cumsum", args, kwargs)

    def diagonal(self, *args: Any, **kwargs: Any) -> Self:
        """Return a read-only view of a diagonal."""
        return api.diagonal(self, *args, **kwargs)

    def dot(self, *args: Any, **kwargs: Any) -> Self:
        """Return the product with another array."""
        return api.dot(self, *args, **kwargs)

    def max(self, *args: Any, **kwargs: Any) -> Self:
        """Return the largest element."""
        return self._call("max", args, kwargs)

    def mean(self, *args: Any, **kwargs: Any) -> Self:
        """Return the arithmetic mean."""
        return self._call("mean", args, kwargs)

    def min(self, *args: Any, **kwargs: Any) -> Self:
        """Return the smallest element."""
        return self._call("min", args, kwargs)

    def prod(self, *args: Any, **kwargs: Any) -> Self:
        """Return the product of the elements."""
        return self._call("prod", args, kwargs)

    def ravel(self, *args: Any, **kwargs: Any) -> Self:
        """Return the elements as a vector: a view, if they are contiguous."""
        return self._call("ravel", args, kwargs)

    def repeat(self, *args: Any, **kwargs: Any) -> Self:
        """Return each element repeated."""
        return api.repeat(self, *args, **kwargs)

    def round(self, *args: Any, **kwargs: Any) -> Self:
        """Return the elements rounded."""
        return api.round(self, *args, **kwargs)

    def searchsorted(self, *args: Any, **kwargs: Any) -> Self:
        """Return where values would go in this sorted vector."""
        return self._call("searchsorted", args, kwargs)

    def squeeze(self, *args: Any, **kwargs: Any) -> Self:
        """Return a view without axes of length 1."""
        return self._call("squeeze", args, kwargs)

    def std(self, *args: Any, **kwargs: Any) -> Self:
        """Return the standard deviation."""
        return self._call("std", args, kwargs)

    def sum(self, *args: Any, **kwargs: Any) -> Self:
        """Return the sum."""
        return self._call("sum", args, kwargs)

    def swapaxes(self, *args: Any, **kwargs: Any) -> Self:
        """Return a view with two axes exchanged."""
        return self._call("swapaxes", args, kwargs)

    def take(self, *args: Any, **kwargs: Any) -> Self:
        """Return the elements at some indices."""
        return api.take(self, *args, **kwargs)

    def trace(self, *args: Any, **kwargs: Any) -> Self:
        """Return the sum along a diagonal."""
        return self._call("trace", args, kwargs)

    def var(self, *args: Any, **kwargs: Any) -> Self:
        """Return the variance."""
        return self._call("var", args, kwargs)
