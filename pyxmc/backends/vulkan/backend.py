"""The Vulkan backend's entry points."""

from __future__ import annotations

from pyxmc.backends.protocol import ChainPlan
from pyxmc.backends.vulkan.chains import VulkanChains
from pyxmc.backends.vulkan.function import VulkanFunction
from pyxmc.backends.vulkan.runtime import find_glslang, open_device
from pyxmc.backends.vulkan.target import choose_target
from pyxmc.graph import Function


class VulkanBackend:
    """`layout` is that of compiled functions. A run of chains names its own."""

    name = "vulkan"

    def __init__(self, device: int | str | None = None, layout: str = "workgroup") -> None:
        self.device = open_device(device)
        find_glslang()  # missing tools are reported the same whether or not the cache has the shader
        self.device.self_test()
        self.info = self.device.info
        self._layout = layout

    def compile(self, function: Function) -> VulkanFunction:
        return VulkanFunction(function, self.device, choose_target(self.info, function, 1, self._layout))

    def start(self, plan: ChainPlan) -> VulkanChains:
        return VulkanChains(
            plan, self.device, choose_target(self.info, plan.density, plan.chains, plan.layout)
        )
