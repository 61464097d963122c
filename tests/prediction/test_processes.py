"""Gaussian processes at old and new inputs."""

import numpy as np
import pytest

import pyxmc as px
from tests.prediction.fits import assert_normal, fit_at, fit_of, flat

pytestmark = pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning", "ignore:'y' is missing")
X, NEW = np.array([0.0, 0.7, 1.5, 3.0]), np.array([0.3, 2.0, 3.5, 4.0])
Y = np.array([1.0, 0.4, -0.5, 2.0])
KERNEL = px.gp.Matern52(1.2)


def kernel():
    return px.gp.Matern52(px.HalfNormal("lengthscale"))


@px.model
def latent(x, warp=False):
    px.coord("place", x)
    px.gp.Latent("f", kernel(), px.HalfNormal("warp") * x if warp else x, mean=0.5, dims="place")


@px.model
def marginal(x, y=None, trend=None):
    mean = 0.5 if trend is None else px.Normal("slope") * trend
    px.gp.Marginal("y", kernel(), x, 0.3, observed=y, mean=mean)


@pytest.mark.parametrize("new", [NEW, NEW[:1], X[::-1]])
def test_a_latent_process_is_conditioned_on_its_fitted_values(new):
    fit = fit_at(latent(X), lengthscale=1.2, f_whitened=Y, f=0.0)
    old = flat(px.predict(latent(X), fit).predictions["f"])
    np.testing.assert_allclose(old[0], 0.5 + np.linalg.cholesky(KERNEL(X)) @ Y, atol=1e-5)
    predictions = px.predict(latent(new), fit, seed=1).predictions
    assert set(predictions) == {"f"}
    assert_normal(flat(predictions["f"]), *px.gp.conditional(KERNEL, X, old[0], new, mean=0.5, jitter=1e-6))


@pytest.mark.parametrize("seen", [[0, 1, 2, 3], [0, 3]])
def test_a_marginal_process_is_conditioned_on_its_data_at_any_inputs(seen):
    y = np.where(np.isin(range(4), seen), Y, np.nan)
    fit = fit_at(training := marginal(X, y), lengthscale=1.2)
    for x, draws in [
        (NEW, px.predict(marginal(NEW), fit, seed=1).predictions),
        (X, px.predict(marginal(X), fit, seed=2).predictions),
        (X, px.sample_posterior_predictive(training, fit, seed=3).posterior_predictive),
    ]:
        mean, cov = px.gp.conditional(KERNEL, X[seen], Y[seen], x, sigma=0.3, mean=0.5)
        assert_normal(flat(draws["y"]), mean, cov + 0.09 * np.eye(4))


def test_each_series_of_a_marginal_process_is_conditioned_on_its_own_data():
    fit = fit_at(marginal(X, [Y, -Y]), lengthscale=1.2)
    y = flat(px.predict(marginal(NEW[:2]), fit, seed=1).predictions["y"])
    mean, cov = px.gp.conditional(KERNEL, X, -Y, NEW[:2], sigma=0.3, mean=0.5)
    assert_normal(y[:, 1], mean, cov + 0.09 * np.eye(2))


def test_a_process_that_cannot_be_conditioned_refuses_other_data():
    warped = fit_at(latent(X, True), 4, lengthscale=1.2, warp=1.0, f_whitened=Y)
    trended = fit_at(marginal(X, Y, X), 4, lengthscale=1.2, slope=1.0)
    assert px.predict(latent(X, True), warped).predictions["f"].shape == (2, 2, 4)
    assert px.predict(marginal(X, None, X), trended).predictions["y"].shape == (2, 2, 4)
    with pytest.raises(px.ModelError, match=r"'f'.*inputs depend on variables"):
        px.predict(latent(NEW, True), warped)
    with pytest.raises(px.ModelError, match=r"'y'.*mean.*not an array"):
        px.predict(marginal(X, None, NEW), trended)


def test_a_hilbert_space_basis_does_not_move_on_part_of_its_inputs():
    @px.model
    def smooth(x, y=None):
        px.Normal("y", px.gp.HSGP("f", kernel(), x, m=4), observed=y)

    rng = np.random.default_rng(1)
    fit = fit_of(smooth(X, Y), lengthscale=rng.uniform(1, 2, 5), f_whitened=rng.normal(size=(5, 4)))
    trained = px.compile(smooth(X, Y), backend="numpy")
    values = {name: flat(draws) for name, draws in fit.posterior.items()}
    expected = trained.constrain(trained.unconstrain(values))["f"]
    for rows in ([0, 1], [2], [3, 2, 1, 0]):
        f = flat(px.predict(smooth(X[rows]), fit).predictions["f"])
        np.testing.assert_allclose(f, expected[:, rows], rtol=1e-11)
