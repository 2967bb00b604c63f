"""Full memory, failed launches and transfers, Ctrl-C, threads and forks, injected in the model."""

import itertools
import os
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from faults import Faulty, in_child, installed
from support import assert_same, device_only, resident

import trnarray as xp
from trnarray._context.context import CONTEXT
from trnarray._memory import memory
from trnarray._runtime.base import DeviceError, OutOfMemory
from trnarray._schedule import routes
from trnarray._schedule.dispatch import apply
from trnarray._schedule.op import Op

A = np.arange(128 * 64, dtype=np.float32).reshape(128, 64)


@pytest.fixture
def chip(_default_settings):
    runtime = Faulty()
    with installed(runtime):
        yield runtime


def copy(x):
    return xp.asarray(x, copy=True)


def is_on_device(x):
    return x._storage.buffer is not None


def room_for(arrays):
    return arrays * A.nbytes + 4096


def test_the_least_recently_used_array_moves_back_first(chip):
    chip.capacity = room_for(4)
    first, second, third = (device_only(A + i) for i in range(3))
    kept = [copy(first), copy(first)]
    assert [is_on_device(x) for x in (first, second, third)] == [True, False, True]
    for x, want in zip([first, second, third, *kept], [A, A + 1, A + 2, A, A], strict=True):
        assert_same(x, want)


def test_prefetched_arrays_stay_until_they_are_released(chip):
    chip.capacity = room_for(3)
    pinned = resident(A)
    others = [device_only(A) for _ in range(4)]
    assert is_on_device(pinned)
    xp.prefetch(*others[:2])
    with pytest.raises(MemoryError, match="no room"):
        xp.prefetch(others[2])
    xp.release(pinned)
    xp.prefetch(others[2])
    assert_same(others[2], A)


def test_work_too_big_for_the_device_runs_on_the_host_and_evicts_nothing(chip):
    chip.capacity = room_for(3)
    bystander, big = device_only(A), xp.asarray(np.tile(A, 4))
    with xp.profile() as p:
        assert_same(copy(big), np.tile(A, 4))
    assert (p.records[0].route, p.launches) == ("host", 0)
    assert "memory" in p.records[0].reason
    assert is_on_device(bystander)
    with xp.config(placement="strict"), pytest.raises(xp.PlacementError, match="memory"):
        copy(big)


def test_an_allocation_that_the_runtime_refuses_evicts_and_is_tried_again(chip):
    idle, x = device_only(A + 1), resident(A)
    chip.fail("allocate", OutOfMemory("full"))
    with xp.config(placement="strict"):
        assert_same(copy(x), A)
    assert not is_on_device(idle)
    assert_same(idle, A + 1)


def test_a_piece_can_be_read_when_the_memory_is_full(chip):
    x = device_only(A)
    chip.capacity = A.nbytes
    assert x[3, :2].tolist() == A[3, :2].tolist()


def test_no_buffer_reaches_two_gibibytes(chip):
    assert memory.size_class(4 * memory.MAX_WORDS + 1) * 4 == 2**31
    huge = xp.asarray(np.zeros(2**31, np.uint8), copy=False)  # Its pages are never touched.
    with xp.profile() as p:
        huge[-4:] = xp.asarray([1, 2, 3, 4], dtype=xp.uint8)
        assert copy(huge[-2:]).tolist() == [3, 4]
    assert (p.launches, p.bytes_to_device) == (0, 0)
    assert "1.75 GiB" in p.records[-1].reason
    with pytest.raises(MemoryError, match="GiB"):
        xp.prefetch(huge)
    with xp.config(placement="strict"), pytest.raises(xp.PlacementError, match="GiB"):
        copy(xp.broadcast_to(xp.asarray(A), (2**16, *A.shape)))


@pytest.mark.parametrize("method", ["allocate", "upload", "launch"])
def test_the_host_takes_over_a_failed_call_with_one_warning(chip, method):
    with pytest.warns(RuntimeWarning, match="injected") as caught, xp.profile() as p:
        for _ in range(2):
            chip.fail(method, DeviceError("injected"))
            assert_same(copy(xp.asarray(A)), A)
    assert len(caught) == 1
    assert [(r.route, r.reason) for r in p.records] == [("host", "injected")] * 2
    chip.fail(method, DeviceError("injected"))
    with xp.config(placement="strict"), pytest.raises(xp.PlacementError, match="injected"):
        copy(xp.asarray(A))


def test_a_failed_write_is_undone_when_the_host_has_the_old_values(chip):
    x = resident(A)
    chip.fail("launch", DeviceError("injected"))
    with xp.config(placement="strict"):
        with pytest.raises(xp.PlacementError):
            x[:9] = xp.asarray(-A[:9])
        assert_same(copy(x), A)


@pytest.mark.parametrize("make", [resident, device_only])
def test_the_host_never_repeats_an_update_that_the_device_has_begun(chip, make, monkeypatch):
    def route(x, *, out):
        routes.copy_into(out[:64], xp.asarray(-A[:64]))
        raise OutOfMemory("half way")

    monkeypatch.setattr("trnarray._schedule.op.TABLE", {})
    negate, x = Op("negate", np.negative, route), make(A)
    if make is resident:
        assert_same(apply(negate, x, out=x), -A)
    else:
        with pytest.raises(RuntimeError, match=r"lost.*half way"):
            apply(negate, x, out=x)


def test_a_failed_write_to_the_only_copy_raises_until_it_is_replaced(chip):
    x = device_only(A)
    xp.synchronize()
    chip.fail("launch", KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        x[:9] = xp.asarray(-A[:9])
    for read in (np.asarray, copy, lambda x: x[100, :1].item()):
        with pytest.raises(RuntimeError, match=r"lost.*KeyboardInterrupt"):
            read(x)
    x[...] = xp.asarray(A + 1)
    assert_same(x, A + 1)


def test_a_failure_that_shows_at_the_wait_spoils_all_that_was_written_since_the_last(chip):
    earlier = device_only(A)
    xp.synchronize()
    uploaded = resident(A + 1)
    first = copy(uploaded)
    second = copy(first)
    chip.fail("synchronize", DeviceError("injected"))
    with pytest.raises(RuntimeError, match="injected"):
        xp.synchronize()
    for x in (first, second):
        with pytest.raises(RuntimeError, match=r"lost.*injected"):
            x.tolist()
    assert_same(copy(earlier), A)
    assert_same(copy(uploaded), A + 1)


def test_a_failed_download_can_be_repeated(chip):
    x = device_only(A)
    chip.fail("download", DeviceError("injected"))
    with pytest.raises(RuntimeError, match="injected"):
        x.tolist()
    assert_same(x, A)


def patched():
    spoiled = A.copy()
    spoiled[0, :2] = 99
    x = device_only(spoiled)
    with xp.config(placement="auto"):
        x[0, :2] = A[0, :2]
    return x, None


def exported(make, rows):
    x = make(A)
    return x, np.asarray(x[rows])


STATES = {
    "resident": lambda: (resident(A), None),
    "device only": lambda: (device_only(A), None),
    "patched": patched,
    "exported": lambda: exported(resident, slice(None)),
    "partly exported": lambda: exported(device_only, slice(4)),
}


def assign(placement, rows):
    def action(x):
        with xp.config(placement=placement):
            x[rows] = xp.asarray(-A[rows])

    new = A.copy()
    new[rows] *= -1
    return action, new


ACTIONS = {
    "write on the device": assign("device", slice(1, 90)),
    "write on the host": assign("host", slice(1, 90)),
    "write a piece": assign("auto", slice(1, 3)),
    "read": (lambda x: (x[5].tolist(), x.tolist()), A),
    "evict": (lambda x: (xp.release(x), device_only(A)), A),
}


def assert_old_new_or_lost(x, new):
    """Return whether the values survive. The host and the device must agree on them."""
    try:
        with xp.config(placement="strict"):
            on_device = np.asarray(copy(x))
        on_host = np.array(x)
    except RuntimeError as error:
        assert "lost" in str(error)
        return False
    assert_same(on_device, on_host)
    assert np.array_equal(on_host, A) or np.array_equal(on_host, new)
    return True


def interrupt(action, at):
    """Press Ctrl-C at the `at`-th point where Python could deliver it. Return whether it came."""
    points = itertools.count()
    names = "storage", "memory", "call", "routes", "entry", "array"
    files = tuple(f"{os.sep}{name}.py" for name in names)

    def hook(frame, event, arg):
        if event in ("call", "c_return") and frame.f_code.co_filename.endswith(files):  # noqa: SIM102
            if next(points) == at:
                raise KeyboardInterrupt

    sys.setprofile(hook)
    try:
        action()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return next(points) > at


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("stride", [11, pytest.param(1, marks=pytest.mark.full)])
@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("name", ACTIONS)
def test_ctrl_c_at_any_point_leaves_the_old_values_or_the_new_or_an_error(
    chip, name, state, stride
):
    action, new = ACTIONS[name]
    for at in itertools.count(0, stride):
        chip.capacity = room_for(100)
        x, _export = STATES[state]()
        if name == "evict":
            chip.capacity = room_for(2)
        came = interrupt(lambda: action(x), at)  # noqa: B023
        chip.capacity = room_for(100)
        assert not CONTEXT.get().in_route
        assert assert_old_new_or_lost(x, new) or name.startswith("write")
        if not came:
            break
    assert at > 0
    assert_same(x, new)


@pytest.mark.parametrize("method", ["allocate", "upload", "download", "launch", "synchronize"])
@pytest.mark.parametrize("state", STATES)
def test_any_failed_call_leaves_the_old_values_or_the_new_or_an_error(method, state):
    for (action, new), after in itertools.product(ACTIONS.values(), range(3)):
        chip = Faulty()
        with installed(chip), warnings.catch_warnings(action="ignore"):
            x, _export = STATES[state]()
            xp.synchronize()
            chip.fail(method, DeviceError("injected"), after)
            try:
                action(x)
            except RuntimeError as error:
                assert "injected" in str(error)
            chip.faults.clear()
            assert_old_new_or_lost(x, new)


@pytest.mark.parametrize("shared", [False, True])
def test_threads_may_write_the_rows_of_one_array(chip, shared):
    chip.capacity = room_for(3)
    theirs = np.zeros_like(A)
    x = xp.asarray(theirs, copy=not shared)

    def work(worker):
        placement = ["device", "host", "auto", "device"][worker]
        with xp.config(device="sim", placement=placement):
            for row in range(worker, 128, 4):
                if shared and placement == "host":
                    theirs[row] = A[row]
                else:
                    x[row] = xp.asarray(A[row])
                assert copy(x[row]).tolist() == A[row].tolist()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert_same(x, A)


def test_the_model_works_after_a_fork_while_another_thread_was_using_it(chip):
    x, holding = device_only(A), threading.Event()

    def busy():
        with x._storage.accelerator.lock:
            holding.set()
            threading.Event().wait(0.1)

    thread = threading.Thread(target=busy)
    thread.start()
    holding.wait()
    assert in_child(lambda: np.array_equal(copy(x), A)) == "True"
    thread.join()
