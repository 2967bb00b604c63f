"""What the chip or its compiler refuses, the model refuses, naming the kernel's line."""

import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sim_support import hbm, jit, nisa, nl, psum, sbuf, stored

from trnarray import sim

GPSIMD, SCALAR = nisa.engine.gpsimd, nisa.engine.scalar


def tile(dtype=nl.float32):
    return nl.zeros((128, 64), dtype)


def words(value=0, width=64, dtype=nl.int32):
    return nl.full((128, width), value, dtype)


def add(dst, a, b, **options):
    nisa.tensor_tensor(dst, a, b, nl.add, **options)


def matmul(dst=None, left=None, right=None, **options):
    nisa.nc_matmul(dst or psum(64, 64), left or tile(), right or tile(), **options)


def rows(indices):
    return hbm(200, 64).vector_select(0, indices)


RULES = [
    (
        "multiple of 32 bytes",
        lambda: nisa.dma_transpose(sbuf(64, 136)[:, 4:132], hbm(128, 64)),
    ),
    (
        "multiple of 4 bytes",
        lambda: nisa.nc_transpose(
            nl.ndarray((64, 130), nl.float16, nl.psum)[:, 1:129], tile(nl.float16)
        ),
    ),
    ("at most 128 partitions", lambda: sbuf(129, 1)),
    ("2 to 5 axes", lambda: sbuf(128)),
    ("bytes of a SBUF partition", lambda: sbuf(128, 60_000)),
    ("bytes of a PSUM partition", lambda: psum(128, 8192)),
    ("of SBUF, which has", lambda: add(sbuf(1, 20_000), sbuf(1, 20_000), sbuf(1, 20_000))),
    (
        "banks of PSUM",
        lambda: [nl.copy(p) for p in [nl.zeros((1, 1), nl.float32, nl.psum) for _ in range(9)]],
    ),
    ("expected an nl dtype", lambda: nl.ndarray((1, 1), np.float32)),
    ("expected an nl buffer", lambda: nl.ndarray((1, 1), nl.float32, "sbuf")),
    ("nl.tfloat32 are not modelled", lambda: sbuf(1, 1, dtype=nl.tfloat32)),
    ("initial value", lambda: nl.zeros((1, 1), nl.float32, nl.shared_hbm)),
    ("no nl.divide", lambda: nisa.tensor_tensor(tile(), tile(), tile(), nl.divide)),
    ("no nl.mod", lambda: nisa.tensor_scalar(tile(), tile(), nl.mod, 2.0)),
    ("no instruction for nl.divide", lambda: nl.divide(tile(), tile())),
    ("no nl.abs_max", lambda: nisa.tensor_tensor(tile(), tile(), tile(), nl.abs_max)),
    ("does not match", lambda: add(tile(), tile(), sbuf(1, 64))),
    ("start at partition 6", lambda: nl.copy(tile()[6])),
    ("start at partition 32", lambda: nl.copy(tile()[32:96])),
    ("nor over partitions", lambda: tile()[::2]),
    ("not negative", lambda: tile()[:, ::-1]),
    ("outside axis", lambda: tile()[:, 60:70]),
    ("partition axis", lambda: tile().reshape((64, 128))),
    ("reaches outside", lambda: tile().ap([[64, 128], [1, 64]], 1)),
    ("reaches outside", lambda: hbm(8).ap([[1, 8]], 1, scalar_offset=words()[:1, :1])),
    ("sliced view", lambda: tile()[:, 1:].ap([[64, 128], [1, 2]])),
    ("more than 3 free dimensions", lambda: nl.exp(sbuf(1, 2, 2, 2, 2))),
    ("16 bits", lambda: nl.zeros((1, 70_000), nl.uint8)),
    ("only one full input", lambda: add(tile(), psum(128, 64), psum(128, 64))),
    ("tiles in SBUF or PSUM", lambda: add(hbm(128, 64), tile(), tile())),
    ("GpSimd cannot reach PSUM", lambda: nisa.iota(psum(1, 4), [[1, 4]])),
    (
        "few columns fails on GpSimd",
        lambda: add(sbuf(8, 1), sbuf(8, 1), sbuf(8, 1), engine=GPSIMD),
    ),
    ("member of nisa.engine", lambda: nisa.tensor_copy(tile(), tile(), 5)),
    ("multiplies, adds", lambda: nisa.tensor_scalar(tile(), tile(), nl.less, 0.0, engine=SCALAR)),
    ("operands are float32", lambda: nisa.tensor_scalar(tile(), tile(), nl.add, words(1, 1))),
    (
        "cannot mix",
        lambda: nisa.tensor_scalar(words(), words(), nl.left_shift, 1, op1=nl.add, operand1=1),
    ),
    ("integer tiles", lambda: nl.bitwise_and(tile(), tile())),
    ("cannot turn", lambda: nl.bitwise_and(words(), 1, nl.uint32)),
    ("32 or more", lambda: nl.left_shift(words(), words(32))),
    ("not an integer that fits", lambda: words(0.5)),
    ("trailing free axes", lambda: nl.sum(tile(), 0)),
    ("cannot reduce by", lambda: nisa.tensor_reduce(sbuf(128, 1), nl.less, tile(), 1)),
    ("out of range", lambda: nisa.nc_n_gather(tile(), tile(), words(64, dtype=nl.uint32))),
    ("no integers", lambda: matmul(left=words(), right=words())),
    ("only be multiplied by float32", lambda: matmul(left=tile(nl.bfloat16))),
    ("result is float32", lambda: nl.matmul(tile(nl.bfloat16), tile(nl.bfloat16), True)),
    ("reads SBUF and writes PSUM", lambda: matmul(sbuf(64, 64))),
    ("one PSUM bank", lambda: matmul(psum(64, 513), right=sbuf(128, 513))),
    ("no matmul has written", lambda: matmul(accumulate=True)),
    (
        "no matmul has written",
        lambda: matmul(nl.zeros((64, 64), nl.float32, nl.psum), accumulate=True),
    ),
    ("onezero", lambda: matmul(left=words(2, dtype=nl.float32), is_stationary_onezero=True)),
    ("takes fp8", lambda: matmul(perf_mode=nisa.matmul_perf_mode.double_row)),
    ("32 x 32", lambda: nisa.nc_transpose(sbuf(64, 128), tile(), nisa.engine.vector)),
    ("DMA reaches HBM and SBUF", lambda: nl.store(hbm(1, 1), psum(1, 1))),
    ("number of elements", lambda: nl.store(hbm(1, 2), sbuf(1, 1))),
    ("hwdge can neither", lambda: nisa.dma_copy(tile(), words(), dge_mode=nisa.dge_mode.hwdge)),
    ("out of range", lambda: nl.load(rows(words(200, 1)))),
    ("out of range", lambda: nl.load(hbm(4, 2, 2)[words(4)[:1, :1]])),
    ("repeated indices", lambda: nl.store(rows(words(0, 1)), tile())),
    ("needs NeuronCore-v4", lambda: nisa.dma_copy(tile(), tile(), priority=1)),
    ("exponential needs NeuronCore-v4", lambda: nisa.exponential(tile(), tile())),
    ("nki.isa.rng is not modelled", lambda: nisa.rng(words())),
    ("arange was removed", lambda: nl.arange(4)),
    ("keyword argument 'mask'", lambda: nl.load(hbm(1, 1), mask=None)),
    ("unsupported operand", lambda: tile() + tile()),
    ("no value while tracing", lambda: bool(nisa.register_alloc(1))),
    ("only an NkiScalar", lambda: nisa.register_alloc(1) + 1),
    ("needs both cores", lambda: nisa.core_barrier(hbm(1), (0, 1))),
]


@pytest.mark.parametrize(("message", "body"), RULES, ids=[message for message, _ in RULES])
def test_refusal(message, body):
    with pytest.raises(
        sim.KernelError, match=rf"(test_limits|sim_support)\.py:\d+: .*{re.escape(message)}"
    ):
        sim.run(jit(lambda: (body(), stored(tile()))[1]))


@pytest.mark.parametrize(
    ("message", "kernel", "dtype"),
    [
        ("must return", lambda x: None, np.float32),
        ("returns tensors in shared_hbm", lambda x: nl.load(x), np.float32),
        ("no float64", lambda x: x, np.float64),
    ],
)
def test_refusal_at_the_boundary(message, kernel, dtype):
    with pytest.raises(sim.KernelError, match=message):
        sim.run(jit(kernel), np.ones((1, 1), dtype))


@jit
def overwrite(target, source):
    target[...] = source
    return target


def test_a_write_reaches_an_argument_of_any_layout():
    target, source = np.zeros((2, 6), ">f4")[:, ::2], np.arange(6, dtype=np.float32).reshape(3, 2).T
    sim.run(overwrite, target, source)
    assert_array_equal(target, source)


def test_bad_arguments_are_named():
    x = np.ones(4, np.float32)
    with pytest.raises(sim.KernelError, match="also another argument"):
        sim.run(overwrite, x, x)
    with pytest.raises(ValueError, match="read-only"):
        sim.run(overwrite, np.broadcast_to(x, 4), x.copy())
    with pytest.raises(ValueError, match="empty"):
        sim.run(overwrite, x[:0], x[:0])
    with pytest.raises(ValueError, match="1 or 2"):
        sim.run(overwrite, x, x.copy(), cores=3)
    with pytest.raises(TypeError, match="missing"):
        sim.run(overwrite, x)


HELPER = """from __future__ import annotations
from dataclasses import dataclass
import nki.language as nl

@dataclass
class Scale:
    by: float

    def __call__(self, x):
        return nl.multiply(nl.load(x), self.by)
"""
KERNEL = """import nki
import nki.language as nl
from .helper import Scale

@nki.jit
def scaled(x, *, by=2.0):
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    out[...] = Scale(by)(x)
    return out
"""


def test_load_binds_a_package_to_the_model_and_leaves_no_trace(tmp_path):
    for name, source in {"__init__": "", "helper": HELPER, "kernel": KERNEL}.items():
        (tmp_path / f"{name}.py").write_text(source, newline="\r\n")
    before = set(sys.modules)
    module = sim.load(tmp_path / "kernel.py")
    assert not [name for name in set(sys.modules) - before if "nki" in name]
    assert_array_equal(module.scaled(np.ones((2, 2), np.float32), by=3.0), 3)
    with pytest.raises(sim.KernelError, match=r"helper\.py:10: .*128 partitions"):
        module.scaled(np.ones((200, 2), np.float32))


@pytest.mark.parametrize("line", ["import neuronxcc.nki", "from nki.language import mgrid"])
def test_load_refuses_the_old_api_by_name(tmp_path, line):
    (tmp_path / "old.py").write_text(f"\n{line}\n")
    with pytest.raises(sim.KernelError, match=r"old\.py:2: \S+ was removed"):
        sim.load(tmp_path / "old.py")


def test_a_variadic_kernel_is_refused():
    @jit
    def kernel(*tensors):
        return tensors[0]

    with pytest.raises(sim.KernelError, match="variadic"):
        sim.run(kernel, np.ones((1, 1), np.float32))
