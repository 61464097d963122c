"""The Dirichlet distribution."""

from __future__ import annotations

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.formulas.constants import always
from pyxmc.distributions.formulas.logarithms import times
from pyxmc.distributions.formulas.variates import TINY, log_gamma
from pyxmc.graph import Node, Shape
from pyxmc.math.tensor import Tensor, Value


def draw_dirichlet(rng: np.random.Generator, a: np.ndarray, shape: Shape) -> np.ndarray:
    logs = log_gamma(rng, a, shape)
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


class _Interior(constraints.Simplex):
    def check(self, x: Node) -> Node:
        return super().check(x) & constraints.all_of_last(x > 0.0, 1)

    def __str__(self) -> str:
        return "a vector of positive numbers that sum to 1"


class Dirichlet(Distribution):
    """The Dirichlet distribution, of vectors that sum to 1.

    Parameters
    ----------
    a
        The concentrations, along the last axis.

    Examples
    --------
    >>> round(float(px.Dirichlet.dist([1, 1, 1]).logp([0.2, 0.3, 0.5])), 4)
    0.6931
    """

    arguments = {"a": constraints.array(constraints.positive)}
    support = constraints.simplex
    a: Value

    @property
    def observable(self) -> constraints.Constraint:
        return self.support if always(self.a == 1) else _Interior()

    def _logp(self, x: Tensor) -> Value:
        # A product of beta functions, because the usual gamma functions cancel when one element is large.
        normaliser = math.betaln(math.cumsum(self.a, -1)[..., :-1], self.a[..., 1:])
        return math.sum(times(self.a - 1, math.log(x)), -1) - math.sum(normaliser, -1)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return np.maximum(draw_dirichlet(rng, self.a, size + self.event_shape), TINY)

    def _typical(self) -> Value:
        return self.a / math.sum(self.a, -1, keepdims=True)
