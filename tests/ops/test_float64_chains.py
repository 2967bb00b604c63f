"""Formulas of many operations, between which float64 and int64 stay unpacked."""

import functools
import operator

import numpy as np
import pytest
import ulps
from elementwise_support import assert_identical, edges, operands, pairs
from support import random_bits, resident

import trnarray as xp
import trnarray.special
from trnarray._ops.elementwise import fused
from trnarray._ops.elementwise.fused.formula import at_precision, record
from trnarray._schedule.dispatch import apply
from trnarray._schedule.op import TABLE, Op
from trnarray.sim import _unknowns

pytestmark = pytest.mark.usefixtures("strict")

FLOAT64 = np.dtype(np.float64)
ARITHMETIC = ["add", "subtract", "multiply"] * 2 + ["divide", "sqrt"]
OTHERS = ["negative", "abs", "square", "floor", "where_less", "where_equal", "narrow"]
BY_CONSTANTS = ["multiply_by", "multiply_by", "divide_by", "add_by", "where_above"]
CONSTANTS = [2.0, 0.5, -0.125, 1024.0, 2.0**-10, -1.0, 0.0, 0.3]
SCALINGS = [("multiply", 2.0), ("multiply", -0.5), ("divide", 1024.0), ("divide", 2.0**-10)]
FUNCTIONS = [
    pytest.param(name, marks=[pytest.mark.full] * (name not in ("exp", "log", "sin", "hypot")))
    for name in sorted(ulps.REFERENCES)
]
INPUTS = 4


@pytest.fixture(scope="module")
def in_one_launch():
    def route(*arrays, formula):
        return fused.evaluate(formula, *arrays)

    def run(formula, *arrays):
        given = [xp.asarray(x, device="sim") if isinstance(x, np.ndarray) else x for x in arrays]
        with xp.profile() as p:
            results = apply(op, *given, formula=formula)
        assert p.launches == 1
        return [np.asarray(x) for x in (results if isinstance(results, tuple) else [results])]

    op = Op("formula_under_test", None, route)
    yield run
    del TABLE[op.name]


def random_steps(rng, names, length):
    """Each step takes a recent value, so that results feed one another, and any two others."""
    return tuple(
        (rng.choice(names).item(), at - rng.integers(1, 3), *rng.integers(0, at, 2))
        for at in range(INPUTS, INPUTS + length)
    )


def every_value(steps, call, where, *values):
    values = list(values)
    for name, *positions in steps:
        a, b, c = (values[at] for at in positions)
        constant = CONSTANTS[sum(positions) % len(CONSTANTS)]
        if name.endswith("_by"):
            values.append(call(name.removesuffix("_by"), a, constant))
        elif name == "where_above":
            values.append(where(call("greater", a, 0.0), b, a))
        elif name.startswith("where_"):
            values.append(where(call(name.removeprefix("where_"), a, b), c, a))
        elif name == "narrow":
            values.append(a.astype(np.float32).astype(np.float64))
        else:
            values.append(call(name, *(a, b)[: getattr(np, name).nin]))
    return tuple(values[INPUTS:])


def on_device(steps):
    return functools.partial(every_value, steps, fused.call, fused.where)


def in_numpy(steps, arrays):
    with np.errstate(all="ignore"):
        return every_value(steps, lambda name, *x: getattr(np, name)(*x), np.where, *arrays)


def check_chain(results, steps, arrays):
    for got, want in zip(results, in_numpy(steps, arrays), strict=True):
        assert_identical(got, np.broadcast_to(want, got.shape), *np.broadcast_arrays(*arrays))


def hard_numbers(rng, size):
    """Few bits and runs of ones, which make ties, in lanes that share a range of exponents."""
    shape = (INPUTS, size)
    bits, shift = rng.integers(0, 2**52, shape), rng.integers(0, 53, shape)
    patterns = [bits, bits >> shift << shift, bits >> shift, 2**52 - 1 - (bits >> shift)]
    fraction = np.choose(rng.integers(0, 5, shape), [*patterns, (1 << shift) % 2**52])
    centre = rng.choice([0, 0, 0, 0, -1060, -1022, -520, 510, 1023], size)
    spread = rng.choice([1, 2, 30, 60, 1100], size, p=[0.3, 0.2, 0.2, 0.2, 0.1])
    power = np.clip(centre + rng.integers(-spread, spread, shape), -1074, 1023)
    x = np.ldexp(1 + fraction * 2.0**-52, power) * rng.choice([-1, 1], shape)
    near = (x[0].view(np.int64) ^ rng.integers(0, 2**52, size) >> shift[0]).view(float)
    x[1] = np.where(rng.random(size) < 0.2, near, x[1])
    return list(np.where(rng.random(shape) < 0.03, rng.choice(edges(FLOAT64), shape), x))


@pytest.mark.parametrize(
    ("seed", "size"),
    [
        *((seed, 8192) for seed in range(6)),
        (109, 8192),  # A quotient underflows, and its zero is used.
        (7, 1 << 16),  # Wide enough for the Scalar Engine to take its share.
        *(pytest.param(seed, 1 << 17, marks=pytest.mark.full) for seed in range(100, 140)),
    ],
)
def test_chains_give_numpys_bits(in_one_launch, seed, size):
    rng = np.random.default_rng(seed)
    steps = random_steps(rng, ARITHMETIC + OTHERS * (seed % 2), 12)
    arrays = hard_numbers(rng, size)
    if seed % 4 > 1:
        arrays[2] = arrays[2][0]
    with _unknowns.assume("all" if seed % 3 == 0 else ""):
        results = in_one_launch(on_device(steps), *arrays)
    check_chain(results, steps, arrays)


@pytest.mark.parametrize(
    ("scalars", "size"),
    [
        *((scalars, 2048) for scalars in (0b0001, 0b0110, 0b1010, 0b1101)),
        (0b0101, 1 << 16),
        *(pytest.param(scalars, 1 << 16, marks=pytest.mark.full) for scalars in range(15)),
    ],
)
def test_chains_give_numpys_bits_with_scalars_and_constants_anywhere(in_one_launch, scalars, size):
    rng = np.random.default_rng([scalars, size])
    steps = random_steps(rng, ARITHMETIC + OTHERS[2:6] + BY_CONSTANTS, 14)
    # Every input is used as it is, on both sides.
    steps += tuple((rng.choice(ARITHMETIC[:-1]).item(), at, (at + 1) % 4, 0) for at in range(4))
    formula, numbers = on_device(steps), hard_numbers(rng, size)
    for turn in range(6 if size < 4096 else 2):
        arrays = [x[turn] if scalars >> at & 1 else x for at, x in enumerate(numbers)]
        with _unknowns.assume("all" if turn % 2 else ""):
            check_chain(in_one_launch(formula, *arrays), steps, arrays)


@pytest.mark.parametrize(
    ("seed", "size"),
    [(0, 1 << 16), *(pytest.param(seed, 1 << 19, marks=pytest.mark.full) for seed in range(1, 5))],
)
def test_results_beside_a_power_of_two_round_as_in_numpy(in_one_launch, seed, size):
    rng = np.random.default_rng(seed)
    x, *_ = hard_numbers(rng, size)
    with np.errstate(all="ignore"):
        below = np.where(rng.random(size) < 0.3, 0, rng.integers(-2, 54, size))
        power = np.ldexp(rng.choice([-1.0, 1.0], size), np.frexp(x)[1] - below)
        product = np.ldexp(1.0, rng.choice([0, 1023, -1022, -1050, -1074], size))
        nudges = rng.integers(-(1 << 34), 1 << 34, (2, size)) >> rng.integers(0, 50, (2, size))
        near = np.array([power - x, product / x * rng.choice([0.5, 1, 2], size)])
        arrays = [x, *(near.view(np.int64) + nudges).view(float), x]
    steps = [("add", 0, 1, 0), ("multiply", 0, 2, 0), ("subtract", 4, 0, 0), ("add", 4, 5, 0)]
    steps += [("multiply_by", 4, 0, 4), ("multiply_by", 4, 0, 5), ("multiply_by", 5, 0, 3)]
    check_chain(in_one_launch(on_device(steps), *arrays), steps, arrays)


def with_each_constant(x, y):
    values = x, x + y, x * y
    return tuple(fused.call(name, a, c) for a in values for name, c in SCALINGS)


@pytest.mark.parametrize("size", [4096, pytest.param(1 << 17, marks=pytest.mark.full)])
def test_powers_of_two_overflow_and_underflow_as_in_numpy(in_one_launch, size):
    x, y = np.hstack([hard_numbers(np.random.default_rng(0), size)[:2], pairs(edges(FLOAT64))])
    with np.errstate(all="ignore"):
        wanted = [getattr(np, name)(a, c) for a in (x, x + y, x * y) for name, c in SCALINGS]
    for got, want in zip(in_one_launch(with_each_constant, x, y), wanted, strict=True):
        assert_identical(got, want, x, y)


@pytest.mark.parametrize(
    "name",
    [
        "atan2",
        "xlogy",
        *(pytest.param(x, marks=pytest.mark.full) for x in ("hypot", "pow", "logaddexp")),
    ],
)
def test_a_function_gives_the_same_bits_for_a_scalar_as_for_an_array(in_one_launch, name):
    values = np.array([0, 5e-324, 1e-200, 0.3, 1, 2, 7.5, 1e300, np.inf, np.nan])
    values = np.r_[values, -values]
    formula = functools.partial(fused.call, name)
    table = in_one_launch(formula, *pairs(values))[0].reshape(len(values), -1)
    for at in range(0, len(values), 3):
        assert_identical(in_one_launch(formula, values, values[at])[0], table[at], values)
        assert_identical(in_one_launch(formula, values[at], values)[0], table.T[at], values)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_integer_chains_wrap_as_in_numpy(in_one_launch, dtype):
    rng = np.random.default_rng(0)
    names = ["add", "subtract"] * 3 + ["multiply", "negative", "bitwise_xor", "where_less"]
    arrays = [*operands(np.dtype(dtype), 2, 2000), *operands(np.dtype(dtype), 2, 2000, seed=1)]
    for steps in (random_steps(rng, names, 24), [("add", at, at, at) for at in range(3, 27)]):
        check_chain(in_one_launch(on_device(steps), *arrays), steps, arrays)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
@pytest.mark.parametrize(
    "scalars", [0b1010, *(pytest.param(n, marks=pytest.mark.full) for n in range(15) if n != 10)]
)
def test_integer_chains_take_scalars_anywhere(in_one_launch, dtype, scalars):
    rng = np.random.default_rng(scalars)
    names = ["add", "subtract", "multiply"] * 2 + ["maximum", "minimum", "where_less"]
    steps = random_steps(rng, names, 12)
    steps += (("multiply", 0, 1, 0), ("multiply", 3, 2, 0), ("subtract", 16, 17, 0))
    formula = on_device(steps)
    numbers = [rng.permutation(x) for x in operands(np.dtype(dtype), 2, 2000) * 2]
    for turn in range(4):
        arrays = [x[turn] if scalars >> at & 1 else x for at, x in enumerate(numbers)]
        check_chain(in_one_launch(formula, *arrays), steps, arrays)


def test_a_complex_square_is_exact_where_it_can_be(in_one_launch):
    whole = np.random.default_rng(0).integers(-(1 << 26), 1 << 26, (4000, 2)).astype(float)
    whole[:100, 1] = whole[:100, 0]
    z = np.r_[whole.view(complex)[:, 0], edges(np.dtype(complex))]
    with np.errstate(all="ignore"):
        want = np.stack([z.real * z.real - z.imag * z.imag, 2 * z.real * z.imag], -1).view(complex)
    assert_identical(in_one_launch(lambda z: z**2, z)[0], want[:, 0], z)


def after_and_alone(name, x, y, total, product):
    function, count = functools.partial(fused.call, name), getattr(np, name).nin
    pairs = [(x + y, x * y), (total, product), (x * y, x + y), (product, total)]
    return tuple(function(*pair[:count]) for pair in pairs)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_gives_the_same_bits_in_a_chain_as_alone(in_one_launch, name):
    rng = np.random.default_rng(0)
    x, y = np.hstack([hard_numbers(rng, 4096)[:2], rng.uniform(-2, 2, (2, 4096))])
    with np.errstate(all="ignore"):
        arrays = np.array([x, y, x + y, x * y])
    if name in ("sin", "cos", "tan"):
        arrays = arrays[:, np.all(np.isinf(arrays[2:]) | ~(abs(arrays[2:]) >= 2.0**32), axis=0)]
    results = in_one_launch(functools.partial(after_and_alone, name), *arrays.copy())
    assert_identical(*results[:2], *arrays)
    assert_identical(*results[2:], *arrays)


def stencil(centre, north, south, west, east, weight):
    return weight * (centre + north + south + west + east)


def test_a_chain_unpacks_and_packs_once():
    def cycles(formula, arrays):
        return record(formula, (), ((FLOAT64, False),) * arrays, None).cycles

    assert cycles(lambda *x: functools.reduce(operator.add, x), 9) < 0.75 * 8 * cycles(
        operator.add, 2
    )
    assert cycles(at_precision(stencil, "fast"), 6) < 0.55 * cycles(stencil, 6)


def test_special_values_need_no_wait_and_no_second_launch():
    a = random_bits(np.random.default_rng(0), (1 << 18,), FLOAT64)
    a[::7], a[1::7], a[2::7] = np.nan, np.inf, 5e-324
    x = resident(a)
    with np.errstate(all="ignore"):
        with xp.profile() as p:
            y = xp.sqrt(x * x + x) / x
        assert (p.launches, p.bytes_to_host) == (1, 0)
        assert_identical(y, np.sqrt(a * a + a) / a)


def with_bounds(steps, arrays, error):
    """Every value in long double, and how far it moves if each is off by a relative `error`."""
    values = [x.astype(np.longdouble) for x in arrays]
    bounds = [abs(x) * error for x in values]
    for name, i, j, _ in steps:
        a, b, da, db = values[i], values[j], bounds[i], bounds[j]
        value = getattr(np, name)(*(a, b)[: getattr(np, name).nin])
        moved = {
            "multiply": abs(a) * db + abs(b) * da + da * db,
            "divide": (da + abs(value) * db) / np.maximum(abs(b) - db, 0),
            "sqrt": np.where(a > da, da / value, np.inf),
        }.get(name, da + db)
        values.append(value)
        bounds.append(moved + abs(value) * error)
    return values[INPUTS:], bounds[INPUTS:]


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(100, 160))]
)
def test_fast_chains_keep_their_bound_over_the_whole_range(in_one_launch, seed):
    rng = np.random.default_rng(seed)
    steps = random_steps(rng, ARITHMETIC if seed % 4 else ["add", "subtract"], 24)
    numbers = hard_numbers(rng, 1 << 16 if seed % 10 == 3 else 4096)
    arrays = [np.where(np.isfinite(x) & (abs(x) > 1e-307), x, 0) for x in numbers]
    results = in_one_launch(at_precision(on_device(steps), "fast"), *arrays)
    with np.errstate(all="ignore"):
        values, bounds = with_bounds(steps, arrays, 2.0**-44)
        known = np.logical_and.accumulate(
            [abs(x) + d < 1e308 for x, d in zip(values, bounds, strict=True)]
        )
        errors = abs(np.array(results) - values)
    assert known.sum() > 2000
    assert np.all((errors <= np.array(bounds) + 2.0**-1066)[known])


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "sqrt"])
def test_fast_arithmetic_keeps_special_values(in_one_launch, name):
    values = np.array([0, 1.5, 3, 2.0**1000, 2.0**-1000, np.inf, np.nan])
    arrays = [x.ravel() for x in np.meshgrid(*[np.r_[values, -values]] * 2)] * 2
    if name in ("divide", "sqrt"):  # Squares and their quotients are exact too.
        arrays = [np.where(abs(x) == 1.5, x / 6, np.where(abs(x) == 3, x / 3, x)) for x in arrays]
    steps = [(name, 0, 1, 0)]
    with _unknowns.assume("all"):
        (got,) = in_one_launch(at_precision(on_device(steps), "fast"), *arrays)
    assert_identical(got, in_numpy(steps, arrays)[0], *arrays[:2])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_fast_functions_keep_their_bound(in_one_launch, name):
    arrays = ulps.arguments(name, FLOAT64, 500)
    (got,) = in_one_launch(at_precision(functools.partial(fused.call, name), "fast"), *arrays)
    with np.errstate(all="ignore"):
        floor = 2.0**-41 if name == "logaddexp" else 2.0**-1066
        np.testing.assert_allclose(got, getattr(np, name)(*arrays), 2.0**-41, floor)


@pytest.mark.parametrize("precision", ["full", "fast"])
def test_a_zero_from_underflow_or_cancellation_is_a_true_one(in_one_launch, precision):
    def formula(one, tiny, huge):
        return (
            one / (one + one - 2 * one),
            one / fused.call("floor", tiny / huge),
            one / tiny / tiny,
        )

    results = in_one_launch(at_precision(formula, precision), np.ones(1), 1e-300, 1e300)
    assert np.array(results).tolist() == [[np.inf]] * 3


def test_fast_is_opt_in_and_reaches_operators():
    a = np.random.default_rng(0).uniform(1, 2, 1 << 18)
    x = resident(a)
    assert_identical(x * x + x, a * a + a)
    with xp.config(precision="fast"):
        got = np.asarray(x * x + x)
    assert 0 < abs(got / (a * a + a) - 1).max() < 2.0**-44
