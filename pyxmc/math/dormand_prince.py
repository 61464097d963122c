"""The adaptive Runge-Kutta pair of orders 5 and 4 of Dormand and Prince, as a loop in the graph."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

from pyxmc import graph
from pyxmc.graph import Node, ops

# (time, the parts of the state) -> the slope of each part
type Slopes = Callable[[Node, Sequence[Node]], list[Node]]

# For each stage after the first: its time within the step, and the weights of the slopes before it. The last
# stage is the new state, so its slope is the first of the next step.
_STAGES = (
    (1 / 5, (1 / 5,)),
    (3 / 10, (3 / 40, 9 / 40)),
    (4 / 5, (44 / 45, -56 / 15, 32 / 9)),
    (8 / 9, (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729)),
    (1.0, (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656)),
    (1.0, (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84)),
)
_ERROR_WEIGHTS = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
_SAFETY, _LEAST_FACTOR, _GREATEST_FACTOR = 0.9, 0.2, 10.0


@dataclass(frozen=True)
class Tolerances:
    """The error allowed in a step, and the steps allowed between two output times."""

    relative: float
    absolute: float
    max_steps: int


@dataclass(frozen=True)
class Solution:
    """The parts of the state at each output time, all NaN unless `solved`, and how far the solver got."""

    paths: list[Node]
    solved: Node
    reached: Node
    steps: Node


def just_after(time: Node) -> Node:
    """A forcing that is switched on by `t > t0` must already count in the first slope."""
    return time + ops.maximum(abs(time) * 2.0**-52, 1e-300)


def _combined(weights: Sequence[float], slopes: Sequence[Node]) -> Node:
    return reduce(ops.add, [slope * weight for weight, slope in zip(weights, slopes, strict=True) if weight])


def _in_tolerances(values: Sequence[Node], sizes: Sequence[Node], tolerances: Tolerances) -> Node:
    """The largest value, in units of the error allowed in a state of that size."""
    ratios: dict[graph.Shape, Node] = {}
    for value, size in zip(values, sizes, strict=True):
        ratio = abs(value) / (tolerances.absolute + tolerances.relative * size)
        ratios[ratio.shape] = ops.maximum(ratios[ratio.shape], ratio) if ratio.shape in ratios else ratio
    return reduce(ops.maximum, map(graph.reduce_max, ratios.values()))


def _attempt(slopes: Slopes, carry: Sequence[Node], target: Node, tolerances: Tolerances) -> list[Node]:
    """Try one step towards the target. The carry is the time, the step size, the state and its slopes."""
    time, proposal, *rest = carry
    state, stages = rest[: len(rest) // 2], [[slope] for slope in rest[len(rest) // 2 :]]
    arrives = time + proposal >= target
    end = graph.where(arrives, target, time + proposal)
    step = end - time
    for fraction, weights in _STAGES:
        trial = [y + step * _combined(weights, k) for y, k in zip(state, stages, strict=True)]
        latest = slopes(end if fraction == 1 else time + fraction * step, trial)
        stages = [[*earlier, slope] for earlier, slope in zip(stages, latest, strict=True)]
    sizes = [ops.maximum(abs(old), abs(new)) for old, new in zip(state, trial, strict=True)]
    error = step * _in_tolerances([_combined(_ERROR_WEIGHTS, k) for k in stages], sizes, tolerances)
    accepted = error <= 1.0
    # A NaN, as from a step that left the domain of the equation, fails the comparison and shrinks the step.
    factor = _SAFETY * ops.exp(-0.2 * ops.log(error))
    resized = step * graph.where(factor > _LEAST_FACTOR, ops.minimum(factor, _GREATEST_FACTOR), _LEAST_FACTOR)
    # A step that was cut short to land on the target is no reason to shorten the next.
    resized = graph.where(accepted & arrives, ops.maximum(resized, proposal), resized)
    kept = [graph.where(accepted, new, old) for new, old in zip([*trial, *latest], rest, strict=True)]
    return [graph.where(accepted, end, time), resized, *kept]


def integrate(
    slopes: Slopes, initial: Sequence[Node], start: Node, times: Node, tolerances: Tolerances
) -> Solution:
    """Solve from `start` through the rising `times`."""

    def advance(carry: Sequence[Node], row: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        (target,) = row

        def goes_on(counted: Sequence[Node]) -> Node:
            steps, time, proposal = counted[:3]
            return (time < target) & (time + proposal > time) & (steps < tolerances.max_steps)

        steps, time, proposal, *rest = graph.while_loop(
            goes_on,
            lambda counted: [counted[0] + 1.0, *_attempt(slopes, counted[1:], target, tolerances)],
            [graph.literal(0.0), *carry],
        )
        # A step size of NaN marks failure, and keeps every later interval from starting.
        proposal = graph.where(ops.equal(time, target), proposal, math.nan)
        return [time, proposal, *rest], [steps, *rest[: len(initial)]]

    first = slopes(just_after(start), initial)
    speed = _in_tolerances(first, [abs(y) for y in initial], tolerances)
    span = graph.index_axis(times, 0, times.size - 1) - start
    proposal = ops.minimum(ops.exp(-0.2 * ops.log(100.0 * speed)), 0.01 * span)
    # Far from time 0, a smaller first step would be lost in rounding.
    proposal = ops.maximum(proposal, abs(start) * 2.0**-50)
    (reached, proposal, *last), (steps, *paths) = graph.scan(
        advance, [start, proposal, *initial, *first], [times], times.size
    )
    solved = ~ops.is_nan(proposal)
    for part in last[: len(initial)]:
        solved &= graph.reduce_sum(~ops.is_finite(part)) <= 0
    return Solution([graph.where(solved, path, math.nan) for path in paths], solved, reached, steps)
