"""A filter as a sequence of passes, each of which is one of SciPy's primitive filters."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.ndimage

from .._array.array import Array
from .._array.dtypes import DType, Values
from .._schedule.op import Op, Sample, Sampler

_LINE_WORK = 8  # What SciPy spends on an element in each pass, as a number of weights.


class Pass(NamedTuple):
    """A window along one `axis`, or over all axes if that is None.

    `name` is "correlate", "uniform_filter", "minimum_filter" or "maximum_filter". `values` are the
    weights or the footprint, flattened, and there are none for a full window.
    """

    name: str
    axis: int | None
    window: tuple[int, ...]
    origins: tuple[int, ...]
    mode: str
    values: tuple[float, ...] = ()


def scipys(name: str) -> Callable[..., Any]:
    """Return SciPy's function, without the wrapper that SCIPY_ARRAY_API=1 gives it."""
    return inspect.unwrap(getattr(scipy.ndimage, name))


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
