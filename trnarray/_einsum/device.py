"""The device route: each pairwise step is one batched product, read and written in place.

Labels that lie together in memory merge into the product's M, N and K. The other output labels
become batch axes, so most transposes cost nothing. An operand is copied only where that is quicker.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .._array.array import Array
from .._array.dtypes import DType, kind
from .._ops.copy.fill import ZEROS
from .._ops.copy.operations import ASSIGN
from .._ops.elementwise.operations import ADD, ASTYPE, MULTIPLY
from .._ops.matmul import product
from .._ops.matmul.operations import MATMUL
from .._ops.reduce.operations import ANY, SUM
from .._schedule import routes
from .._schedule.dispatch import apply
from .._schedule.op import Op
from .contraction import Contraction, Optimize, analyse
from .labelled import by_stride, grouped, merges, select

MAX_INTERMEDIATE_BYTES = 1 << 30


class Term(NamedTuple):
    """An array with a different label for each axis."""

    array: Array
    labels: str

    def view(self, labels: str) -> Array:
        return routes.restride(self.array, lambda values: select(values, self.labels, labels))

    def matrices(self, groups: Sequence[str]) -> Array:
        return routes.restride(self.array, lambda values: grouped(values, self.labels, groups))

    def order(self, chosen: str | set[str]) -> str:
        return by_stride(self.array._view, self.labels, chosen)

    def merges(self, group: str) -> bool:
        return merges(self.array._view, self.labels, group)


class Executor(NamedTuple):
    """Contracts terms."""

    contraction: Contraction
    dtype: DType
    normwise: bool

    def run(self, operands: Sequence[Array]) -> Array:
        """Return the result, as a new row-major array."""
        contraction = self.contraction
        pending = []
        for x, labels, kept in zip(operands, contraction.inputs, contraction.terms, strict=True):
            term = Term(Term(x, labels).view(kept), kept)
            if x.dtype != self.dtype:
                term = self._apply(ASTYPE, kept, term.array, dtype=self.dtype)
            pending.append(term)
        for step in contraction.steps:
            taken = [pending[at] for at in step.positions]
            pending = [term for at, term in enumerate(pending) if at not in step.positions]
            if len(taken) == 1:
                pending.append(self._summed(taken[0], step.output))
            else:
                pending.append(self._pair(taken[0], taken[1], step.output, in_order=not pending))
        result = pending[0].view(contraction.output)
        if routes.is_dense(result) and not any(routes.shares_buffer(result, x) for x in operands):
            return routes.restride(result, lambda values: values.reshape(-1).reshape(values.shape))
        return self._copied(pending[0], contraction.output).array

    def _new(self, labels: str) -> Term:
        return Term(routes.empty(self.contraction.shape(labels), self.dtype), labels)

    def _apply(self, op: Op, labels: str, /, *operands: Any, **params: Any) -> Term:
        """Run an operation whose result has, in order, the elements that `labels` span."""
        result, shape = apply(op, *operands, **params), self.contraction.shape(labels)
        return Term(routes.restride(result, lambda values: values.reshape(shape)), labels)

    def _copied(self, term: Term, labels: str) -> Term:
        copy = self._new(labels)
        apply(ASSIGN, term.view(labels), out=copy.array)
        return copy

    def _summed(self, term: Term, needed: str) -> Term:
        """Sum over the labels that are not `needed`, and drop those of length 1."""
        labels = "".join(x for x in term.labels if self.contraction.sizes[x] > 1)
        kept = "".join(x for x in labels if x in needed)
        if kept == labels:
            return Term(term.view(labels), labels)
        axis = tuple(at for at, x in enumerate(labels) if x not in needed)
        op, params = (ANY, {}) if kind(self.dtype) == "b" else (SUM, {"dtype": self.dtype})
        return self._apply(op, kept, term.view(labels), axis=axis, keepdims=False, **params)

    def _pair(self, a: Term, b: Term, output: str, in_order: bool) -> Term:
        a, b = self._summed(a, b.labels + output), self._summed(b, a.labels + output)
        output = "".join(x for x in output if x in a.labels + b.labels)
        inner = set(a.labels) - set(output)
        if not inner or set(a.labels) == set(b.labels):  # No matrix is formed.
            labels = a.order(a.labels) if inner else output
            products = self._apply(MULTIPLY, labels, a.view(labels), b.view(labels))
            return self._summed(products, output)
        return routes.quickest(
            list(self._arrangements(a, b, output, inner, in_order)), self, (a, b)
        )

    def _arrangements(
        self, a: Term, b: Term, output: str, inner: set[str], in_order: bool
    ) -> Iterator[Callable[..., Term]]:
        """Yield the ways to form a product: by the order of K, and by which arrays are copied."""
        orders = dict.fromkeys([a.order(inner), b.order(inner)])
        for k, *copies in itertools.product(orders, (False, True), (False, True)):
            if all(copy or x.merges(k) for x, copy in zip((a, b), copies, strict=True)):
                for direct in (
                    (True, False) if in_order and self.dtype in product.DTYPES else (False,)
                ):
                    yield functools.partial(
                        Executor._product,
                        copies=copies,
                        k=k,
                        output=output if in_order else None,
                        direct=direct,
                    )

    def _product(
        self,
        sides: Sequence[Term],
        copies: Sequence[bool],
        k: str,
        output: str | None,
        direct: bool,
    ) -> Term:
        """Sum over `k`. A given `output` order is reached `direct`ly, or by a copy."""
        shared = "".join(x for x in sides[0].order(sides[1].labels) if x not in k)
        own = [side.order(set(side.labels) - set(shared + k)) for side in sides]
        if output:
            wanted = ["".join(x for x in output if x in labels) for labels in own]
            own = [w if copy else o for w, o, copy in zip(wanted, own, copies, strict=True)]
        a, b = (
            self._copied(side, shared + labels + k) if copy else side
            for side, labels, copy in zip(sides, own, copies, strict=True)
        )
        result = self._new(output) if direct and output else None
        m, n = (self._longest_run(labels, x, result) for labels, x in zip(own, (a, b), strict=True))
        batch = "".join(x for x in shared + own[0] + own[1] if x not in m + n)
        left, right = a.matrices([*batch, m, k]), b.matrices([*batch, k, n])
        if result:
            product.multiply_into(result.matrices([*batch, m, n]), left, right)
            return result
        result = self._apply(MATMUL, batch + m + n, left, right, normwise=self.normwise)
        return self._copied(result, output) if output and output != result.labels else result

    def _longest_run(self, labels: str, operand: Term, result: Term | None) -> str:
        """Return consecutive labels to use as one axis: for choice, the contiguous ones."""
        terms = [operand, result] if result else [operand]
        runs = [labels[i:j] for i, j in itertools.combinations(range(len(labels) + 1), 2)]
        return max(
            (run for run in runs if all(term.merges(run) for term in terms)),
            key=lambda run: (
                sum(term.order(term.labels)[-1] in run for term in terms),
                self.contraction.size(run),
            ),
            default="",
        )


def _slicing(contraction: Contraction, dtype: DType) -> tuple[str, int] | None:
    """Return a label to cut, and the length of a slice, if an intermediate would be too large."""
    largest = max(
        (step.output for step in contraction.steps[:-1]), key=contraction.size, default=""
    )
    pieces = -(-contraction.size(largest) * dtype.itemsize // MAX_INTERMEDIATE_BYTES)
    if pieces == 1:
        return None
    # Slices of the output need no summing afterwards.
    sizes = contraction.sizes
    label = max(largest, key=lambda x: (sizes[x] >= pieces and x in contraction.output, sizes[x]))
    return label, max(1, sizes[label] // pieces)


def _cut(x: Array, labels: str, label: str, part: slice) -> Array:
    key: list[Any] = [
        part if one == label and n > 1 else slice(None)
        for one, n in zip(labels, x.shape, strict=True)
    ]
    return routes.restride(x, operator.itemgetter((*key, ...)))


def _unbroadcast(operands: Sequence[Array], contraction: Contraction) -> tuple[Array, ...]:
    """Cut each axis that only repeats to length 1, as long as another operand keeps its length."""
    arrays = list(operands)
    for label, length in contraction.sizes.items():
        holders = [at for at, term in enumerate(contraction.terms) if label in term]
        for at in list(holders) if length > 1 else ():
            labels = contraction.inputs[at]
            steps = [s for x, s in zip(labels, arrays[at].strides, strict=True) if x == label]
            if len(holders) > 1 and not any(steps):
                arrays[at] = _cut(arrays[at], labels, label, slice(1))
                holders.remove(at)
    return tuple(arrays)


def contract(
    *operands: Array, subscripts: str, dtype: DType, optimize: Optimize, normwise: bool = False
) -> Array:
    """Do a whole contraction. `normwise` is that of `matmul`."""
    contraction = analyse(subscripts, tuple(x.shape for x in operands), optimize)
    shape = contraction.shape(contraction.output)
    if 0 in contraction.sizes.values():
        return apply(ZEROS, shape=shape, dtype=dtype)
    operands = _unbroadcast(operands, contraction)
    contraction = analyse(subscripts, tuple(x.shape for x in operands), optimize)
    if not (slicing := _slicing(contraction, dtype)):
        return Executor(contraction, dtype, normwise).run(operands)
    label, length = slicing
    parts = [slice(at, at + length) for at in range(0, contraction.sizes[label], length)]

    def of_part(part: slice) -> Array:
        cut = [
            _cut(x, labels, label, part)
            for x, labels in zip(operands, contraction.inputs, strict=True)
        ]
        return contract(
            *cut, subscripts=subscripts, dtype=dtype, optimize=contraction.path, normwise=normwise
        )

    if label not in contraction.output:
        return functools.reduce(functools.partial(apply, ADD), (of_part(p) for p in parts))
    result = routes.empty(shape, dtype)
    for part in parts:
        routes.copy_into(_cut(result, contraction.output, label, part), of_part(part))
    return result
