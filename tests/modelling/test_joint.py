"""The joint density, its coordinates, its starting points and its explanations."""

import re

import numpy as np
import pytest
from scipy import stats

import pyxmc as px
from pyxmc import graph
from pyxmc.autodiff import value_and_gradient
from pyxmc.backends import get_backend
from pyxmc.modelling import evaluation, joint_density

Y = np.array([0.3, -1.2, 2.0, 0.7], np.float32)


@px.model
def varied():
    group = px.index("group", ["a", "b", "a", "b"])
    scale = px.HalfNormal("scale", 2)
    share = px.Uniform("share", -scale, 2 * scale)
    effect = px.Normal("effect", 1, 3, dims="group", constraint=px.constraints.ordered)
    mean = px.Deterministic("mean", effect[group] * share, store=False)
    px.Deterministic("gap", effect[1] - effect[0])
    px.Potential("penalty", -(effect**2))
    y = px.Normal("y", mean, scale, observed=Y)
    px.Normal("later", y.sum(), 1, observed=1)


def by_hand(x):
    scale, fraction, effect = np.exp(x[0]), stats.logistic.cdf(x[1]), np.cumsum([x[2], np.exp(x[3])])
    share, y = scale * (3 * fraction - 1), Y.astype(float)
    prior = stats.halfnorm(0, 2).logpdf(scale) - np.log(3 * scale) + stats.norm(1, 3).logpdf(effect).sum()
    likelihood = stats.norm(effect[[0, 1, 0, 1]] * share, scale).logpdf(y).sum() + stats.norm(y.sum()).logpdf(
        1
    )
    return prior + likelihood - effect @ effect + x[0] + np.log(3 * scale * fraction * (1 - fraction)) + x[3]


def test_the_density_and_gradient_match_scipy_with_jacobians_and_constants(backend):
    joint, x = joint_density(varied()), np.array([0.2, -0.4, 0.5, -0.1])
    value, gradient = value_and_gradient(joint.logp, [joint.position])
    logp, slope = get_backend(backend).compile(graph.Function((joint.position,), (value, *gradient)))(x)
    assert logp == pytest.approx(by_hand(x), rel=1e-12)
    np.testing.assert_allclose(
        slope, [(by_hand(x + h) - by_hand(x - h)) / 2e-6 for h in 1e-6 * np.eye(4)], 1e-6
    )


def test_constrain_and_unconstrain_are_inverses_over_leading_axes_and_chunks(monkeypatch):
    monkeypatch.setattr(evaluation, "_CHUNK_ELEMENTS", 16)
    joint, x = joint_density(varied()), np.random.default_rng(0).normal(size=(3, 5, 4))
    values = joint.constrain(x)
    assert tuple(values) == joint.names == ("scale", "share", "effect", "gap")
    assert values["effect"].shape == (3, 5, 2)
    np.testing.assert_allclose(values["gap"], np.exp(x[..., 3]))
    np.testing.assert_allclose(joint.unconstrain(values), x)
    assert list(joint.constrain(x[0, 0], ["gap"])) == ["gap"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"share": 2.5}, r"'share'.*2\.5"),
        ({"effect": [1, 0]}, "'effect'.*increasing"),
        ({"effect": [1, 2, 3]}, r"\(2,\), not \(3,\)"),
        ({"efect": 0}, "no variable 'efect'"),
    ],
)
def test_unconstrain_refuses_values_that_do_not_fit(change, message):
    with pytest.raises(px.ModelError, match=message):
        joint_density(varied()).unconstrain({"scale": 1, "share": 0, "effect": [0, 1], **change})


def test_an_observation_outside_a_random_constraint_is_impossible(density_at):
    with px.Model() as model:
        px.Normal("y", observed=[0.0, 1.0], constraint=px.constraints.less_than(px.Flat("limit")))
    assert density_at(model, limit=0.5) == -np.inf
    assert density_at(model, limit=1.5) == pytest.approx(stats.norm.logpdf([0, 1]).sum())


@px.model
def scaled():
    mu = px.Normal("mu", 1000, 10)
    px.Normal("child", mu, np.array([1e-4, 5.0]))
    px.Flat("flat")
    px.HalfNormal("given", initval=2)
    px.LogNormal("large", 40, 1)
    px.InverseGamma("vague", 0.001, 0.001)
    px.Dirichlet("tight", np.array([1e6, 1e6]))


def test_the_start_follows_each_prior_given_its_parents():
    joint = joint_density(scaled())
    np.testing.assert_allclose(joint.start[:6], [1000, 1000, 1000, 0, np.log(2), 40])
    assert abs(joint.start[6]) < 12
    np.testing.assert_allclose(joint.jitter[:6], [1, 1e-4, 1, 1, 0, 1], rtol=1e-3)
    assert 3e-4 < joint.jitter[7] < 3e-3  # the prior's standard deviation is 1e-3


def test_a_given_start_moves_its_children_and_has_no_jitter():
    start, jitter = joint_density(scaled()).start_from({"mu": -5})
    assert start[:3].tolist() == [-5, -5, -5]
    assert jitter[0] == 0 < jitter[1]


def test_a_start_that_the_constraint_cuts_off_is_moved_inside():
    with px.Model() as model:
        px.Normal("ordered", shape=3, constraint=px.constraints.ordered)
        px.Normal("above", constraint=px.constraints.greater_than(5))
    joint = joint_density(model)
    assert np.isfinite(graph.evaluate([joint.logp], {joint.position: joint.start})[0])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (lambda b: px.Normal("y", 0, -np.exp(b), observed=[1, 2]), r"'y' is -inf in row 0: .*sigma.* -1\."),
        (
            lambda b: px.Uniform("y", -1, np.exp(b), observed=[0, 2]),
            "'y' is -inf in row 1: .* 2, .*upper = 1",
        ),
        (lambda b: px.Truncated("y", px.Gamma.dist(b - 3, 1), 1, observed=2), "Gamma's alpha.* -3"),
        (lambda b: px.Potential("p", np.log(b - 1)), "'p' is nan"),
        (lambda b: px.Potential("p", np.sqrt(b)), "gradient.*'p' with respect to 'b' is inf"),
        (lambda b: px.Flat("x", constraint=px.constraints.interval(1, b)), "'x' is possible.* 1 and 0"),
        (lambda b: px.Normal("y", px.Bernoulli("z", 0.5), b - 1, observed=1), "'y'.*sigma.* -1"),
    ],
)
def test_explain_names_the_term_and_the_argument_at_fault(statement, message):
    with px.Model() as model:
        statement(px.Normal("b"))
    joint = joint_density(model)
    explanation = joint.explain(np.zeros(joint.dim))
    assert re.search(message, explanation)
    assert __file__ in explanation


def test_a_deep_graph_meets_no_recursion_limit(density_at):
    with px.Model() as model:
        state = rate = px.Flat("rate")
        for _ in range(2000):
            state = state + rate
        px.Normal("y", state, observed=2001)
    assert density_at(model, rate=1) == pytest.approx(stats.norm.logpdf(0))
