"""Shuffles permute what they are given, in NumPy's order; and forks find the locks free."""

import array
import collections
import copy
import os
import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from support import assert_same

import trnarray as xp


def legacy(lib):
    lib.random.seed(3)
    return lib.random


SOURCES = {
    "legacy": legacy,
    "RandomState": lambda lib: lib.random.RandomState(3),
    "copied RandomState": lambda lib: copy.deepcopy(lib.random.RandomState(3)),
    "Philox": lambda lib: lib.random.Generator(np.random.Philox(3)),
    "PCG64": lambda lib: lib.random.Generator(np.random.PCG64(3)),
}
each_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)


@pytest.fixture(params=["cpu", "sim"])
def device(request):
    with xp.config(device=request.param, placement="device"):
        yield request.param


@each_source
@pytest.mark.parametrize(
    "make",
    [
        list,
        bytearray,
        collections.deque,
        collections.UserList,
        lambda items: array.array("i", items),
        lambda items: [(i, "label") for i in items],
        lambda items: [{"id": [i]} for i in items],
        lambda items: [xp.full(2, i) for i in items],
        lambda items: np.array([str(i) for i in items]),
        lambda items: np.ma.masked_less(items, 5),
    ],
)
def test_any_mutable_sequence_is_shuffled_in_place(source, make):
    ours, theirs = make(range(20)), make(range(20))
    source(xp).shuffle(ours)
    source(np).shuffle(theirs)
    assert repr(ours) == repr(theirs) != repr(make(range(20)))


@each_source
@pytest.mark.parametrize("key", [np.s_[:], np.s_[::-2, 1:], np.s_[:, 0]])
def test_a_shuffle_reaches_the_base_and_later_kernels(source, device, key):
    a = np.arange(36, dtype=np.float32).reshape(12, 3)
    x = xp.array(a) + 0
    source(xp).shuffle(x[key])
    source(np).shuffle(a[key])
    assert_same(x + 0, a)


@each_source
@pytest.mark.parametrize("shape", [(12,), (6, 2), (3, 2, 2)])
def test_numpys_own_shuffles_take_our_arrays(source, device, shape):
    a = np.arange(12, dtype=np.float32).reshape(shape)
    x = xp.array(a) + 0
    source(np).shuffle(x)
    source(np).shuffle(a)
    assert_same(x + 0, a)


def test_numpys_shuffle_may_be_imported_first():
    code = """if True:
        from numpy.random import shuffle
        import trnarray as xp
        shuffle(x := xp.arange(100).reshape(50, 2))
        assert sorted(x.ravel().tolist()) == list(range(100))
    """
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_every_axis_is_permuted_as_numpy_does(device, axis):
    def script(lib):
        rng, x = SOURCES["Philox"](lib), lib.arange(60, dtype="f4").reshape(3, 4, 5) + 0
        copies = [rng.permutation(x, axis), rng.permuted(x, axis=axis), rng.permuted(x)]
        rng.shuffle(x, axis=axis)
        assert rng.permuted(x, axis=axis, out=x) is x
        return [*copies, x + 0]

    for ours, theirs in zip(script(xp), script(np), strict=True):
        assert_same(ours, theirs)


@each_source
def test_permutations_and_choices_take_words_and_scalar_results(source):
    def script(lib):
        rng, words, x = source(lib), list("abcdefg"), lib.arange(4)
        drawn = [rng.permutation(words), rng.choice(words, 3), rng.permutation(x.sum())]
        return [each.tolist() for each in (*drawn, rng.permutation(x), x)]

    assert script(xp) == script(np)


@each_source
def test_what_cannot_be_written_is_not_shuffled(source):
    with pytest.raises(TypeError):
        source(xp).shuffle((1, 2, 3, 4, 5))
    with pytest.raises(ValueError, match="read-only"):
        source(xp).shuffle(xp.broadcast_to(xp.arange(3), (4, 3)))


def test_a_random_state_is_pickled_with_its_spare_normal():
    state = xp.random.RandomState(0)
    state.randn()
    restored = pickle.loads(pickle.dumps(state))
    assert type(restored) is xp.random.RandomState
    assert restored.randn(3).tolist() == state.randn(3).tolist()
    assert isinstance(np.random.RandomState(0), xp.random.RandomState)


@pytest.mark.filterwarnings("ignore:.*fork")
@each_source
def test_a_forked_child_draws_although_a_thread_was_drawing(source):
    rng, inside, done = source(xp), threading.Event(), threading.Event()

    class Slow(list):
        def __setitem__(self, at, value):  # NumPy calls this with every lock held.
            inside.set()
            done.wait()

    thread = threading.Thread(target=rng.shuffle, args=(Slow(range(9)),))
    thread.start()
    inside.wait()
    if not (child := os.fork()):
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            status = rng.random(2).size - 2
        finally:
            os._exit(status)
    done.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
