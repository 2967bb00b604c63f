"""The public face of `trnarray.fft`: arguments, errors, the cache, and SciPy."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.fft
import scipy.signal
from support import assert_normwise, assert_same

import trnarray as xp
from trnarray.fft._cache import PLANS

A = np.random.default_rng(0).standard_normal((4, 6, 10))
EPS = np.finfo(float).eps
FOURIER = [f"{i}{kind}fft" for i in ("", "i") for kind in ("", "r", "h")]


def test_numpys_names_are_all_there():
    assert set(np.fft.__all__) <= set(xp.fft.__all__)


@pytest.mark.parametrize("name", [*FOURIER, "dct", "idct", "dst", "idst"])
def test_scipys_positional_arguments(name, anywhere):
    kind = () if name in FOURIER else (3,)
    calls = [("", ()), ("", (*kind, 7, 1, "ortho", True, 1)), ("n", ()), ("n", (*kind, (5, -1)))]
    calls += [("2", ()), ("2", ((3, 8), (2, 0), "forward"))] if name in FOURIER else []
    for suffix, args in calls:
        want = getattr(scipy.fft, name + suffix)(A.copy(), *args)
        got = getattr(xp.fft, name + suffix)(xp.asarray(A), *args)
        assert got.device == anywhere
        assert_normwise(got, want, 8 * EPS, want.dtype)


@pytest.mark.parametrize("kind", [1, 4])
def test_other_cosine_types_run_on_the_host(kind, anywhere):
    assert_same(xp.fft.idct(xp.asarray(A), kind), scipy.fft.idct(A, kind))


def test_complex_input_is_orthogonalized_like_its_parts(anywhere):
    want = scipy.fft.dct(A, orthogonalize=True) * (1 + 2j)
    assert_normwise(xp.fft.dct(xp.asarray(A * (1 + 2j)), orthogonalize=True), want, 8 * EPS)


@pytest.mark.parametrize("name", ["fftn", "rfftn", "irfftn"])
def test_a_repeated_axis_is_transformed_again_as_in_numpy(name, anywhere):
    params = {"s": (8, 5, 6), "axes": (1, 1, 2)}
    want = getattr(np.fft, name)(A, **params)
    assert_normwise(getattr(xp.fft, name)(xp.asarray(A), **params), want, 8 * EPS)


def test_out_is_filled_and_returned(anywhere):
    want, x = np.fft.fft2(A), xp.asarray(A.astype(complex))
    for out in (np.empty(A.shape, complex), xp.empty(A.shape[::-1], dtype=complex).T, x):
        assert xp.fft.fft2(x, out=out) is out
        assert_normwise(out, want, 8 * EPS)


def test_lists_and_foreign_layouts(anywhere):
    assert_same(xp.fft.rfft([1, 0, 1, 0]), np.array([2, 0, 2], complex))
    odd = np.asfortranarray(A.astype(">f8"))[::-1]
    odd.flags.writeable = False
    assert_normwise(xp.fft.fft(odd), np.fft.fft(A[::-1]), 8 * EPS, np.complex128)
    assert xp.fft.fft(xp.ones(4, dtype=xp.bfloat16)).dtype == xp.complex64


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: xp.fft.fft(x, 0), ValueError, "number of data points"),
        (lambda x: xp.fft.fft(x, -1), ValueError, "number of data points"),
        (lambda x: xp.fft.irfft(x[..., :1]), ValueError, "number of data points"),
        (lambda x: xp.fft.fft(x, 2.5), TypeError, "integer"),
        (lambda x: xp.fft.fft(x, axis=3), np.exceptions.AxisError, "fft: axis 3"),
        (lambda x: xp.fft.fft(x[0, 0, 0]), IndexError, "out of bounds"),
        (lambda x: xp.fft.fft(x, norm="unit"), ValueError, "norm must be"),
        (lambda x: xp.fft.rfft(x * 1j), TypeError, "must be real"),
        (lambda x: xp.fft.rfftn(x, axes=()), ValueError, "at least one axis"),
        (lambda x: xp.fft.fftn(x, (2, 2), (0,)), ValueError, "2 lengths"),
        (lambda x: xp.fft.fftn(x, (2,) * 4), ValueError, "4 lengths"),
        (lambda x: xp.fft.fft(x, out=x), TypeError, "cannot hold"),
        (lambda x: xp.fft.irfft(x, out=x), ValueError, "out has the shape"),
        (lambda x: xp.fft.fft(x, workers=0), ValueError, "workers"),
        (lambda x: xp.fft.dct(x, 5), ValueError, "type must be"),
        (lambda x: xp.fft.dctn(x, axes=(0, 0)), ValueError, "unique"),
    ],
)
def test_bad_calls_raise_the_same_everywhere(call, error, message, anywhere):
    with pytest.raises(error, match=message):
        call(xp.asarray(A))


def test_helpers(anywhere):
    assert_same(xp.fft.fftfreq(5, 0.1), np.fft.fftfreq(5, 0.1))
    assert_same(xp.fft.rfftfreq(6, dtype=xp.float32), np.fft.rfftfreq(6).astype(np.float32))
    x = xp.asarray(A[:3, :5])
    assert_same(xp.fft.fftshift(x), np.fft.fftshift(A[:3, :5]))
    assert_same(xp.fft.ifftshift(x, 1), np.fft.ifftshift(A[:3, :5], 1))
    assert (xp.fft.next_fast_len(1021), xp.fft.next_fast_len(77, real=True)) == (1024, 80)


def test_a_second_call_finds_its_plan_and_uploads_nothing(strict):
    x = xp.asarray(A.astype(np.float32))
    xp.fft.cache_clear()
    xp.fft.rfft2(x)
    first = xp.fft.cache_info()
    with xp.profile() as p:
        xp.fft.rfft2(x)
    second = xp.fft.cache_info()
    assert (second.misses, second.nbytes, p.bytes_to_device) == (first.misses, first.nbytes, 0)
    assert second.hits > first.hits
    xp.fft.cache_clear()
    assert xp.fft.cache_info()[:4] == (0, 0, 0, 0)


def test_the_cache_keeps_its_bound_in_threads(monkeypatch):
    def transform(n):
        with xp.config(device="sim", placement="strict"):
            got = xp.fft.fft(xp.asarray(A.astype(np.complex64)), n)
        if n == 9:
            xp.fft.cache_clear()
        assert_normwise(got, np.fft.fft(A, n), 1e-6)
        return xp.fft.cache_info().nbytes

    xp.fft.cache_clear()
    monkeypatch.setattr(PLANS, "max_bytes", 1 << 20)
    with ThreadPoolExecutor(4) as pool:
        assert 0 < max(pool.map(transform, [*range(5, 13)] * 2)) <= 1 << 20


@pytest.mark.parametrize("only", [False, True])
def test_the_scipy_backend_runs_kernels_on_ndarrays(only, strict):
    a = A.astype(np.float32)
    calls = [
        lambda: scipy.fft.fft(a, 12, workers=-1),
        lambda: scipy.fft.dctn(x=a, norm="ortho"),
        lambda: scipy.signal.fftconvolve(a, a[:2, :2]),
    ]
    for call in calls:
        with scipy.fft.set_backend(xp.fft.scipy_backend, only=only), xp.profile() as p:
            got = call()
        assert type(got) is np.ndarray
        assert {record.route for record in p.records} == {"nki"}
        assert_normwise(got, call(), 1e-6, got.dtype)


def test_the_scipy_backend_on_the_cpu_and_what_it_leaves_to_scipy():
    want = scipy.fft.fht(A, 0.1, 0.0), scipy.fft.rfft(A), scipy.fft.fft([1, 2])
    with scipy.fft.set_backend(xp.fft.scipy_backend), xp.profile() as p:
        assert_same(scipy.fft.rfft(A), want[1])
        assert [record.op for record in p.records] == ["fft.rfftn"]
        assert_same(scipy.fft.fht(A, 0.1, 0.0), want[0])
        assert_same(scipy.fft.fft(np.array([1, 2], object)), want[2])


SCIPY_ON_SIM = """
import sys
import numpy as np
import trnarray as xp
import trnarray.signal
assert "scipy" not in sys.modules
from scipy import signal
xp.set_config(device="sim", placement="device")
calls = lambda x: signal.fftconvolve(x, x), signal.hilbert, lambda x: signal.resample(x, 60)
for dtype in (np.float32, np.float64):
    a = np.random.default_rng(0).standard_normal(100).astype(dtype)
    for call in calls:
        with xp.profile() as p:
            got = call(xp.asarray(a))
        routes = [record.route for record in p.records if record.op.startswith("fft.")]
        assert got.device == "sim" and len(routes) >= 2 and set(routes) == {"nki"}, p
        error = np.linalg.norm(np.asarray(got) - call(a)) / np.linalg.norm(call(a))
        assert error < 9 * np.finfo(dtype).eps
"""


def test_scipys_own_signal_functions_run_kernels_and_importing_loads_no_scipy():
    environment = {**os.environ, "SCIPY_ARRAY_API": "1"}
    subprocess.run([sys.executable, "-c", SCIPY_ON_SIM], env=environment, check=True)
