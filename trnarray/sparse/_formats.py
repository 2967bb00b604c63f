"""The four formats."""

from typing import Any

from numpy.typing import DTypeLike

from .._array.array import Array
from ._array import by_scipy, in_place, sparray


class _Compressed(sparray):
    @property
    def indices(self) -> Array:
        """The index of each value along the axis that is not compressed. Read-only."""
        return self._indices(self._matrix.indices)

    @property
    def indptr(self) -> Array:
        """Where each row, or in CSC each column, starts among the values. Read-only."""
        return self._indices(self._matrix.indptr)

    @property
    def has_sorted_indices(self) -> bool:
        """Whether the indices rise within each row or column."""
        return bool(self._matrix.has_sorted_indices)

    sort_indices = in_place("sort_indices")
    sorted_indices = by_scipy("sorted_indices")


class csr_array(_Compressed):
    """A sparse array in compressed rows.

    It is made from a dense or sparse array, a shape, `(data, (rows, columns))` or
    `(data, indices, indptr)`.

    >>> a = xp.sparse.csr_array(([2.0, 3.0], ([0, 1], [1, 0])), shape=(2, 2))
    >>> a @ xp.asarray([1.0, 10.0])
    Array([20.,  3.])
    """

    __module__ = "trnarray.sparse"
    format = "csr"


class csc_array(_Compressed):
    """A sparse array in compressed columns. It is made as a `csr_array` is."""

    __module__ = "trnarray.sparse"
    format = "csc"


class bsr_array(_Compressed):
    """A sparse array in compressed rows of dense blocks. It is made as a `csr_array` is."""

    __module__ = "trnarray.sparse"
    format = "bsr"

    def __init__(
        self,
        arg1: Any,
        shape: tuple[int, ...] | None = None,
        dtype: DTypeLike | None = None,
        copy: bool | None = None,
        blocksize: tuple[int, int] | None = None,
        *,
        device: str | None = None,
    ) -> None:
        self._build(arg1, shape, dtype, device, blocksize=blocksize)
        if copy is False:
            self._share(arg1)

    @property
    def blocksize(self) -> tuple[int, int]:
        """The shape of a block."""
        return self._matrix.blocksize

    def transpose(self, axes: tuple[int, ...] | None = None, copy: bool = False) -> sparray:
        """Return a transposed copy."""
        return self._call("transpose", axes)


class coo_array(sparray):
    """A sparse array as a list of values and their coordinates, in which duplicates add up.

    It is made from a dense or sparse array, a shape, or `(data, (rows, columns))`.
    """

    __module__ = "trnarray.sparse"
    format = "coo"

    @property
    def coords(self) -> tuple[Array, ...]:
        """The index of each value along each axis. Read-only."""
        return tuple(map(self._indices, self._matrix.coords))

    @property
    def row(self) -> Array:
        """The row of each value. Read-only."""
        return self._indices(self._matrix.row)

    @property
    def col(self) -> Array:
        """The column of each value. Read-only."""
        return self._indices(self._matrix.col)
