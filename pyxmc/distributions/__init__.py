"""Densities, CDFs, random draws, constraints and their transforms. `base` has the contract for a new one."""

from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.continuous.bounded import Beta, Uniform, VonMises
from pyxmc.distributions.continuous.gamma import ChiSquared, Gamma, InverseGamma
from pyxmc.distributions.continuous.hazard import Exponential, Pareto, Weibull
from pyxmc.distributions.continuous.improper import Flat, HalfFlat
from pyxmc.distributions.continuous.location_scale import Gumbel, Laplace, Logistic
from pyxmc.distributions.continuous.normal import HalfNormal, LogNormal, Normal
from pyxmc.distributions.continuous.skew_normal import SkewNormal
from pyxmc.distributions.continuous.student import Cauchy, HalfCauchy, HalfStudentT, StudentT
from pyxmc.distributions.continuous.wald import Wald
from pyxmc.distributions.discrete.binomial import Bernoulli, BetaBinomial, Binomial
from pyxmc.distributions.discrete.categorical import Categorical, DiscreteUniform
from pyxmc.distributions.discrete.counts import Geometric, NegativeBinomial, Poisson
from pyxmc.distributions.discrete.ordinal import OrderedLogistic, OrderedProbit

__all__ = [
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Cauchy",
    "ChiSquared",
    "DiscreteUniform",
    "Distribution",
    "Exponential",
    "Flat",
    "Gamma",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfFlat",
    "HalfNormal",
    "HalfStudentT",
    "InverseGamma",
    "Laplace",
    "LogNormal",
    "Logistic",
    "NegativeBinomial",
    "Normal",
    "OrderedLogistic",
    "OrderedProbit",
    "Pareto",
    "Poisson",
    "SkewNormal",
    "StudentT",
    "Uniform",
    "VonMises",
    "Wald",
    "Weibull",
    "constraints",
]
