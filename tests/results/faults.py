"""Small models, sound or with one fault each, and their fits."""

import functools
import warnings

import numpy as np

import pyxmc as px

rng = np.random.default_rng(1)
X = rng.normal(size=100)
NOISE = rng.normal(size=100)
GROUP = np.arange(100) % 5
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
CLUSTERS = np.where(np.arange(100) % 2, 3, -3) + NOISE

MODELS = {}


def case(**settings):
    def register(function):
        MODELS[function.__name__] = (px.model(function), settings)
        return function

    return register


@functools.cache
def fit(name, seed=1, **changes):
    function, settings = MODELS[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", px.ConvergenceWarning)
        return px.sample(
            function(), **{"seed": seed, "backend": "native", "progress": False, **settings, **changes}
        )


@case()
def schools():
    px.coord("school", list("ABCDEFGH"))
    mu, tau = px.Normal("mu", 0, 5), px.HalfCauchy("tau", 5)
    px.Normal("y", px.Normal("theta", mu, tau, dims="school"), ERRORS, observed=EFFECTS)


@case(rewrites=False, target_accept=0.8)
def neal():
    px.Normal("bystander", 0, 1)
    px.Normal("x", 0, px.math.exp(px.Normal("v", 0, 3) / 2), shape=20)


@case(target_accept=0.8)
def wall():
    px.Normal("bystander", 0, 1, shape=5)
    px.Potential("wall", px.math.where(px.Normal("x", 0, 1) > 2, -np.inf, 0.0))


@case()
def two_intercepts():
    a, b, slope = (px.Normal(name, 0, 10) for name in ("a", "b", "slope"))
    px.Normal("y", a + b + slope * X, px.HalfNormal("sigma", 2), observed=1 + X + NOISE)


@case()
def three_terms():
    px.Normal("y", sum(px.StudentT(name, 5, 0, 5) for name in "abc"), 1, observed=1 + NOISE)


@case()
def every_dummy():
    effect = px.Normal("effect", 0, 10, shape=5)
    px.Normal("y", px.Normal("intercept", 0, 10) + effect[GROUP], 1, observed=GROUP + NOISE)


@case()
def repeated_predictor():
    beta = px.Normal("beta", 0, 5, shape=3)
    px.Normal("y", np.column_stack([X, np.ones(100), 2.54 * X]) @ beta, 1, observed=X + NOISE)


@case()
def product():
    px.Normal("y", px.HalfNormal("a", 3) * px.HalfNormal("b", 3) * X, 1, observed=2 * X + NOISE)


@case()
def two_variances():
    scale = px.math.sqrt(px.HalfNormal("s", 3) ** 2 + px.HalfNormal("t", 3) ** 2)
    px.Normal("y", 0, scale, observed=2 * np.tile(NOISE, 10))


@case(init=[{"mu": [-3, 3]}, {"mu": [3, -3]}] * 2)
def mixture():
    px.NormalMixture("y", px.Dirichlet("w", np.ones(2)), px.Normal("mu", 0, 5, shape=2), 1, observed=CLUSTERS)


@case(init=[{"x": -2}, {"x": 2}, {"x": 2}, {"x": 2}])
def unknown_sign():
    px.Normal("bystander", 0, 1)
    px.Normal("y", px.Normal("x", 0, 5) ** 2, 1, observed=4 + NOISE)


@case()
def far_predictor():
    a, b = px.Normal("a", 0, 1000), px.Normal("b", 0, 10)
    mean = px.Deterministic("mean", a + b * (200 + X))
    sigma = px.HalfNormal("sigma", 2)
    px.Deterministic("variance", sigma**2)
    px.Deterministic("growth", px.math.exp(b / 100))
    px.Normal("y", mean, sigma, observed=X + NOISE)


@case(target_accept=0.95)  # by default, one fit in twelve has a divergence
def constrained():
    px.Dirichlet("w", np.array([50, 50, 0.5]))
    px.Dirichlet("sparse", np.full(2, 0.2))
    px.ZeroSumNormal("zero", shape=3)
    px.LKJCorr("R", n=3, eta=2)
    px.LKJCholeskyCorr("L", n=3, eta=2)
    px.Normal("cuts", 0, 1, shape=3, constraint=px.constraints.ordered)
    px.Potential("softly", -0.5 * (px.Normal("soft", 0, 1, shape=3).sum() / 0.01) ** 2)


@case()
def non_centred():
    mu, tau = px.Normal("mu", 0, 5), px.HalfNormal("tau", 5)
    theta = px.Deterministic("theta", mu + tau * px.Normal("z", 0, 1, shape=8))
    px.Normal("y", theta, ERRORS, observed=EFFECTS)


@case()
def varying_intercepts():
    effect = px.Normal("effect", 0, px.HalfNormal("tau", 2), shape=5)
    px.Normal("y", px.Normal("intercept", 0, 10) + effect[GROUP], 0.5, observed=GROUP + NOISE / 2)


@case()
def smooth_walk():
    level = px.GaussianRandomWalk("level", 0, 0.01, init_dist=px.Normal.dist(0, 1), shape=20)
    px.Normal("y", level, 3, observed=3 * NOISE[:20])


@case()
def discrete():
    on = px.Bernoulli("on", px.Beta("p", 2, 2), shape=10)
    px.Normal("y", px.Normal("shift", 5, 1) * on, 1, observed=CLUSTERS[:10] + 3)


@case()
def ordered_mixture():
    mu = px.Normal("mu", 0, 5, shape=2, constraint=px.constraints.ordered)
    px.NormalMixture("y", px.Dirichlet("w", np.ones(2)), mu, 1, observed=CLUSTERS)
