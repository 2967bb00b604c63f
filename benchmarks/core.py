"""What trnarray adds to NumPy's time on `cpu`."""

import compileall
import functools
import subprocess
import sys
from dataclasses import replace

import array_api_strict
import numpy as np
import torch

import trnarray as xp

from .harness import measure

LARGE = {
    "add": lambda lib, x: x + x,
    "exp": lambda lib, x: lib.exp(x),
    "sum over rows": lambda lib, x: lib.sum(x, axis=0),
    "sort": lambda lib, x: lib.sort(x),
    "matmul": lambda lib, x: x @ x,
}


def importing(module):
    return lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True)


def measured():
    ours, strict = xp.ones(3), array_api_strict.ones(3)
    peers = {"array-api-strict": lambda: strict + strict}
    yield measure("x + x, 3 elements", lambda: ours + ours, peers, target=1 / 3)

    a = np.random.default_rng(0).standard_normal((2000, 2000))
    for name, call in LARGE.items():
        ours, numpys, torchs = (
            functools.partial(call, lib, lib.asarray(a)) for lib in (xp, np, torch)
        )
        yield measure(f"{name}, 2000², float64", ours, {"NumPy": numpys}, 1.05, torchs)

    compileall.compile_dir(xp.__path__[0], quiet=1)  # As pip does, and did for NumPy.
    row = measure("import", importing("trnarray"), {"NumPy": importing("numpy")})
    yield replace(row, target=1 + 0.1 / row.peers["NumPy"])
