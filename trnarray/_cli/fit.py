"""Fit the table of host costs by timing each operation's sample on this machine.

python -m trnarray._cli.fit [NAME ...]            refit the table that ships with trnarray
python -m trnarray._cli.fit --verify [NAME ...]   compare it with fresh times at other sizes
"""

import argparse
import functools
import json
import timeit
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from .._array.dtypes import DType
from .._schedule import host_costs, placement
from .._schedule.op import NO_VALID_CALL, Op, Sample, Sampler
from .table import operations

_DTYPES = "float64 float32 complex128 complex64 float16 int64 int32 int8 bool".split()  # noqa: SIM905
_SIDES = (64, 256, 512, 1024, 2048, 3072)
_OTHER_SIDES = (360, 1400)
_LONG_ENOUGH = 0.05  # Seconds. From there on, time grows in proportion to the work.


def _samples(op: Op, dtype: DType, sides: Iterable[int]) -> Iterator[tuple[Sample, float]]:
    """Yield ever larger calls with their best times, unless the operation refuses the dtype."""
    assert op.sample is not None
    for side in sides:
        try:
            with warnings.catch_warnings(action="ignore"):
                operands, params = op.sample(Sampler(dtype, side, np.random.default_rng(0)))
                timer = timeit.Timer(functools.partial(op.host, *operands, **params))
                first = timer.timeit(1)
                seconds = min(first, *timer.repeat(max(2, min(9, int(0.03 / first))), 1))
        except NO_VALID_CALL:
            return
        yield (operands, params), seconds
        if seconds > _LONG_ENOUGH:
            return


def _operations(names: Iterable[str]) -> list[Op]:
    """Return the named operations; by default, all that have a sample."""
    table = operations()
    return [table[name] for name in names] or [op for op in table.values() if op.sample]


def fit(path: Path, names: Iterable[str] = ()) -> None:
    """Time the named operations, or all of them, and write the table with them to `path`."""
    names = list(names)
    table = dict(host_costs.host_table()) if names else {}
    for op in _operations(names):
        print(f"fitting {op.name}", flush=True)
        table[op.name] = {}
        for dtype in map(np.dtype, _DTYPES if op.device else _DTYPES[:1]):
            points: dict[float, float] = {}
            for (operands, params), seconds in _samples(op, dtype, _SIDES):
                key = placement.cost_dtype(operands, params).name
                points[float(op.work(*operands, **params))] = float(f"{seconds:.3g}")
            if points:
                table[op.name].setdefault(key, [list(point) for point in sorted(points.items())])
    rows = [f"{json.dumps(name)}: {json.dumps(table[name])}" for name in sorted(table)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")
    host_costs.forget()


def verify(names: Iterable[str] = ()) -> None:
    """Print how far the table is from fresh measurements, at sizes between those fitted."""
    errors = []
    for op in _operations(names):
        for dtype in map(np.dtype, _DTYPES[:2] if op.device else _DTYPES[:1]):
            for (operands, params), seconds in _samples(op, dtype, _OTHER_SIDES):
                errors.append(abs(placement.host_seconds(op, operands, params) / seconds - 1))
                if errors[-1] > 0.3:
                    print(f"{op.name} in {dtype}: {errors[-1]:.0%} off at {seconds * 1e3:.3f} ms")
    within = np.mean(np.less_equal(errors, 0.3))
    print(f"{len(errors)} calls: median error {np.median(errors):.0%}, {within:.0%} within 30%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="operations; by default all")
    parser.add_argument("--verify", action="store_true")
    arguments = parser.parse_args()
    if arguments.verify:
        verify(arguments.names)
    else:
        fit(Path(host_costs.SHIPPED_TABLE), arguments.names)
