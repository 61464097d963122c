"""`px.optimize`."""

from __future__ import annotations

import numpy as np

from pyxmc.api.approximations.fitting import continuous_density, warn
from pyxmc.backends import Backend, get_backend
from pyxmc.inference.approximations.mode import ITERATIONS, find_mode
from pyxmc.inference.approximations.surface import Init, Surface
from pyxmc.inference.blas import one_blas_thread
from pyxmc.inference.options import checked_seed, require_flag, require_whole
from pyxmc.modelling import Model

_STARTS = 4
_MOST_FOR_NEWTON = 500  # dimensions; its cost grows as their cube


def optimize(
    model: Model,
    *,
    jacobian: bool = False,
    init: Init = None,
    max_iterations: int = ITERATIONS,
    seed: int | None = 0,
    backend: str | Backend | None = None,
    rewrites: bool = True,
) -> dict[str, np.ndarray]:
    """Find the mode of a posterior.

    A search that does not converge, or finds no single peak, gives a `ConvergenceWarning`. A density with no
    upper bound is a `SamplingError`.

    Parameters
    ----------
    model
        The model, with its data.
    jacobian
        False gives the mode of the variables as declared. True gives that of their unconstrained coordinates.
    init
        Starting values by name.
    max_iterations
        Of L-BFGS, from each of four starts.
    seed
        Chooses the starts. It is fixed by default, so that the result repeats.
    backend, rewrites
        As for `px.sample`.

    Returns
    -------
    dict
        The continuous parameters and the Deterministics of them. Discrete variables are summed out.

    Examples
    --------
    >>> with px.Model() as model:
    ...     p = px.Beta("p", 1, 1)
    ...     y = px.Binomial("y", 10, p, observed=2)
    >>> round(float(px.optimize(model)["p"]), 6), round(float(px.optimize(model, jacobian=True)["p"]), 6)
    (0.2, 0.25)
    """
    require_whole("max_iterations", max_iterations, 1)
    rng, joint = np.random.default_rng(checked_seed(seed)), continuous_density(model, rewrites, init)
    with one_blas_thread():
        surface = Surface(joint, get_backend(backend), require_flag("jacobian", jacobian))
        starts = surface.starts(_STARTS, rng, init)
        mode = find_mode(surface, starts, max_iterations, newton=joint.dim <= _MOST_FOR_NEWTON)
    if mode.doubt is not None:
        warn(mode.doubt)
    return joint.constrain(mode.point.x)
