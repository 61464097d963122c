"""Gaussian processes with a squared exponential kernel."""

import numpy as np

import pyxmc as px

__all__ = ["gp_pois_regr", "gp_regr"]


@px.model
def gp_regr(x: np.ndarray, y: np.ndarray) -> None:
    """The latent function is integrated out. `sigma` is the variance of the noise, despite its name."""
    rho = px.Gamma("rho", 25, 4)
    alpha = px.HalfNormal("alpha", 2)
    sigma = px.HalfNormal("sigma", 1)
    kernel = px.gp.ExpQuad(rho, amplitude=alpha)
    px.MvNormal("y", np.zeros(len(x)), cov=kernel(x) + sigma * np.eye(len(x)), observed=y)


@px.model
def gp_pois_regr(x: np.ndarray, k: np.ndarray) -> None:
    """Counts whose log rate is a non-centred Gaussian process."""
    rho = px.Gamma("rho", 25, 4)
    alpha = px.HalfNormal("alpha", 2)
    f_tilde = px.Normal("f_tilde", 0, 1, shape=len(x))
    kernel = px.gp.ExpQuad(rho, amplitude=alpha)
    f = px.Deterministic("f", px.math.cholesky(kernel(x) + 1e-10 * np.eye(len(x))) @ f_tilde)
    px.Poisson("k", log_mu=f, observed=k)
