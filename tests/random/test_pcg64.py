"""NumPy's default stream, from a kernel and from the host's threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.random import PCG64, Generator
from support import assert_same

import trnarray as xp
from trnarray.random._pcg64 import uniform

FLOATS = [np.float32, np.float64]
KERNELS = {"device": "sim", "placement": "strict"}
WAYS = {"cpu": {"device": "cpu"}, "kernels": KERNELS, "timed": {**KERNELS, "values": "host"}}


@pytest.fixture(params=WAYS)
def every_way(request):
    with xp.config(**WAYS[request.param]):
        yield


def check(ours, theirs, shape, dtype):
    drawn, wanted = uniform(ours, shape, dtype), Generator(theirs).random(shape, dtype)
    assert_same(drawn, wanted)
    assert np.asarray(drawn).tobytes() == wanted.tobytes()
    assert ours.state == theirs.state


def test_draws_and_states_are_numpys_with_and_without_a_spare_half(every_way):
    ours, theirs = PCG64(5), PCG64(5)
    for shape in (3, 1, 1, 0, (), (7, 9), 2, 16_384, 1, 20_001, (0, 3)):
        for dtype in FLOATS:
            check(ours, theirs, shape, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_draw_of_several_trips_or_threads_is_numpys(every_way, dtype):
    ours, theirs = PCG64(6), PCG64(6)
    check(ours, theirs, 1, np.float32)
    check(ours, theirs, (601, 1001), dtype)


def test_outputs_with_any_number_of_leading_zeros_are_exact():
    ours, theirs = PCG64(7), PCG64(7)
    outputs = [0, *(1 << n for n in range(9, 64, 3)), *((1 << n) - 1 for n in range(10, 65, 2))]
    with xp.config(**KERNELS):
        for output in outputs:
            for bits in (ours, theirs):  # A state below 2**64 is its own output.
                bits.state = {**bits.state, "state": {**bits.state["state"], "state": output}}
                bits.advance(-2)
            check(ours, theirs, 3, np.float64)


def test_the_largest_digits_sum_exactly():
    ours, theirs = PCG64(0), PCG64(0)
    for bits in (ours, theirs):  # The first value's state is 0, and the next is 2**128 - 1.
        bits.state = {**bits.state, "state": {"state": 0, "inc": 2**128 - 1}}
        bits.advance(-1)
    with xp.config(**KERNELS):
        check(ours, theirs, 2**16, np.float64)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_draw_is_one_launch_of_one_program_whatever_the_state(dtype):
    with xp.config(**KERNELS, values=False), xp.profile() as p:
        for seed in range(3):
            bits = PCG64(seed)
            Generator(bits).random(seed, np.float32)
            uniform(bits, (512, 1024), dtype)
    assert (p.launches, p.programs, p.bytes_to_host) == (3, 1, 0)


def test_a_large_draw_goes_to_the_device_and_a_small_one_stays():
    ours, theirs = PCG64(8), PCG64(8)
    with xp.config(device="sim", placement="auto", values="host"), xp.profile() as p:
        check(ours, theirs, 100, np.float64)
        assert p.launches == 0
        check(ours, theirs, (2048, 2048), np.float64)
        assert p.launches == 1


def test_threads_that_share_a_generator_draw_each_value_once():
    bits = PCG64(9)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda _: np.asarray(uniform(bits, 5000)), range(40)))
    assert_same(np.sort(np.concatenate(parts)), np.sort(Generator(PCG64(9)).random(200_000)))


@pytest.mark.parametrize(
    ("shape", "dtype", "error"), [(3, np.float16, TypeError), ((2, -1), float, ValueError)]
)
def test_a_refused_draw_leaves_the_generator(shape, dtype, error):
    bits = PCG64(1)
    with pytest.raises(error):
        uniform(bits, shape, dtype)
    assert bits.state == PCG64(1).state


def test_other_bit_generators_are_refused():
    with pytest.raises(TypeError, match="not PCG64DXSM"):
        uniform(np.random.PCG64DXSM(1), 3)
