"""`einsum` and `multi_einsum`."""

import operator
import string
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._array.array import Array
from .._array.dtypes import DType, Values, as_dtype
from .._context.context import CONTEXT
from .._functions.conversion import as_arrays, asarray
from .._ops.copy.operations import ASSIGN
from .._runtime.device import CPU
from .._schedule import routes
from .._schedule.dispatch import apply, view
from .._schedule.op import Op, Sample, Sampler
from .._schedule.placement import fast_path_limits
from . import host, memory_order
from .contraction import Optimize, analyse, as_optimize, split_arguments
from .labelled import select

_READ, _WRITE = 32, 128  # What moving an element costs the host, in arithmetic operations.


def _work(*operands: Any, subscripts: str, dtype: DType, optimize: Optimize) -> float:
    contraction = analyse(subscripts, tuple(x.shape for x in operands), optimize)
    moved = sum(
        _READ * sum(map(contraction.size, step.inputs)) + _WRITE * contraction.size(step.output)
        for step in contraction.steps
    )
    return contraction.flops + moved


def _sample(make: Sampler) -> Sample:
    return (make(), make()), {"subscripts": "ij,kj->ki", "dtype": make.dtype, "optimize": "auto"}


def _on_device(*operands: Array, **params: Any) -> Array:
    from . import device  # `cpu` never needs it.

    return device.contract(*operands, **params)


def _columns(operands: Sequence[Any], count: int) -> list[Sequence[Any]]:
    """Return, for each operand of the expression, its array in each of `count` contractions."""
    each = len(operands) // count
    return [operands[at::each] for at in range(each)]


def _many_on_host(*operands: Values, count: int, **params: Any) -> list[Any]:
    return [host.contract(*row, **params) for row in zip(*_columns(operands, count), strict=True)]


def _stacked(arrays: Sequence[Array]) -> Array | None:
    """Return equally spaced views of one storage as one view, with a new first axis."""
    first, layouts = arrays[0], [routes.layout(x) for x in arrays]
    step = layouts[1].offset - layouts[0].offset
    for at, (x, layout) in enumerate(zip(arrays, layouts, strict=True)):
        expected = layouts[0]._replace(offset=layouts[0].offset + at * step)
        if not routes.shares_buffer(x, first) or layout != expected:
            return None
    shape, strides = (len(arrays), *first.shape), (step, *first.strides)
    return routes.restride(first, lambda v: np.lib.stride_tricks.as_strided(v, shape, strides))


def _many_on_device(*operands: Array, count: int, subscripts: str, **params: Any) -> list[Array]:
    """Do contractions of equal shapes as one, with a further label that counts them."""
    columns = _columns(operands, count)
    label = next(x for x in string.ascii_letters if x not in subscripts)
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not arrow:
        once = sorted(x for x in inputs if x.isalpha() and inputs.count(x) == 1)
        output = "..." + "".join(once)
    batched = ",".join(label + term for term in inputs.split(",")) + f"->{label}{output}"
    rows = [operator.itemgetter((row, ...)) for row in range(count)]

    def joined(column: Sequence[Array]) -> Array:
        if (stack := _stacked(column)) is not None:
            return stack
        stack = routes.empty((count, *column[0].shape), column[0].dtype)
        places = (routes.restride(stack, row) for row in rows)
        return routes.join(stack, list(zip(places, column, strict=True)))

    results = _on_device(*map(joined, columns), subscripts=batched, **params)
    return [routes.restride(results, row) for row in rows]


def _many_work(*operands: Any, count: int, **params: Any) -> float:
    return count * _work(*operands[: len(operands) // count], **params)


def _many_sample(make: Sampler) -> Sample:
    operands, params = _sample(make)
    return (*operands, make(), make()), {**params, "count": 2}


EINSUM = Op("einsum", host.contract, _on_device, work=_work, sample=_sample)
MULTI_EINSUM = Op(
    "multi_einsum", _many_on_host, _many_on_device, work=_many_work, sample=_many_sample
)
TINY = Op("einsum of a few elements", lambda *x, subscripts: np.einsum(subscripts, *x))
RELABEL = Op("einsum without a sum", select, scalars=False)


def result_dtype(
    dtypes: Sequence[DType], dtype: DTypeLike | None = None, casting: Any = "safe"
) -> DType:
    """Return the dtype in which operands are contracted."""
    if dtype is None:
        return dtypes[0] if dtypes.count(dtypes[0]) == len(dtypes) else np.result_type(*dtypes)
    chosen = as_dtype(dtype)
    for given in dtypes:
        if not np.can_cast(given, chosen, casting):
            raise TypeError(
                f"einsum: the rule {casting!r} does not let {given} be cast to {chosen}"
            )
    return chosen


def _is_tiny(operands: Sequence[Any]) -> bool:
    """Return whether these are arrays so small that looking up a plan would show."""
    terms = 1
    for x in operands:
        if type(x) is not Array or not x._storage.is_plain or x._view.itemsize == 2:
            return False
        terms *= x._view.size
    return (
        terms <= host.TINY
        and 1 < len(operands) < 32
        and not CONTEXT.get().tracer
        and (operands[0].device is CPU or fast_path_limits()[1] >= 0)
    )


def einsum(
    *arguments: Any,
    out: Any = None,
    dtype: DTypeLike | None = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = False,
) -> Array:
    """Sum products of elements over the labels that the output lacks, as `numpy.einsum` does.

    The order of contraction is always optimised; `optimize` may name one of opt_einsum's searches
    or give a path. With one operand and nothing to sum, the result is a view.

    >>> a = xp.asarray([[1, 2], [3, 4]])
    >>> xp.einsum("ij,jk->ki", a, a).tolist()
    [[7, 15], [10, 22]]
    """
    subscripts, operands = split_arguments(arguments)
    if not operands:
        raise ValueError("einsum: needs at least one operand")
    if out is dtype is None and order == "K" and optimize is False and _is_tiny(operands):
        try:
            return apply(TINY, *operands, subscripts=subscripts)
        except ValueError:
            pass  # The long way explains it better.
    if not all([type(x) is Array for x in operands]):
        operands = as_arrays("einsum", *operands)
    if out is not None and not isinstance(out, Array | np.ndarray):
        raise TypeError(f"einsum: out must be an array, not {type(out).__name__}")
    if (order := (order or "K").upper()) not in ("C", "F", "A", "K"):
        raise ValueError(f"einsum: order must be 'C', 'F', 'A' or 'K', not {order!r}")
    dtypes = [x.dtype for x in operands]
    if out is not None and dtype is None:
        dtypes.append(out.dtype)
    dtype, optimize = result_dtype(dtypes, dtype, casting), as_optimize(optimize)
    contraction = analyse(subscripts, tuple([x.shape for x in operands]), optimize)
    output = stored = contraction.output
    if out is None:
        is_view = len(operands) == 1 and dtype == dtypes[0] and not contraction.flops
        if is_view and output and operands[0].size:
            return view(RELABEL, operands[0], contraction.inputs[0], output)
        stored = memory_order.outermost_first(contraction, operands, order)
    if stored != output:
        subscripts = memory_order.spelled(contraction, stored)
    result: Array = apply(EINSUM, *operands, subscripts=subscripts, dtype=dtype, optimize=optimize)
    if out is not None:
        if out.shape != result.shape:
            raise ValueError(f"einsum: out has the shape {out.shape}, not {result.shape}")
        result_dtype([dtype], out.dtype, casting)
        return apply(ASSIGN, result, out=out)
    return result if stored == output else view(RELABEL, result, stored, output)


def multi_einsum(*contractions: Sequence[Any]) -> list[Array]:
    """Return the results of several `(subscripts, *operands)`, in order.

    An operand that occurs several times is uploaded once, and contractions with the same
    subscripts, shapes and dtypes run together.

    >>> a, b = xp.eye(2), xp.ones((2, 2))
    >>> [float(x) for x in xp.multi_einsum(("ij,ij", a, b), ("ij,ij", b, b), ("ii", a))]
    [2.0, 4.0, 2.0]
    """
    if not all(isinstance(one, tuple | list) for one in contractions):
        raise TypeError("multi_einsum: each argument must be a tuple of subscripts and operands")
    calls = [split_arguments(one) for one in contractions]
    given = {id(x): x for _, operands in calls for x in operands}
    # An ndarray is copied, so that its one upload serves every contraction.
    arrays = {
        key: x
        if isinstance(given[key], Array) or x.device is CPU
        else asarray(given[key], device=x.device)
        for key, x in zip(given, as_arrays("multi_einsum", *given.values()), strict=True)
    }
    groups: dict[tuple[Any, ...], dict[int, list[Array]]] = {}
    for at, (subscripts, operands) in enumerate(calls):
        row = [arrays[id(x)] for x in operands]
        groups.setdefault((subscripts, *((x.shape, x.dtype) for x in row)), {})[at] = row
    results: dict[int, Array] = {}
    for (subscripts, *_), rows in groups.items():
        first = next(iter(rows.values()))
        if len(rows) == 1 or len(first) < 2:
            results |= {at: einsum(subscripts, *row) for at, row in rows.items()}
            continue
        analyse(subscripts, tuple(x.shape for x in first), "auto")  # Errors name the user's labels.
        together = apply(
            MULTI_EINSUM,
            *(x for row in rows.values() for x in row),
            count=len(rows),
            subscripts=subscripts,
            dtype=result_dtype([x.dtype for x in first]),
            optimize="auto",
        )
        results |= zip(rows, together, strict=True)
    return [results[at] for at in range(len(calls))]
