"""A file of each format, written by the release that brought it. They are never to be written again."""

from pathlib import Path

import arviz as az
import numpy as np

import pyxmc as px

FORMAT_1 = Path(__file__).with_name("format_1.nc")


def radon(county, floor, log_radon=None):
    county = px.index("county", county)
    px.coord("term", [1, "two"])
    floor = px.data("floor", floor)
    alpha = px.Normal("α 'level'", 1, 1, dims="county")
    beta = px.Normal("beta", 0, 1, dims="term")
    px.Normal(
        "y", alpha[county] + beta[0] * (floor - px.frozen("centre", floor.mean)), 0.7, observed=log_radon
    )


def test_format_1_opens_whole():
    fit = px.load(FORMAT_1)
    sampled = ["posterior", "sample_stats", "observed_data", "constant_data"]
    assert list(fit.children) == [*sampled, "log_likelihood", "posterior_predictive"]
    assert dict(fit.posterior.sizes) == {"chain": 2, "draw": 10, "county": 2, "term": 2}
    assert fit.posterior["county"].values.tolist() == ["Aitkin", "Åre"]
    assert fit.posterior["term"].values.tolist() == [1, "two"]
    assert fit.observed_data["y"].values.tolist() == [0.8, 1.1, 1.6]
    assert fit.sample_stats["diverging"].dtype == bool and fit.attrs["seed"] == 1
    with az.from_netcdf(FORMAT_1) as opened:
        for group in fit.children:
            assert list(fit[group].data_vars) == list(opened[group].data_vars)
            for name, values in fit[group].data_vars.items():
                np.testing.assert_array_equal(values, opened[group][name])


def test_format_1_still_predicts_and_starts_a_run():
    fit, model = px.load(FORMAT_1), px.model(radon)(["Åre", "Aitkin", "Åre"], [1, 0, 0], [0.8, 1.1, 1.6])
    np.testing.assert_allclose(px.log_likelihood(model, fit).log_likelihood["y"], fit.log_likelihood["y"])
    assert px.predict(px.model(radon)(["Åre"], [1]), fit, seed=1).predictions["y"].shape == (2, 10, 1)
    assert px.sample(model, seed=1, chains=2, init=fit).posterior["beta"].shape == (2, 1000, 2)
