"""An ARMA(1, 1) series. Each forecast needs the last one's error, so the model loops with px.scan."""

import arviz as az
import numpy as np

import pyxmc as px

TRUTH = {"phi": 0.7, "theta": 0.4, "sigma": 0.5}

shocks = np.random.default_rng(1).normal(0, TRUTH["sigma"], 500)
series = shocks.copy()
for t in range(1, len(series)):
    series[t] += TRUTH["phi"] * series[t - 1] + TRUTH["theta"] * shocks[t - 1]


@px.model
def arma(series):
    phi = px.Uniform("phi", -1, 1)
    theta = px.Uniform("theta", -1, 1)
    sigma = px.HalfNormal("sigma", 1)

    def step(forecast, value):
        return phi * value + theta * (value - forecast), forecast  # the next carry, and this step's output

    _, forecasts = px.scan(step, 0.0, series)
    px.Normal("y", forecasts, sigma, observed=series)


fit = px.sample(arma(series), seed=1)
print(az.summary(fit))
print("Truth:", TRUTH)
