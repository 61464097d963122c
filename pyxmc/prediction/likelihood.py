"""The plan for the log likelihood of each observed row."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import MvNormal
from pyxmc.distributions.arguments import first_failure, place
from pyxmc.distributions.formulas.logarithms import HALF_LOG_TWO_PI
from pyxmc.errors import DataError, ModelError, SamplingError
from pyxmc.graph import Node, ops
from pyxmc.math.tensor import Tensor, to_node
from pyxmc.modelling.blame import blame
from pyxmc.modelling.dependence import NONE, owners
from pyxmc.modelling.dimensions import DimNames
from pyxmc.modelling.evaluation import at_draws
from pyxmc.modelling.factors import Factors, Term, factorise
from pyxmc.modelling.faults import fault_at_draws
from pyxmc.modelling.joint import label_gaps
from pyxmc.modelling.marginal import Marginal, enumerate_terms, marginalise
from pyxmc.modelling.missing import Unknown
from pyxmc.modelling.observations import missing_events
from pyxmc.modelling.predictors import check_inputs
from pyxmc.modelling.trace import Trace
from pyxmc.modelling.variables import Variable
from pyxmc.prediction.entries import by_group, by_row, groups_of
from pyxmc.prediction.fitted import Fitted, places_among
from pyxmc.prediction.forward import Names, has_fitted_rows
from pyxmc.prediction.latents import Latents
from pyxmc.prediction.new_levels import covariance_of
from pyxmc.prediction.plans import Output, Plan, chosen_names
from pyxmc.prediction.shifts import warn_of_shifts
from pyxmc.prediction.tiles import Step, Tile, largest_array, needed_steps


def plan_likelihood(
    trace: Trace, fitted: Fitted, named: Mapping[str, Any], var_names: Names, by: Any
) -> Plan:
    outcomes = [name for name, variable in trace.variables.items() if variable.outcome]
    if not (names := chosen_names("var_names", var_names, outcomes, outcomes)):
        raise ModelError("There is no outcome to give the log likelihood of. Mark one with observed=.")
    if isinstance(by, Mapping):
        chosen_names("by", by, names, [])
    factors = factorise(trace)
    marginals = marginalise(factors)
    coords: dict[str, np.ndarray] = {}
    latents = Latents(trace, fitted, named, "The likelihood needs fitted values; px.predict draws new ones.")
    makers: dict[Node, Callable[[], Step]] = {
        unknown.node: partial(latents.step, unknown.variable)
        if unknown.positions is None
        else partial(_imputed, trace, fitted, unknown)
        for unknown in factors.continuous + factors.discrete + factors.postponed
    }
    outputs = {}
    for name in names:
        variable = trace.variables[name]
        with blame(name, variable.line):
            own_by = by.get(name) if isinstance(by, Mapping) else by
            to_sum_out = _to_sum_out(trace, fitted, variable, marginals)
            entries, dims = _entries(trace, variable, factors, to_sum_out, own_by, coords)
        inputs = {node: factors.resolve(node) for node in variable.distribution.symbolic_arguments()}
        checked = graph.placeholder_like(entries)
        check = partial(_checked, variable, entries, inputs, factors.terms[name].node, named)
        makers[checked] = partial(Step, name, variable.line, checked, check, [entries])
        outputs[name] = Output(checked, dims)
    steps = needed_steps((output.node for output in outputs.values()), makers)
    plan = Plan(steps, outputs, coords, largest_array(node for s in steps for node in (s.node, *s.needs)))
    warn_of_shifts(trace, fitted, plan.steps, plan.nodes)
    return plan


def _to_sum_out(trace: Trace, fitted: Fitted, outcome: Variable, marginals: list[Marginal]) -> list[Marginal]:
    """For held-out rows, not a scalar or a fitted group's latent: the fit has learned it, however few use it now."""
    if has_fitted_rows(trace, outcome, fitted):
        return marginals
    labels, indexed = trace.dimensions.labels, {dim for dim, _ in trace.codes}

    def has_fitted_groups(dim: str | None) -> bool:
        old = fitted.labels(dim) if dim and dim in indexed else None
        return old is not None and bool((places_among(labels[dim or ""], old) >= 0).any())

    def is_learned(unknown: Unknown) -> bool:
        return unknown.positions is None and all(map(has_fitted_groups, unknown.variable.dims))

    return [marginal for marginal in marginals if not all(map(is_learned, marginal.unknowns))]


def _entries(
    trace: Trace,
    variable: Variable,
    factors: Factors,
    marginals: list[Marginal],
    by: Any,
    coords: dict[str, np.ndarray],
) -> tuple[Node, DimNames]:
    """The log density of what is observed of each event, or of each group of them."""
    observed, term = variable.observed, factors.terms[variable.name]
    assert observed is not None
    rank, gaps = variable.distribution.event_rank, np.isnan(observed)
    seen = np.asarray(~gaps.all(axis=tuple(range(gaps.ndim - rank, gaps.ndim))))
    groups, dim = (
        (np.arange(seen.sum()), None) if by is None else groups_of(trace, variable, seen, by, coords)
    )
    density = term.node
    if (seen & missing_events(observed, rank)).any():
        density = factors.resolve(_without_gaps(variable, observed))
    elif marginal := next((each for each in marginals if term in each.terms), None):
        density = _summed_out(term, marginal, factors, seen, groups)
    if dim is None:
        return by_row(trace, variable, density, seen, coords)
    return by_group(density, seen, groups), (dim,)


def _without_gaps(variable: Variable, observed: np.ndarray) -> Node:
    """A normal's marginal density. Each missing element becomes a standard normal at 0, and is taken out."""
    distribution, seen = variable.distribution, ~np.isnan(observed)
    if not isinstance(distribution, MvNormal) or variable.narrowed:
        raise ModelError(
            f"Part of a value of this {type(distribution).__name__} is missing, and the density of the rest is "
            "not known. Leave it out of var_names, or mark all of that row as missing."
        )
    both = seen[..., None] & seen[..., None, :]
    covariance = math.where(both, covariance_of(distribution), np.eye(seen.shape[-1]))
    density = MvNormal.dist(math.where(seen, distribution.mu, 0.0), covariance).logp(np.nan_to_num(observed))
    return to_node(density + HALF_LOG_TWO_PI * (~seen).sum(axis=-1))


def _summed_out(
    term: Term, marginal: Marginal, factors: Factors, seen: np.ndarray, groups: np.ndarray
) -> Node:
    """The term with each entry's own discrete variables summed out, or as it is if entries share them.

    Given a draw of its own class, a row looks far more likely than it is, and LOO cannot tell. `groups` has
    the entry of each row that is seen. Rows that share a variable get equal parts of their joint density.
    """
    (owner,) = owners([term.node], [unknown.node for unknown in marginal.unknowns])
    is_owned = owner[seen] != NONE
    owned, groups = owner[seen][is_owned], groups[is_owned]
    group_of = np.zeros(marginal.unknowns[0].node.size, np.int64)
    group_of[owned] = groups
    if (group_of[owned] != groups).any():
        return term.node
    others = [each for each in marginal.terms if each is not term]
    if not seen.all():  # an imputed row has a density too, which is no part of an entry
        others.append(Term(term.source, ops.select(seen, 0.0, term.node)))
    rest = enumerate_terms(marginal.unknowns, others, factors)
    whole, without = (math.logsumexp(Tensor(each.log_weights), axis=0) for each in (marginal, rest))
    rows = np.maximum(np.bincount(owned, minlength=len(group_of)), 1)
    summed = to_node(((whole - without) / rows)[np.maximum(owner, 0)])
    if is_owned.all():
        return summed
    any_values = {
        unknown.node: graph.data(np.broadcast_to(values[0], unknown.node.size).reshape(unknown.node.shape))
        for unknown, values in zip(marginal.unknowns, marginal.values, strict=True)
    }
    return ops.select(owner != NONE, summed, graph.substitute([term.node], any_values)[0])


def _imputed(trace: Trace, fitted: Fitted, part: Unknown) -> Step:
    """Missing values on which other outcomes depend."""
    with blame(part.name, part.variable.line):
        if part.name not in fitted or not has_fitted_rows(trace, part.variable, fitted):
            raise DataError(
                f"The fit has no draws of these missing values of {part.variable.name!r}. Use the data that were "
                "fitted, and keep it among the var_names."
            )
        coords = dict(trace.dimensions.labels)
        match = fitted.match(part.name, label_gaps(part, coords), part.node.shape, coords)
        if match.has_new:
            raise DataError("The fit has draws of only some of these missing values.")
    return Step(part.name, part.variable.line, part.node, lambda tile: match.at(tile.rows))


def _checked(
    variable: Variable,
    entries: Node,
    inputs: dict[Node, Node],
    term: Node,
    named: Mapping[str, Any],
    tile: Tile,
) -> np.ndarray:
    """`inputs` has each symbolic argument as a function of the unknowns."""
    values, arguments = tile.values[entries], list(inputs.values())
    finite = np.isfinite(values).all()
    if tile.number and finite:
        return values
    unknowns = graph.placeholders([term, *arguments])
    is_known = all(node in tile.values for node in unknowns)  # else some are summed out
    if tile.number == 0:
        check_inputs(arguments, term, {node: tile.first(node) for node in unknowns}, named, is_known)
    if is_known and not finite:
        # An invalid argument gives -inf too, which would pass for an observation that is impossible.
        count = len(tile.rows)
        found = at_draws(arguments, {node: tile.values[node] for node in unknowns}, count)
        given = variable.distribution.at_draws(dict(zip(inputs, found, strict=True)), count)
        if fault := fault_at_draws(given, tile.rows):
            raise SamplingError(f"It has no likelihood, since {fault}.")
    if np.isnan(values).any():
        index = first_failure(~np.isnan(values))
        raise SamplingError(f"Its log likelihood is NaN{place(index[1:])} at draw {tile.rows[index[0]]}.")
    return values
