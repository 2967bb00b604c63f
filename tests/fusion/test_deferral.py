"""Chains are few launches, loops are few programs, and nothing of the waiting shows."""

import signal
import threading
import tracemalloc
import warnings

import numpy as np
import pytest
from faults import Faulty, in_child, installed
from support import assert_same, device_only, resident

import trnarray as xp
from trnarray._fusion import recorder, waiting
from trnarray._runtime.base import DeviceError
from trnarray._schedule import threads

A = np.random.default_rng(0).uniform(0.5, 1, (300, 256)).astype(np.float32)
LARGE = np.random.default_rng(1).uniform(0.5, 1, (1050, 512))


def waits(x):
    return x._storage.expression is not None


def stencil(np, a, b):
    b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
    return b


def shared_terms(np, x, y):
    t = 0.3 * x + y
    u = t * t - y
    return t, u, (0.7 * u + x * y - t) * y + u


def periodic(np, a, b):
    return np.where(np.roll(a, 1, 0) > np.roll(a, -1, 1), b[0], a[:, :1]).astype(np.float16)


def updated(np, a, b):
    a += 0.5 * (a * b - 1)
    return a


def negated(np, a, b):
    a[a > 0.75] *= -1
    return a


def masked(np, a, b):
    mask = b > 0.75
    a[mask] = a[mask] * b[mask] + 1
    return a


@pytest.mark.parametrize(
    ("program", "launches"),
    [
        (stencil, 1),
        (lambda np, a, b: stencil(np, a, a), 2),
        (shared_terms, 1),
        (periodic, 1),
        (updated, 1),
        (negated, 2),
        (masked, 2),
        (lambda np, a, b: np.max((a - b) ** 2), 1),
        (lambda np, a, b: a[a > 0.6].min(), 2),
        (lambda np, a, b: np.floor(4 * a)[a > 0.6].mean(), 2),
    ],
)
def test_a_chain_is_one_launch(strict, program, launches):
    a, b = resident(A), resident(A[::-1])
    with xp.profile() as p:
        got = program(xp, a, b)
    assert p.launches <= launches
    assert p.bytes_to_host < 4096
    assert_same(got, program(np, A.copy(), A[::-1].copy()))


def test_a_record_names_the_lines_behind_a_chain(strict):
    a = resident(A)
    with xp.profile() as p:
        _kept = shared_terms(xp, a, a)
    first = shared_terms.__code__.co_firstlineno
    assert p.records[0].line == ", ".join(f"test_deferral.py:{first + at}" for at in (1, 2, 3))


def test_a_chain_that_is_too_long_for_one_launch_is_split(strict):
    arrays = [resident(A + at) for at in range(40)]
    code = " + ".join(f"x[{at}]" for at in range(40))
    with xp.profile() as p:
        got = eval(code, {"x": arrays})
    assert 1 < p.launches <= 3
    assert_same(got, eval(code, {"x": [A + at for at in range(40)]}))


def euler(x, v, steps):
    for step in range(steps):
        v = v - (0.01 + 1e-6 * step) * (x + 0.1 * v * abs(v))
        x = x + 0.01 * v
    return x + v


def test_more_steps_make_no_more_programs(strict):
    x, seen = resident(A), []
    with xp.config(values=False):
        for steps in (5, 50):
            with xp.profile() as p:
                _kept = euler(x, x, steps)
            seen.append(p)
    assert seen[0].programs == seen[1].programs <= 3
    assert seen[1].launches <= 51


def test_more_steps_take_no_more_memory():
    def peak(steps):
        tracemalloc.start()
        try:
            x = xp.array(LARGE)
            assert_same(euler(x, x, steps), euler(LARGE, LARGE, steps))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(30) < peak(3) + LARGE.nbytes


def test_caps_bound_what_waits_and_what_it_holds(monkeypatch):
    monkeypatch.setattr(waiting, "MAX_WAITING", 3)
    monkeypatch.setattr(recorder, "MAX_HELD_BYTES", 0)
    x = xp.array(LARGE)
    assert [waits(y) for y in [x + at for at in range(5)]] == [False] * 2 + [True] * 3
    a, b, c, d, e = (xp.array(LARGE) for _ in range(5))
    results = [x + a + b + c + d, x + a + b + c + d + e]
    assert [waits(y) for y in results] == [True, False]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: x + x[:3], ValueError),
        (lambda x: x & 1, TypeError),
        (lambda x: x.astype(np.int8) + 300, OverflowError),
        (lambda x: x.astype(int) ** -1, ValueError),
        (lambda x: x.astype(int) ** (-x - 1).astype(int), ValueError),
        (lambda x: xp.add(x, 0.5, out=x.astype(int)), TypeError),
        (lambda x: xp.add(x, 1, out=xp.broadcast_to(x, x.shape)), ValueError),
    ],
)
def test_errors_come_at_the_call(anywhere, call, error):
    with xp.config(values="host"), pytest.raises(error):
        call(xp.array(LARGE))


def test_errstate_is_that_of_the_call():
    x = xp.array(LARGE) * 0
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        1 / x
    with np.errstate(divide="ignore"):
        quiet = 1 / x
    with warnings.catch_warnings(action="ignore"):
        filtered = 2 / x
    assert waits(quiet) and waits(filtered)
    with np.errstate(all="raise"), warnings.catch_warnings(action="error"):
        assert np.isinf(np.array(quiet)).all() and np.isinf(np.array(filtered)).all()


def test_a_late_warning_names_the_line_and_a_watched_one_is_not_late():
    def invert(x):
        return 1 / x

    x = xp.zeros(LARGE.shape)
    with warnings.catch_warnings(record=True, action="default") as caught:
        y = invert(x) + 1
        assert not caught
        y.tolist()
    assert [(str(w.message), w.lineno) for w in caught] == [
        ("divide by zero encountered in divide", invert.__code__.co_firstlineno + 1)
    ]
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="divide"):
        invert(x)
    with pytest.warns(RuntimeWarning, match="invalid value encountered in sqrt"):
        xp.sqrt(x - 1)


def in_a_thread(action):
    thread = threading.Thread(target=action)
    thread.start()
    thread.join()


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.__setitem__((0, 0), 9),
        lambda x: x.T[::2].__iadd__(1),
        lambda x: x.fill(9),
        lambda x: x.sort(),
        lambda x: np.asarray(x).fill(9),
        lambda x: np.from_dlpack(x).fill(9),
        lambda x: np.put(x, [0], [9]),
        lambda x: np.add.at(x, 0, 1),
        lambda x: xp.random.default_rng(0).shuffle(x),
        lambda x: xp.matmul(x[:, :2], xp.ones((2, 512)), out=x),
        lambda x: in_a_thread(lambda: x.__imul__(3)),
    ],
)
@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_a_later_write_never_changes_an_earlier_result(device, write):
    with xp.config(device=device, placement="host"):
        x = xp.array(LARGE)
        y = x * 2
        assert waits(y)
        write(x)
        assert not np.array_equal(x, LARGE)
        assert_same(y, LARGE * 2)


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_memory_that_numpy_can_write_is_read_at_the_call(device):
    with xp.config(device=device):
        theirs, row = LARGE.copy(), np.ones(512)
        x = xp.asarray(theirs[::-1], copy=False)
        y = x * 2
        z = y + row
        theirs[...] = row[...] = 0
        assert waits(z) and not waits(y)
        assert_same(z, LARGE[::-1] * 2 + 1)
        del theirs
        assert waits(x * 2)


def test_the_end_of_a_block_and_synchronize_compute_what_waits():
    x = xp.array(LARGE)
    with xp.config(precision="fast"):
        y = x + 1
    z = x + 2
    assert waits(z) and not waits(y)
    xp.synchronize()
    assert not waits(z)


def test_results_keep_numpys_memory_order(anywhere):
    a = np.ones((30, 100, 90), np.float32).transpose(1, 0, 2)
    with xp.config(values="host"):
        x = xp.array(a)
        assert (x * 2 + x).strides == (a * 2 + a).strides
        assert_same(x * 2 + xp.array(a, order="C"), a * 3)


def test_a_failed_launch_replays_the_chain_on_the_host():
    chip = Faulty()
    with installed(chip), pytest.warns(RuntimeWarning, match="injected"):
        x = device_only(A)
        chip.fail("launch", DeviceError("injected"))
        assert_same(shared_terms(xp, x, x), shared_terms(np, A, A))


def test_ctrl_c_waits_for_a_write_to_the_only_copy(monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    chip = Faulty()
    launch = chip.launch
    with installed(chip):
        x = device_only(A)
        t = x[1:] * 2
        monkeypatch.setattr(
            chip, "launch", lambda *args: (launch(*args), signal.raise_signal(signal.SIGINT))[0]
        )
        with pytest.raises(KeyboardInterrupt):
            x[1:] += t
        with pytest.raises(KeyboardInterrupt):
            x[0] = 5
        monkeypatch.undo()
        assert_same(x, np.vstack([np.full_like(A[0], 5), A[1:] + A[1:] * 2]))
        assert_same(t, A[1:] * 2)


def test_a_forked_child_computes_what_waited():
    x = xp.array(LARGE)
    xp.exp(x).tolist()  # The threads have started.
    y = xp.sqrt(x)
    assert in_child(lambda: np.array_equal(y, np.sqrt(LARGE))) == "True"


@pytest.mark.parametrize(("text", "most"), [("1", 1), (" 1,4", 1), ("", 8), ("many", 8)])
def test_threads_keep_to_the_usual_limit(monkeypatch, text, most):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    counts = [threads.thread_count()]
    in_a_thread(lambda: counts.append(threads.thread_count()))
    assert 1 == counts[1] <= counts[0] <= most


def test_the_host_supplies_the_values_of_timed_launches(strict):
    def program(np, a):
        b = np.linalg.solve(a[:64, :64] + 64 * np.eye(64, dtype=a.dtype), a[:64, :2])
        a[0, :2] = b[0]
        return stencil(np, a, a) if b.sum() > 0 else None, np.nonzero(a[1] > 0.75)[0]

    with xp.config(values="host"), xp.profile() as p:
        got = program(xp, resident(A))
    assert p.launches and p.kernel_seconds
    for ours, theirs in zip(got, program(np, A.copy()), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)


@pytest.mark.parametrize("axis", [-1, 1, (1, 2), 0, None])
@pytest.mark.parametrize("name", ["sum", "mean", "max"])
def test_reductions_on_cpu_have_numpys_bits(name, axis):
    a = LARGE.reshape(105, 10, 512)
    for program in (lambda np, x: x, lambda np, x: x * x[0] - 1, lambda np, x: np.sqrt(x)):
        got = getattr(xp, name)(program(xp, xp.array(a)), axis=axis)
        assert_same(got, getattr(np, name)(program(np, a), axis=axis))


def test_a_lost_input_loses_what_waits_for_it_and_can_be_replaced():
    chip = Faulty()
    with installed(chip):
        x = device_only(A)
        y = x * 2
        chip.fail("synchronize", DeviceError("injected"))
        with pytest.raises(RuntimeError, match="injected"):
            x.tolist()
        x[...] = xp.array(A)
        xp.synchronize()
        assert_same(x, A)
        with pytest.raises(RuntimeError, match="lost"):
            y.tolist()
