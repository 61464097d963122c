"""Nested R-hat, and the check of chains that share starts."""

import warnings

import arviz as az
import numpy as np
import pytest
from scipy import stats

import pyxmc as px
from pyxmc.results import Labelled, build_tree, many_chains, nested, warn_of_problems

CHAINS, SUPERCHAINS = 256, 16
GROUP = np.arange(CHAINS) * SUPERCHAINS // CHAINS


def chains(draws, correlation=0.0, scalars=20, count=CHAINS):
    """Stationary chains with standard normal draws."""
    x = np.random.default_rng(draws).normal(size=(count, draws, scalars))
    for draw in range(1, draws):
        x[:, draw] = correlation * x[:, draw - 1] + np.sqrt(1 - correlation**2) * x[:, draw]
    return x


def messages(x, superchains=SUPERCHAINS, threads=1):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_of_problems({"x": x}, {}, superchains=superchains, threads=threads)
    return " ".join(str(warning.message) for warning in caught)


def fit_of(x, superchains=SUPERCHAINS):
    attrs = {"chains": len(x), "superchains": superchains}
    return build_tree({"posterior": {"x": Labelled(x, ("k",))}}, {"k": np.arange(x.shape[2]) + 10}, attrs)


def test_the_formula_is_arvizs():
    x = chains(30, 0.5, scalars=1)[:, :, 0] + 0.1 * GROUP[:, None]
    expected = az.rhat_nested(x, superchain_ids=GROUP, method="identity", chain_axis=0, draw_axis=1)
    assert nested.nested_variances(x[None], SUPERCHAINS).rhat[0] == pytest.approx(float(expected), rel=1e-12)


def test_the_public_function_labels_its_figures_and_sees_location_and_scale():
    x = chains(30, scalars=5)
    x[GROUP < 4, :, 1] += 2
    x[GROUP < 4, :, 2] *= 5
    x[:, :, 3], x[0, 0, 4] = 1.0, np.nan
    rhat = px.nested_rhat(fit_of(x))["x"]
    assert (
        rhat.sel(k=10) < 1.01 and (rhat.sel(k=[11, 12]) > 1.1).all() and rhat.sel(k=[13, 14]).isnull().all()
    )


@pytest.mark.parametrize(
    ("fit", "reason"),
    [
        (fit_of(chains(4), CHAINS), "did not share"),
        (fit_of(chains(4)).isel(chain=slice(100)), "all of a fit's chains"),
        (fit_of(chains(4)).isel(chain=slice(None, None, -1)), "in order"),
        (chains(4), "a whole fit"),
    ],
)
def test_a_fit_whose_groups_are_not_known_is_refused(fit, reason):
    with pytest.raises(px.DataError, match=reason):
        px.nested_rhat(fit)


@pytest.mark.parametrize("draws", [1, 3, 10, 45, 100, 1000])
@pytest.mark.parametrize("correlation", [-0.5, 0.0, 0.8])
def test_healthy_chains_of_any_length_give_no_warning(draws, correlation):
    x = chains(draws, correlation, scalars=8, count=601)  # groups of unequal sizes
    x[:, :, 0] = stats.cauchy.ppf(stats.norm.cdf(x[:, :, 0]))
    x[:, :, 1] = x[:, :, 1] > 1.5
    assert messages(x, superchains=24) == ""


@pytest.mark.parametrize("draws", [1, 10, 1000])
def test_chains_that_remember_their_starts_are_reported(draws):
    x = chains(draws)
    x[:, :, 7] += np.linspace(-1.5, 1.5, SUPERCHAINS)[GROUP, None]
    assert "Nested R-hat is too high for x[7] (" in messages(x)
    assert messages(x, threads=3) == messages(x)


def test_a_superchain_that_is_stuck_at_a_skewed_median_is_reported_from_one_draw():
    x = chains(1, scalars=30, count=1024)
    x[:32] *= 1e-4
    for scalar in np.moveaxis(-np.exp(0.35 * x), 2, 0):
        assert "Nested R-hat is too high" in messages(scalar, superchains=32)


def test_a_superchain_that_is_crowded_at_the_median_and_wide_elsewhere_is_reported():
    rng, x = np.random.default_rng(1), chains(16, scalars=200)
    crowded = rng.random((64, 16, 200)) < rng.uniform(0.2, 0.4, 200)
    x[:64] *= np.where(crowded, 0.01, rng.uniform(1.2, 1.6, 200))
    x = -np.exp(0.3 * x)
    exact = px.nested_rhat(fit_of(x))["x"].values
    found = many_chains.survey_superchains([x], SUPERCHAINS, 1.01, 1).nested_rhat
    assert 0 < np.count_nonzero(exact > 1.01) < 200
    np.testing.assert_allclose(found, np.where(exact > 1.01, exact, np.nan))


def test_single_stuck_chains_are_reported_though_every_superchain_has_its_share():
    x = chains(1000, scalars=3)
    x[::16, :, 2] += 6
    assert "R-hat is above 1.01 for x[2]" in messages(x)


def test_chains_that_drift_together_are_reported():
    assert "R-hat is above" in messages(chains(1000, scalars=1) + np.linspace(0, 2, 1000)[:, None])


def test_one_nan_is_found_among_draws_that_are_not_ranked():
    x = chains(1000, scalars=6).reshape(CHAINS, 1000, 2, 3)
    x[200, 1, 1, 2] = np.nan
    assert "NaN or infinite in x[1, 2] (1 draws)" in messages(x)


def test_too_few_effective_draws_are_reported():
    assert "bulk ESS is under 400" in messages(chains(5, 0.99))


@pytest.mark.parametrize(("above", "below"), [(15, 112), (31, 992), (63, 4032)])
def test_the_limit_is_that_of_the_f_distribution(above, below):
    assert many_chains._f_quantile(above, below) == pytest.approx(
        stats.f.isf(stats.norm.sf(5), above, below), 0.04
    )
