"""A distribution cut to an interval and renormalised."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import Component, whole_setting
from pyxmc.distributions.base import Distribution, WithTails
from pyxmc.distributions.compound.interval_mass import log_mass, mass_between
from pyxmc.distributions.compound.normal_tail import NormalTail
from pyxmc.distributions.compound.observations import Observable
from pyxmc.distributions.compound.poisson_tail import PoissonTail
from pyxmc.distributions.compound.supports import clipped, just_below
from pyxmc.distributions.compound.truncated_draws import draw_truncated
from pyxmc.distributions.compound.wrapper import Wrapper, marks_censoring, require_scalar
from pyxmc.distributions.continuous.normal import Normal
from pyxmc.distributions.discrete.counts import Poisson
from pyxmc.distributions.formulas.constants import usually
from pyxmc.errors import ModelError
from pyxmc.graph import Shape
from pyxmc.math.tensor import Tensor, Value, as_tensor

type FarTail = NormalTail | PoissonTail


class Truncated(Wrapper, WithTails):
    """A distribution given that its value is between two bounds, which are included.

    Parameters
    ----------
    dist
        An unnamed distribution of scalars that has a CDF.
    lower, upper
        The bounds. Each may be an array, symbolic, infinite or None.
    max_n_steps
        The most rounds of rejection in a draw. What is left is drawn by inverting the CDF, so none fails.

    Examples
    --------
    >>> round(float(px.Truncated.dist(px.Poisson.dist(1), lower=1).logp(1)), 4)
    -0.5413
    """

    arguments = {"base": Component(), "lower": constraints.extended_real, "upper": constraints.extended_real}
    base: Distribution
    lower: Value
    upper: Value

    def _parameters(
        self, dist: Distribution, lower: Value = None, upper: Value = None, max_n_steps: int = 10_000
    ) -> Mapping[str, Any]:
        require_scalar(self, "dist", dist)
        if marks_censoring(dist):
            raise ModelError("For data both truncated and censored, put Truncated inside Censored.")
        self.has_atoms, self.why_not_parameter = dist.has_atoms, dist.why_not_parameter
        self.max_n_steps = whole_setting(self, "max_n_steps", max_n_steps, 0)
        return {"base": dist, "lower": lower, "upper": upper}

    @property
    def support(self) -> constraints.Interval:
        return clipped(self.base.support, self.lower, self.upper)

    @property
    def observable(self) -> constraints.Constraint:
        support, whole = self.support, self.base.observable
        return Observable(lambda x: support.check(x) & whole.check(x), f"{support} and {whole}")

    def read_observations(self, values: np.ndarray) -> np.ndarray:
        return self.base.read_observations(values)

    @property
    def can_draw(self) -> bool:
        return True  # the CDF is enough

    def _conditions(self) -> Mapping[str, Value]:
        support = self.support
        single_point = support.discrete or self.has_atoms
        overlap = support.lower <= support.upper if single_point else support.lower < support.upper
        bounds = constraints.interval(self.lower, self.upper)
        for bound, empty in ((bounds.lower, np.inf), (bounds.upper, -np.inf)):
            overlap &= not graph.is_literal(bound, empty)
        return {"lower below upper, with some of the support between them": Tensor(overlap)}

    def _ends(self) -> tuple[Tensor | None, Tensor | None]:
        """The interval as (above, up to], with None where nothing is cut."""
        support, whole = self.support, self.base.support
        above = None if support.lower is whole.lower else just_below(self.base, Tensor(support.lower))
        return above, None if support.upper is whole.upper else Tensor(support.upper)

    def _far_tail(self) -> FarTail | None:
        """The formulas that do not cancel if the interval lies far out, for a family that has them."""
        above, up_to = self._ends()
        if type(self.base) is Normal and not (above is None and up_to is None):
            return NormalTail.between(self.base, above, up_to)
        if type(self.base) is Poisson and up_to is not None:
            return PoissonTail(self.base, up_to)
        return None

    def _relative(self, logarithm: Value, in_tail: Callable[[FarTail], Value]) -> Value:
        kept = as_tensor(log_mass(self.base, *self._ends()))
        share = logarithm - math.where(kept > -np.inf, kept, np.inf)
        if (tail := self._far_tail()) is None:
            return share
        return usually(~tail.is_far, share, in_tail(tail) - tail.log_mass(*self._ends()))

    def _logp(self, x: Tensor) -> Value:
        return self._relative(self.base.logp(x), lambda tail: tail.logp(x))

    def _share(self, above: Tensor | None, up_to: Tensor | None) -> Value:
        return self._relative(log_mass(self.base, above, up_to), lambda tail: tail.log_mass(above, up_to))

    def _tails(self, x: Tensor) -> tuple[Value, Value]:
        above, up_to = self._ends()
        return self._share(above, x), self._share(x, up_to)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return draw_truncated(rng, self, size)

    def _typical(self) -> Value:
        support, centre = self.support, self.base.typical()
        lower, upper = Tensor(support.lower), Tensor(support.upper)
        if centre is None or support.discrete:
            return None
        one_sided = math.where(math.isfinite(lower), lower + 1, upper - 1)
        inside = math.where(math.isfinite(upper - lower), 0.5 * (lower + upper), one_sided)
        return math.where((lower < centre) & (centre < upper), centre, inside)


@mass_between.register
def _(distribution: Truncated, above: Tensor, up_to: Tensor) -> Value:
    first, last = distribution._ends()
    above = above if first is None else math.maximum(above, first)
    up_to = up_to if last is None else math.minimum(up_to, last)
    return math.where(above < up_to, distribution._share(above, up_to), -np.inf)


class TruncatedNormal(Truncated):
    """A normal distribution given that its value is between two bounds.

    Parameters
    ----------
    mu, sigma, tau
        As for `Normal`, before truncation.
    lower, upper
        The bounds.

    Examples
    --------
    >>> round(float(px.TruncatedNormal.dist(0, 1, lower=0).logp(0)), 4)
    -0.2258
    """

    def _parameters(  # type: ignore[override]
        self,
        mu: Value = 0,
        sigma: Value = None,
        *,
        tau: Value = None,
        lower: Value = None,
        upper: Value = None,
    ) -> Mapping[str, Any]:
        return super()._parameters(Normal.dist(mu, sigma, tau), lower, upper)
