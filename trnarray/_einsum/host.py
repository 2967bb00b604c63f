"""The host route: each pairwise step is one BLAS call where it can be."""

import math
from typing import Any

import numpy as np

from .._array.dtypes import DType, Values, kind
from .contraction import Contraction, Optimize, analyse
from .labelled import by_stride, grouped, select

TINY = 4096  # Up to this many terms, NumPy's plain loop is quicker than any plan.
_MIN_BLAS_WORK = 512  # Multiply-adds that repay one call in a batch.

Term = tuple[Values, str]


def _loop(terms: list[Term], output: str) -> Values:
    """Use NumPy's own loop, whose labels are the integers below 52."""
    numbers = {x: at for at, x in enumerate(dict.fromkeys("".join(term[1] for term in terms)))}
    arguments: list[Any] = [x for v, labels in terms for x in (v, [numbers[i] for i in labels])]
    return np.asarray(np.einsum(*arguments, [numbers[x] for x in output]))


def _pair(left: Term, right: Term, output: str, contraction: Contraction) -> Term:
    sides = []
    last = next((x for x in reversed(output) if (x in left[1]) != (x in right[1])), None)
    if last and last in left[1]:  # The product then comes out in the order of the output.
        left, right = right, left
    for (values, labels), (_, other) in ((left, right), (right, left)):
        kept = "".join(x for x in labels if x in other or x in output)
        sides.append((values if kept == labels else _loop([(values, labels)], kept), kept))
    (a, a_labels), (b, b_labels) = sides
    larger = max(sides, key=lambda side: side[0].size)
    shared = set(a_labels) & set(b_labels)
    inner, batch = (
        by_stride(*larger, shared - set(output)),
        by_stride(*larger, shared & set(output)),
    )
    rows, columns = (by_stride(*side, set(side[1]) - shared) for side in sides)
    if not inner:
        return np.multiply(select(a, a_labels, output), select(b, b_labels, output)), output
    if kind(a.dtype) in "biu" or (
        batch and contraction.size(rows + inner + columns) < _MIN_BLAS_WORK
    ):
        return _loop(sides, output), output
    a, b = (
        grouped(a, a_labels, [*batch, rows, inner]),
        grouped(b, b_labels, [*batch, inner, columns]),
    )
    labels = batch + rows + columns
    return np.matmul(a, b).reshape(contraction.shape(labels)), labels


def contract(*operands: Values, subscripts: str, dtype: DType, optimize: Optimize) -> Any:
    """Return a row-major `numpy.einsum(subscripts, *operands)`, computed in `dtype`."""
    if kind(dtype) == "f" and dtype.itemsize == 2:  # As on the chip, sum in float32.
        narrow = [x.astype(dtype, copy=False) for x in operands]
        wide = np.dtype(np.float32)
        return contract(*narrow, subscripts=subscripts, dtype=wide, optimize=optimize).astype(dtype)
    contraction = analyse(subscripts, tuple([x.shape for x in operands]), optimize)
    if math.prod(contraction.sizes.values()) <= TINY and len(operands) < 32:
        cast = [x.astype(dtype, copy=False) for x in operands]
        return np.asarray(np.einsum(subscripts, *cast), order="C")
    pending = [
        (select(x, labels, term).astype(dtype, copy=False), term)
        for x, labels, term in zip(operands, contraction.inputs, contraction.terms, strict=True)
    ]
    for step in contraction.steps:
        taken = [pending[at] for at in step.positions]
        pending = [term for at, term in enumerate(pending) if at not in step.positions]
        if len(taken) == 1:
            pending.append((_loop(taken, step.output), step.output))
        else:
            pending.append(_pair(taken[0], taken[1], step.output, contraction))
    result = select(np.asarray(pending[0][0]), pending[0][1], contraction.output)
    return np.asarray(result, order="C")
