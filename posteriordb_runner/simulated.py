"""The data of the embedded database, and the posteriors that are known in closed form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

type Data = dict[str, Any]
type Draws = dict[str, np.ndarray]


@dataclass(frozen=True)
class Recipe:
    """How to make one posterior. Without `exact_draws`, CmdStan samples the Stan program of `model`."""

    data: str
    model: str
    simulate: Callable[[np.random.Generator], Data]
    exact_draws: Callable[[Data, tuple[int, int], np.random.Generator], Draws] | None = None
    variables: tuple[str, ...] = ()
    adapt_delta: float = 0.8


def _predictors(rng: np.random.Generator, rows: int) -> np.ndarray:
    return rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], rows, method="cholesky").round(3)


def _linear(rng: np.random.Generator) -> Data:
    # With few rows the variance is skewed, and a mistake in its Jacobian shows.
    X = np.column_stack([np.ones(16), _predictors(rng, 16)])
    y = rng.normal(X @ [1.0, -2.0, 0.5], 1.5).round(3)
    return {"X": X, "y": y, "prior_scale": 5.0, "prior_shape": 3.0, "prior_rate": 4.0}


def normal_inverse_gamma(data: Data, size: tuple[int, int], rng: np.random.Generator) -> Draws:
    """Independent draws from the posterior of the conjugate linear regression."""
    X, y = data["X"], data["y"]
    precision = X.T @ X + np.eye(X.shape[1]) / data["prior_scale"] ** 2
    mean = np.linalg.solve(precision, X.T @ y)
    rate = data["prior_rate"] + (y @ y - mean @ precision @ mean) / 2
    variance = rate / rng.gamma(data["prior_shape"] + len(y) / 2, size=size)
    noise = rng.multivariate_normal(np.zeros_like(mean), np.linalg.inv(precision), size, method="cholesky")
    return {"beta": mean + np.sqrt(variance)[..., None] * noise, "variance": variance}


def _trials(rng: np.random.Generator) -> Data:
    trials = np.array([6, 25])
    return {"trials": trials, "successes": rng.binomial(trials, [0.15, 0.8])}


def beta_posterior(data: Data, size: tuple[int, int], rng: np.random.Generator) -> Draws:
    """Independent draws of binomial rates that have Beta(2, 2) priors."""
    failures = data["trials"] - data["successes"]
    return {"rate": rng.beta(2 + data["successes"], 2 + failures, (*size, len(failures)))}


def _binary(rng: np.random.Generator) -> Data:
    X = _predictors(rng, 80)
    y = (rng.logistic(size=80) < -0.5 + X @ [1.5, -0.8]).astype(int)
    return {"rows": 80, "columns": 2, "X": X, "y": y}


def _counts(rng: np.random.Generator) -> Data:
    X, exposure = _predictors(rng, 50), rng.uniform(0.5, 4, 50).round(2)
    y = rng.poisson(exposure * np.exp(-0.3 + X @ [0.6, -0.4]))
    return {"rows": 50, "columns": 2, "X": X, "exposure": exposure, "y": y}


def _grouped(rng: np.random.Generator) -> Data:
    codes = np.repeat(np.arange(5), [2, 3, 4, 6, 9])
    y = rng.normal(rng.normal(1, 0.6, 5)[codes], 1.2).round(3)
    return {"rows": len(y), "groups": 5, "group": codes + 1, "y": y}


RECIPES = (
    Recipe("sim_linear", "conjugate_regression", _linear, exact_draws=normal_inverse_gamma),
    Recipe("sim_trials", "binomial_rates", _trials, exact_draws=beta_posterior),
    Recipe("sim_binary", "logistic_regression", _binary, variables=("alpha", "beta")),
    Recipe("sim_counts", "poisson_regression", _counts, variables=("alpha", "beta")),
    Recipe(
        "sim_grouped",
        "varying_intercepts",
        _grouped,
        variables=("mu", "tau", "sigma", "alpha"),
        adapt_delta=0.99,
    ),
)
