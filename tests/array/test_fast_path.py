"""Small arrays on the host never leave the compiled path, unless something must see them."""

from unittest import mock

import numpy as np
import pytest
from support import assert_same

import trnarray as xp
from trnarray._context.late import api


def scalar_loop(np):
    a = np.reshape(np.arange(16.0), (4, 4))
    for i in range(1, 4):
        a[i, :i] -= a[i, :i] @ a[:i, :i] / (a[i, i] + 1)
        a[i, i] = np.sqrt(abs(a[i, i])) + a[0].sum() * (a[i, 0] > 0)
    return np.where(a > 1, a.T, sum(row * 2 for row in a))


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_small_work_reaches_no_dispatch(device):
    with xp.config(device=device), mock.patch.object(api, "dispatch", side_effect=AssertionError):
        got = scalar_loop(xp)
    assert got.device == device
    assert_same(got, scalar_loop(np))


def test_forced_placement_sends_small_work_to_kernels(strict):
    x = xp.asarray([1.0, 2.0], dtype=xp.float32)
    assert not (x + x)._storage.host_is_current
