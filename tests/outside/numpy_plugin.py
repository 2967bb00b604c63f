"""Pytest plugin: run NumPy's installed tests with `np` standing for ``trnarray``.

NumPy is not edited. ``make numpy`` has the command. Once a module is collected, each of NumPy's
objects among its globals, class attributes and parameters gives way to ours of the same name.
Names that trnarray lacks stay NumPy's, and so do the assertions, which are given ndarrays.
The tests in ``numpy_failures.toml`` are expected to fail, and the summary counts them by cause.
"""

import functools
import inspect
import tomllib
from collections import Counter
from pathlib import Path
from types import ModuleType

import numpy as np
import numpy.testing
import pytest

import trnarray as xp
from trnarray._functions.hosted import map_leaves

MODULES = [
    *(f"numpy._core.tests.test_{name}" for name in ("einsum", "indexing", "numeric", "shape_base")),
    *(
        f"numpy.lib.tests.test_{name}"
        for name in [
            "arraypad",
            "arraysetops",
            "function_base",
            "histograms",
            "index_tricks",
            "nanfunctions",
            "shape_base",
            "twodim_base",
        ]
    ),
    "numpy.fft.tests.test_pocketfft",
    "numpy.linalg.tests.test_linalg",
]
KNOWN = tomllib.loads(Path(__file__).with_name("numpy_failures.toml").read_text(encoding="utf-8"))
CAUSES = {test: cause for cause, tests in KNOWN.items() for test in tests}


def as_numpys(x):
    if not isinstance(x, xp.Array):
        return x
    return np.array(x)[()] if xp.isscalar(x) else np.array(x)


def given_ndarrays(assertion):
    @functools.wraps(assertion)
    def check(*args, **kwargs):
        args, kwargs = map_leaves(as_numpys, (args, kwargs))
        return assertion(*args, **kwargs)

    return check


class Overlay(ModuleType):
    """One of NumPy's modules, seen through `stand_ins`."""

    def __init__(self, theirs):
        super().__init__(theirs.__name__)
        self._theirs = theirs

    def __getattr__(self, name):
        value = getattr(self._theirs, name)
        return stand_ins().get(id(value), value)


@functools.cache
def stand_ins():
    """Return what replaces each of NumPy's objects, by the object's id."""
    found = {id(np.testing): Overlay(np.testing)}
    for name in np.testing.__all__:
        if name.startswith("assert_") and not any(x in name for x in ("raises", "warn", "gc")):
            assertion = getattr(np.testing, name)
            found[id(assertion)] = assertion if name == "assert_" else given_ndarrays(assertion)
    for theirs, ours in [
        (np, xp),
        (np.fft, xp.fft),
        (np.linalg, xp.linalg),
        (np.random, xp.random),
        (np.lib, xp.lib),
        (np.lib.stride_tricks, xp.lib.stride_tricks),
    ]:
        found[id(theirs)] = Overlay(theirs)
        for name in ours.__all__:
            value = getattr(theirs, name, None) if name in dir(theirs) else None
            if value is not None and not isinstance(value, ModuleType):
                found.setdefault(id(value), getattr(ours, name))
    return found


def replaced(value):
    if type(value) is np.ndarray:
        return xp.asarray(value)
    return stand_ins().get(id(value), value)


def replaced_in_class(value):
    if isinstance(value, staticmethod):
        return staticmethod(replaced(value.__func__))
    if type(value) is dict:
        return {replaced(key): replaced(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(replaced(item) for item in value)
    new = replaced(value)
    return staticmethod(new) if new is not value and inspect.isfunction(new) else new


def pytest_configure(config):
    if config.args_source != config.ArgsSource.ARGS:
        config.args, config.option.pyargs = MODULES, True


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    for module in {item.module for item in items}:
        scope = vars(module)
        own = [x for x in scope.values() if inspect.isclass(x) and x.__module__ == module.__name__]
        for cls in own:
            for name, value in list(vars(cls).items()):
                if not name.startswith("__") and name != "pytestmark":
                    setattr(cls, name, replaced_in_class(value))
        scope.update({name: replaced(x) for name, x in scope.items() if name[:2] != "__"})
    for item in items:
        if hasattr(item, "callspec"):
            item.callspec.params.update({k: replaced(x) for k, x in item.callspec.params.items()})
        owner = f"{item.cls.__name__}." if item.cls else ""
        if cause := CAUSES.get(owner + item.originalname):
            # That test forks, and its child would go on to run all the others again.
            is_run = item.originalname != "test_xerbla_override"
            item.add_marker(pytest.mark.xfail(reason=cause, run=is_run))


def pytest_terminal_summary(terminalreporter):
    reasons = [
        x.wasxfail.removeprefix("[NOTRUN] ") for x in terminalreporter.stats.get("xfailed", ())
    ]
    for cause, count in Counter(reason for reason in reasons if reason in KNOWN).most_common():
        terminalreporter.write_line(f"{count:5}  {cause}")
