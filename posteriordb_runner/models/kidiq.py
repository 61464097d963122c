"""Children's test scores against their mothers' schooling, IQ and work."""

import numpy as np

import pyxmc as px
from posteriordb_runner.models.predictors import standardise, with_intercept

__all__ = [
    "kidscore_interaction",
    "kidscore_interaction_c",
    "kidscore_interaction_c2",
    "kidscore_interaction_z",
    "kidscore_mom_work",
    "kidscore_momhs",
    "kidscore_momhsiq",
    "kidscore_momiq",
]


@px.model
def kidscore_momhs(kid_score: np.ndarray, mom_hs: np.ndarray) -> None:
    beta = px.Flat("beta", shape=2)
    sigma = px.HalfCauchy("sigma", 2.5)
    px.Normal("kid_score", beta[0] + beta[1] * mom_hs, sigma, observed=kid_score)


@px.model
def kidscore_momiq(kid_score: np.ndarray, mom_iq: np.ndarray) -> None:
    beta = px.Flat("beta", shape=2)
    sigma = px.HalfCauchy("sigma", 2.5)
    px.Normal("kid_score", beta[0] + beta[1] * mom_iq, sigma, observed=kid_score)


@px.model
def kidscore_momhsiq(kid_score: np.ndarray, mom_hs: np.ndarray, mom_iq: np.ndarray) -> None:
    beta = px.Flat("beta", shape=3)
    sigma = px.HalfCauchy("sigma", 2.5)
    px.Normal("kid_score", beta[0] + beta[1] * mom_hs + beta[2] * mom_iq, sigma, observed=kid_score)


@px.model
def kidscore_interaction(kid_score: np.ndarray, mom_hs: np.ndarray, mom_iq: np.ndarray) -> None:
    beta = px.Flat("beta", shape=4)
    sigma = px.HalfCauchy("sigma", 2.5)
    px.Normal("kid_score", with_intercept(mom_hs, mom_iq, mom_hs * mom_iq) @ beta, sigma, observed=kid_score)


@px.model
def kidscore_interaction_c(kid_score: np.ndarray, mom_hs: np.ndarray, mom_iq: np.ndarray) -> None:
    school, iq = mom_hs - mom_hs.mean(), mom_iq - mom_iq.mean()
    beta = px.Flat("beta", shape=4)
    sigma = px.HalfFlat("sigma")
    px.Normal("kid_score", with_intercept(school, iq, school * iq) @ beta, sigma, observed=kid_score)


@px.model
def kidscore_interaction_c2(kid_score: np.ndarray, mom_hs: np.ndarray, mom_iq: np.ndarray) -> None:
    school, iq = mom_hs - 0.5, mom_iq - 100
    beta = px.Flat("beta", shape=4)
    sigma = px.HalfFlat("sigma")
    px.Normal("kid_score", with_intercept(school, iq, school * iq) @ beta, sigma, observed=kid_score)


@px.model
def kidscore_interaction_z(kid_score: np.ndarray, mom_hs: np.ndarray, mom_iq: np.ndarray) -> None:
    school, iq = standardise(mom_hs) / 2, standardise(mom_iq) / 2
    beta = px.Flat("beta", shape=4)
    sigma = px.HalfFlat("sigma")
    px.Normal("kid_score", with_intercept(school, iq, school * iq) @ beta, sigma, observed=kid_score)


@px.model
def kidscore_mom_work(kid_score: np.ndarray, mom_work: np.ndarray) -> None:
    X = with_intercept(mom_work == 2, mom_work == 3, mom_work == 4)
    beta = px.Flat("beta", shape=4)
    sigma = px.HalfFlat("sigma")
    px.Normal("kid_score", X @ beta, sigma, observed=kid_score)
