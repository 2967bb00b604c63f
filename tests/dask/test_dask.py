"""Our arrays as Dask's chunks, on two worker processes on loopback."""

import os
import signal

import dask.array as da
import numpy as np
import pytest
from dask.base import tokenize
from dask.sizeof import sizeof
from distributed.protocol import deserialize, serialize
from support import assert_normwise, assert_same

import trnarray as xp
from trnarray._runtime.discover import Chips
from trnarray.dask import _cluster

TALL = np.random.default_rng(0).standard_normal((240, 16))


@pytest.fixture(scope="module")
def client():
    with xp.dask.local_cluster(2, device="sim") as cluster, cluster.get_client() as client:
        yield client


def chunked(values):
    return da.from_array(xp.asarray(values, device="sim"), chunks=(60, 16))


def check_matmul_fft_and_svd(client, x):
    results = client.compute([x.T @ x, da.fft.rfft(x, axis=1), *da.linalg.svd(x)], sync=True)
    assert all(isinstance(result, xp.Array) and result.device == "sim" for result in results)
    gram, spectrum, u, s, vh = results
    assert_normwise(gram, TALL.T @ TALL, 1e-13)
    assert_normwise(spectrum, np.fft.rfft(TALL), 1e-13)
    assert_normwise(s, np.linalg.svdvals(TALL), 1e-13)
    assert_normwise((u * s) @ vh, TALL, 1e-13)


def test_matmul_fft_and_svd_keep_the_type(client):
    assert all(address.startswith("tcp://127.0.0.1:") for address in client.nthreads())
    assert list(client.run(lambda: str(xp.zeros(1).device)).values()) == ["sim", "sim"]
    check_matmul_fft_and_svd(client, chunked(TALL))


def test_a_worker_may_die_midway(client, tmp_path):
    def die_once(block, block_id=None):
        if block_id == (3, 0) and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    before = set(client.run(os.getpid).values())
    x = chunked(TALL)
    check_matmul_fft_and_svd(client, x.map_blocks(die_once, meta=x._meta))
    client.wait_for_workers(2, timeout=120)
    assert len(set(client.run(os.getpid).values()) - before) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda x: (x - x.mean(0)) / x.std(0),
        lambda x: x[x > 0],
        lambda x: np.where(x > 0, np.sqrt(abs(x)), 0).max(1),
        lambda x: np.concatenate([x, x.cumsum(0)]).reshape(-1, 2, 8),
        lambda x: x.argmax(0),
        lambda x: np.tensordot(x, x, (0, 0)),
        lambda x: x[::-7] + xp.ones(16, device="sim"),
    ],
)
def test_everyday_dask_calls_keep_the_type(call):
    got = call(chunked(TALL)).compute(scheduler="threads")
    assert isinstance(got, xp.Array) and got.device == "sim"
    assert_normwise(got, call(TALL), 1e-13)


@pytest.mark.parametrize("dtype", [xp.bool, xp.bfloat16, xp.complex128])
def test_size_token_and_serialisation(dtype):
    x = xp.asarray(TALL, dtype, device="sim").T
    assert sizeof(x) == x.nbytes
    assert tokenize(x) == tokenize(x.copy()) != tokenize(x.to_device("cpu"))
    for sent in (x, x[:0], x[0, 0]):
        header, frames = serialize(sent, serializers=["dask"])
        received = deserialize(header, [bytes(frame) for frame in frames])
        assert (received.device, xp.isscalar(received)) == ("sim", xp.isscalar(sent))
        assert_same(received, sent)
        assert received.flags.writeable


def test_each_worker_is_pinned_to_one_of_the_visible_cores(monkeypatch):
    monkeypatch.setattr(_cluster, "ACCELERATORS", {})
    monkeypatch.setattr(_cluster, "discover", lambda: Chips(3))
    monkeypatch.setenv("NEURON_RT_VISIBLE_CORES", "2-4")
    environments = _cluster.worker_environments(None, None)
    assert [one["NEURON_RT_VISIBLE_CORES"] for one in environments] == ["2", "3", "4"]
    with pytest.raises(RuntimeError, match="has 3"):
        xp.dask.local_cluster(4)
    _cluster.ACCELERATORS["neuron:0"] = None
    with pytest.raises(RuntimeError, match="holds 'neuron:0'"):
        xp.dask.local_cluster()


def test_percentile_takes_our_chunks():
    values = np.arange(8.0) ** 2
    got, want = (
        da.percentile(da.from_array(x, chunks=4, asarray=False), [40]).compute()
        for x in (xp.asarray(values), values)
    )
    np.testing.assert_allclose(np.asarray(got), want)
