"""Run the benchmarks: `python -m benchmarks [--only measured|modelled] [topic ...]`."""

import argparse
import importlib
import pkgutil
from collections.abc import Iterable
from pathlib import Path

import trnarray as xp

from .harness import Measured, Modelled, accelerator

TOPICS = [
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name not in ("__main__", "harness")
]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def verdict(value: float, target: float | None, text: str) -> str:
    return "" if target is None else text if value <= target else f"{text} (missed)"


def measured_cells(row: Measured) -> list[str]:
    peers = ", ".join(f"{name} {duration(seconds)}" for name, seconds in row.peers.items())
    ratio = row.seconds / min(row.peers.values())
    target = verdict(ratio, row.target, f"{row.target or 0:.2f}")
    return [row.name, duration(row.seconds), peers, f"{ratio:.2f}", target]


def modelled_cells(row: Modelled) -> list[str]:
    return [
        row.name,
        duration(row.seconds),
        duration(row.limit),
        verdict(row.seconds, row.target, duration(row.target)),
        f"{row.peer[0]} {duration(row.peer[1])}" if row.peer else "",
        str(row.launches),
        str(row.programs),
        f"{row.compile_seconds:.0f} s",
    ]


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for cells in rows:
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="topic", help=", ".join(TOPICS))
    parser.add_argument("--only", choices=["measured", "modelled"])
    args = parser.parse_args()
    modules = [importlib.import_module(f"benchmarks.{name}") for name in args.topics or TOPICS]

    def rows(kind: str) -> Iterable:
        return (row for module in modules for row in getattr(module, kind, list)())

    xp.set_config(device="cpu")
    if args.only != "modelled":
        header = ["Measured on `cpu`", "trnarray", "Peers", "Ratio to best", "Target"]
        print_table(header, map(measured_cells, rows("measured")))
    if args.only != "measured":
        title = "Modelled on `sim`" if accelerator() == "sim" else "Measured on `neuron:0`"
        header = [title, "Time", "Chip's limit", "Target", "Peer, on hardware"]
        header += ["Launches", "Programs", "Compiling"]
        print_table(header, map(modelled_cells, rows("modelled")))


if __name__ == "__main__":
    main()
