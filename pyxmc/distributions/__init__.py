"""Densities, CDFs, random draws, constraints and their transforms. `base` has the contract for a new one."""

from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.compound.censored import Censored
from pyxmc.distributions.compound.custom import CustomDist
from pyxmc.distributions.compound.mixture import Mixture, NormalMixture
from pyxmc.distributions.compound.truncated import Truncated, TruncatedNormal
from pyxmc.distributions.compound.zeros import (
    HurdleGamma,
    HurdleLogNormal,
    HurdlePoisson,
    ZeroInflatedBinomial,
    ZeroInflatedNegativeBinomial,
    ZeroInflatedPoisson,
)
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
from pyxmc.distributions.multivariate.counts import DirichletMultinomial, Multinomial
from pyxmc.distributions.multivariate.dirichlet import Dirichlet
from pyxmc.distributions.multivariate.elliptical import MvNormal, MvStudentT
from pyxmc.distributions.multivariate.icar import ICAR
from pyxmc.distributions.multivariate.lkj import LKJCholeskyCorr, LKJCholeskyCov, LKJCorr
from pyxmc.distributions.multivariate.zero_sum import ZeroSumNormal
from pyxmc.distributions.series.autoregressive import AR, GaussianRandomWalk
from pyxmc.distributions.series.hidden_markov import HiddenMarkov

__all__ = [
    "AR",
    "ICAR",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Censored",
    "ChiSquared",
    "CustomDist",
    "Dirichlet",
    "DirichletMultinomial",
    "DiscreteUniform",
    "Distribution",
    "Exponential",
    "Flat",
    "Gamma",
    "GaussianRandomWalk",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfFlat",
    "HalfNormal",
    "HalfStudentT",
    "HiddenMarkov",
    "HurdleGamma",
    "HurdleLogNormal",
    "HurdlePoisson",
    "InverseGamma",
    "LKJCholeskyCorr",
    "LKJCholeskyCov",
    "LKJCorr",
    "Laplace",
    "LogNormal",
    "Logistic",
    "Mixture",
    "Multinomial",
    "MvNormal",
    "MvStudentT",
    "NegativeBinomial",
    "Normal",
    "NormalMixture",
    "OrderedLogistic",
    "OrderedProbit",
    "Pareto",
    "Poisson",
    "SkewNormal",
    "StudentT",
    "Truncated",
    "TruncatedNormal",
    "Uniform",
    "VonMises",
    "Wald",
    "Weibull",
    "ZeroInflatedBinomial",
    "ZeroInflatedNegativeBinomial",
    "ZeroInflatedPoisson",
    "ZeroSumNormal",
    "constraints",
]
