"""A logistic regression with a design matrix and named coefficients."""

import arviz as az
import numpy as np

import pyxmc as px

TRUTH = {"intercept": -0.5, "beta": [1.0, -2.0, 0.0]}

rng = np.random.default_rng(1)
design = rng.normal(size=(2000, 3))
bought = rng.random(2000) < px.math.expit(TRUTH["intercept"] + design @ TRUTH["beta"])


@px.model
def purchases(design, bought=None):
    px.coord("predictor", ["income", "price", "age"])
    intercept = px.Normal("intercept", 0, 2.5)
    beta = px.Normal("beta", 0, 2.5, dims="predictor")
    px.Bernoulli("bought", logit_p=intercept + design @ beta, observed=bought)


fit = px.sample(purchases(design, bought), seed=1)
print(az.summary(fit))
print("Truth:", TRUTH)
