"""Reductions over any axes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.op import Op, squares


def _reduction(name: str, host: Callable[..., Any], **params: Any) -> Op:
    return Op(name, host, sample=squares(1, axis=-1, keepdims=False, **params))


SUM = _reduction("sum", np.sum, dtype=None)
PROD = _reduction("prod", np.prod, dtype=None)
MEAN = _reduction("mean", np.mean, dtype=None)
VAR = _reduction("var", np.var, dtype=None, ddof=0)
STD = _reduction("std", np.std, dtype=None, ddof=0)
MAX = _reduction("max", np.max)
MIN = _reduction("min", np.min)
ARGMAX = _reduction("argmax", np.argmax)
ARGMIN = _reduction("argmin", np.argmin)
ALL = _reduction("all", np.all)
ANY = _reduction("any", np.any)
COUNT_NONZERO = _reduction("count_nonzero", np.count_nonzero)
VECTOR_NORM = _reduction("linalg.vector_norm", np.linalg.vector_norm, ord=2)
