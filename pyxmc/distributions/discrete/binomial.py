"""Counts of successes in a fixed number of trials: Bernoulli, binomial and beta-binomial."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution, WithTails
from pyxmc.distributions.formulas import saddle_point, variates
from pyxmc.distributions.formulas.chance import LOGIT, PROBIT, Chance, Link
from pyxmc.distributions.formulas.constants import moderate, tabulated
from pyxmc.distributions.formulas.logarithms import times
from pyxmc.distributions.formulas.parametrisations import one_form
from pyxmc.distributions.formulas.tails import beta_logcdf, tails_of_masses
from pyxmc.errors import ModelError
from pyxmc.graph import Node, Shape, ops
from pyxmc.math.tensor import Tensor, Value, to_node

_LINKS = {"logit_p": LOGIT, "probit_p": PROBIT}
_SUCCESS = {"p": constraints.unit_interval, **dict.fromkeys(_LINKS, constraints.extended_real)}
_MOST_TERMS = 10**8


def _before_link(p: Node) -> dict[str, Value] | None:
    """The linear predictor, if `p` was made from one by an inverse link."""
    if p.op is ops.divide and p.args[1].op is ops.add:
        for one, odds in (p.args[1].args, p.args[1].args[::-1]):
            if graph.is_literal(one, 1) and odds.op is ops.exp:
                if p.args[0] is odds:
                    return {"logit_p": Tensor(odds.args[0])}
                if graph.is_literal(p.args[0], 1):
                    return {"logit_p": Tensor(-odds.args[0])}
    if isinstance(p.op, graph.Elementwise) and len(p.args) == 1:
        eta = Tensor(p.args[0])
        return next(({name: eta} for name, link in _LINKS.items() if to_node(link.cdf(eta)) is p), None)
    return None


def _log_choose(successes: Value, failures: Value) -> Value:
    return math.gammaln(successes + failures + 1) - math.gammaln(successes + 1) - math.gammaln(failures + 1)


class _Trials(Distribution):
    """Has a probability of success, which is held as a linear predictor where there is one."""

    p: Value
    logit_p: Value

    def _success(self, p: Value, logit_p: Value) -> dict[str, Value]:
        given = one_form(self, ["p", "logit_p"], p=p, logit_p=logit_p)
        symbolic = isinstance(p, Tensor) and not p.node.constant and p.node.dtype is graph.FLOAT
        return (symbolic and _before_link(p.node)) or given

    @property
    def _linked(self) -> tuple[Link, Value] | None:
        return next(
            ((link, getattr(self, name)) for name, link in _LINKS.items() if name in self.values), None
        )

    @property
    def _chance(self) -> Chance:
        return Chance.of(self.p) if self._linked is None else Link.chance(*self._linked)

    @property
    def _shares(self) -> tuple[Value, Value]:
        """The probabilities of success and failure, for draws: on arrays, their logarithms would cost more."""
        if self._linked is None:
            return self.p, 1 - self.p
        link, eta = self._linked
        return link.cdf(eta), link.cdf(-eta)


class Bernoulli(_Trials):
    """One trial, which gives 1 for success and 0 for failure.

    Parameters
    ----------
    p, logit_p
        The probability of success, or else its log odds.

    Examples
    --------
    >>> round(float(px.Bernoulli.dist(logit_p=800).logp(0)), 4)
    -800.0
    """

    arguments = _SUCCESS
    support = constraints.boolean

    def _parameters(self, p: Value = None, logit_p: Value = None) -> Mapping[str, Value]:
        return self._success(p, logit_p)

    def _logp(self, x: Tensor) -> Value:
        if self._linked is not None:
            link, eta = self._linked
            return link.logcdf(-((1 - 2 * x) * eta))
        chance = self._chance
        # A p that was written as a complement has a simpler log_q, with digits that p itself has lost.
        if self.p.size < x.size or chance.log_q.node.op is not ops.log1p:
            return times(x, chance.log_p) + times(1 - x, chance.log_q)
        # One logarithm a row. The second term gives back what rounding took from 1 - p.
        lost = math.stop_gradient((1 - chance.q) - chance.p)
        return math.log(math.where(x > 0, chance.p, chance.q)) + (1 - x) * lost

    def _logcdf(self, x: Tensor) -> Value:
        return self._chance.log_q

    def _logccdf(self, x: Tensor) -> Value:
        return self._chance.log_p

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        if self.logit_p is None:
            return rng.random(size) < self._shares[0]
        with np.errstate(over="ignore", invalid="ignore"):  # NumPy's exp is several times faster than expit
            return rng.random(size) * (1 + np.exp(-self.logit_p)) < 1

    def _typical(self) -> Value:
        return math.rint(self._chance.p)


class Binomial(_Trials):
    """The number of successes in independent trials.

    Parameters
    ----------
    n
        The number of trials.
    p, logit_p
        The probability of success, or else its log odds.

    Examples
    --------
    >>> round(float(px.Binomial.dist(2, 0.5).logp(1)), 4)
    -0.6931
    """

    arguments = {"n": constraints.nonnegative_integer, **_SUCCESS}
    n: Value

    def _parameters(self, n: Value, p: Value = None, logit_p: Value = None) -> Mapping[str, Value]:
        return {"n": n, **self._success(p, logit_p)}

    @property
    def support(self) -> constraints.Interval:
        return constraints.integer_interval(0, self.n)

    def _logp(self, x: Tensor) -> Value:
        failures, chance = self.n - x, self._chance
        if not moderate(self.n):
            return saddle_point.log_binomial(x, failures, chance)
        if self.logit_p is None:
            return times(x, chance.log_p) + times(failures, chance.log_q) + _log_choose(x, failures)
        # One softplus a row. Counting the rarer outcome keeps the two terms from cancelling.
        log_odds = math.where(x <= failures, 1, -1) * self.logit_p
        rarer = times(math.minimum(x, failures), math.where(log_odds < np.inf, log_odds, 0))
        return rarer - times(self.n, math.softplus(log_odds)) + _log_choose(x, failures)

    def _logcdf(self, x: Tensor) -> Value:
        return beta_logcdf(self.n - x, x + 1, self._chance.opposite)

    def _logccdf(self, x: Tensor) -> Value:
        return beta_logcdf(x + 1, self.n - x, self._chance)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        return variates.binomial(rng, self.n, *self._shares, size)

    def _typical(self) -> Value:
        return math.rint(self.n * self._chance.p)


def beta_binomial_logp(successes: Value, n: Value, alpha: Value, beta: Value) -> Value:
    failures = n - successes
    if moderate(n):
        rising = tabulated(math.log_poch, alpha, successes) + tabulated(math.log_poch, beta, failures)
        return rising - tabulated(math.log_poch, alpha + beta, n) + _log_choose(successes, failures)
    # Likelihood times prior over posterior, at any probability. At this one the posterior is at its peak.
    a, b = alpha + successes, beta + failures
    at = Chance(a / (a + b), b / (a + b), -math.log1p(b / a), -math.log1p(a / b))
    prior = saddle_point.log_binomial_interior(alpha, beta, at) + saddle_point.log_beta_factor(alpha, beta)
    posterior = saddle_point.log_binomial_peak(a, b) + saddle_point.log_beta_factor(a, b)
    return saddle_point.log_binomial(successes, failures, at) + (prior - posterior)


def _check_terms(length: int, batch: Shape) -> None:
    if (terms := length * int(np.prod(batch))) > _MOST_TERMS:
        raise ModelError(
            f"The CDF of BetaBinomial with n = {length - 1} would sum {terms:.3g} masses. "
            "For so large an n, use the CDF of Beta at x / n."
        )


class BetaBinomial(WithTails):
    """A binomial count whose probability of success has a beta distribution.

    Its CDF is a sum of `n + 1` masses, for which `n` must be data.

    Parameters
    ----------
    alpha, beta
        The shapes of that beta distribution.
    n
        The number of trials.

    Examples
    --------
    >>> round(float(px.BetaBinomial.dist(1, 1, 3).logp(2)), 4)
    -1.3863
    """

    arguments = {
        "alpha": constraints.positive,
        "beta": constraints.positive,
        "n": constraints.nonnegative_integer,
    }
    alpha: Value
    beta: Value
    n: Value

    @property
    def support(self) -> constraints.Interval:
        return constraints.integer_interval(0, self.n)

    def _logp(self, x: Tensor) -> Value:
        return beta_binomial_logp(x, self.n, self.alpha, self.beta)

    @property
    def _log_masses(self) -> Value:
        if not self.n.node.constant:
            raise ModelError(
                "The CDF of BetaBinomial is a sum up to n, so n must be data and not a variable."
            )
        length = int(graph.evaluate([self.n.node])[0].max(initial=0)) + 1
        _check_terms(length, self.batch_shape)
        counts, n = Tensor(graph.arange(length)), self.n[..., None]
        masses = beta_binomial_logp(counts, n, self.alpha[..., None], self.beta[..., None])
        return math.where(counts <= n, masses, -np.inf)

    def _tails(self, x: Tensor) -> tuple[Value, Value]:
        masses = self._log_masses
        _check_terms(masses.shape[-1], np.broadcast_shapes(x.shape, self.batch_shape))
        return tails_of_masses(masses, x)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        log_odds = variates.beta_log_odds(rng, self.alpha, self.beta, size)
        return variates.binomial(rng, self.n, math.expit(log_odds), math.expit(-log_odds), size)

    def _typical(self) -> Value:
        return math.rint(self.n * self.alpha / (self.alpha + self.beta))
