"""NPBench's NumPy programs, unedited, beside NumPy. It needs a checkout of spcl/npbench.

python -m benchmarks.npbench CHECKOUT [NAME ...]
"""

import argparse
import ast
import json
import multiprocessing
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

import trnarray as xp

SIZES = json.loads(Path(__file__).with_name("npbench_sizes.json").read_text(encoding="utf-8"))
"""The programs that work on whole arrays, each at a size that needs a few gigabytes at most."""


class Row(NamedTuple):
    """NumPy's measured time, and how many times quicker each way is."""

    name: str
    numpy_seconds: float
    cpu: float
    first: float
    later: float
    fast: float


class Program:
    """One program with its inputs."""

    def __init__(self, checkout: Path, name: str) -> None:
        about = json.loads((checkout / "bench_info" / f"{name}.json").read_bytes())["benchmark"]
        stem = checkout / "npbench" / "benchmarks" / about["relative_path"] / about["module_name"]
        known = dict(SIZES[name])
        if setup := about.get("init"):
            make = _function(stem.with_suffix(".py"), setup["func_name"], np)
            made = make(*(known[key] for key in setup["input_args"]))
            names = setup["output_args"]
            known |= zip(names, made if len(names) > 1 else [made], strict=True)
        self._where = stem.with_name(f"{stem.name}_numpy.py"), about["func_name"]
        self._inputs = [known[key] for key in about["input_args"]]

    def call(self, library: ModuleType) -> tuple[Callable[..., Any], list[Any]]:
        """Return the function with `library` for NumPy, and new inputs in its terms."""
        inputs = [library.array(x) if isinstance(x, np.ndarray) else x for x in self._inputs]
        return _function(*self._where, library), inputs


def _function(path: Path, name: str, library: ModuleType) -> Callable[..., Any]:
    module = ast.parse(path.read_bytes())
    if library is not np:
        for node in ast.walk(module):
            for alias in node.names if isinstance(node, ast.Import) else ():
                if alias.name == "numpy":
                    alias.name, alias.asname = library.__name__, alias.asname or "numpy"
    scope: dict[str, Any] = {}
    exec(compile(module, path, "exec"), scope)
    return scope[name]


def _measured(program: Program, library: ModuleType) -> float:
    function, inputs = program.call(library)
    xp.synchronize()
    start = time.perf_counter()
    _kept = function(*inputs)
    xp.synchronize()
    return time.perf_counter() - start


def _modelled(program: Program, *, cold: bool = False, precision: Any = "full") -> float:
    """A first run starts with its inputs on the host, and a later one with them on the chip."""
    with xp.config(device="sim", values="host", precision=precision, cold=cold):
        function, inputs = program.call(xp)
        if not cold:
            xp.prefetch(*(x for x in inputs if isinstance(x, xp.Array)))
        with xp.profile(small_arrays=False) as profile:
            _kept = function(*inputs)
            xp.synchronize()
    return profile.estimated_seconds - (0 if cold else profile.planning_seconds)


def _row(checkout: Path, name: str) -> Row:
    xp.set_config(device="cpu")
    with np.errstate(all="ignore"):
        program = Program(checkout, name)
        times = [[_measured(program, library) for library in (np, xp)] for _ in range(3)]
        theirs, ours = map(min, zip(*times, strict=True))
        chip = [_modelled(program, **way) for way in ({"cold": True}, {}, {"precision": "fast"})]
    return Row(name, theirs, *(theirs / seconds for seconds in (ours, *chip)))


def print_table(checkout: Path, names: list[str]) -> None:
    """Run each program in a process of its own, and print its row as soon as it is known."""
    print('| Times NumPy\'s speed | NumPy | `cpu` | Chip, first run | Chip, later | "fast" |')
    print("|---|--:|--:|--:|--:|--:|")
    rows = []
    for name in names or SIZES:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            rows.append(row := pool.apply(_row, (checkout, name)))
        ratios = " | ".join(f"{ratio:.1f}" for ratio in row[2:])
        print(f"| {name} | {row.numpy_seconds * 1e3:.0f} ms | {ratios} |", flush=True)
    columns = list(zip(*rows, strict=True))[2:]
    means = " | ".join(f"**{statistics.geometric_mean(column):.1f}**" for column in columns)
    print(f"| **Geometric mean** | | {means} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SIZES))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(SIZES):
        parser.error(f"there is no program {min(unknown)!r}")
    print_table(arguments.checkout, arguments.names)
