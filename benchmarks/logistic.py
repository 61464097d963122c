"""The logistic regression that the benchmarks share, and its simulated data."""

import numpy as np

import pyxmc as px

COLUMNS = 8
PRIOR_SD = 2.5


def simulate(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """A design matrix, and outcomes of 0 and 1."""
    rng = np.random.default_rng(rows)
    design = rng.normal(size=(rows, COLUMNS))
    chance = px.math.expit(design @ rng.normal(0, 0.5, COLUMNS))
    return design, (rng.random(rows) < chance).astype(float)


@px.model
def logistic(design: np.ndarray, outcome: np.ndarray) -> None:
    beta = px.Normal("beta", 0, PRIOR_SD, shape=COLUMNS)
    px.Bernoulli("outcome", logit_p=design @ beta, observed=outcome)
