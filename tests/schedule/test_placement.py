"""Where operations run."""

import numpy as np
import pytest
from support import assert_same, device_only

import trnarray as xp

pytestmark = pytest.mark.usefixtures("auto")


def square(n):
    return xp.asarray(np.ones((n, n), np.float32))


def routes(profile):
    return [record.route for record in profile.records]


def test_a_small_product_stays_on_the_host():
    a = square(64)
    with xp.profile() as p:
        for _ in range(100):
            a @ a
    assert (set(routes(p)), p.launches, p.bytes_to_device) == ({"host"}, 0, 0)


def test_a_chain_of_large_products_uploads_once_and_downloads_nothing():
    a = square(2048)
    with xp.config(values=False), xp.profile() as p:
        a @ a @ a
    assert routes(p) == ["nki", "nki"]
    assert a.nbytes <= p.bytes_to_device < a.nbytes + 100
    assert p.bytes_to_host == 0


def test_a_loop_moves_to_the_device_although_no_step_repays_the_upload():
    a, v = square(2048), xp.asarray(np.ones(2048, np.float32))
    with xp.config(values=False), xp.profile() as p:
        for _ in range(40):
            v = a @ v
    taken = routes(p)
    assert (taken[0], taken[-1]) == ("host", "nki")
    assert taken == sorted(taken)
    assert p.bytes_to_host == 0


def test_small_work_leaves_the_device():
    a = device_only(np.eye(8, dtype=np.float32))
    with xp.profile() as p:
        for _ in range(20):
            a = a @ a
    assert p.launches <= 2


def test_a_grid_on_the_device_sets_its_edges_there():
    p, q = (device_only(np.ones((1500, 1500), np.float32)) for _ in range(2))
    with xp.config(values="host"), xp.profile() as seen:
        for _ in range(5):
            p[1:-1] = q[2:] + p[:-2]
            p[:, -1], p[0], p[:, 0], p[-1] = p[:, -2], p[1], p[:, 1], 0
    assert (set(routes(seen)), seen.bytes_to_host) == ({"nki"}, 0)


def test_a_long_loop_over_rows_brings_their_array_back():
    a = device_only(np.ones((1500, 1500), np.float32))
    with xp.config(values="host"), xp.profile() as p:
        for row in range(1, 1500):
            a[row] += a[row - 1]
    assert p.launches < 60
    assert_same(a[-1], np.full(1500, 1500, np.float32))


def test_host_placement_never_launches():
    a = device_only(np.ones((600, 600), np.float32))
    with xp.config(placement="host"), xp.profile() as p:
        assert float(a[3, 3]) == 1
        a[0, 0] = 2
        a @ a
    assert p.launches == 0


def test_strict_names_what_would_fall_back():
    x = xp.asarray([3.0, 1.0, 2.0])
    with (
        xp.config(placement="strict"),
        pytest.raises(xp.PlacementError, match=r"sort.*float64\[3\]"),
    ):
        xp.sort_complex(x)
    with xp.config(placement="device"):
        assert_same(xp.sort_complex(x), [1 + 0j, 2, 3])


def test_an_errstate_that_raises_is_honoured():
    a = xp.asarray(np.full((4, 4), 1e30, np.float32))
    with (
        xp.config(placement="device"),
        np.errstate(over="raise"),
        pytest.raises(FloatingPointError),
    ):
        a @ a


@pytest.mark.parametrize("placement", ["host", "device"])
@pytest.mark.parametrize(
    "compute",
    [
        lambda m, x: m.copy(x),
        lambda m, x: x.astype(np.float64),
        lambda m, x: x + 1,
        lambda m, x: x * x[0],
        lambda m, x: x + m.ascontiguousarray(x),
        lambda m, x: m.where(x > 9, x[::-1], 0),
        lambda m, x: m.round(x[:, ::2]),
        lambda m, x: m.sum(x, axis=1),
        lambda m, x: m.cumsum(x, axis=0),
        lambda m, x: m.concat([x, x], axis=1),
        lambda m, x: m.roll(x, 1, axis=2),
    ],
)
def test_results_have_numpys_memory_order_wherever_they_are_computed(placement, compute):
    for axes in [(2, 1, 0), (1, 2, 0), (0, 2, 1)]:
        values = np.arange(60, dtype=np.float32).reshape(3, 4, 5).transpose(axes)
        with xp.config(placement=placement), xp.profile():
            got, want = compute(xp, xp.asarray(values)), compute(np, values)
        assert_same(got, want)
        assert got.strides == want.strides


def in_place(u):
    u[1:-1, 1:-1] += 0.2 * (neighbours(u) - 4 * u[1:-1, 1:-1])
    return u


def neighbours(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]


def into(create):
    def step(u):
        new = create(u)
        new[0] = new[-1] = 1
        new[1:-1, 1:-1] = 0.25 * neighbours(u)
        return new

    return step


@pytest.mark.parametrize(
    "step", [in_place, *map(into, [xp.copy, xp.zeros_like, xp.empty_like, xp.ones_like])]
)
def test_a_stencil_uploads_its_grid_once_however_it_is_written(step):
    u = square(2048)
    with xp.config(values=False), xp.profile() as p:
        for _ in range(10):
            u = step(u)
            u[:, 0] = u[:, -1] = 0
    assert u.nbytes <= p.bytes_to_device < 1.05 * u.nbytes
    assert p.bytes_to_host == 0


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.float32, np.complex128])
@pytest.mark.parametrize("write", ["nothing", "a row", "half", "through an export"])
def test_a_filled_array_is_made_on_the_device_until_the_host_writes_much(dtype, write):
    shape = (1537, 4099 // np.dtype(dtype).itemsize)
    with xp.config(placement="host"):
        x, want = xp.full(shape, 3, dtype), np.full(shape, 3, dtype)
    for array in (np.asarray(x) if write == "through an export" else x, want):
        with xp.config(placement="auto" if write == "a row" else "host"):
            array[{"nothing": slice(0), "a row": 5}.get(write, slice(700))] = 0
    with xp.profile() as p:
        xp.prefetch(x)
    with xp.config(placement="strict"):
        copy = x.copy()
    assert (p.bytes_to_device < x.nbytes / 100) == (write in ("nothing", "a row"))
    assert_same(copy, want)


def test_a_program_that_is_only_timed_keeps_its_small_steps_on_the_device():
    with xp.config(values=False), xp.profile() as p:
        2 * xp.sum(square(2048) @ square(2048))
    assert routes(p) == ["nki"] * 3


@pytest.mark.parametrize(
    "make",
    [
        lambda v: xp.eye(len(v), dtype=v.dtype),
        lambda v: xp.full((len(v), len(v)), 3, v.dtype),
        lambda v: xp.outer(v, v),
        lambda v: xp.where(v[:, None] > 0, v, 0),
    ],
)
def test_a_large_array_made_from_little_is_made_on_the_device(make):
    a, v = square(3072), xp.asarray(np.ones(3072, np.float32))
    xp.prefetch(a)
    with xp.config(values=False), xp.profile() as p:
        _kept = a * a + make(v)
    assert routes(p)[-1] == "nki"
    assert p.bytes_to_device < a.nbytes / 100
