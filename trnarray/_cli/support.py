"""Write the manual's table of routes: `python -m trnarray._cli.support > docs/support.md`.

Each operation's device route is asked about its sample in each dtype. No kernel runs.
"""

import warnings
from collections import defaultdict
from typing import Any

import numpy as np

from .._array.convert import adopt
from .._array.dtypes import EVERYDAY, DType
from .._context.settings import config
from .._runtime.device import SIM
from .._schedule.dispatch import predict
from .._schedule.op import Op, Sampler
from .table import operations

_SIDE = 32
_DEVICE, _HOST, _INVALID = "●", "○", " "
_INTRODUCTION = f"""\
# Which operations have kernels?

{_DEVICE} runs in kernels, {_HOST} runs on the host, and a blank is a call that the host refuses.
The columns are the operands' dtypes: bool, signed and unsigned integers, floats and complex.

A mark describes one typical call: indexing by arrays is by integers, and assignment by arrays is
`x[mask] = scalar`. Other arguments or values may still take the host, and under `auto` so does
whatever is quicker there; `xp.profile()` gives the reason for each call. Views move no data, and
are not listed. Any other function is composed of these, or runs on the host.

`python -m trnarray._cli.support` generates this page from the operation table.
"""


def _mark(op: Op, dtype: DType) -> str:
    def sample() -> Any:
        assert op.sample
        return op.sample(Sampler(dtype, _SIDE, np.random.default_rng(0)))

    def placed(x: Any) -> Any:
        return adopt(x.copy(), SIM) if isinstance(x, np.ndarray) else x

    try:
        operands, params = sample()
        op.host(*operands, **params)
    except (TypeError, ValueError, OverflowError):
        return _INVALID
    operands, params = sample()
    named = {name: placed(x) for name, x in params.items()}
    return _DEVICE if predict(op, *map(placed, operands), **named)[0] else _HOST


def _heading(dtype: DType) -> str:
    if dtype.name in ("bool", "bfloat16"):
        return "b" if dtype.name == "bool" else "bf16"
    return f"{dtype.kind}{8 * dtype.itemsize}"


def page() -> str:
    """Return the page. Operations with the same routes share a row."""
    names: dict[tuple[str, ...], list[str]] = defaultdict(list)
    with config(device=SIM, placement="device"), warnings.catch_warnings(action="ignore"):
        for name, op in sorted(operations().items()):
            if op.sample:
                marks = tuple(_mark(op, dtype) for dtype in EVERYDAY)
                names[name.rpartition(".")[0], *marks].append(name if " " in name else f"`{name}`")
    rows = [["Operations", *map(_heading, EVERYDAY)], ["---"] * (1 + len(EVERYDAY))]
    for key in sorted(names, key=lambda key: (key[0], -key.count(_DEVICE), names[key])):
        rows.append([", ".join(names[key]), *key[1:]])
    return "\n".join([_INTRODUCTION, *(f"| {' | '.join(row)} |" for row in rows), ""])


if __name__ == "__main__":
    print(page(), end="")
