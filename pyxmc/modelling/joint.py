"""The joint density of a model, in the form that inference consumes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.autodiff.recent import with_gradient
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.modelling.centring import Centring, find_centring
from pyxmc.modelling.coordinates import membership, reject_unknown_names, require_inside
from pyxmc.modelling.definition import Model, require_model
from pyxmc.modelling.dimensions import DimNames
from pyxmc.modelling.evaluation import at_draws
from pyxmc.modelling.explanation import explain
from pyxmc.modelling.label_order import require_label_order
from pyxmc.modelling.layout import Layout, lay_out
from pyxmc.modelling.missing import Unknown
from pyxmc.modelling.positions import position_checksums
from pyxmc.modelling.predictors import check_predictors
from pyxmc.modelling.recovery import recover
from pyxmc.modelling.rewrites import shorten_likelihoods
from pyxmc.modelling.row_numbers import row_checksums
from pyxmc.modelling.start import find_start
from pyxmc.modelling.trace import Trace, unobserved_name


@dataclass(frozen=True, eq=False)
class JointDensity:
    """A model's log density over one unconstrained vector, and the way back to its variables."""

    position: Node  # a placeholder of shape (dim,), which holds the variables in the order declared
    logp: Node  # with Jacobians and constants
    log_jacobian: Node  # the part of `logp` that the transforms add
    rewrites: tuple[str, ...]
    start: np.ndarray  # the centre of the starting points
    jitter: np.ndarray  # the half-width of their uniform spread
    names: tuple[str, ...]  # all that `posterior_draws` gives
    dims: dict[str, DimNames]  # of those, and of the data below
    coords: dict[str, np.ndarray]
    observed_data: dict[str, np.ndarray]
    constant_data: dict[str, np.ndarray]  # from px.data and px.frozen
    checksums: dict[str, int]  # of what the positions in some unlabelled or row-numbered latents stand for
    description: str = field(repr=False)  # the model as it prints
    layout: Layout = field(repr=False)
    totals: list[Node] = field(repr=False)  # what each of the layout's summands adds to `logp`
    outputs: dict[str, Node] = field(repr=False)  # by name, of the position and of what is drawn afterwards

    @property
    def dim(self) -> int:
        return self.position.size

    @cached_property
    def function(self) -> graph.Function:
        """The log density and its gradient, which is what backends compile."""
        return with_gradient((self.position,), self.logp)

    @cached_property
    def centring(self) -> Centring | None:
        """Other coordinates in which a sampler may run, if some variable has a random scale."""
        return find_centring(self.layout, self.totals)

    def constrain(self, x: Any, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        """The parameters and stored Deterministics at each position in `x`, of shape (..., dim)."""
        order = graph.topological_order(self.outputs.values())
        later = graph.dependents(order, set(graph.placeholders(self.outputs.values())) - {self.position})
        if names is None:
            names = [name for name, node in self.outputs.items() if node not in later]
        wanted = self._wanted(names)
        if drawn := [name for name, node in wanted.items() if node in later]:
            raise ModelError(f"{drawn[0]!r} is drawn after sampling, so it is no function of the position.")
        rows, leading = self._rows(x)
        return _evaluate(wanted, {self.position: rows}, leading)

    def posterior_draws(self, x: Any, seed: int, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        """`constrain`, with missing outcomes and marginalised variables drawn given each position."""
        wanted = self._wanted(self.names if names is None else names)
        rows, leading = self._rows(x)
        values = recover(self.layout, list(wanted.values()), rows, seed)
        return _evaluate(wanted, values, leading)

    def unconstrain(self, values: Mapping[str, Any]) -> np.ndarray:
        """The position at which the parameters have these values. They may share leading axes."""
        reject_unknown_names(values, self.names)
        parameters, arrays = self.layout.parameters, {}
        for unknown in (parameter.unknown for parameter in parameters):
            if unknown.name not in values:
                raise ModelError(f"No value was given for the parameter {unknown.name!r}.")
            array = arrays[unknown.node] = graph.as_array(values[unknown.name]).astype(np.float64)
            if array.shape[array.ndim - unknown.node.ndim :] != unknown.node.shape:
                raise ModelError(f"{unknown.name!r} has shape {unknown.node.shape}, not {array.shape}.")
        shapes = {array.shape[: array.ndim - node.ndim] for node, array in arrays.items()}
        if len(shapes) > 1:
            raise ModelError(f"The values have leading axes that differ: {sorted(shapes)}.")
        leading = shapes.pop() if shapes else ()
        count = math.prod(leading)
        inputs = {node: array.reshape(count, *node.shape) for node, array in arrays.items()}
        x = np.empty((*leading, self.dim))
        for parameter in parameters:
            nodes = [membership(parameter, self.layout.factors), parameter.inverse]
            inside, free = (part.reshape(leading + part.shape[1:]) for part in at_draws(nodes, inputs, count))
            require_inside(parameter, arrays[parameter.unknown.node], inside, free)
            x[..., parameter.span] = free.reshape(*leading, parameter.free.size)
        return x

    def start_from(self, values: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """`start` and `jitter`, with some parameters at given values and their children following them."""
        reject_unknown_names(values, self.names)
        start = find_start(self.layout.factors, self.layout.parameters, self.layout.marginals, values)
        return start.centre, start.jitter

    def explain(self, x: Any) -> str:
        """Which term's density or gradient is not finite at a position, and which argument is at fault."""
        return explain(self.layout, self._rows(x)[0].reshape(self.dim))

    def _wanted(self, names: Iterable[str]) -> dict[str, Node]:
        names = [names] if isinstance(names, str) else list(names)
        reject_unknown_names(names, self.names)
        return {name: self.outputs[name] for name in names}

    def _rows(self, x: Any) -> tuple[np.ndarray, tuple[int, ...]]:
        x = np.asarray(x, np.float64)
        if x.shape[-1:] != (self.dim,):
            raise ModelError(f"A position of this model has length {self.dim}, but x has shape {x.shape}.")
        return x.reshape(math.prod(x.shape[:-1]), self.dim), x.shape[:-1]


def _evaluate(
    wanted: Mapping[str, Node], values: Mapping[Node, np.ndarray], leading: tuple[int, ...]
) -> dict[str, np.ndarray]:
    computed = {name: node for name, node in wanted.items() if node not in values}
    results = dict(zip(computed, at_draws(list(computed.values()), values, math.prod(leading)), strict=True))
    return {
        name: (results[name] if name in results else values[node].copy()).reshape(leading + node.shape)
        for name, node in wanted.items()
    }


def joint_density(model: Model, rewrites: bool = True) -> JointDensity:
    """The model's joint density, made once and kept until the model grows.

    `rewrites=False` turns off those that are a matter of speed. Discrete variables are marginalised either
    way, since they could not be sampled otherwise.
    """
    require_model(model)
    trace, key = model.trace, (JointDensity, bool(rewrites))
    if key not in trace.derived:
        trace.derived[key] = _build(model, rewrites)
    return trace.derived[key]


def _build(model: Model, rewrites: bool) -> JointDensity:
    trace = model.trace
    require_label_order(trace)
    layout = lay_out(trace)
    factors = layout.factors
    unknowns = {
        unknown.name: unknown for unknown in factors.continuous + factors.discrete + factors.postponed
    }
    if not unknowns:
        raise ModelError("Every variable of the model is observed, so there is nothing to infer.")
    start = find_start(factors, layout.parameters, layout.marginals, {})
    start.centre.flags.writeable = start.jitter.flags.writeable = False
    constants = {name: item.values for name, item in trace.constants.items()}
    check_predictors(layout, start, {**constants, **model.arguments})
    totals, applied = shorten_likelihoods(layout) if rewrites else ([s.total for s in layout.summands], ())

    dims = {name: item.dims for name, item in trace.constants.items()}
    dims |= {name: variable.dims for name, variable in trace.variables.items()}
    coords, outputs = dict(trace.dimensions.labels), {}
    for name in trace.names:
        if (quantity := trace.deterministics.get(name)) and quantity.store:
            value = graph.cast(quantity.node, graph.FLOAT)  # ArviZ cannot summarise booleans
            outputs[name], dims[name] = layout.of_position(factors.resolve(value)), quantity.dims
        elif name in unknowns:
            outputs[name] = layout.of_position(unknowns[name].node)
        elif (part := unknowns.get(unobserved_name(name))) and part.variable.name == name:
            outputs[part.name], dims[part.name] = layout.of_position(part.node), label_gaps(part, coords)
    return JointDensity(
        position=layout.position,
        logp=sum(totals, layout.log_jacobian),
        log_jacobian=layout.log_jacobian,
        rewrites=(("marginalise",) if layout.marginals else ()) + applied,
        start=start.centre,
        jitter=start.jitter,
        names=tuple(outputs),
        dims=dims,
        coords=coords,
        observed_data=observed_data(trace),
        constant_data=constants,
        checksums=row_checksums(trace) | position_checksums(trace),
        description=str(model),
        layout=layout,
        totals=totals,
        outputs=outputs,
    )


def observed_data(trace: Trace) -> dict[str, np.ndarray]:
    """Complete discrete data are integers, by which ArviZ chooses its plots."""
    return {
        name: values.astype(np.int64) if variable.support.discrete and not np.isnan(values).any() else values
        for name, variable in trace.variables.items()
        if (values := variable.observed) is not None
    }


def label_gaps(part: Unknown, coords: dict[str, np.ndarray]) -> DimNames:
    """The dims of a missing part. Its rows are labelled as they were in the data, or by flat position."""
    assert part.positions is not None
    dims, dim = part.variable.dims, f"{part.name}_dim_0"
    batch, event = dims[: len(dims) - part.rank], dims[len(dims) - part.rank :]
    labels = coords.get(batch[0] or "") if len(batch) == 1 else None
    coords[dim] = part.positions if labels is None else labels[part.positions]
    return (dim, *event)
