"""How a length is factored: into radices within a tile, and into passes over the data."""

import functools
import math

RADIX = 128  # The Tensor Engine's side: a transform up to this length is one matrix.
TILE_POINTS = 10_240  # Two copies of a complex64 line, and scratch, fit a partition.
_PASS_POINTS = 4096  # With more than this, no tile can load while another is worked on.

Radices = tuple[int, ...]


def _divisors(n: int, limit: int) -> list[int]:
    return [d for d in range(2, min(n, limit) + 1) if not n % d]


def is_smooth(n: int) -> bool:
    """Return whether every prime factor of `n` is a possible radix."""
    for factor in range(2, RADIX):
        while not n % factor:
            n //= factor
    return n == 1


def _matmuls(radix: int, pieces: int) -> float:
    """Return the matmuls of one stage. Each holds as many pieces as fit its side."""
    return math.ceil(pieces / (RADIX // radix))


def _weighted(matmuls: float, *radices: int) -> float:
    """Give up a few matmuls for shorter sums, which round less."""
    return matmuls * (1 + max(radices) / (4 * RADIX))


@functools.lru_cache(maxsize=4096)
def tile_radices(n: int) -> Radices | None:
    """Return the cheapest stages for a complex64 line, if it fits a tile. A last 2 is no matmul."""
    if n <= RADIX:
        return (n,)
    if n > TILE_POINTS:
        return None
    if 3 * RADIX // 2 < n <= 2 * RADIX and not n % 2:
        return n // 2, 2
    divisors = _divisors(n, RADIX)
    choices: list[Radices] = [(r, n // r) for r in divisors if n // r <= RADIX]
    choices = choices or [
        (r, s, n // r // s)
        for r in divisors
        for s in _divisors(n // r, RADIX)
        if n <= RADIX * r * s
    ]
    return min(
        choices, key=lambda c: _weighted(sum(_matmuls(r, n // r) for r in c), *c), default=None
    )


@functools.lru_cache(maxsize=4096)
def real_radices(n: int) -> Radices | None:
    """Return the real and then the complex stage for a float32 line, if two are enough."""
    if n <= RADIX:
        return (n,)

    def cost(real: int) -> tuple[float, int]:
        other, half = n // real, real // 2 + 1
        copies = half / 16  # One for each mirrored row.
        return _matmuls(real, other) / 2 + _matmuls(other, half) + copies, max(real, other)

    real = min((r for r in _divisors(n, RADIX) if n // r <= RADIX), key=cost, default=None)
    return None if real is None else (real, n // real)


@functools.lru_cache(maxsize=4096)
def convolution_radices(least: int) -> Radices | None:
    """Return the cheapest two stages whose product is `least` or more, if that fits a tile."""
    choices = [(r, -(-least // r)) for r in range(2, RADIX + 1)]
    return min(
        ((r, s) for r, s in choices if s <= RADIX and r * s <= TILE_POINTS),
        key=lambda c: (_matmuls(c[0], c[1]) + _matmuls(c[1], c[0]), max(c)),
        default=None,
    )


def convolution_length(least: int) -> int:
    """Return a length from `least` up that has four significant bits, so only small factors."""
    step = max(1, 1 << least.bit_length() >> 4)
    return -(-least // step) * step


def fits_tile(n: int, wide: bool, real: bool) -> bool:
    """Return whether one pass transforms this length with no convolution."""
    if wide:
        return n <= RADIX
    return (real_radices if real else tile_radices)(n) is not None


@functools.lru_cache(maxsize=4096)
def _split(n: int, count: int, wide: bool, real: bool) -> Radices | None:
    limit = RADIX if wide else _PASS_POINTS
    if count == 1:
        return (n,) if n <= limit and fits_tile(n, wide, real) else None
    if n > limit**count:
        return None
    for first in sorted(_divisors(n, limit), key=lambda d: abs(count * math.log(d) - math.log(n))):
        if fits_tile(first, wide, real) and (rest := _split(n // first, count - 1, wide, False)):
            return first, *rest
    return None


def pass_lengths(n: int, wide: bool, real: bool = False) -> Radices:
    """Return the fewest passes for a smooth length, as equal as can be. The first may be `real`."""
    if fits_tile(n, wide, real):
        return (n,)
    return next(filter(None, (_split(n, count, wide, real) for count in range(2, n.bit_length()))))
