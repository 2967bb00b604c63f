"""The array object: scalars, text, copies, pickles, DLPack, and input as users bring it."""

import base64
import copy
import inspect
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from support import assert_same, device_only

import trnarray as xp

# Written by version 0.1.0. Every later version must open it.
STORED = """
gASVkgEAAAAAAAB9lCiMBm1hdHJpeJSMCHRybmFycmF5lIwIX3Jlc3RvcmWUk5SMFm51bXB5Ll9jb3JlLm11bHRpYXJyYXmU
jAxfcmVjb25zdHJ1Y3SUk5SMBW51bXB5lIwHbmRhcnJheZSTlEsAhZRDAWKUh5RSlChLAUsDSwKGlGgIjAVkdHlwZZSTlIwC
ZjSUiYiHlFKUKEsDjAE8lE5OTkr/////Sv////9LAHSUYohDGAAAAAAAAIA/AAAAQAAAQEAAAIBAAACgQJR0lGKMA3NpbZSJ
h5RSlIwGc2NhbGFylGgEaAdoCksAhZRoDIeUUpQoSwEpaBGMAmk4lImIh5RSlChLA2gVTk5OSv////9K/////0sAdJRiiUMI
AwAAAAAAAACUdJRijANjcHWUiIeUUpSMBGhhbGaUaARoB2gKSwCFlGgMh5RSlChLAUsBhZRoEYwJbWxfZHR5cGVzlIwIYmZs
b2F0MTaUk5SJiIeUUpQoSwNoFU5OTksCSwJLQHSUYolDAsA/lHSUYowDY3B1lImHlFKUdS4=
"""


def test_scalars_are_values(anywhere):
    t, history = xp.sum(xp.zeros(3)), []
    for _ in range(3):
        t += 1
        history.append(t)
    assert history == [1, 2, 3]
    x = xp.arange(3.0)
    first = x[0]
    x[0] = 9
    assert first == 0
    view = first[...]
    view += 1
    assert first == 0


def test_scalars_work_where_python_wants_a_number(anywhere):
    n, mean = xp.sum(xp.asarray([1, 2])), xp.mean(xp.asarray([1.0, 1.5, 4.0]))
    assert {3: "three"}[n] == "three"
    assert len({n, 3}) == 1
    assert list(range(n)) == [0, 1, 2]
    assert "abcd"[n] == "d"
    assert [0] * n == n * [0] == [0, 0, 0]
    assert f"{mean:.2f} {n:03d} {n}" == "2.17 003 3"
    assert (round(mean), math.trunc(mean), math.ceil(mean), round(mean, 1)) == (2, 2, 3, 2.2)
    assert xp.isscalar(n) and not xp.isscalar(xp.asarray(3))
    assert not np.iterable(n)


def test_other_0d_arrays_change_in_place_and_do_not_hash(anywhere):
    x = alias = xp.zeros(())
    x += 1
    assert alias == 1
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)


def test_text():
    x = xp.asarray([[1.0, 2.5], [3.0, 4.0]], dtype=xp.float32)
    assert repr(x) == "Array([[1. , 2.5],\n       [3. , 4. ]], dtype=float32)"
    assert str(x) == "[[1.  2.5]\n [3.  4. ]]"
    assert repr(xp.arange(2, device="sim")) == "Array([0, 1], device='sim')"
    assert (repr(xp.sum(x)), str(xp.sum(x))) == ("Array(10.5, dtype=float32)", "10.5")
    with xp.printoptions(precision=2):
        assert str(xp.asarray([xp.pi])) == "[3.14]"


def test_a_stored_pickle_opens():
    stored = pickle.loads(base64.b64decode(STORED))
    assert_same(stored["matrix"], np.array([[0, 3], [1, 4], [2, 5]], np.float32))
    assert stored["matrix"].device == "sim"
    assert hash(stored["scalar"]) == 3
    assert_same(stored["half"], np.array([1.5], xp.bfloat16))


def test_a_pickle_from_a_chip_opens_without_one():
    data = pickle.dumps(xp.arange(3, device="sim"), 0).replace(b"Vsim\n", b"Vneuron:99\n")
    assert b"neuron:99" in data
    assert pickle.loads(data).device == "cpu"


def out_of_band(x):
    buffers = []
    data = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert buffers
    return pickle.loads(data, buffers=buffers)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, xp.Array.copy, xp.array, out_of_band]
)
def test_copies_are_independent(anywhere, duplicate):
    x = device_only(np.arange(6.0))
    y = duplicate(x[1:])
    y += 10
    assert y.device == anywhere
    assert_same(x, np.arange(6.0))
    assert_same(y, np.arange(11.0, 16.0))


@pytest.mark.parametrize("name", ["bool", "uint8", "int64", "bfloat16", "float16", "complex128"])
def test_dlpack_shares_memory_with_torch(anywhere, name):
    import torch

    x = device_only(np.zeros((2, 3), getattr(xp, name)))
    tensor = torch.from_dlpack(x.T)
    assert (tensor.dtype, tensor.shape) == (getattr(torch, name), (3, 2))
    tensor[2, 0] = 1
    x[1] = x[0]
    assert tensor[2].tolist() == [1, 1]
    back = xp.from_dlpack(tensor[1:])
    assert (back.dtype, back.device) == (x.dtype, anywhere)
    back[0] = back[1]
    assert x.tolist() == [[0, 1, 1], [0, 1, 1]]


def test_dlpack_shares_memory_with_numpy_unless_told_to_copy(anywhere):
    a = np.arange(4.0)
    shared, own = xp.from_dlpack(a), xp.from_dlpack(a, copy=True)
    shared += 1
    assert (a[0], own[0]) == (1, 0)
    np.from_dlpack(own)[0] = 7
    np.from_dlpack(own, copy=True)[1] = 7
    assert_same(own + 0, [7.0, 1, 2, 3])


@pytest.mark.parametrize("code", [">f4", ">f8", ">c8", ">i2", "<f4"])
def test_big_endian_and_read_only_input(anywhere, code):
    want = np.arange(12).reshape(3, 4)[::-1, 1::2].astype(code[1:])
    source = np.frombuffer(np.arange(12).astype(code).tobytes(), code).reshape(3, 4)[::-1, 1::2]
    x = xp.asarray(source)
    assert_same(x + source, 2 * want)
    assert_same(xp.vstack([source, x]), np.vstack([want, want]))
    assert_same(xp.median(source, 0), np.median(want, 0))


def test_read_only_arrays_refuse_writes(anywhere):
    x = xp.arange(3.0)
    x.flags.writeable = False
    for write in (lambda: x.fill(0), lambda: xp.add(x, 1, out=x), lambda: xp.put(x, [0], 5)):
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert_same(x, [0.0, 1, 2])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "compute",
    [
        lambda x: x + 1,
        lambda x: x.copy(),
        lambda x: x * 2 > x.T,
        lambda x: (x + 1)[x > 5],
        lambda x: np.roll(x, 1, 0),
        lambda x: (2 * x) @ x,
        lambda x: np.full_like(x, 3),
    ],
)
def test_a_result_may_be_made_read_only_before_it_arrives(anywhere, compute, order):
    values = np.asarray(np.arange(730 * 730, dtype=np.float32).reshape(730, 730) % 7, order=order)
    x = compute(xp.array(values))
    x.flags.writeable = False
    assert_same(x.max(), compute(values).max())
    assert_same(x, compute(values))
    assert not np.asarray(x).flags.writeable
    x.flags.writeable = True
    x[...] = 1
    assert np.asarray(x).all()


@pytest.mark.parametrize(
    "call",
    [
        xp.add,
        xp.matmul,
        xp.isclose,
        xp.convolve,
        np.add,
        lambda a, b: xp.array([a, b]),
        lambda a, b: xp.hstack([a, b]),
        lambda a, b: xp.sqrt(a, out=b),
        lambda a, b: a[b.astype(int)],
        lambda a, b: a.__setitem__(..., b),
    ],
)
def test_devices_do_not_mix(call):
    with pytest.raises(ValueError, match=r"different devices.*to_device"):
        call(xp.ones(2), xp.ones(2, device="sim"))


@pytest.mark.parametrize(("default", "other"), [("cpu", "sim"), ("sim", "cpu")])
def test_numbers_lists_ndarrays_and_default_0d_arrays_join_any_device(default, other):
    with xp.config(device=default):
        x = xp.ones(2, device=other)
        for y in (2.0, [2.0, 2.0], np.full(2, 2.0), np.float64(2), xp.asarray(2.0)):
            for result in (x + y, y + x, xp.append(x, y), xp.fmod(x, y)):
                assert result.device == other
        assert (x.sum() - xp.asarray(2.0)).device == other
        with pytest.raises(ValueError, match="different devices"):
            xp.ones(2) + x.sum()


def test_importing_loads_nothing_heavy():
    heavy = "scipy", "dask", "jax", "torch", "opt_einsum", "trnarray.sim", "numpy.testing"
    code = f"import sys, trnarray; print([m for m in {heavy} if m in sys.modules])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[]"


def test_every_name_is_listed_documented_and_can_be_pickled():
    assert {name for name in dir(xp) if name[0] != "_"} - set(xp.__all__) <= {
        *("dask", "einops", "install", "load_ipython_extension")
    }
    for name in xp.__all__:
        if inspect.isroutine(function := getattr(xp, name)):
            assert function.__doc__, name
            assert pickle.loads(pickle.dumps(function)) is function
    assert not hasattr(xp, "matrix")
