"""Cosine and sine transforms, as in SciPy. On the device they are real transforms of length 2n."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.dtypes import Values
from .._context.errors import Declined
from .._functions.conversion import as_array
from .._ops.copy.operations import cast
from .._schedule import routes
from .._schedule.dispatch import apply
from .._schedule.op import Op, Sample, Sampler
from .._schedule.routes import restride
from ._arguments import (
    Lengths,
    Norm,
    Resolver,
    checked_norm,
    checked_workers,
    length_and_axis,
    lengths_and_axes,
)
from ._host import call_scipy
from ._operations import is_wide, line_work, power_of, working_dtype
from ._recipes import Line
from ._roots import roots
from ._route import dtype_of, part, resized, scale_into, transform
from ._steps import zero

_INVERSE_TYPES = {1: 1, 2: 3, 3: 2, 4: 4}
_INVERSE_NORMS: dict[str, str] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _route(
    x: Array, sine: bool, type: int, n: int, axis: int, power: float, orthogonal: bool
) -> Array:
    """A half-sample shift is a phase at each frequency. A sine's frequencies start at 1."""
    x = part(cast(x, working_dtype(x.dtype)), axis, 0, n)
    if (dtype := x.dtype).kind == "c":
        parts = restride(x, lambda v: v[..., None].view(v.real.dtype))
        parts = _route(parts, sine, type, n, axis, power, orthogonal)
        return restride(parts, lambda v: v.view(dtype)[..., 0])
    wide, sign, first = is_wide(x), -1 if type == 2 else 1, int(sine)
    key, dtype = ("shift", n, sine, type, orthogonal), dtype_of("complex", wide)

    def phases() -> Values:
        values = roots(sign * (np.arange(n) + first - n * first), 4 * n)
        values[-first] *= math.sqrt(2) ** sign if orthogonal else 1
        return 2 * values if type == 2 else values

    if type == 2:
        y = transform(x, axis, Line(2 * n, "real", "half", sign, power, wide))
        y = part(y, axis, first, first + n)
        return scale_into(routes.empty(y.shape, x.dtype), y, axis, key, phases)
    y = routes.empty(resized(x, axis, first + x.shape[axis]), dtype)
    zero(part(y, axis, 0, first))
    scale_into(part(y, axis, first, None), x, axis, key, phases)
    y = transform(y, axis, Line(2 * n, "half", "real", sign, power, wide))
    return routes.copied(part(y, axis, 0, n))


def _work(x: Any, *, n: int, axis: int, **params: Any) -> float:
    return math.prod(resized(x, axis, n)) * line_work(n)


def _sample(make: Sampler) -> Sample:
    return (make(),), {"type": 2, "n": make.n, "axis": 1, "norm": "ortho", "orthogonalize": True}


def _operation(name: str) -> Op:
    def host(
        x: Values,
        *,
        type: int,
        n: int,
        axis: int,
        norm: str,
        orthogonalize: bool,
        workers: Any = None,
    ) -> Values:
        arguments = (type, n, axis, norm), workers, orthogonalize
        if x.dtype.kind != "c":
            return call_scipy(name, x, *arguments)
        # SciPy ignores `orthogonalize` for complex input, so it gets the parts as a last axis.
        parts = call_scipy(name, x[..., None].view(x.real.dtype), *arguments)
        return np.ascontiguousarray(parts).view(x.dtype)[..., 0]

    def device(
        x: Array,
        *,
        type: int,
        n: int,
        axis: int,
        norm: str,
        orthogonalize: bool,
        workers: Any = None,
    ) -> Array:
        if type not in (2, 3):
            raise Declined(f"no kernel for type {type}")
        return _route(x, name == "dst", type, n, axis, power_of(norm, False), orthogonalize)

    return Op(f"fft.{name}", host, device, work=_work, sample=_sample)


DCT = _operation("dct")
DST = _operation("dst")


def _transform(
    name: str,
    op: Op,
    x: Any,
    type: int,
    resolve: Resolver,
    s: Lengths,
    axes: Lengths,
    norm: Norm,
    workers: int | None,
    orthogonalize: bool | None,
) -> Array:
    x = as_array(x)
    scaling: str = checked_norm(name, norm)
    s, axes = resolve(name, x.shape, s, axes, from_half=False)
    if type not in _INVERSE_TYPES:
        raise ValueError(f"{name}: type must be 1, 2, 3 or 4, not {type!r}")
    if len(set(axes)) < len(axes):
        raise ValueError(f"{name}: all axes must be unique, but they are {axes}")
    if name.startswith("i"):
        type, scaling = _INVERSE_TYPES[type], _INVERSE_NORMS[scaling]
    orthogonal = scaling == "ortho" if orthogonalize is None else bool(orthogonalize)
    params = {"type": int(type), "norm": scaling, "orthogonalize": orthogonal}
    if workers is not None:
        params["workers"] = checked_workers(name, workers)
    for n, axis in zip(s, axes, strict=True):
        x = apply(op, x, n=n, axis=axis, **params)
    return x


def dct(
    x: ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the discrete cosine transform along `axis`. Types 2 and 3 have kernels."""
    return _transform("dct", DCT, x, type, length_and_axis, n, axis, norm, workers, orthogonalize)


def idct(
    x: ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the inverse of `dct` of the same `type`."""
    return _transform("idct", DCT, x, type, length_and_axis, n, axis, norm, workers, orthogonalize)


def dst(
    x: ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the discrete sine transform along `axis`. Types 2 and 3 have kernels."""
    return _transform("dst", DST, x, type, length_and_axis, n, axis, norm, workers, orthogonalize)


def idst(
    x: ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the inverse of `dst` of the same `type`."""
    return _transform("idst", DST, x, type, length_and_axis, n, axis, norm, workers, orthogonalize)


def dctn(
    x: ArrayLike,
    type: int = 2,
    s: Lengths = None,
    axes: Lengths = None,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the discrete cosine transform over `axes`. Types 2 and 3 have kernels."""
    return _transform("dctn", DCT, x, type, lengths_and_axes, s, axes, norm, workers, orthogonalize)


def idctn(
    x: ArrayLike,
    type: int = 2,
    s: Lengths = None,
    axes: Lengths = None,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the inverse of `dctn` of the same `type`."""
    return _transform(
        "idctn", DCT, x, type, lengths_and_axes, s, axes, norm, workers, orthogonalize
    )


def dstn(
    x: ArrayLike,
    type: int = 2,
    s: Lengths = None,
    axes: Lengths = None,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the discrete sine transform over `axes`. Types 2 and 3 have kernels."""
    return _transform("dstn", DST, x, type, lengths_and_axes, s, axes, norm, workers, orthogonalize)


def idstn(
    x: ArrayLike,
    type: int = 2,
    s: Lengths = None,
    axes: Lengths = None,
    norm: Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the inverse of `dstn` of the same `type`."""
    return _transform(
        "idstn", DST, x, type, lengths_and_axes, s, axes, norm, workers, orthogonalize
    )
