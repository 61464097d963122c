"""The native backend's entry points."""

from __future__ import annotations

from pyxmc.backends.native.chains import NativeChains
from pyxmc.backends.native.executable import NativeExecutable
from pyxmc.backends.native.function import native_function
from pyxmc.backends.native.machine_code import host_processor
from pyxmc.backends.native.renderer import Processor
from pyxmc.backends.protocol import ChainPlan
from pyxmc.graph import Function


class NativeBackend:
    name = "native"

    def __init__(self, processor: Processor | None = None) -> None:
        self.processor = processor or host_processor()

    def compile(self, function: Function) -> NativeExecutable:
        return NativeExecutable(native_function(function, self.processor))

    def start(self, plan: ChainPlan) -> NativeChains:
        return NativeChains(plan, self.processor)
