"""Logistic growth, dy/dt = rate y (1 - y / capacity), from noisy counts."""

import arviz as az
import numpy as np

import pyxmc as px

TRUTH = {"rate": 0.8, "capacity": 100.0, "start": 2.0, "sigma": 0.1}

times = np.linspace(0.5, 12, 24)
exact = TRUTH["capacity"] / (1 + (TRUTH["capacity"] / TRUTH["start"] - 1) * np.exp(-TRUTH["rate"] * times))
measured = np.random.default_rng(1).lognormal(np.log(exact), TRUTH["sigma"])


def growth(y, t, rate, capacity):
    return rate * y * (1 - y / capacity)


@px.model
def population(times, measured=None):
    rate = px.LogNormal("rate", 0, 1)
    capacity = px.LogNormal("capacity", 4, 1)
    start = px.LogNormal("start", 0, 1)
    sigma = px.HalfNormal("sigma", 0.5)
    size = px.odeint(growth, start, times, args=(rate, capacity))
    px.LogNormal("measured", np.log(size), sigma, observed=measured)


fit = px.sample(population(times, measured), seed=1)
print(az.summary(fit))
print("Truth:", TRUTH)
