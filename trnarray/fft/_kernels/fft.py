"""Batches of float32 and complex64 transforms, each short enough to stay in SBUF.

The kernel loads a tile of lines, applies `steps` to it, and stores it. `fft/_recipes.py` writes
the steps and their table, and says what each one means. The direction and the norm are in the
table, so they need no program of their own.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

from ..._tiles.basics import Tensor, psum, sbuf, spans
from ..._tiles.steps import pair
from .fft_lines import (
    TRANSFER_WORDS,
    Axis,
    Box,
    Lines,
    Side,
    clear,
    corners,
    evict,
    load_matrix,
    this_cores_lines,
    turn,
    within,
)

_CHUNK = 512  # Points for one Vector instruction: it starts as soon as the matmuls have made them.
_OVERLAPPED_WIDTH = 9000  # Up to this, four tiles fit.
_LIFT = 2.0**64
_ABOVE_LIFT = 0x60000000  # One of these exponent bits is set in every number from 2^-63 up.


def _lift(x_sb: Tensor) -> Tensor:
    """Scale tiny lines up exactly, and return the factors that undo it.

    Nothing says whether a matmul keeps subnormal products, and they would have lost digits anyway.
    """
    shape, vector = x_sb.shape[:2], nisa.engine.vector
    bits_sb, up_sb, down_sb = (sbuf(shape, t) for t in (nl.int32, nl.float32, nl.float32))
    parts = list(spans(x_sb.shape[2], TRANSFER_WORDS))
    each_sb = sbuf((*shape, len(parts)), nl.int32)
    for at, (first, count) in enumerate(parts):
        part = x_sb.view(nl.int32)[:, :, first : first + count]
        nisa.tensor_reduce(dst=each_sb[:, :, at], op=nl.bitwise_or, data=part, axis=(2,))
    nisa.tensor_reduce(dst=bits_sb, op=nl.bitwise_or, data=each_sb, axis=(2,))
    nisa.tensor_scalar(bits_sb, bits_sb, nl.bitwise_and, _ABOVE_LIFT, engine=vector)
    nisa.tensor_scalar(
        up_sb, bits_sb, nl.equal, 0.0, op1=nl.multiply, operand1=_LIFT, engine=vector
    )
    nisa.tensor_scalar(up_sb, up_sb, nl.maximum, 1.0, engine=vector)
    nisa.reciprocal(dst=down_sb, data=up_sb)
    _rescale(x_sb, up_sb, x_sb.shape[2])
    return down_sb


def _rescale(x_sb: Tensor, factors_sb: Tensor, words: int) -> None:
    lines = spans(x_sb.shape[1], max(1, 2 * _CHUNK // words))
    for (line, count), (first, some) in itertools.product(lines, spans(words, TRANSFER_WORDS)):
        piece = x_sb[:, line : line + count, first : first + some]
        pair(piece, nl.multiply, within(factors_sb, line, [1, count], [0, some]), piece)


def _quarantine(x_sb: Tensor, down_sb: Tensor) -> None:
    """Zero the lines that are not finite, and make their last factor NaN.

    This comes before lines share a matmul, where the zeros between its blocks would spread a NaN.
    """
    (rows, depth, width), vector = x_sb.shape, nisa.engine.vector
    for line, count in spans(depth, max(1, 4 * _CHUNK // width)):
        piece, last_sb = x_sb[:, line : line + count, :], down_sb[:, line : line + count]
        zeros_sb, sums_sb = sbuf(piece.shape, nl.float32), sbuf((rows, count), nl.float32)
        nisa.tensor_scalar(zeros_sb, piece, nl.multiply, 0.0, engine=nisa.engine.scalar)
        nisa.tensor_reduce(dst=sums_sb, op=nl.add, data=zeros_sb, axis=(2,))
        pair(last_sb, nl.add, sums_sb, last_sb)
        keep_sb, words = sbuf((rows, count), nl.int32), piece.view(nl.int32)
        nisa.tensor_scalar(
            keep_sb, sums_sb.view(nl.int32), nl.bitwise_and, _ABOVE_LIFT, engine=vector
        )
        nisa.tensor_scalar(
            keep_sb, keep_sb, nl.equal, 0.0, op1=nl.multiply, operand1=-1.0, engine=vector
        )
        pair(words, nl.bitwise_and, within(keep_sb, 0, [1, count], [0, width]), words)


def _matrix(
    x_sb: Tensor,
    down_sb: Tensor,
    matrix_sb: Tensor,
    width: int,
    source: Side,
    target: Side,
    batch: tuple[Axis, ...],
) -> Tensor:
    """Multiply short strided pieces of each line by one matrix, several pieces to a matmul.

    The data is the stationary operand, so the product comes back with a line to a partition.
    Complex pieces take two matmuls. An even piece is cut into halves and not into its real and
    imaginary parts, which halves the rounding in the sum of a constant signal.
    """
    (rows, depth, old), (inputs, at_step, parts), (outputs, to_step, words) = (
        x_sb.shape,
        source,
        target,
    )
    y_sb = sbuf((rows, depth, width), nl.float32)
    blocks = matrix_sb.shape[0] // inputs
    loops = [(depth, width, old), *batch]
    axes = range(len(batch), 0, -1) if batch else [0]  # Lines share a matmul only if they must.
    packed = min(axes, key=lambda at: math.ceil(loops[at][0] / blocks) / loops[at][0])
    length, to_piece, at_piece = loops.pop(packed)
    if not packed and min(blocks, depth) > 1:
        _quarantine(x_sb, down_sb)
    apart, terms = 1, [[at_step, inputs]]
    if parts == 2 and not inputs % 2:
        apart, terms = inputs // 2 * at_step, [[at_step, inputs // 2], [1, 2]]

    def turned(at: int, count: int) -> Tensor:
        shape = count * inputs, parts, rows
        turned_ps, turned_sb = psum(shape), sbuf(shape, nl.float32)
        for part in range(parts):
            turn(turned_ps[:, part, :], within(x_sb, at + part * apart, [at_piece, count], *terms))
        evict(turned_sb, turned_ps)
        return turned_sb

    groups = (
        (to + first * to_piece, count, turned(at + first * at_piece, count))
        for to, at in corners(loops, (0, 0))
        for first, count in spans(length, blocks)
    )
    end: Any = None
    # The next group is turned before this one is multiplied, so no matmul waits for its operand.
    for (to, count, turned_sb), _ in itertools.pairwise(itertools.chain(groups, [end])):
        product_ps = psum((rows, count * outputs * words))
        for part in range(parts):
            moving = matrix_sb[: count * inputs, part, : count * outputs * words]
            nisa.nc_matmul(product_ps, turned_sb[:, part, :], moving, accumulate=part > 0)
        evict(within(y_sb, to, [to_piece, count], [to_step, outputs], [1, words]), product_ps)
    return y_sb


def _multiply(
    x_sb: Tensor,
    lines: Lines,
    table: Tensor,
    offset: int,
    pitch: int,
    outer: int,
    inner: int,
    by_inner: bool,
    skip: int = 0,
) -> None:
    """Multiply lines, seen as [outer, inner], in place by factors that follow one of the axes."""
    rows, depth, width = x_sb.shape
    for first, count in spans(outer, max(1, _CHUNK // inner)):
        if not (by_inner and first):
            start, entries = (0, inner) if by_inner else (first, count)
            factors_sb, step = lines.factors(table, offset + 2 * start, 2 * entries, pitch)
        follow = ([0, count], [2, inner]) if by_inner else ([2, count], [0, inner])
        for line, height in spans(depth, max(1, _CHUNK // (outer * inner))):
            at = line * width + skip + 2 * first * inner
            real, imag = (within(x_sb, at + i, [width, height], [2, count * inner]) for i in (0, 1))
            cos, sin = (
                within(factors_sb, line * step + i, [step, height], *follow) for i in (0, 1)
            )
            real_sb, imag_sb = (sbuf((rows, height * count * inner), nl.float32) for _ in range(2))
            pair(imag, nl.multiply, sin, real_sb)
            pair(real, nl.multiply, sin, imag_sb)
            pair(real, nl.multiply, cos, real)
            pair(imag, nl.multiply, cos, imag)
            pair(real, nl.subtract, real_sb, real)
            pair(imag, nl.add, imag_sb, imag)


def _butterfly(x_sb: Tensor, lines: Lines, table: Tensor, offset: int) -> Tensor:
    y_sb, half = sbuf(x_sb.shape, nl.float32), x_sb.shape[2] // 2
    _multiply(x_sb, lines, table, offset, 0, half // 2, 1, False, skip=half)
    for line, count in spans(x_sb.shape[1], max(1, _CHUNK // half)):
        some = slice(line, line + count)
        pair(x_sb[:, some, :half], nl.add, x_sb[:, some, half:], y_sb[:, some, :half])
        pair(x_sb[:, some, :half], nl.subtract, x_sb[:, some, half:], y_sb[:, some, half:])
    return y_sb


def _move(x_sb: Tensor, width: int, zeroed: bool, moves: tuple[Any, ...]) -> Tensor:
    rows, depth, old = x_sb.shape
    y_sb = sbuf((rows, depth, width), nl.float32)
    if zeroed:
        clear(y_sb, 0, width)
    for to, at, axes in moves:
        evict(
            within(y_sb, to, [width, depth], *([step, count] for count, step, _ in axes)),
            within(x_sb, at, [old, depth], *([step, count] for count, _, step in axes)),
        )
    return y_sb


@nki.jit
def transform(
    dst: Tensor,
    src: Tensor,
    table: Tensor,
    bases: Tensor,
    target: Side,
    source: Side,
    width: int,
    steps: tuple[tuple[Any, ...], ...],
    boxes: tuple[Box, ...],
) -> Tensor:
    """Transform every line of `boxes`."""
    out, data, table = (buffer.view(nl.float32) for buffer in (dst, src, table))
    matrices = functools.cache(functools.partial(load_matrix, table))  # After the first lines.
    stages = [at for at, step in enumerate(steps) if step[0] == "matrix"]

    def phases(lines: Lines) -> Iterator[None]:
        x_sb = lines.load(data, source, width)
        yield
        for at, (name, *arguments) in enumerate(steps):
            if at == stages[0]:
                yield
            if at == stages[-1]:
                yield
            if name == "clear":
                clear(x_sb, *arguments)
            elif name == "start":
                down_sb = _lift(x_sb)
            elif name == "matrix":
                x_sb = _matrix(x_sb, down_sb, matrices(*arguments[0]), *arguments[1:])
            elif name == "multiply":
                _multiply(x_sb, lines, table, *arguments)
            elif name == "butterfly":
                x_sb = _butterfly(x_sb, lines, table, *arguments)
            else:
                x_sb = _move(x_sb, *arguments)
        yield
        _rescale(x_sb, down_sb, target[0] * target[2])
        yield
        lines.store(out, target, x_sb)

    # Each turn is the next phase of the tile that is so many behind the newest. Vector prepares one
    # tile while the Tensor Engine takes turns at two others, and so never waits for twiddles.
    turns = (0, 0, 1, 2, 2, 2) if len(stages) > 1 else (0, 1, 1, 0, 1, 2)
    if max(width, *(steps[at][2] for at in stages)) > _OVERLAPPED_WIDTH:
        turns = (0,) * 6
    tiles = [phases(lines) for lines in this_cores_lines(bases, boxes)]
    for newest, behind in itertools.product(range(len(tiles) + 2), turns):
        if 0 <= newest - behind < len(tiles):
            next(tiles[newest - behind], None)
    return dst
