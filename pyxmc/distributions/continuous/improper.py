"""The improper priors. They have a density of 1, and neither a CDF nor draws."""

from __future__ import annotations

import numpy as np

from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.errors import ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value


class _Improper(Distribution):
    def _logp(self, x: Tensor) -> Value:
        return 0.0

    @property
    def can_draw(self) -> bool:
        return False

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        raise ModelError(f"{type(self).__name__} is improper, so it has no draws. Give it a proper prior.")


class Flat(_Improper):
    """A constant density on the real line.

    Examples
    --------
    >>> round(float(px.Flat.dist().logp(3)), 4)
    0.0
    """

    support = constraints.real

    def _typical(self) -> Value:
        return 0.0


class HalfFlat(_Improper):
    """A constant density on the positive numbers.

    Examples
    --------
    >>> round(float(px.HalfFlat.dist().logp(-3)), 4)
    -inf
    """

    support = constraints.positive

    def _typical(self) -> Value:
        return 1.0
