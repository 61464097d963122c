"""Saying why a density, or its gradient, is not finite at a point."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from pyxmc import graph
from pyxmc.autodiff import value_and_gradient
from pyxmc.distributions.arguments import first_failure, place, shown
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.narrowing import bounds_of
from pyxmc.graph import Node
from pyxmc.graph.linalg import CHOLESKY
from pyxmc.math.tensor import Tensor
from pyxmc.modelling.evaluation import evaluate_at
from pyxmc.modelling.factors import Term
from pyxmc.modelling.faults import Evaluate, invalid_arguments
from pyxmc.modelling.indices import bad_index, unchecked_reads
from pyxmc.modelling.layout import Layout
from pyxmc.modelling.start import middle_values
from pyxmc.modelling.variables import Quantity, Variable


def explain(layout: Layout, x: np.ndarray) -> str:
    known = {layout.position: x, **middle_values(layout.marginals)}

    def value_of(node: Node) -> np.ndarray:
        return evaluate_at([layout.of_position(layout.factors.resolve(node))], known)[0]

    if not np.isfinite(x).all():
        return f"The unconstrained value of {_owner(layout, int(np.argmin(np.isfinite(x))))!r} is not finite."
    for parameter in layout.parameters:
        if not np.isfinite(value_of(parameter.log_jacobian)).all():
            unknown = parameter.unknown
            bounds = [shown(value_of(bound)) for bound in bounds_of(unknown.support)]
            faults = list(invalid_arguments(unknown.variable.distribution, value_of))
            reason = faults[0] if faults else f"its bounds are {' and '.join(bounds)}"
            return f"No value of {unknown.name!r} is possible: {reason}.\n  at {unknown.variable.line}"
    for summand in layout.summands:
        if not np.isfinite(evaluate_at([summand.total], known)[0]):
            message, source = _explain_density(summand.terms, value_of)
            fault = bad_index(unchecked_reads(graph.topological_order([summand.total])), known)
            cause = f" {fault}" if fault else _failed_factorisation([t.node for t in summand.terms], value_of)
            return f"{message}{cause}\n  at {source.line}"
    for summand in layout.summands:
        (gradient,) = evaluate_at(value_and_gradient(summand.total, [layout.position])[1], known)
        if not (finite := np.isfinite(gradient)).all():
            element, source = int(np.argmin(finite)), summand.terms[-1].source
            arguments = (
                f" Its arguments are {_listing(source, value_of)}." if isinstance(source, Variable) else ""
            )
            return (
                f"The gradient of the density of {source.name!r} with respect to {_owner(layout, element)!r} "
                f"is {gradient[element]}.{arguments} Look for a root, power or norm of 0.\n  at {source.line}"
            )
    return "Every term of the log density, and its gradient, is finite at this point."


def _owner(layout: Layout, element: int) -> str:
    return next(parameter.unknown.name for parameter in layout.parameters if element < parameter.span.stop)


def _explain_density(terms: list[Term], value_of: Evaluate) -> tuple[str, Variable | Quantity]:
    densities = {term: value_of(term.node) for term in terms}
    faulty = [term for term in terms if not np.isfinite(densities[term]).all()]
    if not faulty:
        names = " and ".join(repr(term.source.name) for term in terms)
        return (
            f"The log density of {names} is not finite, once summed over its rows and discrete values. Look for "
            "a discrete value that indexes beyond an axis, or a row that no value makes possible."
        ), terms[-1].source
    # Some values of a discrete variable may well be impossible, but none may give NaN.
    term = max(faulty, key=lambda term: bool(np.isnan(densities[term]).any()))
    source, density = term.source, densities[term]
    index = first_failure(np.isfinite(density))
    message = f"The log density of {source.name!r} is {density[index]}{place(index)}"
    if isinstance(source, Variable):
        reason = next(invalid_arguments(source.distribution, value_of), None)
        value = shown(value_of(source.node)[index])
        message += f": {reason or f'its value is {value}, with {_listing(source, value_of, index)}'}"
    return f"{message}.", source


def _failed_factorisation(nodes: Iterable[Node], value_of: Evaluate) -> str:
    """Its factor is NaN, which is all that the arguments made from it can show."""
    for node in graph.topological_order(nodes):
        if node.op is CHOLESKY and np.isnan(factor := value_of(node)).any():
            index = first_failure(~np.isnan(factor).any(axis=(-2, -1)))
            matrix = value_of(node.args[0])[index]
            if np.isfinite(matrix).all():
                values = np.linalg.eigvalsh(matrix)
                return (
                    f" A Cholesky factorisation of shape {node.shape} fails{place(index)}, since the matrix is "
                    f"not positive definite: its eigenvalues run from {values[0]:.3g} to {values[-1]:.3g}. If "
                    "that is from rounding, add a small number to its diagonal."
                )
    return ""


def _listing(variable: Variable, value_of: Evaluate, index: tuple[int, ...] | None = None) -> str:
    """The arguments, for one event or for all."""

    def listed(distribution: Distribution) -> Iterator[str]:
        for name, part, _ in distribution._parts():
            yield from (
                [f"{name} = {shown(np.squeeze(value_of(part.node)))}"]
                if isinstance(part, Tensor)
                else listed(part)
            )

    distribution = variable.distribution
    if index:
        distribution = distribution.select(np.array([np.ravel_multi_index(index, distribution.batch_shape)]))
    return ", ".join(listed(distribution)) or "no arguments"
