"""What a model's code may declare besides random variables."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions.arguments import first_failure, place
from pyxmc.distributions.registration import Dims, current_registry
from pyxmc.errors import DataError, ModelError
from pyxmc.graph.leaves import masked_cells
from pyxmc.math.tensor import Tensor, Value, is_symbolic
from pyxmc.modelling.blame import blame
from pyxmc.modelling.dimensions import DimNames, as_dim_names
from pyxmc.modelling.frames import library_of, row_index
from pyxmc.modelling.labels import (
    are_row_numbers,
    axis_labels,
    complete_labels,
    keys,
    listed,
    own_levels,
    positions,
)
from pyxmc.modelling.observations import as_observations
from pyxmc.modelling.snapshots import snapshot
from pyxmc.modelling.trace import Trace


def current_trace(what: str) -> Trace:
    trace = current_registry(f"px.{what}")
    assert isinstance(trace, Trace)
    return trace


def Deterministic(name: str, value: Value, dims: Dims = None, store: bool = True) -> Tensor:
    """Name a function of the variables, so that the fit holds its draws unless `store` is false.

    Examples
    --------
    >>> with px.Model():
    ...     odds = px.Deterministic("odds", px.math.exp(px.Normal("log_odds", 0, 1)))
    """
    return current_trace("Deterministic").add_deterministic(name, value, dims, store)


def Potential(name: str, logp: Value) -> Tensor:
    """Add the sum of an array to the model's log density.

    Examples
    --------
    >>> with px.Model():
    ...     x = px.Normal("x", 0, 1, shape=3)
    ...     penalty = px.Potential("soft_zero_sum", -50 * x.sum() ** 2)
    """
    return current_trace("Potential").add_potential(name, logp)


def coord(name: str, labels: Any) -> np.ndarray:
    """Declare a dim, and return its labels.

    Examples
    --------
    >>> with px.Model():
    ...     seasons = px.coord("season", ["wet", "dry"])
    ...     px.Normal("rain", 0, 1, dims="season").shape
    (2,)
    """
    trace = current_trace("coord")
    with blame(name):
        return trace.add_dim(name, labels)


def index(name: str, values: Any, levels: Any = None) -> np.ndarray:
    """Turn labels into codes from 0, and declare the dim `name` that the codes index.

    Parameters
    ----------
    levels
        The dim's labels. By default they are those that it has already, else the categories of a
        categorical column, else the distinct values in sorted order.

    Examples
    --------
    >>> with px.Model():
    ...     px.index("county", ["Pine", "Cass", "Pine"])
    array([1, 0, 1])
    """
    trace = current_trace("index")
    with blame(name):
        trace.row_indexes.notice(values)
        labels = complete_labels(values)
        if levels is None:
            levels = trace.dimensions.labels.get(name)
        known = trace.add_dim(name, own_levels(values, labels) if levels is None else levels)
        codes = positions(labels, known)
        if (codes < 0).any():
            first = first_failure(codes >= 0)
            label = keys(labels)[int(np.argmin(codes))]
            raise DataError(
                f"The label {label!r}{place(first)} is not among its levels {listed(keys(known))}."
            )
        trace.codes.append((name, codes.copy()))
        return codes


def data(name: str, value: Any, dims: Dims = None) -> np.ndarray:
    """Name an array, which the fit keeps in `constant_data`, and return it as NumPy.

    A pandas or xarray object is put in the order of its dims' labels; a dim that has none takes the object's.

    Examples
    --------
    >>> import pandas as pd
    >>> with px.Model(coords={"county": ["Cass", "Pine"]}):
    ...     px.data("uranium", pd.Series({"Pine": 0.4, "Cass": -0.2}), dims="county")
    array([-0.2,  0.4])
    """
    trace = current_trace("data")
    with blame(name):
        if (names := as_dim_names(dims)) is None:
            trace.row_indexes.notice(value)
            values, names = _plain(value), trace.adopt_dims(name, value, None)
        elif isinstance(value, list | tuple):
            values = _stacked(trace, value, names)
        else:
            trace.aligned.append(value)
            values = _aligned(trace, value, names)
            if row_index(value) is not None and names and names[0] is not None:
                trace.aligned_rows.setdefault(names[0], name)
        trace.add_constant(trace.data, name, values, names)
    return snapshot(values)


def _plain(value: Any) -> np.ndarray:
    """A copy of plain numbers. Integers and booleans stay so, and can still index."""
    if is_symbolic(value):
        raise ModelError("It takes plain numbers, but this is symbolic. Use px.Deterministic.")
    array = np.asarray(value)
    whole = array.dtype.kind in "biu" and not masked_cells(value).any()
    return array.copy() if whole else as_observations(value)


def _stacked(trace: Trace, items: Any, dims: DimNames) -> np.ndarray:
    """A list, whose items are checked and left in their order."""
    trace.row_indexes.notice(items)
    values, labels = _plain(items), trace.dimensions.labels
    # Row numbers would match the index of a shuffled frame by chance.
    telling = tuple(dim if dim in labels and not are_row_numbers(labels[dim]) else None for dim in dims)
    trace.dimensions.require_order("an item of the list", items, telling)
    return values


def _aligned(trace: Trace, value: Any, dims: DimNames) -> np.ndarray:
    if library_of(value) == "xarray" and set(value.dims) == set(dims):
        value = value.transpose(*dims)
    values = _plain(value)
    for axis, (own, dim) in enumerate(zip(axis_labels(value), dims, strict=False)):
        if own is None or dim is None:
            continue
        if dim not in trace.dimensions.labels:
            trace.add_dim(dim, own)
        labels = trace.dimensions.labels[dim]
        if len(set(keys(own))) != len(own):
            raise DataError(
                f"Its labels along {dim!r} repeat, so they cannot be matched: {listed(keys(own))}."
            )
        order = positions(labels, own)
        if (order < 0).any():
            raise DataError(
                f"It has no value for {listed(keys(labels[order < 0]))} of the dim {dim!r}; its labels are "
                f"{listed(keys(own))}. To pair by position, pass .to_numpy()."
            )
        values = values.take(order, axis)
    return values


def frozen(name: str, value: Any) -> Any:
    """Name an array computed from the training data, which the fit keeps, and return it as NumPy.

    When the model is used with a fit, as in `px.predict`, it returns the fit's array instead.

    Parameters
    ----------
    value
        Plain numbers, or a function of no arguments that computes them. Prediction does not call it.

    Examples
    --------
    >>> x = np.array([1.0, 2.0, 6.0])
    >>> with px.Model():
    ...     x - px.frozen("x_mean", x.mean)
    array([-2., -1.,  3.])
    """
    trace = current_trace("frozen")
    if trace.stored is not None:
        value = trace.stored.get(name)
    computed = value() if callable(value) else value
    with blame(name):
        if trace.stored is not None and computed is None:
            raise ModelError("The fit has no such frozen value in its constant_data. Fit this model again.")
        if isinstance(computed, Tensor) and computed.node.constant:
            computed = graph.evaluate([computed.node])[0]
        trace.row_indexes.notice(computed)
        values = _plain(computed)
        trace.add_constant(trace.frozen, name, values, None)
    return snapshot(values)[()]
