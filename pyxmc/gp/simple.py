"""Kernels without a lengthscale."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.gp.kernels import Elementary, checked
from pyxmc.math.tensor import Tensor, Value


class Linear(Elementary):
    """`amplitude**2 * dot(x - center, x2 - center)`: a regression whose slopes have that standard deviation.

    Examples
    --------
    >>> px.gp.Linear(2.0, center=1.0)([2], [4]).tolist()
    [[12.0]]
    """

    def __init__(
        self, amplitude: Value = 1.0, center: Value = 0.0, *, active_dims: Sequence[int] | None = None
    ) -> None:
        super().__init__(amplitude, active_dims)
        self.center = checked(self, "center", center, constraints.real)

    def _centred(self, x: Tensor) -> Tensor:
        return self.columns(x, {"center": self.center}) - self.center

    def _covariance(self, x: Tensor, x2: Tensor | None) -> Value:
        return math.square(self.amplitude) * (self._centred(x) @ self._centred(x if x2 is None else x2).T)

    def _variance(self, x: Tensor) -> Value:
        return math.square(self.amplitude) * math.sum(math.square(self._centred(x)), -1)


class WhiteNoise(Elementary):
    """Independent noise for each row: `kernel(x)` is `amplitude**2 * I`, and `kernel(x, x2)` is always zero.

    Examples
    --------
    >>> px.gp.WhiteNoise(2.0)([5, 5]).tolist()
    [[4.0, 0.0], [0.0, 4.0]]
    """

    def __init__(self, amplitude: Value = 1.0) -> None:
        super().__init__(amplitude)

    def _covariance(self, x: Tensor, x2: Tensor | None) -> Value:
        return math.square(self.amplitude) * np.eye(len(x)) if x2 is None else 0.0


class Constant(Elementary):
    """`amplitude**2` everywhere: an intercept with that standard deviation.

    Examples
    --------
    >>> px.gp.Constant(2.0)([0], [1, 9]).tolist()
    [[4.0, 4.0]]
    """

    def __init__(self, amplitude: Value = 1.0) -> None:
        super().__init__(amplitude)

    def _covariance(self, x: Tensor, x2: Tensor | None) -> Value:
        return math.square(self.amplitude)
