"""Draws of an approximation with their importance weights, and what those say against it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pyxmc.errors import SamplingError
from pyxmc.inference.approximations.gaussian import Gaussian
from pyxmc.inference.approximations.surface import Surface, owners
from pyxmc.inference.weights import effective_size, log_mean_exp, pareto_smoothed
from pyxmc.modelling import JointDensity

FEWEST_DRAWS = 4000  # with fewer, k is too noisy to judge by
_CHUNK_ELEMENTS = 1 << 18
_FEWEST_EFFECTIVE = 100
_MAX_SHIFT = 0.25  # of a mean, in standard deviations
_MAX_RATIO = 1.25  # of two standard deviations
_MAX_SHARE = 0.05  # of the posterior that the approximation misses


@dataclass(frozen=True, eq=False)
class Weighted:
    points: np.ndarray
    logp: np.ndarray
    logq: np.ndarray  # of the approximation
    weights: np.ndarray  # smoothed, with a sum of 1
    pareto_k: float

    @property
    def log_mass(self) -> float:
        """Of the part of the posterior that the draws reach."""
        return log_mean_exp(self.logp - self.logq)


@np.errstate(all="ignore")
def weigh(surface: Surface, gaussians: Sequence[Gaussian], draws: int, rng: np.random.Generator) -> Weighted:
    """At least `draws` draws of an equal mixture.

    Pathfinder's paper weights each draw against its own normal, which gives a mode more mass the more paths
    have found it. Weights against the mixture do not, and they vary less.
    """
    each = math.ceil(max(draws, FEWEST_DRAWS) / len(gaussians))
    points, logq = np.empty((each * len(gaussians), surface.dim)), np.empty(each * len(gaussians))
    step = max(1, _CHUNK_ELEMENTS // surface.dim)
    for number, source in enumerate(gaussians):
        for first in range(number * each, (number + 1) * each, step):
            rows = slice(first, min(first + step, (number + 1) * each))
            points[rows] = source.draw(rows.stop - first, rng)
            logq[rows] = np.logaddexp.reduce([gaussian.log_density(points[rows]) for gaussian in gaussians])
    logq -= math.log(len(gaussians))
    logp = surface.values(points)
    if logp.max() == -math.inf:
        raise SamplingError(
            f"No draw of the approximation has a density.\n{surface.joint.explain(points[0])}"
        )
    return Weighted(points, logp, logq, *pareto_smoothed(logp - logq))


def faults_of_weights(sample: Weighted, max_k: float) -> Iterator[str]:
    """Why even weighted draws may not represent the posterior."""
    if sample.pareto_k > max_k:
        yield f"Pareto k is {sample.pareto_k:.2f}, above {max_k}"
    elif (effective := effective_size(sample.weights)) < _FEWEST_EFFECTIVE:
        yield f"its {len(sample.weights)} weighted draws are worth only {effective:.0f}"


def faults_of_normal(
    surface: Surface, gaussian: Gaussian, sample: Weighted, scouts: Weighted, max_k: float
) -> Iterator[str]:
    """Why its draws may not represent the posterior as they are, with no weights.

    A low k says only that weights could correct them, and nothing of regions that they never reach. `scouts`
    are draws from other starts, which may have.
    """
    if outside := np.count_nonzero(np.isinf(sample.logp)):
        yield f"{outside} of its {len(sample.logp)} draws lie where the model has no density"
    if faults := list(faults_of_weights(sample, max_k)):
        yield from faults
    elif (moved := _moved_by_weights(gaussian, sample) | _moved_on_own_scale(surface.joint, sample)).any():
        yield f"importance weights would change the mean or spread of {owners(surface.joint, moved)}"
    if (share := _share_missed(gaussian, sample, scouts)) > _MAX_SHARE:
        yield f"it misses roughly {share:.0%} of the posterior, such as another mode or a long ridge"


@np.errstate(divide="ignore")
def _share_missed(gaussian: Gaussian, sample: Weighted, scouts: Weighted) -> float:
    """It misses the points at which one draw would outweigh all its others together."""
    limit = sample.log_mass + math.log(len(sample.logp))
    unreached = scouts.logp - gaussian.log_density(scouts.points) > limit
    missed = scouts.log_mass + np.log(scouts.weights[unreached].sum())
    return float(np.exp(missed - np.logaddexp(missed, sample.log_mass)))


def _moved_by_weights(gaussian: Gaussian, sample: Weighted) -> np.ndarray:
    """The coordinates whose weighted moments differ from the normal's by more than a limit and their own error."""
    z = (sample.points - gaussian.mean) / np.sqrt(gaussian.variances)
    shift = sample.weights @ z
    ratio = np.sqrt(sample.weights @ (z - shift) ** 2)
    error = 4 / math.sqrt(effective_size(sample.weights))
    return (abs(shift) > max(_MAX_SHIFT, error)) | (abs(np.log(ratio)) > max(math.log(_MAX_RATIO), error))


def _moved_on_own_scale(joint: JointDensity, sample: Weighted) -> np.ndarray:
    """The coordinates of the variables in which weights move a median.

    Slight shifts of several coordinates can add up in one element, as in the last of an ordered vector. Means
    would not do, since a transform can give heavy tails.
    """
    moved = np.zeros(joint.dim, bool)
    limit = max(math.erf(_MAX_SHIFT / math.sqrt(2)), 4 / math.sqrt(effective_size(sample.weights)))
    constrained = [p for p in joint.layout.parameters if p.value is not p.free]
    found = joint.constrain(sample.points, [p.unknown.name for p in constrained])
    for parameter in constrained:
        values = found[parameter.unknown.name].reshape(len(sample.points), -1)
        sides = np.sign(values - np.median(values, axis=0))
        moved[parameter.span] = (abs(sample.weights @ sides - sides.mean(axis=0)) > limit).any()
    return moved
