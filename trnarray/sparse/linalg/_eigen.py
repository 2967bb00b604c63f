"""A few eigenvalues of a Hermitian operator, by Lanczos's method with thick restarts.

K. Wu and H. Simon, "Thick-restart Lanczos method for large symmetric eigenvalue problems", 2000.
"""

import math
from typing import Any, Literal

import numpy as np
import scipy.sparse.linalg

from ..._array.array import Array
from ..._array.dtypes import Values
from ..._context.settings import setting
from ..._functions.conversion import asarray
from ..._ops.matmul.operations import MATMUL
from ..._runtime.device import CPU
from ..._schedule.dispatch import apply
from ..._schedule.op import Op
from ...linalg._iterative import Rescaled, _System
from .._array import device_of, for_scipy, issparse
from .._formats import csr_array

Which = Literal["LM", "SM", "LA", "SA", "BE"]

_MAX_SPREAD = 2.0**8


def _by_arpack(v0: Values, *, arguments: dict[str, Any]) -> tuple[Values, Values]:
    values, vectors = scipy.sparse.linalg.eigsh(v0=v0, **arguments)
    order = np.argsort(values)
    return values[order], vectors[:, order]


ARPACK = Op("sparse.linalg.eigsh", _by_arpack, work=lambda v0, arguments: 10_000 * v0.size)


def _ranked(values: Values, which: Which) -> Values:
    """Return the positions of ascending `values`, the most wanted first."""
    if which == "BE":
        places = np.arange(len(values))
        return np.argsort(np.minimum(places + 0.5, places[::-1]))
    keys = abs(values) if which[1] == "M" else values
    return np.argsort(-keys if which[0] == "L" else keys, kind="stable")


class _Lanczos:
    """An orthonormal basis, in rows, and the upper triangle of the operator's projection onto it.

    Unused rows are zero and take part in every product, so that all steps run the same programs.
    """

    def __init__(self, system: _System, size: int, rng: np.random.Generator) -> None:
        self.system, self.xp, self.size, self.rng = system, system.xp, size, rng
        self.basis = self.xp.zeros((size + 1, system.n), system.dtype, device=system.device)
        self.basis[0] = system.b * (1 / system.b_norm)
        self.projection = np.zeros((size, size))
        self.filled = 0
        self.multiply = Rescaled(system.multiply)

    def _orthogonal(self, w: Array) -> tuple[Array, list[complex], float]:
        """Return `w` without its parts along the basis, those parts, and the norm that is left."""
        parts = []
        for _ in range(2):
            parts.append(self.xp.vecdot(self.basis, w))
            w = w - apply(MATMUL, parts[-1], self.basis, normwise=True)
        *along, square = self.xp.concat([parts[0] + parts[1], self.xp.vecdot(w, w)[None]]).tolist()
        if not math.isfinite(abs(square)):
            raise np.linalg.LinAlgError("eigsh: the operator gave an infinity or a NaN")
        return w, along, math.sqrt(abs(square))

    def fill(self) -> float:
        """Extend the basis to its full size, and return the norm of the last residual."""
        system, residual = self.system, 0.0
        for j in range(self.filled, self.size):
            w, along, norm = self._orthogonal(self.multiply(self.basis[j]))
            # The other parts are known, and measuring them would add noise that stalls convergence.
            self.projection[j, j] = along[j].real
            grows = norm > np.finfo(system.dtype).eps * math.hypot(*map(abs, along))
            residual = norm if grows and j + 1 < system.n else 0.0
            if not residual and j + 1 < system.n:  # The space is invariant: go on in a new one.
                fresh = self.rng.standard_normal(system.n)
                w, _, norm = self._orthogonal(asarray(fresh, system.dtype, device=system.device))
            if j + 1 < self.size:
                self.projection[j, j + 1] = residual
            if j + 1 < system.n:
                self.basis[j + 1] = w * (1 / norm)
        return residual

    def combined(self, weights: Values) -> Array:
        """Return the combinations of the basis that the rows of `weights` give."""
        padded = np.pad(weights, [(0, 0), (0, self.size + 1 - weights.shape[1])])
        matrix = asarray(padded, self.system.dtype, device=self.system.device)
        return apply(MATMUL, matrix, self.basis, normwise=True)

    def restart(self, values: Values, vectors: Values, residual: float) -> None:
        """Keep only these Ritz pairs and the last residual."""
        self.filled = count = len(values)
        weights = np.zeros((self.size + 1, self.size + 1), vectors.dtype)
        weights[:count, :-1], weights[count, -1] = vectors.T, 1
        self.basis = self.combined(weights)
        self.projection[...] = 0
        self.projection[:count, :count] = np.diag(values)
        self.projection[:count, count] = residual * vectors[-1]


def _is_graded(space: _Lanczos, values: Values, vectors: Array, largest: float) -> bool:
    """Return whether a small eigenvalue's vector meets only small entries of the operator.

    Its error here is a rounding of the `largest`, and ARPACK's far less. With random signs on the
    vector nothing cancels, so a product shows the size of those entries.
    """
    system, floor = space.system, largest / _MAX_SPREAD
    for at in np.flatnonzero(abs(values) < floor).tolist():
        signs = asarray(space.rng.choice([-1, 1], system.n), system.dtype, device=system.device)
        image = space.multiply(vectors[:, at] * signs)
        if abs(complex(space.xp.vecdot(image, image))) < floor * floor:
            return True
    return False


def _by_lanczos(
    space: _Lanczos, k: int, which: Which, maxiter: int, tol: float
) -> tuple[Array, Array] | None:
    """Return the eigenpairs, or None if the operator is graded and ARPACK would do better."""
    system, real = space.system, np.finfo(space.system.dtype)
    for cycle in range(1, maxiter + 1):
        residual = space.fill()
        values, vectors = np.linalg.eigh(space.projection, UPLO="U")
        order = _ranked(values, which)
        wanted = np.sort(order[:k])
        # No residual can be smaller than the rounding of one product.
        bounds = np.maximum(tol * abs(values[wanted]), real.eps * abs(values).max())
        found = wanted[residual * abs(vectors[-1, wanted]) <= bounds]
        if len(found) == k or cycle == maxiter:
            break
        kept = order[: (k + space.size) // 2]
        space.restart(values[kept], vectors[:, kept], residual)
    eigenvalues = asarray(values[found] / space.multiply.factor, real.dtype, device=system.device)
    eigenvectors = space.combined(vectors[:, found].T).T
    if _is_graded(space, values[found], eigenvectors, float(abs(values).max())):
        return None
    if len(found) < k:
        raise scipy.sparse.linalg.ArpackNoConvergence(
            f"eigsh: {len(found)} of {k} eigenvectors converged in {maxiter} iterations",
            eigenvalues,
            eigenvectors,
        )
    return eigenvalues, eigenvectors


def eigsh(
    A: Any,
    k: int = 6,
    M: Any = None,
    sigma: float | None = None,
    which: Which = "LM",
    v0: Any = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    Minv: Any = None,
    OPinv: Any = None,
    mode: str = "normal",
    rng: Any = None,
) -> Any:
    """Return `k` eigenvalues of a Hermitian `A` in ascending order, and their vectors as columns.

    The arguments are SciPy's. `which` asks for the largest or smallest in magnitude ("LM", "SM")
    or in value ("LA", "SA"), or for both ends ("BE"). The vectors stay on the device, unless `M`
    or `sigma` calls for a factorisation, or `A` proves graded: then SciPy computes, as it does on
    `cpu`. Without `v0` and `rng`, the start is the same in every run.

    >>> a = xp.sparse.diags_array(xp.arange(1.0, 31.0))
    >>> xp.sparse.linalg.eigsh(a, k=2, return_eigenvectors=False).round(9)
    Array([29., 30.])
    """
    device = device_of("eigsh", A, M, v0)
    A = csr_array(A, device=device) if scipy.sparse.issparse(A) and not issparse(A) else A
    A = asarray(A, device=device) if isinstance(A, list | tuple | np.ndarray) else A
    if len(A.shape) != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"eigsh: A must be square, not of shape {A.shape}")
    n, dtype = A.shape[0], np.dtype(A.dtype if A.dtype.char in "fdFD" else np.float64)
    is_complex = dtype.kind == "c"
    if not 0 < k < n - is_complex:
        raise ValueError(
            f"eigsh: k must be from 1 to {n - is_complex - 1}, not {k}. linalg.eigh finds them all."
        )
    size = min(n, max(2 * k + 1, 20) if ncv is None else ncv)
    if size <= k + is_complex or (maxiter is not None and maxiter < 1):
        raise ValueError(f"eigsh: ncv must exceed {k + is_complex}, and maxiter be positive")
    if which not in ("LM", "SM", "LA", "SA", "BE")[: 5 - is_complex]:
        raise ValueError(f"eigsh: which={which!r} is not offered for {dtype}")
    generator = np.random.default_rng(0 if rng is None else rng)
    start = asarray(generator.uniform(-1, 1, n) if v0 is None else v0, dtype, device=device)
    factorises = any(x is not None for x in (M, sigma, Minv, OPinv))
    result = None
    if not (device is CPU or factorises or setting("placement") == "host"):
        system = _System("eigsh", A, start, None, None, 0.0, 0.0)
        if not system.b_norm:
            raise ValueError("eigsh: v0 must not be zero")
        result = _by_lanczos(_Lanczos(system, size, generator), k, which, maxiter or 10 * n, tol)
    if result is None:
        operators = {"A": A, "M": M, "Minv": Minv, "OPinv": OPinv}
        arguments = {name: for_scipy(x) for name, x in operators.items()}
        arguments["A"] = arguments["A"] if A.dtype == dtype else arguments["A"] * 1.0
        arguments |= {"k": k, "sigma": sigma, "which": which, "ncv": size, "maxiter": maxiter}
        result = apply(ARPACK, start, arguments=arguments | {"tol": tol, "mode": mode})
    return result if return_eigenvectors else result[0]
