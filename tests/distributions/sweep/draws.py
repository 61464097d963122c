"""Judging draws at random parameters by the CDF, which the rest of the sweep holds to mpmath."""

import numpy as np
from scipy import special, stats

import pyxmc as px
from tests.distributions.checks import EPSILON
from tests.distributions.sweep import extremes

_LEVELS = special.expit(np.linspace(-6, 6, 13))
_FALSE_ALARM = 1e-10  # for one probe of right draws; a long sweep has about a million probes


def _others(a):
    return np.array([np.delete(a, k).sum() for k in range(len(a))])


def _lkj(eta, matrices):
    return px.Beta.dist(eta + 0.5, eta + 0.5), (matrices[:, *np.tril_indices(3, -1)] + 1) / 2


def _unpacked(packed):
    factor = np.zeros((len(packed), 3, 3))
    factor[:, *np.tril_indices(3)] = packed
    return factor


def _sds(cov):
    return np.sqrt(np.diagonal(cov))


def _inverse(tau):
    scales = np.outer(_sds(tau), _sds(tau))
    return np.linalg.inv(tau / scales) / scales


# From draws of arrays and their parameters, scalars and the distribution that those should have.
_MARGINS = {
    "MvNormal-mu-cov": lambda x, mu, cov: (px.Normal.dist(mu, _sds(cov)), x),
    "MvNormal-mu-tau": lambda x, mu, tau: (px.Normal.dist(mu, _sds(_inverse(tau))), x),
    "MvNormal-mu-chol": lambda x, mu, chol: (px.Normal.dist(mu, _sds(chol @ chol.T)), x),
    "MvStudentT-nu-mu-scale": lambda x, nu, mu, scale: (px.StudentT.dist(nu, mu, _sds(scale)), x),
    "Dirichlet-a": lambda x, a: (px.Beta.dist(a, _others(a)), x),
    "Multinomial-n-p": lambda x, n, p: (px.Binomial.dist(n, logit_p=np.log(p / _others(p))), x),
    "ZeroSumNormal-sigma": lambda x, sigma: (px.Normal.dist(0, sigma * np.sqrt(2 / 3)), x),
    "LKJCorr-eta": lambda x, eta: _lkj(eta, x),
    "LKJCholeskyCorr-eta": lambda x, eta: _lkj(eta, x @ x.mT),
    "LKJCholeskyCov-eta-rate": lambda x, eta, rate: (
        px.Exponential.dist(rate),
        np.linalg.norm(_unpacked(x), axis=-1),
    ),
}


def _strays(distribution, draws):
    """Whether the count of draws up to any of their quantiles is too far from what the CDF says."""
    draws = np.sort(draws, axis=0).astype(float)
    probes = draws[(_LEVELS * len(draws)).astype(int)]
    counts = np.array([np.sum(draws <= probe, axis=0) for probe in probes])
    with np.errstate(over="ignore"):
        rounding = 0 if distribution.support.discrete else 8 * EPSILON * abs(probes) + 1e-300
        least, most = (np.exp(distribution.logcdf(probes + side * rounding)) for side in (-1, 1))
    chance = np.minimum(
        stats.binom.cdf(counts, len(draws), least), stats.binom.sf(counts - 1, len(draws), most)
    )
    held = abs(probes) >= (2.0**53 if distribution.support.discrete else 1e290)
    return np.any(~held & ~(chance > _FALSE_ALARM))


def faults(subject, number, count):
    """What is wrong with `count` draws at the parameters of one point."""
    row, rng = subject.row, subject.generator(number)
    x, *parameters = subject.arguments(rng)
    distribution = row.make(parameters).with_shape(x.shape)
    draws = extremes.quiet_draws(distribution, count, rng)
    where = f"at {row.names} = {[array.tolist() for array in parameters]}"
    if not (inside := distribution.support.contains(draws)).all():
        yield f"{draws[~inside][0].tolist()} is off the support {where}"
    if margins := _MARGINS.get(str(row)):
        distribution, draws = margins(draws, *parameters)
    elif x.shape or row.distribution == "VonMises" or row.label == "any-n":
        return
    if _strays(distribution, draws):
        yield f"the draws do not follow the CDF {where}"
