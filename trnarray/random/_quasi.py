"""Low-discrepancy points. SciPy supplies the direction numbers and the scrambling."""

import operator
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._array.array import Array
from .._array.convert import adopt
from .._array.dtypes import DType, Values, as_dtype
from .._context.settings import setting
from .._functions.hosted import on_host
from .._ops.elementwise import fused
from .._ops.elementwise.fused import Value
from .._schedule import routes
from .._schedule.dispatch import apply
from .._schedule.op import Op, Sample, Sampler

_BITS = 30
_BELOW_ONE = 1 - 2.0**-24  # The largest float32 that is less than 1.
_GOOD_HALTON_DIMENSIONS = 20
_HOST_SECONDS_PER_WORD = 20e-9


class _Basis(NamedTuple):
    """Each dimension's direction numbers, and its first point."""

    directions: Values
    shift: Values


def _points(indices: Values, directions: Values) -> Values:
    """Return Sobol points as integers: the xor of the directions that each Gray code selects."""
    codes = indices ^ indices >> 1
    points = np.zeros((len(indices), len(directions)), np.uint32)
    for bit in range(int(codes.max(initial=0)).bit_length()):
        points[codes >> bit & 1 == 1] ^= directions[:, bit]
    return points


def _block(n: int) -> int:
    return 1 << n.bit_length() // 2


def _tables(basis: _Basis, skip: int, n: int) -> tuple[Values, Values]:
    """Return two tables of about sqrt(n) points, whose xor in all pairs covers the `n` wanted.

    A point is linear over xor in its index, so it is that of its block xor that of its place.
    """
    block, (directions, shift) = _block(n), basis
    starts = np.arange(skip // block, -(-(skip + n) // block)) * block
    return (_points(starts, directions) ^ shift)[:, None], _points(np.arange(block), directions)


def _on_host(*, basis: _Basis, skip: int, shape: tuple[int, int], dtype: DType) -> Values:
    coarse, fine = _tables(basis, skip, shape[0])
    words = (coarse ^ fine).reshape(-1, shape[1])[skip % len(fine) :][: shape[0]]
    return _in_unit_cube(words * dtype.type(2.0**-_BITS), dtype)


def _in_unit_cube(points: Values, dtype: DType) -> Values:
    """Return `points` in `dtype`, without letting one round up to 1."""
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"points are float32 or float64, not {dtype}")
    points = points.astype(dtype, copy=False)
    return np.minimum(points, _BELOW_ONE, out=points) if dtype == np.float32 else points


def _point(coarse: Value, fine: Value, dtype: DType) -> Value:
    point = (coarse ^ fine).astype(dtype) * 2.0**-_BITS
    return fused.call("minimum", point, _BELOW_ONE) if dtype == np.float32 else point


def _on_device(*, basis: _Basis, skip: int, shape: tuple[int, int], dtype: DType) -> Array:
    n, d = shape
    _in_unit_cube(np.empty(0), dtype)
    if not n:
        return routes.empty(shape, dtype)
    block = _block(n)
    is_ragged = bool(skip % block or n % block)
    on_host = 2 * block * d * _HOST_SECONDS_PER_WORD
    tables = routes.host_step(
        "random.sobol: tables",
        lambda: _tables(basis, skip, n),
        seconds=on_host,
    )
    grid = fused.evaluate(
        _point, *(adopt(x, setting("device")) for x in tables), constants=(dtype,)
    )
    points = routes.restride(grid, lambda v: v.reshape(-1, d)[skip % block :][:n])
    return routes.copied(points) if is_ragged else points


def _sample(make: Sampler) -> Sample:
    words = make.rng.integers(0, 1 << _BITS, (make.n, _BITS + 1), np.uint32)
    basis = _Basis(words[:, 1:], words[:, 0])
    return (), {"basis": basis, "skip": 3, "shape": (make.n, make.n), "dtype": make.dtype}


SOBOL = Op("random.sobol", _on_host, _on_device, sample=_sample)


def _engine(kind: str, d: int, n: int, scramble: bool, seed: Any, skip: int) -> Any:
    from scipy.stats import qmc

    if operator.index(d) < 1 or operator.index(n) < 0 or operator.index(skip) < 0:
        raise ValueError(f"d must be positive, and n and skip not negative: {d=}, {n=}, {skip=}")
    if isinstance(seed, np.random.Generator):  # SciPy needs ndarrays from it.
        seed = np.random.Generator(seed.bit_generator)
    return getattr(qmc, kind)(d, scramble=scramble, rng=seed)


def sobol(
    d: int,
    n: int,
    scramble: bool = True,
    seed: Any = None,
    skip: int = 0,
    *,
    dtype: DTypeLike = np.float64,
    device: str | None = None,
) -> Array:
    """Return `n` Sobol points in `d` dimensions, up to 21,201, after the first `skip`.

    They equal those of `scipy.stats.qmc.Sobol(d, scramble=scramble, rng=seed)`, and are best
    balanced where `n` is a power of two that divides `skip`.
    """
    engine = _engine("Sobol", d, n, scramble, seed, skip)
    if skip + n > 1 << _BITS:
        raise ValueError(f"sobol: the sequence has 2**{_BITS} points, but skip + n is {skip + n}")
    return apply(
        SOBOL,
        basis=_Basis(engine._sv.astype(np.uint32), engine._shift.astype(np.uint32)),
        skip=int(skip),
        shape=(int(n), int(d)),
        dtype=as_dtype(dtype),
        device=device,
    )


def halton(
    d: int,
    n: int,
    scramble: bool = True,
    seed: Any = None,
    skip: int = 0,
    *,
    dtype: DTypeLike = np.float64,
    device: str | None = None,
) -> Array:
    """Return `n` Halton points in `d` dimensions, after the first `skip`. SciPy computes them."""
    engine = _engine("Halton", d, n, scramble, seed, skip)
    if d > _GOOD_HALTON_DIMENSIONS:
        warnings.warn(
            f"halton: beyond {_GOOD_HALTON_DIMENSIONS} dimensions, the large prime bases fill the "
            "cube slowly and unevenly. Prefer sobol.",
            UserWarning,
            stacklevel=2,
        )
    engine.num_generated = skip
    return on_host(_drawn, engine, n, as_dtype(dtype), device=device)


def latin_hypercube(
    d: int,
    n: int,
    scramble: bool = True,
    seed: Any = None,
    skip: int = 0,
    *,
    dtype: DTypeLike = np.float64,
    device: str | None = None,
) -> Array:
    """Return `n` points with one in each of `n` equal slabs along every axis. SciPy computes them.

    Without `scramble` they lie in the middle of their cells. `skip` first discards a design of
    that many points.
    """
    engine = _engine("LatinHypercube", d, n, scramble, seed, skip)
    return on_host(_drawn, engine.fast_forward(skip), n, as_dtype(dtype), device=device)


def _drawn(engine: Any, n: int, dtype: DType) -> Values:
    return _in_unit_cube(engine.random(n), dtype)
