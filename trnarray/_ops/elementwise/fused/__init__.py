"""Evaluate a whole elementwise formula in one launch.

A formula is a function of `Value`s, which have NumPy's dtypes, operators and promotion:

    def step(x, alpha, p):
        return x + alpha * p

    fused.evaluate(step, x, 0.5, p, out=x)    # inside a device route

`call("exp", x)` applies any function by its name in the standard, and `define` adds one.
"""

import importlib
from typing import TYPE_CHECKING

# These load on first use. The number types behind them are a fifth of the time to import trnarray,
# and `cpu` never needs them.
_MODULES = {
    "evaluation": ("Applied", "evaluate"),
    "formula": ("at_precision",),
    "functions": ("define",),
    "operands": ("Rolled",),
    "ufuncs": ("run_astype", "run_clip", "run_round", "run_ufunc", "run_where"),
    "values": ("Value", "call", "where"),
}

if TYPE_CHECKING:
    from .evaluation import Applied, evaluate
    from .formula import at_precision
    from .functions import define
    from .operands import Rolled
    from .ufuncs import run_astype, run_clip, run_round, run_ufunc, run_where
    from .values import Value, call, where
else:

    def __getattr__(name):
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Applied", "Rolled", "Value", "at_precision", "call", "define", "evaluate", "run_astype",
    "run_clip", "run_round", "run_ufunc", "run_where", "where",
]  # fmt: skip
