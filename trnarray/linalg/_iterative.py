"""Krylov solvers. Their vectors stay where they are, and only a few numbers visit the host."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._array.array import Array
from .._array.convert import adopt
from .._context.late import api
from .._functions.conversion import as_array, as_arrays, asarray
from .._ops.elementwise.operations import ADD
from .._ops.matmul.operations import MATMUL
from .._runtime.device import CPU
from .._schedule import host_costs
from .._schedule.dispatch import apply
from ._conjugate import REDIRECT, STEP
from ._norms import vector_norm

Vector = Any  # An `Array`, or on `cpu` an ndarray, whose small operations are quicker.
Operator = Callable[[Vector], Vector]
Iterates = Iterator[tuple[Vector, float]]
"""Each `x`, and the norm of its residual, or a lower bound on that which exceeds the tolerance."""

_LIKELY_ITERATIONS = 50
_MAX_COLUMN_SPREAD = 2.0**10
_SAFE_NORM = 2.0**-24
_ROUNDING_MARGIN = 1.01
_PASSES = 6  # Over a vector, in one iteration.


def _is_dense(operator: Any) -> bool:
    return isinstance(operator, Array | np.ndarray | list | tuple)


def _is_balanced(matrix: Array) -> bool:
    """Return whether no column is so small that a product in norm would lose its terms."""
    if not matrix.size or matrix.dtype.char not in "dD":
        return True
    sizes = np.asarray(vector_norm(matrix, axis=0, ord=math.inf))
    return not sizes.max() > _MAX_COLUMN_SPREAD * sizes.min()


def _norm(xp: Any, v: Vector) -> float:
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return math.sqrt(abs(complex(xp.vecdot(v, v))))


def safe_factor(v: Vector) -> float:
    """Return 1, or if the squares of `v` might leave its range, a power of two that prevents it."""
    largest, limit = float(abs(v).max()) if v.size else 0.0, np.finfo(v.dtype).maxexp
    exponent = math.frexp(largest)[1]
    return 1.0 if abs(exponent) < limit // 8 else 2.0 ** -min(max(exponent, 2 - limit), limit - 2)


class Rescaled:
    """An operator times a `factor`, which its first product sets so that squares stay in range."""

    def __init__(self, operator: Operator) -> None:
        self.operator, self.factor = operator, 0.0

    def __call__(self, v: Vector) -> Vector:
        w = self.operator(v)
        self.factor = self.factor or safe_factor(w)
        return w if self.factor == 1 else w * self.factor


class _System:
    """The checked arguments of a solver. `b`, `x` and the tolerance have a factor `scale`."""

    def __init__(self, name: str, A: Any, b: Any, x0: Any, M: Any, rtol: float, atol: float):
        self.name = name
        placed = [x for x in (A, M, b, x0) if isinstance(x, Array)]
        if not placed and hasattr(A, "device") and not _is_dense(A):
            b = asarray(b, device=A.device)
        b = as_arrays(name, b, *placed)[0]
        self.device = b.device
        self.xp: Any = np if self.device is CPU else api.namespace
        A, M = (as_arrays(name, x, b)[0] if _is_dense(x) else x for x in (A, M))
        self.n = n = b.shape[0] if b.ndim else -1
        for what, operator in (("A", A), ("M", M)):
            shape = tuple(getattr(operator, "shape", (n, n)))
            if shape != (n, n) or b.shape[1:] not in ((), (1,)):
                raise ValueError(
                    f"{name}: {what} must be square and b a vector to match, "
                    f"not the shapes {shape} and {b.shape}"
                )
        if atol is None or atol < 0 or rtol < 0:
            raise ValueError(f"{name}: rtol and atol must not be negative, got {rtol} and {atol}")
        dtypes = [np.dtype(getattr(A, "dtype", b.dtype)), b.dtype]
        self.dtype = np.result_type(*(d if d.char in "fdFD" else np.float64 for d in dtypes))
        self.multiply = self._operator("A", A)
        self.diagonal = self._diagonal(M)
        self.precondition = None if M is None else self._operator("M", M)
        if self.diagonal:
            self.precondition = self.diagonal.entries.__mul__
        self.b = self._vector("b", b)
        self.operators = A, M
        self.scale, self.b_norm = 1.0, _norm(self.xp, self.b)
        if not _SAFE_NORM < self.b_norm < 1 / _SAFE_NORM:
            self.scale = safe_factor(self.b)
            self.b = self.b * self.scale
            self.b_norm = _norm(self.xp, self.b)
        self.tolerance = max(float(atol) * self.scale, float(rtol) * self.b_norm)
        self.is_started = x0 is not None and self.b_norm != 0
        if not self.is_started:
            self.x = self.xp.zeros_like(self.b)
        elif isinstance(x0, str) and x0 == "Mb":
            self.x = self.xp.asarray(self.preconditioned(self.b), copy=True)
        else:
            self.x = self._vector("x0", x0) * self.scale

    def expect_loop(self, start: Vector) -> None:
        """Let `auto` count the iterations to come, so that it moves before the first or never."""
        if self.device is CPU:
            return
        each = _PASSES * host_costs.host_seconds(ADD.name, self.dtype, self.n)
        start._storage.seconds_lost = _LIKELY_ITERATIONS * each
        for operator in self.operators:
            if hasattr(operator, "_expect_products"):
                operator._expect_products(_LIKELY_ITERATIONS)

    def _diagonal(self, M: Any) -> Any:
        """Return the `Diagonal` of a sparse `M`, if it has one that the vectors' dtype holds."""
        if self.device is CPU or not hasattr(M, "_as_diagonal") or M.device != self.device:
            return None
        dtype = self.dtype if M.dtype.kind == "c" else np.finfo(self.dtype).dtype
        return M._as_diagonal(dtype) if np.can_cast(M.dtype, self.dtype) else None

    def _vector(self, what: str, x: Any) -> Vector:
        if self.device is CPU:
            x = np.asarray(x, self.dtype)
        else:
            x = asarray(x, self.dtype, device=self.device)
        if x.shape not in ((self.n,), (self.n, 1)):
            raise ValueError(f"{self.name}: {what} has the shape {x.shape}, not ({self.n},)")
        return x if x.ndim == 1 else x[:, 0]

    def _operator(self, what: str, operator: Any) -> Operator:
        if isinstance(operator, Array):
            matrix = asarray(operator, self.dtype)
            if self.device is CPU:
                return np.asarray(matrix).dot
            normwise = _is_balanced(matrix)
            return lambda v: apply(MATMUL, matrix, v, normwise=normwise)
        product = getattr(operator, "matvec", None) or getattr(operator, "__matmul__", None)
        if product is None:
            raise TypeError(
                f"{self.name}: {what} must be an array, or have a matvec method or the @ operator; "
                f"{type(operator).__name__} has neither"
            )
        if self.device is CPU and type(operator).__module__.startswith("scipy."):
            return lambda v: self._vector(f"{what} @ x", product(v))
        return lambda v: self._vector(f"{what} @ x", product(self.array(v)))

    def array(self, v: Vector) -> Array:
        """Return a vector as the user sees it."""
        return adopt(v, CPU) if isinstance(v, np.ndarray) else as_array(v)

    def solution(self, x: Vector) -> Array:
        """Return an iterate in the user's scale."""
        return self.array(x if self.scale == 1 else x * (1 / self.scale))

    def preconditioned(self, v: Vector) -> Vector:
        return self.precondition(v) if self.precondition else v

    def first_residual(self) -> Vector:
        if self.is_started:
            return self.b - self.multiply(self.x)
        return self.xp.asarray(self.b, copy=True)


def _root(square: Any) -> float:
    return math.sqrt(abs(complex(square)))


def _iterates_on_cpu(system: _System, x: Vector, r: Vector) -> Iterates:
    p, previous = np.zeros_like(r), None
    while True:
        rho = np.vecdot(r, r)
        yield x, _root(rho)
        z = system.preconditioned(r)
        rho = np.vecdot(r, z) if system.precondition else rho.real
        p *= 0 if previous is None else rho / previous
        p += z
        q = system.multiply(p)
        alpha, previous = rho / np.vecdot(p, q), rho
        x += alpha * p
        r -= alpha * q


def _plain_iterates(system: _System, x: Vector, r: Vector) -> Iterates:
    p, rho = system.xp.asarray(r, copy=True), system.xp.vecdot(r, r)
    while True:
        yield x, _root(rho)
        x, r, rho, p = apply(STEP, x, r, p, system.multiply(p), rho)


def _scaled_iterates(system: _System, x: Vector, r: Vector) -> Iterates:
    """With a diagonal `M`, `rho <= largest * |r|**2` spares the norm until the end is near."""
    xp, (entries, largest, _) = system.xp, system.diagonal
    p, unit = entries * r, _ROUNDING_MARGIN * math.sqrt(largest)
    rho, is_far = xp.vecdot(r, p), True
    while True:
        is_far = is_far and system.tolerance < (least := _root(rho) / unit) < math.inf
        yield x, least if is_far else _root(xp.vecdot(r, r))
        x, r, rho, p = apply(STEP, x, r, p, system.multiply(p), rho, entries)


def _preconditioned_iterates(system: _System, x: Vector, r: Vector) -> Iterates:
    xp = system.xp
    yield x, _root(xp.vecdot(r, r))
    p = xp.asarray(system.preconditioned(r), copy=True)
    rho = xp.vecdot(r, p)
    while True:
        x, r, square = apply(STEP, x, r, p, system.multiply(p), rho, turns=False)
        yield x, _root(square)
        z = system.preconditioned(r)
        rho, previous = xp.vecdot(r, z), rho
        p = apply(REDIRECT, z, p, rho, previous)


def _iterates(system: _System) -> Callable[[_System, Vector, Vector], Iterates]:
    """On a device, each iterate takes one wait."""
    if system.device is CPU:
        return _iterates_on_cpu
    if system.diagonal:
        return _scaled_iterates
    return _preconditioned_iterates if system.precondition else _plain_iterates


def _in_rounds(system: _System, r: Vector, maxiter: int) -> Any:
    """Return the `Outcome` of a sparse matrix's own loop, if it has one for this system."""
    A, M = system.operators
    if system.device is CPU or system.dtype != np.float64 or not (M is None or system.diagonal):
        return None
    if not hasattr(A, "_iterate") or A.device != system.device:
        return None
    if not system.tolerance < (norm := _norm(system.xp, r)) < math.inf:
        return None
    return A._iterate(system.x, r, system.diagonal, norm, system.tolerance, maxiter)


def cg(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Array], object] | None = None,
) -> tuple[Array, int]:
    """Solve `A @ x = b` by conjugate gradients, for a Hermitian positive definite `A`.

    The arguments are SciPy's. `A` and the preconditioner `M` are arrays, sparse arrays, or
    anything with `matvec`. Returns `x`, and 0 if `|b - A @ x| <= max(rtol * |b|, atol)`; otherwise
    `maxiter`, which a NaN or an infinity brings at once.

    >>> xp.linalg.cg(xp.asarray([[2.0, 0.0], [0.0, 2.0]]), xp.asarray([2.0, 4.0]))
    (Array([1., 2.]), 0)
    """
    system = _System("cg", A, b, x0, M, rtol, atol)
    maxiter = 10 * system.n if maxiter is None else maxiter
    x, r = system.x, system.first_residual()
    if not callback and (outcome := _in_rounds(system, r, maxiter)):
        x = outcome.x
        if not outcome.has_converged:
            return system.solution(x), max(1, maxiter)
        if outcome.is_exact:
            return system.solution(x), 0
        r = system.b - system.multiply(x)
        if _norm(system.xp, r) <= system.tolerance:
            return system.solution(x), 0
    system.expect_loop(r)
    iterates = _iterates(system)(system, x, r)
    for iteration, (x, norm) in zip(range(maxiter + 1), iterates, strict=False):
        if iteration and callback:
            callback(system.solution(x))
        if not math.isfinite(norm):
            break
        if norm <= system.tolerance:
            return system.solution(x), 0
    return system.solution(x), max(1, maxiter)


class _Arnoldi:
    """An orthonormal Krylov basis, and the least-squares problem over it in triangular form."""

    def __init__(self, system: _System, restart: int) -> None:
        self.system = system
        self.basis = system.xp.zeros((restart + 1, system.n), system.dtype, device=system.device)
        self.triangle = np.zeros((restart, restart), np.result_type(system.dtype, np.float64))
        self.rotations: list[tuple[complex, complex]] = []
        self.target: list[complex] = []
        self.multiply = Rescaled(lambda v: system.preconditioned(system.multiply(v)))

    def start(self, residual: Vector, norm: float) -> None:
        if self.system.device is not CPU and self.target:
            self.basis[...] = 0
        self.basis[0] = residual * (1 / norm)
        self.rotations, self.target = [], [norm]

    def _rows(self, count: int) -> Vector:
        """On a device the rows of zeros come too, so that all steps run the same programs."""
        return self.basis[:count] if self.system.device is CPU else self.basis

    def _combination(self, weights: Vector, rows: Vector) -> Vector:
        return (
            weights @ rows
            if self.system.device is CPU
            else apply(MATMUL, weights, rows, normwise=True)
        )

    def extend(self) -> bool:
        """Add one vector. Return False if the Krylov space has no more."""
        system, xp, k = self.system, self.system.xp, len(self.rotations)
        w = self.multiply(self.basis[k])
        # Classical Gram-Schmidt, twice, is as accurate as the modified kind, in whole products.
        rows = self._rows(k + 1)
        first = xp.vecdot(rows, w)
        w = w - self._combination(first, rows)
        second = xp.vecdot(rows, w)
        w -= self._combination(second, rows)
        numbers = xp.concat([first + second, xp.vecdot(w, w)[None]]).tolist()  # The one wait.
        column, norm = numbers[: k + 1], math.sqrt(abs(numbers[-1]))
        grows = norm > np.finfo(system.dtype).eps * math.hypot(*map(abs, column))
        if grows:
            self.basis[k + 1] = w * (1 / norm)
        for i, (c, s) in enumerate(self.rotations):
            upper, lower = column[i : i + 2]
            column[i : i + 2] = c.conjugate() * upper + s * lower, c * lower - s * upper
        length = math.hypot(abs(column[k]), norm)
        c, s = (column[k] / length, norm / length) if length else (0.0, 1.0)
        column[k] = length
        self.triangle[: k + 1, k] = column
        self.rotations.append((c, s))
        self.target[k:] = c.conjugate() * self.target[k], -s * self.target[k]
        return bool(grows)

    def correction(self) -> Vector:
        """Return the vector of the space that leaves the smallest residual."""
        rows = self._rows(len(self.rotations))
        weights = np.zeros(len(rows), self.triangle.dtype)
        for k in reversed(range(len(self.rotations))):
            if pivot := self.triangle[k, k]:
                known = slice(k + 1, len(self.rotations))
                weights[k] = (self.target[k] - self.triangle[k, known] @ weights[known]) / pivot
        system, weights = self.system, weights * self.multiply.factor
        return self._combination(
            system.xp.asarray(weights.astype(system.dtype), device=system.device), rows
        )


def _norms(system: _System, r: Vector) -> tuple[Vector, float, float]:
    """Return `r` preconditioned, and its norms before and after."""
    z = system.preconditioned(r)
    before = _norm(system.xp, r)
    if z is r:
        return z, before, before
    factor = safe_factor(z)
    return z, before, _norm(system.xp, z * factor) / factor


def gmres(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: Literal["x", "pr_norm", "legacy"] | None = None,
) -> tuple[Array, int]:
    """Solve `A @ x = b` by restarted GMRES, with `M` as a left preconditioner.

    The arguments and results are SciPy's, and as in `cg`. `maxiter` counts cycles of `restart`
    steps. `callback` gets `x` after each cycle ("x"), or the relative preconditioned residual
    after each step ("pr_norm"); "legacy", the default, also makes `maxiter` count steps.
    """
    if callback_type not in (None, "x", "pr_norm", "legacy"):
        raise ValueError(f"gmres: unknown callback_type {callback_type!r}")
    if restart is not None and restart < 1:
        raise ValueError(f"gmres: restart must be at least 1, not {restart}")
    system = _System("gmres", A, b, x0, M, rtol, atol)
    restart = min(restart or 20, system.n)
    maxiter = 10 * system.n if maxiter is None else maxiter
    counts_steps = callback is not None and callback_type in (None, "legacy")
    system.expect_loop(system.b)
    x, space = system.x, _Arnoldi(system, restart)
    z, norm, z_norm = _norms(system, system.first_residual())
    spent, margin, grows = 0, 1.0, True
    while norm > system.tolerance and 0 < z_norm < math.inf and spent < maxiter and grows:
        # A cycle sees only the preconditioned residual, so it aims at the same reduction of that.
        goal = z_norm * min(margin, system.tolerance / norm)
        space.start(z, z_norm)
        for _ in range(restart):
            grows = space.extend()
            estimate = abs(space.target[-1])
            spent += counts_steps
            if callback and callback_type != "x":
                callback(estimate / system.b_norm)
            if not (grows and estimate > goal and spent < maxiter):
                break
        spent += not counts_steps
        margin = margin / 4 if estimate <= goal else min(1.0, 1.5 * margin)
        x += space.correction()
        previous = norm
        z, norm, z_norm = _norms(system, system.b - system.multiply(x))
        grows = grows or norm < previous / 2
        if callback and callback_type == "x":
            callback(system.solution(x))
    return system.solution(x), 0 if norm <= system.tolerance < math.inf else max(1, maxiter)
