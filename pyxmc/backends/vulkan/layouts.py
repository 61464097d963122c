"""Choosing between a thread for each chain, a workgroup for each, and stages."""

from __future__ import annotations

from pyxmc.backends.vulkan.runtime import DeviceInfo
from pyxmc.backends.vulkan.target import LAYOUTS, longest_loop
from pyxmc.backends.vulkan.tuning import Tuning
from pyxmc.errors import BackendError
from pyxmc.graph import Function
from pyxmc.loops.costs import operation_count, parallel_operation_count
from pyxmc.loops.storage import data_nodes


def needs_small_stages(function: Function, tuning: Tuning) -> bool:
    """Whether the graph is too long for large shaders, as that of a Python loop of many steps is."""
    return len(function.order) > tuning.most_fused_nodes


def suits_stages(info: DeviceInfo, function: Function, chains: int, tuning: Tuning) -> bool:
    """Whether short shaders, a gradient over the whole GPU or reads that chains share pay for the dispatches."""
    if needs_small_stages(function, tuning):
        return True
    if (
        info.software
        or parallel_operation_count(function) < tuning.least_operations
        or _mostly_serial(function)
    ):
        return False
    data = 8 * sum(node.size for node in data_nodes(function))
    return chains < tuning.chains_to_fill_a_gpu or data > tuning.cached_data_bytes


def choose_layout(
    info: DeviceInfo, function: Function, chains: int, layout: str | None, tuning: Tuning
) -> str:
    """The one that is expected to be quickest, unless `layout` names one."""
    if layout is not None:
        if layout not in LAYOUTS:
            raise BackendError(f"layout is {layout!r}. Choose one of {', '.join(map(repr, LAYOUTS))}.")
        return layout
    if suits_stages(info, function, chains, tuning):
        return "staged"
    longest = longest_loop(function)
    if info.software:  # it gains nothing from sharing a loop, except that each thread counts fewer iterations
        return "workgroup" if longest >= 2048 else "thread"
    # Threads of a subgroup that are at different points of their trees take turns, so a chain has a subgroup to
    # itself until there are so many chains that the threads which this leaves idle cost more.
    crowded = chains >= tuning.chains_an_element * (
        1 if longest < 512 and _mostly_serial(function) else longest
    )
    return "thread" if crowded else "workgroup"


def _mostly_serial(function: Function) -> bool:
    return 2 * parallel_operation_count(function) < operation_count(function)
