"""`px.pathfinder`, `px.laplace` and `px.advi`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from pyxmc.api.approximations.fitting import checked_seed, continuous_density, fit_of, warn_of_faults
from pyxmc.backends import Backend, get_backend
from pyxmc.inference.approximations.importance import Weighted, faults_of_weights, weigh
from pyxmc.inference.approximations.pathfinder import PATHS, find_paths
from pyxmc.inference.approximations.surface import Init, Surface
from pyxmc.inference.blas import one_blas_thread
from pyxmc.inference.options import require_whole
from pyxmc.inference.weights import effective_size, resample
from pyxmc.modelling import Model

if TYPE_CHECKING:
    import xarray as xr

_POOL = 8  # weighted draws for each that is kept, so that few are kept twice


def pathfinder(
    model: Model,
    draws: int = 1000,
    *,
    paths: int = PATHS,
    init: Init = None,
    seed: int | None = None,
    backend: str | Backend | None = None,
    rewrites: bool = True,
) -> xr.DataTree:
    """Approximate a posterior with multi-path Pathfinder.

    Each path climbs the density and keeps the best normal approximation that it passes. Their draws are
    resampled by Pareto-smoothed importance weights.

    Parameters
    ----------
    model
        The model, with its data.
    draws
        How many to return, as one chain.
    paths
        How many paths, each from its own start. More of them find more modes.
    init
        Starting values by name, for all paths.
    seed, backend, rewrites
        As for `px.sample`.

    Returns
    -------
    xarray.DataTree
        The groups of `px.sample`. The attrs hold ``pareto_k``; above 0.7 there is a `ConvergenceWarning`.

    Examples
    --------
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 0, 10)
    ...     y = px.Normal("y", mu, 1, observed=[4.2, 5.1, 5.7])
    >>> fit = px.pathfinder(model, seed=1)
    >>> round(float(fit.posterior["mu"].mean())), fit.attrs["pareto_k"] < 0.7
    (5, True)
    """
    require_whole("paths", paths, 1)
    run = _Run("pathfinder", model, draws, init, seed, backend, rewrites)
    with one_blas_thread():
        found = find_paths(run.surface, paths, run.rng, init)
        sample = weigh(run.surface, [path.gaussian for path in found], _POOL * draws, run.rng)
        kept = run.rng.permutation(resample(sample.weights, draws, run.rng))
        return run.fit(sample, kept, faults_of_weights(sample), paths=len(found))


class _Run:
    def __init__(
        self,
        method: str,
        model: Model,
        draws: int,
        init: Init,
        seed: int | None,
        backend: str | Backend | None,
        rewrites: bool,
    ) -> None:
        require_whole("draws", draws, 1)
        self._method, self._seed, self._backend = method, checked_seed(seed), get_backend(backend)
        self.rng = np.random.default_rng(self._seed)
        self.surface = Surface(continuous_density(model, rewrites, init), self._backend)

    def fit(
        self, sample: Weighted, kept: np.ndarray, faults: Iterable[str], **details: str | float
    ) -> xr.DataTree:
        warn_of_faults(self._method, faults, "Use px.sample, or reparameterise the model.")
        statistics = {"lp": sample.logp[None, kept], "lp_approximation": sample.logq[None, kept]}
        attrs: dict[str, str | float] = {
            "method": self._method,
            "backend": self._backend.name,
            "pareto_k": sample.pareto_k,
            "importance_ess": effective_size(sample.weights),
        }
        return fit_of(self.surface.joint, sample.points[None, kept], statistics, self._seed, attrs | details)
