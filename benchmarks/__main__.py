"""Print the measured and the modelled table, and plot them."""

import argparse
import importlib
from collections.abc import Iterator
from pathlib import Path

import trnarray as xp

from . import matmul, npbench, report
from .harness import accelerator

TOPICS = [
    "programs", "first_runs", "core", "fusion", "views", "float64", "elementwise", "reductions",
    "matmul", "wide_products", "fft", "linalg", "einsum", "random", "sparse", "sorting", "counting",
    "ndimage", "jit",
]  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="topic", help=", ".join(TOPICS))
    parser.add_argument("--only", choices=["measured", "modelled"])
    parser.add_argument("--plot", type=Path, default=Path("build/benchmarks.png"), metavar="FILE")
    parser.add_argument(
        "--outside",
        type=Path,
        metavar="FOLDER",
        help="holds a checkout of aws-neuron-sdk, whose matmul is then timed on the model too",
    )
    parser.add_argument(
        "--npbench", type=Path, metavar="CHECKOUT", help="of spcl/npbench, whose programs go first"
    )
    args = parser.parse_args()
    if unknown := set(args.topics) - set(TOPICS):
        parser.error(f"there is no topic {min(unknown)!r}: choose from {', '.join(TOPICS)}")
    modules = [importlib.import_module(f"benchmarks.{name}") for name in args.topics or TOPICS]

    def rows(kind: str) -> Iterator:
        for module in modules if args.only in (None, kind) else ():
            yield from getattr(module, kind, list)()
            if args.outside and (module, kind) == (matmul, "modelled"):
                yield matmul.tutorial(args.outside)

    if args.npbench:
        npbench.print_table(args.npbench, [])
    xp.set_config(device="cpu")
    title = "Modelled on `sim`" if accelerator() == "sim" else "Measured on `neuron:0`"
    measured = report.print_measured(rows("measured"))
    modelled = report.print_modelled(title, rows("modelled"))
    report.plot(measured, modelled, title.replace("`", ""), args.plot)
    print(f"\nThe plot is in {args.plot}.")


if __name__ == "__main__":
    main()
