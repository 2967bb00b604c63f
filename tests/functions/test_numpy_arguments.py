"""NumPy's arguments and behaviour, where they go beyond the standard's."""

import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from support import assert_same

import trnarray as xp

CALLS = """
np.add(x, 1, out=(y,)); np.cbrt(x, out=(y,)); np.divmod(x, 2, out=(y, x));
np.add(1, x[0, 0], out=...);
np.add(x, x, order="F", subok=False); np.add(x, x, dtype="f4"); np.add(x, x, signature="ff->f");
np.add(x, 0.5, out=i, casting="unsafe"); np.clip(x, 0, 2.5, out=i, casting="unsafe");
np.clip(x, 0, 2, dtype="f4"); x.clip(1, 2, out=i, casting="unsafe"); np.matmul(x, x, dtype="f4");
np.sum(a=x); np.mean(a=x, axis=0); np.clip(a=x, a_min=1, a_max=2); np.tile(A=x, reps=2);
np.take(a=x, indices=[1]); np.tensordot(a=x, b=x, axes=1); np.transpose(a=x); np.asarray(a=x);
np.zeros_like(a=x); np.triu(m=x); np.linalg.inv(a=x); np.linalg.solve(a=x, b=i + 1);
np.fft.fft(a=x);
np.zeros(2, like=x); np.array([1], like=x); np.concatenate([x, x], dtype="i2", casting="unsafe");
np.vecdot(x, x, keepdims=True); x == None; x != None; x == "a"; x[0, 0] == None;
x == [None, 2];
np.lib.stride_tricks.as_strided(x, (3, 2), (8, 8));
np.lib.stride_tricks.as_strided(x[1], (2,), (-8,));
np.array([x[0, 0], 3]); np.diff(x, 0, prepend=1); x.byteswap().view(">f8"); np.zeros(2, ">i2")
"""


def test_calls_give_numpys_results_and_writes(anywhere):
    for call in map(str.strip, CALLS.split(";")):
        outcomes = []
        for library in (xp, np):
            x = library.array([[1.0, 2.0], [3.0, 5.0]])
            names = {"x": x, "y": library.zeros((2, 2)), "i": library.zeros((2, 2), int)}
            outcomes.append([eval(call, {"np": library, **names}), *names.values()])
        for got, want in zip(*outcomes, strict=True):
            assert isinstance(got, xp.Array | tuple), call
            assert np.asarray(got).dtype == np.asarray(want).dtype, call
            np.testing.assert_allclose(np.asarray(got), want, rtol=1e-6, err_msg=call, strict=True)


def test_a_first_argument_by_name_still_runs_in_kernels(strict):
    with xp.profile() as p:
        assert xp.sum(a=xp.asarray([1.0, 2.0]), axis=0).item() == 3
    assert p.launches


def test_an_argument_that_nobody_has_is_named():
    with pytest.raises(TypeError, match="colour"):
        xp.zeros(3, colour=1)


def test_numpys_own_functions_keep_numpys_meaning(anywhere):
    assert np.clip(xp.zeros(1, xp.float32), np.float64(1e-300), 1)[0] > 0
    assert np.linalg.pinv(xp.diag(xp.asarray([1, 1e-8], xp.float32)))[1, 1] > 9e7
    assert np.linalg.eigvals(xp.eye(2)).dtype == np.linalg.eig(xp.eye(2))[1].dtype == np.float64


def test_scalar_results_have_the_methods_of_numbers(anywhere):
    total, count = xp.asarray([0.5, 1.5]).sum(), xp.full(2, 2**60 + 1)[0]
    assert total.is_integer() and (total / 8).as_integer_ratio() == (1, 4)
    assert total.hex() == (2.0).hex() and count.bit_count() == 2
    assert math.floor(count) == math.ceil(count) == 2**60 + 1
    assert total * Fraction(1, 4) == 0.5
    assert not hasattr(xp.ones(2), "is_integer")
    assert_same((scipy.sparse.eye_array(2) / total).toarray(), np.eye(2) / 2)


@pytest.mark.parametrize("key", [0, slice(None)])
def test_a_scalar_that_integers_cannot_hold_is_refused(anywhere, key):
    x = xp.zeros(2, xp.int64)
    with pytest.raises(ValueError, match="NaN"):
        x[key] = xp.full(2, np.nan).sum()
    assert x.tolist() == [0, 0]


def test_a_product_in_place_keeps_its_shape(anywhere):
    a = xp.ones((3, 3))
    with pytest.raises(ValueError, match="shape"):
        a @= xp.ones(3)
    assert_same(a, np.ones((3, 3)))


def test_strides_cannot_leave_the_array(anywhere):
    x = xp.arange(5.0)
    xp.lib.stride_tricks.as_strided(x, (2,), (16,))[:] = -1
    assert (x + 0).tolist() == [-1, 1, -1, 3, 4]
    with pytest.raises(ValueError, match="beyond"):
        xp.lib.stride_tricks.as_strided(x, (4, 3), (8, 8))


@pytest.mark.parametrize(
    "call",
    [
        lambda double, x: xp.apply_along_axis(double, 1, x),
        lambda double, x: np.apply_along_axis(double, 1, x),
        lambda double, x: xp.apply_over_axes(lambda a, axis: double(a), x, 0),
    ],
)
def test_a_callback_that_writes_reaches_the_array(anywhere, call):
    x = xp.arange(4.0).reshape(2, 2) + 1
    call(lambda row: row.__imul__(2), x)
    assert x.tolist() == (x + 0).tolist() == [[2, 4], [6, 8]]


def test_a_callback_runs_once_whatever_it_returns():
    rows = []
    np.apply_along_axis(rows.append, 1, xp.ones((2, 3)))
    assert len(rows) == 2


def test_lists_of_results_keep_their_digits(anywhere):
    rows = [xp.full(2, 2**60 + 1), xp.ones(2, xp.uint64)]
    assert xp.asarray(rows, dtype=xp.int64)[0, 0].item() == 2**60 + 1
    third = xp.asarray(np.ones(1, np.longdouble))[0] / 3
    assert np.asarray(xp.array([[third, third]]))[0, 0] == np.longdouble(1) / 3


def test_ndarray_in_an_annotation():
    assert xp.ndarray[tuple[int], xp.dtype[xp.float64]].__origin__ is xp.Array


def holding_itself(times, first=()):
    items = list(first)
    items += [items] * times
    return items


def doubled(times):
    items = [1.0]
    for _ in range(times):
        items = [items, items]
    return items


@pytest.mark.parametrize(
    "make",
    [
        lambda: holding_itself(1),
        lambda: holding_itself(9),
        lambda: holding_itself(2, [1.0]),
        lambda: doubled(40),
    ],
)
@pytest.mark.parametrize(
    "call",
    [
        xp.asarray,
        xp.sum,
        xp.block,
        xp.linalg.norm,
        lambda items: xp.ones(2) + items,
        lambda items: xp.ones(2)[items],
        lambda items: xp.ones(2).__setitem__(..., items),
    ],
)
def test_absurd_lists_are_refused_at_once(call, make):
    with pytest.raises(ValueError, match="nested"):
        call(make())


def test_absurd_splits_are_refused_before_any_part_is_made():
    with pytest.raises(ValueError, match="equal parts"):
        xp.split(xp.ones(4), 10**12)
    with pytest.raises(ValueError, match="limit"):
        xp.array_split(xp.ones(4), 10**12)
