"""The named kernels: each a name, a composition of plain ops, and a shader."""

from pyxmc.kernels.densities import normal_logpdf
from pyxmc.kernels.hamiltonian import (
    inv_mass_apply,
    kinetic_energy,
    leapfrog_momentum_half,
    leapfrog_position,
    momentum_step,
)
from pyxmc.kernels.named import KernelOp, NamedKernel

__all__ = [
    "KernelOp",
    "NamedKernel",
    "inv_mass_apply",
    "kinetic_energy",
    "leapfrog_momentum_half",
    "leapfrog_position",
    "momentum_step",
    "normal_logpdf",
]
