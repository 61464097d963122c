"""Autoregressions of the mean and of the variance."""

from typing import Any

import numpy as np

import pyxmc as px

__all__ = ["arK", "arma11", "garch11"]


@px.model
def arK(K: int, y: np.ndarray) -> None:
    """An autoregression of order `K`, given its first `K` values."""
    lagged = np.column_stack([y[K - lag : -lag] for lag in range(1, K + 1)])
    alpha = px.Normal("alpha", 0, 10)
    beta = px.Normal("beta", 0, 10, shape=K)
    sigma = px.HalfCauchy("sigma", 2.5)
    px.Normal("y", alpha + lagged @ beta, sigma, observed=y[K:])


@px.model
def arma11(y: np.ndarray) -> None:
    """ARMA(1, 1). Before the first value, the series was at `mu` with no error."""
    mu = px.Normal("mu", 0, 10)
    phi = px.Normal("phi", 0, 2)
    theta = px.Normal("theta", 0, 2)
    sigma = px.HalfCauchy("sigma", 2.5)

    def step(forecast: Any, value: Any) -> tuple[Any, Any]:
        return mu + phi * value + theta * (value - forecast), forecast

    _, forecasts = px.scan(step, mu + phi * mu, y)
    px.Normal("y", forecasts, sigma, observed=y)


@px.model
def garch11(y: np.ndarray, sigma1: float) -> None:
    """GARCH(1, 1), with a flat prior over the stationary region."""
    mu = px.Flat("mu")
    alpha0 = px.HalfFlat("alpha0")
    alpha1 = px.Flat("alpha1", constraint=px.constraints.interval(0, 1))
    beta1 = px.Flat("beta1", constraint=px.constraints.interval(0, 1 - alpha1))

    def step(variance: Any, value: Any) -> tuple[Any, Any]:
        return alpha0 + alpha1 * (value - mu) ** 2 + beta1 * variance, variance

    _, variances = px.scan(step, float(sigma1) ** 2, y)
    px.Normal("y", mu, px.math.sqrt(variances), observed=y)
