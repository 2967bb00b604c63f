"""Helpers that tests share."""

import numpy as np

import trnarray as xp
from trnarray._schedule.dispatch import apply
from trnarray._schedule.op import UnlistedOp

_ROUTE = UnlistedOp("a route", lambda *_, route: None, lambda *arrays, route: route(*arrays))


def assert_same(got, want):
    """The shape, the dtype and every value agree; NaN equals NaN."""
    np.testing.assert_array_equal(np.asarray(got), np.asarray(want), strict=True)


def assert_same_bits(got, want):
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    assert got.tobytes() == want.tobytes()


def wide(a):
    a = np.asarray(a)
    return a.astype(np.complex128 if a.dtype.kind == "c" else np.float64)


def assert_normwise(got, want, tol, dtype=None):
    got, want = np.asarray(got), wide(want)
    assert got.shape == want.shape
    assert dtype is None or got.dtype == dtype
    scale = np.abs(want).max()
    error = np.linalg.norm((wide(got) - want) / scale) / np.linalg.norm(want / scale)
    assert error <= tol, f"relative error {error:.3g} exceeds {tol:.3g}"


def random_bits(rng, shape, dtype):
    """Every bit pattern is as likely as any other, so floats include NaNs and subnormals."""
    dtype = np.dtype(dtype)
    raw = rng.integers(0, 2 if dtype == np.bool_ else 256, (*shape, dtype.itemsize), np.uint8)
    return raw.view(dtype)[..., 0]


def resident(values):
    """An array on the default device that is uploaded already."""
    x = xp.asarray(values, copy=True)
    xp.prefetch(x)
    return x


def device_only(values):
    """An array whose only current copy is on the default device."""
    with xp.config(placement="strict"):
        return xp.asarray(xp.asarray(values, copy=True), copy=True)


def on_device(route, *arrays):
    """Run a function of arrays as a device route, and return its result and profile."""
    with xp.profile() as p:
        result = apply(_ROUTE, *arrays, route=route)
    return result, p
