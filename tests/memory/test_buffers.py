"""Ten times the steps, or ten times the shapes, take no more memory."""

import gc
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import trnarray as xp
from trnarray.sim._cache import ProgramCache
from trnarray.sim._kernel import _programs


def step(_):
    x = xp.full((200, 300), 0.5, xp.float32)
    return float(xp.abs(xp.fft.rfft(x @ x.T + 1)).max())


def new_shape(count):
    x = xp.asarray(np.ones((17 + count % 29, 20 + count), np.float32))
    return float((x @ x.T).sum(0)[0] + xp.sum(x[:, 1:] + x[0, 1:]))


def megabytes_after(work, counts):
    held = []
    tracemalloc.start()
    with xp.config(device="sim", placement="strict"):
        for count in range(1, max(counts) + 1):
            work(count)
            if count in counts:
                _programs.clear()  # The next test covers this cache, which is still filling.
                gc.collect()
                held.append(tracemalloc.get_traced_memory()[0] / 1e6)
    return held


@pytest.mark.parametrize(("work", "few", "allowed"), [(step, 5, 0.1), (new_shape, 12, 6)])
def test_memory_stays_flat(work, few, allowed):
    # A new process, because other tests have filled the caches of this one.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        before, after = pool.submit(megabytes_after, work, (few, 10 * few)).result()
    assert after - before < allowed


def test_the_model_keeps_the_programs_of_a_loop_but_not_of_a_sweep():
    cache, built = ProgramCache(lambda program: 3000), []
    for key in [*range(100, 200), *range(10), *range(10), *range(10), 150]:
        cache.get(key, lambda key=key: built.append(key))
    assert built[100:] == [*range(10), *range(9), 150]


def test_untouched_host_memory_is_used_again_but_never_while_it_is_seen(strict):
    def first_byte(x):
        return x._view.ctypes.data

    with xp.config(values="host"):
        a = xp.ones(1 << 20, xp.float32)
        temporary = first_byte(a + 1)
        other = np.empty(1 << 20, np.float32)  # It would take that memory, had it been freed.
        kept = a + 2
        assert first_byte(kept) == temporary != other.ctypes.data
        seen = np.asarray(kept)
        del kept
        assert first_byte(later := a + 3) != temporary
        assert (seen == 3).all()
        assert (np.asarray(later) == 4).all()
