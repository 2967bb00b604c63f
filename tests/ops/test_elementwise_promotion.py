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
            if name == "pow" and want.dtype.kind == "c":  # NumPy too rounds the exponent of e.
                tolerance *= 1 + np.log(abs(want[finite]).max(initial=1))
            np.testing.assert_allclose(wide(got)[finite], wide(want)[finite], float(tolerance))


@pytest.mark.parametrize("name", ["less", "logical_or", "multiply"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "bfloat16", "float32"])
def test_an_integer_beyond_int64(name, dtype):
    operands = [np.ones(4, dtype), 2**63]
    with xp.config(placement="device"):
        got, want = outcome(name, operands, "sim"), outcome(name, operands, "cpu")
    np.testing.assert_equal(got, want)


BINARY = (
    "add subtract multiply divide pow atan2 hypot logaddexp floor_divide remainder copysign "
    "nextafter maximum minimum less less_equal equal"
)
SHARED_CASES = [("d", "full"), ("d", "fast"), ("f", "full"), ("D", "full"), ("q", "full")]
SHARED_CASES += [pytest.param(x, "full", marks=pytest.mark.full) for x in "eFbiQ"]


@pytest.mark.parametrize("dtype, precision", SHARED_CASES)
@pytest.mark.parametrize("name", BINARY.split())
def test_one_value_for_all_elements_on_either_side(name, dtype, precision, strict):
    """Such a value takes other instructions, which order the terms of each sum differently."""
    a = np.array([0.3, -0.7, 1.0, 2.5, -3.0, 3.0, 7.0, 9.0])
    a = (a + 1j * a[::-1] if dtype in "FD" else a if dtype in "efd" else np.ceil(abs(a))).astype(
        dtype
    )
    tolerance = 2.0**-40 if precision == "fast" else 64 * np.finfo(np.result_type(a, "e")).eps
    for value in a[[1, 5]]:
        for operands in ([value, a], [a, value]):
            with xp.config(precision=precision):
                got, want = outcome(name, operands, "sim"), outcome(name, operands, "cpu")
            if isinstance(want, type):
                assert got is want
            else:
                np.testing.assert_allclose(got, want, tolerance * (want.dtype.kind in "fc"))
