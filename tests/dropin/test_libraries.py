"""A script's arrays go to other libraries and come back."""

import pytest
from dropin_support import assert_same_result, executed

import trnarray as xp

ARRAYS = """
import io, numpy as np
rng = np.random.default_rng(0)
x, y, table = rng.normal(size=80), np.linspace(1, 2, 80), rng.normal(size=(80, 3))
mask, labels, square = x > 0, rng.integers(0, 3, 80), rng.normal(size=(12, 12))
"""
CASES = {
    "pandas selects": """
import pandas as pd
frame = pd.DataFrame({"x": x, "label": labels}, index=y)
frame["z"] = x * 2
frame.loc[mask, "z"] = y[mask]
series = pd.Series(x)
result = [
    np.array(part) for part in (
        frame[mask], frame.loc[mask], frame.iloc[mask], frame.iloc[labels], frame.take(labels),
        series[mask], series.where(mask, y), series.isin(x), series.groupby(labels).mean(),
        frame.groupby([labels, mask]).agg(np.mean), pd.DataFrame(table), pd.Index(x),
        series + x, x + series, x > series, np.maximum(x, series), series @ table, x @ frame,
        pd.cut(x, 3).codes + series, pd.crosstab(labels, mask), series.reindex(labels),
        frame.assign(w=y), pd.MultiIndex.from_arrays([labels, labels]).to_frame(),
        pd.to_datetime(labels, unit="D"), pd.DataFrame([x, y]), series.apply(np.sqrt),
        pd.DataFrame.from_dict({"a": x}, orient="index"),
        pd.DataFrame({"a": list(table)}).a.explode().astype(float),
    )
] + [pd.unique(labels), pd.isna(x), pd.factorize(labels), pd.to_numeric(x), x[series > 0]]
""",
    "xarray": """
import xarray as xr
field = xr.DataArray(table, {"t": y}, ("t", "k"))
both = xr.Dataset({"a": (("t", "k"), table), "b": ("t", x)}, {"t": y})
both["c"] = "t", x * y
result = [type(field.data), type(both.a.data), type(both.c.data),
    bytes(both.to_netcdf(engine="scipy"))] + [
    part.values for part in (
        field * table, table * field, field.isel(t=labels), field[mask], field.sel(t=y),
        field.interp(t=y), field.rolling(t=3).mean(), both.b.where(mask), field.copy(data=table),
        field.reduce(np.mean, "t"), xr.apply_ufunc(lambda v: np.roll(v, 1), field),
    )
]
""",
    "matplotlib": """
from matplotlib.figure import Figure
figure = Figure(dpi=20)
a, b, c = figure.subplots(3)
a.plot(y, table), a.scatter(y, x, 9 * y, c=labels), a.errorbar(y, x, y)
a.fill_between(y, x, where=mask)
b.imshow(square), b.contourf(square), b.quiver(square, square), b.pcolormesh(square)
c.boxplot([x, y]), c.tricontour(x, y, y)
result = [c.hist(x)[0], c.hist2d(x, y)[0]]
figure.savefig(picture := io.BytesIO(), format="raw")
result.append(picture.getvalue())
""",
    "scikit-learn": """
from sklearn import cluster, linear_model, metrics, model_selection, tree
parts = model_selection.train_test_split(table, labels, random_state=0)
result = [
    *parts, list(model_selection.ParameterGrid({"alpha": y}))[3]["alpha"],
    cluster.KMeans(2, random_state=np.random.RandomState(0)).fit_predict(table),
    tree.DecisionTreeClassifier(random_state=0).fit(table, labels, y).predict(table),
    linear_model.Lasso(0.1).fit(table, x).coef_, metrics.confusion_matrix(labels, labels[::-1]),
    model_selection.cross_val_score(linear_model.Ridge(), table, x), metrics.roc_auc_score(mask, y),
]
""",
    "h5py": """
import h5py
with h5py.File(io.BytesIO(), "w") as file:
    file["x"], file.attrs["y"] = x, y
    stored = file.create_dataset("table", data=table, compression="gzip")
    stored[:, 0] = y
    file["x"].read_direct(into := np.zeros(80))
    result = [file["x"][mask], file["x"][np.arange(70)], stored[()], file.attrs["y"], into,
        y * file["x"]]
""",
    "scipy": """
import scipy
from scipy import integrate, interpolate, optimize, signal, sparse, spatial, special, stats
from scipy.sparse.linalg import LinearOperator, cg, factorized, splu
A = sparse.diags([y + 2, y[1:], y[1:]], [0, 1, -1]).tocsc() + sparse.eye(80)
result = [
    signal.lfilter(*signal.butter(2, 0.25), x), splu(A).solve(x), factorized(A)(x), A * x, x * A,
    A.multiply(x).toarray(), A[mask][:, labels].toarray(),
    sparse.coo_array((x, (labels, labels))).toarray(),
    cg(LinearOperator((80, 80), lambda v: np.ones(80) * (A @ v)), x),
    integrate.solve_ivp(lambda t, u: -y * u, (0, 1), x, method="BDF").y,
    integrate.odeint(lambda u, t: -y * u, x, [0, 1]), interpolate.CubicSpline(y, x)(y),
    optimize.minimize(lambda u: (((u - x) ** 2).sum(), 2 * (u - x)), y, jac=True,
        method="L-BFGS-B").x,
    optimize.fsolve(lambda u: y * u - x, y),
    optimize.curve_fit(lambda t, a: a * np.exp(y), y, x)[0],
    spatial.cKDTree(table).query(table, 2), spatial.Delaunay(table).find_simplex(table),
    special.erf(x), special.logsumexp(x), stats.norm.rvs(size=80, random_state=rng),
    stats.norm.pdf(x),
    stats.binned_statistic(y, x, np.mean)[0], scipy.linalg.blas.daxpy(x, y), y,
    scipy.ndimage.gaussian_filter(square, 1, output=square), square,
]
""",
    "numpy's other arrays": """
masked = np.ma.masked_less(x, 0)
table.flat[table.ravel() > 0] = 1
class Unit(np.ndarray): pass
days = np.datetime64("2026-01-01") + labels
result = [
    (y * masked).filled(), (masked * y).filled(), np.ma.array(x, mask=mask).sum(), days,
    table.flat[np.ones(240, bool)], list(x.flat), np.array(x.flat), x.flat > 0, x.flat.copy(),
    np.where(mask, "yes", "no"), np.array(["a", "b", "c"])[labels], x == None, x.astype(str),
    type(x.view(Unit) + y).__name__, np.asarray(np.matrix(square) * square), x.astype(">f8"),
    np.rec.fromarrays([x, y]).f1, np.vectorize(abs)(x), x.astype(np.float16).sum(),
    np.polynomial.Polynomial.fit(y, x, 2).coef, np.r_[x, 1], x.view("S8")[:2],
    x.astype(object).sum(),
]
""",
    "python's own": """
import copy, ctypes, functools, hashlib, json, numbers, pickle, statistics
@functools.singledispatch
def kind(value): return "other"
kind.register(np.ndarray, lambda value: "array")
ctypes.memset(table.ctypes.data, 0, 8)
file = io.BytesIO()
np.savez(file, x=x)
stored = pickle.dumps([x, rng, np.zeros, np.linalg.norm])
result = [
    kind(x), hashlib.sha256(x).digest(), json.dumps([x.sum(), x[0]]), table, b"trnarray" in stored,
    pickle.loads(stored)[0], copy.deepcopy(x), statistics.fmean(x), sorted(x), [1.0] * 80 + x,
    isinstance(labels.argmax(), numbers.Integral), repr(x), f"{x}", dict(zip(labels, y))[0],
    np.load(io.BytesIO(file.getvalue()))["x"],
    [n for n in dir(np.ndarray) if n[0] != "_" and not hasattr(table, n)],
    hasattr(x, "to_numpy"), hasattr(x, "matvec"), list(reversed(x)), type(x) == np.ndarray,
]
""",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
def test_a_library_gives_what_it_gives_under_python(case, every_array_ours):
    assert isinstance(executed(ARRAYS)["x"], xp.Array)
    assert_same_result(ARRAYS + CASES[case])


def test_a_library_sees_what_a_kernel_wrote_and_the_reverse():
    code = """
        import pandas as pd
        x = np.arange(100.0) * 2
        series = pd.Series(x, copy=False)
        x += 1
        series.iloc[0] = 50
        result = series.to_numpy().copy(), x * 2
    """
    with xp.config(device="sim", placement="device"), xp.profile() as profile:
        assert_same_result(code)
    assert profile.launches >= 2
