"""Log densities and tails whose values and parameters are computed, for `random_formulas`."""

import numpy as np

import pyxmc as px
from pyxmc import math as m

# The domain of the value, and then of each parameter: a key of `domains`.
FAMILIES = """
    Normal r mu=r sigma=p, Normal r mu=r tau=p, Cauchy r alpha=r beta=p, Laplace r mu=r b=p, Logistic r mu=r s=p,
    Gumbel r mu=r beta=p, SkewNormal r alpha=r mu=r sigma=p, StudentT r nu=p mu=r sigma=p, HalfNormal p sigma=p,
    HalfCauchy p beta=p, HalfStudentT p nu=p sigma=p, Exponential p lam=p, LogNormal p mu=r sigma=p,
    Weibull p alpha=f beta=p, Pareto p alpha=p m=t, Wald p mu=p lam=p, Gamma p alpha=p beta=p, Gamma p mu=p sigma=p,
    InverseGamma p alpha=p beta=p, ChiSquared p nu=p, Beta f alpha=p beta=p, Beta f mu=f nu=p,
    Uniform p lower=t upper=h, TruncatedNormal p mu=r sigma=p lower=t upper=h, Bernoulli b p=f,
    Bernoulli b logit_p=r, Geometric n p=f, Poisson c mu=p, Poisson c log_mu=r, Binomial c n=n p=f,
    Binomial c n=n logit_p=r, NegativeBinomial c mu=p alpha=p, NegativeBinomial c log_mu=r alpha=p,
    BetaBinomial c alpha=p beta=p n=n, ZeroInflatedPoisson c psi=f mu=p, ZeroInflatedBinomial c psi=f n=n p=f,
    ZeroInflatedNegativeBinomial c psi=f mu=p alpha=p, HurdlePoisson c psi=f mu=p,
    HurdleGamma p psi=f alpha=p beta=p, HurdleLogNormal p psi=f mu=r sigma=p, VonMises r mu=r kappa=p
"""
WITHOUT_TAILS = {"VonMises", "BetaBinomial"}


def of_elements(p, pool, shape):
    domains = {
        "r": lambda: p.real(pool, shape),
        "p": lambda: p.positive(pool, shape),
        "f": lambda: p.fraction(pool, shape),
        "t": lambda: 0.2 * p.fraction(pool, shape),  # tiny: below any positive value
        "h": lambda: 30 + p.positive(pool, shape),  # huge: above any
        "b": lambda: p.rng.integers(2, size=shape),
        "c": lambda: p.rng.integers(6, size=shape),
        "n": lambda: p.rng.integers(6, 12, size=shape),
    }
    name, domain, *parameters = p.choose(FAMILIES.split(",")).split()
    distribution = getattr(px, name).dist(**{item[:-2]: domains[item[-1]]() for item in parameters})
    x = domains[domain]()
    if name in WITHOUT_TAILS or domain == "b":  # at 1, a Bernoulli has nothing above it
        return distribution.logp(x)
    if domain == "r" and p.rng.random() < 0.4:
        lower = p.generic(m.tanh(m.as_tensor(p.partner(pool, p.choose([(), shape]))))) / 4
        if p.rng.integers(2):  # many values are then the bound itself
            return px.Censored.dist(distribution, lower=lower).logp(m.maximum(x, lower))
        return px.Truncated.dist(distribution, lower, lower + 5).logp(lower + 2.5 + x)
    return p.choose([distribution.logp, distribution.logcdf, distribution.logccdf])(x)


def of_vectors(p, pool, shape):
    """The last axis is that of an event, or of the categories or components."""
    length, rows = shape[-1], shape[:-1]
    x, y, z = (2 * m.tanh(p.generic(m.as_tensor(p.partner(pool, shape)))) for _ in range(3))
    scale, category = p.positive(pool, ()), p.rng.integers(length, size=rows)
    counts = p.rng.multinomial(7, np.ones(length) / length, size=rows)
    matrix = y[..., None] * y[..., None, :] + scale * np.eye(length)
    first = y.ravel()[:length]
    options = [
        lambda: px.MvNormal.dist(z, **{p.choose(["cov", "tau"]): matrix}).logp(x),
        lambda: px.MvStudentT.dist(nu=scale, mu=z, scale=matrix).logp(x),
        lambda: px.Dirichlet.dist(m.exp(y)).logp(m.softmax(x, -1)),
        lambda: px.Multinomial.dist(7, m.softmax(x, -1)).logp(counts),
        lambda: px.DirichletMultinomial.dist(7, m.exp(x)).logp(counts),
        lambda: px.Categorical.dist(logit_p=x).logp(p.choose([category, p.whole(pool, rows, length)])),
        lambda: px.Categorical.dist(m.softmax(x, -1)).logp(category),
        lambda: px.OrderedLogistic.dist(x[..., 0], m.cumsum(m.exp(first))).logp(category),
        lambda: px.OrderedProbit.dist(x[..., 0], m.cumsum(m.exp(first))).logp(category),
        lambda: px.NormalMixture.dist(m.softmax(y, -1), z, scale).logp(x[..., 0]),
        lambda: px.ZeroSumNormal.dist(scale, shape=length).logp(x - m.mean(x, -1, keepdims=True)),
        lambda: px.GaussianRandomWalk.dist(z[..., 0], scale, init_dist=px.Normal.dist()).logp(x),
        lambda: px.AR.dist(first[:2] / 3, scale, init_dist=px.Normal.dist()).logp(x),
        lambda: px.HiddenMarkov.dist(
            m.softmax(first), m.softmax(m.outer(first, first), -1), px.Normal.dist(first, scale)
        ).logp(x),
    ]
    return p.choose(options)()
