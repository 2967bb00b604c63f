"""Mixed dtypes and scalars give the same dtype, values or error on the device as on the host."""

import numpy as np
import pytest
from elementwise_support import DTYPES
from support import assert_same, wide

import trnarray as xp

SCALARS = [True, 0, 3, -2, 300, 2**63, 0.5, -1.5, 1e300, 2 - 1j, np.float32(2.5), np.int8(3)]
NAMES = (
    "add subtract multiply divide pow maximum less equal logical_or bitwise_and "
    "bitwise_right_shift copysign hypot atan2 floor_divide where clip"
)


def outcome(name, operands, device):
    given = [xp.asarray(x, device=device) if isinstance(x, np.ndarray) else x for x in operands]
    mask = xp.asarray([True, False, True, True], device=device)
    arguments = {"where": [mask, *given], "clip": [*given, None]}.get(name, given)
    try:
        with np.errstate(all="ignore"):
            return np.asarray(getattr(xp, name)(*arguments))
    except (TypeError, ValueError, OverflowError) as error:
        return type(error)


@pytest.mark.parametrize("count", [15, pytest.param(300, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", NAMES.split())
def test_placement_is_invisible(name, count):
    rng = np.random.default_rng(len(name))
    arrays = [np.array([1, 2, 5, 7]).astype(dtype) for dtype in DTYPES]
    others = [x[::-1].copy() for x in arrays] + SCALARS
    for _ in range(count):
        operands = [arrays[rng.integers(len(arrays))], others[rng.integers(len(others))]]
        operands = operands[:: 1 if name == "clip" else rng.choice([1, -1])]
        with xp.config(placement="device"):
            got, want = outcome(name, operands, "sim"), outcome(name, operands, "cpu")
        if isinstance(want, type) or isinstance(got, type):
            assert got is want, operands
        elif want.dtype.kind in "biu":
            assert_same(got, want)
        else:
            assert got.dtype == want.dtype, operands
            finite = np.isfinite(want)
            assert_same(np.isfinite(got), finite)
            tolerance = 8 * xp.finfo(want.dtype).eps
            np.testing.assert_allclose(wide(got)[finite], wide(want)[finite], float(tolerance))


@pytest.mark.parametrize("name", ["less", "logical_or", "multiply"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "bfloat16", "float32"])
def test_an_integer_beyond_int64(name, dtype):
    operands = [np.ones(4, dtype), 2**63]
    with xp.config(placement="device"):
        got, want = outcome(name, operands, "sim"), outcome(name, operands, "cpu")
    np.testing.assert_equal(got, want)


def test_an_angle_of_one_rise_for_all_elements(strict):
    a = np.array([1.0, 2, 5, 7])
    np.testing.assert_allclose(xp.atan2(-2.0, xp.array(a)), np.arctan2(-2.0, a), 1e-15)
    np.testing.assert_allclose(xp.pow(xp.array(a), 2 - 1j), a ** (2 - 1j), 1e-14)
