"""Sampling that cannot start, or that runs off to infinity, names the term at fault."""

import warnings

import numpy as np
import pytest

import pyxmc as px
from pyxmc.inference import starting
from pyxmc.modelling import joint_density
from pyxmc.modelling.runaways import runaways

ONES = np.ones(3)
QUICK = {"seed": 1, "backend": "native", "cores": 1, "progress": False}

IMPROPER = {
    "is improper.*'x' runs off.*HalfFlat prior": lambda: px.HalfFlat("x"),
    "is improper.*'slope' runs off.*Flat prior": lambda: px.Bernoulli(
        "y", logit_p=px.Flat("slope") * np.array([-1, 1, 2]), observed=[0, 1, 1]
    ),
    r"is improper.*'m' \(element 2\)": lambda: px.Normal(
        "y", px.Flat("m", shape=3)[[0, 1, 1]], observed=ONES
    ),
    "is improper.*'x' runs off.*'wrong_sign' grows": lambda: px.Potential("wrong_sign", px.Normal("x") ** 2),
    "may be improper.*'u'": lambda: px.Normal("y", px.Flat("u") + px.Flat("v"), observed=ONES),
}


def improper_warnings(declare, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        px.sample(px.model(declare)(), 200, **QUICK | options)
    return [warning for warning in caught if "improper" in str(warning.message)]


@pytest.mark.parametrize(("message", "declare"), IMPROPER.items())
def test_an_improper_posterior_is_named_with_its_term_and_line(message, declare):
    warning = improper_warnings(declare)[0]
    assert (warning.category, warning.filename) == (px.ConvergenceWarning, __file__)
    with pytest.raises(px.ConvergenceWarning, match=f"{message}.*\n  at {__file__}:"):
        raise warning.message


def test_a_variable_that_is_not_kept_is_named_too_and_its_neighbour_is_not():
    (warning,) = improper_warnings(lambda: (px.Normal("fine"), px.HalfFlat("x")), var_names=["fine"])
    assert "'x' runs off" in str(warning.message)


def test_a_proper_posterior_far_from_its_start_is_not_suspected():
    assert not improper_warnings(lambda: px.Normal("y", px.Flat("m"), 1e7, observed=ONES * 1e9))


@pytest.mark.parametrize(
    "declare",
    [
        lambda: px.Gamma("x", 0.001, 0.001),
        lambda: px.Cauchy("x", 0, 1e6),
        lambda: px.Beta("x", 0.01, 0.01),
        lambda: px.Normal(
            "y", px.Normal("x", 0, 1e12, shape=2, constraint=px.constraints.ordered), observed=[-1e9, 1e9]
        ),
    ],
)
@pytest.mark.parametrize("distance", [-500.0, 500.0])
def test_vague_and_heavy_tailed_priors_are_not_called_improper_wherever_the_chains_are(declare, distance):
    joint = joint_density(px.model(declare)())
    assert not list(runaways(joint, joint.start[None] + distance, lambda name, element: False))


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: px.Normal("y", 0, -px.HalfNormal("s"), observed=1), "'y'.*sigma must be"),
        (
            lambda: px.Normal("y", px.Normal("a", shape=3)[px.Normal("k")], observed=1),
            "'y'.*not a whole number",
        ),
        (
            lambda: px.Normal("y", px.Normal("a", shape=3)[px.DiscreteUniform("k", 1, 3)], observed=1),
            "'y'.*index 3.*0-based",
        ),
        (
            lambda: px.Normal(
                "y", px.math.cholesky(px.HalfNormal("s") * (2 - np.eye(2)))[1], observed=[0, 0]
            ),
            "'y'.*Cholesky factorisation.*not positive definite: its eigenvalues run from -",
        ),
    ],
)
def test_no_starting_point_names_the_term_the_fault_and_the_line(declare, message):
    with pytest.raises(px.SamplingError, match=f"{message}.*\n  at {__file__}:"):
        px.sample(px.model(declare)(), **QUICK | {"backend": "numpy", "chains": 1})


YEARS = np.arange(1990.0, 2021.0)


def starts_of(model, monkeypatch):
    """The log density at which each of many chains begins."""
    found = []

    def stop(runner, *arguments):
        starting.start_chains(runner, *arguments)
        found.append(runner.chains.read("chosen_logp"))
        raise px.SamplingError("Started.")

    monkeypatch.setattr("pyxmc.inference.sampling.start_chains", stop)
    with pytest.raises(px.SamplingError, match="Started"):
        px.sample(model, chains=100, **QUICK)
    return found[0]


@pytest.mark.parametrize("prior_mean", [0, 0.5])
def test_no_chain_of_a_regression_on_raw_years_starts_deep_in_overflow(prior_mean, monkeypatch):
    with px.Model() as model:
        log_mu = px.Normal("a", 0, 100) + px.Normal("b", prior_mean, 1) * YEARS
        px.Poisson("y", log_mu=log_mu, observed=np.arange(len(YEARS)))
    moved = starts_of(model, monkeypatch)
    monkeypatch.setattr(starting, "_leave_walls", lambda *_: None)
    unmoved = starts_of(model, monkeypatch)
    assert unmoved.min() < -1e100 and moved.min() > -1e20
    np.testing.assert_array_equal(moved[unmoved > -1e20], unmoved[unmoved > -1e20])


def test_a_start_that_is_low_only_because_the_data_are_large_stays(monkeypatch):
    with px.Model() as model:
        px.Normal("y", px.Normal("b") * YEARS * 1e10, observed=np.zeros(len(YEARS)))
    moved = starts_of(model, monkeypatch)
    monkeypatch.setattr(starting, "_leave_walls", lambda *_: None)
    assert moved.min() < -1e20
    np.testing.assert_array_equal(moved, starts_of(model, monkeypatch))


@pytest.mark.parametrize(
    ("name", "value"), [("rewrites", "False"), ("progress", "no"), ("var_names", 3), ("var_names", [["x"]])]
)
def test_a_setting_of_the_wrong_type_is_named(name, value):
    with pytest.raises(px.SamplingError, match=name):
        px.sample(px.model(lambda: px.Normal("x"))(), **{name: value})
