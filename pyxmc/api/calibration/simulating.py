"""Data sets drawn from a prior, and a model that has observed one of them."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pyxmc import graph
from pyxmc.api.prediction import sample_prior
from pyxmc.distributions.compound.wrapper import marks_censoring
from pyxmc.errors import ModelError
from pyxmc.modelling import Model
from pyxmc.modelling.blame import blame
from pyxmc.modelling.observations import check_support, density_of_observed
from pyxmc.modelling.variables import Quantity, Variable

if TYPE_CHECKING:
    import xarray as xr


def simulate(model: Model, simulator: Model, count: int, seed: int) -> xr.DataTree:
    """Draws from the simulator of all that the model's fit will hold, and of its outcomes."""
    trace, source = model.trace, simulator.trace
    items: list[Variable | Quantity] = [*trace.variables.values()]
    items += [quantity for quantity in trace.deterministics.values() if quantity.store]
    for item in items:
        with blame(item.name, item.line):
            twin = source.variables.get(item.name) or source.deterministics.get(item.name)
            if twin is None or twin.node.shape != item.node.shape:
                raise ModelError(f"The simulator must have a value of this name and shape {item.node.shape}.")
            if isinstance(item, Variable) and marks_censoring(item.distribution):
                raise ModelError(
                    "Its censored= flags are data that the model does not draw, so no data set can be simulated. "
                    "Give the times of censoring as lower= or upper=."
                )
    return sample_prior(simulator, count, seed=seed, var_names=[item.name for item in items] or None)


def observing(model: Model, values: Mapping[str, np.ndarray]) -> Model:
    """The model with these values for its outcomes. What was missing is still missing, and all else is kept."""
    result = Model()
    trace = result.trace
    vars(trace).update({name: copy.copy(part) for name, part in vars(model.trace).items()}, derived={})
    for name, variable in model.trace.variables.items():
        if variable.outcome:
            with blame(name, variable.line):
                trace.variables[name] = _observed(variable, values[name])
    return result


def _observed(variable: Variable, values: np.ndarray) -> Variable:
    distribution = variable.distribution
    gaps = False if variable.observed is None else np.isnan(variable.observed)
    observed = distribution.read_observations(np.where(gaps, np.nan, values))
    observed.flags.writeable = False
    for support in (variable.support, distribution.observable):
        check_support(observed, support, type(distribution).__name__)
    value = variable.node if np.any(gaps) else graph.data(observed, copy=False)
    density = density_of_observed(distribution, variable.support, variable.narrowed, value)
    return replace(variable, observed=observed, density=density)
