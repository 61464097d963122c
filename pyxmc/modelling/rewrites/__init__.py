"""Rewrites that leave a model's log density the same, to rounding, and make it cheaper."""

from pyxmc.modelling.rewrites.likelihoods import shorten_likelihoods

__all__ = ["shorten_likelihoods"]
