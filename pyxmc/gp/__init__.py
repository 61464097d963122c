"""Gaussian processes: covariance kernels, and exact and Hilbert-space processes for a model."""

from pyxmc.gp.exact import Latent, Marginal, conditional
from pyxmc.gp.hilbert import HSGP
from pyxmc.gp.kernels import Kernel
from pyxmc.gp.simple import Constant, Linear, WhiteNoise
from pyxmc.gp.stationary import ExpQuad, Matern12, Matern32, Matern52, Periodic, RationalQuadratic

__all__ = [
    "HSGP",
    "Constant",
    "ExpQuad",
    "Kernel",
    "Latent",
    "Linear",
    "Marginal",
    "Matern12",
    "Matern32",
    "Matern52",
    "Periodic",
    "RationalQuadratic",
    "WhiteNoise",
    "conditional",
]
