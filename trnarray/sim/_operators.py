"""The operators that instructions take: `nl.add`, `nl.exp` and their kin."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._dtypes import Data
from ._wrappers import wrappers


@dataclass(frozen=True, eq=False, repr=False)
class Named:
    """A name of `nl` that is passed to an instruction, or called on tiles to make a new one."""

    name: str

    def __repr__(self) -> str:
        return f"nl.{self.name}"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return wrappers.call(self, *args, **kwargs)


@dataclass(frozen=True, eq=False, repr=False)
class Operator(Named):
    """An ALU operator: "arithmetic", "compare" or "extreme" on fp32, or "bitwise" on raw bits."""

    function: Any
    kind: str = "arithmetic"
    reduces: bool = False

    @property
    def bitwise(self) -> bool:
        return self.kind == "bitwise"


@dataclass(frozen=True, eq=False, repr=False)
class Function(Named):
    """A Scalar Engine function: `exact` within `ulps`, for inputs between `low` and `high`."""

    exact: Callable[[Data], Data]
    ulps: int = 0
    low: float = -math.inf
    high: float = math.inf
    table: str | None = None

    def evaluate(self, x: Data) -> Data:
        """Evaluate on fp32. The polynomials are unpublished, so the error is a hash of `x`."""
        y = np.asarray(self.exact(x), np.float32)
        if not self.ulps:
            return y
        # Zero for inputs of zero, which the tables get right.
        hashed = (x.view(np.uint32) * np.uint32(0x9E3779B1 << 1 & 0xFFFFFFFF)).view(np.int32)
        y = y + np.where(np.isinf(y), 0, y) * (hashed.astype(np.float32) * (self.ulps * 2.0**-55))
        if self.high == math.inf:
            return y
        magnitude = np.abs(x) if self.name == "reciprocal" else x
        # Outside its range a table returns a wrong number, and nothing is reported.
        return np.where((magnitude < self.low) | (magnitude > self.high), np.float32(27.65), y)


def _erf(x: Data) -> Data:
    from scipy.special import erf

    return np.asarray(erf(x))


def _sigmoid(x: Data) -> Data:
    return 1 / (1 + np.exp(-x))


def _silu_dx(x: Data) -> Data:
    return _sigmoid(x) * (1 + x * _sigmoid(-x))


def _normal_cdf(x: Data) -> Data:
    return (1 + _erf(x.astype(np.float64) / math.sqrt(2))) / 2


def _gelu_dx(x: Data) -> Data:
    return _normal_cdf(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def _gelu_tanh(x: Data) -> Data:
    return x * _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


ALU = [
    Operator("add", np.add, reduces=True),
    Operator("subtract", np.subtract, reduces=True),
    Operator("multiply", np.multiply, reduces=True),
    Operator("power", np.power),
    Operator("maximum", np.maximum, "extreme", reduces=True),
    Operator("minimum", np.minimum, "extreme", reduces=True),
    Operator("equal", np.equal, "compare"),
    Operator("not_equal", np.not_equal, "compare"),
    Operator("greater", np.greater, "compare"),
    Operator("greater_equal", np.greater_equal, "compare"),
    Operator("less", np.less, "compare"),
    Operator("less_equal", np.less_equal, "compare"),
    Operator("logical_and", np.logical_and, reduces=True),
    Operator("logical_or", np.logical_or, reduces=True),
    Operator("logical_xor", np.logical_xor, reduces=True),
    Operator("bitwise_and", np.bitwise_and, "bitwise", reduces=True),
    Operator("bitwise_or", np.bitwise_or, "bitwise", reduces=True),
    Operator("bitwise_xor", np.bitwise_xor, "bitwise", reduces=True),
    Operator("left_shift", np.left_shift, "bitwise"),
    Operator("right_shift", np.right_shift, "bitwise"),
    Operator("invert", np.invert, "bitwise"),
]

# The error of the neural-network functions is not published: they get that of `exp`.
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
    Function("erf_dx", lambda x: 2 / math.sqrt(math.pi) * np.exp(-x * x), 400, table="erf_dx"),
    Function("sigmoid", _sigmoid, 40, table="sigmoid"),
    Function("softplus", lambda x: np.logaddexp(x, 0), 40, table="softplus"),
    Function("mish", lambda x: x * np.tanh(np.logaddexp(x, 0)), 400, table="mish"),
    Function("silu", lambda x: x * _sigmoid(x), 400, table="silu"),
    Function("silu_dx", _silu_dx, 400, table="silu_dx"),
    Function("gelu", lambda x: x * _normal_cdf(x), 400, table="gelu"),
    Function("gelu_dx", _gelu_dx, 400, table="gelu_dx"),
    Function("gelu_apprx_tanh", _gelu_tanh, 400, table="gelu_tanh"),
    Function("gelu_apprx_sigmoid", lambda x: x * _sigmoid(1.702 * x), 400, table="gelu_sigmoid"),
    Function("gelu_apprx_sigmoid_dx", lambda x: _silu_dx(1.702 * x), 400, table="gelu_sigmoid_dx"),
]

# These exist in `nl`, but no trn2 engine has them as operators.
_OTHERS = "divide mod fmod abs_max abs_min prelu bypass average negative logical_not cos tan"
_OTHERS += " floor ceil trunc"

BY_NAME: dict[str, Any] = {op.name: op for op in (*ALU, *FUNCTIONS, *map(Named, _OTHERS.split()))}
