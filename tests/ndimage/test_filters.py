"""The filters agree with SciPy, in kernels: under `strict` any work on the host is an error."""

import inspect

import numpy as np
import pytest
import scipy.ndimage
from support import assert_same, device_only, resident

import trnarray as xp
from trnarray import ndimage

pytestmark = pytest.mark.usefixtures("strict")

MODES = [
    "reflect",
    "constant",
    "nearest",
    "mirror",
    "wrap",
    "grid-mirror",
    "grid-constant",
    "grid-wrap",
]
CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 1], [0, 0, 1]], bool)
EPS = 2.0**-23


def sample(shape, dtype):
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind in "iu":
        most = min(np.iinfo(dtype).max, 2**40)
        return rng.integers(max(np.iinfo(dtype).min, -most), most, shape, dtype)
    return (rng.random(shape) < 0.7) if dtype.kind == "b" else rng.normal(size=shape).astype(dtype)


def both(name, a, *args, **kwargs):
    x = resident(a)
    with xp.profile() as p:
        got = getattr(ndimage, name)(x, *args, **kwargs)
        xp.synchronize()
    assert p.launches
    assert {record.route for record in p.records} == {"nki"}
    with np.errstate(all="ignore"):
        return np.asarray(got), getattr(scipy.ndimage, name)(a, *args, **kwargs)


def agree(name, a, *args, **kwargs):
    """Only float32 sums and means of floats may differ from SciPy's, by their roundings."""
    got, want = both(name, a, *args, **kwargs)
    is_rounded = want.dtype == np.float32 or (want.dtype == np.float64 and "uniform" in name)
    if not is_rounded or name.startswith(("m", "grey", "white", "black")):
        assert_same(got, want)
        return
    size = max(np.abs(x[np.isfinite(x)].astype(float)).max() for x in (a, want))
    np.testing.assert_allclose(got, want, 0, 3 * np.finfo(want.dtype).eps * size, strict=True)


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_extends_as_scipys(mode):
    a, options = sample((7, 37), np.int16), {"mode": mode, "cval": -3}
    agree("correlate1d", a, [1, 2, -3, 4], 1, origin=-2, **options)
    agree("convolve1d", a[:3], np.arange(12), 0, origin=3, **options)  # Longer than the axis.
    agree("convolve", a, np.arange(12).reshape(4, 3), origin=(1, -1), **options)
    agree("maximum_filter", a[:1], (4, 5), origin=(-2, 1), **options)
    agree("uniform_filter", sample((9, 5), float), 4, **options)


DTYPES = ["uint8", "int16", "int32", "uint32", "int64", "float32", "float64"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("gaussian_filter", (0.5,)),
        ("uniform_filter", ((11, 2),)),
        ("correlate", ([[0.3, 0, -1], [0.1, 1, 0.7]],)),
        ("sobel", (0,)),
        ("laplace", ()),
        ("minimum_filter", ((3, 13),)),
        ("maximum_filter", (None, CROSS)),
    ],
)
def test_every_dtype_gives_scipys_result(name, args, dtype):
    agree(name, sample((19, 23), dtype), *args)


@pytest.mark.parametrize(
    "shape", [(1,), (70_001,), (301, 517), (5, 9000), (33, 20, 3), (3, 4, 2, 5, 3, 4)]
)
def test_any_shape_and_number_of_axes(shape):
    a = sample(shape, np.float32)
    agree("gaussian_filter", a, 1.0, mode="mirror")
    agree("correlate", a, np.full((2,) * a.ndim, 0.5**a.ndim), mode="constant", cval=0.3)


@pytest.mark.parametrize(
    "name",
    ["grey_erosion", "grey_dilation", "grey_opening", "grey_closing",
     "morphological_gradient", "white_tophat", "black_tophat"],
)  # fmt: skip
def test_flat_morphology(name):
    a = sample((12, 3, 15), np.uint8)
    agree(name, a, size=(2, 4), axes=(2, 0), origin=(0, 1))
    agree(name, a, footprint=CROSS, axes=(0, 2), origin=(-1, 1), mode="constant", cval=9)


def test_axes_modes_and_orders_go_with_their_axes():
    a = sample((10, 11, 12), np.float32)
    agree(
        "gaussian_filter", a, (1, 2), (1, 0), mode=("wrap", "nearest"), radius=(2, 5), axes=(2, 0)
    )
    agree("gaussian_filter1d", a, 1.5, 1, 2, truncate=2)
    agree("convolve", a, np.arange(6).reshape(2, 3), origin=(1, -1), axes=(-1, 1))
    agree("prewitt", a, 1, mode=["wrap", "constant", "mirror"], cval=2)
    agree("gaussian_laplace", a, 0.7, axes=(0, 2), truncate=3)
    agree("gaussian_gradient_magnitude", a, 0.7)
    agree("minimum_filter1d", a, 4, -2, origin=1)
    agree("minimum_filter", sample((20, 9), bool), 2)


def test_long_windows_take_several_steps():
    agree("gaussian_filter1d", sample((150, 40), np.float32), 20, 0)
    agree("gaussian_filter1d", sample((300,), np.float32), 20, order=1)
    agree("gaussian_filter1d", sample((50,), np.uint8), 3)
    agree("uniform_filter1d", sample((90, 70), np.uint16), 171, 0)
    agree("maximum_filter", sample((40, 50), np.float32), footprint=np.tri(13))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nan_and_infinities_reach_only_their_windows(dtype):
    a = sample((21, 30), dtype)
    a[0, 0], a[9, 9], a[9, 11], a[20, 25] = np.nan, np.inf, -np.inf, np.inf
    agree("gaussian_filter", a, 0.5)
    agree("sobel", a)  # A zero among the weights of one axis meets them,
    agree("correlate", a, CROSS)  # and one among those of all does not.
    agree("minimum_filter", a, footprint=CROSS)
    agree("correlate1d", a, [1, 1, 1], mode="constant", cval=np.nan)
    agree("maximum_filter", np.nan_to_num(a, posinf=np.inf, neginf=-np.inf), 3)


@pytest.mark.parametrize("name", ["uniform_filter", "maximum_filter"])
def test_scipy_answers_where_it_carries_a_nan_along_the_line(name):
    a = sample((9, 30), np.float32)
    a[4, 4] = np.nan
    with pytest.raises(xp.PlacementError, match="whole line"):
        getattr(ndimage, name)(resident(a), 3)
    with xp.config(placement="device"):
        assert_same(getattr(ndimage, name)(resident(a), 3), getattr(scipy.ndimage, name)(a, 3))


def test_float32_differences_keep_their_digits_and_their_range():
    smooth = (1000 + np.sin(np.arange(400) / 9)).astype(np.float32)
    np.testing.assert_allclose(*both("gaussian_filter1d", smooth, 2, order=1), 1e-6, 1e-8)
    assert_same(*both("laplace", smooth))
    assert_same(*both("laplace", np.full(9, -3.4e38, np.float32)))
    np.testing.assert_allclose(*both("uniform_filter", np.full(9, -3.4e38, np.float32)), EPS)


def test_fast_precision_reaches_only_float64_results():
    with xp.config(precision="fast"):
        got, want = both("gaussian_filter1d", sample((50,), float), 1)
        assert 0 < np.abs(got - want).max() < 1e-12
        agree("gaussian_filter1d", np.arange(50, dtype=np.uint8).repeat(8), 0.6)


def test_flat_integers_are_truncated_as_in_scipy():
    agree("gaussian_filter1d", np.arange(256, dtype=np.uint8).repeat(12), 1.1)


def test_a_constant_that_the_dtype_cannot_hold():
    agree("correlate1d", sample((30,), np.uint8), [1, 2, 1], mode="constant", cval=-2.5)
    agree("minimum_filter", sample((6, 7), np.int8), 3, output=float, mode="constant", cval=0.5)


def test_outputs_are_dtypes_views_numpy_arrays_or_the_input():
    a = sample((14, 17), np.uint8)
    agree("gaussian_filter", a, 0.5, output=np.float32)
    agree("sobel", a, output="float64")
    want = scipy.ndimage.sobel(a)
    x, base, theirs = device_only(a), xp.zeros((17, 28), xp.uint8), np.empty_like(a)
    for output in (base[:, ::2].T, theirs, x):
        assert ndimage.sobel(x, output=output) is output
        assert_same(output, want)
    assert not np.asarray(base)[:, 1::2].any()


def test_views_and_complex_numbers():
    a = sample((16, 21), np.float64)
    got = ndimage.laplace(resident(a)[::-2, 3:].T)
    assert_same(got, scipy.ndimage.laplace(a[::-2, 3:].T))
    assert got.flags.c_contiguous
    agree("convolve1d", a + 1j * a[::-1], [1, 0.5], mode="constant", cval=1 - 2j)
    assert ndimage.gaussian_filter(xp.zeros((0, 4)), 1).shape == (0, 4)


@pytest.mark.parametrize(
    ("name", "args", "options", "error"),
    [
        ("correlate1d", ([1, 2],), {"origin": 1}, ValueError),
        ("gaussian_filter", ([1, 2, 3],), {}, RuntimeError),
        ("uniform_filter", (), {"mode": "edge"}, RuntimeError),
        ("sobel", (2,), {}, np.exceptions.AxisError),
        ("maximum_filter", (), {}, RuntimeError),
    ],
)
def test_errors_are_scipys(name, args, options, error):
    with pytest.raises(error):
        getattr(ndimage, name)(xp.ones((4, 4)), *args, **options)


def test_a_gaussian_is_one_launch_and_its_weights_are_data():
    with xp.config(values=False):
        x = resident(np.zeros((300, 200), np.float32))
        with xp.profile() as p:
            for sigma in (1.9, 2, 2.1):
                ndimage.gaussian_filter(x, sigma)
    assert (p.launches, p.programs) == (3, 1)


def test_every_name_has_scipys_parameters():
    assert set(ndimage.__all__) == set(scipy.ndimage.__all__)
    for name in ndimage.__all__:
        ours, theirs = (
            inspect.signature(getattr(x, name)).parameters for x in (ndimage, scipy.ndimage)
        )
        assert [(p.name, p.kind, p.default) for p in ours.values()] == [
            (p.name, p.kind, p.default) for p in theirs.values()
        ]


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_the_host_answers_the_other_names_and_writes_their_outputs(device):
    a = sample((9, 11), np.float32)
    with xp.config(device=device, placement="auto"):
        x, output, distances = xp.asarray(a), xp.empty(a.shape, xp.float32), xp.empty(a.shape)
        assert ndimage.median_filter(x, 3, None, output) is output
        assert_same(output, scipy.ndimage.median_filter(a, 3))
        ndimage.distance_transform_edt(x > 0, distances=distances)
        assert_same(distances, scipy.ndimage.distance_transform_edt(a > 0))
        labels, count = ndimage.label(x > 0)
        assert (labels.device, count) == (device, scipy.ndimage.label(a > 0)[1])
        assert ndimage.find_objects(labels) == scipy.ndimage.find_objects(np.asarray(labels))
        assert_same(
            ndimage.gaussian_filter(a.astype(">f4"), 1), scipy.ndimage.gaussian_filter(a, 1)
        )


@pytest.mark.parametrize("key", [np.s_[:], np.s_[::-1]])
@pytest.mark.parametrize(
    "call",
    [
        lambda lib, x, out: lib.laplace(x, out),
        lambda lib, x, out: lib.white_tophat(x, 3, output=out),
        lambda lib, x, out: lib.gaussian_gradient_magnitude(x, 1, out),
        lambda lib, x, out: lib.maximum_filter1d(x, 3, output=out),
    ],
)
def test_an_output_over_the_input_gives_scipys_result(call, key):
    a = np.random.default_rng(0).random((30, 40), np.float32)
    with xp.config(device="sim", placement="device"):
        x = xp.array(a)
        call(ndimage, x, x[key])
    call(scipy.ndimage, a, a[key])
    np.testing.assert_array_equal(np.asarray(x), a)
