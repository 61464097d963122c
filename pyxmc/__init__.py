"""Bayesian models, sampled with NUTS in f64 as native code or on any Vulkan GPU."""

from pyxmc.distributions import *  # noqa: F403  (its __all__ is the one list of distributions)
