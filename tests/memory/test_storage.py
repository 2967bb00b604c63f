"""Only what is needed moves, and memory that NumPy can reach stays current."""

import gc

import numpy as np
import pytest
from support import assert_same, device_only, resident

import trnarray as xp

pytestmark = pytest.mark.usefixtures("strict")

A = np.arange(256 * 128, dtype=np.float32).reshape(256, 128)


def seen_by_device(x):
    return xp.asarray(x, copy=True)


def on_host():
    return xp.config(placement="auto")


def test_data_moves_once_and_stays():
    x = xp.asarray(A.copy())  # Nobody else can reach it, so sharing costs nothing.
    with xp.profile() as p:
        copies = [seen_by_device(x) for _ in range(3)]
        assert p.bytes_to_host == 0
        assert copies[0].tolist() == copies[0].tolist() == A.tolist()
    assert A.nbytes <= p.bytes_to_device < A.nbytes + 64
    assert p.bytes_to_host == A.nbytes


def test_reading_a_few_elements_moves_only_those():
    x = device_only(A)
    with xp.profile() as p:
        assert x[5:7, ::-32].tolist() == A[5:7, ::-32].tolist()
        assert xp.broadcast_to(x[9, :2], (9000, 2)).tolist() == [A[9, :2].tolist()] * 9000
    assert p.bytes_to_host == 4 * 10


@pytest.mark.parametrize("make", [resident, device_only])
def test_writing_a_few_elements_moves_only_those_however_often(make):
    x, want = make(A), A.copy()
    with xp.profile() as p:
        for row in range(30):
            with on_host():
                x[row, :3] = want[row, :3] = -1
            y = seen_by_device(x)
    assert p.bytes_to_device < 30 * 64
    assert p.bytes_to_host == 0
    assert_same(y, want)


def test_reading_element_by_element_soon_downloads_everything():
    x = device_only(A)
    with xp.profile() as p:
        assert [x[row, :1].item() for row in range(256)] == A[:, 0].tolist()
    assert p.launches < 12


def test_replacing_every_element_downloads_nothing():
    x = device_only(A)
    with xp.profile() as p, xp.config(placement="host"):
        x[...] = 7
    assert p.bytes_to_host == 0
    assert_same(seen_by_device(x), np.full_like(A, 7))


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
@pytest.mark.parametrize("rows", [slice(None), slice(4)])
def test_a_view_of_an_export_outlives_it_and_still_shares(export, rows):
    x = device_only(A)
    corner = export(x[rows])[1:][:2, :2]
    gc.collect()
    x[1] = x[200]
    assert_same(corner[0], A[200, :2])
    corner[1] = -5
    assert seen_by_device(x)[2, :3].tolist() == [-5, -5, A[2, 2]]


def test_a_torch_consumer_shares_both_ways():
    import torch

    x = device_only(A)
    tensor = torch.from_dlpack(x)
    x[0] = x[9]
    tensor[1] = -1
    assert_same(tensor[0].numpy(), A[9])
    assert seen_by_device(x)[1].tolist() == [-1] * 128


def test_a_write_through_an_export_counts_after_the_export_is_gone():
    x = resident(A)
    export = np.asarray(x[:1])
    seen_by_device(x)
    export[0, 0] = -1
    del export
    assert seen_by_device(x)[0, :1].item() == -1
    with xp.profile() as p:
        seen_by_device(x)
    assert p.bytes_to_device == 0


@pytest.mark.parametrize("cause", ["read", "write"])
def test_writes_through_two_exports_both_survive_a_download(cause):
    x, want = device_only(A), A.copy()
    first, second = np.asarray(x[0]), np.asarray(x[9])
    seen_by_device(x)
    first[:], second[:], want[0], want[9] = -1, -2, -1, -2
    with xp.config(placement="host"):
        if cause == "write":
            x[100:] = want[100:] = 0
        assert x.tolist() == want.tolist()
    assert_same(seen_by_device(x), want)


def test_an_ndarray_is_shared_unless_a_device_is_named():
    theirs = A.copy()
    copied, shared = xp.asarray(theirs, device="sim"), xp.asarray(theirs[:, ::2])
    seen_by_device(shared)
    theirs[0] = -1
    shared[1] = shared[0]
    assert theirs[1, :4].tolist() == [-1, A[1, 1], -1, A[1, 3]]
    assert_same(copied, A)


def test_unaligned_memory_gives_the_same_values():
    raw = np.zeros(A.nbytes + 1, np.uint8)
    records = np.zeros(len(A), [("flag", "u1"), ("row", "f4", 128)])
    for theirs in (raw[1:].view(np.float32).reshape(A.shape), records["row"]):
        theirs[...] = A
        with xp.config(placement="device"):
            assert_same(seen_by_device(xp.asarray(theirs, copy=False)), A)


def test_release_keeps_the_values():
    x, y = resident(A), device_only(A)
    xp.release(x, y)
    with xp.profile() as p:
        assert_same(seen_by_device(x), A)
    assert p.bytes_to_device >= A.nbytes
    assert_same(y, A)


def test_values_that_were_only_timed_cannot_be_read():
    with xp.config(values=False):
        y = seen_by_device(xp.asarray(A))
    with pytest.raises(RuntimeError, match="values=False"):
        seen_by_device(y).tolist()
