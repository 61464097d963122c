"""The models of the embedded database."""

import numpy as np

import pyxmc as px

__all__ = [
    "binomial_rates",
    "conjugate_regression",
    "logistic_regression",
    "poisson_regression",
    "varying_intercepts",
]


@px.model
def conjugate_regression(
    X: np.ndarray, y: np.ndarray, prior_scale: float, prior_shape: float, prior_rate: float
) -> None:
    variance = px.InverseGamma("variance", prior_shape, prior_rate)
    sigma = px.math.sqrt(variance)
    beta = px.Normal("beta", 0, prior_scale * sigma, shape=X.shape[1])
    px.Normal("y", X @ beta, sigma, observed=y)


@px.model
def binomial_rates(trials: np.ndarray, successes: np.ndarray) -> None:
    rate = px.Beta("rate", 2, 2, shape=len(trials))
    px.Binomial("successes", trials, rate, observed=successes)


@px.model
def logistic_regression(X: np.ndarray, y: np.ndarray) -> None:
    alpha = px.Normal("alpha", 0, 5)
    beta = px.StudentT("beta", 4, mu=0, sigma=2.5, shape=X.shape[1])
    px.Bernoulli("y", logit_p=alpha + X @ beta, observed=y)


@px.model
def poisson_regression(X: np.ndarray, exposure: np.ndarray, y: np.ndarray) -> None:
    alpha = px.Normal("alpha", 0, 5)
    beta = px.Normal("beta", 0, 1, shape=X.shape[1])
    px.Poisson("y", log_mu=np.log(exposure) + alpha + X @ beta, observed=y)


@px.model
def varying_intercepts(group: np.ndarray, y: np.ndarray) -> None:
    group = px.index("group", group)
    mu = px.Normal("mu", 0, 2)
    tau = px.HalfNormal("tau", 1)
    z = px.Normal("z", 0, 1, dims="group")
    alpha = px.Deterministic("alpha", mu + tau * z, dims="group")
    sigma = px.Exponential("sigma", 1)
    px.Normal("y", alpha[group], sigma, observed=y)
