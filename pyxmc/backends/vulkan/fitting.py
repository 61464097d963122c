"""Whether a program fits a device, judged before it is compiled."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from pyxmc.backends.vulkan.runtime import Device, DeviceInfo
from pyxmc.errors import BackendError
from pyxmc.loops import ir

MOST_PRIVATE_BYTES = 64 * 1024  # Vulkan reports no such limit, and drivers fail or crawl beyond it
_LAVAPIPE_ITERATIONS = 65_000
_WATCHDOG_ITERATIONS = 2**22  # about a second in one thread. Desktop drivers kill a dispatch after two.


class MisfitError(BackendError):
    """A program does not fit the device in this form, though it may in another."""


@dataclass(frozen=True)
class Needs:
    """The most that any one shader of a program asks for, and the bytes of the buffers that it adds."""

    buffers: list[int]
    push_bytes: int
    shared_bytes: int
    private_bytes: int
    workgroups: int
    iterations: int  # of loops, by one thread for one gradient


def most_iterations(info: DeviceInfo) -> int:
    return _LAVAPIPE_ITERATIONS if info.software else _WATCHDOG_ITERATIONS


def iterations(block: ir.Block, spread: Container[ir.Statement] = (), threads: int = 1) -> int:
    """The iterations of one thread. A loop whose length is known only at run time counts once."""
    total = 0
    for statement in block:
        inner = max((iterations(part, spread, threads) for part in ir.blocks_of(statement)), default=0)
        if isinstance(statement, ir.Parallel):
            trips = -(-(statement.extent.number or 1) // (threads if statement in spread else 1))
        else:
            trips = (isinstance(statement, ir.For) and statement.stop.number) or 1
        total += trips * (1 + inner) if isinstance(statement, ir.For | ir.While | ir.Parallel) else inner
    return total


def require_fit(needs: Needs, given: list[int], info: DeviceInfo, device: Device) -> None:
    """`given` has the bytes of the program's other buffers."""
    buffers = [*given, *needs.buffers]
    for what, needed, limit in (
        ("bytes of memory", sum(buffers), device.available_bytes(sum(buffers), info.memory_bytes)),
        ("bytes in one buffer", max(buffers), info.max_binding_bytes),
        ("storage buffers", len(buffers), info.max_storage_buffers),
        ("bytes of push constants", needs.push_bytes, info.max_push_bytes),
        ("bytes of shared memory", needs.shared_bytes, info.max_shared_bytes),
        ("bytes of private memory in a thread", needs.private_bytes, MOST_PRIVATE_BYTES),
        ("workgroups in a dispatch", needs.workgroups, info.max_workgroups),
        ("loop iterations in one thread", needs.iterations, most_iterations(info)),
    ):
        if needed > limit:
            raise MisfitError(f"It needs {needed:,} {what}, and {limit:,} are available.")


def cut_short(device: Device, layout: str) -> BackendError:
    return BackendError(
        f"{device.info.name} abandons a shader after about {_LAVAPIPE_ITERATIONS:,} loop iterations in one "
        "thread, and one evaluation needs more. Use a real GPU or backend='native'"
        + ("." if layout == "staged" else ", or in px.sample try layout='staged'.")
    )
