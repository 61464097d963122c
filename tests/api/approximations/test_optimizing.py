"""`px.optimize`."""

import numpy as np
import pytest

import pyxmc as px
from tests.api.approximations import conjugate

pytestmark = pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning", "error::RuntimeWarning")


def test_modes_with_and_without_the_jacobian(backend):
    with px.Model() as model:
        px.Binomial("y", 50, px.Beta("p", 2, 3), observed=14)
        rate = px.Gamma("rate", 2, 1)
        px.Poisson("count", rate, observed=conjugate.COUNTS)
        px.Deterministic("wait", 1 / rate)
    plain, adjusted = (px.optimize(model, backend=backend, **more) for more in ({}, {"jacobian": True}))
    assert plain == pytest.approx({"p": 15 / 53, "rate": 4, "wait": 1 / 4}, rel=1e-9)
    assert adjusted == pytest.approx({"p": 16 / 55, "rate": 29 / 7, "wait": 7 / 29}, rel=1e-9)
    assert all(isinstance(value, np.ndarray) for value in plain.values())


def test_the_mode_of_a_badly_scaled_regression():
    case = conjugate.badly_scaled_regression()
    np.testing.assert_allclose((px.optimize(case.model)["beta"] - case.mean) / case.sd, 0, atol=1e-6)


def test_the_mode_of_a_simplex():
    with px.Model() as model:
        px.Multinomial("y", 20, px.Dirichlet("w", np.ones(3)), observed=[2, 6, 12])
    np.testing.assert_allclose(px.optimize(model)["w"], [0.1, 0.3, 0.6], rtol=1e-8)


def test_a_mode_in_too_many_dimensions_for_newtons_method():
    sd = np.geomspace(1e-2, 1e2, 600)
    with px.Model() as model:
        px.Normal("y", px.Flat("x", shape=600), sd, observed=np.full(600, 3.0))
    np.testing.assert_allclose((px.optimize(model)["x"] - 3) / sd, 0, atol=1e-3)
    with pytest.warns(px.ConvergenceWarning, match="did not converge.*'x'"):
        px.optimize(model, max_iterations=3)


def test_a_mode_at_the_edge_of_the_support_is_no_fault():
    with px.Model() as model:
        px.HalfNormal("tau", 1e3)
        px.Binomial("y", 10, px.Beta("p", 1, 1), observed=10)
        px.Normal("mu", 2, 1)
    assert px.optimize(model) == pytest.approx({"tau": 0, "p": 1, "mu": 2}, abs=0.1, rel=1e-6)


def test_a_start_on_the_level_ground_near_an_edge_does_not_pass_for_a_mode():
    with px.Model() as model:
        px.Normal("y", px.HalfFlat("x"), 1, observed=3.0)
    assert px.optimize(model, init={"x": 1e-30})["x"] == pytest.approx(3)


def test_the_higher_mode_wins_unless_init_chooses():
    model = conjugate.two_modes(1, 0.5)[0]
    assert px.optimize(model)["x"] == pytest.approx(-4, abs=0.1)
    assert px.optimize(model, init={"x": 3})["x"] == pytest.approx(4, abs=0.1)


def funnel():
    tau = px.HalfCauchy("x", 5)
    px.Normal("y", px.Normal("theta", px.Normal("mu", 0, 5), tau, shape=4), 10, observed=[12, 3, -4, 7])


@pytest.mark.parametrize(
    "declare",
    [
        funnel,
        lambda: px.Beta("x", 0.5, 0.5),
        lambda: px.Gamma("x", 0.5, 1),
        lambda: px.Potential("slope", px.Flat("x")),
        lambda: px.Normal("y", px.Flat("mu"), px.HalfFlat("x"), observed=[1.5, 1.5]),
    ],
)
def test_an_unbounded_density_is_an_error_that_names_the_variable(declare):
    with px.Model() as model:
        declare()
    with pytest.raises(px.SamplingError, match=r"unbounded.*'x'"):
        px.optimize(model)


@pytest.mark.parametrize(
    "declare",
    [
        lambda: px.Flat("x"),
        lambda: px.Uniform("x", 0, 1),
        lambda: px.Normal("y", px.Flat("x") + 3.7 * px.Flat("z"), 1, observed=[1.0, 2.3]),
        lambda: px.Bernoulli("y", logit_p=px.Flat("x") * np.array([-2, -1, 1.5]), observed=[0, 0, 1]),
    ],
)
def test_a_mode_that_is_not_unique_or_not_finite_gives_a_warning(declare):
    with px.Model() as model:
        px.Normal("innocent", 1, 2)
        declare()
    with pytest.warns(px.ConvergenceWarning, match="no smooth peak in 'x'"):
        assert px.optimize(model)["innocent"] == pytest.approx(1, abs=1e-3)


def test_a_model_with_no_density_at_its_starts_is_explained():
    with px.Model() as model:
        px.Normal("y", 0, -px.HalfNormal("x", 1), observed=1.0)
    with pytest.raises(px.SamplingError, match=r"(?s)no starting point.*sigma must be"):
        px.optimize(model)
