"""Faults that users of accelerator array libraries have met, reduced to small inputs.

Expected values come from NumPy or from mathematics. Each case runs on the CPU, and on the model
both by cost and wherever a kernel exists.
"""

import contextvars
import threading

import numpy as np
import pytest
from support import assert_normwise, assert_same, wide

import trnarray as xp

pytestmark = pytest.mark.usefixtures("anywhere")

EPS32 = float(np.finfo(np.float32).eps)
EPS64 = float(np.finfo(np.float64).eps)


def put(a):
    """A trnarray array that shares no memory with `a`."""
    return xp.asarray(np.array(a))


def assert_each_close(got, want, tol, dtype):
    got, want = np.asarray(got), wide(want)
    assert got.shape == want.shape and got.dtype == dtype
    err = np.abs(wide(got) - want) / np.abs(want)
    assert np.all(err <= tol), f"relative errors {err} exceed {tol:.3g}"


def orthogonal(rng, n):
    return np.linalg.qr(rng.standard_normal((n, n)))[0]


def outcome_within(seconds, call):
    """What `call` returns or raises; fails if it does neither in time."""
    box = []

    def run():
        try:
            box.append(call())
        except Exception as exc:
            box.append(exc)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    thread.start()
    thread.join(seconds)
    assert box, f"no answer after {seconds} s"
    return box[0]


def test_float32_matmul_keeps_float32_digits():
    """Silent precision loss: a float32 product computed in a narrower format."""
    rng = np.random.default_rng(101)
    a = rng.standard_normal((130, 257)).astype(np.float32)
    b = rng.standard_normal((257, 67)).astype(np.float32)
    want = wide(a) @ wide(b)
    assert_normwise(put(a) @ put(b), want, 16 * EPS32, np.float32)
    assert_normwise(put(a) @ put(b[:, 0]), want[:, 0], 16 * EPS32, np.float32)


def test_float64_keeps_its_range_and_digits():
    """Silent precision loss: float64 given only the range or the digits of float32."""
    rng = np.random.default_rng(102)
    a, b = rng.standard_normal((40, 150)), rng.standard_normal((150, 33))
    for ea, eb in [(0, 0), (400, 100), (-450, -200), (600, -600)]:
        got = put(np.ldexp(a, ea)) @ put(np.ldexp(b, eb))
        assert_normwise(got, np.ldexp(a @ b, ea + eb), 64 * EPS64, np.float64)
    x = put([1.0, 1.0 + EPS64, 3e200, 4e200, 0.0, 5e-200])
    assert_same(x[1::2] > x[::2], [True, True, True])
    assert_same(x == 4e200, [False, False, False, True, False, False])


def test_32_bit_words_are_exact():
    """Integers through floats: products, shifts and masks lose their low bits."""
    words = np.array([2**24 + 1, 2**31 - 3, 2**31 + 5, 0xABCDEF13, 2**32 - 1], np.uint32)
    other = np.array([0x9E3779B9, 77, 0xFFFFFFFB, 2**24 + 3, 2**32 - 1], np.uint32)
    w, o = put(words), put(other)
    assert_same(w ^ o, words ^ other)
    assert_same(w >> 3, words >> 3)
    assert_same((w & 0xFFFF) * (o >> 16), (words & 0xFFFF) * (other >> 16))
    full = xp.astype(w, xp.uint64) * xp.astype(o, xp.uint64)
    assert_same(
        full, np.array([int(p) * int(q) for p, q in zip(words, other, strict=True)], np.uint64)
    )


def test_int64_division_and_remainder_are_exact():
    """Integers through floats: quotient and remainder wrong beyond 2**24, 2**31 or 2**53."""
    values = [2**24 + 1, 2**31 + 11, -(2**40) - 7, 2**53 + 1, -(2**62) - 3, 2**63 - 1]
    x = xp.asarray(values, dtype=xp.int64)
    for d in (7, -13, 2**32 + 15):
        assert_same(x % d, np.array([v % d for v in values], np.int64))
        assert_same(x // d, np.array([v // d for v in values], np.int64))


def test_extrema_see_nan_and_infinity():
    """Special values: max, min and their arg forms skip a NaN or mishandle an infinity."""
    a = np.random.default_rng(105).standard_normal((6, 261)).astype(np.float32)
    a[0, 0] = a[1, 128] = a[2, 260] = a[3, 200] = np.nan
    a[3, 7] = a[4, 259] = np.inf
    a[5, :] = -np.inf
    x = put(a)
    assert_same(xp.max(x, axis=1), a.max(axis=1))
    assert_same(xp.min(x, axis=1), a.min(axis=1))
    assert np.asarray(xp.argmax(x, axis=1)).tolist() == [0, 128, 260, 200, 259, 0]
    assert_same(xp.maximum(x, xp.zeros_like(x)), np.maximum(a, np.float32(0)))


def test_subnormals_are_not_flushed():
    """Special values: results and operands below the smallest normal become zero."""
    for dtype in (np.float32, np.float64):
        a = np.finfo(dtype).smallest_normal * np.array([1.0, -1.5, 3.0], dtype)
        with np.errstate(under="ignore"):
            small = put(a) * 0.125
            assert_same(small, a * dtype(0.125))
            assert_same(small != 0, [True, True, True])
            assert_same(small * 8.0, a)


def test_complex_modulus_far_from_one():
    """Complex by textbook formula: re**2 + im**2 overflows or underflows on the way."""
    unit = np.array([3 + 4j, -5 + 12j, 8 - 15j, -20 - 21j])
    for ctype, rtype, e in [(np.complex64, np.float32, 90), (np.complex128, np.float64, 700)]:
        tol = 16 * float(np.finfo(rtype).eps)
        for k in (e, -e):
            z = put((unit * 2.0**k).astype(ctype))
            assert_each_close(xp.abs(z), np.array([5, 13, 17, 29]) * 2.0**k, tol, rtype)
            assert_each_close(xp.sqrt(z), np.sqrt(unit) * 2.0 ** (k // 2), tol, ctype)
            assert_each_close(xp.log(z), np.log(unit) + k * np.log(2.0), tol, ctype)


def test_signed_zero_picks_the_side_of_a_branch_cut():
    """Complex by textbook formula: the sign of a zero imaginary part is ignored."""
    for ctype, eps in [(np.complex64, EPS32), (np.complex128, EPS64)]:
        z = put(np.array([complex(-49.0, 0.0), complex(-49.0, -0.0)], ctype))
        logs = np.log(49.0) + np.array([1j, -1j]) * np.pi
        assert_each_close(xp.sqrt(z), [7j, -7j], 8 * eps, ctype)
        assert_each_close(xp.sqrt(xp.conj(z)), [-7j, 7j], 8 * eps, ctype)
        assert_each_close(xp.log(z), logs, 8 * eps, ctype)


def test_in_place_update_from_own_transpose():
    """Views and aliasing: an in-place update reads elements it has already overwritten."""
    a = np.random.default_rng(109).integers(-999, 999, (259, 259)).astype(np.float32)
    x = put(a)
    x -= x.T
    assert_same(x, a - a.T)


def test_views_stay_linked_after_use():
    """Views and aliasing: a view and its base drift apart once either has been computed on."""
    a = np.random.default_rng(110).integers(-4, 5, (140, 140)).astype(np.float32)
    base = put(a)
    block, flat = base[3:133:2, 5:], xp.reshape(base, (-1,))
    before = base @ base
    assert_normwise(block @ block.T, a[3:133:2, 5:] @ a[3:133:2, 5:].T, 16 * EPS32)
    queued = base + 1.0
    want_before, want_queued = a @ a, a + 1
    block[...] = 2.0
    flat[141] = -9.0
    base[5, :] = 6.0
    a[3:133:2, 5:], a[1, 1], a[5, :] = 2.0, -9.0, 6.0
    assert_normwise(base @ base, a @ a, 16 * EPS32)
    assert_same(base, a)
    assert_same(block, a[3:133:2, 5:])
    assert_same(flat, a.reshape(-1))
    assert_normwise(before, want_before, 16 * EPS32)
    assert_same(queued, want_queued)


def test_big_endian_read_only_input():
    """Memory layout: byte-swapped, read-only or strided host data taken as plain native bytes."""
    values = np.random.default_rng(111).integers(-50, 50, (24, 36))
    for code in (">f4", ">f8", ">c8", ">i4"):
        raw = values.astype(code).tobytes()
        source = np.frombuffer(raw, code).reshape(24, 36)[::-1, 1::3]
        want = values[::-1, 1::3]
        x = xp.asarray(source)
        np.testing.assert_array_equal(np.asarray(x + x), 2 * want)
        assert_normwise(x @ x.T, want @ want.T, 16 * EPS32)


def test_empty_contraction_gives_zeros():
    """Edge shapes: a sum over no terms crashes or returns uninitialised memory."""
    for dtype in (np.float32, np.float64, np.complex64):
        np.asarray(put(np.full((2, 17, 4), 3, dtype)) @ put(np.full((4, 9), 5, dtype)))
        a, b = put(np.ones((2, 17, 0), dtype)), put(np.ones((0, 9), dtype))
        assert_same(a @ b, np.zeros((2, 17, 9), dtype))
        assert_same(xp.einsum("bik,kj->bij", a, b), np.zeros((2, 17, 9), dtype))
        assert_same(b @ put(np.ones(9, dtype)), np.zeros(0, dtype))
        assert_same(b[:, 0] @ b[:, 1], np.zeros((), dtype))


def test_reductions_ignore_tile_padding():
    """Edge shapes: padding added to fill a tile takes part in a reduction."""
    rng = np.random.default_rng(113)
    for shape in [(1, 1), (3, 5), (129, 127), (2, 257)]:
        a = -rng.uniform(1.0, 2.0, shape).astype(np.float32)
        x = put(a)
        for axis in (0, 1, None):
            assert_same(xp.max(x, axis=axis), a.max(axis=axis))
            assert_same(xp.min(-x, axis=axis), (-a).min(axis=axis))
            assert np.all(np.asarray(xp.all(x < 0, axis=axis)))
        assert_normwise(xp.mean(x, axis=1), wide(a).mean(axis=1), 32 * EPS32, np.float32)


def test_fft_error_does_not_grow_with_length():
    """FFT lengths and conventions: twiddle or chirp angles rounded before being reduced."""
    rng = np.random.default_rng(114)
    for n in (251, 1024, 2310, 4999):
        z = (rng.standard_normal(n) + 1j * rng.standard_normal(n)).astype(np.complex64)
        for ctype, eps in [(np.complex64, EPS32), (np.complex128, EPS64)]:
            x = put(z.astype(ctype))
            assert_normwise(xp.fft.fft(x), np.fft.fft(wide(z)), 64 * eps, ctype)
            assert_normwise(xp.fft.ifft(x), np.fft.ifft(wide(z)), 64 * eps, ctype)


def test_irfft_end_bins():
    """FFT lengths and conventions: imaginary parts of the zero and Nyquist bins mishandled."""
    rng = np.random.default_rng(115)
    z = (rng.standard_normal(129) + 1j * rng.standard_normal(129)).astype(np.complex64)
    z[0] += 30j
    z[128] -= 20j
    x = put(z)
    for n in (256, 257, 100, 101, 300, 2):
        assert_normwise(xp.fft.irfft(x, n=n), np.fft.irfft(wide(z), n), 64 * EPS32, np.float32)
    assert_same(x, z)


def test_solve_is_backward_stable_at_every_condition_number():
    """Solver failure unreported: refinement that has not converged is returned as the answer."""
    rng = np.random.default_rng(116)
    n = 96
    u, v = orthogonal(rng, n), orthogonal(rng, n)
    for digits in (3, 6, 7, 9, 12):
        a = (u * np.logspace(0, -digits, n)) @ v.T
        b = a @ rng.standard_normal(n)
        x = np.asarray(xp.linalg.solve(put(a), put(b)))
        assert x.shape == (n,) and x.dtype == np.float64
        backward = np.linalg.norm(b - a @ x) / (np.linalg.norm(x) + np.linalg.norm(b))
        assert backward <= 64 * EPS64, f"condition number 1e{digits}"


def test_singular_matrix_is_refused():
    """Solver failure unreported: an exactly singular matrix yields numbers, not an error."""
    for dtype in (np.float32, np.float64):
        a = np.random.default_rng(117).standard_normal((3, 20, 20)).astype(dtype)
        a[2, :, 11] = 0
        # NumPy's LinAlgError is a ValueError.
        with pytest.raises(ValueError):
            np.asarray(xp.linalg.inv(put(a)))
        with pytest.raises(ValueError):
            np.asarray(xp.linalg.solve(put(a[2]), put(np.ones(20, dtype))))
        assert np.asarray(xp.linalg.det(put(a[2]))) == 0


def test_svd_of_rank_deficient_matrix_has_orthonormal_factors():
    """Degenerate spectra: vectors for zero singular values are not orthonormal."""
    rng = np.random.default_rng(118)
    a = (rng.integers(-3, 4, (70, 4)) @ rng.integers(-3, 4, (4, 30))).astype(np.float64)
    a[:, 9] = 0
    want = np.linalg.svd(a, compute_uv=False)
    for dtype, eps in [(np.float32, EPS32), (np.float64, EPS64)]:
        for scale in (1.0, 2.0**-80):
            x = put((a * scale).astype(dtype))
            u, s, vh = (wide(f) for f in xp.linalg.svd(x, full_matrices=False))
            assert_normwise(s, want * scale, 256 * eps)
            assert_normwise((u * s) @ vh, a * scale, 256 * eps)
            assert_normwise(u.T @ u, np.eye(30), 256 * eps)
            assert_normwise(vh @ vh.T, np.eye(30), 256 * eps)
            assert np.asarray(xp.linalg.matrix_rank(x)) == 4


def test_svd_of_nan_ends_and_says_so():
    """Non-finite input to a decomposition: it hangs, or returns plausible finite values."""
    for dtype in (np.float32, np.float64):
        dense = np.random.default_rng(119).standard_normal((12, 12))
        for a in (dense.astype(dtype), np.diag(np.arange(1, 13, dtype=dtype))):
            a[4, 4] = np.nan
            for values in (xp.linalg.svdvals, lambda m: xp.linalg.svd(m)[1]):
                got = outcome_within(120, lambda f=values, m=a: np.asarray(f(put(m))))
                if isinstance(got, Exception):
                    assert isinstance(got, (ValueError, ArithmeticError)), repr(got)
                else:
                    assert np.isnan(got).any()


def test_einsum_broadcasts_in_either_order():
    """Einsum subscripts: size-one, missing or repeated axes work in one operand order only."""
    rng = np.random.default_rng(120)
    for spec, shapes in [
        ("...ab,...bc->...ac", [(1, 6, 7), (5, 7, 2)]),
        ("...ab,...bc->...ac", [(5, 6, 7), (1, 7, 2)]),
        ("...ab,...bc", [(3, 6, 7), (4, 1, 7, 2)]),
        ("nab,nb->na", [(1, 6, 7), (5, 7)]),
        ("...aa,...a->...a", [(1, 6, 6), (5, 6)]),
    ]:
        ops = [rng.standard_normal(s) for s in shapes]
        got = xp.einsum(spec, *map(put, ops))
        assert_normwise(got, np.einsum(spec, *ops), 64 * EPS64, np.float64)


def test_sparse_duplicates_are_summed():
    """Sparse structure: repeated or unsorted entries overwrite each other or go missing."""
    data = np.array([2.0, 5.0, -0.5, 0.0, 3.0, -3.0, 1.25, 4.0, 4.0])
    rows = np.array([1, 1, 1, 1, 3, 3, 4, 4, 4])
    cols = np.array([3, 0, 3, 1, 2, 2, 4, 0, 0])
    indptr = np.array([0, 0, 4, 4, 6, 9, 9])
    want = np.zeros((6, 5))
    np.add.at(want, (rows, cols), data)
    order = [7, 0, 4, 6, 2, 8, 3, 5, 1]
    v = np.array([1.0, -2.0, 3.0, 5.0, 7.0])
    for m in (
        xp.sparse.csr_array((data, cols, indptr), shape=(6, 5)),
        xp.sparse.csr_array((data[order], (rows[order], cols[order])), shape=(6, 5)),
        xp.sparse.coo_array((data[order], (rows[order], cols[order])), shape=(6, 5)),
    ):
        assert_normwise(m @ put(v), want @ v, 16 * EPS64, np.float64)
        assert_same(m.toarray(), want)


def test_random_integers_use_every_bit():
    """Random streams: wide integers drawn through a float have biased low bits."""
    rng = xp.random.default_rng(122)
    for bits in (27, 45, 62):
        k = np.asarray(rng.integers(0, 2**bits, size=(200, 200)))
        assert k.dtype == np.int64 and k.min() >= 0 and k.max() < 2**bits
        for bit in range(bits):
            # Six standard deviations of the mean of 40,000 fair bits.
            assert abs(((k >> bit) & 1).mean() - 0.5) < 0.015, f"bit {bit} of {bits}"


def test_successive_draws_do_not_repeat():
    """Random streams: the state advances too little between calls, so values recur."""

    def draws(seed):
        rng = xp.random.default_rng(seed)
        out = []
        for size in (1, 1, 1, 3, 129, 129, 255, 2):
            out += [rng.random(size), rng.standard_normal(size), rng.gamma(0.7, size=size)]
        return np.concatenate([np.asarray(d) for d in out])

    first = draws(123)
    assert first.dtype == np.float64 and np.isfinite(first).all()
    assert np.unique(first).size == first.size
    assert_same(draws(123), first)
    assert np.intersect1d(draws(124), first).size == 0
    assert np.intersect1d(draws(None), draws(None)).size == 0


def test_nearby_scalars_are_not_confused():
    """Hidden shared state: a cached kernel is reused for a different scalar argument."""
    a = np.linspace(-1.0, 1.0, 9)
    x = put(a)
    for low in (0.0, 3e-9, 3e-30, 0.25, 0.25 + 2.0**-40, 0.0):
        assert_same(xp.clip(x, min=low), np.maximum(a, low))
    for zero in (0.0, -0.0, 0.0):
        assert_same(xp.signbit(x * zero), np.signbit(a * zero))
