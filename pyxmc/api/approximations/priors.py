"""Where SMC starts: a distribution of the position with exact draws and a known, normalised density.

It is the model's prior, with each `constraint=` renormalised. SMC takes all the rest of the model's density as the
likelihood, so Potentials and the mass that constraints cut off count in the marginal likelihood.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from pyxmc import graph
from pyxmc.backends import get_backend
from pyxmc.distributions import Flat, HalfFlat, Truncated, Uniform
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.constraints import Circular, Interval, Ordered, Simplex
from pyxmc.distributions.narrowing import bounds_of, element_of
from pyxmc.distributions.transforms.scalars import is_bounded
from pyxmc.errors import ModelError, SamplingError
from pyxmc.graph import Node, ops
from pyxmc.math.tensor import Tensor
from pyxmc.modelling import JointDensity
from pyxmc.modelling.blame import blame
from pyxmc.modelling.coordinates import Parameter
from pyxmc.modelling.factors import Term
from pyxmc.modelling.marginal import marginalise
from pyxmc.modelling.missing import Unknown
from pyxmc.modelling.variables import Variable
from pyxmc.prediction.constrained import is_exchangeable
from pyxmc.prediction.drawing import Drawer
from pyxmc.prediction.tiles import Program, Step, largest_array, needed_steps

_MOST_ROUNDS = 200  # of rejection


class Prior:
    """`log_density` lacks the logarithm of the share of draws that are not rejected, which `draw` estimates."""

    def __init__(self, joint: JointDensity) -> None:
        self._layout = layout = joint.layout
        factors = layout.factors
        self._terms: dict[str, Term] = {}
        makers = {}
        for term in factors.terms.values():
            if isinstance(variable := term.source, Variable):
                for unknown in (*factors.continuous, *factors.discrete):
                    if unknown.variable is variable:
                        makers[unknown.node] = partial(self._drawn, unknown)
                if variable.observed is not None:
                    makers[variable.node] = partial(self._observed, variable)
        clear = {parameter: _clear_of_edges(parameter) for parameter in layout.parameters}
        self._outputs = [ops.select(is_clear, each.inverse, math.nan) for each, is_clear in clear.items()]
        self._steps = needed_steps(self._outputs, makers)

        # A discrete variable is here only if a continuous one depends on it.
        discrete = [unknown for unknown in factors.discrete if unknown.name in self._terms]
        marginals = marginalise(replace(factors, discrete=discrete, terms=self._terms))
        summed = {term for marginal in marginals for term in marginal.terms}
        nodes = [term.node for term in reversed(self._terms.values()) if term not in summed]
        nodes += [node for marginal in marginals for node in marginal.summands]
        nodes += [ops.select(is_clear, 0.0, -math.inf) for is_clear in clear.values()]
        self.log_density: Node = sum((graph.total(layout.of_position(n)) for n in nodes), layout.log_jacobian)

    def _observed(self, variable: Variable) -> Step:
        value = self._layout.factors.resolve(variable.node)
        return Step(variable.name, variable.line, variable.node, lambda tile: tile.values[value], [value])

    def _drawn(self, unknown: Unknown) -> Step:
        variable = replace(unknown.variable, name=unknown.name, node=unknown.node)
        with blame(unknown.name, variable.line):
            distribution = _proper(unknown)
            density = distribution.log_density(unknown.node, in_support=True)
            step = Drawer(replace(variable, distribution=distribution, narrowed=False), {}).step()
        ordered = variable.narrowed and isinstance(element_of(unknown.support), Ordered)
        if ordered and not distribution.event_rank and is_exchangeable(variable):
            length, draw = unknown.node.shape[-1], step.make
            step = replace(step, make=lambda tile: np.sort(draw(tile)))
            density += math.lgamma(length + 1) / length  # n! orders sort to each point
        self._terms[unknown.name] = Term(variable, self._layout.factors.resolve(density))
        return step

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """Positions, and the logarithm of the share of all draws that had one."""
        largest = largest_array([*self._outputs, *(node for step in self._steps for node in step.needs)])
        program, kept = Program(self._steps, self._outputs, count, largest), []
        for rounds in range(1, _MOST_ROUNDS + 1):
            parts = [np.empty((count, *node.shape)) for node in self._outputs]
            program.run(parts, get_backend("numpy"), int(rng.integers(2**63)))
            x = np.hstack([part.reshape(count, -1) for part in parts])
            kept.append(x[np.isfinite(x).all(axis=1)])  # outside its support, a value has no position
            if (found := sum(map(len, kept))) >= count:
                return self._wound(np.concatenate(kept)[:count], rng), math.log(found / (rounds * count))
        worst = max(self._layout.parameters, key=lambda p: np.mean(~np.isfinite(x[:, p.span]).all(axis=1)))
        with blame(worst.unknown.name, worst.unknown.variable.line):
            raise SamplingError(
                f"Too few draws of its prior are {worst.unknown.support}, and clear of the edge of that set, for "
                "SMC to start from them. Give it a prior that suits the constraint, or use px.sample."
            )

    def _wound(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An angle's coordinate lies on each turn of the circle with the weight that its transform gives."""
        for parameter in self._layout.parameters:
            if isinstance(element_of(parameter.unknown.support), Circular):
                angles = x[:, parameter.span]
                angles += math.tau * np.rint((rng.logistic(size=angles.shape) - angles) / math.tau)
        return x


def has_edges(parameter: Parameter) -> bool:
    """Whether its coordinates are logarithms or logits."""
    support = element_of(parameter.unknown.support)
    return isinstance(support, Interval | Simplex) and parameter.value is not parameter.free


def _clear_of_edges(parameter: Parameter) -> Node:
    """Draws of such priors as Gamma(0.001, 0.001) pile up at the last f64, so the prior is cut short of it."""
    if not has_edges(parameter):
        return graph.literal(True)
    value = parameter.unknown.node
    clear = (abs(value) > 1e-300) & (abs(value) < 1e300)
    if isinstance(element_of(parameter.unknown.support), Interval):
        clear &= abs(1.0 - value) > 1e-15
    return graph.reduce_sum(graph.cast(~clear, graph.FLOAT)) <= 0.0


def _proper(unknown: Unknown) -> Distribution:
    """Its distribution, cut to its bounds if that can be done exactly. Otherwise draws outside are rejected."""
    variable, support = unknown.variable, element_of(unknown.support)
    distribution, family = variable.distribution, type(variable.distribution).__name__
    if unknown.positions is not None:
        if unknown.rank != distribution.event_rank:
            raise ModelError(f"SMC cannot draw part of an event of a {family} from its prior. Use px.sample.")
        distribution = distribution.select(unknown.positions)
    bounds = bounds_of(support)
    limits = [Tensor(bound) for bound in bounds]
    if isinstance(distribution, Flat | HalfFlat) and bounds and all(map(is_bounded, bounds)):
        return Uniform.dist(*limits, shape=unknown.node.shape)
    if not distribution.can_draw:
        raise ModelError(
            f"SMC starts from draws of the prior, and this {family} has none. Give it a proper prior that can be "
            "drawn from. With an improper one there is no marginal likelihood."
        )
    if not variable.narrowed:
        return distribution
    if not isinstance(support, Interval | Ordered):
        raise ModelError(
            f"SMC starts from draws of the prior, and no draw of a {family} is {support}. Use a distribution with "
            "that support, such as px.Dirichlet, px.ZeroSumNormal or px.LKJCholeskyCorr."
        )
    try:
        cut = Truncated.dist(distribution, *limits, shape=unknown.node.shape)
        cut.log_density(unknown.node)
    except ModelError:  # it has no CDF
        if support.discrete:
            raise
        return distribution
    return cut
