"""A rehearsal foresees a route's launches, is kept by shape, and leaves no trace."""

import numpy as np
import pytest
from support import resident

import trnarray as xp
from trnarray._ops.copy.operations import CONCAT
from trnarray._ops.matmul.operations import MATMUL
from trnarray._ops.reduce.operations import SUM
from trnarray._schedule import plan, routes
from trnarray._schedule.dispatch import apply

CALLS = [
    (MATMUL, 2, np.float32, {}),
    (MATMUL, 2, np.float64, {}),
    (SUM, 1, np.float32, {"axis": 0, "keepdims": False, "dtype": None}),
    (CONCAT, 3, np.int64, {"axis": 1}),
]


@pytest.mark.parametrize(("op", "count", "dtype", "params"), CALLS)
def test_a_plan_has_the_programs_that_are_launched(strict, op, count, dtype, params):
    operands = [resident(np.ones((300, 300), dtype)) for _ in range(count)]
    with xp.config(values=False):
        with xp.profile() as rehearsing:
            planned = plan.rehearse(op.device, operands, params, name=op)
        with xp.profile() as p:
            apply(op, *operands, **params)
    assert (rehearsing.launches, rehearsing.device_seconds) == (0, 0)
    assert set(planned.programs) == set(p._programs)
    assert 0.5 < planned.seconds / p.device_seconds < 2


def test_plans_are_kept_by_shape_and_not_by_array_or_offset(strict):
    rehearsed = []

    def route(x):
        rehearsed.append(x.shape)
        return routes.copied(x)

    a, b = (resident(np.ones((64, 64), np.float32)) for _ in range(2))
    for x in (a[1:9], b[1:9], a[20:28], a[1:10]):
        plan.rehearse(route, [x], {}, name=route)
    assert rehearsed == [(8, 64), (9, 64)]


def test_a_rehearsal_stops_once_it_has_lost(strict):
    def endless(x):
        while True:
            routes.copied(x)

    found = plan.rehearse(endless, [xp.ones(4)], {}, budget=0.01)
    assert not found.is_whole and found.seconds >= 0.01
