"""A probability together with its complement, so that neither is lost when the other is near 1."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from pyxmc import math
from pyxmc.math.tensor import Value


@dataclass(frozen=True, eq=False)
class Chance:
    """`p`, `q = 1 - p` and their logarithms. What a formula leaves unused is never computed."""

    p: Value
    q: Value
    log_p: Value
    log_q: Value

    @classmethod
    def of(cls, p: Value) -> Chance:
        return cls(p, 1 - p, math.log(p), math.log1p(-p))

    @property
    def opposite(self) -> Chance:
        return Chance(self.q, self.p, self.log_q, self.log_p)


@dataclass(frozen=True)
class Link:
    """The CDF of a distribution that is symmetric about zero, and its logarithm."""

    cdf: Callable[[Value], Value]
    logcdf: Callable[[Value], Value]

    def chance(self, eta: Value) -> Chance:
        return Chance(self.cdf(eta), self.cdf(-eta), self.logcdf(eta), self.logcdf(-eta))


LOGIT = Link(math.expit, math.log_expit)
PROBIT = Link(math.ndtr, math.log_ndtr)
