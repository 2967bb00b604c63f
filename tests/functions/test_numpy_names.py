"""NumPy's further names and arguments. Each case is a line of a script, run on both libraries."""

import numpy as np
import numpy_examples
import pytest
from support import assert_same, device_only

import trnarray as xp

COMPOSED = """
np.dot(a, v)
np.dot(t, a.T)
np.dot(a, t.transpose(0, 2, 1))
np.dot(2, a)
np.inner(t, a)
np.inner(v, v)
np.inner(v[0], t)
np.vdot(z, a)
np.outer(a, v)
np.trace(t, 1, 1, 2)
np.kron(a, v)
np.kron(t, a)
np.cross(a[:, :3], v[:3])
np.matvec(t, v)
np.vecmat(z[0], a.T)
np.cumsum(a)
np.cumprod(a, 1)
np.ptp(a, 0)
np.nansum(n, 1)
np.nanprod(n, 0)
np.nancumsum(n, 1)
np.nancumprod(n)
np.nanmax(n, 0), np.nanmin(n, 1), np.nanmax(n), np.nanmin(i)
np.nanmean(n, 0), np.nanmean(n), np.nanmean(i)
np.nanvar(n, 0, ddof=2), np.nanstd(n, 1, keepdims=True), np.nanvar(z)
np.average(a, 1, v), np.average(a, weights=a), np.average(i, 0, i[:, 0] + 1)
np.cov(a), np.cov(a, rowvar=False, bias=True), np.cov(v, v * v), np.cov(v), np.cov(z)
np.corrcoef(a), np.corrcoef(z), np.corrcoef(v)
np.trapezoid(a, v), np.trapezoid(t, dx=0.5, axis=1), np.trapezoid(a, a * a, axis=0)
np.gradient(a, 0.5), np.gradient(t, 2.0, 3.0, axis=(0, 2)), np.gradient(v)
np.fabs(-a), np.rint(a * 9), np.exp2(a), np.radians(a), np.degrees(a)
np.fmax(n, a), np.fmin(n, 0.5), np.fmax(np.nan, n), np.fmin(i, 3)
np.divmod(i, 3)
np.angle(z), np.angle(-a, deg=True), np.sinc(a - a[0, 0])
np.isposinf(n), np.isneginf(n), np.isreal(z), np.iscomplex(a)
np.nan_to_num(1 / (a - a[0, 0]) + n, nan=2.0, neginf=-5.0)
np.isclose(n, n), np.isclose(n, n, equal_nan=True), np.isclose(i, 3), np.isclose(0.5, a, atol=0.2)
np.allclose(a, a + 1e-9), np.array_equal(n, n), np.array_equal(n, n, True), np.array_equal(a, v)
np.polyval(v, a), np.polyval([1, 2], a)
np.diag(v), np.diag(v, 2), np.diag(v, -3), np.diag(a, 1)
np.pad(a, 1), np.pad(a, ((0, 2), (3, 1)), constant_values=7)
np.vstack([a, v]), np.hstack([a, a]), np.dstack([a, a]), np.column_stack([v, a.T])
np.append(a, v), np.array([v, v]), a.flatten("F"), a.T.copy(), np.ravel(t.T, "K")
np.add.reduce(a), np.maximum.reduce(a, 1), np.add.accumulate(a), np.subtract.outer(v, a)
"""
OTHERS = """
np.sum(a, 0, where=a > 0.5, initial=1), np.max(a, initial=5), np.std(a, 1, ddof=1)
a.all(where=False), a.mean(where=a > 0.5)
np.linspace(0, 1, 5, retstep=True), np.linspace(start=v, stop=2, num=3, axis=1), np.arange(stop=3)
np.eye(2, M=3, k=1), np.zeros_like(a, shape=2), np.full((2, 4), v, order="F"), np.array(1, ndmin=2)
np.meshgrid(v, a, sparse=True), np.meshgrid(v, v[:2], copy=False)
np.reshape(t, (4, -1), order="F"), a.reshape(2, 6), t.transpose(1, 0, 2), t.swapaxes(0, -1)
np.take(v, [5, -9], mode="wrap"), np.take(v, []), np.where(a > 0.5)
np.clip(a, a_min=0.3, a_max=None), a.clip(max=v)
np.concatenate([i, i], dtype=float), np.sort(a, 0, "quicksort"), a.argsort(kind="stable")
np.array_split(v, 3), np.split(t, [1, 3], -1), np.hsplit(a, 2), np.rot90(t, 3, (2, 0))
np.r_[v, 0, 1:3], np.c_[v, v], np.mgrid[:2, 0:1:3j], np.ogrid[: i[0, 2]], a[np.ix_([0], [1, 2])]
np.minimum.accumulate(a, 1), np.add.reduceat(v, [0, 2]), np.hypot.reduce(v), np.modf(a * 5)
np.vectorize(lambda x, y: max(x, y))(a, 0.5), np.apply_along_axis(np.sum, 1, a)
np.histogram(a, 3), np.unique(i % 3, return_counts=True), np.percentile(a, [10, 50], axis=0)
np.gradient(v, v * v, edge_order=2), np.pad(a, 1, "reflect"), np.cov(a, fweights=[1, 2, 1, 1])
a.flat[5], a.T.flat[1:9:2], a.flat[[1, 2]], list(a.T.flat), a.item(5), a.item(1, 2), a.view("u1")
a[[0, 2], 1:], a[a > 0.5], t[..., [True, False, True, True]], t[0, :, [1, 2]], v[i[0, 1]], v[[]]
i / 2, i**2, (i > 1) * 2.5, np.sqrt(i), i @ v, divmod(i, 5), -7 % (i + 1), 3 in i
"""
WRITES = """
np.put(a, [0, 5], 9)
np.putmask(a, a > 0.5, 0)
np.place(a, a > 0.5, [1, 2])
np.put_along_axis(a, i[:, :1] % 4, 7, 1)
np.fill_diagonal(a[:, 1:], 0)
np.copyto(a, v)
np.copyto(a, 3, where=i > 4)
np.add.at(v, [0, 0, 2], 1)
np.nan_to_num(n, copy=False)
np.median(a, 0, v)
np.cbrt(a, a)
np.modf(t[0] * 5, out=(a, n))
np.add(a, 1, out=a, where=i > 4)
np.sum(a, 0, out=v)
np.take(a, [0, 1, 2, 3], out=v)
np.dot(a.T, a[:, 0], out=v)
a.sort(0); v[::-1].sort()
a.T.flat[::5] = 2; n.flat[::5] += 1; v.flat = [1, 2]
z.real = 1; z.imag *= 2; v.fill(3)
a.ravel()[1] = 5; a.T.ravel()[2] = 5; a.flatten()[3] = 5
np.split(a, 2, 1)[1][...] = 0; np.flipud(n)[0] = 1; np.atleast_3d(v)[0, 1] = 4
np.trim_zeros(i[0])[0] = 50; np.real_if_close(v)[0] = 2
a.shape = (2, 6); a[1] = 0
"""


def variables(library, dtype=np.float32):
    rng = np.random.default_rng(0)
    a, n, t, v = (rng.random(shape).astype(dtype) for shape in [(3, 4), (3, 4), (2, 3, 4), 4])
    n[0, 1] = n[:, 3] = np.nan
    arrays = {"a": a, "n": n, "t": t, "v": v, "z": a + 1j * t[0], "i": np.arange(12).reshape(3, 4)}
    if library is xp:
        arrays = {name: device_only(values) for name, values in arrays.items()}
    return arrays


def assert_alike(got, want, device):
    if isinstance(want, tuple | list):
        assert type(got) is type(want)
        for parts in zip(got, want, strict=True):
            assert_alike(*parts, device)
    elif isinstance(want, np.ndarray | np.generic):
        assert (got.device, xp.isscalar(got)) == (device, np.isscalar(want))
        tolerance = 1e-5 if want.dtype.kind in "fc" else 0
        np.testing.assert_allclose(np.asarray(got), want, tolerance, tolerance / 10, strict=True)
    else:
        assert type(got) is type(want) and got == want


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("line", (COMPOSED + OTHERS).replace("\n\n", "\n").strip().splitlines())
def test_values_are_numpys(anywhere, line):
    want = eval(line, {"np": np, **variables(np)})
    assert_alike(eval(line, {"np": xp, **variables(xp)}), want, anywhere)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("line", COMPOSED.strip().splitlines())
def test_numpys_own_functions_stay_in_trnarray(auto, line):
    want = eval(line, {"np": np, **variables(np, np.float64)})
    if "np.array(" not in line:  # That one is how an array leaves.
        assert_alike(eval(line, {"np": np, **variables(xp, np.float64)}), want, "sim")


@pytest.mark.parametrize("library", [xp, np])
@pytest.mark.parametrize("line", WRITES.strip().splitlines())
def test_writes_reach_the_array(anywhere, line, library):
    ours, theirs = variables(xp), variables(np)
    exec(line, {"np": library}, ours)
    exec(line, {"np": np}, theirs)
    for name, want in theirs.items():
        assert_alike(ours[name].copy(), want, anywhere)


def test_hosted_names_are_recorded_and_strict_refuses_them(auto):
    x = xp.arange(5.0)
    with xp.profile() as p:
        xp.sort_complex(x)
    assert [(record.op, record.route) for record in p.records] == [("sort_complex", "host")]
    with xp.config(placement="strict"), pytest.raises(xp.PlacementError, match="sort_complex"):
        xp.sort_complex(x)


def test_questions_about_an_array_move_no_data(strict):
    x = device_only(np.ones((300, 300)))
    with xp.profile() as p:
        assert (np.shape(x), np.ndim(x), np.size(x, 0)) == ((300, 300), 2, 300)
        assert np.isrealobj(x) and np.shares_memory(x, x.T) and np.result_type(x, 1j) == "c16"
    assert (p.records, p.bytes_to_host) == ([], 0)


def test_layouts(anywhere):
    x = xp.zeros((2, 3), order="F")
    assert xp.isfortran(x) and xp.asfortranarray(x) is x
    assert xp.ascontiguousarray(x).flags.c_contiguous and x.copy().flags.c_contiguous
    assert xp.isfortran(x.copy("A")) and xp.isfortran(xp.ones((2, 3)).astype(int, "F"))
    assert xp.isfortran(xp.require(x.copy(), requirements="F"))
    assert xp.array([1]).base is None and xp.shares_memory(x[1].base, x)
    with pytest.raises(ValueError, match="order"):
        xp.zeros(2, order="Z")


def test_numpy_dispatch_reaches_every_namespace(anywhere):
    a = xp.asarray([[2.0, 0.0], [0.0, 4.0]])
    results = [
        np.sin(a),
        np.linalg.solve(a, a),
        np.einsum("ij", a),
        np.fft.fft(a),
        np.float64(2) * a,
        np.eye(2) @ a,
    ]
    results += [np.emath.sqrt(-a), np.zeros(2, like=a), np.sum(a=a), np.add(a, a, order="C")]
    assert all(isinstance(x, xp.Array) and x.device == anywhere for x in results)
    total = plain = np.ones((2, 2))
    total += a
    assert total is plain and plain[1, 1] == 5
    assert type(np.atleast_1d(a)) is np.ndarray
    windows = np.lib.stride_tricks.sliding_window_view(a[0], 1, subok=False)
    a[0, 0] = 3
    assert windows[0, 0] == 3


def test_numpy_keeps_what_we_cannot_hold(anywhere):
    x = xp.asarray([0, 2])
    assert_same(np.where(x > 0, "yes", "no"), ["no", "yes"])
    assert_same(np.take(np.array(["a", "b", "c"]), x), ["a", "c"])
    days = np.datetime64("2026-01-01") + x * np.timedelta64(1, "D")
    assert_same(days, np.array(["2026-01-01", "2026-01-03"], "M8[D]"))
    masked = np.ma.array([1, 1], mask=[True, False])
    for result in (x + masked, masked + x, np.add(x, masked)):
        assert result.tolist() == [None, 3]


def test_assertions_take_our_arrays(anywhere):
    x = xp.arange(3.0)
    xp.testing.assert_equal({"x": x}, {"x": [0, 1, 2]})
    with pytest.raises(AssertionError, match="Mismatched elements: 2"):
        xp.testing.assert_allclose(x, 2 * x)


@pytest.mark.parametrize(
    ("device", "placement"),
    [
        ("cpu", "auto"),
        *(pytest.param("sim", p, marks=pytest.mark.full) for p in ("auto", "device")),
    ],
)
def test_the_examples_in_numpys_docstrings_give_numpys_values(device, placement):
    known = numpy_examples.DIFFERENCES | (numpy_examples.FREE if placement == "device" else {})
    with xp.config(device=device, placement=placement):
        found = [
            (verdict, name, source)
            for name, doc in numpy_examples.docstrings()
            for verdict, source, *_ in numpy_examples.verdicts(name, doc, known)
        ]
    assert [one[1:] for one in found if one[0] == numpy_examples.WRONG] == []
    assert sum(one[0] == numpy_examples.SAME for one in found) > 2900
