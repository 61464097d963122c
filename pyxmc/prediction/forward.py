"""Plans for drawing a model's variables forwards: from the prior, or given a fit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions import AR, GaussianRandomWalk, HiddenMarkov
from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Node
from pyxmc.modelling.blame import blame, warn
from pyxmc.modelling.labels import as_labels
from pyxmc.modelling.trace import Trace
from pyxmc.modelling.variables import Variable
from pyxmc.prediction.drawing import Drawer
from pyxmc.prediction.fitted import Fitted, is_in_order, places_among
from pyxmc.prediction.latents import Latents
from pyxmc.prediction.plans import Output, Plan, chosen_names
from pyxmc.prediction.shifts import warn_of_shifts
from pyxmc.prediction.tiles import Step, largest_array, needed_steps

_NEW_LEVELS = ("warn", "allow", "error")
type Names = str | Iterable[str] | None


def plan_prior(trace: Trace, named: Mapping[str, Any], var_names: Names) -> Plan:
    def step(variable: Variable) -> Step:
        return _drawn(variable, named, from_prior=not variable.outcome)

    trace.require_variables()
    return _plan(trace, var_names, [*trace.variables, *_stored(trace)], step)


def plan_replicates(trace: Trace, fitted: Fitted, named: Mapping[str, Any], var_names: Names) -> Plan:
    """The outcomes again, at the data that were fitted."""
    advice = "For other data than were fitted, use px.predict."
    for name, observed in fitted.group("observed_data").items():
        if (variable := trace.variables.get(name)) is not None and variable.outcome:
            with blame(name, variable.line):
                if not has_fitted_rows(trace, variable, fitted):
                    raise DataError(
                        f"Its rows are not those of the fit's observed_data, of shape {observed.shape}. {advice}"
                    )
    latents = Latents(trace, fitted, named, advice)
    plan = _plan(trace, var_names, _outcomes(trace), partial(_given_fit, trace, latents, named, trace.fresh))
    for name, then in fitted.group("constant_data").items():
        if (now := trace.data.get(name)) is not None and _differ(now.values, then.values):
            warn(f"The data {name!r} are not the fit's, so the draws do not replicate its outcomes. {advice}")
    # ArviZ pairs them by label, and a model without its observations may lack the labels that they gave.
    for name, observed in fitted.group("observed_data").items():
        if name in plan.outputs and plan.outputs[name].node.shape == observed.shape:
            plan.outputs[name] = replace(plan.outputs[name], dims=tuple(map(str, observed.dims)))
            plan.coords.update({str(dim): observed[dim].values for dim in observed.dims})
    return plan


def plan_predictions(
    trace: Trace, fitted: Fitted, named: Mapping[str, Any], var_names: Names, new_levels: str, resample: Names
) -> Plan:
    if new_levels not in _NEW_LEVELS:
        raise ModelError(f"new_levels is {new_levels!r}. Choose one of {', '.join(map(repr, _NEW_LEVELS))}.")
    unobserved = [variable for variable in trace.variables.values() if not variable.outcome]
    anew = chosen_names("resample", resample, [variable.name for variable in unobserved], [])
    refusal = "Correct them, or pass new_levels='allow' to draw them." if new_levels == "error" else None
    latents = Latents(trace, fitted, named, refusal)
    extended = [variable.name for variable in unobserved if _has_new_labels(trace, variable, fitted)]
    default = [*_outcomes(trace), *_stored(trace), *anew, *extended]
    plan = _plan(trace, var_names, default, partial(_given_fit, trace, latents, named, {*anew, *trace.fresh}))
    if new_levels == "warn":
        latents.warn_of_new_labels()
    _warn_of_kept_children(trace, plan, anew)
    _warn_of_observed_series(trace, fitted, plan)
    _warn_of_ignored_observations(trace, fitted, plan, [*anew, *extended])
    warn_of_shifts(trace, fitted, plan.steps, plan.nodes)
    return plan


def has_fitted_rows(trace: Trace, variable: Variable, fitted: Fitted) -> bool:
    """Whether an outcome has the shape and labels that the fit has for it, and the values if it has any."""
    observed, labels = fitted.group("observed_data").get(variable.name), trace.dimensions.labels
    if observed is None or observed.shape != variable.node.shape:
        return False
    for dim in filter(None, variable.dims):
        comparable = dim in labels and dim in observed.dims
        if comparable and not is_in_order(places_among(labels[dim], as_labels(observed[dim].values))):
            return False
    return variable.observed is None or np.array_equal(variable.observed, observed.values, equal_nan=True)


def _differ(now: np.ndarray, then: np.ndarray) -> bool:
    """But for their order, which follows their labels, and their last digits."""
    if now.dtype.kind not in "biuf" or now.shape != then.shape:
        return now.shape != then.shape
    return not np.allclose(np.sort(now, None), np.sort(then, None), rtol=1e-9, atol=0, equal_nan=True)


def _has_new_labels(trace: Trace, variable: Variable, fitted: Fitted) -> bool:
    labels = trace.dimensions.labels
    return variable.name in fitted and any(
        dim in labels
        and (old := fitted.labels(dim)) is not None
        and (places_among(labels[dim], old) < 0).any()
        for dim in filter(None, variable.dims)
    )


def _outcomes(trace: Trace) -> list[str]:
    return [name for name, variable in trace.variables.items() if variable.outcome]


def _stored(trace: Trace) -> list[str]:
    return [name for name, quantity in trace.deterministics.items() if quantity.store]


def _drawn(variable: Variable, named: Mapping[str, Any], from_prior: bool = False) -> Step:
    with blame(variable.name, variable.line):
        return Drawer(variable, named, from_prior).step()


def _given_fit(
    trace: Trace, latents: Latents, named: Mapping[str, Any], anew: set[str], variable: Variable
) -> Step:
    if not variable.outcome and variable.name not in anew:
        return latents.step(variable)
    if (replicate := trace.replicates.get(variable.name)) is not None:
        with blame(variable.name, variable.line):
            variable = replace(variable, distribution=replicate().with_shape(variable.node.shape))
    return _drawn(variable, named)


def _plan(trace: Trace, var_names: Names, default: Sequence[str], step: Callable[[Variable], Step]) -> Plan:
    available = [name for name in trace.names if name in trace.variables or name in trace.deterministics]
    names = chosen_names("var_names", var_names, available, [name for name in available if name in default])
    if not names:
        raise ModelError("There is nothing to draw. Mark an outcome with observed=, or name some var_names.")
    outputs = {}
    for name in names:
        if (variable := trace.variables.get(name)) is not None:
            outputs[name] = Output(variable.node, variable.dims, variable.support.discrete)
        else:
            outputs[name] = Output(trace.deterministics[name].node, trace.deterministics[name].dims)
    makers = {variable.node: partial(step, variable) for variable in trace.variables.values()}
    steps = needed_steps((output.node for output in outputs.values()), makers)
    return Plan(steps, outputs, dict(trace.dimensions.labels), largest_array(_all_nodes(trace)))


def _all_nodes(trace: Trace) -> Iterable[Node]:
    for variable in trace.variables.values():
        yield from (variable.node, *variable.distribution.symbolic_arguments())
    yield from (quantity.node for quantity in trace.deterministics.values())


def _warn_of_kept_children(trace: Trace, plan: Plan, anew: Sequence[str]) -> None:
    parents = {trace.variables[name].node: name for name in anew}
    for variable in (trace.variables[step.name] for step in plan.steps if parents):
        if not variable.outcome and variable.name not in (*anew, *trace.fresh):
            for node in parents.keys() & _parents(variable):
                warn(
                    f"{variable.name!r} keeps its fitted values, although it depends on {parents[node]!r}, which "
                    "is drawn anew. Name it in resample= too, if it should follow."
                )


def _warn_of_observed_series(trace: Trace, fitted: Fitted, plan: Plan) -> None:
    for variable in (trace.variables[step.name] for step in plan.steps):
        is_series = isinstance(variable.distribution, AR | GaussianRandomWalk | HiddenMarkov)
        was_observed = variable.outcome and variable.name in fitted.group("observed_data")
        if is_series and was_observed and not has_fitted_rows(trace, variable, fitted):
            # A discrete series cannot be fitted with gaps.
            advice = "" if variable.support.discrete else " To forecast it, fit it with NaN for the future."
            warn(
                f"{variable.name!r} is an outcome, so it is drawn anew from its start and does not go on from the "
                f"observed series.{advice}"
            )


def _warn_of_ignored_observations(trace: Trace, fitted: Fitted, plan: Plan, drawn: Sequence[str]) -> None:
    """A predictor that is imputed, or measured with error, is an outcome too. `drawn` has latents with new values."""
    parents = set(graph.placeholders(node for step in plan.steps for node in step.needs))
    given = [name for name in _outcomes(trace) if _has_values(trace.variables[name])]
    wanted = [trace.variables[name] for name in _outcomes(trace) if name not in given]
    behind_wanted = {
        node for variable in wanted if variable.name in plan.outputs for node in _parents(variable)
    }
    for variable in (trace.variables[name] for name in given):
        if variable.node in behind_wanted or (
            variable.node in parents and not has_fitted_rows(trace, variable, fitted)
        ):
            warn(
                f"{variable.name!r} is an outcome, so it is drawn anew, and what depends on it ignores the values "
                "that you gave. To predict at those values, have the model use them in place of the variable."
            )
            continue
        shared = behind_wanted & _parents(variable)
        if latent := next((name for name in drawn if trace.variables[name].node in shared), None):
            warn(
                f"{latent!r} is drawn anew without regard to the values that you gave for {variable.name!r}. To "
                "learn from them, fit the new rows with the old, with NaN for what is to be predicted."
            )


def _has_values(outcome: Variable) -> bool:
    return outcome.observed is not None and not np.isnan(outcome.observed).all()


def _parents(variable: Variable) -> set[Node]:
    return set(graph.placeholders(variable.distribution.symbolic_arguments()))
