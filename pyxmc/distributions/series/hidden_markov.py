"""Series whose values depend on a hidden state that follows a Markov chain."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyxmc import graph, math
from pyxmc.distributions import constraints
from pyxmc.distributions.arguments import Component
from pyxmc.distributions.base import Distribution
from pyxmc.distributions.compound.mixture import choose, pick
from pyxmc.distributions.compound.observations import any_of
from pyxmc.distributions.compound.supports import hull, same, supports_along_last_axis
from pyxmc.distributions.compound.wrapper import Wrapper, components, require_distribution, require_scalar
from pyxmc.distributions.constraints import Constraint
from pyxmc.distributions.series.forward_algorithm import log_likelihood
from pyxmc.errors import ModelError
from pyxmc.graph import Node, Shape
from pyxmc.math.tensor import Tensor, Value, apply, as_tensor


@dataclass(frozen=True, eq=False)
class _Columns(Constraint):
    """Rows whose elements each have their own set."""

    columns: Sequence[Constraint]

    @property
    def event_rank(self) -> int:
        return 1

    @property
    def discrete(self) -> bool:
        return all(column.discrete for column in self.columns)

    def check(self, x: Node) -> Node:
        valid = graph.literal(True)
        for position, column in enumerate(self.columns[: x.shape[-1]]):
            valid &= column.check(graph.index_axis(x, x.ndim - 1, position))
        return valid

    def __str__(self) -> str:
        return "a row of " + ", then ".join(map(str, self.columns))


class HiddenMarkov(Wrapper):
    """A hidden Markov model with K states, which are summed out. A value is a whole series of length T.

    Parameters
    ----------
    initial
        The weights of the first state, of shape (K,). The density does not renormalise them, so `np.ones(K)`
        is uniform but adds log K. Draws do.
    transition
        Shape (K, K). Row j has the probabilities of the next state from state j.
    emissions
        An unnamed distribution with batch shape (K,), or (T, K) if it changes with time. Or a list of such,
        independent given the state, for a series of shape (T, len(list)).

    Examples
    --------
    >>> chain = px.HiddenMarkov.dist([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], px.Normal.dist([0, 3], 1))
    >>> round(float(chain.logp([0.1, 2.9, 3.2])), 4)
    -5.8751
    """

    arguments = {
        "initial": constraints.array(constraints.nonnegative),
        "transition": constraints.array(constraints.simplex),
        "emissions": Component(2),
    }
    initial: Value
    transition: Value
    emissions: Any

    def _parameters(self, initial: Value, transition: Value, emissions: Any) -> Mapping[str, Any]:
        initial, transition = as_tensor(initial), as_tensor(transition)
        if initial.ndim == 0 or transition.shape[-2:] != initial.shape[-1:] * 2:
            raise ModelError(
                "HiddenMarkov needs initial of shape (K,) and transition of shape (K, K), "
                f"but they have {initial.shape} and {transition.shape}."
            )
        self.states, self._listed = initial.shape[-1], isinstance(emissions, list | tuple)
        parts = list(emissions) if self._listed else [emissions]
        if not parts:
            raise ModelError("HiddenMarkov's list of emissions is empty.")
        for part in parts:
            (require_scalar if self._listed else require_distribution)(self, "emissions", part)
            if part.batch_shape[-1:] not in ((), (1,), (self.states,)):
                raise ModelError(
                    f"HiddenMarkov has {self.states} states, but an emission has batch shape "
                    f"{part.batch_shape}. The last axis runs over the states."
                )
        self._row_shape = (len(parts),) if self._listed else emissions.event_shape
        self._times = graph.broadcast_shapes((1,), *(part.batch_shape[-2:-1] for part in parts))
        self._note_if_not_parameter(parts)
        return {"initial": initial, "transition": transition, "emissions": emissions}

    def _note_if_not_parameter(self, parts: Sequence[Distribution]) -> None:
        self.has_atoms = any(part.has_atoms for part in parts)
        supports = [each for part in parts for each in supports_along_last_axis(part, self.states)]
        if any(part.why_not_parameter for part in parts) or not all(same(supports[0], s) for s in supports):
            self.why_not_parameter = "its emissions have different supports"

    @property
    def _columns(self) -> list[Distribution]:
        return self.emissions if self._listed else [self.emissions]

    @property
    def support(self) -> Constraint:
        rows = [hull(self, supports_along_last_axis(part, self.states)) for part in self._columns]
        if not self._listed:
            return constraints.array(rows[0])
        # Bounds that vary with time would meet the axis of columns, so only scalar ones can be shared.
        plain = all(node.shape == () for node in vars(rows[0]).values() if isinstance(node, Node))
        if plain and all(same(rows[0], row) for row in rows):
            return constraints.array(hull(self, rows), 2)
        return constraints.array(_Columns(rows))

    @property
    def observable(self) -> Constraint:
        rows = [any_of([each.observable for each in components(part, self.states)]) for part in self._columns]
        return constraints.array(_Columns(rows) if self._listed else rows[0])

    def read_observations(self, values: np.ndarray) -> np.ndarray:
        if not self.has_atoms:
            return values
        self._length()
        columns = list(np.moveaxis(values, -1, 0)) if self._listed else [values]
        for position, part in enumerate(self._columns):
            for state in components(part, self.states):
                columns[position] = state.read_observations(columns[position])
        return np.stack(columns, axis=-1) if self._listed else columns[0]

    def _event_shape(self) -> Shape | None:
        return None if self._times == (1,) else self._times + self._row_shape

    def _conditions(self) -> Mapping[str, Value]:
        return {"an initial weight above 0": math.sum(self.initial, -1) > 0}

    def _length(self) -> int:
        if self.event_shape[1:] != self._row_shape:
            wanted = ", ".join(["T", *map(str, self._row_shape)])
            raise ModelError(f"HiddenMarkov's emissions give shape ({wanted}), not {self.event_shape}.")
        return self.event_shape[0]

    def _logp(self, x: Tensor) -> Value:
        length = self._length()
        if self._listed:
            logp: Value = sum(part.logp(x[..., column, None]) for column, part in enumerate(self.emissions))
        else:
            logp = self.emissions.logp(math.expand_dims(x, -1 - len(self._row_shape)))
        logp = math.broadcast_to(logp, (*logp.shape[:-2], length, self.states))
        return apply(log_likelihood, self.initial, self.transition, logp)

    def _draw(self, rng: np.random.Generator, size: Shape) -> np.ndarray:
        states = np.empty((*size, self._length()), dtype=np.intp)
        transition = np.broadcast_to(self.transition, (*size, self.states, self.states))
        weights = self.initial
        for time in range(states.shape[-1]):
            states[..., time] = choose(rng, weights, size)
            weights = pick(transition, states[..., time])
        columns = [pick(part.draw_batch(rng, (*states.shape, self.states)), states) for part in self._columns]
        return np.stack(columns, axis=-1) if self._listed else columns[0]
