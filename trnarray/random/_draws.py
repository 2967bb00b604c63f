"""The four draws that have kernels. Each route turns the same words into the same values.

`source` returns the Philox to draw from, which the operation then moves on.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator, Philox

from .._array.array import Array
from .._array.dtypes import DType, Values
from .._context.errors import Declined
from .._numbers import elementary32
from .._ops.elementwise import fused
from .._ops.elementwise.fused import Value
from .._ops.reduce.operations import ANY
from .._schedule import routes
from .._schedule.dispatch import apply
from .._schedule.op import Op, Sample, Sampler
from ._stream import Draw, in_chunks

Source = Callable[[], Philox]
Shape = tuple[int, ...]

_UINT32, _UINT64 = np.dtype(np.uint32), np.dtype(np.uint64)
_LOW = 0xFFFFFFFF
_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 7)]
_HALF_SINE = [(-1) ** n / math.factorial(2 * n + 1) / 2 ** (2 * n + 1) for n in range(8, -1, -1)]
_COSINE = [(-1) ** n / math.factorial(2 * n) for n in range(7)]


def _word(dtype: DType) -> DType:
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"random floats are float32 or float64, not {dtype}")
    return _UINT32 if dtype == np.float32 else _UINT64


def _open_unit(word: Any, dtype: DType) -> Any:
    """Return a float in (0, 1]. Near 0, which makes the tails, every bit of the word counts."""
    return (word.astype(dtype) + 0.5) * 2.0 ** (-8 * dtype.itemsize)


def _angle(word: Any, dtype: DType) -> Any:
    """Return an angle within a quarter turn of 0. The word's lowest bit picks the half plane."""
    signed = word.astype(f"i{dtype.itemsize}")
    return signed.astype(dtype) * (math.pi * 2.0 ** (-8 * dtype.itemsize))


def _drawn(draw: Draw, shape: Shape, dtype: DType, convert: Callable[[Array], Array]) -> Array:
    """Draw words, and convert them to a flat array that starts with the result."""
    if not draw.count:
        return routes.empty(shape, dtype)
    flat = convert(draw.launch())
    draw.commit()
    return routes.restride(flat, lambda v: v.view(dtype)[: math.prod(shape)].reshape(shape))


def _uniform_on_host(*, source: Source, shape: Shape, dtype: DType) -> Values:
    if _word(dtype) == _UINT32:
        return Generator(source()).random(shape, np.float32)
    out = np.empty(math.prod(shape))
    in_chunks(source(), out.size, 1, lambda bits, part: Generator(bits).random(out=out[part]))
    return out.reshape(shape)


def _uniform(word: Value, dtype: DType) -> Value:
    digits = np.finfo(dtype).nmant + 1
    return (word >> 8 * dtype.itemsize - digits).astype(dtype) * 2.0**-digits


def _exponential_on_host(*, source: Source, shape: Shape, dtype: DType) -> Values:
    word, out = _word(dtype), np.empty(math.prod(shape), dtype)

    def fill(bits: Philox, part: slice) -> None:
        words = Generator(bits).integers(0, 1 << 8 * word.itemsize, out[part].size, word)
        np.subtract(0, np.log(_open_unit(words, dtype)), out=out[part])

    if word == _UINT32:
        fill(source(), slice(None))
    else:
        in_chunks(source(), out.size, 1, fill)
    return out.reshape(shape)


def _exponential(word: Value, dtype: DType) -> Value:
    return 0 - fused.call("log", _open_unit(word, dtype))


def _each_on_device(
    formula: Callable[..., Value], *, source: Source, shape: Shape, dtype: DType
) -> Array:
    draw = Draw(source(), math.prod(shape), _word(dtype))
    return _drawn(
        draw, shape, dtype, lambda words: fused.evaluate(formula, words, constants=(dtype,))
    )


def _turn(angle: Values) -> tuple[Values, Values]:
    """Return the cosine and sine from the sine of half the angle. NumPy's float64 ones are slow."""
    square, half = angle * angle, np.full_like(angle, _HALF_SINE[0])
    for coefficient in _HALF_SINE[1:]:
        half *= square
        half += coefficient
    half *= angle
    np.multiply(half, half, out=square)
    return 1 - 2 * square, 2 * half * np.sqrt(1 - square)


def _normal_on_host(*, source: Source, shape: Shape, dtype: DType) -> Values:
    """Box and Muller's transform, from two words to two values."""
    word, size = _word(dtype), math.prod(shape)
    out = np.empty((-(-size // 2), 2), dtype)

    def fill(bits: Philox, part: slice) -> None:
        raw = bits.random_raw(len(out[part]) * word.itemsize // 4).view(word)
        first, second = np.ascontiguousarray(raw.reshape(-1, 2).T)
        radius, angle = np.sqrt(-2 * np.log(_open_unit(first, dtype))), _angle(second, dtype)
        radius.view(word)[...] ^= second << 8 * word.itemsize - 1
        cosine, sine = (np.cos(angle), np.sin(angle)) if dtype == np.float32 else _turn(angle)
        np.multiply(radius, cosine, out=out[part, 0])
        np.multiply(radius, sine, out=out[part, 1])

    in_chunks(source(), len(out), word.itemsize // 4, fill)
    return out.reshape(-1)[:size].reshape(shape)


def _normal_pair(first: Value, second: Value, dtype: DType) -> Value:
    radius = fused.call("sqrt", -2 * fused.call("log", _open_unit(first, dtype)))
    radius, angle = fused.where(second & 1, -radius, radius), _angle(second, dtype)
    if dtype == np.float32:  # The angle needs no reducing, and the results only absolute accuracy.
        square = angle.lanes * angle.lanes
        cosine = Value(dtype, elementary32.horner(square, _COSINE))
        sine = Value(dtype, elementary32.horner(square, _SINE) * square * angle.lanes + angle.lanes)
    else:
        cosine, sine = fused.call("cos", angle), fused.call("sin", angle)
    return (radius * cosine).with_imag(radius * sine)


def _alternate(words: Array, word: DType) -> list[Array]:
    return [
        routes.restride(words, lambda v: v.view(word)[0::2]),
        routes.restride(words, lambda v: v.view(word)[1::2]),
    ]


def _normal_on_device(*, source: Source, shape: Shape, dtype: DType) -> Array:
    word = _word(dtype)
    draw = Draw(source(), -(-math.prod(shape) // 2) * word.itemsize // 4, _UINT64)
    return _drawn(
        draw,
        shape,
        dtype,
        lambda words: fused.evaluate(_normal_pair, *_alternate(words, word), constants=(dtype,)),
    )


def _wide_product(a: Any, b: Any) -> tuple[Any, Any]:
    """Return the high and low halves of a product of uint64, be they ndarrays or `Value`s."""
    a0, a1, b0, b1 = a & _LOW, a >> 32, b & _LOW, b >> 32
    middle = a1 * b0 + (a0 * b0 >> 32)
    return a1 * b1 + (middle >> 32) + (a0 * b1 + (middle & _LOW) >> 32), a * b


def _below_narrow(word: Any, span: Any, excess: Any) -> tuple[Any, Any]:
    """Return an integer below `span`, and whether to reject it (Lemire, ACM TOMACS 29, 2019)."""
    return (word >> 32) * span + ((word & _LOW) * span >> 32) >> 32, word * span < excess


def _below_wide(low: Any, high: Any, span: Any, excess: Any) -> tuple[Any, Any]:
    """Likewise from 128 bits, so that a rejection is as rare for spans up to 2**64."""
    (carried, lowest), (top, middle) = _wide_product(low, span), _wide_product(high, span)
    middle = middle + carried
    return top + (middle < carried).astype(_UINT64), (middle == 0) & (lowest < excess)


def _method(span: int) -> tuple[int, Callable[..., tuple[Any, Any]], np.uint64, np.uint64]:
    """Return the 64-bit words for one integer, their formula, and its two numbers."""
    words, below = (1, _below_narrow) if span <= 1 << 32 else (2, _below_wide)
    return words, below, np.uint64(span), np.uint64((1 << 64 * words) % span)


def _integers_on_host(*, source: Source, shape: Shape, dtype: DType, low: int, span: int) -> Values:
    if dtype.kind not in "iu":
        raise TypeError(f"random integers need an integer dtype, not {dtype}")
    bits, out, start = source(), np.empty(math.prod(shape), dtype), np.uint64(low % (1 << 64))
    if span == 1 << 64:
        return (bits.random_raw(shape) + start).astype(dtype)
    (words, below, *numbers), again = _method(span), []

    def fill(own: Philox, part: slice) -> None:
        raw = own.random_raw((part.stop - part.start, words))
        values, rejected = below(*raw.T, *numbers)
        out[part] = values + start
        again.extend(part.start + np.flatnonzero(rejected))

    in_chunks(bits, out.size, words, fill)
    while again:  # Fewer than one in 2**32.
        again.sort()
        at = again.pop(0)
        fill(bits, slice(at, at + 1))
    return out.reshape(shape)


def _integer(start: Value, *arguments: Any) -> tuple[Value, Value]:
    *operands, below, dtype = arguments
    values, rejected = below(*operands)
    return (values + start).astype(dtype), rejected


def _shifted(word: Value, start: Value, dtype: DType) -> Value:
    return (word + start).astype(dtype)


def _integers_on_device(
    *, source: Source, shape: Shape, dtype: DType, low: int, span: int
) -> Array:
    if dtype.kind not in "iu":
        raise TypeError(f"random integers need an integer dtype, not {dtype}")
    size, start = math.prod(shape), np.uint64(low % (1 << 64))
    if span == 1 << 64:
        whole = Draw(source(), size, _UINT64)
        return _drawn(
            whole, shape, dtype, lambda w: fused.evaluate(_shifted, w, start, constants=(dtype,))
        )
    count, below, *numbers = _method(span)

    def convert(words: Array) -> Array:
        parts = [words] if count == 1 else _alternate(words, _UINT64)
        values, rejected = fused.evaluate(
            _integer, start, *parts, *numbers, constants=(below, dtype)
        )
        if numbers[1] and routes.wait_for(apply(ANY, rejected, axis=None, keepdims=False), False):
            raise Declined("a draw was rejected, which happens less than once in 2**32")
        return values

    return _drawn(Draw(source(), size * count, _UINT64), shape, dtype, convert)


def _operation(
    name: str, host: Callable[..., Values], device: Callable[..., Array], **params: Any
) -> Op:
    def sample(make: Sampler) -> Sample:
        source = functools.partial(Philox, make.n)
        return (), {"source": source, "shape": (make.n, make.n), "dtype": make.dtype, **params}

    return Op(f"random.{name}", host, device, sample=sample, scalars=False)


UNIFORM = _operation("random", _uniform_on_host, functools.partial(_each_on_device, _uniform))
EXPONENTIAL = _operation(
    "standard_exponential", _exponential_on_host, functools.partial(_each_on_device, _exponential)
)
NORMAL = _operation("standard_normal", _normal_on_host, _normal_on_device)
INTEGERS = _operation("integers", _integers_on_host, _integers_on_device, low=3, span=100)
