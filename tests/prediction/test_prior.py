"""Drawing forwards from the prior."""

import numpy as np
import pytest
from scipy import stats

import pyxmc as px
from tests.prediction.fits import DRAWS, assert_normal, flat

pytestmark = pytest.mark.filterwarnings("ignore:The constraint on")
C = px.constraints


def prior_of(declare, name="x", draws=DRAWS):
    with px.Model() as model:
        declare()
    return flat(px.sample_prior(model, draws, seed=1).prior[name])


def test_children_follow_their_parents_and_outcomes_ignore_their_data(backend):
    with px.Model(coords={"row": ["a", "b"]}) as model:
        mu = px.Normal("mu", 1, 2)
        px.Deterministic("hidden", 3 * mu, store=False)
        px.Normal("y", px.Deterministic("twice", 2 * mu), 1, observed=[50.0, 60.0], dims="row")
        px.Poisson("k", 3, observed=None)
    prior = px.sample_prior(model, DRAWS, seed=1, backend=backend)
    assert set(prior.prior) == {"mu", "twice"} and set(prior.prior_predictive) == {"y", "k"}
    assert prior.prior_predictive["y"].row.values.tolist() == ["a", "b"]
    assert prior.prior_predictive["k"].dtype == np.int64 and set(prior.observed_data) == {"y"}
    both = np.c_[flat(prior.prior["mu"]), flat(prior.prior_predictive["y"])]
    assert_normal(both, [1, 2, 2], [[4, 8, 8], [8, 17, 16], [8, 16, 17]])


def test_an_improper_prior_is_refused_unless_it_is_not_needed():
    with px.Model() as model:
        px.Flat("slope")
        px.Normal("other")
    with pytest.raises(px.ModelError, match=r"'slope'.*improper"):
        px.sample_prior(model)
    assert set(px.sample_prior(model, var_names=["other"]).prior) == {"other"}


def test_ordered_draws_are_order_statistics_even_with_random_parents():
    def declare():
        scale = px.LogNormal("scale")
        px.Deterministic("x", px.Exponential("raw", 1 / scale, shape=12, constraint=C.ordered) / scale)

    gaps = np.diff(prior_of(declare), prepend=0) * np.arange(12, 0, -1)  # independent unit exponentials
    assert min(stats.kstest(column, "expon").pvalue for column in gaps.T) > 1e-4


def test_ordered_draws_of_unlike_elements_are_not_just_sorted():
    x = prior_of(lambda: px.Normal("x", [1, 0], 1, constraint=C.ordered))
    gap = stats.truncnorm(2**-0.5, np.inf, -1, 2**0.5)
    assert stats.kstest(x[:, 1] - x[:, 0], gap.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("declare", "law"),
    [
        (lambda: px.Normal("x", constraint=C.interval(9, 10)), stats.truncnorm(9, 10)),
        (lambda: px.Flat("x", constraint=C.interval(2, 5)), stats.uniform(2, 3)),
        (lambda: px.HalfFlat("x", constraint=C.less_than(2)), stats.uniform(0, 2)),
        (
            lambda: px.Deterministic(
                "x", px.Normal("z", 0, s := px.LogNormal("s"), constraint=C.positive) / s
            ),
            stats.halfnorm(),
        ),
        (
            lambda: px.Deterministic("x", px.Normal("z", shape=3, constraint=C.positive_ordered)[2]),
            type("Largest", (), {"cdf": lambda x: stats.halfnorm.cdf(x) ** 3}),
        ),
        (
            lambda: px.Deterministic("x", px.MvNormal("z", 0, np.eye(2), constraint=C.positive)[0]),
            stats.halfnorm(),
        ),
    ],
)
def test_constrained_draws_have_the_right_law(declare, law):
    assert stats.kstest(prior_of(declare), law.cdf).pvalue > 1e-3


def test_a_constraint_on_counts_includes_its_bounds():
    x = prior_of(lambda: px.Poisson("x", 2, constraint=C.integer_interval(1, 2)))
    assert set(x) == {1, 2} and abs(x.mean() - 1.5) < 5 * 0.5 / DRAWS**0.5


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: px.Normal("x", px.Normal("m"), constraint=C.positive), "changes their prior"),
        (lambda: px.Flat("x", constraint=C.interval(0, px.Uniform("top", 0, 1))), "changes their prior"),
        (lambda: px.Normal("x", px.Normal("m", shape=2), constraint=C.ordered), "changes their prior"),
        (lambda: px.Normal("x", shape=3, constraint=C.sum_to_zero), "px.ZeroSumNormal"),
        (lambda: px.Normal("x", [50, 0], constraint=C.ordered), "Too few draws"),
        (lambda: px.Flat("x", shape=2, constraint=C.ordered), "improper"),
    ],
)
def test_a_constraint_that_cannot_be_drawn_says_why(declare, message):
    with pytest.raises(px.ModelError, match=f"'x'.*{message}"):
        prior_of(declare, draws=20)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda s: px.Normal("x", 0, s, shape=2), r"sigma must be .* but it is -.* at draw \d"),
        (lambda s: px.Bernoulli("x", logit_p=px.math.log(s)), "nan"),
        (lambda s: px.Truncated("x", px.Gamma.dist(s, 1), upper=3), "Gamma's alpha"),
        (lambda s: px.Uniform("x", s, 0), "Uniform needs"),
        (lambda s: px.Normal("x", np.exp(1e4 * abs(s)), s), "sigma must be"),
        (lambda s: px.Normal("x", s + np.array([0, -np.inf])), "mu must be .* but it is -inf in row 1"),
        (lambda s: px.Categorical("x", logit_p=s + np.full(3, -np.inf)), "Categorical needs"),
    ],
)
def test_invalid_arguments_are_named_and_never_drawn_from(declare, message):
    with pytest.raises(px.SamplingError, match=f"'x'.*{message}"):
        prior_of(lambda: declare(px.Normal("s")), draws=50)


@pytest.mark.parametrize(
    ("declare", "is_extreme"),
    [
        (lambda vast: px.Poisson("x", vast), lambda x: x == 2**62),
        (lambda vast: px.Normal("x", 0, vast), lambda x: abs(x) > 1e200),
        (lambda vast: px.Beta("x", vast, 1), lambda x: x > 0.999),
    ],
)
def test_a_prior_that_overflows_an_argument_gives_its_draws_and_a_warning(declare, is_extreme):
    with px.Model() as model:
        declare(np.exp(px.Normal("s", 0, 1000)))
    with pytest.warns(px.PyxmcWarning) as heard:
        prior = px.sample_prior(model, 200, seed=1).prior
    assert sum("draws of 'x' are extreme" in str(each.message) for each in heard) == 1
    s, x = prior["s"].values, prior["x"].values
    assert (s > 710).any() and is_extreme(x[s > 710]).all() and not is_extreme(x[s < -750]).any()


def test_arguments_that_may_be_infinite_are_drawn_from():
    with px.Model() as model:
        px.Categorical("kind", logit_p=px.Normal("s") + np.array([-np.inf, 0, -np.inf]))
        px.Poisson("count", log_mu=px.Normal("t") + np.array([-np.inf]))
    prior = px.sample_prior(model, 20, seed=1).prior
    assert (prior["kind"] == 1).all() and (prior["count"] == 0).all()


def test_a_result_that_would_not_fit_is_refused_before_any_draw():
    with pytest.raises(px.SamplingError, match=r"800\.00 TB.*'x'.*var_names"):
        prior_of(lambda: px.Normal("x", shape=10**7), draws=10**7)


def test_draws_depend_on_the_seed_but_not_on_threads_or_on_what_else_is_drawn(monkeypatch):
    with px.Model() as model:
        px.Normal("a", shape=5000)
        px.Normal("b", px.Normal("mu"), shape=5000)

    def draws(cores, seed=1, **options):
        monkeypatch.setattr("pyxmc.prediction.tiles.available_cores", lambda: cores)
        return px.sample_prior(model, 101, seed=seed, **options).prior

    whole = draws(1)
    assert whole.equals(draws(3)) and whole["b"].equals(draws(2, var_names="b")["b"])
    assert not whole["a"].equals(draws(1, seed=2)["a"])
    noise = np.r_[flat(whole["a"]), flat(whole["b"] - whole["mu"])]
    assert abs(np.corrcoef(noise) - np.eye(202)).max() < 6 / 5000**0.5


def test_an_unset_seed_is_recorded():
    with px.Model() as model:
        px.Normal("x")
    first = px.sample_prior(model, 5)
    assert first.prior.equals(px.sample_prior(model, 5, seed=first.attrs["seed"]).prior)


def test_only_work_that_repays_compiling_is_compiled(monkeypatch):
    monkeypatch.delenv("PYXMC_BACKEND", raising=False)

    def backend_for(steps):
        with px.Model() as model:
            rate = px.Beta("rate", 1, 1)
            px.Deterministic("path", px.scan(lambda x, _: (rate * x + 1, x), 0.0, length=steps)[1])
        return px.sample_prior(model, 40, seed=1).attrs["backend"]

    assert (backend_for(10), backend_for(100_000)) == ("numpy", "native")


def test_trials_follow_their_log_odds_and_count_as_numbers(backend):
    with px.Model() as model:
        first = px.Bernoulli("first", logit_p=np.array([-800.0, 1.0, 800.0]), shape=(2, 3))
        px.Bernoulli("second", logit_p=1600 * (first + first)[0, 1] - 2400, shape=4)
    prior = px.sample_prior(model, DRAWS, seed=1, backend=backend).prior
    p = 1 / (1 + np.exp(-1))
    assert_normal(flat(prior["first"]), [0, p, 1] * 2, [0, p * (1 - p), 0] * 2)
    assert (flat(prior["second"]) == flat(prior["first"])[:, 0, 1:2]).all()
