"""Densities of the gamma, beta, Poisson and binomial families for counts and shapes of any size.

The textbook forms subtract terms of size n log n. These split a log density into its value at the peak and a
deviance from the peak, neither of which cancels, and take no more logarithms a row.
"""

from __future__ import annotations

from typing import Any

from pyxmc import math
from pyxmc.autodiff import composite
from pyxmc.distributions.formulas.chance import Chance
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI, times
from pyxmc.graph import Node
from pyxmc.math.tensor import Value, apply

_NEAR = 0.2  # then |v| < 1/9 below


def _series(count: Any, gap: Any) -> Any:
    """The deviance, from log(mean / count) = 2 arctanh(v)."""
    v = gap / (2.0 * count + gap)
    square = v * v
    total = 1 / 15
    for power in range(13, 1, -2):
        total = total * square + 1 / power
    return v * (gap - 2.0 * count * (total * square))


def _slope_in_gap(_: Node, count: Node, gap: Node) -> Node:
    return gap / (count + gap)


def _slope_in_count(value: Node, count: Node, gap: Node) -> Node:
    # The deviance doubles when both its arguments do, so Euler's theorem gives one slope from the other.
    return (value - gap * _slope_in_gap(value, count, gap)) * (1.0 / count)


_NEAR_DEVIANCE = composite("near_deviance", _series, _series, _slope_in_count, _slope_in_gap)


def deviance(count: Value, gap: Value, log_mean: Value) -> Value:
    """`count * log(count / mean) + mean - count`, where `gap` is `mean - count`."""
    near = apply(_NEAR_DEVIANCE, count, gap)
    far = gap - times(count, log_mean - math.log(count))
    return math.where(abs(gap) < _NEAR * count, near, far)


def log_peak(count: Value) -> Value:
    """The log Poisson mass of a positive count, whole or not, when it equals the mean."""
    return -0.5 * math.log(count) - HALF_LOG_TWO_PI - math.stirling_error(count)


def log_binomial_peak(successes: Value, failures: Value) -> Value:
    """The log binomial mass of two positive counts, when they equal their means."""
    return log_peak(successes) + log_peak(failures) - log_peak(successes + failures)


def log_binomial_interior(successes: Value, failures: Value, chance: Chance) -> Value:
    """The log binomial mass of two positive counts, whole or not."""
    gap = failures * chance.p - successes * chance.q
    log_trials = math.log(successes + failures)
    deviances = deviance(successes, gap, log_trials + chance.log_p) + deviance(
        failures, -gap, log_trials + chance.log_q
    )
    return log_binomial_peak(successes, failures) - deviances


def log_binomial(successes: Value, failures: Value, chance: Chance) -> Value:
    """The same, where a count may be zero."""
    edge = times(successes, chance.log_p) + times(failures, chance.log_q)
    return math.where(
        (successes > 0) & (failures > 0), log_binomial_interior(successes, failures, chance), edge
    )


def log_beta_factor(alpha: Value, beta: Value) -> Value:
    """What turns a binomial mass into the beta density of the log odds."""
    return math.log(alpha) + math.log(beta) - math.log(alpha + beta)
