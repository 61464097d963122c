"""An improper posterior is named even if the draws stay near a peak of it."""

import warnings

import numpy as np
import pytest

import pyxmc as px
from pyxmc.backends import get_backend
from pyxmc.inference.improper import impropriety
from pyxmc.modelling import joint_density

_generator = np.random.default_rng(0)
X, GROUP = _generator.normal(size=30), np.arange(30) % 3
Y, YEARS = X + _generator.normal(size=30), np.arange(1990.0, 2020.0)


def groups(scale):
    px.Normal("y", px.Normal("effect", 0, scale, shape=3)[GROUP], 1, observed=Y + 5 * GROUP)


def jeffreys():
    px.Potential("prior", -px.math.log(tau := px.HalfFlat("tau")))
    groups(tau)


def walled(limit):
    px.Potential("wall", px.math.where(abs(px.Flat("x")) < limit, 0.0, -np.inf))


def two_intercepts():
    px.Normal("y", px.Flat("u") + px.Flat("v") + px.Flat("slope") * X, px.HalfFlat("sigma"), observed=Y)


def message_for(model, **values):
    joint = joint_density(model)
    centre, jitter = joint.start_from(values)
    point = centre + jitter * np.random.default_rng(1).uniform(-1, 1, joint.dim)
    return impropriety(joint, get_backend("numpy"), point, joint.centring)


@pytest.mark.parametrize(
    ("names", "declare"),
    [
        ("'free'", lambda: (px.Flat("free"), px.Normal("fine"))),
        ("'sigma'", lambda: px.Normal("y", 0, px.HalfFlat("sigma"), observed=1.0)),
        ("'nu'", lambda: px.StudentT("y", px.HalfFlat("nu"), observed=Y)),
        (
            "'a'",
            lambda: px.Bernoulli("y", logit_p=px.Flat("a", shape=3)[GROUP], observed=(GROUP == 2) | (X > 0)),
        ),
        ("'u' and 'v'", two_intercepts),
        (
            "'u' and 'v'",
            lambda: px.Bernoulli("y", logit_p=px.Flat("u") + px.Flat("v", shape=3)[GROUP], observed=Y > 0),
        ),
        ("'log_tau'", lambda: groups(px.math.exp(px.Flat("log_tau")))),
        ("'tau'", jeffreys),
    ],
)
def test_a_level_line_is_named_with_its_prior_and_line(names, declare):
    message = message_for(px.model(declare)())
    assert f"far out in {names}, and the " in message
    assert f"\n  at {__file__}:" in message


def test_outcomes_that_a_line_separates_are_found_from_a_draw():
    with px.Model() as model:
        px.Bernoulli("y", logit_p=px.Flat("a") + px.Flat("b") * X, observed=X > 0.5)
    assert "'a' and 'b'" in message_for(model, a=-5.0, b=10.0)


@pytest.mark.parametrize(
    "declare",
    [
        lambda: px.Normal("y", px.Flat("m"), 1e12, observed=1e14),
        lambda: px.Cauchy("y", px.Flat("m"), 1e6, observed=0.0),
        lambda: px.Laplace(
            "y", px.Flat("m", shape=2, constraint=px.constraints.ordered), 1, observed=[1e9, 2e9]
        ),
        lambda: px.Poisson("y", log_mu=1e-15 * px.Flat("b"), observed=3),
        lambda: px.Normal("y", 0, px.HalfFlat("sigma"), observed=[1.0, 2.0]),
        lambda: px.Normal("y", np.vander(YEARS, 3) @ px.Flat("beta", shape=3), 1, observed=Y),
        lambda: px.Flat("x", constraint=px.constraints.interval(0, 1e9)),
        lambda: px.Potential("wall", px.math.where(abs(px.Flat("x")) < 5, 0.0, -1e30)),
        lambda: walled(500),
        lambda: walled(1e6),
        lambda: groups(px.HalfFlat("tau")),
    ],
)
def test_a_proper_posterior_of_an_improper_prior_is_not_accused(declare):
    assert message_for(px.model(declare)()) is None


def test_a_users_function_is_not_called_far_out():
    calls = []
    square = px.custom_call(
        lambda x: calls.append(x) or x**2, (), jvp=lambda x, dx: (square(*x), 2 * x[0] * dx[0])
    )
    with px.Model() as model:
        px.Potential("well", -square(px.Flat("x")))
    assert message_for(model) is None
    assert np.abs(calls).max(initial=0) < 100


@pytest.mark.parametrize(
    ("method", "declare"),
    [(px.sample, jeffreys), (px.pathfinder, two_intercepts), (px.pathfinder, jeffreys)],
)
def test_a_fit_that_passes_every_other_check_warns(method, declare):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = method(px.model(declare)(), seed=1)
    assert (caught[0].category, caught[0].filename) == (px.ConvergenceWarning, __file__)
    assert "is improper, so the draws show only a part" in str(caught[0].message)
    assert method is px.sample or "improper" in fit.attrs["faults"]
