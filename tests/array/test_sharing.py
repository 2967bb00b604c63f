"""Memory and bytes: what is shared with whom, the buffer protocol, and the other byte order."""

import array
import ctypes
import hashlib
import io
import operator
import pickle

import numpy as np
import pytest
from support import assert_same

import trnarray as xp


def mapped(folder):
    return np.lib.format.open_memmap(folder / "a.npy", "w+", float, (3,))


OWNERS = {
    "ndarray": lambda folder: np.zeros(3),
    "strided": lambda folder: np.zeros(6)[::-2],
    "big-endian": lambda folder: np.zeros(3, ">f8"),
    "mapped file": mapped,
    "buffer": lambda folder: array.array("d", [0, 0, 0]),
}


@pytest.mark.parametrize("owner", OWNERS)
@pytest.mark.parametrize(
    "wrap", [xp.asarray, xp.asanyarray, xp.atleast_1d, lambda a: xp.flip(a)[::-1]]
)
def test_writes_cross_in_both_directions(anywhere, tmp_path, owner, wrap):
    theirs = OWNERS[owner](tmp_path)
    x = wrap(theirs)
    x += 2
    assert list(theirs) == [2, 2, 2]
    theirs[0] = 5
    assert (x * x).tolist() == [25, 4, 4]


def test_copies_are_made_when_asked_for(anywhere):
    theirs = np.zeros(3)
    for x in (xp.array(theirs), xp.asarray(theirs, copy=True), xp.asarray(theirs, device="sim")):
        x += 1
    assert not theirs.any()


def test_frombuffer_shares(anywhere):
    memory = bytearray(16)
    xp.frombuffer(memory)[:] = 1
    assert np.frombuffer(memory).tolist() == [1, 1]


@pytest.mark.parametrize("dtype", ["?", "i2", "i8", "f2", "f4", "c16", ">f8"])
@pytest.mark.parametrize(
    "view", [lambda a: a, lambda a: a.T, lambda a: a[::-1, 1:], lambda a: a[0, 1]]
)
def test_the_buffer_is_numpys(anywhere, dtype, view):
    got, want = (view((m.arange(6).reshape(2, 3) + 1).astype(dtype)) for m in (xp, np))
    ours, theirs = memoryview(got), memoryview(want)
    assert (ours.tobytes(), ours.shape, ours.format) == (
        theirs.tobytes(),
        theirs.shape,
        theirs.format,
    )
    assert bytes(got) == bytes(want)


def test_consumers_of_buffers_read_and_write(anywhere):
    x = xp.arange(4, dtype=xp.int32) + 1
    assert hashlib.sha256(x).digest() == hashlib.sha256(x.tobytes()).digest()
    io.BytesIO(np.arange(5, 9, dtype=np.int32).tobytes()).readinto(x)
    assert (x + 0).tolist() == [5, 6, 7, 8]
    aliases = memoryview(x), x.data, np.frombuffer(x, np.int32)
    x *= 2
    assert [alias[0] for alias in aliases] == [10, 10, 10]


@pytest.mark.parametrize(
    "alias",
    [
        lambda x: np.ndarray(2, np.int32, x),
        lambda x: (ctypes.c_int32 * 2).from_address(x.ctypes.data),
    ],
)
def test_an_address_stays_good(anywhere, alias):
    x = xp.arange(2, dtype=xp.int32) + 1
    theirs = alias(x)
    x *= 2
    theirs[0] = theirs[1]
    assert (x + 0).tolist() == [4, 4]


def test_a_read_only_array_gives_no_writable_buffer():
    for x in (xp.broadcast_to(xp.ones(1), (1,)), xp.ones(2).sum()):
        with pytest.raises(TypeError, match="read-write"):
            io.BytesIO(bytes(8)).readinto(x)


BIG_ENDIAN = """
np.array([1.0, 2.0], ">f4"); np.zeros(2, ">i2") + np.ones(2, ">i2"); np.arange(3, dtype=">u2");
np.full(2, 7, ">i8"); np.linspace(0, 1, 3, dtype=">f8"); np.eye(2, dtype=">c8"); np.asarray(x);
np.ones(2).astype(">f4"); np.ones(2).view(">f8"); np.frombuffer(b"abcd", ">i2"); np.array(x);
x.copy(); x.T.copy(); x.flatten(); x.T.reshape(-1); x[1]; x[[1, 0]]; x[x > 2]; x.astype("f4");
np.sort(x); np.zeros_like(x); np.repeat(x, 2); np.concatenate([x, x]); np.roll(x, 1); -x; x @ x.T;
x.sum(0); x.cumsum(); x.byteswap(); x.real; x.conj(); copy(x); np.pad(x, 1); np.linalg.norm(x, 1, 0)
"""


def test_big_endian_dtypes_hold_numpys_bytes(anywhere, tmp_path):
    from copy import copy

    for call in map(str.strip, BIG_ENDIAN.split(";")):
        got, want = (
            eval(call, {"np": m, "copy": copy, "x": m.array([[3, 1], [2, 4]], ">f4")})
            for m in (xp, np)
        )
        assert type(got) is xp.Array and got.device == anywhere, call
        got.tofile(tmp_path / "a")
        assert (got.dtype, (tmp_path / "a").read_bytes()) == (want.dtype, want.tobytes()), call
        assert_same(xp.fromfile(tmp_path / "a", want.dtype), want.ravel())
        assert pickle.loads(pickle.dumps(got)).tolist() == want.tolist()


def test_big_endian_operands_reach_the_kernels(strict):
    x = xp.asarray(np.eye(2, dtype=">f4"))
    with xp.profile() as p:
        assert (x @ x + x).tolist() == [[2, 0], [0, 2]]
    assert p.launches


def test_the_sequence_protocol_does_not_wrap_twice_or_add():
    item = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_ssize_t)(
        ("PySequence_GetItem", ctypes.pythonapi)
    )
    assert item(xp.arange(3), -1) == 2
    with pytest.raises(IndexError):
        item(xp.arange(3), -4)
    with pytest.raises(TypeError):
        operator.concat(xp.ones(2), xp.ones(2))
