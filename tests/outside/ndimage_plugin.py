"""Pytest plugin: run SciPy's installed tests of `ndimage` on the filters that have kernels.

SciPy is not edited. ``make scipy-sim`` has the command. The tests keep their NumPy arrays and
their strictest comparisons; those that call none of our filters are reported apart.
"""

import functools
from collections import Counter

import numpy as np
import pytest
import scipy.ndimage
from scipy._lib._array_api import xp_capabilities_table

import trnarray as xp
from trnarray.ndimage._calls import WITH_KERNELS

calls = []


def _with_numpy_results(name):
    @functools.wraps(getattr(scipy.ndimage, name))
    def call(*args, **kwargs):
        calls.append(name)
        result = getattr(xp.ndimage, name)(*args, **kwargs)
        return np.asarray(result) if isinstance(result, xp.Array) else result

    return call


def pytest_configure(config):
    """Our host routes still reach SciPy's own functions, by unwrapping these."""
    for name in WITH_KERNELS:
        ours = _with_numpy_results(name)
        xp_capabilities_table[ours] = xp_capabilities_table[getattr(scipy.ndimage, name)]
        setattr(scipy.ndimage, name, ours)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    calls.clear()
    with xp.profile() as collected:
        try:
            return (yield)
        finally:
            route = "kernels" if collected.launches else "the host alone" if calls else "no filter"
            item.user_properties.append(("route", route))


def pytest_terminal_summary(terminalreporter):
    counts = Counter(
        (dict(report.user_properties).get("route", "no filter"), outcome)
        for outcome, reports in terminalreporter.stats.items()
        for report in reports
        if isinstance(report, pytest.TestReport) and report.when == "call"
    )
    terminalreporter.section("SciPy's tests of ndimage, by what they ran")
    for (route, outcome), count in sorted(counts.items()):
        terminalreporter.line(f"{route:16}{outcome:10}{count:6}")
