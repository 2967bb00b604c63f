"""The operators that instructions take: `nl.add`, `nl.exp` and their kin."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._dtypes import Data


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    """An ALU operator. Arithmetic ones work on fp32, bitwise ones on raw unsigned bits."""

    name: str
    function: Any
    bitwise: bool = False

    def __repr__(self) -> str:
        return f"nl.{self.name}"


@dataclass(frozen=True, eq=False, repr=False)
class Function:
    """A Scalar Engine function: `exact` within `ulps`, for inputs between `low` and `high`."""

    name: str
    exact: Callable[[Data], Data]
    ulps: int = 0
    low: float = -math.inf
    high: float = math.inf
    table: str | None = None

    def __repr__(self) -> str:
        return f"nl.{self.name}"

    def __call__(self, x: Data) -> Data:
        """Evaluate on fp32. The polynomials are unpublished, so the error is a hash of `x`."""
        y = np.asarray(self.exact(x), np.float32)
        if not self.ulps:
            return y
        # Zero for inputs of zero, which the tables get right.
        hashed = ((x.view(np.uint32) << 1) * np.uint32(0x9E3779B1)).view(np.int32)
        y = y * (1 + hashed * (self.ulps * 2.0**-55))
        magnitude = np.abs(x) if self.name == "reciprocal" else x
        outside = (magnitude < self.low) | (magnitude > self.high)
        # Outside its range a table returns a wrong number, and nothing is reported.
        return np.where(outside, 27.65, y).astype(np.float32)


def _erf(x: Data) -> Data:
    from scipy.special import erf

    return np.asarray(erf(x))


ALU = [
    Operator("add", np.add),
    Operator("subtract", np.subtract),
    Operator("multiply", np.multiply),
    Operator("maximum", np.maximum),
    Operator("minimum", np.minimum),
    Operator("power", np.power),
    Operator("equal", np.equal),
    Operator("not_equal", np.not_equal),
    Operator("greater", np.greater),
    Operator("greater_equal", np.greater_equal),
    Operator("less", np.less),
    Operator("less_equal", np.less_equal),
    Operator("logical_and", np.logical_and),
    Operator("logical_or", np.logical_or),
    Operator("logical_xor", np.logical_xor),
    Operator("bitwise_and", np.bitwise_and, bitwise=True),
    Operator("bitwise_or", np.bitwise_or, bitwise=True),
    Operator("bitwise_xor", np.bitwise_xor, bitwise=True),
    Operator("left_shift", np.left_shift, bitwise=True),
    Operator("right_shift", np.right_shift, bitwise=True),
    # These exist in `nl`, but no engine has them.
    Operator("divide", None),
    Operator("mod", None),
    Operator("fmod", None),
]

FUNCTIONS = [
    Function("copy", np.positive),
    Function("abs", np.abs),
    Function("square", np.square),
    Function("sign", np.sign),
    Function("relu", lambda x: np.maximum(x, 0)),
    Function("exp", np.exp, 400, table="exp"),
    Function("log", np.log, 8445, 2.0**-64, 2.0**64, table="log"),
    Function("sqrt", np.sqrt, 65_536, 2.0**-116, 2.0**118, table="sqrt"),
    Function("rsqrt", lambda x: 1 / np.sqrt(x), 40_000, 2.0**-64, 2.0**97, table="rsqrt"),
    Function("reciprocal", np.reciprocal, 400, 2.0**-42, 2.0**42, table="reciprocal"),
    Function("sin", np.sin, 4, -math.pi, math.pi, table="trig"),
    Function("arctan", np.arctan, 4, -math.pi / 2, math.pi / 2, table="trig"),
    Function("tanh", np.tanh, 4, table="tanh"),
    Function("erf", _erf, 4, table="erf"),
    Function("sigmoid", lambda x: 1 / (1 + np.exp(-x)), 40, table="sigmoid"),
    Function("softplus", lambda x: np.logaddexp(x, 0), 40, table="softplus"),
]

BY_NAME: dict[str, Operator | Function] = {op.name: op for op in ALU}
BY_NAME.update((function.name, function) for function in FUNCTIONS)
