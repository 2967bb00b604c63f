"""Draw precision.svg, and print its figures: `python docs/precision_plot.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
import mpmath
import numpy as np

import trnarray as xp
from trnarray._ops.matmul.operations import MATMUL
from trnarray._schedule.dispatch import apply

SIDE, DEPTH = 16, 1024
SPREADS = range(0, 41, 4)
EPS = 2.0**-52


def graded(rng, a, b, spread):
    """Inner axis scaled: A·D and D⁻¹·B"""
    grades = 2.0 ** rng.uniform(-spread, spread, DEPTH)
    return a * grades, b / grades[:, None]


def scattered(rng, a, b, spread):
    """Each entry scaled on its own"""
    return (x * 2.0 ** rng.uniform(-spread, spread, x.shape) for x in (a, b))


def errors(a, b):
    """Return each method's largest error in eps of |A||B|, and whether the host answered."""
    with xp.config(device="sim", placement="device"):
        x, y = xp.asarray(a), xp.asarray(b)
        with xp.profile() as p:
            results = {"NumPy": a @ b, "trnarray": x @ y}
        with xp.config(precision="fast"):
            results['precision="fast"'] = x @ y
        results["without the guard"] = apply(MATMUL, x, y, normwise=True)
    with mpmath.workprec(400):
        exact = np.array([[mpmath.fdot(row, column) for column in b.T] for row in a])
        misses = {name: abs(exact - np.asarray(c)).astype(float) for name, c in results.items()}
    worst = {name: (miss / (abs(a) @ abs(b))).max() / EPS for name, miss in misses.items()}
    return worst, p.records[-1].route == "host"


def main():
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "precision"}
    figure, panels = plt.subplots(1, 2, figsize=(9, 4.2), sharey=True, layout="constrained")
    for panel, family in zip(panels, (graded, scattered), strict=True):
        rng = np.random.default_rng(0)
        a, b = rng.standard_normal((SIDE, DEPTH)), rng.standard_normal((DEPTH, SIDE))
        rows, on_host = zip(*(errors(*family(rng, a, b, s)) for s in SPREADS), strict=True)
        for name in rows[0]:
            print(family.__name__, name, *(f"{row[name]:.2g}" for row in rows))
            panel.semilogy(SPREADS, [row[name] for row in rows], ".-", label=name)
        if declined := [s for s, host in zip(SPREADS, on_host, strict=True) if host]:
            panel.axvspan(declined[0] - 2, SPREADS[-1] + 1, color="0.92", label="the host answers")
        panel.axhline(8, color="0.3", linestyle=":", label="the promise: 8 eps")
        panel.set(title=family.__doc__, xlabel="spread s, for factors from 2⁻ˢ to 2ˢ")
    panels[0].set(ylabel="largest error, in eps of |A||B|", ylim=(1e-2, 1e15))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(Path(__file__).with_name("precision.svg"), metadata={"Date": None})


if __name__ == "__main__":
    main()
