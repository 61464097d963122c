"""Drawing what left the density, given draws of the rest: discrete unknowns, then missing outcomes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyxmc import graph
from pyxmc.graph import Node
from pyxmc.modelling.blame import blame, warn
from pyxmc.modelling.evaluation import in_chunks
from pyxmc.modelling.faults import fault_at_draws
from pyxmc.modelling.layout import Layout
from pyxmc.modelling.missing import Unknown

_STREAM = 0x706F7374  # keeps these random numbers apart from others that are made from the same seed


def recover(layout: Layout, wanted: Sequence[Node], x: np.ndarray, seed: int) -> dict[Node, np.ndarray]:
    """The value at each row of `x` of every placeholder that the wanted nodes depend on.

    Each has a random stream of its own, so what else is wanted does not change it.
    """

    def generator(*key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_STREAM, *key)))

    values = {layout.position: x}
    needed = set(graph.placeholders(wanted))
    parts = {k: part for k, part in enumerate(layout.factors.postponed) if part.node in needed}
    for part in parts.values():
        needed.update(
            graph.placeholders(map(layout.factors.resolve, part.variable.distribution.argument_nodes()))
        )
    for k, marginal in enumerate(layout.marginals):
        if any(unknown.node in needed for unknown in marginal.unknowns):
            values |= marginal.draw(layout.of_position(marginal.log_weights), values, len(x), generator(0, k))
    for k, part in parts.items():
        with blame(part.name, part.variable.line):
            values[part.node] = _impute(layout, part, values, len(x), generator(1, k))
    return values


def _impute(
    layout: Layout, part: Unknown, values: dict[Node, np.ndarray], count: int, rng: np.random.Generator
) -> np.ndarray:
    assert part.positions is not None
    distribution = part.variable.distribution.select(part.positions)
    arguments = distribution.symbolic_arguments()
    outputs = [layout.of_position(layout.factors.resolve(node)) for node in arguments]
    draws = np.empty((count, *part.node.shape), np.int64 if part.support.discrete else np.float64)
    fault = None
    for rows, results in in_chunks(outputs, values, count):
        given = distribution.at_draws(dict(zip(arguments, results, strict=True)), rows.stop - rows.start)
        fault = fault or fault_at_draws(given, np.arange(rows.start, rows.stop))
        draws[rows] = given.draw_batch(rng, given.batch_shape)
    if fault:  # an error would lose the fit, whose other variables do not depend on these
        warn(f"Some draws of {part.name!r} mean nothing, since {fault}.")
    return draws
