"""The examples at their full sizes under `auto`, beside NumPy's measured time on this machine."""

import itertools
import math
import os
import time
from dataclasses import replace
from unittest import mock

import numpy as np
import scipy.sparse
import scipy.special
from scipy.stats import qmc

import trnarray as xp
from examples import df_mp2, gaussian_process, navier_stokes, option_pricing, pca, poisson

from .harness import model

BENZENE = (264, 21, 243, 666)  # In cc-pVTZ: basis, occupied, virtual and auxiliary functions.


def wall_seconds(function, repeats=2):
    def once():
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def beside_numpy(name, ours, numpys, speedup, **options):
    """`ours` starts from NumPy's data, so its uploads count."""
    row = model(name, ours, whole=True, placement="auto", **options)
    return replace(row, target=numpys / speedup, peer=("NumPy on this CPU", numpys))


def scipys_sobol(d, n, seed, dtype):
    return qmc.Sobol(d, rng=seed).random(n).astype(dtype)


def turbulence(steps=200):
    """NumPy's time is that of its set-up and first step, and of its quickest later one."""
    run = navier_stokes.simulate(np)
    first, later = wall_seconds(run.__next__, 1), wall_seconds(run.__next__, 4)
    return beside_numpy(
        f"Navier-Stokes, 2048², {steps} steps, float32",
        lambda: all(w is not None for w in navier_stokes.simulate(xp, steps=steps)),
        first + (steps - 1) * later,
        10,
    )


def option():
    prices = option_pricing.estimates(np, sobol=scipys_sobol, ndtri=scipy.special.ndtri)
    return beside_numpy(
        "Option pricing, 2²⁰ paths of 32 steps, float32",
        lambda: next(option_pricing.estimates(xp)),
        wall_seconds(prices.__next__),
        10,
    )


@mock.patch.dict(os.environ, SCIPY_ARRAY_API="1")
def components():
    data = pca.samples()
    return beside_numpy(
        "PCA through scikit-learn, 200,000 x 1024, float32",
        lambda: pca.components(xp, data),
        wall_seconds(lambda: pca.components(np, data)),
        10,
        values=True,
    )


def regression():
    data = gaussian_process.observations()
    return beside_numpy(
        "Gaussian process, 8192 points, float64",
        lambda: gaussian_process.regress(xp, *data),
        wall_seconds(lambda: gaussian_process.regress(np, *data), 1),
        3,
    )


def correlation():
    """The time does not depend on the values, so noise stands in for PySCF's integrals."""
    (n, n_occ, n_vir, n_aux), noise = BENZENE, np.random.default_rng(0).standard_normal
    eri = noise((n_aux, n, n)).transpose(1, 2, 0)
    inputs = [eri, noise((n, n_occ)), noise((n, n_vir)), noise(n_occ) - 9, noise(n_vir) + 9]
    return beside_numpy(
        "DF-MP2, benzene in cc-pVTZ, float64",
        lambda: df_mp2.correlation_energy(inputs),
        wall_seconds(lambda: df_mp2.correlation_energy(inputs)),
        3,
    )


def potential():
    """The model runs two short solves, which give the time of the set-up and of an iteration."""
    system, count = poisson.problem(np, scipy.sparse), itertools.count()
    seconds = wall_seconds(
        lambda: poisson.solve(scipy.sparse, *system, callback=lambda x: next(count)), 1
    )
    iterations = next(count)

    def solve(steps):
        laplacian, charge = xp.sparse.csr_array(system[0]), xp.asarray(system[1])
        poisson.solve(xp.sparse, laplacian, charge, maxiter=steps)

    name = f"Poisson by CG, 10⁶ unknowns, {iterations} iterations, float64"
    one, three = (beside_numpy(name, lambda n=n: solve(n), seconds, 3, values=True) for n in (1, 3))
    more = (iterations - 1) / 2
    return replace(
        three,
        seconds=one.seconds + more * (three.seconds - one.seconds),
        launches=one.launches + math.ceil(more * (three.launches - one.launches)),
    )


def modelled():
    for program in (turbulence, option, components, regression, correlation, potential):
        yield program()
