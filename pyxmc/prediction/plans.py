"""What is to be computed for each draw, and computing it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pyxmc.backends import Backend
from pyxmc.errors import ModelError, SamplingError
from pyxmc.graph import Node, Shape
from pyxmc.host_memory import describe_bytes, machine_bytes
from pyxmc.modelling.dimensions import DimNames
from pyxmc.prediction.costs import choose_backend
from pyxmc.prediction.tiles import Program, Step, tile_size
from pyxmc.results import Labelled


@dataclass(frozen=True, eq=False)
class Output:
    node: Node
    dims: DimNames
    whole: bool = False  # it is kept as integers


@dataclass(frozen=True, eq=False)
class Plan:
    steps: list[Step]
    outputs: dict[str, Output]
    coords: dict[str, np.ndarray]
    largest: int  # elements of one draw in any array, which sets the size of a tile

    @property
    def nodes(self) -> list[Node]:
        """All that is computed from placeholders."""
        return [
            *(node for step in self.steps for node in step.needs),
            *(o.node for o in self.outputs.values()),
        ]

    def backend(self, choice: str | Backend | None, leading: Shape) -> Backend:
        count = math.prod(leading)
        functions = sum(bool(step.needs) for step in self.steps)
        return choose_backend(choice, self.nodes, functions, count, tile_size(count, self.largest))

    def run(self, leading: Shape, backend: Backend, seed: int) -> dict[str, Labelled]:
        """Each output, for these numbers of chains and draws."""
        count, outputs = math.prod(leading), self.outputs.values()
        self._require_room(count)
        arrays = [np.empty((count, *o.node.shape), np.int64 if o.whole else np.float64) for o in outputs]
        Program(self.steps, [o.node for o in outputs], count, self.largest).run(arrays, backend, seed)
        return {
            name: Labelled(array.reshape(leading + output.node.shape), output.dims)
            for (name, output), array in zip(self.outputs.items(), arrays, strict=True)
        }

    def _require_room(self, count: int) -> None:
        sizes = {name: 8 * count * output.node.size for name, output in self.outputs.items()}
        if (size := sum(sizes.values())) > machine_bytes():
            name = max(sizes, key=sizes.__getitem__)
            raise SamplingError(
                f"The result would take {describe_bytes(size)}, but this machine has "
                f"{describe_bytes(machine_bytes())}. The most is for {name!r}, with {count:,} draws of shape "
                f"{self.outputs[name].node.shape}. Keep fewer variables with var_names, or use fewer draws."
            )


def chosen_names(
    argument: str, given: str | Iterable[str] | None, available: Sequence[str], default: list[str]
) -> list[str]:
    names = default if given is None else [given] if isinstance(given, str) else list(dict.fromkeys(given))
    if strangers := [name for name in names if name not in available]:
        raise ModelError(f"{argument} has {strangers[0]!r}, but it can name only {list(available)}.")
    return names
