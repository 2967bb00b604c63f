"""Modelled times follow the published figures, on small kernels of our own."""

import itertools
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sim_support import hbm, jit, nisa, nl, psum, sbuf, stored

import trnarray as xp
from trnarray import sim
from trnarray.sim._kernel import trace


def microseconds(step):
    """Return the time of one more `step()`, once the pipeline is full."""

    def total(count):
        kernel = jit(lambda: ([step() for _ in range(count)], hbm(1))[1])
        return sim.run(kernel, values=False).seconds

    return 1e6 * (total(200) - total(100)) / 100


def add(width, dtype=nl.float32):
    nl.add(sbuf(128, width, dtype=dtype), sbuf(128, width, dtype=dtype))


def matmul(dtype, columns=512):
    nisa.nc_matmul(psum(128, columns), sbuf(128, 128, dtype=dtype), sbuf(128, columns, dtype=dtype))


def load(width, partitions=128):
    nl.load(hbm(partitions, width))


MEASURED = {
    "fp32 matmul": (lambda: matmul(nl.float32), 28.16e3 / 32768),
    "bf16 matmul": (lambda: matmul(nl.bfloat16), 2 * 2 * 128 * 128 * 512 / 151.49e6),
    "fp32 block times a vector": (lambda: matmul(nl.float32, 1), 0.425),
    "Vector, 256 wide": (lambda: add(256), 329 / 960),
    "Vector, 512 wide": (lambda: add(512), 578 / 960),
    "GpSimd add": (lambda: add(512, nl.int32), 2.9),
    "small transfer": (lambda: load(128), 0.66),
    "streaming": (lambda: load(4096), 2 * 128 * 4096 * 4 / 672.27e3),
    "one DMA engine": (lambda: load(2048, partitions=4), 1.416),
}


@pytest.mark.parametrize("name", MEASURED)
def test_an_instruction_takes_about_what_was_measured(name):
    step, measured = MEASURED[name]
    assert microseconds(step) == pytest.approx(measured, rel=0.15 if "engine" in name else 0.06)


def test_a_near_empty_kernel_takes_15_microseconds():
    run = sim.run(jit(lambda x: stored(nl.load(x))), np.ones((128, 64), np.float32))
    assert run.seconds == pytest.approx(15e-6, rel=0.05)


def test_engines_overlap_but_vector_and_gpsimd_take_turns():
    vector, gpsimd = microseconds(lambda: add(512)), microseconds(lambda: add(512, nl.int32))
    assert microseconds(lambda: (add(512), load(512), matmul(nl.float32))) == pytest.approx(
        0.86, rel=0.02
    )
    assert microseconds(lambda: (add(512), add(512, nl.int32))) == pytest.approx(vector + gpsimd)


def test_a_short_instruction_waits_for_the_one_before_unless_another_chain_fills_in():
    def chains(count):
        def kernel():
            for x in [sbuf(128, 1) for _ in range(count)]:
                for _ in range(1000):
                    nisa.activation(x, nl.copy, x)
            return hbm(1)

        return sim.run(jit(kernel), values=False).seconds - 12e-6

    assert chains(1) == pytest.approx(1000 * 264 / 1.2e9, rel=0.03)
    assert chains(2) < 2 * chains(1)


def test_alternating_functions_reload_the_table():
    def pair(second):
        return microseconds(lambda: (nl.exp(sbuf(128, 512)), second(sbuf(128, 512))))

    assert pair(nl.log) - pair(nl.exp) == pytest.approx(2 * 1.3)


def test_tiles_that_fill_sbuf_leave_no_room_to_overlap():
    def per_column(width):
        return microseconds(lambda: stored(nl.add(nl.load(hbm(128, width)), 1.0))) / width

    assert per_column(2048) < 1.05 * 2 * 512 / 336e3
    assert microseconds(lambda: in_place(40_000)) / 40_000 > 1.3 * per_column(2048)


def in_place(width):
    tile = nl.load(hbm(128, width))
    nisa.tensor_scalar(tile, tile, nl.add, 1.0)
    stored(tile)


def test_a_second_core_halves_only_the_work_that_is_shared_out():
    @jit
    def work(shared):
        for _ in range(1000 // (nl.num_programs() if shared else 1)):
            add(2048)
        return hbm(1)

    alone = sim.run(work, True, values=False).seconds
    assert sim.run(work, False, cores=2, values=False).seconds == alone
    assert sim.run(work, True, cores=2, values=False).seconds == pytest.approx(alone / 2, rel=0.01)


@jit
def sum_of_doubles(x, all_at_once):
    tiles = (nl.multiply(nl.load(x[i]), 2.0) for i in range(x.shape[0]))
    total = nl.zeros(x.shape[1:], x.dtype)
    for tile in list(tiles) if all_at_once else tiles:
        nisa.tensor_tensor(total, total, tile, nl.add)
    return stored(total)


def test_live_tiles_beyond_sbuf_are_spilled_at_a_cost_but_never_in_our_own_kernels():
    x = np.ones((20, 8, 4096), np.float32)
    streamed, spilled = sim.run(sum_of_doubles, x, False), sim.run(sum_of_doubles, x, True)
    assert_array_equal(spilled.outputs, 40)
    assert streamed.spilled_bytes == 0 < spilled.spilled_bytes
    assert spilled.seconds > 1.3 * streamed.seconds
    with pytest.raises(sim.KernelError, match="live tiles need"):
        trace(sum_of_doubles, [x, True], cores=1)


def test_a_chrome_trace_has_a_row_for_each_busy_engine(strict, tmp_path):
    a = xp.asarray(np.ones((512, 512), np.float32))
    with xp.profile() as p:
        a @ a
    p.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = [e for e in events if e["ph"] == "X"]
    rows = {key: [e for e in slices if (e["pid"], e["tid"]) == key] for key in names}
    for core in (2, 3):
        assert {"Tensor", "DMA", "Sync"} <= {name for key, name in names.items() if key[0] == core}
    assert sum(e["dur"] for e in rows[1, 1]) == pytest.approx(1e6 * p.kernel_seconds, rel=1e-3)
    assert max(e["ts"] + e["dur"] for e in slices) <= 1e6 * p.modelled_seconds
    for row in rows.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in itertools.pairwise(row))
    assert all(".py:" in e["args"]["line"] for e in slices if e["name"] == "nc_matmul")
