"""Drawing a variable for a tile of draws of its parents."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions import Bernoulli
from pyxmc.distributions.arguments import first_failure, place
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.narrowing import bounds_of
from pyxmc.errors import SamplingError
from pyxmc.graph import Node
from pyxmc.modelling.blame import warn
from pyxmc.modelling.faults import fault_at_draws, within_floats
from pyxmc.modelling.predictors import check_inputs
from pyxmc.modelling.variables import Variable
from pyxmc.prediction.constrained import Constrained
from pyxmc.prediction.tiles import Step, Tile


class Drawer:
    """A variable's distribution at each draw of its parents, with its arguments checked.

    `named` has the arrays that a message may blame. With `from_prior`, the parents were drawn from theirs.
    """

    def __init__(self, variable: Variable, named: Mapping[str, Any], from_prior: bool = False) -> None:
        self.variable, self._named = variable, named
        self._arguments = variable.distribution.symbolic_arguments()
        self._valid = graph.reduce_sum(graph.cast(~variable.distribution.valid(), graph.FLOAT)) <= 0.0
        self._has_warned = False
        self._constrained = Constrained(variable, from_prior) if variable.narrowed else None
        bounds = bounds_of(variable.support) if variable.narrowed else ()
        self._needs = [node for node in (*self._arguments, *bounds, self._valid) if not node.constant]

    def step_with(self, make: Callable[[Tile], np.ndarray]) -> Step:
        """A step that makes the variable's values in its own way, from this distribution."""
        variable = self.variable
        return Step(variable.name, variable.line, variable.node, make, self._needs, self._valid)

    def step(self) -> Step:
        variable = self.variable
        log_odds = variable.distribution.values.get("logit_p")
        if type(variable.distribution) is Bernoulli and log_odds is not None and not variable.narrowed:
            # The link costs more than the draw, and a backend can compile it.
            p = 1.0 / (1.0 + graph.ops.exp(-log_odds.node))
            return Step(variable.name, variable.line, variable.node, partial(self._trials, p), [p])
        return self.step_with(self.draw)

    def given(self, tile: Tile) -> Distribution:
        """The distribution, with the tile's draws as its first batch axis."""
        self._check_predictors(tile)
        given = self.variable.distribution.at_draws(tile.values, len(tile.rows))
        valid = self._valid.constant or tile.values[self._valid].all()
        # The quick check that was compiled lets NaN and infinity by, and some arguments may be infinite.
        plain = valid and all(np.isfinite(tile.values[node]).all() for node in self._arguments)
        fault = None if plain else fault_at_draws(given, tile.rows)
        if fault:
            return self._after_overflow(tile, fault)
        if not valid:
            raise SamplingError("It cannot be drawn, since its arguments are not valid.")
        return given

    def _after_overflow(self, tile: Tile, fault: str) -> Distribution:
        """A vague prior may overflow an argument, and whoever checks that prior needs the draws to see it."""
        distribution = self.variable.distribution
        given = distribution.at_draws(within_floats(distribution, tile.values), len(tile.rows))
        if other := fault_at_draws(given, tile.rows):
            raise SamplingError(f"It cannot be drawn, since {other}.")
        if not self._has_warned:
            self._has_warned = True
            warn(
                f"Some draws of {self.variable.name!r} are extreme: {fault}. The nearest valid number stands in. "
                "Narrow the priors of its arguments."
            )
        return given

    def draw(self, tile: Tile) -> np.ndarray:
        given, rng = self.given(tile), tile.generator(self.variable.name)
        if self._constrained is not None:
            return self._constrained.draw(given, tile, rng)
        return given.draw_batch(rng, given.batch_shape)

    def _trials(self, p: Node, tile: Tile) -> np.ndarray:
        self._check_predictors(tile)
        shape, values = self.variable.node.shape, tile.values[p]
        if np.isnan(values.max(initial=0.0)):
            row, *index = first_failure(~np.isnan(values))
            raise SamplingError(
                f"It cannot be drawn, since its logit_p is nan{place(tuple(index))} at draw {tile.rows[row]}."
            )
        values = np.expand_dims(values, tuple(range(1, 1 + len(shape) - p.ndim)))
        return (tile.generator(self.variable.name).random((len(values), *shape)) < values).view(np.int8)

    def _check_predictors(self, tile: Tile) -> None:
        if tile.number == 0:
            first = {node: tile.first(node) for node in graph.placeholders(self._arguments)}
            check_inputs(self._arguments, graph.literal(0.0), first, self._named)
