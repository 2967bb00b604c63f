"""NumPy's assertions, for our arrays."""

from typing import Any

import numpy.testing
from numpy.testing import assert_, assert_raises, assert_raises_regex

from ._functions.hosted import Function, read, stand_in

__all__ = [
    "assert_",
    "assert_allclose",
    "assert_almost_equal",
    "assert_approx_equal",
    "assert_array_almost_equal",
    "assert_array_almost_equal_nulp",
    "assert_array_equal",
    "assert_array_less",
    "assert_array_max_ulp",
    "assert_equal",
    "assert_raises",
    "assert_raises_regex",
]


def _assertion(function: Function) -> Function:
    def check(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return function(*read(args), **read(kwargs))

    doc = f"Check what `numpy.testing.{function.__name__}` does."
    return stand_in(check, function, doc, __name__)


assert_allclose = _assertion(numpy.testing.assert_allclose)
assert_almost_equal = _assertion(numpy.testing.assert_almost_equal)
assert_approx_equal = _assertion(numpy.testing.assert_approx_equal)
assert_array_almost_equal = _assertion(numpy.testing.assert_array_almost_equal)
assert_array_almost_equal_nulp = _assertion(numpy.testing.assert_array_almost_equal_nulp)
assert_array_equal = _assertion(numpy.testing.assert_array_equal)
assert_array_less = _assertion(numpy.testing.assert_array_less)
assert_array_max_ulp = _assertion(numpy.testing.assert_array_max_ulp)
assert_equal = _assertion(numpy.testing.assert_equal)
