"""The models that are best written differently for a GPU, where each step of a scan launches kernels."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import deterministic, factor, sample
from numpyro.distributions import constraints

from benchmarks.cpu.cases import Data
from benchmarks.cpu.contenders.numpyro_models import flat


def garch11(data: Data) -> None:
    """The variance is a linear recurrence, which a parallel scan solves."""
    mu, alpha0 = flat("mu", constraints.real), flat("alpha0", constraints.positive)
    alpha1 = flat("alpha1", constraints.unit_interval)
    beta1 = deterministic("beta1", (1 - alpha1) * flat("share", constraints.unit_interval))
    factor("jacobian", jnp.log1p(-alpha1))
    shocks = jnp.append(data["sigma1"] ** 2, alpha0 + alpha1 * (data["y"][:-1] - mu) ** 2)

    def compose(first: Any, second: Any) -> Any:
        return first[0] * second[0], first[1] * second[0] + second[1]

    _, variances = jax.lax.associative_scan(compose, (jnp.full_like(shocks, beta1), shocks))
    sample("y", dist.Normal(mu, jnp.sqrt(variances)), obs=data["y"])


def hmm_example(data: Data) -> None:
    """The forward algorithm is a product of matrices, taken in pairs."""
    transition = jnp.stack([sample(name, dist.Dirichlet(np.ones(2))) for name in ("theta1", "theta2")])
    mu = deterministic("mu", jnp.cumsum(flat("gaps", constraints.positive, 2)))
    factor("prior", dist.Normal(np.array([3.0, 10.0]), 1).log_prob(mu).sum())
    log_emissions = -0.5 * (data["y"][:, None] - mu) ** 2
    shifts = jax.lax.stop_gradient(log_emissions.max(axis=1, keepdims=True))
    emissions, total = jnp.exp(log_emissions - shifts), shifts.sum()
    steps = transition * emissions[1:, None, :]
    padding = (1 << (len(steps) - 1).bit_length()) - len(steps)
    steps = jnp.concatenate([steps, np.broadcast_to(np.eye(2), (padding, 2, 2))])
    while len(steps) > 1:
        pairs = steps.reshape(-1, 2, 2, 2)
        steps = (pairs[:, 0, :, :, None] * pairs[:, 1, None, :, :]).sum(axis=2)
        if len(steps) == 8:  # one rescaling is enough to keep the product from underflow
            scales = jax.lax.stop_gradient(steps.max(axis=(1, 2), keepdims=True))
            steps, total = steps / scales, total + jnp.log(scales).sum()
    factor("y", total + jnp.log((emissions[0, :, None] * steps[0]).sum()))
