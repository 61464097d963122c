"""Finding NaN and infinite predictors, and data that index out of range.

They are not wrong in themselves: a bound may be infinite, and `where` or an index may pass over a NaN. So a
suspect array is blamed only if putting finite numbers in its place changes something that it should not.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions.arguments import first_failure, place, shown
from pyxmc.errors import DataError
from pyxmc.graph import Node, ops
from pyxmc.graph.contraction import CONTRACT
from pyxmc.graph.leaves import DATA
from pyxmc.graph.structure import VIEWS
from pyxmc.modelling.blame import blame, warn
from pyxmc.modelling.evaluation import evaluate_at
from pyxmc.modelling.factors import Factors
from pyxmc.modelling.indices import bad_index, unchecked_reads
from pyxmc.modelling.layout import Layout
from pyxmc.modelling.start import Start, place_parameter
from pyxmc.modelling.variables import Variable

_BESIDE = 0.1
_PRODUCTS = (ops.multiply, CONTRACT)
_COMPARISONS = (ops.less, ops.less_equal, ops.equal)


def check_predictors(layout: Layout, start: Start, named: Mapping[str, Any]) -> None:
    """Raise DataError for a predictor that spoils a term."""
    factors = layout.factors
    order = graph.topological_order(
        [term.node for term in factors.terms.values()] + _arguments_of_postponed(factors)
    )
    if not (sources := _suspects(order) + _reads_by_data(order)):
        return
    affected = graph.dependents(order, sources)
    # Beside the start, where a coefficient is often 0 and would hide its predictor.
    values = _unknowns_at(layout, start, start.centre + _BESIDE * start.jitter)
    either_side = [_unknowns_at(layout, start, np.full(start.centre.shape, x)) for x in (_BESIDE, -_BESIDE)]
    discrete = {unknown.node for unknown in factors.discrete}
    for term in factors.terms.values():
        source = term.source
        inputs = source.distribution.symbolic_arguments() if isinstance(source, Variable) else [source.node]
        # A Potential may rule a point out, and so may any term rule out some values of a discrete unknown.
        must_be_finite = isinstance(source, Variable) and discrete.isdisjoint(graph.placeholders([term.node]))
        with blame(source.name, source.line):
            check_inputs([factors.resolve(node) for node in inputs], term.node, values, named, must_be_finite)
            if term.node not in affected:
                continue
            if np.isnan(evaluate_at([term.node], values)[0]).any():
                _check_whole_term(term.node, values, named)
            _warn_of_signs(source.name, term.node, either_side, named)


def _unknowns_at(layout: Layout, start: Start, position: np.ndarray) -> dict[Node, np.ndarray]:
    values = dict(start.values)
    for parameter in layout.parameters:
        place_parameter(parameter, position[parameter.span].reshape(parameter.free.shape), values)
    return values


def _warn_of_signs(
    name: str, term: Node, points: list[dict[Node, np.ndarray]], named: Mapping[str, Any]
) -> None:
    """Under a link, `b * (x - m)` with an infinite x is harmless for one sign of b, and rules the other out.

    That is right for the log of a control group's dose, and wrong for a slip in the data.
    """
    order = graph.topological_order([term])
    if not (suspects := [node for node in _suspects(order) if np.isinf(_array(node)).any()]):
        return
    moved = graph.dependents(order, suspects)
    products = [node for node in order if node.op in (*_PRODUCTS, ops.divide) and node in moved]
    here, there = (evaluate_at(products, point) for point in points)
    if not any((np.isinf(a) & (a == -b)).any() for a, b in zip(here, there, strict=True)):
        return
    for point, suspect in itertools.product(points, suspects):
        actual, mended = (evaluate_at([term], point | change)[0] for change in ({}, _mended([suspect])))
        if np.isfinite(mended).all() and not np.isfinite(actual).all():
            warn(
                f"{name!r}: {_finding(_array(suspect), named)}, which rules out one sign of a coefficient. If that "
                "is meant, give the coefficient a prior of one sign. Otherwise drop such rows, or fill them in."
            )
            return


def _check_whole_term(term: Node, values: Mapping[Node, np.ndarray], named: Mapping[str, Any]) -> None:
    """For a term that is NaN. A user's density may close over more than its arguments."""
    order = graph.topological_order([term])
    if fault := bad_index(_reads_by_data(order), values):
        raise DataError(fault)
    for suspect in _suspects(order):
        (mended,) = evaluate_at([term], {**values, suspect: np.nan_to_num(_array(suspect), nan=0.5)})
        if np.isnan(_array(suspect)).any() and not np.isnan(mended).any():
            raise DataError(_message(_array(suspect), named))


def check_inputs(
    inputs: list[Node],
    density: Node,
    values: Mapping[Node, np.ndarray],
    named: Mapping[str, Any],
    must_be_finite: bool = True,
) -> None:
    """The same for one term, given the arguments that it is made from."""
    order = graph.topological_order(inputs)
    if not (suspects := _suspects(order)):
        return
    # A guard such as `isnan(x)` must go on seeing the real values.
    guards = [node for node in order if node.constant and _is_guard(node)]
    values = {**values, **dict(zip(guards, evaluate_at(guards, {}), strict=True))}
    # With the other suspects mended, so that two that spoil the same row cannot hide each other.
    mended = _mended(suspects)
    outputs = [*inputs, density]
    clean = evaluate_at(outputs, {**values, **mended})
    for suspect in suspects:
        known = {**values, **{node: array for node, array in mended.items() if node is not suspect}}
        actual, readers = evaluate_at(outputs, known), _readers(suspect, order)
        # A link function hides infinity times a coefficient, and a comparison hides NaN.
        if (
            _spoils(actual, clean, must_be_finite)
            or (any(node.op in _PRODUCTS for node in readers) and _differ(actual, clean))
            or any(_differ(actual, evaluate_at(outputs, known | flip)) for flip in _flips(readers, known))
        ):
            raise DataError(_message(_array(suspect), named))


def _arguments_of_postponed(factors: Factors) -> list[Node]:
    return [node for part in factors.postponed for node in part.variable.distribution.symbolic_arguments()]


def _array(node: Node) -> np.ndarray:
    return node.attrs["payload"].array


def _mended(suspects: list[Node]) -> dict[Node, np.ndarray]:
    return {node: np.nan_to_num(_array(node), nan=0.5, posinf=0.5, neginf=0.5) for node in suspects}


def _reads_by_data(order: list[Node]) -> list[Node]:
    return [read for read in unchecked_reads(order) if read.args[1].constant]


def _suspects(order: list[Node]) -> list[Node]:
    return [node for node in order if node.op is DATA and not node.attrs["payload"].finite]


def _is_guard(node: Node) -> bool:
    return node.op in (ops.is_nan, ops.is_finite) or (node.op is ops.equal and node.args[0] is node.args[1])


def _readers(suspect: Node, order: list[Node]) -> list[Node]:
    """The nodes that take it, or a view of it."""
    views, readers = {suspect}, []
    for node in order:
        if not views.isdisjoint(node.args):
            readers.append(node)
            if node.op in VIEWS:
                views.add(node)
    return readers


def _flips(readers: list[Node], known: Mapping[Node, np.ndarray]) -> Iterator[dict[Node, np.ndarray]]:
    """Each comparison, with the other answer wherever it has compared NaN."""
    for node in readers:
        if node.op in _COMPARISONS and not _is_guard(node):
            answer, left, right = evaluate_at([node, *node.args], known)
            if (unknown := np.isnan(left) | np.isnan(right)).any():
                yield {node: answer ^ unknown}


def _spoils(actual: list[np.ndarray], clean: list[np.ndarray], must_be_finite: bool) -> bool:
    if any((np.isnan(a) & ~np.isnan(b)).any() for a, b in zip(actual, clean, strict=True)):
        return True
    return must_be_finite and bool((~np.isfinite(actual[-1]) & np.isfinite(clean[-1])).any())


def _differ(first: list[np.ndarray], second: list[np.ndarray]) -> bool:
    return not all(np.array_equal(a, b, equal_nan=True) for a, b in zip(first, second, strict=True))


def _message(array: np.ndarray, named: Mapping[str, Any]) -> str:
    return f"{_finding(array, named)}. Drop such rows, fill them in, or model it."


def _finding(array: np.ndarray, named: Mapping[str, Any]) -> str:
    finite = np.isfinite(array)
    index = first_failure(finite)
    name = next(
        (f"The predictor {name!r}" for name, value in named.items() if _is(value, array)), "A predictor"
    )
    where = f" in row {index[0]}, column {index[1]}" if len(index) == 2 else place(index)
    others = (
        f", and {more} more of its values are not finite" if (more := np.count_nonzero(~finite) - 1) else ""
    )
    return f"{name} is {shown(array[index])}{where}{others}"


def _is(value: Any, array: np.ndarray) -> bool:
    try:
        return np.array_equal(graph.as_array(value).ravel(), array.ravel(), equal_nan=True)
    except DataError:
        return False
