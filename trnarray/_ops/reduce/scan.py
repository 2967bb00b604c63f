"""Running sums."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..._array.array import Array
from ..._array.dtypes import BFLOAT16, DType, kind
from ..._context.errors import Declined, Invalid
from ..._schedule import routes
from ..._schedule.op import Op, squares
from ..copy import runs
from ..copy.operations import as_operand, cast, checked, reshaped
from . import folding
from .operations import adds_as_it_is, in_float32, into, sum_dtype, working_dtype

_PASSES = 4.8  # The work of a scan, as a multiple of that of a sum. Integers take more.


def _running_sum(x: Array, axis: int, shape: tuple[int, ...], dtype: DType) -> Array:
    if dtype.kind == "b":
        raise Declined("no kernel accumulates in bool")
    if BFLOAT16 in (x.dtype, dtype) and (wide := working_dtype(dtype)) == np.float32:
        # The chip's own casts may take its subnormals for zero, and a formula's do not.
        x = x if dtype == wide else cast(x, dtype)
        return cast(_running_sum(cast(x, wide), axis, shape, wide), dtype)
    x = x if adds_as_it_is(x.dtype, dtype) else cast(x, dtype)
    folding.require_kernel_dtype(x.dtype, dtype)
    groups = tuple(range(axis)), (axis,), tuple(range(axis + 1, x.ndim))
    in_place = folding.form_of(x, *groups)
    form = in_place or folding.form_of(routes.placeholder(x.shape, x.dtype), *groups)
    assert form
    (outer, length, inner), strides = form
    initial = shape[axis] - length

    result = routes.empty(shape, dtype)
    if initial:
        runs.fill(result, np.zeros((), dtype))
    if not x.size:
        return result
    source, space = x if in_place else runs.copied(x), [outer, length, inner]
    steps = (shape[axis] * inner * (outer > 1), inner, 1)
    if folding.is_whole(source):  # Padding follows, and does no harm to the sums before it.
        lead = int(outer == 1)
        space[lead] = min(
            runs.rounded_up(space[lead]),
            folding.most_that_fit(source, form.shape, strides, lead),
            folding.most_that_fit(result, (outer, shape[axis], inner), steps, lead)
            - lead * initial,
        )
    start = initial * inner * runs.units(result)[1]
    params = routes.constant(np.array([0, start, runs.units(source)[2], 0, 0, 0], np.int32))
    constants = (x.dtype.name, dtype.name), tuple(space), (strides, steps)
    passes = _PASSES if kind(dtype) in "fc" else 3 * _PASSES
    seconds = folding.seconds("scan", form, x.dtype, dtype, passes)
    routes.launch("reduce.scan", [result], [source, params], *constants, seconds=seconds)
    return result


def scan_by(
    scanner: Callable[[Array, int, tuple[int, ...], DType], Array],
    x: Any,
    *,
    axis: Any,
    dtype: DType | None,
    include_initial: bool,
    out: Array | None = None,
) -> Array:
    """The device route of a scan. `scanner` takes the axis, and the result's shape and dtype."""
    x = as_operand(x)
    x = x if x.ndim else reshaped(x, (1,))
    if axis is None and x.ndim > 1:
        raise Invalid("an axis is needed")
    with checked():
        at = normalize_axis_index(axis or 0, x.ndim)
    shape = tuple(n + (bool(include_initial) and one == at) for one, n in enumerate(x.shape))
    return into(out, scanner(x, at, shape, sum_dtype(x.dtype, dtype)))


CUMULATIVE_SUM = Op(
    "cumulative_sum",
    in_float32(np.cumulative_sum),
    functools.partial(scan_by, _running_sum),
    sample=squares(1, axis=1, dtype=None, include_initial=False),
    order="host",
)
