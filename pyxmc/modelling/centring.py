"""Coordinates between the centred and the non-centred form of a model (Gorinova et al., arXiv:1906.03028).

An element x with location μ and a random scale σ is sampled as the z for which

    x = μ + (σ / σ₀)ʷ (z - (1 - w) μ).

A weight w of 0 gives the natural, centred form, and 1 the non-centred one. σ₀ is a typical σ. It keeps z in the
units of x, so that the weights in between mean the same at any scale. Both are inputs of the compiled density.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyxmc import graph
from pyxmc.autodiff import value_and_gradient
from pyxmc.autodiff.recent import with_gradient
from pyxmc.graph import Node, ops
from pyxmc.modelling.coordinates import Parameter
from pyxmc.modelling.evaluation import Substitution
from pyxmc.modelling.layout import Layout, Summand
from pyxmc.modelling.row_function import RowFunction


class Form[T](NamedTuple):
    """w and log σ₀ for each element of the position. Zeros give the natural form."""

    weights: T
    log_scales: T


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A variable that can be recentred. Its nodes are functions of the natural position."""

    parameter: Parameter
    summand: Summand  # its own density
    location: Node
    scale: Node
    deviation: Node  # a placeholder for x - μ
    density: Node  # the summand's total, from the deviation, of which x keeps no digits if σ is tiny


class _Mapped(NamedTuple):
    """The natural position, and for each candidate its flat μ, log σ and x - μ."""

    position: Node
    log_jacobian: Node
    parts: list[tuple[Node, Node, Node]]


def find_centring(layout: Layout, totals: list[Node]) -> Centring | None:
    """None if the model has no variable to recentre. `totals` are those of the layout's summands."""
    alone = {summand.terms[0].source: summand for summand in layout.summands if len(summand.terms) == 1}
    found = (_candidate(layout, p, alone.get(p.unknown.variable)) for p in layout.parameters)
    candidates = [candidate for candidate in found if candidate is not None]
    return Centring(layout, totals, candidates) if candidates else None


def _candidate(layout: Layout, parameter: Parameter, summand: Summand | None) -> _Candidate | None:
    variable, free = parameter.unknown.variable, parameter.free
    names = vars(type(variable.distribution)).get("location_scale")  # a subclass may have another density
    if not names or summand is None or variable.narrowed or variable.observed is not None or not free.size:
        return None

    def of_position(node: Node) -> Node:
        return layout.of_position(layout.factors.resolve(node))

    location, scale = (of_position(variable.distribution.values[name].node) for name in names)
    if scale.constant or graph.placeholders([location, scale, summand.total]) != [layout.position]:
        return None
    # The host finds μ and σ again at every draw, which is too slow through a loop or a call of Python.
    if any(node.dtype is graph.TUPLE for node in graph.topological_order([location, scale])):
        return None
    deviation = graph.placeholder_like(free)
    value, log_jacobian = parameter.transform.forward(deviation)
    at_zero = variable.distribution.with_argument(names[0], 0.0).log_density(value, in_support=True)
    density = graph.total(of_position(at_zero))
    # The layout counts the transform's Jacobian at x, where this density needs it at the deviation.
    density += graph.total(graph.broadcast(log_jacobian, free.shape))
    density -= graph.total(of_position(parameter.log_jacobian))
    return _Candidate(parameter, summand, location, scale, deviation, density)


class Centring:
    """The density in any form, and the ways between forms. Points are rows, with any leading axes."""

    def __init__(self, layout: Layout, totals: list[Node], candidates: list[_Candidate]) -> None:
        self._layout, self._totals, self._candidates = layout, totals, candidates
        self._position, self._gradient, *vectors = (graph.placeholder_like(layout.position) for _ in range(6))
        self._form, self._other = Form(*vectors[:2]), Form(*vectors[2:])
        self._mapped = self._map()
        spans = [candidate.parameter.span for candidate in candidates]
        self.elements = np.concatenate([np.arange(span.start, span.stop) for span in spans])

    def natural_form(self) -> Form[np.ndarray]:
        return Form(np.zeros(self._position.shape), np.zeros(self._position.shape))

    @cached_property
    def function(self) -> graph.Function:
        """The log density and its gradient, from the position and the two vectors of its form."""
        layout = self._layout
        own = {candidate.summand: candidate.density for candidate in self._candidates}
        pairs = zip(layout.summands, self._totals, strict=True)
        natural = sum((own.get(summand, total) for summand, total in pairs), layout.log_jacobian)
        logp = self._in_form([natural])[0] + self._mapped.log_jacobian
        return with_gradient((self._position, *self._form), logp)

    def to_natural(self, points: np.ndarray, form: Form[np.ndarray]) -> list[np.ndarray]:
        """The natural points, and what the form has added to the log density at each."""
        return self._natural_rows([points], form)

    def scales_and_slopes(self, points: np.ndarray, form: Form[np.ndarray]) -> list[np.ndarray]:
        """log σ, and the slope of its own log density, for each of `elements`."""
        return self._slope_rows([points], form)

    def convert(self, points: np.ndarray, old: Form[np.ndarray], new: Form[np.ndarray]) -> list[np.ndarray]:
        """The same points in a new form, and how much higher the log density is there."""
        return self._converted_rows([points], (*old, *new))

    def convert_gradients(
        self, new_points: np.ndarray, gradients: np.ndarray, old: Form[np.ndarray], new: Form[np.ndarray]
    ) -> np.ndarray:
        """The gradients in a new form, from those in the old one and the points that `convert` gave."""
        return self._gradient_rows([new_points, gradients], (*new, *old))[0]

    def _in_form(self, nodes: list[Node]) -> list[Node]:
        """Functions of the natural position and the deviations, as functions of the position and its form."""
        replacements = {self._layout.position: self._mapped.position}
        for candidate, (_, _, deviation) in zip(self._candidates, self._mapped.parts, strict=True):
            replacements[candidate.deviation] = graph.reshape(deviation, candidate.deviation.shape)
        return graph.substitute(nodes, replacements)

    def _map(self) -> _Mapped:
        """In the order declared, so that each μ and σ is found from variables that are already natural."""
        log_jacobian, pieces, parts = graph.literal(0.0), [], []
        # Stand-ins, since splicing the position anew for each of n variables would cost n squared.
        stand_ins = [graph.placeholder((candidate.deviation.size,)) for candidate in self._candidates]
        of_stand_ins, natural = Substitution(), Substitution()
        of_stand_ins.bind(self._layout.position, self._splice(stand_ins))
        for candidate, stand_in in zip(self._candidates, stand_ins, strict=True):
            location, scale = (natural(of_stand_ins(node)) for node in (candidate.location, candidate.scale))
            location, log_scale = (
                graph.reshape(graph.broadcast(node, candidate.deviation.shape), (candidate.deviation.size,))
                for node in (location, ops.log(scale))
            )
            z, weight, typical = (_stretch(node, candidate) for node in (self._position, *self._form))
            log_factor = weight * (log_scale - typical)
            deviation = ops.exp(log_factor) * (z - (1.0 - weight) * location)
            # The sum would round an x that is far smaller than its μ.
            pieces.append(ops.select(ops.equal(weight, 0.0), z, location + deviation))
            parts.append((location, log_scale, deviation))
            natural.bind(stand_in, pieces[-1])
            log_jacobian += graph.reduce_sum(log_factor)
        return _Mapped(self._splice(pieces), log_jacobian, parts)

    def _splice(self, pieces: list[Node]) -> Node:
        """The position with the stretches of the candidates replaced."""
        joined, end = [], 0
        for candidate, piece in zip(self._candidates, pieces, strict=True):
            span = candidate.parameter.span
            joined += [graph.slice_axis(self._position, 0, end, span.start - end), piece]
            end = span.stop
        rest = graph.slice_axis(self._position, 0, end, self._position.size - end)
        return graph.concatenate(*joined, rest, axis=0)

    @cached_property
    def _converted(self) -> tuple[Node, Node]:
        """Not by way of the natural point, which may have lost the deviation."""
        mapped, pieces, gain = self._mapped, [], -self._mapped.log_jacobian
        for candidate, (location, log_scale, deviation) in zip(self._candidates, mapped.parts, strict=True):
            x, weight, typical = (_stretch(node, candidate) for node in (mapped.position, *self._other))
            log_factor = weight * (log_scale - typical)
            z = (1.0 - weight) * location + ops.exp(-log_factor) * deviation
            pieces.append(ops.select(ops.equal(weight, 0.0), x, z))
            gain += graph.reduce_sum(log_factor)
        return self._splice(pieces), gain

    @cached_property
    def _natural_rows(self) -> RowFunction:
        return RowFunction([self._position], self._form, [self._mapped.position, self._mapped.log_jacobian])

    @cached_property
    def _slope_rows(self) -> RowFunction:
        own = sum((candidate.density for candidate in self._candidates), graph.literal(0.0))
        _, slopes = value_and_gradient(own, [candidate.deviation for candidate in self._candidates])
        slopes = self._in_form([graph.reshape(slope, (slope.size,)) for slope in slopes])
        log_scales = [log_scale for _, log_scale, _ in self._mapped.parts]
        outputs = [graph.concatenate(*nodes, axis=0) for nodes in (log_scales, slopes)]
        return RowFunction([self._position], self._form, outputs)

    @cached_property
    def _converted_rows(self) -> RowFunction:
        return RowFunction([self._position], (*self._form, *self._other), self._converted)

    @cached_property
    def _gradient_rows(self) -> RowFunction:
        other_position, gain = self._converted
        linearised = graph.reduce_sum(self._gradient * other_position) - gain
        _, gradients = value_and_gradient(linearised, [self._position])
        return RowFunction([self._position, self._gradient], (*self._form, *self._other), gradients)


def _stretch(vector: Node, candidate: _Candidate) -> Node:
    return graph.slice_axis(vector, 0, candidate.parameter.span.start, candidate.deviation.size)
