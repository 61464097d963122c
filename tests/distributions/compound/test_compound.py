"""What the table cannot say about distributions made from others: nesting, draws, and use in a model."""

import numpy as np
import pytest
from scipy import special, stats

import pyxmc as px
from pyxmc import graph
from pyxmc.math.tensor import Tensor
from pyxmc.modelling import joint_density
from tests.distributions.moments import DRAWS, assert_mean, assert_moments

HALVES = [0.5, 0.5]


def test_draws_from_a_far_truncation_have_the_known_mean():
    draws = px.Truncated.dist(px.Gamma.dist(2, 0.01), upper=1).draw(DRAWS, seed=1)
    assert draws.min() > 0 and draws.max() <= 1
    assert_mean(draws, 0.66611)


def test_each_element_is_drawn_from_its_own_truncation():
    mu, lower, upper = np.array([[0.0], [5.0]]), np.array([-np.inf, 0, 40]), np.array([-30, 6, np.inf])
    draws = px.TruncatedNormal.dist(mu, 1, lower=lower, upper=upper).draw(2000, seed=1)
    assert_mean(draws, stats.truncnorm(lower - mu, upper - mu, mu).mean())


def test_a_cdf_alone_is_enough_to_draw_a_truncation():
    logistic = px.CustomDist.dist(logcdf=px.math.log_expit)
    assert_mean(px.Truncated.dist(logistic, lower=0).draw(5000, seed=1), 2 * np.log(2))


def test_a_truncation_with_no_mass_has_no_density_and_no_draws():
    empty = px.Truncated.dist(px.Poisson.dist(0), lower=1)
    assert empty.logp(1) == -np.inf
    with pytest.raises(px.ModelError, match="no mass"):
        empty.draw(seed=1)


def test_a_point_mass_on_a_bound_is_included():
    hurdle = px.HurdleGamma.dist(0.6, 1, 1)
    kept = 1 - 0.6 * np.exp(-2)
    cut = px.Truncated.dist(hurdle, lower=0, upper=2)
    np.testing.assert_allclose(np.exp(cut.logp([0, 1])), np.array([0.4, 0.6 / np.e]) / kept, rtol=1e-12)
    assert_mean(cut.draw(DRAWS, seed=1) == 0, 0.4 / kept)
    twice = px.Censored.dist(px.Censored.dist(px.Normal.dist(), upper=1), upper=1)
    assert twice.logp(1) == pytest.approx(stats.norm.logsf(1), rel=1e-12)


def test_flags_change_the_density_but_not_the_draws():
    flagged = px.Censored.dist(px.Truncated.dist(px.Exponential.dist(2), lower=1), censored=[0, 1, -1])
    law = stats.expon(1, 0.5)
    np.testing.assert_allclose(flagged.logp(3), [law.logpdf(3), law.logsf(3), law.logcdf(3)], rtol=1e-12)
    assert_mean(flagged.draw(DRAWS, seed=1), 1.5)


def test_a_value_censored_outside_a_variable_support_does_not_bound_that_support(backend):
    with px.Model() as model:
        end = px.Flat("end")
        px.Censored("least", px.Pareto.dist(2, end), censored=[1, 1], observed=[0.5, 4])
        px.Censored("most", px.Uniform.dist(0, end), censored=[-1, -1], observed=[3, 1])
        px.Censored("late", px.Wald.dist(1, 1, alpha=end), censored=1, observed=1)
    logp, (slope,) = px.compile(model, backend=backend).logp_and_grad([2.0])
    assert (logp, slope) == pytest.approx((np.log(1 / 8), 1 / 2), rel=1e-13)


@pytest.mark.parametrize("count", [2, 6])
def test_vectors_mix_alike_from_a_list_and_from_a_batch(count):
    rng = np.random.default_rng(1)
    w, mu, x = rng.dirichlet(np.ones(count)), rng.normal(size=(count, 3)), rng.normal(size=(5, 3))
    expected = special.logsumexp([stats.multivariate_normal(m).logpdf(x) for m in mu], 0, w[:, None])
    for components in (px.MvNormal.dist(mu, np.eye(3)), [px.MvNormal.dist(m, np.eye(3)) for m in mu]):
        mixture = px.Mixture.dist(w, components)
        np.testing.assert_allclose(mixture.logp(x), expected, rtol=1e-12)
        assert_moments(mixture.draw(DRAWS, seed=1), w @ mu, np.eye(3) + np.cov(mu.T, aweights=w, ddof=0))


def test_a_batch_of_mixtures_can_be_mixed():
    inner = px.NormalMixture.dist([[0.2, 0.8], [0.6, 0.4]], [[0, 1], [2, 3]])
    flat = px.NormalMixture.dist([0.1, 0.4, 0.3, 0.2], [0, 1, 2, 3])
    np.testing.assert_allclose(px.Mixture.dist(HALVES, inner).logp([-1, 2.5]), flat.logp([-1, 2.5]))


@pytest.mark.parametrize("count", [2, 6])
def test_one_invalid_component_leaves_a_mixture_no_density(count):
    sigma = graph.placeholder((count,))
    logp = px.NormalMixture.dist(np.full(count, 1 / count), 0, Tensor(sigma)).logp(0.0)
    assert graph.evaluate([logp.node], {sigma: np.r_[-1, np.ones(count - 1)]})[0] == -np.inf


def test_a_zero_inflated_likelihood_is_the_same_with_shared_parameters():
    counts = np.array([0, 0, 3, 1])
    expected = np.log(0.3 * (counts == 0) + 0.7 * stats.poisson.pmf(counts, 2))
    for mean in ({"mu": 2}, {"log_mu": np.full(4, np.log(2))}):
        np.testing.assert_allclose(
            px.ZeroInflatedPoisson.dist(0.7, **mean).logp(counts), expected, rtol=1e-12
        )


def test_a_hurdle_count_keeps_its_density_when_the_mean_underflows():
    np.testing.assert_allclose(px.HurdlePoisson.dist(1, log_mu=[-800]).logp([1, 2]), [0, -800 - np.log(2)])


def test_a_custom_distribution_of_vectors_takes_its_shape_from_the_signature():
    distribution = px.CustomDist.dist(
        [0.0, 1.0, 2.0],
        [1.0, 2.0],
        signature="(n),()->(n)",
        logp=lambda x, mu, sigma: px.Normal.dist(mu, sigma[..., None]).logp(x).sum(-1),
        random=lambda mu, sigma, rng, size: rng.normal(mu, sigma[..., None], (*size, 3)),
    )
    assert distribution.draw(4, seed=1).shape == (4, 2, 3)
    np.testing.assert_allclose(distribution.logp([0, 1, 2]), 3 * stats.norm.logpdf(0, 0, [1, 2]))


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: px.Censored("x", px.Normal.dist(), upper=1), "point masses"),
        (lambda: px.Censored("x", px.Binomial.dist(3, 0.5), censored=1), "flags"),
        (lambda: px.HurdleGamma("x", 0.5, 2, 1), "point masses"),
        (lambda: px.Truncated("x", px.HurdleLogNormal.dist(0.5), upper=3), "point masses"),
        (lambda: px.Mixture("x", HALVES, px.Uniform.dist([0, 2], [1, 3])), "gap"),
        (
            lambda: px.Truncated(
                "x", px.Mixture.dist(HALVES, [px.Beta.dist(2, 2), px.Pareto.dist(2, 5)]), upper=9
            ),
            "gap",
        ),
    ],
)
def test_what_cannot_be_sampled_is_refused_as_a_parameter(declare, message):
    with px.Model() as model:
        declare()
    with pytest.raises(px.ModelError, match=f"'x'.*{message}"):
        joint_density(model)


def test_a_mixture_is_a_parameter_if_one_support_holds_the_others():
    with px.Model() as model:
        px.Mixture("x", HALVES, [px.Exponential.dist(1), px.Beta.dist(2, 2)])
    joint, grid = joint_density(model), np.linspace(-30, 5, 20_001)
    (logp,) = graph.evaluate(
        graph.batch([joint.logp], {joint.position: graph.data(grid[:, None])}, grid.size)
    )
    assert np.trapezoid(np.exp(logp), grid) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: px.Mixture.dist(HALVES, [px.Normal.dist(), px.Poisson.dist(1)]), "discrete and continuous"),
        (lambda: px.Mixture.dist(HALVES, [px.Normal.dist(), px.HurdleGamma.dist(0.5, 1, 1)]), "point masses"),
        (lambda: px.Mixture.dist(HALVES, px.Normal.dist([1, 2, 3])), r"batch shape \(3,\)"),
        (
            lambda: px.Mixture.dist(HALVES, [px.Dirichlet.dist([1, 1]), px.MvNormal.dist(0, np.eye(2))]),
            "supports",
        ),
        (lambda: px.Mixture.dist(HALVES, [1.0, 2.0]), "unnamed distribution"),
        (lambda: px.Truncated.dist(px.Dirichlet.dist([1, 1]), lower=0), "of scalars"),
        (lambda: px.Truncated.dist(px.Normal.dist(), np.inf, 5), "lower below upper"),
        (lambda: px.Truncated.dist(px.Censored.dist(px.Normal.dist(), censored=1), 0), "inside Censored"),
        (lambda: px.Censored.dist(px.Normal.dist(), upper=1, censored=1), "not both"),
        (lambda: px.CustomDist.dist(logp=lambda x: -(x**2).sum()).logp([1, 2]), "without summing"),
        (lambda: px.CustomDist.dist([1, 2], [1, 2, 3]), "signature="),
        (lambda: px.CustomDist.dist(1, signature="(),()->()"), "its 1 parameters"),
        (lambda: px.CustomDist.dist(logp=abs).draw(), "random="),
        (lambda: px.CustomDist.dist(logp=abs, support=(0, 1)), "px.constraints"),
        (lambda: px.CustomDist.dist(random=lambda rng, size: 2.5, dtype=int).draw(), "gave 2.5"),
        (lambda: px.Truncated.dist(px.Gamma.dist(1, 1), 1, max_n_steps=2.5), "max_n_steps"),
        (lambda: px.Normal.dist().draw(seed=-1), "seed takes"),
    ],
)
def test_a_mistake_is_refused_with_its_reason(build, message):
    with pytest.raises(px.ModelError, match=message):
        build()


@pytest.mark.parametrize(
    "build",
    [
        lambda t: px.Truncated.dist(px.NormalMixture.dist(HALVES, [t, 2 * t]), upper=np.array([-9, 9])),
        lambda t: px.Censored.dist(px.HurdleGamma.dist(0.5, t, 1), upper=t),
        lambda t: px.HurdlePoisson.dist(0.5, t),
        lambda t: px.MvStudentT.dist(t, mu=t, scale=t * np.eye(2)),
        lambda t: px.DirichletMultinomial.dist([3, 4], [t, 1]),
        lambda t: px.LKJCholeskyCov.dist(t, 3, px.Exponential.dist(t)),
        lambda t: px.ZeroSumNormal.dist(t, shape=(2, 3)),
        lambda t: px.ICAR.dist([[0, 1], [1, 0]], t),
        lambda t: px.AR.dist([t, 0.1], t, init_dist=px.Normal.dist(t), steps=2),
        lambda t: px.GaussianRandomWalk.dist(t, t, shape=(2, 4)),
        lambda t: px.HiddenMarkov.dist([t, 1], np.eye(2), [px.Normal.dist([t, 0])], shape=(4, 1)),
    ],
)
def test_symbolic_arguments_can_be_replaced_by_posterior_draws(build):
    t, values = graph.placeholder(), np.array([0.5, 1.0, 2.0])
    symbolic = build(Tensor(t))
    nodes = symbolic.symbolic_arguments()
    arrays = graph.evaluate(graph.batch(nodes, {t: graph.data(values)}, 3))
    stacked = symbolic.at_draws(dict(zip(nodes, arrays, strict=True)), 3)
    draws = stacked.draw(seed=1)
    assert draws.shape == (3, *symbolic.shape)
    expected = [build(value).logp(draw) for value, draw in zip(values, draws, strict=True)]
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(stacked.logp(draws), expected, rtol=1e-12)


@pytest.mark.parametrize("count", [2, 3, 6])
def test_a_weight_of_zero_removes_a_component_of_infinite_density(count, backend):
    mixture = px.Mixture.dist(np.eye(count)[0], px.Gamma.dist([1] + [0.5] * (count - 1), 2))
    assert px.jit(mixture.logp, backend)(0.0) == pytest.approx(np.log(2), rel=1e-14)


def test_a_number_of_steps_may_be_written_as_a_float():
    assert px.Truncated.dist(px.Gamma.dist(1, 1), 1, max_n_steps=1e4).draw(seed=1) > 1


def test_a_truncation_beyond_the_range_of_f64_is_held_there():
    assert np.isfinite(
        px.Truncated.dist(px.Pareto.dist(1e-10, 1), lower=2, max_n_steps=0).draw(5, seed=1)
    ).all()
    with pytest.warns(px.PyxmcWarning, match="counts as large as"):
        assert px.Truncated.dist(px.Geometric.dist(1e-40), lower=2, max_n_steps=0).draw(seed=1) == 2**62


def test_draws_that_were_held_at_a_bound_are_not_taken_to_lie_within_it():
    cut = px.Truncated.dist(px.Beta.dist(1, 0.01), upper=1 - 1e-16)
    assert_mean(cut.draw(5000, seed=1) < 0.99, np.exp(cut.logcdf(0.99)))


def test_an_inversion_finds_point_masses_exactly():
    censored = px.Censored.dist(px.Logistic.dist(), -1, 1)
    draws = px.Truncated.dist(censored, -1, 1, max_n_steps=0).draw(5000, seed=1)
    assert_mean(np.stack([draws == -1, draws == 1, draws < 0], -1), special.expit([-1, -1, 0]))


def test_draws_that_crowd_a_bound_never_round_past_it():
    bounds = np.linspace(1.01, 1.99, 20)
    crowded = px.Truncated.dist(px.HurdleLogNormal.dist(0.5, -1e12, 1e-4), lower=bounds)
    assert (crowded.draw(5, seed=1) >= bounds).all()
