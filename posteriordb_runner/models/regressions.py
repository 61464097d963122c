"""Linear regressions that are alone of their kind."""

import numpy as np

import pyxmc as px
from posteriordb_runner.models.predictors import with_intercept

__all__ = ["blr", "diamonds", "kilpisjarvi", "nes"]


@px.model
def blr(X: np.ndarray, y: np.ndarray) -> None:
    beta = px.Normal("beta", 0, 10, shape=X.shape[1])
    sigma = px.HalfNormal("sigma", 10)
    px.Normal("y", X @ beta, sigma, observed=y)


@px.model
def diamonds(X: np.ndarray, Y: np.ndarray, prior_only: int) -> None:
    """Log prices. The first column of `X` is ones, and the intercept is that of the centred predictors."""
    centred = X[:, 1:] - X[:, 1:].mean(axis=0)
    b = px.Normal("b", 0, 1, shape=centred.shape[1])
    intercept = px.StudentT("Intercept", 3, mu=8, sigma=10)
    sigma = px.HalfStudentT("sigma", nu=3, sigma=10)
    if not prior_only:
        px.Normal("Y", intercept + centred @ b, sigma, observed=Y)


@px.model
def kilpisjarvi(
    x: np.ndarray, y: np.ndarray, pmualpha: float, psalpha: float, pmubeta: float, psbeta: float
) -> None:
    """A trend in summer temperature. `x` is far from zero, so `alpha` and `beta` are nearly collinear."""
    alpha = px.Normal("alpha", pmualpha, psalpha)
    beta = px.Normal("beta", pmubeta, psbeta)
    sigma = px.HalfFlat("sigma")
    px.Normal("y", alpha + beta * x, sigma, observed=y)


@px.model
def nes(
    partyid7: np.ndarray,
    real_ideo: np.ndarray,
    race_adj: np.ndarray,
    age_discrete: np.ndarray,
    educ1: np.ndarray,
    gender: np.ndarray,
    income: np.ndarray,
) -> None:
    """Party identification in one year of the National Election Study."""
    age_groups = [age_discrete == group for group in (2, 3, 4)]
    X = with_intercept(real_ideo, race_adj, *age_groups, educ1, gender, income)
    beta = px.Flat("beta", shape=9)
    sigma = px.HalfFlat("sigma")
    px.Normal("partyid7", X @ beta, sigma, observed=partyid7)
