"""Hierarchical models, written naturally, are sampled well with the defaults."""

import arviz as az
import numpy as np
import pytest
from scipy import stats

import posteriordb_runner
import pyxmc as px

pytestmark = pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
SEEDS = range(1, 6)


@px.model
def funnel(location=0.0, unit=1.0):
    v = px.Normal("v", 0, 3)
    px.Normal("x", location, unit * px.math.exp(v / 2), shape=9)


@px.model
def groups(counts, spread, by_hand=False, intercept=False):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(len(counts)), counts)
    y = rng.normal(rng.normal(1, spread, len(counts))[group], 1)
    mu, tau = px.Normal("mu", 0, 5), px.HalfNormal("tau", 2 * spread)
    inside, outside = (0, mu) if intercept else (mu, 0)
    if by_hand:
        level = px.Deterministic("level", inside + tau * px.Normal("z", shape=len(counts)))
    else:
        level = px.Normal("level", inside, tau, shape=len(counts))
    px.Normal("y", outside + level[group], px.HalfNormal("sigma", 2), observed=y)


def assert_normal(draws, sd):
    """At three quantiles, within 4.5 Monte Carlo standard errors."""
    for p in (0.05, 0.5, 0.95):
        below = (draws < stats.norm.ppf(p, scale=sd)).astype(float)
        assert abs(below.mean() - p) < 4.5 * np.sqrt(p * (1 - p) / az.ess(below, method="mean"))


def assert_is_the_funnel(fit, unit=1.0):
    v = fit.posterior["v"].values
    assert not fit.sample_stats["diverging"].any()
    assert az.ess(v) > 0.3 * v.size
    assert_normal(v, 3)
    assert_normal(fit.posterior["x"].values[..., 0] / (unit * np.exp(v / 2)), 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_neals_funnel_has_its_marginal_and_no_divergences(seed):
    assert_is_the_funnel(px.sample(funnel(), seed=seed, backend="native"))


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_units_do_not_matter(unit):
    assert_is_the_funnel(px.sample(funnel(unit=np.array(unit)), seed=1, backend="native"), unit)


def test_a_funnel_within_a_funnel_is_removed():
    with px.Model() as model:
        v, u = px.Normal("v", 0, 3), px.Normal("u", 0, 2)
        outer = px.Normal("x", 0, px.math.exp(v / 2), shape=3)
        px.Laplace("inner", outer, px.math.exp(u), shape=(4, 3))
    fit = px.sample(model, seed=1, backend="native")
    assert_is_the_funnel(fit)
    assert_normal(fit.posterior["u"].values, 2)


@pytest.mark.parametrize("settings", [{"chains": 128, "draws": 40}, {"metric": "dense"}, {"tune": 200}])
def test_other_settings_recentre_too(settings):
    assert_is_the_funnel(px.sample(funnel(), seed=1, backend="native", **settings))


def test_every_backend_recentres_and_reports_the_natural_density(backend):
    model = funnel(location=2.0)
    fit = px.sample(model, draws=100, tune=100, chains=2, seed=1, backend=backend)
    density = px.compile(model, "numpy")
    points = density.unconstrain({name: fit.posterior[name].values[0] for name in ("v", "x")})
    np.testing.assert_allclose(fit.sample_stats["lp"][0], [density.logp_and_grad(x)[0] for x in points])
    assert az.ess(fit.posterior["v"].values) > 60  # centred, it is under 10
    assert fit.attrs["rewrites"] == "centring"


def test_the_switch_turns_it_off():
    fit = px.sample(funnel(), seed=1, backend="native", rewrites=False)
    assert fit.attrs["rewrites"] == ""
    assert az.ess(fit.posterior["v"].values) < 400


def test_draws_do_not_depend_on_cores():
    model = groups([1] * 30 + [100] * 5, 0.5)
    one, two = (px.sample(model, draws=50, seed=1, backend="native", cores=cores) for cores in (1, 2))
    assert one.posterior["level"].equals(two.posterior["level"])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_centred_eight_schools_passes_the_gate_at_the_default_target(posteriordb, seed, monkeypatch):
    monkeypatch.setattr("posteriordb_runner.checking.DEFAULT_TARGET_ACCEPT", 1.0)  # ignores the reference's
    settings = posteriordb_runner.Settings(backend="native", seed=seed)
    outcome = posteriordb_runner.check("eight_schools-eight_schools_centered", posteriordb, settings)
    assert outcome.target_accept is None
    assert outcome.failures == []


@pytest.mark.parametrize(
    ("counts", "spread", "intercept", "least"),
    [([50] * 10, 1, False, 0.8), ([30] * 10, 8, True, 0.8), ([1] * 30 + [100] * 5, 0.5, False, 2)],
    ids=["many rows", "correlated with an intercept", "unequal"],
)
def test_it_is_as_efficient_as_the_better_form_by_hand(counts, spread, intercept, least):
    def efficiency(by_hand, rewrites):
        model = groups(counts, spread, by_hand, intercept)
        fits = [px.sample(model, 500, seed=seed, backend="native", rewrites=rewrites) for seed in SEEDS]
        sizes = [min(az.ess(fit.posterior[name].values) for name in ("mu", "tau")) for fit in fits]
        return sum(sizes) / sum(fit.attrs["gradient_evaluations"] for fit in fits)

    assert efficiency(False, True) > least * max(efficiency(False, False), efficiency(True, False))
