"""Views, broadcasting, outputs and overlap in the elementwise kernel, and what they cost."""

import numpy as np
import pytest
from support import assert_same, device_only, resident

import trnarray as xp
from trnarray._ops.elementwise import fused
from trnarray._ops.elementwise import operations as elementwise
from trnarray._runtime.costs import LAUNCH_SECONDS
from trnarray._schedule import routes
from trnarray._schedule.dispatch import apply
from trnarray._schedule.op import Op


def whole_numbers(rng, shape, dtype):
    return rng.integers(-9, 10, shape).astype(dtype)


def random_view(rng, shape):
    """Return the shape of a base, and a function that takes a view of `shape` from it."""
    steps = rng.choice([1, 1, 1, 1, 2, 3, 7, -1], len(shape))
    margins, order = rng.integers(0, 3, len(shape)), np.arange(len(shape))
    if rng.random() < 0.3:
        rng.shuffle(order)
    base = [n * abs(s) + m for n, s, m in zip(shape, steps, margins, strict=True)]
    cut = tuple(slice(int(m), None) for m in margins)
    stepped = tuple(slice(None, None, int(s)) for s in steps)
    back = tuple(np.argsort(order).tolist())
    return [base[i] for i in order], lambda ns, x: ns.permute_dims(x, back)[(*cut, ...)][
        (*stepped, ...)
    ]


SHAPES = [(), (1,), (5,), (1000,), (40_001,), (0, 3), (130, 3), (3, 4100), (70, 90), (5, 6, 7)]
SHAPES += [(2, 131, 3, 2), (3, 2, 3, 2, 3)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64", "complex128"])
def test_any_views_broadcast_into_any_view(strict, shape, dtype):
    rng = np.random.default_rng([len(shape), sum(shape), ord(np.dtype(dtype).char)])
    for _ in range(2):
        thin = tuple(n if rng.random() < 0.6 else 1 for n in shape)[rng.integers(0, 2) :]
        bases, views = zip(*(random_view(rng, s) for s in (shape, thin, shape)), strict=True)
        hosts = [whole_numbers(rng, base, dtype) for base in bases]
        arrays = [xp.array(host) for host in hosts]
        a, b, c = (view(np, host) for view, host in zip(views, hosts, strict=True))
        x, y, z = (view(xp, array) for view, array in zip(views, arrays, strict=True))
        assert_same(y - x, b - a)
        assert xp.subtract(x, y, out=z) is z
        np.subtract(a, b, out=c)
        z += x
        c += a
        assert_same(arrays[2], hosts[2])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "update",
    [
        "x += x",
        "x -= x.T",
        "x[1:] += x[:-1]",
        "x[:-1, 2:] *= x[1:, :-2]",
        "x += x[0]",
        "x[1:] -= x[3, 4, ...]",
        "x[::2] += x[1::2]",
        "x[::-1] += x",
        "x[3] += x[4]",
        "x[3, 1:] += 1",
        "ns.subtract(x[:, ::-1], 1, out=x.T)",
    ],
)
def test_overlapping_updates_read_the_old_values(strict, update, dtype):
    a = whole_numbers(np.random.default_rng(0), (150, 150), dtype)
    x = device_only(a)
    row = x[1]
    exec(update, {"x": x, "ns": xp})
    exec(update, {"x": a, "ns": np})
    assert_same(row, a[1])
    assert_same(x, a)


def test_many_tiles_loop_on_the_device(strict):
    a, b = np.random.default_rng(1).standard_normal((2, 1400, 1030))
    x, y = resident(a), resident(b)
    with xp.profile() as p:
        x[1:, 1:] *= y[:-1, :-1]
    a[1:, 1:] *= b[:-1, :-1]
    assert p.launches == 1
    assert_same(x, a)


def test_options_of_a_ufunc(strict):
    a, b = np.arange(-5, 5, dtype=np.int16), np.linspace(0, 1, 10, dtype=np.float32)
    x, y = xp.array(a), xp.array(b)
    assert_same(xp.add(x, x, dtype=xp.float64), np.add(a, a, dtype=np.float64))
    assert_same(xp.add(x, 2.5, out=y, where=x > 0), np.add(a, 2.5, out=b, where=a > 0))
    assert_same(xp.add(y, y, out=x, casting="unsafe"), np.add(b, b, out=a, casting="unsafe"))
    apply(elementwise.ASTYPE, y[:1] + 7, dtype=x.dtype, out=x[::3])
    a[::3] = b[:1] + 7
    assert_same(x, a)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: x + x[:2], ValueError),
        (lambda x: xp.add(x, x, out=x[:1]), ValueError),
        (lambda x: xp.add(x, 0.5, out=x), TypeError),
        (lambda x: x + 300, OverflowError),
        (lambda x: x**-1, ValueError),
        (lambda x: (x > 0) - (x > 0), TypeError),
        (lambda x: xp.clip(x, 0.5, 1.5, out=x), TypeError),
    ],
)
def test_errors_are_numpys_and_lose_nothing(strict, call, error):
    x = device_only(np.arange(3, dtype=np.int8))
    with pytest.raises(error):
        call(x)
    assert x.tolist() == [0, 1, 2]


def step_and_residual(x, alpha, p, r):
    return x + alpha * p, fused.where(r > 0, r, -r).with_imag(1) * 2


def step_on_device(x, alpha, p, r):
    return fused.evaluate(step_and_residual, x, alpha, p, r)


STEP = Op("a fused step", lambda x, alpha, p, r: (x + alpha * p, (abs(r) + 1j) * 2), step_on_device)


def test_a_chain_with_two_results_is_one_launch(strict):
    a = np.random.default_rng(2).standard_normal((3, 500))
    with xp.profile() as p:
        got = apply(STEP, resident(a[0]), 0.3, resident(a[1]), resident(a[2].astype("f")))
    assert p.launches == 1
    for part, want in zip(got, STEP.host(a[0], 0.3, a[1], a[2].astype("f")), strict=True):
        assert_same(part, want)


@pytest.mark.parametrize("sliced", [False, True])
def test_many_lengths_and_scalars_share_few_programs(strict, sliced):
    lengths = np.geomspace(1e5, 1e7, 200).astype(int).tolist()
    with xp.config(values=False):
        longest = xp.empty(lengths[-1] + 1, dtype=xp.float32)
        with xp.profile() as p:
            for n in lengths[:: 1 if sliced else -1]:
                x = longest[1 : n + 1] if sliced else xp.empty(n, dtype=xp.float32)
                xp.prefetch(x * (1 / n))
    assert p.launches == 200
    assert p.programs <= 40


def test_a_new_row_compiles_nothing(strict):
    a = whole_numbers(np.random.default_rng(3), (40, 1001), np.float32)
    x = resident(a)
    with xp.profile() as p:
        sums = [x[i] + x[i + 1] for i in range(39)]
    assert (p.launches, p.programs, p.bytes_to_host) == (39, 1, 0)
    assert_same(np.array([np.asarray(row) for row in sums]), a[:-1] + a[1:])


@pytest.mark.parametrize(
    ("name", "dtype", "seconds"),
    [
        ("add", "float32", 0.21e-3),
        ("add", "float64", 2**23 / 1e9),
        ("multiply", "float64", 2**23 / 1e9),
    ],
)
def test_modelled_speed(strict, name, dtype, seconds):
    with xp.config(values=False):
        x, y = (xp.empty(2**23, dtype=dtype) for _ in range(2))
        xp.prefetch(x, y)
        with xp.profile() as p:
            xp.prefetch(getattr(xp, name)(x, y))
    assert (p.launches, p.bytes_to_host) == (1, 0)
    assert p.kernel_seconds <= seconds


def test_a_heat_stencil_moves_the_grid_once_each_way(auto):
    def heat(u):
        for step in range(50):
            around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
            u[1:-1, 1:-1] += 0.2 * (around - 4 * u[1:-1, 1:-1])
            u[0, :] = step / 50
            u[-1, :] = u[:, 0] = 0
            u[:, -1] = u[:, -2]
        return np.asarray(u)

    a = np.random.default_rng(4).random((2048, 2048), np.float32)
    with xp.profile() as p:
        result = heat(xp.array(a))
    edges = 50 * 4 * a[0].nbytes
    assert a.nbytes <= p.bytes_to_device <= a.nbytes + edges
    assert a.nbytes <= p.bytes_to_host <= a.nbytes + edges
    assert_same(result, heat(a))


def test_stencil_slices_need_no_copy(strict):
    u, v = (resident(np.ones((300, 300), np.float32)) for _ in range(2))
    with xp.profile() as p:
        xp.add(u[2:, 1:-1], u[1:-1, :-2], out=v[1:-1, 1:-1])
    assert p.launches == 1


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_single_elements_as_operands(strict, dtype):
    a = np.arange(1, 40).astype(dtype) ** 2
    x = resident(a)
    assert_same(xp.sqrt(x[7, ...]), np.sqrt(a[7]))
    assert_same(xp.sqrt(xp.broadcast_to(x[7], (3, 5))), np.full((3, 5), np.sqrt(a[7])))
    assert_same(x / x[1], a / a[1])


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
@pytest.mark.parametrize(
    "shape", [(300, 300), (2048, 2048), (700_000, 3), (100, 100, 100)], ids=str
)
def test_the_estimate_is_near_the_modelled_time(strict, shape, dtype):
    with xp.config(values=False):
        x, y = xp.empty(shape, dtype=dtype), xp.empty(shape, dtype=dtype)
        xp.prefetch(x, y)
        for a, b in ((x, y), (x[1:], x[:-1]), (x[..., 1:], x[0, ..., :-1])):
            with xp.profile() as p:
                xp.prefetch(a + b)
            estimate = routes.seconds(elementwise.ADD.device, a, b) - p.launches * LAUNCH_SECONDS
            assert estimate == pytest.approx(p.kernel_seconds, rel=0.3)


def test_slices_of_any_length(strict):
    a = whole_numbers(np.random.default_rng(5), 6_000_000, np.int8)
    x = resident(a)
    for n in (2, 63, 64, 65, 8191, 32_767, 32_768, 32_769, 57_345, 65_535, 1_310_721, 5_999_999):
        assert_same(x[-n:] - x[:n], a[-n:] - a[:n])
