"""The simulated data of the large cases. Indices count from 1, as posteriordb's do."""

from typing import Any

import numpy as np


def logistic(rows: int, columns: int) -> dict[str, Any]:
    """Independent standard normal predictors. No second array of the design's size is made on the way."""
    rng = np.random.default_rng([rows, columns])
    design = rng.normal(size=(rows, columns))
    logit = design @ rng.normal(0, 1.5 / np.sqrt(columns), columns) - 0.5
    return {"X": design, "y": _outcomes(logit, rng)}


def hierarchical_logistic(rows: int, groups: int, columns: int = 4) -> dict[str, Any]:
    """An intercept for each group. Group sizes are log-normal, and the rows come in random order."""
    rng = np.random.default_rng([rows, groups])
    weights = rng.lognormal(0, 1, groups)
    # One row of each group comes first, so that none is empty.
    others = rng.choice(groups, rows - groups, p=weights / weights.sum())
    group = rng.permutation(np.concatenate([np.arange(groups), others]))
    design = rng.normal(size=(rows, columns))
    logit = rng.normal(-0.5, 0.8, groups)[group] + design @ rng.normal(0, 0.5, columns)
    return {"J": groups, "group": group + 1, "X": design, "y": _outcomes(logit, rng)}


def _outcomes(logit: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (rng.logistic(size=len(logit)) < logit).astype(int)
