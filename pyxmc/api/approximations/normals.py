"""`px.pathfinder`, `px.laplace` and `px.advi`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyxmc.api.approximations.fitting import (
    continuous_density,
    fit_of,
    require_room_for_draws,
    warn,
    warn_of_faults,
)
from pyxmc.backends import Backend, get_backend
from pyxmc.errors import SamplingError
from pyxmc.inference.approximations.gaussian import Gaussian
from pyxmc.inference.approximations.importance import (
    FEWEST_DRAWS,
    Weighted,
    faults_of_normal,
    faults_of_weights,
    weigh,
)
from pyxmc.inference.approximations.mode import ITERATIONS, find_mode
from pyxmc.inference.approximations.pathfinder import PATHS, Path, find_paths
from pyxmc.inference.approximations.surface import Init, Surface
from pyxmc.inference.approximations.variational import maximise_elbo
from pyxmc.inference.blas import one_blas_thread
from pyxmc.inference.improper import impropriety
from pyxmc.inference.options import checked_seed, require_flag, require_whole
from pyxmc.inference.weights import effective_size, resample
from pyxmc.modelling import Model
from pyxmc.results.problems import MAX_PARETO_K

if TYPE_CHECKING:
    import xarray as xr

_POOL = 8  # weighted draws for each that is kept, so that few are kept twice
_POOL_ELEMENTS = 1 << 24
_MOST_FOR_DENSE = 4000  # dimensions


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
    paths = require_whole("paths", paths, 1)
    run = _Run("pathfinder", model, draws, init, seed, backend, rewrites)
    with one_blas_thread():
        found = find_paths(run.surface, paths, run.rng, init)
        pool = max(run.draws, min(_POOL * run.draws, _POOL_ELEMENTS // run.surface.dim))
        sample = weigh(run.surface, [path.gaussian for path in found], pool, run.rng)
        kept = run.rng.permutation(resample(sample.weights, run.draws, run.rng))
        return run.fit(sample, kept, faults_of_weights(sample, MAX_PARETO_K), paths=len(found))


def laplace(
    model: Model,
    draws: int = 1000,
    *,
    init: Init = None,
    seed: int | None = None,
    backend: str | Backend | None = None,
    rewrites: bool = True,
) -> xr.DataTree:
    """Approximate a posterior by the normal with the mode and curvature of its unconstrained density.

    Parameters
    ----------
    model, draws, init, seed, backend, rewrites
        As for `px.pathfinder`.

    Returns
    -------
    xarray.DataTree
        Draws of that normal, on the variables' own scales. The attrs hold ``pareto_k``.

    Examples
    --------
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 0, 10)
    ...     y = px.Normal("y", mu, 1, observed=[4.2, 5.1, 5.7])
    >>> round(float(px.laplace(model, seed=1).posterior["mu"].std()), 1)
    0.6
    """
    run = _Run("laplace", model, draws, init, seed, backend, rewrites)
    run.require_room_for_a_matrix()
    with one_blas_thread():
        paths = find_paths(run.surface, PATHS, run.rng, init)
        mode = find_mode(run.surface, [path.end.x for path in paths], ITERATIONS, newton=True)
        if mode.doubt is not None or mode.factor is None:
            raise SamplingError(f"A Laplace approximation needs a smooth peak. {mode.doubt}")
        return run.fit_of_normal(Gaussian.from_factor(mode.point.x, mode.factor), paths)


def advi(
    model: Model,
    draws: int = 1000,
    *,
    full_rank: bool = False,
    init: Init = None,
    max_iterations: int = 500,
    seed: int | None = None,
    backend: str | Backend | None = None,
    rewrites: bool = True,
) -> xr.DataTree:
    """Approximate a posterior by the normal, in unconstrained coordinates, with the highest ELBO.

    There is no step size to choose. L-BFGS climbs the ELBO of fixed draws, in rounds of ever more draws, until
    a round changes little.

    Parameters
    ----------
    model, draws, init, seed, backend, rewrites
        As for `px.pathfinder`.
    full_rank
        Whether the normal has correlations. Without them (mean field) it is too narrow where the posterior has some.
    max_iterations
        Of L-BFGS, in each round.

    Returns
    -------
    xarray.DataTree
        Draws of that normal, on the variables' own scales. The attrs hold ``pareto_k`` and ``elbo``.

    Examples
    --------
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 0, 10)
    ...     y = px.Normal("y", mu, 1, observed=[4.2, 5.1, 5.7])
    >>> round(px.advi(model, seed=1).attrs["elbo"], 2)
    -6.3
    """
    require_whole("max_iterations", max_iterations, 1)
    full_rank = require_flag("full_rank", full_rank)
    run = _Run("advi", model, draws, init, seed, backend, rewrites)
    if full_rank:
        run.require_room_for_a_matrix()
    with one_blas_thread():
        paths = find_paths(run.surface, PATHS, run.rng, init)
        guide = max(paths, key=lambda path: path.elbo).gaussian
        optimum = maximise_elbo(run.surface, guide, full_rank, max_iterations, run.rng)
        faults = [] if optimum.converged else ["the search for the highest ELBO did not converge"]
        family = "full_rank" if full_rank else "mean_field"
        return run.fit_of_normal(optimum.gaussian, paths, faults, family=family)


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
        self.draws = require_whole("draws", draws, 1)
        self._method, self._seed, self._backend = method, checked_seed(seed), get_backend(backend)
        self.rng = np.random.default_rng(self._seed)
        joint = continuous_density(model, rewrites, init)
        require_room_for_draws(joint, self.draws, self.draws + max(self.draws, FEWEST_DRAWS))
        self.surface = Surface(joint, self._backend)

    def require_room_for_a_matrix(self) -> None:
        if self.surface.dim > _MOST_FOR_DENSE:
            raise SamplingError(
                f"The model has {self.surface.dim:,} parameters, and a full covariance is limited to "
                f"{_MOST_FOR_DENSE:,}. Use px.pathfinder, px.advi with full_rank=False, or px.sample."
            )

    def fit_of_normal(
        self,
        gaussian: Gaussian,
        paths: Sequence[Path],
        faults: Sequence[str] = (),
        **details: str,
    ) -> xr.DataTree:
        """Its own draws, with no weights. Pathfinder's draws show what it misses."""
        sample = weigh(self.surface, [gaussian], self.draws, self.rng)
        scouts = weigh(self.surface, [path.gaussian for path in paths], 0, self.rng)
        faults = [*faults, *faults_of_normal(self.surface, gaussian, sample, scouts, MAX_PARETO_K)]
        elbo = float(np.mean(sample.logp - sample.logq))
        return self.fit(sample, np.arange(self.draws), faults, elbo=elbo, **details)

    def fit(
        self, sample: Weighted, kept: np.ndarray, faults: Iterable[str], **details: str | float
    ) -> xr.DataTree:
        faults = [*self._faults_of_priors(sample), *faults]
        statistics = {"lp": sample.logp[None, kept], "lp_approximation": sample.logq[None, kept]}
        attrs: dict[str, str | float] = {
            "method": self._method,
            "backend": self._backend.name,
            "pareto_k": sample.pareto_k,
            "importance_ess": effective_size(sample.weights),
            **warn_of_faults(self._method, faults, "Use px.sample, or reparameterise the model."),
        }
        return fit_of(self.surface.joint, sample.points[None, kept], statistics, self._seed, attrs | details)

    def _faults_of_priors(self, sample: Weighted) -> Iterator[str]:
        """Weights cannot show these: along a level line they may all be alike."""
        joint, best = self.surface.joint, sample.points[sample.logp.argmax()]
        if message := impropriety(joint, get_backend("numpy"), best, joint.centring):
            warn(message)
            yield "the posterior is improper"
