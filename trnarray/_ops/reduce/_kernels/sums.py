"""Sums and dot products: pairwise in float32, wide for float64, and exact for integers."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import nki.isa as nisa
import nki.language as nl

from ...._numbers.float32 import isfinite
from ...._numbers.graph import Float, Small, select
from ...._numbers.pairs import two_sum
from ...._tiles.basics import Tensor
from ...._tiles.compute import compute
from . import dot, wide
from .box import Box, Fold, Planes, copy, parts_of

_MIN_GRIDDED = 8  # From here on, NumPy too has an order of its own.


class Sum(Fold):
    """A fold with an addition of two partial results, which is what a scan needs too."""

    scan_span = 16
    """The length of the runs that a scan adds one element after another."""

    nests = False
    """Whether a scan keeps the sums of its stages apart. `merge` then adds in the scan's order."""

    def read(self, elements_sb: Tensor) -> Planes:
        """Return each element as a partial result."""
        raise NotImplementedError

    def add(self, a: Planes, b: Planes) -> Planes:
        raise NotImplementedError

    def add_into(self, out: Planes, a: Planes, b: Planes) -> None:
        for plane, total in zip(out, self.add(a, b), strict=True):
            copy(plane, total)

    def write_sum(self, terms: Sequence[Planes], out_sb: Tensor) -> None:
        """Add partial results from the first on, and `write` them."""
        self.write(self.settled(functools.reduce(self.add, terms)), out_sb)

    def settled(self, planes: Planes) -> Planes:
        """Return partial results in the form in which they are stored."""
        return planes

    def first(self, elements: Sequence[Tensor], box: Box) -> Planes:
        return self.merge(self.read(box.masked(elements[0])), box)

    def merge(self, planes: Planes, box: Box) -> Planes:
        return self.settled(box.pairwise(self.add, planes))


def _add_each(a: Planes, b: Planes) -> Planes:
    return [compute(operator.add, x, y)[0] for x, y in zip(a, b, strict=True)]


class SingleScan(Sum):
    """Floats of up to 32 bits, and complex64, in plain float32."""

    span, nests = 256, True

    def __init__(self, components: int) -> None:
        self.planes, self.room = [nl.float32] * components, 4096 // components
        self.cost = 20 * components

    def read(self, elements_sb: Tensor) -> Planes:
        return parts_of(elements_sb)

    add = staticmethod(_add_each)

    def add_into(self, out: Planes, a: Planes, b: Planes) -> None:
        for plane, x, y in zip(out, a, b, strict=True):
            nisa.tensor_tensor(dst=plane, data1=x, data2=y, op=nl.add, engine=nisa.engine.vector)

    def write_sum(self, terms: Sequence[Planes], out_sb: Tensor) -> None:
        if len(terms) == 1:
            self.write(terms[0], out_sb)
        else:
            self.add_into(parts_of(out_sb), functools.reduce(self.add, terms[:-1]), terms[-1])

    def merge(self, planes: Planes, box: Box) -> Planes:
        terms = ([box.at(plane, position) for plane in planes] for position in range(box.length))
        totals = functools.reduce(_add_each, terms)
        return [total.reshape((box.height, box.results)) for total in totals]

    def write(self, planes: Planes, out_sb: Tensor) -> None:
        for part, plane in zip(parts_of(out_sb), planes, strict=True):
            copy(part, plane)


def _from_zero(x: Float) -> Float:
    return x + 0.0  # NumPy's sums start from +0, and so are never -0.


def _uncompensated(x: Float) -> tuple[Float, Float]:
    return _from_zero(x), Float.of(0.0)


def _add_compensated(a: Float, a_error: Float, b: Float, b_error: Float) -> tuple[Float, Float]:
    total, error = two_sum(a, b)
    return total, a_error + b_error + error


def _corrected(total: Float, error: Float) -> Float:
    return total + select(isfinite(error), error, 0.0)


def _twos(planes: Planes) -> list[Planes]:
    return [planes[at : at + 2] for at in range(0, len(planes), 2)]


class SingleSum(SingleScan):
    """Plain pairwise sums in the first stage. The later ones are short, and keep their errors."""

    def __init__(self, components: int) -> None:
        super().__init__(components)
        self.planes = [nl.float32] * 2 * components

    def terms(self, elements: Sequence[Tensor], box: Box) -> Planes:
        """Return a plane for each component of what is added."""
        return parts_of(box.masked(elements[0]))

    def first(self, elements: Sequence[Tensor], box: Box) -> Planes:
        totals = box.pairwise(_add_each, self.terms(elements, box))
        return [plane for total in totals for plane in compute(_uncompensated, total)]

    def only(self, elements: Sequence[Tensor], box: Box, out_sb: Tensor) -> None:
        totals = box.pairwise(_add_each, self.terms(elements, box))
        super().write([compute(_from_zero, total)[0] for total in totals], out_sb)

    def merge(self, planes: Planes, box: Box) -> Planes:
        def add(a: Planes, b: Planes) -> Planes:
            pairs = zip(_twos(a), _twos(b), strict=True)
            return [plane for x, y in pairs for plane in compute(_add_compensated, *x, *y)]

        return box.pairwise(add, planes)

    def write(self, planes: Planes, out_sb: Tensor) -> None:
        super().write([compute(_corrected, *pair)[0] for pair in _twos(planes)], out_sb)


def _conjugate_product(a: Float, b: Float, c: Float, d: Float) -> tuple[Float, Float]:
    return a * c + b * d, a * d - b * c


def _squares(a: Float, b: Float) -> Float:
    return a * a + b * b


class SingleDot(SingleSum):
    """With one operand, the sum of its squared magnitudes."""

    def terms(self, elements: Sequence[Tensor], box: Box) -> Planes:
        parts = [part for tile in elements for part in parts_of(box.masked(tile))]
        if elements[0].shape[2] == 1:
            return compute(operator.mul, parts[0], parts[-1])
        return compute(_squares if len(parts) == 2 else _conjugate_product, *parts)


def _doubles(elements_sb: Tensor) -> list[Tensor]:
    return [elements_sb[:, :, at : at + 2] for at in range(0, elements_sb.shape[2], 2)]


def _fours(planes: Planes) -> list[Planes]:
    return [planes[at : at + 4] for at in range(0, len(planes), 4)]


class WideScan(Sum):
    """float64 and complex128, added in pairs."""

    span, first_span, scan_span = 64, 32, 8

    def __init__(self, components: int) -> None:
        self.planes, self.room = [nl.float32] * 4 * components, 2048 // components
        self.cost = 150 * components

    def read(self, elements_sb: Tensor) -> Planes:
        return [
            plane
            for words in _doubles(elements_sb)
            for plane in compute(
                wide.from_double, *parts_of(words), *parts_of(words.view(nl.uint16))[:2]
            )
        ]

    def add(self, a: Planes, b: Planes) -> Planes:
        pairs = zip(_fours(a), _fours(b), strict=True)
        return [plane for x, y in pairs for plane in compute(wide.add, *x, *y)]

    def write(self, planes: Planes, out_sb: Tensor) -> None:
        for number, words in zip(_fours(planes), _doubles(out_sb), strict=True):
            compute(wide.to_double, *number, out=parts_of(words))


class WideSum(WideScan):
    """Runs are added on common grids, unless they are so short that each term should count."""

    first_span = dot.SPAN

    def first(self, elements: Sequence[Tensor], box: Box) -> Planes:
        if box.length < _MIN_GRIDDED:
            return super().merge(self.read(box.masked(elements[0])), box)
        return [plane for x in _doubles(box.masked(elements[0])) for plane in dot.total(x, box)]

    def merge(self, planes: Planes, box: Box) -> Planes:
        return [plane for number in _fours(planes) for plane in dot.merge(number, box)]


class WideDot(WideSum):
    """With one operand, the sum of its squared magnitudes."""

    def first(self, elements: Sequence[Tensor], box: Box) -> Planes:
        operands = [_doubles(box.masked(tile)) for tile in elements]
        x, y = operands[0], operands[-1]
        real = functools.reduce(self.add, (dot.dot(a, b, box) for a, b in zip(x, y, strict=True)))
        if len(self.planes) == 4:
            return real
        return real + self.add(dot.dot(x[0], y[1], box), dot.dot(x[1], y[0], box, negate=True))


def _truth(sign_bits: int, *parts: Any) -> Small:
    """Return whether any bit is set but those of `sign_bits`, which has one for each part."""
    masked = (x & 0x7FFFFFFF if sign_bits >> at & 1 else x for at, x in enumerate(parts))
    return functools.reduce(operator.or_, masked).small != 0


def _half_truth(x: Small) -> Small:
    return x.field(0, 15) != 0


def is_nonzero(elements_sb: Tensor, dtype: str) -> Tensor:
    """Return 1 for the elements that are true, going by their bits."""
    if dtype in ("float16", "bfloat16"):
        return compute(_half_truth, elements_sb.view(nl.uint16)[:, :, 0])[0]
    signs = {"float32": 0b1, "float64": 0b10, "complex64": 0b11, "complex128": 0b1010}.get(dtype, 0)
    words = elements_sb.view(nl.int32) if elements_sb.dtype == nl.float32 else elements_sb
    return compute(functools.partial(_truth, signs), *parts_of(words))[0]


def _carried(count: int, *limbs: Any) -> list[Small]:
    """Return `count` limbs from 0 to 65535 with the same sum, modulo their width."""
    result, total = [], limbs[0].small
    for at in range(1, count + 1):
        result.append(total.field(0, 16))
        carry = ((total - result[-1]) * 2.0**-16).nearest()
        total = carry + limbs[at].small if at < len(limbs) else carry
    return result


def _add_limbs(a: Any, b: Any) -> Small:
    return a.small + b.small


def _low_byte(limb: Any) -> Small:
    return limb.field(0, 8)


class IntegerSum(Sum):
    """Sums in limbs of 16 bits, which float32 adds exactly. With `counts`, of truth values."""

    span, room, cost = 128, 2048, 30

    def __init__(self, dtype: str, bits: int, counts: bool) -> None:
        self.dtype, self.counts = dtype, counts
        self.planes = [nl.int32] * -(-bits // 16)
        self.first_span = self.room if counts else None

    def read(self, elements_sb: Tensor) -> Planes:
        if self.counts:
            return [is_nonzero(elements_sb, self.dtype)]
        if self.dtype.endswith(("8", "16")):
            return parts_of(elements_sb)
        limbs = parts_of(elements_sb.view(nl.uint16))
        if self.dtype == "int32":
            limbs[1] = parts_of(elements_sb.view(nl.int16))[1]
        return limbs[: len(self.planes)]

    def add(self, a: Planes, b: Planes) -> Planes:
        pairs = itertools.zip_longest(a, b)
        return [x if y is None else compute(_add_limbs, x, y)[0] for x, y in pairs]

    def settled(self, planes: Planes) -> Planes:
        return compute(functools.partial(_carried, len(self.planes)), *planes)

    def merge(self, planes: Planes, box: Box) -> Planes:
        return self.settled([box.reduced(nl.add, plane, nl.int32) for plane in planes])

    def write(self, planes: Planes, out_sb: Tensor) -> None:
        if out_sb.dtype in (nl.int8, nl.uint8):
            copy(out_sb.view(nl.uint8), compute(_low_byte, planes[0])[0])
            return
        for part, plane in zip(parts_of(out_sb.view(nl.uint16)), planes, strict=True):
            copy(part, plane)


def _is_zero(x: Any) -> Small:
    return x.small == 0


class Truth(Fold):
    """`any`; or `all`, which is that not any element is false."""

    planes = (nl.int32,)
    span, room, cost = 2048, 2048, 12

    def __init__(self, dtype: str, every: bool) -> None:
        self.dtype, self.every = dtype, every

    def first(self, elements: Sequence[Tensor], box: Box) -> Planes:
        flags = is_nonzero(elements[0], self.dtype)
        return self.merge([box.masked(compute(_is_zero, flags)[0] if self.every else flags)], box)

    def merge(self, planes: Planes, box: Box) -> Planes:
        return [box.reduced(nl.maximum, planes[0], nl.int32)]

    def write(self, planes: Planes, out_sb: Tensor) -> None:
        copy(out_sb, compute(_is_zero, planes[0])[0] if self.every else planes[0])
