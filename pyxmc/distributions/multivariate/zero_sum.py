"""The normal distribution on arrays that sum to zero."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import as_shape, whole_setting, without_last
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI
from pyxmc.errors import ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, as_tensor


class ZeroSumNormal(Distribution):
    """Independent normals, less their means along each of the last axes.

    Parameters
    ----------
    sigma
        The standard deviation before the means are taken away. Its zero-sum axes, if any, have length 1.
    n_zerosum_axes
        How many of the last axes sum to zero. The default is 1.
    support_shape
        The lengths of those axes, if `shape`, `dims` or `observed` does not give them.

    Examples
    --------
    >>> bool(abs(px.ZeroSumNormal.dist(shape=4).draw(seed=1).sum()) < 1e-12)
    True
    """

    arguments = {"sigma": constraints.positive}
    sigma: Value

    def _parameters(
        self, sigma: Value = 1.0, n_zerosum_axes: int | None = None, support_shape: Any = None
    ) -> Mapping[str, Value]:
        rank = 1 if n_zerosum_axes is None else whole_setting(self, "n_zerosum_axes", n_zerosum_axes, 1)
        self.support = constraints.sum_to_zero(rank)
        self._given_shape = None if support_shape is None else as_shape(support_shape)
        if self._given_shape is not None and len(self._given_shape) != rank:
            raise ModelError(f"ZeroSumNormal has {rank} zero-sum axes but support_shape {self._given_shape}.")
        sigma = as_tensor(sigma)
        if prod(sigma.shape[-rank:]) != 1:
            raise ModelError(
                f"ZeroSumNormal's sigma has shape {sigma.shape}, but it cannot vary along a zero-sum axis. "
                "For one scale to each row, pass sigma[:, None]."
            )
        return {"sigma": sigma.reshape(without_last(sigma.shape, rank))}

    def _event_shape(self) -> Shape | None:
        return self._given_shape

    def _logp(self, x: Tensor) -> Value:
        freedom = prod(length - 1 for length in self.event_shape)
        squares = math.sum(math.square(x), tuple(range(-self.event_rank, 0)))
        return -0.5 * squares * math.square(1 / self.sigma) - freedom * (
            math.log(self.sigma) + HALF_LOG_TWO_PI
        )

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        draws = rng.standard_normal(size + self.event_shape)
        for axis in range(-self.event_rank, 0):
            draws -= draws.mean(axis=axis, keepdims=True)
        return draws * self.sigma.reshape(self.sigma.shape + (1,) * self.event_rank)

    def _typical(self) -> Value:
        return 0.0
