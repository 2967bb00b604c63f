"""The programs in `examples/` give NumPy's answers, and their loops stay on the device."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from scipy.stats import qmc

import trnarray as xp
from examples import df_mp2, gaussian_process, navier_stokes, option_pricing, pca, poisson

EXAMPLES = Path(__file__).parents[1] / "examples"
MINUTES = 60


@pytest.fixture(params=["cpu", "sim"])
def profile(request, _default_settings):
    """Run on the CPU, and in kernels, where these sizes would not take `auto`."""
    with xp.config(device=request.param, placement="device"), xp.profile() as p:
        yield p
    assert (p.launches > 0) == (request.param == "sim")


def assert_close(got, want, tolerance):
    assert got.dtype == want.dtype
    assert np.linalg.norm(np.asarray(got) - want) <= tolerance * np.linalg.norm(want)


def test_navier_stokes(profile):
    *_, got = navier_stokes.simulate(xp, 48, 3)
    *_, want = navier_stokes.simulate(np, 48, 3)
    assert_close(got, want, 2e-6)


def test_option_pricing(profile):
    def sobol(d, n, seed, dtype):
        return qmc.Sobol(d, rng=seed).random(n).astype(dtype)

    got = xp.stack(list(option_pricing.estimates(xp, 2048, 8, 2)))
    want = np.stack(list(option_pricing.estimates(np, 2048, 8, 2, sobol, scipy.special.ndtri)))
    assert_close(got, want, 2e-6)


def test_pca(profile, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    data = pca.samples(3000, 40)
    for got, want in zip(pca.components(xp, data), pca.components(np, data), strict=True):
        assert_close(got, want, 1e-4)


def test_gaussian_process(profile):
    data = gaussian_process.observations(160)
    results = (gaussian_process.regress(lib, *data) for lib in (xp, np))
    for got, want in zip(*results, strict=True):
        assert_close(got, want, 1e-11)


@pytest.mark.parametrize("molecule", ["water", "ethylene"])
def test_df_mp2_matches_pyscf(strict, molecule):
    inputs, want = df_mp2.from_pyscf(molecule)
    assert float(df_mp2.correlation_energy(inputs)) == pytest.approx(want, abs=1e-10)
    assert float(df_mp2.correlation_energy(inputs, "float32")) == pytest.approx(want, abs=1e-6)


def test_poisson(profile):
    got, converged = poisson.solve(xp.sparse, *poisson.problem(xp, xp.sparse, 9))
    assert converged
    assert_close(got, scipy.sparse.linalg.spsolve(*poisson.problem(np, scipy.sparse, 9)), 1e-7)


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("navier_stokes.py 32 2", ""),
        ("option_pricing.py 4096 32", "5.9"),
        ("pca.py 2000 32", "explained variance"),
        ("gaussian_process.py 400", "RMS error 0."),
        ("df_mp2.py water sto-3g", "trnarray -0.035"),
        ("poisson.py 40", "converged: True"),
    ],
)
def test_each_runs_as_a_script(command, printed, tmp_path):
    script, *arguments = command.split()
    environment = {**os.environ, "SCIPY_ARRAY_API": "1", "TRNARRAY_DEVICE": "cpu"}
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / script, *arguments], cwd=tmp_path, env=environment, text=True
    )
    assert output.startswith(printed) if printed else (tmp_path / "vorticity.png").stat().st_size


def assert_settles(steps, whole):
    """Once the chain that joins two steps has run, nothing compiles and nothing large crosses."""
    marks = [(whole.programs, whole.bytes_to_device + whole.bytes_to_host) for _ in steps][1:]
    assert len(marks) > 1
    for (programs, crossed), (later, more) in itertools.pairwise(marks):
        assert later == programs > 0
        assert more - crossed <= 1 << 19
    assert whole.compile_seconds < 4 * MINUTES


@pytest.mark.parametrize("program", [navier_stokes.simulate, option_pricing.estimates])
def test_a_loop_settles_on_the_device_at_full_size(auto, program):
    with xp.config(values=False), xp.profile() as p:
        assert_settles(itertools.islice(program(xp), 4), p)
    assert p.bytes_to_host == 0


def test_cg_is_on_the_device_from_its_first_iteration(auto):
    laplacian, charge = poisson.problem(xp, xp.sparse, 1000)
    marks = []
    with xp.profile() as p:

        def mark(x):
            marks.append((p.programs, p.waits - len(marks), p.bytes_to_device >> 20))

        poisson.solve(xp.sparse, laplacian, charge, maxiter=2, callback=mark)
    assert marks[0] == marks[1]
    assert p.bytes_to_host < 1 << 16
    hosted = {record.op for record in p.records if record.route == "host"}
    assert hosted <= {"sparse.layout", "zeros"}


@pytest.mark.full
def test_gaussian_process_under_auto(auto):
    data = gaussian_process.observations(2048)
    with xp.profile() as p:
        results = gaussian_process.regress(xp, *data)
    assert [record.route for record in p.records if record.op == "linalg.solve"] == ["nki"]
    for got, want in zip(results, gaussian_process.regress(np, *data), strict=True):
        assert_close(got, want, 1e-9)


@pytest.mark.full
def test_gaussian_process_moves_no_kernel_matrix_at_full_size(auto):
    with xp.config(values=False), xp.profile() as p:
        gaussian_process.regress(xp, *gaussian_process.observations())
    assert p.bytes_to_device + p.bytes_to_host < 8 * 8192**2 / 8
    assert p.compile_seconds < 4 * MINUTES


@pytest.mark.full
def test_benzene_at_full_size(auto):
    inputs, want = df_mp2.from_pyscf("benzene", "cc-pvtz")
    with xp.profile() as p:
        assert float(df_mp2.correlation_energy(inputs)) == pytest.approx(want, abs=1e-10)
    assert [record.route for record in p.records] == ["nki", "nki"]
    assert p.bytes_to_host < 1 << 20
    assert p.compile_seconds < 4 * MINUTES
