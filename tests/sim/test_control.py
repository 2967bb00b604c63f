"""Two cores and device loops on the model."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sim_support import hbm, jit, nisa, nl, sbuf, stored

from trnarray import sim

X = np.arange(32, dtype=np.float32).reshape(4, 8)


def count(n):
    return np.array([[n]], np.int32)


@jit
def exchange(x, barrier):
    """Each core writes its own interleaved columns of a scratch tensor, and reads the other's."""
    core, scratch, out = nl.program_id(0), hbm(4, 8), hbm(4, 8)
    scratch[:, core::2] = nl.load(x[:, core::2])
    if barrier:
        nisa.core_barrier(scratch, (0, 1))
    out[:, core::2] = nl.load(scratch[:, 1 - core :: 2])
    return out


def test_a_barrier_makes_each_cores_writes_visible():
    assert_array_equal(exchange[2](X, True), X.reshape(4, 4, 2)[..., ::-1].reshape(4, 8))


def test_both_cores_must_reach_a_barrier():
    with pytest.raises(sim.KernelError, match="only one core"):
        jit(lambda x: (nl.program_id(0) and nisa.core_barrier(x, (0, 1)), x)[1])[2](X)


def test_without_the_barrier_it_is_a_race():
    with pytest.raises(sim.KernelError, match="race in shared HBM"):
        exchange[2](X, False)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("wr", "reads what the other core writes"),
        ("rw", "writes what the other core reads"),
        ("ww", "write different values"),
    ],
)
@pytest.mark.parametrize("indirect", [False, True])
def test_each_kind_of_race_is_refused(steps, message, indirect):
    @jit
    def racy(x, index):
        core = nl.program_id(0)
        place = x.vector_select(0, nl.load(index)) if indirect else x[2:3]
        if steps[core] == "w":
            nl.store(place, nl.full((1, 8), core, x.dtype))
        else:
            nl.load(place)
        return x

    with pytest.raises(sim.KernelError, match=message):
        racy[2](X.copy(), count(2))


def test_cores_may_write_neighbouring_bytes_or_the_same_values():
    @jit
    def harmless(x):
        flags = hbm(1, 2, dtype=nl.uint8)
        flags[:, nl.program_id(0)] = nl.full((1, 1), 7 + nl.program_id(0), nl.uint8)
        return flags, stored(nl.load(stored(nl.load(x))))

    flags, copied = harmless[2](X)
    assert_array_equal(flags, [[7, 8]])
    assert_array_equal(copied, X)


def test_an_update_in_place_that_ignores_program_id_is_a_race():
    @jit
    def increment(x):
        x[...] = nl.add(nl.load(x), 1.0)
        return x

    with pytest.raises(sim.KernelError, match="race"):
        increment[2](X.copy())


def test_sendrecv_swaps_tiles_in_a_loop():
    @jit
    def swap_and_add(x):
        core, out = nl.program_id(0), hbm(2, 8)
        mine, theirs = nl.load(x[core : core + 1]), sbuf(1, 8)

        def body(_):
            nisa.sendrecv(mine, theirs, 1 - core, 1 - core, 0)
            nisa.tensor_tensor(mine, mine, theirs, nl.subtract)

        nl.fori_loop(0, 3, body)
        out[core] = mine
        return out

    assert_array_equal(swap_and_add[2](X), 4 * (X[:2] - X[1::-1]))


def test_sendrecv_compute_gives_both_cores_the_combination():
    @jit
    def larger(x):
        core = nl.program_id(0)
        mine = nl.load(x[core : core + 1])
        nisa.sendrecv_compute(mine, mine, 1 - core, 1 - core, nl.maximum)
        return stored(mine)

    assert_array_equal(larger[2](X), X[1:2])


@jit
def reverse_rows(x, rows):
    out = stored(nl.zeros(x.shape, x.dtype))

    def body(i):
        out[nl.ds(3 - i, 1), :] = nl.load(x.ap([[8, 1], [1, 8]], scalar_offset=i))

    nl.fori_loop(0, nisa.scalar_load(rows), body)
    return out


@pytest.mark.parametrize("rows", [0, 1, 4])
def test_a_loop_takes_its_bound_and_offsets_at_run_time(rows):
    assert_array_equal(reverse_rows(X, count(rows))[::-1], X * (np.arange(4) < rows)[:, None])


def test_a_loop_is_traced_once_and_timed_for_each_trip_even_without_values():
    runs = [sim.run(reverse_rows, X, count(rows), values=False) for rows in (1, 2, 4)]
    assert len({run.instructions for run in runs}) == 1
    assert runs[2].seconds - runs[1].seconds == pytest.approx(
        2 * (runs[1].seconds - runs[0].seconds)
    )
    assert runs[2].seconds == sim.run(reverse_rows, X, count(4)).seconds > runs[1].seconds


def test_a_while_loop_runs_until_its_register_is_zero():
    @jit
    def power_of_two(n):
        left, result, going = nl.load(n), nl.ones((1, 1), nl.float32), nisa.register_alloc()
        nisa.register_load(going, left)

        def body(register):
            nisa.tensor_scalar(result, result, nl.multiply, 2.0)
            nisa.tensor_scalar(left, left, nl.subtract, 1.0)
            nisa.register_load(register, left)
            return register

        nl.while_loop(going, body)
        return stored(result)

    assert [power_of_two(count(n)).item() for n in (0, 1, 10)] == [1, 2, 1024]


def test_run_time_scalars_wrap():
    @jit
    def arithmetic(n):
        value, out = nisa.scalar_load(n), hbm(1, 1, dtype=nl.int32)
        nisa.scalar_store(out, 2 * value * value - 1)
        return out

    assert arithmetic(count(2**15)) == 2**31 - 1


def test_both_cores_must_make_the_same_trips():
    @jit
    def uneven(x):
        nl.fori_loop(0, 2 + nl.program_id(0), lambda _: nl.load(x))
        return x

    with pytest.raises(sim.KernelError, match=r"test_control\.py:\d+: .*same trips"):
        uneven[2](X)


def test_a_tile_of_a_loop_does_not_outlive_it():
    @jit
    def escape(x):
        tiles = []
        nl.fori_loop(0, 2, lambda _: tiles.append(nl.load(x)))
        return stored(tiles[0])

    with pytest.raises(sim.KernelError, match="after the loop"):
        escape(X)
