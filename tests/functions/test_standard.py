"""The standard's functions give NumPy's values, also for strided and reversed arguments."""

import numpy as np
import pytest
from support import wide

import trnarray as xp
from trnarray._ops.elementwise.operations import UFUNCS

# Each call is evaluated with `lib` as NumPy and as trnarray. x and y are 3 x 6 x 6, v is a vector,
# k holds indices, and h is positive definite.
CALLS = """
lib.round(7 * x); lib.clip(x, -0.5, 0.25); lib.real(x + 1j * y); lib.imag(x + 1j * y)
lib.where(x > y, x, y); lib.astype(9 * x, lib.int32); lib.tril(x, k=1); lib.triu(x, k=-2)
lib.arange(2, 20, 3); lib.linspace(1, 2, 7, endpoint=False); lib.eye(3, 5, k=1)
lib.full((2, 3), 1.5); lib.ones_like(x); lib.zeros_like(k); lib.full_like(x, 3)
lib.meshgrid(v, v[:4]); lib.meshgrid(v, v[:4], v[:2], indexing='ij'); lib.take(x, k, axis=1)
lib.take_along_axis(x, lib.argsort(y), axis=-1); x[1, k]; x[..., None, -2::-2]; x[x > 0]; x @ y
x @ v; lib.tensordot(x, y, axes=((1, 0), (2, 0))); lib.vecdot(x, y, axis=-2); x.mT
lib.broadcast_arrays(x, v); lib.concat([x, y], axis=1); lib.concat([x, v], axis=None)
lib.expand_dims(x, axis=(0, -1)); lib.flip(x, axis=(0, 2)); lib.moveaxis(x, 0, -1)
lib.permute_dims(x, (2, 0, 1)); lib.repeat(v, k); lib.reshape(x, (-1, 9)); lib.roll(x, 5)
lib.roll(x, (1, -2), axis=(0, 2)); lib.squeeze(x[:1], axis=0); lib.stack([x, y], axis=-2)
lib.tile(v, (2, 3)); lib.unstack(x, axis=1); lib.argmax(x, axis=1); lib.argmin(x)
lib.count_nonzero(k); lib.nonzero(x > 1); lib.searchsorted(lib.sort(v), x, side='right')
lib.isin(k, k[:2], invert=True); lib.unique_all(k); lib.unique_counts(k); lib.unique_inverse(k)
lib.sort(x, axis=1); lib.argsort(k, stable=True)
lib.cumulative_sum(x, axis=1, include_initial=True); lib.cumulative_prod(v); lib.max(x, axis=(0, 2))
lib.min(x, axis=1, keepdims=True); lib.mean(x, axis=0); lib.prod(x, axis=1); lib.sum(x)
lib.std(x, axis=1, correction=1); lib.var(x, axis=(1, 2)); lib.all(x > -1, axis=2)
lib.any(x > 1, axis=0); lib.diff(x, n=2, axis=1, prepend=y); lib.fft.fft(x, n=7, axis=1)
lib.fft.ifft(x + 1j * y, norm='ortho'); lib.fft.rfft(x, n=5); lib.fft.irfft(x + 1j * y, n=9)
lib.fft.hfft(x + 1j * y, norm='forward'); lib.fft.ihfft(x, axis=0)
lib.fft.fftn(x, s=(4, 5), axes=(2, 0)); lib.fft.ifftn(x + 1j * y); lib.fft.rfftn(x, axes=(0, 1))
lib.fft.irfftn(x + 1j * y); lib.fft.fftfreq(5, d=0.1); lib.fft.rfftfreq(6); lib.fft.fftshift(x)
lib.fft.ifftshift(x, axes=0); lib.linalg.cholesky(h); lib.linalg.cholesky(h, upper=True)
lib.linalg.cross(x, y, axis=-3); lib.linalg.det(h); lib.linalg.diagonal(x, offset=1)
lib.linalg.eigvalsh(h); lib.linalg.eigh(h).eigenvalues; lib.sort(abs(lib.linalg.eigvals(h)))
lib.sort(abs(lib.linalg.eig(h).eigenvalues)); lib.linalg.inv(h); lib.linalg.matrix_norm(x, ord=2)
lib.linalg.matrix_norm(x); lib.linalg.matrix_power(h, -2); lib.linalg.matrix_rank(x[:, :4])
lib.linalg.outer(v, v[:2]); lib.linalg.pinv(h[:, :4]); abs(lib.linalg.qr(h).R)
lib.linalg.slogdet(h); lib.linalg.solve(h, y); lib.linalg.solve(h, v); lib.linalg.svd(x).S
lib.linalg.svdvals(x[:, 2:]); lib.linalg.trace(x, offset=-1)
lib.linalg.vector_norm(x, axis=(0, 2), ord=3); lib.linalg.vector_norm(v)
"""
CALLS = [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")]


def operands(lib, dtype):
    rng = np.random.default_rng(0)
    x, y, v = (rng.standard_normal(s).astype(dtype) for s in [(3, 6, 12), (6, 6, 3), (6,)])
    h = x @ x.mT + 12 * np.eye(6, dtype=dtype)
    x, y, v, h, k = map(lib.asarray, (x, y, v, h, [3, 0, 5, 3, 1, 0]))
    return {"x": x[:, :, ::2], "y": lib.permute_dims(y, (2, 0, 1)), "v": v[::-1], "h": h, "k": k}


def evaluate(call, lib, dtype):
    result = eval(call, {"lib": lib, **operands(lib, dtype)})
    return [np.asarray(part) for part in (result if isinstance(result, tuple) else [result])]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("call", CALLS)
def test_values_are_numpys(anywhere, call, dtype):
    for ours, theirs in zip(evaluate(call, xp, dtype), evaluate(call, np, dtype), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        bound = 64 * np.finfo(dtype).eps * np.abs(wide(theirs)).max()
        np.testing.assert_allclose(wide(ours), wide(theirs), rtol=0, atol=bound)


@pytest.mark.parametrize("name", sorted(op.name for op in UFUNCS if hasattr(np, op.name)))
def test_each_elementwise_function_is_numpys_of_that_name(name):
    theirs = getattr(np, name)
    dtype = np.float64 if any(loop.startswith("d") for loop in theirs.types) else np.int64
    operands = np.array([[0.25, 1.5, -3.0, 7.0], [2.0, 1.5, 4.0, 1.0]]).astype(dtype)[: theirs.nin]
    with np.errstate(all="ignore"):
        got = getattr(xp, name)(*map(xp.asarray, operands))
        np.testing.assert_array_equal(np.asarray(got), theirs(*operands), strict=True)


@pytest.mark.parametrize("stable", [True, False])
def test_descending_sorts(anywhere, stable):
    x = xp.asarray([1.0, 3.0, -0.0, 3.0, 0.0, 2.0])
    assert xp.sort(x, descending=True, stable=stable).tolist() == [3, 3, 2, 1, 0, 0]
    assert xp.argsort(x, descending=True).tolist() == [1, 3, 5, 0, 2, 4]
    assert xp.signbit(xp.sort(x, descending=True))[-2:].tolist() == [True, False]


@pytest.mark.parametrize("shape", [(7,), (1 << 20,), (700, 777)])
@pytest.mark.parametrize("low", [-3, 0])
def test_a_sort_keeps_zeros_of_both_signs_in_order(shape, low):
    rng = np.random.default_rng(0)
    a = rng.uniform(low, 3 + low, shape)
    a.reshape(-1)[:7] = [0.0, -0.0, np.nan, 0.0, -0.0, -0.0, 0.0]
    for values in (a, a + 1j):
        assert np.asarray(xp.sort(values)).tobytes() == np.sort(values, stable=True).tobytes()
