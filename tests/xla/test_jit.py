"""Tracing to StableHLO, and running through PJRT."""

import importlib.util
import types
import warnings

import jax
import numpy as np
import pytest
from support import assert_normwise, assert_same, wide

import trnarray as xp
from tests.functions.test_standard import CALLS, operands
from trnarray._ops.elementwise.operations import UFUNCS
from trnarray._xla import jit as jit_function
from trnarray._xla import pjrt, rules
from trnarray._xla.operand import Target

DATA_DEPENDENT = ("x[x > 0]", "lib.repeat(v, k)", "lib.nonzero", "lib.unique")
SPECIAL = [0.0, -0.0, 0.5, -1.0, 1.0, 2.5, -7.25, 100.0, np.inf, -np.inf, np.nan]
WHOLE = [0, 1, -1, 2, 7, -8, 70, 127, -128]


def assert_close(got, want, ulps):
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if want.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want)
    else:
        eps = ulps * xp.finfo(want.dtype).eps
        np.testing.assert_allclose(wide(got), wide(want), rtol=eps, atol=eps)


@pytest.mark.parametrize("dtype", [np.float32, pytest.param(np.float64, marks=pytest.mark.full)])
@pytest.mark.parametrize("call", CALLS)
def test_each_function_of_the_standard_gives_its_eager_values(call, dtype):
    def function(names):
        return eval(call, {"lib": xp, **names})

    names = operands(xp, dtype)
    if call.startswith(DATA_DEPENDENT):
        with pytest.raises(TypeError, match="depends on the values"):
            xp.jit(function)(names)
        return
    with xp.profile() as p:
        got = jax.tree.leaves(xp.jit(function)(names))
    assert "compiled by XLA" in p.records[-1].reason
    want = jax.tree.leaves(function(names))
    for ours, eager in zip(got, want, strict=True):
        assert_close(ours, eager, 256)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128", "int8", "uint64", "bool"])
def test_each_ufunc_gives_its_eager_values_at_special_points(dtype, monkeypatch):
    points = np.array(SPECIAL) if dtype[0] == "f" else np.array(WHOLE).astype(dtype)
    if dtype[0] == "c":
        points = np.add.outer([0.5, -2.0, 3.0], [0.25j, -1.5j]).ravel()
    monkeypatch.setattr(Target, "doubt", lambda *args: None)  # The values must be XLA's own.
    x, y = xp.asarray(points)[:, None], xp.asarray(points)

    def call(op, x, y):
        if op.name == "pow" and dtype == "int8":
            y = y & 127
        if op.name == "reciprocal" and dtype[0] in "iub":  # What 1 / 0 gives is C's choice.
            x = x | 1
        return getattr(xp, op.name)(*(x, y)[: UFUNCS[op].nin])

    want = {}
    for op in filter(rules.is_ufunc, UFUNCS):
        try:
            with warnings.catch_warnings(action="ignore"):
                want[op] = call(op, x, y)
        except TypeError:
            with pytest.raises(TypeError):
                xp.jit(lambda x, y, op=op: call(op, x, y))(x, y)
    got = xp.jit(lambda x, y: [call(op, x, y) for op in want])(x, y)
    assert len(got) > 30
    for op, ours in zip(want, got, strict=True):
        try:
            assert_close(ours, want[op], 64)
        except AssertionError as error:
            raise AssertionError(op.name) from error


def test_reductions_see_nan():
    a = np.arange(600.0).reshape(3, 200)
    a[1, 77] = np.nan

    def extremes(x):
        return [f(x, axis=1) for f in (xp.max, xp.min, xp.argmax, xp.argmin, xp.sum)]

    for ours, eager in zip(xp.jit(extremes)(a), extremes(a), strict=True):
        assert_same(ours, eager)


def test_a_chain_lowers_to_stablehlo_and_runs():
    a, b, c = (
        xp.arange(1, m * n + 1, dtype=xp.float32).reshape(m, n) for m, n in [(2, 3), (3, 4), (4, 2)]
    )

    @xp.jit
    def chain(a, b, c):
        return xp.exp(xp.log1p(xp.sqrt(xp.abs(xp.einsum("ij,jk,kl->il", a, b, c)))))

    text = chain.lower(a, b, types.SimpleNamespace(shape=(4, 2), dtype=xp.float32)).as_text()
    for name in ("dot_general", "abs", "sqrt", "log_plus_one", "exponential"):
        assert f"stablehlo.{name}" in text
    assert_normwise(
        chain(a, b, c), [[29.495613, 32.622776], [43.871902, 48.539455]], 1e-6, np.float32
    )


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_any_layout_comes_out_in_order_on_the_inputs_device(device):
    a = np.random.default_rng(0).standard_normal((4, 90, 80))
    for values in (np.asfortranarray(a), a[::-1, ::2, 1:], a.astype(">f8")):
        got = xp.jit(lambda x: x @ x.__array_namespace__().matrix_transpose(x))(
            xp.asarray(values, device=device)
        )
        assert got.device == device
        assert_normwise(got, values @ values.mT, 1e-15, np.float64)


def test_results_are_new_and_writable():
    x = xp.jit(lambda: xp.zeros((300, 300)))()
    twice = xp.jit(lambda x: (x, x, xp.asarray(np.ones((300, 300)))))
    for result in twice(x):
        result += 1
    assert [float(y[7, 7]) for y in (x, *twice(x))] == [0, 0, 0, 1]


def test_promotion_is_numpys():
    def mixed(i, f, step):
        return [
            i + f,
            i / i,
            f * step,
            f * (step / 2),
            i.sum(),
            xp.sqrt(i),
            (i > 0) * 1.5,
            i < 2**40,
        ]

    i, f = xp.asarray([1, 2**30 + 1], dtype=xp.int32), xp.asarray([0.5, 3], dtype=xp.float32)
    for ours, eager in zip(xp.jit(mixed)(i, f, 0.1), mixed(i, f, 0.1), strict=True):
        assert_close(ours, eager, 1)


def test_writes_to_slices_and_masks():
    def update(u):
        v = xp.zeros_like(u)
        v[1:-1, ::2] = u[2:, ::2]
        v[0] += u[1]
        v.T[1][2:] = 7
        v[v > 20] = -1
        v[[0, 3], [1, 2]] = u[0, :2]
        v *= 2
        return v, v[xp.argmax(u[:, 0])]

    u = xp.arange(30.0).reshape(5, 6)
    for ours, eager in zip(xp.jit(update)(u), update(u), strict=True):
        assert_same(ours, eager)


def test_one_program_for_each_shape_and_sequence_of_steps():
    @xp.jit
    def scaled(x, factor, row=0, power=1):
        return {"y": factor * x[row] ** power, "label": "done"}

    for row, factor in enumerate([1.0, 2.0, 3.0]):
        assert scaled(xp.arange(5.0), factor, row + 1)["y"].item() == factor * (row + 1)
    assert len(scaled._programs) == 1
    assert scaled(xp.full(5, 2.0), 1.0, power=3)["y"].item() == 8
    assert scaled(xp.ones(4), 1.0)["label"] == "done"
    assert len(scaled._programs) == 3


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setitem(jit_function.__globals__, "_MAX_PROGRAMS", 2)
    double = xp.jit(lambda x: x + x)
    for n in range(1, 5):
        double(xp.ones(n))
    assert len(double._programs) == 2


def test_jax_is_left_as_it_was():
    assert xp.jit(lambda x: x + 2.0**-40)(xp.ones(1)).tolist() == [1 + 2.0**-40]
    assert jax.numpy.ones(1).dtype == np.float32


def write_input(x):
    x[0] = 1


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x[x > 0], "indexing by arrays: .*depends on the values"),
        (lambda x: xp.unique_values(x), "unique: .*depends on the values"),
        (lambda x: x if x[0] > 0 else -x, "cannot branch"),
        (lambda x: np.asarray(x), "cannot branch"),
        (lambda x: xp.median(x), "median: "),
        (lambda x: xp.sum(x, where=x > 0), "sum: it has no StableHLO"),
        (write_input, "reach an input"),
        (lambda x: x * np.ma.masked_less([1, 2, 3], 2), ""),
        (lambda x: x.view(np.int64) + 1, ""),
    ],
)
def test_what_cannot_be_traced_is_refused_with_its_line(function, words):
    with pytest.raises(TypeError, match=rf"test_jit\.py:\d+: .*{words}"):
        xp.jit(function)(xp.ones(3))


def test_sparse_work_is_refused_by_name_and_line():
    a = xp.sparse.eye_array(3)
    for name, function in [("matmul", lambda x: a @ x), ("csr_array", xp.sparse.csr_array)]:
        with pytest.raises(TypeError, match=rf"test_jit\.py:\d+: {name}: sparse arrays"):
            xp.jit(lambda x, function=function: function(x))(xp.ones((3, 3)))


def test_an_unknown_static_name_is_refused():
    with pytest.raises(ValueError, match="'axis'"):
        xp.jit(lambda x: x, static_argnames="axis")


def test_an_array_from_a_call_that_failed_has_no_values():
    kept = []
    with pytest.raises(IndexError):
        xp.jit(lambda x: kept.append(x[[5]]))(xp.ones(2))
    with pytest.raises(TypeError, match="kept beyond"):
        float(kept[0].sum())


@pytest.mark.parametrize(
    ("platform", "function", "words"),
    [
        ("neuron", lambda x: xp.astype(x, xp.float64), "astype: .*float64"),
        ("neuron", lambda x: xp.fft.fft(x), "fft.*complex64"),
        ("neuron", lambda x: xp.argmax(x), "argmax: .*int64"),
        ("neuron", lambda x: x + xp.zeros(3), "zeros: .*float64"),
        ("neuron", lambda x: xp.linalg.eigh(x), "linalg.eigh: .*lacks"),
        ("neuron", lambda x: xp.linalg.solve(x, x), "linalg.solve: .*lacks"),
        ("tpu", lambda x: xp.linalg.eigvals(x), "linalg.eigvals: .*lacks"),
    ],
)
def test_what_a_platform_lacks_is_refused(platform, function, words):
    with pytest.raises(TypeError, match=rf"test_jit\.py:\d+: {words}"):
        xp.jit(function).lower(xp.eye(3, dtype=xp.float32), platform=platform)


def test_a_neuron_program_has_no_wide_type():
    step = xp.jit(lambda x, dt: xp.roll(x, 1)[[0, 2]] @ x * (dt / 2) + xp.linalg.vector_norm(x))
    text = step.lower(xp.eye(3, dtype=xp.float32), 0.1, platform="neuron").as_text()
    assert "xf32>" in text
    assert not any(name in text for name in ("f64>", "xi64>", "<i64>"))
    with pytest.raises(TypeError, match="float64"):
        step.lower(xp.eye(3), 0.1, platform="neuron")


def test_each_wrong_plugin_has_its_own_error(monkeypatch, tmp_path):
    text = tmp_path / "notes.so"
    text.write_text("not a library")
    for value, error, words in [
        ("", ValueError, "TRNARRAY_PJRT_PLUGIN is empty"),
        (str(tmp_path / "missing.so"), FileNotFoundError, "no such file"),
        (str(text), OSError, "cannot be loaded"),
        (np.linalg._umath_linalg.__file__, ValueError, "GetPjrtApi"),
    ]:
        monkeypatch.setenv("TRNARRAY_PJRT_PLUGIN", value)
        with pytest.raises(error, match=words):
            xp.jit(lambda x: x)(xp.ones(1))


def test_a_plugins_own_client_runs_the_program(monkeypatch, tmp_path):
    """A second CPU client, which JAX does not know of, stands in for what a plugin would give."""
    client = pjrt.xla_client.make_cpu_client()
    monkeypatch.setattr(pjrt, "_client", lambda path: client)
    (tmp_path / "plugin.so").touch()
    double = xp.jit(lambda x: x + x, plugin=tmp_path / "plugin.so")
    assert double(xp.arange(3.0)).tolist() == [0, 2, 4]
    assert len(client.live_executables()) == 1


def test_without_jax_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"pip install .*xla"):
        xp.jit(abs)
