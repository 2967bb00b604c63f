"""Reading and writing at indices that are data.

A `key` is an index tuple with `SLOT` in the place of each index array, and the arrays follow as
operands.
"""

from typing import Any

import numpy as np

from .._core.dtypes import Values
from .._core.op import Op, Sampler

SLOT = "array"


def _filled(key: tuple[Any, ...], indices: tuple[Values, ...]) -> tuple[Any, ...]:
    arrays = iter(indices)
    return tuple(next(arrays) if item is SLOT else item for item in key)


def _gather(x: Values, *indices: Values, key: tuple[Any, ...]) -> Any:
    return x[_filled(key, indices)]


def _scatter(value: Any, *indices: Values, key: tuple[Any, ...], out: Values) -> None:
    out[_filled(key, indices)] = value


def _rows(make: Sampler) -> Values:
    return make.rng.permutation(make.n)


GATHER = Op(
    "indexing by arrays", _gather, sample=lambda make: ((make(), _rows(make)), {"key": (SLOT,)})
)
SCATTER = Op(
    "assignment by arrays",
    _scatter,
    sample=lambda make: ((1, make() != make()), {"key": (SLOT,), "out": make()}),
    overwrites=False,
)
TAKE = Op("take", np.take, sample=lambda make: ((make(), _rows(make)), {"axis": 0}))
TAKE_ALONG_AXIS = Op(
    "take_along_axis",
    np.take_along_axis,
    sample=lambda make: ((make(), _rows(make)[None]), {"axis": 1}),
)
