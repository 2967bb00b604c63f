"""Views of arrays whose axes have labels."""

import itertools
import math
from collections.abc import Collection, Sequence

from numpy.lib.stride_tricks import as_strided

from .._array.dtypes import Values


def select(values: Values, labels: str, kept: str) -> Values:
    """Return a view with an axis for each label of `kept`.

    A repeated label gives its diagonal, one that `values` lacks a new axis of length 1, and one
    that is not kept must have length 1.
    """
    axes = [[at for at, label in enumerate(labels) if label == wanted] for wanted in kept]
    shape = [values.shape[same[0]] if same else 1 for same in axes]
    return as_strided(values, shape, [sum(values.strides[at] for at in same) for same in axes])


def grouped(values: Values, labels: str, groups: Sequence[str]) -> Values:
    """Return `values` with an axis for each group of labels: as a view, if the strides allow."""
    ordered = select(values, labels, "".join(groups))
    lengths = iter(ordered.shape)
    return ordered.reshape([math.prod([next(lengths) for _ in group]) for group in groups])


def by_stride(values: Values, labels: str, chosen: Collection[str]) -> str:
    """Return the `chosen` labels in the order in which they lie in memory, outermost first."""
    present = [label for label in labels if label in chosen]
    return "".join(sorted(present, key=lambda label: -abs(values.strides[labels.index(label)])))


def merges(values: Values, labels: str, group: str) -> bool:
    """Return whether the axes of `group`, in that order, can be viewed as one."""
    axes = [labels.index(label) for label in group]
    return all(
        values.strides[outer] == values.strides[inner] * values.shape[inner]
        for outer, inner in itertools.pairwise(axes)
    )
