"""Densities, CDFs, random draws, constraints and their transforms. `base` has the contract for a new one."""

from pyxmc.distributions import constraints
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.continuous.normal import Normal

__all__ = [
    "Distribution",
    "Normal",
    "constraints",
]
