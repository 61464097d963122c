"""The tables of addresses through which a kernel and its density find a chain's state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyxmc.backends.host_state import HostState
from pyxmc.backends.native.function import NativeFunction, Workspace
from pyxmc.backends.native.kernel_code import REGIONS
from pyxmc.backends.protocol import ChainPlan
from pyxmc.loops.storage import aligned_zeros

type Call = tuple[int, int]  # the address of a function, and its argument

_DENSITY_TABLE = len(REGIONS) + 2  # where it starts, in a row of a seat's tables


class Seat:
    """A place where a chain runs: a workspace, and for each chain the kernel's table followed by the density's."""

    def __init__(self, workspace: Workspace, tables: np.ndarray) -> None:
        self.workspace, self._tables = workspace, tables
        self._first, self._stride = tables.ctypes.data, tables.strides[0]

    def table(self, chain: int) -> int:
        return self._first + chain * self._stride

    def both_tables(self, chain: int) -> tuple[int, int]:
        return self.table(chain), self.table(chain) + 8 * _DENSITY_TABLE


class Seating:
    """Makes the seats of a plan's chains, and must outlive them."""

    def __init__(self, plan: ChainPlan, state: HostState, density: NativeFunction) -> None:
        self._density, self._count = density, plan.chains
        self._sizes = np.array(list(state.chains.sizes.values()), float)
        self._log_density = aligned_zeros((plan.chains, 16))  # apart, so that threads share no cache line
        chain, value = _rows(state.chains.memory), _rows(self._log_density)
        point, gradient = (
            chain + 8 * state.chains.offsets[name] for name in (plan.kernel.point, plan.kernel.gradient)
        )
        settings, sizes = state.settings.memory.ctypes.data, self._sizes.ctypes.data
        shared = [state.settings.field(name).ctypes.data for name in plan.shared]
        self._regions: list[Any] = [chain, settings, _rows(state.traces), sizes, value]
        self._arguments: list[Any] = [point, *shared, value, gradient]

    def seats(self, calls: Sequence[Call | None]) -> list[Seat]:
        """One for each call that a kernel is to make for its gradient. None calls the density itself."""
        self._density.require_room(len(calls))
        return [self._seat(call) for call in calls]

    def _seat(self, call: Call | None) -> Seat:
        workspace = self._density.workspace()
        density = [*self._arguments, *workspace.addresses]
        tables = np.empty((self._count, _DENSITY_TABLE + len(density)), np.int64)
        direct = (self._density.code.address, _rows(tables) + 8 * _DENSITY_TABLE)
        for column, addresses in enumerate([*self._regions, *(call or direct), *density]):
            tables[:, column] = addresses
        return Seat(workspace, tables)


def _rows(array: np.ndarray) -> np.ndarray:
    """The address of each."""
    return array.ctypes.data + array.strides[0] * np.arange(len(array))
