"""`px.smc`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from pyxmc.api.approximations.fitting import (
    continuous_density,
    fit_of,
    require_room_for_draws,
    warn_of_faults,
)
from pyxmc.api.approximations.priors import Prior, has_edges
from pyxmc.backends import Backend, get_backend
from pyxmc.errors import SamplingError
from pyxmc.inference.approximations.importance import weigh
from pyxmc.inference.approximations.pathfinder import PATHS, paths_from
from pyxmc.inference.approximations.surface import Surface, owners
from pyxmc.inference.blas import one_blas_thread
from pyxmc.inference.options import checked_seed, require_whole
from pyxmc.inference.smc.particles import Bridge
from pyxmc.inference.smc.tempering import Run, combined, temper
from pyxmc.inference.weights import effective_size
from pyxmc.modelling import JointDensity, Model
from pyxmc.results import rhat
from pyxmc.results.problems import MAX_RHAT

if TYPE_CHECKING:
    import xarray as xr

_FEWEST_PARTICLES = 50
_MAX_ERROR = 0.3  # of the log marginal likelihood
_PRIOR_STARTS, _DRAWS_A_PATH = 16, 250  # of the search for a missed mode
_VAST = 25.0  # a range on a log or logit scale


def smc(
    model: Model,
    draws: int = 1000,
    *,
    chains: int = 4,
    seed: int | None = None,
    backend: str | Backend | None = None,
    rewrites: bool = True,
) -> xr.DataTree:
    """Draw from a posterior by tempered sequential Monte Carlo, and estimate the marginal likelihood.

    Particles start as draws of the prior, which must be proper. The likelihood's power rises from 0 to 1, and at
    each step they are resampled and take Hamiltonian moves. Separate modes get their right weights.

    Parameters
    ----------
    model
        The model, with its data.
    draws
        The number of particles in each run.
    chains
        The number of independent runs, at least two. Their differences give the error.
    seed, backend, rewrites
        As for `px.sample`.

    Returns
    -------
    xarray.DataTree
        The groups of `px.sample`. The attrs hold ``log_marginal_likelihood`` and its standard error,
        ``log_marginal_likelihood_error``. Each run's own estimate is in ``sample_stats``.

    Examples
    --------
    >>> with px.Model() as model:
    ...     y = px.Binomial("y", 10, px.Beta("p", 1, 1), observed=7)
    >>> fit = px.smc(model, seed=1)
    >>> round(fit.attrs["log_marginal_likelihood"], 1)  # the logarithm of 1 / 11
    -2.4
    """
    draws, chains = require_whole("draws", draws, _FEWEST_PARTICLES), require_whole("chains", chains, 2)
    seed, chosen, joint = checked_seed(seed), get_backend(backend), continuous_density(model, rewrites)
    # Each particle's position is held twice, beside its gradient.
    require_room_for_draws(joint, chains * draws, 3 * chains * draws)
    with one_blas_thread():
        prior = Prior(joint)
        bridge = Bridge(chosen, joint.position, prior.log_density, joint.logp)
        runs, log_evidences, generator = [], [], np.random.default_rng(seed)
        for rng in generator.spawn(chains):
            points, log_share = prior.draw(draws, rng)
            runs.append(temper(bridge, points, joint.explain, rng))
            log_evidences.append(runs[-1].log_evidence + log_share)
        log_evidence, error = combined(log_evidences)
        positions = np.array([run.particles.x for run in runs])
        faults = [
            *_faults(joint, runs, positions, error),
            *_missed_mass(
                Surface(joint, chosen), points[:_PRIOR_STARTS], runs, log_evidence, error, generator
            ),
        ]
        statistics = {
            "lp": np.array([run.particles.tempered(1.0) for run in runs]),
            "log_marginal_likelihood": np.repeat(np.array(log_evidences)[:, None], draws, axis=1),
        }
        attrs: dict[str, str | float] = {
            "method": "smc",
            "backend": chosen.name,
            "log_marginal_likelihood": log_evidence,
            "log_marginal_likelihood_error": error,
            "stages": max(run.stages for run in runs),
            "gradient_evaluations": bridge.batched.evaluations,
            **warn_of_faults("smc", faults, "Raise draws, tighten the priors or reparameterise the model."),
        }
        return fit_of(joint, positions, statistics, seed, attrs)


def _faults(joint: JointDensity, runs: Sequence[Run], positions: np.ndarray, error: float) -> Iterator[str]:
    if error > _MAX_ERROR:
        yield f"the log marginal likelihood has an error of {error:.2f}"
    # Few particles give a higher R-hat by chance alone.
    if (apart := ~((rhats := rhat(positions)) <= MAX_RHAT + 5 / positions.shape[1])).any():
        yield f"the runs disagree on {owners(joint, apart)}, with an R-hat of {rhats.max():.2f}"
    if (survivors := min(run.survivors for run in runs)) < _FEWEST_PARTICLES:
        yield f"only {survivors} of a run's draws of the prior had a positive likelihood"
    for parameter in joint.layout.parameters:
        if has_edges(parameter):
            low, high = np.quantile(positions[..., parameter.span], [0.01, 0.99], axis=(0, 1))
            if (high - low > _VAST).any():
                yield f"{parameter.unknown.name!r} may have mass too near the edge of its support for f64 to hold"


def _missed_mass(
    surface: Surface,
    prior_draws: np.ndarray,
    runs: Sequence[Run],
    log_evidence: float,
    error: float,
    rng: np.random.Generator,
) -> Iterator[str]:
    """All runs can lose a narrow mode alike, since it gains its weight only as the power nears 1.

    Pathfinder may still find it, and importance sampling seldom overestimates the mass. Its usual starts suit a
    vague prior, but lie close together, so it starts from draws of the prior too.
    """
    starts = list(prior_draws)
    with suppress(SamplingError):  # SMC needs no good start
        starts += surface.starts(PATHS, rng)
    try:
        gaussians = [path.gaussian for path in paths_from(surface, starts, rng)]
        scouts = weigh(surface, gaussians, _DRAWS_A_PATH * len(gaussians), rng)
    except SamplingError:  # nor a normal that fits
        return
    # Few runs can agree by chance.
    least = sum(run.stages / len(run.particles.x) for run in runs) / len(runs) ** 2
    if scouts.log_mass - log_evidence > 4 * math.sqrt(
        max(error**2, least / 2) + 1 / effective_size(scouts.weights)
    ):
        yield (
            f"importance sampling gives a log marginal likelihood of {scouts.log_mass:.2f} against its "
            f"{log_evidence:.2f}, so the runs have probably missed a narrow mode or a funnel's neck"
        )
