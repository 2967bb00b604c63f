"""Run every kernel on a device against the host, and write a report fit for a bug."""

import argparse
import json
import os
import platform
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._array.dtypes import EVERYDAY
from .._compile.lookup import programs_of
from .._compile.pool import Pool
from .._context.late import api
from .._context.settings import chosen_device
from .._runtime import neuron
from .._runtime.base import OutOfMemory, Program
from .._runtime.device import CPU, SIM, Accelerator, accelerator
from .._schedule.op import Op
from .._selftest import probes
from .._selftest.assumptions import ASSUMPTIONS
from .._selftest.probes import Outcome
from .compile import pool_without_a_chip
from .table import operations

_DTYPES = tuple(dict.fromkeys([*probes.USUAL_DTYPES, *EVERYDAY]))


class Row(NamedTuple):
    """One line of the table. `result` is "ok", "FAILED" or "skipped"."""

    step: str
    name: str
    families: list[str]
    result: str
    detail: str = ""
    error: float | None = None
    first_seconds: float | None = None
    seconds: float | None = None
    modelled_seconds: float | None = None

    def __str__(self) -> str:
        error = "" if self.error is None else f"{self.error:.1e}"
        times = [
            "" if t is None else f"{t * 1e3:.2f}" for t in (self.seconds, self.modelled_seconds)
        ]
        detail = self.detail.partition("\n")[0]
        return _line(
            self.step, self.name, ",".join(self.families), self.result, error, *times, detail
        )


Found = TypeVar("Found", Row, probes.Probe)


def _line(*cells: str) -> str:
    return "{:>7}  {:38}  {:20}  {:7}  {:>7}  {:>9}  {:>11}  {}".format(*cells).rstrip()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="only these operations, such as matmul or exp")
    add("--device", help="sim or neuron[:N]; by default the configured one, and sim for cpu")
    add("--all-dtypes", action="store_true", help="every operation in every dtype")
    add("--json", type=Path, default=Path("trnarray-check.json"), help="where the report goes")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--compile-only", action="store_true", help="only compile: needs the SDK, but no chip")
    mode("--refit", type=Path, metavar="FILE", help="instead, fit this machine's host costs")


def _operations(names: Sequence[str]) -> list[Op]:
    """Return the named operations; by default, all that have a device route."""
    known = {name: op for name, op in operations().items() if op.device}
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"no kernel computes {unknown[0]!r}. Choose from: {', '.join(known)}")
    return [known[name] for name in names or known]


class _Sweep:
    """Runs probes on one device, and collects the programs that they launch."""

    def __init__(self, state: Accelerator, all_dtypes: bool) -> None:
        self.state = state
        self.all_dtypes = all_dtypes
        self.programs: dict[Program, None] = {}
        self._covered: set[tuple[Any, ...]] = set()

    def rows(self, operations: Sequence[Op]) -> Iterator[Row]:
        """Probe the assumptions, and then the operations."""
        if not self.state.is_model:
            self._compile_ahead(operations)
        total = len(ASSUMPTIONS) + len(operations)
        for number, name in enumerate(ASSUMPTIONS, 1):
            if row := self._row(f"{number}/{total}", probes.try_assumption, name):
                yield row
        for number, op in enumerate(operations, len(ASSUMPTIONS) + 1):
            yield from self._operation(f"{number}/{total}", op)

    def _compile_ahead(self, operations: Sequence[Op]) -> None:
        """Set all the workers going on what the probes will most likely launch."""
        programs = programs_of(self.state)
        assert programs
        programs.failures.clear()
        for name in ASSUMPTIONS:
            programs.pool.request(probes.assumption_probe(name).programs, 0.0)
        covered: set[tuple[Any, ...]] = set()
        for op in operations:
            for probe in self._in_dtypes(partial(probes.operation_probe, op), covered):
                programs.pool.request(probe.programs, 0.0)

    def _in_dtypes(
        self, attempt: Callable[[Any], Found | None], covered: set[tuple[Any, ...]]
    ) -> Iterator[Found]:
        """Try an operation in one dtype, and in any in which its families are not `covered`."""
        families: tuple[str, ...] | None = None
        for dtype in _DTYPES:
            if (self.all_dtypes or (families, dtype) not in covered) and (found := attempt(dtype)):
                families = families or tuple(found.families)
                covered.add((families, dtype))
                yield found

    def _operation(self, step: str, op: Op) -> Iterator[Row]:
        row = None
        attempt = partial(self._row, step, probes.try_operation, op)
        for row in self._in_dtypes(attempt, self._covered):
            yield row
        if row is None:
            yield Row(step, op.name, [], "skipped", "no sample reaches its device route")

    def _row(self, step: str, probe: Any, *args: Any) -> Row | None:
        first: Outcome | None = probe(self.state, *args)
        if first is None:
            return None
        self.programs.update(dict.fromkeys(first.programs))
        last, seconds, modelled = first, None, first.modelled_seconds
        if not self.state.is_model:
            if not first.failure:  # Again, now that nothing needs compiling.
                last = probe(self.state, *args) or first
                seconds = last.seconds
            modelled = (probe(accelerator(SIM), *args) or first).modelled_seconds
            probes.remember(self.state.programs, last)
        error = last.error if np.isfinite(last.error) else None
        result = "FAILED" if last.failure else "ok"
        return Row(
            step,
            last.name,
            last.families,
            result,
            last.failure or "",
            error,
            first.seconds,
            seconds,
            modelled,
        )


def _compiled(pool: Pool, sweep: _Sweep, operations: Sequence[Op]) -> Iterator[Row]:
    """Learn the programs by running the probes on the model, while the workers compile them."""
    waiting: deque[tuple[Row, Program]] = deque()

    def first() -> Row:
        row, program = waiting.popleft()
        kernel, constants, *lengths = program
        if failure := pool.outcomes[program] or "":
            failure += f"\nconstants: {constants!r}\nwords of the buffers: {lengths}"
        return Row(row.step, row.name, [kernel], "FAILED" if failure else "ok", failure)

    seen = 0
    for row in sweep.rows(operations):
        programs, seen = list(sweep.programs)[seen:], len(sweep.programs)
        pool.request(programs, 0.0)
        waiting.extend((row, program) for program in programs)
        while waiting and pool.is_done(waiting[0][1]):
            yield first()
        if row.result != "ok":
            yield row
    while waiting:
        pool.wait([waiting[0][1]])
        yield first()


def _unreached(sweep: _Sweep) -> list[str]:
    """Return the kernels that no probe has launched."""
    from .._runtime.model import kernel_names

    return sorted(set(kernel_names()) - {program[0] for program in sweep.programs})


def _print_rows(rows: Iterable[Row], into: list[Row], time_title: str) -> None:
    print(_line("step", "probe", "kernels", "result", "error", time_title, "modelled ms", ""))
    for row in rows:
        into.append(row)
        print(row, flush=True)


def _check(args: argparse.Namespace) -> int:
    compiler = pool_without_a_chip() if args.compile_only else None
    device = SIM if compiler else chosen_device(args.device)
    if device is CPU:
        print("There are no kernels on 'cpu', so this checks the model, 'sim'.")
    state = accelerator(SIM if device is CPU else device)
    operations, sweep = _operations(args.names), _Sweep(state, args.all_dtypes)
    rows: list[Row] = []
    report: dict[str, Any] = {
        "device": "compile-only" if compiler else state.device,
        "versions": {
            "trnarray": api.namespace.__version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
            "platform": platform.platform(),
            **(neuron.toolchain() if compiler else state.runtime.versions),
        },
        "settings": {k: v for k, v in os.environ.items() if k.startswith("TRNARRAY_")},
        "complete": False,
    }
    with args.json.open("w", encoding="utf-8") as file:
        try:
            found = _compiled(compiler, sweep, operations) if compiler else sweep.rows(operations)
            _print_rows(found, rows, "wall ms")
            report.update(complete=True, unreached=[] if args.names else _unreached(sweep))
        finally:  # After Ctrl-C too.
            json.dump({**report, "probes": [row._asdict() for row in rows]}, file, indent=1)
    if report["unreached"]:
        print(f"No probe reaches these kernels: {', '.join(report['unreached'])}")
    passed, failed = (sum(row.result == result for row in rows) for result in ("ok", "FAILED"))
    print(f"{report['device']}: {passed} passed, {failed} failed. The report is in {args.json}.")
    return 1 if failed else 0


def main(args: argparse.Namespace) -> int:
    """Return 0 if every probe passes, 1 if one fails, and 2 if the check cannot run."""
    try:
        if not args.refit:
            return _check(args)
        from . import fit  # It is also run as a module, which importing it above would upset.

        _operations(args.names)
        fit.fit(args.refit, args.names)
        print(f"To place by these costs: export TRNARRAY_HOST_COSTS={args.refit.resolve()}")
        return 0
    except (OSError, OutOfMemory, RuntimeError, ValueError) as error:
        print(f"trnarray check: {error}", file=sys.stderr)
        return 2
