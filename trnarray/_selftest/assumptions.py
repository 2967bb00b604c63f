"""What every kernel assumes of the chip and the SDK, each as a few launches with exact answers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._array.dtypes import Values
from .._memory import memory, strided
from .._memory.layout import Layout, address
from .._runtime.device import Accelerator

Expected = list[tuple[memory.Buffer, Values]]
"""Buffers that were written, each with the bits that it must start with."""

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
    return [(target, arrays[0]), (source, arrays[1])]


def _same_memory(state: Accelerator) -> Expected:
    """Write through what one launch returned, and read what that launch was given."""
    values = _words()
    result = memory.allocate(state, values[0].size)
    given = memory.Buffer(state, result.handle, result.words)
    for operands in (values, values[::-1]):
        memory.launch(
            "probe.arithmetic", [result], [_uploaded(state, operands)], "shift", seconds=0.0
        )
    return [(given, values[1] >> 7)]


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


def _arithmetic(
    instruction: str,
    operands: Callable[[], Values],
    answer: Callable[[Values, Values], Values],
    state: Accelerator,
) -> Expected:
    values = operands()
    result = memory.allocate(state, values[0].size)
    memory.launch(
        "probe.arithmetic", [result], [_uploaded(state, values)], instruction, seconds=0.0
    )
    return [(result, answer(*values))]


ASSUMPTIONS: dict[str, Callable[[Accelerator], Expected]] = {
    "writes are in place": partial(_copy, "u4", lambda a, b: (a[3:150, 5:70], b[9:156, 80:145])),
    "a launch returns the memory it got": _same_memory,
    "single bytes are copied": partial(_copy, "u1", lambda a, b: (a[1:, 1::2], b[:-1, ::-2])),
    "transposes keep the bits": partial(_copy, "u4", lambda a, b: (a, b.T)),
    "sums round to nearest": partial(_arithmetic, "add", _floats, np.add),
    "products round to nearest": partial(_arithmetic, "multiply", _floats, np.multiply),
    "subnormals are kept": partial(_arithmetic, "multiply", partial(_floats, 1e-20), np.multiply),
    "multiply-add rounds twice": partial(
        _arithmetic, "multiply_add", _floats, lambda a, b: a * 3 + b
    ),
    "reciprocals round to nearest": partial(_arithmetic, "reciprocal", _floats, lambda a, b: 1 / a),
    "int32 sums wrap": partial(_arithmetic, "integer_add", _words, np.add),
    "right shifts are logical": partial(_arithmetic, "shift", _words, lambda a, b: a >> 7),
    "casts round and saturate": partial(_arithmetic, "cast", _halves, _saturated),
    "Scalar rounds like Vector": partial(_arithmetic, "scalar_cast", _small_integers, _affine),
    "Vector scales int32 as floats": partial(_arithmetic, "vector_affine", _int32s, _affine),
    "Scalar scales int32 as floats": partial(_arithmetic, "scalar_affine", _int32s, _affine),
    "Scalar copies keep the bits": partial(_arithmetic, "scalar_copy", _words, lambda a, b: a),
    "integer matmuls are exact": partial(
        _arithmetic, "matmul", _small_integers, lambda a, b: a.T @ b + 0
    ),
    "float16 sums are exact to 2**24": partial(
        _arithmetic, "long_sum", _large_integers, lambda a, b: 7 * (a.T @ b)
    ),
    "device loops carry state": partial(_arithmetic, "loop", _floats, _looped_sum),
    "DMA adds in a device loop": partial(_arithmetic, "dma_loop", _floats, _looped_sum),
}
"""In the order of probing: without writes in place, nothing else can be read back."""
