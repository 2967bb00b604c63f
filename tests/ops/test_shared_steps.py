"""Steps that a formula repeats at a shift, or on a broadcast operand, are computed once."""

import functools

import numpy as np
import pytest
from elementwise_support import assert_identical, edges
from support import on_device, resident

import trnarray as xp
from trnarray._memory import tile_shapes
from trnarray._ops.elementwise import fused

pytestmark = pytest.mark.usefixtures("strict")
REACH = 2
SEEDS = [pytest.param(n, marks=[pytest.mark.full] * (n >= 14)) for n in range(400)]


def values(rng, shape, dtype):
    """Ordinary numbers, with a special one here and there."""
    plain = (rng.standard_normal(shape) * 40).astype(dtype)
    return np.where(rng.random(shape) < 0.02, rng.choice(edges(np.dtype(dtype)), shape), plain)


def recurring(ns, steps, scalar, row, column, *taps):
    """The same steps on each three taps. Their results are combined, and the last is kept too."""
    results = []
    for at in range(0, len(taps), 3):
        known = [scalar, row, column, *taps[at : at + 3]]
        for name, *positions in steps:
            a, b, c = (known[n] for n in positions)
            known.append(ns.where(a < b, c, a) if name == "where" else ns.call(name, a, b))
        results.append(known[-1])
    return functools.reduce(lambda total, x: x - total, results), results[-1]


class NumPy:
    where = staticmethod(np.where)

    @staticmethod
    def call(name, *operands):
        return getattr(np, name)(*operands)


@pytest.fixture
def narrow_tiles(monkeypatch):
    """Call it, and small arrays take as many tiles as large ones do."""
    yield lambda width: monkeypatch.setattr(tile_shapes, "_MAX_WIDTH", width)
    tile_shapes._best.cache_clear()


@pytest.mark.parametrize("seed", SEEDS)
def test_any_steps_at_any_shifts_give_numpys_bits(seed, narrow_tiles):
    rng = np.random.default_rng(seed)
    narrow_tiles(32 if seed % 5 < 2 else 4096)
    dtype = np.dtype(["f8", "f4", "f8", "i8", "f8", "i1", "f2"][seed % 7])
    longest = [[30_000], [900, 40], [150, 12, 20], [20, 20, 9, 9]][
        rng.choice([0, 1, 1, 1, 2, 2, 3])
    ]
    shape = tuple(int(rng.integers(1, n) if rng.random() < 0.2 else n - seed % 5) for n in longest)
    ndim, steps = len(shape), rng.choice([1, 1, 1, 1, 1, 2, 3, -1], len(shape))
    grids = [values(rng, (np.add(shape, 2 * REACH)) * abs(steps), dtype) for _ in range(2)]
    order = tuple(rng.permutation(ndim).tolist() if rng.random() < 0.2 else range(ndim))
    thin = [np.where(rng.random(ndim) < 0.5, shape, 1) for _ in range(2)]
    broadcast = [values(rng, each, dtype).transpose(order) for each in thin]

    def window(ns, grid, corner, odd=0):
        cut = tuple(map(slice, corner, np.add(corner, shape)))
        strided = grid[tuple(slice(odd % k if k > 0 else None, None, k) for k in steps)]
        return ns.permute_dims(strided[cut], order)

    def shift():
        return rng.integers(0, REACH + 1, ndim) * (rng.random(ndim) < 0.7)

    pattern = [(rng.integers(2) * at // 2, shift(), rng.integers(2)) for at in range(3)]
    taps = [(at, by + more, odd) for more in (shift(), shift(), shift()) for at, by, odd in pattern]
    names = ["add", "subtract", "multiply", "where"] + ["divide"] * (dtype.kind == "f")
    program = [
        (rng.choice(names).item(), rng.integers(1, at), rng.integers(at), rng.integers(at))
        for at in range(6, 8)
    ]
    program = [*program, ("add", 7, 3, 0), ("subtract", 8, 6, 0)][: 2 + seed % 3]
    target, scalar = shift() if seed % 4 == 1 else None, dtype.type(3)

    def operands(ns, first, second, *others):
        return scalar, *others, *(window(ns, (first, second)[at], *rest) for at, *rest in taps)

    def route(*arrays):
        out = [xp.empty([shape[at] for at in order], dtype=dtype) for _ in range(2)]
        out[0] = out[0] if target is None else window(xp, arrays[0], target)
        formula = functools.partial(recurring, fused, program)
        return fused.evaluate(formula, *operands(xp, *arrays), out=out)

    arrays = [resident(x) for x in (*grids, *broadcast)]
    got, _ = on_device(route, *arrays)
    with np.errstate(all="ignore"):
        wanted = recurring(NumPy, program, *operands(np, *grids, *broadcast))
    for x, want in zip(got, wanted, strict=True):
        assert_identical(np.asarray(x), np.broadcast_to(want, x.shape))


def update(x, y, z):
    return x - (y - z) * y


@pytest.mark.parametrize(
    "rows", [130, *(pytest.param(n, marks=pytest.mark.full) for n in (70, 201))]
)
@pytest.mark.parametrize("other", ["below", "transposed", "reversed", "rolled"])
def test_a_loop_that_loads_ahead_updates_an_array_in_place(rows, other, narrow_tiles):
    narrow_tiles(64)
    a, b = values(np.random.default_rng(rows), (2, 260, 260), "f8")

    def views(x, y, roll):
        z = {"below": y[1:], "transposed": y.T, "reversed": y[:, ::-1]}.get(other, y)[:rows]
        return x[:rows], y[:rows], roll(z) if other == "rolled" else z

    def route(x, y):
        fused.evaluate(update, *views(x, y, lambda z: fused.Rolled(z, (1, -2))), out=x[:rows])

    x = resident(a.copy())
    assert on_device(route, x, resident(b))[1].launches == 1
    with np.errstate(all="ignore"):
        a[:rows] = update(*views(a, b, lambda z: np.roll(z, (1, -2), (0, 1))))
    assert_identical(x, a)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.full] * (n > 2)) for n in range(60)]
)
def test_rolls_of_a_long_formula_share_a_copy(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, [[9000], [400, 40], [40, 20, 9]][seed % 3])
    a = values(rng, shape, "f8")
    shifts = rng.integers(-3, 4, (4, a.ndim)) * (rng.random((4, a.ndim)) < 0.6)
    shifts[2:] += rng.integers(50, size=a.ndim) * (seed % 2)
    key = slice(None, None, rng.choice([1, 1, -1, 2]))

    def route(x):
        return fused.evaluate(products, x[key], *(fused.Rolled(x[key], by) for by in shifts))

    got, p = on_device(route, resident(a))
    assert p.launches == 1
    with np.errstate(all="ignore"):
        rolled = [np.roll(a[key], by, range(a.ndim)) for by in shifts]
        assert_identical(got, products(a[key], *rolled))


def products(*taps):
    return functools.reduce(lambda total, x: x * x - total, taps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [30, 600])
def test_the_corners_of_a_frame_may_lie_outside_the_buffer(dtype, width):
    rows, pitch = 1024 * 30 // width * (1 + (width > 30)), width + 100
    starts = (0, pitch - 2, pitch + 2, 2 * pitch)
    a = values(np.random.default_rng(0), (rows + 2) * pitch, dtype)

    def taps(x):
        ends = [min(len(x), at + rows * pitch) for at in starts]
        return [x[end - rows * pitch : end].reshape(rows, pitch)[:, :width] for end in ends]

    got, p = on_device(lambda x: fused.evaluate(products, *taps(x)), resident(a))
    assert p.launches == 1
    with np.errstate(all="ignore"):
        assert_identical(np.asarray(got), products(*taps(a)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_of_rows_and_columns_keep_their_bits(dtype):
    rng = np.random.default_rng(1)
    row, column = (values(rng, shape, dtype) for shape in ((50,), (520, 1)))

    def formula(x, y):
        return fused.call("exp", x) / fused.call("sqrt", y), fused.call("tanh", y)

    route = functools.partial(fused.evaluate, formula)
    got, _ = on_device(route, resident(row), resident(column))
    wanted, _ = on_device(route, *(resident(x.copy()) for x in np.broadcast_arrays(row, column)))
    for x, want in zip(got, wanted, strict=True):
        assert_identical(np.asarray(x), np.asarray(want))


def test_a_reduction_shares_steps_too():
    a = np.random.default_rng(2).integers(-99, 99, (700, 43)).astype(np.float64)

    def energy(x):
        steps = (x[1:, 1:] - x[1:, :-1]) ** 2 + (x[:-1, 1:] - x[:-1, :-1]) ** 2
        return (steps * x[0, 1:] ** 2).sum(axis=0)

    assert_identical(np.asarray(energy(resident(a))), energy(a))


def kernel_seconds(formula, views, *shapes):
    with xp.config(values=False):
        arrays = [resident(np.empty(shape)) for shape in shapes]
        return on_device(lambda *xs: fused.evaluate(formula, *views(*xs)), *arrays)[
            1
        ].kernel_seconds


def test_a_function_of_five_taps_costs_about_what_one_does():
    def formula(*taps):
        return functools.reduce(lambda a, b: a + b, (fused.call("exp", x) for x in taps))

    def star(x):
        return x[1:-1, 1:-1], x[2:, 1:-1], x[:-2, 1:-1], x[1:-1, 2:], x[1:-1, :-2]

    five = kernel_seconds(formula, star, (1026, 1026))
    assert five < 2.5 * kernel_seconds(formula, lambda x: [x], (1024, 1024))


def test_functions_of_a_row_and_a_column_cost_little():
    def formula(x, y):
        return fused.call("exp", x) + fused.call("exp", y)

    thin = kernel_seconds(formula, lambda *xs: xs, (2048, 1), (1024,))
    assert thin < 0.4 * kernel_seconds(formula, lambda *xs: xs, (2048, 1024), (2048, 1024))
