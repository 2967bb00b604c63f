"""A filter as a sequence of passes, each of which is one of SciPy's primitive filters."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import scipy.ndimage


class Pass(NamedTuple):
    """A window along one `axis`, or over all axes if that is None.

    `name` is "correlate", "uniform_filter", "minimum_filter" or "maximum_filter". `values` are the
    weights or the footprint, flattened, and there are none for a full window.
    """

    name: str
    axis: int | None
    window: tuple[int, ...]
    origins: tuple[int, ...]
    mode: str
    values: tuple[float, ...] = ()


def scipys(name: str) -> Callable[..., Any]:
    """Return SciPy's function, without the wrapper that SCIPY_ARRAY_API=1 gives it."""
    return inspect.unwrap(getattr(scipy.ndimage, name))
