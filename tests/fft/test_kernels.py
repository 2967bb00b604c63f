"""The device route of the Fourier transforms: accuracy, range, layouts, launches and time."""

import numpy as np
import pytest
import scipy.fft
from support import assert_same, resident

import trnarray as xp
from trnarray.fft import _lengths, _passes, _recipes
from trnarray.sim._unknowns import assume

pytestmark = pytest.mark.usefixtures("strict")

COMPLEX = [np.complex64, np.complex128]
# One stage, a butterfly, two and three stages, passes, and convolutions within a tile and beyond.
LENGTHS = [1, 2, 3, 127, 128, 129, 131, 250, 1000, 2310, 6063, 20_000]
LONG = [
    4096,
    4099,
    8192,
    10_007,
    10_240,
    16_384,
    3**10,
    65_537,
    127**2 * 4,
    10**6,
    2**20 + 7,
    2**22,
]


def noise(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def error(name, a, x=None, **params):
    """The relative L2 error of the worst first-axis slice, in eps, against long double."""
    with xp.profile() as p:
        got = np.asarray(getattr(xp.fft, name)(xp.asarray(a) if x is None else x, **params))
    assert p.launches
    assert {record.route for record in p.records} == {"nki"}
    reference = getattr(scipy.fft, name)
    want = reference(a.astype(np.result_type(a.dtype, np.longdouble)), **params)
    assert (got.shape, got.real.dtype) == (want.shape, a.real.dtype)
    assert got.dtype.kind == want.dtype.kind
    misses, sizes = (np.linalg.norm(v.reshape(len(v), -1), axis=1) for v in (got - want, want))
    return float((misses / sizes).max() / np.finfo(got.dtype).eps)


def bound(n):
    return 6 if _lengths.is_smooth(n) else 12


def check_length(n, dtype, rows):
    z = noise((rows, n), dtype, n)
    assert error("fft", z) <= bound(n)
    assert error("rfft", z.real.copy()) <= bound(n)
    assert error("irfft", z[:, : n // 2 + 1], n=n) <= bound(n)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("n", LENGTHS)
def test_each_method_is_accurate(n, dtype):
    check_length(n, dtype, 2)


@pytest.mark.parametrize("n", [4099, 10_007])
def test_long_complex64_convolutions_are_accurate(n):
    check_length(n, np.complex64, 2)


@pytest.mark.full
@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("first", range(1, 513, 64))
def test_every_length_to_512_is_accurate(first, dtype):
    for n in range(first, first + 64):
        check_length(n, dtype, 2)


@pytest.mark.full
@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("n", LONG)
def test_long_transforms_are_accurate(n, dtype):
    check_length(n, dtype, 1)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
@pytest.mark.parametrize("n", [12, 131, 256])
def test_directions_and_norms(n, norm, dtype):
    z = noise((2, n), dtype)
    for name in ("ifft", "hfft", "irfft"):
        assert error(name, z, n=n, norm=norm) <= bound(n)
    for name in ("fft", "rfft", "ihfft"):
        assert error(name, z.real, norm=norm) <= bound(n)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("n", [100, 131, 1024])
def test_tones_impulses_and_offsets_are_accurate(n, dtype):
    z = noise((4, n), np.complex128) * 1e-9
    z += [np.ones(n), np.exp(6j * np.pi * np.arange(n) / n), np.eye(n)[1], -2 * np.eye(n)[0]]
    assert error("fft", z.astype(dtype)) <= bound(n)


@pytest.fixture(params=["", "all"], ids=["likely", "unlikely"])
def either_chip(request):
    """Whichever way the chip settles what is unknown, such as subnormals in a matmul."""
    with assume(request.param):
        yield


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("n", [60, 131, 1000, 12_000])
def test_rows_at_the_ends_of_the_range_keep_their_digits(n, dtype, either_chip):
    info, z = np.finfo(dtype), noise((3, n), np.complex128)
    scales = np.array([[info.tiny], [1], [info.max / (8 * n**0.5)]], np.float64)
    assert error("fft", (z * scales).astype(dtype)) <= bound(n)
    scales = np.array([[info.tiny * 2 * n**0.5], [1], [info.max / 8]], np.float64)
    assert error("ifft", (z * scales).astype(dtype)) <= bound(n)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_exact_results_are_exact(dtype):
    info = np.finfo(dtype)
    least, eps = info.smallest_subnormal, info.eps
    pairs = [(0, 0), (1, -1), (3 * least, least), (info.tiny, -least), (1, -4 * eps), (2, 4 * eps)]
    pairs += [(info.max / 2, info.max / 4), (info.max, info.max), (1 - eps, eps)]
    z = np.array(pairs, dtype)
    with np.errstate(over="ignore"):
        want = np.stack([z.real.sum(1), z.real[:, 0] - z.real[:, 1]], axis=1)
    tolerance = 1.01 * eps if dtype == np.complex64 else 0
    np.testing.assert_allclose(np.asarray(xp.fft.fft(xp.asarray(z))).real, want, rtol=tolerance)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(("n", "rows"), [(8, 700), (131, 5), (300, 5)])
def test_a_nan_stays_in_its_own_row(n, rows, bad, dtype):
    z = noise((rows, n), dtype)
    z[2, 3] = bad
    for name, a, axis in [("fft", z, 1), ("rfft", z.real.T.copy(), 0), ("irfft", z, 1)]:
        y = np.asarray(getattr(xp.fft, name)(xp.asarray(a), axis=axis))
        assert np.flatnonzero(~np.isfinite(y).all(axis)).tolist() == [2]


@pytest.mark.parametrize("n", [4, 15, 64, 132, 180])
@pytest.mark.parametrize("bad", [np.nan, -np.inf, 3e38])
def test_short_rows_that_share_a_partition_keep_their_nans_and_overflows(n, bad):
    z = noise((2048, n), np.complex64)
    z[2] = bad
    for name, a in [("fft", z), ("rfft", z.real.copy()), ("irfft", z[:, : n // 2 + 1].copy())]:
        y = np.asarray(getattr(xp.fft, name)(xp.asarray(a), n, norm="ortho"))
        assert np.flatnonzero(~np.isfinite(y).all(1)).tolist() == [2]
        want = getattr(scipy.fft, name)(a[:2], n, norm="ortho")
        np.testing.assert_allclose(y[:2], want, atol=1e-5)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("n", [10, 11, 130, 262, 6 * 3**7])
def test_end_bins_have_no_imaginary_part(n, dtype):
    z = noise((n // 2 + 1,), dtype)
    ends = [0] if n % 2 else [0, -1]
    z.imag[ends] = 0
    x = xp.fft.irfft(xp.asarray(z), n)
    z.imag[ends] = np.nan
    assert_same(xp.fft.irfft(xp.asarray(z), n), x)
    assert not np.asarray(xp.fft.rfft(x)).imag[ends].any()


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("seed", range(8))
def test_any_view_axes_and_lengths(seed, dtype):
    rng = np.random.default_rng(seed)
    a = noise(tuple(rng.permutation([rng.integers(3, 9), rng.integers(3, 24), 290])), dtype)
    key = tuple(slice(rng.integers(2), None, rng.choice([1, 1, 2])) for _ in range(3))
    order, flip = rng.permutation(3).tolist(), seed % 4 == 3
    views = [m[key].transpose(order)[:: -1 if flip else 1] for m in (a, resident(a))]
    axes = tuple(rng.permutation(3)[:2].tolist())
    s = tuple(max(2, views[0].shape[axis] + int(rng.integers(-3, 4))) for axis in axes)
    name = ["fftn", "irfftn", "rfftn"][seed % 3]
    views = [m.real for m in views] if name == "rfftn" else views
    assert error(name, *views, s=s, axes=axes) <= 12


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((1100, 40), 1), ((40, 1100), 0), ((70, 9, 129), 1), ((12_000, 3), 0), ((12_000, 17), 0)],
)
def test_batches_of_any_shape(shape, axis):
    z = noise(shape, np.complex64)
    for name, a in [("fft", z), ("rfft", z.real.copy()), ("irfft", z)]:
        assert error(name, a[None], axis=axis + 1) <= 6


@pytest.mark.parametrize("dtype", COMPLEX)
def test_large_passes_repeat_one_program_and_split_their_twiddles(dtype, monkeypatch, request):
    monkeypatch.setattr(_passes, "_MAX_INSTRUCTIONS", 100 if dtype == np.complex64 else 1000)
    monkeypatch.setattr(_recipes, "_WHOLE_TWIDDLES", {False: 0, True: 0})
    request.addfinalizer(xp.fft.cache_clear)
    xp.fft.cache_clear()
    with xp.profile() as p:
        assert error("fft", noise((2, 1 << 16), dtype)) <= 6
    assert p.launches >= 2 * p.programs


def test_empty_arrays_and_other_dtypes():
    assert xp.fft.rfft(xp.zeros((0, 8), dtype=xp.float32)).shape == (0, 5)
    assert_same(xp.fft.fft(xp.zeros((2, 0)), n=3), np.zeros((2, 3), complex))
    for dtype in (np.bool_, np.int16, np.int64, np.float16):
        a = np.array([1, 0, 1, 1], dtype)
        assert_same(xp.fft.fft(xp.asarray(a)), scipy.fft.fft(a))
        assert_same(xp.fft.irfft(xp.asarray(a[:3])), scipy.fft.irfft(a[:3]))


def test_direction_norm_and_offset_compile_nothing():
    x = resident(noise((9, 200), np.complex64))
    with xp.profile() as p:
        xp.fft.fft(x[:4])
        xp.fft.ifft(x[5:], norm="ortho")
    assert (p.launches, p.programs) == (2, 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("kind", [2, 3])
@pytest.mark.parametrize("name", ["dct", "dst", "idct", "idst"])
def test_cosine_and_sine_transforms(name, kind, dtype):
    a = noise((3, 20), dtype)
    for params in [{}, {"norm": "ortho", "n": 150}]:
        assert error(name, a, type=kind, **params) <= 6
    assert error(name, a.real, type=kind, norm="forward", orthogonalize=True) <= 6
    assert error(f"{name}n", a[None], type=kind, s=(1, 2, 7), norm="ortho") <= 6


def timed(name, shape, dtype):
    with xp.config(values=False):
        x = xp.asarray(np.empty(shape, dtype), copy=False)
        with xp.profile() as p:
            getattr(xp.fft, name)(x)
    assert not p.bytes_to_host
    return p.kernel_seconds, p.launches


def test_modelled_time_of_batches():
    seconds, launches = timed("fft", (1024, 4096), np.complex64)
    assert (seconds <= 0.35e-3, launches) == (True, 1)
    for n, factor in [(1000, 2), (2310, 2), (4099, 8)]:
        assert timed("fft", (1024, n), np.complex64)[0] / n <= factor * seconds / 4096
    assert timed("rfft", (1024, 4096), np.float32)[0] <= 0.65 * seconds
    assert timed("fft", (256, 4096), np.complex128)[0] <= 2.4e-3


def test_a_real_plane_takes_two_launches_each_way():
    assert timed("rfft2", (2048, 2048), np.float32)[1] == 2
    assert timed("irfft2", (2048, 1025), np.complex64)[1] == 2


@pytest.mark.full
def test_modelled_time_of_large_transforms():
    assert timed("fft", (1 << 24,), np.complex64)[0] <= 5e-3
    assert timed("fftn", (256, 256, 256), np.complex64)[0] <= 4e-3


@pytest.mark.parametrize("shape", [(1, 1000), (7, 64)])
def test_no_rule_of_the_back_end_is_broken_at_odd_sizes(strict, shape):
    a = np.random.default_rng(0).standard_normal((*shape, 2)).view(np.complex128)[..., 0]
    np.testing.assert_allclose(np.asarray(xp.fft.fft(xp.asarray(a))), np.fft.fft(a), atol=1e-12)
