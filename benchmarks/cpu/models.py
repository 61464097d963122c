"""Our side of the cases that `posteriordb_runner` has no model for, written with no thought for speed."""

import numpy as np

import pyxmc as px


@px.model
def radon_hierarchical_intercept_noncentered(
    J: int, county_idx: np.ndarray, log_uppm: np.ndarray, floor_measure: np.ndarray, log_radon: np.ndarray
) -> None:
    mu_alpha = px.Normal("mu_alpha", 0, 10)
    sigma_alpha = px.HalfNormal("sigma_alpha", 1)
    alpha_raw = px.Normal("alpha_raw", 0, 1, shape=J)
    alpha = px.Deterministic("alpha", mu_alpha + sigma_alpha * alpha_raw)
    beta = px.Normal("beta", 0, 10, shape=2)
    sigma_y = px.HalfNormal("sigma_y", 1)
    mean = alpha[county_idx - 1] + beta[0] * log_uppm + beta[1] * floor_measure
    px.Normal("log_radon", mean, sigma_y, observed=log_radon)


@px.model
def wells_dae_inter_model(
    switched: np.ndarray, dist: np.ndarray, arsenic: np.ndarray, educ: np.ndarray
) -> None:
    far, toxic, schooled = (dist - dist.mean()) / 100, arsenic - arsenic.mean(), (educ - educ.mean()) / 4
    X = np.column_stack([far, toxic, schooled, far * toxic, far * schooled, toxic * schooled])
    alpha = px.Flat("alpha")
    beta = px.Flat("beta", shape=6)
    px.Bernoulli("switched", logit_p=alpha + X @ beta, observed=switched)


@px.model
def logistic(X: np.ndarray, y: np.ndarray) -> None:
    alpha = px.Normal("alpha", 0, 2.5)
    beta = px.Normal("beta", 0, 2.5, shape=X.shape[1])
    px.Bernoulli("y", logit_p=alpha + X @ beta, observed=y)


@px.model
def hierarchical_logistic(J: int, group: np.ndarray, X: np.ndarray, y: np.ndarray) -> None:
    mu = px.Normal("mu", 0, 2.5)
    tau = px.HalfNormal("tau", 1)
    alpha = px.Normal("alpha", mu, tau, shape=J)
    beta = px.Normal("beta", 0, 2.5, shape=X.shape[1])
    px.Bernoulli("y", logit_p=alpha[group - 1] + X @ beta, observed=y)
