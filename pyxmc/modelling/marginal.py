"""Summing discrete unknowns out of the density, and drawing them afterwards from their conditional."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pyxmc import graph
from pyxmc.distributions.arguments import first_failure, place
from pyxmc.distributions.constraints import IntegerInterval
from pyxmc.errors import ModelError
from pyxmc.graph import Node, ops
from pyxmc.math.normalising import logsumexp
from pyxmc.math.tensor import Tensor, to_node
from pyxmc.modelling.blame import blame
from pyxmc.modelling.dependence import MANY, NONE, owners
from pyxmc.modelling.evaluation import in_chunks
from pyxmc.modelling.factors import Factors, Term
from pyxmc.modelling.missing import Unknown

_MOST_ELEMENTS = 1 << 27  # in one array of the enumerated density: a gibibyte
_ADVICE = "Sum it out by hand with px.Mixture, px.HiddenMarkov or px.math.logsumexp in a px.Potential."
_ADVICE_FOR_GAPS = "Fill in the missing values, or write a px.Potential whose density skips them."


@dataclass(frozen=True, eq=False)
class Marginal:
    """Unknowns of one size that share terms. Their i-th elements are enumerated together, i by i."""

    unknowns: list[Unknown]
    terms: list[Term]
    values: list[np.ndarray]  # each unknown's value in each combination; broadcasts to (combinations, size)
    log_weights: Node  # (combinations, size): the terms that an element touches, summed
    summands: list[Node]  # what replaces the terms in the density

    def draw(
        self, log_weights: Node, inputs: Mapping[Node, np.ndarray], count: int, rng: np.random.Generator
    ) -> dict[Node, np.ndarray]:
        """Each unknown at each draw, given `self.log_weights` as a function of the inputs."""
        size = log_weights.shape[1]
        tables = [np.broadcast_to(values, log_weights.shape) for values in self.values]
        results = [np.empty((count, size), np.int64) for _ in tables]
        for rows, (logarithms,) in in_chunks([log_weights], inputs, count):
            cumulative = np.cumsum(np.exp(logarithms - logarithms.max(axis=1, keepdims=True)), axis=1)
            levels = (1.0 - rng.random((len(cumulative), 1, size))) * cumulative[:, -1:]
            chosen = np.sum(cumulative < levels, axis=1)
            for result, table in zip(results, tables, strict=True):
                result[rows] = table[chosen, np.arange(size)]
        pairs = zip(self.unknowns, results, strict=True)
        return {unknown.node: result.reshape(count, *unknown.node.shape) for unknown, result in pairs}


def marginalise(factors: Factors) -> list[Marginal]:
    """One `Marginal` for each set of discrete unknowns that terms join."""
    if not factors.discrete:
        return []
    discrete = {unknown.node for unknown in factors.discrete}
    reads = {term: discrete.intersection(graph.placeholders([term.node])) for term in factors.terms.values()}
    groups = {node: {node} for node in discrete}
    for nodes in reads.values():
        joined = set().union(*(groups[node] for node in nodes))
        groups.update(dict.fromkeys(joined, joined))
    marginals = []
    for unknown in factors.discrete:
        members = [other for other in factors.discrete if other.node in groups[unknown.node]]
        if members[0] is unknown:
            terms = [term for term, nodes in reads.items() if nodes & groups[unknown.node]]
            with blame(unknown.name, unknown.variable.line):
                marginals.append(enumerate_terms(members, terms, factors))
    return marginals


def _finite_range(unknown: Unknown, factors: Factors) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value of each element, flat, or of all if they agree."""
    support, family = unknown.support, type(unknown.variable.distribution).__name__
    with blame(unknown.name, unknown.variable.line):
        if not isinstance(support, IntegerInterval) or unknown.variable.distribution.event_rank:
            advice = _ADVICE if unknown.positions is None else _ADVICE_FOR_GAPS
            raise ModelError(f"It is not observed, and the values of a {family} cannot be listed. {advice}")
        bounds = [factors.resolve(bound) for bound in (support.lower, support.upper)]
        if not all(bound.constant for bound in bounds):
            raise ModelError(
                f"It is discrete and not observed, and its range depends on a variable. {_ADVICE}"
            )
        lower, upper = graph.evaluate(bounds)
        if not (np.isfinite(lower).all() and np.isfinite(upper).all()):
            raise ModelError(
                f"It is discrete and not observed, so it must be marginalised, but a {family} has infinitely "
                "many values. Bound it with px.Truncated, or use a continuous distribution."
            )
    shape = unknown.node.shape if lower.shape + upper.shape else ()
    return np.broadcast_to(np.ceil(lower), shape).ravel(), np.broadcast_to(np.floor(upper), shape).ravel()


def enumerate_terms(unknowns: list[Unknown], terms: list[Term], factors: Factors) -> Marginal:
    """The unknowns summed out of these terms."""
    ranges = [_finite_range(unknown, factors) for unknown in unknowns]
    size = unknowns[0].node.size
    rows = _prove_separable(unknowns, terms)
    lengths = [int(np.max(upper - lower, initial=0)) + 1 for lower, upper in ranges]
    count = math.prod(lengths)
    if count * (largest := max([size, *(term.node.size for term in terms)])) > _MOST_ELEMENTS:
        raise ModelError(
            f"Marginalising it takes {count:,} values for each of {largest:,} rows, which is too many. "
            "Narrow its range, or use a continuous distribution."
        )

    # An element with a shorter range repeats its last value, with no weight.
    values, stacked, possible = [], {}, np.True_
    digits = np.unravel_index(np.arange(count), lengths)
    for unknown, (lower, upper), digit in zip(unknowns, ranges, digits, strict=True):
        possible = possible & (lower + digit[:, None] <= upper)
        values.append(np.minimum(lower + digit[:, None], upper))
        shape = unknown.node.shape
        table = values[-1].reshape(count, *(shape if len(lower) == size else (1,) * len(shape)))
        stacked[unknown.node] = graph.broadcast(graph.data(table), (count, *shape))

    log_weights, summands = graph.full((count, size), 0.0), []
    for term, owner in zip(graph.batch([term.node for term in terms], stacked, count), rows, strict=True):
        flat, owner = graph.reshape(term, (count, owner.size)), owner.ravel()
        log_weights += _sum_by_owner(flat, owner, size)
        if (owner == NONE).any():
            summands.append(
                graph.take(graph.index_axis(flat, 0, 0), graph.data(np.flatnonzero(owner == NONE)))
            )
    if not possible.all():
        log_weights = ops.select(possible, log_weights, -math.inf)
    summands.append(to_node(logsumexp(Tensor(log_weights), axis=0)))
    return Marginal(unknowns, terms, values, log_weights, summands)


def _prove_separable(unknowns: list[Unknown], terms: list[Term]) -> list[np.ndarray]:
    names = " and ".join(repr(unknown.name) for unknown in unknowns)
    if len({unknown.node.size for unknown in unknowns}) > 1:
        raise ModelError(
            f"The discrete variables {names} are not observed and meet in the density, but they differ in "
            f"size, so they cannot be marginalised element by element. {_ADVICE}"
        )
    rows = owners([term.node for term in terms], [unknown.node for unknown in unknowns])
    for term, owner in zip(terms, rows, strict=True):
        if (owner == MANY).any():
            raise ModelError(
                f"It is discrete and not observed, and it cannot be marginalised: the density of "
                f"{term.source.name!r}{place(first_failure(owner != MANY))} may read several elements of "
                f"{names}, and marginalising needs it to read only one. {_ADVICE}"
            )
    return rows


def _sum_by_owner(terms: Node, owner: np.ndarray, size: int) -> Node:
    count, repeats = terms.shape[0], len(owner) // max(size, 1)
    if np.array_equal(owner, np.repeat(np.arange(size), repeats)):
        return graph.reduce_sum(graph.reshape(terms, (count, size, repeats)), [2])
    if np.array_equal(owner, np.tile(np.arange(size), repeats)):
        return graph.reduce_sum(graph.reshape(terms, (count, repeats, size)), [1])
    if (owner == NONE).any():  # as an index it would make the gradient NaN
        owned = np.flatnonzero(owner != NONE)
        terms, owner = (
            graph.swap_last_axes(graph.take(graph.swap_last_axes(terms), graph.data(owned))),
            owner[owned],
        )
    return graph.swap_last_axes(graph.scatter_add(graph.swap_last_axes(terms), graph.data(owner), size))
