"""Gaussian processes with a squared exponential kernel."""

from typing import Any

import numpy as np

import pyxmc as px

__all__ = ["accel_gp", "gp_pois_regr", "gp_regr"]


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


def _in_basis(suffix: str, basis: np.ndarray, frequencies: np.ndarray) -> Any:
    """A process in one dimension, as basis functions weighted by the root of the kernel's spectral density."""
    amplitude = px.HalfStudentT(f"sdgp_{suffix}", 3, 36)
    length = px.InverseGamma(f"lscale_{suffix}", 1.124909, 0.0177)
    weights = px.Normal(f"zgp_{suffix}", 0, 1, shape=len(frequencies))
    decay = px.math.exp(-0.25 * (length * frequencies.ravel()) ** 2)
    return basis @ (amplitude * px.math.sqrt(np.sqrt(2 * np.pi) * length) * decay * weights)


@px.model
def accel_gp(
    Y: np.ndarray,
    Xgp_1: np.ndarray,
    slambda_1: np.ndarray,
    Xgp_sigma_1: np.ndarray,
    slambda_sigma_1: np.ndarray,
) -> None:
    """A helmet's acceleration in a crash, with an approximate process for its mean and one for its log scale."""
    mu = px.StudentT("Intercept", 3, -13, 36) + _in_basis("1", Xgp_1, slambda_1)
    log_sigma = px.StudentT("Intercept_sigma", 3, 0, 10) + _in_basis("sigma_1", Xgp_sigma_1, slambda_sigma_1)
    px.Normal("Y", mu, px.math.exp(log_sigma), observed=Y)
