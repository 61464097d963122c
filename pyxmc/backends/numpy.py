"""The reference backend: it interprets the graph, and runs the kernel as the Python that it is."""

from __future__ import annotations

import time
from collections import deque
from types import SimpleNamespace
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.backends.host_state import HostState
from pyxmc.backends.protocol import ChainPlan, Executable
from pyxmc.graph import Function
from pyxmc.graph.footprint import last_users, require_room_to_interpret
from pyxmc.loops.records import HostRecords

_TICKS_A_TURN = 1  # a gradient may be slow, and the clock is read only between turns
_SECONDS_A_RUN = 0.2


class NumpyBackend:
    name = "numpy"

    def compile(self, function: Function) -> Executable:
        return _Interpreted(graph.optimise(function))

    def start(self, plan: ChainPlan) -> PythonChains:
        return PythonChains(plan, self.compile(plan.density))


class _Interpreted:
    def __init__(self, function: Function) -> None:
        require_room_to_interpret(function.order, last_users(function.order, function.outputs))
        self._function = function
        self._interpreter = graph.Interpreter(function)

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        return [np.array(value) for value in self._interpreter(*arguments)]

    def source(self) -> str:
        return graph.listing(self._function)


class PythonChains(HostState):
    """Runs the kernel in Python round any compiled density, one chain after another.

    A backend that can only compile functions returns this from `start`.
    """

    device = "cpu"
    layout = "sequential"

    def __init__(self, plan: ChainPlan, density: Executable) -> None:
        super().__init__(plan)
        self._kernel = plan.kernel
        self._executable = density
        self._shared = [self.settings.field(name)[0] for name in plan.shared]
        self._pending: deque[int] = deque()  # it outlasts a run, so that the chains take equal turns

    def _density(self, point: np.ndarray, gradient: np.ndarray) -> float:
        value, gradient[:] = self._executable(point, *self._shared)
        return np.float64(value)

    def run(self) -> bool:
        settings = _as_object(self.settings, 0)
        states = [_as_object(self.chains, chain) for chain in range(len(self.traces))]
        pending = self._pending = self._pending or deque(range(len(states)))
        deadline = time.perf_counter() + _SECONDS_A_RUN
        with np.errstate(all="ignore"):
            while pending and time.perf_counter() < deadline:
                chain = pending.popleft()
                if not self._kernel.run(
                    states[chain], settings, self.traces[chain], self._density, _TICKS_A_TURN
                ):
                    pending.append(chain)
        for name, field in self.chains.fields.items():
            if not field.axes:
                self.chains.field(name)[:] = [getattr(state, name) for state in states]
        return not pending

    def close(self) -> None:
        """There is nothing to release."""


def _as_object(records: HostRecords, number: int) -> Any:
    """One record, with its arrays as views and its scalars as copies."""
    return SimpleNamespace(
        **{
            name: records.field(name)[number]
            if field.axes
            else field.python_type(records.field(name)[number])
            for name, field in records.fields.items()
        }
    )
