"""SciPy's special functions. SciPy looks here before it copies an array to NumPy.

The arguments are SciPy's, and a result is on the device of its inputs.
"""

import inspect

import scipy.special

from .._functions.foreign import publish as _publish
from .._functions.hosted import Function, hosted
from ._operations import erf, erfc, expit, logit, ndtr, ndtri, xlogy

# ruff: noqa: RUF022
__all__ = [
    "bdtr", "bdtrc", "bdtri", "beta", "betainc", "betaincc", "betaincinv", "betaln", "binom",
    "boxcox", "boxcox1p", "cbrt", "chdtr", "chdtrc", "chdtri", "cosdg", "cosm1", "cotdg", "digamma",
    "ellipk", "ellipkm1", "entr", "erf", "erfc", "erfcinv", "erfcx", "erfinv", "exp1", "exp10",
    "exp2", "expi", "expit", "expn", "exprel", "fdtr", "fdtrc", "fdtri", "gamma", "gammainc",
    "gammaincc", "gammainccinv", "gammaincinv", "gammaln", "gammasgn", "gdtr", "gdtrc", "huber",
    "hyp1f1", "i0", "i0e", "i1", "i1e", "inv_boxcox", "inv_boxcox1p", "iv", "j0", "j1", "jv", "k0",
    "k0e", "k1", "k1e", "kl_div", "kv", "log_expit", "log_ndtr", "loggamma", "logit", "lpmv",
    "multigammaln", "nbdtr", "nbdtrc", "nbdtri", "ndtr", "ndtri", "pdtr", "pdtrc", "pdtri", "poch",
    "polygamma", "pseudo_huber", "psi", "radian", "rel_entr", "rgamma", "sinc", "sindg", "spence",
    "stdtr", "stdtrit", "tandg", "xlog1py", "xlogy", "y0", "y1", "yn", "yv", "zeta", "zetac",
]  # fmt: skip


def _scipy(name: str) -> Function:
    function = inspect.unwrap(getattr(scipy.special, name))  # SCIPY_ARRAY_API=1 wraps it.
    return hosted(function, __name__, "scipy.special")


bdtr = _scipy("bdtr")
bdtrc = _scipy("bdtrc")
bdtri = _scipy("bdtri")
beta = _scipy("beta")
betainc = _scipy("betainc")
betaincc = _scipy("betaincc")
betaincinv = _scipy("betaincinv")
betaln = _scipy("betaln")
binom = _scipy("binom")
boxcox = _scipy("boxcox")
boxcox1p = _scipy("boxcox1p")
cbrt = _scipy("cbrt")
chdtr = _scipy("chdtr")
chdtrc = _scipy("chdtrc")
chdtri = _scipy("chdtri")
cosdg = _scipy("cosdg")
cosm1 = _scipy("cosm1")
cotdg = _scipy("cotdg")
ellipk = _scipy("ellipk")
ellipkm1 = _scipy("ellipkm1")
entr = _scipy("entr")
erfcinv = _scipy("erfcinv")
erfcx = _scipy("erfcx")
erfinv = _scipy("erfinv")
exp1 = _scipy("exp1")
exp10 = _scipy("exp10")
exp2 = _scipy("exp2")
expi = _scipy("expi")
expn = _scipy("expn")
exprel = _scipy("exprel")
fdtr = _scipy("fdtr")
fdtrc = _scipy("fdtrc")
fdtri = _scipy("fdtri")
gamma = _scipy("gamma")
gammainc = _scipy("gammainc")
gammaincc = _scipy("gammaincc")
gammainccinv = _scipy("gammainccinv")
gammaincinv = _scipy("gammaincinv")
gammaln = _scipy("gammaln")
gammasgn = _scipy("gammasgn")
gdtr = _scipy("gdtr")
gdtrc = _scipy("gdtrc")
huber = _scipy("huber")
hyp1f1 = _scipy("hyp1f1")
i0 = _scipy("i0")
i0e = _scipy("i0e")
i1 = _scipy("i1")
i1e = _scipy("i1e")
inv_boxcox = _scipy("inv_boxcox")
inv_boxcox1p = _scipy("inv_boxcox1p")
iv = _scipy("iv")
j0 = _scipy("j0")
j1 = _scipy("j1")
jv = _scipy("jv")
k0 = _scipy("k0")
k0e = _scipy("k0e")
k1 = _scipy("k1")
k1e = _scipy("k1e")
kl_div = _scipy("kl_div")
kv = _scipy("kv")
log_expit = _scipy("log_expit")
log_ndtr = _scipy("log_ndtr")
loggamma = _scipy("loggamma")
lpmv = _scipy("lpmv")
multigammaln = _scipy("multigammaln")
nbdtr = _scipy("nbdtr")
nbdtrc = _scipy("nbdtrc")
nbdtri = _scipy("nbdtri")
pdtr = _scipy("pdtr")
pdtrc = _scipy("pdtrc")
pdtri = _scipy("pdtri")
poch = _scipy("poch")
polygamma = _scipy("polygamma")
pseudo_huber = _scipy("pseudo_huber")
psi = _scipy("psi")
radian = _scipy("radian")
rel_entr = _scipy("rel_entr")
rgamma = _scipy("rgamma")
sinc = _scipy("sinc")
sindg = _scipy("sindg")
spence = _scipy("spence")
stdtr = _scipy("stdtr")
stdtrit = _scipy("stdtrit")
tandg = _scipy("tandg")
xlog1py = _scipy("xlog1py")
y0 = _scipy("y0")
y1 = _scipy("y1")
yn = _scipy("yn")
yv = _scipy("yv")
zeta = _scipy("zeta")
zetac = _scipy("zetac")

digamma = psi

_publish(globals(), "scipy.special")
