"""Write the manual's table of routes: `python -m trnarray._cli.support > docs/support.md`.

Each operation's device route is asked about its sample in each dtype. No kernel runs.
"""

import re
import warnings
from collections import defaultdict
from typing import Any

import numpy as np

from .._array.convert import adopt
from .._array.dtypes import EVERYDAY, DType
from .._context.errors import Declined
from .._context.settings import config
from .._runtime.device import SIM
from .._schedule.op import NO_VALID_CALL, Op, Sampler
from .._schedule.plan import rehearse
from .table import operations

_SIDE = 32
_DTYPE_NAMES = re.compile(rf"\b({'|'.join(dtype.name for dtype in EVERYDAY)})\b")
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
_REASONS = """
## Why on the host?

These are the routes' own reasons for each ○. The pages on [elementwise functions](elementwise.md),
[sorting](sorting.md), [counting](counting.md), [filters](ndimage.md) and [`linalg`](linalg.md)
list the arguments and values that take the host too.
"""


def _mark(op: Op, dtype: DType) -> tuple[str, str]:
    """Return the mark, and for the host the reason."""

    def sample() -> Any:
        assert op.sample
        return op.sample(Sampler(dtype, _SIDE, np.random.default_rng(0)))

    def placed(x: Any) -> Any:
        return adopt(x.copy(), SIM) if isinstance(x, np.ndarray) else x

    try:
        operands, params = sample()
        op.host(*operands, **params)
    except NO_VALID_CALL:
        return _INVALID, ""
    operands, params = sample()
    named = {name: placed(x) for name, x in params.items()}
    if op.device is None:
        return _HOST, "no kernel is written"
    try:
        rehearse(op.device, [*map(placed, operands)], named, name=op)
    except Declined as error:
        return _HOST, _DTYPE_NAMES.sub("*dtype*", str(error))
    return _DEVICE, ""


def _heading(dtype: DType) -> str:
    if dtype.name in ("bool", "bfloat16"):
        return "b" if dtype.name == "bool" else "bf16"
    return f"{dtype.kind}{8 * dtype.itemsize}"


def _table(rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in rows]


def page() -> str:
    """Return the page. Operations with the same routes share a row."""
    names: dict[tuple[str, ...], list[str]] = defaultdict(list)
    reasons: dict[str, list[str]] = defaultdict(list)
    with config(device=SIM, placement="device"), warnings.catch_warnings(action="ignore"):
        for name, op in sorted(operations().items()):
            if op.sample:
                marks, whys = zip(*(_mark(op, dtype) for dtype in EVERYDAY), strict=True)
                title = name if " " in name else f"`{name}`"
                names[name.rpartition(".")[0], *marks].append(title)
                for why in dict.fromkeys(filter(None, whys)):
                    reasons[why].append(title)
    rows = [["Operations", *map(_heading, EVERYDAY)], ["---"] * (1 + len(EVERYDAY))]
    for key in sorted(names, key=lambda key: (key[0], -key.count(_DEVICE), names[key])):
        rows.append([", ".join(names[key]), *key[1:]])
    why = [["Reason", "Operations"], ["---"] * 2]
    why += [
        [text[0].upper() + text[1:], ", ".join(titles)] for text, titles in sorted(reasons.items())
    ]
    return "\n".join([_INTRODUCTION, *_table(rows), _REASONS, *_table(why), ""])


if __name__ == "__main__":
    print(page(), end="")
