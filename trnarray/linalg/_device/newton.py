"""Newton-Schulz iterations: the polar factor, the sign, and the inverse square root.

All three drive numbers x in (0, 1] to 1 by x (c - x^2) / 2, in matrix products alone. Scaling
makes the small ones grow 2.5 times a step. It is held back so that no large one becomes tiny,
which keeps the iteration stable (Chen and Chow, "A stable scaling of Newton-Schulz", 2014).
"""

import math
from collections.abc import Callable

import numpy as np

from ..._core.array import Array
from ..._core.dtypes import DType
from ..._core.errors import Declined, Invalid
from . import blocks, cost
from .cost import Cost, is_wide

_STABLE_RATIO = 0.05
_MAX_ROUNDS = 16
_FIRST_RESTART = 1e-2
_SYMMETRISE_EVERY = 4

State = tuple[Array, ...]


def _schedule(low: float) -> tuple[float, list[float]]:
    """Return a first scale, and the c of each step, which take [low, 1] to [0.999, 1].

    The scale of a product is part of its program, so only c may vary. Worked out from the last
    step back, each step then leaves the scale that the next one needs.
    """
    ratios = []
    while low < 0.999:
        bound = max(low, _STABLE_RATIO)
        ratios.append(1 + bound + bound * bound)
        low *= (ratios[-1] - low * low) / (2 * (ratios[-1] / 3) ** 1.5)
    top, shifts = 1.0, []
    for ratio in reversed(ratios):
        shifts.append(3 * top ** (2 / 3))
        top = math.sqrt(shifts[-1] / ratio)
    return top, shifts[::-1]


def iteration_cost(count: int, n: int, low: float, dtype: DType, products: int = 2) -> Cost:
    """Estimate an iteration whose numbers are indeed above `low`."""
    elements = count * n * n
    step = products * cost.product(count, n, n, n, dtype) + cost.arithmetic(elements, dtype)
    check = cost.arithmetic(elements, dtype) + cost.reduction(elements, dtype)
    return len(_schedule(low)[1]) * step + (2 + is_wide(dtype)) * (step + check)


def _iterate(
    state: State,
    low: float,
    subtract_square: Callable[[Array, State], Array],
    advance: Callable[[State, Array], State],
) -> State:
    """Iterate until the squares are 1. `low` is a guess: if it is wrong, a round is added."""
    (count, n, _), dtype = state[0].shape, state[0].dtype
    unit = blocks.identity(n, dtype)
    if count > 1:
        unit = blocks.padded(unit, count, n, n)
        unit[1:] = unit[:1]
    enough, restart = math.sqrt(blocks.epsilon(dtype) * math.sqrt(n)), _FIRST_RESTART
    defect = math.sqrt(n) * 1e-3 if low < 1 else 1e-4
    for _ in range(_MAX_ROUNDS):
        if low < 1:
            top, shifts = _schedule(low)
            state = tuple(x * top for x in state)
            for shift in shifts:
                state = advance(state, subtract_square(unit * shift, state))
        factor = subtract_square(unit * 3.0, state)
        squares = blocks.row_squares(factor + unit * -2.0, assume=defect / math.sqrt(n))
        defect = math.sqrt(squares.sum(1).max())
        if not defect <= 2 * math.sqrt(n):
            raise Invalid("the Newton-Schulz iteration diverges")
        state = advance(state, factor)
        if defect <= enough:
            return state
        low, restart = (restart, max(restart**1.5, 1e-8)) if defect > 0.7 else (1.0, restart)
        defect = defect**2 / math.sqrt(n)
    raise Declined("the Newton-Schulz iteration does not converge")


def _subtract_gram(out: Array, state: State) -> Array:
    return blocks.subtract_product(out, state[0], state[0], adjoint=True)


def orthonormalised(x: Array, low: float) -> Array:
    """Return the polar factor of `x`, whose singular values are at most 1, and likely `low`."""
    return _iterate((x,), low, _subtract_gram, lambda s, t: (blocks.product(s[0], t, 0.5),))[0]


def sign(x: Array, low: float) -> Array:
    """Return the sign of a Hermitian `x`, as in `orthonormalised`."""
    steps = 0

    def advance(state: State, factor: Array) -> State:
        nonlocal steps
        steps += 1
        x = blocks.product(state[0], factor, 0.5)
        # Rounding errors that are not Hermitian grow as fast as the smallest eigenvalues.
        return (x if steps % _SYMMETRISE_EVERY else blocks.symmetrised(x),)

    return blocks.symmetrised(_iterate((x,), low, _subtract_gram, advance)[0])


def polar_cost(count: int, n: int, dtype: DType) -> Cost:
    """Estimate `polar`."""
    return iteration_cost(count, n, n**-1.5 / 4, dtype) + 4 * cost.arithmetic(count * n * n, dtype)


def polar(a: Array) -> Array:
    """Return the polar factor of square matrices in a safe range, also of singular ones."""
    n = a.shape[-1]
    norms = np.sqrt(blocks.row_squares(a).sum(1))[:, None, None]
    # Noise of the size of a rounding error gives exact zeros a direction in which to grow.
    dither = blocks.noise(n, a.dtype) * (blocks.epsilon(a.dtype) / n)
    x = blocks.scaled(a, 1 / np.where(norms > 0, norms, 1)) + dither
    return orthonormalised(x, n**-1.5 / 4)


def inverse_root_cost(count: int, n: int, dtype: DType) -> Cost:
    """Estimate `inverse_root`."""
    return iteration_cost(count, n, 1 / n, dtype, 3) + 12 * cost.arithmetic(count * n * n, dtype)


def inverse_root(a: Array) -> Array:
    """Return the inverse square root of Hermitian `a`, by the stable coupled iteration."""
    n = a.shape[-1]
    a, factors = blocks.normalised(a)
    norms = np.sqrt(blocks.row_squares(a).sum(1))[:, None, None]
    if not norms.all():
        raise Invalid("the matrix is zero")
    _, inverse = _iterate(
        (blocks.scaled(a, 1 / norms), a * 0.0 + blocks.identity(n, a.dtype)),
        1 / n,
        lambda out, s: blocks.subtract_product(out, s[1], s[0]),
        lambda s, t: (blocks.product(s[0], t, 0.5), blocks.product(t, s[1], 0.5)),
    )
    return blocks.scaled(blocks.symmetrised(inverse), np.sqrt(factors) / np.sqrt(norms))
