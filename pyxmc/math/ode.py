"""Ordinary differential equations: tracing the user's equation and checking what comes with it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from pyxmc import graph
from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Function, Node
from pyxmc.graph.leaves import PLACEHOLDER
from pyxmc.math.containers import flatten
from pyxmc.math.dormand_prince import Tolerances
from pyxmc.math.sensitivities import System
from pyxmc.math.tensor import Tensor, Value, is_symbolic, to_node, value_of

_LONGEST_SPLIT_STATE = 8  # up to here a vector is held as scalars, so that no stage has to stack them


def odeint(
    f: Callable[..., Value],
    y0: Value,
    ts: Value,
    args: Sequence[Value] = (),
    t0: Value = 0.0,
    rtol: float = 1e-6,
    atol: float = 1e-6,
    max_steps: int = 10000,
) -> Value:
    """Solve `dy/dt = f(y, t, *args)` from `y(t0) = y0`, by the adaptive method of Dormand and Prince.

    Parameters
    ----------
    f
        It returns an array of the shape of `y0`, or a list of its elements. It may use a model's variables.
    ts
        The times at which the solution is wanted, in order, none before `t0`.
    t0
        The time of `y0`. Unlike in SciPy, it need not be among `ts`.
    rtol, atol
        A step's error in each element, and in each derivative, is held below `atol + rtol * abs(y)`.
    max_steps
        The limit between two of `ts`. Past it, or if `f` is NaN, the whole result is NaN, so that a sampler
        rejects the point. With plain inputs that is an error.

    Returns
    -------
    An array of shape `(len(ts), *y0.shape)`.

    Examples
    --------
    >>> px.odeint(lambda y, t, rate: -rate * y, 1.0, [1.0, 2.0], args=(np.log(2),)).round(4)
    array([0.5 , 0.25])
    """
    if not isinstance(args, tuple | list):
        raise ModelError(f"odeint's args must be a tuple, as in args=(theta,), not a {type(args).__name__}.")
    tolerances = _tolerances(rtol, atol, max_steps)
    initial, times, start = (graph.cast(to_node(value), graph.FLOAT) for value in (y0, ts, t0))
    _check_times(times, start)
    symbolic = is_symbolic([y0, ts, t0, *flatten(args)[0]])
    if times.size == 0 or initial.size == 0:
        empty = np.zeros((times.size, *initial.shape))
        return Tensor(graph.data(empty)) if symbolic else empty

    split = initial.ndim == 1 and initial.size <= _LONGEST_SPLIT_STATE

    def parts_of(x: Node) -> list[Node]:
        return [graph.index_axis(x, 0, k) for k in range(x.size)] if split else [x]

    def joined(parts: Sequence[Node], axis: int) -> Node:
        return graph.stack(parts, axis) if split else parts[0]

    time, state = (
        graph.placeholder(name="t"),
        [graph.placeholder(y.shape, name="y") for y in parts_of(initial)],
    )
    slope = graph.cast(to_node(f(Tensor(joined(state, 0)), Tensor(time), *args)), graph.FLOAT)
    if slope.shape != initial.shape and not slope.size == initial.size == 1:
        raise ModelError(f"odeint's function returned shape {slope.shape}, but y0 has shape {initial.shape}.")
    slopes, parameters = _with_parameters([time, *state], parts_of(graph.reshape(slope, initial.shape)))
    system, arguments = System(slopes, tolerances), [start, times, *parts_of(initial), *parameters]
    if symbolic or not all(node.constant for node in arguments):
        return Tensor(joined(system.paths(arguments), 1))

    solution = system.solution(arguments)
    path, solved, reached, steps = graph.evaluate(
        [joined(solution.paths, 1), solution.solved, solution.reached, solution.steps]
    )
    if not solved:
        raise ModelError(
            f"odeint stopped at t = {reached:g} after max_steps={max_steps} steps. It may be stiff; "
            "raise max_steps, or loosen rtol and atol."
            if steps.max() >= max_steps
            else f"odeint stopped at t = {reached:g}, where the solution or its slope is NaN or "
            "unbounded. Check y0, args and the function."
        )
    return path.copy()


def _tolerances(rtol: float, atol: float, max_steps: int) -> Tolerances:
    if is_symbolic([rtol, atol, max_steps]) or not (0 <= rtol < 1 and 0 < atol < math.inf):
        raise ModelError(f"odeint needs plain numbers, 0 <= rtol < 1 and atol > 0, not {rtol} and {atol}.")
    if not 1 <= max_steps < math.inf:
        raise ModelError(f"odeint needs a finite max_steps of 1 or more, not {max_steps}.")
    return Tolerances(float(rtol), float(atol), int(max_steps))


def _check_times(times: Node, start: Node) -> None:
    if times.ndim != 1 or start.ndim != 0:
        raise ModelError(
            f"odeint needs a vector ts and a scalar t0, not shapes {times.shape} and {start.shape}."
        )
    if not times.constant:
        return
    values = value_of(times)
    before = np.append(value_of(start) if start.constant else -math.inf, values[:-1])
    for position in np.flatnonzero(~(np.isfinite(values) & (values >= before)))[:1]:
        raise DataError(
            f"odeint needs finite times in rising order from t0, but ts[{position}] = {values[position]} "
            f"follows {'' if position else 't0 = '}{before[position]}. Sort the times, or set t0."
        )


def _with_parameters(inputs: Sequence[Node], outputs: Sequence[Node]) -> tuple[Function, list[Node]]:
    """`close_over`, without the values that follow from the others: each would cost a sensitivity."""
    captured = [node for node in graph.close_over(inputs, outputs)[1] if not node.constant]
    stand_ins = {}
    for node in captured:
        needed = graph.topological_order([node], set(captured) - {node})
        if any(source.op is PLACEHOLDER for source in needed):
            stand_ins[node] = graph.placeholder_like(node)
    function, data = graph.close_over([*inputs, *stand_ins.values()], graph.substitute(outputs, stand_ins))
    return function, [*stand_ins, *data]
