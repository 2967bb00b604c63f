"""Choose the arithmetic of a pass, and cut it into steps that each fit a program.

SciPy computes in float64. A float32 result needs less, and short integers with simple weights are
exact in float32. Everything else is rounded where SciPy rounds, since truncating to an integer
shows the last bit.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._array.dtypes import DType
from .._context.errors import Declined
from .._numbers.pairs import halves
from . import _formulas
from ._passes import Pass

Tap = tuple[int, ...] | int
"""A place in the window. A number is a place along the pass's axis in the last step's result."""

_SINGLE, _DOUBLE, _PAIR = map(np.dtype, (np.float32, np.float64, np.complex64))
_EPSILON = float(np.finfo(np.float64).eps)
_TAPS = 64  # In one step of float32 arithmetic.
_WIDE_TERMS = 10  # In one step of float64 arithmetic.
_DIRECT, _RADIX = 9, 4  # A longer full window is made of this many shorter ones.
_RANGE = 2.0**60  # Of the weights that float32 serves.


class Step(NamedTuple):
    """One formula over the whole extended array, and the dtype in which its result is stored."""

    formula: Callable[..., Any]
    taps: Sequence[Tap]
    scalars: Sequence[np.generic]
    constants: tuple[Hashable, ...]
    dtype: DType


class _Term(NamedTuple):
    """`weight` times a tap, or times one tap plus `sign` times another."""

    taps: tuple[Tap, ...]
    weight: float
    sign: int = 0


def _places(each: Pass) -> list[Tap]:
    return list(np.ndindex(each.window))


def _terms(each: Pass) -> list[_Term]:
    """Return the terms of a correlation in the order in which SciPy adds them."""
    terms = [_Term((at,), w) for at, w in zip(_places(each), each.values, strict=True)]
    if each.axis is None:
        return [term for term in terms if abs(term.weight) > _EPSILON]
    half = len(terms) // 2
    pairs = list(zip(terms[:half], terms[::-1], strict=False))
    for sign in (1, -1) if len(terms) % 2 else ():
        if not any(abs(a.weight - sign * b.weight) > _EPSILON for a, b in pairs):
            return [terms[half], *(_Term(a.taps + b.taps, a.weight, sign) for a, b in pairs)]
    return [terms[-1], *terms[:-1]]


def _unpaired(terms: Sequence[_Term]) -> list[_Term]:
    return [
        _Term((tap,), term.weight * factor)
        for term in terms
        for tap, factor in zip(term.taps, (1, term.sign), strict=False)
    ]


def _chunks(items: Sequence[Any], most: int) -> Iterator[tuple[Sequence[Any], bool, bool]]:
    """Yield about equal parts, each with whether it continues another and whether it is last."""
    size = math.ceil(len(items) / math.ceil(len(items) / most))
    for start in range(0, len(items), size):
        yield items[start : start + size], start > 0, start + size >= len(items)


def _is_exact_in_single(weights: Sequence[float], source: DType) -> bool:
    if source.itemsize > 2:
        return False
    finest = max(weight.as_integer_ratio()[1] for weight in weights)
    return finest < 2**23 and sum(map(abs, weights)) * finest * 256**source.itemsize <= 2**23


def _is_single(source: DType, target: DType) -> bool:
    return target == _SINGLE and (source == _SINGLE or source.itemsize <= 2)


def _in_single(terms: Sequence[_Term], target: DType, cancels: bool) -> Iterator[Step]:
    """The weights are scaled to a sum of about 1, so that no partial sum overflows."""
    size = sum(abs(term.weight) for term in terms)
    scale = 2.0 ** math.ceil(math.log2(size) - 1e-9) if size > 1 else 1.0
    terms = sorted(terms, key=lambda term: abs(term.weight))
    for part, continues, is_last in _chunks(terms, _TAPS):
        weights = [term.weight / scale for term in part]
        if cancels:
            weights = [x for w in weights for x in (halves(w)[0], w - halves(w)[0])]
        is_scaled = is_last and (cancels or scale != 1)
        yield Step(
            _formulas.compensated if cancels else _formulas.weighted,
            [0] * continues + [term.taps[0] for term in part],
            [*map(np.float32, weights + [scale] * is_scaled)],
            (continues, "multiply" if is_scaled else None, is_last and target.kind != "f"),
            target if is_last else _PAIR if cancels else _SINGLE,
        )


def _in_double(terms: Sequence[_Term], target: DType) -> Iterator[Step]:
    for part, continues, is_last in _chunks(terms, _WIDE_TERMS):
        part = [_Term((0,), 1.0)] * continues + list(part)
        kinds = tuple((term.sign, term.weight if abs(term.weight) == 1 else None) for term in part)
        yield Step(
            _formulas.in_order,
            [tap for term in part for tap in term.taps],
            [np.float64(term.weight) for term in part if abs(term.weight) != 1],
            (kinds, None),
            target if is_last else _DOUBLE,
        )


def _correlation(each: Pass, source: DType, target: DType) -> Iterator[Step]:
    if not np.isfinite(each.values).all():
        raise Declined("a weight is not finite")
    if not (terms := _terms(each)):
        raise Declined("every weight is zero")
    weights = [term.weight for term in _unpaired(terms)]
    if all(1 / _RANGE < abs(weight) < _RANGE for weight in weights if weight):
        if _is_exact_in_single(weights, source):
            return _in_single(_unpaired(terms), target, cancels=False)
        if _is_single(source, target):
            return _in_single(_unpaired(terms), target, cancels=min(weights) < 0 < max(weights))
    return _in_double(terms, target)


def _boxes(places: Sequence[Tap]) -> list[list[Tap]]:
    """Return the taps of steps that cover a full window, as few as its logarithm."""
    if len(places) <= _DIRECT:
        return [list(places)]
    part = len(places) // _RADIX
    return [*_boxes(places[:part]), [*range(0, _RADIX * part, part), *places[_RADIX * part :]]]


def _mean(each: Pass, source: DType, target: DType) -> Iterator[Step]:
    size, boxes = math.prod(each.window), _boxes(_places(each))
    if source.kind == "f" and target.kind != "f":
        raise Declined("SciPy's running sum decides how a mean of fractions is truncated")
    is_exact = _is_exact_in_single([size], source) and target != _DOUBLE and size <= 1 << 12
    scale = 2.0 ** -size.bit_length()  # So that no sum overflows.
    for taps in boxes:
        is_last = taps is boxes[-1]
        last = "divide" if is_last else None
        if is_exact or _is_single(source, target):
            weights = [1.0 if isinstance(tap, int) else scale for tap in taps]
            scalars = [*map(np.float32, weights + [size * scale] * is_last)]
            dtype = target if is_last else _SINGLE
            yield Step(_formulas.weighted, taps, scalars, (False, last, dtype.kind != "f"), dtype)
        else:
            constants, dtype = (((0, 1.0),) * len(taps), last), target if is_last else _DOUBLE
            yield Step(_formulas.in_order, taps, [np.float64(size)] * is_last, constants, dtype)


def _extreme(each: Pass, source: DType, target: DType) -> Iterator[Step]:
    groups = _boxes(_places(each))
    if each.values:
        chosen = [at for at, is_in in zip(_places(each), each.values, strict=True) if is_in]
        chunks = _chunks(chosen, _TAPS if source.itemsize <= 4 else 2 * _WIDE_TERMS)
        groups = [[0] * continues + list(part) for part, continues, _ in chunks]
    constants = each.name == "minimum_filter", bool(each.values)
    for taps in groups[:-1]:
        yield Step(_formulas.extreme, taps, (), (*constants, source), source)
    through = _formulas.through(source, target)
    yield Step(_formulas.extreme, groups[-1], (), (*constants, through), target)


def steps(each: Pass, source: DType, target: DType) -> list[Step]:
    """Return the steps of a pass that reads `source` and writes `target`."""
    if each.name == "cast":
        return [Step(_formulas.same, _places(each), (), (), target)]
    kinds = {"correlate": _correlation, "uniform_filter": _mean}
    return list(kinds.get(each.name, _extreme)(each, source, target))
