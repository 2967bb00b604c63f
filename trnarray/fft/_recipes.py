"""What a kernel does to each line of a tile: its steps, and the table that they read.

Steps are plain tuples. Sizes, offsets and strides count real numbers.

- `("clear", offset, count)` writes zeros.
- `("start", offset)` ends the preparation of the input. The table holds the power of two that the
  float64 kernel owes its result at `offset`.
- `("matrix", (offset, shape), width, source, target, batch)` multiplies strided pieces of the line
  by a block-diagonal matrix. A side is (count, stride, parts), and `batch` lists the pieces as
  (count, target stride, source stride).
- `("multiply", offset, pitch, outer, inner, by_inner)` multiplies by complex factors.
- `("butterfly", offset)` multiplies the second half, then adds it to the first and subtracts it.
- `("move", width, zeroed, copies)` rearranges, each copy being (to, at, axes).

Each stage takes its own share of the norm, so no value in between is far larger or smaller than
both the input and the result.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from .._array.dtypes import BFLOAT16, Values
from . import _lengths
from ._roots import chirp, chirp_filter, half_weights, outer_roots

Form = Literal["real", "complex", "half"]
"""What a line holds. A half is the non-negative frequencies of real values."""
Side = tuple[int, int, int]

DIGITS = 7  # A float64 table holds signed digits of 8 bits, which bfloat16 multiplies exactly.
LIMBS = 4  # Its twiddles are float32 limbs of 11 bits, the last with all that is left.
_WHOLE_TWIDDLES = {False: 1 << 18, True: 1 << 20}  # A larger table is a product of two small ones.


class Twiddle(NamedTuple):
    """Factors exp(sign 2 pi i f j / period) that a pass applies first, to element j of row f.

    The rows' frequencies are a grid of (count, step) levels.
    """

    period: int
    levels: tuple[tuple[int, int], ...]

    def frequencies(self) -> Values:
        grid = np.ix_(*(step * np.arange(count) for count, step in self.levels))
        return np.ravel(sum(grid))


class Line(NamedTuple):
    """The transform n^-power sum(x[j] exp(sign 2 pi i j k / n)) of one line."""

    n: int
    source: Form
    target: Form
    sign: int
    power: float
    wide: bool
    twiddle: Twiddle | None = None

    @property
    def inputs(self) -> int:
        return self.n // 2 + 1 if self.source == "half" else self.n

    @property
    def outputs(self) -> int:
        return self.n // 2 + 1 if self.target == "half" else self.n

    @property
    def is_real(self) -> bool:
        return "half" in (self.source, self.target)

    def fits_tile(self) -> bool:
        """Return whether one pass can do it, by stages or by a convolution."""
        if self.wide or _lengths.is_smooth(self.n):
            return _lengths.fits_tile(self.n, self.wide, self.is_real)
        return _lengths.convolution_radices(self.inputs + self.outputs - 1) is not None


def _parts(form: Form) -> int:
    return 1 if form == "real" else 2


def _as_reals(values: Values) -> Values:
    return np.ascontiguousarray(values, np.complex128).view(np.float64)


def _digits(values: Values) -> Values:
    """Split each row of values up to 1 into planes of digits, the first worth 2^-7."""
    planes, rest = np.empty((len(values), DIGITS, values.shape[1]), BFLOAT16), values * 128
    for place in range(DIGITS):
        digit = np.rint(rest)
        planes[:, place], rest = digit.astype(np.float32), (rest - digit) * 256
    return planes.reshape(len(values), -1)


def _limbs(values: Values) -> Values:
    """Split each row of values up to 1 into planes of limbs, as the halves of their words."""
    planes, rest = np.empty((len(values), LIMBS, values.shape[1]), np.float32), values * 2048
    for place in range(LIMBS - 1):
        planes[:, place] = limb = np.rint(rest)
        rest = (rest - limb) * 2048
    planes[:, -1] = rest
    return planes.reshape(len(values), -1).view(BFLOAT16)


class Recipe:
    """The steps for a `Line`. The table is built only when `table` is called."""

    def __init__(self, line: Line) -> None:
        self.line = line
        self.steps: list[tuple[Any, ...]] = []
        self.width = line.inputs * _parts(line.source)
        """The reals of a line as it is loaded."""
        self.pitch = self.size = 0
        """The table's entries for each row of the twiddle, and in all."""
        self.dtype = BFLOAT16 if line.wide else np.dtype(np.float32)
        self._blocks: list[Callable[[], Values]] = []
        self._planes = DIGITS if line.wide else 1
        self._exponent = -math.floor(math.log2(line.n**line.power)) if line.wide else 0

        if line.source == "half" and not line.twiddle:
            self._clear_ends()
        self.steps.append(("start", self._add(2, lambda: np.array([self._exponent, 0], float))))
        if line.twiddle:
            self._twiddle(line.twiddle)
        if not _lengths.is_smooth(line.n):
            self._convolution()
        elif line.is_real and line.n > _lengths.RADIX:
            self._two_real_stages()
        else:
            self._stages()
        if line.target == "half" and line.n > _lengths.RADIX:
            self._clear_ends()

    def table(self) -> Values:
        """Return the table, rounded once from float64."""
        return np.concatenate([block().astype(self.dtype).ravel() for block in self._blocks])

    def _add(self, size: int, block: Callable[[], Values]) -> int:
        self._blocks.append(block)
        self.size += size
        return self.size - size

    def _clear_ends(self) -> None:
        """The zero and Nyquist frequencies of real values have no imaginary part."""
        n = self.line.n
        self.steps += [("clear", at, 1) for at in ([1] if n % 2 else [1, n + 1])]

    def _twiddle(self, twiddle: Twiddle) -> None:
        count, rows = self.line.inputs, math.prod(count for count, _ in twiddle.levels)
        inner = max(d for d in range(1, math.isqrt(count) + 1) if not count % d)
        if rows * count <= _WHOLE_TWIDDLES[self.line.wide]:
            inner = 1
        indices = [np.arange(0, count, inner), np.arange(inner)][: 1 + (inner > 1)]
        entries, encode = (4 * LIMBS, _limbs) if self.line.wide else (2, np.asarray)
        self.pitch = entries * sum(map(len, indices))

        def block() -> Values:
            frequencies, sign = twiddle.frequencies(), self.line.sign
            factors = (outer_roots(frequencies, j, twiddle.period, sign) for j in indices)
            return np.hstack([encode(_as_reals(part)) for part in factors])

        offset = self._add(rows * self.pitch, block)
        for by_inner, j in zip((False, True), indices, strict=False):
            self.steps.append(("multiply", offset, self.pitch, count // inner, inner, by_inner))
            offset += entries * len(j)

    def _multiply(self, count: int, factors: Callable[[], Values]) -> None:
        offset = self._add(2 * count, lambda: _as_reals(factors()))
        self.steps.append(("multiply", offset, 0, count, 1, False))

    def _matrix(
        self, weights: Values, width: int, source: Side, target: Side, *batch: tuple[int, int, int]
    ) -> None:
        """Add a product with `weights`: complex [inputs, outputs], or as `_real_form` gives."""
        (inputs, _, parts), (outputs, _, words) = source, target
        blocks = min(_lengths.RADIX // inputs, 2 * _lengths.RADIX // (outputs * words))
        reals = _real_form(weights) if weights.ndim == 2 else weights
        if parts == 2 and not inputs % 2 and not self.line.wide:  # The kernel takes it by halves.
            reals = reals.reshape(2, inputs, outputs, 2).swapaxes(0, 1)
        shape = (blocks * inputs, self._planes * parts, blocks * outputs * words)

        def block() -> Values:
            diagonal = np.einsum("ab,jpkw->ajpbkw", np.eye(blocks), reals[:, :parts, :, :words])
            return _digits(diagonal.reshape(shape[0], -1)) if self.line.wide else diagonal

        offset = self._add(math.prod(shape), block)
        self.steps.append(("matrix", (offset, shape), width, source, target, batch))

    def _dft(self, radix: int, inputs: Sequence[int], outputs: Sequence[int]) -> Values:
        scale = math.ldexp(radix**-self.line.power, -self._exponent)
        return scale * outer_roots(inputs, outputs, radix, self.line.sign)

    def _stages(self) -> None:
        """Stockham's algorithm: each stage takes [radix, rest, done] to [rest, radix, done]."""
        line = self.line
        n, parts = line.n, _parts(line.source)
        radices = _lengths.tile_radices(n)
        assert radices
        if len(radices) == 1:
            weights, words = (
                self._dft(n, range(line.inputs), range(line.outputs)),
                _parts(line.target),
            )
            if line.source == "half":
                weights *= half_weights(n)[:, None]
            if line.wide and line.source == "half":  # Digits hold values up to 1.
                weights, self._exponent = weights / 2, self._exponent + 1
            sides = (line.inputs, parts, parts), (line.outputs, words, words)
            self._matrix(weights, line.outputs * words, *sides)
            return
        done = 1
        for radix in radices:
            rest = n // done // radix
            if radix == 2 and rest == 1:
                factors = _as_reals(outer_roots(1, range(done), n, line.sign))
                self.steps.append(("butterfly", self._add(n, factors.copy)))
                return
            if done > 1:
                j, k = np.arange(radix).repeat(rest), np.arange(done)
                self._multiply(n, functools.partial(outer_roots, j, k, done * radix, line.sign))
            weights = self._dft(radix, range(radix), range(radix))
            if radices[-1] == 2 and done == 1:  # A butterfly cannot scale.
                weights *= 2**-line.power
            sides = (radix, rest * done * parts, parts), (radix, 2 * done, 2)
            batch = (rest, 2 * radix * done, done * parts), (done, 2, parts)
            self._matrix(weights, 2 * n, *sides, *batch)
            done, parts = done * radix, 2

    def _two_real_stages(self) -> None:
        """With k = k1 + real k2, only the first half of the k1 are needed.

        Their upper k2 are the conjugates of frequencies that the other k1 would have given.
        """
        n, sign, radices = self.line.n, self.line.sign, _lengths.real_radices(self.line.n)
        assert radices
        real, other = radices
        half, lower = real // 2 + 1, (other + 1) // 2
        order = [*range(lower), *range(other - 1, lower - 1, -1)]
        # Offsets and strides in the half spectrum, and then in [k1, order].
        pair = (2, 1, 1)
        copies: list[Any] = [(0, 0, ((half, 2, 2 * other), (lower, 2 * real, 2), pair))]
        mirrored = ((other - lower, 2 * real, 2), pair)
        copies += [(2 * (real - k), 2 * (k * other + lower), mirrored) for k in range(half)]
        width, signal, rows = 2 * half * other, (real, other, 1), (other, 2, 2)
        if self.line.target == "half":
            weights = self._dft(real, range(real), range(half))
            self._matrix(weights, width, signal, (half, 2, 2), (other, 2 * half, 1))
            self._multiply(half * other, lambda: outer_roots(range(other), range(half), n, sign))
            weights = _real_form(self._dft(other, range(other), order))
            weights[:, :, lower:, 1] *= -1
            self._matrix(weights, width, (other, 2 * half, 2), rows, (half, 2 * other, 2))
            self.steps.append(("move", 2 * self.line.outputs, False, tuple(copies[::-1])))
            return
        back = [(at, to, tuple((c, b, a) for c, a, b in axes)) for to, at, axes in copies]
        self.steps.append(("move", width, False, tuple(back)))
        weights = _real_form(self._dft(other, order, range(other)))
        weights[lower:, 1] *= -1
        self._matrix(weights, width, rows, rows, (half, 2 * other, 2 * other))
        self._multiply(half * other, lambda: outer_roots(range(half), range(other), n, sign))
        weights = self._dft(real, range(half), range(real)) * half_weights(real)[:, None]
        self._matrix(weights, n, (half, 2 * other, 2), signal, (other, 1, 2))

    def _convolution(self) -> None:
        """Bluestein's algorithm. The spectrum stays in the order [k1, k2] that the stages leave."""
        line = self.line
        n, sign, inputs, outputs = line.n, line.sign, line.inputs, line.outputs
        radices = _lengths.convolution_radices(inputs + outputs - 1)
        assert radices
        (first, second), length = radices, math.prod(radices)
        given, wanted = -(-inputs // second), -(-outputs // second)
        k1, k2, width = range(first), range(second), 2 * length
        weights = half_weights(n) if line.source == "half" else 1

        def spectrum() -> Values:
            values = chirp_filter(n, inputs, outputs, length, sign) * n**-line.power
            return np.asarray(values.reshape(second, first).T)

        if line.source == "real":
            self.steps.append(("move", 2 * given * second, True, ((0, 0, ((inputs, 2, 1),)),)))
        else:
            self.width = 2 * given * second
        rows, to_rows = (second, 2, 2), (first, 2 * second, 2)
        self._multiply(inputs, lambda: chirp(inputs, n, sign) * weights)
        dft = outer_roots(range(given), k1, first, -1) / first
        self._matrix(dft, width, (given, 2 * second, 2), (first, 2, 2), (second, 2 * first, 2))
        self._multiply(length, lambda: outer_roots(k2, k1, length, -1))
        dft = outer_roots(k2, k2, second, -1) / second
        self._matrix(dft, width, (second, 2 * first, 2), rows, to_rows)
        self._multiply(length, spectrum)
        dft = outer_roots(k2, k2, second, 1)
        self._matrix(dft, width, rows, rows, (first, 2 * second, 2 * second))
        self._multiply(length, lambda: outer_roots(k1, k2, length, 1))
        dft = outer_roots(k1, range(wanted), first, 1)
        self._matrix(dft, 2 * wanted * second, to_rows, (wanted, 2 * second, 2), rows)
        self._multiply(outputs, lambda: chirp(outputs, n, sign))
        if line.target == "real":
            self.steps.append(("move", outputs, False, ((0, 0, ((outputs, 1, 2),)),)))


def _real_form(weights: Values) -> Values:
    """Return a complex matrix as [inputs, part, outputs, part]."""
    rows = np.stack([weights, 1j * weights], axis=1)
    return np.stack([rows.real, rows.imag], axis=-1)
