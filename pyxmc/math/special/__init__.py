"""Special functions, with the names of SciPy."""

from pyxmc.math.special import identities  # noqa: F401  (it registers them)
from pyxmc.math.special.bessel import i0, i0e, i1, i1e, log_i0
from pyxmc.math.special.error_function import erf, erfc, erfcx, log_ndtr, ndtr
from pyxmc.math.special.gamma_function import digamma, gamma, gammaln, polygamma, stirling_error
from pyxmc.math.special.gamma_ratios import betaln, log_poch
from pyxmc.math.special.incomplete_beta import betainc, log_betainc, log_betaincc
from pyxmc.math.special.incomplete_gamma import gammainc, gammaincc, log_gammainc, log_gammaincc
from pyxmc.math.special.logarithms import log1mexp, log1pmx, logdiffexp, xlog1py, xlogy
from pyxmc.math.special.logistic import expit, log_expit, logaddexp, logit, softplus
from pyxmc.math.special.quantiles import erfinv, ndtri

# PyMC's names.
sigmoid = invlogit = expit
log1pexp = softplus
invprobit = ndtr
probit = ndtri

__all__ = [
    "betainc",
    "betaln",
    "digamma",
    "erf",
    "erfc",
    "erfcx",
    "erfinv",
    "expit",
    "gamma",
    "gammainc",
    "gammaincc",
    "gammaln",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "invlogit",
    "invprobit",
    "log1mexp",
    "log1pexp",
    "log1pmx",
    "log_betainc",
    "log_betaincc",
    "log_expit",
    "log_gammainc",
    "log_gammaincc",
    "log_i0",
    "log_ndtr",
    "log_poch",
    "logaddexp",
    "logdiffexp",
    "logit",
    "ndtr",
    "ndtri",
    "polygamma",
    "probit",
    "sigmoid",
    "softplus",
    "stirling_error",
    "xlog1py",
    "xlogy",
]
