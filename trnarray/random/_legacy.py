"""NumPy's legacy functions, with its global state, so that old scripts give their old numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._array.array import Array
from .._functions.hosted import hosted


def _numpys(name: str) -> Callable[..., Any]:
    return hosted(getattr(np.random, name), "trnarray.random", "numpy.random")


def shuffle(x: Any) -> None:
    """Permute `x` in place along its first axis, on the host."""
    _numpys("shuffle")(np.asarray(x) if isinstance(x, Array) else x)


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
