"""The uniform floats of NumPy's default generator, which can jump ahead and so be drawn at once."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.random import PCG64, Generator
from numpy.typing import DTypeLike

from .._array.array import Array
from .._array.dtypes import DType, Values
from .._context.context import changed
from .._functions.conversion import Shape, as_shape
from .._runtime import costs
from .._schedule import routes
from .._schedule.dispatch import apply
from .._schedule.op import Op, Sample, Sampler
from .._schedule.threads import in_parallel, thread_count

_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_MASK = (1 << 128) - 1
_LANES = 256
_LIMBS = 8
_NARROW, _WIDE = 32, 1024  # States to a partition, in one trip of the kernel's loop.
_STEPS = {4: 28, 8: 50}  # Of the Vector Engine for one state, by the size of a float.
_TRIP_SECONDS = 8e-6
_PER_THREAD = 1 << 17


@functools.lru_cache(maxsize=64)
def _gain(steps: int) -> int:
    """Return 1 + a + ... + a**(steps - 1): so many steps add this multiple of the first's gain."""
    power = pow(_MULTIPLIER, steps, _MULTIPLIER - 1 << 128)
    return (power - 1) // (_MULTIPLIER - 1)


@dataclass(frozen=True)
class _Position:
    """A place in a stream. Routes only read it, so they may be rehearsed or run twice."""

    state: int
    increment: int
    spare: int | None = None
    """The high half of a word whose low half went to a 32-bit draw."""

    @property
    def difference(self) -> int:
        return (_MULTIPLIER - 1) * self.state + self.increment & _MASK

    def after(self, words: int) -> int:
        """Return the state once so many 64-bit words have been drawn."""
        return self.state + _gain(words) * self.difference & _MASK

    def spares_used(self, size: int, dtype: DType) -> int:
        return int(self.spare is not None and dtype == np.float32 and size > 0)


def _require_float(dtype: DType) -> None:
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"Unsupported dtype {dtype!r} for random")


def _spare_float(start: _Position) -> np.float32:
    return np.float32(((start.spare or 0) >> 8) * 2.0**-24)


def _on_host(*, start: _Position, shape: tuple[int, ...], dtype: DType) -> Values:
    _require_float(dtype)
    out = np.empty(shape, dtype)
    flat, used = out.reshape(-1), start.spares_used(out.size, dtype)
    flat[:used] = _spare_float(start)
    parts, per_word = max(1, min(thread_count(), out.size // _PER_THREAD)), 8 // dtype.itemsize
    words = -(-out.size // (parts * per_word))

    def fill(part: int) -> None:
        bits: Any = PCG64(0)
        state = {"state": start.after(part * words), "inc": start.increment}
        bits.state = {**bits.state, "state": state}
        mine = flat[used + part * words * per_word :][: words * per_word]
        Generator(bits).random(dtype=dtype, out=mine)

    in_parallel(fill, parts)
    return out


def _limbs(numbers: list[int]) -> Values:
    data = b"".join([number.to_bytes(16, "little") for number in numbers])
    return np.frombuffer(data, "<u2").reshape(-1, _LIMBS)


def _table(width: int) -> Values:
    """Return the kernel's table: the low and the high byte of each limb, for each digit of d."""
    gains = [0]
    for _ in range(width - 1):
        gains.append(gains[-1] * _MULTIPLIER + 1 & _MASK)
    trip = _gain(_LANES * width)
    gains += [trip, trip * (_MULTIPLIER - 1) & _MASK]
    limbs = np.zeros((8, 2 * _LIMBS, len(gains)), np.uint16)
    for digit in range(8):
        limbs[digit, _LIMBS:] = _limbs([gain << 2 * digit & _MASK for gain in gains]).T
    shifted = np.stack([limbs[:, _LIMBS - at : 2 * _LIMBS - at] for at in range(_LIMBS)])
    return np.stack([shifted & 0xFF, shifted & 0xFF00]).astype(np.float32)


def _rows(start: _Position, width: int) -> Values:
    """Return s and d for the first value of each partition."""
    gain, state = _gain(width), start.after(1)
    growth = gain * (_MULTIPLIER - 1) + 1 & _MASK
    difference = start.difference * _MULTIPLIER & _MASK
    numbers: list[int] = []
    for _ in range(_LANES):
        numbers += state, difference
        state, difference = state + gain * difference & _MASK, growth * difference & _MASK
    return _limbs(numbers).reshape(_LANES, 2, _LIMBS).transpose(0, 2, 1).ravel()


def _on_device(*, start: _Position, shape: tuple[int, ...], dtype: DType) -> Array:
    _require_float(dtype)
    size, per_word = math.prod(shape), 8 // dtype.itemsize
    if not size:
        return routes.empty(shape, dtype)
    width = _NARROW if size <= 4 * _NARROW * _LANES * per_word else _WIDE
    trips = -(-size // (width * _LANES * per_word))
    # There is always room for a spare half, so that having one makes no other program.
    out = routes.empty((trips * width * _LANES * per_word + per_word - 1,), dtype)
    table = routes.table(
        "pcg64", (128, _LIMBS, width + 2), ml_dtypes.bfloat16, functools.partial(_table, width)
    )
    head = [trips, start.spares_used(size, dtype), _spare_float(start).view(np.uint32)]
    given = routes.constant(np.concatenate([np.array(head, np.uint32), _rows(start, width)]))
    steps = _STEPS[dtype.itemsize] * (width + 70) * _LANES / costs.VECTOR_ELEMENTS_PER_SECOND
    seconds = costs.KERNEL_SECONDS + trips * (steps + _TRIP_SECONDS)
    routes.launch("pcg64.uniform", [out], [table, given], width, per_word == 1, seconds=seconds)
    return routes.restride(out, lambda values: values[:size].reshape(shape))


def _sample(make: Sampler) -> Sample:
    return (), {"start": _Position(make.n, 1, 1 << 31), "shape": (make.n,) * 2, "dtype": make.dtype}


UNIFORM = Op("random.pcg64", _on_host, _on_device, sample=_sample, scalars=False)


def _high_half(state: int) -> int:
    """Return the high 32 bits of a state's output."""
    folded = (state >> 64 ^ state) & (1 << 64) - 1
    return (folded << 64 | folded) >> (state >> 122) + 32 & 0xFFFFFFFF


def uniform(bit_generator: PCG64, shape: Shape, dtype: DTypeLike = np.float64) -> Array:
    """Return what `numpy.random.Generator(bit_generator).random(shape, dtype)` would.

    `bit_generator` ends in the same state too. If the draw fails, it has not moved.
    """
    if not isinstance(bit_generator, PCG64):
        raise TypeError(f"uniform needs a PCG64, not {type(bit_generator).__name__}")
    shape, dtype = as_shape(shape), np.dtype(dtype)
    _require_float(dtype)
    if min(shape, default=0) < 0:
        raise ValueError("negative dimensions are not allowed")
    # Under `jit` a draw is made at once, and is the program's data.
    with bit_generator.lock, changed(tracer=None):
        state: Any = bit_generator.state
        spare = state["uinteger"] if state["has_uint32"] else None
        start = _Position(state["state"]["state"], state["state"]["inc"], spare)
        values: Array = apply(UNIFORM, start=start, shape=shape, dtype=dtype)
        fresh = values.size - start.spares_used(values.size, dtype)
        state["state"]["state"] = last = start.after(-(-fresh * dtype.itemsize // 8))
        if dtype == np.float32 and values.size:
            state["has_uint32"] = fresh % 2
            state["uinteger"] = _high_half(last) if fresh else spare
        bit_generator.state = state
    return values
