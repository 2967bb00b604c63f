"""Shuffling in place, for every kind of generator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._array.array import Array
from .._functions.hosted import answer


def shuffle_with(shuffle: Callable[..., None], x: Any, *args: Any) -> None:
    """Have one of NumPy's shuffles permute `x` itself, as host work if it is an array."""
    if isinstance(x, Array):
        answer(shuffle, (np.asarray(x), *args), {"device": x.device})
    else:
        shuffle(x, *args)
