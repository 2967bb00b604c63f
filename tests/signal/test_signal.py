"""`trnarray.signal` against torch's short-time transforms and SciPy's `welch`."""

import numpy as np
import pytest
import scipy.signal
import torch
from support import assert_normwise, assert_same, resident

import trnarray as xp
from trnarray import signal

A = np.random.default_rng(0).standard_normal((2, 500)).astype(np.float32)
TOLERANCE = 16 * np.finfo(np.float32).eps


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"hop_length": 23, "win_length": 51, "normalized": True},
        {"center": False, "onesided": False},
        {"n_fft": 45, "pad_mode": "constant"},
        {"pad_mode": "replicate"},
        {"pad_mode": "circular", "hop_length": 64},
    ],
    ids=str,
)
def test_short_time_transforms_match_torch(params, anywhere):
    params = {"n_fft": 64} | params
    window = torch.hamming_window(params.get("win_length", params["n_fft"]))
    want = torch.stft(torch.from_numpy(A), window=window, return_complex=True, **params)
    got = signal.stft(xp.asarray(A), window=window.numpy(), **params)
    assert_normwise(got, want.numpy(), TOLERANCE, np.complex64)
    params.pop("pad_mode", None)
    for length in (None, 333):
        back = signal.istft(got, window=window.numpy(), length=length, **params)
        theirs = torch.istft(want, window=window, length=length, **params)
        assert_normwise(back, theirs.numpy(), TOLERANCE, np.float32)


def test_the_default_window_is_hann_and_complex_signals_come_back(anywhere):
    z = A[0] + 1j * A[1].astype(np.float64)
    spectra = signal.stft(xp.asarray(z), 32)
    window = torch.hann_window(32, dtype=torch.float64)
    assert_normwise(spectra, torch.stft(torch.from_numpy(z), 32, window=window).numpy(), 1e-14)
    back = signal.istft(spectra, 32, length=600, return_complex=True)
    assert_normwise(back[:500], z, 1e-14, np.complex128)
    assert_same(back[520:], np.zeros(80, complex))


@pytest.mark.parametrize(
    ("a", "params"),
    [
        (A, {}),
        (A.T, {"axis": 0, "fs": 50, "nperseg": 61, "noverlap": 9, "nfft": 75}),
        (A + np.arange(500.0), {"nperseg": 64, "detrend": "linear", "scaling": "spectrum"}),
        (A, {"window": ("tukey", 0.3), "nperseg": 40, "average": "median", "detrend": False}),
        (A, {"window": np.hamming(50), "return_onesided": False, "detrend": lambda x: x - 1}),
        (A[0] + 1j * A[1], {"nperseg": 100, "return_onesided": False}),
        ((100 * A).astype(np.int16), {"nperseg": 32}),
    ],
)
def test_welch_matches_scipy(a, params, anywhere):
    frequencies, want = scipy.signal.welch(a, **params)
    got = signal.welch(xp.asarray(a), **params)
    assert {part.device for part in got} == {anywhere}
    assert_normwise(got[0], frequencies, 1e-15, np.float64)
    assert_normwise(got[1], want, TOLERANCE if want.dtype == np.float32 else 1e-12, want.dtype)


def test_welch_shortens_its_segments_with_a_warning():
    with pytest.warns(UserWarning, match="nperseg=256 is greater"):
        assert signal.welch(A[:, :100])[1].shape == (2, 51)


def test_signals_stay_on_the_device(strict):
    a = np.tile(A, 40)
    x = resident(a)
    with xp.profile() as p:
        back = signal.istft(signal.stft(x, 256), 256, length=a.shape[1])
        _, power = signal.welch(x, detrend="linear")
    assert p.bytes_to_host < a.nbytes / 20
    assert_normwise(back, a, TOLERANCE)
    assert_normwise(power, scipy.signal.welch(a, detrend="linear")[1], TOLERANCE)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: signal.stft(A, 64, 0), "hop_length >= 1"),
        (lambda: signal.stft(A, 64, window=np.ones(32)), "shape"),
        (lambda: signal.stft(A, 1024), "needs 513 samples"),
        (lambda: signal.stft(A, 512, center=False), "fewer than n_fft"),
        (lambda: signal.stft(A, 64, pad_mode="wrap"), "pad_mode"),
        (lambda: signal.stft(A * 1j, 64, onesided=True), "one-sided"),
        (lambda: signal.istft(signal.stft(A, 64), 32), "frequencies"),
        (lambda: signal.istft(signal.stft(A, 64, 64), 64, 64), "under no window"),
        (lambda: signal.welch(A, noverlap=256), "noverlap < nperseg"),
        (lambda: signal.welch(A, window=np.ones(600)), "does not fit"),
        (lambda: signal.welch(A, detrend="cubic"), "detrend"),
        (lambda: signal.welch(A, average="mode"), "average"),
    ],
)
def test_bad_calls_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
