"""Models and checks that the tests of long runs share."""

import numpy as np

import pyxmc as px

SIGMA = np.array([15.0, 10.0, 16.0, 11.0, 9.0])
EFFECTS = np.array([28.0, 8.0, -3.0, 7.0, -1.0])
_MIXING = np.random.default_rng(0).normal(size=(5, 7))


@px.model
def schools(y=EFFECTS, sigma=SIGMA, prior=5.0, labels="abcde"):
    """It is recentred, has a Deterministic that goes through BLAS, and a variable that is drawn afterwards."""
    px.coord("school", list(labels))
    mu, tau = px.Normal("mu", 0, prior), px.HalfNormal("tau", 5)
    theta = px.Normal("theta", mu, tau, dims="school")
    px.Deterministic("mixed", theta @ _MIXING)
    px.Normal("y", theta, sigma, observed=y)
    px.Normal("bonus", mu * px.Bernoulli("lucky", 0.5), 20, observed=3.0)


def sample(model=None, draws=60, **options):
    return px.sample(model or schools(), draws, **{"seed": 1, "progress": False, **options})


def assert_same_run(fit, other):
    for group in ("posterior", "sample_stats"):
        assert fit[group].dataset.equals(other[group].dataset)
        ours, theirs = ({k: v for k, v in x[group].attrs.items() if "seconds" not in k} for x in (fit, other))
        assert ours == theirs


def assert_begins(part, whole):
    """Deterministics may round otherwise, and what is drawn afterwards depends on the number of draws."""
    start = {"draw": slice(part.posterior.sizes["draw"])}
    for name in ("mu", "tau", "theta"):
        assert part.posterior[name].equals(whole.posterior[name].isel(start))
    assert part.sample_stats.dataset.equals(whole.sample_stats.dataset.isel(start))
