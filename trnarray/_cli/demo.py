"""Run one array API program on NumPy, on `cpu` and on `sim`, and compare the answers."""

import argparse
from typing import Any

import numpy as np

from .._context.profile import profile
from .._context.settings import config
from .._functions.conversion import asarray

_TOLERANCE = 1e-4


def leading_singular_values(data: Any, start: Any) -> Any:
    """Subspace iteration, written against the standard and nothing else."""
    xp = data.__array_namespace__()
    gram = data.T @ data
    basis = start
    for _ in range(3):
        basis = xp.linalg.qr(gram @ basis).Q
    return xp.linalg.svdvals(data @ basis)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo takes none."""


def main(args: argparse.Namespace) -> int:
    """Return 1 if the answers differ."""
    rng = np.random.default_rng(0)
    signal = rng.standard_normal((4096, 4)) * [4, 3, 2, 1.5] @ rng.standard_normal((4, 2048))
    data = (signal + rng.standard_normal(signal.shape)).astype(np.float32)
    start = rng.standard_normal((2048, 4)).astype(np.float32)
    print("The four leading singular values of a 4096 x 2048 float32 matrix:\n")
    expected = leading_singular_values(data, start)
    print(f"  numpy  {expected}")
    worst = 0.0
    for device in ("cpu", "sim"):
        with config(device=device, placement="auto"), profile() as collected:
            values = np.asarray(leading_singular_values(asarray(data), asarray(start)))
        difference = float(np.max(np.abs(values / expected - 1)))
        worst = max(worst, difference)
        print(f"  {device:5}  {values}  relative difference {difference:.1e}")
    agree = worst <= _TOLERANCE
    print(f"\nThey {'agree' if agree else 'DO NOT agree'} to {_TOLERANCE:.0e}.")
    print(
        f"On sim, kernels ran on a model of the chip, so these times are modelled:\n\n{collected}"
    )
    return 0 if agree else 1
