"""The effect of coaching in eight schools, partly pooled (data from Rubin, 1981)."""

import arviz as az
import numpy as np

import pyxmc as px

EFFECT = np.array([28, 8, -3, 7, -1, 1, 18, 12])
STANDARD_ERROR = np.array([15, 10, 16, 11, 9, 11, 10, 18])


@px.model
def eight_schools(standard_error, effect=None):
    px.coord("school", list("ABCDEFGH"))
    mu = px.Normal("mu", 0, 5)
    tau = px.HalfCauchy("tau", 5)
    # Non-centred: with data this weak, theta ~ Normal(mu, tau) is a funnel in which NUTS diverges.
    z = px.Normal("z", 0, 1, dims="school")
    theta = px.Deterministic("theta", mu + tau * z, dims="school")
    px.Normal("effect", theta, standard_error, observed=effect, dims="school")


fit = px.sample(eight_schools(STANDARD_ERROR, EFFECT), seed=1, target_accept=0.95)
print(az.summary(fit, var_names=["mu", "tau", "theta"]))
