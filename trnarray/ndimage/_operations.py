"""The table entries of the filters, and their host route."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import DType, Values
from .._schedule.op import Op, Sample, Sampler
from ._passes import Pass, scipys

_LINE_WORK = 8  # What SciPy spends on an element in each pass, as a number of weights.


def _on_host(x: Values, *, passes: Sequence[Pass], cval: float, dtype: DType) -> Values:
    out = np.empty(x.shape, dtype)
    for name, axis, window, origins, mode, values in passes:
        if axis is not None:
            scipys(f"{name}1d")(x, values or window[axis], axis, out, mode, cval, origins[axis])
        else:
            array = {"weights" if name == "correlate" else "footprint": np.reshape(values, window)}
            scipys(name)(x, **array, output=out, mode=mode, cval=cval, origin=origins)
        x = out
    return out


def _on_device(x: Array, *, passes: Sequence[Pass], cval: float, dtype: DType) -> Array:
    from . import _route  # `cpu` never needs it.

    return _route.run(x, passes, cval, dtype)


def _work(x: Any, *, passes: Sequence[Pass], **params: Any) -> float:
    return math.prod(x.shape) * sum(_LINE_WORK + len(each.values) for each in passes)


def _op(name: str, *values: float) -> Op:
    def sample(make: Sampler) -> Sample:
        passes = tuple(
            Pass(name, axis, window, (0, 0), "reflect", values)
            for axis, window in enumerate([(3, 1), (1, 3)])
        )
        return (make(),), {"passes": passes, "cval": 0.0, "dtype": make.dtype}

    return Op(f"ndimage.{name}", _on_host, _on_device, work=_work, sample=sample)


OPS = {
    "correlate": _op("correlate", 0.3, 0.4, 0.3),
    **{name: _op(name) for name in ("uniform_filter", "minimum_filter", "maximum_filter")},
}
