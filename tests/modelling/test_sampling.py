"""Posteriors with closed forms, from the model's statement to its draws."""

import arviz as az
import numpy as np
import pytest
from scipy import special, stats

import pyxmc as px

pytestmark = pytest.mark.filterwarnings("ignore:.*imputed")


def sample(model):
    return px.sample(model, draws=2000, chains=2, seed=1, backend="native", progress=False).posterior


def assert_mean(draws, expected):
    draws = draws.astype(float).rename("x")
    error = az.mcse(draws.to_dataset())["x"].values
    assert (np.abs(draws.mean(("chain", "draw")).values - expected) < 4.5 * error).all()


def test_priors_are_recovered_through_their_transforms():
    with px.Model() as model:
        px.Dirichlet("shares", [1, 1, 1])
        px.Uniform("ranked", shape=3, constraint=px.constraints.ordered)
        px.Uniform("inner", 0, px.Uniform("outer"))
        px.VonMises("angle", 3.0, 1.0)
        px.LKJCorr("correlation", n=3, eta=1)
    posterior = sample(model)
    assert_mean((posterior["shares"] - 1 / 3) ** 2, 1 / 18)
    assert_mean(posterior["ranked"], [1 / 4, 2 / 4, 3 / 4])
    assert_mean(posterior["inner"], 1 / 4)
    assert_mean(np.cos(posterior["angle"] - 3), special.i1(1) / special.i0(1))
    assert_mean(posterior["correlation"][:, :, 2, :2] ** 2, 1 / 4)


def test_imputed_values_have_their_exact_posteriors():
    with px.Model() as model:
        px.Normal("y", px.Normal("mu"), observed=[3.0, np.nan])
        x = px.Normal("x", observed=[0.0, np.nan])
        px.Normal("effect", x, observed=[1.0, 4.0])
        px.MvNormal("pair", np.zeros(2), np.array([[1, 0.8], [0.8, 1]]), observed=[2.0, np.nan])
    posterior = sample(model)
    for name, mean, variance in [("y", 1.5, 1.5), ("x", 2, 0.5), ("pair", 1.6, 0.36)]:
        assert_mean(posterior[f"{name}_unobserved"], mean)
        assert_mean((posterior[f"{name}_unobserved"] - mean) ** 2, variance)


def test_a_change_point_is_recovered_with_its_exact_posterior():
    counts = np.array([4, 5, 3, 2, 1, 0, 1, 0])
    with px.Model() as model:
        rates = px.Exponential("rates", 1, shape=2)
        switch = px.DiscreteUniform("switch", 1, 7)
        px.Poisson("counts", px.math.where(np.arange(8) < switch, rates[0], rates[1]), observed=counts)
    evidence = [
        sum(
            special.gammaln(part.sum() + 1) - (part.sum() + 1) * np.log(len(part) + 1)
            for part in np.split(counts, [k])
        )
        for k in range(1, 8)
    ]
    exact = stats.rv_discrete(values=(np.arange(1, 8), special.softmax(evidence)))
    draws = sample(model)["switch"]
    assert_mean(draws, exact.mean())
    assert_mean(draws == 4, exact.pmf(4))


def test_a_scale_that_is_always_negative_is_named():
    with px.Model() as model:
        px.Normal("y", 0, -px.HalfNormal("spread"), observed=[1.0])
    with pytest.raises(px.SamplingError, match=r"'y'.*sigma"):
        sample(model)


def test_arviz_summarises_a_stored_condition():
    import arviz

    with px.Model() as model:
        px.Deterministic("positive", px.Normal("effect", 1, 1) > 0)
    summary = arviz.summary(px.sample(model, seed=1, cores=1, progress=False, backend="native"), round_to=6)
    assert abs(summary.loc["positive", "mean"] - 0.841345) < 5 * summary.loc["positive", "mcse_mean"]
