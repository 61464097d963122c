"""Warning where a model reads by position what a dim's other labels have moved.

The codes of `px.index` and the values of `px.frozen` are plain NumPy, so the graph does not show what was done
with them. `where(arm == 0, ...)` and `means[group]` are right only if the labels have their fitted codes.
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from pyxmc import graph
from pyxmc.errors import ModelError
from pyxmc.graph import Node
from pyxmc.modelling import Model
from pyxmc.modelling.blame import warn
from pyxmc.modelling.labels import as_labels, keys, listed
from pyxmc.modelling.trace import Trace
from pyxmc.modelling.variables import Variable
from pyxmc.prediction.fitted import Fitted, is_in_order, places_among

OTHER_LABELS = "other_labels"  # the posterior's attr for dims that no array of the fit has: JSON, of text
_ANY_VALUE = 0.5  # for what the fit lacks; within most supports


def warn_of_renumbering(model: Model, trace: Trace, fitted: Fitted) -> None:
    if trace.anchored or trace.replicates:  # a Gaussian process freezes its inputs, and sees to their order
        return
    indexed = {dim for dim, _ in trace.codes}
    for dim, labels in trace.dimensions.labels.items():
        if (old := _fitted_labels(fitted, dim)) is None:
            continue
        places = _places(labels, old)
        if is_in_order(places[: len(old)]):
            continue
        advice = (
            f"Declare the dim with the fitted labels first, {listed(keys(old))}, as levels= of px.index does."
        )
        again = _retraced(model, fitted, dim, labels, old) if dim in indexed else None
        if again is not None:
            if changed := _changed_outcome(trace, again, fitted, dim):
                warn(
                    f"{changed!r} depends on the positions of the labels of {dim!r}, {listed(keys(labels))}, "
                    f"which are not their positions in the fit. {advice}"
                )
        elif dim in indexed or sorted(places) == list(range(len(old))):
            for name in (name for name, item in trace.frozen.items() if len(old) in item.values.shape):
                warn(
                    f"The frozen value {name!r} has an axis as long as {dim!r} was in the fit. If it lies along "
                    f"that dim, it is in the fitted order, and not that of {listed(keys(labels))}. {advice}"
                )


def _fitted_labels(fitted: Fitted, dim: str) -> np.ndarray | None:
    if (labels := fitted.labels(dim)) is not None:
        return labels
    text = json.loads(fitted.tree["posterior"].attrs.get(OTHER_LABELS, "{}")).get(dim)
    return None if text is None else np.array(text, str)


def _places(labels: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Labels of any type are matched to those of the attr by their text."""
    places = places_among(labels, old)
    return places_among(np.array(keys(labels), object), old) if (places < 0).all() else places


def _retraced(model: Model, fitted: Fitted, dim: str, labels: np.ndarray, old: np.ndarray) -> Trace | None:
    """The model with the fitted labels ahead of the new ones, if it can run so."""
    if model.call is None:
        return None
    levels = keys(old)
    for label, place in zip(keys(labels), _places(labels, old), strict=True):
        if place < 0:
            levels.append(label)
        else:
            levels[place] = label
    again = Trace({name: x.values for name, x in fitted.group("constant_data").items()})
    try:
        with warnings.catch_warnings(action="ignore"):
            again.add_dim(dim, as_labels(levels))
            model.call.run(again)
    except Exception:  # it declares the dim itself, or has data for just its own labels
        return None
    return again


def _changed_outcome(trace: Trace, again: Trace, fitted: Fitted, dim: str) -> str | None:
    """An outcome whose distribution at the first draw, or whose observed codes, are not the same under both."""
    values = [
        {each.node: _first_draw(t, each, fitted) for each in t.variables.values()} for t in (trace, again)
    ]
    for name, variable in trace.variables.items():
        other = again.variables.get(name)
        if not variable.outcome or other is None or dim in variable.dims:
            continue
        for own, theirs in zip(_inputs(variable, values[0]), _inputs(other, values[1]), strict=False):
            if own.shape == theirs.shape and not np.allclose(own, theirs, rtol=1e-7, equal_nan=True):
                return name
    return None


def _first_draw(trace: Trace, variable: Variable, fitted: Fitted) -> np.ndarray:
    """Every new label gets the same value, under either order."""
    shape = variable.node.shape
    if variable.name in fitted:
        with suppress(ModelError):  # it is resampled, or not needed
            match = fitted.match(variable.name, variable.dims, shape, trace.dimensions.labels)
            return match.at(np.zeros(1, int))[0]
    return np.full(shape, _ANY_VALUE)


def _inputs(variable: Variable, values: Mapping[Node, np.ndarray]) -> list[np.ndarray]:
    with np.errstate(all="ignore"):
        arguments = graph.evaluate(variable.distribution.symbolic_arguments(), values)
    return arguments if variable.observed is None else [variable.observed, *arguments]
