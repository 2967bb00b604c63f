"""Factorisations and solvers."""

import functools
import time
from collections.abc import Callable, Iterator

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
import torch

import trnarray as xp

from .harness import Measured, Modelled, measure, model

la = xp.linalg


def _normal(shape: tuple[int, ...], dtype: str) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32).astype(dtype, copy=False)


def _definite(shape: tuple[int, ...], dtype: str) -> np.ndarray:
    x, n = _normal(shape, dtype), shape[-1]
    return x + x.mT + 4 * n**0.5 * np.eye(n, dtype=dtype)


def _lapack(function: Callable[..., object], *operands: np.ndarray) -> tuple[str, float]:
    """Time the host's LAPACK in the operands' own precision, which NumPy would raise to double."""
    start = time.perf_counter()
    function(*operands, check_finite=False)
    return "LAPACK on this CPU", time.perf_counter() - start


def _lapack_solve(a: np.ndarray, b: np.ndarray, **options: bool) -> object:
    return scipy.linalg.lu_solve(scipy.linalg.lu_factor(a, **options), b, **options)


def modelled() -> Iterator[Modelled]:
    """Whole calls: launches, waits and host panels count. Iterations run on real values."""

    def row(name, function, peer, *operands, target=None, values=True):
        label = f"{name}, {operands[0].dtype} {' x '.join(map(str, operands[0].shape))}"
        timed = _lapack(peer, *operands)
        return model(
            label, function, operands, target=target, peer=timed, whole=True, values=values
        )

    eigh = functools.partial(scipy.linalg.eigh, driver="evd")
    for dtype, n, target in [("float32", 4096, 9e-3), ("float64", 4000, None)]:
        a = _definite((n, n), dtype)
        yield row("cholesky", la.cholesky, scipy.linalg.cholesky, a, target=target, values=False)
    for dtype, target in [("float32", 0.1), ("float64", 0.2)]:
        a, b = _normal((4096, 4096), dtype), _normal((4096,), dtype)
        yield row("solve", la.solve, _lapack_solve, a, b, target=target)
    yield row("qr", la.qr, scipy.linalg.qr, _normal((4096, 4096), "float32"), values=False)
    yield row("eigh", la.eigh, eigh, _definite((2048, 2048), "float32"), target=0.4)
    yield row("eigh", la.eigh, eigh, _definite((1024, 128, 128), "float32"), target=0.25)
    yield row(
        "svd",
        functools.partial(la.svd, full_matrices=False),
        functools.partial(scipy.linalg.svd, full_matrices=False),
        _normal((50_000, 1024), "float32"),
    )


def measured() -> Iterator[Measured]:
    """On `cpu`, at the smallest size that has a target, where overhead shows most."""
    n = 256
    a, spd, b = _normal((n, n), "float64"), _definite((n, n), "float64"), _normal((n,), "float64")
    calls = {
        np.linalg: {
            **{name: (spd,) for name in ("cholesky", "eigh")},
            **{name: (a,) for name in ("inv", "slogdet", "qr", "svd", "pinv")},
            **{name: (a, b) for name in ("solve", "lstsq")},
        },
        scipy.linalg: {
            "cho_factor": (spd,),
            "solve_triangular": (spd, a),
            **{name: (a / 16,) for name in ("lu_factor", "expm", "polar")},
        },
        scipy.sparse.linalg: {"cg": (spd, b), "gmres": (spd, b)},
    }
    for module, functions in calls.items():
        for name, operands in functions.items():
            arrays = [xp.asarray(x, device="cpu") for x in operands]
            yield measure(
                f"linalg.{name}, float64 {n} x {n}",
                functools.partial(getattr(la, name), *arrays),
                {module.__name__: functools.partial(getattr(module, name), *operands)},
                target=1.1,
                torch=functools.partial(getattr(torch.linalg, name), *map(torch.asarray, operands))
                if name in ("cholesky", "eigh", "inv", "qr", "svd", "solve")
                else None,
            )
