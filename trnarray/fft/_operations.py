"""The six Fourier operations. Each takes `s` and `axes` as full tuples, and `norm` by name."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import DType, Values, kind
from .._context.errors import Declined, Invalid
from .._ops.copy.operations import cast
from .._schedule.op import Op, Sample, Sampler
from . import _route
from ._host import call_scipy
from ._recipes import Form, Line

_POWERS = {"backward": 0.0, "ortho": 0.5, "forward": 1.0}


def power_of(norm: str, inverse: bool) -> float:
    """Return the power of the length by which a transform divides."""
    return 1 - _POWERS[norm] if inverse else _POWERS[norm]


def working_dtype(dtype: DType) -> DType:
    """Return the dtype in which the kernels take these values, as SciPy chooses it."""
    if dtype.char in "gG":
        raise Declined("no kernel for long double")
    if kind(dtype) in "biu":
        return np.dtype(np.float64)
    return np.dtype(np.float32) if dtype.itemsize < 4 else dtype


def is_wide(x: Array) -> bool:
    """Return whether `x` is float64 or complex128."""
    return x.dtype.char in "dD"


def _all_axes(
    x: Array,
    s: tuple[int, ...],
    axes: tuple[int, ...],
    forms: tuple[Form, Form],
    sign: int,
    power: float,
) -> Array:
    """Transform the last of `axes` between `forms`, and the others while the data is complex."""
    x = cast(x, working_dtype(x.dtype))
    todo: list[tuple[int, int, Form, Form]] = [
        (axis, n, "complex", "complex") for axis, n in zip(axes[:-1], s, strict=False)
    ]
    todo = [(axes[-1], s[-1], *forms), *todo[::-1]]
    if forms[0] == "half":
        todo.reverse()
        x = x if len(todo) > 1 else cast(x, _route.dtype_of("complex", is_wide(x)))
    if len(set(axes)) == len(axes):
        for axis, n, source, _ in todo:
            x = _route.part(x, axis, 0, n // 2 + 1 if source == "half" else n)
    for axis, n, source, target in todo:
        source = "real" if x.dtype.kind == "f" else source
        x = _route.transform(x, axis, Line(n, source, target, sign, power, is_wide(x)))
    return x


def _work(x: Any, *, s: tuple[int, ...], axes: tuple[int, ...], **params: Any) -> float:
    lengths = dict(enumerate(x.shape)) | dict(zip(axes, s, strict=True))
    return math.prod(lengths.values()) * sum(map(line_work, s))


def line_work(n: int) -> float:
    """Return the host's work for each point of a transform of length `n`, in radix-2 stages."""
    rest, stages = n, 1.0
    for prime in (2, 3, 5, 7, 11):
        while not rest % prime:
            rest, stages = rest // prime, stages + math.log2(prime)
    return min(stages + rest // 4, 4 * math.log2(4 * n))


def _sample(source: Form) -> Callable[[Sampler], Sample]:
    def sample(make: Sampler) -> Sample:
        x = make().real if source == "real" else make()
        return (x,), {"s": (make.n, make.n), "axes": (0, 1), "norm": "backward"}

    return sample


def _operation(name: str, source: Form, target: Form) -> Op:
    inverse = name.startswith("i")

    def host(
        x: Values, *, s: tuple[int, ...], axes: tuple[int, ...], norm: str, workers: Any = None
    ) -> Values:
        if len(axes) == 1:
            (n,), (axis,) = s, axes
            # SciPy is quicker without `n`.
            is_whole = n == (2 * x.shape[axis] - 2 if source == "half" else x.shape[axis])
            return call_scipy(name, x, (None if is_whole else n, axis, norm), workers)
        if len(set(axes)) == len(axes):
            return call_scipy(f"{name}n", x, (s, axes, norm), workers)
        # NumPy transforms a repeated axis again, where SciPy refuses.
        calls = [("ifft" if inverse else "fft", *pair) for pair in zip(s, axes, strict=True)]
        calls[-1] = (name, s[-1], axes[-1])
        for each, n, axis in calls if source == "half" else calls[::-1]:
            x = call_scipy(each, x, (n, axis, norm), workers)
        return x

    def device(
        x: Array, *, s: tuple[int, ...], axes: tuple[int, ...], norm: str, workers: Any = None
    ) -> Array:
        if source == "real" and x.dtype.kind == "c":
            raise Invalid("the input is not real")
        sign = 1 if inverse else -1
        return _all_axes(x, s, axes, (source, target), sign, power_of(norm, inverse))

    return Op(f"fft.{name}n", host, device, work=_work, sample=_sample(source))


FFTN = _operation("fft", "complex", "complex")
IFFTN = _operation("ifft", "complex", "complex")
RFFTN = _operation("rfft", "real", "half")
IRFFTN = _operation("irfft", "half", "real")
HFFTN = _operation("hfft", "half", "real")
IHFFTN = _operation("ihfft", "real", "half")
