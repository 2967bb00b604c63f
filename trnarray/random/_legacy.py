"""NumPy's legacy functions, with its global state, so that old scripts give their old numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._functions.hosted import answer, read, stand_in
from ._locks import free_after_fork
from ._shuffling import shuffle_with


def _numpys(name: str) -> Callable[..., Any]:
    function = getattr(np.random, name)

    def call(*args: Any, **kwargs: Any) -> Any:
        return answer(function, args, kwargs)

    doc = f"Return what `numpy.random.{name}` does. It runs on the host."
    return stand_in(call, function, doc, "trnarray.random")


class _AnyRandomState(type):
    """Libraries make NumPy's own, and scripts test for those with `isinstance`."""

    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(
            np.random.RandomState if cls is RandomState else cls, instance
        )


class RandomState(np.random.RandomState, metaclass=_AnyRandomState):
    """NumPy's legacy generator, with its streams and its ndarrays."""

    __module__ = "trnarray.random"

    def __init__(self, seed: Any = None) -> None:
        super().__init__(read(seed))
        free_after_fork(self, self._bit_generator)

    def __reduce__(self) -> Any:
        return RandomState, (self._bit_generator,), self.get_state(legacy=False)

    def permutation(self, x: Any) -> Any:
        """Return a copy of `x`, or else `arange(x)`, permuted along its first axis."""
        return super().permutation(read(x))


def shuffle(x: Any) -> None:
    """Permute an array along its first axis, or any mutable sequence, in place on the host."""
    shuffle_with(np.random.shuffle, x)


beta = _numpys("beta")
binomial = _numpys("binomial")
bytes = _numpys("bytes")
chisquare = _numpys("chisquare")
choice = _numpys("choice")
dirichlet = _numpys("dirichlet")
exponential = _numpys("exponential")
f = _numpys("f")
gamma = _numpys("gamma")
geometric = _numpys("geometric")
gumbel = _numpys("gumbel")
hypergeometric = _numpys("hypergeometric")
laplace = _numpys("laplace")
logistic = _numpys("logistic")
lognormal = _numpys("lognormal")
logseries = _numpys("logseries")
multinomial = _numpys("multinomial")
multivariate_normal = _numpys("multivariate_normal")
negative_binomial = _numpys("negative_binomial")
noncentral_chisquare = _numpys("noncentral_chisquare")
noncentral_f = _numpys("noncentral_f")
normal = _numpys("normal")
pareto = _numpys("pareto")
permutation = _numpys("permutation")
poisson = _numpys("poisson")
power = _numpys("power")
rand = _numpys("rand")
randint = _numpys("randint")
randn = _numpys("randn")
random = _numpys("random")
random_integers = _numpys("random_integers")
random_sample = _numpys("random_sample")
ranf = _numpys("ranf")
rayleigh = _numpys("rayleigh")
sample = _numpys("sample")
standard_cauchy = _numpys("standard_cauchy")
standard_exponential = _numpys("standard_exponential")
standard_gamma = _numpys("standard_gamma")
standard_normal = _numpys("standard_normal")
standard_t = _numpys("standard_t")
triangular = _numpys("triangular")
uniform = _numpys("uniform")
vonmises = _numpys("vonmises")
wald = _numpys("wald")
weibull = _numpys("weibull")
zipf = _numpys("zipf")
