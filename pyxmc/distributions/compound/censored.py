"""Values that are known only to lie beyond a point."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import Component
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.compound.interval_mass import mass_between
from pyxmc.distributions.compound.observations import Observable
from pyxmc.distributions.compound.supports import clipped, just_below
from pyxmc.distributions.compound.wrapper import Wrapper, marks_censoring, require_scalar
from pyxmc.distributions.constraints import IntegerInterval, Interval, is_infinite
from pyxmc.distributions.formulas.constants import always
from pyxmc.errors import ModelError
from pyxmc.graph import Node, Shape, ops
from pyxmc.math.tensor import Tensor, Value, value_of


@dataclass(frozen=True, eq=False, kw_only=True)
class _Flagged(Interval):
    """The support of exact values. The point at which a value is censored may lie outside it."""

    flags: Node
    whole: bool

    @property
    def discrete(self) -> bool:
        return self.whole

    def check(self, x: Node) -> Node:
        inside = super().check(x) | (~ops.equal(self.flags, 0.0) & ops.is_finite(x))
        return inside & ops.equal(x, ops.floor(x)) if self.whole else inside

    def __str__(self) -> str:
        return str(IntegerInterval(self.lower, self.upper, self.closed)) if self.whole else super().__str__()


def _was_single(values: np.ndarray) -> np.ndarray:
    """Whether each value is an f32 whose last digits are those of rounding, as in 0.699999988."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return (single == values) & (values % 1 != 0) & (single.astype(str).astype(np.float64) != values)


def _rounded_to(values: np.ndarray, bound: np.ndarray) -> np.ndarray:
    """The values, with the bound in place of those that differ from it only by rounding in f64 or f32."""
    bound = np.broadcast_to(bound, values.shape)
    with np.errstate(all="ignore"):
        gap = abs(values - bound) / abs(bound)
    same = np.asarray(gap <= 4 * np.finfo(np.float64).eps)
    near = ~same & (gap <= 2 * np.finfo(np.float32).eps)
    same[near] = _was_single(values[near]) | _was_single(bound[near])
    return np.where(same, bound, values)


class Censored(Wrapper):
    """A distribution whose values are clipped to bounds, or are marked one by one as censored.

    Parameters
    ----------
    dist
        An unnamed distribution of scalars that has a CDF.
    lower, upper
        A value at a bound stands for all values at or beyond it. Draws are clipped. An observation that
        differs from a constant bound only by rounding, as f32 data do, counts as at the bound.
    censored
        In place of bounds, a flag for each value: 0 if it is exact, 1 if the true value is greater, and -1
        if the true value is less or equal. Draws are not censored.

    Examples
    --------
    >>> round(float(px.Censored.dist(px.Normal.dist(0, 1), upper=40).logp(40)), 4)
    -804.6084
    >>> px.Censored.dist(px.Exponential.dist(2), censored=[0, 1]).logp([3, 3]).round(4).tolist()
    [-5.3069, -6.0]
    """

    arguments = {
        "base": Component(),
        "lower": constraints.extended_real,
        "upper": constraints.extended_real,
        "censored": constraints.integer_interval(-1, 1),
    }
    base: Distribution
    lower: Value
    upper: Value
    censored: Value

    def _parameters(
        self, dist: Distribution, lower: Value = -np.inf, upper: Value = np.inf, *, censored: Value = None
    ) -> Mapping[str, Any]:
        support = require_scalar(self, "dist", dist)
        bounds = constraints.interval(lower, upper)
        bounded = not (is_infinite(bounds.lower) and is_infinite(bounds.upper))
        flagged = censored is not None
        if marks_censoring(dist) or (bounded and flagged):
            raise ModelError("Censored takes either bounds or censored= flags, not both.")
        self.has_atoms = dist.has_atoms or flagged or (bounded and not support.discrete)
        self.why_not_parameter = "its censored= flags describe data" if flagged else dist.why_not_parameter
        return {
            "base": dist,
            "lower": Tensor(bounds.lower),
            "upper": Tensor(bounds.upper),
            "censored": censored,
        }

    @property
    def support(self) -> Interval:
        whole, lower, upper = self.base.support, self.values["lower"].node, self.values["upper"].node
        if self.censored is not None:
            return _Flagged(
                whole.lower, whole.upper, whole.closed, flags=self.censored.node, whole=whole.discrete
            )
        inner = clipped(whole, Tensor(lower), Tensor(upper))
        # Where the whole support is beyond one bound, every value is at that bound.
        low = (
            inner.lower if is_infinite(upper) or is_infinite(inner.lower) else ops.minimum(inner.lower, upper)
        )
        high = (
            inner.upper if is_infinite(lower) or is_infinite(inner.upper) else ops.maximum(inner.upper, lower)
        )
        return type(inner)(low, high, inner.closed)

    @property
    def observable(self) -> Observable:
        base, whole = self.base, self.base.support
        exact, has_masses = base.observable, whole.discrete or base.has_atoms

        def test(x: Node) -> Node:
            at_end = exact.check(x) if has_masses else graph.literal(False)
            up_to, from_on = (x > whole.lower) | at_end, (x < whole.upper) | at_end
            if self.censored is None:
                lower, upper = self.lower.node, self.upper.node
                within = (x > lower) & (x < upper) & exact.check(x)
                return within | (ops.equal(x, lower) & up_to) | (ops.equal(x, upper) & from_on)
            flags = self.censored.node
            # A point beyond a constant end has probability 1, but is far more likely a mistake.
            right, left = (x >= whole.lower) & (x < whole.upper), up_to & (x <= whole.upper)
            return (ops.equal(flags, 0.0) & exact.check(x)) | ((flags > 0.0) & right) | ((flags < 0.0) & left)

        return Observable(test, f"{exact}, or censored in that range with some probability beyond it")

    def _conditions(self) -> Mapping[str, Value]:
        conditions = {"lower < upper": self.lower < self.upper}
        if self.base.support.discrete:
            whole = (self.lower == math.floor(self.lower)) & (self.upper == math.floor(self.upper))
            conditions["whole numbers as the bounds of a discrete distribution"] = whole
        return conditions

    def read_observations(self, values: np.ndarray) -> np.ndarray:
        # Otherwise a censored row that rounds to just inside its bound would pass as exact.
        for bound in (self.lower.node, self.upper.node):
            if bound.constant and not is_infinite(bound) and not self.base.support.discrete:
                values = _rounded_to(values, value_of(bound))
        return self.base.read_observations(values)

    def _logp(self, x: Tensor) -> Value:
        base, logp = self.base, self.base.logp(x)
        if self.censored is not None:
            for marked, tail in ((self.censored > 0, base.logccdf), (self.censored < 0, base.logcdf)):
                if not always(~marked):
                    logp = math.where(marked, tail(x), logp)
        if not is_infinite(self.lower.node):
            logp = math.where(x == self.lower, base.logcdf(self.lower), logp)
        if not is_infinite(self.upper.node):
            logp = math.where(x == self.upper, base.logccdf(just_below(base, self.upper)), logp)
        return logp

    def _logcdf(self, x: Tensor) -> Value:
        return self.base.logcdf(x)

    def _logccdf(self, x: Tensor) -> Value:
        return self.base.logccdf(x)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return np.clip(self.base.draw_batch(rng, size), self.lower, self.upper)

    def _typical(self) -> Value:
        centre = self.base.typical()
        return None if centre is None else math.clip(centre, self.lower, self.upper)


@mass_between.register
def _(distribution: Censored, above: Tensor, up_to: Tensor) -> Value:
    lower, upper = distribution.lower, distribution.upper
    # A bound within the interval brings all that lies beyond it.
    first, last = math.where(above < lower, -np.inf, above), math.where(up_to >= upper, np.inf, up_to)
    return math.where(
        (up_to >= lower) & (above < upper), mass_between(distribution.base, first, last), -np.inf
    )
