"""Which data a compound distribution refuses, and how it reads the rest."""

import numpy as np
import pytest

import pyxmc as px

HALVES = [0.5, 0.5]
STICKY = [[0.9, 0.1], [0.2, 0.8]]


def gammas(t):
    return px.Gamma.dist([t, 2 * t], 1)


# A family, its arguments as a function of a variable, and observations of which only the last is refused.
REFUSED = [
    ("Censored", lambda t: {"dist": px.Normal.dist(t), "upper": 1}, [1, 2]),
    ("Censored", lambda t: {"dist": px.Weibull.dist(t, 1), "upper": 9}, [9, 0]),
    ("Censored", lambda t: {"dist": px.Exponential.dist(t), "lower": 0}, [1, 0]),
    ("Censored", lambda t: {"dist": px.Gamma.dist(t, 1), "lower": [2, 0]}, [2, 0]),
    ("Censored", lambda t: {"dist": px.LogNormal.dist(t), "censored": [1, 0]}, [0, 0]),
    ("Censored", lambda t: {"dist": px.LogNormal.dist(t), "censored": [1, 1]}, [0, -1]),
    ("Censored", lambda t: {"dist": px.Weibull.dist(t, 1), "censored": [1, 0]}, [0, 0]),
    ("Censored", lambda t: {"dist": px.Exponential.dist(t), "censored": [0, -1]}, [0, 0]),
    ("Censored", lambda t: {"dist": px.Poisson.dist(t), "censored": [-1, 1]}, [0, 0.5]),
    ("Censored", lambda t: {"dist": px.Binomial.dist(3, logit_p=t), "censored": [-1, 1]}, [3, 3]),
    ("Censored", lambda t: {"dist": px.HurdleGamma.dist(0.5, t, 1), "lower": 0}, [0, -1]),
    ("Censored", lambda t: {"dist": px.Mixture.dist(HALVES, gammas(t)), "censored": [1, 0]}, [0, 0]),
    ("Truncated", lambda t: {"dist": px.Poisson.dist(t), "lower": 1}, [1, 0]),
    ("Truncated", lambda t: {"dist": px.Gamma.dist(t, 1), "upper": 3}, [3, 0]),
    ("Truncated", lambda t: {"dist": px.Gamma.dist(t, 1), "lower": 0, "upper": t}, [3, 0]),
    ("HurdleGamma", lambda t: {"psi": 0.5, "alpha": t, "beta": 1}, [0, -1]),
    ("Mixture", lambda t: {"comp_dists": px.Poisson.dist([1, t])}, [0, 0.5]),
    ("Mixture", lambda t: {"comp_dists": gammas(t)}, [1, 0]),
    ("Mixture", lambda t: {"comp_dists": px.Gamma.dist([1, 3], t)}, [0, -1]),
    ("Mixture", lambda t: {"comp_dists": [px.LogNormal.dist(t), px.Pareto.dist(t, 1)]}, [1, 0]),
    ("Mixture", lambda t: {"comp_dists": px.Uniform.dist([0, 2], [1, 3])}, [2, 1.5]),
    ("Mixture", lambda t: {"comp_dists": px.Dirichlet.dist(t * np.ones((2, 2)))}, [HALVES, [0, 1]]),
    (
        "Mixture",
        lambda t: {"comp_dists": px.Censored.dist(gammas(t), censored=[[1], [0]])},
        [0, 0],
    ),
    ("HiddenMarkov", lambda t: {"emissions": gammas(t)}, [1, 0]),
    ("HiddenMarkov", lambda t: {"emissions": [px.Normal.dist(t), gammas(t)]}, [[0, 1], [1, 0]]),
]
SHARED = {"Mixture": {"w": HALVES}, "HiddenMarkov": {"initial": HALVES, "transition": STICKY}}


def declare(family, arguments, observed):
    with px.Model() as model:
        getattr(px, family)("y", **SHARED.get(family, {}), **arguments(px.HalfNormal("t")), observed=observed)
    return model


@pytest.mark.parametrize(("family", "arguments", "observed"), REFUSED)
def test_an_observation_that_nothing_could_explain_is_refused_with_its_row(family, arguments, observed):
    with pytest.raises(px.DataError, match=r"'y'.* in row 1\. "):
        declare(family, arguments, observed)


@pytest.mark.parametrize(
    ("family", "arguments", "columns"),
    [
        ("Truncated", lambda censored: {"dist": censored(0), "lower": -5}, ()),
        ("Mixture", lambda censored: {"comp_dists": [censored(0), censored(1)]}, ()),
        ("Mixture", lambda censored: {"comp_dists": censored([0, 1])}, ()),
        ("HiddenMarkov", lambda censored: {"emissions": censored([0, 1])}, ()),
        ("HiddenMarkov", lambda censored: {"emissions": [censored([0, 1])]}, (1,)),
    ],
)
def test_a_bound_rounded_to_f32_counts_as_censored_inside_a_wrapper(family, arguments, columns):
    def logp(kind):
        def given(t):
            return arguments(lambda mu: px.Censored.dist(px.Normal.dist(mu, t), upper=0.7))

        model = declare(family, given, np.array([0.25, 0.7], kind).reshape(2, *columns))
        return px.compile(model, backend="numpy").logp_and_grad([0.0])[0]

    assert logp(np.float32) == logp(np.float64)
