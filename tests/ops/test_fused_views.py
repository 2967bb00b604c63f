"""Formulas over rolled, shifted, transposed and shrinking views: values, launches and programs."""

import functools
import operator

import numpy as np
import pytest
from support import assert_same, on_device, resident

import trnarray as xp
from trnarray._ops.elementwise import fused

pytestmark = pytest.mark.usefixtures("strict")
INNER, BEFORE, AFTER = slice(1, -1), slice(None, -2), slice(2, None)


def alternating(*terms):
    """Each term has a weight of its own, so that no two can be mistaken for each other."""
    return functools.reduce(lambda total, x: x - (total + total), terms)


def total(*terms):
    return functools.reduce(operator.add, terms)


def numbers(rng, shape, dtype):
    return rng.integers(-9, 10, shape).astype(dtype)


def star(a):
    """The views of a stencil with two neighbours along each axis."""
    middle = [INNER] * a.ndim
    sides = ((*middle[:at], s, *middle[at + 1 :]) for at in range(a.ndim) for s in (BEFORE, AFTER))
    return [a[key] for key in (tuple(middle), *sides)]


def unit_shifts(ndim):
    return [
        tuple(by * (at == axis) for at in range(ndim)) for axis in range(ndim) for by in (1, -1)
    ]


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
@pytest.mark.parametrize("shape", [(3,), (5001,), (2, 2), (150, 131), (9, 40, 21)], ids=str)
def test_a_periodic_stencil_is_one_launch(shape, dtype):
    a, shifts = numbers(np.random.default_rng(0), shape, dtype), unit_shifts(len(shape))
    got, p = on_device(
        lambda x: fused.evaluate(alternating, x, *(fused.Rolled(x, by) for by in shifts)),
        resident(a),
    )
    assert p.launches == 1
    assert_same(got, alternating(a, *(np.roll(a, by, range(a.ndim)) for by in shifts)))


@pytest.mark.parametrize("seed", range(40))
def test_any_rolls_of_any_views_into_their_own_array(seed):
    rng = np.random.default_rng(seed)
    ndim = rng.integers(1, 4)
    shape = rng.integers(1, [3000, 150, 24][ndim - 1], ndim)
    a = numbers(rng, [2 * max(shape) + 2] * ndim, rng.choice(["i1", "f2", "f4", "c8"]))

    def window(thin):
        steps, order = rng.choice([1, 1, 1, 2, -1], ndim), rng.permutation(ndim)
        order = order if rng.random() < 0.3 else range(ndim)
        lengths = [1 if thin and rng.random() < 0.2 else n for n in shape]
        starts = rng.integers(0, 3, ndim)
        cut = tuple(map(slice, starts, starts + lengths * abs(steps), abs(steps)))
        flip = tuple(slice(None, None, np.sign(k)) for k in steps)
        return lambda ns, x: ns.permute_dims(x, tuple(map(int, order)))[cut][flip]

    to, *views = window(False), *(window(True) for _ in range(3))
    views[0] = to if seed % 2 else views[0]
    shifts = rng.integers(-200, 200, (3, ndim)) * (rng.random((3, ndim)) < seed % 3 / 3)

    def route(x):
        rolled = [fused.Rolled(view(xp, x), by) for view, by in zip(views, shifts, strict=True)]
        fused.evaluate(alternating, *rolled, out=to(xp, x))

    x = resident(a)
    assert on_device(route, x)[1].launches == 1
    terms = [np.roll(view(np, a), by, range(ndim)) for view, by in zip(views, shifts, strict=True)]
    to(np, a)[...] = alternating(*terms)
    assert_same(x, a)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(40_000,), (140, 300), (30, 35, 37)], ids=str)
def test_a_stencil_into_its_own_grid_is_one_launch(shape, dtype):
    a = numbers(np.random.default_rng(1), shape, dtype)
    x = resident(a)
    _, p = on_device(lambda x: fused.evaluate(alternating, *star(x), out=star(x)[0]), x)
    star(a)[0][...] = alternating(*star(a))
    assert p.launches == 1
    assert_same(x, a)


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float32", "complex64"])
def test_transposed_and_reversed_operands_need_no_copy(dtype):
    a, b = numbers(np.random.default_rng(2), (2, 530, 530), dtype)
    x, y = resident(a), resident(b)
    with xp.profile() as p:
        got = x[:, 1:] - y.T[:, 1:], x - y[::-1, ::-1]
        xp.synchronize()
    assert p.launches == 2
    assert_same(got[0], a[:, 1:] - b.T[:, 1:])
    assert_same(got[1], a - b[::-1, ::-1])
    assert_same(x - y.T[::-1], a - b.T[::-1])


def test_views_of_one_array_count_as_one_buffer():
    a = np.arange(500, dtype=np.float32)
    got, p = on_device(
        lambda x: fused.evaluate(total, *(x[k : k + 200] for k in range(0, 300, 3))), resident(a)
    )
    assert p.launches == 1
    assert_same(got, sum(a[k : k + 200] for k in range(0, 300, 3)))
    with pytest.raises(xp.PlacementError, match="more operands than one launch takes"):
        on_device(functools.partial(fused.evaluate, total), *(resident(a) for _ in range(32)))


def eliminate(a, steps):
    for k in range(steps):
        a[k + 1 :, k + 1 :] -= xp.outer(a[k + 1 :, k] / a[k, k], a[k, k + 1 :])


def test_shrinking_slices_give_numpys_values():
    a = np.random.default_rng(3).random((300, 300), np.float32) + 300 * np.eye(300, dtype="f")
    x = resident(a)
    eliminate(x, 3)
    for k in range(3):
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k] / a[k, k], a[k, k + 1 :])
    np.testing.assert_allclose(x, a, 1e-6)


def test_shrinking_slices_share_programs():
    with xp.config(values=False):
        a = xp.empty((2000, 2000))
        xp.prefetch(a)
        with xp.profile() as p:
            eliminate(a, 20)
        assert p.programs <= 8
        with xp.profile() as p:
            for k in range(1, 21):
                a[k:, k:] = xp.asarray(a[k:, k:], copy=True)
        assert p.programs <= 2


def test_new_shifts_share_programs():
    def route(x):
        for by in range(300, 400):
            fused.evaluate(total, x, fused.Rolled(x, (by, -by)))

    with xp.config(values=False):
        _, p = on_device(route, resident(np.ones((1000, 1000), np.float32)))
    assert p.launches == 100
    assert p.programs <= 4


def scaled_sum(factor, *terms):
    return factor * total(*terms)


@pytest.mark.parametrize(("into", "seconds"), [(1, 0.28e-3), (0, 0.42e-3)])
def test_modelled_speed_of_a_stencil(into, seconds):
    def route(*grids):
        fused.evaluate(scaled_sum, 0.2, *star(grids[0]), out=star(grids[into])[0])

    with xp.config(values=False):
        _, p = on_device(route, *(resident(np.ones((2048, 4096), np.float32)) for _ in range(2)))
    assert p.launches == 1
    assert p.kernel_seconds <= seconds
