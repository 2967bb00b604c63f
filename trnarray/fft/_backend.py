"""A backend for scipy.fft, so that code with plain NumPy arrays uses trnarray."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._array.array import Array
from .._array.dtypes import SUPPORTED
from . import _transforms, _trigonometric
from ._host import BACKEND_OFFERED

_FUNCTIONS = vars(_transforms) | vars(_trigonometric)


class _Backend:
    """Pass this to `scipy.fft.set_backend` or `scipy.fft.set_global_backend`.

    Transforms of NumPy arrays are placed on the default device like any other operation, and
    return NumPy arrays. Whatever trnarray lacks is left to the next backend.
    """

    @property
    def __ua_domain__(self) -> str:
        BACKEND_OFFERED.set()
        return "numpy.scipy.fft"

    @staticmethod
    def __ua_function__(
        method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        kwargs = dict(kwargs)
        x = args[0] if args else kwargs.pop("x")
        function = _FUNCTIONS.get(method.__name__)
        if function is None or kwargs.pop("plan", None) is not None:
            return NotImplemented
        if isinstance(x, Array):
            return function(x, *args[1:], **kwargs)
        if hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray):  # Another library's array.
            return NotImplemented
        if (x := np.asarray(x)).dtype.newbyteorder("=") not in SUPPORTED:
            return NotImplemented
        return np.asarray(function(x, *args[1:], **kwargs))

    def __repr__(self) -> str:
        return "trnarray.fft.scipy_backend"


scipy_backend = _Backend()
