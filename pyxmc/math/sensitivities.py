"""The derivative of an ODE's solution, from its forward sensitivities.

The sensitivities S = ∂y/∂θ obey S' = (∂f/∂y) S + ∂f/∂θ. They are solved together with y, so the error
control covers the gradient too, and the solution's tangent is linear in θ's: reverse mode needs no loop.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyxmc import graph
from pyxmc.autodiff import Tangent, add_tangents, push_forward
from pyxmc.graph import Function, Node, ops
from pyxmc.math.dormand_prince import Solution, Tolerances, integrate, just_after


@dataclass(frozen=True)
class System:
    """A differential equation: `slopes(time, *state, *parameters)` gives the slope of each part of the state.

    Its methods take the arguments `(start, times, *initial_state, *parameters)`.
    """

    slopes: Function
    tolerances: Tolerances

    @property
    def parts(self) -> int:
        return len(self.slopes.outputs)

    def solution(self, arguments: Sequence[Node]) -> Solution:
        start, times, *values = arguments
        initial, parameters = values[: self.parts], values[self.parts :]
        return integrate(
            lambda time, state: self.slopes(time, *state, *parameters), initial, start, times, self.tolerances
        )

    def paths(self, arguments: Sequence[Node]) -> list[Node]:
        """The parts of the state at each time, which can be differentiated to any order."""
        return graph.with_custom_jvp(lambda args: self.solution(args).paths, self._jvp, arguments, "odeint")

    def _jvp(self, primals: Sequence[Node], tangents: Sequence[Tangent]) -> tuple[list[Node], list[Tangent]]:
        (start, times, *values), (d_start, d_times, *changes) = primals, tangents
        if d_start is not None:  # to start later is to start from further back along the path
            for part, slope in enumerate(self.slopes(just_after(start), *values)):
                changes[part] = add_tangents(changes[part], -ops.scale(d_start, slope))
        moving = {k: change for k, change in enumerate(changes) if change is not None and change.size}
        paths, d_paths = self._along(primals, moving)
        if d_times is not None:
            rows = self.slopes.inputs[: 1 + self.parts]
            at_one_time = self.slopes(*rows, *values[self.parts :])
            at_all = graph.batch(at_one_time, dict(zip(rows, [times, *paths], strict=True)), times.size)
            for part, slope in enumerate(at_all):
                column = graph.reshape(d_times, times.shape + (1,) * (slope.ndim - 1))
                d_paths[part] = add_tangents(d_paths[part], ops.scale(column, slope))
        return paths, d_paths

    def _along(self, primals: Sequence[Node], moving: dict[int, Node]) -> tuple[list[Node], list[Tangent]]:
        """The paths and their tangents, given those of some of the initial state and the parameters."""
        if not moving:
            return self.paths(primals), [None] * self.parts
        start, times, *values = primals
        direction = graph.concatenate(*(graph.reshape(dx, (dx.size,)) for dx in moving.values()), axis=0)
        count = direction.size
        offsets = itertools.accumulate((dx.size for dx in moving.values()), initial=0)
        seeds = {
            k: graph.data(np.eye(count, dx.size, -offset).reshape(count, *dx.shape))
            for (k, dx), offset in zip(moving.items(), offsets, strict=False)
        }
        state, parameters = values[: self.parts], values[self.parts :]
        initial = [seeds.get(k, graph.full((count, *y.shape), 0.0)) for k, y in enumerate(state)]
        both = self._augmented(seeds, count).paths([start, times, *state, *initial, *parameters])
        d_paths: list[Tangent] = []
        for sensitivity in both[self.parts :]:
            axes = range(sensitivity.ndim)
            subscripts = (axes, [1], [axis for axis in axes if axis != 1])
            d_paths.append(graph.contract(sensitivity, direction, subscripts, zero_wins=True))
        return both[: self.parts], d_paths

    def _augmented(self, seeds: dict[int, Node], count: int) -> System:
        """The system whose state also holds the sensitivities to `count` directions, along a first axis."""
        time, *inputs = self.slopes.inputs
        state, parameters = inputs[: self.parts], inputs[self.parts :]
        sensitivities = [graph.placeholder((count, *y.shape)) for y in state]
        stacked = {inputs[k]: seed for k, seed in seeds.items()} | dict(
            zip(state, sensitivities, strict=True)
        )
        directions = {x: graph.placeholder_like(x) for x in stacked}
        slopes, changes = push_forward(self.slopes.outputs, directions)
        filled = [graph.zeros_like(y) if dy is None else dy for y, dy in zip(state, changes, strict=True)]
        rates = graph.batch(filled, {directions[x]: rows for x, rows in stacked.items()}, count)
        function = Function((time, *state, *sensitivities, *parameters), (*slopes, *rates))
        return System(function, self.tolerances)
