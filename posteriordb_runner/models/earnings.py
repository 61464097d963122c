"""Earnings against height and sex, with flat priors."""

import numpy as np

import pyxmc as px
from posteriordb_runner.models.predictors import standardise, with_intercept

__all__ = [
    "earn_height",
    "log10earn_height",
    "logearn_height",
    "logearn_height_male",
    "logearn_interaction",
    "logearn_interaction_z",
    "logearn_logheight_male",
]


@px.model
def earn_height(earn: np.ndarray, height: np.ndarray) -> None:
    beta = px.Flat("beta", shape=2)
    sigma = px.HalfFlat("sigma")
    px.Normal("earn", beta[0] + beta[1] * height, sigma, observed=earn)


@px.model
def log10earn_height(earn: np.ndarray, height: np.ndarray) -> None:
    beta = px.Flat("beta", shape=2)
    sigma = px.HalfFlat("sigma")
    px.Normal("log10_earn", beta[0] + beta[1] * height, sigma, observed=np.log10(earn))


@px.model
def logearn_height(earn: np.ndarray, height: np.ndarray) -> None:
    beta = px.Flat("beta", shape=2)
    sigma = px.HalfFlat("sigma")
    px.Normal("log_earn", beta[0] + beta[1] * height, sigma, observed=np.log(earn))


@px.model
def logearn_height_male(earn: np.ndarray, height: np.ndarray, male: np.ndarray) -> None:
    beta = px.Flat("beta", shape=3)
    sigma = px.HalfFlat("sigma")
    px.Normal("log_earn", beta[0] + beta[1] * height + beta[2] * male, sigma, observed=np.log(earn))


@px.model
def logearn_logheight_male(earn: np.ndarray, height: np.ndarray, male: np.ndarray) -> None:
    beta = px.Flat("beta", shape=3)
    sigma = px.HalfFlat("sigma")
    px.Normal("log_earn", beta[0] + beta[1] * np.log(height) + beta[2] * male, sigma, observed=np.log(earn))


@px.model
def logearn_interaction(earn: np.ndarray, height: np.ndarray, male: np.ndarray) -> None:
    X = with_intercept(height, male, height * male)
    beta = px.Flat("beta", shape=4)
    sigma = px.HalfFlat("sigma")
    px.Normal("log_earn", X @ beta, sigma, observed=np.log(earn))


@px.model
def logearn_interaction_z(earn: np.ndarray, height: np.ndarray, male: np.ndarray) -> None:
    height = standardise(height)
    X = with_intercept(height, male, height * male)
    beta = px.Flat("beta", shape=4)
    sigma = px.HalfFlat("sigma")
    px.Normal("log_earn", X @ beta, sigma, observed=np.log(earn))
