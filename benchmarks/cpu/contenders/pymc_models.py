"""The cases in PyMC, for nutpie. Each is called inside a `pm.Model`, with the fields of `peer_data`."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.transforms import Ordered

from benchmarks.cpu.cases import Data


def eight_schools_noncentered(data: Data) -> None:
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=data["J"]))
    pm.Normal("y", theta, data["sigma"], observed=data["y"])


def kidscore_interaction(data: Data) -> None:
    beta = pm.Flat("beta", shape=data["K"])
    pm.Normal("y", _product(data, beta), pm.HalfCauchy("sigma", 2.5), observed=data["y"])


def diamonds(data: Data) -> None:
    mean = pm.StudentT("Intercept", 3, mu=8, sigma=10) + _product(data, pm.Normal("b", shape=data["K"]))
    pm.Normal("y", mean, pm.HalfStudentT("sigma", nu=3, sigma=10), observed=data["y"])


def radon_hierarchical_intercept_noncentered(data: Data) -> None:
    mu, tau = pm.Normal("mu_alpha", 0, 10), pm.HalfNormal("sigma_alpha", 1)
    alpha = pm.Deterministic("alpha", mu + tau * pm.Normal("z", shape=data["J"]))
    mean = alpha[data["group"] - 1] + _product(data, pm.Normal("beta", 0, 10, shape=data["K"]))
    pm.Normal("y", mean, pm.HalfNormal("sigma_y", 1), observed=data["y"])


def wells_dae_inter_model(data: Data) -> None:
    _bernoulli(pm.Flat("alpha") + _product(data, pm.Flat("beta", shape=data["K"])), data["y"])


def garch11(data: Data) -> None:
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Uniform("alpha1", 0, 1)
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    pm.Potential("flat_over_the_triangle", pt.log1p(-alpha1))
    first = pt.constant(data["sigma1"] ** 2, dtype="float64")
    later = pytensor.scan(
        lambda shock, variance, persistence: shock + persistence * variance,
        sequences=[alpha0 + alpha1 * (data["y"][:-1] - mu) ** 2],
        outputs_info=[first],
        non_sequences=[beta1],
        return_updates=False,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=data["y"])


def hmm_example(data: Data) -> None:
    theta1, theta2 = pm.Dirichlet("theta1", np.ones(2)), pm.Dirichlet("theta2", np.ones(2))
    mu = pm.Normal("mu", [3, 10], 1, default_transform=Ordered(positive=True))
    first, second = (-0.5 * (data["y"] - mu[state]) ** 2 for state in range(2))
    scale = pt.logaddexp(first, second)
    emission = pt.stack([pt.exp(first - scale), pt.exp(second - scale)], axis=1)
    # The forward algorithm's matrices are multiplied in pairs, which is five times as quick as `scan`.
    levels = (data["N"] - 2).bit_length()
    padding = np.tile(np.eye(2), (2**levels - data["N"] + 1, 1, 1))
    steps = pt.concatenate([pt.stack([theta1, theta2]) * emission[1:, None, :], padding])
    for _ in range(levels):
        steps = (steps[::2, :, :, None] * steps[1::2, None, :, :]).sum(axis=2)
    pm.Potential("y", scale.sum() + pt.log((emission[0][:, None] * steps[0]).sum()))


def gp_pois_regr(data: Data) -> None:
    rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    squares = np.subtract.outer(data["x"], data["x"]) ** 2
    covariance = alpha**2 * pt.exp(-0.5 * squares / rho**2) + 1e-10 * np.eye(data["N"])
    f = pm.Deterministic("f", pt.linalg.cholesky(covariance) @ pm.Normal("z", shape=data["N"]))
    pm.Poisson("k", pt.exp(f), observed=data["k"])


def arK(data: Data) -> None:
    mean = pm.Normal("alpha", 0, 10) + _product(data, pm.Normal("beta", 0, 10, shape=data["K"]))
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=data["y"])


def low_dim_gauss_mix(data: Data) -> None:
    mu = pm.Normal("mu", 0, 2, shape=2, default_transform=Ordered(), initval=[-1, 1])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    first = pt.log(theta / sigma[0]) - 0.5 * ((data["y"] - mu[0]) / sigma[0]) ** 2
    second = pt.log((1 - theta) / sigma[1]) - 0.5 * ((data["y"] - mu[1]) / sigma[1]) ** 2
    pm.Potential("y", pt.sum(first + pt.softplus(second - first)))


def logistic(data: Data) -> None:
    beta = pm.Normal("beta", 0, 2.5, shape=data["K"])
    _bernoulli(pm.Normal("alpha", 0, 2.5) + _product(data, beta), data["y"])


def hierarchical_logistic(data: Data) -> None:
    """Centred, since most groups have enough rows."""
    alpha = pm.Normal("alpha", pm.Normal("mu", 0, 2.5), pm.HalfNormal("tau", 1), shape=data["J"])
    beta = pm.Normal("beta", 0, 2.5, shape=data["K"])
    _bernoulli(alpha[data["group"] - 1] + _product(data, beta), data["y"])


def _product(data: Data, beta: Any) -> Any:
    # BLAS is quicker on a tall matrix that is stored by columns.
    return beta @ pt.constant(np.ascontiguousarray(data["X"].T))


def _bernoulli(logit: Any, outcome: np.ndarray) -> None:
    """Quicker than `pm.Bernoulli`, which branches on each outcome."""
    pm.Potential("y", -pt.sum(pt.softplus((1.0 - 2 * outcome) * logit)))
