"""One of a finite set of values: discrete uniform and categorical."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution, WithTails
from pyxmc.distributions.formulas.parametrisations import one_form
from pyxmc.distributions.formulas.tails import log_share, tails_of_masses
from pyxmc.graph import Node, Shape, ops
from pyxmc.math.tensor import Tensor, Value, to_node


def pick(table: Tensor, category: Tensor) -> Value:
    """From the last axis of a table, the entry of each category. The other axes broadcast with those."""
    if table.ndim == 1:
        return Tensor(graph.take(table.node, category.node))
    # A masked sum has a gradient that needs no scatter.
    chosen = Tensor(graph.arange(table.shape[-1])) == category[..., None]
    return math.sum(math.where(chosen, table, 0), axis=-1)


def _before_softmax(p: Node) -> Node | None:
    """The logits, if `p` is exponentials divided by their sum over the last axis."""
    if p.op is not ops.divide or (weights := p.args[0]).op is not ops.exp or weights.ndim == 0:
        return None
    last = [weights.ndim - 1]
    total = graph.reduce_sum(weights, last)
    totals = graph.keep_axes(total, weights.shape, last), graph.reshape(total, (*total.shape, 1))
    if p.args[1] not in totals:
        return None
    logits = weights.args[0]
    shifted = logits.op is ops.subtract and to_node(math.softmax(Tensor(logits.args[0]), axis=-1)) is p
    return logits.args[0] if shifted else logits


class Categorical(WithTails):
    """One of the categories 0 to K - 1.

    Parameters
    ----------
    p, logit_p
        The K probabilities along the last axis, or else their logarithms up to a constant.

    Examples
    --------
    >>> round(float(px.Categorical.dist([0.25, 0.25, 0.5]).logp(2)), 4)
    -0.6931
    """

    arguments = {"p": constraints.simplex, "logit_p": constraints.array(constraints.extended_real)}
    p: Value
    logit_p: Value

    def _parameters(self, p: Value = None, logit_p: Value = None) -> Mapping[str, Value]:
        given = one_form(self, ["p", "logit_p"], p=p, logit_p=logit_p)
        if isinstance(p, Tensor) and (logits := _before_softmax(p.node)) is not None:
            return {"logit_p": Tensor(logits)}
        return given

    @property
    def support(self) -> constraints.Interval:
        return constraints.integer_interval(0, (self.logit_p if self.p is None else self.p).shape[-1] - 1)

    def _conditions(self) -> Mapping[str, Value]:
        # Symbolic logits that fail this make the density NaN, which is rejected without a check.
        if self.logit_p is None or not self.logit_p.node.constant:
            return {}
        return {"a finite largest logit_p": math.isfinite(math.max(self.logit_p, axis=-1))}

    @property
    def _log_masses(self) -> Value:
        if self.p is None:
            return math.log_softmax(self.logit_p, axis=-1)
        return math.log(self.p) - math.log(math.sum(self.p, axis=-1, keepdims=True))

    def _logp(self, x: Tensor) -> Value:
        if self.p is None or self.p.ndim == 1:
            return pick(self._log_masses, x)
        return math.log(pick(self.p, x) / math.sum(self.p, axis=-1))

    def _tails(self, x: Tensor) -> tuple[Value, Value]:
        return tails_of_masses(self._log_masses, x)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        sums = np.cumsum(np.exp(self._log_masses), axis=-1)
        sums = sums / sums[..., -1:]  # it now ends at exactly 1, which no uniform variate reaches
        uniform = rng.random(size)
        if sums.ndim == 1:
            return np.searchsorted(sums, uniform, side="right")
        return np.sum(sums <= uniform[..., None], axis=-1)

    def _typical(self) -> Value:
        return math.argmax(self._log_masses, axis=-1)


class DiscreteUniform(Distribution):
    """Equal mass on each whole number of a range.

    Parameters
    ----------
    lower, upper
        The first and the last value.

    Examples
    --------
    >>> round(float(px.DiscreteUniform.dist(1, 4).logp(4)), 4)
    -1.3863
    """

    arguments = {"lower": constraints.integer, "upper": constraints.integer}
    lower: Value
    upper: Value

    @property
    def support(self) -> constraints.Interval:
        return constraints.integer_interval(self.lower, self.upper)

    def _conditions(self) -> Mapping[str, Value]:
        return {"lower <= upper": self.lower <= self.upper}

    def _logp(self, x: Tensor) -> Value:
        return -math.log1p(self.upper - self.lower)

    def _logcdf(self, x: Tensor) -> Value:
        return log_share(x - self.lower + 1, self.upper - x)

    def _logccdf(self, x: Tensor) -> Value:
        return log_share(self.upper - x, x - self.lower + 1)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return rng.integers(self.lower.astype(np.int64), self.upper.astype(np.int64), size, endpoint=True)

    def _typical(self) -> Value:
        return math.floor(0.5 * (self.lower + self.upper))
