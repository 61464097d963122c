"""Kernels that depend on the distance between points, measured in lengthscales."""

from __future__ import annotations

from collections.abc import Sequence
from math import lgamma, log, pi

import numpy as np

from pyxmc import math
from pyxmc.distributions import constraints
from pyxmc.errors import ModelError
from pyxmc.gp.kernels import Elementary, checked
from pyxmc.math.tensor import Tensor, Value, from_node


def differences(x: Tensor, x2: Tensor) -> Tensor:
    """Shape (d, n, n2). Expanding the square into inner products would lose nearby points to rounding."""
    return x.T[:, :, None] - x2.T[:, None, :]


def weighted_squares(gaps: Tensor, lengthscale: Tensor) -> Value:
    """The sum over dimensions of `(gaps / lengthscale) ** 2`, with the work on data alone kept apart."""
    weights = math.square(1 / lengthscale)
    if lengthscale.size == 1:
        return math.sum(math.square(gaps), 0) * weights
    return math.sum(math.square(gaps) * weights[:, None, None], 0)


def _root(square: Value) -> Value:
    return math.where(square == 0, 0.0, math.sqrt(square))  # the slope of a root is infinite at 0


class _Stationary(Elementary):
    lengthscale: Tensor

    def __init__(
        self, lengthscale: Value, amplitude: Value = 1.0, *, active_dims: Sequence[int] | None = None
    ) -> None:
        super().__init__(amplitude, active_dims, lengthscale=lengthscale)

    def _covariance(self, x: Tensor, x2: Tensor | None) -> Value:
        sized = {"lengthscale": self.lengthscale}
        gaps = differences(self.columns(x, sized), self.columns(x if x2 is None else x2, sized))
        return math.square(self.amplitude) * self._correlation(gaps)

    def _correlation(self, gaps: Tensor) -> Value:
        raise NotImplementedError

    def _distance(self, gaps: Tensor) -> Value:
        if self.lengthscale.size == 1:
            return _root(math.sum(math.square(gaps), 0)) * (1 / self.lengthscale)
        return _root(weighted_squares(gaps, self.lengthscale))


class _WithSpectrum(_Stationary):
    def log_spectral_density(self, frequencies: np.ndarray) -> Value:
        if self.active_dims is not None:
            raise ModelError(
                "A Hilbert-space GP takes no active_dims. Pass it only the columns that it uses."
            )
        columns = self.columns(math.as_tensor(frequencies), {"lengthscale": self.lengthscale})
        lengthscales = math.broadcast_to(self.lengthscale, columns.shape[1:])
        squares = math.sum(math.square(columns) * math.square(lengthscales), -1)
        log_scale = 2 * math.log(self.amplitude) + math.sum(math.log(lengthscales))
        return from_node((log_scale + self._log_unit_spectrum(squares, columns.shape[1])).node, [])

    def _log_unit_spectrum(self, squares: Value, dimensions: int) -> Value:
        raise NotImplementedError


class ExpQuad(_WithSpectrum):
    """`amplitude**2 * exp(-r**2 / 2)`, where r is the distance in lengthscales.

    Parameters
    ----------
    lengthscale
        One for all input dimensions, or one for each.
    amplitude
        The standard deviation of the process.
    active_dims
        The columns of the inputs to use. The default is all.

    Examples
    --------
    >>> px.gp.ExpQuad([1.0, 2.0])([[0, 0]], [[1, 2]]).round(4).tolist()
    [[0.3679]]
    """

    def _correlation(self, gaps: Tensor) -> Value:
        return math.exp(-0.5 * weighted_squares(gaps, self.lengthscale))

    def _log_unit_spectrum(self, squares: Value, dimensions: int) -> Value:
        return 0.5 * dimensions * log(2 * pi) - 0.5 * squares


class _Matern(_WithSpectrum):
    nu: float

    def _correlation(self, gaps: Tensor) -> Value:
        scaled = (2 * self.nu) ** 0.5 * self._distance(gaps)
        return self._polynomial(scaled) * math.exp(-scaled)

    def _polynomial(self, scaled: Value) -> Value:
        raise NotImplementedError

    def _log_unit_spectrum(self, squares: Value, dimensions: int) -> Value:
        nu, half = self.nu, dimensions / 2
        constant = half * log(2 * pi / nu) + lgamma(nu + half) - lgamma(nu)
        return constant - (nu + half) * math.log1p(squares * (0.5 / nu))


class Matern12(_Matern):
    """`amplitude**2 * exp(-r)`, whose paths are continuous but rough. The arguments are as for `ExpQuad`.

    Examples
    --------
    >>> px.gp.Matern12(1.0)([0], [1]).round(4).tolist()
    [[0.3679]]
    """

    nu = 0.5

    def _polynomial(self, scaled: Value) -> Value:
        return 1


class Matern32(_Matern):
    """`amplitude**2 * (1 + s) * exp(-s)` for `s = sqrt(3) * r`. The arguments are as for `ExpQuad`.

    Examples
    --------
    >>> px.gp.Matern32(1.0)([0], [1]).round(4).tolist()
    [[0.4834]]
    """

    nu = 1.5

    def _polynomial(self, scaled: Value) -> Value:
        return 1 + scaled


class Matern52(_Matern):
    """`amplitude**2 * (1 + s + s**2 / 3) * exp(-s)` for `s = sqrt(5) * r`. Arguments are as for `ExpQuad`.

    Examples
    --------
    >>> px.gp.Matern52(1.0)([0], [1]).round(4).tolist()
    [[0.524]]
    """

    nu = 2.5

    def _polynomial(self, scaled: Value) -> Value:
        return 1 + scaled * (1 + scaled * (1 / 3))


class RationalQuadratic(_Stationary):
    """`amplitude**2 * (1 + r**2 / (2 * alpha)) ** -alpha`: a mixture of `ExpQuad` over lengthscales.

    Examples
    --------
    >>> px.gp.RationalQuadratic(1.0, alpha=1.0)([0], [1]).round(4).tolist()
    [[0.6667]]
    """

    def __init__(
        self,
        lengthscale: Value,
        alpha: Value,
        amplitude: Value = 1.0,
        *,
        active_dims: Sequence[int] | None = None,
    ) -> None:
        super().__init__(lengthscale, amplitude, active_dims=active_dims)
        self.alpha = checked(self, "alpha", alpha, constraints.positive, scalar=True)

    def _correlation(self, gaps: Tensor) -> Value:
        return math.exp(
            -self.alpha * math.log1p(weighted_squares(gaps, self.lengthscale) * (0.5 / self.alpha))
        )


class Periodic(Elementary):
    """`amplitude**2 * exp(-2 * sum((sin(pi * (x - x2) / period) / lengthscale) ** 2))`, over dimensions.

    Examples
    --------
    >>> px.gp.Periodic(1.0, period=7.0)([0], [3.5, 14]).round(4).tolist()
    [[0.1353, 1.0]]
    """

    lengthscale: Tensor
    period: Tensor

    def __init__(
        self,
        lengthscale: Value,
        period: Value,
        amplitude: Value = 1.0,
        *,
        active_dims: Sequence[int] | None = None,
    ) -> None:
        super().__init__(amplitude, active_dims, lengthscale=lengthscale, period=period)

    def _covariance(self, x: Tensor, x2: Tensor | None) -> Value:
        sized = {"lengthscale": self.lengthscale, "period": self.period}
        gaps = differences(self.columns(x, sized), self.columns(x if x2 is None else x2, sized))
        chords = math.sin(gaps * (pi / self.period).reshape(-1, 1, 1))
        return math.square(self.amplitude) * math.exp(-2 * weighted_squares(chords, self.lengthscale))
