import numpy as np
import pytest

import trnarray as xp
from tests.support import assert_same, random_bits


@pytest.mark.parametrize(
    ("shapes", "dtypes", "axis"),
    [
        (((50, 3), (50, 3)), ("float32", "float32"), -1),
        (((3, 1, 5), (3, 4, 1)), ("int8", "uint8"), 0),
        (((3,), (2, 3)), ("float64", "int16"), -1),
    ],
)
def test_cross_products_are_numpys_in_one_launch(shapes, dtypes, axis):
    rng = np.random.default_rng(0)
    a, b = (random_bits(rng, *pair) for pair in zip(shapes, dtypes, strict=True))
    with xp.config(device="sim", placement="strict"), xp.profile() as p, np.errstate(all="ignore"):
        got, want = xp.linalg.cross(a, b, axis=axis), np.linalg.cross(a, b, axis=axis)
    assert_same(got, want)
    assert got.strides == want.strides
    assert p.launches == 1
