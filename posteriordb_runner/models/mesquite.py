"""The leaf weight of mesquite bushes against their dimensions, with flat priors."""

import numpy as np

import pyxmc as px
from posteriordb_runner.models.predictors import with_intercept

__all__ = [
    "logmesquite",
    "logmesquite_logva",
    "logmesquite_logvas",
    "logmesquite_logvash",
    "logmesquite_logvolume",
    "mesquite",
]


def _regress(name: str, outcome: np.ndarray, *predictors: np.ndarray) -> None:
    beta = px.Flat("beta", shape=1 + len(predictors))
    sigma = px.HalfFlat("sigma")
    px.Normal(name, with_intercept(*predictors) @ beta, sigma, observed=outcome)


@px.model
def mesquite(
    weight: np.ndarray,
    diam1: np.ndarray,
    diam2: np.ndarray,
    canopy_height: np.ndarray,
    total_height: np.ndarray,
    density: np.ndarray,
    group: np.ndarray,
) -> None:
    _regress("weight", weight, diam1, diam2, canopy_height, total_height, density, group)


@px.model
def logmesquite(
    weight: np.ndarray,
    diam1: np.ndarray,
    diam2: np.ndarray,
    canopy_height: np.ndarray,
    total_height: np.ndarray,
    density: np.ndarray,
    group: np.ndarray,
) -> None:
    sizes = np.log([diam1, diam2, canopy_height, total_height, density])
    _regress("log_weight", np.log(weight), *sizes, group)


@px.model
def logmesquite_logvolume(
    weight: np.ndarray, diam1: np.ndarray, diam2: np.ndarray, canopy_height: np.ndarray
) -> None:
    _regress("log_weight", np.log(weight), np.log(diam1 * diam2 * canopy_height))


@px.model
def logmesquite_logva(
    weight: np.ndarray, diam1: np.ndarray, diam2: np.ndarray, canopy_height: np.ndarray, group: np.ndarray
) -> None:
    area = diam1 * diam2
    _regress("log_weight", np.log(weight), np.log(area * canopy_height), np.log(area), group)


@px.model
def logmesquite_logvash(
    weight: np.ndarray,
    diam1: np.ndarray,
    diam2: np.ndarray,
    canopy_height: np.ndarray,
    total_height: np.ndarray,
    group: np.ndarray,
) -> None:
    area = diam1 * diam2
    sizes = np.log([area * canopy_height, area, diam1 / diam2, total_height])
    _regress("log_weight", np.log(weight), *sizes, group)


@px.model
def logmesquite_logvas(
    weight: np.ndarray,
    diam1: np.ndarray,
    diam2: np.ndarray,
    canopy_height: np.ndarray,
    total_height: np.ndarray,
    density: np.ndarray,
    group: np.ndarray,
) -> None:
    area = diam1 * diam2
    sizes = np.log([area * canopy_height, area, diam1 / diam2, total_height, density])
    _regress("log_weight", np.log(weight), *sizes, group)
