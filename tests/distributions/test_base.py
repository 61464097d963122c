"""What the base class makes of a subclass's declarations."""

import numpy as np
import pytest
from scipy import stats

import pyxmc as px
from pyxmc import graph
from pyxmc.math.tensor import Tensor


class Rayleigh(px.Distribution):
    arguments = {"sigma": px.constraints.positive}
    support = px.constraints.positive

    def _logp(self, x):
        return px.math.log(x / self.sigma**2) - 0.5 * (x / self.sigma) ** 2

    def _logcdf(self, x):
        return px.math.log1mexp(-0.5 * (x / self.sigma) ** 2)

    def _draw(self, rng, size):
        return rng.rayleigh(self.sigma, size)


@pytest.mark.parametrize(("ours", "theirs"), [("logp", "logpdf"), ("logcdf", "logcdf"), ("logccdf", "logsf")])
def test_a_users_subclass_is_right_on_and_off_its_support(ours, theirs):
    x = np.array([-np.inf, -1.0, 0.0, 0.5, 3.0])[:, None]
    result = getattr(Rayleigh.dist([1.0, 2.0]), ours)(x)
    assert isinstance(result, np.ndarray)
    np.testing.assert_allclose(result, getattr(stats.rayleigh(scale=[1.0, 2.0]), theirs)(x))


def test_infinity_is_beyond_the_support():
    distribution = Rayleigh.dist(1)
    results = [distribution.logp(np.inf), distribution.logcdf(np.inf), distribution.logccdf(np.inf)]
    assert results == [-np.inf, 0, -np.inf]


def test_a_users_subclass_can_be_a_variable():
    with px.Model() as model:
        speed = Rayleigh("speed", sigma=2, shape=3)
    assert speed.shape == (3,)
    assert "speed[3] ~ Rayleigh(sigma=2)" in repr(model)


def test_an_invalid_symbolic_argument_gives_minus_infinity():
    sigma = graph.placeholder()
    logp = Rayleigh.dist(Tensor(sigma)).logp(1.0)
    assert graph.evaluate([logp.node], {sigma: -1.0}) == [-np.inf]


def test_an_invalid_constant_argument_is_named_with_its_value_and_row():
    with pytest.raises(px.ModelError, match=r"Rayleigh's sigma .* -2 in row 1"):
        Rayleigh.dist([1, -2])


def test_arguments_that_do_not_broadcast_are_listed():
    with pytest.raises(px.ModelError, match=r"mu \(3,\), sigma \(2,\)"):
        px.Normal.dist(np.zeros(3), np.ones(2))


def test_draws_put_size_before_the_shape_and_repeat_for_a_seed():
    distribution = Rayleigh.dist([1.0, 2.0], shape=(3, 2))
    draws = distribution.draw(5, seed=1)
    assert draws.shape == (5, 3, 2)
    assert len(np.unique(draws)) == 30
    np.testing.assert_array_equal(draws, distribution.draw(5, seed=1))


def test_a_variable_outside_a_model_points_to_dist():
    with pytest.raises(px.ModelError, match=r"needs a model.*Rayleigh\.dist"):
        Rayleigh("speed", 1)
    with pytest.raises(px.ModelError, match="is a name, not 0"):
        px.Normal(0, 1)


def test_each_posterior_draw_reaches_its_own_row_of_a_wrapped_distribution():
    centres, shift = graph.placeholder((2,)), graph.placeholder()
    weights = np.array([[1.0, 0.0], [0.0, 1.0], [0.0, 1.0]])
    mixture = px.Mixture.dist(weights, px.Normal.dist(Tensor(centres), 1e-9))
    wrapped = px.Censored.dist(mixture, lower=Tensor(shift))
    values = {centres: np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]), shift: np.array([0.0, 3.5, 0.0])}
    rng = np.random.default_rng(0)
    draws = wrapped.at_draws(values, 3).draw(seed=rng)
    np.testing.assert_allclose(draws, [[1, 2, 2], [3.5, 4, 4], [5, 6, 6]], atol=1e-6)
    some = wrapped.select(np.array([2, 0])).at_draws(values, 3).draw(seed=rng)
    np.testing.assert_allclose(some, draws[:, [2, 0]], atol=1e-6)
