"""A jitted function does what it does without `jit`: values, errors and effects."""

import collections
import dataclasses
import gc
import os
import random
import signal
import tracemalloc
import types

import numpy as np
import pytest
from support import assert_same

import trnarray as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def outcome(function, *args):
    try:
        return function(*args)
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        return type(error)


def assert_as_eager(function, *args, rtol=0):
    got, want = outcome(xp.jit(function), *args), outcome(function, *args)
    if isinstance(want, type) or isinstance(got, type):
        assert got is want
    else:
        np.testing.assert_allclose(np.array(got), np.array(want), rtol=rtol, strict=True)


def compiled(function, *args):
    """Return the result of a call that XLA must have answered."""
    with xp.profile() as p:
        result = xp.jit(function)(*args)
    assert "compiled by XLA" in p.records[-1].reason
    return result


@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (xp.random.default_rng, lambda rng: rng.normal(1, 2, 3)),
        (xp.random.default_rng, lambda rng: rng.uniform(xp.asarray([0, 1, 2]), 7)),
        (xp.random.default_rng, lambda rng: rng.lognormal(size=3)),
        (xp.random.default_rng, lambda rng: rng.random()),
        (xp.random.default_rng, lambda rng: rng.permutation(3) + rng.integers(99)),
        (xp.random.default_rng, lambda rng: rng.multivariate_normal([0, 1, 2], np.eye(3))),
        (np.random.default_rng, lambda rng: rng.standard_normal(3)),
        (lambda seed: xp.random.seed(seed) or xp.random, lambda rng: rng.rand(3)),
        (lambda seed: np.random.seed(seed) or np.random, lambda rng: rng.rand(3)),
        (random.Random, lambda rng: rng.random()),
    ],
)
def test_each_call_draws_the_next_numbers_with_one_program(make, draw):
    def noisy(x):
        return x + draw(rng)

    jitted, rng = xp.jit(noisy), make(0)
    got = [jitted(xp.zeros(3)).tolist() for _ in range(3)]
    rng = make(0)
    assert got == [noisy(xp.zeros(3)).tolist() for _ in range(3)]
    assert len(jitted._programs) == 1


@pytest.mark.parametrize("lib", [xp, np])
def test_what_is_captured_is_read_anew(lib):
    weights, model = lib.ones(300), types.SimpleNamespace(rate=1.0, bias=lib.zeros(1))
    step = xp.jit(lambda x: x * weights[::-1] * model.rate + model.bias)
    assert step(xp.ones(1))[0].item() == 1
    weights[-1], model.rate, model.bias = 5, 2.0, lib.ones(1)
    assert step(xp.ones(1))[0].item() == 11
    assert len(step._programs) == 1


@pytest.mark.parametrize("lib", [xp, np])
def test_a_captured_array_that_is_written_between_two_uses(lib):
    count = lib.zeros(300)

    @xp.jit
    def step(x):
        before = x + count
        count[-1:] = 1 + float(np.asarray(count)[-1])
        return before[-1], (x + count)[-1]

    assert [[y.item() for y in step(xp.zeros(1))] for _ in range(2)] == [[0, 1], [1, 2]]


def test_a_traced_value_is_not_written_to_a_captured_array():
    total = xp.zeros(2)
    with pytest.raises(TypeError, match="Write to a copy"):
        xp.jit(lambda x: xp.add(total, x, out=total))(xp.ones(2))
    with pytest.raises(TypeError, match="Write to a copy"):
        xp.jit(lambda x: (total.__setitem__(0, 1), x + 1))(total)
    assert total.tolist() == [0, 0]


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_arrays_that_are_stored_or_returned_in_objects_get_their_values(device):
    @dataclasses.dataclass
    class Model:
        u: object
        first: object = 0
        log: object = dataclasses.field(default_factory=list)

        @xp.jit
        def step(self, dt):
            self.u = self.u + dt
            self.first = self.first + self.u[0]
            self.log.append(self.u[1])
            return Model(-self.u)

    model = Model(xp.arange(2.0, device=device))
    last = [model.step(1.0) for _ in range(3)][-1]
    assert (model.u.tolist(), last.u.tolist(), last.u.device) == ([3, 4], [-3, -4], device)
    assert [float(x * 2) for x in (model.first, *model.log)] == [12, 4, 6, 8]


def test_what_was_stored_before_an_exception_keeps_its_values():
    model, state = types.SimpleNamespace(), {"u": xp.zeros(1)}

    def step(state):
        model.u = state["u"] = state["u"] + 1
        raise KeyError("late")

    with pytest.raises(KeyError):
        xp.jit(step)(state)
    assert model.u.tolist() == state["u"].tolist() == [1]


def test_containers_keep_their_types_their_order_and_their_updates():
    Pair = collections.namedtuple("Pair", "left right")

    def step(state, history):
        state["b"], state[1] = state[1], state["b"] + 1
        state["pair"] = Pair(state["pair"].right, history[0][0])
        history.append(xp.concat([x for x in state.values() if isinstance(x, xp.Array)]))
        return state

    one, history = xp.ones(1), [xp.full(1, 9.0)]
    state = collections.OrderedDict({"b": xp.zeros(1), 1: one, "pair": Pair(one, "name")})
    assert compiled(step, state, history) is state
    assert list(state) == ["b", 1, "pair"]
    assert state["b"] is one
    assert state["pair"] == Pair("name", 9)
    assert history[1].tolist() == [1, 1]


def test_views_follow_writes_inside_the_function_and_after_it():
    def split(x):
        y = x * 2
        head, tail = y[:2], y[1:]
        head[1] = 7
        tail += 1
        return y, head, head + 0

    y, head, copy = compiled(split, xp.ones(3))
    y[0] = 0
    assert [x.tolist() for x in (y, head, copy)] == [[0, 8, 3], [0, 8], [2, 8]]


def test_memory_order_is_kept():
    x = xp.arange(24.0).reshape(2, 3, 4).transpose(1, 2, 0)
    assert compiled(lambda x: x * 2, x).strides == (x * 2).strides
    assert_as_eager(lambda x: x * 2, x)
    assert_as_eager(lambda x: (x * 2).ravel("K"), x)


def put(x, key, value):
    x = x.copy()
    x[key] = value
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: x[i],
        lambda x, i: x[None, ..., i],
        lambda x, i: x[np.array([True, False, False]), i],
        lambda x, i: x[i.astype(np.uint64)],
        lambda x, i: xp.take(x, i, axis=-1),
        lambda x, i: xp.take_along_axis(x, i[None], axis=1),
        lambda x, i: put(x, (slice(1), i), 9),
        lambda x, i: (x[i], x)[1],
    ],
)
def test_indices_are_checked(function):
    x, jitted = xp.arange(12).reshape(3, 4), xp.jit(function)
    for index in (-5, -4, -3, 2, 3, 4, 2**32):
        got, want = (outcome(f, x, xp.asarray([index])) for f in (jitted, function))
        assert got is want if want is IndexError else got.tolist() == want.tolist()


@pytest.mark.parametrize(
    ("function", "number"),
    [
        (lambda x, n: x * 10**-n, 3),
        (lambda x, n: x / 2**n, 70),
        (lambda x, n: x * (n + n), True),
        (lambda x, n: x[:n] if isinstance(n, int) else x, 1),
        (lambda x, n: x + 1 // n, 0),
        (lambda x, n: x + n, 256),
        (lambda x, n: x + n, -1),
        (lambda x, n: x < n, 256),
        (lambda x, n: x < n, 2**70),
        (lambda x, n: xp.clip(x, 0, n), 256),
        (lambda x, n: x.astype(int) ** n, -1),
        (lambda x, n: (x * n).astype(np.int8), 1.5),
        (lambda x, n: put(x, 0, n), float("nan")),
        (lambda x, n: put(x, 0, n), 300),
        (lambda x, n: put(x.astype(np.int8), 0, x.astype(int).sum() * n), 3),
        (lambda x, n: put(x.astype(int), 0, x.mean() * n), float("nan")),
        (lambda x, n: xp.var(x, ddof=n), 3),
        (lambda x, n: xp.sign(x + n), complex(np.inf, 1)),
        (lambda x, n: put(x, [0, 0], [1, n]), 2),
        (lambda x, n: x + [x[1], n], 2),  # noqa: RUF005
        (lambda x, n: xp.floor(x / 100 * n / n), 49.0),
    ],
)
def test_pythons_numbers_keep_their_arithmetic(function, number):
    assert_as_eager(function, xp.asarray([100, 200], dtype=xp.uint8), number)


@pytest.mark.parametrize("name", ["inv", "cholesky", "det", "svdvals", "eigvalsh", "expm"])
def test_awkward_matrices_give_the_eager_result_or_error(name):
    for rows in (
        [[1, 2], [2, 4]],
        [[1, 0], [0, -1]],
        [[1, 0], [0, np.nan]],
        [[-1e6, 1e6], [1, -1]],
    ):
        got, want = (
            outcome(f, xp.asarray(rows, dtype=float))
            for f in (xp.jit(getattr(xp.linalg, name)), getattr(xp.linalg, name))
        )
        if isinstance(want, type):
            assert got is want
        else:
            np.testing.assert_allclose(np.array(got), np.array(want), rtol=1e-12, atol=1e-14)


def test_one_singular_matrix_in_a_stack_is_an_error():
    stack = xp.stack([xp.eye(2), xp.ones((2, 2))])
    with pytest.raises(np.linalg.LinAlgError):
        xp.jit(xp.linalg.solve)(stack, xp.zeros(2))
    assert_as_eager(xp.linalg.solve_triangular, xp.zeros((2, 2)), xp.ones(2))


def test_float32_systems_are_solved_as_accurately_as_by_numpy():
    a = xp.asarray(1 / (1 + np.add.outer(range(6), range(6))), dtype=xp.float32)
    got, want = compiled(xp.linalg.solve, a, a[0] + 1), xp.linalg.solve(a, a[0] + 1)
    np.testing.assert_allclose(np.array(got), np.array(want), rtol=1e-6)


@pytest.mark.parametrize(
    ("function", "value"),
    [
        (lambda x: x * 1e30, 1e-40),
        (lambda x: x * 1e-40, 1e30),
        (lambda x: x * x * 1e30, 1e-20),
        (lambda x: x**2 > 0, 1e-20),
        (lambda x: xp.fmax(x / 1e20, 0), 1e-20),
        (lambda x: xp.log(xp.exp(x)), -95),
        (lambda x: xp.log(xp.exp(x)), 95),
        (lambda x: x @ x, 1e-20),
        (xp.prod, 1e-20),
        (xp.linalg.norm, 1e-20),
    ],
)
def test_the_ends_of_the_range_are_numpys(function, value):
    assert_as_eager(function, xp.full(2, value, xp.float32), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:1] - x[1:],
        lambda x: (-x[1:] + x[:1]) * 1e30,
        lambda x: x[:1] * 1 - x[1:] > 0,
        lambda x: x[:1] % x[1:],
        lambda x: (x[:1] * 1j + 1 - x[1:] * 1j).imag,
        lambda x: (x[:1] * 4 + x[1:] * 1j) / 2,
        lambda x: xp.sqrt(1 + x * 1j).imag,
        lambda x: xp.asin(x),
        lambda x: xp.nextafter(x * 0, 1) * 2,
        lambda x: xp.logaddexp(xp.log(x) - 5, 0),
        lambda x: xp.sum(xp.stack([x[0], -x[1]])),
        lambda x: xp.cumsum(xp.stack([x[0], -x[1]])),
        lambda x: xp.mean(xp.concat([x, x * 0])),
        lambda x: xp.linspace(x[0], 0, 3, dtype=x.dtype),
    ],
)
def test_sums_that_are_subnormal_are_kept(function, dtype):
    x = xp.asarray([1.5, 1], dtype=dtype) * xp.finfo(dtype).tiny
    assert_as_eager(function, x, rtol=1e-3)


@pytest.mark.parametrize("value", [1e-40, 1 + 1e-40j])
def test_a_cast_to_complex64_keeps_subnormal_parts(value):
    assert_as_eager(lambda x: x.astype(xp.complex64), xp.full(2, value))


def test_zeros_do_not_send_a_call_to_numpy():
    assert_same(
        compiled(lambda x: (x * 0 + xp.exp(x - 1e4)) @ x + (x - x).sum(), xp.arange(3.0)),
        np.float64(0),
    )


def test_errstate_raises():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        xp.jit(lambda x: 1 / x)(xp.zeros(2))


def test_a_masked_array_keeps_its_mask():
    assert xp.jit(lambda x: x.mean())(np.ma.masked_equal([1.0, -999, 3], -999)) == 2


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_without_the_parents_threads():
    step = xp.jit(lambda x: xp.sin(x).sum())
    step(xp.zeros(100_000))
    if not (child := os.fork()):
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            status = int(step(xp.zeros(100_000)) + step(xp.zeros(5)))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def test_a_call_frees_its_copies_without_the_collector():
    kept, x = types.SimpleNamespace(), xp.ones(100_000)
    step = xp.jit(lambda x: setattr(kept, "total", (x + 1).sum()))
    step(x)
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(8):
            step(x)
        assert tracemalloc.get_traced_memory()[0] < 3 * x.nbytes  # JAX frees the last one later.
    finally:
        tracemalloc.stop()
        gc.enable()
    assert float(kept.total) == 200_000
