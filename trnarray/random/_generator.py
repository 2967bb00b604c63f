"""`Generator`: NumPy's interface, with the commonest draws on the device."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.random import BitGenerator, Philox
from numpy.typing import ArrayLike, DTypeLike

from .._array.array import Array
from .._array.convert import arrays_in
from .._array.dtypes import as_dtype
from .._context.context import CONTEXT, changed
from .._context.settings import config
from .._functions.conversion import Shape, as_arrays, as_shape, asarray
from .._functions.elementwise import exp
from .._functions.hosted import answer, read, stand_in
from .._ops.copy.operations import ASSIGN
from .._schedule.dispatch import apply
from .._schedule.op import Op
from . import _draws
from ._locks import free_after_fork, lock_for
from ._shuffling import shuffle_with
from ._stream import rewinding

Method = Callable[..., Any]


def _numpys(name: str) -> Method:
    """Return a method that NumPy answers on the host, from the same stream."""

    def method(self: "Generator", /, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            return answer(getattr(self._numpy, name), args, kwargs)

    doc = f"Return what `numpy.random.Generator.{name}` does. It runs on the host."
    return stand_in(method, getattr(np.random.Generator, name), doc, "trnarray.random")


def _ours(method: Method) -> Method:
    """Use `method` with Philox. With any other bit generator, the values are NumPy's own."""
    theirs = _numpys(method.__name__)

    @functools.wraps(method)
    def choose(self: "Generator", /, *args: Any, **kwargs: Any) -> Any:
        chosen = method if isinstance(self.bit_generator, Philox) else theirs
        if not CONTEXT.get().tracer:
            return chosen(self, *args, **kwargs)
        with changed(tracer=None):  # Under `jit` a draw is made at once, and is the program's data.
            return chosen(self, *args, **kwargs)

    return choose


def _require(valid: Any, message: str) -> None:
    if not (valid.all() if hasattr(valid, "all") else valid):
        raise ValueError(message)


def _numbers(*parameters: Any) -> list[Any]:
    """Return parameters as floats, or as arrays of one device if any has an axis."""
    if not any(map(np.ndim, parameters)):
        return [float(x) for x in parameters]
    return as_arrays("Generator", *parameters)


class Generator(np.random.Generator):
    """Random numbers that are the same on every device. Make one with `default_rng`.

    With Philox, the methods that take `dtype` have kernels, and the others run on the host.
    """

    __module__ = "trnarray.random"

    def __init__(self, bit_generator: BitGenerator) -> None:
        super().__init__(bit_generator)
        self._numpy = np.random.Generator(bit_generator)
        self._lock = lock_for(bit_generator)
        free_after_fork(self, bit_generator)

    def __reduce__(self) -> Any:
        return Generator, (self.bit_generator,)

    def _draw(
        self, op: Op, size: Shape | None, dtype: DTypeLike, out: Any = None, **params: Any
    ) -> Any:
        """Run a draw. Without a size, return a Python number, as NumPy does."""
        bits, dtype = cast(Philox, self.bit_generator), as_dtype(dtype)
        shape = getattr(out, "shape", ()) if size is None else as_shape(size)
        if min(shape, default=0) < 0:
            raise ValueError(f"negative dimensions are not allowed: size={size}")
        if out is not None:
            if out.dtype != dtype:
                raise TypeError(f"out has the dtype {out.dtype}, but the draw has {dtype}")
            if out.shape != shape or not out.flags.writeable:
                raise ValueError(f"out must be writable and of shape {shape}, not {out.shape}")
            params["device"] = out.device
        with self._lock:
            if size is None and out is None:
                params.pop("device", None)
                return op.host(source=lambda: bits, shape=(), dtype=dtype, **params).item()
            values = apply(op, source=rewinding(bits), shape=shape, dtype=dtype, **params)
        return values if out is None else apply(ASSIGN, values, out=out)

    def _scaled(self, op: Op, shift: Any, scale: Any, size: Shape | None, dtype: DTypeLike) -> Any:
        """Return `shift + scale * draw`, where the parameters broadcast to `size`."""
        arrays = arrays_in([shift, scale])
        if arrays:
            together = np.broadcast_shapes(*(x.shape for x in arrays))
            size = together if size is None else as_shape(size)
            if np.broadcast_shapes(together, size) != size:
                raise ValueError(f"parameters of shape {together} do not broadcast to size={size}")
        values = self._draw(op, size, dtype, device=arrays[0].device if arrays else None)
        if arrays or scale != 1:
            values *= scale
        if arrays or shift != 0:
            values += shift
        return values

    @_ours
    def random(
        self, size: Shape | None = None, dtype: DTypeLike = np.float64, out: Any = None
    ) -> Any:
        """Return floats from [0, 1): bit for bit those of NumPy's Philox."""
        return self._draw(_draws.UNIFORM, size, dtype, out)

    @_ours
    def uniform(
        self,
        low: ArrayLike = 0.0,
        high: ArrayLike = 1.0,
        size: Shape | None = None,
        *,
        dtype: DTypeLike = np.float64,
    ) -> Any:
        """Return floats from [low, high)."""
        start, stop = _numbers(low, high)
        if isinstance(start, Array):  # Their own dtype could wrap or round the width.
            start, stop = (asarray(x, np.result_type(x.dtype, dtype)) for x in (start, stop))
        width = stop - start
        if not np.all(np.isfinite(width)):
            raise OverflowError("high - low range exceeds valid bounds")
        _require(width >= 0, "high - low < 0")
        return self._scaled(_draws.UNIFORM, start, width, size, dtype)

    @_ours
    def standard_normal(
        self, size: Shape | None = None, dtype: DTypeLike = np.float64, out: Any = None
    ) -> Any:
        """Return normal values of mean 0 and variance 1. They are drawn in pairs."""
        return self._draw(_draws.NORMAL, size, dtype, out)

    @_ours
    def normal(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Shape | None = None,
        *,
        dtype: DTypeLike = np.float64,
    ) -> Any:
        """Return normal values of mean `loc` and standard deviation `scale`."""
        mean, deviation = _numbers(loc, scale)
        _require((deviation < 0) == 0, "scale < 0")
        return self._scaled(_draws.NORMAL, mean, deviation, size, dtype)

    @_ours
    def lognormal(
        self,
        mean: ArrayLike = 0.0,
        sigma: ArrayLike = 1.0,
        size: Shape | None = None,
        *,
        dtype: DTypeLike = np.float64,
    ) -> Any:
        """Return values whose logarithms are `normal(mean, sigma)`."""
        values = self.normal(mean, sigma, size, dtype=dtype)
        return exp(values) if isinstance(values, Array) else float(np.exp(values))

    @_ours
    def standard_exponential(
        self,
        size: Shape | None = None,
        dtype: DTypeLike = np.float64,
        method: str = "zig",
        out: Any = None,
    ) -> Any:
        """Return exponential values of mean 1. Whatever `method` says, they come by inversion."""
        return self._draw(_draws.EXPONENTIAL, size, dtype, out)

    @_ours
    def exponential(
        self, scale: ArrayLike = 1.0, size: Shape | None = None, *, dtype: DTypeLike = np.float64
    ) -> Any:
        """Return exponential values of mean `scale`."""
        (mean,) = _numbers(scale)
        _require((mean < 0) == 0, "scale < 0")
        return self._scaled(_draws.EXPONENTIAL, 0, mean, size, dtype)

    @_ours
    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Shape | None = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
        dtype: DTypeLike = np.float64,
    ) -> Array:
        """Return normal vectors. `cov` is factored on the host, so that the values repeat."""
        centre, spread = as_arrays("multivariate_normal", mean, cov)
        if centre.ndim != 1 or spread.shape != centre.shape * 2:
            raise ValueError(
                f"mean must be a vector and cov its square, not {centre.shape} and {spread.shape}"
            )
        with config(placement="host"):
            factor = answer(_covariance_factor, (spread, method, check_valid, tol), {})
        shape = (*(() if size is None else as_shape(size)), len(centre))
        values = self._draw(_draws.NORMAL, shape, dtype, device=centre.device) @ asarray(
            factor, dtype
        )
        values += centre
        return values

    @_ours
    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Shape | None = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
    ) -> Any:
        """Return unbiased integers from [low, high), or from [0, low).

        NumPy draws booleans, and integers whose bounds are arrays, on the host.
        """
        dtype = as_dtype(dtype)
        if dtype.kind not in "iu" or np.ndim(low) or np.ndim(high):
            return _numpys("integers")(self, low, high, size, dtype, endpoint)
        first, last = (0, int(low)) if high is None else (int(low), int(high))
        last -= not endpoint
        limits = np.iinfo(dtype)
        _require(
            limits.min <= first and last <= limits.max, f"a bound is out of bounds for {dtype}"
        )
        if size is not None and 0 in as_shape(size):
            last = first
        _require(first <= last, "low > high" if endpoint else "low >= high")
        values = self._draw(_draws.INTEGERS, size, dtype, low=first, span=last - first + 1)
        return values if size is not None else dtype.type(values)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Permute an array along an axis, or any mutable sequence, in place on the host."""
        with self._lock:
            shuffle_with(self._numpy.shuffle, x, axis)

    beta = _numpys("beta")
    binomial = _numpys("binomial")
    bytes = _numpys("bytes")
    chisquare = _numpys("chisquare")
    choice = _numpys("choice")
    dirichlet = _numpys("dirichlet")
    f = _numpys("f")
    gamma = _numpys("gamma")
    geometric = _numpys("geometric")
    gumbel = _numpys("gumbel")
    hypergeometric = _numpys("hypergeometric")
    laplace = _numpys("laplace")
    logistic = _numpys("logistic")
    logseries = _numpys("logseries")
    multinomial = _numpys("multinomial")
    multivariate_hypergeometric = _numpys("multivariate_hypergeometric")
    negative_binomial = _numpys("negative_binomial")
    noncentral_chisquare = _numpys("noncentral_chisquare")
    noncentral_f = _numpys("noncentral_f")
    pareto = _numpys("pareto")
    permutation = _numpys("permutation")
    permuted = _numpys("permuted")
    poisson = _numpys("poisson")
    power = _numpys("power")
    rayleigh = _numpys("rayleigh")
    standard_cauchy = _numpys("standard_cauchy")
    standard_gamma = _numpys("standard_gamma")
    standard_t = _numpys("standard_t")
    triangular = _numpys("triangular")
    vonmises = _numpys("vonmises")
    wald = _numpys("wald")
    weibull = _numpys("weibull")
    zipf = _numpys("zipf")


def _covariance_factor(cov: Any, method: str, check_valid: str, tol: float) -> Any:
    """Return F with `F.T @ F` equal to `cov`."""
    if method not in ("svd", "eigh", "cholesky") or check_valid not in ("warn", "raise", "ignore"):
        raise ValueError(f"unknown method {method!r} or check_valid {check_valid!r}")
    if cov.dtype.kind == "c":
        raise TypeError("mean and cov must not be complex")
    cov = cov.astype(np.float64)
    if method == "cholesky":
        return np.linalg.cholesky(cov).T
    values, vectors = np.linalg.eigh(cov) if method == "eigh" else np.linalg.svd(cov)[1::-1]
    factor = (vectors * np.sqrt(np.abs(values))).T
    if check_valid != "ignore" and not np.allclose(factor.T @ factor, cov, rtol=tol, atol=tol):
        message = "covariance is not symmetric positive-semidefinite."
        if check_valid == "raise":
            raise ValueError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return factor


def default_rng(seed: Any = None) -> Generator:
    """Return a Philox generator. `seed` is anything that `numpy.random.default_rng` takes.

    >>> xp.random.default_rng(7).random(2).tolist() == np.random.Generator(
    ...     np.random.Philox(7)).random(2).tolist()
    True
    """
    if isinstance(seed, Generator):
        return seed
    if isinstance(seed, BitGenerator | np.random.Generator | np.random.RandomState):
        return Generator(np.random.default_rng(seed).bit_generator)
    return Generator(Philox(read(seed)))
