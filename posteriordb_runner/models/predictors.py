"""Preparing predictors for a regression."""

import numpy as np


def with_intercept(*predictors: np.ndarray) -> np.ndarray:
    """A design matrix whose first column is ones."""
    return np.column_stack([np.ones(len(predictors[0])), *predictors])


def standardise(values: np.ndarray) -> np.ndarray:
    """Centre, and scale by the sample standard deviation, which is what Stan's `sd` computes."""
    return (values - values.mean()) / values.std(ddof=1)
