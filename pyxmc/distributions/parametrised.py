"""The part of a distribution that holds its arguments, and makes copies with other values of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from pyxmc import graph
from pyxmc.distributions import arguments as checks
from pyxmc.distributions.arguments import Component
from pyxmc.distributions.constraints import Constraint
from pyxmc.errors import DataError, ModelError
from pyxmc.graph import Node, Shape
from pyxmc.math.tensor import Tensor, Value, borrowed, to_node


class Parametrised:
    """Arguments that broadcast over a batch. Some may be wrapped distributions, which have their own."""

    arguments: Mapping[str, Constraint | Component] = {}
    values: dict[str, Any]  # the arguments that were given: Tensors, distributions and lists of those
    batch_shape: Shape

    def symbolic_arguments(self) -> list[Node]:
        """The arguments that depend on variables, those of wrapped distributions included."""
        return [node for node in self.argument_nodes() if not node.constant]

    def argument_nodes(self) -> list[Node]:
        nodes: list[Node] = []
        for _, part, _ in self._parts():
            nodes += [part.node] if isinstance(part, Tensor) else part.argument_nodes()
        return list(dict.fromkeys(nodes))

    def with_argument(self, name: str, value: Value) -> Self:
        """The same distribution with another value of one argument, which must broadcast to the batch."""
        other = self.__copy__()
        other._set({**self.values, name: self._accept(name, value)})
        return other

    def at_draws(self, values: Mapping[Node, np.ndarray], count: int, batch_rank: int | None = None) -> Self:
        """The distribution with batch shape `(count, *batch_shape)`, given its symbolic arguments' values.

        Each value has a leading axis of length `count`. `batch_rank` pads the old batch shape with ones.
        The values are not copied, so they must not change while the result is in use.
        """
        rank = len(self.batch_shape) if batch_rank is None else batch_rank

        def replaced(part: Any, own: int) -> Any:
            if isinstance(part, list):
                return [replaced(item, own) for item in part]
            if isinstance(part, Parametrised):
                return part.at_draws(values, count, rank + own)
            if part.node.constant:
                return part
            padding = (1,) * (rank + own - len(part.shape))
            return Tensor(borrowed(np.reshape(values[part.node], (count, *padding, *part.shape))))

        other = self.__copy__()
        other._set({k: replaced(value, self.arguments[k].event_rank) for k, value in self.values.items()})
        other.batch_shape = (count, *(1,) * (rank - len(self.batch_shape)), *self.batch_shape)
        return other

    def select(self, positions: np.ndarray, batch: Shape | None = None, kept: int = 0) -> Self:
        """The distribution of some members of the batch, given by their positions in it when flattened.

        For a component, `batch` is the wrapper's, and the last `kept` axes of its own are left whole.
        """
        batch = self.batch_shape if batch is None else batch

        def selected(part: Any, own: int) -> Any:
            if isinstance(part, list):
                return [selected(item, own) for item in part]
            if isinstance(part, Parametrised):
                return part.select(positions, batch, kept + own)
            return Tensor(checks.take_members(part.node, batch, positions, kept + own))

        other = self.__copy__()
        other._set({k: selected(value, self.arguments[k].event_rank) for k, value in self.values.items()})
        if len(self.batch_shape) >= kept:
            other.batch_shape = (len(positions), *self.batch_shape[len(self.batch_shape) - kept :])
        return other

    def _parts(self) -> Iterator[tuple[str, Any, int]]:
        """Each Tensor or wrapped distribution, with its name and how many of its last axes are its own."""
        for name, value in self.values.items():
            rank = self.arguments[name].event_rank
            if isinstance(value, list):
                yield from ((f"{name}[{k}]", item, rank) for k, item in enumerate(value))
            else:
                yield name, value, rank

    def _set(self, values: dict[str, Any]) -> None:
        self.values = values
        self.__dict__.update(values)

    def _accept(self, name: str, value: Any) -> Any:
        owner, declared = type(self).__name__, self.arguments[name]
        if isinstance(declared, Component):
            many = isinstance(value, list | tuple)
            if not all(isinstance(item, Parametrised) for item in (value if many else [value])):
                raise ModelError(
                    f"{owner}'s {name} takes unnamed distributions, such as px.Normal.dist(0, 1)."
                )
            return list(value) if many else value
        if isinstance(value, Parametrised):
            raise ModelError(f"{owner}'s {name} is an unnamed distribution; give it a variable or a number.")
        try:
            node = graph.cast(to_node(value), graph.FLOAT)
        except DataError as error:
            raise DataError(f"{owner}'s {name}: {error}") from None
        checks.check_argument(owner, name, node, declared)
        return Tensor(node)

    def _check_conditions(self, conditions: Mapping[str, Value]) -> None:
        for wording, condition in conditions.items():
            if (node := to_node(condition)).constant and not checks.holds(node):
                index = checks.first_failure(np.broadcast_to(graph.evaluate([node])[0], self.batch_shape))
                found = ", ".join(
                    f"{name} = {checks.shown(np.broadcast_to(value, self.batch_shape)[index])}"
                    for name, part, rank in self._parts()
                    if isinstance(part, Tensor) and rank == 0 and part.node.constant
                    for value in graph.evaluate([part.node])
                )
                detail = f": {found}" if found else ""
                raise ModelError(
                    f"{type(self).__name__} needs {wording}, which fails{checks.place(index)}{detail}."
                )

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other
