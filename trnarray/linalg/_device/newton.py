"""Newton-Schulz iterations: the polar factor, the sign, and the inverse square root.

All three drive numbers x in (0, 1] to one size by x (x^2 - c), which is two products and a shifted
diagonal. The choice of c makes the small ones grow 2.5 times a step. It is held back so that no
large one becomes tiny, which keeps the iteration stable (Chen and Chow, "A stable scaling of
Newton-Schulz for improving the sign function computation of a Hermitian matrix", 2014).
"""

import math
from collections.abc import Callable

import numpy as np

from ..._array.array import Array
from ..._array.dtypes import DType
from ..._context.errors import Declined, Invalid
from ..._ops.elementwise import fused
from ..._ops.elementwise.fused import Value
from . import blocks, guards
from .blocks import is_wide

_STABLE_RATIO = 0.05
_MAX_ROUNDS = 16
_FIRST_RESTART = 1e-2
_SYMMETRISE_EVERY = 4

_LIMIT = math.sqrt(0.5)  # Where x (x^2 - 3/2) has a zero derivative and only changes the sign.

State = tuple[Array, ...]


def _schedule(low: float) -> tuple[float, list[float]]:
    """Return a first scale, and the c of each step, which take [low, 1] to `_LIMIT` within 0.1%.

    Worked out from the last step back, each step leaves the scale that the next one needs, so
    that no pass over the matrix is spent on scaling.
    """
    ratios = []
    while low < 0.999:
        bound = max(low, _STABLE_RATIO)
        ratios.append(1 + bound + bound * bound)
        low *= (ratios[-1] - low * low) / (2 * (ratios[-1] / 3) ** 1.5)
    top, shifts = _LIMIT, []
    for ratio in reversed(ratios):
        shifts.append(3 * (top / 2) ** (2 / 3))
        top = math.sqrt(shifts[-1] / ratio)
    return top, shifts[::-1]


def steps_from(low: float, dtype: DType) -> int:
    """Return the steps of an iteration whose numbers are indeed above `low`."""
    return len(_schedule(low)[1]) + 1 + (low < 1) * (1 + is_wide(dtype))


def _iterate(
    state: State,
    low: float,
    square: Callable[[State], Array],
    advance: Callable[[State, Array], State],
) -> tuple[State, float]:
    """Return the last state, and the factor that makes its square 1.

    `low` is a guess at the least x. If it is wrong, further rounds are added.
    """
    n, dtype = state[0].shape[-1], state[0].dtype
    enough, restart = math.sqrt(blocks.epsilon(dtype) * math.sqrt(n)), _FIRST_RESTART
    scale, defect = 1.0, 1e-3 * math.sqrt(n) if low < 1 else 0.0
    for attempt in range(_MAX_ROUNDS):
        top, shifts = _schedule(low)
        if shifts or not attempt:
            state = tuple(blocks.times(x, scale * top) for x in state)
            scale = 1 / _LIMIT
        for shift in shifts:
            state = advance(state, blocks.shift_diagonal(square(state), -shift))
        excess = blocks.shift_diagonal(square(state), -0.5)
        squares = blocks.row_squares(excess, assume=defect / math.sqrt(4 * n))
        defect = 2 * math.sqrt(squares.sum(1).max())
        if not defect <= 2 * math.sqrt(n):
            raise Invalid("the Newton-Schulz iteration diverges")
        state = advance(state, blocks.shift_diagonal(excess, -1.0))
        scale *= (-1) ** (len(shifts) + 1)
        if defect <= enough:
            return state, scale
        low, restart = (restart, max(restart**1.5, 1e-8)) if defect > 0.7 else (1.0, restart)
        defect = defect**2 / math.sqrt(n)
    raise Declined("the Newton-Schulz iteration does not converge")


def _gram(state: State) -> Array:
    return blocks.product(state[0], state[0], adjoint=True)


def orthonormalised(x: Array, low: float) -> Array:
    """Return the polar factor of `x`, whose singular values are at most 1, and likely `low`."""
    (x,), scale = _iterate((x,), low, _gram, lambda s, t: (blocks.product(s[0], t),))
    return blocks.times(x, scale)


def sign(x: Array, low: float) -> Array:
    """Return the sign of a Hermitian `x`, as in `orthonormalised`."""
    steps = 0

    def advance(state: State, factor: Array) -> State:
        nonlocal steps
        steps += 1
        x = blocks.product(state[0], factor)
        # Rounding errors that are not Hermitian grow as fast as the smallest eigenvalues.
        return (x if steps % _SYMMETRISE_EVERY else blocks.symmetrised(x),)

    (x,), scale = _iterate((x,), low, _gram, advance)
    return blocks.symmetrised(x, scale)


def _dithered(x: Value, scale: Value, noise: Value, size: Value) -> Value:
    return x * scale + noise * size


def polar(a: Array) -> Array:
    """Return the polar factor of square matrices in a safe range, also of singular ones."""
    n = a.shape[-1]
    norms = np.sqrt(blocks.row_squares(a).sum(1))[:, None, None]
    # Noise of the size of a rounding error gives exact zeros a direction in which to grow.
    real = blocks.real_dtype(a.dtype)
    scales = blocks.upload((1 / np.where(norms > 0, norms, 1)).astype(real))
    size = real.type(blocks.epsilon(real) / n)
    x = fused.evaluate(_dithered, a, scales, blocks.noise(n, a.dtype), size)
    return orthonormalised(x, n**-1.5 / 4)


def inverse_root(a: Array) -> Array:
    """Return the inverse square root of Hermitian `a`, by the stable coupled iteration."""
    n = a.shape[-1]
    guards.require_balanced(a)
    a, factors = blocks.normalised(a)
    norms = np.sqrt(blocks.row_squares(a).sum(1))[:, None, None]
    if not norms.all():
        raise Invalid("the matrix is zero")
    (_, inverse), scale = _iterate(
        (blocks.scaled(a, 1 / norms), blocks.shift_diagonal(blocks.zeros(a.shape, a.dtype), 1.0)),
        1 / n,
        lambda s: blocks.product(s[1], s[0]),
        lambda s, t: (blocks.product(s[0], t), blocks.product(t, s[1])),
    )
    root = blocks.symmetrised(inverse, scale)
    if is_wide(a.dtype):
        guards.require_mixed(a, root)
    else:  # The eigenvalues' harmonic mean, over their root mean square.
        guards.require_pivots(math.sqrt(n) / blocks.row_squares(root).mean(1), a.dtype)
    return blocks.scaled(root, np.sqrt(factors) / np.sqrt(norms))
