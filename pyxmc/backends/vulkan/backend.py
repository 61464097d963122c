"""The Vulkan backend's entry points."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence

from pyxmc.backends.protocol import ChainPlan, Chains, Executable
from pyxmc.backends.vulkan.chains import FusedChains
from pyxmc.backends.vulkan.fitting import MisfitError
from pyxmc.backends.vulkan.function import FusedFunction
from pyxmc.backends.vulkan.layouts import choose_layout, needs_small_stages, suits_stages
from pyxmc.backends.vulkan.phases import OnHost, Phases, suits_phases
from pyxmc.backends.vulkan.runtime import find_glslang, open_device
from pyxmc.backends.vulkan.staged.chains import StagedChains
from pyxmc.backends.vulkan.staged.function import StagedFunction
from pyxmc.backends.vulkan.staged.machine import Machine
from pyxmc.backends.vulkan.staged.resident import ResidentFunction
from pyxmc.backends.vulkan.target import Target, fused_target
from pyxmc.backends.vulkan.tuning import Tuning
from pyxmc.errors import BackendError, PyxmcWarning
from pyxmc.graph import Function


class VulkanBackend:
    """`layout` is that of compiled functions. A run of chains names its own."""

    name = "vulkan"

    def __init__(
        self, device: int | str | None = None, layout: str | None = None, tuning: Tuning | None = None
    ) -> None:
        self.device = open_device(device)
        find_glslang()  # missing tools are reported the same whether or not the cache has the shader
        self.device.self_test()
        self.info = self.device.info
        self.tuning = tuning or Tuning()
        self._layout = layout

    def compile(self, function: Function) -> Executable:
        if self._layout is None and suits_phases(function, self.info):
            return OnHost(self.compile_resident(function, [False] * len(function.inputs)))
        default = "staged" if suits_stages(self.info, function, 1, self.tuning) else "workgroup"
        return self._first_that_fits(
            function,
            1,
            self._layout or default,
            lambda target: FusedFunction(function, self.device, self.info, target),
            lambda machine: StagedFunction(function, self.device, self.info, machine),
        )

    def compile_resident(self, function: Function, resident: Sequence[bool]) -> Phases:
        """A function that takes a `DeviceArray` for each `resident` input, and returns them."""
        return Phases(function, resident, self.device, self.info, self._compile_phase)

    def _compile_phase(self, function: Function, resident: Sequence[bool]) -> ResidentFunction:
        return self._first_that_fits(
            function,
            1,
            "staged",
            None,
            lambda machine: ResidentFunction(function, resident, self.device, self.info, machine),
        )

    def start(self, plan: ChainPlan) -> Chains:
        def fused(target: Target) -> Chains:
            return FusedChains(plan, self.device, self.info, target)

        def staged(machine: Machine) -> Chains:
            return StagedChains(plan, self.device, self.info, machine)

        return self._first_that_fits(plan.density, plan.chains, plan.layout, fused, staged)

    def _first_that_fits[T](
        self,
        function: Function,
        chains: int,
        layout: str | None,
        fused: Callable[[Target], T] | None,
        staged: Callable[[Machine], T],
    ) -> T:
        """Try the chosen layout, then stages, then small stages. Warn once if it is not the first."""
        info, layout = self.info, choose_layout(self.info, function, chains, layout, self.tuning)
        forms: dict[str, Callable[[], T]] = {}
        if fused is not None and layout != "staged":
            forms[layout] = lambda: fused(fused_target(info, function, chains, layout, self.tuning))
        if not needs_small_stages(function, self.tuning):
            forms["staged"] = lambda: staged(Machine.of(info, chains, self.tuning, apart=False))
        forms["apart"] = lambda: staged(Machine.of(info, chains, self.tuning, apart=True))
        reasons: list[str] = []
        for form, make in forms.items():
            try:
                made = make()
            except MisfitError as misfit:
                reasons.append(str(misfit))
                if misfit.__cause__ is None and form == "staged":  # only a driver prefers small shaders
                    break
                continue
            if reasons:
                instead = "in smaller stages" if layout == "staged" else "in the 'staged' layout"
                warnings.warn(
                    f"This model does not fit the {layout!r} layout on {info.name}. {reasons[0]} "
                    f"It runs {instead} instead, which may be slower.",
                    PyxmcWarning,
                    stacklevel=3,
                )
            return made
        raise BackendError(
            f"{info.name} cannot run this model, even in stages. {reasons[-1]} "
            "Use fewer chains or less data, or backend='native'."
        )
