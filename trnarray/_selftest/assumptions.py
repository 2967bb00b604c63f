"""What kernels assume of the chip and the SDK, each as a few launches with exact answers."""

from collections.abc import Callable, Collection
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from .._array.dtypes import Values
from .._memory import memory, strided
from .._memory.layout import Layout
from .._memory.residence import address
from .._runtime.device import Accelerator
from .._runtime.folders import family_source

Expected = list[tuple[memory.Buffer, int, Values]]
"""Buffers that were written, each with a byte offset and the bits that must be there."""

_SHAPE = (128, 128)


def _uploaded(state: Accelerator, values: Values) -> memory.Buffer:
    return memory.upload(state, memory.as_bytes(values), values.nbytes // 4)


def _copy(
    dtype: str, select: Callable[[Values, Values], tuple[Values, Values]], state: Accelerator
) -> Expected:
    """Copy random bits between the views that `select` takes. Nothing else may change."""
    raw = np.random.default_rng(0).integers(0, 256, (2, 160, 640), np.uint8)
    arrays = [half.view(dtype) for half in raw]
    target, source = (_uploaded(state, values) for values in arrays)
    dst, src = views = select(*arrays)
    to, at = (
        Layout(address(view) - address(values), view.shape, view.strides, view.itemsize)
        for view, values in zip(views, arrays, strict=True)
    )
    strided.copy(target, to, source, at)
    dst[...] = src
    return [(target, 0, arrays[0]), (source, 0, arrays[1])]


def _floats(scale: float = 1.0) -> Values:
    return (scale * np.random.default_rng(0).normal(size=(2, *_SHAPE))).astype(np.float32)


def _words() -> Values:
    return np.random.default_rng(0).integers(0, 1 << 32, (2, *_SHAPE), np.uint32)


def _small_integers() -> Values:
    return np.random.default_rng(0).integers(-128, 129, (2, *_SHAPE)).astype(np.float32)


def _large_integers() -> Values:
    """Seven products of these come to just under 2**24, with every low bit in use."""
    return np.random.default_rng(0).integers(134, 138, (2, *_SHAPE)).astype(np.float32)


def _int32s() -> Values:
    return np.random.default_rng(0).integers(-(1 << 22), 1 << 22, (2, *_SHAPE), np.int32)


def _looped_sum(a: Values, b: Values) -> Values:
    rows, total = np.concatenate([a, b]), np.zeros_like(a)
    for first in np.repeat(range(4), 2):
        total += rows[first : first + len(a)]
    return total


def _affine(a: Values, b: Values) -> Values:
    return _saturated(a / 2 + 3, b)


def _halves() -> Values:
    values = _small_integers() / 2
    values[0, 0, :2] = 1e10, -1e10
    return values


def _saturated(a: Values, b: Values) -> Values:
    return np.clip(np.rint(a.astype(float)), -(2**31), 2**31 - 1).astype(np.int32)


class _Case(NamedTuple):
    instruction: str
    operands: Callable[[], Values]
    answer: Callable[[Values, Values], Values]


# They share one program, which is one compile.
_PLAIN = {
    "sums round to nearest": _Case("add", _floats, np.add),
    "products round to nearest": _Case("multiply", _floats, np.multiply),
    "subnormals are kept": _Case("multiply", partial(_floats, 1e-20), np.multiply),
    "multiply-add rounds twice": _Case("multiply_add", _floats, lambda a, b: a * 3 + b),
    "reciprocals round to nearest": _Case("reciprocal", _floats, lambda a, b: 1 / a),
    "int32 sums wrap": _Case("integer_add", _words, np.add),
    "right shifts are logical": _Case("shift", _words, lambda a, b: a >> 7),
    "casts round and saturate": _Case("cast", _halves, _saturated),
    "Scalar rounds like Vector": _Case("scalar_cast", _small_integers, _affine),
    "Vector scales int32 as floats": _Case("vector_affine", _int32s, _affine),
    "Scalar scales int32 as floats": _Case("scalar_affine", _int32s, _affine),
    "Scalar copies keep the bits": _Case("scalar_copy", _words, lambda a, b: a),
}
_PRODUCTS = {
    "integer matmuls are exact": _Case("matmul", _small_integers, lambda a, b: a.T @ b + 0),
    "float16 sums are exact to 2**24": _Case("long_sum", _large_integers, lambda a, b: 7 * a.T @ b),
}
_LOOP = {"device loops carry state": _Case("loop", _floats, _looped_sum)}
_DMA_LOOP = {"DMA adds in a device loop": _Case("dma_loop", _floats, _looped_sum)}


@cache
def _operands(cases: tuple[_Case, ...]) -> Values:
    return np.stack([case.operands().view(np.uint32) for case in cases])


def _launch(cases: tuple[_Case, ...], result: memory.Buffer, operands: Values) -> None:
    instructions = " ".join(case.instruction for case in cases)
    source = _uploaded(result.accelerator, operands)
    memory.launch("probe.arithmetic", [result], [source], instructions, seconds=0.0)


def _arithmetic(cases: tuple[_Case, ...], number: int, state: Accelerator) -> Expected:
    result = memory.allocate(state, _operands(cases).size // 2)
    _launch(cases, result, _operands(cases))
    answer = cases[number].answer(*cases[number].operands())
    return [(result, number * answer.nbytes, answer)]


def _same_memory(state: Accelerator) -> Expected:
    """Write through what one launch returned, and read what that launch was given."""
    cases = tuple(_PLAIN.values())
    result = memory.allocate(state, _operands(cases).size // 2)
    given = memory.Buffer(state, result.handle, result.words)
    for operands in (_operands(cases), _operands(cases)[:, ::-1]):
        _launch(cases, result, operands)
    answer = _words()[1] >> 7
    return [(given, list(_PLAIN).index("right shifts are logical") * answer.nbytes, answer)]


ASSUMPTIONS: dict[str, Callable[[Accelerator], Expected]] = {
    "writes are in place": partial(_copy, "u4", lambda a, b: (a[3:150, 5:70], b[9:156, 80:145])),
    "a launch returns the memory it got": _same_memory,
    "single bytes are copied": partial(_copy, "u1", lambda a, b: (a[1:, 1::2], b[:-1, ::-2])),
    "transposes keep the bits": partial(_copy, "u4", lambda a, b: (a, b.T)),
    **{
        name: partial(_arithmetic, tuple(group.values()), number)
        for group in (_PLAIN, _PRODUCTS, _LOOP, _DMA_LOOP)
        for number, name in enumerate(group)
    },
}
"""In the order of probing: without writes in place, nothing else can be read back."""

_ONLY_WITH = dict.fromkeys(_PRODUCTS, b"nc_matmul") | dict.fromkeys(_DMA_LOOP, b"dma_compute")


@cache
def _is_assumed(name: str, family: str) -> bool:
    return name not in _ONLY_WITH or _ONLY_WITH[name] in family_source(family)


def assumed_by(families: Collection[str]) -> list[str]:
    """Return the assumptions of these families: all but those on instructions that they lack."""
    return [name for name in ASSUMPTIONS if any(_is_assumed(name, each) for each in families)]
