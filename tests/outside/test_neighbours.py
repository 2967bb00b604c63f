"""Other libraries take our arrays."""

import io

import numpy as np
import pytest
from support import assert_same

import trnarray as xp


@pytest.fixture(params=["cpu", "sim"], autouse=True)
def device(request, _default_settings):
    with xp.config(device=request.param):
        yield request.param


def test_matplotlib():
    from matplotlib.figure import Figure

    x = xp.linspace(0.1, 1, 8)
    grid = xp.outer(x, x)
    figure = Figure(figsize=(2, 2))
    axes = figure.subplots()
    (line,) = axes.plot(x, xp.sin(x))
    axes.scatter(x, x, c=x, s=10 * x)
    axes.errorbar(x, x, yerr=x / 9)
    axes.bar(x, x)
    axes.fill_between(x, x, 2 * x, where=x > 0.5)
    axes.contourf(x, x, grid)
    axes.pcolormesh(*xp.meshgrid(x, x), grid)
    axes.quiver(x, x, grid, grid)
    axes.boxplot(grid)
    axes.axhline(x.mean())
    image = axes.imshow(grid, vmax=grid.max())
    counts, *_ = axes.hist(x, bins=2)
    axes.set_xlim(x.min(), x.max())
    figure.savefig(io.BytesIO(), format="raw")
    assert_same(line.get_xydata()[:, 0], x)
    assert_same(image.get_array(), grid)
    assert counts.tolist() == [4, 4]


def test_pandas():
    import pandas as pd

    x = xp.arange(4.0)
    frame = pd.DataFrame({"x": x, "group": x > 1})
    assert list(frame.dtypes) == [np.float64, np.bool_]
    assert frame.groupby("group").x.sum().tolist() == [1, 5]
    assert (frame.x + x).tolist() == (x + frame.x).tolist() == [0, 2, 4, 6]
    assert pd.DataFrame(x.reshape(2, 2)).shape == (2, 2)
    assert_same(x[frame.group], [2.0, 3.0])
    assert_same(xp.mean(frame.x), 1.5)


def test_xarray_keeps_the_type(device):
    import xarray as xr

    values = np.arange(12.0).reshape(3, 4)
    ours, theirs = (xr.DataArray(data, dims=("y", "x")) for data in (xp.asarray(values), values))
    for call in (
        lambda a: (a - a.mean("x")).std("y"),
        lambda a: a.where(a > 3).sum("y"),
        lambda a: a.rolling(x=2).mean(),
        lambda a: xr.concat([a, np.sin(a)], "y").T.isel(x=[0, 2]),
        lambda a: a.cumsum("x").diff("y"),
    ):
        got = call(ours).data
        assert isinstance(got, xp.Array) and got.device == device
        np.testing.assert_allclose(np.asarray(got), call(theirs).data, atol=1e-14)


def test_einops(device):
    import einops.array_api

    import trnarray.einops  # noqa: F401

    values = np.arange(12.0).reshape(3, 4)
    x = xp.asarray(values)
    for library in (einops, einops.array_api):
        for got, want in [
            (library.rearrange(x, "a b -> (b a)"), values.T.ravel()),
            (library.reduce(x, "a b -> b", "mean"), values.mean(0)),
            (library.repeat(x, "a b -> (2 a) b"), np.tile(values, (2, 1))),
            (library.pack([x, x], "a *")[0], np.hstack([values, values])),
        ]:
            assert got.device == device and isinstance(got, xp.Array)
            assert_same(got, want)


@pytest.mark.parametrize(
    "method", ["BFGS", "L-BFGS-B", "CG", "SLSQP", "TNC", "Newton-CG", "trust-constr"]
)
def test_scipy_minimize(method):
    from scipy import optimize

    centre = xp.asarray([1.0, -2.0])
    result = optimize.minimize(
        lambda p: xp.sum((p - centre) ** 2), xp.zeros(2), (), method, lambda p: 2 * (p - centre)
    )
    assert xp.allclose(result.x, centre, atol=1e-4)


def test_scipy_solvers():
    from scipy import integrate, optimize

    t = xp.linspace(0, 1, 9)
    y = 2 * xp.exp(-3 * t)
    fitted, _ = optimize.curve_fit(lambda t, a, b: a * xp.exp(-b * t), t, y)
    assert xp.allclose(fitted, [2, 3])
    fit = optimize.least_squares(lambda p: p[0] * xp.exp(-p[1] * t) - y, xp.ones(2))
    assert xp.allclose(fit.x, [2, 3])
    assert xp.allclose(optimize.root(lambda p: xp.exp(p) - y, xp.zeros(9)).x, xp.log(y))
    assert optimize.brentq(xp.cos, 0, 2) == pytest.approx(np.pi / 2)
    assert integrate.quad(xp.sin, 0, xp.pi)[0] == pytest.approx(2)
    path = integrate.solve_ivp(lambda _, u: -3 * xp.asarray(u), (0, 1), y[:1], t_eval=t, rtol=1e-8)
    assert xp.allclose(path.y[0], y, rtol=1e-4)


def test_scipy_sparse_takes_a_matrix():
    from scipy.sparse import csr_array, linalg

    values = np.diag(np.arange(1.0, 7)) + 0.1j * np.eye(6, k=1)
    a, b = xp.asarray(values), xp.ones(6)
    for solve in (linalg.gmres, linalg.lsqr):
        assert xp.allclose(a @ solve(a, b)[0], b, atol=1e-4)
    assert xp.allclose(a.real @ linalg.cg(a.real, b)[0], b, atol=1e-4)
    assert linalg.eigsh(a.real, 1)[0] == pytest.approx([6])
    assert linalg.svds(a.real, 1)[1] == pytest.approx([6])
    assert xp.allclose(csr_array(values) @ b, values.sum(1))


def test_a_torch_tensor_of_bfloat16_is_taken_like_any_other():
    import torch

    tensor = torch.tensor([1.5, -2.0], dtype=torch.bfloat16)
    assert_same(xp.asarray(tensor), np.array([1.5, -2.0], xp.bfloat16))
    assert_same(xp.sum(tensor), np.array(-0.5, xp.bfloat16))


def test_from_dlpack_does_not_let_a_gpu_copy_when_told_not_to():
    class OnGpu:
        def __dlpack_device__(self):
            return (2, 0)

        def __dlpack__(self, *, copy=None, **options):
            if copy is False:
                raise BufferError("a copy is needed")
            return np.ones(2).__dlpack__(**options)

    assert_same(xp.from_dlpack(OnGpu()), np.ones(2))
    with pytest.raises(BufferError, match="a copy is needed"):
        xp.from_dlpack(OnGpu(), copy=False)


def test_an_operator_is_handed_to_an_operand_that_has_only_array_ufunc():
    class Other:
        def __array_ufunc__(self, ufunc, method, *inputs):
            return ufunc.__name__

    assert xp.ones(2) + Other() == np.ones(2) + Other() == "add"
