"""NumPy's meaning of the few functions for which the array API standard has another."""

from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import BFLOAT16
from .._context.context import CONTEXT
from .._context.late import api
from .hosted import Function, answer

_WEAK = (bool, int, float, type(None))  # `numpy.float64` is a float too, but has a dtype.


def _clip(a: Any, *bounds: Any, **options: Any) -> Any:
    """Wider bounds widen the result."""
    named = [options.get(name) for name in ("min", "max", "a_min", "a_max")]
    given: list[Any] = [x for x in (*bounds[:2], *named) if type(x) not in _WEAK]
    if not isinstance(a, Array) or not all(isinstance(x, Array | np.generic) for x in given):
        return answer(np.clip, (a, *bounds), options)
    if given and a.dtype.kind == "f" and all(x.dtype != BFLOAT16 for x in given):
        a = a.astype(api.result_type(a, *given), copy=False)
    return api.clip(a, *bounds, **options)


def _pinv(a: Any, rcond: Any = None, hermitian: bool = False, **options: Any) -> Any:
    """The default cutoff does not depend on the dtype."""
    if rcond is None and "rtol" not in options:
        rcond = 1e-15
    return api.namespace.linalg.pinv(a, rcond, hermitian, **options)


def _has_real_spectrum(a: Any, values: Array) -> bool:
    if CONTEXT.get().tracer or not isinstance(a, Array) or a.dtype.kind == "c":
        return False
    return not api.any(values.imag)


def _eigvals(a: Any) -> Any:
    """The result is real if it can be."""
    values = api.namespace.linalg.eigvals(a)
    return values.real if _has_real_spectrum(a, values) else values


def _eig(a: Any) -> Any:
    """The results are real if they can be."""
    result = api.namespace.linalg.eig(a)
    return result._make(x.real for x in result) if _has_real_spectrum(a, result[0]) else result


AS_IN_NUMPY: dict[Function, Function] = {
    np.clip: _clip,
    np.linalg.eig: _eig,
    np.linalg.eigvals: _eigvals,
    np.linalg.pinv: _pinv,
}
