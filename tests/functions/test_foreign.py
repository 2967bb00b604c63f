"""What is not ours keeps its own rules, and gets from our functions what NumPy's would give it."""

import datetime
import inspect
import pickle
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse
import scipy.special
import xarray as xr
from support import assert_same

import trnarray as xp
from trnarray._array.entry import Entry

MATRIX = np.array([[4.0, 1.0, 0.5], [1.0, 9.0, 2.0], [0.5, 2.0, 16.0]])
NAMESPACES = {"": np, "linalg": np.linalg, "fft": np.fft}
# These give whatever memory held, read files or text, or only convert.
NOT_SWEPT = {"empty_like", "load", "loadtxt", "genfromtxt", "fromfile", "from_dlpack", "frombuffer"}
# The first two corrupt the heap, and the third makes an array that cannot be printed.
BROKEN_IN_NUMPY = {("matrix", "dstack"), ("matrix", "stack"), ("masked", "vecdot")}


class Tagged(np.ndarray):
    pass


FOREIGN = {
    "masked": lambda: np.ma.masked_greater(MATRIX, 10),
    "masked vector": lambda: np.ma.masked_equal([2.0, -999.0, 4.0], -999.0),
    "series": lambda: pd.Series([3.0, np.nan, 1.0], index=list("cab")),
    "table": lambda: pd.DataFrame(MATRIX, list("xyz"), list("xyz"), copy=True),
    "data array": lambda: xr.DataArray(MATRIX.copy(), dims=("lat", "lon")),
    "matrix": lambda: MATRIX.copy().view(np.matrix),
    "subclass": lambda: MATRIX.copy().view(Tagged),
    "text": lambda: np.array(["b", "a", "b"]),
    "dates": lambda: np.array(["2026-03-01", "2026-01-01", "2026-02-01"], "M8[D]"),
    "fractions": lambda: np.array([Fraction(1, 3), Fraction(1, 2), Fraction(2)]),
}


def functions(module):
    members = ((name, getattr(module, name)) for name in module.__all__)
    return {name: x for name, x in members if inspect.isroutine(x)}


def assert_alike(got, want):
    if isinstance(want, tuple | list):
        assert len(got) == len(want)
        for part, wanted in zip(got, want, strict=True):
            assert_alike(part, wanted)
    elif type(want) is np.ndarray or isinstance(want, np.generic):
        assert type(got) in (xp.Array, type(want))
        assert (np.shape(got), got.dtype) == (want.shape, want.dtype)
        assert repr(np.asarray(got).tolist()) == repr(want.tolist())
    else:
        assert (type(got), repr(got)) == (type(want), repr(want))


@pytest.mark.parametrize("kind", FOREIGN)
def test_every_function_gives_what_numpys_does(auto, kind):
    make, compared, wrong = FOREIGN[kind], 0, []
    for space, library in NAMESPACES.items():
        for name, ours in functions(getattr(xp, space, xp)).items():
            theirs = getattr(library, ours.__name__, None)
            if not isinstance(ours, Entry) or not theirs or name in NOT_SWEPT or "save" in name:
                continue
            if (kind, name) in BROKEN_IN_NUMPY:
                continue
            for arguments in (lambda: [make()], lambda: [make(), make()], lambda: [[make()] * 2]):
                with warnings.catch_warnings(action="ignore"):
                    try:
                        want = theirs(*arguments())
                    except Exception:  # NumPy does not take these arguments.
                        continue
                    try:
                        assert_alike(ours(*arguments()), want)
                    except Exception as error:
                        wrong.append(
                            f"{name}{[type(x).__name__ for x in arguments()]}: {error!r:.150}"
                        )
                compared += 1
    assert not wrong, "\n".join(wrong)
    assert compared > 90


@pytest.mark.parametrize(
    "space",
    ["", "linalg", "fft", "special", "signal", "ndimage", "chem", "tensor", "lib.stride_tricks"],
)
def test_every_public_function_has_an_entry_that_pickles(space):
    module = xp.lib.stride_tricks if "." in space else getattr(xp, space, xp)
    for name, function in functions(module).items():
        if function.__module__.startswith("trnarray"):
            assert isinstance(function, Entry), name
            assert function.__doc__ and inspect.signature(function)
            assert pickle.loads(pickle.dumps(function)) is function


def test_our_arrays_beside_foreign_ones(anywhere):
    masked, ours = FOREIGN["masked vector"](), xp.arange(3.0) + 1
    for result in (xp.add(ours, masked), ours + masked, masked + ours, np.add(ours, masked)):
        assert result.tolist() == [3, None, 7]
    assert xp.add.reduce(masked.filled(0)) == 6 and xp.add.outer(masked, ours).count() == 6
    series = FOREIGN["series"]()
    for result in (xp.maximum(series, ours), ours * series, series * ours):
        assert list(result.index) == list("cab")
    assert xp.where(series > 2, ours, 0).device == anywhere
    assert_same(ours * MATRIX.view(np.matrix), np.arange(1.0, 4)[None] @ MATRIX)


def test_a_foreign_result_that_views_our_array_stays_current(anywhere):
    ours = xp.zeros(3) + 1
    _, view = xp.broadcast_arrays(FOREIGN["masked vector"](), ours)
    ours += 1
    assert view.tolist() == [2, 2, 2]


def test_a_scalar_result_goes_back_into_its_library():
    series = FOREIGN["series"]()
    assert series.fillna(xp.mean(series)).iloc[xp.argmin(series) - 1] == 2


def test_scipys_functions_answer_where_numpy_has_none():
    series, table = FOREIGN["series"](), FOREIGN["table"]()
    assert_alike(xp.special.erf(series), scipy.special.erf(series))
    assert_alike(xp.linalg.eigh(table, table + 1), scipy.linalg.eigh(table, table + 1))
    assert_alike(xp.linalg.eigh(table, "U"), np.linalg.eigh(table, "U"))
    assert xp.sum(xp.abs(scipy.sparse.csr_array(-MATRIX))) == MATRIX.sum()


def test_masked_values_are_refused_where_nothing_would_skip_them():
    masked = FOREIGN["masked vector"]()
    for call in (lambda: xp.sort(masked, descending=True), lambda: xp.signal.welch(masked)):
        with pytest.raises(TypeError, match="masked values"):
            call()


def test_a_subclass_of_ndarray_has_numpys_hooks():
    class Weighed(xp.ndarray):
        def __array_finalize__(self, source):
            self.unit = getattr(source, "unit", "kg")

    assert (xp.sqrt(xp.ones(3).view(Weighed))[1:]).unit == "kg"


def test_text_dates_and_objects_beside_numbers(anywhere):
    labels, charges = xp.array(["O", "H", "H"]), xp.asarray([-2.0, 1.0, 1.0])
    assert charges[labels == "H"].sum() == 2
    assert xp.where(charges > 0, "+", "-").tolist() == ["-", "+", "+"]
    assert xp.where(charges > 0, 1, None).tolist() == [None, 1, 1]
    assert xp.where(charges > 0, None, None).tolist() == [None] * 3
    assert xp.unique(labels, return_counts=True)[1].device == anywhere
    assert charges.astype(str).tolist() == ["-2.0", "1.0", "1.0"]
    assert (xp.arange(2) * Fraction(1, 3)).tolist() == [0, Fraction(1, 3)]
    days = np.datetime64("2026-01-01") + xp.arange(2) * np.timedelta64(1, "D")
    assert days[1] == datetime.date(2026, 1, 2)
    charges[:] = np.array(["1.5", "2", "3"])
    assert charges.tolist() == [1.5, 2, 3]
    with pytest.raises(TypeError, match="dtype 'str32'"):
        xp.asarray(["a"], device="sim")


def test_a_mask_or_positions_of_ours_index_a_table(anywhere):
    table = pd.DataFrame({"a": [10.0, 20.0, 30.0, 40.0], "b": [1, 2, 3, 4]})
    mask = xp.asarray(table.a) > 25
    for rows in (table[mask], table.loc[mask], table.iloc[mask], table.drop(table.index[~mask])):
        assert rows.a.tolist() == [30, 40]
    assert table.a[mask].tolist() == table.a.iloc[xp.arange(2, 4)].tolist() == [30, 40]
    assert table.a.where(mask, 0).tolist() == [0, 0, 30, 40]
    assert table.iloc[:, xp.asarray([False, True])].columns.tolist() == ["b"]
    table.loc[mask, "b"] = 0
    table.loc[~mask, "a"] = xp.asarray([1.0, 2.0])
    table["c"] = xp.arange(4) * 2
    assert table.to_numpy().tolist() == [[1, 1, 0], [2, 2, 2], [30, 0, 4], [40, 0, 6]]
    assert_same(pd.DataFrame(xp.asarray(MATRIX)).to_numpy(), MATRIX)
    assert_same(pd.Series(xp.arange(3), index=xp.arange(3) + 1).loc[2], np.int64(1))


def test_a_mask_of_ours_indexes_other_arrays(anywhere):
    mask = xp.asarray([True, False, True])
    assert FOREIGN["data array"]()[mask].shape == (2, 3)
    assert FOREIGN["text"]()[mask].tolist() == ["b", "b"]
    assert np.ma.masked_where(mask, xp.arange(3)).tolist() == [None, 1, None]
    assert_same(scipy.sparse.csr_array(MATRIX)[mask].toarray(), MATRIX[::2])


def test_matplotlib_takes_columns_as_data_sets(anywhere):
    from matplotlib.figure import Figure

    table = np.random.default_rng(0).standard_normal((8, 3))
    axes = Figure().add_subplot()
    assert_same(axes.hist(xp.asarray(table), bins=4)[0], axes.hist(table, bins=4)[0])
    assert len(axes.boxplot(xp.asarray(table))["medians"]) == 3


def test_text_is_refused_for_the_device_of_an_array_of_ours():
    with pytest.raises(TypeError):
        xp.asarray(np.array(["a"]), device=xp.ones(1).device)
    assert type(xp.asarray(["a"], device="cpu")) is np.ndarray
