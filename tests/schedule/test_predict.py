"""`predict` is a dry run of `apply`."""

import numpy as np
import pytest

import trnarray as xp
from trnarray._ops.matmul.operations import MATMUL
from trnarray._schedule.dispatch import apply, predict


@pytest.mark.parametrize("n", [64, 2048])
@pytest.mark.parametrize("placement", ["auto", "device", "host"])
@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_it_foresees_the_route_and_changes_nothing(device, placement, n):
    a = xp.asarray(np.zeros((n, n), np.float32), device=device)
    with xp.config(placement=placement, values=False), xp.profile() as p:
        ((on_device, seconds),) = {predict(MATMUL, a, a) for _ in range(50)}
        assert (p.records, p.bytes_to_device) == ([], 0)
        apply(MATMUL, a, a)
    assert p.records[0].route == ("nki" if on_device else "host")
    assert 0 < seconds < 1.5 * p.modelled_seconds
