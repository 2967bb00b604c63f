"""First runs under `auto`, with nothing planned or compiled, beside the host's measured time."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

import trnarray as xp

from .harness import Modelled


def fft2(x, _):
    xp.fft.fft2(x)


def solve(a, _):
    xp.linalg.solve(a, a[0])


def stencil(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def first_run(name, function, side, dtype, steps, share):
    """`share` of the host's time is the target. That time is scaled from at most 100 steps."""
    values = np.random.default_rng(0).random((side, side), dtype)

    def profiled(steps, **settings):
        x = xp.array(values, device="sim")
        with xp.config(**settings), xp.profile(small_arrays=False) as p:
            function(x, steps)
        return p

    tried = min(steps, 100)
    host = min(profiled(tried, placement="host").modelled_seconds for _ in range(3)) * steps / tried
    p = profiled(steps, placement="auto", values="host", cold=True)
    counts = p.launches, p.programs, p.compile_seconds
    return Modelled(name, p.modelled_seconds, *counts, None, share * host, ("the host", host))


def modelled():
    """Each run has a new process, since planning is a cost of the first run.

    The host's time is the best of three, and so is that of a first run of one step.
    """
    for row in [
        ("First run: fft2, 1024², float64", fft2, 1024, np.float64, 1, 1.1),
        ("First run: solve, 3000, float64", solve, 3000, np.float64, 1, 1.1),
        ("First run: 3,000 stencil steps, 2048², float32", stencil, 2048, np.float32, 3000, 0.6),
    ]:
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
            runs = [process.submit(first_run, *row) for _ in range(3 if row[4] == 1 else 1)]
        yield min((run.result() for run in runs), key=lambda run: run.seconds)
