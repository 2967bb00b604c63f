"""`%` and `//` for floats, by NumPy's steps from an exact `fmod`, so that they give its bits."""

from __future__ import annotations

import math
from typing import Any

from . import fixed, float32, float64, unpacked
from .extended import two_to
from .fixed import Fixed
from .float64 import Double
from .graph import Float, select, unless
from .limbs import Limb, total
from .unpacked import GRIDS, Sum

MAX_QUOTIENT_EXPONENT = 53


def _fmod(a: Double, b: Double) -> Double:
    top, bottom = abs(a).normal, abs(b).normal
    gap = top.power - bottom.power
    # A normal form may be just below 1, so the operands are divided from one binade lower on.
    factor = two_to(gap.at_least(-1).at_most(MAX_QUOTIENT_EXPONENT), MAX_QUOTIENT_EXPONENT)
    aligned = top.mantissa().scaled(factor)
    words, _ = aligned.cut([2.0 ** (35 - 22 * n) for n in range(5)], slack=2.0, spill=0.5)
    divisor, grids = bottom.mantissa(), [2.0 ** (11 * n) for n in reversed(range(5))]
    _, rest = fixed.long_division(
        Fixed(words, aligned.limit),
        unpacked.factors(bottom),
        fixed.inverse(divisor, 1.0),
        aligned.limit,
        grids,
    )
    over = Limb.counting(rest.rough().read(1.0) < 0, 1.0, 1)
    (high, middle), low = (rest + divisor.scaled(over)).within(2.0).cut(GRIDS[:2])
    defined = float64.isfinite(a) > (float64.is_zero(b) | float64.isnan(b))
    form = Sum(high, middle, total(low), bottom.power, Float.of(0)).rounded(normal=True)
    size = Double.from_parts(unpacked.rounded(form.mantissa(), 1.0, form.power, form.kind))
    whole = (gap < -1) | float64.isinf(b) | float64.is_zero(a)
    result = select(defined, select(whole, a, size.signed(a.sign_word)), math.nan)
    return unless(((gap > MAX_QUOTIENT_EXPONENT) & defined) > whole, result)


def _steps(a: Any, b: Any) -> tuple[Any, Any, Any]:
    """Return the module of the type, `fmod`, and whether that is on the wrong side of 0."""
    if isinstance(a, Float):
        reals: Any = float32
        rest: Any = float64.to_float32(_fmod(*map(float64.from_float32, (a, b))))
    else:
        reals, rest = float64, _fmod(a, b)
    return reals, rest, (reals.signbit(a) ^ reals.signbit(b)) > reals.is_zero(rest)


def remainder(a: Any, b: Any) -> Any:
    reals, rest, wrong = _steps(a, b)
    return reals.copysign(select(wrong, rest + b, rest), b)


def floor_divide(a: Any, b: Any) -> Any:
    """As the standard says, an infinite operand gives the floor of the quotient."""
    reals, rest, wrong = _steps(a, b)
    plain = reals.is_zero(b) | reals.isinf(a) | reals.isinf(b)
    quotient = reals.divide(select(plain, a, a - rest), b) - select(
        wrong > plain, 1.0, reals.constant(0)
    )
    below = reals.floor(quotient)
    nearest = select(reals.less(reals.constant(0.5), quotient - below), below + 1.0, below)
    return reals.negated_where(reals.signbit(a) ^ reals.signbit(b), abs(nearest))
