"""Yields on twelve farms, from a data frame: each farm has its own intercept. Needs pandas."""

import arviz as az
import numpy as np
import pandas as pd

import pyxmc as px

TRUTH = {"mu": 5.0, "tau": 1.0, "beta": 0.7, "sigma": 0.5}

rng = np.random.default_rng(1)
levels = pd.Series(rng.normal(TRUTH["mu"], TRUTH["tau"], 12), index=list("ABCDEFGHIJKL"))
plots = pd.DataFrame({"farm": rng.choice(levels.index, 300), "rain": rng.normal(size=300)})
plots["crop"] = rng.normal(plots.farm.map(levels) + TRUTH["beta"] * plots.rain, TRUTH["sigma"])


@px.model
def yields(farm, rain, crop=None):
    farm = px.index("farm", farm)  # labels become codes, and "farm" becomes a dim
    mu = px.Normal("mu", 0, 10)
    tau = px.HalfNormal("tau", 2)
    alpha = px.Normal("alpha", mu, tau, dims="farm")
    beta = px.Normal("beta", 0, 2)
    sigma = px.HalfNormal("sigma", 1)
    px.Normal("crop", alpha[farm] + beta * rain, sigma, observed=crop)


fit = px.sample(yields(plots.farm, plots.rain, plots.crop), seed=1)
print(az.summary(fit))
print("Truth:", TRUTH)
