"""The arithmetic of a leapfrog step. `grad` is the gradient of the log density."""

from __future__ import annotations

from typing import Any

from pyxmc.kernels.named import NamedKernel, summed_kernel


@NamedKernel
def leapfrog_position(q: Any, eps: Any, p: Any) -> Any:
    return q + eps * p


@NamedKernel
def leapfrog_momentum_half(p: Any, half_eps: Any, grad: Any) -> Any:
    return p + half_eps * grad


@NamedKernel
def momentum_step(p: Any, eps: Any, grad: Any) -> Any:
    return p + eps * grad


@NamedKernel
def inv_mass_apply(p: Any, inv_mass: Any) -> Any:
    return p * inv_mass


@summed_kernel
def kinetic_energy(p: Any, inv_mass: Any) -> Any:
    return 0.5 * p * (p * inv_mass)
