"""Functions that make sparse arrays. They have SciPy's arguments, and `device`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike

from .._array.array import Array
from .._functions.hosted import leaves, map_leaves
from ._array import device_of, for_scipy, from_scipy, sparray
from ._formats import coo_array


def eye_array(
    m: int,
    n: int | None = None,
    *,
    k: int = 0,
    dtype: DTypeLike = float,
    format: str | None = None,
    device: str | None = None,
) -> sparray:
    """Return an `m` by `n` array with ones on diagonal `k`. The default format is CSR."""
    matrix = scipy.sparse.eye_array(m, n, k=k, dtype=dtype, format="csr")
    return from_scipy(matrix, device_of("eye_array", device=device)).asformat(format)


def diags_array(
    diagonals: Any,
    /,
    *,
    offsets: Any = 0,
    shape: tuple[int, int] | None = None,
    format: str | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> sparray:
    """Return the array with these `diagonals` at `offsets`. The default format is CSR.

    Without `dtype`, integers become float64, as in SciPy up to 1.18.

    >>> xp.sparse.diags_array([-1, 2, -1], offsets=[-1, 0, 1], shape=(3, 3)).toarray()
    Array([[ 2., -1.,  0.],
           [-1.,  2., -1.],
           [ 0., -1.,  2.]])
    """
    target, values = device_of("diags_array", diagonals, device=device), for_scipy(diagonals)
    if dtype is None:
        is_ragged = isinstance(values, list | tuple) and np.ndim(for_scipy(offsets))
        dtype = np.common_type(*map(np.atleast_1d, values if is_ragged else [values]))
    matrix = scipy.sparse.diags_array(values, offsets=for_scipy(offsets), shape=shape, dtype=dtype)
    return from_scipy(matrix, target).asformat(format)


def random_array(
    shape: tuple[int, ...],
    *,
    density: float = 0.01,
    format: str = "coo",
    dtype: DTypeLike | None = None,
    rng: Any = None,
    data_sampler: Any = None,
    device: str | None = None,
) -> sparray:
    """Return an array with random values in random places: for a seed, the same as SciPy's.

    `rng` is a seed, or a generator of NumPy's or trnarray's.
    """
    if hasattr(rng, "integers") and not isinstance(rng, np.random.Generator):
        rng = rng.integers(1 << 62, size=4).tolist()
    sampler = data_sampler and (lambda size: np.array(data_sampler(size=size)))
    matrix = scipy.sparse.random_array(
        shape, density=density, dtype=dtype, rng=rng, data_sampler=sampler
    )
    return from_scipy(matrix, device_of("random_array", device=device)).asformat(format)


def kron(A: Any, B: Any, format: str | None = None) -> sparray:
    """Return the Kronecker product of two arrays, sparse or dense."""
    device = device_of("kron", A, B)
    factors = (coo_array(x, device=device).to_scipy() for x in (A, B))
    # Without a format SciPy may choose BSR, and store the zeros of `B`.
    return from_scipy(scipy.sparse.kron(*factors, format="coo"), device).asformat(format)


def _assembled(
    function: Callable[..., Any], blocks: Any, format: str | None, **options: Any
) -> Any:
    """Return what SciPy's `function` makes of nested lists of sparse or dense blocks."""
    given = leaves(blocks)
    device = device_of(function.__name__, *given)

    def converted(block: Any) -> Any:
        is_dense = isinstance(block, Array | np.ndarray)
        return scipy.sparse.coo_array(for_scipy(block)) if is_dense else for_scipy(block)

    return from_scipy(function(map_leaves(converted, blocks), **options), device).asformat(format)


def vstack(blocks: Any, format: str | None = None, dtype: DTypeLike | None = None) -> sparray:
    """Return the arrays one below the other."""
    return _assembled(scipy.sparse.vstack, list(blocks), format, dtype=dtype)


def hstack(blocks: Any, format: str | None = None, dtype: DTypeLike | None = None) -> sparray:
    """Return the arrays side by side."""
    return _assembled(scipy.sparse.hstack, list(blocks), format, dtype=dtype)


def block_array(
    blocks: Any, *, format: str | None = None, dtype: DTypeLike | None = None
) -> sparray:
    """Return the array that is made of rows of blocks, where None stands for zeros."""
    return _assembled(scipy.sparse.block_array, list(map(list, blocks)), format, dtype=dtype)


def block_diag(mats: Any, format: str | None = None, dtype: DTypeLike | None = None) -> sparray:
    """Return the array that has these blocks along its diagonal."""
    return _assembled(scipy.sparse.block_diag, list(mats), format, dtype=dtype)


def kronsum(A: Any, B: Any, format: str | None = None) -> sparray:
    """Return the Kronecker sum of two square arrays."""
    device = device_of("kronsum", A, B)
    terms = (coo_array(x, device=device).to_scipy() for x in (A, B))
    return from_scipy(scipy.sparse.kronsum(*terms), device).asformat(format)


def tril(A: Any, k: int = 0, format: str | None = None) -> sparray:
    """Return the entries on and below diagonal `k`."""
    return _assembled(scipy.sparse.tril, coo_array(A), format, k=k)


def triu(A: Any, k: int = 0, format: str | None = None) -> sparray:
    """Return the entries on and above diagonal `k`."""
    return _assembled(scipy.sparse.triu, coo_array(A), format, k=k)


def find(A: Any) -> tuple[Array, Array, Array]:
    """Return the rows, the columns and the values of the entries that are not zero."""
    matrix = coo_array(A)
    return from_scipy(scipy.sparse.find(matrix.to_scipy()), matrix.device)
