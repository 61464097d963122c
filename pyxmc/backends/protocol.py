"""What a backend offers: it compiles a function, and it runs chains of a kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from pyxmc.graph import Function
from pyxmc.loops.language import Kernel

# From which chains share starts, and warm-up uses `average(field, weights)` if the chains have that method.
MANY_CHAINS = 128


class Executable(Protocol):
    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        """New arrays with the function's outputs, from f64 or boolean arrays of its inputs' shapes."""

    def source(self) -> str:
        """The generated code."""


@dataclass(frozen=True)
class ChainPlan:
    """What to run. `density` maps a position to the log density and its gradient."""

    kernel: Kernel
    density: Function
    chains: int
    sizes: Mapping[str, int]  # the lengths of the axes that the kernel's records name
    trace_rows: int
    cores: int = 1
    layout: str | None = None

    @property
    def shared(self) -> tuple[str, ...]:
        """The fields of the settings that are the density's inputs after the position. Often there are none."""
        return self.kernel.shared[: len(self.density.inputs) - 1]


class Chains(Protocol):
    """The state of some chains, which starts as zeros, and the means to advance it."""

    device: str
    layout: str

    def configure(self, **settings: Any) -> None:
        """Set fields of the settings, which all chains share."""

    def read(self, field: str) -> np.ndarray:
        """A copy of one field of the chains' state, with the chains along the first axis."""

    def write(self, **fields: Any) -> None:
        """Set fields of the chains' state."""

    def trace(self, rows: int) -> np.ndarray:
        """The first rows of each chain's trace, valid until the next run."""

    def run(self) -> bool:
        """Advance the chains for a fraction of a second at most. True if all have finished."""

    def close(self) -> None:
        """Release threads and memory."""


@runtime_checkable
class Backend(Protocol):
    name: str

    def compile(self, function: Function) -> Executable: ...

    def start(self, plan: ChainPlan) -> Chains: ...
