"""Finding NaN and infinite predictors.

They are not wrong in themselves: a bound may be infinite, and `where` or an index may pass over a NaN. So a
suspect array is blamed only if putting finite numbers in its place changes something that it should not.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions.arguments import first_failure, place, shown
from pyxmc.errors import DataError
from pyxmc.graph import Node, ops
from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.leaves import DATA
from pyxmc.graph.structure import VIEWS
from pyxmc.modelling.blame import blame
from pyxmc.modelling.evaluation import evaluate_at
from pyxmc.modelling.factors import Factors
from pyxmc.modelling.variables import Variable

_PRODUCTS = (ops.multiply, CONTRACT)
_COMPARISONS = (ops.less, ops.less_equal)


def check_predictors(factors: Factors, values: Mapping[Node, np.ndarray], named: Mapping[str, Any]) -> None:
    """Raise DataError for a predictor that spoils a term at these values of the unknowns."""
    if not _suspects([term.node for term in factors.terms.values()] + _arguments_of_postponed(factors)):
        return
    for term in factors.terms.values():
        source = term.source
        inputs = source.distribution.symbolic_arguments() if isinstance(source, Variable) else [source.node]
        with blame(source.name, source.line):
            resolved = [factors.resolve(node) for node in inputs]
            check_inputs(resolved, term.node, values, named, isinstance(source, Variable))


def check_inputs(
    inputs: list[Node],
    density: Node,
    values: Mapping[Node, np.ndarray],
    named: Mapping[str, Any],
    must_be_finite: bool = True,
) -> None:
    """The same for one term, given the arguments that it is made from."""
    suspects = _suspects(inputs)
    # With the other suspects mended, so that two that spoil the same row cannot hide each other.
    mended = {node: np.nan_to_num(_array(node), nan=0.5, posinf=0.5, neginf=0.5) for node in suspects}
    for suspect in suspects:
        others = {node: array for node, array in mended.items() if node is not suspect}
        actual = evaluate_at([*inputs, density], {**values, **others})
        clean = evaluate_at([*inputs, density], {**values, **mended})
        if _spoils(suspect, inputs, actual, clean, must_be_finite):
            raise DataError(_message(_array(suspect), named))


def _arguments_of_postponed(factors: Factors) -> list[Node]:
    return [node for part in factors.postponed for node in part.variable.distribution.symbolic_arguments()]


def _array(node: Node) -> np.ndarray:
    return node.attrs["payload"].array


def _suspects(outputs: list[Node]) -> list[Node]:
    order = graph.topological_order(outputs)
    return [node for node in order if node.op is DATA and not node.attrs["payload"].finite]


def _spoils(
    suspect: Node, inputs: list[Node], actual: list[np.ndarray], clean: list[np.ndarray], must_be_finite: bool
) -> bool:
    if any((np.isnan(a) & ~np.isnan(b)).any() for a, b in zip(actual, clean, strict=True)):
        return True
    if must_be_finite and (~np.isfinite(actual[-1]) & np.isfinite(clean[-1])).any():
        return True
    # A comparison hides NaN, and a link function hides infinity times a coefficient.
    hiding = _PRODUCTS + _COMPARISONS if np.isnan(_array(suspect)).any() else _PRODUCTS
    views, hidden = {suspect}, False
    for node in graph.topological_order(inputs):
        if not views.isdisjoint(node.args):
            hidden |= node.op in hiding
            if node.op in VIEWS:
                views.add(node)
    return hidden and not all(
        np.array_equal(a, b, equal_nan=True) for a, b in zip(actual, clean, strict=True)
    )


def _message(array: np.ndarray, named: Mapping[str, Any]) -> str:
    finite = np.isfinite(array)
    index = first_failure(finite)
    name = next(
        (f"The predictor {name!r}" for name, value in named.items() if _is(value, array)), "A predictor"
    )
    where = f" in row {index[0]}, column {index[1]}" if len(index) == 2 else place(index)
    others = (
        f", and {more} more of its values are not finite" if (more := np.count_nonzero(~finite) - 1) else ""
    )
    return f"{name} is {shown(array[index])}{where}{others}. Drop such rows, fill them in, or model it."


def _is(value: Any, array: np.ndarray) -> bool:
    try:
        return np.array_equal(graph.as_array(value).ravel(), array.ravel(), equal_nan=True)
    except DataError:
        return False
