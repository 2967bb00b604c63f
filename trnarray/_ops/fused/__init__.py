"""Evaluate a whole elementwise formula in one launch.

A formula is a function of `Value`s, which have NumPy's dtypes, operators and promotion:

    def step(x, alpha, p):
        return x + alpha * p

    fused.evaluate(step, x, 0.5, p, out=x)    # inside a device route

`call("exp", x)` applies any function by its name in the standard, and `define` adds one.
"""

from .evaluation import evaluate, plan, seconds
from .functions import define
from .ufuncs import plan_ufunc
from .values import Value, call, where

__all__ = ["Value", "call", "define", "evaluate", "plan", "plan_ufunc", "seconds", "where"]
