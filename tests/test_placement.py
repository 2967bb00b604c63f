"""Where operations run."""

import numpy as np
import pytest
from support import assert_same, device_only

import trnarray as xp

pytestmark = pytest.mark.usefixtures("auto")


def square(n):
    return xp.asarray(np.ones((n, n), np.float32))


def routes(profile):
    return [record.route for record in profile.records]


def test_a_small_product_stays_on_the_host():
    a = square(64)
    with xp.profile() as p:
        for _ in range(100):
            a @ a
    assert (set(routes(p)), p.launches, p.bytes_to_device) == ({"host"}, 0, 0)


def test_a_chain_of_large_products_uploads_once_and_downloads_nothing():
    a = square(2048)
    with xp.config(values=False), xp.profile() as p:
        a @ a @ a
    assert routes(p) == ["nki", "nki"]
    assert a.nbytes <= p.bytes_to_device < a.nbytes + 100
    assert p.bytes_to_host == 0


def test_a_loop_moves_to_the_device_although_no_step_repays_the_upload():
    a, v = square(4096), xp.asarray(np.ones(4096, np.float32))
    with xp.config(values=False), xp.profile() as p:
        for _ in range(40):
            v = a @ v
    taken = routes(p)
    assert (taken[0], taken[-1]) == ("host", "nki")
    assert taken == sorted(taken)
    assert p.bytes_to_host == 0


def test_small_work_leaves_the_device():
    a = device_only(np.eye(8, dtype=np.float32))
    with xp.profile() as p:
        for _ in range(20):
            a = a @ a
    assert p.launches <= 2


def test_host_placement_never_launches():
    a = device_only(np.ones((600, 600), np.float32))
    with xp.config(placement="host"), xp.profile() as p:
        assert float(a[3, 3]) == 1
        a[0, 0] = 2
        a @ a
    assert p.launches == 0


def test_strict_names_what_would_fall_back():
    x = xp.asarray([3.0, 1.0, 2.0])
    with (
        xp.config(placement="strict"),
        pytest.raises(xp.PlacementError, match=r"sort.*float64\[3\]"),
    ):
        xp.sort(x)
    with xp.config(placement="device"):
        assert_same(xp.sort(x), [1.0, 2.0, 3.0])


def test_an_errstate_that_raises_is_honoured():
    a = xp.asarray(np.full((4, 4), 1e30, np.float32))
    with (
        xp.config(placement="device"),
        np.errstate(over="raise"),
        pytest.raises(FloatingPointError),
    ):
        a @ a


@pytest.mark.parametrize("placement", ["host", "device"])
def test_placement_does_not_change_which_arrays_share_memory(placement):
    x = xp.asarray(np.asfortranarray(np.ones((4, 5), np.float32)))
    with xp.config(placement=placement):
        y = xp.asarray(x, copy=True)
        xp.reshape(y, (-1,))[7] = 9
    assert float(y[1, 2]) == 9
