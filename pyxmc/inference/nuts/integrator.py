"""A leapfrog step, in the two halves on either side of its gradient."""

from pyxmc.inference.nuts.state import Chain
from pyxmc.kernels import (
    inv_mass_apply,
    kinetic_energy,
    leapfrog_momentum_half,
    leapfrog_position,
    momentum_step,
)


def kick_and_drift(chain: Chain) -> None:
    chain.momentum[:] = leapfrog_momentum_half(chain.momentum, 0.5 * chain.step, chain.gradient)
    velocity = inv_mass_apply(chain.momentum, chain.inverse_metric)
    chain.position[:] = leapfrog_position(chain.position, chain.step, velocity)


def closing_kick(chain: Chain) -> None:
    chain.momentum[:] = momentum_step(chain.momentum, 0.5 * chain.step, chain.gradient)


def total_energy(chain: Chain, logp: float) -> float:
    return kinetic_energy(chain.momentum, chain.inverse_metric) - logp
