"""float64, complex128, integer and bool matrix products on the model."""

import weakref
from fractions import Fraction

import numpy as np
import pytest
from product_support import EPS, error, exact, normal, operands
from support import assert_same, assert_same_bits, random_bits, resident

import trnarray as xp
from trnarray._ops.matmul import wide_product
from trnarray._ops.matmul.operations import MATMUL
from trnarray._ops.matmul.wide_product import split, tiling
from trnarray._schedule import routes
from trnarray._schedule.dispatch import apply

pytestmark = pytest.mark.usefixtures("strict")


def product(a, b):
    return xp.asarray(a) @ xp.asarray(b)


ALWAYS = ["normal", "positive", "cancelling", "triangular", "sparse", "constant", "outlier"]


@pytest.mark.parametrize("family", ALWAYS)
@pytest.mark.parametrize("k", [7, 200, 1024])
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_every_entry_is_within_8_eps_whatever_the_scaling(family, k, dtype):
    a, b = operands(family, 12, k, 10, dtype)
    a, b = a * np.logspace(-140, 140, 12)[:, None], b * np.logspace(120, -130, 10)
    assert error(product(a, b), a, b) <= 8


@pytest.mark.parametrize("family", [*ALWAYS, "graded", "spread"])
@pytest.mark.parametrize(("m", "n"), [(12, 1), (1, 12), (1, 1)])
def test_products_with_a_vector_are_as_accurate(family, m, n):
    a, b = operands(family, m, 1000, n)
    assert error(product(a, b), a, b) <= 8


@pytest.mark.parametrize("family", ["graded", "spread"])
@pytest.mark.parametrize("k", [40, 1024])
def test_widely_spread_entries_take_more_digits(family, k):
    a, b = operands(family, 12, k, 10)
    assert error(product(a, b), a, b) <= 8


@pytest.mark.parametrize("family", ["normal", "constant", "sparse"])
@pytest.mark.parametrize("k", [4096, 20_011, pytest.param(100_000, marks=pytest.mark.full)])
def test_long_sums(family, k):
    """They are cut into chunks, or where the length is prime, summed in a device loop."""
    a, b = operands(family, 2, k, 2)
    assert error(product(a, b), a, b) <= 8


def test_sums_at_the_limit_of_exactness():
    """Each digit is as large as it can be, and of one sign."""
    digits = 0.5 / 256.0 ** np.arange(6)
    rows = [top + sign * digits.sum() * 0.996 for top in (117.0, 63.0) for sign in (1, -1)]
    a = np.repeat(np.array([*rows, *np.negative(rows)])[:, None], 8191, 1)
    assert error(product(a, a.T), a, a.T) <= 1


def test_magnitudes_near_the_ends_of_the_range():
    a, b = operands("normal", 6, 200, 5)
    for left, right in [(1e300, 1e-300), (1e300, 1.0), (1e-300, 1.0), (1e-310, 1e300)]:
        assert error(product(a * left, b * right), a * left, b * right) <= 8


def test_one_term_is_rounded_as_by_multiplication():
    """That includes subnormal results, overflow, and values just below a power of two."""
    rng = np.random.default_rng(1)
    edges = [0.0, 1.0, -2.0, 1 - EPS / 2, 1 + EPS, -(1 - EPS), 3e-308, 1.7976931348623157e308]
    x = np.concatenate([edges, np.ldexp(rng.standard_normal(120), rng.integers(-560, 560, 120))])
    y = np.concatenate([edges, np.ldexp(rng.standard_normal(120), rng.integers(-545, -505, 120))])
    y[::7] = x[::7]
    with np.errstate(all="ignore"):
        got, want = np.asarray(product(x[:, None], y[None])), x[:, None] * y
    assert_same(got[:8, :8], want[:8, :8])
    for i, j in np.argwhere(got != want):  # Only a near tie may go the other way.
        miss = abs(Fraction(got[i, j]) - Fraction(x[i]) * Fraction(y[j]))
        assert miss <= Fraction(np.spacing(abs(want[i, j]))) * Fraction(51, 100)


def test_results_that_float64_holds_are_exact():
    rng = np.random.default_rng(2)
    a, b = (rng.integers(-(2**20), 2**20, shape).astype(float) for shape in [(30, 600), (600, 20)])
    assert_same(product(a, b), a @ b)
    x = rng.standard_normal((40, 40))
    assert_same_bits(product(x, np.eye(40)), x)
    assert_same_bits(product(-abs(x), np.zeros((40, 3))), np.zeros((40, 3)))


def test_a_tiny_imaginary_part_needs_no_more_digits():
    a, b = operands("normal", 12, 200, 10)
    a, b = a + 0j, b + 1e-30j
    with xp.profile() as p:
        got = product(a, b)
    assert p.launches == 3
    assert error(got, a, b) <= 8


@pytest.mark.parametrize(
    ("value", "reason"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "spread too widely")]
)
def test_the_host_answers_what_the_guard_declines(value, reason):
    a, b = operands("normal", 12, 200, 10)
    a[3, 5], b[5, 2] = value, 0.0
    with pytest.raises(xp.PlacementError, match=reason):
        product(a, b)
    with xp.config(placement="device"), np.errstate(invalid="ignore"):
        assert_same(product(a, b), a @ b)


def test_the_guard_sees_one_bad_entry_among_many(monkeypatch):
    monkeypatch.setattr(tiling, "INSTRUCTIONS", 500)
    a, b = operands("normal", 700, 8, 600)
    a[-1], b[:, -1] = [1, 1e-90, 0, 0, 0, 0, 0, 0], [0, 1, 1, 1, 1, 1, 1, 1]
    with pytest.raises(xp.PlacementError, match="spread"):
        product(a, b)


@pytest.mark.parametrize("family", ["normal", "constant", "triangular"])
def test_fast_precision_keeps_its_stated_error(family):
    a, b = operands(family, 12, 1024, 10)
    with xp.config(precision="fast"):
        assert error(product(a, b), a, b) * EPS <= 2.0**-33


@pytest.mark.parametrize(("precision", "bound"), [("full", 8 * EPS), ("fast", 2.0**-33)])
@pytest.mark.parametrize("spread", [22, 26, 32, 40, 200])
def test_a_product_is_accurate_or_declined_at_the_limit_of_the_digits(precision, bound, spread):
    a, b = operands("normal", 8, 512, 8)
    grades = 2.0 ** np.linspace(-spread, spread, 512)
    a, b = a * grades, b / grades[:, None]
    with xp.config(placement="device", precision=precision):
        assert error(product(a, b), a, b) * EPS <= bound


def test_normwise_products_do_not_wait():
    a, b = operands("spread", 12, 200, 10)
    a[3, 5], b[7, 2] = np.inf, np.nan
    with xp.profile() as p:
        got = apply(MATMUL, xp.asarray(a), xp.asarray(b), normwise=True)
    assert (p.launches, p.waits, p.bytes_to_host) == (3, 0, 0)
    got = np.asarray(got)
    assert np.isnan(got[3]).all()
    assert np.isnan(got[:, 2]).all()
    a, b, got = np.delete(a, 3, 0), np.delete(b, 2, 1), np.delete(np.delete(got, 3, 0), 2, 1)
    norms = np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=0))
    assert (abs(got - exact(a, b).astype(float)) <= EPS * norms).all()


SHAPES = [
    ((1, 1), (1, 1)),
    ((129, 130), (130, 513)),
    ((700, 3), (3, 2)),
    ((2, 33), (33, 1500)),
    ((600, 140), (140,)),
    ((140,), (140, 600)),
    ((1100,), (1100,)),
    ((2, 3, 4096), (4096, 5)),
    ((70, 5, 4), (70, 4, 9)),
    ((5, 4), (70, 4, 9)),
    ((70, 5, 4), (4, 9)),
    ((9, 40, 130), (9, 130, 50)),
    ((3, 140, 20), (3, 20, 150)),
    ((140, 20), (3, 20, 150)),
    ((2, 1, 6, 5), (3, 5, 4)),
]


def whole_numbers(rng, shape, dtype):
    """Values whose products are exact in every dtype, so that any misplaced one shows."""
    if np.dtype(dtype).kind in "iu":
        return random_bits(rng, shape, dtype)
    return np.round(normal(rng, shape, dtype) * 1e5)


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", [np.float64, np.complex128, np.int16])
def test_any_shape(shapes, dtype):
    rng = np.random.default_rng(3)
    a, b = (whole_numbers(rng, shape, dtype) for shape in shapes)
    assert_same(product(a, b), a @ b)


VIEWS = {
    "block": lambda x: x[1:3, 3:143, 5:145],
    "transposed": lambda x: x[:2, 3:143, 5:145].mT,
    "stepped": lambda x: x[::2, :280:2, :140],
    "reversed": lambda x: x[1:3, 139::-1, 139::-1],
    "small": lambda x: x[:, 7:19, 9:21],
    "batch innermost": lambda x: x[:, :3, :5].transpose(2, 1, 0),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", [np.float64, np.complex128, np.int32])
def test_any_view(view, dtype):
    a = whole_numbers(np.random.default_rng(4), (3, 280, 150), dtype)
    x = xp.asarray(a)
    assert_same(view(x) @ view(x), view(a) @ view(a))


@pytest.mark.parametrize(
    "shapes",
    [
        ((900, 20), (20, 1100)),
        ((300, 6, 9), (300, 9, 7)),
        ((7, 140, 9), (7, 9, 130)),
        pytest.param(((2, 8209), (8209, 1030)), marks=pytest.mark.full),
    ],
    ids=str,
)
def test_many_pieces_share_their_programs(shapes, monkeypatch):
    monkeypatch.setattr(tiling, "INSTRUCTIONS", 200)
    kernels, launch = [], routes.launch

    def noted(kernel, writes, reads, *constants, **options):
        if kernel == "wide_product.floats" and not routes.is_rehearsal():
            kernels.append(constants[0])
        return launch(kernel, writes, reads, *constants, **options)

    monkeypatch.setattr(routes, "launch", noted)
    rng = np.random.default_rng(5)
    a, b = (whole_numbers(rng, shape, np.float64) for shape in shapes)
    with xp.profile() as p:
        got = product(a, b)
    assert sum(kernels) > 1
    assert (len(kernels) > 1) == (a.shape[-1] > 8192)  # Device loops are never nested.
    assert p.programs <= 6
    assert_same(got, a @ b)


def test_planes_too_large_for_a_buffer_are_made_in_parts(monkeypatch):
    monkeypatch.setattr(wide_product, "_MAX_BYTES", 40_000)
    rng = np.random.default_rng(6)
    a, b = (whole_numbers(rng, shape, np.float64) for shape in [(3, 61, 30), (3, 30, 50)])
    assert_same(product(a, b), a @ b)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("k", [5, 4096, 12_503])
def test_integers_wrap_as_in_numpy(dtype, k):
    rng = np.random.default_rng(7)
    a, b = random_bits(rng, (9, k), dtype), random_bits(rng, (k, 8), dtype)
    for index, byte in enumerate([0x80, 0x7F, 0xFF]):
        a[index] = b[:, index] = np.full(8, byte, np.uint8).view(dtype)[0]
    assert_same(product(a, b), a @ b)


@pytest.mark.parametrize("k", [1, 300, 4096, 12_503])
def test_bool(k):
    rng = np.random.default_rng(8)
    a, b = rng.random((20, k)) < k**-0.5 * 0.8, rng.random((k, 30)) < k**-0.5 * 0.8
    assert_same(product(a, b), a @ b)


def launches(function):
    with xp.profile() as p:
        function()
    return p.launches


def test_a_matrix_is_split_again_only_when_it_changes():
    a, b = np.ones((12, 200)), np.ones((200, 10))
    x, y = resident(a), resident(b)
    assert [launches(lambda: x @ y) for _ in range(2)] == [3, 1]
    x += 1
    assert launches(lambda: x @ y) == 2
    assert_same(x @ y, 2 * a @ b)
    with xp.config(placement="host"):
        y[0, 0] = b[0, 0] = 5
    assert_same(x @ y, 2 * a @ b)
    export = np.asarray(y)
    assert_same(x @ y, 2 * a @ b)
    export[1, 1] = b[1, 1] = 7
    assert_same(x @ y, 2 * a @ b)


def test_a_new_offset_compiles_nothing():
    a = np.round(normal(np.random.default_rng(9), (60, 60)) * 100)
    x = resident(a)
    with xp.profile() as p:
        got = [x[i : i + 20, :30] @ x[:30, i : i + 20] for i in range(4)]
    assert p.programs == 3
    assert_same(np.stack(got), [a[i : i + 20, :30] @ a[:30, i : i + 20] for i in range(4)])


def test_kept_planes_are_bounded_and_keep_no_array_alive(monkeypatch):
    monkeypatch.setattr(split, "CACHE_BYTES", 200_000)
    x, *others = (resident(np.ones((12, 200))) for _ in range(3))
    for z in (x, *others):
        z @ z.T
    assert launches(lambda: others[-1] @ others[-1].T) == 1
    assert launches(lambda: x @ x.T) == 3
    storage = weakref.ref(x._storage)
    x = None
    assert storage() is None


@pytest.mark.full
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(
    "shapes",
    [
        ((600, 129, 4), (600, 4, 129)),
        ((3000, 2, 60), (3000, 60, 65)),
        ((300, 385, 9), (300, 9, 385)),
    ],
    ids=str,
)
def test_ragged_stacks_keep_programs_within_the_limit(shapes, dtype):
    """The model refuses a program that unrolls too far."""
    with xp.config(values=False):
        assert product(*(np.zeros(shape, dtype) for shape in shapes)).shape[0] == shapes[0][0]


def modelled(n, dtype):
    with xp.config(values=False):
        x, y = (resident(np.zeros((n, n), dtype)) for _ in range(2))
        with xp.profile() as p:
            x @ y
    assert p.programs <= 6
    return p.kernel_seconds


@pytest.mark.full
def test_modelled_time_of_a_large_product():
    assert modelled(4096, np.float64) <= 25e-3


def test_modelled_time():
    assert modelled(2048, np.float64) <= 7e-3
    assert modelled(1024, np.complex128) <= 4.2 * modelled(1024, np.float64)


@pytest.mark.full
@pytest.mark.parametrize("family", ["triangular", "sparse"])
def test_large_matrices_with_short_sums_stay_on_the_device(family):
    a, b = operands(family, 1024, 1024, 1024)
    with xp.profile() as p:
        got = np.asarray(product(a, b))
    assert p.programs <= 6
    assert error(got[:40, :40], a[:40], b[:, :40]) <= 8


@pytest.mark.parametrize("side", [100, 136, 1000])
def test_no_rule_of_the_back_end_is_broken_at_odd_sizes(strict, side):
    a = np.random.default_rng(side).standard_normal((side, side))
    got = np.asarray(xp.asarray(a) @ xp.asarray(a.T))
    np.testing.assert_allclose(got, a @ a.T, rtol=0, atol=1e-14 * side)
