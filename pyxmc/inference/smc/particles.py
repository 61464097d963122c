"""Particles, and the densities between the prior and the posterior."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pyxmc import graph
from pyxmc.autodiff import value_and_gradient
from pyxmc.backends import Backend
from pyxmc.graph import Node
from pyxmc.inference.batches import Batched


class Particles(NamedTuple):
    """Each field has a row for each particle."""

    x: np.ndarray
    log_prior: np.ndarray
    log_likelihood: np.ndarray  # all of the model's density that is not in the prior
    gradient: np.ndarray  # of the tempered density

    def take(self, rows: np.ndarray) -> Particles:
        return Particles(*(field[rows] for field in self))

    def tempered(self, beta: float) -> np.ndarray:
        return self.log_prior + beta * self.log_likelihood


class Bridge:
    """The prior times the likelihood to the power beta."""

    def __init__(self, backend: Backend, position: Node, log_prior: Node, logp: Node) -> None:
        beta = graph.placeholder(())
        (gradient,) = value_and_gradient((1.0 - beta) * log_prior + beta * logp, [position])[1]
        self.batched = Batched(backend, position, [log_prior, logp - log_prior, gradient], [beta])

    def at(self, x: np.ndarray, beta: float) -> Particles:
        """Where the density is undefined, the likelihood is 0."""
        log_prior, log_likelihood, gradient = self.batched(x, np.array(beta))
        undefined = ~np.isfinite(log_prior + log_likelihood)
        log_prior[undefined] = log_likelihood[undefined] = -math.inf
        return Particles(x, log_prior, log_likelihood, gradient)
