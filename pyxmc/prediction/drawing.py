"""Drawing a variable for a tile of draws of its parents."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.distributions.arguments import holds, offender, place, shown
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.constraints import Constraint
from pyxmc.distributions.narrowing import bounds_of
from pyxmc.errors import SamplingError
from pyxmc.math.tensor import to_node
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
        self._constrained = Constrained(variable, from_prior) if variable.narrowed else None
        bounds = bounds_of(variable.support) if variable.narrowed else ()
        self.needs = [node for node in (*self._arguments, *bounds, self._valid) if not node.constant]

    def step(self) -> Step:
        return Step(self.variable.name, self.variable.line, self.variable.node, self.draw, self.needs)

    def given(self, tile: Tile) -> Distribution:
        """The distribution, with the tile's draws as its first batch axis."""
        if tile.number == 0:
            first = {node: tile.first(node) for node in graph.placeholders(self._arguments)}
            check_inputs(self._arguments, graph.literal(0.0), first, self._named)
        given = self.variable.distribution.at_draws(tile.values, len(tile.rows))
        valid = self._valid.constant or tile.values[self._valid].all()
        if not valid or any(np.isnan(tile.values[node].max(initial=0.0)) for node in self._arguments):
            fault = next(_faults(given, tile.rows), "its arguments are not valid at some draws")
            raise SamplingError(f"It cannot be drawn, since {fault}.")
        return given

    def draw(self, tile: Tile) -> np.ndarray:
        given, rng = self.given(tile), tile.generator(self.variable.name)
        if self._constrained is not None:
            return self._constrained.draw(given, tile, rng)
        return given.draw_batch(rng, given.batch_shape)


def _faults(given: Distribution, rows: np.ndarray) -> Iterator[str]:
    """Which arguments are invalid, and at which draw."""
    family = type(given).__name__
    for name, part, rank in given._parts():
        if isinstance(part, Distribution):
            yield from _faults(part, rows)
        elif isinstance(constraint := given.arguments[name], Constraint):
            values, passed = graph.evaluate([part.node, constraint.check(part.node)])
            if not passed.all():
                bad, index = offender(values, passed, rank)
                where = f"{place(index[1:])} at draw {rows[index[0]]}"
                yield f"{family}'s {name} must be {constraint}, but it is {shown(bad)}{where}"
    for wording, condition in given._conditions().items():
        if not holds(to_node(condition)):
            yield f"{family} needs {wording}, which fails at some draws"
