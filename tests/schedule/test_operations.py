"""Every operation in the table, in every dtype, gives on each device what its host route does.

The host routes are NumPy's and SciPy's own functions. `test_standard.py` checks that the public
functions call the right ones.
"""

import warnings

import numpy as np
import pytest
from support import wide

import trnarray as xp
from trnarray._array.dtypes import EVERYDAY, kind
from trnarray._cli.table import operations
from trnarray._schedule.dispatch import apply
from trnarray._schedule.op import NO_VALID_CALL, Sampler

TABLE = operations()
SAMPLED = sorted(name for name, op in TABLE.items() if op.sample)
QUICK = [np.dtype(name) for name in ("bool", "int64", "float32", "float64", "complex64")]
# The signs and phases of these results are free, so their own tests check them by residuals.
FREE_BASES = {"linalg.eig", "linalg.eigh", "linalg.generalized_eigh", "linalg.qr", "linalg.svd"}


def parts(result):
    return (
        [np.asarray(x) for x in result]
        if isinstance(result, tuple | list)
        else [np.asarray(result)]
    )


def outcome(function, operands, params):
    """The results, with `out` standing for what was written, or else the type of the error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            result = function(*operands, **params)
    except NO_VALID_CALL as error:
        return type(error)
    return parts(params.get("out", result))


def agrees(name, dtype, side):
    op = TABLE[name]

    def sample(convert):
        operands, params = op.sample(Sampler(dtype, side, np.random.default_rng(side)))
        lift = lambda x: convert(x) if isinstance(x, np.ndarray) else x  # noqa: E731
        return [lift(x) for x in operands], {key: lift(x) for key, x in params.items()}

    want = outcome(op.host, *sample(np.asarray))
    got = outcome(lambda *a, **k: apply(op, *a, **k), *sample(xp.asarray))
    if isinstance(want, type):
        assert got is want
        return
    for ours, theirs in zip(got, want, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if kind(theirs.dtype) in "biu":
            np.testing.assert_array_equal(ours, theirs)
            continue
        if name in FREE_BASES:
            ours, theirs = np.abs(ours), np.abs(theirs)
        finite = np.abs(wide(theirs))[np.isfinite(wide(theirs))]
        eps = xp.finfo(theirs.dtype).eps
        if name == "sparse.cg":  # A step of refinement in 48 bits, which `cg` checks in float64.
            eps = max(eps, 2.0**-47)
        bound = eps * (
            4 if theirs.itemsize == 2 else 32 * side**2 if name in FREE_BASES else 8 * side
        )
        np.testing.assert_allclose(wide(ours), wide(theirs), 0, bound * finite.max(initial=0))


@pytest.mark.parametrize("name", SAMPLED)
@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_every_operation_agrees_with_numpy(name, device):
    with xp.config(device=device, placement="device"):
        for dtype in QUICK:
            agrees(name, dtype, 11)


@pytest.mark.full
@pytest.mark.parametrize("dtype", EVERYDAY, ids=str)
@pytest.mark.parametrize("name", SAMPLED)
def test_every_operation_agrees_in_every_dtype_past_one_tile(name, dtype):
    with xp.config(device="sim", placement="device"):
        agrees(name, dtype, 131)
