"""Noisy measurements of the solution of an ordinary differential equation."""

from typing import Any

import numpy as np

import pyxmc as px

__all__ = ["lotka_volterra", "one_comp_mm_elim_abs"]


@px.model
def lotka_volterra(ts: np.ndarray, y_init: np.ndarray, y: np.ndarray) -> None:
    """Pelts of hares, the prey, and of lynxes."""
    theta = px.Normal("theta", [1, 0.05, 1, 0.05], [0.5, 0.05, 0.5, 0.05], constraint=px.constraints.positive)
    z_init = px.LogNormal("z_init", np.log(10), 1, shape=2)
    sigma = px.LogNormal("sigma", -1, 1, shape=2)

    def growth(z: Any, t: Any, alpha: Any, beta: Any, gamma: Any, delta: Any) -> Any:
        prey, predators = z[0], z[1]
        return px.math.stack([(alpha - beta * predators) * prey, (delta * prey - gamma) * predators])

    z = px.odeint(growth, z_init, ts, args=(theta[0], theta[1], theta[2], theta[3]))
    px.LogNormal("y_init", px.math.log(z_init), sigma, observed=y_init)
    px.LogNormal("y", px.math.log(z), sigma, observed=y)


@px.model
def one_comp_mm_elim_abs(t0: float, D: float, V: float, times: np.ndarray, C_hat: np.ndarray) -> None:
    """A dose `D` absorbed into one compartment of volume `V`, with Michaelis-Menten elimination."""
    k_a = px.HalfCauchy("k_a", 1)
    K_m = px.HalfCauchy("K_m", 1)
    V_m = px.HalfCauchy("V_m", 1)
    sigma = px.HalfCauchy("sigma", 1)

    def change(C: Any, t: Any, k_a: Any, K_m: Any, V_m: Any) -> Any:
        absorbed = D * k_a * px.math.exp(-k_a * t)
        eliminated = V_m * C / (K_m + C)
        return (absorbed - eliminated) / V

    C = px.odeint(change, np.zeros(1), times, args=(k_a, K_m, V_m), t0=t0)
    px.LogNormal("C_hat", px.math.log(C[:, 0]), sigma, observed=C_hat)
