"""Results lie in memory as NumPy's do, since `ravel("K")`, `reshape` and views depend on it."""

import numpy as np
import pytest

import trnarray as xp

CALLS = """
a + 1; a * b; np.sqrt(a); np.where(a > 1, a, b); np.clip(a, 1, 2); a.astype("f8"); a.copy("K");
np.copy(a); np.zeros_like(a); np.full_like(a, 2); np.full_like(a, b);
np.empty_like(a, shape=(2, 3, 4));
a.sum(0); a.max(1); a.cumsum(0); a.std(2); np.nansum(a, 0); a.argmax(0); np.diff(a, axis=0);
np.gradient(a, axis=1); np.concatenate([a, a]); np.stack([a, a]); np.roll(a, 1, 0); np.pad(a, 1);
np.tile(a, 2); np.repeat(a, 2, 0); np.sort(a, 0); np.argsort(a, 0); np.median(a, 0);
np.isin(a, b); np.digitize(a, v); np.searchsorted(v, a); np.interp(a, v, v);
np.select([a > 1], [a]);
a[i]; a[:, i]; a[..., i]; a[i, :, i]; a[:, i, i]; v[k]; a[a[..., 0] > 1]; a[:, a[0] > 1];
np.take(a, i, 1); np.take(v, k); np.take_along_axis(a, k, 0); np.compress([1, 0, 1], a, 1);
m @ m; a @ a; a @ m; m @ v; np.dot(a, m); np.tensordot(a, m, 1); np.outer(v, v);
np.kron(m, m); np.cov(m);
np.fft.fft(a); np.fft.ifft(a, axis=0); np.fft.rfft(a, 8); np.fft.irfft(a); np.fft.fft2(a);
np.fft.rfftn(a); np.fft.fftshift(a);
np.linalg.inv(m); np.linalg.solve(m, m); np.linalg.cholesky(m); np.linalg.qr(m); np.linalg.svd(m);
np.linalg.eigh(m); np.linalg.pinv(m); np.linalg.lstsq(m, m)[0]; np.linalg.matrix_power(m, 3);
np.linalg.norm(a, axis=0); np.triu(a); np.vecdot(a, b);
np.linalg.inv(a); np.linalg.solve(a, a)
"""
LAYOUTS = {"row-major": (0, 1, 2), "column-major": (2, 1, 0), "mixed": (1, 2, 0)}


def laid_out(values, axes):
    axes = [axis for axis in axes if axis < values.ndim]
    return values.transpose(axes).copy().transpose(np.argsort(axes))


def order(x):
    if isinstance(x, tuple):
        return [order(part) for part in x]
    return [axis for axis in np.argsort([-abs(n) for n in x.strides]).tolist() if x.shape[axis] > 1]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_results_have_numpys_memory_order(anywhere, layout):
    rng = np.random.default_rng(0)
    a, m = rng.random((3, 4, 4), np.float32) + np.eye(4, dtype="f4") * 4, rng.random((4, 4), "f4")
    given = {
        "a": a + rng.random(a.shape, "f4"),
        "b": a,
        "m": m @ m.T + np.eye(4, dtype="f4"),
        "v": np.arange(4, dtype="f4"),
        "i": np.array([2, 0]),
        "k": rng.integers(3, size=a.shape),
    }
    theirs = {name: laid_out(x, LAYOUTS[layout]) for name, x in given.items()}
    ours = {name: xp.array(x) for name, x in theirs.items()}
    wrong = []
    for call in map(str.strip, CALLS.split(";")):
        got, want = eval(call, {"np": xp, **ours}), eval(call, {"np": np, **theirs})
        if order(got) != order(want):
            wrong.append(f"{call}: {order(got)}, not {order(want)}")
    assert not wrong, "\n".join(wrong)
